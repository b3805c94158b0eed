policy: acme.yaml
given: {agent: inbox, origin: direct, task: t1}
scenarios:
  - name: what an admin applies at once
    with:
      lists: {payees: [a], friends: [b]}
      budgets: {b: {limit: 5 USD, per: day, to: "list:payees"}}
    steps:
      - {apply: {agents: {new: {keeper: mel, level: full}}, routines: {r: {agent: new}}}, by: adam, expect: allow}
      - {apply: {connectors: {crm: {actions: {merge: {effect: write}}}}}, by: adam, expect: allow}
      - {apply: {lists: {friends: [c], known: [d]}}, by: adam, expect: allow}
      - {apply: {people: {fay: {disabled: true}}}, by: adam, expect: allow}
      - {apply: {people: {fay: {disabled: false}}}, by: adam, expect: ask, approvers: [olivia, adam]}
      - {apply: {connectors: {crm: {actions: {update: {effect: read}}}}}, by: adam, expect: ask, approvers: [olivia]}
      - {apply: {lists: {payees: [c]}}, by: adam, expect: ask, approvers: [olivia]}
      - {apply: {lists: {secrets: [a]}}, by: adam, expect: ask, approvers: [olivia]}
      - {apply: {agents: {inbox: {observe_until: 2031-01-01}}}, by: adam, expect: ask, approvers: [olivia]}
      - {apply: {tools: {crm: auto}, expires: 1h}, by: adam, expect: ask, approvers: [olivia]}
      - {call: crm.update, expect: ask}

  - name: only an owner gives an unlimited agent a new keeper
    with: {agents: {assistant: {level: unlimited}}}
    steps:
      - {apply: {agents: {assistant: {keeper: adam}}}, by: adam, expect: ask, approvers: [olivia]}
      - {apply: {agents: {assistant: {shared: false}}}, by: adam, expect: allow}
      - {apply: {agents: {assistant: {keeper: adam, level: full}}}, by: adam, expect: allow}

  - name: a member freezes their own agent, and asks to thaw it
    steps:
      - {apply: {agents: {coder: {frozen: true}}}, by: maya, expect: ask, approvers: [olivia, adam]}
      - {apply: {agents: {inbox: {frozen: true}}}, by: maya, expect: allow}
      - {apply: {agents: {inbox: {frozen: false}}}, expect: deny, because: frozen}
      - {end_task: t1}
      - {apply: {agents: {inbox: {frozen: false}}}, by: maya, id: p1, expect: ask, approvers: [olivia, adam]}
      - {retry: p1, expect: ask}
      - {approve: p1, by: adam, expect: succeeded}
      - {retry: p1, expect: allow, because: approved}
      - {call: crm.get, expect: allow}

  - name: an agent never applies a change, and none for a viewer or a disabled person
    with: {people: {fay: {disabled: true}}}
    given: {agent: assistant}
    steps:
      - {apply: {expires: 1h}, expect: ask, approvers: [olivia]}
      - {apply: {expires: 1h}, requester: vic, expect: deny, because: read_only}
      - {apply: {expires: 1h}, requester: fay, expect: deny, because: frozen}
      - {apply: {expires: 1h}, by: fay, expect: deny, because: frozen}
      - {apply: {expires: 1h}, agent: inbox, requester: olivia, expect: error, because: invalid}
      - {apply: {expires: soon}, expect: error, because: invalid}
      - {apply: {people: {olivia: {disabled: true}}}, by: olivia, expect: error, because: invalid}

  - name: rules, routes, delegations and levels do not apply to a change
    with:
      agents: {inbox: {level: plan, tools: {"*": off}}}
      rules: {all: {then: deny}}
      routes: {all: {needs: ["person:fay"]}}
      delegations: {all: {from: olivia, delegate: mel, covers: [identity]}}
    steps:
      - {apply: {tools: {crm: auto}}, id: p1, expect: ask, approvers: [olivia, adam]}
      - {deny: p1, by: adam, expect: denied}
      - {retry: p1, expect: deny, because: refused}
      - {apply: {tools: {crm: auto}}, expect: ask}

  - name: freezing is checked again at the approval, and at a reopening
    steps:
      - {apply: {tools: {crm: auto}}, id: p1, expect: ask}
      - {apply: {agents: {inbox: {frozen: true}}}, by: adam}
      - {approve: p1, by: adam, expect: cancelled}
      - {reopen: p1, by: adam, expect: error, because: blocked}
      - {apply: {agents: {inbox: {frozen: false}}}, by: adam}
      - {reopen: p1, by: adam, expect: pending}
      - {approve: p1, by: adam, scope: always, expect: error, because: not_offered}
      - {approve: p1, by: adam, args: {}, expect: error, because: not_offered}
      - {approve: p1, by: adam, expect: succeeded}
      - {call: crm.update, expect: allow}

  - name: a change survives others beside it, but not one that makes it invalid
    steps:
      - {apply: {tools: {crm: auto}}, id: p1, expect: ask}
      - {apply: {rules: {r: {then: allow, agent: books}}}, id: p2, expect: ask}
      - {apply: {tools: {blog: auto}, agents: {books: null}}, by: adam, expect: allow}
      - {approve: p1, by: adam, expect: succeeded}
      - {approve: p2, by: adam, expect: cancelled}
      - {call: blog.post, expect: allow}

  - name: a change whose votes come to suffice is applied with no further answer
    steps:
      - {apply: {people: {mel: {role: viewer}}}, by: maya, id: p1, expect: ask}
      - {approve: p1, by: olivia, expect: pending}
      - {apply: {people: {adam: null}}, by: olivia}
      - {card: p1, expect: succeeded}
      - {call: tasks.move, agent: coder, expect: deny, because: read_only}
