//! Nothing acknowledged is lost, and a store that cannot be served safely is declined.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use sayso_client::proto::{CheckRequest, Decision, Verdict};
use sayso_client::{Client, Code};
use serde_json::json;
use sqlx::{Connection, PgConnection, SqliteConnection};

use crate::harness::*;

/// An event's kind, and its card or else its id.
type Acknowledged = (String, String);

/// Has one call allowed and one card answered, noting all that the server acknowledged.
async fn round(inbox: &Client, adam: &Client, number: usize, heard: &RefCell<Vec<Acknowledged>>) {
    let hear = |kind: &str, what: &str| heard.borrow_mut().push((kind.into(), what.into()));
    let id = number.to_string();
    let check = async |action| {
        let request = CheckRequest { id: id.clone(), task: id.clone(), ..call(action, json!({})) };
        inbox.check(request).await.unwrap()
    };
    assert_eq!(check("tasks.move").await.verdict(), Verdict::Allow);
    hear("call_checked", &id);
    let card = check("blog.post").await.card;
    hear("card_opened", &card);
    if number.is_multiple_of(3) {
        // If the reply was lost, the repeat finds the card denied.
        let denied = adam.answer(answer(&card, Decision::Deny)).await;
        assert!(denied.err().is_none_or(|error| error.to_string().contains("denied by adam")));
        hear("card_denied", &card);
    } else {
        adam.answer(answer(&card, Decision::Approve)).await.unwrap();
        hear("card_approved", &card);
        assert_eq!(verdict(&check("blog.post").await), "allow approved");
        hear("card_claimed", &card);
    }
}

async fn every_acknowledged_answer_survives_sigkill(server: Server) {
    let (mut server, acme) = server.with_acme().await;
    let (inbox, adam) = (acme.client("inbox"), acme.client("adam"));
    let (heard, rounds, is_over) = (RefCell::new(Vec::new()), Cell::new(0), Cell::new(false));
    let work = async |_| {
        while !is_over.get() {
            round(&inbox, &adam, rounds.replace(rounds.get() + 1), &heard).await;
        }
    };
    let killing = async {
        for crash in 1..=4 {
            let enough = heard.borrow().len() + 100 * crash;
            eventually("load", async || (heard.borrow().len() > enough).then_some(())).await;
            server.restart().await;
        }
        is_over.set(true);
    };
    tokio::join!(join_all((0..16).map(work)), killing);

    let events = acme.events("").await;
    assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq), "the log has a gap");
    let named = |event: &serde_json::Value| {
        Some((
            event["kind"].as_str()?.to_owned(),
            event["card"].as_str().or(event["id"].as_str())?.to_owned(),
        ))
    };
    let logged: HashSet<Acknowledged> = events.iter().filter_map(named).collect();
    let lost: Vec<_> = heard.take().into_iter().filter(|heard| !logged.contains(heard)).collect();
    assert_eq!(lost, []);
    assert_eq!(acme.verified().await["size"], events.len());
}

#[tokio::test]
async fn sqlite_survives_sigkill_under_load() {
    every_acknowledged_answer_survives_sigkill(Server::new()).await;
}

#[tokio::test]
async fn postgres_survives_sigkill_under_load() {
    every_acknowledged_answer_survives_sigkill(Server::on_postgres().await).await;
}

/// `shell` prepares the server's process. `set_full` takes its room away, or gives it back.
async fn no_room_means_no_allow(mut server: Server, shell: &[&str], set_full: impl Fn(u32, bool)) {
    let serve = server.serve();
    let mut wrapped = command(shell[0]);
    wrapped.args(&shell[1..]).arg(serve.get_program()).args(serve.get_args());
    wrapped.envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
    server.start_with(&mut wrapped).await;
    let acme = server.tenant("acme", ACME).await;
    let card = acme.ask("books", &payment(250)).await;
    acme.answer("olivia", &card, Decision::Approve).await.unwrap();

    set_full(server.process().id(), true);
    // The files may have some room of their own left.
    let (books, allowed) = (acme.client("books").with_patience(Duration::ZERO), Cell::new(0));
    let filling = async || {
        let noise: String = (0..4096).map(|_| format!("{:x}", rand::random::<u64>())).collect();
        let checked = books.check(call("tasks.comment", json!({"text": noise}))).await;
        checked.inspect(|_| allowed.set(allowed.get() + 1)).err()
    };
    assert_eq!(eventually("the disk to fill", filling).await.code(), Code::Unavailable);
    // A small commit may still fit where a large one did not.
    let filling = async || {
        books.check(call("tasks.comment", json!({}))).await.inspect(|_| allowed.set(allowed.get() + 1)).err()
    };
    for _ in 0..5 {
        assert_eq!(eventually("an error", &filling).await.code(), Code::Unavailable);
    }

    set_full(server.process().id(), false);
    assert_eq!(verdict(&acme.check("books", &payment(250)).await), "allow approved");
    let logged =
        acme.events("call_checked").await.iter().filter(|event| event["action"] == "tasks.comment").count();
    assert!(logged >= allowed.get(), "{} calls were allowed, and {logged} are in the log", allowed.get());
    acme.verified().await;
    server.stop().await;
}

/// The disk is a small tmpfs in a private mount namespace. Where the system allows no such namespace,
/// a limit on the size of files stands in for it.
#[tokio::test]
async fn a_full_disk_gives_errors_until_there_is_room() {
    let disk = tempfile::tempdir().unwrap();
    let disk = disk.path().to_str().unwrap();
    let server = Server::new().variable("SAYSO_DATABASE", &format!("{disk}/sayso.db"));
    let mount = r#"mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@""#;
    let shell = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk];
    if run(command(shell[0]).args(&shell[1..]).arg("true")).await.code == Some(0) {
        let set_full = |process, is_full| {
            let filler = format!("/proc/{process}/root{disk}/filler");
            let written = fs::write(filler, vec![1; if is_full { 16 << 20 } else { 0 }]);
            assert_eq!(
                written.err().map(|error| error.kind()),
                is_full.then_some(std::io::ErrorKind::StorageFull)
            );
        };
        no_room_means_no_allow(server, &shell, set_full).await;
    } else {
        let set_full = |process: u32, is_full: bool| {
            let limit = Rlimit { current: is_full.then_some(0), maximum: None };
            prlimit(Pid::from_raw(process as i32), Resource::Fsize, limit).unwrap();
        };
        no_room_means_no_allow(server, &["sh", "-c", r#"trap '' XFSZ && exec "$@""#, "sh"], set_full).await;
    }
}

#[tokio::test]
async fn a_second_server_on_the_same_data_says_why_it_does_not_start() {
    let (server, acme) = acme().await;
    run(&mut server.sibling().serve())
        .await
        .exits(1)
        .says(&["sayso.db", "already in use by another Sayso process"]);
    acme.ask("books", &payment(250)).await;
}

#[tokio::test]
async fn a_wrong_or_missing_master_key_is_refused() {
    let (mut server, acme) = acme().await;
    let card = acme.ask("books", &payment(250)).await;
    server.stop().await;
    let file = server.home().join("master.key");
    let key = fs::read_to_string(&file).unwrap();
    fs::remove_file(&file).unwrap();

    run(&mut server.serve()).await.exits(1).says(&["master.key is missing", "SAYSO_MASTER_KEY"]);
    for (wrong, cause) in [("0123456789abcdef0123", "is not the one"), ("short", "under 16 characters")] {
        let refused = run(server.serve().env("SAYSO_MASTER_KEY", wrong)).await;
        assert!(!refused.exits(1).says(&["SAYSO_MASTER_KEY", cause]).stderr.contains(wrong));
    }
    let _server = server.variable("SAYSO_MASTER_KEY", &key.replace('\n', "\r\n")).started().await;
    assert_eq!(acme.ask("books", &payment(250)).await, card);
    assert!(!file.exists());
}

#[tokio::test]
async fn data_of_a_newer_format_is_declined() {
    const UPGRADE: &str = "UPDATE format SET version = 99";
    let mut server = Server::new().started().await;
    server.stop().await;
    let file = format!("sqlite://{}/sayso.db", server.home().display());
    let mut sqlite = SqliteConnection::connect(&file).await.unwrap();
    sqlx::raw_sql(UPGRADE).execute(&mut sqlite).await.unwrap();
    sqlite.close().await.unwrap();
    run(&mut server.serve()).await.exits(1).says(&["format version 99", "upgrade Sayso"]);

    let url = new_postgres().await;
    let mut server = Server::new().variable("SAYSO_DATABASE", &url).started().await;
    server.stop().await;
    sqlx::raw_sql(UPGRADE).execute(&mut PgConnection::connect(&url).await.unwrap()).await.unwrap();
    run(&mut server.serve()).await.exits(1).says(&["format version 99", "upgrade Sayso"]);
}
