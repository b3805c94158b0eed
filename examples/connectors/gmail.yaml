# The tools of the MCP server @gongrzhe/server-gmail-autoauth-mcp 1.1.11.
connectors:
  gmail:
    internal: true
    actions:
      search_emails: {effect: read, taints: true}
      read_email: {effect: read, taints: true}
      list_email_labels: {effect: read}
      list_filters: {effect: read}
      get_filter: {effect: read}

      send_email: {effect: message, internal: false, to: [$.to, $.cc, $.bcc], title: "Send “{subject}” to {to}"}
      draft_email: {effect: write, title: "Draft “{subject}”"}
      modify_email: {effect: write}
      # External, so that the messages count toward `bulk`.
      batch_modify_emails: {effect: write, internal: false, count: $.messageIds, bulk: 200, title: "Relabel {count} messages"}
      create_label: {effect: write}
      get_or_create_label: {effect: write}
      update_label: {effect: write}
      delete_label: {effect: delete}
      delete_filter: {effect: delete}

      # These skip the bin.
      delete_email: {effect: delete, internal: false, title: "Delete the message {messageId} for good"}
      batch_delete_emails: {effect: delete, internal: false, count: $.messageIds, title: "Delete {count} messages for good"}

      # A filter can forward or hide all later mail.
      create_filter: {effect: write, internal: false, gate: always, title: "Filter {criteria}: {action}"}
      create_filter_from_template: {effect: write, internal: false, gate: always}
      # It writes a sender's file to any folder of the server's machine.
      download_attachment: {effect: write, gate: always, taints: true, title: "Save {filename} in {savePath}"}

rules:
  gmail-attachments:
    then: ask
    action: [gmail.send_email, gmail.draft_email]
    when: has(args.attachments) && size(args.attachments) > 0
    note: Attachments are files of the machine that runs the MCP server. Check each path.
