//! The card that adds a folder to the agent's own.

use std::time::Duration;

use anyhow::{Context, Result};
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::{self, ApplyRequest, GetPolicyRequest, Verdict};
use serde_json::{Value, json};

use super::gate::Gate;
use crate::files::digest;

const WAIT: proto::Duration = proto::Duration { seconds: 120, nanos: 0 };
/// Between rounds, in case the server is not holding them.
const PAUSE: Duration = Duration::from_millis(50);

/// An agent's `folders` with these added. A patch replaces the whole list.
pub fn folders_with(agent: &Value, more: impl IntoIterator<Item = String>) -> Vec<Value> {
    let mut folders = match &agent["folders"] {
        Value::Null => Vec::new(),
        Value::Array(folders) => folders.clone(),
        one => vec![one.clone()],
    };
    for folder in more.into_iter().map(Value::from) {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}

/// Waits until `folder` is trusted, or gives the model's reason why it is not.
pub(super) async fn ask(gate: &Gate<'_>, folder: String) -> Result<Option<String>> {
    let (mut request, mut reply) = loop {
        let request = request(gate, &folder).await?;
        match gate.client.apply(request.clone()).await {
            Err(error) if error.reason().as_deref() == Some("STALE") => tokio::time::sleep(PAUSE).await,
            reply => break (request, reply?),
        }
    };
    let untrusted =
        format!("Sayso (untrusted_folder): not run, because {folder} is not one of this agent's folders.");
    request.wait = Some(WAIT);
    while reply.verdict() == Verdict::Ask {
        (gate.on_wait)(format!(
            "{untrusted} Card {}, which would trust it, is still waiting. Try this same call again once it is answered.",
            reply.card
        ));
        tokio::time::sleep(PAUSE).await;
        reply = gate.client.apply(request.clone()).await?;
    }
    Ok((reply.verdict() != Verdict::Allow).then(|| {
        format!(
            "{untrusted} Trusting it was not approved. {} They can run `sayso trust` there.",
            reply.message
        )
    }))
}

async fn request(gate: &Gate<'_>, folder: &str) -> Result<ApplyRequest> {
    let current = gate.client.get_policy(GetPolicyRequest::default()).await?;
    let policy: Value = serde_json::from_str(&current.policy_json)?;
    let own = policy["agents"].as_object().and_then(|agents| agents.iter().next());
    let (name, agent) = own.context("the key's agent is not in the policy")?;
    let patch = json!({"agents": {name: {"folders": folders_with(agent, [folder.to_owned()])}}});
    Ok(ApplyRequest {
        change: Some(Change::Patch(patch.to_string())),
        if_version: current.version,
        // One id for the session, so that a no holds for the rest of it.
        id: format!("trust-{}", digest(format!("{} {folder}", gate.event.session))),
        why: format!(
            "{} wants to work in {folder}. Approve to trust that folder.",
            gate.event.form.host.title()
        ),
        ..ApplyRequest::default()
    })
}
