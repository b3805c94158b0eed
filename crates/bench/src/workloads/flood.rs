//! `flood`: a quiet tenant, with one call at a time, beside a flooding one against alone.
//!
//! The flood has its own connection and thread, so that the quiet calls wait only for the server.

use std::cell::Cell;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use sayso_client::Code;

use crate::bench::Bench;
use crate::calls::{Decisions, RULES, Shape};
use crate::load::Load;
use crate::node::Node;
use crate::report::Bound::RatioAtMost;
use crate::report::{Row, Unit, grouped};
use crate::tenant::Tenant;
use crate::wire::{Refusal, Wire};

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let (node, decisions) = (Node::fresh(bench).await?, Decisions::new(Shape::Spread, RULES));
    let quiet = Tenant::create(&node, &decisions.policy).await?;
    let loud = Tenant::create(&node, &decisions.policy).await?;
    let (wire, load) = (node.connect().await?, |in_flight| Load { in_flight, ..bench.load() });
    let call_quietly = async || load(1).run(async |n| decisions.check(&wire, &quiet, n).await).await;

    let alone = call_quietly().await?;
    let (address, flood_load) = (node.address, load(bench.sizes.flood));
    let flooding = tokio::task::spawn_blocking(move || flood(address, &loud, flood_load));
    let beside = call_quietly().await?;
    let (answered, shed) = flooding.await?.context("the flood")?;

    let what = format!("a quiet tenant's p99 beside {} in flight, against alone", grouped(bench.sizes.flood));
    Ok(vec![
        Row::new(what, Unit::Ms, beside.p99_ms).against(alone.p99_ms).target(RatioAtMost, 5.0, 2.0),
        Row::new("its p50", Unit::Ms, beside.p50_ms).against(alone.p50_ms),
        Row::new("the flood's calls that were answered", Unit::PerSecond, answered),
        Row::new("those that were shed", Unit::PerSecond, shed),
    ])
}

/// How many calls a second were answered, and how many shed. A flood heeds no retry delay.
#[tokio::main(flavor = "current_thread")]
async fn flood(address: SocketAddr, tenant: &Tenant, load: Load) -> Result<(f64, f64)> {
    let (decisions, wire) = (Decisions::new(Shape::Spread, RULES), Wire::connect(address).await?);
    let (sent, shed) = (Cell::new(0.0), Cell::new(0.0));
    let check = async |number| {
        sent.set(sent.get() + 1.0);
        decisions.check(&wire, tenant, number).await.or_else(|error| match error.downcast_ref() {
            Some(Refusal { code: Code::ResourceExhausted, .. }) => {
                shed.set(shed.get() + 1.0);
                Ok(())
            }
            _ => Err(error),
        })
    };
    let (rate, share) = (load.run(check).await?.ops_per_s, shed.get() / sent.get());
    Ok((rate * (1.0 - share), rate * share))
}
