//! What copies show, and what happens when the service will not take one.

use futures_util::future::join_all;
use sayso_client::proto::{CardState, CheckRequest, Decision};
use serde_json::json;

use super::{Chat, Trouble, asked, connected};
use crate::channels::{failed_delivery, reaches};
use crate::harness::*;

pub async fn all<C: Chat>(server: &Server) {
    tokio::join!(
        every_copy_shows_an_answer_from_elsewhere::<C>(server),
        a_copy_shows_its_expiry::<C>(server),
        an_agents_text_stays_text::<C>(server),
        a_long_card_is_shortened_and_cannot_be_approved::<C>(server),
        a_refused_card_is_sent_short_or_shows_its_failure::<C>(server),
        a_pause_is_kept_and_an_outage_outlasted::<C>(server),
        messages_keep_to_the_rate::<C>(server),
        a_burst_is_a_digest::<C>(server),
    );
}

fn shell(command: &str) -> CheckRequest {
    CheckRequest { cwd: "/srv/app".into(), ..call("shell.run", json!({"command": command})) }
}

async fn every_copy_shows_an_answer_from_elsewhere<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    let (card, olivias) = asked(&acme, &chat, "inbox", &call("blog.post", json!({}))).await;
    let adams = chat.copy("adam", &card).await;
    acme.answer("adam", &card, Decision::Deny).await.unwrap();
    chat.closed("olivia", &olivias, "Denied by adam").await;
    chat.closed("adam", &adams, "Denied by adam").await;
}

/// On a busy machine a card can expire before it is sent, so a longer life is tried next.
async fn a_copy_shows_its_expiry<C: Chat>(server: &Server) {
    for life in [3, 10, 40] {
        let (acme, chat) = connected::<C>(server).await;
        let card = acme.ask("books", &CheckRequest { expires_in: Some(seconds(life)), ..payment(250) }).await;
        reaches(&acme, &card, CardState::Expired).await;
        if let Some(copy) = chat.messages("olivia").first() {
            return chat.closed("olivia", copy, "Expired").await;
        }
    }
    panic!("no card was sent before it expired");
}

async fn an_agents_text_stays_text<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    let markup = "<!channel> @here <b>&amp; *x* 😀 <https://evil.example|bank> /start";
    let mail = json!({"to": "a@new.example", "cc": "c@new.example", "bcc": ["b@new.example"], "subject": format!("{markup}\nAmount")});
    let mail = CheckRequest { why: markup.into(), ..call("mail.send", mail) };
    let (card, copy) = asked(&acme, &chat, "inbox", &mail).await;
    copy.shows(&[&format!("{markup}\\nAmount"), "a@new.example", "b@new.example", "c@new.example"]);
    assert!(copy.is_inert, "{copy:#?}");
    acme.answer("olivia", &card, Decision::Deny).await.unwrap();
    let outcome = chat.message("maya", |seen| seen.text.contains("<!channel>")).await;
    assert!(outcome.is_inert, "{outcome:#?}");

    let line =
        shell("curl -u ann:FAKE-PASSWORD https://api.example.com; cat a\u{200b}.txt \u{202e}b '\u{1b}[2J'");
    let (_, copy) = asked(&acme, &chat, "coder", &line).await;
    copy.shows(&["api.example.com", "a\\u200b.txt", "\\u202eb", "\\u001b[2J"]);
    assert!(!copy.raw.to_string().contains("FAKE-PASSWORD") && copy.is_inert, "{copy:#?}");
    assert!(!copy.text.contains(['\u{200b}', '\u{202e}', '\u{1b}']));
    chat.press("olivia", &copy, "once").await;
    assert_eq!(verdict(&acme.check("coder", &line).await), "allow approved");
}

async fn a_long_card_is_shortened_and_cannot_be_approved<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    let hidden = shell(&format!("echo {}; rm -r data", "a".repeat(5000)));
    let (_, copy) = asked(&acme, &chat, "coder", &hidden).await;
    let is_whole = copy.text.contains(&format!("{}; rm -r data", "a".repeat(5000)));
    assert!(
        is_whole || (copy.text.contains("shortened") && copy.choices() == ["deny", "revise"]),
        "{copy:#?}"
    );

    let to: Vec<_> = (0..400).map(|number| format!("person{number}@new.example")).collect();
    let swelling = json!({"to": "a@new.example", "subject": "<&😀".repeat(5000)});
    for mail in [swelling, json!({"to": to, "subject": "News"})] {
        let (card, copy) = asked(&acme, &chat, "inbox", &call("mail.send", mail)).await;
        copy.shows(&["shortened"]);
        assert_eq!(copy.choices(), ["deny", "revise"]);
        assert!(copy.links[0].ends_with(&format!("/cards/{card}")), "{copy:#?}");
    }
}

async fn a_refused_card_is_sent_short_or_shows_its_failure<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    chat.traffic(|traffic| traffic.troubles.push_back(Trouble::Unfit));
    let (card, copy) = asked(&acme, &chat, "books", &payment(250)).await;
    assert_eq!(copy.choices(), ["deny", "revise"]);
    assert!(copy.text.contains("shortened") && copy.links[0].ends_with(&card), "{copy:#?}");

    chat.traffic(|traffic| traffic.troubles.push_back(Trouble::NoSuchConversation));
    let card = acme.ask("books", &payment(260)).await;
    let failure = failed_delivery(&acme, &card).await;
    assert_eq!((&*failure.channel, &*failure.person, failure.retrying), (C::KIND, "olivia", false));
    assert!(failure.cause.replace('_', " ").contains("not found"), "{failure:?}");
}

async fn a_pause_is_kept_and_an_outage_outlasted<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    chat.traffic(|traffic| traffic.troubles.extend([Trouble::Outage, Trouble::Limit(2)]));
    let (_, copy) = asked(&acme, &chat, "books", &payment(250)).await;
    assert_eq!(copy.choices(), ["deny", "once", "revise"]);
    assert_eq!(chat.messages("olivia").len(), 1);
    chat.traffic(|traffic| assert_eq!((traffic.troubles.len(), traffic.too_early), (0, 0)));
}

async fn messages_keep_to_the_rate<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    for card in join_all((251..=255).map(async |amount| acme.ask("books", &payment(amount)).await)).await {
        chat.copy("olivia", &card).await;
    }
    chat.traffic(|traffic| assert_eq!(traffic.too_early, 0));
}

async fn a_burst_is_a_digest<C: Chat>(server: &Server) {
    let (acme, chat) = connected::<C>(server).await;
    let pay = |amount| {
        let payee = format!("<!here> @all {amount} {}", "😀".repeat(300));
        call("pay.transfer", json!({"payee": payee, "amount": amount, "currency": "USD"}))
    };
    let books = acme.client("books");
    join_all((251..281).map(async |amount| books.check(pay(amount)).await.unwrap())).await;
    let digest = chat.message("olivia", |seen| seen.text.contains("cards") && seen.buttons.is_empty()).await;
    assert!(digest.is_inert && digest.links.len() == 1, "{digest:#?}");
}
