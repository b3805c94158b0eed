//! Which shards this node holds, and how a request reaches the node that holds its own.

mod locks;
mod peer;
mod router;
mod shared;
mod sole;

use std::net::SocketAddr;
use std::sync::Arc;

use sayso_store::{Guard, Store};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

pub use peer::{FORWARDED_HEADER, HELLO_PATH};
pub use router::{Routed, Router};
use shared::Shared;
use sole::Sole;

use crate::node::Node;
use crate::{Error, Settings};

/// Claims this node's place on the database: alone, or with Redis among others.
pub async fn guard(store: &Store, settings: &Settings) -> Result<Guard, Error> {
    Ok(if settings.redis.is_some() { store.shared_node().await? } else { store.sole_node().await? })
}

pub struct Shards {
    guard: Guard,
    keeper: Keeper,
}

enum Keeper {
    Sole(Sole),
    Shared(Shared),
}

impl Shards {
    pub async fn start(node: &Arc<Node>, guard: Guard, listening: SocketAddr) -> Result<Shards, Error> {
        let keeper = match &node.settings.redis {
            Some(redis) => Keeper::Shared(Shared::start(node, redis, listening).await?),
            None => Keeper::Sole(Sole::start(node.clone(), listening.to_string()).await?),
        };
        Ok(Shards { guard, keeper })
    }

    /// A node that is alone needs none.
    pub fn router(&self) -> Option<Arc<Router>> {
        match &self.keeper {
            Keeper::Sole(_) => None,
            Keeper::Shared(shared) => Some(shared.router()),
        }
    }

    /// Keeps the shards, and says whether the node can serve. Returns only if another node has taken its place.
    pub async fn keep(&self, health: &HealthReporter) -> Error {
        let keeping = async {
            let mut was_serving = None;
            loop {
                let serving = match &self.keeper {
                    Keeper::Sole(sole) => sole.take_missing().await.map_err(|error| error.to_string()),
                    Keeper::Shared(shared) => shared.health(),
                };
                match (was_serving.replace(serving.is_ok()), &serving) {
                    (Some(true), Err(cause)) => tracing::error!("not serving: {cause}"),
                    (Some(false), Ok(())) => tracing::info!("serving"),
                    (Some(_), _) => {
                        tokio::time::sleep(shared::TICK / 2).await;
                        continue;
                    }
                    (None, _) => {}
                }
                let status = serving.map_or(ServingStatus::NotServing, |()| ServingStatus::Serving);
                health.set_service_status("", status).await;
            }
        };
        tokio::select! {
            error = self.guard.lost() => error.into(),
            never = keeping => never,
        }
    }

    /// Gives the shards to the other nodes, if there are any. Requests go on being forwarded.
    pub async fn hand_over(&self) {
        if let Keeper::Shared(shared) = &self.keeper {
            shared.hand_over().await;
        }
    }
}
