policy: acme.yaml
given: {agent: inbox, origin: direct, task: t1}
scenarios:
  - name: a scope needs its task or its routine, and somebody who alone meets the routes
    with: {routes: {r: {action: crm, needs: [admin, admin]}}}
    steps:
      - {call: blog.post, task: null, id: c1, expect: ask}
      - {approve: c1, by: adam, scope: task, expect: error, because: not_offered}
      - {approve: c1, by: adam, scope: routine, expect: error, because: not_offered}
      - {approve: c1, by: adam, scope: always, similar: true, expect: error, because: not_offered}
      - {call: crm.update, id: c2, expect: ask}
      - {approve: c2, by: adam, expect: pending}
      - {approve: c2, by: olivia, scope: always, expect: error, because: not_offered}

  - name: an edited card offers only once
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 1, currency: USD}, id: c1, editable: true, expect: ask}
      - {approve: c1, by: adam, args: {payee: a, amount: 60, currency: USD}, expect: pending}
      - {approve: c1, by: olivia, scope: always, expect: error, because: not_offered}

  - name: a grant is for one requester, action and currency, and the parts that asked
    with: {rules: {r: {then: allow, to: a@client.example, project: p}}, thresholds: {spend: [100 USD, 100 EUR]}}
    given: {agent: assistant, requester: maya}
    steps:
      - {call: mail.send, args: {to: [a@client.example, b@new.example]}, project: p, id: c1, expect: ask}
      - {approve: c1, by: adam, scope: always}
      - {call: mail.send, args: {to: B@new.example}, expect: allow, because: grant}
      - {call: mail.send, args: {to: b+x@new.example}, expect: ask}
      - {call: mail.send, args: {to: a@client.example}, expect: ask}
      - {call: mail.send, args: {to: b@new.example}, requester: mel, expect: ask}
      - {call: sms.send, args: {number: b@new.example}, expect: ask}
      - {call: pay.transfer, args: {payee: a, amount: 20, currency: USD}, id: c2, expect: ask}
      - {approve: c2, by: olivia, scope: task}
      - {call: pay.transfer, args: {payee: a, amount: 1, currency: EUR}, expect: ask}
      - {call: pay.transfer, args: {payee: b, amount: 1, currency: USD}, expect: ask}

  - name: a folder's grant does not reach below it, and an unknown path is granted nothing
    given: {cwd: /srv/inbox}
    steps:
      - {call: files.write, args: {path: /tmp/out/a}, id: c1, expect: ask}
      - {approve: c1, by: maya, scope: always}
      - {call: files.write, args: {path: /tmp/out/sub/a}, expect: ask}
      - {call: files.delete, args: {path: /tmp/out/a}, expect: ask}
      - {call: shell.run, args: {command: "> /tmp/out/b"}, expect: allow, because: grant}
      - {call: shell.run, args: {command: rm $DIR/a}, id: c2, expect: ask}
      - {approve: c2, by: maya, scope: always, expect: approved}
      - {call: shell.run, args: {command: rm $DIR/a}, task: t2, expect: ask}

  - name: similar is offered only if every part that asked can widen
    given: {cwd: /srv/inbox}
    steps:
      - {call: shell.run, args: {command: pytest a && rm b}, id: c1, expect: ask}
      - {approve: c1, by: maya, scope: task, similar: true, expect: error, because: not_offered}
      - {call: shell.run, args: {command: sudo pytest}, id: c2, expect: ask}
      - {approve: c2, by: maya, scope: task, similar: true, expect: error, because: not_offered}
      - {call: shell.run, args: {command: pytest -x}, id: c3, expect: ask}
      - {approve: c3, by: maya, scope: task, similar: true, expect: approved}
      - {call: shell.run, args: {command: pytest tests/a.py}, expect: allow, because: grant}
      - {call: shell.run, args: {command: pytest tests/a.py}, task: t2, expect: ask}

  - name: a task's grant lasts a day, and no grant lifts a tightening
    steps:
      - {call: crm.update, id: c1, expect: ask}
      - {approve: c1, by: adam, scope: task}
      - {wait: 1439m}
      - {call: crm.update, args: {n: 1}, expect: allow, because: grant}
      - {apply: {rules: {r: {then: ask, project: p}}}, by: adam}
      - {call: crm.update, args: {n: 2}, project: p, expect: ask, because: ask_rule}
      - {wait: 1m}
      - {call: crm.update, args: {n: 3}, expect: ask}

  - name: a grant ends with a card that is denied, revised or cancelled, but not with one that lapses
    steps:
      - {call: mail.send, args: {to: "a{n}@new.example"}, id: "c{n}", times: 4, expect: ask}
      - {approve: "c{n}", by: adam, scope: always, times: 4, expect: approved}
      - {deny: c1, by: olivia}
      - {revise: c2, by: olivia}
      - {cancel: c3}
      - {wait: 24h}
      - {call: mail.send, args: {to: "a{n}@new.example"}, task: t2, times: 3, expect: ask}
      - {call: mail.send, args: {to: a4@new.example}, task: t2, expect: allow, because: grant}

  - name: a grant sleeps while a new route is beyond its giver
    steps:
      - {call: crm.update, id: c1, expect: ask}
      - {approve: c1, by: adam, scope: always}
      - {apply: {routes: {r: {project: p, needs: [owner]}}}, by: olivia}
      - {call: crm.update, args: {n: 1}, project: p, expect: ask}
      - {call: crm.update, args: {n: 2}, expect: allow, because: grant}

  - name: a routine's grants do not come back with its old instructions
    with: {routines: {digest: {agent: inbox, instructions: Old.}}}
    given: {routine: digest, instructions: Old.}
    steps:
      - {call: blog.post, id: c1, expect: ask}
      - {approve: c1, by: adam, scope: routine}
      - {call: blog.post, args: {n: 1}, instructions: Other., expect: ask}
      - {apply: {routines: {digest: {instructions: New.}}}, by: adam}
      - {apply: {routines: {digest: {instructions: Old.}}}, by: adam}
      - {call: blog.post, args: {n: 2}, expect: ask}

  - name: a new keeper or a removal ends grants and open cards for good
    steps:
      - {call: crm.update, id: c1, expect: ask}
      - {approve: c1, by: adam, scope: always}
      - {apply: {agents: {inbox: {keeper: mel}}}, by: adam, expect: allow}
      - {card: c1, expect: cancelled}
      - {apply: {agents: {inbox: {keeper: maya}}}, by: adam, expect: allow}
      - {call: crm.update, args: {n: 1}, id: c2, expect: ask}
      - {approve: c2, by: adam, scope: always}
      - {call: blog.post, agent: assistant, requester: adam, id: c3, expect: ask}
      - {call: blog.post, agent: books, id: c4, expect: ask}
      - {apply: {people: {adam: null}, agents: {books: null}}, by: olivia, expect: allow}
      - {card: c3, expect: cancelled}
      - {card: c4, expect: cancelled}
      - {apply: {people: {adam: {role: admin}}}, by: olivia, expect: allow}
      - {call: crm.update, args: {n: 2}, expect: ask}
