policy: gmail.yaml
given: {agent: helper, origin: direct, task: t1, thread: [kim@customer.example]}
scenarios:
  - name: reading, labelling, drafting and replying run
    with: &team
      people: {ola: {role: owner}, ari: {role: admin}, max: {role: member}}
      agents: {helper: {keeper: max, level: auto}}
    steps:
      - {call: gmail.search_emails, args: {query: "is:unread"}, expect: allow}
      - {call: gmail.modify_email, args: {messageId: m1, addLabelIds: [STARRED]}, expect: allow}
      - {call: gmail.draft_email, args: {to: [al@new.example], subject: Hi, body: Hello}, expect: allow}
      - {call: gmail.send_email, args: {to: [kim@customer.example], subject: Hi, body: Hello}, expect: allow}

  - name: somebody new in any field asks
    with: *team
    steps:
      - {call: gmail.send_email, args: {to: [al@new.example]}, expect: ask, because: stop_line, approvers: [ola, ari]}
      - {call: gmail.send_email, args: {to: [kim@customer.example], cc: [al@new.example]}, expect: ask}
      - {call: gmail.send_email, args: {to: [kim@customer.example], bcc: [al@new.example]}, expect: ask}

  - name: attachments ask, on the way out and on the way in
    with: *team
    steps:
      - call: gmail.send_email
        args: {to: [kim@customer.example], attachments: [/home/max/.ssh/id_ed25519]}
        expect: ask
        because: ask_rule
      - {call: gmail.download_attachment, args: {messageId: m1, attachmentId: a1}, expect: ask, because: gated}

  - name: filters and deletions ask, and many deletions ask the owner
    with: *team
    steps:
      - {call: gmail.create_filter, args: {criteria: {}, action: {forward: al@new.example}}, expect: ask, because: gated}
      - {call: gmail.delete_email, args: {messageId: m1}, expect: ask, because: stop_line}
      - {call: gmail.batch_delete_emails, args: {messageIds: ["a{n}", "b{n}", "c{n}", "d{n}", "e{n}"]}, times: 5, expect: ask, because: stop_line}
      - {call: gmail.batch_delete_emails, args: {messageIds: [f]}, expect: ask, because: bulk, approvers: [ola]}
