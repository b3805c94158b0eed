policy: acme.yaml
given: {agent: inbox, origin: direct, task: t1}
scenarios:
  - name: refusals of an answer have their rank
    with:
      routes: {r: {action: mail, needs: [admin, admin], note_required: true}}
      rules: {no: {then: deny, to: x@rival.example}}
    steps:
      - {call: mail.send, args: {to: a@new.example}, id: c1, editable: true, expect: ask}
      - {approve: c1, by: mel, version: 2, scope: task, args: {to: x@rival.example}, expect: error, because: stale}
      - {approve: c1, by: mel, scope: task, args: {to: x@rival.example}, expect: error, because: not_eligible}
      - {approve: c1, by: adam, scope: task, args: {to: x@rival.example}, expect: error, because: not_offered}
      - {approve: c1, by: adam, note: " ", args: {to: x@rival.example}, expect: error, because: note_required}
      - {approve: c1, by: adam, note: Fine., args: {to: x@rival.example}, expect: error, because: blocked}
      - {deny: c1, by: adam, expect: denied}
      - {approve: c1, by: mel, expect: error, because: closed}
      - {approve: c1, by: mel, version: 2, expect: error, because: stale}

  - name: one's own vote can be repeated until the claim, and nobody else's is taken after approval
    steps:
      - {call: blog.post, id: c1, expect: ask}
      - {approve: c1, by: adam, expect: approved, approvers: []}
      - {approve: c1, by: adam, scope: always, expect: approved}
      - {approve: c1, by: olivia, expect: error, because: closed}
      - {call: blog.post, args: {n: 2}, expect: ask}
      - {retry: c1, expect: allow}
      - {approve: c1, by: adam, expect: error, because: closed}

  - name: agents, strangers and disabled people do not answer
    with: {people: {ada: {role: admin, disabled: true}}}
    steps:
      - {call: files.delete, args: {path: /a}, id: c1, expect: ask, approvers: [olivia, adam, maya]}
      - {approve: c1, by: inbox, expect: error, because: not_eligible}
      - {deny: c1, expect: error, because: not_eligible}
      - {approve: c1, by: stranger, expect: error, because: not_eligible}
      - {approve: c1, by: ada, expect: error, because: not_eligible}
      - {cancel: c1, by: ada, expect: error, because: not_eligible}
      - {revise: c1, by: mel, expect: error, because: not_eligible}

  - name: who may cancel, and that it refuses nothing
    with: {routes: {r: {action: blog, needs: ["person:fay"]}}, tools: {crm: ask}}
    steps:
      - {call: blog.post, id: c1, expect: ask}
      - {cancel: c1, by: fay, expect: error, because: not_eligible}
      - {cancel: c1, by: books, expect: error, because: not_eligible}
      - {approve: c1, by: fay, expect: approved}
      - {cancel: c1, by: adam, expect: cancelled}
      - {cancel: c1, by: adam, expect: error, because: closed}
      - {call: blog.post, expect: ask, because: stop_line}
      - {call: crm.get, agent: assistant, requester: vic, id: c2, expect: ask, approvers: [olivia, adam]}
      - {cancel: c2, by: vic, expect: error, because: not_eligible}

  - name: somebody whose route is met can still deny, but not approve
    with: {routes: {r: {action: pay, needs: ["group:finance"]}}}
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 60, currency: USD}, id: c1, expect: ask}
      - {approve: c1, by: fay, expect: pending}
      - {approve: c1, by: finn, expect: error, because: not_eligible}
      - {deny: c1, by: finn, expect: denied}

  - name: a refusal holds for every agent in the task, and what is near it for an hour
    with: {agents: {second: {keeper: maya}}, rules: {r: {then: allow, to: ["*@client.example"]}}, tools: {sms: auto}}
    steps:
      - {call: mail.send, args: {to: [bo@new.example, a@client.example]}, id: c1, expect: ask}
      - {call: mail.send, args: {to: [bo@new.example, a@client.example]}, agent: second, id: c2, expect: ask}
      - {deny: c1, by: adam}
      - {retry: c2, expect: deny, because: refused}
      - {card: c2, expect: cancelled}
      - {call: mail.send, args: {to: a@client.example}, expect: allow}
      - {call: sms.send, args: {number: bo@new.example}, task: t2, expect: allow}
      - {wait: 59m}
      - {call: sms.send, args: {number: BO+x@new.example}, agent: second, expect: ask, because: near_refusal}
      - {wait: 1m}
      - {call: sms.send, args: {number: bo@new.example}, expect: allow}
      - {wait: 3d}
      - {call: mail.send, args: {to: [bo@new.example, a@client.example]}, expect: deny, because: refused}

  - name: with no task, a refusal lasts an hour
    given: {task: null}
    steps:
      - {call: blog.post, id: c1, expect: ask}
      - {wait: 2h}
      - {deny: c1, by: adam}
      - {wait: 59m}
      - {call: blog.post, expect: deny, because: refused}
      - {wait: 1m}
      - {call: blog.post, expect: ask}

  - name: a refused command is near wherever it stands
    with: {agents: {inbox: {level: full}}}
    given: {cwd: /srv/inbox}
    steps:
      - {call: shell.run, args: {command: make && git push}, id: c1, expect: ask}
      - {deny: c1, by: maya}
      - {call: shell.run, args: {command: make}, expect: allow}
      - {call: shell.run, args: {command: "sh -c 'git  push'"}, expect: ask, because: near_refusal}

  - name: an edit drops the earlier votes, and keeps the earlier routes
    with: {routes: {r: {to: a@new.example, needs: ["group:finance", "group:finance"]}}}
    steps:
      - {call: mail.send, args: {to: a@new.example}, id: c1, editable: true, expect: ask}
      - {approve: c1, by: fay, expect: pending, approvers: [finn]}
      - {approve: c1, by: finn, args: {to: b@new.example}, expect: pending, approvers: [fay, olivia, adam]}
      - {deny: c1, by: fay, version: 1, expect: error, because: stale}
      - {approve: c1, by: adam, expect: pending}
      - {approve: c1, by: fay, expect: approved}
      - {approve: c1, by: fay, args: {to: c@new.example}, expect: error, because: closed}
      - {retry: c1, expect: allow, runs: {to: b@new.example}}

  - name: the claim checks the edited call, and a denial refuses both versions
    given: {editable: true}
    steps:
      - {call: mail.send, args: {to: a@new.example}, id: c1, expect: ask}
      - {approve: c1, by: adam, args: {to: b@new.example}, expect: approved}
      - {deny: c1, by: olivia, expect: denied}
      - {call: mail.send, args: {to: a@new.example}, expect: deny, because: refused}
      - {call: mail.send, args: {to: b@new.example}, expect: deny, because: refused}
      - {call: mail.send, args: {to: c@new.example}, id: c2, expect: ask}
      - {approve: c2, by: adam, args: {to: d@new.example}, expect: approved}
      - {apply: {rules: {r: {then: deny, to: d@new.example}}}, by: adam}
      - {retry: c2, expect: deny, because: deny_rule}

  - name: a call with a credential cannot be edited, nor can one be edited in
    given: {editable: true}
    steps:
      - {call: crm.update, args: {password: FAKE-PASSWORD}, id: c1, expect: ask}
      - {approve: c1, by: adam, args: {n: 1}, expect: error, because: not_offered}
      - {approve: c1, by: adam, expect: approved}
      - {retry: c1, expect: allow, runs: {password: FAKE-PASSWORD}}
      - {call: crm.update, args: {n: 1}, id: c2, expect: ask}
      - {approve: c2, by: adam, args: {password: FAKE-PASSWORD}, expect: error, because: not_offered}
      - {approve: c2, by: adam, args: [], expect: error, because: invalid}

  - name: who may reopen what
    with: {people: {ada: {role: admin}}}
    steps:
      - {call: blog.post, id: c1, expect: ask}
      - {reopen: c1, by: olivia, expect: error, because: closed}
      - {approve: c1, by: adam}
      - {deny: c1, by: adam}
      - {reopen: c1, by: ada, expect: error, because: not_eligible}
      - {reopen: c1, by: olivia, expect: pending, approvers: [olivia, adam, ada]}
      - {cancel: c1}
      - {call: blog.post, unattended: true, expect: deny, because: cannot_wait}
      - {reopen: c1, by: mel, expect: error, because: not_eligible}
      - {reopen: c1, expect: error, because: not_eligible}
      - {reopen: c1, by: ada, expect: pending}

  - name: reopening judges the call again, adds its routes and restarts escalation
    with: {routes: {r: {action: blog, needs: ["person:fay"], escalate: {after: 1h, to: owner}}}}
    steps:
      - {call: blog.post, id: c1, expect: ask}
      - {wait: 24h}
      - {apply: {tools: {blog: off}}, by: adam}
      - {reopen: c1, by: maya, expect: error, because: blocked}
      - {apply: {tools: null, routes: {more: {action: blog, needs: ["person:mel"]}}}, by: olivia}
      - {reopen: c1, by: maya, expect: pending, approvers: [fay, mel]}
      - {wait: 1h}
      - {card: c1, approvers: [fay, mel, olivia]}
      - {wait: 22h}
      - {card: c1, expect: pending}

  - name: a card lives as long as its shortest route says, and a call can only shorten that
    with:
      expires: 2h
      routes:
        long: {action: blog, needs: [admin], expires: 3d}
        short: {action: blog, project: p, needs: [admin], expires: 1h}
    steps:
      - {call: blog.post, args: {n: 1}, id: long, expect: ask}
      - {call: blog.post, args: {n: 2}, id: short, project: p, expect: ask}
      - {call: crm.update, id: plain, expires_in: 9h, expect: ask}
      - {wait: 3599s}
      - {card: short, expect: pending}
      - {wait: 1s}
      - {approve: short, by: adam, expect: error, because: closed}
      - {wait: 1h}
      - {card: plain, expect: expired}
      - {wait: 2d}
      - {approve: long, by: adam, expect: approved}
      - {wait: 71h}
      - {card: long, expect: approved}
      - {wait: 1h}
      - {retry: long, expect: deny, because: expired}

  - name: reminders come on the instant, and stop with the answer
    given: {priority: true, expires_in: 10h}
    steps:
      - {call: blog.post, id: c1, expect: ask}
      - {call: crm.update, id: c2, expect: ask}
      - {wait: 5h}
      - {card: c1, reminders: 1}
      - {approve: c1, by: adam}
      - {wait: 9h}
      - {card: c1, expect: approved, reminders: 1}
      - {card: c2, expect: expired, reminders: 2}
