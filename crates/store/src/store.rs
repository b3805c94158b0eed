//! An open store: its background tasks, its settings, and closing it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::database::Database;
use crate::holding::Holding;
use crate::memtable::Usage;
use crate::records::Lookup;
use crate::sql::{lock, values};
use crate::{Error, Result, Shard, fold, journal, records};

const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// A handle to one node's connection to the data. Dropping the last handle and lease without
/// [`Store::close`] is as a crash: nothing acknowledged is lost.
#[derive(Clone)]
pub struct Store(Arc<Running>);

struct Running {
    node: Arc<Node>,
    /// Stopped on drop.
    _tasks: JoinSet<()>,
}

/// What the handles and the background tasks share.
pub struct Node {
    pub database: Database,
    /// Each shard's latest holding here, dead or alive.
    pub held: Mutex<BTreeMap<Shard, Arc<Holding>>>,
    pub usage: Arc<Usage>,
    /// Holdings with batches waiting.
    pub commits: mpsc::UnboundedSender<Arc<Holding>>,
    pub lookups: mpsc::UnboundedSender<Lookup>,
    /// Folds, takes, releases and erasures happen one at a time. Commits never wait for it.
    pub turn: tokio::sync::Mutex<()>,
}

impl Store {
    /// Opens `postgres://…`, `sqlite://PATH`, `sqlite:PATH` or a path, and migrates it. Declines a
    /// newer format, and SQLite data that is already open.
    pub async fn open(url_or_path: &str) -> Result<Store> {
        Ok(Store::start(Database::open(url_or_path).await?))
    }

    pub(crate) fn start(database: Database) -> Store {
        let (commits, waiting_commits) = mpsc::unbounded_channel();
        let (lookups, waiting_lookups) = mpsc::unbounded_channel();
        let (held, usage, turn) = Default::default();
        let node = Arc::new(Node { database, held, usage, commits, lookups, turn });
        let mut tasks = JoinSet::new();
        tasks.spawn(journal::commit_loop(node.clone(), waiting_commits));
        tasks.spawn(records::lookup_loop(node.clone(), waiting_lookups));
        tasks.spawn(fold::fold_loop(node.clone()));
        tasks.spawn(sweep_loop(node.clone()));
        Store(Arc::new(Running { node, _tasks: tasks }))
    }

    pub(crate) fn node(&self) -> &Arc<Node> {
        &self.0.node
    }

    pub fn is_sqlite(&self) -> bool {
        self.node().database.files.is_some()
    }

    /// Releases every lease and disconnects, for every handle. A SQLite store is then whole in its
    /// main file. On failure the journal stays, and the next start recovers from it.
    pub async fn close(self) -> Result<()> {
        self.node().in_turn(|node| async move { node.close().await }).await
    }

    /// Folds every batch submitted so far, without waiting for the background fold.
    pub async fn fold(&self) -> Result<()> {
        self.node().in_turn(|node| async move { node.fold(&node.holdings()).await }).await
    }

    /// Drops expired records and finishes interrupted deletions of tenants. It runs by itself every
    /// minute on a node that holds a shard.
    pub async fn sweep(&self) -> Result<()> {
        self.node().sweep().await
    }

    pub async fn setting(&self, name: &str) -> Result<Option<Bytes>> {
        let select = "SELECT value FROM settings WHERE name = $1";
        let row = self.node().database.reader.first(select, values![name]).await?;
        row.map(|row| Ok(row.get::<Vec<u8>>(0)?.into())).transpose()
    }

    pub async fn set_setting(&self, name: &str, value: &[u8]) -> Result<()> {
        let upsert =
            "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
        self.node().database.writer.query(upsert, values![name, value]).await.map(drop)
    }

    /// Sets a setting that has no value yet. Returns the value that it has now.
    pub async fn set_setting_once(&self, name: &str, value: &[u8]) -> Result<Bytes> {
        let insert = "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO NOTHING";
        self.node().database.writer.query(insert, values![name, value]).await?;
        self.setting(name).await?.ok_or(Error::Damaged("a setting vanished"))
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_sqlite() { "Store(SQLite)" } else { "Store(PostgreSQL)" })
    }
}

impl Node {
    /// The live holdings.
    pub fn holdings(&self) -> Vec<Arc<Holding>> {
        lock(&self.held).values().filter(|holding| holding.is_alive()).cloned().collect()
    }

    pub fn holds(&self, shard: Shard) -> bool {
        lock(&self.held).get(&shard).is_some_and(|holding| holding.is_alive())
    }

    /// Does `work` with the turn, to its end even if the caller stops waiting.
    pub async fn in_turn<T, F>(self: &Arc<Self>, work: impl FnOnce(Arc<Node>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (node, work) = (self.clone(), work(self.clone()));
        tokio::spawn(async move {
            let _turn = node.turn.lock().await;
            work.await
        })
        .await?
    }

    async fn close(&self) -> Result<()> {
        let outcome = async {
            let holdings: Vec<_> = lock(&self.held).values().cloned().collect();
            self.release(&holdings).await?;
            let Some(files) = &self.database.files else { return Ok(()) };
            self.fold_abandoned().await?;
            files.unpair(&self.database).await
        };
        let outcome = outcome.await;
        self.database.disconnect().await;
        self.database.files.iter().for_each(|files| files.unlock());
        // A second close finds its work done.
        outcome.or_else(|error| if error == Error::Closed { Ok(()) } else { Err(error) })
    }

    async fn sweep(&self) -> Result<()> {
        self.purge_deleted().await?;
        records::drop_expired(&self.database).await
    }
}

async fn sweep_loop(node: Arc<Node>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        node.database.getter.trim(SWEEP_EVERY);
        node.database.reader.trim(SWEEP_EVERY);
        if !node.holdings().is_empty()
            && let Err(error) = node.sweep().await
        {
            tracing::warn!(%error, "a sweep failed");
        }
    }
}

pub fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}
