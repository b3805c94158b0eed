//! A node that is alone holds every shard, and takes one again when its lease dies.

use std::sync::Arc;
use std::time::Duration;

use sayso_store::{Guard, SHARDS, Shard};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::Error;
use crate::node::Node;

const LOOK_EVERY: Duration = Duration::from_millis(200);

pub struct Sole {
    node: Arc<Node>,
    guard: Guard,
    address: String,
}

impl Sole {
    pub async fn start(node: Arc<Node>, guard: Guard, address: String) -> Result<Sole, Error> {
        let sole = Sole { node, guard, address };
        sole.take_missing().await?;
        Ok(sole)
    }

    async fn take_missing(&self) -> sayso_store::Result<()> {
        let missing: Vec<Shard> = (0..SHARDS).filter(|shard| self.node.lease(*shard).is_none()).collect();
        if !missing.is_empty() {
            self.node.hold(self.node.store.take(&missing, &self.address).await?);
        }
        Ok(())
    }

    /// Keeps the shards, and says whether the node can serve. Returns only if another node has taken its place.
    pub async fn keep(&self, health: &HealthReporter) -> Error {
        let keeping = async {
            let mut was_serving = None;
            loop {
                let taken = self.take_missing().await;
                if was_serving.replace(taken.is_ok()) != Some(taken.is_ok()) {
                    let serving = taken.inspect_err(|error| {
                        tracing::error!("not serving until the store works again: {error}")
                    });
                    health
                        .set_service_status(
                            "",
                            serving.map_or(ServingStatus::NotServing, |()| ServingStatus::Serving),
                        )
                        .await;
                }
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        tokio::select! {
            error = self.guard.lost() => error.into(),
            never = keeping => never,
        }
    }
}
