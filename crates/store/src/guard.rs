//! Keeps a node that runs alone on PostgreSQL, without Redis, from meeting any other.
//!
//! The guard is an advisory lock on a connection of its own. Epochs keep the data safe without it;
//! it keeps two nodes from taking shards from each other without end.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::SetOnce;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::database::LOCK_SPACE;
use crate::sql::Pool;
use crate::{Error, Result, Store};

const RENEW_EVERY: Duration = Duration::from_secs(1);
/// PostgreSQL takes a moment to notice that a lock's last holder is gone.
const ATTEMPTS: u32 = 10;
const ATTEMPT_EVERY: Duration = Duration::from_millis(100);

/// A node's place among the others, until it is dropped. It is taken again after PostgreSQL restarts.
#[derive(Debug, Default)]
pub struct Guard {
    lost: Arc<SetOnce<Error>>,
    renewal: JoinSet<()>,
}

impl Guard {
    /// Returns if another node took the place while this one was disconnected. This node should stop.
    pub async fn lost(&self) -> Error {
        self.lost.wait().await.clone()
    }
}

impl Store {
    /// Claims to be the only node. On SQLite, opening the store has already done that.
    pub async fn sole_node(&self) -> Result<Guard> {
        if self.is_sqlite() {
            return Ok(Guard::default());
        }
        let refusal =
            "another Sayso node is already using this database; stop it, or give every node --redis";
        self.guard("pg_try_advisory_lock", refusal).await
    }

    /// Claims to be one of the nodes that share tenants through Redis.
    pub async fn shared_node(&self) -> Result<Guard> {
        if self.is_sqlite() {
            return Err(Error::Invalid("SQLite serves one node; drop --redis, or use PostgreSQL".into()));
        }
        let refusal =
            "a Sayso node without Redis is already using this database; stop it, or give it --redis";
        self.guard("pg_try_advisory_lock_shared", refusal).await
    }

    async fn guard(&self, function: &str, refusal: &'static str) -> Result<Guard> {
        let pool = Pool::new(self.node().database.reader.target.clone(), 1);
        // A session that has the lock is granted it again, so one statement both takes and renews.
        let statement = format!("SELECT {function}({LOCK_SPACE}, 2)");
        claim(&pool, &statement, refusal).await?;
        let mut guard = Guard::default();
        let lost = guard.lost.clone();
        guard.renewal.spawn(async move {
            while !lost.initialized() {
                sleep(RENEW_EVERY).await;
                if let Err(error @ Error::InUse(_)) = claim(&pool, &statement, refusal).await {
                    let _ = lost.set(error);
                }
            }
        });
        Ok(guard)
    }
}

async fn claim(pool: &Pool, statement: &str, refusal: &str) -> Result<()> {
    for _ in 0..ATTEMPTS {
        if pool.first(statement, []).await?.map_or(Ok(false), |row| row.get(0))? {
            return Ok(());
        }
        sleep(ATTEMPT_EVERY).await;
    }
    Err(Error::InUse(refusal.into()))
}
