//! Telegram, against a fake Bot API.

pub mod fake;

use sayso_client::proto::CardState;
use serde_json::{Value, json};

use self::fake::{TOKEN, Telegram};
use super::chat::{Chat, answers, asked, connected, deliveries, newcomer, text};
use super::{reaches, server, unstarted};
use crate::harness::*;

#[tokio::test]
async fn cards_go_out_and_answers_come_back() {
    let server = server().await;
    tokio::join!(
        Box::pin(answers::all::<Telegram>(&server)),
        Box::pin(deliveries::all::<Telegram>(&server)),
        Box::pin(answers::an_old_message_works_after_a_restart::<Telegram>()),
        a_press_waits_for_a_server_that_is_down(),
        a_reply_answers(&server, "Yes", CardState::Approved, &[]),
        a_reply_answers(&server, "no", CardState::Denied, &[]),
        a_reply_answers(&server, "edit Pay half", CardState::Revise, &["Pay half"]),
        other_messages_answer_nothing(&server),
        a_link_pairs_one_account(&server),
        a_webhook_takes_the_place_of_polling(&server),
        wrong_settings_are_named(&server),
    );
}

async fn a_press_waits_for_a_server_that_is_down() {
    let mut server = unstarted().flags(&["--unload-after", "0.05s"]).started().await;
    let (acme, telegram) = connected::<Telegram>(&server).await;
    let (card, copy) = asked(&acme, &telegram, "books", &payment(250)).await;
    server.kill();
    telegram.deliver(telegram.pressing("olivia", &copy, "once")).await;
    server.start().await;
    reaches(&acme, &card, CardState::Approved).await;
    eventually("the update to be confirmed", async || telegram.bot().updates.is_empty().then_some(())).await;
}

async fn a_reply_answers(server: &Server, reply: &str, state: CardState, notes: &[&str]) {
    let (acme, telegram) = connected::<Telegram>(server).await;
    let (card, copy) = asked(&acme, &telegram, "books", &payment(250)).await;
    telegram.write("olivia", Some(&copy), reply).await;
    let card = acme.card(&card).await;
    assert_eq!(card.state(), state);
    assert_eq!(card.notes.iter().map(|note| &note.text).collect::<Vec<_>>(), notes);
}

async fn other_messages_answer_nothing(server: &Server) {
    let (acme, telegram) = connected::<Telegram>(server).await;
    let (card, copy) = asked(&acme, &telegram, "books", &payment(250)).await;
    let yes = |change: fn(&mut Value)| {
        let mut update = telegram.typing("olivia", Some(&copy), "yes");
        change(&mut update["message"]);
        update
    };
    let updates = [
        yes(|message| message["chat"] = json!({"id": -7, "type": "group"})),
        yes(|message| message["forward_origin"] = json!({"type": "hidden_user"})),
        yes(|message| message["reply_to_message"]["from"] = message["from"].clone()),
        json!({"edited_message": yes(|_| ())["message"]}),
        json!({"callback_query": {"id": "x", "from": {"id": 1001}, "data": "yes"}}),
    ];
    for update in updates {
        telegram.deliver(update).await;
    }
    telegram.write("olivia", None, "yes").await.shows(&["Nothing was answered"]);
    telegram.write("olivia", Some(&copy), "yes, but half").await.shows(&["To answer"]);
    telegram.write("stranger", Some(&copy), "yes").await.shows(&["Refused"]);
    assert_eq!(acme.card(&card).await.state(), CardState::Pending);

    let (card, short) =
        asked(&acme, &telegram, "inbox", &call("blog.post", json!({"text": "a".repeat(5000)}))).await;
    telegram.write("olivia", Some(&short), "yes").await.shows(&["cannot approve"]);
    assert_eq!(acme.card(&card).await.state(), CardState::Pending);
}

async fn a_link_pairs_one_account(server: &Server) {
    let (acme, telegram) = connected::<Telegram>(server).await;
    acme.patch("routes: {posts: {action: blog, needs: [person:fay]}}").await;
    let printed = acme.json("fay", &["connect", "telegram"]).await;
    let code = text(&printed["pairing_link"]).strip_prefix("https://t.me/acme_sayso_bot?start=").unwrap();
    assert!(code.len() <= 64 && code.chars().all(|letter| letter.is_ascii_alphanumeric()), "{code}");

    telegram.write("stranger", None, "/start").await.shows(&["sayso connect telegram"]);
    telegram.write("stranger", None, &format!("/start {}", "0".repeat(32))).await.shows(&["Refused"]);
    telegram.write("fay", None, &format!("/start {code}")).await.shows(&["paired as fay"]);
    telegram.write("stranger", None, &format!("/start {code}")).await.shows(&["Refused"]);

    let card = acme.ask("inbox", &call("blog.post", json!({}))).await;
    let copy = telegram.copy("fay", &card).await;
    assert!(telegram.press("stranger", &copy, "once").await.starts_with("Refused"));
    assert_eq!(telegram.press("fay", &copy, "once").await, "Approved.");
    assert_eq!(acme.card(&card).await.votes[0].person, "fay");
}

async fn a_webhook_takes_the_place_of_polling(server: &Server) {
    let (acme, telegram) = (newcomer(server).await, Telegram::new().await);
    telegram.connect(&acme, &["--webhook-secret", "FAKE-WEBHOOK-SECRET"]).await;
    let (card, copy) = asked(&acme, &telegram, "books", &payment(250)).await;
    for secret in ["", "FAKE-WEBHOOK-SECRE"] {
        assert_eq!(telegram.call_back(&telegram.pressing("olivia", &copy, "deny"), secret).await, 401);
    }
    assert_eq!(telegram.press("olivia", &copy, "once").await, "Approved.");

    telegram.connect(&acme, &[]).await;
    assert_eq!(telegram.bot().webhook, Value::Null);
    assert_eq!(telegram.press("olivia", &copy, "deny").await, "Denied.");
    reaches(&acme, &card, CardState::Denied).await;
}

async fn wrong_settings_are_named(server: &Server) {
    let (acme, telegram) = (newcomer(server).await, Telegram::new().await);
    telegram.bot().webhook = json!({"url": "https://other.example/hook"});
    let cases =
        [("FAKE/../x", "@BotFather"), ("4242:FAKE-wrong", "valid `bot_token`"), (TOKEN, "another webhook")];
    for (token, cause) in cases {
        let arguments = ["connect", "telegram", "--api-url", &telegram.api_url, "--bot-token", token];
        let output = acme.run("olivia", &arguments).await.exits(1).says(&[cause]);
        assert!(!output.stderr.contains("FAKE"), "{output:?}");
    }
    assert_eq!(telegram.bot().webhook["url"], "https://other.example/hook");
}
