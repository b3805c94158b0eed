# A coding agent at a developer's desk, and another in CI. They edit, build, test and commit by themselves.
# The developer is asked about other commands, pushes and secrets, and a maintainer about releases.
expires: 1h

people:
  rosa: {role: owner, groups: [maintainers]}
  ivan: {role: member, groups: [maintainers]}
  dana: {role: member}

agents:
  # `auto` runs commands that read, or that write inside the folders. `sayso trust` adds a folder.
  coder: {keeper: dana, level: auto, folders: [~/code, /tmp]}
  # Its calls are `unattended`, so what would ask is denied.
  ci: {keeper: ivan, level: auto, folders: [/builds], tools: {web: off}}

lists:
  # `.env`, `*.pem`, `~/.ssh` and their kin are built in.
  secrets: ["*.tfstate", "*.tfvars"]

rules:
  # These run the project's own code, which the agent can edit. Use a sandbox where that matters.
  build-and-test:
    then: allow
    command:
      - cargo build *
      - cargo test *
      - cargo clippy *
      - cargo fmt *
      - npm test *
      - npm run build *
      - npm run lint *
      - pytest *
      - go build *
      - go test *
  local-git: {then: allow, command: [git add *, git commit *, git switch *]}
  # A pattern matches word by word, so it cannot find `--force` wherever that stands. A condition can.
  no-force-push:
    then: deny
    command: git push *
    when: args.command.matches(r'\s(--force|--mirror|-[a-z]*f|\+)')
    note: Push a new commit instead.
  no-sudo: {then: deny, command: sudo *}
  pipelines:
    then: ask
    effect: [write, delete]
    path: [.github/workflows/**, .gitlab-ci.yml]
    note: CI runs this file with the repository's secrets.

routes:
  releases:
    command: [npm publish *, cargo publish *, docker push *, gh release create *, terraform apply *, kubectl apply *]
    gate: always
    needs: [group:maintainers]
    expires: 8h
