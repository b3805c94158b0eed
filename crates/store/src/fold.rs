//! Moves committed batches from the memtables to the tables, in sorted bulk.
//!
//! One fenced transaction writes the rows and each shard's position, so a batch is folded exactly
//! once however often it is replayed. A failed fold kills its holdings; the journal still has their
//! batches for the next holder.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::task::spawn_blocking;

use crate::holding::{Frozen, Holding};
use crate::memtable::Unfolded;
use crate::sql::{Row, Session, Value, values};
use crate::store::Node;
use crate::{Result, TenantId, journal, log, terms};

/// The longest that a batch waits for a fold to start.
const FOLD_EVERY: Duration = Duration::from_secs(3);

pub async fn fold_loop(node: Arc<Node>) {
    loop {
        let _ = tokio::time::timeout(FOLD_EVERY, node.usage.worth_folding()).await;
        let _turn = node.turn.lock().await;
        if let Err(error) = node.fold(&node.holdings()).await {
            tracing::warn!(%error, "a fold failed");
        }
    }
}

impl Node {
    /// Folds every batch submitted so far. A holding that turns out to be fenced dies alone, without
    /// an error. The caller has the turn.
    pub async fn fold(&self, holdings: &[Arc<Holding>]) -> Result<()> {
        let mut parts: Vec<_> = holdings.iter().filter_map(Holding::freeze).collect();
        if parts.is_empty() {
            return Ok(());
        }
        self.settle(&holdings_of(&parts)).await;
        let outcome = self.write(&mut parts).await;
        for part in &parts {
            match &outcome {
                Ok(()) => part.holding.thaw(part.through),
                Err(error) => part.holding.kill(error.clone()),
            }
        }
        // Freeing a memtable takes milliseconds.
        spawn_blocking(move || drop(parts));
        outcome
    }

    async fn write(&self, parts: &mut Vec<Frozen>) -> Result<()> {
        loop {
            parts.retain(|part| part.holding.is_alive());
            if parts.is_empty() {
                return Ok(());
            }
            // All the slow work comes before the transaction, which holds locks. If the fence then
            // holds, nobody else has changed what was read.
            let select = "WITH v(id) AS ({rows})
                          SELECT t.id, last_seq, last_at, postings FROM v CROSS JOIN tenants t
                          WHERE t.id {=v.id} AND name <> ''";
            let ids = parts.iter().flat_map(|part| part.memtable.tenants.keys()).map(|id| values![*id]);
            let heads = self.database.writer.bulk(select, ids.collect()).await?;
            let shared = parts.clone();
            let rows = spawn_blocking(move || Rows::of(&shared, &heads)).await??;

            let Some(mut session) = self.begin_fenced(&holdings_of(parts)).await? else { continue };
            rows.write(&mut session).await?;
            let advance = "WITH v(shard, position) AS ({rows})
                           UPDATE folds SET position = v.position FROM v WHERE folds.shard {=v.shard}";
            session
                .bulk(advance, parts.iter().map(|part| values![part.holding.shard, part.through]).collect())
                .await?;
            session.commit().await?;
            return journal::drop_folded(&self.database, parts).await;
        }
    }
}

fn holdings_of(parts: &[Frozen]) -> Vec<Arc<Holding>> {
    parts.iter().map(|part| part.holding.clone()).collect()
}

/// What the tables know of a tenant before a fold.
#[derive(Default)]
pub struct Head {
    last_seq: u64,
    last_at: i64,
    postings: Vec<u8>,
}

/// What a fold writes, in the order of each table's key.
#[derive(Default)]
pub struct Rows {
    tenants: Vec<[Value; 5]>,
    records: Vec<[Value; 4]>,
    deleted: Vec<[Value; 2]>,
    log: Vec<[Value; 6]>,
    terms: Vec<[Value; 4]>,
    scratch: Vec<u8>,
}

impl Rows {
    /// A tenant that is not among `heads` has been deleted, and its batches go with it.
    fn of(parts: &[Frozen], heads: &[Row]) -> Result<Rows> {
        let unfolded: HashMap<_, _> = parts.iter().flat_map(|part| &part.memtable.tenants).collect();
        let mut heads =
            heads.iter().map(|row| Ok((TenantId(row.number(0)?), row))).collect::<Result<Vec<_>>>()?;
        heads.sort_unstable_by_key(|(tenant, _)| *tenant);
        let mut rows = Rows::default();
        for (tenant, row) in heads {
            let head = Head { last_seq: row.number(1)?, last_at: row.get(2)?, postings: row.get(3)? };
            if let Some(unfolded) = unfolded.get(&tenant) {
                rows.add(tenant, head, unfolded)?;
            }
        }
        Ok(rows)
    }

    pub fn add(&mut self, tenant: TenantId, mut head: Head, unfolded: &Unfolded) -> Result<()> {
        let entries = unfolded.since(head.last_seq + 1);
        if unfolded.entries.first().is_some_and(|(entry, _)| entry.seq != head.last_seq + 1) {
            // The writer's bug. Failing here would stop the shard's other tenants for good.
            tracing::error!(tenant = tenant.0, head.last_seq, "a batch does not continue the stored log");
        }
        log::add_rows(&mut self.log, tenant, entries, &mut self.scratch);
        terms::add_rows(&mut self.terms, tenant, entries, &mut head.postings)?;
        let (last_seq, last_at) =
            entries.last().map_or((head.last_seq, head.last_at), |(entry, _)| (entry.seq, entry.at));
        self.tenants.push(values![tenant, last_seq, last_at, unfolded.wake_at, head.postings]);

        let mut records: Vec<_> = unfolded.records.iter().collect();
        records.sort_unstable_by_key(|(key, _)| *key);
        for (key, (value, expires_at)) in records {
            match value {
                Some(value) => self.records.push(values![tenant, &key[..], *expires_at, &value[..]]),
                None => self.deleted.push(values![tenant, &key[..]]),
            }
        }
        Ok(())
    }

    /// SQLite's `OR FAIL` and `OR REPLACE` spare it an undo log for each statement.
    pub async fn write(self, session: &mut Session<'_>) -> Result<()> {
        let put = "WITH v(tenant, key, expires_at, value) AS ({rows})
                   INSERT {OR REPLACE|} INTO records SELECT * FROM v WHERE tenant IS NOT NULL
                   {|ON CONFLICT (tenant, key) DO UPDATE SET expires_at = excluded.expires_at, value = excluded.value}";
        session.bulk(put, self.records).await?;
        let delete = "WITH v(tenant, key) AS ({rows})
                      DELETE FROM records {WHERE rowid IN (SELECT records.rowid FROM v CROSS JOIN records|USING v}
                      WHERE records.tenant {=v.tenant} AND records.key = v.key {)|}";
        session.bulk(delete, self.deleted).await?;
        let append = "WITH v(tenant, last_seq, last_at, details, size, block) AS ({rows})
                      INSERT {OR FAIL|} INTO log SELECT * FROM v WHERE tenant IS NOT NULL";
        session.bulk(append, self.log).await?;
        let index = "WITH v(tenant, term, last_seq, seqs) AS ({rows})
                     INSERT {OR FAIL|} INTO terms SELECT * FROM v WHERE tenant IS NOT NULL";
        session.bulk(index, self.terms).await?;
        let advance = "WITH v(id, last_seq, last_at, wake_at, postings) AS ({rows})
                       UPDATE {OR FAIL|} tenants
                       SET last_seq = v.last_seq, last_at = v.last_at, wake_at = v.wake_at, postings = v.postings
                       FROM v WHERE tenants.id {=v.id}";
        session.bulk(advance, self.tenants).await.map(drop)
    }
}
