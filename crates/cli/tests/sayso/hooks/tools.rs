//! What each tool is judged as.

use super::*;

/// The host, its tool, the input; then the action, some of its arguments, and the result on `auto`.
const TOOLS: &str = r#"
claude | Bash | {"command": "ls", "description": "List", "timeout": 5} | shell.run | {"command": "ls", "description": null} | allow
claude | Monitor | {"command": "make"} | shell.run | {"command": "make"} | level
claude | Monitor | {"ws": {"url": "wss://a.example"}} | web.fetch | {"url": "wss://a.example"} | allow
claude | PowerShell | {"command": "ls \\; Remove-Item a"} | shell.run | {} | level
claude | Read | {"file_path": "~/.ssh/id"} | files.read | {"path": "ROOT/home/.ssh/id"} | secret
claude | Read | {"file_path": ".env "} | files.read | {} | secret
claude | Glob | {"pattern": "src/**/*.rs"} | files.read | {"path": "ROOT/app/src"} | allow
claude | Glob | {"pattern": "~/.aws/*"} | files.read | {"path": "ROOT/home/.aws"} | secret
claude | Grep | {"pattern": "a", "glob": "*.pem"} | files.read | {} | secret
claude | Grep | {"pattern": "a", "path": "ROOT/home"} | files.read | {} | secret
claude | Write | {"file_path": "ROOT/app/[id].tsx", "content": "x"} | files.write | {"path": "ROOT/app/[id].tsx", "content": "x"} | allow
claude | Edit | {"file_path": "../keys/a", "old_string": "a", "new_string": "b"} | files.write | {"path": "ROOT/keys/a", "new_string": "b"} | stop_line
claude | NotebookEdit | {"notebook_path": "a.ipynb", "new_source": ""} | files.write | {"path": "ROOT/app/a.ipynb"} | allow
claude | WebFetch | {"url": "https://a.example", "prompt": "Sum up"} | web.fetch | {"url": "https://a.example"} | allow
claude | WebSearch | {"query": "q"} | web.search | {"query": "q"} | allow
claude | Agent | {"subagent_type": "Explore", "prompt": "Look"} | agents.handoff | {"agent": "Explore", "message": "Look"} | allow
claude | TodoWrite | {"todos": []} | host.write | {"tool": "TodoWrite"} | allow
claude | Skill | {"skill": "review"} | host.write | {"input": {"skill": "review"}} | allow
claude | ToolSearch | {"query": "q"} | host.read | {} | allow
claude | RemoteTrigger | {"action": "run"} | workflow.run | {} | gated
claude | Novel | {"a": 1} | claude.Novel | {"a": 1} | undeclared
claude | mcp__pay__send__now | {"amount": 9007199254740993, "fee": 2.50} | pay.send__now | {"amount": 9007199254740993, "fee": 2.50} | undeclared
claude | mcp__host__write | {} | mcp_host.write | {} | undeclared
claude | mcp__files.x__read | {} | files_x.read | {} | undeclared
codex | Bash | {"command": "git push"} | shell.run | {} | stop_line
codex | apply_patch | {"command": "*** Add File: a\n*** Update File: ../keys/b"} | files.write | {"path": ["ROOT/app/a", "ROOT/keys/b"]} | stop_line
codex | apply_patch | {"command": "*** Update File: a\n*** Move to: b"} | files.delete | {"path": "ROOT/app/a"} | level
codex | Bash | {"command": "cd src && apply_patch <<'EOF'\n*** Add File: a\nEOF"} | files.write | {"path": "ROOT/app/src/a"} | allow
codex | view_image | {"path": "a.png"} | files.read | {"path": "ROOT/app/a.png"} | allow
codex | spawn_agent | {"message": "Go"} | agents.handoff | {"message": "Go"} | allow
codex | multi_agent_v1send_input | {"target": "a1", "message": "Go"} | agents.handoff | {"agent": "a1"} | allow
codex | update_plan | {"plan": []} | host.write | {} | allow
codex | mcp__crm__get | {} | crm.get | {} | undeclared
gemini | run_shell_command | {"command": "touch ../a", "dir_path": "src"} | shell.run | {} | allow
gemini | run_shell_command | {"command": "ls", "dir_path": "../keys"} | shell.run | {} | untrusted_folder
gemini | read_file | {"file_path": "%2Eenv"} | files.read | {} | secret
gemini | read_many_files | {"include": ["src/*.ts", "@.npmrc"]} | files.read | {} | secret
gemini | list_directory | {"dir_path": "src"} | files.read | {"path": "ROOT/app/src"} | allow
gemini | grep_search | {"pattern": "a"} | files.read | {"path": "ROOT/app"} | allow
gemini | write_file | {"file_path": "a", "content": "x"} | files.write | {"path": "ROOT/app/a"} | allow
gemini | web_fetch | {"prompt": "Compare https://a.example and https://b.example"} | web.fetch | {"url": "https://b.example"} | allow
gemini | web_fetch | {"prompt": "file://ROOT/home/.netrc"} | files.read | {} | secret
gemini | google_web_search | {"query": "q"} | web.search | {} | allow
gemini | invoke_agent | {"agent_name": "cli_help", "prompt": "How"} | agents.handoff | {"agent": "cli_help"} | allow
gemini | write_todos | {"todos": []} | host.write | {} | allow
cursor | Shell | {"command": "ls", "cwd": ""} | shell.run | {} | allow
cursor | Write | {"file_path": "ROOT/app/a", "content": "x"} | files.write | {} | allow
cursor | Delete | {"file_path": "ROOT/app/a"} | files.delete | {"path": "ROOT/app/a"} | level
cursor | Grep | {"pattern": "a", "file_path": "ROOT/home/.ssh"} | files.read | {} | secret
cursor | FetchMcpResource | {"server": "s", "uri": "a://b", "download_path": "ROOT/keys/a"} | files.write | {} | stop_line
cursor | ComputerUse | {"actions_count": 1} | screen.use | {} | first_use
cursor | MCP:send | {} | mcp.send | {} | undeclared
"#;

#[tokio::test]
async fn each_tool_is_its_action() {
    let desk = Desk::new("auto").await;
    for row in TOOLS.trim().replace("ROOT", desk.root.to_str().unwrap()).lines() {
        let [host, tool, input, action, args, want] = Vec::from_iter(row.split(" | "))[..] else {
            panic!("{row}")
        };
        let event = desk.before(host, tool, serde_json::from_str(input).unwrap());
        assert_eq!(desk.reasons(host, &event).await, want, "{row}");
        let logged = desk.last("call_checked").await;
        assert_eq!(fields(&logged, "action origin task"), json!([action, "direct", "s1"]), "{row}");
        for (name, value) in serde_json::from_str::<Value>(args).unwrap().as_object().unwrap() {
            assert_eq!(logged["args"][name].to_string(), value.to_string(), "{row}");
        }
    }
    let context = json!({"mcp_context": {"server_name": "my_crm", "tool_name": "get_one"}});
    desk.reasons("gemini", &with(&desk.before("gemini", "mcp_my_crm_get_one", json!({})), context)).await;
    assert_eq!(desk.last("call_checked").await["action"], "my_crm.get_one");
}

#[tokio::test]
async fn a_link_is_judged_as_what_it_leads_to() {
    let desk = Desk::new("full").await;
    desk.write("home/.ssh/id", "");
    desk.write("keys/deep/a", "");
    desk.write("app/dev", "");
    let links = [
        ("app/k", "../keys"),
        ("app/deep", "k/deep"),
        ("app/dangling", "../keys/new"),
        ("app/notes.txt", "../home/.ssh/id"),
        ("app/.env", "dev"),
        ("app/loop", "loop"),
        ("keys/back", "../app"),
    ];
    links.iter().for_each(|(name, target)| desk.link(name, target));

    let write =
        |path: &str| desk.before("claude", "Write", json!({"file_path": desk.path(path), "content": ""}));
    let _waiting = desk.start("claude", &write("app/k/new"), "50s");
    assert_eq!(desk.answer(Decision::Cancel).await.calls[0].paths, [desk.path("keys/new")]);
    let files = [
        ("app/dangling", "stop_line"),
        ("app/deep/../a", "stop_line"),
        ("app/.env", "secret"),
        ("keys/back/a", "allow"),
    ];
    for (path, want) in files {
        assert_eq!(desk.reasons("claude", &write(path)).await, want, "{path}");
    }
    let lines = [
        ("echo a > k/new", "stop_line"),
        ("cd k && touch new", "stop_line"),
        ("touch deep/../new", "stop_line"),
        ("sh -c 'cp dev \"k\"'", "stop_line"),
        ("cp /etc/dangling .", "stop_line"),
        ("cp k/deep/a .", "allow"),
        ("rm -r k/", "stop_line"),
        ("rm [k]/deep/*", "stop_line"),
        ("cat notes.txt", "secret"),
        ("cat *.txt", "secret"),
        ("rm k dangling", "allow"),
        ("ls k loop /dev/stdout", "allow"),
    ];
    for (line, want) in lines {
        assert_eq!(desk.reasons("claude", &desk.shell("claude", line)).await, want, "{line}");
    }
    let through = with(&desk.shell("claude", "touch a"), json!({"cwd": desk.path("keys/back")}));
    assert_eq!(desk.reasons("claude", &through).await, "allow");
    let remote = desk.before("codex", "apply_patch", json!({"command": "*** Add File: k/new"}));
    assert_eq!(desk.reasons("codex", &with(&remote, json!({"tool_target_is_remote": true}))).await, "allow");
}

#[tokio::test]
async fn what_guards_the_agent_asks_on_every_level() {
    let desk = Desk::new("full").await;
    desk.write("app/dotfiles/claude.json", "{}");
    fs::create_dir(desk.path("home/.claude")).unwrap();
    desk.link("home/.claude/settings.json", &desk.path("app/dotfiles/claude.json"));
    let lines = [
        "sayso approve 1".into(),
        format!("env A=1 {SAYSO} disconnect claude"),
        format!("cp a {SAYSO}"),
        "cat ~/.sayso/credentials.json".into(),
        "rm -r ~/.claude".into(),
        "echo {} > .claude/settings.local.json".into(),
        "tee dotfiles/claude.json".into(),
        "rm ~/.codex/hooks.json ~/.gemini/trustedFolders.json".into(),
        "cat state/credentials.json".into(),
        "cat */credentials.json".into(),
    ];
    desk.write("app/state/credentials.json", "");
    for line in lines {
        let event = with(&desk.shell("claude", &line), json!({"unattended": true}));
        let hook = fed(
            desk.sayso("coder", &["hook", "claude"]).env("SAYSO_HOME", desk.path("app/state")),
            event.to_string(),
        );
        assert!(said("claude", hook.finish().await).starts_with("Sayso (cannot_wait, secret)"), "{line}");
    }
    let write = desk.before("claude", "Write", json!({"file_path": "dotfiles/claude.json", "content": ""}));
    assert_eq!(desk.reasons("claude", &write).await, "secret");
}

#[tokio::test]
async fn a_sub_agent_is_judged_as_its_parent_and_named_in_the_log() {
    let desk = Desk::new("auto").await;
    let event = with(&desk.shell("claude", "ls"), json!({"agent_id": "a7", "agent_type": "Explore"}));
    assert_eq!(desk.hook("claude", &event).await, "allow");
    let logged = desk.last("call_checked").await;
    assert_eq!(fields(&logged, "agent task"), json!(["coder", "s1"]));
    assert_eq!(fields(&logged["context"]["metadata"], "subagent subagent_id"), json!(["Explore", "a7"]));
}

#[tokio::test]
async fn an_allow_neither_lifts_the_hosts_plan_mode_nor_lets_it_guess_a_file() {
    let desk = Desk::new("auto").await;
    for event in [desk.shell("claude", "touch a"), desk.before("claude", "ExitPlanMode", json!({}))] {
        let planning = with(&event, json!({"permission_mode": "plan"}));
        assert_eq!(desk.start("claude", &planning, "50s").finish().await.exits(0).stdout, "");
    }
    let edit = desk.before(
        "gemini",
        "replace",
        json!({"file_path": "config", "old_string": "a", "new_string": "b"}),
    );
    let answer = desk.start("gemini", &edit, "50s").finish().await.json();
    assert_eq!(answer["hookSpecificOutput"]["tool_input"]["file_path"], desk.path("app/config"));
}

#[tokio::test]
async fn outcomes_are_reported_without_the_tools_output() {
    let desk = Desk::new("auto").await;
    let cases = [
        ("claude", json!({"tool_response": {"stdout": "private"}}), json!(["succeeded", null])),
        (
            "claude",
            json!({"hook_event_name": "PostToolUseFailure", "error": "Exit code 1\nprivate"}),
            json!(["unknown", "Exit code 1"]),
        ),
        ("codex", json!({"tool_response": "private"}), json!(["succeeded", null])),
        ("gemini", json!({"tool_response": {"llmContent": "Output: private"}}), json!(["succeeded", null])),
        (
            "gemini",
            json!({"tool_response": {"llmContent": "Output: a\nExit Code: 3"}}),
            json!(["unknown", "Exit Code: 3"]),
        ),
        (
            "cursor",
            json!({"hook_event_name": "postToolUseFailure", "failure_type": "permission_denied"}),
            json!(["failed", null]),
        ),
    ];
    for (host, ending, want) in cases {
        let event = desk.shell(host, "touch a");
        assert_eq!(desk.hook(host, &event).await, "allow");
        desk.after(host, &event, ending).await;
        let reported = desk.last("call_reported").await;
        assert_eq!(reported["id"], desk.last("call_checked").await["id"]);
        assert_eq!(fields(&reported, "outcome result"), want, "{host}");
    }
}
