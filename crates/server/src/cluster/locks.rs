//! The locks in Redis, which say who should hold each shard. `locks.lua` has their rules.
//!
//! They only advise: PostgreSQL's epochs keep the data safe whatever Redis says.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisResult, Script, TlsCertificates};
use sayso_store::{SHARDS, Shard};
use tokio::time::Instant;

use crate::Error;
use crate::node::Node;

/// How long a lock, and a node's presence, outlive their last renewal.
pub const LOCK_LIFE: Duration = Duration::from_millis(1200);
const CONNECT_MAX: Duration = Duration::from_secs(2);
const ANSWER_MAX: Duration = Duration::from_secs(1);

/// What a node knows of a shard when it asks for its lock.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Claim {
    /// It serves the shard, and keeps the lock even above its share.
    Served = b'S',
    /// PostgreSQL names this node as the holder.
    Own = b'O',
    /// PostgreSQL names no holder.
    Free = b'F',
    /// PostgreSQL names another holder, who may be about to ask for the lock again.
    Taken = b'T',
}

/// What Redis said to one node.
pub struct Round {
    pub asked_at: Instant,
    /// How many shards this node should hold.
    pub share: usize,
    /// The addresses of the other nodes that want a share.
    pub others: Vec<String>,
    locks: Vec<u8>,
}

impl Round {
    pub fn is_mine(&self, shard: Shard) -> bool {
        self.locks.get(usize::from(shard)) == Some(&b'M')
    }
}

pub struct Locks {
    client: Client,
    connection: Option<MultiplexedConnection>,
    script: Script,
    keys: Vec<String>,
    /// The node's address, a space, and what tells it from an earlier node there.
    token: String,
}

impl Locks {
    /// No error quotes the URL, which may hold a password.
    pub fn new(node: &Node, url: &str, installation: &str, address: &str) -> Result<Locks, Error> {
        #[allow(deprecated, reason = "sqlx and tonic use ring too")]
        let provider = rustls::crypto::ring::default_provider();
        // It fails only if one is installed already.
        _ = provider.install_default();
        let form = "redis://[USER]:PASSWORD@HOST:PORT or rediss://…, and percent-encode the password";
        let mut client = Client::open(url)
            .map_err(|_| Error::Setting(format!("--redis: the URL is malformed; write {form}")))?;
        if let Some(file) = &node.settings.redis_ca {
            let failed =
                |cause: String| Error::Setting(format!("--redis-ca: cannot use {}: {cause}", file.display()));
            let root_cert = Some(std::fs::read(file).map_err(|error| failed(error.to_string()))?);
            client = Client::build_with_tls(url, TlsCertificates { client_tls: None, root_cert })
                .map_err(|error| failed(error.to_string()))?;
        }
        let names = (0..SHARDS).map(|shard| format!("shard:{shard}")).chain(["nodes".into(), "since".into()]);
        Ok(Locks {
            client,
            connection: None,
            script: Script::new(include_str!("locks.lua")),
            keys: names.map(|name| format!("sayso:{{{installation}}}:{name}")).collect(),
            token: format!("{address} {:016x}", rand::random::<u64>()),
        })
    }

    /// Where Redis is, with no password.
    pub fn place(&self) -> String {
        self.client.get_connection_info().addr().to_string()
    }

    /// Renews, takes and releases this node's locks, in one call. A failure ends the connection.
    pub async fn round(&mut self, wants_share: bool, claims: &[Claim]) -> RedisResult<Round> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                let config = AsyncConnectionConfig::new()
                    .set_connection_timeout(Some(CONNECT_MAX))
                    .set_response_timeout(Some(ANSWER_MAX));
                self.client.get_multiplexed_async_connection_with_config(&config).await?
            }
        };
        let (asked_at, claims) =
            (Instant::now(), claims.iter().map(|claim| *claim as u8).collect::<Vec<_>>());
        let mut call = self.script.key(&self.keys);
        call.arg(&self.token).arg(LOCK_LIFE.as_millis() as u64).arg(wants_share).arg(claims);
        let (share, nodes, locks): (usize, Vec<String>, String) = call.invoke_async(&mut connection).await?;
        self.connection = Some(connection);
        let others = nodes.iter().filter(|token| **token != self.token);
        let others = others.filter_map(|token| Some(token.split_once(' ')?.0.to_owned())).collect();
        Ok(Round { asked_at, share, others, locks: locks.into_bytes() })
    }
}
