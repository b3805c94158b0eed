//! The term index, and searching it.
//!
//! A posting moves from the memtable to the tenant's own row, and from there, once enough have
//! gathered, to rows of `terms`. So a quiet tenant costs a fold one update rather than a row for
//! each term. A search reads the three places in that order, and so misses nothing.

use std::collections::VecDeque;

use foldhash::HashSet;

use crate::codec::{self, Posting};
use crate::sql::{Pool, Value, values};
use crate::{Entry, Lease, Query, Result, SEQ_MAX, TenantId};

/// The most that a tenant's row holds; with more, PostgreSQL would compress it.
const TENANT_POSTINGS_BYTES_MAX: usize = 1200;
/// Keeps a row of `terms` within one page.
const ROW_SEQS_MAX: usize = 384;
/// A cursor reads this many rows at first, and twice as many each time.
const PAGE_ROWS_MIN: usize = 4;
const PAGE_ROWS_MAX: usize = 256;

/// Indexes entries: in `gathered`, the tenant's row's postings, or else in new rows of `terms`.
pub fn add_rows(
    rows: &mut Vec<[Value; 4]>,
    tenant: TenantId,
    entries: &[(Entry, Vec<u64>)],
    gathered: &mut Vec<u8>,
) -> Result<()> {
    let mut postings: Vec<_> = postings_of(entries).collect();
    // A posting takes at least a byte, so more than this cannot fit.
    if postings.len() <= TENANT_POSTINGS_BYTES_MAX {
        postings.sort_unstable();
        codec::put_postings(gathered, &postings);
        if gathered.len() <= TENANT_POSTINGS_BYTES_MAX {
            return Ok(());
        }
        postings.clear();
    }
    codec::get_postings(&std::mem::take(gathered), &mut postings)?;
    postings.sort_unstable();
    postings.dedup();
    for run in postings.chunk_by(|a, b| a.0 == b.0).flat_map(|term| term.chunks(ROW_SEQS_MAX)) {
        let (term, last_seq) = run[run.len() - 1];
        let mut seqs = Vec::with_capacity(run.len() + 8);
        codec::put_seqs(&mut seqs, run);
        rows.push(values![tenant, term, last_seq, seqs]);
    }
    Ok(())
}

fn postings_of(entries: &[(Entry, Vec<u64>)]) -> impl Iterator<Item = Posting> {
    entries.iter().flat_map(|(entry, terms)| terms.iter().map(|term| (*term, entry.seq)))
}

impl Lease {
    /// The seqs of the first entries that match. Uncommitted entries count, so cap `seqs` at the last
    /// committed one. The work follows the page and the rarest group, not the length of the log.
    pub async fn search(&self, tenant: TenantId, query: Query) -> Result<Vec<u64>> {
        let wanted: HashSet<u64> = query.all.iter().flatten().copied().collect();
        let (head, mut recent) = self.holding.read(tenant, |layers| {
            let postings =
                layers.oldest_first().flat_map(|layer| postings_of(layer.since(*query.seqs.start())));
            (layers.head(), postings.filter(|(term, _)| wanted.contains(term)).collect::<Vec<_>>())
        })?;
        let pool = &self.node().database.reader;
        let select = "SELECT last_seq, postings FROM tenants WHERE id = $1 AND name <> ''";
        let Some(row) = pool.first(select, values![tenant]).await? else { return self.vouch(Vec::new()) };
        codec::get_postings(row.get(1)?, &mut recent)?;
        let last_seq = head.map_or(row.number(0)?, |(seq, _)| seq);

        let index = Index { pool, tenant, newest_first: query.newest_first };
        recent.iter_mut().for_each(|(_, seq)| *seq = index.rank(*seq));
        recent.sort_unstable();
        let cursors = |group: &Vec<u64>| group.iter().map(|term| Cursor::new(*term, &recent)).collect();
        let mut groups: Vec<Vec<Cursor>> = query.all.iter().map(cursors).collect();

        let (first, last) = ((*query.seqs.start()).max(1), (*query.seqs.end()).min(last_seq));
        let (mut rank, end) = if query.newest_first { (!last, !first) } else { (first, last) };
        let mut found = Vec::new();
        // Each group in turn moves the candidate on to its own next entry, until none moves it.
        'search: while rank <= end && found.len() < query.limit {
            for group in &mut groups {
                let mut next = u64::MAX;
                for cursor in group {
                    next = next.min(cursor.seek(&index, rank).await?);
                }
                if next > rank {
                    rank = next;
                    continue 'search;
                }
            }
            found.push(index.rank(rank));
            rank += 1;
        }
        self.vouch(found)
    }
}

/// One tenant's rows of `terms`, read in one direction.
struct Index<'a> {
    pool: &'a Pool,
    tenant: TenantId,
    newest_first: bool,
}

impl Index<'_> {
    /// Turns a seq into a rank, which ascends in the order of the search, and back.
    fn rank(&self, seq: u64) -> u64 {
        if self.newest_first { !seq } else { seq }
    }

    /// The ranks in a term's next `limit` rows from `rank` on, and whether those were the last rows.
    async fn page(&self, term: u64, rank: u64, limit: usize) -> Result<(Vec<u64>, bool)> {
        let select = if self.newest_first {
            "SELECT seqs FROM terms WHERE tenant = $1 AND term = $2 AND last_seq <= coalesce(
                 (SELECT last_seq FROM terms WHERE tenant = $1 AND term = $2 AND last_seq >= $3
                  ORDER BY last_seq LIMIT 1), $3)
             ORDER BY last_seq DESC LIMIT $4"
        } else {
            "SELECT seqs FROM terms WHERE tenant = $1 AND term = $2 AND last_seq >= $3 ORDER BY last_seq LIMIT $4"
        };
        let rows =
            self.pool.query(select, values![self.tenant, term, self.rank(rank).min(SEQ_MAX), limit]).await?;
        let mut ranks = Vec::new();
        for row in &rows {
            codec::get_seqs(&mut row.get(0)?, |seq| ranks.push(self.rank(seq)))?;
        }
        ranks.sort();
        Ok((ranks, rows.len() < limit))
    }
}

/// Walks one term's ranks.
struct Cursor {
    term: u64,
    /// Those that are not yet in `terms`.
    recent: VecDeque<u64>,
    page: VecDeque<u64>,
    page_rows: usize,
    last_page: bool,
}

impl Cursor {
    fn new(term: u64, recent: &[Posting]) -> Cursor {
        let own = recent[recent.partition_point(|posting| posting.0 < term)..].iter();
        let recent = own.take_while(|posting| posting.0 == term).map(|posting| posting.1).collect();
        Cursor { term, recent, page: VecDeque::new(), page_rows: PAGE_ROWS_MIN, last_page: false }
    }

    /// The first rank from `rank` on, or `u64::MAX`, which no entry has.
    async fn seek(&mut self, index: &Index<'_>, rank: u64) -> Result<u64> {
        if !self.last_page && self.page.back().is_none_or(|last| *last < rank) {
            let (ranks, last_page) = index.page(self.term, rank, self.page_rows).await?;
            (self.page, self.last_page) = (ranks.into(), last_page);
            self.page_rows = (2 * self.page_rows).min(PAGE_ROWS_MAX);
        }
        let first = |ranks: &mut VecDeque<u64>| {
            while ranks.pop_front_if(|passed| *passed < rank).is_some() {}
            ranks.front().copied().unwrap_or(u64::MAX)
        };
        Ok(first(&mut self.recent).min(first(&mut self.page)))
    }
}
