//! `watchers`: how soon each watcher, on its own connection, hears of a new card.
//!
//! A commit cannot be seen from outside, so the time runs from just before the check is sent. It
//! includes the commit, and is never less than the time from the commit to the watcher.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use sayso_client::proto::watch_response::Item;
use sayso_client::proto::{CardChange, WatchRequest, WatchResponse};
use tokio::time::{sleep_until, timeout};

use crate::bench::Bench;
use crate::calls::open_card;
use crate::load::{PATIENCE, each, ms, percentile};
use crate::node::Node;
use crate::report::Bound::FigureAtMost;
use crate::report::{Row, Unit, grouped};
use crate::tenant::{Policy, Tenant};
use crate::wire::Replies;

/// The next card opens this long after the last, or when every watcher has heard of that one.
const PACE: Duration = Duration::from_millis(20);

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let (one, many) = (measure(bench, 1).await?, measure(bench, bench.sizes.watchers).await?);
    let what = format!("check to watcher, p99, with {} watchers against 1", grouped(bench.sizes.watchers));
    Ok(vec![
        Row::new(what, Unit::Ms, many.p99_ms).against(one.p99_ms).target(FigureAtMost, 50.0, 10.0),
        Row::new("p50", Unit::Ms, many.p50_ms).against(one.p50_ms),
        Row::new("peak memory", Unit::Mb, many.peak_mb).against(one.peak_mb),
    ])
}

struct Heard {
    p50_ms: f64,
    p99_ms: f64,
    peak_mb: f64,
}

async fn measure(bench: &Bench, count: usize) -> Result<Heard> {
    let node = Node::fresh(bench).await?;
    let (tenant, wire) = (Tenant::create(&node, &Policy::asking(10)).await?, node.connect().await?);
    let mut watchers = each(count, 32, async |_| watch(&node, &tenant).await).await?;

    let (load, mut times) = (bench.load(), Vec::new());
    let from = Instant::now() + load.warm_up;
    for number in (0..).take_while(|_| Instant::now() < from + load.length) {
        let began = Instant::now();
        let hearing = try_join_all(watchers.iter_mut().map(next_opened));
        let both = async { tokio::try_join!(open_card(&wire, &tenant, number), hearing) };
        let ((_, card), heard) = timeout(PATIENCE, both).await.context("a watcher heard nothing")??;
        ensure!(heard.iter().all(|(heard, _)| *heard == card), "a watcher heard of another card than {card}");
        if began >= from {
            times.extend(heard.iter().map(|(_, at)| ms(*at - began)));
        }
        sleep_until((began + PACE).into()).await;
    }
    ensure!(!times.is_empty(), "no card opened in time; give it more --seconds");
    let (p50_ms, p99_ms) = (percentile(&mut times, 50), percentile(&mut times, 99));
    Ok(Heard { p50_ms, p99_ms, peak_mb: node.process.peak_mb()? })
}

/// A stream that is past its snapshot, which is empty.
async fn watch(node: &Node, tenant: &Tenant) -> Result<Replies> {
    let mut stream = node.connect().await?.open(&tenant.owner, &WatchRequest::default()).await?;
    match next_item(&mut stream).await? {
        Item::Snapshot(snapshot) if snapshot.last && snapshot.cards.is_empty() => Ok(stream),
        other => bail!("a stream began with {other:?}"),
    }
}

/// The card that opens next, and when the watcher heard of it.
async fn next_opened(stream: &mut Replies) -> Result<(String, Instant)> {
    loop {
        match next_item(stream).await? {
            Item::Heartbeat(_) => {}
            Item::Change(CardChange { kind, card: Some(card) }) if kind == "card_opened" => {
                return Ok((card.id, Instant::now()));
            }
            other => bail!("a watcher got {other:?}"),
        }
    }
}

async fn next_item(stream: &mut Replies) -> Result<Item> {
    stream.next::<WatchResponse>().await?.and_then(|response| response.item).context("a stream ended")
}
