//! Sayso's storage: each tenant's log and records, as bytes, on SQLite or PostgreSQL.
//!
//! A node takes shards from a [`Store`] and writes through their [`Lease`]s. A submitted [`Batch`]
//! is at once visible to reads on that node (the *memtable*), is acknowledged once it is fsynced
//! with everyone else's (the *journal*), and later moves in sorted bulk to the tables (the *fold*).
//!
//! A write that fails, or whose outcome is unknown, kills the leases that it touched. Take their
//! shards again and reload: the new epoch keeps a late commit from landing.

mod backup;
mod codec;
mod copy;
mod database;
mod erase;
mod error;
mod files;
mod fold;
mod guard;
mod holding;
mod journal;
mod log;
mod memtable;
mod records;
mod shards;
mod sql;
mod store;
mod tenants;
mod terms;

use std::ops::RangeInclusive;

use bytes::Bytes;

pub use backup::backup;
pub use database::FORMAT_VERSION;
pub use error::{Error, Result};
pub use guard::Guard;
pub use shards::Lease;
pub use sql::within;
pub use store::Store;

/// How many shards the tenants are spread over.
pub const SHARDS: u16 = 256;

/// Records whose kind byte is below this are resident: [`Lease::load`] returns them.
pub const RESIDENT_BELOW: u8 = 0x80;

/// A shard's number, below [`SHARDS`].
pub type Shard = u16;

/// How many times a shard has been taken.
pub type Epoch = u64;

/// A record's key: a kind byte, then 16 bytes.
pub type Key = [u8; 17];

/// A tenant's id: 63 random bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TenantId(pub u64);

impl TenantId {
    pub fn shard(self) -> Shard {
        (self.0 % u64::from(SHARDS)) as Shard
    }
}

/// Writes or deletes one record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub key: Key,
    /// `None` deletes.
    pub value: Option<Bytes>,
    /// Unix milliseconds. The record stays readable until a sweep drops it, some time afterwards.
    pub expires_at: Option<i64>,
}

/// One item of a tenant's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// From 1, without gaps.
    pub seq: u64,
    /// Unix milliseconds; never goes back.
    pub at: i64,
    pub leaf: Bytes,
    /// The part that can be erased.
    pub detail: Option<Bytes>,
}

/// What one tenant commits, whole or not at all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    /// Each entry with the terms that [`Lease::search`] finds it by.
    pub entries: Vec<(Entry, Vec<u64>)>,
    /// Applied in order.
    pub changes: Vec<Change>,
    /// The tenant's next timer, or `None` for no timer. Every batch replaces it, except an empty one.
    pub wake_at: Option<i64>,
}

impl Batch {
    /// Whether the batch has neither entries nor changes, and so writes nothing.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.changes.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TenantRow {
    pub id: TenantId,
    pub name: String,
    /// Unix milliseconds.
    pub created_at: i64,
}

/// What a tenant's writer starts from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loaded {
    /// 0 for an empty log, as is `last_at`.
    pub last_seq: u64,
    pub last_at: i64,
    /// In key order.
    pub resident: Vec<(Key, Bytes)>,
}

/// Which entries [`Lease::search`] finds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    /// An entry matches if it has a term of every group. With no groups, every entry does.
    pub all: Vec<Vec<u64>>,
    pub seqs: RangeInclusive<u64>,
    pub newest_first: bool,
    pub limit: usize,
}

/// The largest seq that a SQL integer holds.
const SEQ_MAX: u64 = i64::MAX as u64;
