policy: acme.yaml
given: {agent: inbox, origin: direct, task: t1}
scenarios:
  - name: a payment that declares no amount always asks the owner
    with: {tools: {pay: auto}, connectors: {pay: {actions: {subscribe: {effect: pay}}}}}
    steps:
      - {call: pay.subscribe, expect: ask, because: spend, approvers: [olivia]}

  - name: each currency and each action has its own tally
    with: {tools: {"*": auto}, thresholds: {spend: [100 USD, 100 EUR], bulk: 2}}
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 100, currency: USD}, expect: allow}
      - {call: pay.transfer, args: {payee: a, amount: 100, currency: EUR}, expect: allow}
      - {call: pay.refund, args: {customer: a, amount: 1, currency: USD}, expect: ask, because: spend}
      - {call: crm.update, times: 2, expect: allow}
      - {call: calendar.create, times: 2, expect: allow}
      - {call: agents.handoff, times: 3, expect: allow}
      - {call: crm.get, times: 3, expect: allow}
      - {call: crm.update, expect: ask, because: bulk}

  - name: a call that asks for a threshold is left out of that tally alone
    with: {tools: {pay: auto}, thresholds: {bulk: 3}}
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 60, currency: USD}, expect: allow}
      - {call: pay.transfer, args: {payee: b, amount: 60, currency: USD}, id: c1, expect: ask, because: spend}
      - {call: pay.transfer, args: {payee: c, amount: 40, currency: USD}, expect: allow}
      - {call: pay.transfer, args: {payee: d, amount: 0, currency: USD}, id: c2, expect: ask, because: bulk}
      - {approve: c1, by: olivia, expect: approved}
      - {call: pay.refund, args: {customer: a, amount: 1, currency: USD}, expect: ask, because: spend}
      - {retry: c1, expect: allow}
      - {call: pay.refund, args: {customer: a, amount: 10000, currency: USD}, expect: allow}
      - {approve: c2, by: olivia, expect: approved}
      - {retry: c2, expect: allow}
      - {call: pay.transfer, args: {payee: "e{n}", amount: 0, currency: USD}, times: 3, expect: allow}

  - name: what ends unclaimed or fails gives its share back, and what is unknown does not
    with: {rules: {a: {then: allow, to: a}}}
    steps:
      - {call: pay.transfer, args: {payee: b, amount: 100, currency: USD}, id: c1, expires_in: 1h, expect: ask}
      - {call: pay.transfer, args: {payee: a, amount: 1, currency: USD}, expect: ask, because: spend}
      - {wait: 1h}
      - {call: pay.transfer, args: {payee: a, amount: 100, currency: USD}, id: c2, expect: allow}
      - {report: c2, outcome: failed}
      - {retry: c2, expect: allow}
      - {report: c2, outcome: unknown}
      - {call: pay.transfer, args: {payee: a, amount: 2, currency: USD}, expect: ask, because: spend}

  - name: a failure from before a claim gives nothing back twice
    with: {tools: {pay: auto}}
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 90, currency: USD}, id: early, expect: allow}
      - {call: pay.transfer, args: {payee: b, amount: 90, currency: USD}, id: c1, expect: ask}
      - {approve: c1, by: olivia}
      - {retry: c1, expect: allow}
      - {call: pay.transfer, args: {payee: c, amount: 90, currency: USD}, expect: allow}
      - {report: early, outcome: failed}
      - {call: pay.transfer, args: {payee: d, amount: 90, currency: USD}, expect: ask, because: spend}

  - name: with no task, each call counts for its own hour, whether it ran or waits
    with: {rules: {a: {then: allow, to: a}}}
    given: {task: null}
    steps:
      - {call: pay.transfer, args: {payee: b, amount: 50, currency: USD}, id: c1, expect: ask}
      - {wait: 30m}
      - {call: pay.transfer, args: {payee: a, amount: 50, currency: USD}, expect: allow}
      - {wait: 29m}
      - {call: pay.transfer, args: {payee: a, amount: 1, currency: USD}, expect: ask, because: spend}
      - {wait: 1m}
      - {approve: c1, by: adam, expect: approved}
      - {call: pay.transfer, args: {payee: a, amount: 50, currency: USD}, expect: allow}
      - {cancel: c1, expect: cancelled}
      - {call: pay.transfer, args: {payee: a, amount: 2, currency: USD}, expect: ask, because: spend}
      - {wait: 30m}
      - {call: pay.transfer, args: {payee: a, amount: 50, currency: USD}, expect: allow}

  - name: ending a task forgets its tally and refusals, and leaves its cards open
    with: {rules: {a: {then: allow, to: a}}}
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 50, currency: USD}, expect: allow}
      - {call: pay.transfer, args: {payee: b, amount: 50, currency: USD}, id: c1, expect: ask}
      - {call: blog.post, id: c2, expect: ask}
      - {deny: c2, by: adam}
      - {end_task: t1, agent: books}
      - {call: blog.post, expect: deny, because: refused}
      - {end_task: t1}
      - {card: c1, expect: pending}
      - {call: pay.transfer, args: {payee: a, amount: 100, currency: USD}, expect: allow}
      - {call: blog.post, expect: ask}
      - {retry: c2, expect: deny, because: refused}

  - name: a task that is idle for seven days has ended
    with: {tools: {pay: auto}}
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 100, currency: USD}, expect: allow}
      - {wait: 6d}
      - {call: crm.get, expect: allow}
      - {wait: 6d}
      - {call: pay.transfer, args: {payee: a, amount: 1, currency: USD}, unattended: true, expect: deny, because: spend}
      - {wait: 7d}
      - {call: pay.transfer, args: {payee: a, amount: 100, currency: USD}, expect: allow}

  - name: a week starts on Monday and a month on the first, in the tenant's zone
    with:
      timezone: America/New_York
      tools: {pay: auto}
      budgets:
        week: {limit: 10 USD, per: week, to: w, beyond: deny}
        month: {limit: 10 USD, per: month, to: m, beyond: deny}
    steps:
      - {call: pay.transfer, args: {payee: w, amount: 10, currency: USD}, expect: allow}
      - {call: pay.transfer, args: {payee: m, amount: 10, currency: USD}, expect: allow}
      - {wait: 6d19h59m}
      - {call: pay.transfer, args: {payee: w, amount: 10, currency: USD}, expect: deny, because: over_budget}
      - {wait: 1m}
      - {call: pay.transfer, args: {payee: w, amount: 10, currency: USD}, expect: allow}
      - {wait: 17d23h59m}
      - {call: pay.transfer, args: {payee: m, amount: 10, currency: USD}, expect: deny, because: over_budget}
      - {wait: 1m}
      - {call: pay.transfer, args: {payee: m, amount: 10, currency: USD}, expect: allow}

  - name: an open card holds budget now, and is charged when it is claimed
    with: {budgets: {b: {limit: 40 USD, per: day, beyond: deny}}}
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 40, currency: USD}, id: c1, expect: ask}
      - {wait: 16h}
      - {call: pay.transfer, args: {payee: b, amount: 1, currency: USD}, task: t2, expect: deny}
      - {approve: c1, by: adam, expect: approved}
      - {retry: c1, expect: allow}
      - {wait: 22h}
      - {call: pay.transfer, args: {payee: b, amount: 1, currency: USD}, task: t2, expect: deny}
      - {wait: 1h}
      - {call: pay.transfer, args: {payee: b, amount: 40, currency: USD}, task: t2, id: c2, expect: ask}
      - {report: c1, outcome: failed}
      - {call: pay.transfer, args: {payee: c, amount: 1, currency: USD}, task: t2, expect: deny}

  - name: a new budget counts the cards that are open, and does not cancel them
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 40, currency: USD}, id: c1, expect: ask}
      - {apply: {budgets: {b: {limit: 30 USD, per: day, beyond: deny}}}, by: olivia, expect: allow}
      - {call: pay.transfer, args: {payee: b, amount: 1, currency: USD}, expect: deny, because: over_budget}
      - {approve: c1, by: adam, expect: approved}
      - {retry: c1, expect: allow}

  - name: a budget has nothing for a currency that it does not list, or an amount that cannot be read
    with: {budgets: {b: {limit: 30 USD, per: day, beyond: deny}}}
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 1, currency: EUR}, expect: deny, because: over_budget}
      - {call: pay.transfer, args: {payee: a, currency: USD}, expect: deny, because: over_budget}
      - {call: crm.get, expect: allow}

  - name: an edit holds its own amount, and not the old one as well
    with: {budgets: {b: {limit: 50 USD, per: day, beyond: deny}}}
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 40, currency: USD}, id: c1, editable: true, expect: ask}
      - {approve: c1, by: adam, args: {payee: a, amount: 51, currency: USD}, expect: error, because: blocked}
      - {approve: c1, by: adam, args: {payee: a, amount: 20, currency: USD}, expect: approved}
      - {retry: c1, expect: allow}
      - {call: pay.transfer, args: {payee: b, amount: 30, currency: USD}, expect: ask}
      - {call: pay.transfer, args: {payee: c, amount: 1, currency: USD}, expect: deny}
