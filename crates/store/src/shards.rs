//! Taking and releasing shards, and the fence that keeps an earlier holder from writing.
//!
//! Every statement that locks rows of `shards` locks them in order, so none can deadlock.

use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::database::Database;
use crate::holding::Holding;
use crate::sql::{Row, Session, lock, values};
use crate::store::Node;
use crate::{Epoch, Error, Result, SHARDS, Shard, Store, journal};

/// Whether `SAYSO_TEST_UNFENCED` has turned the fence off, so that the fault test can show its checker
/// failing. Only a debug build has the switch.
pub fn is_unfenced() -> bool {
    static IS_SET: LazyLock<bool> = LazyLock::new(|| std::env::var_os("SAYSO_TEST_UNFENCED").is_some());
    cfg!(debug_assertions) && *IS_SET
}

/// The fence: the shard's row `s` still has the epoch that the writer `v` took it under.
pub fn same_epoch() -> &'static str {
    if is_unfenced() { "true" } else { "s.epoch = v.epoch" }
}

/// The right to read and write one shard's tenants, until it is released, a write fails, or the
/// shard is taken again. Every method of a dead lease fails, with the cause.
#[derive(Clone)]
pub struct Lease {
    pub(crate) store: Store,
    pub(crate) holding: Arc<Holding>,
}

impl Lease {
    pub fn shard(&self) -> Shard {
        self.holding.shard
    }

    pub fn epoch(&self) -> Epoch {
        self.holding.epoch
    }

    /// A lease learns that another node took its shard at its next commit, even an empty one.
    pub fn is_alive(&self) -> bool {
        self.holding.is_alive()
    }

    /// Returns when the lease is dead.
    pub async fn dead(&self) {
        self.holding.dead().await;
    }

    /// Ends the lease without waiting for its next commit, if its shard has been seen at a later epoch.
    pub fn end_if_before(&self, epoch: Epoch) {
        if self.epoch() < epoch && !is_unfenced() {
            self.holding.kill(Error::Fenced(self.shard()));
        }
    }

    /// Ends the lease without a word to the database, which has gone silent.
    pub fn abandon(&self) {
        self.holding.kill(Error::Database("it does not answer".into()));
    }

    pub(crate) fn node(&self) -> &Arc<Node> {
        self.store.node()
    }

    /// Hands over what was read, unless the lease died meanwhile.
    pub(crate) fn vouch<T>(&self, read: T) -> Result<T> {
        self.holding.check().map(|()| read)
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lease(shard {}, epoch {})", self.shard(), self.epoch())
    }
}

impl Store {
    /// Raises the shards' epochs, records `address` as their holder, and folds what earlier holders
    /// left in the journal. Earlier leases die, on this node too.
    ///
    /// Returns one lease a shard, in shard order. One is already dead if another node took its shard
    /// in the meantime.
    pub async fn take(&self, shards: &[Shard], address: &str) -> Result<Vec<Lease>> {
        self.take_from(shards, address, Whom::Anyone).await
    }

    /// As [`Store::take`], but leaves out the shards whose holder is no longer `address`.
    pub async fn retake(&self, shards: &[Shard], address: &str) -> Result<Vec<Lease>> {
        self.take_from(shards, address, Whom::Oneself).await
    }

    async fn take_from(&self, shards: &[Shard], address: &str, whom: Whom) -> Result<Vec<Lease>> {
        if let Some(shard) = shards.iter().find(|shard| **shard >= SHARDS) {
            return Err(Error::Invalid(format!("there is no shard {shard}; the last is {}", SHARDS - 1)));
        }
        let (shards, address) = (shards.to_vec(), address.to_owned());
        let holdings =
            self.node().in_turn(|node| async move { node.take(shards, &address, whom).await }).await?;
        Ok(holdings.into_iter().map(|holding| Lease { store: self.clone(), holding }).collect())
    }

    /// Refuses further batches, waits for the earlier ones, folds them and clears the address. The
    /// leases die even on failure, and the next holder then folds what is left.
    pub async fn release(&self, leases: &[Lease]) -> Result<()> {
        let holdings: Vec<_> = leases.iter().map(|lease| lease.holding.clone()).collect();
        self.node().in_turn(|node| async move { node.release(&holdings).await }).await
    }

    /// Every shard, in order, with its epoch and the address of whoever took it last and has not
    /// released it.
    pub async fn holders(&self) -> Result<Vec<(Shard, Epoch, Option<String>)>> {
        let select = "SELECT shard, epoch, address FROM shards ORDER BY shard";
        let Database { reader, journal, .. } = &self.node().database;
        // A node judges PostgreSQL by this answer, so it must not queue behind readers.
        let rows = if self.is_sqlite() { reader } else { journal }.query(select, []).await?;
        rows.iter().map(|row| Ok((row.shard(0)?, row.number(1)?, row.get(2)?))).collect()
    }
}

/// Whom shards may be taken from.
#[derive(Clone, Copy, PartialEq)]
enum Whom {
    Anyone,
    Oneself,
}

/// The caller of each of these has the turn.
impl Node {
    async fn take(&self, mut shards: Vec<Shard>, address: &str, whom: Whom) -> Result<Vec<Arc<Holding>>> {
        shards.sort_unstable();
        shards.dedup();
        let earlier: Vec<_> =
            shards.iter().filter_map(|shard| lock(&self.held).get(shard).cloned()).collect();
        earlier.iter().for_each(|holding| holding.kill(Error::Fenced(holding.shard)));
        self.settle(&earlier).await;

        let raise = "WITH v(shard, address, from_anyone) AS ({rows}),
                          locked AS (SELECT v.* FROM v CROSS JOIN shards s
                                     WHERE s.shard {=v.shard} AND (v.from_anyone = 1 OR s.address = v.address)
                                     {|ORDER BY s.shard FOR UPDATE OF s})
                     UPDATE shards SET epoch = epoch + 1, address = locked.address
                     FROM locked WHERE shards.shard {=locked.shard} RETURNING {|shards.}shard, epoch";
        let raised = self
            .database
            .writer
            .bulk(
                raise,
                shards
                    .iter()
                    .map(|shard| values![*shard, address, i64::from(whom == Whom::Anyone)])
                    .collect(),
            )
            .await?;
        // Only now is an earlier holder's fold over.
        let folds = self.database.writer.query("SELECT position FROM folds ORDER BY shard", []).await?;
        let mut holdings = Vec::new();
        for row in raised {
            let shard = row.shard(0)?;
            let folded =
                folds.get(usize::from(shard)).ok_or(Error::Damaged("a shard has no position"))?.number(0)?;
            holdings.push(Arc::new(Holding::new(shard, row.number(1)?, folded, self.usage.clone())));
        }
        holdings.sort_unstable_by_key(|holding| holding.shard);

        let recovered = async {
            journal::replay(&self.database, &holdings).await?;
            self.fold(&holdings).await
        };
        if let Err(error) = recovered.await {
            holdings.iter().for_each(|holding| holding.kill(error.clone()));
            return Err(error);
        }
        lock(&self.held).extend(holdings.iter().map(|holding| (holding.shard, holding.clone())));
        Ok(holdings)
    }

    pub async fn release(&self, holdings: &[Arc<Holding>]) -> Result<()> {
        holdings.iter().for_each(|holding| holding.refuse_more());
        self.settle(holdings).await;
        let folded = self.fold(holdings).await;
        holdings.iter().for_each(|holding| holding.kill(Error::Released(holding.shard)));
        let clear = "WITH v(shard, epoch) AS ({rows}),
                          locked AS (SELECT v.shard FROM v CROSS JOIN shards s
                                     WHERE s.shard {=v.shard} AND s.epoch = v.epoch {|ORDER BY s.shard FOR UPDATE OF s})
                     UPDATE shards SET address = NULL FROM locked WHERE shards.shard {=locked.shard}";
        let rows = holdings.iter().map(|holding| values![holding.shard, holding.epoch]).collect();
        folded.and(self.database.writer.bulk(clear, rows).await.map(drop))
    }

    /// Folds the journal's rows of shards that are not held here. Only for SQLite, where nobody else
    /// can hold them.
    pub async fn fold_abandoned(&self) -> Result<()> {
        let rows = self.database.journal.query("SELECT DISTINCT shard FROM journal", []).await?;
        let mut shards = rows.iter().map(|row| row.shard(0)).collect::<Result<Vec<_>>>()?;
        shards.retain(|shard| !self.holds(*shard));
        if shards.is_empty() {
            return Ok(());
        }
        self.release(&self.take(shards, "", Whom::Anyone).await?).await
    }

    /// Starts a transaction during which nobody can take these shards. If somebody already has, kills
    /// those holdings and returns `None`.
    pub async fn begin_fenced(&self, holdings: &[Arc<Holding>]) -> Result<Option<Session<'_>>> {
        let mut session = self.database.writer.session().await?;
        session.begin().await?;
        let same_epoch = same_epoch();
        let check = format!(
            "WITH v(shard, epoch) AS ({{rows}})
             SELECT s.shard FROM v CROSS JOIN shards s WHERE s.shard {{=v.shard}} AND {same_epoch}
             {{|ORDER BY s.shard FOR SHARE OF s}}"
        );
        let held = session
            .bulk(&check, holdings.iter().map(|holding| values![holding.shard, holding.epoch]).collect())
            .await?;
        if depose_unless(&held, holdings)? {
            return Ok(Some(session));
        }
        session.commit().await.map(|()| None)
    }

    /// As [`Node::begin_fenced`], for one holding.
    pub async fn begin_as(&self, holding: &Arc<Holding>) -> Result<Session<'_>> {
        holding.check()?;
        self.begin_fenced(std::slice::from_ref(holding)).await?.ok_or(Error::Fenced(holding.shard))
    }
}

/// Kills the holdings whose shard is not among `held`. Returns whether all of them were.
pub fn depose_unless<'a>(held: &[Row], holdings: impl IntoIterator<Item = &'a Arc<Holding>>) -> Result<bool> {
    let held = held.iter().map(|row| row.shard(0)).collect::<Result<foldhash::HashSet<_>>>()?;
    let mut all = true;
    for holding in holdings.into_iter().filter(|holding| !held.contains(&holding.shard)) {
        holding.kill(Error::Fenced(holding.shard));
        all = false;
    }
    Ok(all)
}
