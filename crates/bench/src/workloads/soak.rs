//! `soak`: a steady mix of work for a long time, after which the node must hold no more than it did halfway.

use std::time::Duration;

use anyhow::{Result, ensure};
use sayso_client::proto::{CheckRequest, ListEventsRequest, Verdict, WatchRequest, WatchResponse};

use super::approve;
use crate::bench::Bench;
use crate::calls::{Decisions, RULES, Shape, expect, lone};
use crate::load::{each, percentile};
use crate::node::Node;
use crate::report::Bound::RatioAtMost;
use crate::report::{Row, Unit, grouped};
use crate::tenant::{Policy, Tenant};

/// In each second.
const DECISIONS: usize = 500;
const APPROVALS: usize = 50;
const EXPIRIES: usize = 5;
const GROWTH_MAX: f64 = 1.1;

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (node, decisions) = (Node::fresh(bench).await?, Decisions::new(Shape::Addressed, RULES));
    let deciding = Tenant::create(&node, &decisions.policy).await?;
    let asking = Tenant::create(&node, &Policy::asking(1)).await?;
    let (wire, reader) = (node.connect().await?, node.operator.with_key(&deciding.owner_key)?);
    let (mut seconds, mut samples) = (tokio::time::interval(Duration::from_secs(1)), Vec::new());
    for second in 0..60 * bench.sizes.minutes {
        seconds.tick().await;
        // A watcher that comes, hears something and goes without a word.
        let passing = node.connect().await?;
        let mut watcher = passing.open(&asking.owner, &WatchRequest::default()).await?;
        let decide = async |n| decisions.check(&wire, &deciding, second * DECISIONS + n).await;
        each(DECISIONS, bench.in_flight, decide).await?;
        each(APPROVALS, bench.in_flight, async |n| approve::once(&wire, &asking, n).await).await?;
        ensure!(watcher.next::<WatchResponse>().await?.is_some(), "a stream ended");

        for _ in 0..EXPIRIES {
            let expires_in = Some(Duration::from_secs(5).try_into()?);
            let call = CheckRequest { expires_in, ..lone("connector0.action0", "{}".into()) };
            expect(&call, &wire.call(&asking.agents[0], &call).await?, Verdict::Ask, "level")?;
        }
        // A tenant that is used once, and left to be unloaded.
        approve::once(&passing, &Tenant::create(&node, &Policy::asking(1)).await?, 0).await?;
        let search = ListEventsRequest { agent: "agent0".into(), ..Default::default() };
        ensure!(!reader.list_events(search).await?.events.is_empty(), "a search found nothing");

        let (resident, files) = (node.process.resident_mb()?, node.process.open_files()?);
        samples.push([resident, files as f64]);
        if second % 60 == 59 {
            eprintln!("  minute {}: {resident:.1} MB, {files} open files", second / 60 + 1);
        }
    }
    let row = |what: &str, unit, column: usize| {
        let median = |quarter: usize| {
            let samples = samples.iter().skip(quarter * samples.len() / 4).take(samples.len() / 4);
            percentile(&mut samples.map(|sample| sample[column]).collect::<Vec<_>>(), 50)
        };
        let what = format!(
            "{what} in the last quarter of {} minutes, against the second",
            grouped(bench.sizes.minutes)
        );
        Row::new(what, unit, median(3)).against(median(1)).target(RatioAtMost, GROWTH_MAX, None)
    };
    Ok(vec![row("memory", Unit::Mb, 0), row("open files", Unit::Count, 1)])
}
