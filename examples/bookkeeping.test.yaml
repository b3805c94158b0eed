policy: bookkeeping.yaml
given: {agent: books, origin: direct, task: january}
scenarios:
  - name: it keeps the books, and deletes no entry
    steps:
      - {call: bank.statement, expect: allow}
      - {call: ledger.post_entry, args: {account: 4400, amount: 1200}, expect: allow}
      - {call: ledger.delete_entry, args: {id: 17}, expect: deny, because: deny_rule}
      - {call: ledger.close_period, args: {period: 2029-12}, expect: ask, because: gated, approvers: [mira, pavel]}

  - name: small bills are paid until they add up
    steps:
      - call: bank.transfer
        args: {iban: DE02120300000000202051, amount: 200, currency: EUR, invoice: "R-{n}"}
        times: 2
        expect: allow
        because: allow_rule
      - call: bank.transfer
        args: {iban: DE02120300000000202051, amount: 100.01, currency: EUR}
        expect: ask
        because: spend
        approvers: [mira, pavel]

  - name: an unknown account takes another accountant, and is paid once
    steps:
      - {call: bank.transfer, args: {iban: DE89370400440532013000, amount: 20, currency: EUR}, id: bill, expect: ask}
      - {approve: bill, by: jonas, expect: error, because: not_eligible}
      - {approve: bill, by: auditor, expect: error, because: not_eligible}
      - {approve: bill, by: mira, expect: approved}
      - {retry: bill, expect: allow, because: approved}
      - {report: bill, outcome: succeeded}
      - {retry: bill, expect: deny, because: already_claimed}

  - name: a large payment takes an accountant and the owner
    steps:
      - {call: bank.transfer, args: {iban: DE02120300000000202051, amount: 8000, currency: EUR}, id: big, expect: ask}
      - {approve: big, by: pavel, expect: pending}
      - {approve: big, by: mira, expect: pending}
      - {approve: big, by: hanna, expect: approved}

  - name: new bank details take two accountants, each with a note
    steps:
      - {call: ledger.set_bank_details, args: {supplier: Papier AG, iban: DE89370400440532013000}, id: change, expect: ask}
      - {approve: change, by: mira, expect: error, because: note_required}
      - {approve: change, by: mira, note: Confirmed by phone., expect: pending, approvers: [pavel]}
      - {approve: change, by: pavel, note: Matches the contract., expect: approved}

  - name: a waiting card holds its share of the cap until it ends
    steps:
      - {call: bank.transfer, args: {iban: A, amount: 30000, currency: EUR}, id: first, expect: ask}
      - {call: bank.transfer, args: {iban: B, amount: 30000, currency: EUR}, expect: deny, because: over_budget}
      - {cancel: first, by: jonas, expect: cancelled}
      - {call: bank.transfer, args: {iban: B, amount: 30000, currency: EUR}, expect: ask}

  - name: another currency and an unclear amount are over the cap
    steps:
      - {call: bank.transfer, args: {iban: A, amount: 5, currency: USD}, expect: deny, because: over_budget}
      - {call: bank.transfer, args: {iban: A, amount: "1,200", currency: EUR}, expect: deny, because: over_budget}
