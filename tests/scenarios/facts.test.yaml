policy: acme.yaml
given: {agent: inbox, origin: direct, task: t1}
scenarios:
  - name: a request that is not valid is never judged
    with: {routines: {close: {agent: books}}}
    steps:
      - {call: crm.get, args: [], expect: error, because: invalid}
      - {call: crm.get, args: null, expect: error, because: invalid}
      - {call: crm, expect: error, because: invalid}
      - {call: sayso.apply, expect: error, because: invalid}
      - {call: crm.get, agent: nobody, expect: error, because: invalid}
      - {call: crm.get, agent: assistant, requester: nobody, expect: error, because: invalid}
      - {call: crm.get, routine: close, expect: error, because: invalid}
      - {call: crm.get, routine: none, expect: error, because: invalid}
      - {plan: [], expect: error, because: invalid}
      - {call: crm.get, requester: maya, expect: allow}

  - name: naming a routine sets the origin, and the origin alone names no routine
    with:
      routines: {digest: {agent: inbox, instructions: Read.}}
      rules: {routine: {then: deny, origin: routine}, other: {then: ask, origin: other}}
    steps:
      - {call: crm.get, routine: digest, instructions: Read., expect: deny, because: deny_rule}
      - {call: crm.get, args: {n: 1}, routine: digest, instructions: Write., expect: ask, because: ask_rule}
      - {call: crm.get, args: {n: 2}, routine: digest, expect: ask, because: ask_rule}
      - {call: crm.get, args: {n: 3}, origin: routine, expect: ask, because: ask_rule}
      - {call: crm.get, args: {n: 4}, origin: null, expect: ask, because: ask_rule}
      - {call: crm.get, expect: allow}

  - name: a task belongs to its requester, whichever agent works on it
    with: {tools: {pay: auto}, agents: {second: {keeper: maya}}}
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 60, currency: USD}, expect: allow}
      - {call: pay.transfer, args: {payee: a, amount: 60, currency: USD}, agent: books, expect: allow}
      - {call: pay.transfer, args: {payee: a, amount: 60, currency: USD}, agent: second, expect: ask, because: spend}
      - {call: pay.transfer, args: {payee: a, amount: 60, currency: USD}, agent: assistant, requester: maya, expect: ask}

  - name: facts stand in for an amount and add to the recipients
    with: {tools: {pay: auto, mail: auto}}
    steps:
      - {call: pay.refund, args: {customer: a}, facts: {amount: 10000, currency: usd}, task: a, expect: allow}
      - {call: pay.refund, args: {customer: a}, facts: {amount: 10001, currency: USD}, task: b, expect: ask, because: spend}
      - {call: pay.transfer, args: {payee: a, amount: 500, currency: USD}, facts: {amount: 1}, expect: ask, because: spend}
      - {call: pay.transfer, args: {payee: a, amount: 1, currency: USD}, facts: {amount: 500, currency: EUR}, expect: allow}
      - {call: mail.send, args: {thread: 7}, facts: {to: a@client.example}, expect: allow}
      - {call: mail.send, args: {to: a@client.example}, facts: {to: [counsel@law.example]}, expect: ask, because: guarded}

  - name: the strictest part decides, with the reasons of every part like it
    with: {rules: {ann: {then: ask, to: ann@client.example}, rival: {then: deny, to: x@rival.example}}}
    steps:
      - call: mail.send
        args: {to: [ann@client.example, counsel@law.example, bo@new.example, adam@acme.example]}
        expect: ask
        because: [ask_rule, guarded, stop_line, level]
      - {call: mail.send, args: {to: [counsel@law.example, x@rival.example]}, expect: deny, because: deny_rule}
      - {call: files.write, args: {path: [/srv/inbox/a, /srv/inbox2/a]}, expect: ask, because: stop_line}

  - name: only what tightens ignores a tag or the case of a path
    with:
      rules:
        lily: {then: allow, to: lily@partner.example}
        rival: {then: deny, to: x@rival.example}
        out: {then: allow, path: /srv/out/**}
    steps:
      - {call: mail.send, args: {to: lily+a@partner.example}, expect: ask}
      - {call: mail.send, args: {to: X+a@rival.example}, expect: deny}
      - {call: files.write, args: {path: /srv/out/a}, expect: allow, because: allow_rule}
      - {call: files.write, args: {path: /srv/OUT/a}, expect: ask, because: stop_line}
      - {call: files.write, args: {path: /srv/Inbox/a}, expect: ask, because: stop_line}

  - name: someone is known from the thread, the list or the people
    with: {agents: {inbox: {level: auto}}, lists: {known: ["*@friend.example", "+1 (555) 010-0100"]}}
    steps:
      - {call: mail.send, args: {to: "Al <AL@friend.example>, olivia@acme.example"}, expect: allow}
      - {call: sms.send, args: {number: "+1.555.010.0100"}, expect: allow}
      - {call: sms.send, args: {number: "#general"}, thread: ["#general"], expect: allow}
      - {call: sms.send, args: {number: "#random"}, thread: ["#general"], expect: ask, because: stop_line}

  - name: a path is worked out before it is matched, or lies outside every folder
    with: {agents: {inbox: {folders: [/srv/inbox, ~/notes, 'C:\work']}}}
    steps:
      - {call: files.write, args: {path: /srv/x/../inbox/a}, expect: allow}
      - {call: files.write, args: {path: /srv/inbox/../a}, expect: ask, because: stop_line}
      - {call: files.write, args: {path: a}, expect: ask, because: stop_line}
      - {call: files.write, args: {path: $HOME/notes/a}, home: /home/maya, expect: allow}
      - {call: files.write, args: {path: ~/notes/a}, expect: ask, because: stop_line}
      - {call: files.write, args: {path: 'sub\..\a'}, cwd: 'C:\work', expect: allow}
      - {call: files.write, args: {path: '..\a'}, cwd: 'C:\work', expect: ask, because: stop_line}

  - name: a unit of one's own leaves an internal write at home, and money does not
    with: {thresholds: {spend: [100 USD, 10 SPARKS]}, agents: {inbox: {level: full}}}
    steps:
      - {call: evals.run, args: {cost: 10}, expect: allow}
      - {call: evals.run, args: {cost: "0.5"}, expect: ask, because: spend}
      - {call: tasks.move, facts: {amount: 0, currency: USD}, expect: ask, because: stop_line, approvers: [olivia, adam]}
      - {call: crm.get, facts: {amount: 1, currency: USD}, agent: assistant, requester: vic, expect: deny, because: read_only}

  - name: the count is declared, or else the distinct recipients
    with: {tools: {crm: auto, mail: auto}, thresholds: {bulk: 2}}
    steps:
      - {call: crm.remove, args: {ids: [1, 2]}, task: a, expect: allow}
      - {call: crm.remove, args: {ids: [1, 2, 3]}, task: b, expect: ask, because: bulk}
      - {call: mail.send, args: {to: [a@x.example, b@x.example], cc: A@x.example}, task: c, expect: allow}
      - {call: mail.send, args: {to: [a@x.example, b@x.example], cc: c@x.example}, task: d, expect: ask, because: bulk}

  - name: a fact that cannot be read asks whoever would be asked at its worst
    with: {tools: {"*": auto}}
    steps:
      - {call: mail.send, args: {subject: a}, expect: ask, because: unreadable, approvers: [olivia]}
      - {call: mail.send, args: {to: "", cc: []}, expect: ask, because: unreadable}
      - {call: mail.send, args: {to: a@x.example, cc: 5}, expect: ask, because: unreadable, approvers: [olivia]}
      - {call: mail.send, args: {to: "", cc: a@x.example}, expect: allow}
      - {call: crm.remove, args: {}, expect: ask, because: unreadable, approvers: [olivia]}
      - {call: crm.remove, args: {ids: -1}, expect: ask, because: unreadable}
      - {call: crm.remove, args: {ids: all}, expect: ask, because: unreadable}
      - {call: pay.transfer, args: {payee: a, amount: 1}, expect: ask, because: unreadable}
      - {call: pay.transfer, args: {payee: a, amount: true, currency: USD}, expect: ask, because: unreadable}
      - {call: files.read, args: {path: 5}, expect: ask, because: unreadable, approvers: [olivia, adam, maya]}
      - {call: shell.run, args: {}, expect: ask, because: unreadable}
