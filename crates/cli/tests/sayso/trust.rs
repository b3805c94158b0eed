//! Backtests, suggestions, tightenings, observations and saved scenarios.

use sayso_client::proto::*;
use serde_json::{Value, json};

use crate::harness::{Tenant, *};

fn mail(to: &str, task: &str) -> CheckRequest {
    CheckRequest { task: task.into(), origin: "direct".into(), ..call("mail.send", json!({"to": to})) }
}

/// Each of these calls of `inbox` asks, is approved and runs.
async fn approved(acme: &Tenant, calls: impl IntoIterator<Item = CheckRequest>) {
    let (inbox, adam) = (acme.client("inbox"), acme.client("adam"));
    for call in calls {
        let card = inbox.check(call.clone()).await.unwrap().card;
        adam.answer(answer(&card, Decision::Approve)).await.unwrap();
        assert_eq!(verdict(&inbox.check(call).await.unwrap()), "allow approved");
    }
}

fn counts(report: &Value) -> Value {
    let sections = "overruled newly_allowed newly_asked newly_denied differently_routed unknown";
    column(&fields(report, sections), "count")
}

async fn last_seq(acme: &Tenant) -> String {
    acme.client("vic").get_checkpoint(GetCheckpointRequest {}).await.unwrap().size.to_string()
}

#[tokio::test]
async fn a_backtest_leads_with_what_a_person_denied_and_shows_a_member_only_their_own() {
    let (_server, acme) = acme().await;
    approved(&acme, [mail("cy@new.example", "a")]).await;
    let denied = acme.ask("inbox", &mail("bo@new.example", "b")).await;
    acme.answer("adam", &denied, Decision::Deny).await.unwrap();
    let erased = acme.ask("books", &payment(20)).await;
    acme.run("olivia", &["audit", "erase", "--card", &erased, "--yes"]).await.exits(0);
    // More than one block of the log, and enough for the replay to lower its priority.
    let books = acme.client("books");
    for _ in 0..5 {
        books.check_many(vec![call("crm.get", json!({})); 850]).await.unwrap();
    }
    let before = last_seq(&acme).await;

    acme.write("tight.yaml", "{tools: {crm: 'off'}, routes: {r: {action: mail, needs: [owner]}}}");
    let tight =
        acme.json("vic", &["policy", "backtest", "--patch", "tight.yaml", "--fail-on-loosening"]).await;
    assert_eq!(
        (counts(&tight), fields(&tight, "calls loosens")),
        (json!([0, 0, 0, 4250, 2, 1]), json!([4253, false]))
    );
    let routed = &tight["differently_routed"]["groups"][0];
    assert_eq!(column(&fields(routed, "before after"), "approvers"), json!([["adam", "olivia"], ["olivia"]]));

    acme.write("same.yaml", format!("\u{feff}{}", ACME.replace('\n', "\r\n")));
    let same = acme.run("maya", &["policy", "backtest", "same.yaml", "--fail-on-loosening"]).await;
    same.exits(0).says(&["Replayed 2 calls", "No differences."]);
    acme.write("loose.yaml", format!("{ACME}\ntools: {{mail: auto}}"));
    let loose =
        acme.run("maya", &["policy", "backtest", "loose.yaml", "--since", "1h", "--fail-on-loosening"]).await;
    let loose = loose.exits(1).says(&[&denied, "denied by adam", "Newly allowed: 2 calls", "2 fewer a week"]);
    assert!(loose.stdout.starts_with("Denied by a person, and would now run: 1 call\n"), "{loose:?}");
    let others = acme.json("mel", &["policy", "backtest", "loose.yaml"]).await;
    assert_eq!((counts(&others), &others["calls"]), (json!([0, 0, 0, 0, 0, 0]), &json!(0)));

    acme.write("wrong.yaml", "rules:\n  r: {then: allow, acton: mail}");
    let wrong = acme.run("vic", &["policy", "backtest", "--patch", "wrong.yaml"]).await;
    wrong.exits(1).says(&["wrong.yaml:2", "did you mean `action`"]);
    acme.run("vic", &["policy", "backtest", "same.yaml", "--since", "a month"]).await.exits(2);
    assert_eq!(last_seq(&acme).await, before, "a backtest wrote to the log");
}

#[tokio::test]
async fn a_suggestion_saves_what_its_backtest_says_and_is_accepted_or_dismissed() {
    let (mut server, acme) = acme().await;
    let update = |n| CheckRequest { origin: "direct".into(), ..call("crm.update", json!({"n": n})) };
    approved(&acme, (0..11).map(|n| mail("bo@new.example", &format!("t{n}")))).await;
    // The level `auto` would spare none of those.
    let listed = acme.json("vic", &["policy", "suggest"]).await;
    assert_eq!(
        column(&listed["suggestions"], "title"),
        json!(["Let inbox run mail.send to bo@new.example without asking"])
    );
    approved(&acme, (0..10).map(update)).await;

    let listed = acme.json("vic", &["policy", "suggest"]).await;
    let suggestions = listed["suggestions"].as_array().unwrap();
    assert_eq!(column(&listed["suggestions"], "cards_saved_per_week"), json!([11.0, 10.0, 10.0]));
    for suggestion in suggestions {
        acme.write("patch.json", suggestion["patch"].to_string());
        let mut report = acme.json("vic", &["policy", "backtest", "--patch", "patch.json"]).await;
        report["since"] = suggestion["backtest"]["since"].clone();
        assert_eq!(report, suggestion["backtest"]);
        assert_eq!(report["cards_saved_per_week"], suggestion["cards_saved_per_week"]);
    }
    let said =
        ["11 approvals in a row", "to: bo@new.example", "approved by adam", "from the level ask to auto"];
    acme.run("maya", &["policy", "suggest"]).await.exits(0).says(&said);
    acme.run("mel", &["policy", "suggest"]).await.exits(0).says(&["No suggestions"]);

    let [to_bo, level, updates] = [0, 1, 2].map(|position| suggestions[position]["id"].as_str().unwrap());
    let cases = [
        ("maya", "--dismiss", level, 1),
        ("adam", "--dismiss", "s0", 1),
        ("adam", "--accept", "s0", 1),
        ("adam", "--dismiss", level, 0),
        ("adam", "--dismiss", level, 0),
        ("vic", "--accept", to_bo, 3),
        ("maya", "--accept", updates, 4),
        ("adam", "--accept", to_bo, 0),
    ];
    for (who, flag, id, code) in cases {
        acme.run(who, &["policy", "suggest", flag, id]).await.exits(code);
    }
    server.restart().await;
    assert_eq!(
        column(&acme.json("vic", &["policy", "suggest"]).await["suggestions"], "id"),
        json!([updates])
    );
    assert_eq!(column(&json!(acme.events("suggestion_dismissed").await), "subject"), json!([level]));
    assert_eq!(verdict(&acme.check("inbox", &mail("bo@new.example", "x")).await), "allow allow_rule");
    assert_eq!(verdict(&acme.check("inbox", &mail("cy@new.example", "x")).await), "ask stop_line");
}

#[tokio::test]
async fn an_entry_offers_tightenings_and_becomes_a_scenario_for_those_who_may_see_it() {
    let (_server, acme) = acme().await;
    let card = acme.ask("inbox", &mail("bo@new.example", "a")).await;
    acme.run("adam", &["approve", &card, "--scope", "always"]).await.exits(0);
    acme.check("inbox", &mail("bo@new.example", "a")).await;
    let granted = CheckRequest { id: "g".into(), attempt: "1".into(), ..mail("bo@new.example", "b") };
    assert_eq!(verdict(&acme.check("inbox", &granted).await), "allow grant");
    acme.run("inbox", &["report", "g", "--attempt", "1", "--outcome", "succeeded"]).await.exits(0);
    let report = last_seq(&acme).await;
    assert!(acme.json("vic", &["grant", "list"]).await[0]["use_time"].is_string());
    assert_eq!(acme.json("vic", &["grant", "list", "--unused"]).await, json!([]));

    acme.write("policy.yaml", ACME);
    for entry in [&card, &report] {
        acme.write("saved.yaml", acme.run("maya", &["policy", "scenario", entry]).await.exits(0).stdout);
        acme.run("maya", &["policy", "test", "saved.yaml"]).await.exits(0).says(&["1 passed"]);
    }
    let refusals = [
        ("mel", &*card, "no such"),
        ("mel", &report, "no such"),
        ("vic", "999", "no such"),
        ("vic", "x", "entry"),
        ("vic", "2", "call"),
    ];
    for (who, entry, cause) in refusals {
        for verb in ["tighten", "scenario"] {
            acme.run(who, &["policy", verb, entry]).await.exits(1).says(&[cause]);
        }
    }

    let offered = acme.json("maya", &["policy", "tighten", &report]).await;
    assert_eq!(column(&offered["tightenings"], "kind"), json!(["rule", "grant", "level"]));
    acme.run("adam", &["policy", "tighten", &report, "--accept", "4"]).await.exits(1).says(&["1 to 3"]);
    for (number, task, want) in [("2", "c", "ask stop_line"), ("1", "d", "ask ask_rule")] {
        acme.run("adam", &["policy", "tighten", &report, "--accept", number]).await.exits(0);
        assert_eq!(verdict(&acme.check("inbox", &mail("bo@new.example", task)).await), want);
    }
    acme.run("vic", &["policy", "scenario", &card])
        .await
        .exits(0)
        .says(&["It fails under the policy in force"]);
}

#[tokio::test]
async fn the_observation_report_says_what_would_have_asked_and_whom() {
    let (_server, acme) = acme().await;
    acme.patch("agents: {inbox: {observe_until: 2999-01-01}, books: {observe_until: 2999-01-01}}").await;
    for (agent, call) in [
        ("inbox", mail("a@new.example", "t")),
        ("inbox", mail("b@new.example", "t")),
        ("books", payment(200)),
    ] {
        assert_eq!(acme.check(agent, &call).await.reasons[0], "observed");
    }
    let groups = &acme.json("vic", &["policy", "observed"]).await["would_ask"]["groups"];
    assert_eq!(column(groups, "count"), json!([2, 1]));
    assert_eq!(column(&column(groups, "after"), "approvers"), json!([["adam", "olivia"], ["olivia"]]));
    let own = acme.run("finn", &["policy", "observed"]).await;
    own.exits(0).says(&["1 observed call ", "books pay.transfer: ask owner (olivia) [spend], 1 a week"]);
    assert_eq!(acme.json("vic", &["policy", "observed", "--agent", "inbox"]).await["cards_per_week"], 2.0);
    acme.run("vic", &["policy", "observed", "--agent", "inbx"]).await.exits(1).says(&["no agent"]);
}
