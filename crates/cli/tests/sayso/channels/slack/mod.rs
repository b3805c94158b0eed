//! Slack, against a fake workspace.

pub mod fake;
mod limits;

use axum::http::Request;
use sayso_client::proto::{CardState, CheckRequest};
use serde_json::json;

use self::fake::{APP_TOKEN, BOT_TOKEN, ROOM, SECRET, Slack};
use super::chat::{Chat, answers, asked, connected, deliveries, fetch, newcomer};
use super::{reaches, server};
use crate::harness::*;

type Signed = Slack<false>;
type Socket = Slack<true>;

#[tokio::test]
async fn cards_go_out_and_answers_come_back() {
    let server = server().await;
    tokio::join!(
        Box::pin(answers::all::<Socket>(&server)),
        Box::pin(deliveries::all::<Signed>(&server)),
        Box::pin(answers::an_old_message_works_after_a_restart::<Signed>()),
        Box::pin(answers::an_old_message_works_after_a_restart::<Socket>()),
        a_channel_has_one_copy(&server),
        only_a_signed_and_recent_request_counts(&server),
        the_socket_is_replaced_with_no_gap(&server),
        wrong_settings_are_named(&server),
    );
}

async fn a_channel_has_one_copy(server: &Server) {
    let acme = newcomer(server).await;
    let slack = Signed::connected_with(&acme, &["--channel", ROOM]).await;
    acme.patch("routes: {posts: {action: blog, needs: [admin, admin]}}").await;
    let card = acme.ask("inbox", &call("blog.post", json!({}))).await;
    let copy = slack.copy(ROOM, &card).await;

    let cause = eventually("a refusal in time", async || {
        slack
            .submit("stranger", &copy, "revise", "Not so")
            .await
            .filter(|cause| !cause.contains("not confirmed"))
    });
    assert!(cause.await.starts_with("Refused"));
    assert!(slack.press("stranger", &copy, "once").await.starts_with("Refused"));
    assert_eq!(slack.press("adam", &copy, "once").await, "Your vote counts. It still waits for olivia.");
    assert_eq!(slack.press("olivia", &copy, "once").await, "Approved.");
    slack.closed(ROOM, &copy, "pproved").await;

    let outcome = slack.message(ROOM, |seen| seen.raw["thread_ts"] == copy.raw["id"]).await;
    assert!(outcome.raw.to_string().contains(r#""user_id":"UMAYA""#), "{outcome:#?}");
    assert!(slack.messages("olivia").is_empty() && slack.messages("adam").is_empty());

    let wider = CheckRequest { task: "t".into(), ..call("calendar.create", json!({})) };
    let copy = slack.copy(ROOM, &acme.ask("inbox", &wider).await).await;
    assert_eq!(copy.choices(), ["always", "deny", "once", "revise", "task"]);
}

async fn only_a_signed_and_recent_request_counts(server: &Server) {
    let (acme, slack) = connected::<Signed>(server).await;
    let (card, copy) = asked(&acme, &slack, "books", &payment(250)).await;
    let press = slack.pressing("olivia", &copy, "once");
    let mut changed = slack.signed(&slack.pressing("olivia", &copy, "deny"), SECRET, 0);
    *changed.body_mut() = slack.signed(&press, SECRET, 0).into_body();
    let unsigned = Request::post(&slack.request_url).body(changed.body().clone()).unwrap();
    let mut get = slack.signed(&press, SECRET, 0);
    *get.method_mut() = "GET".parse().unwrap();
    for request in [slack.signed(&press, "another", 0), slack.signed(&press, SECRET, 301), changed, unsigned]
    {
        assert_eq!(fetch(request).await.status(), 401);
    }
    assert!(fetch(get).await.status().is_client_error());
    for odd in [json!(null), json!({"type": "block_actions", "user": {"id": "UOLIVIA"}, "actions": []})] {
        assert_eq!(fetch(slack.signed(&odd, SECRET, 0)).await.status(), 200);
    }
    assert_eq!(acme.card(&card).await.state(), CardState::Pending);
    assert_eq!(slack.press("olivia", &copy, "once").await, "Approved.");
}

async fn the_socket_is_replaced_with_no_gap(server: &Server) {
    let (acme, slack) = connected::<Socket>(server).await;
    let (card, copy) = asked(&acme, &slack, "books", &payment(250)).await;
    // With no signing secret, no request is signed.
    assert_eq!(fetch(slack.signed(&slack.pressing("olivia", &copy, "deny"), "", 0)).await.status(), 401);

    let old = slack.socket().await;
    old.send(json!({"type": "disconnect", "reason": "warning"})).unwrap();
    eventually("a second socket", async || (!slack.socket().await.same_channel(&old)).then_some(())).await;
    slack.interact_on(&old, &slack.pressing("olivia", &copy, "once")).await;
    reaches(&acme, &card, CardState::Approved).await;

    // Both end with no warning.
    drop(old);
    slack.workspace().sockets.clear();
    slack.interact_on(&slack.socket().await, &slack.pressing("olivia", &copy, "deny")).await;
    reaches(&acme, &card, CardState::Denied).await;
}

async fn wrong_settings_are_named(server: &Server) {
    let (acme, slack) = (newcomer(server).await, Socket::new().await);
    let cases = [
        (&["--bot-token", BOT_TOKEN][..], "`app_token` for Socket Mode, or `signing_secret`"),
        (&["--bot-token", APP_TOKEN, "--app-token", BOT_TOKEN], "`bot_token` must start with xoxb-"),
        (&["--bot-token", "xoxb-WRONG", "--app-token", APP_TOKEN], "valid `bot_token`"),
        (&["--bot-token", BOT_TOKEN, "--app-token", "xapp-WRONG"], "valid `app_token`"),
    ];
    for (flags, cause) in cases {
        let arguments = [&["connect", "slack", "--api-url", &slack.api_url], flags].concat();
        let output = acme.run("olivia", &arguments).await.exits(1).says(&[cause]);
        assert!(!output.stderr.contains("WRONG") && !output.stderr.contains("FAKE"), "{output:?}");
    }
    let slack = Socket::connected(&acme).await;
    acme.run("olivia", &["channel", "test", "slack"]).await.exits(0);
    assert_eq!(slack.messages("olivia").len(), 1);
}
