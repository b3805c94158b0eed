//! The commit loop: every waiting batch of every tenant, in one fsynced statement.
//!
//! On PostgreSQL that statement also locks each shard's row and checks its epoch, so a takeover
//! either waits for the commit or rejects it. On SQLite one process has the files, so the check is
//! whether the holding is alive, and a takeover waits for the commit in flight.
//!
//! Only this loop calls `done`, which keeps answers in the order of their batches.

use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use crate::database::Database;
use crate::holding::{Cut, Frozen, Holding};
use crate::shards::{depose_unless, same_epoch};
use crate::sql::values;
use crate::store::Node;
use crate::{Batch, Lease, Result, SHARDS, TenantId};

impl Lease {
    /// Adds a batch to the next commit, without blocking. Reads on this node see it at once.
    ///
    /// `done` runs on the runtime after the fsync, in the order of submission, and must be quick.
    /// [`Error::Invalid`](crate::Error::Invalid) refuses this batch alone. After any other error
    /// the lease is dead or being released, and the batch may or may not be stored.
    ///
    /// An empty batch writes nothing, but waits for earlier ones and checks the epoch, so that a
    /// deposed holder cannot answer a read.
    pub fn submit(&self, tenant: TenantId, batch: Batch, done: impl FnOnce(Result<()>) + Send + 'static) {
        if self.holding.submit(tenant, batch, Box::new(done)) {
            self.node().enqueue(&self.holding);
        }
    }

    /// Returns at once, unless the node's memtables are full. Await it before making a batch.
    pub async fn room(&self) {
        let usage = &self.node().usage;
        if usage.is_full() {
            tokio::select! {
                () = usage.room() => {}
                () = self.dead() => {}
            }
        }
    }
}

impl Node {
    fn enqueue(&self, holding: &Arc<Holding>) {
        // The loop outlives every handle to the store, unless the runtime itself is stopping.
        let _ = self.commits.send(holding.clone());
    }

    /// Waits until every batch submitted so far is committed, or its holding is dead.
    pub async fn settle(&self, holdings: &[Arc<Holding>]) {
        let mut answers = Vec::new();
        for holding in holdings {
            let (tell, answer) = oneshot::channel();
            if holding.wait(Box::new(move |outcome| drop(tell.send(outcome)))) {
                self.enqueue(holding);
            }
            answers.push((holding, answer));
        }
        for (holding, answer) in answers {
            if answer.await.is_err() {
                holding.kill(crate::Error::Closed);
            }
        }
    }
}

pub async fn commit_loop(node: Arc<Node>, mut queue: mpsc::UnboundedReceiver<Arc<Holding>>) {
    let mut cuts = Vec::new();
    while let Some(first) = queue.recv().await {
        // Tasks that are about to submit join this commit rather than wait out its fsync.
        tokio::task::yield_now().await;
        // Gather before cutting: a holding that has been cut can join the queue again.
        let others = std::iter::from_fn(|| queue.try_recv().ok());
        let holdings: Vec<_> = others.take(usize::from(SHARDS) - 1).chain([first]).collect();
        cuts.extend(holdings.into_iter().map(|holding| (holding.cut(), holding)));

        if let Err(error) = commit(&node.database, &mut cuts).await {
            tracing::warn!(%error, shards = cuts.len(), "a commit failed");
            cuts.iter().for_each(|(_, holding)| holding.kill(error.clone()));
        }
        for (cut, holding) in cuts.drain(..) {
            let outcome = holding.check();
            for done in cut.waiting {
                // One caller's panic must not stop everyone's commits.
                let _ = catch_unwind(AssertUnwindSafe(|| done(outcome.clone())));
            }
        }
    }
}

async fn commit(database: &Database, cuts: &mut [(Cut, Arc<Holding>)]) -> Result<()> {
    let writes = cuts.iter().any(|(cut, _)| !cut.row.is_empty());
    let live = cuts.iter_mut().filter(|(_, holding)| holding.is_alive());
    if database.files.is_some() {
        let rows = live.filter(|(cut, _)| !cut.row.is_empty());
        let rows =
            rows.map(|(cut, holding)| values![holding.shard, cut.position, take(&mut cut.row)]).collect();
        let append = "WITH v(shard, position, batches) AS ({rows})
                      INSERT INTO journal SELECT * FROM v WHERE shard IS NOT NULL";
        return database.journal.bulk(append, rows).await.map(drop);
    }
    // Taking a lock is itself a write, so a check alone takes none.
    let locked = if writes { "ORDER BY s.shard FOR SHARE OF s" } else { "" };
    let same_epoch = same_epoch();
    let append = format!(
        "WITH v(shard, epoch, position, batches) AS ({{rows}}),
              held AS (SELECT v.* FROM v JOIN shards s ON s.shard {{=v.shard}} AND {same_epoch} {locked}),
              appended AS (INSERT INTO journal SELECT shard, position, batches FROM held WHERE length(batches) > 0)
         SELECT shard FROM held"
    );
    let rows =
        live.map(|(cut, holding)| values![holding.shard, holding.epoch, cut.position, take(&mut cut.row)]);
    let appending = database.journal.bulk(&append, rows.collect());
    let holdings: Vec<_> = cuts.iter().map(|(_, holding)| holding).collect();
    // Once every holding is dead the answer no longer matters, and it may never come.
    let abandoned = async {
        for holding in holdings {
            holding.dead().await;
        }
    };
    let held = tokio::select! {
        biased;
        held = appending => held?,
        () = abandoned => return Ok(()),
    };
    depose_unless(&held, cuts.iter().map(|(_, holding)| holding)).map(drop)
}

/// Gives new holdings the rows that earlier holders left. They must be sorted by shard.
pub async fn replay(database: &Database, holdings: &[Arc<Holding>]) -> Result<()> {
    if database.files.is_some() {
        // A commit whose fsync failed can reappear after a crash, until a later one overwrites it.
        database.journal.query("UPDATE pairing SET takes = takes + 1", []).await?;
    }
    let select = "WITH v(shard) AS ({rows})
                  SELECT v.shard, position, batches FROM journal CROSS JOIN v WHERE {+|}journal.shard {=v.shard}";
    let found = database
        .journal
        .bulk(select, holdings.iter().map(|holding| values![holding.shard]).collect())
        .await?;
    let mut rows = found.into_iter().map(|row| Ok((row.number(1)?, row))).collect::<Result<Vec<_>>>()?;
    rows.sort_by_key(|(position, _)| *position);
    for (_, row) in rows {
        if let Ok(index) = holdings.binary_search_by_key(&row.shard(0)?, |holding| holding.shard) {
            holdings[index].replay(row.get::<Vec<u8>>(2)?.into())?;
        }
    }
    Ok(())
}

/// Deletes the rows of a fold that has committed. That needs no fence: nobody replays them.
///
/// SQLite scans the journal once. Without the `+`, which drops the column's affinity, it would
/// scan `v` for every row rather than index it.
pub async fn drop_folded(database: &Database, parts: &[Frozen]) -> Result<()> {
    let delete = "WITH v(shard, after, through) AS ({rows})
                  DELETE FROM journal {WHERE rowid IN (SELECT journal.rowid FROM journal CROSS JOIN v|USING v}
                  WHERE {+|}journal.shard {=v.shard} AND position > v.after
                      AND position <= v.through {)|}";
    let rows = parts.iter().map(|part| values![part.holding.shard, part.after, part.through]);
    database.journal.bulk(delete, rows.collect()).await.map(drop)
}
