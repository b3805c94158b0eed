//! Whatever goes wrong, the host gets a deny in its own form, in time.

use std::process::Stdio;

use futures_util::future::join_all;
use rustix::process::Signal;

use super::*;

#[tokio::test]
async fn bad_input_is_denied_with_its_cause() {
    let desk = Desk::new("full").await;
    for host in HOSTS {
        let good = desk.shell(host, "ls");
        let changed = |change| with(&good, change).to_string().into_bytes();
        let cases = [
            (Vec::new(), "not a JSON object"),
            (b"ls -l".into(), "not a JSON object"),
            (b"[]".into(), "not a JSON object"),
            (b"{\"tool_name\": \"\xff\"}".into(), "not a JSON object"),
            (changed(json!({"tool_name": null})), "no `tool_name`"),
            (changed(json!({"tool_input": []})), "`tool_input` is not valid"),
            (changed(json!({"tool_input": {"command": 7}})), "no `command`"),
            (changed(json!({"hook_event_name": "Novel"})), "the event Novel"),
            (good.to_string().replace(r#""ls""#, r#""ls","command":"make""#).into(), "twice"),
        ];
        for (input, cause) in cases {
            let output = fed(&mut desk.sayso("coder", &["hook", host]), input).finish().await;
            assert_has(&said(host, output), &["could not check", cause]);
        }
        let saved_by_an_editor =
            fed(&mut desk.sayso("coder", &["hook", host]), format!("\u{feff}{good:#}\r\n"));
        assert_eq!(said(host, saved_by_an_editor.finish().await), "allow");
    }
    let huge = desk.before("claude", "Write", json!({"file_path": "a", "content": "x".repeat(5 << 20)}));
    assert_has(&desk.hook("claude", &huge).await, &["`tool_input`", "bytes of arguments"]);
}

#[tokio::test]
async fn with_no_key_or_no_server_every_call_is_denied() {
    let mut desk = Desk::new("full").await;
    let denied = async |mut command: Command, cause: &str| {
        let output = fed(&mut command, desk.shell("codex", "ls").to_string()).finish().await;
        assert_has(&said("codex", output), &["could not check", cause]);
    };
    denied(desk.program(SAYSO, &["hook", "codex"]), "sayso connect codex").await;
    denied(desk.sayso("kim", &["hook", "codex"]), "Check").await;
    desk.write("home/.sayso/credentials.json", "{");
    denied(desk.program(SAYSO, &["hook", "codex"]), "damaged").await;

    desk.server.process().signal(Signal::STOP);
    let hung = desk.start("gemini", &desk.shell("gemini", "ls"), "1s").finish().await;
    assert_has(&said("gemini", hung), &["no answer came"]);
    desk.server.kill();
    join_all(HOSTS.map(async |host| {
        assert_has(&desk.hook(host, &desk.shell(host, "ls")).await, &["cannot reach the server"]);
    }))
    .await;
}

#[tokio::test]
async fn the_hook_denies_before_the_hosts_time_limit_and_when_it_is_stopped() {
    let desk = Desk::new("auto").await;
    let entry = json!({"command": "sayso hook gemini --max-wait 1h", "timeout": 5000});
    desk.write(
        "app/.gemini/settings.json",
        json!({"hooks": {"BeforeTool": [{"hooks": [entry]}]}}).to_string(),
    );
    let limited = desk.start("gemini", &desk.shell("gemini", "make"), "1h");
    let silent =
        Process::spawn(desk.sayso("coder", &["hook", "cursor", "--max-wait", "1s"]).stdin(Stdio::piped()));
    let card = desk.card().await;
    assert_has(&said("gemini", limited.finish().await), &[&card.id, "still waiting"]);
    assert_has(&said("cursor", silent.finish().await), &["could not check"]);

    desk.answer(Decision::Cancel).await;
    let stopped = desk.start("codex", &desk.shell("codex", "make"), "1h");
    desk.card().await;
    stopped.signal(Signal::TERM);
    assert_has(&said("codex", stopped.finish().await), &["told to stop"]);
}

#[tokio::test]
async fn a_wait_outlasts_a_restart_of_the_server() {
    let mut desk = Desk::new("auto").await;
    let hook = desk.start("claude", &desk.shell("claude", "make"), "1h");
    desk.card().await;
    desk.server.restart().await;
    desk.answer(Decision::Approve).await;
    assert_eq!(said("claude", hook.finish().await), "allow");
}
