//! `channels`: `decide` and `approve` in a tenant that has a webhook, against one that has no channel.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use sayso_client::proto::ConnectChannelRequest;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::approve;
use crate::bench::Bench;
use crate::calls::{Decisions, RULES, Shape};
use crate::node::{Node, Store};
use crate::report::Bound::RatioAtLeast;
use crate::report::{Row, Unit};
use crate::tenant::{Policy, Tenant};

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let (listener, received, mut endpoint) =
        (TcpListener::bind("127.0.0.1:0").await?, Arc::default(), JoinSet::new());
    let url = format!("http://{}", listener.local_addr()?);
    endpoint.spawn(take_webhooks(listener, Arc::clone(&received)));
    let start = async |policy: &Policy, has_channel: bool| {
        let node =
            Node::start(Store::new(bench, vec![("SAYSO_ALLOW_DESTINATION", "127.0.0.1".into())])?).await?;
        let tenant = Tenant::create(&node, policy).await?;
        if has_channel {
            let settings = [("url".into(), url.clone())].into();
            let request = ConnectChannelRequest { kind: "webhook".into(), settings, ..Default::default() };
            node.operator.with_key(&tenant.owner_key)?.connect_channel(request).await?;
        }
        anyhow::Ok((node, tenant))
    };
    let decisions = Decisions::new(Shape::Spread, RULES);
    let decide = async |what, has_channel| {
        let (node, tenant) = start(&decisions.policy, has_channel).await?;
        let figures =
            node.drive(what, bench.load(), async |wire, n| decisions.check(wire, &tenant, n).await).await?;
        node.stop().await.map(|_| figures.ops_per_s)
    };
    let approve = async |what, has_channel| {
        let (node, tenant) = start(&Policy::asking(1), has_channel).await?;
        let figures = approve::measure_in(what, bench, &node, &tenant).await?;
        node.stop().await.map(|_| figures.ops_per_s)
    };
    let rows = vec![
        Row::new(
            "decisions with a webhook, against none",
            Unit::PerSecond,
            decide("with a webhook", true).await?,
        )
        .against(decide("with no channel", false).await?)
        .target(RatioAtLeast, 0.9, None),
        Row::new(
            "ask, approve and claim, the same",
            Unit::PerSecond,
            approve("approvals with a webhook", true).await?,
        )
        .against(approve("approvals with no channel", false).await?),
    ];
    ensure!(received.load(Relaxed) > 0, "the endpoint received nothing");
    Ok(rows)
}

/// Answers each request as soon as it begins, and reads it to its end.
async fn take_webhooks(listener: TcpListener, received: Arc<AtomicUsize>) {
    let mut connections = JoinSet::new();
    while let Ok((mut socket, _)) = listener.accept().await {
        received.fetch_add(1, Relaxed);
        while connections.try_join_next().is_some() {}
        connections.spawn(async move {
            socket.read_u8().await?;
            socket.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
            socket.read_to_end(&mut Vec::new()).await
        });
    }
}
