//! Answers with buttons. Each case has a tenant and a fake of its own.

use axum::http::Request;
use sayso_client::proto::{AnswerRequest, CardState, CheckRequest, Decision};
use serde_json::json;

use super::{Chat, asked, connected, fetch};
use crate::channels::{reaches, server};
use crate::harness::*;

pub async fn all<C: Chat>(server: &Server) {
    tokio::join!(
        an_approval_runs_the_call_once::<C>(server),
        a_wider_approval_grants::<C>(server),
        revise_and_deny_reach_the_agent::<C>(server),
        a_route_gets_its_note::<C>(server),
        only_an_approver_answers::<C>(server),
        an_old_version_cannot_be_approved::<C>(server),
    );
}

fn named(id: &str, amount: u64) -> CheckRequest {
    CheckRequest { id: id.into(), ..payment(amount) }
}

async fn an_approval_runs_the_call_once<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    let (_, copy) = asked(&acme, &chat, "books", &named("pay", 250)).await;
    copy.shows(&["250 USD", "Paper & Ink", "books", "finn"]);
    assert_eq!(copy.choices(), ["deny", "once", "revise"]);
    assert_eq!(chat.press("olivia", &copy, "once").await, "Approved.");
    chat.closed("olivia", &copy, "pproved").await;
    assert_eq!(verdict(&acme.check("books", &named("pay", 250)).await), "allow approved");
    assert_eq!(verdict(&acme.check("books", &named("pay", 250)).await), "deny already_claimed");
    let votes = acme.events("card_approved").await.into();
    assert_eq!((column(&votes, "person"), column(&votes, "channel")), (json!(["olivia"]), json!([C::KIND])));
    chat.message("finn", |seen| seen.text.contains("Paper & Ink") && seen.buttons.is_empty()).await;
}

async fn a_wider_approval_grants<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    let run = |command| CheckRequest {
        task: "t".into(),
        cwd: "/srv/app".into(),
        ..call("shell.run", json!({"command": command}))
    };
    let (card, copy) = asked(&acme, &chat, "coder", &run("pytest -x")).await;
    assert_eq!(
        copy.choices(),
        ["always", "always+similar", "deny", "once", "revise", "task", "task+similar"]
    );
    for offer in acme.card(&card).await.offers {
        copy.shows(&[&offer.description]);
    }
    assert_eq!(chat.press("olivia", &copy, "task+similar").await, "Approved.");
    assert_eq!(verdict(&acme.check("coder", &run("pytest -q")).await), "allow grant");
    acme.ask("coder", &CheckRequest { task: "another".into(), ..run("pytest -q") }).await;
}

async fn revise_and_deny_reach_the_agent<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    let (card, copy) = asked(&acme, &chat, "books", &named("first", 250)).await;
    chat.press_and_write("olivia", &copy, "revise", "Pay <half> & ask again").await;
    reaches(&acme, &card, CardState::Revise).await;
    let sent_back = acme.check("books", &named("first", 250)).await;
    assert_eq!(verdict(&sent_back), "deny revise");
    assert!(sent_back.message.contains("Pay <half> & ask again"), "{sent_back:?}");

    let (_, copy) = asked(&acme, &chat, "books", &named("second", 125)).await;
    assert_eq!(chat.press("olivia", &copy, "deny").await, "Denied.");
    assert_eq!(verdict(&acme.check("books", &named("second", 125)).await), "deny refused");
    let late = chat.press("olivia", &copy, "once").await;
    assert!(late.starts_with("Refused") && late.contains("olivia"), "{late}");
}

async fn a_route_gets_its_note<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    acme.patch("routes: {posts: {action: blog, needs: [owner], note_required: true}}").await;
    let (card, copy) = asked(&acme, &chat, "inbox", &call("blog.post", json!({}))).await;
    chat.press_and_write("olivia", &copy, "once", "Legal has read it").await;
    assert_eq!(reaches(&acme, &card, CardState::Approved).await.notes[0].text, "Legal has read it");
}

async fn only_an_approver_answers<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    let (card, copy) = asked(&acme, &chat, "books", &payment(250)).await;
    for person in ["stranger", "adam"] {
        let told = chat.press(person, &copy, "once").await;
        assert!(told.starts_with("Refused"), "{person}: {told}");
    }
    let refused = acme.events("access_refused").await;
    assert_eq!(fields(&refused[0], "channel card"), json!([C::KIND, card]));
    assert_eq!(column(&acme.events("answer_refused").await.into(), "person"), json!(["adam"]));

    // A link preview fetches every link.
    assert!(!copy.links.is_empty());
    for link in &copy.links {
        fetch(Request::get(link).body(Vec::new()).unwrap()).await;
    }
    let card = acme.card(&card).await;
    assert_eq!((card.state(), card.votes.len()), (CardState::Pending, 0));
}

async fn an_old_version_cannot_be_approved<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    acme.patch("routes: {posts: {action: blog, needs: [person:olivia, person:adam]}}").await;
    let post = CheckRequest { editable: true, ..call("blog.post", json!({"title": "Draft"})) };
    let (card, old) = asked(&acme, &chat, "inbox", &post).await;
    let edit = AnswerRequest { args_json: r#"{"title":"Final"}"#.into(), ..answer(&card, Decision::Approve) };
    acme.client("adam").answer(edit).await.unwrap();
    assert!(chat.press("olivia", &old, "once").await.starts_with("Refused"));
    let new = chat.copy("olivia", &format!("{card}:2:")).await;
    new.shows(&["Final"]);
    assert_eq!(new.raw["id"], old.raw["id"]);
    assert_eq!(chat.press("olivia", &new, "once").await, "Approved.");
}

pub async fn an_old_message_works_after_a_restart<C: Chat>() {
    let mut server = server().await;
    let (acme, chat) = connected::<C>(&server).await;
    let (card, copy) = asked(&acme, &chat, "books", &payment(250)).await;
    let deadline = acme.card(&card).await.expire_time;
    // A copy that was sent and not yet stored is sent again, so wait for a later delivery.
    asked(&acme, &chat, "books", &payment(260)).await;
    server.restart().await;
    assert_eq!(acme.card(&card).await.expire_time, deadline);
    assert_eq!(chat.press("olivia", &copy, "once").await, "Approved.");
    assert_eq!(verdict(&acme.check("books", &payment(250)).await), "allow approved");
    chat.closed("olivia", &copy, "olivia").await;
}
