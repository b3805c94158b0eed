# A research group. The agent reads the web, writes notes and runs small jobs by itself.
# Once a task has read the web, what it sends out asks first, since a page can carry instructions.
timezone: America/Los_Angeles
# CREDITS is a unit of this group's own. It is counted like money, but is not on the stop line.
thresholds: {spend: [100 USD, 200 CREDITS], owner_spend: [50 USD, 1000 CREDITS]}

people:
  ada: {role: owner, email: ada@lab.example}
  ben: {role: admin, groups: [leads], email: ben@lab.example}
  chen: {role: member, email: chen@lab.example}

agents:
  scout: {keeper: chen, level: auto, folders: [/srv/research], ask_before_handoff: true}

connectors:
  cluster:
    internal: true
    actions:
      run: {effect: write, amount: $.credits, currency: CREDITS, title: "Run {job} for {amount}"}
  mail:
    actions:
      send: {effect: message, to: [$.to, $.cc, $.bcc], title: "Send “{subject}” to {to}"}
  preprints:
    actions:
      submit: {effect: publish, title: "Publish “{title}”"}

lists:
  known: ["*@lab.example", "*@partner-university.example"]
  secrets: [/srv/research/participants/**]

rules:
  after-the-web:
    then: ask
    tainted: true
    action: mail.send
    origin: [direct, phone, webhook, other]
    note: This task has read outside content. Check that the mail is what you asked for.
  raw-data: {then: deny, effect: [write, delete], path: /srv/research/raw/**, note: Raw data is never changed.}

routes:
  mail: {action: mail.send, needs: [[requester, group:leads]]}
  compute: {action: cluster.run, needs: [group:leads], covers: [spend]}
  publishing: {action: preprints.submit, needs: [group:leads, owner]}

budgets:
  compute: {action: cluster.run, limit: 1000 CREDITS, per: week}

routines:
  # It mails known people without asking, but only while it runs with exactly this text.
  digest: {agent: scout, instructions: Mail the group a digest of this week's new papers.}
