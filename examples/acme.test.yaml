policy: acme.yaml
given: {agent: inbox, origin: direct, task: monday}
scenarios:
  - name: reading and drafting run, and sending asks an admin
    steps:
      - {call: mail.list, expect: allow}
      - {call: mail.draft, args: {to: zoe@client.example}, expect: allow}
      - {call: mail.send, args: {to: zoe@client.example}, expect: ask, approvers: [olivia, adam]}

  - name: the owner lowers a payment, and it runs once
    given: {agent: books, editable: true}
    steps:
      - {call: pay.transfer, args: {payee: Inkwell, amount: 250, currency: USD}, id: ink, expect: ask, because: spend}
      - {approve: ink, by: adam, expect: error, because: not_eligible}
      - {approve: ink, by: olivia, args: {payee: Inkwell, amount: 200, currency: USD}, expect: approved}
      - {retry: ink, expect: allow, runs: {payee: Inkwell, amount: 200, currency: USD}}
      - {retry: ink, expect: deny, because: already_claimed}

  - name: a frozen agent is denied everything
    with: {agents: {inbox: {frozen: true}}}
    steps:
      - {call: mail.list, expect: deny, because: frozen}
