//! Backups, and work on a store that no node is serving, such as making a restored one safe.

use std::path::Path;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use sayso_store::{SHARDS, Store, TenantId};

use crate::access::Access;
use crate::node::{Node, OPERATOR_KEY};
use crate::secrets::MasterKey;
use crate::server::database;
use crate::status::Result;
use crate::{Error, Settings};

const TENANTS_PER_PAGE: usize = 1000;
const TENANTS_AT_ONCE: usize = 32;

/// Copies a SQLite store, by default the one under `home`, into a new file. A node may be serving it.
pub async fn backup(from: Option<&str>, home: &Path, to: &Path) -> std::result::Result<(), Error> {
    Ok(sayso_store::backup(database(from, home), to).await?)
}

pub struct Restored {
    pub tenants: usize,
    pub cancelled_cards: usize,
}

/// Cancels every open card, makes earlier stream positions fail, and then lets the store serve.
/// If it is interrupted, it can be run again.
pub async fn restored(settings: Settings, home: &Path) -> std::result::Result<Restored, Error> {
    alone(settings, home, async |node| {
        let (mut restored, mut after) = (Restored { tenants: 0, cancelled_cards: 0 }, String::new());
        loop {
            let page = node.store.tenants(&after, TENANTS_PER_PAGE).await?;
            let Some(last) = page.last() else { break };
            let restoring = stream::iter(&page).map(|tenant| restore(node, tenant.id));
            let cards: Vec<usize> = restoring.buffer_unordered(TENANTS_AT_ONCE).try_collect().await?;
            restored.tenants += page.len();
            restored.cancelled_cards += cards.iter().sum::<usize>();
            after = last.name.clone();
        }
        node.store.adopt().await?;
        Ok(restored)
    })
    .await
}

async fn restore(node: &Arc<Node>, tenant: TenantId) -> Result<usize> {
    let writer = node.writer(tenant)?;
    let cards = writer.run(0, |tenant| Ok(tenant.restored())).await;
    writer.stopped.cancel();
    cards
}

/// Does `work` on a node that holds every shard and has no port. It fails with
/// [`InUse`](sayso_store::Error::InUse) if any other node is serving the store.
pub async fn alone<T>(
    settings: Settings,
    home: &Path,
    work: impl AsyncFnOnce(&Arc<Node>) -> std::result::Result<T, Error>,
) -> std::result::Result<T, Error> {
    let never_served = || {
        let advice = "give the --database or SAYSO_HOME that `sayso serve` has";
        Error::Setting(format!("--database: Sayso has never served from that store; {advice}"))
    };
    let location = database(settings.database.as_deref(), home);
    let file =
        Path::new(location.strip_prefix("sqlite:").map_or(&*location, |rest| rest.trim_start_matches("//")));
    if !location.starts_with("postgres") && !file.exists() {
        return Err(never_served());
    }
    let store = Store::open(&location).await?;
    let working = async {
        store.setting(OPERATOR_KEY).await?.ok_or_else(never_served)?;
        let master_key = MasterKey::open(settings.master_key.as_deref(), home, &store).await?;
        let _guard = store.sole_node().await?;
        let node = Node::new(store.clone(), master_key, Access::load().await?, settings, None);
        node.hold(store.take(&Vec::from_iter(0..SHARDS), "").await?);
        work(&node).await
    };
    let done = working.await;
    let closed = store.close().await;
    done.and_then(|done| Ok(closed.map(|()| done)?))
}
