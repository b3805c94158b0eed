//! What one node holds: its shards' leases, and a writer for each tenant that is in use.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use sayso_core::Limits;
use sayso_core::tenant::KeyHash;
use sayso_core::time::Time;
use sayso_store::{Lease, Shard, Store, TenantId};
use tokio_util::sync::CancellationToken;

use crate::Settings;
use crate::access::Access;
use crate::bad_keys::BadKeys;
use crate::channels::{ALWAYS_AWAKE, Hook};
use crate::pace::LastCalm;
use crate::replay::Replayers;
use crate::secrets::MasterKey;
use crate::status::{Result, of_store, unavailable};
use crate::tls::Tls;
use crate::writer::Writer;

/// The setting that holds the hash of the operator's key.
pub const OPERATOR_KEY: &str = "operator_key_hash";
/// How often to look for unloaded tenants whose timers are due.
const WAKE_EVERY: Duration = Duration::from_millis(500);
/// On every so many of those rounds, tenants with channels are loaded too, in case a writer has failed.
const CHANNEL_ROUNDS: u64 = 20;

pub struct Node {
    pub store: Store,
    pub master_key: MasterKey,
    pub access: Access,
    pub settings: Settings,
    pub limits: Limits,
    pub tls: Option<Tls>,
    pub bad_keys: BadKeys,
    /// The node is stopping: streams and waits end, so that their callers move on.
    pub draining: CancellationToken,
    pub last_calm: LastCalm,
    pub replayers: Replayers,
    pub channels: OnceLock<Arc<Hook>>,
    /// Shards were taken whose tenants with channels have not been loaded yet.
    has_new_shards: AtomicBool,
    leases: Mutex<HashMap<Shard, Lease>>,
    writers: Mutex<HashMap<TenantId, Arc<Writer>>>,
}

pub fn now() -> Time {
    Time(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64))
}

/// Nothing here panics while it holds a lock, and what the locks guard is whole after every step.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Node {
    pub fn new(
        store: Store,
        master_key: MasterKey,
        access: Access,
        settings: Settings,
        tls: Option<Tls>,
    ) -> Arc<Node> {
        let (limits, draining) = (settings.limits.core(), CancellationToken::new());
        Arc::new(Node {
            store,
            master_key,
            access,
            settings,
            limits,
            tls,
            bad_keys: BadKeys::default(),
            draining,
            last_calm: LastCalm::default(),
            replayers: Replayers::default(),
            channels: OnceLock::new(),
            has_new_shards: AtomicBool::new(false),
            leases: Mutex::default(),
            writers: Mutex::default(),
        })
    }

    /// The live lease on a shard, if this node has it.
    pub fn lease(&self, shard: Shard) -> Option<Lease> {
        lock(&self.leases).get(&shard).filter(|lease| lease.is_alive()).cloned()
    }

    /// Starts to serve these shards.
    pub fn hold(&self, leases: Vec<Lease>) {
        let are_new = !leases.is_empty();
        lock(&self.leases).extend(leases.into_iter().map(|lease| (lease.shard(), lease)));
        self.has_new_shards.fetch_or(are_new, Relaxed);
    }

    /// The tenant's writer, which is started if need be. It stays loaded while the handle is held.
    pub fn writer(self: &Arc<Self>, id: TenantId) -> Result<Arc<Writer>> {
        let mut writers = lock(&self.writers);
        // A writer whose lease has died can no longer write, so its successor need not wait for it.
        if let Some(writer) = writers.get(&id).filter(|writer| writer.lease.is_alive()) {
            return Ok(writer.clone());
        }
        let lease = self.lease(id.shard()).ok_or_else(|| unavailable("this tenant cannot be served just now: its store has failed, or it is moving to another node"))?;
        let writer = Writer::start(self.clone(), id, lease);
        writers.insert(id, writer.clone());
        Ok(writer)
    }

    /// Forgets a writer that has stopped or, with `if_unused`, one that only its own task still holds.
    pub fn remove_writer(&self, writer: &Arc<Writer>, if_unused: bool) -> bool {
        let mut writers = lock(&self.writers);
        let removed = writers.get(&writer.id).is_some_and(|listed| Arc::ptr_eq(listed, writer))
            && (!if_unused || Arc::strong_count(writer) == 2);
        removed && writers.remove(&writer.id).is_some()
    }

    /// Whether a tenant of one of these shards has a request in its queue.
    pub fn has_queued(&self, is_among: impl Fn(Shard) -> bool) -> bool {
        let is_busy = |writer: &Writer| writer.room.available_permits() < self.settings.limits.max_queue;
        lock(&self.writers).values().any(|writer| is_among(writer.id.shard()) && is_busy(writer))
    }

    pub fn writer_count(&self) -> usize {
        lock(&self.writers).len()
    }

    pub fn stop_writer(&self, id: TenantId) {
        lock(&self.writers).get(&id).inspect(|writer| writer.stopped.cancel());
    }

    pub async fn is_operator(&self, key: KeyHash) -> Result<bool> {
        let read = async {
            let stored = self.store.setting(OPERATOR_KEY).await.map_err(of_store)?;
            Ok(stored.and_then(|stored| serde_json::from_slice(&stored).ok()))
        };
        self.bad_keys.is_operator(key, read).await
    }

    /// Loads the tenants whose timers are due, and those with channels. Their writers do the rest.
    pub async fn wake_tenants(self: Arc<Self>) {
        for round in (1..=CHANNEL_ROUNDS).cycle() {
            tokio::time::sleep(WAKE_EVERY).await;
            let mut due = self.store.due(now().0).await.unwrap_or_default();
            if self.has_new_shards.swap(false, Relaxed) || round == CHANNEL_ROUNDS {
                due.extend(self.store.waking(ALWAYS_AWAKE, ALWAYS_AWAKE).await.unwrap_or_default());
            }
            for id in due {
                _ = self.writer(id);
            }
        }
    }
}
