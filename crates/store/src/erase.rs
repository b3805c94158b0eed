//! Drops entries' details, and removes the traces of what was dropped from SQLite's files.

use std::sync::Arc;

use crate::holding::Holding;
use crate::log::{block_row, blocks};
use crate::store::Node;
use crate::{Lease, Result, Store, TenantId};

/// About how much of the log one transaction rewrites. Folds wait for it.
const STEP_BYTES: usize = 4 << 20;

impl Lease {
    /// Durably drops the details of these entries. Returns how many had one. After a failure some may
    /// be gone; erase again.
    pub async fn erase(&self, tenant: TenantId, seqs: &[u64]) -> Result<u64> {
        let mut seqs = seqs.to_vec();
        seqs.sort_unstable();
        self.erase_spans(tenant, seqs.into_iter().map(|seq| (seq, seq)).collect()).await
    }

    /// As [`Lease::erase`], for `from_seq..=to_seq`.
    pub async fn erase_through(&self, tenant: TenantId, from_seq: u64, to_seq: u64) -> Result<u64> {
        self.erase_spans(tenant, [(from_seq, to_seq)].into()).await
    }

    /// Afterwards, details that were erased and records that were overwritten or deleted are gone
    /// from SQLite's files. PostgreSQL leaves that to its own vacuum.
    pub async fn scrub(&self) -> Result<()> {
        self.holding.check()?;
        self.store.scrub().await
    }

    async fn erase_spans(&self, tenant: TenantId, spans: Arc<[(u64, u64)]>) -> Result<u64> {
        self.holding.admit(tenant)?;
        let (mut next, mut erased) = (Some(0), 0);
        while let Some(from) = next {
            let (holding, spans) = (self.holding.clone(), spans.clone());
            let step = |node: Arc<Node>| async move { node.erase_step(&holding, tenant, &spans, from).await };
            let (count, resume) = self.node().in_turn(step).await?;
            (next, erased) = (resume, erased + count);
        }
        Ok(erased)
    }
}

impl Store {
    /// As [`Lease::scrub`].
    pub async fn scrub(&self) -> Result<()> {
        let scrub = |node: Arc<Node>| async move {
            let Some(files) = &node.database.files else { return Ok(()) };
            // Settling first keeps earlier batches from sharing a journal row with ones that the
            // fold leaves behind.
            node.settle(&node.holdings()).await;
            node.fold(&node.holdings()).await?;
            node.fold_abandoned().await?;
            files.scrub(&node.database).await
        };
        self.node().in_turn(scrub).await
    }
}

impl Node {
    /// Erases some of the sorted `spans`, from the seq `from` on. Returns how many details went, and
    /// where to go on.
    async fn erase_step(
        &self,
        holding: &Arc<Holding>,
        tenant: TenantId,
        spans: &[(u64, u64)],
        mut from: u64,
    ) -> Result<(u64, Option<u64>)> {
        let span_at = |seq: u64| spans.get(spans.partition_point(|(_, to)| *to < seq));
        let first_unfolded = holding.read(tenant, |layers| layers.first_seq())?;
        if from == 0 && spans.last().is_some_and(|(_, to)| *to >= first_unfolded) {
            self.fold(std::slice::from_ref(holding)).await?;
        }

        let (mut rows, mut scratch, mut erased, mut bytes) = (Vec::new(), Vec::new(), 0, 0);
        let resume = loop {
            let Some(&(first, last)) = span_at(from) else { break None };
            if bytes >= STEP_BYTES {
                break Some(from);
            }
            let found = blocks(&self.database.reader, tenant, (first.max(from), last), 1, STEP_BYTES).await?;
            let reached = found.last().and_then(|block| block.last()).map_or(last, |entry| entry.seq);
            // A query counts for something, even if it finds little.
            bytes += STEP_BYTES / 256;
            for mut block in found {
                let wanted = block
                    .iter_mut()
                    .filter(|entry| span_at(entry.seq).is_some_and(|span| span.0 <= entry.seq));
                let dropped: Vec<_> = wanted.filter_map(|entry| entry.detail.take()).collect();
                if !dropped.is_empty() {
                    rows.extend(block_row(tenant, block.iter(), &mut scratch));
                    erased += dropped.len() as u64;
                    bytes += scratch.len() + dropped.iter().map(|detail| detail.len()).sum::<usize>();
                }
            }
            let Some(next) = reached.checked_add(1) else { break None };
            from = next;
        };

        let mut session = self.begin_as(holding).await?;
        let rewrite = "WITH v(tenant, last_seq, last_at, details, size, block) AS ({rows})
                       UPDATE log SET details = v.details, size = v.size, block = v.block
                       FROM v WHERE log.tenant {=v.tenant} AND log.last_seq = v.last_seq";
        session.bulk(rewrite, rows).await?;
        session.commit().await?;
        Ok((erased, resume))
    }
}
