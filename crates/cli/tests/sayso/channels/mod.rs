//! Channels, through the real binary. Every service that they talk to is on loopback.

mod chat;
mod email;
mod people;
mod slack;
mod telegram;
mod webhooks;

use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use sayso_client::proto::{Card, CardState, FailedDelivery};
use serde_json::{Map, Value, json};

use crate::harness::*;

pub fn unstarted() -> Server {
    Server::new().flags(&["--allow-destination", "127.0.0.1,localhost"])
}

pub async fn server() -> Server {
    unstarted().started().await
}

/// The example company, whose people have addresses. Fay and Mel have none on Telegram.
pub async fn company(server: &Server, name: &str) -> Tenant {
    let person = |(name, telegram): (&str, u32)| {
        let mut addresses =
            json!({"slack": format!("U{}", name.to_uppercase()), "email": format!("{name}@acme.example")});
        if telegram <= 1004 {
            addresses["telegram"] = telegram.into();
        }
        (name.to_owned(), addresses)
    };
    let people: Map<_, _> =
        ["olivia", "adam", "maya", "finn", "fay", "mel"].into_iter().zip(1001..).map(person).collect();
    let tenant = server.tenant(name, ACME).await;
    tenant.patch(&json!({"people": people}).to_string()).await;
    tenant
}

/// What `sayso --json connect KIND FLAGS` prints for the owner.
pub async fn connect(tenant: &Tenant, kind: &str, flags: &[&str]) -> Value {
    let is_faked = flags.windows(2).any(|pair| pair[0] == "--api-url" && pair[1].contains("://127.0.0.1:"));
    assert!(is_faked || !flags.contains(&"--bot-token"), "this would reach the real {kind}");
    tenant.json(&tenant.owner, &[&["connect", kind], flags].concat()).await
}

pub async fn reaches(tenant: &Tenant, card: &str, state: CardState) -> Card {
    let what = format!("{card} to be {}", state.word());
    eventually(&what, async || Some(tenant.card(card).await).filter(|card| card.state() == state)).await
}

pub async fn failed_delivery(tenant: &Tenant, card: &str) -> FailedDelivery {
    eventually("a failed delivery", async || tenant.card(card).await.failed_deliveries.pop()).await
}

/// Serves until the test ends, and gives its URL.
pub async fn listen(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let service = TowerToHyperService::new(router.clone());
            tokio::spawn(async move {
                _ = Builder::new(TokioExecutor::new())
                    .serve_connection_with_upgrades(TokioIo::new(socket), service)
                    .await;
            });
        }
    });
    url
}
