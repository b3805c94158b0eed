policy: acme.yaml
given: {agent: inbox, origin: direct, task: t1}
scenarios:
  - name: what is done at home goes to the requester too
    with: {agents: {inbox: {level: strict}}}
    steps:
      - {call: crm.get, approvers: [olivia, adam, maya]}
      - {call: secrets.read, approvers: [olivia, adam, maya]}
      - {call: agents.handoff, approvers: [olivia, adam, maya]}
      - {call: tasks.archive, approvers: [olivia, adam, maya]}
      - {call: crm.update, approvers: [olivia, adam]}

  - name: a part takes every route that matches, and one vote counts on several
    with:
      routes:
        a: {action: blog, needs: [["group:finance", "person:mel"]]}
        b: {effect: publish, needs: ["person:fay"]}
        c: {action: crm, needs: [requester, member]}
    steps:
      - {call: blog.post, id: c1, approvers: [finn, fay, mel]}
      - {approve: c1, by: fay, expect: approved}
      - {call: crm.update, id: c2, approvers: [olivia, adam, maya, finn, fay, mel]}
      - {approve: c2, by: maya, expect: pending}
      - {approve: c2, by: mel, expect: approved}

  - name: a matter drops the default seats of every part, and a route covers it only where it matches
    with:
      lists: {guarded: [counsel@law.example, judge@law.example]}
      routes: {r: {to: counsel@law.example, needs: ["person:fay"], covers: [guarded]}}
    steps:
      - {call: mail.send, args: {to: [judge@law.example, bo@new.example]}, approvers: [olivia]}
      - {call: mail.send, args: {to: [counsel@law.example, bo@new.example]}, approvers: [fay, olivia, adam]}
      - {call: mail.send, args: {to: [Counsel+x@law.example, judge@law.example]}, approvers: [fay, olivia]}

  - name: identity needs a second person only while there is one
    steps:
      - {call: iam.invite, id: c1, expect: ask}
      - {approve: c1, by: olivia, expect: pending}
      - {apply: {people: {adam: {disabled: true}}}, by: olivia}
      - {card: c1, expect: approved}
      - {apply: {people: {adam: {disabled: null}}}, by: olivia}
      - {retry: c1, expect: ask, approvers: [adam]}

  - name: a route can be met through escalation, and never by a viewer
    with:
      routes:
        a: {action: blog, needs: ["person:vic"]}
        b: {action: crm, needs: ["group:nobody"], escalate: {after: 1h, to: "person:mel"}}
    steps:
      - {call: blog.post, expect: deny, because: no_approver}
      - {call: crm.update, id: c1, expect: ask, approvers: []}
      - {wait: 1h}
      - {approve: c1, by: mel, expect: approved}

  - name: a card is approved as soon as its votes suffice, by escalation or a change of people
    with:
      routes:
        b: {action: crm, needs: ["group:finance", "group:marketing"], escalate: {after: 1h, to: member}}
    given: {agent: coder}
    steps:
      - {call: crm.update, args: {n: "{n}"}, id: "c{n}", times: 2, expect: ask}
      - {approve: "c{n}", by: fay, times: 2, expect: pending}
      - {approve: c1, by: finn, expect: pending}
      - {apply: {people: {finn: {groups: [marketing]}}}, by: olivia}
      - {card: c1, expect: approved}
      - {apply: {people: {finn: {groups: [finance]}}}, by: olivia}
      - {approve: c2, by: finn, expect: pending}
      - {wait: 24h30m}
      - {card: c2, expect: approved}
      - {wait: 30m}
      - {card: c2, expect: expired}

  - name: a card keeps its routes, and one that falls back to pending gets a new life
    with: {routes: {r: {action: blog, needs: ["group:finance"]}}}
    steps:
      - {call: blog.post, id: c1, expect: ask}
      - {apply: {routes: {r: {needs: [owner]}}}, by: olivia}
      - {approve: c1, by: fay, expect: approved}
      - {apply: {people: {fay: {groups: null}, mel: {groups: [finance]}}}, by: olivia}
      - {wait: 23h}
      - {retry: c1, expect: ask, approvers: [finn, mel]}
      - {wait: 23h}
      - {card: c1, expect: pending}

  - name: a delegation covers each matter or does nothing
    with:
      delegations:
        plain: {from: olivia, delegate: mel}
        legal: {from: olivia, delegate: "group:finance", covers: [guarded]}
        money: {from: olivia, delegate: fay, covers: [guarded, spend]}
    steps:
      - {call: blog.post, approvers: [olivia, adam, mel, finn, fay]}
      - {call: mail.send, args: {to: counsel@law.example}, approvers: [olivia, finn, fay]}
      - {call: pay.transfer, args: {payee: counsel@law.example, amount: 60, currency: USD}, approvers: [olivia, fay]}

  - name: a delegation matches as a loosening, and is read again at the claim
    with: {delegations: {d: {from: adam, delegate: mel, to: a@new.example, until: 2030-01-07}}}
    steps:
      - {call: mail.send, args: {to: a+x@new.example}, approvers: [olivia, adam]}
      - {call: mail.send, args: {to: a@new.example}, id: c1, expect: ask}
      - {approve: c1, by: mel, expect: approved}
      - {wait: 15h}
      - {retry: c1, expect: ask, approvers: [olivia, adam]}

  - name: a delegation gives no seat to the requester on a route, a viewer, or a second delegate
    with:
      routes: {r: {action: blog, needs: [admin, admin]}}
      delegations:
        a: {from: adam, delegate: "group:finance"}
        b: {from: adam, delegate: maya}
        c: {from: adam, delegate: vic}
    steps:
      - {call: blog.post, id: c1, approvers: [olivia, adam, finn, fay]}
      - {approve: c1, by: fay, expect: pending}
      - {approve: c1, by: finn, expect: pending}
      - {approve: c1, by: olivia, expect: approved}
      - {apply: {people: {adam: {disabled: true}}}, by: olivia}
      - {call: crm.update, approvers: [olivia]}
