# What each of the product's customers starts with. People are named by the product's own user ids.
people:
  user-1: {role: owner}
  user-2: {role: member}

agents:
  assistant: {keeper: user-1}

connectors:
  shop:
    actions:
      refund:
        effect: pay
        to: $.customer
        amount: $.amount
        currency: $.currency
        title: "Refund {amount} to {customer}"
