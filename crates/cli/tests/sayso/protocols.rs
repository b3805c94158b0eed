//! Clients that are not ours: grpcurl through reflection, and curl speaking gRPC-Web.

use prost::Message;
use sayso_client::proto::CheckResponse;
use serde_json::{Value, json};

use crate::harness::*;

async fn grpcurl(server: &Server, key: &str, method: &str, request: Value) -> Output {
    let (header, address) = (format!("authorization: Bearer {key}"), server.url().replace("http://", ""));
    run(command("grpcurl").args(["-plaintext", "-H", &header, "-d", &request.to_string(), &address, method]))
        .await
}

#[tokio::test]
async fn grpcurl_does_the_round_trip_through_reflection() {
    let (server, acme) = acme().await;
    let rpc = async |who, method: &str, request| {
        grpcurl(&server, acme.key(who), &format!("sayso.v1.{method}"), request).await
    };
    let check =
        json!({"action": "pay.transfer", "args_json": payment(250).args_json, "id": "g1", "attempt": "a"});
    let asked = rpc("books", "GateService/Check", check.clone()).await.exits(0).json();
    assert_eq!(asked["verdict"], "VERDICT_ASK");
    let listed = rpc("olivia", "CardService/ListCards", json!({})).await.exits(0).json();
    assert_eq!(listed["cards"][0]["id"], asked["card"]);

    let approval = json!({"cards": [{"card": asked["card"], "version": 1}], "decision": "DECISION_APPROVE"});
    rpc("adam", "CardService/Answer", approval.clone())
        .await
        .says(&["PermissionDenied", r#""reason": "NOT_ELIGIBLE""#]);
    rpc("olivia", "CardService/Answer", approval).await.exits(0).says(&["CARD_STATE_APPROVED"]);
    assert_eq!(rpc("books", "GateService/Check", check).await.exits(0).json()["verdict"], "VERDICT_ALLOW");
    rpc("books", "GateService/Report", json!({"id": "g1", "attempt": "a", "outcome": "OUTCOME_SUCCEEDED"}))
        .await
        .exits(0);
    rpc("olivia", "CardService/GetCard", json!({"card": asked["card"]}))
        .await
        .says(&["CARD_STATE_SUCCEEDED"]);
}

#[tokio::test]
async fn health_and_reflection_need_no_key() {
    let server = Server::new().started().await;
    let health =
        async || grpcurl(&server, "", "grpc.health.v1.Health/Check", json!({})).await.exits(0).json();
    eventually("health", async || (health().await["status"] == "SERVING").then_some(())).await;
    let services = ["GateService", "CardService", "PolicyService", "AuditService", "AdminService"];
    run(command("grpcurl").args(["-plaintext", &server.url().replace("http://", ""), "list"]))
        .await
        .exits(0)
        .says(&services);
    grpcurl(&server, "", "sayso.v1.CardService/ListCards", json!({})).await.says(&["Unauthenticated"]);
}

#[tokio::test]
async fn grpc_web_works_over_http_1() {
    let (server, acme) = acme().await;
    let message = payment(250).encode_to_vec();
    acme.write("request", [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat());
    let post = async |key: &str| {
        let mut curl = command("curl");
        curl.args([
            "-sS",
            "--noproxy",
            "*",
            "--http1.1",
            "--data-binary",
            "@request",
            "-o",
            "response",
            "-D",
            "-",
        ]);
        curl.args([
            "-H",
            "content-type: application/grpc-web+proto",
            "-H",
            &format!("authorization: Bearer {key}"),
        ]);
        run(curl.arg(server.url() + "/sayso.v1.GateService/Check").current_dir(acme.folder())).await.exits(0)
    };
    post("nobody").await.says(&["grpc-status: 16"]);
    post(acme.key("books")).await.says(&["content-type: application/grpc-web+proto"]);
    let body = std::fs::read(acme.folder().join("response")).unwrap();
    let (message, trailers) = body[5..].split_at(u32::from_be_bytes(body[1..5].try_into().unwrap()) as usize);
    assert_eq!(verdict(&CheckResponse::decode(message).unwrap()), "ask spend");
    assert!(String::from_utf8_lossy(trailers).contains("grpc-status:0"));
}
