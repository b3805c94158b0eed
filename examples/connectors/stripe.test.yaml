policy: stripe.yaml
given: {agent: helper, origin: direct, task: t1}
scenarios:
  - name: reading and drafting an invoice run, and finalizing it asks
    with: &team
      people: {ola: {role: owner}, ari: {role: admin}, max: {role: member}}
      agents: {helper: {keeper: max, level: auto}}
    steps:
      - {call: stripe.list_customers, args: {email: kim@customer.example}, expect: allow}
      - {call: stripe.create_invoice, args: {customer: cus_1, days_until_due: 30}, expect: allow}
      - {call: stripe.create_invoice_item, args: {customer: cus_1, price: price_1, invoice: in_1}, expect: allow}
      - {call: stripe.finalize_invoice, args: {invoice: in_1}, expect: ask, because: gated, approvers: [ola, ari]}

  - name: a refund is in cents, and over 50 USD takes the owner
    with: *team
    steps:
      - {call: stripe.create_refund, args: {payment_intent: pi_1, amount: 5000}, expect: ask, approvers: [ola, ari]}
      - {call: stripe.create_refund, args: {payment_intent: pi_2, amount: 5001}, task: t2, expect: ask, approvers: [ola]}

  - name: a full refund takes the owner, unless the caller says that it is small
    with: *team
    steps:
      - {call: stripe.create_refund, args: {payment_intent: pi_1}, expect: ask, because: unreadable, approvers: [ola]}
      - {call: stripe.create_refund, args: {payment_intent: pi_2}, facts: {amount: 900}, expect: ask, approvers: [ola, ari]}

  - name: payment links and cancellations ask
    with: *team
    steps:
      - {call: stripe.create_payment_link, args: {price: price_1, quantity: 1}, expect: ask, because: stop_line}
      - {call: stripe.cancel_subscription, args: {subscription: sub_1}, expect: ask, because: stop_line}
