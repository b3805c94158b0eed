//! `console`: the inbox's first page with many open cards, against a hundred.

use anyhow::{Context, Result, ensure};
use sayso_client::proto::{CreateLinkRequest, RedeemLinkRequest};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::bench::Bench;
use crate::calls::open_card;
use crate::load::{each, median_ms};
use crate::node::Node;
use crate::report::Bound::RatioAtMost;
use crate::report::{Row, Unit, grouped};
use crate::tenant::{Policy, Tenant};

/// Enough that none reaches its limit of open cards before the tenant does.
const AGENTS: usize = 20;
const FEW: usize = 100;
const LOADS: usize = 101;

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let (few, many) = (first_page_ms(bench, FEW).await?, first_page_ms(bench, bench.sizes.cards).await?);
    let what = format!("the first page with {} open cards, against {FEW}", grouped(bench.sizes.cards));
    Ok(vec![Row::new(what, Unit::Ms, many).against(few).target(RatioAtMost, 2.0, None)])
}

async fn first_page_ms(bench: &Bench, cards: usize) -> Result<f64> {
    let node = Node::fresh(bench).await?;
    let (tenant, wire) = (Tenant::create(&node, &Policy::asking(AGENTS)).await?, node.connect().await?);
    each(cards, bench.in_flight, async |number| open_card(&wire, &tenant, number).await.map(drop)).await?;
    sleep(bench.load().warm_up).await;

    let link = node.operator.with_key(&tenant.owner_key)?.create_link(CreateLinkRequest {}).await?;
    let redeemed = node.operator.with_key(&link.code)?.redeem_link(RedeemLinkRequest {}).await?;
    let session = redeemed.session.context("the link gave no session")?.secret;
    let request = format!("GET / HTTP/1.0\r\nCookie: sayso_session={session}\r\n\r\n");
    let load = async || {
        let (mut socket, mut page) = (TcpStream::connect(node.address).await?, String::new());
        socket.write_all(request.as_bytes()).await?;
        socket.read_to_string(&mut page).await?;
        ensure!(page.contains(&format!("({cards}) Inbox")), "this is not the inbox: {page:.400}");
        Ok(())
    };
    median_ms(LOADS, load).await
}
