//! `sayso connect`, `doctor` and `disconnect`, in a throw-away home.

use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};

use super::*;

impl Desk {
    async fn by(&self, who: &str, arguments: &[&str]) -> Output {
        run(&mut self.sayso(who, arguments)).await
    }

    fn script(&self, name: &str, text: &str) {
        self.write(name, format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
}

#[tokio::test]
async fn each_host_is_connected_proved_and_disconnected() {
    let desk = Desk::new("auto").await;
    desk.script("bin/codex", "exit 1");
    let cases = [
        ("claude", "settings.json", "/hooks/PreToolUse/0/hooks/0", json!([3660, "block", null])),
        ("codex", "hooks.json", "/hooks/PreToolUse/0/hooks/0", json!([3660, "block", null])),
        ("gemini", "settings.json", "/hooks/BeforeTool/0/hooks/0", json!([3_660_000, null, null])),
        ("cursor", "hooks.json", "/hooks/preToolUse/0", json!([3660, null, true])),
    ];
    for (host, name, place, switches) in cases {
        let (file, mine) = (
            format!("home/.{host}/{name}"),
            "{\r\n\t\"version\": 1,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": []\r\n\t}\r\n}",
        );
        desk.write(&file, mine);
        let connected = desk.by("kim", &["connect", host, "--json"]).await.exits(0).json();
        assert_eq!(fields(&connected, "agent level"), json!([host, "auto"]));
        assert_has(&connected["folders"].to_string(), &[&desk.path("app"), "\"/tmp\""]);
        assert_eq!(connected["warnings"].to_string().contains("/hooks"), host == "codex");
        let once = desk.read(&file);
        desk.by("kim", &["connect", host]).await.exits(0);
        assert_eq!(desk.read(&file), once);
        assert!(!once.contains("sayso_"), "a key is in {once}");

        let entry = serde_json::from_str::<Value>(&once).unwrap().pointer(place).unwrap().clone();
        assert_eq!(fields(&entry, "timeout onFailure failClosed"), switches);
        let installed = async || {
            // What a project's own settings could put in the hook's environment.
            let mut shell = desk.program("sh", &["-c", entry["command"].as_str().unwrap()]);
            shell
                .env("SAYSO_URL", "nowhere://")
                .env("SAYSO_TOKEN", "other")
                .env("SAYSO_HOME", desk.path("keys"));
            said(host, fed(&mut shell, desk.shell(host, "touch /tmp/a").to_string()).finish().await)
        };
        assert_eq!(installed().await, "allow");
        desk.by("kim", &["doctor"]).await.exits(0).says(&["blocked by the server", "secret"]);

        desk.by("kim", &["disconnect", host]).await.exits(0);
        assert_eq!(desk.read(&file), mine);
        assert_has(&installed().await, &["has no key"]);
    }
    assert_eq!(desk.read("home/.gemini/policies/sayso.toml"), "(absent)");
    assert_eq!((desk.cards(true).await.len(), desk.tenant.events("key_revoked").await.len()), (0, 4));
    desk.by("kim", &["doctor"]).await.exits(1).says(&["no coding agent is connected"]);
}

#[tokio::test]
async fn the_doctor_finds_what_would_let_a_call_through() {
    let mut desk = Desk::new("auto").await;
    desk.by("kim", &["connect", "claude", "--level", "unlimited"]).await.exits(1).says(&["--yes"]);
    desk.by("kim", &["connect", "claude", "--level", "unlimited", "--yes"]).await.exits(0);
    desk.by("kim", &["doctor", "claude"]).await.exits(0);
    let (file, good) = ("home/.claude/settings.json", desk.read("home/.claude/settings.json"));
    let faults = [
        (good.replacen('{', r#"{"disableAllHooks": true,"#, 1), "turns the hook off"),
        (good.replace(r#""*""#, r#""Bash""#), "no hook for every tool"),
        (good.replace(SAYSO, "/gone/sayso"), "did not deny"),
        (good.replace(SAYSO, "true sayso"), "did not deny"),
        (good.replacen('{', "{ // mine", 1), "comments"),
        ("{}".into(), "no hook for every tool"),
        ("{".into(), "not valid JSON"),
    ];
    for (text, finding) in faults {
        desk.write(file, &text);
        desk.by("kim", &["doctor"]).await.exits(1).says(&[finding]);
    }
    desk.write(file, good);
    desk.server.kill();
    desk.by("kim", &["doctor"]).await.exits(1).says(&["every call is denied", "cannot reach the server"]);
}

#[tokio::test]
async fn settings_are_never_damaged_and_a_member_waits_for_an_admin() {
    let desk = Desk::new("auto").await;
    let file = "home/.claude/settings.json";
    for (text, cause) in [
        ("{\"a\": 1\n\"b\": 2}", "line 1"),
        ("[]", "JSON object"),
        (r#"{"hooks": {"PreToolUse": 1}}"#, "not a list"),
    ] {
        desk.write(file, text);
        desk.by("kim", &["connect", "claude"]).await.exits(1).says(&["settings.json", cause]);
        assert_eq!(desk.read(file), text);
    }
    fs::remove_file(desk.path(file)).unwrap();
    desk.write("keys/claude.json", "");
    desk.link(file, &desk.path("keys/claude.json"));
    desk.tenant.patch("agents: {claude: {keeper: kim}}").await;

    desk.by("mel", &["connect", "claude", "--level", "ask"]).await.exits(4).says(&["not gated yet"]);
    assert_eq!(desk.read(file), "");
    desk.answer(Decision::Approve).await;
    let connected = run(desk.sayso("mel", &["connect", "claude", "--json"]).current_dir(desk.path("keys")))
        .await
        .exits(0)
        .json();
    assert_eq!(fields(&connected, "agent level"), json!(["claude-mel", "ask"]));
    assert_has(
        &connected["folders"].to_string(),
        &[&desk.path("app"), &desk.path("keys"), &desk.path("home/.claude/plans")],
    );
    assert_has(&desk.read("keys/claude.json"), &["hook claude"]);
}

/// Ends the server that `connect` started.
struct Started(Pid);

impl Drop for Started {
    fn drop(&mut self) {
        _ = kill_process(self.0, Signal::KILL);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_newcomer_with_no_server_needs_one_command() {
    let desk = Desk::new("auto").await;
    let alone = async |arguments: &[&str]| {
        run(desk.program(SAYSO, arguments).env("SAYSO_LISTEN", "127.0.0.1:0")).await
    };
    let connected = alone(&["connect", "cursor"]).await;
    let process = connected.stderr.split_once("as process ").unwrap().1.split('.').next().unwrap();
    let _started = Started(Pid::from_raw(process.parse().unwrap()).unwrap());
    connected.exits(0).says(&["--service"]);
    alone(&["doctor"]).await.exits(0);
    let hook = fed(&mut desk.program(SAYSO, &["hook", "cursor"]), desk.shell("cursor", "ls").to_string());
    assert_eq!(said("cursor", hook.finish().await), "allow");

    let unit = "home/.config/systemd/user/sayso.service";
    desk.script("bin/systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    alone(&["connect", "cursor", "--service"]).await.exits(1).says(&["Failed to connect to bus"]);
    assert_eq!(desk.read(unit), "(absent)");
    desk.script("bin/systemctl", "echo \"$@\" >> ~/calls");
    alone(&["connect", "cursor", "--service"]).await.exits(0);
    assert_has(&desk.read(unit), &[r#"sayso" "serve" "--listen" "127.0.0.1:"#, &desk.path("home/.sayso")]);
    alone(&["disconnect", "cursor", "--service"]).await.exits(0);
    let calls = "--user daemon-reload\n--user enable sayso.service\n--user disable sayso.service --now\n";
    assert_eq!([desk.read("home/calls"), desk.read(unit)], [calls, "(absent)"]);
}
