policy: github.yaml
given: {agent: helper, origin: direct, task: t1}
scenarios:
  - name: it takes an issue to a pull request without asking
    with: &team
      people: {ola: {role: owner}, ari: {role: admin}, max: {role: member}}
      agents: {helper: {keeper: max, level: auto}}
    steps:
      - {call: github.issue_read, args: {method: get, owner: acme, repo: app, issue_number: 7}, expect: allow}
      - {call: github.create_branch, args: {owner: acme, repo: app, branch: fix}, expect: allow}
      - {call: github.push_files, args: {branch: fix, files: [{path: src/a.rs, content: ""}]}, expect: allow}
      - {call: github.create_pull_request, args: {owner: acme, repo: app, head: fix, base: main}, expect: allow}
      - {call: github.pull_request_review_write, args: {method: create, pullNumber: 8, event: COMMENT}, expect: allow}

  - name: merging, approving and committing to main ask
    with: *team
    steps:
      - {call: github.merge_pull_request, args: {pullNumber: 8}, expect: ask, because: stop_line, approvers: [ola, ari]}
      - {call: github.create_or_update_file, args: {branch: main, path: README.md}, expect: ask, because: ask_rule}
      - {call: github.push_files, args: {branch: refs/heads/main, files: []}, expect: ask, because: ask_rule}
      - {call: github.delete_file, args: {branch: main, path: README.md}, expect: ask, because: stop_line}
      - {call: github.pull_request_review_write, args: {method: create, event: APPROVE}, expect: ask, because: ask_rule}

  - name: changing or running a workflow asks
    with: *team
    steps:
      - {call: github.create_or_update_file, args: {branch: fix, path: .github/workflows/ci.yml}, expect: ask, because: ask_rule}
      - {call: github.push_files, args: {branch: fix, files: [{path: a}, {path: .github/workflows/ci.yml}]}, expect: ask, because: ask_rule}
      - {call: github.actions_run_trigger, args: {method: run_workflow, workflow_id: deploy.yml}, expect: ask, because: level}

  - name: a tool that is not declared asks
    with: *team
    steps:
      - {call: github.create_gist, args: {filename: a.txt, content: x, public: true}, expect: ask, because: undeclared}

  - name: a rule keeps it to your own repositories
    with:
      <<: *team
      rules: {ours: {then: ask, action: github, effect: write, when: args.owner != 'acme'}}
    steps:
      - {call: github.add_issue_comment, args: {owner: acme, repo: app, issue_number: 7}, expect: allow}
      - {call: github.add_issue_comment, args: {owner: other, repo: app, issue_number: 7}, expect: ask, because: ask_rule}
