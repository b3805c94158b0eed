policy: acme.yaml
given: {agent: inbox, origin: direct, task: t1}
scenarios:
  - name: what makes another call
    with: {agents: {second: {keeper: maya, folders: [/srv/inbox]}, inbox: {shared: true}}}
    steps:
      - {call: blog.post, args: {n: 9007199254740993}, id: c1, expect: ask}
      - {approve: c1, by: adam, expect: approved}
      - {call: blog.post, args: {n: 9007199254740992}, expect: ask}
      - {call: blog.post, args: {n: "9007199254740993"}, expect: ask}
      - {call: blog.post, args: {n: 9007199254740993}, agent: second, expect: ask}
      - {call: blog.post, args: {n: 9007199254740993}, requester: mel, expect: ask}
      - {call: blog.post, args: {n: 9007199254740993}, task: t2, expect: ask}
      - {call: blog.post, args: {n: 9007199254740993}, cwd: /srv/inbox, expect: ask}
      - {call: blog.post, args: {n: 9007199254740993}, home: /home/maya, expect: ask}
      - {call: blog.post, args: {n: 9007199254740993}, facts: {to: a}, expect: ask}
      - {call: blog.post, args: {n: 9007199254740993.00}, origin: phone, why: Again., project: p, expect: allow}

  - name: a lost reply costs nothing for ten minutes, unless the agent is frozen
    steps:
      - {call: tasks.move, id: c1, expect: allow}
      - {apply: {tools: {tasks: off}}, by: adam}
      - {wait: 599s}
      - {retry: c1, same_attempt: true, expect: allow, because: level}
      - {apply: {agents: {inbox: {frozen: true}}}, by: adam}
      - {retry: c1, same_attempt: true, expect: deny, because: frozen}
      - {apply: {agents: {inbox: {frozen: false}}}, by: adam}
      - {wait: 1s}
      - {retry: c1, same_attempt: true, expect: deny, because: already_claimed}

  - name: a lost reply brings the edited arguments again
    steps:
      - {call: blog.post, args: {n: 1}, id: c1, editable: true, expect: ask}
      - {approve: c1, by: adam, args: {n: 2}, expect: approved}
      - {retry: c1, expect: allow, runs: {n: 2}}
      - {retry: c1, same_attempt: true, expect: allow, runs: {n: 2}}

  - name: an id is remembered for a day, or for thirty with a card or an amount
    with: {tools: {pay: auto}}
    steps:
      - {call: tasks.move, id: plain, expect: allow}
      - {call: pay.transfer, args: {payee: a, amount: 1, currency: USD}, id: paid, expect: allow}
      - {call: blog.post, id: asked, expect: ask}
      - {approve: asked, by: adam}
      - {retry: asked, expect: allow}
      - {wait: 1439m}
      - {retry: plain, expect: deny, because: already_claimed}
      - {wait: 1m}
      - {retry: plain, expect: allow}
      - {wait: 28d}
      - {retry: paid, expect: deny, because: already_claimed}
      - {retry: asked, expect: deny, because: already_claimed}
      - {wait: 1d}
      - {retry: paid, expect: allow}
      - {retry: asked, expect: ask}

  - name: an id remembers each call that used it, for one agent
    steps:
      - {call: tasks.move, args: {n: 1}, id: c1, expect: allow}
      - {call: tasks.move, args: {n: 1}, id: c1, agent: books, expect: allow}
      - {call: tasks.move, args: {n: 2}, id: c1, expect: allow}
      - {report: c1, outcome: failed}
      - {call: tasks.move, args: {n: 1}, id: c1, expect: deny, because: already_claimed}
      - {call: tasks.move, args: {n: 2}, id: c1, expect: allow}

  - name: a report is final, and only for what was allowed
    steps:
      - {call: blog.post, id: c1, expect: ask}
      - {report: c1, outcome: succeeded, expect: error, because: not_found}
      - {approve: c1, by: adam}
      - {retry: c1, expect: allow}
      - {report: c1, outcome: unknown}
      - {report: c1, outcome: unknown}
      - {report: c1, outcome: failed, expect: error, because: closed}
      - {card: c1, expect: unknown}

  - name: a failure frees every id that joined the card, for a new approval
    steps:
      - {call: blog.post, id: w1, expect: ask}
      - {call: blog.post, id: w2, expect: ask}
      - {approve: w1, by: adam}
      - {retry: w1, expect: allow}
      - {report: w1, outcome: failed}
      - {card: w2, expect: failed}
      - {retry: w2, expect: ask}
      - {retry: w1, expect: ask}
      - {report: w1, outcome: succeeded, expect: error, because: closed}
      - {card: w1, expect: pending}

  - name: an approved read runs once, and can be reported after it has asked again
    with: {tools: {crm: ask}}
    steps:
      - {call: crm.get, id: r1, expect: ask}
      - {call: crm.get, id: r2, expect: ask}
      - {approve: r1, by: maya}
      - {retry: r1, expect: allow, because: approved}
      - {retry: r1, expect: ask}
      - {report: r1, outcome: succeeded}
      - {card: r2, expect: succeeded}
      - {deny: r1, by: maya, expect: denied}
      - {retry: r1, expect: deny, because: refused}

  - name: an id stays with its ended card while the same call opens a new one
    steps:
      - {call: blog.post, id: c1, expect: ask}
      - {cancel: c1, expect: cancelled}
      - {call: blog.post, id: c2, expect: ask}
      - {retry: c1, expect: deny, because: cancelled}
      - {reopen: c1, by: maya, expect: error, because: closed}
      - {revise: c2, by: adam, expect: revise}
      - {reopen: c2, by: olivia, expect: error, because: closed}
      - {reopen: c1, by: maya, expect: pending}
      - {retry: c1, expect: ask}
      - {retry: c2, expect: deny, because: revise}

  - name: joining a card ignores plan mode and budgets, and any other block cancels it
    steps:
      - {call: blog.post, id: c1, expect: ask}
      - {apply: {agents: {inbox: {level: plan}}}, by: adam}
      - {retry: c1, expect: ask}
      - {apply: {rules: {r: {then: deny, action: blog}}}, by: adam}
      - {card: c1, expect: pending}
      - {retry: c1, expect: deny, because: deny_rule}
      - {retry: c1, expect: deny, because: cancelled}

  - name: an unattended call opens and joins no card, but claims an approved one
    with: {routes: {r: {action: crm, needs: ["group:nobody"]}}}
    steps:
      - {call: crm.update, unattended: true, expect: deny, because: cannot_wait}
      - {call: blog.post, id: u, unattended: true, expect: deny, because: cannot_wait}
      - {card: u, expect: error, because: not_found}
      - {call: blog.post, id: c1, expect: ask}
      - {retry: u, expect: deny, because: cannot_wait}
      - {approve: c1, by: adam, expect: approved}
      - {retry: u, expect: allow, because: approved}
