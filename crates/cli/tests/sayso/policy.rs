//! Changing and understanding the policy, and the files in which people keep it.

use sayso_client::proto::{CardState, CheckRequest};
use serde_json::{Value, json};

use crate::harness::*;

async fn policy(tenant: &Tenant) -> Value {
    tenant.json("vic", &["policy", "get"]).await["policy"].take()
}

/// Proposes a patch that must wait, and returns its card's id.
async fn propose(tenant: &Tenant, who: &str, patch: &str) -> String {
    tenant.write("patch.yaml", patch);
    tenant.run(who, &["apply", "patch.yaml", "--patch", "--json"]).await.exits(4).json()["card"]
        .as_str()
        .unwrap()
        .into()
}

#[tokio::test]
async fn a_change_waits_on_a_card_unless_its_author_may_make_it() {
    let (mut server, acme) = acme().await;
    let raised = propose(&acme, "adam", "thresholds: {spend: 500 USD}").await;
    let overtaken = propose(&acme, "inbox", "agents: {inbox: {level: full}}").await;
    acme.run("vic", &["apply", "patch.yaml", "--patch"]).await.exits(3).says(&["read_only"]);
    acme.write("patch.yaml", "agents: {inbox: {level: strict}}");
    acme.run("adam", &["apply", "patch.yaml", "--patch"]).await.exits(0);

    server.restart().await;
    acme.run("olivia", &["show", &raised]).await.says(&["thresholds", "500 USD"]);
    acme.run("adam", &["approve", &raised]).await.exits(1).says(&["not_eligible"]);
    assert_eq!(acme.json("olivia", &["approve", &raised]).await[0]["state"], "succeeded");
    acme.run("adam", &["approve", &overtaken]).await;
    server.restart().await;
    assert_eq!(acme.card(&overtaken).await.state(), CardState::Cancelled);
    assert_eq!(policy(&acme).await["agents"]["inbox"]["level"], "strict");
    let checked = acme.check("books", &payment(250)).await;
    assert_eq!((verdict(&checked).as_str(), checked.policy_version), ("ask stop_line", 3));
}

#[tokio::test]
async fn every_version_is_kept_and_can_be_gone_back_to() {
    let (mut server, acme) = acme().await;
    let first = policy(&acme).await;
    acme.write("patch.yaml", "agents: {books: {level: unlimited}}");
    let apply = async |flags: &[&str]| {
        acme.run("olivia", &[&["apply", "patch.yaml", "--patch"], flags].concat()).await
    };
    apply(&[]).await.exits(1).says(&["unlimited", "--yes"]);
    apply(&["--dry-run"]).await.exits(0).says(&["agents.books.level"]);
    apply(&["--yes", "--if-version", "7"]).await.exits(1).says(&["version 1"]);
    assert_eq!(policy(&acme).await, first);
    apply(&["--yes", "--if-version", "1"]).await.exits(0);

    server.restart().await;
    assert_eq!(acme.json("vic", &["policy", "get", "--version", "1"]).await["policy"], first);
    acme.run("olivia", &["policy", "revert", "9"]).await.exits(1).says(&["1 to 2"]);
    acme.run("olivia", &["policy", "revert", "1"]).await.exits(0);
    server.restart().await;
    assert_eq!(policy(&acme).await, first);
    let versions = acme.json("vic", &["policy", "versions"]).await;
    assert_eq!(column(&versions, "version"), json!([3, 2, 1]));
    assert_eq!(fields(&versions[0], "person paths"), json!(["olivia", ["agents.books.level"]]));
    assert_eq!(
        acme.json("books", &["policy", "get"]).await["policy"],
        json!({"agents": {"books": first["agents"]["books"]}})
    );
}

#[tokio::test]
async fn a_whole_file_keeps_what_was_changed_elsewhere() {
    let (mut server, acme) = acme().await;
    acme.patch("{agents: {books: {frozen: true}}, delegations: {away: {from: olivia, delegate: fay}}}").await;
    server.restart().await;
    acme.write("acme.yaml", ACME.replace("  mel: {role: member}", "  mel: {role: admin}"));
    let applied = acme.json("olivia", &["apply", "acme.yaml"]).await;
    assert_eq!(column(&applied["differences"], "path"), json!([["people", "mel", "role"]]));
    assert_eq!(applied["drift"].as_array().unwrap().len(), 2, "{applied}");
    assert_eq!(verdict(&acme.check("books", &payment(1)).await), "deny frozen");

    acme.run("olivia", &["apply", "acme.yaml", "--replace"]).await.exits(0);
    server.restart().await;
    assert_eq!(policy(&acme).await["delegations"]["away"], Value::Null);
    acme.ask("books", &payment(1)).await;
    acme.write("got.yaml", acme.run("vic", &["policy", "get"]).await.exits(0).stdout);
    assert_eq!(acme.json("olivia", &["apply", "got.yaml", "--replace"]).await["differences"], json!([]));
}

#[tokio::test]
async fn tales_rules_become_tool_settings() {
    let (mut server, acme) = acme().await;
    acme.write("tale.yml", "rules:\n- {connector: crm, decision: auto_approve}\n- {action: crm.get, decision: require_approval}\n");
    acme.run("olivia", &["apply", "tale.yml", "--from", "tale"]).await.exits(0);
    server.restart().await;
    for (action, want) in [("crm.update", "allow tool_auto"), ("crm.get", "ask tool_ask")] {
        assert_eq!(verdict(&acme.check("books", &call(action, json!({}))).await), want);
    }
}

#[tokio::test]
async fn a_mistake_is_shown_at_its_line_and_the_old_policy_stays() {
    let (_server, acme) = acme().await;
    let (before, line) = (policy(&acme).await, ACME.lines().count() + 2);
    let cases = [
        ("rules:\n  r: {then: allow, acton: crm.get}", "did you mean `action`?"),
        ("rules:\n  r: {then: alow}", "did you mean `allow`?"),
        ("rules:\n  r: {then: deny, action: crm.gett}", "crm.get`?"),
        ("rules:\n  r: {then: deny, agent: boks}", "did you mean `books`?"),
        ("rules:\n  r: {then: deny, when: 'args.a >'}", "when"),
        ("routes:\n  r: {needs: [ownr]}", "`owner`"),
        ("thresholds:\n  spend: 1,200 USD", "1,200"),
        ("rules:\n\tr: {then: deny}", "tab"),
        ("\nlists: {}", "lists"),
    ];
    for (mistake, cause) in cases {
        acme.write("acme.yaml", format!("{ACME}{mistake}\n"));
        acme.run("olivia", &["apply", "acme.yaml"])
            .await
            .exits(1)
            .says(&[&format!("acme.yaml:{line}:"), cause]);
    }
    acme.write("acme.yaml", ACME.replace("role: owner", "role: admin"));
    acme.run("olivia", &["apply", "acme.yaml"]).await.exits(1).says(&["owner"]);
    acme.run("olivia", &["apply", "nowhere.yaml"]).await.exits(1).says(&["nowhere.yaml"]);
    assert_eq!(policy(&acme).await, before);
}

#[tokio::test]
async fn files_as_people_save_them_mean_the_same() {
    const POLICY: &str = "thresholds:\n  spend: 20 USD\npeople:\n  zoë: {role: owner}\nagents:\n  büro: {keeper: zoë}\nconnectors:\n  pay:\n    actions:\n      send: {effect: pay, amount: $.amount, currency: USD}\n";
    const SCENARIOS: &str = "policy: policy.yaml\ngiven: {agent: büro}\nscenarios:\n  - name: größer\n    steps:\n      - {call: pay.send, args: {amount: 21}, id: c, expect: ask, because: spend}\n      - {approve: c, by: zoë, expect: approved}\n";
    let server = Server::new().started().await;
    let tenant = server.tenant("shop", POLICY).await;
    let savings: [fn(&str) -> String; 7] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end().into(),
        |text| format!("# ours\n---\n{}\n\n", text.replace('\n', "  \n")),
        |text| text.replace("20 USD", "20 usd"),
        |text| text.replace("agents:", "rules:\nlists: {}\nagents:"),
        |text| text.replace("\n  ", "\n    "),
    ];
    for save in savings {
        tenant.write("policy.yaml", save(POLICY));
        tenant.write("shop.test.yaml", save(SCENARIOS));
        tenant.run("zoë", &["apply", "policy.yaml", "--replace"]).await.exits(0);
        for (amount, want) in [(20, "stop_line"), (21, "spend")] {
            let explain = ["explain", "pay.send", "--args", &format!(r#"{{"amount": {amount}}}"#)];
            assert_eq!(tenant.json("büro", &explain).await["reasons"], json!([want]), "{}", save(POLICY));
        }
        tenant.run("zoë", &["policy", "test", "shop.test.yaml"]).await.exits(0).says(&["1 passed, 0 failed"]);
    }

    tenant.write("shop.test.yaml", SCENARIOS.replace("21", "20"));
    tenant
        .run("zoë", &["policy", "test", "shop.test.yaml"])
        .await
        .exits(1)
        .says(&["shop.test.yaml:6", "0 passed, 1 failed"]);
    tenant.write("policy.yaml", POLICY.chars().map(|letter| letter as u8).collect::<Vec<_>>());
    tenant.run("zoë", &["apply", "policy.yaml"]).await.exits(1).says(&["policy.yaml", "UTF-8"]);
    tenant.run("zoë", &["policy", "test", "shop.test.yaml"]).await.exits(1).says(&["policy.yaml", "UTF-8"]);
}

#[tokio::test]
async fn explain_shows_each_part_and_changes_nothing() {
    let (_server, acme) = acme().await;
    let events = acme.events("").await;
    let args = r#"{"to": "maya@acme.example", "cc": "counsel@law.example"}"#;
    let explained = acme.json("vic", &["explain", "mail.send", "--agent", "inbox", "--args", args]).await;
    assert_eq!(fields(&explained, "verdict approvers"), json!(["ask", ["olivia"]]));
    assert_eq!(column(&explained["parts"], "rung"), json!([6, 2]));
    let each = acme.json("inbox", &["explain"]).await;
    let gets = |action: &str| &each.as_array().unwrap().iter().find(|one| one["action"] == action).unwrap()["verdict"];
    assert_eq!([gets("crm.get"), gets("blog.post")], ["allow", "ask"]);
    assert_eq!(acme.events("").await, events);
    acme.run("inbox", &["explain", "--agent", "books"]).await.exits(1).says(&["its own"]);
}

#[tokio::test]
async fn run_starts_a_command_only_in_a_trusted_folder_and_after_a_yes() {
    let (mut server, acme) = acme().await;
    let (touch, made) = (["run", "--", "touch", "a file"], acme.folder().join("a file"));
    acme.run("coder", &touch).await.exits(3).says(&["untrusted_folder"]);
    acme.run("coder", &["trust"]).await.exits(4);
    acme.run("mel", &["trust"]).await.exits(0);
    server.restart().await;

    let waiting = Process::spawn(&mut acme.command("coder", &touch));
    let asked =
        async || acme.events("card_opened").await.into_iter().find(|event| event["action"] == "shell.run");
    let card = eventually("the card", asked).await["card"].as_str().unwrap().to_owned();
    assert!(!made.exists());
    acme.run("mel", &["approve", &card]).await.exits(0);
    waiting.finish().await.exits(0);
    assert_eq!((made.exists(), acme.card(&card).await.state()), (true, CardState::Succeeded));

    acme.patch("agents: {coder: {level: full}}").await;
    acme.run("coder", &["run", "--", "sh", "-c", "exit 7"]).await.exits(7);
    acme.run("coder", &["run", "--", "no-such-program"]).await.says(&["no-such-program"]);
    assert_eq!(
        column(&acme.events("call_reported").await.into(), "outcome"),
        json!(["succeeded", "unknown", "failed"])
    );
}

#[tokio::test]
async fn taint_and_first_use_are_remembered() {
    let (mut server, acme) = acme().await;
    let in_task = |action| CheckRequest { task: "t".into(), ..call(action, json!({})) };
    acme.check("inbox", &in_task("mail.list")).await;
    let card = acme.ask("inbox", &in_task("screen.use")).await;
    acme.run("maya", &["approve", &card]).await.exits(0);
    server.restart().await;
    assert!(acme.card(&acme.ask("inbox", &in_task("blog.post")).await).await.tainted);
    assert_eq!(verdict(&acme.check("inbox", &call("screen.use", json!({"x": 1}))).await), "allow level");
}
