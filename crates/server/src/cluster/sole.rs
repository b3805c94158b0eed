//! A node that is alone holds every shard, and takes one again when its lease dies.

use std::sync::Arc;

use sayso_store::{Result, SHARDS, Shard};

use crate::node::Node;

pub struct Sole {
    node: Arc<Node>,
    address: String,
}

impl Sole {
    pub async fn start(node: Arc<Node>, address: String) -> Result<Sole> {
        let sole = Sole { node, address };
        sole.take_missing().await?;
        Ok(sole)
    }

    pub async fn take_missing(&self) -> Result<()> {
        let missing: Vec<Shard> = (0..SHARDS).filter(|shard| self.node.lease(*shard).is_none()).collect();
        if !missing.is_empty() {
            self.node.hold(self.node.store.take(&missing, &self.address).await?);
        }
        Ok(())
    }
}
