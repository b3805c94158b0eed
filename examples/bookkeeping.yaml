# A finance team. The agent keeps the books, and pays small bills of approved suppliers by itself.
# Other payments take one accountant, large ones two people, and none can go past the month's cap.
timezone: Europe/Berlin
expires: 3d
# A currency that is not listed has the limit 0.
thresholds: {spend: 500 EUR, owner_spend: 500 EUR}

people:
  hanna: {role: owner, email: hanna@werk.example}
  jonas: {role: member, groups: [accounts], email: jonas@werk.example}
  mira: {role: member, groups: [accounts], email: mira@werk.example}
  pavel: {role: member, groups: [accounts], email: pavel@werk.example}
  auditor: {role: viewer}        # reads and exports everything, and changes nothing

agents:
  books: {keeper: jonas, level: auto, tools: {shell: off}}

connectors:
  ledger:
    internal: true
    actions:
      search: {effect: read}
      post_entry: {effect: write}
      delete_entry: {effect: delete}
      close_period: {effect: write, gate: always, title: "Close the books for {period}"}
      set_bank_details: {effect: write, gate: always, title: "Change the account of {supplier} to {iban}"}
  bank:
    actions:
      statement: {effect: read}
      transfer: {effect: pay, to: $.iban, amount: $.amount, currency: $.currency, title: "Pay {amount} to {to}"}

lists:
  # Accounts, not names: a forged invoice has the right name and the wrong account.
  suppliers: [DE02120300000000202051, DE02500105170137075030]

rules:
  # `thresholds.spend` still holds: the task asks once its payments add up to more.
  small-bills: {then: allow, action: bank.transfer, to: list:suppliers, up_to: 200 EUR}
  keep-entries: {then: deny, action: ledger.delete_entry, note: Post a reversing entry instead.}

routes:
  # The requester, here Jonas, fills no seat of these routes. `covers` spares the owner.
  payments: {action: bank.transfer, needs: [group:accounts], covers: [spend], escalate: {after: 1d, to: owner}}
  large-payments: {action: bank.transfer, over: 5000 EUR, needs: [group:accounts, owner]}
  bank-details: {action: ledger.set_bank_details, needs: [group:accounts, group:accounts], note_required: true}
  closing: {action: ledger.close_period, needs: [group:accounts]}

budgets:
  # Cards that wait count too. A payment in another currency, or with no readable amount, is over the cap.
  monthly-cap: {action: bank.transfer, limit: 50000 EUR, per: month, beyond: deny}
