# The tools of @stripe/agent-toolkit 0.7.12, which is also an MCP server.
connectors:
  stripe:
    actions:
      retrieve_balance: {effect: read}
      list_customers: {effect: read}
      list_products: {effect: read}
      list_prices: {effect: read}
      list_coupons: {effect: read}
      list_invoices: {effect: read}
      list_payment_intents: {effect: read}
      list_subscriptions: {effect: read}
      list_disputes: {effect: read}
      search_stripe_documentation: {effect: read}

      create_customer: {effect: write}
      create_product: {effect: write}
      create_price: {effect: write}
      create_invoice: {effect: write}
      create_invoice_item: {effect: write}

      # The tool names no currency: a refund is in that of its payment. Put your account's here.
      # With no `amount` it refunds everything, which asks the owner unless the call's `facts` bring the amount.
      create_refund:
        effect: pay
        amount: $.amount
        currency: USD
        minor_units: true
        title: Refund {amount} of {payment_intent}
      create_payment_link: {effect: publish, title: "Make a payment link for {price}"}
      cancel_subscription: {effect: delete, title: "Cancel the subscription {subscription}"}

      # These change what a customer pays, by an amount that the arguments do not give.
      finalize_invoice: {effect: write, gate: always, title: "Finalize the invoice {invoice}"}
      update_subscription: {effect: write, gate: always, title: "Change the subscription {subscription}"}
      create_coupon: {effect: write, gate: always, title: "Create the coupon {name}"}
      update_dispute: {effect: write, gate: always, title: "Answer the dispute {dispute}"}
