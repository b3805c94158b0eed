//! A tenant that is set up through the client, with a key for each agent.

use anyhow::{Result, ensure};
use sayso_client::proto::create_key_request::Holder;
use sayso_client::proto::{CreateKeyRequest, CreateTenantRequest};
use serde_json::{Map, Value, json};

use crate::calls::random_id;
use crate::node::Node;
use crate::wire::Bearer;

/// Every agent's only folder.
pub const FOLDER: &str = "/srv/app";

/// A policy with an owner, and a member who keeps the agents. They are on the default level.
pub struct Policy {
    agents: Vec<String>,
    text: String,
}

impl Policy {
    pub fn new(agents: Vec<String>, connectors: Value, rules: Value) -> Policy {
        let entry = |agent: &String| (agent.clone(), json!({"keeper": "kim", "folders": [FOLDER]}));
        let document = json!({
            "people": {"olivia": {"role": "owner"}, "kim": {"role": "member"}},
            "agents": agents.iter().map(entry).collect::<Map<_, _>>(),
            "connectors": connectors,
            "rules": rules,
        });
        Policy { agents, text: document.to_string() }
    }

    /// With no rules, so `connector0.action0` and `mail.send` always ask.
    pub fn asking(agents: usize) -> Policy {
        let connectors = json!({
            "connector0": {"actions": {"action0": {"effect": "write"}}},
            "mail": {"actions": {"send": {"effect": "message", "to": "$.to"}}},
        });
        Policy::new((0..agents).map(|agent| format!("agent{agent}")).collect(), connectors, json!({}))
    }
}

#[derive(Clone)]
pub struct Tenant {
    pub owner_key: String,
    pub owner: Bearer,
    /// In the policy's order.
    pub agents: Vec<Bearer>,
}

impl Tenant {
    pub async fn create(node: &Node, policy: &Policy) -> Result<Tenant> {
        let request = CreateTenantRequest { name: random_id(), policy: policy.text.clone(), platform: false };
        let created = node.operator.create_tenant(request).await?;
        ensure!(created.created, "the reply to CreateTenant was lost");
        let (owner, mut agents) = (node.operator.with_key(&created.owner_key)?, Vec::new());
        for agent in &policy.agents {
            let request = CreateKeyRequest { holder: Some(Holder::Agent(agent.clone())) };
            agents.push(Bearer::new(&owner.create_key(request).await?.secret)?);
        }
        Ok(Tenant { owner: Bearer::new(&created.owner_key)?, owner_key: created.owner_key, agents })
    }
}
