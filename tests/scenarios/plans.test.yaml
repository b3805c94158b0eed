policy: acme.yaml
given: {agent: inbox, origin: direct, task: t1}
scenarios:
  - name: each step counts the steps before it
    with: {tools: {pay: auto}, budgets: {b: {limit: 150 USD, per: day, beyond: deny}}}
    steps:
      - plan:
          - {call: pay.transfer, args: {payee: a, amount: 80, currency: USD}}
          - {call: pay.transfer, args: {payee: b, amount: 80, currency: USD}}
        expect: deny
        because: over_budget
      - plan:
          - {call: pay.transfer, args: {payee: a, amount: 60, currency: USD}}
          - {call: pay.transfer, args: {payee: b, amount: 60, currency: USD}}
        expect: ask
        because: spend
      - {call: pay.transfer, args: {payee: c, amount: 31, currency: USD}, task: t2, expect: deny, because: over_budget}

  - name: an allowed plan runs nothing
    with: {tools: {pay: auto}}
    steps:
      - {plan: [{call: pay.transfer, args: {payee: a, amount: 100, currency: USD}}], id: p1, expect: allow}
      - {card: p1, expect: error}
      - {call: pay.transfer, args: {payee: a, amount: 100, currency: USD}, expect: allow}

  - name: a step that asked joins the pending card, which is approved until every step is claimed
    with: {routes: {r: {action: blog, needs: ["person:fay"]}}}
    steps:
      - {plan: [{call: blog.post}, {call: crm.update}, {call: crm.update}, {call: crm.get}], id: p1, expect: ask}
      - {call: blog.post, id: s1, expect: ask, approvers: [fay, olivia, adam]}
      - {call: crm.get, expect: allow, because: level}
      - {approve: s1, by: fay, expect: pending}
      - {retry: p1, expect: ask}
      - {approve: p1, by: adam, expect: approved}
      - {retry: p1, expect: allow, because: approved}
      - {call: crm.update, times: 2, expect: allow, because: approved}
      - {call: crm.update, expect: ask}
      - {retry: s1, expect: allow, because: approved}
      - {retry: s1, expect: deny, because: already_claimed}
      - {card: p1, expect: approved}
      - {call: crm.get, expect: allow, because: approved}
      - {card: p1, expect: claimed}

  - name: a denial refuses the steps that are not reads, also after some have run
    steps:
      - {plan: [{call: blog.post}, {call: crm.update}, {call: crm.get}], id: p1, expect: ask}
      - {approve: p1, by: adam}
      - {call: blog.post, expect: allow}
      - {deny: p1, by: adam, expect: denied}
      - {call: crm.update, expect: deny, because: refused}
      - {call: crm.get, expect: allow}
      - {retry: p1, expect: deny, because: refused}
      - {reopen: p1, by: adam, expect: pending}
      - {approve: p1, by: adam}
      - {call: blog.post, expect: ask}
      - {call: crm.update, expect: allow, because: approved}

  - name: one blocked step denies a plan, and cancels an approved one
    steps:
      - {plan: [{call: blog.post}, {call: crm.update}], id: p1, expect: ask}
      - {approve: p1, by: adam}
      - {apply: {tools: {blog: off}}, by: adam}
      - {plan: [{call: crm.get}, {call: blog.post}], expect: deny, because: tool_off}
      - {call: blog.post, expect: deny, because: tool_off}
      - {call: crm.update, expect: ask}
      - {plan: [{call: calendar.create}], unattended: true, expect: deny, because: cannot_wait}

  - name: a delegate's cap is on the sum of the steps
    with: {delegations: {d: {from: olivia, delegate: fay, up_to: 30 USD}}}
    steps:
      - plan:
          - {call: pay.transfer, args: {payee: a, amount: 15, currency: USD}}
          - {call: pay.transfer, args: {payee: b, amount: 15, currency: USD}}
        approvers: [olivia, adam, fay]
      - plan:
          - {call: pay.transfer, args: {payee: a, amount: 15, currency: USD}}
          - {call: pay.transfer, args: {payee: b, amount: 16, currency: USD}}
        approvers: [olivia, adam]

  - name: observing is no way out of plan mode
    with: {agents: {inbox: {level: plan, observe_until: 2030-02-01}}}
    steps:
      - {plan: [{call: tasks.move}], expect: ask, because: plan_mode}

  - name: a plan that is half claimed keeps its marks when it expires and reopens
    with: {budgets: {b: {limit: 100 USD, per: month, beyond: deny}}}
    steps:
      - plan:
          - {call: pay.transfer, args: &small {payee: a, amount: 10, currency: USD}}
          - {call: pay.transfer, args: *small}
          - {call: pay.transfer, args: &large {payee: a, amount: 30, currency: USD}}
        id: p1
        expect: ask
      - {approve: p1, by: olivia, expect: approved}
      - {call: pay.transfer, args: *small, id: s1, expect: allow}
      - {call: pay.transfer, args: {payee: b, amount: 51, currency: USD}, expect: deny, because: over_budget}
      - {wait: 25h}
      - {report: s1, outcome: failed}
      - {reopen: p1, by: maya, expect: pending}
      - {approve: p1, by: olivia, expect: approved}
      - {call: pay.transfer, args: *small, id: s2, expect: allow}
      - {call: pay.transfer, args: *small, id: extra, expect: ask}
      - {cancel: extra, by: maya, expect: cancelled}
      - {call: pay.transfer, args: *large, id: s3, expect: allow}
      - {report: s2, outcome: succeeded}
      - {card: p1, expect: claimed}
      - {report: s3, outcome: succeeded}
      - {card: p1, expect: failed}
      - {call: pay.transfer, args: {payee: b, amount: 61, currency: USD}, expect: deny, because: over_budget}
      - {call: pay.transfer, args: {payee: b, amount: 60, currency: USD}, expect: ask}

  - name: a new budget counts the steps that are unclaimed, and not those that ran before it
    steps:
      - plan:
          - {call: pay.transfer, args: {payee: a, amount: 10, currency: USD}}
          - {call: pay.transfer, args: {payee: a, amount: 20, currency: USD}}
          - {call: pay.transfer, args: {payee: a, amount: 30, currency: USD}}
        id: p1
        expect: ask
      - {approve: p1, by: olivia, expect: approved}
      - {call: pay.transfer, args: {payee: a, amount: 10, currency: USD}, expect: allow}
      - {apply: {budgets: {b: {limit: 100 USD, per: month, beyond: deny}}}, by: olivia, expect: allow}
      - {call: pay.transfer, args: {payee: b, amount: 51, currency: USD}, expect: deny, because: over_budget}
      - {call: pay.transfer, args: {payee: a, amount: 20, currency: USD}, expect: allow}
      - {cancel: p1, by: maya, expect: cancelled}
      - {call: pay.transfer, args: {payee: b, amount: 81, currency: USD}, expect: deny, because: over_budget}
      - {call: pay.transfer, args: {payee: b, amount: 80, currency: USD}, expect: ask}

  - name: a delegate's vote is counted again for each step
    with: {delegations: {d: {from: adam, delegate: mel, until: 2030-01-07}}}
    steps:
      - {plan: [{call: crm.update, args: {row: 1}}, {call: crm.update, args: {row: 2}}], id: p1, expect: ask}
      - {approve: p1, by: mel, expect: approved}
      - {call: crm.update, args: {row: 1}, expect: allow}
      - {wait: 16h}
      - {call: crm.update, args: {row: 2}, expect: ask}
      - {approve: p1, by: adam, expect: approved}
      - {call: crm.update, args: {row: 2}, expect: allow}
      - {card: p1, expect: claimed}
