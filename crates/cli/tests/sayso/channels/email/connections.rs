//! Setting the channel up, and servers that fail.

use serde_json::json;

use super::super::{company, failed_delivery};
use super::*;

#[tokio::test]
async fn connecting_names_what_is_wrong_and_shows_no_password() {
    let office = Office::open(Tls::OnRequest).await;
    let acme = office.with(company(&office.server, "acme").await, "acme");
    let host = &office.mail.host;
    let cases = [
        ("--from", "sayso".to_owned(), "not a mail address"),
        ("--password", "FAKE-wrong".into(), "log in to SMTP"),
        ("--imap-password", "FAKE-wrong".into(), ": [AUTHENTICATIONFAILED] Authentication failed"),
        ("--imap-folder", "Approvals".into(), "open the folder Approvals"),
        ("--password", String::new(), "`password`"),
        ("--smtp-url", format!("smtp://sayso:FAKE-wrong@{host}:{SMTP}"), "`user` and `password`"),
        ("--smtp-url", format!("smtps://{host}:{SMTP}"), "reach SMTP"),
        ("--smtp-url", format!("smtp://{host}:{SMTP}?tls=off"), "STARTTLS"),
    ];
    for (flag, value, cause) in cases {
        let output = acme.connect(&[(flag, &value)]).await.exits(1).says(&[cause]);
        assert!(!output.stderr.contains("FAKE"), "{output:?}");
    }
    assert!(acme.json("olivia", &["channel", "list"]).await["channels"][0].is_null());

    acme.connect(&[]).await.exits(0);
    assert!(!acme.json("olivia", &["channel", "list"]).await.to_string().contains(PASSWORD));
    acme.run("olivia", &["channel", "test", "email"]).await.exits(0);
    assert_eq!(acme.sent("olivia").await.len(), 1);

    acme.connect(&[("--imap-url", "")]).await.exits(0).says(&["not read"]);
    let (_, card) = acme.ask(&payment(250)).await;
    assert!(!card.says(&["answer this card in the console"]).html.contains("mailto:"));
}

#[tokio::test]
async fn a_server_that_is_private_or_has_an_unknown_certificate_is_refused() {
    let mail = MailServers::start(Tls::OnRequest).await;
    let (host, [smtp, imap]) = (mail.host.clone(), mail.urls());
    let mut office = Office { mail, server: Server::new().started().await };
    let tenant = company(&office.server, "acme").await;
    let refused = async |office: &Office, changes: &[(&str, &str)], cause: &str| {
        office.with(tenant.clone(), "acme").connect(changes).await.exits(1).says(&[cause]);
    };
    refused(&office, &[], "is not a public address").await;
    refused(&office, &[("--smtp-url", &format!("{smtp}?tls=off"))], "must be reached over TLS").await;
    refused(&office, &[("--imap-url", &format!("{imap}?tls=off"))], "must be reached over TLS").await;

    office.server.flags.extend(["--allow-destination".into(), format!("{host}:{SMTP}")]);
    office.server.restart().await;
    refused(&office, &[], "certificate").await;

    office.server.variables.push(("SSL_CERT_FILE".into(), office.mail.authority().display().to_string()));
    office.server.restart().await;
    refused(&office, &[], "is not a public address").await;
    office.with(tenant.clone(), "acme").connect(&[("--imap-url", "")]).await.exits(0);
}

#[tokio::test]
async fn tls_is_left_out_only_when_asked_and_a_mailbox_without_idle_is_polled() {
    let office = Office::open(Tls::Off).await;
    let acme = office.company("acme").await;
    for (flag, url) in ["--smtp-url", "--imap-url"].into_iter().zip(office.mail.urls()) {
        acme.connect(&[(flag, url.trim_end_matches("?tls=off"))]).await.exits(1).says(&["cannot start TLS"]);
    }
    acme.patch(&json!({"people": {"adam": {"email": "adam@unknown.example"}}}).to_string()).await;
    let (id, card) = acme.ask(&payment(30)).await;
    let failed = failed_delivery(&acme, &id).await;
    assert!(failed.person == "adam" && failed.cause.contains("550") && !failed.retrying, "{failed:?}");
    acme.receive(card.reply("no"));
    assert_eq!(acme.answered(&id).await.state(), CardState::Denied);
}

#[tokio::test]
async fn outages_and_crashes_lose_no_mail_and_no_reply_counts_twice() {
    let mut office = Office::open(Tls::FromTheStart).await;
    let tenant = office.company("acme").await.tenant;
    office.mail.mailpit = None;
    let id = tenant.ask("books", &payment(250)).await;
    assert!(failed_delivery(&tenant, &id).await.retrying);
    office.server.kill();
    office.mail.start_mailpit().await;
    office.server.start().await;
    let card = office.with(tenant.clone(), "acme").mail("olivia", &id).await;

    office.server.kill();
    office.mail.dovecot = None;
    office.mail.deliver("acme", card.reply("no"));
    office.server.start().await;
    office.mail.start_dovecot().await;
    let acme = office.with(tenant, "acme");
    assert_eq!(acme.answered(&id).await.state(), CardState::Denied);
    eventually("the flag", async || (office.mail.flags("acme") == ["RS"]).then_some(())).await;

    // Connecting again forgets how far the mailbox was read. The old "no" must not deny the card again.
    acme.run("olivia", &["reopen", &id]).await.exits(0);
    let is_new =
        |mail: &Mail| mail.token() == card.token() && mail.header("Message-ID") != card.header("Message-ID");
    eventually("a new copy", async || acme.sent("olivia").await.into_iter().find(is_new)).await;
    acme.connect(&[]).await.exits(0);
    acme.is_unanswered(&id, &card).await;
}
