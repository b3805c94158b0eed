//! Reading records: the memtable first, then one query for all tenants' misses. And their expiry.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use crate::database::Database;
use crate::sql::{Value, values};
use crate::store::{Node, now_ms};
use crate::{Error, Key, Lease, Loaded, RESIDENT_BELOW, Result, TenantId};

const LOOKUPS_MAX: usize = 256;
const LOAD_PAGE: usize = 4096;
const SWEEP_PAGE: usize = 2000;

/// A `get` that the memtable could not answer whole.
pub struct Lookup {
    tenant: TenantId,
    /// The keys still unknown, each with its place in `found`.
    missing: Vec<(usize, Key)>,
    found: Vec<Option<Bytes>>,
    reply: oneshot::Sender<Result<Vec<Option<Bytes>>>>,
}

impl Lease {
    /// The value under each key, counting batches that are submitted but not yet committed.
    pub async fn get(&self, tenant: TenantId, keys: &[Key]) -> Result<Vec<Option<Bytes>>> {
        let (mut found, mut missing) = (vec![None; keys.len()], Vec::new());
        self.holding.read(tenant, |layers| {
            for (place, key) in keys.iter().enumerate() {
                match layers.oldest_first().rev().find_map(|layer| layer.records.get(key)) {
                    Some((value, _)) => found[place].clone_from(value),
                    None => missing.push((place, *key)),
                }
            }
        })?;
        if missing.is_empty() {
            return Ok(found);
        }
        let (reply, answer) = oneshot::channel();
        self.node().lookups.send(Lookup { tenant, missing, found, reply }).map_err(|_| Error::Closed)?;
        self.vouch(answer.await.map_err(|_| Error::Closed)??)
    }

    /// The end of a tenant's log and its resident records, or `None` if there is no such tenant.
    /// Like every read, it counts submitted batches; submit none for this tenant while it runs.
    pub async fn load(&self, tenant: TenantId) -> Result<Option<Loaded>> {
        let (head, unfolded) = self.holding.read(tenant, |layers| {
            let records = layers.oldest_first().flat_map(|layer| &layer.records);
            let resident = records.filter(|(key, _)| key[0] < RESIDENT_BELOW);
            (layers.head(), resident.map(|(key, (value, _))| (*key, value.clone())).collect::<Vec<_>>())
        })?;
        let reader = &self.node().database.reader;
        let select = "SELECT last_seq, last_at FROM tenants WHERE id = $1 AND name <> ''";
        let Some(row) = reader.first(select, values![tenant]).await? else { return self.vouch(None) };
        let (last_seq, last_at) = head.unwrap_or((row.number(0)?, row.get(1)?));

        let select = "SELECT key, value FROM records WHERE tenant = $1 AND key > $2 AND key < $3 ORDER BY key LIMIT $4";
        let mut resident = BTreeMap::<Key, Bytes>::new();
        loop {
            let after = resident.last_key_value().map_or(&[][..], |(key, _)| key);
            let rows = reader.query(select, values![tenant, after, vec![RESIDENT_BELOW], LOAD_PAGE]).await?;
            for row in &rows {
                let key =
                    row.get::<&[u8]>(0)?.try_into().map_err(|_| Error::Damaged("a key's length is wrong"))?;
                resident.insert(key, row.get::<Vec<u8>>(1)?.into());
            }
            if rows.len() < LOAD_PAGE {
                break;
            }
        }
        for (key, value) in unfolded {
            match value {
                Some(value) => resident.insert(key, value),
                None => resident.remove(&key),
            };
        }
        self.vouch(Some(Loaded { last_seq, last_at, resident: resident.into_iter().collect() }))
    }
}

pub async fn lookup_loop(node: Arc<Node>, mut queue: mpsc::UnboundedReceiver<Lookup>) {
    let mut lookups = Vec::new();
    while let Some(first) = queue.recv().await {
        // Tasks that are about to ask join this query.
        tokio::task::yield_now().await;
        lookups.push(first);
        lookups.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(LOOKUPS_MAX - 1));
        let outcome = look_up(&node.database, &mut lookups).await;
        for lookup in lookups.drain(..) {
            // The caller may have stopped waiting.
            let _ = lookup.reply.send(outcome.clone().map(|()| lookup.found));
        }
    }
}

async fn look_up(database: &Database, lookups: &mut [Lookup]) -> Result<()> {
    let mut rows: Vec<[Value; 3]> = Vec::with_capacity(2 * lookups.len());
    let mut places = Vec::with_capacity(rows.capacity());
    for (index, lookup) in lookups.iter().enumerate() {
        for (place, key) in &lookup.missing {
            rows.push(values![places.len(), lookup.tenant, &key[..]]);
            places.push((index, *place));
        }
    }
    let select = "WITH v(n, tenant, key) AS ({rows})
                  SELECT n, value FROM v CROSS JOIN records r WHERE r.tenant {=v.tenant} AND r.key = v.key";
    for row in database.getter.bulk(select, rows).await? {
        let (index, place) = places[row.number(0)? as usize];
        lookups[index].found[place] = Some(row.get::<Vec<u8>>(1)?.into());
    }
    Ok(())
}

/// Drops expired records, a page at a time, resting for as long as it works.
pub async fn drop_expired(database: &Database) -> Result<()> {
    // Any node sweeps for all, so PostgreSQL's clock must agree with its own.
    let delete = "DELETE FROM records WHERE {rowid IN |ctid = ANY(ARRAY}(
                      SELECT {rowid|ctid} FROM records
                      WHERE expires_at <= {$1|least($1, (extract(epoch FROM now()) * 1000)::bigint)}
                      ORDER BY expires_at LIMIT $2 {|FOR UPDATE SKIP LOCKED}){|)} RETURNING tenant";
    let now = now_ms();
    loop {
        let started = Instant::now();
        if database.writer.query(delete, values![now, SWEEP_PAGE]).await?.len() < SWEEP_PAGE {
            return Ok(());
        }
        tokio::time::sleep(started.elapsed().min(Duration::from_secs(1))).await;
    }
}
