//! Webhooks, verified by the reference library, and through them what all channels share.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use futures_util::future::join_all;
use sayso_client::Code;
use sayso_client::proto::{CheckRequest, ConnectChannelRequest, Decision, Outcome, ReportRequest, Verdict};
use serde_json::{Value, json};

use super::*;
use crate::cluster::Cluster;

/// The status of an endpoint that takes a request and never answers.
const HANGS: u16 = 0;

#[derive(Clone)]
struct Received {
    path: String,
    headers: HeaderMap,
    body: Bytes,
    status: u16,
    at: Instant,
}

impl Received {
    fn id(&self) -> &str {
        self.headers["webhook-id"].to_str().unwrap()
    }

    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    fn is_signed_with(&self, secret: &str) -> bool {
        standardwebhooks::Webhook::new(secret).unwrap().verify(&self.body, &self.headers).is_ok()
    }
}

struct Endpoint {
    url: String,
    /// What it answers, and what it has received.
    state: Arc<Mutex<(u16, Vec<Received>)>>,
}

impl Endpoint {
    async fn answering(status: u16) -> Endpoint {
        let state = Arc::new(Mutex::new((status, Vec::new())));
        let shared = state.clone();
        let take = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let status = {
                let mut state = shared.lock().unwrap();
                let status = state.0;
                state.1.push(Received { path: uri.to_string(), headers, body, status, at: Instant::now() });
                status
            };
            if status == HANGS {
                std::future::pending::<()>().await;
            }
            (StatusCode::from_u16(status).unwrap(), [("location", "/moved"), ("retry-after", "2")])
        };
        Endpoint { url: listen(axum::Router::new().fallback(take)).await + "/hook?a=1", state }
    }

    /// Gives the signing secret.
    async fn connect(&self, tenant: &Tenant) -> String {
        connect(tenant, "webhook", &["--url", &self.url]).await["secret"].as_str().unwrap().into()
    }

    fn answer(&self, status: u16) {
        self.state.lock().unwrap().0 = status;
    }

    fn received(&self) -> Vec<Received> {
        self.state.lock().unwrap().1.clone()
    }

    /// Waits until it has answered `count` requests with `status`.
    async fn has(&self, count: usize, status: u16) -> Vec<Received> {
        eventually("a webhook", async || {
            let found: Vec<_> =
                self.received().into_iter().filter(|request| request.status == status).collect();
            (found.len() >= count).then_some(found)
        })
        .await
    }
}

fn changes(received: &[Received]) -> Vec<String> {
    let change = |body: Value| {
        format!("{} {}", body["type"].as_str().unwrap(), body["data"]["state"].as_str().unwrap())
    };
    received.iter().map(Received::json).map(change).collect()
}

#[tokio::test]
async fn each_change_of_a_card_is_one_signed_webhook() {
    let ((server, acme), endpoint) = (unstarted().with_acme().await, Endpoint::answering(204).await);
    let printed = acme.run("olivia", &["connect", "webhook", "--url", &endpoint.url]).await.exits(0).stdout;
    let secret = printed.strip_suffix('\n').unwrap();
    let args = r#"{"payee":"Zoë","amount":250,"currency":"USD","order":9007199254740993,"password":"FAKE-PASSWORD"}"#;
    let call = CheckRequest { args_json: args.into(), id: "one".into(), attempt: "a".into(), ..payment(0) };
    let card = acme.ask("books", &call).await;
    acme.answer("olivia", &card, Decision::Approve).await.unwrap();
    assert_eq!(acme.check("books", &call).await.verdict(), Verdict::Allow);
    let outcome = Outcome::Succeeded.into();
    let report = ReportRequest { id: "one".into(), attempt: "a".into(), outcome, ..Default::default() };
    acme.client("books").report(report).await.unwrap();

    let received = endpoint.has(4, 204).await;
    let want =
        ["card.opened pending", "card.approved approved", "card.claimed claimed", "call.reported succeeded"];
    assert_eq!(changes(&received), want);
    assert_eq!(received.iter().map(Received::id).collect::<BTreeSet<_>>().len(), 4);
    assert!(received.iter().all(|request| request.is_signed_with(secret) && request.path == "/hook?a=1"));
    assert!(!received[0].is_signed_with("whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"));
    let approved = received[1].json();
    assert_eq!(fields(&approved, "tenant person"), json!(["acme", "olivia"]));
    assert_eq!(fields(&approved["data"], "id action"), json!([card, "pay.transfer"]));
    assert_eq!(fields(&approved["data"]["args"], "order password"), json!([9007199254740993u64, "[masked]"]));

    acme.run("olivia", &["channel", "test", "webhook"]).await.exits(0);
    let test = endpoint.received().pop().unwrap();
    assert!(test.is_signed_with(secret) && test.json()["type"] == "channel.test");

    // The secret is in no list, event or file, and only an owner sees the URL.
    let listed = acme.json("olivia", &["channel", "list"]).await;
    assert_eq!(fields(&listed[0], "name settings problem"), json!(["webhook", {"url": endpoint.url}, null]));
    assert_eq!(acme.json("adam", &["channel", "list"]).await[0]["settings"], json!({}));
    let mut stored = json!(acme.events("").await).to_string().into_bytes();
    for file in std::fs::read_dir(server.home()).unwrap().map(|entry| entry.unwrap().path()) {
        stored.extend(std::fs::read(file).unwrap_or_default());
    }
    assert!(!String::from_utf8_lossy(&stored).contains(&secret[6..]));

    acme.run("olivia", &["disconnect", "webhook", "--person", "finn"]).await.exits(1).says(&["is paired"]);
    acme.run("olivia", &["disconnect", "webhook"]).await.exits(0);
    let later = Endpoint::answering(204).await;
    later.connect(&acme).await;
    acme.ask("books", &payment(300)).await;
    assert_eq!(changes(&later.has(1, 204).await), ["card.opened pending"]);
    assert_eq!(endpoint.received().len(), 5);
    assert_eq!(
        fields(&acme.events("channel_disconnected").await[0], "person channel"),
        json!(["olivia", "webhook"])
    );
    acme.verified().await;
}

#[tokio::test]
async fn a_failure_shows_on_the_card_and_is_retried_as_the_specification_says() {
    let server = server().await;
    let fails = async |status: u16, cause: &str| {
        let (acme, endpoint) =
            (server.tenant(&format!("t{status}"), ACME).await, Endpoint::answering(status).await);
        let secret = endpoint.connect(&acme).await;
        let card = acme.ask("books", &payment(250)).await;
        let failed = failed_delivery(&acme, &card).await;
        assert!(failed.cause.contains(cause) && failed.channel == "webhook", "{failed:?}");
        assert_eq!(failed.retrying, status != 410);
        acme.run("finn", &["show", &card]).await.says(&["Undelivered", cause]);
        acme.run("olivia", &["channel", "list"]).await.says(&[cause]);
        acme.answer("olivia", &card, Decision::Deny).await.unwrap();
        endpoint.answer(200);
        if status == 410 {
            let next = acme.ask("books", &payment(300)).await;
            assert!(failed_delivery(&acme, &next).await.cause.contains("410"));
            assert_eq!(endpoint.received().len(), 1);
            connect(&acme, "webhook", &["--name", "webhook", "--url", &endpoint.url, "--secret", &secret])
                .await;
            acme.answer("olivia", &next, Decision::Deny).await.unwrap();
            assert!(endpoint.has(1, 200).await[0].is_signed_with(&secret));
            return;
        }
        let (taken, all) = (endpoint.has(2, 200).await, endpoint.received());
        assert_eq!(changes(&taken), ["card.opened pending", "card.denied denied"]);
        assert_eq!((all[0].id(), &all[0].body), (taken[0].id(), &taken[0].body));
        assert!(all.iter().all(|request| request.is_signed_with(&secret) && request.path != "/moved"));
        assert!(all[1].at - all[0].at >= Duration::from_secs(if status == 429 { 2 } else { 1 }));
        eventually("the failure to go", async || {
            acme.card(&card).await.failed_deliveries.is_empty().then_some(())
        })
        .await;
    };
    tokio::join!(fails(500, "500"), fails(307, "redirects"), fails(429, "pause of 2 s"), fails(410, "410"));
}

#[tokio::test]
async fn a_dead_channel_holds_up_no_decision_and_no_other_channel() {
    let (_server, acme) = unstarted().with_acme().await;
    let (dead, live) = (Endpoint::answering(HANGS).await, Endpoint::answering(200).await);
    dead.connect(&acme).await;
    live.connect(&acme).await;
    assert_eq!(
        column(&acme.json("olivia", &["channel", "list"]).await, "name"),
        json!(["webhook", "webhook-2"])
    );
    let round = async |amount| {
        let card = acme.ask("books", &payment(amount)).await;
        acme.answer("olivia", &card, Decision::Deny).await.unwrap();
        card
    };
    let (cards, received) = (join_all((101..151).map(round)).await, live.has(100, 200).await);
    for card in cards {
        let own: Vec<_> =
            received.iter().filter(|request| request.json()["data"]["id"] == card).cloned().collect();
        assert_eq!(changes(&own), ["card.opened pending", "card.denied denied"]);
    }
    dead.has(1, HANGS).await;
}

#[tokio::test]
async fn killing_the_node_between_commit_and_delivery_loses_nothing() {
    let (mut server, acme) = unstarted().flags(&["--unload-after", "1s"]).with_acme().await;
    let endpoint = Endpoint::answering(HANGS).await;
    let secret = endpoint.connect(&acme).await;
    let card = acme.ask("books", &payment(250)).await;
    acme.answer("olivia", &card, Decision::Deny).await.unwrap();
    let lost = endpoint.has(1, HANGS).await.remove(0);
    server.kill();
    endpoint.answer(500);
    // With no open card and no request, only its channel brings the tenant back.
    server.start().await;
    endpoint.has(1, 500).await;
    endpoint.answer(200);
    let received = endpoint.has(2, 200).await;
    assert_eq!(changes(&received), ["card.opened pending", "card.denied denied"]);
    assert!(received[0].id() == lost.id() && received[0].is_signed_with(&secret));

    // A later change is stored as delivered only after those before it, which are then not sent again.
    endpoint.answer(500);
    failed_delivery(&acme, &acme.ask("books", &payment(300)).await).await;
    server.kill();
    endpoint.answer(202);
    server.start().await;
    assert_eq!(endpoint.has(1, 202).await[0].json()["data"]["args"]["amount"], 300);
}

#[tokio::test]
async fn the_next_holder_of_the_shard_delivers_what_a_killed_node_owed() {
    let mut cluster = Cluster::on(&new_postgres().await, &service("SAYSO_TEST_REDIS"), unstarted(), 2).await;
    let (acme, endpoint) = (cluster.tenant("acme").await, Endpoint::answering(200).await);
    let holder = cluster.holder(&acme).await;
    let secret = endpoint.connect(&cluster.via(holder + 1, &acme)).await;
    let card = acme.ask("books", &payment(250)).await;
    endpoint.has(1, 200).await;
    endpoint.answer(HANGS);
    acme.answer("olivia", &card, Decision::Deny).await.unwrap();
    endpoint.has(1, HANGS).await;
    cluster.nodes[holder].server.kill();
    endpoint.answer(200);
    let received = endpoint.has(2, 200).await;
    assert_eq!(changes(&received), ["card.opened pending", "card.denied denied"]);
    assert!(received[1].is_signed_with(&secret));
}

#[tokio::test]
async fn bad_settings_are_refused_by_name_and_store_nothing() {
    let ((_server, acme), endpoint) = (acme().await, Endpoint::answering(200).await);
    let secure = endpoint.url.replace("http:", "https:");
    let cases: [(&[&str], &str); 6] = [
        (&[&endpoint.url], "--allow-destination"),
        (&[&secure], "not a public address"),
        (&["hooks"], "not an http or https URL"),
        (&[&secure.replace("://", "://ann:pw@")], "user or password"),
        (&[&secure, "--secret", "whsec_c2hvcnQ="], "24 to 64 bytes"),
        (&[&secure, "--name", "My Hook"], "small letters"),
    ];
    for (flags, cause) in cases {
        acme.run("olivia", &[&["connect", "webhook", "--url"], flags].concat()).await.exits(1).says(&[cause]);
    }
    acme.run("olivia", &["connect", "webhook"]).await.exits(2).says(&["--url"]);
    acme.run("olivia", &["disconnect", "webhook"]).await.exits(1).says(&["no channel `webhook`"]);
    let settings = [("uri".into(), secure)].into();
    let misspelt = ConnectChannelRequest { kind: "webhook".into(), settings, ..Default::default() };
    let refused = refusal(acme.client("olivia").connect_channel(misspelt).await);
    assert_eq!(refused, (Code::FailedPrecondition, "CHANNEL_FAILED".into()));
    assert_eq!(acme.json("olivia", &["channel", "list"]).await, json!([]));
    assert!(endpoint.received().is_empty());
}
