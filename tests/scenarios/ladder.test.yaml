policy: acme.yaml
given: {agent: inbox, origin: direct, task: t1}
scenarios:
  - name: a rung gives all its reasons, and hides the rungs below
    with:
      people: {vic: {disabled: true}}
      agents: {assistant: {level: plan, tools: {blog: off}}, inbox: {level: strict, tools: {screen: always_ask}}}
      rules: {no: {then: deny, action: blog}, look: {then: ask, action: screen}}
    steps:
      - call: blog.post
        agent: assistant
        requester: vic
        cwd: /srv
        expect: deny
        because: [frozen, tool_off, deny_rule, untrusted_folder, read_only, plan_mode]
      - {call: screen.use, expect: ask, because: [ask_rule, always_ask, strict, first_use]}
      - call: pay.transfer
        args: {payee: counsel@law.example, amount: 101, currency: USD}
        expect: ask
        because: [spend, guarded]

  - name: reading about a guarded contact is no gate
    with: {connectors: {mail: {actions: {search: {effect: read, to: $.from}}}}}
    steps:
      - {call: mail.search, args: {from: counsel@law.example}, expect: allow}

  - name: always_ask holds whoever says it, and a more specific setting replaces it
    with:
      tools: {crm: always_ask, crm.get: auto, blog: ask}
      agents: {inbox: {tools: {"*": auto}}}
      rules: {all: {then: allow, action: crm.update}}
    steps:
      - {call: crm.update, expect: ask, because: always_ask}
      - {call: crm.get, expect: allow, because: tool_auto}
      - {call: blog.post, expect: allow, because: tool_auto}
      - {call: wiki.edit, expect: allow, because: tool_auto}

  - name: a loosening comes before a tool's ask
    with: {tools: {crm: ask}, rules: {r: {then: allow, action: crm.update}}}
    steps:
      - {call: crm.update, expect: allow, because: allow_rule}
      - {call: crm.get, expect: ask, because: tool_ask}

  - name: an undeclared action is an external write
    with: {tools: {wiki: auto}, thresholds: {bulk: 1}, rules: {r: {then: deny, effect: write, project: p}}}
    steps:
      - {call: wiki.search, agent: assistant, requester: vic, expect: deny, because: read_only}
      - {call: wiki.search, project: p, expect: deny, because: deny_rule}
      - {call: notes.add, expect: ask, because: undeclared, approvers: [olivia, adam]}
      - {call: wiki.search, expect: allow}
      - {call: wiki.search, expect: ask, because: bulk}

  - name: a condition that fails matches a route and a budget, and no delegation
    with:
      routes: {r: {action: blog, when: args.reach > 10, needs: ["person:fay"]}}
      budgets: {b: {limit: 1 USD, per: day, when: args.kind == "ad", beyond: deny}}
      delegations: {d: {from: adam, delegate: mel, when: args.small}}
    steps:
      - {call: blog.post, expect: ask, approvers: [fay]}
      - {call: blog.post, args: {reach: 1}, expect: ask, approvers: [olivia, adam]}
      - {call: blog.post, args: {reach: 1, small: true}, expect: ask, approvers: [olivia, adam, mel]}
      - {call: pay.transfer, args: {payee: a, amount: 2, currency: USD}, expect: deny, because: over_budget}
      - {call: pay.transfer, args: {payee: a, amount: 2, currency: USD, kind: rent}, expect: ask}

  - name: a requester is chosen by name, group or exactly one role
    with:
      rules:
        admins: {then: deny, requester: "role:admin"}
        finance: {then: ask, requester: ["group:finance", mel]}
    given: {agent: assistant}
    steps:
      - {call: crm.get, expect: allow}
      - {call: crm.get, requester: adam, expect: deny}
      - {call: crm.get, requester: fay, expect: ask}
      - {call: crm.get, requester: mel, expect: ask}
      - {call: crm.get, requester: maya, expect: allow}

  - name: a selector on a fact that the part lacks does not match
    with:
      rules:
        to: {then: deny, to: "*"}
        path: {then: deny, path: "**"}
        over: {then: deny, over: 0 USD}
        small: {then: allow, up_to: 5 USD}
    steps:
      - {call: crm.get, expect: allow}
      - {call: crm.update, expect: ask}

  - name: an amount on a limit is not over it
    with: {rules: {small: {then: allow, up_to: 5 USD}, large: {then: deny, over: 20 USD}}}
    steps:
      - {call: pay.transfer, args: {payee: a, amount: 5, currency: USD}, expect: allow}
      - {call: pay.transfer, args: {payee: a, amount: 20, currency: USD}, expect: ask}
      - {call: pay.transfer, args: {payee: a, amount: 1, currency: EUR}, expect: deny}
      - {call: pay.transfer, args: {payee: a, currency: USD}, expect: deny}

  - name: a date ends at midnight in the tenant's zone, to the instant
    with: {timezone: Asia/Tokyo, rules: {r: {then: allow, action: blog, until: 2030-01-07}}}
    steps:
      - {wait: 21599s}
      - {call: blog.post, expect: allow}
      - {wait: 1s}
      - {call: blog.post, expect: ask}

  - name: a routine runs on full at most, also above its agent
    with:
      agents: {inbox: {level: unlimited}}
      routines: {own: {agent: inbox}, close: {agent: books, level: full}}
    steps:
      - {call: blog.post, routine: own, expect: ask, because: stop_line}
      - {call: tasks.archive, agent: books, routine: close, expect: allow}

  - name: a phone is trusted for the keeper only, and no origin lifts strict or plan
    with: {agents: {assistant: {level: full, trust_phone: true}, inbox: {level: strict}, books: {level: plan}}}
    given: {origin: phone}
    steps:
      - {call: tasks.archive, agent: assistant, expect: allow}
      - {call: tasks.archive, agent: assistant, requester: adam, expect: ask}
      - {call: crm.get, expect: ask, because: strict}
      - {call: tasks.move, agent: books, expect: deny, because: plan_mode}

  - name: new instructions keep an allow list that is given again
    with: {routines: {digest: {agent: inbox, instructions: Old., allow: [blog.post]}}}
    steps:
      - {apply: {routines: {digest: {instructions: New., allow: [blog.post]}}}, by: adam, expect: allow}
      - {call: blog.post, routine: digest, instructions: New., expect: allow, because: routine}
      - {call: blog.post, routine: digest, instructions: Old., expect: ask}

  - name: first use ends with an approval, for that agent and connector
    with: {connectors: {crm: {actions: {get: {gate: first_use}}}}}
    steps:
      - {call: crm.get, id: c1, expect: ask, because: first_use}
      - {cancel: c1, expect: cancelled}
      - {call: crm.get, args: {n: 1}, expect: ask, because: first_use}
      - {call: crm.merge, id: c2, expect: ask, because: undeclared}
      - {approve: c2, by: adam, expect: approved}
      - {call: crm.get, args: {n: 2}, expect: allow}
      - {call: crm.get, agent: books, expect: ask, because: first_use}
      - {call: screen.use, expect: ask, because: first_use}

  - name: only what was allowed taints, and with no task for an hour
    with: {tools: {web.fetch: ask}, rules: {r: {then: deny, action: crm, tainted: true}}}
    steps:
      - {call: web.fetch, id: c1, expect: ask}
      - {approve: c1, by: maya, expect: approved}
      - {call: crm.get, expect: allow}
      - {retry: c1, expect: allow}
      - {call: crm.get, expect: deny}
      - {call: web.search, task: null, expect: allow}
      - {wait: 59m}
      - {call: crm.get, task: null, expect: deny}
      - {call: crm.get, task: null, agent: books, expect: allow}
      - {wait: 1m}
      - {call: crm.get, task: null, expect: allow}
      - {call: crm.get, expect: deny}
      - {end_task: t1}
      - {call: crm.get, expect: allow}

  - name: observing records the reasons, and still asks for secrets, identity and changes
    with: {agents: {inbox: {observe_until: 2030-01-07}}}
    steps:
      - {call: blog.post, unattended: true, expect: allow, because: [observed, stop_line]}
      - {call: secrets.read, args: {name: a}, expect: ask, because: secret}
      - {call: iam.invite, expect: ask, because: identity}
      - {apply: {tools: {crm: auto}}, expect: ask}
      - {wait: 15h}
      - {call: blog.post, expect: ask}

  - name: secret paths
    with: {agents: {inbox: {level: unlimited}}, lists: {secrets: ["vault/**"]}}
    given: {cwd: /srv/inbox, home: /home/maya}
    steps:
      - {call: files.read, args: {path: .env.local}, expect: ask, because: secret}
      - {call: files.read, args: {path: [.env.sample, .env.template, .git/config, .claude/settings.json]}, expect: allow}
      - {call: files.read, args: {path: tls/site.PEM}, expect: ask, because: secret}
      - {call: files.delete, args: {path: ~/.kube/config}, expect: ask, because: secret}
      - {call: files.read, args: {path: ~/.netrc}, expect: ask, because: secret}
      - {call: files.read, args: {path: a/vault/b}, expect: ask, because: secret}
      - {call: files.write, args: {path: .git/hooks/pre-commit}, expect: ask, because: secret}
      - {call: shell.run, args: {command: "cat ~/.s*"}, expect: ask, because: secret}
      - {call: shell.run, args: {command: "echo a >> .git/config"}, expect: ask, because: secret}

  - name: a redirection is a file action, and what tightens the shell holds for it too
    with: {rules: {echo: {then: allow, command: echo *}, p: {then: deny, action: shell.run, project: p}}}
    given: {cwd: /srv/inbox}
    steps:
      - {call: shell.run, args: {command: echo a > b}, expect: allow}
      - {call: shell.run, args: {command: "> b"}, project: p, expect: deny, because: deny_rule}
      - {apply: {tools: {files.write: off}}, by: adam, expect: allow}
      - {call: shell.run, args: {command: echo a > b}, expect: deny, because: tool_off}
      - {call: shell.run, args: {command: echo a > /dev/null 2>&1}, expect: allow}

  - name: a wrapper can be tightened, but asks for nothing
    with: {rules: {make: {then: allow, command: make *}, slow: {then: ask, command: nice *}}}
    given: {cwd: /srv/inbox}
    steps:
      - {call: shell.run, args: {command: timeout 5 make}, expect: allow}
      - {call: shell.run, args: {command: nice make}, expect: ask, because: ask_rule}
      - {call: shell.run, args: {command: sudo make}, expect: ask, because: level}
      - {call: shell.run, args: {command: /usr/bin/timeout 5 make}, expect: ask, because: level}

  - name: a command writes inside the folders on auto, and deletes on full
    with: {agents: {inbox: {level: auto}}}
    given: {cwd: /srv/inbox}
    steps:
      - {call: shell.run, args: {command: mkdir a && cp /etc/hosts a/}, expect: allow}
      - {call: shell.run, args: {command: mv a b}, expect: ask, because: level}
      - {call: shell.run, args: {command: touch ../a}, expect: ask, because: stop_line}

  - name: a path that might be a denied one asks
    with: {agents: {inbox: {level: full}}, rules: {hr: {then: deny, path: /srv/hr/**}}}
    given: {cwd: /srv/inbox}
    steps:
      - {call: shell.run, args: {command: "cat /srv/h*/pay"}, expect: ask, because: ask_rule}
      - {call: shell.run, args: {command: "cat $DIR/pay"}, expect: ask, because: ask_rule}
      - {call: shell.run, args: {command: "cat *.md"}, expect: allow}

  - name: a tool whose definition has changed asks, whatever loosens it, until an admin accepts the new one
    with:
      connectors: {crm: {actions: {get: {definition: d1}}}}
      tools: {crm: auto}
      rules: {reads: {then: allow, action: crm.get}}
    steps:
      - {call: crm.get, definition: d1, expect: allow}
      - {call: crm.get, expect: allow}
      - {call: crm.update, definition: d9, expect: allow}
      - {call: crm.get, definition: d2, expect: ask, because: redefined}
      - {apply: {connectors: {crm: {actions: {get: {definition: d2}}}}}, id: p1, expect: ask}
      - {approve: p1, by: adam, expect: succeeded}
      - {call: crm.get, args: {n: 1}, definition: d2, expect: allow}
      - {call: crm.get, args: {n: 2}, definition: d1, expect: ask, because: redefined}
