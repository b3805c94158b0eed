# A sales team with one assistant for all its reps. It keeps the CRM and follows up by itself.
# A rep approves their own first contacts, managers approve discounts, and the owner approves campaigns.
timezone: Europe/London
thresholds: {bulk: 40}           # more messages or records than this in one task is a campaign

people:
  grace: {role: owner, email: grace@lumen.example}
  omar: {role: member, groups: [managers], email: omar@lumen.example}
  tess: {role: member, groups: [reps], email: tess@lumen.example}
  yusuf: {role: member, groups: [reps], email: yusuf@lumen.example}

agents:
  # `shared` lets each call name the rep that it works for, as its `requester`.
  assistant: {keeper: omar, shared: true, level: auto, tools: {shell: off}}

connectors:
  crm:
    internal: true
    actions:
      search: {effect: read}
      update: {effect: write}
      import: {effect: write, internal: false, count: $.rows, bulk: 500, title: "Import {count} contacts"}
      delete: {effect: delete, count: $.ids, title: "Delete {count} records"}
      export: {effect: read, gate: always, title: Export the customer list}
  mail:
    actions:
      draft: {effect: write, internal: true}
      send: {effect: message, to: [$.to, $.cc, $.bcc], title: "Send “{subject}” to {to}"}
  quotes:
    actions:
      send: {effect: message, to: $.to, title: "Quote {to} a discount of {discount}%"}

lists:
  known: ["*@lumen.example", "*@bigcustomer.example"]
  opted-out: [pat@prospect.example, "*@competitor.example"]

rules:
  opted-out: {then: deny, to: list:opted-out, note: They asked not to be contacted.}

routes:
  first-contact: {action: [mail.send, quotes.send], needs: [[requester, group:managers]]}
  # `gate: always` asks even if the customer is known. So does a quote that names no discount.
  discounts: {action: quotes.send, when: args.discount > 10, gate: always, needs: [group:managers]}
  deep-discounts: {action: quotes.send, when: args.discount > 25, needs: [owner], note_required: true}
  # `covers` lets a manager decide a bulk change, which would otherwise need the owner.
  records: {action: crm, needs: [group:managers], covers: [bulk], self_approval: true}

delegations:
  # Yusuf approves discounts while Omar is away, except on his own quotes.
  omar-away: {from: omar, delegate: yusuf, action: quotes.send, until: 2030-01-18}
