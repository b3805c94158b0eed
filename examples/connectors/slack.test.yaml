policy: slack.yaml
given: {agent: helper, origin: direct, task: t1}
scenarios:
  - name: reading, reacting and posting in a known channel run
    with: &team
      people: {ola: {role: owner}, ari: {role: admin}, max: {role: member, slack: U0MAX}}
      agents: {helper: {keeper: max, level: auto}}
      lists: {known: [C0TEAM], guarded: [C0CUSTOMERS]}
    steps:
      - {call: slack.slack_get_channel_history, args: {channel_id: C0OTHER}, expect: allow}
      - {call: slack.slack_add_reaction, args: {channel_id: C0OTHER, timestamp: "1.2", reaction: eyes}, expect: allow}
      - {call: slack.slack_post_message, args: {channel_id: C0TEAM, text: Done.}, expect: allow}
      - {call: slack.slack_post_message, args: {channel_id: U0MAX, text: Done.}, expect: allow}

  - name: another channel asks an admin, and a guarded one the owner
    with: *team
    steps:
      - {call: slack.slack_post_message, args: {channel_id: C0OTHER, text: Hi}, expect: ask, approvers: [ola, ari]}
      - call: slack.slack_reply_to_thread
        args: {channel_id: C0CUSTOMERS, thread_ts: "1.2", text: Hi}
        expect: ask
        because: guarded
        approvers: [ola]

  - name: notifying everybody asks
    with: *team
    steps:
      - {call: slack.slack_post_message, args: {channel_id: C0TEAM, text: "<!here> Lunch"}, expect: ask, because: ask_rule}
