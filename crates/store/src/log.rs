//! A tenant's log: compressed blocks of entries in the tables, and the newest in the memtable.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::memtable::size;
use crate::sql::{Pool, Row, Value, values, within};
use crate::{Entry, Lease, Result, SEQ_MAX, TenantId, codec};

const BLOCK_ENTRIES_MAX: usize = 128;
/// A block holds no more than this, unless it is a single entry.
const BLOCK_BYTES_MAX: usize = 64 << 10;
const BLOCKS_PER_READ_MAX: u64 = 256;

/// Adds the rows of `log` that hold these entries.
pub fn add_rows(
    rows: &mut Vec<[Value; 6]>,
    tenant: TenantId,
    mut entries: &[(Entry, Vec<u64>)],
    scratch: &mut Vec<u8>,
) {
    while !entries.is_empty() {
        let sizes = entries.iter().take(BLOCK_ENTRIES_MAX).map(|(entry, _)| size(entry));
        let (block, rest) = entries.split_at(fitting(sizes, BLOCK_BYTES_MAX));
        rows.extend(block_row(tenant, block.iter().map(|(entry, _)| entry), scratch));
        entries = rest;
    }
}

/// The row of `log` for one block, unless it is empty.
pub fn block_row<'a>(
    tenant: TenantId,
    entries: impl DoubleEndedIterator<Item = &'a Entry> + Clone,
    scratch: &mut Vec<u8>,
) -> Option<[Value; 6]> {
    let last = entries.clone().next_back()?;
    let details = entries.clone().filter(|entry| entry.detail.is_some()).count();
    let block = codec::pack_block(entries, scratch);
    Some(values![tenant, last.seq, last.at, details, scratch.len(), block])
}

/// How many of the sizes fit in `bytes`: at least one, if there is one.
fn fitting(sizes: impl Iterator<Item = usize>, bytes: usize) -> usize {
    let mut total = 0;
    let fits = |(index, size): &(usize, usize)| {
        total += size;
        *index == 0 || total <= bytes
    };
    sizes.enumerate().take_while(fits).count()
}

/// The first blocks that have entries in `from..=to`, up to about `bytes`. Blocks with fewer than
/// `details_min` details are passed over.
pub async fn blocks(
    pool: &Pool,
    tenant: TenantId,
    (from, to): (u64, u64),
    details_min: u64,
    bytes: usize,
) -> Result<Vec<Vec<Entry>>> {
    let to = to.min(SEQ_MAX);
    if from > to {
        return Ok(Vec::new());
    }
    let sizes = "SELECT last_seq, size FROM log
                 WHERE tenant = $1 AND last_seq >= $2 AND details >= $4 AND last_seq <= coalesce(
                     (SELECT last_seq FROM log WHERE tenant = $1 AND last_seq >= $3 ORDER BY last_seq LIMIT 1), $3)
                 ORDER BY last_seq LIMIT $5";
    let rows = pool.query(sizes, values![tenant, from, to, details_min, BLOCKS_PER_READ_MAX]).await?;
    let sizes = rows.iter().map(|row| Ok(row.number(1)? as usize)).collect::<Result<Vec<_>>>()?;
    let chosen = &rows[..within(sizes, bytes)];
    let (Some(first), Some(last)) = (chosen.first(), chosen.last()) else { return Ok(Vec::new()) };
    let select = "SELECT size, block FROM log
                  WHERE tenant = $1 AND last_seq BETWEEN $2 AND $3 AND details >= $4 ORDER BY last_seq";
    pool.query(select, values![tenant, first.number(0)?, last.number(0)?, details_min])
        .await?
        .iter()
        .map(unpack)
        .collect()
}

/// The block that has `seq`, or else the next one, or else nothing.
pub async fn block_at(pool: &Pool, tenant: TenantId, seq: u64) -> Result<Vec<Entry>> {
    let select = "SELECT size, block FROM log WHERE tenant = $1 AND last_seq >= $2 ORDER BY last_seq LIMIT 1";
    pool.first(select, values![tenant, seq.min(SEQ_MAX)]).await?.as_ref().map_or(Ok(Vec::new()), unpack)
}

fn unpack(row: &Row) -> Result<Vec<Entry>> {
    codec::unpack_block(row.get(1)?, row.number(0)?)
}

impl Lease {
    /// The first entries in `seqs`, ascending, whose leaves and details fit in `bytes_max`; at least
    /// one, if there is one. Uncommitted entries count, so cap `seqs` at the last committed one.
    pub async fn entries(
        &self,
        tenant: TenantId,
        seqs: RangeInclusive<u64>,
        bytes_max: usize,
    ) -> Result<Vec<Entry>> {
        let (first_unfolded, unfolded) = self.holding.read(tenant, |layers| {
            let entries = || {
                let since = layers.oldest_first().flat_map(|layer| layer.since(*seqs.start()));
                since.map(|(entry, _)| entry).take_while(|entry| entry.seq <= *seqs.end())
            };
            let count = fitting(entries().map(size), bytes_max);
            (layers.first_seq(), entries().take(count).cloned().collect::<Vec<_>>())
        })?;

        let (mut from, to) = (*seqs.start(), (*seqs.end()).min(first_unfolded - 1));
        let (mut found, mut bytes) = (Vec::new(), 0);
        while bytes <= bytes_max {
            let blocks =
                blocks(&self.node().database.reader, tenant, (from, to), 0, bytes_max - bytes).await?;
            let Some(last_seq) = blocks.last().and_then(|block| block.last()).map(|entry| entry.seq) else {
                found.extend(unfolded);
                break;
            };
            for entry in blocks.into_iter().flatten().filter(|entry| (from..=to).contains(&entry.seq)) {
                bytes += size(&entry);
                found.push(entry);
            }
            from = last_seq + 1;
        }
        found.truncate(fitting(found.iter().map(size), bytes_max));
        self.vouch(found)
    }

    /// The entries with these seqs, in the order asked, less those that do not exist.
    pub async fn entries_at(&self, tenant: TenantId, seqs: &[u64]) -> Result<Vec<Entry>> {
        let mut found: BTreeMap<u64, Option<Entry>> = self.holding.read(tenant, |layers| {
            let find = |seq| {
                let mut next = layers.oldest_first().filter_map(|layer| layer.since(seq).first());
                next.find(|(entry, _)| entry.seq == seq).map(|(entry, _)| entry.clone())
            };
            seqs.iter().map(|seq| (*seq, find(*seq))).collect()
        })?;
        let mut block = Vec::<Entry>::new();
        for (seq, place) in found.iter_mut().filter(|(_, place)| place.is_none()) {
            if block.last().is_none_or(|last| last.seq < *seq) {
                block = block_at(&self.node().database.reader, tenant, *seq).await?;
            }
            if block.is_empty() {
                break;
            }
            // Copied, so that one entry does not keep its whole block in memory.
            *place = block.iter().find(|entry| entry.seq == *seq).map(|entry| Entry {
                leaf: entry.leaf.to_vec().into(),
                detail: entry.detail.as_ref().map(|detail| detail.to_vec().into()),
                ..*entry
            });
        }
        self.vouch(seqs.iter().filter_map(|seq| found.get(seq)?.clone()).collect())
    }

    /// The first seq whose time is `at` or later, or the last seq plus one if there is none.
    pub async fn seq_at(&self, tenant: TenantId, at: i64) -> Result<u64> {
        let (first_unfolded, unfolded) = self.holding.read(tenant, |layers| {
            let later = layers.oldest_first().find_map(|layer| {
                layer.entries.get(layer.entries.partition_point(|(entry, _)| entry.at < at))
            });
            (layers.first_seq(), later.map(|(entry, _)| entry.seq).or(layers.head().map(|(seq, _)| seq + 1)))
        })?;
        if let Some(seq) = unfolded.filter(|seq| *seq > first_unfolded) {
            return Ok(seq);
        }
        // Bisects the blocks. Every entry before `low` is earlier than `at`, and the block that has
        // `high`, if there is one, ends no earlier than `at`.
        let reader = &self.node().database.reader;
        let (mut low, mut high) = (1, self.last_seq(tenant).await? + 1);
        let probe = "SELECT last_seq, last_at FROM log WHERE tenant = $1 AND last_seq >= $2 ORDER BY last_seq LIMIT 1";
        while low < high {
            let middle = low.midpoint(high);
            match reader.first(probe, values![tenant, middle]).await? {
                Some(row) if row.get::<i64>(1)? < at => low = row.number(0)? + 1,
                _ => high = middle,
            }
        }
        let block = block_at(reader, tenant, low).await?;
        self.vouch(block.iter().find(|entry| entry.at >= at).map_or(low, |entry| entry.seq))
    }

    /// The last seq in the tables.
    async fn last_seq(&self, tenant: TenantId) -> Result<u64> {
        let select = "SELECT last_seq FROM tenants WHERE id = $1";
        self.node().database.reader.first(select, values![tenant]).await?.map_or(Ok(0), |row| row.number(0))
    }
}
