policy: inbox.yaml
given: {agent: triage, origin: webhook, task: ticket-1, thread: [kim@customer.example]}
scenarios:
  - name: it sorts, drafts and replies without asking
    steps:
      - {call: mail.read, args: {id: m1}, expect: allow}
      - {call: mail.label, args: {id: m1, label: billing}, expect: allow}
      - {call: mail.draft, args: {to: anyone@new.example}, expect: allow}
      - {call: mail.send, args: {to: Kim <kim@customer.example>, cc: billing@harbor.example}, expect: allow}

  - name: one stranger in bcc asks the team, and the approval runs once
    steps:
      - call: mail.send
        args: {to: kim@customer.example, bcc: spy@elsewhere.example}
        id: reply
        expect: ask
        because: stop_line
        approvers: [sam, priya, leo]
      - {approve: reply, by: leo, expect: approved}
      - {retry: reply, expect: allow, because: approved}
      - {retry: reply, expect: deny, because: already_claimed}

  - name: an attachment asks, even within the thread
    steps:
      - {call: mail.send, args: {to: kim@customer.example, attachments: [a.pdf]}, expect: ask, because: ask_rule}
      - {call: mail.send, args: {to: kim@customer.example, attachments: []}, expect: allow}

  - name: the regulator takes the owner as well as the team
    given: {thread: [desk@regulator.example]}
    steps:
      - {call: mail.send, args: {to: desk@regulator.example}, id: reply, expect: ask, because: guarded}
      - {approve: reply, by: priya, expect: pending, approvers: [nora]}
      - {approve: reply, by: nora, expect: approved}

  - name: a card that nobody answers reaches the owner, and then expires
    steps:
      - {call: mail.delete, args: {ids: [m1, m2]}, id: purge, expect: ask, approvers: [sam, priya, leo]}
      - {wait: 2h}
      - {card: purge, expect: pending, approvers: [nora, sam, priya, leo]}
      - {wait: 6h}
      - {retry: purge, expect: deny, because: expired}

  - name: the 26th mail of a task asks
    steps:
      - {call: mail.send, args: {to: "colleague{n}@harbor.example"}, times: 25, expect: allow}
      - {call: mail.send, args: {to: one-more@harbor.example}, expect: ask, because: bulk}

  - name: forwarding, files and the shell are denied
    steps:
      - {call: mail.set_forwarding, args: {to: spy@elsewhere.example}, expect: deny, because: deny_rule}
      - {call: files.read, args: {path: /etc/passwd}, expect: deny, because: tool_off}
      - {call: shell.run, args: {command: ls}, expect: deny, because: tool_off}
