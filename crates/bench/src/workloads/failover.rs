//! `failover`: three nodes share the tenants, and one is killed, paused or drained.
//!
//! Every tenant is called at a steady pace through the two others, with no retry and without waiting
//! for its earlier calls. The figure is the longest that any tenant goes without an answer.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use futures_util::stream::FuturesUnordered;
use rustix::process::Signal;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use crate::bench::Bench;
use crate::calls::{Decisions, Shape, random_id};
use crate::load::{PATIENCE, each, first_number, ms};
use crate::node::{Node, Store};
use crate::report::Bound::FigureAtMost;
use crate::report::{Row, Unit};
use crate::services::{self, Database};
use crate::tenant::Tenant;
use crate::wire::{Refusal, Wire};

/// So many that every node has some.
const TENANTS: usize = 48;
/// Between one tenant's calls, and so the least that can be measured.
const PACE: Duration = Duration::from_millis(25);
/// In which tenants that have moved are loaded.
const WARM_UP: Duration = Duration::from_secs(1);
/// A call that takes longer has failed.
const CALL_MAX: Duration = Duration::from_secs(5);
/// How many of the 256 shards each of the three nodes has once they have evened out, at the least.
const SHARDS_MIN: usize = 80;

#[derive(Clone, Copy)]
enum Fault {
    Kill,
    Pause,
    Drain,
}

#[derive(Default)]
struct Outage {
    longest: Duration,
    failed_calls: usize,
}

struct Cluster {
    database: Database,
    survivors: [Node; 2],
    decisions: Decisions,
    tenants: Vec<Tenant>,
}

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let cluster = Cluster::start(bench).await?;
    let round = async || {
        let suffer = async |fault| cluster.suffer(fault, bench.load().length).await;
        let (killed, paused, drained) =
            (suffer(Fault::Kill).await?, suffer(Fault::Pause).await?, suffer(Fault::Drain).await?);
        let row = |how, outage: &Outage| {
            Row::new(format!("a {how} node's tenants are served again"), Unit::Ms, ms(outage.longest))
        };
        Ok(vec![
            row("killed", &killed).target(FigureAtMost, 5000.0, 2000.0),
            row("paused", &paused).target(FigureAtMost, 5000.0, 2000.0),
            row("drained", &drained).target(FigureAtMost, 1000.0, None),
            Row::new("calls that failed in the drain", Unit::Count, drained.failed_calls as f64).target(
                FigureAtMost,
                None,
                0.0,
            ),
        ])
    };
    bench.rounds(round).await
}

impl Cluster {
    async fn start(bench: &Bench) -> Result<Cluster> {
        let (database, decisions) = (Database::create().await?, Decisions::new(Shape::Spread, 1));
        let settings = vec![
            ("SAYSO_DATABASE", database.url.clone()),
            ("SAYSO_REDIS", services::redis()?),
            ("SAYSO_MASTER_KEY", random_id()),
        ];
        let store = Store::new(bench, settings)?;
        let first = Node::start(store.clone()).await?;
        let tenants = each(TENANTS, 8, async |_| Tenant::create(&first, &decisions.policy).await).await?;
        let second = Node::start(store).await.context("the second node")?;
        Ok(Cluster { database, survivors: [first, second], decisions, tenants })
    }

    /// Adds a third node, lets it take its share, and does this to it. Calls go on for `length` at least.
    async fn suffer(&self, fault: Fault, length: Duration) -> Result<Outage> {
        let victim = Node::start(self.survivors[0].store.clone()).await.context("the third node")?;
        timeout(PATIENCE, self.even_out(&victim))
            .await
            .context("the third node got no share of the shards")??;
        let wires = [self.survivors[0].connect().await?, self.survivors[1].connect().await?];
        let warm = Cell::new(Some(Instant::now() + WARM_UP));
        timeout(PATIENCE, self.call_all(&wires, &warm))
            .await
            .context("a tenant was not served before the fault")??;

        let end = Cell::new(None);
        let harming = async {
            sleep(10 * PACE).await;
            let began = Instant::now();
            let left = match fault {
                Fault::Kill => victim.process.signal(Signal::KILL).map(|()| Some(victim))?,
                Fault::Pause => victim.process.signal(Signal::STOP).map(|()| Some(victim))?,
                Fault::Drain => victim.stop().await.map(|_| None)?,
            };
            end.set(Some(Instant::now().max(began + length)));
            Ok(left)
        };
        // A paused node stays, with its connections open, until every tenant is served without it.
        let (outage, _victim) =
            timeout(length + PATIENCE, async { tokio::try_join!(self.call_all(&wires, &end), harming) })
                .await
                .context("a tenant was not served again")??;
        Ok(outage)
    }

    async fn even_out(&self, newest: &Node) -> Result<()> {
        loop {
            let holders = self.database.query("SELECT address FROM shards").await?;
            let shards = |node: &Node| {
                let port = format!(":{}", node.address.port());
                holders.lines().filter(|holder| holder.contains(&port)).count()
            };
            if self.survivors.iter().chain([newest]).all(|node| shards(node) >= SHARDS_MIN) {
                return Ok(());
            }
            sleep(Duration::from_millis(200)).await;
        }
    }

    async fn call_all(&self, wires: &[Wire; 2], end: &Cell<Option<Instant>>) -> Result<Outage> {
        let calling =
            self.tenants.iter().zip(wires.iter().cycle()).map(|(tenant, wire)| self.call(wire, tenant, end));
        let worst = |all: Outage, one: Outage| Outage {
            longest: all.longest.max(one.longest),
            failed_calls: all.failed_calls + one.failed_calls,
        };
        Ok(try_join_all(calling).await?.into_iter().fold(Outage::default(), worst))
    }

    /// Calls until one that was sent after `end` is answered. A wrong verdict is an error, not a failed call.
    async fn call(&self, wire: &Wire, tenant: &Tenant, end: &Cell<Option<Instant>>) -> Result<Outage> {
        let (mut ticks, mut calls, mut number) = (interval(PACE), FuturesUnordered::new(), first_number());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let check = async |number| {
            (Instant::now(), timeout(CALL_MAX, self.decisions.check(wire, tenant, number)).await)
        };
        let (mut outage, mut answered_at, mut is_over) = (Outage::default(), Instant::now(), false);
        loop {
            tokio::select! {
                _ = ticks.tick(), if !is_over => {
                    number += 1;
                    calls.push(check(number));
                }
                Some((sent_at, result)) = calls.next() => match result {
                    Ok(Ok(())) => {
                        outage.longest = outage.longest.max(answered_at.elapsed());
                        answered_at = Instant::now();
                        is_over |= end.get().is_some_and(|end| sent_at >= end);
                    }
                    Ok(Err(error)) if !error.is::<Refusal>() && !error.is::<h2::Error>() => return Err(error),
                    _ => outage.failed_calls += 1,
                },
                else => return Ok(outage),
            }
        }
    }
}
