//! Who may use which RPC, whose keys they manage, and the walls between tenants.

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt};
use sayso_client::Client;
use sayso_client::Code::{InvalidArgument, NotFound, PermissionDenied, ResourceExhausted, Unauthenticated};
use sayso_client::proto::*;
use serde_json::json;
use tonic::transport::{Channel, Endpoint};

use crate::harness::*;

/// Callers, and the RPCs that are open to exactly them.
const TABLE: [(&str, &str); 11] = [
    ("books", "Check CheckMany Propose Report Cancel EndTask"),
    ("books vic mel adam olivia operator", "GetCaller"),
    ("books vic mel adam olivia", "Explain GetPolicy Apply"),
    (
        "vic mel adam olivia",
        "GetCard ListCards ListInbox Watch ListVersions ListGrants ListBudgets ListEvents GetCheckpoint Prove \
         ListKeys ListChannels CreateLink EndSession",
    ),
    ("vic mel adam olivia", "Backtest ListSuggestions GetObservations ListTightenings GetScenario"),
    ("adam olivia", "DismissSuggestion"),
    ("vic adam olivia", "Export"),
    ("mel adam olivia", "Answer Reopen RevokeGrant CreateKey RevokeKey PairChannel"),
    ("olivia", "Erase SetClientSecret ConnectChannel DisconnectChannel TestChannel"),
    ("operator", "CreateTenant ListTenants DeleteTenant"),
    ("channel", "LoadChannel ReadChanges GetDeliveries SaveProgress Identify RefuseStranger FinishPairing"),
];
/// RPCs for somebody who has no key yet.
const KEYLESS: &str = "RecoverKey RedeemLink GetVisitorKey BeginSignIn FinishSignIn";

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The code that an empty request gets.
async fn probe(channel: &Channel, path: &str, key: &str) -> tonic::Code {
    let (mut grpc, mut request) = (tonic::client::Grpc::new(channel.clone()), tonic::Request::new(()));
    request.metadata_mut().insert("authorization", format!("Bearer {key}").parse().unwrap());
    grpc.ready().await.unwrap();
    let codec = tonic_prost::ProstCodec::<(), ()>::default();
    grpc.server_streaming(request, path.parse().unwrap(), codec)
        .await
        .map_or_else(|status| status.code(), |_| tonic::Code::Ok)
}

#[tokio::test]
async fn every_rpc_lets_in_only_its_callers_and_records_the_others() {
    let (server, acme) = acme().await;
    acme.patch("people: {fay: {disabled: true}}").await;
    let channel = Endpoint::new(server.url()).unwrap().connect_lazy();
    let files: prost_types::FileDescriptorSet = prost::Message::decode(FILE_DESCRIPTOR_SET).unwrap();
    let (operator, mut refused, mut paths) = (server.operator_key(), Vec::new(), Vec::new());
    for service in files.file.iter().flat_map(|file| &file.service) {
        for rpc in service.method.iter().map(|method| method.name()).filter(|rpc| !lists(KEYLESS, rpc)) {
            let path = format!("/sayso.v1.{}/{rpc}", service.name());
            let (callers, _) = TABLE
                .iter()
                .find(|(_, rpcs)| lists(rpcs, rpc))
                .unwrap_or_else(|| panic!("add {rpc} to the table"));
            for who in ["books", "vic", "mel", "adam", "olivia", "fay", "operator"] {
                let code =
                    probe(&channel, &path, if who == "operator" { &operator } else { acme.key(who) }).await;
                let codes = if lists(callers, who) {
                    &[tonic::Code::Ok, InvalidArgument, NotFound][..]
                } else {
                    &[PermissionDenied]
                };
                assert!(codes.contains(&code), "{rpc} by {who}: {code:?}");
                refused.extend((code == PermissionDenied && who != "operator").then(|| json!([rpc, who])));
            }
            paths.push(path);
        }
    }
    // After many wrong keys from one address, the refusal says so.
    let wrong =
        [String::new(), "sayso_1_2".into(), format!("{operator}0"), format!("{}0", acme.key("olivia"))];
    let tries = paths.iter().flat_map(|path| wrong.iter().map(|key| probe(&channel, path, key)));
    let codes = join_all(tries).await;
    assert!(codes.iter().all(|code| [Unauthenticated, ResourceExhausted].contains(code)), "{codes:?}");
    let named = |event: &serde_json::Value| {
        json!([event["subject"], event["person"].as_str().or(event["agent"].as_str())])
    };
    assert_eq!(acme.events("access_refused").await.iter().map(named).collect::<Vec<_>>(), refused);
}

#[tokio::test]
async fn people_manage_only_the_keys_that_their_role_allows() {
    let (mut server, acme) = acme().await;
    let cases = [
        ("mel", "--person", "mel", 0),
        ("mel", "--agent", "coder", 0),
        ("mel", "--agent", "books", 1),
        ("mel", "--person", "maya", 1),
        ("adam", "--agent", "books", 0),
        ("adam", "--person", "maya", 1),
        ("olivia", "--person", "maya", 0),
        ("olivia", "--person", "nobody", 1),
    ];
    for (who, flag, holder, code) in cases {
        acme.run(who, &["key", "create", flag, holder]).await.exits(code);
    }
    assert_eq!(acme.json("mel", &["key", "list"]).await.as_array().unwrap().len(), 4);
    let paged: Vec<_> = acme
        .client("vic")
        .keys(ListKeysRequest { page_size: 2, ..Default::default() })
        .try_collect()
        .await
        .unwrap();
    assert_eq!(
        json!(paged.iter().map(|key| &key.id).collect::<Vec<_>>()),
        column(&acme.json("olivia", &["key", "list"]).await, "id")
    );

    let (books, inbox) = (acme.key_id("books").await, acme.key_id("inbox").await);
    acme.run("mel", &["key", "revoke", &books]).await.exits(1);
    acme.run("adam", &["key", "revoke", &books]).await.exits(0);
    acme.run("adam", &["key", "revoke", &inbox, "--after", "1h"]).await.exits(0);
    acme.patch("{people: {fay: null}, agents: {coder: {keeper: maya}}}").await;
    server.restart().await;
    for (who, works) in [("books", false), ("inbox", true), ("fay", false), ("coder", false), ("mel", true)] {
        assert_eq!(
            acme.client(who).get_caller().await.err().map(|error| error.code()),
            (!works).then_some(Unauthenticated),
            "{who}"
        );
    }
}

#[tokio::test]
async fn a_platform_key_acts_as_the_person_that_it_names() {
    let (_server, acme) = acme().await;
    let (card, platform) = (acme.ask("books", &payment(250)).await, acme.client("platform"));
    let approve = async |client: Client| client.answer(answer(&card, Decision::Approve)).await;
    for client in [
        platform.clone(),
        platform.acting_as("nobody"),
        platform.acting_as("adam"),
        acme.client("adam").acting_as("olivia"),
    ] {
        approve(client).await.unwrap_err();
    }
    assert_eq!(acme.card(&card).await.state(), CardState::Pending);
    run(acme.command("platform", &["approve", &card]).env("SAYSO_PERSON", "olivia")).await.exits(0);
    assert_eq!(fields(&acme.events("card_approved").await[0], "person platform"), json!(["olivia", true]));
}

#[tokio::test]
async fn a_member_learns_nothing_of_other_peoples_calls() {
    let (_server, acme) = acme().await;
    let (open, closed) = (acme.ask("books", &payment(250)).await, acme.ask("books", &payment(251)).await);
    acme.answer("olivia", &closed, Decision::Deny).await.unwrap();
    acme.check("books", &call("crm.get", json!({"name": "Paper & Ink"}))).await;
    acme.ask("inbox", &call("blog.post", json!({"title": "Hers"}))).await;
    for card in [&open, &closed] {
        acme.run("maya", &["show", card]).await.exits(1).says(&["no card"]);
        acme.run("maya", &["audit", "receipt", card]).await.exits(1).says(&["no card"]);
        assert_eq!(acme.json("maya", &["activity", "--card", card]).await, json!([]));
        acme.run("inbox", &["cancel", card]).await.exits(1).says(&["no card"]);
    }
    for arguments in [&["inbox", "--json"][..], &["inbox", "--all", "--json"], &["activity", "--json"]] {
        assert!(
            !acme.run("maya", arguments).await.exits(0).says(&["Hers"]).stdout.contains("Paper"),
            "{arguments:?}"
        );
        acme.run("finn", arguments).await.says(&["Paper"]);
    }
}

async fn tenants_are_walls(server: Server) {
    let (mut server, acme) = server.with_acme().await;
    let other = server.tenant("other", ACME).await;
    let post = CheckRequest {
        id: "same".into(),
        attempt: "same".into(),
        ..call("blog.post", json!({"title": "Ours"}))
    };
    let card = acme.ask("inbox", &post).await;
    acme.run("olivia", &["approve", &card, "--scope", "always"]).await.exits(0);
    acme.check("inbox", &post).await;
    server.restart().await;

    let commands: [&[&str]; 7] = [
        &["show", &card],
        &["deny", &card],
        &["reopen", &card],
        &["cancel", &card],
        &["grant", "revoke", &card],
        &["audit", "receipt", &card],
        &["audit", "erase", "--card", &card],
    ];
    for arguments in commands {
        other.run("olivia", arguments).await.exits(1).says(&["not_found"]);
    }
    other
        .run("inbox", &["report", "same", "--attempt", "same", "--outcome", "failed"])
        .await
        .exits(1)
        .says(&["not_found"]);
    for arguments in [&["inbox", "--all"][..], &["activity"], &["grant", "list"], &["audit", "export"]] {
        let shown = other.run("olivia", arguments).await.exits(0).stdout;
        assert!(!shown.contains("Ours") && !shown.contains(&card), "{shown}");
    }
    other.ask("inbox", &post).await;

    let (ours, theirs) =
        (acme.key("olivia").rsplit_once('_').unwrap(), other.key("olivia").rsplit_once('_').unwrap());
    let spliced = server.operator().with_key(&format!("{}_{}", ours.0, theirs.1)).unwrap();
    assert_eq!(refusal(spliced.get_caller().await).0, Unauthenticated);
    let pages = server.operator().tenants(ListTenantsRequest { page_size: 1, ..Default::default() });
    assert_eq!(
        pages.map(|tenant| tenant.unwrap().name).collect::<Vec<_>>().await,
        ["acme", "default", "other"]
    );
}

#[tokio::test]
async fn tenants_are_walls_on_sqlite() {
    tenants_are_walls(Server::new()).await;
}

#[tokio::test]
async fn tenants_are_walls_on_postgres() {
    tenants_are_walls(Server::on_postgres().await).await;
}
