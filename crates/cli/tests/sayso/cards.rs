//! What can happen to a card, through the CLI. The server is killed between the steps of each story.

use futures_util::TryStreamExt;
use sayso_client::proto::*;
use serde_json::{Value, json};

use crate::harness::*;

fn mail(to: &str) -> CheckRequest {
    CheckRequest { task: "t".into(), ..call("mail.send", json!({"to": to, "subject": "Hi"})) }
}

#[tokio::test]
async fn a_waiting_call_sits_out_a_restart_and_its_report_is_final() {
    let (mut server, acme) = acme().await;
    let check = |attempt| ["call", "blog.post", "--id", "p1", "--attempt", attempt, "--json"];
    let waiting = Process::spawn(&mut acme.command("inbox", &check("a")));
    let card = eventually("the card", async || acme.events("card_opened").await.pop()).await["card"].take();
    server.restart().await;
    acme.run("adam", &["approve", card.as_str().unwrap()]).await.exits(0);
    assert_eq!(waiting.finish().await.exits(0).json()["reasons"], json!(["approved"]));

    server.restart().await;
    acme.run("inbox", &check("a")).await.exits(0);
    let report = |outcome| ["report", "p1", "--attempt", "a", "--outcome", outcome, "--result", "post 7"];
    acme.run("inbox", &report("succeeded")).await.exits(0);
    server.restart().await;
    acme.run("inbox", &report("failed")).await.exits(1).says(&["final"]);
    let replayed = acme.run("inbox", &check("b")).await.exits(3).json();
    assert_eq!(
        fields(&replayed, "reasons outcome result"),
        json!([["already_claimed"], "succeeded", "post 7"])
    );
}

#[tokio::test]
async fn waiting_never_claims() {
    let (_server, acme) = acme().await;
    let waiting = CheckRequest { wait: Some(seconds(120)), ..payment(250) };
    let approving = async {
        let opened = eventually("the card", async || acme.events("card_opened").await.pop()).await;
        acme.answer("olivia", opened["card"].as_str().unwrap(), Decision::Approve).await.unwrap();
    };
    let (woken, ()) =
        tokio::time::timeout(PATIENCE, async { tokio::join!(acme.check("books", &waiting), approving) })
            .await
            .unwrap();
    assert_eq!((woken.verdict(), acme.card(&woken.card).await.state()), (Verdict::Ask, CardState::Approved));
    assert!(woken.message.contains("Check this same call again"), "{}", woken.message);
}

#[tokio::test]
async fn an_edit_makes_a_new_version_which_the_claim_returns() {
    let (mut server, acme) = acme().await;
    acme.patch("rules: {never: {then: deny, to: no@x.example}}").await;
    let send = CheckRequest { editable: true, ..mail("bo@new.example") };
    let card = acme.ask("inbox", &send).await;
    acme.run("adam", &["approve", &card, "--args", r#"{"to": "no@x.example"}"#])
        .await
        .exits(1)
        .says(&["blocked"]);
    let edited = acme.json("adam", &["approve", &card, "--args", r#"{"to": "counsel@law.example"}"#]).await;
    assert_eq!(fields(&edited[0], "state version approvers"), json!(["pending", 2, ["olivia"]]));

    server.restart().await;
    acme.run("olivia", &["approve", &card]).await.exits(1).says(&["stale"]);
    acme.run("olivia", &["approve", &card, "--version", "2"]).await.exits(0);
    server.restart().await;
    assert_eq!(acme.check("inbox", &send).await.args_json, r#"{"to":"counsel@law.example"}"#);
    assert!(acme.card(&card).await.calls[0].original_args_json.contains("bo@new.example"));
}

#[tokio::test]
async fn the_agent_hears_how_its_card_ended_and_why() {
    let (mut server, acme) = acme().await;
    let cases = [
        ("revise", "adam", "revise"),
        ("deny", "adam", "refused"),
        ("cancel", "maya", "cancelled"),
        ("cancel", "inbox", "cancelled"),
    ];
    let send = |verb, who| CheckRequest {
        id: format!("{verb}-{who}"),
        ..mail(&format!("{verb}-{who}@new.example"))
    };
    for (verb, who, _) in cases {
        let card = acme.ask("inbox", &send(verb, who)).await;
        acme.run(who, &[verb, &card, "--note", "Not today."]).await.exits(0);
    }
    server.restart().await;
    for (verb, who, reason) in cases {
        let response = acme.check("inbox", &send(verb, who)).await;
        assert!(
            verdict(&response) == format!("deny {reason}") && response.message.contains("Not today."),
            "{response:?}"
        );
    }
}

#[tokio::test]
async fn a_refusal_holds_until_the_card_is_reopened_or_the_task_ends() {
    let (mut server, acme) = acme().await;
    let sends = ["ann@new.example", "bo@new.example"].map(mail);
    let cards = [acme.ask("inbox", &sends[0]).await, acme.ask("inbox", &sends[1]).await];
    acme.run("adam", &["deny", &cards[0], &cards[1]]).await.exits(0);
    server.restart().await;
    assert_eq!(verdict(&acme.check("inbox", &sends[0]).await), "deny refused");
    acme.run("maya", &["reopen", &cards[0]]).await.exits(1).says(&["not_eligible"]);
    acme.run("adam", &["reopen", &cards[0]]).await.exits(0);
    server.restart().await;
    acme.run("adam", &["approve", &cards[0]]).await.exits(0);
    assert_eq!(verdict(&acme.check("inbox", &sends[0]).await), "allow approved");
    assert_eq!(verdict(&acme.check("inbox", &sends[1]).await), "deny refused");
    acme.run("inbox", &["end-task", "t"]).await.exits(0);
    server.restart().await;
    acme.ask("inbox", &sends[1]).await;
}

#[tokio::test]
async fn a_grant_reaches_as_far_as_it_says_until_it_is_revoked() {
    let (mut server, acme) = acme().await;
    let shell =
        |line: &str| CheckRequest { cwd: "/srv/app".into(), ..call("shell.run", json!({"command": line})) };
    let card = acme.ask("coder", &shell("git commit -m one")).await;
    acme.run("mel", &["approve", &card, "--scope", "task"]).await.exits(1).says(&["not_offered"]);
    acme.run("mel", &["approve", &card, "--scope", "always", "--similar"]).await.exits(0);
    let for_task = acme.ask("inbox", &mail("ann@new.example")).await;
    acme.run("adam", &["approve", &for_task, "--scope", "task"]).await.exits(0);

    server.restart().await;
    assert_eq!(verdict(&acme.check("coder", &shell("git commit -m two")).await), "allow grant");
    assert_eq!(verdict(&acme.check("inbox", &mail("bo@new.example")).await), "allow grant");
    acme.ask("coder", &shell("git rebase main")).await;
    acme.ask("inbox", &CheckRequest { task: "another".into(), ..mail("bo@new.example") }).await;
    for (who, want) in [("vic", json!([card, for_task])), ("mel", json!([card])), ("fay", json!([]))] {
        assert_eq!(column(&acme.json(who, &["grant", "list"]).await, "id"), want, "{who}");
    }
    acme.run("fay", &["grant", "revoke", &card]).await.exits(1);
    acme.run("mel", &["grant", "revoke", &card]).await.exits(0);
    server.restart().await;
    acme.ask("coder", &shell("git commit -m three")).await;
    assert!(acme.events("call_checked").await.iter().any(|event| event["grants"] == json!([card])));
}

#[tokio::test]
async fn each_step_of_an_approved_plan_runs_once() {
    let (mut server, acme) = acme().await;
    let steps = [("blog.post", json!({"title": "Hi"})), ("calendar.create", json!({}))];
    acme.write(
        "plan.json",
        Value::from_iter(steps.iter().map(|(action, args)| json!({"action": action, "args": args})))
            .to_string(),
    );
    let propose = ["propose", "plan.json", "--id", "plan", "--task", "t", "--no-wait", "--json"];
    let card = acme.run("inbox", &propose).await.exits(4).json()["card"].as_str().unwrap().to_owned();
    server.restart().await;
    acme.run("adam", &["show", &card]).await.says(&["blog.post", "calendar.create"]);
    acme.run("adam", &["approve", &card]).await.exits(0);
    acme.run("inbox", &propose).await.exits(0);
    for ((action, args), state) in steps.into_iter().rev().zip([CardState::Approved, CardState::Claimed]) {
        let step = CheckRequest { task: "t".into(), ..call(action, args) };
        assert_eq!(verdict(&acme.check("inbox", &step).await), "allow approved");
        server.restart().await;
        assert_ne!(acme.ask("inbox", &step).await, card);
        assert_eq!(acme.card(&card).await.state(), state);
    }
}

#[tokio::test]
async fn cards_of_a_batch_are_listed_together_and_answered_each_alone() {
    let (mut server, acme) = acme().await;
    let batched = |to| CheckRequest { batch: "launch".into(), ..mail(to) };
    let first = acme.ask("inbox", &batched("ann@new.example")).await;
    let apart = acme.ask("books", &payment(250)).await;
    let guarded = acme.ask("inbox", &batched("counsel@law.example")).await;
    server.restart().await;
    let lists: [(&[&str], _); 5] = [
        (&[], json!([first, apart, guarded])),
        (&["--batch", "launch"], json!([first, guarded])),
        (&["--agent", "books"], json!([apart])),
        (&["--for-me"], json!([first])),
        (&["--all"], json!([guarded, apart, first])),
    ];
    for (flags, want) in lists {
        assert_eq!(
            column(&acme.json("adam", &[&["inbox"], flags].concat()).await, "card"),
            want,
            "{flags:?}"
        );
    }
    acme.run("adam", &["inbox"]).await.says(&["A batch of 2"]);
    let answers =
        acme.run("adam", &["approve", &guarded, "c0000000", &first, "--json"]).await.exits(1).json();
    assert_eq!(column(&column(&answers, "error"), "reason"), json!(["not_eligible", "not_found", null]));
    assert_eq!(acme.card(&first).await.state(), CardState::Approved);
}

#[tokio::test]
async fn many_calls_and_many_cards_have_a_result_each() {
    let (mut server, acme) = acme().await;
    let (inbox, adam) = (acme.client("inbox"), acme.client("adam"));
    let posts = (0..150).map(|n| CheckRequest { task: format!("t{n}"), ..call("blog.post", json!({})) });
    let others = [
        call("crm.get", json!({})),
        call("crm.get", json!([])),
        CheckRequest { unattended: true, ..payment(250) },
    ];
    let calls: Vec<_> = others.into_iter().chain(posts).collect();
    let check = async || -> Vec<String> {
        let said = |result: CheckResult| match result.result.unwrap() {
            check_result::Result::Response(response) => verdict(&response),
            check_result::Result::Failure(failure) => failure.reason,
        };
        inbox.check_many(calls.clone()).await.unwrap().into_iter().map(said).collect()
    };
    let expected =
        |posts| [vec!["allow level", "INVALID", "deny cannot_wait spend"], vec![posts; 150]].concat();
    assert_eq!(check().await, expected("ask stop_line"));

    server.restart().await;
    let listed = async |all| -> Vec<String> {
        let cards = adam.cards(ListCardsRequest { all, page_size: 32, ..Default::default() });
        cards.map_ok(|card| card.id).try_collect().await.unwrap()
    };
    let open = listed(false).await;
    let cards = open.iter().map(|card| CardVersion { card: card.clone(), version: 1 }).collect();
    let answered = adam.answer(AnswerRequest { cards, ..answer("", Decision::Approve) }).await.unwrap();
    assert_eq!(
        answered.results.iter().map(AnswerResult::state).collect::<Vec<_>>(),
        [CardState::Approved; 150]
    );
    server.restart().await;
    assert_eq!(check().await, expected("allow approved"));
    assert_eq!((listed(false).await, listed(true).await), (Vec::new(), open.into_iter().rev().collect()));
}

#[tokio::test]
async fn budgets_and_tallies_count_what_ran_and_what_waits() {
    let (mut server, acme) = acme().await;
    acme.patch("budgets: {all: {agent: books, limit: 300 USD, per: month, beyond: deny}}").await;
    let card = acme.ask("books", &payment(250)).await;
    acme.patch("rules: {small: {then: allow, action: pay.transfer}}").await;
    assert_eq!(verdict(&acme.check("inbox", &payment(60)).await), "allow allow_rule");
    server.restart().await;
    assert_eq!(verdict(&acme.check("inbox", &payment(41)).await), "ask spend");
    assert_eq!(verdict(&acme.check("books", &payment(51)).await), "deny over_budget");
    acme.run("finn", &["cancel", &card]).await.exits(0);
    server.restart().await;
    assert_eq!(verdict(&acme.check("books", &payment(51)).await), "allow allow_rule");
}

#[tokio::test]
async fn a_route_gathers_its_votes() {
    let (mut server, acme) = acme().await;
    acme.patch(
        "routes: {money: {action: pay, needs: [group:finance, admin], covers: [spend], note_required: true}}",
    )
    .await;
    let card = acme.ask("books", &payment(250)).await;
    acme.run("finn", &["approve", &card, "--note", "Mine."]).await.exits(1).says(&["not_eligible"]);
    acme.run("fay", &["approve", &card]).await.exits(1).says(&["note_required"]);
    acme.run("fay", &["approve", &card, "--note", "Checked."]).await.exits(0);
    server.restart().await;
    let shown = acme.json("fay", &["show", &card]).await;
    assert_eq!(fields(&shown, "state approvers"), json!(["pending", ["adam", "olivia"]]));
    assert_eq!(fields(&shown["routes"][0], "name empty_seats"), json!(["money", ["admin"]]));
    acme.run("adam", &["approve", &card, "--note", "Fine."]).await.exits(0);
    assert_eq!(verdict(&acme.check("books", &payment(250)).await), "allow approved");
    assert_eq!(acme.events("card_claimed").await[0]["votes"], json!(["fay", "adam"]));
}

#[tokio::test]
async fn a_delegate_answers_within_the_cap_and_while_it_lasts() {
    let (mut server, acme) = acme().await;
    acme.patch("delegations: {away: {from: olivia, delegate: fay, action: pay, up_to: 300 USD}}").await;
    let mut cards = Vec::new();
    for amount in [250, 251, 301] {
        cards.push(acme.ask("books", &payment(amount)).await);
    }
    server.restart().await;
    acme.run("fay", &["approve", &cards[2]]).await.exits(1).says(&["not_eligible"]);
    acme.run("fay", &["approve", &cards[0], &cards[1]]).await.exits(0);
    assert_eq!(verdict(&acme.check("books", &payment(250)).await), "allow approved");
    assert_eq!(acme.events("card_approved").await[0]["delegations"], json!(["away"]));
    acme.patch("delegations: {away: null}").await;
    server.restart().await;
    assert_eq!(acme.ask("books", &payment(251)).await, cards[1]);
}

#[tokio::test]
async fn a_terminal_shows_invisible_characters_and_every_recipient() {
    let (_server, acme) = acme().await;
    let args = json!({"to": "a@x.example", "cc": "b@x.example", "bcc": "c@x.example", "subject": "a\u{200b}\u{202e}\u{1b}[2J"});
    let card =
        acme.ask("inbox", &CheckRequest { why: "one\rtwo\u{1b}]0;".into(), ..call("mail.send", args) }).await;
    for arguments in [&["inbox"][..], &["show", &card], &["activity"]] {
        let shown =
            acme.run("adam", arguments).await.exits(0).says(&["a@x.example", "b@x.example", "c@x.example"]);
        assert!(!shown.stdout.contains(['\u{200b}', '\u{202e}', '\u{1b}', '\r']), "{shown:?}");
    }
    acme.run("adam", &["show", &card]).await.says(&[r"\u200b\u202e"]);
}
