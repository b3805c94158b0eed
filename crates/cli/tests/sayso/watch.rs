//! `Watch`: in order, each once, none missing, and only what the reader may see.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::BoxStream;
use sayso_client::Code;
use sayso_client::proto::card_service_client::CardServiceClient;
use sayso_client::proto::watch_response::Item;
use sayso_client::proto::*;
use serde_json::json;

use crate::harness::{Tenant, *};

struct Watcher(BoxStream<'static, sayso_client::Result<WatchResponse>>);

impl Watcher {
    fn new(tenant: &Tenant, who: &str, after: u64) -> Self {
        Self(tenant.client(who).watch(after, |_| ()))
    }

    /// The next item that is not a heartbeat.
    async fn item(&mut self) -> sayso_client::Result<(u64, Item)> {
        let started = std::time::Instant::now();
        loop {
            match next(&mut self.0).await? {
                WatchResponse { item: Some(Item::Heartbeat(_)), .. } => {
                    assert!(started.elapsed() < PATIENCE, "only heartbeats came")
                }
                WatchResponse { seq, item } => return Ok((seq, item.unwrap())),
            }
        }
    }

    /// The position and the cards of the snapshot that must come next.
    async fn snapshot(&mut self) -> (u64, Vec<String>) {
        let mut cards = Vec::new();
        loop {
            let (seq, item) = self.item().await.unwrap();
            let Item::Snapshot(page) = item else { panic!("not a snapshot: {item:?}") };
            assert_eq!((page.first, page.last), (cards.is_empty(), seq != 0));
            cards.extend(page.cards.into_iter().map(|card| card.id));
            if page.last {
                return (seq, cards);
            }
        }
    }

    /// The position, kind, card and state of the change that must come next.
    async fn change(&mut self) -> (u64, String, String, String) {
        let (seq, item) = self.item().await.unwrap();
        let Item::Change(CardChange { kind, card: Some(card) }) = item else {
            panic!("not a change: {item:?}")
        };
        let state = card.state().word().into();
        (seq, kind, card.id, state)
    }
}

fn post(name: impl ToString) -> CheckRequest {
    CheckRequest { task: name.to_string(), ..call("blog.post", json!({})) }
}

async fn no_change_is_missed_or_repeated(server: Server) {
    const CARDS: usize = 8 * 20;
    let (mut server, acme) = server.with_acme().await;
    let (start, _) = Watcher::new(&acme, "vic", 0).snapshot().await;
    let (inbox, adam) = (acme.client("inbox"), acme.client("adam"));
    let work = async |worker| {
        for round in 0..CARDS / 8 {
            let post = sayso_client::identified(post(format!("{worker}-{round}")));
            let card = inbox.check(post.clone()).await.unwrap().card;
            adam.answer(answer(&card, Decision::Approve)).await.unwrap();
            inbox.check(post).await.unwrap();
        }
    };
    // It connects anew after every so many changes.
    let watch = async |every: usize, mut server: Option<&mut Server>| {
        let (mut watcher, mut heard) = (Watcher::new(&acme, "vic", start), Vec::new());
        for count in 1..=CARDS * 3 {
            let change = watcher.change().await;
            if count % every == 0 {
                watcher = Watcher::new(&acme, "vic", change.0);
            }
            if let Some(server) = server.take_if(|_| count == CARDS) {
                server.restart().await;
            }
            heard.push(json!(change));
        }
        heard
    };
    let (_, steady, fickle) =
        tokio::join!(join_all((0..8).map(work)), watch(usize::MAX, Some(&mut server)), watch(37, None));
    let events = acme.events("").await;
    let changes = events.iter().filter(|event| event["state"].is_string());
    let logged: Vec<_> = changes.map(|event| fields(event, "seq kind card state")).collect();
    assert!(steady == logged && fickle == logged && watch(usize::MAX, None).await == logged);
}

#[tokio::test]
async fn resuming_under_load_misses_and_repeats_nothing_on_sqlite() {
    no_change_is_missed_or_repeated(Server::new()).await;
}

#[tokio::test]
async fn resuming_under_load_misses_and_repeats_nothing_on_postgres() {
    no_change_is_missed_or_repeated(Server::on_postgres().await).await;
}

#[tokio::test]
async fn a_reader_that_stalls_holds_up_nobody_and_misses_nothing() {
    let (_server, acme) = acme().await;
    let (mut watcher, inbox, mut cards) = (Watcher::new(&acme, "vic", 0), acme.client("inbox"), Vec::new());
    watcher.snapshot().await;
    // More bytes than the connection buffers, then a card too large for the feed, then more commits than it keeps.
    for (number, bytes) in [vec![30_000; 150], vec![1_100_000], vec![0; 300]].concat().into_iter().enumerate()
    {
        let args_json = json!({"text": " ".repeat(bytes)}).to_string();
        cards.push(inbox.check(CheckRequest { args_json, ..post(number) }).await.unwrap().card);
    }
    for card in &cards {
        assert_eq!(&watcher.change().await.2, card);
    }
    assert_eq!(Watcher::new(&acme, "vic", 0).snapshot().await.1, cards);
}

#[tokio::test]
async fn a_heartbeat_carries_the_current_position() {
    let (_server, acme) = acme().await;
    acme.check("books", &call("crm.get", json!({}))).await;
    let last = acme.events("").await.len() as u64;
    let heartbeat = next(&mut Watcher::new(&acme, "vic", last - 1).0).await.unwrap();
    assert_eq!(heartbeat, WatchResponse { seq: last, item: Some(Item::Heartbeat(Heartbeat {})) });
}

#[tokio::test]
async fn a_position_that_the_log_lacks_is_refused_and_the_client_starts_afresh() {
    let (server, acme) = acme().await;
    let card = acme.ask("inbox", &post(1)).await;
    let mut request = tonic::Request::new(WatchRequest { after: u64::MAX });
    request.metadata_mut().insert("authorization", format!("Bearer {}", acme.key("vic")).parse().unwrap());
    let channel = tonic::transport::Endpoint::new(server.url()).unwrap().connect_lazy();
    assert_eq!(CardServiceClient::new(channel).watch(request).await.unwrap_err().code(), Code::OutOfRange);
    assert_eq!(Watcher::new(&acme, "vic", 1000).snapshot().await.1, [card]);
}

#[tokio::test]
async fn a_member_sees_what_they_requested_or_may_answer() {
    let (_server, acme) = acme().await;
    let (finns, mayas) = (acme.ask("books", &payment(250)).await, acme.ask("inbox", &post(1)).await);
    let mut live = Watcher::new(&acme, "maya", 0);
    let (start, cards) = live.snapshot().await;
    assert_eq!(cards, [mayas.as_str()]);
    acme.ask("books", &payment(251)).await;
    acme.answer("olivia", &finns, Decision::Deny).await.unwrap();
    acme.answer("olivia", &mayas, Decision::Deny).await.unwrap();
    for mut watcher in [live, Watcher::new(&acme, "maya", start)] {
        assert_eq!(watcher.change().await.2, mayas);
    }
}

#[tokio::test]
async fn a_new_snapshot_follows_a_change_of_role_or_delegation() {
    let (_server, acme) = acme().await;
    let (pay, post) = (acme.ask("books", &payment(250)).await, acme.ask("inbox", &post(1)).await);
    let mut live = Watcher::new(&acme, "mel", 0);
    let (mut seq, cards) = live.snapshot().await;
    assert!(cards.is_empty());
    let cases = [
        ("delegations: {away: {from: olivia, delegate: mel, action: pay, up_to: 300 USD}}", json!([pay])),
        ("people: {mel: {role: admin}}", json!([pay, post])),
        ("people: {mel: {role: member}}", json!([pay])),
        ("delegations: {away: null}", json!([])),
    ];
    for (patch, want) in cases {
        acme.patch("tools: {calendar: auto}").await;
        acme.patch(patch).await;
        assert_eq!(json!(Watcher::new(&acme, "mel", seq).snapshot().await.1), want, "resumed after {patch}");
        let (reached, cards) = live.snapshot().await;
        assert_eq!(json!(cards), want, "{patch}");
        seq = reached;
    }
}

#[tokio::test]
async fn a_stream_ends_with_its_key_its_person_or_its_tenant() {
    let (server, acme) = acme().await;
    let mut watchers = ["vic", "fay", "maya", "adam"].map(|who| Watcher::new(&acme, who, 0));
    join_all(watchers.iter_mut().map(Watcher::snapshot)).await;
    let [mut vic, mut fay, mut maya, mut adam] = watchers;
    let mut export = acme.client("vic").export(ExportRequest { after: 0, follow: true }, |_| ());
    while !next(&mut export).await.unwrap().lines.contains("\"checkpoint\"") {}

    acme.run("olivia", &["key", "revoke", &acme.key_id("vic").await]).await.exits(0);
    acme.patch("people: {fay: {disabled: true}}").await;
    acme.run("olivia", &["key", "revoke", &acme.key_id("maya").await, "--after", "0.2s"]).await.exits(0);
    tokio::time::sleep(Duration::from_millis(200)).await;
    acme.ask("inbox", &post(1)).await;
    assert_eq!(refusal(vic.item().await).0, Code::Unauthenticated);
    assert_eq!(refusal(next(&mut export).await).0, Code::Unauthenticated);
    assert_eq!(refusal(fay.item().await).0, Code::PermissionDenied);
    assert_eq!(refusal(maya.item().await).0, Code::Unauthenticated);
    adam.change().await;
    server.operator().delete_tenant(DeleteTenantRequest { name: "acme".into() }).await.unwrap();
    assert_eq!(refusal(adam.item().await).0, Code::Unauthenticated);
}

#[tokio::test]
async fn a_card_that_opens_while_the_inbox_is_away_arrives_after_it_reconnects() {
    let (mut server, acme) = acme().await;
    let first = acme.ask("inbox", &post(1)).await;
    let mut inbox = Process::spawn(&mut acme.command("adam", &["inbox", "--watch", "--json"]));
    inbox.line(|item| item["card"] == first).await;
    server.stop().await;
    let mut elsewhere = server.sibling().started().await;
    let second = acme.at(&elsewhere.url()).ask("inbox", &post(2)).await;
    elsewhere.kill();
    server.start().await;
    inbox.line(|item| item["card"] == second).await;
    let items: Vec<_> = inbox.output().lines().iter().map(|item| fields(item, "kind card action")).collect();
    assert_eq!(items, [json!(["snapshot", first, "blog.post"]), json!(["card_opened", second, "blog.post"])]);
}
