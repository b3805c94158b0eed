//! Reminders, escalation and expiry fire with no traffic. Each event's own time shows that no later request set it off.

use std::time::Duration;

use jiff::Timestamp;
use sayso_client::proto::{CardState, CheckRequest, Decision};
use serde_json::json;

use crate::harness::*;

const LIFE: i64 = 2;

fn urgent() -> CheckRequest {
    CheckRequest { id: "urgent".into(), priority: true, expires_in: Some(seconds(LIFE)), ..payment(250) }
}

/// Opens a card, lets `meanwhile` act, and stays silent past the card's life. Too short a silence for a
/// busy machine is tried again, longer.
async fn expires_in_silence(server: Server, mut meanwhile: impl AsyncFnMut(&mut Server)) {
    let mut server = server.started().await;
    for silence in [LIFE + 2, 10, 40] {
        let acme = server.tenant(&format!("acme-{silence}"), ACME).await;
        let card = acme.ask("books", &urgent()).await;
        meanwhile(&mut server).await;
        tokio::time::sleep(Duration::from_secs(silence as u64)).await;
        let silent_until = Timestamp::now();
        let expired = acme.events("card_expired").await;
        if expired[0]["at"].as_str().unwrap().parse::<Timestamp>().unwrap()
            < silent_until - Duration::from_millis(1)
        {
            assert_eq!(verdict(&acme.check("books", &urgent()).await), "deny expired");
            acme.run("olivia", &["approve", &card]).await.exits(1).says(&["expired", "reopen"]);
            return;
        }
    }
    panic!("the card expired only when somebody looked");
}

#[tokio::test]
async fn a_card_expires_after_a_restart() {
    expires_in_silence(Server::new(), Server::restart).await;
}

#[tokio::test]
async fn a_card_of_an_unloaded_tenant_expires() {
    expires_in_silence(Server::new().flags(&["--unload-after", "0.05s"]), async |_| ()).await;
}

#[tokio::test]
async fn a_card_of_an_unloaded_tenant_expires_on_postgres_after_a_restart() {
    expires_in_silence(Server::on_postgres().await.flags(&["--unload-after", "0.05s"]), Server::restart)
        .await;
}

/// A server that is held up past a card's deadline rightly drops its reminders, so a longer life is tried next.
#[tokio::test]
async fn a_watcher_hears_reminders_and_the_expiry_ends_a_waiting_call() {
    let (_server, acme) = acme().await;
    let mut watcher = Process::spawn(&mut acme.command("olivia", &["inbox", "--watch", "--json"]));
    acme.ask("inbox", &call("blog.post", json!({}))).await;
    watcher.line(|_| true).await;
    for life in [LIFE, 10, 40] {
        let pay = CheckRequest { id: life.to_string(), expires_in: Some(seconds(life)), ..urgent() };
        let ended = acme.client("books").check_and_wait(pay, |_| ()).await.unwrap();
        assert_eq!(verdict(&ended), "deny expired");
        watcher.line(|item| item["card"] == ended.card && item["state"] == "expired").await;
        let items = watcher.output().lines().into_iter().filter(|item| item["card"] == ended.card).collect();
        if column(&items, "kind") == json!(["card_opened", "card_reminded", "card_reminded", "card_expired"])
        {
            assert_eq!(acme.json("olivia", &["reopen", &ended.card]).await[0]["state"], "pending");
            return;
        }
    }
    panic!("no card sent both reminders: {:?}", watcher.output());
}

#[tokio::test]
async fn a_card_escalates_after_a_restart() {
    let (mut server, acme) = acme().await;
    acme.patch("routes: {posts: {action: blog, needs: [person:fay], escalate: {after: 1s, to: person:mel}}}")
        .await;
    let card = acme.ask("inbox", &call("blog.post", json!({}))).await;
    server.restart().await;
    let mut watcher = Process::spawn(&mut acme.command("mel", &["inbox", "--watch", "--json"]));
    watcher.line(|item| item["card"] == card).await;
    assert_eq!(acme.answer("mel", &card, Decision::Approve).await.unwrap(), CardState::Approved);
    assert_eq!(acme.events("card_escalated").await.len(), 1);
}
