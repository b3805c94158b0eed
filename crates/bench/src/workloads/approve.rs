//! `approve`: a call asks, the owner approves its card, and the call claims it; against Restate.

use anyhow::{Result, ensure};
use sayso_client::proto::{AnswerRequest, CardState, CardVersion, Decision, Verdict};

use crate::bench::Bench;
use crate::calls::{expect, open_card};
use crate::load::Figures;
use crate::node::Node;
use crate::peer;
use crate::report::Bound::RatioAtLeast;
use crate::report::{Row, Unit};
use crate::tenant::{Policy, Tenant};
use crate::wire::Wire;

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let (figures, peak_mb) = {
        let node = Node::fresh(bench).await?;
        (measure("approvals", bench, &node).await?, node.process.peak_mb()?)
    };
    let peer = peer::measure(bench, "approve").await?;
    let restate = peer.as_ref().map(|peer| peer.figures);
    Ok(vec![
        Row::new("ask, approve and claim, against Restate", Unit::PerSecond, figures.ops_per_s)
            .against(restate.map(|restate| restate.ops_per_s))
            .target(RatioAtLeast, 4.0, 10.0),
        Row::new("p99", Unit::Ms, figures.p99_ms).against(restate.map(|restate| restate.p99_ms)),
        Row::new("peak memory", Unit::Mb, peak_mb).against(peer.map(|peer| peer.peak_mb)),
    ])
}

pub async fn measure(what: &str, bench: &Bench, node: &Node) -> Result<Figures> {
    measure_in(what, bench, node, &Tenant::create(node, &Policy::asking(1)).await?).await
}

pub async fn measure_in(what: &str, bench: &Bench, node: &Node, tenant: &Tenant) -> Result<Figures> {
    node.drive(what, bench.load(), async |wire, number| once(wire, tenant, number).await).await
}

/// For a tenant with one agent.
pub async fn once(wire: &Wire, tenant: &Tenant, number: usize) -> Result<()> {
    let (call, card) = open_card(wire, tenant, number).await?;
    let cards = vec![CardVersion { card, version: 1 }];
    let answer = AnswerRequest { cards, decision: Decision::Approve.into(), ..Default::default() };
    let results = wire.call(&tenant.owner, &answer).await?.results;
    let is_approved = matches!(&results[..], [result] if result.state() == CardState::Approved);
    ensure!(is_approved, "an approval got {results:?}");
    expect(&call, &wire.call(&tenant.agents[0], &call).await?, Verdict::Allow, "approved")
}
