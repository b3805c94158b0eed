//! Batches that are not yet in the tables, arranged for reading and for folding.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use foldhash::HashMap;
use tokio::sync::Notify;

use crate::{Batch, Entry, Error, Key, Result, SEQ_MAX, TenantId};

/// A fold starts when a node's memtables reach this size.
const FOLD_BYTES: usize = 32 << 20;
/// Writers wait from this size on.
const FULL_BYTES: usize = 96 << 20;
/// Roughly what an entry or a record costs beyond its bytes.
const ITEM_BYTES: usize = 160;

/// One shard's batches between two folds.
#[derive(Default)]
pub struct Memtable {
    pub tenants: HashMap<TenantId, Unfolded>,
    pub bytes: usize,
}

/// The sum of one tenant's batches.
#[derive(Default)]
pub struct Unfolded {
    pub entries: Vec<(Entry, Vec<u64>)>,
    /// Each key's last value and expiry.
    pub records: HashMap<Key, (Option<Bytes>, Option<i64>)>,
    pub wake_at: Option<i64>,
}

impl Memtable {
    /// Returns how many bytes the batch counts for.
    pub fn add(&mut self, tenant: TenantId, batch: Batch) -> usize {
        let entries = batch.entries.iter().map(|(entry, terms)| ITEM_BYTES + size(entry) + 8 * terms.len());
        let changes =
            batch.changes.iter().map(|change| ITEM_BYTES + change.value.as_ref().map_or(0, Bytes::len));
        let bytes = entries.chain(changes).sum();
        self.bytes += bytes;
        self.tenants.entry(tenant).or_default().add(batch);
        bytes
    }
}

impl Unfolded {
    pub fn add(&mut self, batch: Batch) {
        self.entries.extend(batch.entries);
        for change in batch.changes {
            self.records.insert(change.key, (change.value, change.expires_at));
        }
        self.wake_at = batch.wake_at;
    }

    /// The entries from `seq` on, with their terms.
    pub fn since(&self, seq: u64) -> &[(Entry, Vec<u64>)] {
        &self.entries[self.entries.partition_point(|(entry, _)| entry.seq < seq)..]
    }

    /// The last entry's seq and time.
    pub fn head(&self) -> Option<(u64, i64)> {
        self.entries.last().map(|(entry, _)| (entry.seq, entry.at))
    }
}

pub fn size(entry: &Entry) -> usize {
    entry.leaf.len() + entry.detail.as_ref().map_or(0, Bytes::len)
}

/// Refuses a batch whose entries do not continue the log from `head`, where that is known.
pub fn check_order(mut head: Option<(u64, i64)>, batch: &Batch) -> Result<()> {
    for (entry, _) in &batch.entries {
        let follows = head.is_none_or(|(seq, at)| entry.seq == seq + 1 && entry.at >= at);
        if !follows || !(1..SEQ_MAX).contains(&entry.seq) {
            let seq = entry.seq;
            return Err(Error::Invalid(format!(
                "entry {seq} does not follow the one before it; reload the tenant"
            )));
        }
        head = Some((entry.seq, entry.at));
    }
    Ok(())
}

/// The size of all of a node's memtables, which paces folds and writers.
#[derive(Default)]
pub struct Usage {
    bytes: AtomicUsize,
    grown: Notify,
    shrunk: Notify,
}

impl Usage {
    pub fn add(&self, bytes: usize) {
        let before = self.bytes.fetch_add(bytes, Relaxed);
        if before < FOLD_BYTES && before + bytes >= FOLD_BYTES {
            self.grown.notify_one();
        }
    }

    pub fn remove(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
        self.shrunk.notify_waiters();
    }

    pub async fn worth_folding(&self) {
        while self.bytes.load(Relaxed) < FOLD_BYTES {
            self.grown.notified().await;
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes.load(Relaxed) >= FULL_BYTES
    }

    pub async fn room(&self) {
        loop {
            let shrunk = self.shrunk.notified();
            if !self.is_full() {
                return;
            }
            shrunk.await;
        }
    }
}
