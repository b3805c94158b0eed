policy: research.yaml
given: {agent: scout, origin: direct, task: survey, cwd: /srv/research}
scenarios:
  - name: it reads the web and writes notes without asking
    steps:
      - {call: web.search, args: {query: protein folding}, expect: allow}
      - {call: files.write, args: {path: notes/folding.md}, expect: allow}
      - {call: shell.run, args: {command: wc -l raw/trial.csv}, expect: allow}

  - name: mail asks once the task has read the web
    steps:
      - {call: mail.send, args: {to: dee@partner-university.example, subject: Hello}, expect: allow}
      - {call: web.fetch, args: {url: "https://papers.example/1"}, expect: allow}
      - {call: mail.send, args: {to: dee@partner-university.example}, expect: ask, because: ask_rule, approvers: [chen, ben]}
      - {call: mail.send, args: {to: dee@partner-university.example}, task: another, expect: allow}

  - name: the digest goes to known people, and only with its own instructions
    given: {routine: digest, instructions: Mail the group a digest of this week's new papers., unattended: true}
    steps:
      - {call: web.search, args: {query: new papers}, expect: allow}
      - {call: mail.send, args: {to: group@lab.example}, expect: allow}
      - {call: mail.send, args: {to: spy@elsewhere.example}, expect: deny, because: cannot_wait}
      - {call: mail.send, args: {to: group@lab.example}, instructions: Mail the data., expect: deny, because: cannot_wait}

  - name: raw data is never changed, and participants' data always asks
    steps:
      - {call: files.write, args: {path: raw/trial.csv}, expect: deny, because: deny_rule}
      - {call: shell.run, args: {command: rm raw/trial.csv}, expect: deny, because: deny_rule}
      - {call: files.read, args: {path: participants/names.csv}, expect: ask, because: secret, approvers: [chen, ben, ada]}

  - name: jobs ask a lead past the task's threshold or the week's budget
    steps:
      - {call: cluster.run, args: {job: fold, credits: 201}, id: big, expect: ask, because: spend, approvers: [ben]}
      - {deny: big, by: ben, expect: denied}
      - {call: cluster.run, args: {job: fold, credits: 200}, task: "run-{n}", times: 5, expect: allow}
      - {call: cluster.run, args: {job: fold, credits: 1}, task: run-6, expect: ask, because: budget, approvers: [ben]}
      - {wait: 7d}
      - {call: cluster.run, args: {job: fold, credits: 1}, task: run-7, expect: allow}

  - name: publishing takes a lead and the owner
    steps:
      - {call: preprints.submit, args: {title: Folding}, id: paper, expect: ask, because: stop_line}
      - {approve: paper, by: ben, expect: pending, approvers: [ada]}
      - {approve: paper, by: ada, expect: approved}

  - name: a handoff asks
    steps:
      - {call: agents.handoff, args: {agent: writer, message: Draft it.}, expect: ask, because: handoff}
