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
        self.holding.admit(tenant)?;
        let mut seqs = seqs.to_vec();
        seqs.sort_unstable();
        let (seqs, mut next, mut erased) = (Arc::<[u64]>::from(seqs), Some(0), 0);
        while let Some(from) = next {
            let (holding, seqs) = (self.holding.clone(), seqs.clone());
            let step = |node: Arc<Node>| async move { node.erase_step(&holding, tenant, &seqs, from).await };
            let (count, resume) = self.node().in_turn(step).await?;
            (next, erased) = (resume, erased + count);
        }
        Ok(erased)
    }

    /// Afterwards, details that were erased and records that were overwritten or deleted are gone
    /// from SQLite's files. PostgreSQL leaves that to its own vacuum.
    pub async fn scrub(&self) -> Result<()> {
        self.holding.check()?;
        self.store.scrub().await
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
    /// Erases some of the sorted `seqs`, from the seq `from` on. Returns how many details went, and
    /// where to go on.
    async fn erase_step(
        &self,
        holding: &Arc<Holding>,
        tenant: TenantId,
        seqs: &[u64],
        mut from: u64,
    ) -> Result<(u64, Option<u64>)> {
        let first_unfolded = holding.read(tenant, |layers| layers.first_seq())?;
        if from == 0 && seqs.last().is_some_and(|last| *last >= first_unfolded) {
            self.fold(std::slice::from_ref(holding)).await?;
        }

        let (mut rows, mut scratch, mut erased, mut bytes) = (Vec::new(), Vec::new(), 0, 0);
        let resume = loop {
            let Some(&seq) = seqs.get(seqs.partition_point(|seq| *seq < from)) else { break None };
            if bytes >= STEP_BYTES {
                break Some(from);
            }
            let found = blocks(&self.database.reader, tenant, (seq, seq), 1, STEP_BYTES).await?;
            let reached = found.last().and_then(|block| block.last()).map_or(seq, |entry| entry.seq);
            // A query counts for something, even if it finds little.
            bytes += STEP_BYTES / 256;
            for mut block in found {
                let wanted = block.iter_mut().filter(|entry| seqs.binary_search(&entry.seq).is_ok());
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
