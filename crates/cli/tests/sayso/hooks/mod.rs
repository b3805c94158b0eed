//! Coding agents' hooks, fed what the hosts send. `tests/hosts` runs the hosts themselves.

mod connect;
mod day;
mod failures;
mod tools;
mod undo;
mod waiting;

use std::fs;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use sayso_client::proto::{Card, Decision, ListCardsRequest, ListEventsRequest};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;

const HOSTS: [&str; 4] = ["claude", "codex", "gemini", "cursor"];

/// A developer's machine, with the folders `home`, `app` and `keys`. `kim` keeps `coder`, whose folder is `app`.
struct Desk {
    server: Server,
    tenant: Tenant,
    root: PathBuf,
    _folder: TempDir,
}

impl Desk {
    async fn new(level: &str) -> Desk {
        // Not in the temporary folder, which `connect` trusts.
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let root = folder.path().canonicalize().unwrap();
        ["home", "app", "keys"].iter().for_each(|name| fs::create_dir(root.join(name)).unwrap());
        let policy = json!({
            "people": {"kim": {"role": "owner"}, "mel": {"role": "member"}},
            "agents": {"coder": {"keeper": "kim", "level": level, "folders": [root.join("app")]}},
        });
        let server = Server::new().started().await;
        let tenant = server.tenant("desk", &policy.to_string()).await;
        Desk { server, tenant, root, _folder: folder }
    }

    fn path(&self, name: &str) -> String {
        self.root.join(name).to_str().unwrap().into()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.root.join(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|_| "(absent)".into())
    }

    fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    /// A program in `app` that sees only this home and the programs in its `bin`.
    fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = command(program);
        command.env_clear().env("HOME", self.path("home")).env("PATH", self.path("bin") + ":/usr/bin:/bin");
        command.args(arguments).current_dir(self.path("app"));
        command
    }

    fn sayso(&self, who: &str, arguments: &[&str]) -> Command {
        let mut command = self.program(SAYSO, arguments);
        command.env("SAYSO_URL", &self.tenant.url).env("SAYSO_TOKEN", self.tenant.key(who));
        command
    }

    /// The input of the hook before a call, in the session `s1`.
    fn before(&self, host: &str, tool: &str, input: Value) -> Value {
        let (id, cwd) = (format!("call-{}", rand::random::<u32>()), self.path("app"));
        let event = match host {
            "gemini" => json!({"hook_event_name": "BeforeTool", "session_id": "s1", "cwd": cwd}),
            "cursor" => json!({
                "hook_event_name": "preToolUse", "conversation_id": "s1", "workspace_roots": [cwd],
                "cursor_version": "1.5.3", "tool_use_id": id,
            }),
            _ => json!({"hook_event_name": "PreToolUse", "session_id": "s1", "cwd": cwd, "tool_use_id": id}),
        };
        with(&event, json!({"tool_name": tool, "tool_input": input}))
    }

    fn shell(&self, host: &str, line: &str) -> Value {
        let tool = match host {
            "gemini" => "run_shell_command",
            "cursor" => "Shell",
            _ => "Bash",
        };
        self.before(host, tool, json!({"command": line}))
    }

    fn start(&self, host: &str, event: &Value, max_wait: &str) -> Process {
        fed(&mut self.sayso("coder", &["hook", host, "--max-wait", max_wait]), event.to_string())
    }

    /// The answer to a call that does not wait.
    async fn hook(&self, host: &str, event: &Value) -> String {
        said(host, self.start(host, event, "50s").finish().await)
    }

    /// `allow`, or the reasons why the call would ask or is denied.
    async fn reasons(&self, host: &str, event: &Value) -> String {
        let said = self.hook(host, &with(event, json!({"unattended": true}))).await;
        let reasons = said.strip_prefix("Sayso (").and_then(|rest| rest.split_once(')'));
        reasons.map_or(said.as_str(), |(reasons, _)| reasons.trim_start_matches("cannot_wait, ")).into()
    }

    /// Tells the hook that the call has ended.
    async fn after(&self, host: &str, event: &Value, ending: Value) {
        let name = match host {
            "gemini" => "AfterTool",
            "cursor" => "postToolUse",
            _ => "PostToolUse",
        };
        let event = with(&with(event, json!({"hook_event_name": name})), ending);
        let output = self.start(host, &event, "50s").finish().await.exits(0);
        assert!(matches!((output.stdout.trim(), output.stderr.as_str()), ("" | "{}", "")), "{output:?}");
    }

    async fn cards(&self, all: bool) -> Vec<Card> {
        let request = ListCardsRequest { all, ..Default::default() };
        self.tenant.client("kim").list_cards(request).await.unwrap().cards
    }

    /// The one open card, once there is one.
    async fn card(&self) -> Card {
        let mut cards =
            eventually("a card", async || Some(self.cards(false).await).filter(|all| !all.is_empty())).await;
        assert_eq!(cards.len(), 1, "{cards:?}");
        cards.remove(0)
    }

    async fn answer(&self, decision: Decision) -> Card {
        let card = self.card().await;
        self.tenant.answer("kim", &card.id, decision).await.unwrap();
        card
    }

    /// The newest event of a kind, with its details.
    async fn last(&self, kind: &str) -> Value {
        let request = ListEventsRequest { kind: kind.into(), page_size: 1, ..Default::default() };
        let event = self.tenant.client("kim").list_events(request).await.unwrap().events.remove(0);
        with(
            &serde_json::from_str(&event.event_json).unwrap(),
            serde_json::from_str(&event.detail_json).unwrap_or_default(),
        )
    }
}

fn with(object: &Value, more: Value) -> Value {
    object
        .as_object()
        .unwrap()
        .clone()
        .into_iter()
        .chain(more.as_object().cloned().unwrap_or_default())
        .collect()
}

fn fed(command: &mut Command, input: impl AsRef<[u8]>) -> Process {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).unwrap();
    file.rewind().unwrap();
    Process::spawn(command.stdin(file))
}

/// `allow`, or the reason for a deny. The output must be exactly in the host's form.
#[track_caller]
fn said(host: &str, output: Output) -> String {
    let output = output.exits(0);
    let json: Value = if output.stdout.is_empty() { Value::Null } else { output.json() };
    let specific = |more| json!({"hookSpecificOutput": with(&json!({"hookEventName": "PreToolUse"}), more)});
    let why =
        [&json["reason"], &json["agent_message"], &json["hookSpecificOutput"]["permissionDecisionReason"]];
    let why = why.into_iter().find_map(Value::as_str);
    let form = match (host, why) {
        ("gemini", None) => json!({"decision": "allow"}),
        ("gemini", why) => json!({"decision": "deny", "reason": why}),
        ("cursor", None) => json!({"permission": "allow"}),
        ("cursor", why) => json!({"permission": "deny", "user_message": why, "agent_message": why}),
        ("codex", None) => Value::Null,
        (_, None) => specific(json!({"permissionDecision": "allow"})),
        (_, why) => specific(json!({"permissionDecision": "deny", "permissionDecisionReason": why})),
    };
    assert_eq!(json, form, "{output:?}");
    why.unwrap_or("allow").into()
}

#[track_caller]
fn assert_has(text: &str, pieces: &[&str]) {
    pieces.iter().for_each(|piece| assert!(text.contains(piece), "no `{piece}` in: {text}"));
}
