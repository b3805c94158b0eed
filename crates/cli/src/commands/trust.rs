//! `sayso trust`: adds the current folder to an agent's folders.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use sayso_adapters::hook::folders_with;
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::{GetCallerResponse, GetPolicyRequest};
use serde_json::{Value, json};

use super::apply::How;
use super::connect;
use super::run::current_folder;
use crate::output::Format;

#[derive(Args)]
pub struct Trust {
    /// Whose folders [default: the key's own agent, or the one agent that you keep]
    #[arg(long)]
    agent: Option<String>,
}

impl Trust {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let (client, folder) = (connect()?, current_folder()?);
        let current = client.get_policy(GetPolicyRequest::default()).await?;
        let policy: Value = serde_json::from_str(&current.policy_json)?;
        let agents = &policy["agents"];
        let agent = match self.agent {
            Some(agent) => agent,
            None => own_agent(client.get_caller().await?, agents)?,
        };
        let entry =
            agents.get(&agent).with_context(|| format!("this key sees no agent {agent} in the policy"))?;
        let folders = folders_with(entry, [folder]);
        // A patch replaces the whole list, so it must be the list that was read.
        let how = How { if_version: Some(current.version), ..How::default() };
        let patch = json!({ "agents": { agent: { "folders": folders } } });
        how.apply(&client, Change::Patch(patch.to_string()), format).await
    }
}

fn own_agent(caller: GetCallerResponse, agents: &Value) -> Result<String> {
    if !caller.agent.is_empty() {
        return Ok(caller.agent);
    }
    let entries = agents.as_object().into_iter().flatten();
    let kept: Vec<_> = entries
        .filter(|(_, agent)| agent["keeper"] == *caller.person)
        .map(|(name, _)| name.as_str())
        .collect();
    match kept[..] {
        [agent] => Ok(agent.into()),
        [] => bail!("{} keeps no agent; name one with --agent", caller.person),
        _ => bail!("{} keeps {}; name one with --agent", caller.person, kept.join(", ")),
    }
}
