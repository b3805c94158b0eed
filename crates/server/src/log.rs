//! Reads one tenant's log and its audit tree. Callers stay at or below a seq that they know is committed.

use std::ops::RangeInclusive;

use bytes::Bytes;
use sayso_audit::{Fetched, Hash, Needs, Node};
use sayso_core::event::Event;
use sayso_core::time::Time;
use sayso_store::{Change, Entry, Key, Lease, Query, TenantId};

use crate::status::{Result, internal, of_store};

/// About how many bytes of entries are read at once.
const READ_BYTES: usize = 1 << 20;
/// How many entries are read at once by their seqs, when each may be as large as a call.
pub const PICK_MAX: usize = 32;

#[derive(Clone, Copy)]
pub struct Log<'a> {
    pub lease: &'a Lease,
    pub tenant: TenantId,
}

impl Log<'_> {
    /// The first entries of `seqs`: at least one, unless the range is empty.
    pub async fn read(self, seqs: RangeInclusive<u64>) -> Result<Vec<Entry>> {
        if seqs.is_empty() {
            return Ok(Vec::new());
        }
        let entries = self.lease.entries(self.tenant, seqs.clone(), READ_BYTES).await.map_err(of_store)?;
        match entries.first() {
            Some(first) if first.seq == *seqs.start() => Ok(entries),
            _ => Err(internal(format_args!("event {} is missing from a log", seqs.start()))),
        }
    }

    pub async fn pick(self, seqs: &[u64]) -> Result<Vec<(Entry, Event)>> {
        let entries = self.lease.entries_at(self.tenant, seqs).await.map_err(of_store)?;
        entries.into_iter().map(|entry| event(&entry).map(|event| (entry, event))).collect()
    }

    /// The first `limit` seqs that have a term of every group.
    pub async fn search(
        self,
        all: Vec<Vec<u64>>,
        seqs: RangeInclusive<u64>,
        newest_first: bool,
        limit: usize,
    ) -> Result<Vec<u64>> {
        if seqs.is_empty() {
            return Ok(Vec::new());
        }
        self.lease.search(self.tenant, Query { all, seqs, newest_first, limit }).await.map_err(of_store)
    }

    /// The first seq at or after that time.
    pub async fn seq_at(self, at: Time) -> Result<u64> {
        self.lease.seq_at(self.tenant, at.0).await.map_err(of_store)
    }

    /// Reads what a root or a proof needs.
    pub async fn fetch(self, needs: std::result::Result<Needs, sayso_audit::Error>) -> Result<Fetched> {
        let needs = needs.map_err(|error| {
            crate::status::status(tonic::Code::OutOfRange, "out_of_range", &error.to_string())
        })?;
        let mut fetched = Fetched::default();
        let keys: Vec<Key> = needs.nodes.iter().map(|&(height, index)| node_key(height, index)).collect();
        for (&(height, index), value) in
            needs.nodes.iter().zip(self.lease.get(self.tenant, &keys).await.map_err(of_store)?)
        {
            if let Some(hash) = value.and_then(|value| value.first_chunk().copied()) {
                fetched.add_node(Node { height, index, hash: Hash(hash) });
            }
        }
        for range in needs.leaves {
            let (mut next, last) = range.into_inner();
            while next <= last {
                for entry in self.read(next..=last).await? {
                    fetched.add_leaf(entry.seq, &entry.leaf);
                    next = entry.seq + 1;
                }
            }
        }
        Ok(fetched)
    }
}

pub fn event(entry: &Entry) -> Result<Event> {
    serde_json::from_slice(&entry.leaf).map_err(internal)
}

/// The record of a completed node of the tree.
pub fn node_change(node: Node) -> Change {
    Change {
        key: node_key(node.height, node.index),
        value: Some(Bytes::copy_from_slice(&node.hash.0)),
        expires_at: None,
    }
}

/// By the node's last leaf and then its height, so that new nodes come last.
fn node_key(height: u8, index: u64) -> Key {
    let mut key = [0; 17];
    key[0] = 0xf0;
    key[1..9].copy_from_slice(&((index + 1) << height).to_be_bytes());
    key[9] = height;
    key
}
