# A support team that shares one mailbox. The agent sorts, drafts and replies by itself.
# People are asked before it writes to somebody new, sends a file or deletes mail.
timezone: America/New_York
expires: 8h                      # after that, the reply is too late to be useful

people:
  nora: {role: owner, email: nora@harbor.example}
  sam: {role: admin, groups: [support], email: sam@harbor.example}
  priya: {role: member, groups: [support], email: priya@harbor.example}
  leo: {role: member, groups: [support], email: leo@harbor.example}

agents:
  # `auto` writes to people who are known: those in the call's `thread`, on the list `known`, or named above.
  # An agent that reads strangers' mail gets no shell and no files.
  triage: {keeper: priya, shared: true, level: auto, tools: {shell: off, files: off}}

connectors:
  mail:
    actions:
      search: {effect: read, taints: true}
      read: {effect: read, taints: true}
      label: {effect: write, internal: true}
      draft: {effect: write, internal: true}
      send: {effect: message, to: [$.to, $.cc, $.bcc], title: "Send “{subject}” to {to}"}
      delete: {effect: delete, count: $.ids, title: "Delete {count} messages for good"}
      set_forwarding: {effect: write}

lists:
  known: ["*@harbor.example"]
  # Mail to these always waits for the owner.
  guarded: ["*@regulator.example", "*@newsdesk.example"]

rules:
  attachments:
    then: ask
    action: mail.send
    when: has(args.attachments) && size(args.attachments) > 0
    note: Check that the files are meant for these people.
  no-forwarding: {then: deny, action: mail.set_forwarding, note: Only a person sets up forwarding.}

routes:
  # Anybody on the team may approve, their own requests too. After two hours the owner may as well.
  support:
    action: [mail.send, mail.delete]
    needs: [group:support]
    self_approval: true
    escalate: {after: 2h, to: owner}
