policy: policy.yaml
given: {agent: assistant, origin: direct}
scenarios:
  - name: a large refund waits for the customer's owner
    steps:
      - {call: shop.refund, args: {customer: c-7, amount: 250, currency: USD}, expect: ask, because: spend, approvers: [user-1]}
