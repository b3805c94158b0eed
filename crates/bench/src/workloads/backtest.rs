//! `backtest`: how fast a long log is replayed against how fast its calls are decided, the memory that
//! this takes against a log of half the length, and live calls beside a replay against alone.
//!
//! Each node is restarted after the filling, so its peak memory is that of the replay.

use std::time::Instant;

use anyhow::{Result, ensure};
use sayso_client::Client;
use sayso_client::proto::BacktestRequest;
use sayso_client::proto::backtest_request::Change;

use super::decide;
use crate::bench::Bench;
use crate::calls::{Decisions, MANY, RULES, Shape};
use crate::load::{Figures, Load, each, first_number};
use crate::node::Node;
use crate::report::Bound::{RatioAtLeast, RatioAtMost};
use crate::report::{Row, Unit, grouped};
use crate::tenant::Tenant;

const FILLING_IN_FLIGHT: usize = 16;
/// Takes a rule away, so that some calls are newly denied.
const PATCH: &str = "rules: {rule0: null}";

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (decisions, events) = (Decisions::new(Shape::Spread, RULES), bench.sizes.replayed);
    let half_mb = Log::fill(bench, &decisions, events / 2).await?.peak_mb().await?;
    let log = Log::fill(bench, &decisions, events).await?;
    let what = format!("peak memory for {} events, against half as many", grouped(events));
    let memory =
        Row::new(what, Unit::Mb, log.peak_mb().await?).against(half_mb).target(RatioAtMost, 1.5, 1.1);

    let speed = async || {
        let decided = decide::measure("Check", bench, &Node::fresh(bench).await?, &decisions).await?;
        let row = Row::new("events replayed, against decisions", Unit::PerSecond, log.replay().await?);
        Ok(vec![row.against(decided.ops_per_s).target(RatioAtLeast, 2.0, None)])
    };
    let mut rows = bench.rounds(speed).await?;
    rows.push(memory);

    // Last, since live calls make the log longer.
    let live = async || {
        let mut rows = Vec::new();
        for in_flight in [1, bench.in_flight] {
            let load = Load { in_flight, ..bench.load() };
            let alone = log.call("alone", load, &decisions).await?;
            let replaying = async {
                loop {
                    log.replay().await?;
                }
            };
            let beside = tokio::select! {
                beside = log.call("beside replays", load, &decisions) => beside,
                failed = replaying => failed,
            }?;
            let what = format!("p99 of {in_flight} in flight beside replays, against alone");
            rows.push(Row::new(what, Unit::Ms, beside.p99_ms).against(alone.p99_ms).target(
                RatioAtMost,
                2.0,
                None,
            ));
        }
        Ok(rows)
    };
    rows.extend(bench.rounds(live).await?);
    Ok(rows)
}

struct Log {
    node: Node,
    tenant: Tenant,
    owner: Client,
    calls: u64,
}

impl Log {
    async fn fill(bench: &Bench, decisions: &Decisions, events: usize) -> Result<Log> {
        eprintln!("  filling a log with {} events", grouped(events));
        let node = Node::fresh(bench).await?;
        let (tenant, wire) = (Tenant::create(&node, &decisions.policy).await?, node.connect().await?);
        // Starting at rule 0 puts a call that the patch changes into even the shortest log.
        let (first, batches) = (first_number().next_multiple_of(6 * RULES), events.div_ceil(MANY));
        each(batches, FILLING_IN_FLIGHT, async |n| decisions.check_many(&wire, &tenant, first + n).await)
            .await?;
        drop(wire);
        let node = Node::start(node.stop().await?).await?;
        let owner = node.operator.with_key(&tenant.owner_key)?;
        Ok(Log { node, tenant, owner, calls: (batches * MANY) as u64 })
    }

    /// In events a second.
    async fn replay(&self) -> Result<f64> {
        let request = BacktestRequest { change: Some(Change::Patch(PATCH.into())), since: None };
        let (began, cpu_us, mut replayed) = (Instant::now(), self.node.process.cpu_us()?, 0);
        let report = self.owner.backtest(request, |events, _| replayed = events).await?;
        let (events, seconds) = (replayed as f64, began.elapsed().as_secs_f64());
        let denied = report.newly_denied.as_ref().map_or(0, |denied| denied.count);
        ensure!(report.calls >= self.calls && denied > 0 && !report.loosens, "the backtest found {report:?}");
        let cpu_us = (self.node.process.cpu_us()? - cpu_us) / events;
        eprintln!("  replay: {:.0}/s; the server's CPU for each: {cpu_us:.1} µs", events / seconds);
        Ok(events / seconds)
    }

    async fn peak_mb(&self) -> Result<f64> {
        self.replay().await.and_then(|_| self.node.process.peak_mb())
    }

    async fn call(&self, what: &str, load: Load, decisions: &Decisions) -> Result<Figures> {
        self.node.drive(what, load, async |wire, n| decisions.check(wire, &self.tenant, n).await).await
    }
}
