//! The Rust client as an agent's author uses it.

use sayso_client::proto::{AnswerRequest, ListCardsRequest};
use sayso_client::proto::{Decision, Verdict};
use serde_json::json;

use crate::harness::*;

mod documented {
    include!("client/example.rs");

    pub async fn run(client: &Client) -> String {
        send_quote(client).await.unwrap()
    }

    async fn send_mail(args: &str) -> std::io::Result<serde_json::Value> {
        Ok(serde_json::from_str::<serde_json::Value>(args)?["subject"].clone())
    }
}

#[tokio::test]
async fn the_documented_example_runs_what_the_approver_left() {
    assert!(include_str!("../../../../docs/rust.md").contains(include_str!("client/example.rs")));
    let (_server, acme) = acme().await;
    let (agent, owner) = (acme.client("inbox"), acme.client("olivia"));
    let approving = async {
        let open = async || owner.list_cards(ListCardsRequest::default()).await.unwrap().cards.pop();
        let card = eventually("a card", open).await;
        let args_json = json!({"to": "bo@new.example", "subject": "Offer"}).to_string();
        owner.answer(AnswerRequest { args_json, ..answer(&card.id, Decision::Approve) }).await.unwrap();
    };
    assert_eq!(tokio::join!(documented::run(&agent), approving).0, r#"sent: Ok(String("Offer"))"#);
}

#[tokio::test]
async fn a_task_carries_its_refusals_until_it_ends() {
    let (_server, acme) = acme().await;
    let agent = acme.client("inbox");
    let (task, other) = (agent.task(Default::default()), agent.task(Default::default()));
    let post = task.call("blog.post", json!({}));
    acme.answer("olivia", &acme.ask("inbox", &post).await, Decision::Deny).await.unwrap();
    assert_eq!(acme.check("inbox", &post).await.verdict(), Verdict::Deny);
    assert_eq!(acme.check("inbox", &other.call("blog.post", json!({}))).await.verdict(), Verdict::Ask);
    task.end().await.unwrap();
    assert_eq!(acme.check("inbox", &post).await.verdict(), Verdict::Ask);
}

#[tokio::test]
async fn a_simulation_runs_only_allowed_reads_and_stores_nothing() {
    let (_server, acme) = acme().await;
    acme.patch("rules: {private: {then: deny, action: mail.list}}").await;
    let (simulation, before) = (acme.client("books").simulate(), acme.events("").await);
    let mut ran = Vec::new();
    let calls = ["crm.get", "mail.list", "tasks.move", "no.such"].map(|action| call(action, json!({})));
    for call in calls.into_iter().chain([payment(250)]) {
        let action = call.action.clone();
        ran.extend(simulation.guard(call, async |_| action).await.unwrap());
    }
    let asked: Vec<_> = simulation.asked().into_iter().map(|one| one.call.action).collect();
    assert_eq!((ran, simulation.calls().len()), (vec!["crm.get".to_owned()], 5));
    assert_eq!(asked, ["no.such", "pay.transfer"]);
    assert_eq!(acme.events("").await, before);
}
