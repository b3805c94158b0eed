//! Credentials are never kept, and what is erased is gone.

use std::fs;

use futures_util::future::join_all;
use sayso_client::Code;
use sayso_client::proto::*;
use serde_json::json;

use crate::harness::{Tenant, *};

/// A word that occurs nowhere else, and that does not compress.
fn word() -> String {
    (0..36).map(|_| char::from(rand::RngExt::sample(&mut rand::rng(), rand::distr::Alphanumeric))).collect()
}

/// Whether a third of the word is in a file of the server's home. Compression could split the whole.
fn is_on_disk(server: &Server, word: &str) -> bool {
    let files = fs::read_dir(server.home()).unwrap().filter_map(|entry| fs::read(entry.unwrap().path()).ok());
    let texts: Vec<_> = files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    [0, 12, 24].iter().any(|&at| texts.iter().any(|text| text.contains(&word[at..at + 12])))
}

/// All that the owner can read of the log and of these cards.
async fn readable(tenant: &Tenant, cards: &[&str]) -> String {
    let lists = [
        &["audit", "export"][..],
        &["activity"],
        &["activity", "--csv"],
        &["inbox", "--all", "--json"],
        &["grant", "list"],
    ];
    let each = cards
        .iter()
        .flat_map(|card| [vec!["show", card], vec!["show", card, "--json"], vec!["audit", "receipt", card]]);
    let mut text = String::new();
    for arguments in lists.map(<[_]>::to_vec).into_iter().chain(each) {
        text += &tenant.run("olivia", &arguments).await.exits(0).stdout;
    }
    text
}

#[tokio::test]
async fn a_planted_token_is_kept_nowhere_and_its_claim_still_matches() {
    let (mut server, acme) = Server::new().flags(&["--log", "debug"]).with_acme().await;
    acme.patch("connectors: {blog: {actions: {post: {redact: $.pin}}}}").await;
    let (secret, control) = (word(), word());
    let token = format!("ghp_{secret}");
    let mut watcher = Process::spawn(&mut acme.command("olivia", &["inbox", "--watch", "--json"]));
    let mut said = String::new();
    let mut sayso = async |who: &str, arguments: &[&str], code| {
        let output = acme.run(who, arguments).await.exits(code);
        said.extend([output.stdout.as_str(), &output.stderr]);
        output
    };

    let post = json!({"pin": secret, "password": secret, "deep": [{"text": format!("use {token} now")}], token.clone(): 1, "title": control});
    let line = format!(
        "curl -u ann:{secret} https://api.example.com -H 'Authorization: Bearer {secret}'; T={token} make"
    );
    let (why, metadata) = (format!("with {token}"), format!("api_key={secret}"));
    let mut cards = Vec::new();
    for (action, args) in [("blog.post", post), ("shell.run", json!({"command": line}))] {
        let (args, another) = (args.to_string(), args.to_string().replace(&secret, &word()));
        let context = [
            "--task",
            &token,
            "--why",
            &why,
            "--metadata",
            &metadata,
            "--batch",
            &token,
            "--project",
            &token,
        ];
        let check = |args| {
            [&["call", action, "--args", args, "--id", action, "--attempt", "a", "--no-wait", "--json"][..], &context].concat()
        };
        sayso("inbox", &["explain", action, "--args", &args, "--json"], 0).await;
        let card = sayso("inbox", &check(&args), 4).await.json()["card"].as_str().unwrap().to_owned();
        watcher.line(|item| item["card"] == card).await;
        sayso("olivia", &["approve", &card, "--note", &why], 0).await;
        server.restart().await;
        sayso("inbox", &check(&another), 4).await;
        sayso("inbox", &check(&args), 0).await;
        sayso("inbox", &["report", action, "--attempt", "a", "--outcome", "succeeded", "--result", &why], 0)
            .await;
        watcher.line(|item| item["card"] == card && item["state"] == "succeeded").await;
        cards.push(card);
    }
    let unasked = json!({"text": token}).to_string();
    sayso(
        "inbox",
        &["call", "tasks.comment", "--args", &unasked, "--id", "c", "--attempt", "a", "--task", &token],
        0,
    )
    .await;
    sayso("inbox", &["report", "c", "--attempt", "a", "--outcome", "succeeded", "--result", &why], 0).await;
    sayso(
        "inbox",
        &["call", "tasks.comment", "--args", &unasked, "--id", "c", "--task", &token, "--json"],
        3,
    )
    .await;
    sayso("inbox", &["call", "tasks.comment", "--args", &format!(r#"{{"{token}": 1, "{token}": 2}}"#)], 1)
        .await;

    said += &readable(&acme, &[&cards[0], &cards[1]]).await;
    assert!(said.contains("api.example.com") && said.contains(&control));
    assert!(is_on_disk(&server, &control) && !is_on_disk(&server, &secret));
    said += &format!("{:?}{:?}", watcher.output(), server.stop().await);
    assert!(is_on_disk(&server, &control) && !is_on_disk(&server, &secret));
    for secret in [&secret, acme.key("inbox"), acme.key("olivia")] {
        assert_eq!(said.lines().find(|line| line.contains(secret)), None);
    }
    assert!(!is_on_disk(&server, &format!("{:_<36}", acme.key("inbox").rsplit_once('_').unwrap().1)));
}

/// Puts the word in a card's arguments, context, note and result, and in a call that needs no card.
async fn plant(tenant: &Tenant, agent: &str, word: &str, with_plain_call: bool) -> String {
    let client = tenant.client(agent);
    let send = call("mail.send", json!({"to": format!("{word}@new.example"), "subject": word}));
    let send = CheckRequest { why: word.into(), metadata: [("m".into(), word.into())].into(), ..send };
    let card = tenant.ask(agent, &send).await;
    tenant.run("adam", &["approve", &card, "--note", word]).await.exits(0);
    for call in
        [send].into_iter().chain(with_plain_call.then(|| call("tasks.comment", json!({"text": word}))))
    {
        let ran = async |_| sayso_client::Ran { value: (), outcome: Outcome::Succeeded, result: word.into() };
        let guarded = client.guard(call, |_| panic!("it asks again"), ran).await.unwrap();
        assert!(matches!(guarded, sayso_client::Guarded::Ran { reported: Ok(()), .. }));
    }
    card
}

async fn erased_words_are_gone_and_proofs_still_hold(server: Server, has_files: bool) {
    let (mut server, acme) = server.with_acme().await;
    let [of_card, of_person, kept] = [(); 3].map(|()| word());
    let cards = [
        plant(&acme, "books", &of_card, false).await,
        plant(&acme, "inbox", &of_person, true).await,
        plant(&acme, "books", &kept, true).await,
    ];
    server.restart().await;
    let open = acme.ask("inbox", &call("blog.post", json!({"title": of_person}))).await;
    acme.patch("routes: {two: {action: blog, agent: books, needs: [person:maya, admin]}}").await;
    let noted = acme.ask("books", &call("blog.post", json!({}))).await;
    acme.run("maya", &["approve", &noted, "--note", &of_person]).await.exits(0);
    acme.write("saved", acme.run("vic", &["audit", "checkpoint"]).await.stdout);
    assert!(!has_files || is_on_disk(&server, &of_card) && is_on_disk(&server, &of_person));

    acme.run("olivia", &["audit", "erase", "--person", "maia"]).await.exits(1).says(&["not_found"]);
    let by_card =
        acme.json("olivia", &["audit", "erase", "--card", &cards[0]]).await["events"].as_u64().unwrap();
    let by_person =
        acme.json("olivia", &["audit", "erase", "--person", "maya"]).await["events"].as_u64().unwrap();
    for _ in 0..2 {
        assert!(!is_on_disk(&server, &of_card) && !is_on_disk(&server, &of_person));
        let text = readable(&acme, &[&cards[0], &cards[1], &open, &noted]).await;
        assert!(text.contains(&kept) && !text.contains(&of_card) && !text.contains(&of_person));
        server.restart().await;
    }
    assert_eq!(acme.verified().await["erased"], by_card + by_person);
    acme.run("vic", &["audit", "verify", "export", "--key", "key", "--checkpoint", "saved"]).await.exits(0);
    acme.write("receipt", acme.run("vic", &["audit", "receipt", &cards[0]]).await.stdout);
    acme.run("vic", &["audit", "verify", "receipt", "--key", "key"]).await.exits(0).says(&["adam", "Erased"]);
    assert_eq!(acme.events("erased").await.len(), 2);
    assert_eq!(fields(&acme.json("vic", &["show", &open]).await, "state erased"), json!(["cancelled", true]));
    assert_eq!(acme.card(&noted).await.state(), CardState::Pending);
    assert_eq!(acme.json("vic", &["activity", "--to", &format!("{of_card}@new.example")]).await, json!([]));
}

#[tokio::test]
async fn erasing_on_sqlite() {
    erased_words_are_gone_and_proofs_still_hold(Server::new(), true).await;
}

#[tokio::test]
async fn erasing_on_postgres() {
    erased_words_are_gone_and_proofs_still_hold(Server::on_postgres().await, false).await;
}

#[tokio::test]
async fn retention_erases_old_words_with_no_traffic_and_spares_open_cards() {
    let (mut server, acme) = Server::new().flags(&["--unload-after", "0.05s"]).with_acme().await;
    let (old, waiting) = (word(), word());
    let card = plant(&acme, "inbox", &old, true).await;
    let post = call("blog.post", json!({"title": waiting}));
    let open = acme.ask("inbox", &post).await;
    assert!(is_on_disk(&server, &old));
    acme.patch("retention: 1s").await;
    server.restart().await;
    eventually("the old words to go", async || (!is_on_disk(&server, &old)).then_some(())).await;
    eventually("the card to say so", async || acme.card(&card).await.erased.then_some(())).await;
    assert_eq!(acme.events("erased").await[0]["cause"], "retention");
    acme.verified().await;

    acme.run("adam", &["show", &open]).await.says(&[&waiting]);
    acme.run("adam", &["approve", &open]).await.exits(0);
    assert_eq!(verdict(&acme.check("inbox", &post).await), "allow approved");
    eventually("the claimed card's words to go", async || (!is_on_disk(&server, &waiting)).then_some(()))
        .await;
}

async fn a_deleted_tenant_is_gone(server: Server) {
    let (mut server, acme) = server.with_acme().await;
    let (other, theirs) = (server.tenant("other", ACME).await, word());
    let kept = other.ask("books", &payment(250)).await;
    plant(&acme, "inbox", &theirs, true).await;
    let books = acme.client("books");
    let busy = async |_| {
        for _ in 0..100_000 {
            books.check(call("crm.get", json!({"name": theirs}))).await?;
        }
        Ok(())
    };
    let mut delete = server.command(&["tenant", "delete", "acme"]);
    let (ended, deleted) = tokio::join!(join_all((0..4).map(busy)), run(&mut delete));
    deleted.exits(0);
    ended.into_iter().for_each(|ended| assert_eq!(refusal(ended).0, Code::Unauthenticated));
    assert!(!is_on_disk(&server, &theirs));

    server.restart().await;
    run(&mut delete).await.exits(1).says(&["no tenant"]);
    let again = server.tenant("acme", ACME).await;
    assert_eq!(refusal(acme.client("olivia").get_caller().await).0, Code::Unauthenticated);
    assert_eq!(again.json("olivia", &["inbox", "--all"]).await, json!([]));
    assert_eq!(other.card(&kept).await.state(), CardState::Pending);
}

#[tokio::test]
async fn a_deleted_tenant_is_gone_from_sqlite() {
    a_deleted_tenant_is_gone(Server::new()).await;
}

#[tokio::test]
async fn a_deleted_tenant_is_gone_from_postgres() {
    a_deleted_tenant_is_gone(Server::on_postgres().await).await;
}
