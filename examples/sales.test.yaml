policy: sales.yaml
given: {agent: assistant, requester: tess, origin: direct, task: deal-1}
scenarios:
  - name: it keeps the CRM and writes to customers without asking
    steps:
      - {call: crm.search, args: {name: Big Customer}, expect: allow}
      - {call: crm.update, args: {id: 7, stage: won}, expect: allow}
      - {call: mail.send, args: {to: cfo@bigcustomer.example}, expect: allow}
      - {call: quotes.send, args: {to: cfo@bigcustomer.example, discount: 10}, expect: allow}

  - name: a rep approves a first contact, and can approve that person for good
    steps:
      - {call: mail.send, args: {to: al@lead.example}, id: hello, expect: ask, approvers: [tess, omar]}
      - {approve: hello, by: tess, scope: always, expect: approved}
      - {retry: hello, expect: allow, because: approved}
      - {call: mail.send, args: {to: al@lead.example, subject: Hello again}, expect: allow, because: grant}
      - {call: mail.send, args: {to: al@lead.example}, requester: yusuf, expect: ask}

  - name: nobody who opted out is contacted, however the address is written
    steps:
      - {call: mail.send, args: {to: Pat <PAT+news@prospect.example>}, expect: deny, because: deny_rule}
      - {call: quotes.send, args: {to: ceo@competitor.example, discount: 0}, expect: deny, because: deny_rule}

  - name: a discount over 10% takes a manager
    steps:
      - {wait: 14d}
      - {call: quotes.send, args: {to: cfo@bigcustomer.example, discount: 15}, id: quote, expect: ask, because: gated}
      - {approve: quote, by: tess, expect: pending, approvers: [omar]}
      - {approve: quote, by: omar, expect: approved}

  - name: a discount over 25% takes the owner too, with a note
    steps:
      - {call: quotes.send, args: {to: cfo@bigcustomer.example, discount: 30}, id: quote, expect: ask}
      - {approve: quote, by: grace, expect: error, because: note_required}
      - {approve: quote, by: omar, note: Three-year term., expect: pending, approvers: [grace]}
      - {approve: quote, by: grace, note: Agreed., expect: approved}

  - name: Yusuf stands in for Omar, but not on his own quote
    steps:
      - {call: quotes.send, args: {to: cfo@bigcustomer.example, discount: 15}, id: hers, expect: ask}
      - {approve: hers, by: yusuf, expect: approved}
      - {call: quotes.send, args: {to: cfo@bigcustomer.example, discount: 15}, requester: yusuf, id: his, expect: ask}
      - {approve: his, by: yusuf, expect: pending, approvers: [omar]}

  - name: a campaign takes the owner
    steps:
      - {call: mail.send, args: {to: "buyer{n}@bigcustomer.example"}, times: 40, expect: allow}
      - {call: mail.send, args: {to: last@bigcustomer.example}, id: more, expect: ask, because: bulk}
      - {approve: more, by: tess, expect: pending, approvers: [grace]}

  - name: exports, deletions and large imports ask a manager
    steps:
      - {call: crm.export, expect: ask, because: gated, approvers: [omar]}
      - {call: crm.delete, args: {ids: [7]}, expect: ask, because: level, approvers: [omar]}
      - {call: crm.import, args: {rows: 500}, expect: allow}
      - {call: crm.import, args: {rows: 1}, expect: ask, because: bulk, approvers: [omar]}
