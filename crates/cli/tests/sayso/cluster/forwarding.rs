//! Any node takes any request, and only a node of the installation can forward or be forwarded to.

use futures_util::future::join_all;
use prost::Message;
use rustix::process::Signal;
use sayso_client::Code;
use sayso_client::proto::card_service_client::CardServiceClient;
use sayso_client::proto::{
    CheckRequest, Decision, DeleteTenantRequest, Verdict, WatchRequest, WatchResponse,
};
use serde_json::json;
use tonic::transport::Endpoint;

use super::*;

/// Two nodes, the one that holds the example company, and that company through the other.
async fn elsewhere() -> (Cluster, usize, Tenant) {
    let cluster = Cluster::of(2).await;
    let acme = cluster.tenant("acme").await;
    let holder = cluster.holder(&acme).await;
    let acme = cluster.via(holder + 1, &acme);
    (cluster, holder, acme)
}

/// A watch with no client's retries around it.
async fn bare_watch(tenant: &Tenant, pass: Option<&str>) -> tonic::Result<tonic::Streaming<WatchResponse>> {
    let mut request = tonic::Request::new(WatchRequest::default());
    let headers = request.metadata_mut();
    headers.insert("authorization", format!("Bearer {}", tenant.key("olivia")).parse().unwrap());
    pass.map(|pass| headers.insert("sayso-forwarded", pass.parse().unwrap()));
    let channel = Endpoint::new(tenant.url.clone()).unwrap().connect_lazy();
    Ok(CardServiceClient::new(channel).watch(request).await?.into_inner())
}

#[tokio::test]
async fn calls_streams_and_refusals_come_back_whole() {
    let (_cluster, _, acme) = elsewhere().await;
    let mut watch = bare_watch(&acme, None).await.unwrap();
    next(&mut watch).await.unwrap();
    let card = acme.ask("books", &payment(250)).await;
    assert!(format!("{:?}", next(&mut watch).await.unwrap()).contains(&card));

    let platform = acme.client("platform");
    let refused = platform.acting_as("adam").answer(answer(&card, Decision::Approve)).await;
    assert_eq!(refusal(refused), (Code::PermissionDenied, "NOT_ELIGIBLE".into()));
    platform.acting_as("olivia").answer(answer(&card, Decision::Approve)).await.unwrap();
    assert_eq!(verdict(&acme.check("books", &payment(250)).await), "allow approved");

    let large = |bytes| call("crm.update", json!({"text": "x".repeat(bytes)}));
    let shown = acme.card(&acme.ask("inbox", &large(3 << 20)).await).await;
    assert!(shown.calls[0].args_json.len() > 3 << 20);
    assert!(acme.client("inbox").check(large(17 << 20)).await.unwrap_err().to_string().contains("limit"));
    assert_eq!(acme.verified().await["verified"], true);
}

#[tokio::test]
async fn grpc_web_is_forwarded() {
    let (_cluster, _, acme) = elsewhere().await;
    let message = payment(250).encode_to_vec();
    acme.write("request", [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat());
    let mut curl = command("curl");
    curl.args(["-sS", "--noproxy", "*", "--http1.1", "--data-binary", "@request"]).current_dir(acme.folder());
    curl.args(["-H", "content-type: application/grpc-web+proto", "--oauth2-bearer", acme.key("books")]);
    run(curl.arg(acme.url.clone() + "/sayso.v1.GateService/Check"))
        .await
        .exits(0)
        .says(&["spend", "grpc-status:0"]);
}

#[tokio::test]
async fn any_node_deletes_a_tenant() {
    let (cluster, holder, acme) = elsewhere().await;
    let (operator, request) =
        (cluster.nodes[1 - holder].server.operator(), DeleteTenantRequest { name: "acme".into() });
    let impostor = operator.with_key("sayso_operator_0").unwrap();
    assert_eq!(refusal(impostor.delete_tenant(request.clone()).await).0, Code::Unauthenticated);
    operator.delete_tenant(request.clone()).await.unwrap();
    assert_eq!(refusal(operator.delete_tenant(request).await).0, Code::NotFound);
    for node in 0..2 {
        assert_eq!(
            refusal(cluster.via(node, &acme).client("olivia").get_caller().await).0,
            Code::Unauthenticated
        );
    }
}

#[tokio::test]
async fn a_forged_forwarding_header_is_refused_on_every_node() {
    let (cluster, _, acme) = elsewhere().await;
    for (node, pass) in [(0, ""), (1, ""), (0, "1"), (1, &"0".repeat(64))] {
        let status = bare_watch(&cluster.via(node, &acme), Some(pass)).await.unwrap_err();
        assert_eq!(status.code(), Code::Unauthenticated, "{status}");
    }
}

#[tokio::test]
async fn nothing_is_forwarded_to_a_stranger_at_a_nodes_address() {
    let (mut cluster, stranger) = tokio::join!(Cluster::of(2), Cluster::of(1));
    cluster.nodes[0].from_peers.lead_to(place(&stranger.nodes[0].server.url()));
    cluster.nodes[1].server.restart().await;
    cluster.settle().await;
    let hidden = eventually("a tenant on the first node", async || {
        let tenant = cluster.tenant(&rand::random::<u64>().to_string()).await;
        (cluster.holder(&tenant).await == 0).then(|| cluster.via(1, &tenant))
    })
    .await;
    // Had the stranger been sent the key, the answer would be that it is not known.
    assert_eq!(refusal(impatient(&hidden, "olivia").get_caller().await).0, Code::Unavailable);
    cluster.nodes[1].server.process().output().says(&["is not that node"]);
}

#[tokio::test]
async fn a_paused_holder_ends_forwarded_waits_and_streams() {
    let (mut cluster, holder, acme) = elsewhere().await;
    acme.ask("books", &payment(250)).await;
    let mut watch = bare_watch(&acme, None).await.unwrap();
    next(&mut watch).await.unwrap();
    cluster.nodes[holder].server.process().signal(Signal::STOP);
    let agent = acme.client("books");
    let waits =
        join_all((0..3).map(|_| agent.check(CheckRequest { wait: Some(seconds(1)), ..payment(250) })));
    assert!(waits.await.iter().all(|waited| waited.as_ref().unwrap().verdict() == Verdict::Ask));
    let ended = loop {
        if let Err(status) = next(&mut watch).await {
            break status;
        }
    };
    assert_eq!(ended.code(), Code::Unavailable, "{ended}");
}
