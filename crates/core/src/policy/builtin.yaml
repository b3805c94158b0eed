# The actions that every tenant has. A policy may add to these connectors, but not change these actions.
files:
  actions:
    read: {effect: read, internal: true, path: $.path, title: "Read {path}"}
    write: {effect: write, internal: true, path: $.path, title: "Write {path}"}
    delete: {effect: delete, internal: true, path: $.path, title: "Delete {path}"}
shell:
  actions:
    # Each simple command of the line is a part with an effect of its own.
    run: {effect: execute, internal: true, title: "Run {command}"}
web:
  actions:
    fetch: {effect: read, taints: true, title: "Fetch {url}"}
    search: {effect: read, taints: true, title: "Search the web for {query}"}
agents:
  actions:
    handoff: {effect: handoff, title: "Hand work over to {agent}"}
host:
  actions:
    # A coding agent's own bookkeeping, such as its to-do list.
    read: {effect: read, internal: true, title: "Use {tool}"}
    write: {effect: write, internal: true, title: "Use {tool}"}
secrets:
  actions:
    read: {effect: secret, title: "Read the secret {name}"}
screen:
  actions:
    use: {effect: write, internal: true, taints: true, gate: first_use, title: Use the screen}
documents:
  actions:
    save: {effect: write, internal: true, gate: always, title: Save a document}
knowledge:
  actions:
    save: {effect: write, internal: true, gate: always, title: Save to the knowledge base}
workflow:
  actions:
    create: {effect: write, internal: true, gate: always, title: Create a workflow}
    update: {effect: write, internal: true, gate: always, title: Change a workflow}
    run: {effect: write, internal: true, gate: always, title: Run a workflow}
apps:
  actions:
    connect: {effect: write, internal: true, gate: always, title: Connect an app}
image:
  actions:
    generate: {effect: write, internal: true, gate: always, title: Generate an image}
