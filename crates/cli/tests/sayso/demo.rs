//! The first minutes: `sayso demo`, and a first `sayso serve` with the keys that it saves.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use sayso_client::Client;
use sayso_client::proto::Decision;

use crate::harness::*;

#[tokio::test]
async fn the_demo_waits_for_real_answers_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut demo = Process::spawn(
        command(SAYSO).args(["demo", "--json"]).env("TMPDIR", folder.path()).env("SAYSO_HOME", folder.path()),
    );
    let ready = demo.line(|line| line["event"] == "ready").await;
    let owner = Client::new(ready["url"].as_str().unwrap(), ready["key"].as_str().unwrap()).unwrap();
    let cases = [
        ("pay.transfer", Decision::Approve, "already_claimed"),
        ("mail.send", Decision::Deny, "refused"),
        ("shell.run", Decision::Revise, "revise"),
    ];
    for (action, decision, reason) in cases {
        let asked = demo.line(|line| line["action"] == action && line["verdict"] == "ask").await;
        owner.answer(answer(asked["card"].as_str().unwrap(), decision)).await.unwrap();
        demo.line(|line| line["action"] == action && line["reasons"][0] == reason).await;
    }
    demo.signal(Signal::INT);
    demo.finish().await.exits(0);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_first_serve_saves_the_keys_that_later_commands_use() {
    let mut server = Server::new().started().await;
    let sayso = |arguments: &[&str]| {
        let mut command = server.command(arguments);
        command.env_remove("SAYSO_URL");
        command
    };
    run(&mut sayso(&["apply", in_repository("examples/acme.yaml").to_str().unwrap()])).await.exits(0);
    let key = run(&mut sayso(&["key", "create", "--agent", "books"])).await.exits(0).stdout;
    let mut waiting = Process::spawn(
        sayso(&["call", "pay.transfer", "--args", &payment(250).args_json]).env("SAYSO_TOKEN", &key),
    );
    let inbox = async || run(&mut sayso(&["inbox", "--json"])).await.exits(0).json();
    let card = eventually("the card", async || Some(inbox().await[0]["card"].as_str()?.to_owned())).await;
    run(&mut sayso(&["inbox"])).await.exits(0).says(&["250 USD", "Paper & Ink", &format!("approve {card}")]);
    assert!(!waiting.has_ended());
    run(&mut sayso(&["approve", &card])).await.exits(0);
    waiting.finish().await.exits(0).says(&["allow"]);

    let owner = run(&mut sayso(&["tenant", "create", "second"])).await.exits(0).stdout;
    assert_eq!(run(&mut sayso(&["tenant", "create", "second"])).await.exits(0).stdout, "");
    run(&mut sayso(&["tenant", "list"])).await.exits(0).says(&["default", "second"]);
    assert_eq!(
        run(&mut sayso(&["login", "--key", owner.trim(), "--json"])).await.exits(0).json()["tenant"],
        "second"
    );
    run(&mut sayso(&["show", &card])).await.exits(1).says(&["no card"]);

    for entry in fs::read_dir(server.home()).unwrap().map(Result::unwrap) {
        assert_eq!(
            entry.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{:?} is not private",
            entry.path()
        );
    }
    let said = server.stop().await;
    assert!(!format!("{said:?}").contains(&server.operator_key()));
}

#[tokio::test]
async fn bash_completes_a_command() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(sayso policy te) COMP_CWORD=2
        _sayso sayso te policy; echo "${COMPREPLY[@]}""#;
    assert_eq!(run(command("bash").args(["-c", script, SAYSO])).await.exits(0).stdout, "test\n");
}
