//! `decide`: the peer's 200 rules and 1,200 calls, one by one and through `CheckMany`, against Cerbos.

use anyhow::Result;

use crate::bench::Bench;
use crate::calls::{Decisions, MANY, RULES, Shape};
use crate::load::Figures;
use crate::node::Node;
use crate::peer;
use crate::report::Bound::{RatioAtLeast, RatioAtMost};
use crate::report::{Row, Unit};
use crate::tenant::Tenant;

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let decisions = Decisions::new(Shape::Spread, RULES);
    let (one, peak_mb) = {
        let node = Node::fresh(bench).await?;
        (measure("Check", bench, &node, &decisions).await?, node.process.peak_mb()?)
    };
    let peer = peer::measure(bench, "decide").await?;
    let node = Node::fresh(bench).await?;
    let tenant = Tenant::create(&node, &decisions.policy).await?;
    let many = node
        .drive("CheckMany", bench.load(), async |wire, n| decisions.check_many(wire, &tenant, n).await)
        .await?;

    let cerbos = peer.as_ref().map(|peer| peer.figures);
    Ok(vec![
        Row::new("decisions, against Cerbos", Unit::PerSecond, one.ops_per_s)
            .against(cerbos.map(|cerbos| cerbos.ops_per_s))
            .target(RatioAtLeast, 2.0, 3.0),
        Row::new("p99", Unit::Ms, one.p99_ms).against(cerbos.map(|cerbos| cerbos.p99_ms)).target(
            RatioAtMost,
            0.7,
            0.33,
        ),
        Row::new("peak memory", Unit::Mb, peak_mb).against(peer.map(|peer| peer.peak_mb)),
        Row::new("decisions through CheckMany", Unit::PerSecond, many.ops_per_s * MANY as f64)
            .against(cerbos.map(|cerbos| cerbos.ops_per_s))
            .target(RatioAtLeast, None, 10.0),
    ])
}

/// Checks calls one by one, in a new tenant.
pub async fn measure(what: &str, bench: &Bench, node: &Node, decisions: &Decisions) -> Result<Figures> {
    let tenant = Tenant::create(node, &decisions.policy).await?;
    node.drive(what, bench.load(), async |wire, n| decisions.check(wire, &tenant, n).await).await
}
