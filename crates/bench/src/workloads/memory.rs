//! `memory`: what a node keeps resident when it is idle, and with many open cards.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use tokio::time::sleep;

use crate::bench::Bench;
use crate::calls::open_card;
use crate::load::each;
use crate::node::Node;
use crate::report::Bound::FigureAtMost;
use crate::report::{Row, Unit, grouped};
use crate::tenant::{Policy, Tenant};

/// Enough that none reaches its limit of open cards before the tenant does.
const AGENTS: usize = 20;

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let (node, count) = (Node::fresh(bench).await?, bench.sizes.cards);
    let settled_mb = async || {
        sleep(bench.load().warm_up).await;
        node.process.resident_mb()
    };
    let idle = settled_mb().await?;

    let (tenant, wire) = (Tenant::create(&node, &Policy::asking(AGENTS)).await?, node.connect().await?);
    let open = async |number| open_card(&wire, &tenant, number).await.map(|(_, card)| card);
    let cards = HashSet::<_>::from_iter(each(count, bench.in_flight, open).await?).len();
    ensure!(cards == count, "{count} calls opened {cards} cards");
    let with_cards = settled_mb().await?;
    Ok(vec![
        Row::new("idle", Unit::Mb, idle).target(FigureAtMost, 40.0, 20.0),
        Row::new(format!("with {} open cards", grouped(count)), Unit::Mb, with_cards).target(
            FigureAtMost,
            300.0,
            150.0,
        ),
        Row::new("at the peak, while they opened", Unit::Mb, node.process.peak_mb()?),
    ])
}
