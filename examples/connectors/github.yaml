# The tools for repositories, issues, pull requests and workflow runs of github/github-mcp-server.
# Its other tools are undeclared, so they ask.
connectors:
  github:
    actions:
      get_me: {effect: read}
      list_branches: {effect: read}
      list_tags: {effect: read}
      get_tag: {effect: read}
      get_repository_tree: {effect: read}
      list_issue_types: {effect: read}
      get_label: {effect: read}
      # Anybody may have written what these bring back.
      get_file_contents: {effect: read, taints: true}
      get_commit: {effect: read, taints: true}
      list_commits: {effect: read, taints: true}
      list_releases: {effect: read, taints: true}
      get_latest_release: {effect: read, taints: true}
      get_release_by_tag: {effect: read, taints: true}
      issue_read: {effect: read, taints: true}
      list_issues: {effect: read, taints: true}
      pull_request_read: {effect: read, taints: true}
      list_pull_requests: {effect: read, taints: true}
      search_code: {effect: read, taints: true}
      search_issues: {effect: read, taints: true}
      search_pull_requests: {effect: read, taints: true}
      search_repositories: {effect: read, taints: true}
      actions_list: {effect: read, taints: true}
      get_job_logs: {effect: read, taints: true}

      # The level `auto` runs these in any repository, public ones too. To keep an agent to your own, add
      # {then: ask, action: github, effect: write, when: args.owner != 'YOUR-ORG'} as a rule.
      issue_write: {effect: write, title: "{method} an issue in {owner}/{repo}"}
      sub_issue_write: {effect: write}
      add_issue_comment: {effect: write, title: "Comment on {owner}/{repo}#{issue_number}"}
      create_branch: {effect: write, title: "Create the branch {branch} in {owner}/{repo}"}
      create_or_update_file: {effect: write, title: "Commit {path} to {branch} of {owner}/{repo}"}
      push_files: {effect: write, title: "Commit “{message}” to {branch} of {owner}/{repo}"}
      create_pull_request: {effect: write, title: "Open “{title}” in {owner}/{repo}"}
      update_pull_request: {effect: write, title: "Edit {owner}/{repo}#{pullNumber}"}
      update_pull_request_branch: {effect: write}
      add_comment_to_pending_review: {effect: write}
      pull_request_review_write: {effect: write, title: "Review {owner}/{repo}#{pullNumber}"}

      merge_pull_request: {effect: publish, title: "Merge {owner}/{repo}#{pullNumber}"}
      create_repository: {effect: publish, title: "Create the repository {name}"}
      fork_repository: {effect: publish, title: "Fork {owner}/{repo}"}
      delete_file: {effect: delete, title: "Delete {path} on {branch} of {owner}/{repo}"}
      actions_run_trigger: {effect: execute, title: "{method} in {owner}/{repo}"}

rules:
  github-main:
    then: ask
    action: [github.create_or_update_file, github.push_files]
    when: args.branch.matches('(^|/)(main|master)$')
    note: This commits with no pull request.
  github-workflow-file:
    then: ask
    action: github.create_or_update_file
    when: args.path.contains('.github')
    note: Workflows run with the repository's secrets.
  github-workflow-files:
    then: ask
    action: github.push_files
    when: args.files.exists(file, file.path.contains('.github'))
    note: Workflows run with the repository's secrets.
  github-approvals:
    then: ask
    action: github.pull_request_review_write
    when: has(args.event) && args.event.upperAscii() == 'APPROVE'
    note: An approval can let the pull request merge.
