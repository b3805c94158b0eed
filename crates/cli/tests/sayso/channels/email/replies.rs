//! Which replies count.

use sayso_client::proto::{AnswerRequest, Decision};
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_yes_approves_as_that_person_and_every_copy_is_followed_up() {
    let office = Office::open(Tls::OnRequest).await;
    let acme = office.company("acme").await;
    let (id, card) = acme.ask(&payment(30)).await;
    let adams = acme.mail("adam", &id).await.says(&["reply yes, no", "Paper & Ink", "books", "finn"]);
    assert_eq!(card.header("Auto-Submitted"), "auto-generated");
    assert_ne!(card.token(), adams.token());

    acme.receive(
        card.reply("yes").replace("From: olivia@acme", "From: \"Ortiz, Olivia\" <Olivia@ACME").replacen(
            ".example\n",
            ".example>\n",
            1,
        ),
    );
    assert_eq!(acme.answered(&id).await.votes[0].person, "olivia");
    let follow_up = acme.mail("adam", "no longer waits").await.says(&["Approved"]);
    assert_eq!(follow_up.header("In-Reply-To"), adams.header("Message-ID"));
    assert_eq!(follow_up.header("Subject"), format!("Re: {}", adams.header("Subject")));
    assert!(!follow_up.html.contains("mailto:"));
    let outcome = acme.mail("finn", "Sayso:").await;

    // Until it is claimed, an approved card can be sent back, but not by thanks for the news.
    acme.receive(follow_up.reply("Thanks"));
    acme.receive(outcome.reply("Thanks"));
    acme.receive(adams.reply(""));
    let refusal = acme.mail("adam", "did not count").await.says(&["first line"]);
    assert!(refusal.header("In-Reply-To").ends_with("@mail.example>"));
    assert_eq!(verdict(&acme.check("books", &payment(30)).await), "allow approved");
    acme.receive(card.reply("no"));
    acme.mail("olivia", "did not count").await.says(&["Refused"]);
    assert_eq!(acme.card(&id).await.state(), CardState::Claimed);
}

#[tokio::test]
async fn automatic_mail_and_quoted_text_never_answer() {
    let office = Office::open(Tls::OnRequest).await;
    let acme = office.company("acme").await;
    let (id, card) = acme.ask(&CheckRequest { why: "yes".into(), ..payment(250) }).await;
    let (yes, headers) = (card.reply("yes"), card.reply_headers());
    let automatic = [
        "Auto-Submitted: auto-replied",
        "Auto-Submitted: no\nauto-submitted: Auto-Generated (rule)",
        "Precedence: bulk",
        "X-Autoreply: yes",
        "X-MS-Exchange-Inbox-Rules-Loop: olivia@acme.example",
        "Return-Path: <>",
        "Authentication-Results: mx.acme.example; spf=fail;\n dmarc=fail header.from=acme.example",
    ];
    let parts = |kind, second| {
        format!(
            "{headers}Content-Type: multipart/{kind}; boundary=b\n\n--b\n\nyes\n--b\nContent-Type: {second}\n\n{{}}\n--b--\n"
        )
    };
    let ignored = automatic.map(|header| format!("{header}\n{yes}")).into_iter().chain([
        yes.replace("Subject: Re:", "Subject: =?utf-8?Q?R=C3=A9ponse_automatique?= :"),
        parts("report; report-type=delivery-status", "message/delivery-status"),
        parts("alternative", "text/vnd.google.email-reaction+json"),
        // As when Sayso sends from the approver's own mailbox.
        card.raw.replace(&acme.address(), "olivia@acme.example"),
        format!("From: olivia@acme.example\nSubject: Re: {} {id}\n\nyes\n", card.header("Subject")),
        "\u{0}not mail".into(),
    ]);
    let count = ignored.inspect(|mail| acme.receive(mail)).count();
    acme.receive(format!("{headers}\n> yes\n"));
    acme.receive(format!("{headers}Content-Type: text/html\n\n<blockquote><div>yes</div></blockquote>"));
    acme.receive(format!("{headers}Content-Type: message/rfc822\n\n{yes}"));
    acme.is_unanswered(&id, &card).await;

    // Mail that is no reply is left unread.
    let flags = [vec![""; count], vec!["RS"; 4]].concat();
    eventually("the flags", async || (office.mail.flags("acme") == flags).then_some(())).await;
    let refusals = acme.sent("olivia").await.into_iter().filter(|mail| mail.text.contains("did not count"));
    assert_eq!(refusals.count(), 3);
}

#[tokio::test]
async fn a_token_works_only_for_its_card_its_tenant_and_its_address() {
    let office = Office::open(Tls::OnRequest).await;
    let (acme, other) = tokio::join!(office.company("acme"), office.company("other"));
    let (id, card) = acme.ask(&payment(30)).await;
    let (second, _) = acme.ask(&payment(31)).await;
    let (others_id, others) = other.ask(&payment(30)).await;
    let (yes, token) = (card.reply("yes"), card.token());
    for from in ["eve@acme.example", "\"olivia@acme.example\" <eve@acme.example>", "adam@acme.example"] {
        acme.receive(yes.replace("From: olivia@acme.example", &format!("From: {from}")));
    }
    let guessed = format!("{}{}", &token[..token.len() - 1], if token.ends_with('0') { '1' } else { '0' });
    acme.receive(yes.replace(token, &guessed));
    acme.receive(yes.replace(&id, &second));
    acme.receive(others.reply("yes"));
    acme.is_unanswered(&id, &card).await;

    assert_eq!(acme.card(&second).await.state(), CardState::Pending);
    assert_eq!(other.card(&others_id).await.state(), CardState::Pending);
    let refused = acme.events("access_refused").await;
    assert_eq!(refused.iter().filter(|event| event["channel"] == "email").count(), 5, "{refused:#?}");
    assert!(acme.sent("eve").await.is_empty());
}

#[tokio::test]
async fn an_edit_is_mailed_in_the_thread_and_the_old_token_is_stale() {
    let office = Office::open(Tls::OnRequest).await;
    let acme = office.company("acme").await;
    let (id, first) = acme.ask(&CheckRequest { editable: true, ..payment(30) }).await;
    let edit = AnswerRequest { args_json: payment(275).args_json, ..answer(&id, Decision::Approve) };
    acme.client("adam").answer(edit).await.unwrap();
    let second = acme.mail("olivia", &format!("{id}.2.")).await.says(&["275"]);
    assert_eq!(second.header("In-Reply-To"), first.header("Message-ID"));

    acme.receive(first.reply("yes"));
    acme.mail("olivia", "did not count").await.says(&["version 2"]);
    assert_eq!(acme.card(&id).await.state(), CardState::Pending);
    // A relay has replaced the id, so the token is found in the quoted text.
    acme.receive(second.reply("yes").replace(&second.header("Message-ID"), "<0100abc@relay.example>"));
    assert_eq!(acme.answered(&id).await.state(), CardState::Approved);
}

#[tokio::test]
async fn a_note_goes_below_the_yes_and_a_button_drafts_a_reply_that_counts() {
    let office = Office::open(Tls::OnRequest).await;
    let acme = office.company("acme").await;
    let route = json!({"action": "blog.post", "needs": ["owner"], "note_required": true});
    acme.patch(&json!({"routes": {"posts": route}}).to_string()).await;
    let (id, card) = acme.ask_as("inbox", &call("blog.post", json!({}))).await;
    let button = format!("mailto:{}?subject={}&amp;body=yes\"", acme.address(), card.token());
    assert!(card.html.contains(&button), "{}", card.html);
    let draft = format!("From: olivia@acme.example\nAuto-Submitted: no\nSubject: {}\n\nyes\n", card.token());

    acme.receive(&draft);
    let refusal = acme.mail("olivia", "did not count").await.says(&["note"]);
    assert!(!refusal.raw.contains(card.token()));
    acme.receive(draft + "Legal has read it.\n");
    let approved = acme.answered(&id).await;
    assert_eq!((approved.state(), notes(&approved)), (CardState::Approved, "Legal has read it.".into()));
}

/// A life that a busy machine lets run out is tried again, longer.
#[tokio::test]
async fn a_reminder_can_be_answered() {
    let office = Office::open(Tls::OnRequest).await;
    for life in [5, 20, 80] {
        let acme = office.company(&format!("acme-{life}")).await;
        let urgent = CheckRequest { priority: true, expires_in: Some(seconds(life)), ..payment(250) };
        let id = acme.tenant.ask("books", &urgent).await;
        let sent = eventually("a reminder", async || {
            let is_over = acme.card(&id).await.state() == CardState::Expired;
            Some(acme.sent("olivia").await).filter(|sent| sent.len() > 1 || is_over)
        });
        let [card, reminder, ..] = &sent.await[..] else { continue };
        assert_eq!(reminder.header("In-Reply-To"), card.header("Message-ID"));
        acme.receive(reminder.reply("yes"));
        if acme.answered(&id).await.state() == CardState::Approved {
            return;
        }
    }
    panic!("no reply to a reminder counted");
}

#[tokio::test]
async fn an_expiry_is_mailed_in_the_thread_and_a_late_yes_is_refused() {
    let office = Office::open(Tls::OnRequest).await;
    for life in [1, 5, 30] {
        let acme = office.company(&format!("acme-{life}")).await;
        let id =
            acme.tenant.ask("books", &CheckRequest { expires_in: Some(seconds(life)), ..payment(250) }).await;
        acme.answered(&id).await;
        let [card, ..] = &acme.sent("olivia").await[..] else { continue };
        let follow_up = acme.mail("olivia", "no longer waits").await.says(&["Expired"]);
        assert_eq!(follow_up.header("In-Reply-To"), card.header("Message-ID"));
        acme.receive(card.reply("yes"));
        acme.mail("olivia", "did not count").await.says(&["expired"]);
        assert_eq!(acme.card(&id).await.state(), CardState::Expired);
        return;
    }
    panic!("no card was mailed before it expired");
}
