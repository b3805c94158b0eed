//! Starts a node, serves, and drains.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use http::{Request, Response};
use sayso_core::tenant::KeyHash;
use sayso_destination::Guard;
use sayso_store::Store;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::access::Access;
use crate::channels::{Channels, Hook};
use crate::cluster::{self, Shards};
use crate::front::Front;
use crate::node::{Node, OPERATOR_KEY};
use crate::pages::{self, Door, MakePages};
use crate::secrets::{MasterKey, Realm};
use crate::telemetry::metrics::metrics;
use crate::tls::Tls;
use crate::{Settings, listener, tenants};

/// Why a node did not start, or stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It names the setting.
    #[error("{0}")]
    Setting(String),
    #[error(transparent)]
    Store(#[from] sayso_store::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the table of access is not valid: {0}")]
    Access(#[from] casbin::Error),
    #[error("the API cannot be described: {0}")]
    Reflection(#[from] tonic_reflection::server::Error),
    #[error("the first tenant cannot be created: {}", .0.message())]
    FirstTenant(tonic::Status),
    #[error("{}", .0.message())]
    Refused(#[from] tonic::Status),
    #[error(
        "this store is a backup, whose open cards may have been claimed since; run `sayso restored` on it first"
    )]
    Backup,
}

/// The keys of a store that was empty. They are given out once.
#[derive(Clone)]
pub struct FirstKeys {
    pub operator: String,
    /// Of the tenant `default`.
    pub owner: String,
}

/// The runtime that a server needs. It leaves one core to the database's threads.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads((cores - 1).max(1))
        .thread_stack_size(8 << 20)
        // A task is a whole turn of a connection or a writer, so look for news after only a few.
        .event_interval(3)
        .global_queue_interval(2)
        .enable_all()
        .build()
}

pub struct Server {
    node: Arc<Node>,
    shards: Shards,
    listener: TcpListener,
    address: SocketAddr,
    first_keys: Option<FirstKeys>,
    pages: Option<MakePages>,
    channels: Option<MakeChannels>,
}

type MakeChannels = Box<dyn FnOnce(Door, Guard) -> Result<Box<dyn Channels>, Error> + Send + Sync>;

impl Server {
    /// Opens the store and the port. `home` holds the SQLite data and the master key, unless the settings name others.
    pub async fn start(settings: Settings, home: &Path) -> Result<Server, Error> {
        let tls = Tls::open(&settings.tls)?;
        let store = Store::open(&database(settings.database.as_deref(), home)).await;
        let store = store.map_err(|error| Error::Setting(format!("--database: {error}")))?;
        if store.is_backup().await? {
            store.close().await?;
            return Err(Error::Backup);
        }
        let guard = cluster::guard(&store, &settings).await?;
        let master_key = MasterKey::open(settings.master_key.as_deref(), home, &store).await?;
        let listener = listener::bind(&settings).await?;
        let address = listener.local_addr()?;
        let node = Node::new(store, master_key, Access::load().await?, settings, tls);
        metrics().observe(&node);
        let shards = Shards::start(&node, guard, address).await?;
        let first_keys = initialise(&node).await?;
        Ok(Server { node, shards, listener, address, first_keys, pages: None, channels: None })
    }

    /// Gives every request that is not gRPC, gRPC-Web or a probe to the service that `make` builds.
    pub fn with_pages<S, B, E>(
        self,
        make: impl FnOnce(Door) -> Result<S, E> + Send + Sync + 'static,
    ) -> Server
    where
        S: tower::Service<Request<Body>, Response = Response<B>, Error = Infallible>,
        S: Clone + Send + Sync + 'static,
        S::Future: Send,
        B: http_body::Body<Data = bytes::Bytes> + Send + 'static,
        B::Error: Into<tower::BoxError>,
        E: std::fmt::Display,
    {
        let make = |door| make(door).map(pages::boxed).map_err(|error| Error::Setting(error.to_string()));
        Server { pages: Some(Box::new(make)), ..self }
    }

    /// Runs tenants' channels with what `make` builds.
    pub fn with_channels<C: Channels + 'static, E: std::fmt::Display>(
        self,
        make: impl FnOnce(Door, Guard) -> Result<C, E> + Send + Sync + 'static,
    ) -> Server {
        let make = |door, guard| match make(door, guard) {
            Ok(channels) => Ok(Box::new(channels) as Box<dyn Channels>),
            Err(error) => Err(Error::Setting(error.to_string())),
        };
        Server { channels: Some(Box::new(make)), ..self }
    }

    /// Where a client on this machine reaches it.
    pub fn url(&self) -> String {
        let scheme = if self.node.tls.is_some() { "https" } else { "http" };
        match self.address {
            address if address.ip().is_unspecified() => format!("{scheme}://localhost:{}", address.port()),
            address => format!("{scheme}://{address}"),
        }
    }

    pub fn first_keys(&self) -> Option<FirstKeys> {
        self.first_keys.clone()
    }

    /// Serves until `shutdown`, and then hands its shards over, answers the requests in progress and closes the store.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let public_url = self.node.settings.public_url.clone().unwrap_or_else(|| self.url());
        let Server { node, shards, listener, pages, channels, .. } = self;
        let (health, closing) = (HealthReporter::new(), CancellationToken::new());
        health.set_service_status("", ServingStatus::NotServing).await;
        let front = Front::new(&node, shards.router(), health.clone())?;
        if let Some(make) = pages {
            _ = front.pages.set(make(Door::new(&front))?);
        }
        if let Some(make) = channels {
            let channels = make(Door::new(&front), node.settings.guard())?;
            _ = node.channels.set(Arc::new(Hook { channels, public_url }));
        }
        let serving = tokio::spawn(listener::serve(listener, node.tls.clone(), front, closing.clone()));
        let stopped = tokio::select! {
            () = shutdown => Ok(()),
            error = shards.keep(&health) => Err(error),
            () = node.clone().wake_tenants() => Ok(()),
        };
        health.set_service_status("", ServingStatus::NotServing).await;
        tracing::info!("stopping");
        if stopped.is_ok() && !node.settings.drain_delay.is_zero() {
            let unheard = HealthReporter::new();
            tokio::select! {
                () = tokio::time::sleep(node.settings.drain_delay) => {}
                _ = shards.keep(&unheard) => {}
                () = node.clone().wake_tenants() => {}
            }
        }
        shards.hand_over().await;
        node.draining.cancel();
        closing.cancel();
        serving.await.map_err(std::io::Error::other)?;
        node.store.clone().close().await?;
        stopped
    }
}

pub fn database(given: Option<&str>, home: &Path) -> String {
    given.map_or_else(|| home.join("sayso.db").to_string_lossy().into_owned(), str::to_owned)
}

/// Gives an empty store its operator and the tenant `default`. Of several nodes, one does it.
async fn initialise(node: &Node) -> Result<Option<FirstKeys>, Error> {
    let operator = Realm::Operator.new_key();
    let hash = serde_json::to_vec(&KeyHash::of(&operator)).map_err(std::io::Error::other)?;
    if node.store.set_setting_once(OPERATOR_KEY, &hash).await? != hash {
        return Ok(None);
    }
    let keys = tenants::create(node, "default", None, false).await.map_err(Error::FirstTenant)?;
    Ok(keys.map(|keys| FirstKeys { operator, owner: keys.owner_key }))
}

/// Copies a whole installation, by default the one under `home`, into an empty store. No node may be
/// serving it. `progress` hears the rows copied and their total, which is also returned.
pub async fn migrate_store(
    from: Option<&str>,
    to: &str,
    home: &Path,
    progress: impl FnMut(u64, u64) + Send,
) -> Result<u64, Error> {
    let source = Store::open(&database(from, home)).await?;
    if source.setting(OPERATOR_KEY).await?.is_none() {
        return Err(Error::Setting(
            "--from: Sayso has never served from that store, so there is nothing to move".to_owned(),
        ));
    }
    if source.is_backup().await? {
        return Err(Error::Backup);
    }
    let target = Store::open(to).await?;
    let _guards = (source.sole_node().await?, target.sole_node().await?);
    let rows = source.copy_to(&target, progress).await?;
    target.adopt().await?;
    source.close().await?;
    target.close().await?;
    Ok(rows)
}
