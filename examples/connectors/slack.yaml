# The tools of the MCP server @modelcontextprotocol/server-slack 2025.4.25.
# A channel is a recipient, by its id. Put your team's channels on the list `known`, and those that
# are shared with customers or reach everybody on `guarded`.
connectors:
  slack:
    actions:
      slack_list_channels: {effect: read}
      slack_get_users: {effect: read}
      slack_get_user_profile: {effect: read}
      slack_get_channel_history: {effect: read, taints: true}
      slack_get_thread_replies: {effect: read, taints: true}

      slack_post_message: {effect: message, to: $.channel_id, title: "Post in {to}: {text}"}
      slack_reply_to_thread: {effect: message, to: $.channel_id, title: "Reply in {to}: {text}"}
      slack_add_reaction: {effect: write, internal: true}

rules:
  slack-everybody:
    then: ask
    action: [slack.slack_post_message, slack.slack_reply_to_thread]
    when: args.text.matches('(<!|@)(channel|here|everyone)')
    note: This notifies everybody in the channel.
