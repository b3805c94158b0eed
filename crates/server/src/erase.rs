//! Carries out erasures: walks the log, has the core empty its records, and drops the details.

use std::sync::Arc;
use std::time::Duration;

use sayso_core::event::{Event, Kind};
use sayso_core::tenant::{Erasure, Subject};
use sayso_core::time::{HOUR, Time};
use sayso_store::Entry;

use crate::log::{PICK_MAX, event};
use crate::status::{Result, of_store};
use crate::writer::Writer;

/// How many details are dropped in one go.
const DETAILS_AT_ONCE: usize = 4096;

/// How often to look for events that are past this retention.
pub fn interval(retention: Duration) -> Duration {
    (retention / 10).clamp(Duration::from_secs(1), HOUR)
}

/// Applies the retention, and finishes erasures that were cut short.
pub async fn in_background(writer: Arc<Writer>) {
    let Ok(_turn) = writer.erasing.try_lock() else { return };
    let erased = async {
        begin_retention(&writer).await?;
        finish_listed(&writer, None).await
    };
    if let Err(status) = erased.await {
        tracing::warn!("an erasure will be tried again: {}", status.message());
    }
}

/// Finishes an erasure that the core has begun, whether or not the caller stays. Gives how many details it dropped.
pub async fn finish(writer: Arc<Writer>, erasure: Erasure) -> Result<u64> {
    let finishing = tokio::spawn(async move {
        let _turn = writer.erasing.lock().await;
        finish_listed(&writer, Some(erasure)).await
    });
    finishing.await.map_err(crate::status::internal)?
}

async fn begin_retention(writer: &Writer) -> Result<()> {
    let (retention, now, after, last) = writer
        .run(0, |tenant| Ok((tenant.policy().retention, tenant.now(), tenant.retained_after(), tenant.seq())))
        .await?;
    let Some(retention) = retention else { return Ok(()) };
    let kept_from = Time(now.0.saturating_sub(retention.as_millis().try_into().unwrap_or(i64::MAX)));
    let through = writer.log().seq_at(kept_from).await?.saturating_sub(1).min(last);
    // An erasure is an event too, and must not call for another.
    let first = writer.log().read(after + 1..=through).await?;
    let is_work = |entry: &Entry| event(entry).is_ok_and(|event| event.kind != Kind::Erased);
    if first.iter().any(is_work) || first.last().is_some_and(|entry| entry.seq < through) {
        writer.run(0, move |tenant| Ok(tenant.erase_old(after, through))).await?;
    }
    Ok(())
}

/// Gives how many details `counted` dropped.
async fn finish_listed(writer: &Writer, counted: Option<Erasure>) -> Result<u64> {
    let mut count = 0;
    for erasure in writer.run(0, |tenant| Ok(tenant.erasing().to_vec())).await? {
        let dropped = walk(writer, &erasure).await?;
        count += if counted.as_ref() == Some(&erasure) { dropped } else { 0 };
        writer.lease.scrub().await.map_err(of_store)?;
        let ending = writer.run(0, move |tenant| {
            tenant.end_erasure(&erasure);
            Ok(())
        });
        ending.await?;
    }
    Ok(count)
}

async fn walk(writer: &Writer, erasure: &Erasure) -> Result<u64> {
    let mut next = if let Subject::After(seq) = erasure.subject { seq + 1 } else { 1 };
    let (mut details, mut dropped) = (Vec::new(), 0);
    loop {
        let page = page(writer, erasure, next).await?;
        let last = page.last().map(|(entry, _)| entry.seq);
        let reached = || page.iter().filter(|(_, event)| erasure.reaches(event));
        details.extend(reached().filter(|(entry, _)| entry.detail.is_some()).map(|(entry, _)| entry.seq));
        let with_records = reached()
            .map(|(_, event)| event)
            .filter(|event| event.card.is_some() || event.kind == Kind::CallReported);
        for events in with_records.cloned().collect::<Vec<Event>>().chunks(PICK_MAX) {
            let empty = |event: &Event| {
                let (erasure, event) = (erasure.clone(), event.clone());
                writer.run(0, move |tenant| tenant.erase_records_of(&erasure, &event))
            };
            futures_util::future::try_join_all(events.iter().map(empty)).await?;
        }
        if details.len() >= DETAILS_AT_ONCE || last.is_none() {
            dropped +=
                writer.lease.erase(writer.id, &std::mem::take(&mut details)).await.map_err(of_store)?;
        }
        let Some(last) = last else { return Ok(dropped) };
        next = last + 1;
    }
}

/// The next events that the erasure may reach.
async fn page(writer: &Writer, erasure: &Erasure, next: u64) -> Result<Vec<(Entry, Event)>> {
    let (log, seqs) = (writer.log(), next..=erasure.through);
    match erasure.term() {
        Some(term) => log.pick(&log.search(vec![vec![term]], seqs, false, PICK_MAX).await?).await,
        None => {
            log.read(seqs).await?.into_iter().map(|entry| event(&entry).map(|event| (entry, event))).collect()
        }
    }
}
