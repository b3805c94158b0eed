//! Who is told, and on which channel, when a tenant has several.

use sayso_client::proto::{CheckRequest, Decision};
use serde_json::json;

use super::chat::{Chat, Trouble, asked, connected};
use super::slack::fake::Slack;
use super::telegram::fake::Telegram;
use super::*;

#[tokio::test]
async fn the_right_people_are_told_where_they_prefer() {
    let server = server().await;
    tokio::join!(
        a_preference_chooses_and_every_copy_follows(&server),
        an_escalation_and_a_reminder_reach_the_approvers(&server),
        a_waiting_card_reaches_a_new_channel_and_a_new_approver(&server),
    );
}

async fn a_preference_chooses_and_every_copy_follows(server: &Server) {
    let (acme, telegram) = connected::<Telegram>(server).await;
    let slack = Slack::<true>::connected(&acme).await;
    acme.patch("people: {adam: {notify: telegram}, maya: {notify: [slack]}}").await;
    let (card, on_slack) = asked(&acme, &slack, "inbox", &call("blog.post", json!({}))).await;
    let (on_telegram, adams) = (telegram.copy("olivia", &card).await, telegram.copy("adam", &card).await);
    assert_eq!(telegram.press("adam", &adams, "deny").await, "Denied.");
    slack.closed("olivia", &on_slack, "Denied by adam").await;
    telegram.closed("olivia", &on_telegram, "Denied by adam").await;
    slack.message("maya", |seen| seen.text.contains("Denied by adam")).await;
    let others = [slack.messages("adam"), telegram.messages("maya"), slack.messages("finn")];
    assert!(others.iter().all(Vec::is_empty), "{others:#?}");
}

async fn an_escalation_and_a_reminder_reach_the_approvers(server: &Server) {
    let (acme, chat) = connected::<Telegram>(server).await;
    acme.patch("routes: {posts: {action: blog, needs: [owner], escalate: {after: 2s, to: person:finn}}}")
        .await;
    let card = acme.ask("inbox", &call("blog.post", json!({}))).await;
    let copy = chat.copy("finn", &card).await;
    copy.shows(&["Escalated"]);
    assert_eq!(chat.press("finn", &copy, "once").await, "Approved.");
    chat.message("maya", |seen| seen.text.contains("Approved by finn")).await;
    assert!(chat.messages("adam").is_empty());

    // On a busy machine a card can pass its reminders before it is sent, so a longer life is tried next.
    for life in [4, 15, 45] {
        let urgent =
            CheckRequest { priority: true, expires_in: Some(seconds(life)), ..payment(200 + life as u64) };
        reaches(&acme, &acme.ask("books", &urgent).await, CardState::Expired).await;
        if chat.messages("olivia").iter().any(|seen| seen.text.contains("Reminder")) {
            chat.message("finn", |seen| seen.text.contains("Expired")).await;
            return;
        }
    }
    panic!("no reminder was sent");
}

async fn a_waiting_card_reaches_a_new_channel_and_a_new_approver(server: &Server) {
    let acme = company(server, "waiting").await;
    let card = acme.ask("inbox", &call("blog.post", json!({"title": "Unannounced"}))).await;
    let chat = Telegram::connected(&acme).await;
    let adams = chat.copy("adam", &card).await;
    acme.patch("people: {finn: {role: admin}, adam: {role: member}}").await;
    chat.copy("finn", &card).await;
    chat.closed("adam", &adams, "no longer yours").await;
    assert!(!chat.messages("adam")[0].text.contains("Unannounced"));
}

#[tokio::test]
async fn what_a_killed_node_owed_to_people_is_sent_when_it_is_back() {
    let mut server = server().await;
    let (acme, chat) = connected::<Telegram>(&server).await;
    let (answered, copy) = asked(&acme, &chat, "books", &payment(250)).await;
    chat.traffic(|traffic| traffic.troubles.extend([Trouble::Outage; 100]));
    let waiting = acme.ask("books", &payment(260)).await;
    assert!(failed_delivery(&acme, &waiting).await.retrying);
    acme.answer("olivia", &answered, Decision::Deny).await.unwrap();
    server.kill();
    chat.traffic(|traffic| traffic.troubles.clear());
    server.start().await;
    chat.copy("olivia", &waiting).await;
    chat.closed("olivia", &copy, "Denied by olivia").await;
    chat.message("finn", |seen| seen.text.contains("Denied by olivia")).await;
    assert_eq!(chat.messages("olivia").len(), 2);
}
