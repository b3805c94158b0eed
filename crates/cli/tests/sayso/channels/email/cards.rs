//! What a mail shows of a card.

use futures_util::future::join_all;
use serde_json::json;

use super::*;

fn shell(command: &str) -> CheckRequest {
    CheckRequest { cwd: "/srv/app".into(), ..call("shell.run", json!({"command": command})) }
}

#[tokio::test]
async fn a_password_is_masked_and_invisible_characters_are_escapes() {
    let office = Office::open(Tls::OnRequest).await;
    let acme = office.company("acme").await;
    let curl = shell("curl -u ann:FAKE-PASSWORD https://api.example.com");
    let (id, card) = acme.ask_as("coder", &curl).await;
    assert!(card.text.contains("api.example.com") && card.html.contains("api.example.com"));
    acme.receive(card.reply("yes"));
    acme.answered(&id).await;
    assert_eq!(verdict(&acme.check("coder", &curl).await), "allow approved");
    for mail in [card, acme.mail("olivia", "no longer waits").await] {
        assert!(![mail.header("Subject"), mail.text, mail.html].concat().contains("FAKE-PASSWORD"));
    }

    let (_, card) = acme.ask_as("coder", &shell("cat a\u{200b}.txt b\u{202e} c\u{1b}[2J")).await;
    assert!(!card.header("Subject").contains(['\u{200b}', '\u{202e}', '\u{1b}']));
    for part in [&card.text, &card.html] {
        assert!(!part.contains(['\u{200b}', '\u{202e}', '\u{1b}']), "{part}");
        assert!([r"\u200b", r"\u202e", r"\u001b"].iter().all(|escape| part.contains(escape)), "{part}");
    }
}

#[tokio::test]
async fn an_agents_text_stays_text_every_recipient_is_listed_and_no_link_answers() {
    let office = Office::open(Tls::OnRequest).await;
    let acme = office.company("acme").await;
    let args = json!({
        "to": "lily@partner.example",
        "cc": ["bo@new.example"],
        "bcc": "cy@hidden.example",
        "subject": "Hi\r\nBcc: eve@acme.example =?utf-8?Q?=E2=80=AE?= <script>",
        "body": "</pre><img src=x><a href=\"http://127.0.0.1:1/\">Approve</a>\r\n.\r\nQUIT\r\n",
    });
    let (id, card) = acme.ask_as("inbox", &call("mail.send", args)).await;
    let card = card.says(&["lily@partner.example", "bo@new.example", "cy@hidden.example", "QUIT"]);
    assert!(
        card.header("Subject").contains(r"Hi\r\nBcc: eve@acme.example = ?utf-8?Q?=E2=80=AE?= <script>"),
        "{}",
        card.raw
    );
    assert_eq!(["To", "Cc", "Bcc"].map(|name| card.header(name)), ["olivia@acme.example", "", ""]);
    assert!(
        card.html.contains("&lt;script&gt;") && !card.html.contains("<script") && !card.html.contains("<img")
    );

    // As a mail scanner does.
    let links = card.html.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
    let links: Vec<_> = links.filter(|link| !link.starts_with("mailto:")).collect();
    assert!(
        matches!(links[..], [link] if link.starts_with(&acme.url) && !link.contains(card.token())),
        "{links:?}"
    );
    run(command("curl").args(["--silent", "--location", "--noproxy", "*", links[0]])).await.exits(0);
    acme.is_unanswered(&id, &card).await;
}

#[tokio::test]
async fn only_a_mail_that_shows_the_whole_call_approves() {
    let office = Office::open(Tls::OnRequest).await;
    let acme = office.company("acme").await;
    let (_, whole) = acme.ask_as("coder", &shell(&format!("echo {}; rm -r data", "a".repeat(5_000)))).await;
    assert!(whole.says(&[&"a".repeat(5_000), "rm -r data", "reply yes"]).html.contains("body=yes"));

    // It is too long only as HTML.
    let (id, cut) = acme.ask_as("coder", &shell(&format!("echo '{}'; rm -r data", "&".repeat(14_000)))).await;
    let cut = cut.says(&["shortened", "cannot approve", &acme.url]);
    assert!(!cut.html.contains("body=yes") && cut.html.contains("body=no"));
    acme.receive(cut.reply("yes"));
    acme.mail("olivia", "did not count").await.says(&["console"]);
    acme.receive(cut.reply("yes").replace(".1.n.", ".1.a."));
    acme.is_unanswered(&id, &cut).await;
}

#[tokio::test]
async fn a_burst_becomes_a_digest_that_answers_nothing() {
    let office = Office::open(Tls::OnRequest).await;
    let acme = office.company("acme").await;
    let (id, card) = acme.ask(&payment(250)).await;
    join_all((300..330).map(async |amount| acme.tenant.ask("books", &payment(amount)).await)).await;
    let digest = acme.mail("olivia", "summary").await.says(&["Paper & Ink", &acme.url]);
    acme.receive(digest.reply("yes"));
    acme.is_unanswered(&id, &card).await;
}
