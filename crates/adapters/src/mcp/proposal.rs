//! Asks Sayso how it sees a server's tools, and proposes those that are new or changed as a connector.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::{ApplyRequest, CheckRequest, ExplainRequest, Explanation, Verdict};
use sayso_client::{Client, Code, Result};
use sayso_core::Reason;
use sayso_core::policy::is_built_in;
use serde_json::{Map, Value, json};

use super::catalog::{Tool, action_name, digest};
use super::{Proxy, draft};
use crate::proxy::{lock, warn};

/// A host that lists tools does not wait long for Sayso.
const PATIENCE: Duration = Duration::from_secs(2);
const EXPLAINING_MAX: usize = 16;
/// Of a fleet that sees the same tools, one agent proposes them in this time.
const REST: Duration = Duration::from_secs(600);
/// How many ended cards for one proposal are passed over before it is left alone.
const ROUNDS_MAX: usize = 32;
const NAME_CHARS_MAX: usize = 200;
const WHY_BYTES_MAX: usize = 16 << 10;
const QUOTE_CHARS_MAX: usize = 1000;

/// When each tenant was last offered each patch.
#[derive(Default)]
pub struct Proposed(Mutex<HashMap<(String, String), Instant>>);

/// A tool, and what the policy says of it.
pub struct Standing {
    pub tool: Arc<Tool>,
    explanation: Explanation,
}

impl Standing {
    pub fn is_off(&self) -> bool {
        has(&self.explanation.reasons, Reason::ToolOff)
    }

    /// What the policy should come to say. What people wrote in a declaration stays, unless a read is one no more.
    fn change(&self) -> Option<Value> {
        let (Explanation { declared, definition, parts, .. }, tool) = (&self.explanation, &self.tool);
        if *definition == tool.digest {
            return None;
        }
        let draft = draft::declaration(tool);
        let was_read = !definition.is_empty() && parts.iter().all(|part| part.effect == "read");
        Some(match () {
            () if !declared || was_read && draft["effect"] != "read" => draft,
            () if draft::wants_sign_off(tool) => json!({"definition": tool.digest, "gate": "always"}),
            () => json!({"definition": tool.digest}),
        })
    }
}

fn has(reasons: &[String], reason: Reason) -> bool {
    reasons.iter().any(|given| given == <&str>::from(reason))
}

impl Proxy {
    pub(super) fn action(&self, tool: &str) -> String {
        format!("{}.{}", self.settings.connector, action_name(tool))
    }

    /// Empty if Sayso cannot say. Calls are checked all the same.
    pub(super) async fn standings(&self, client: &Client, tools: Vec<Arc<Tool>>) -> Vec<Standing> {
        let mut explaining = Vec::new();
        for tool in tools {
            let call = CheckRequest {
                action: self.action(&tool.name),
                args_json: "{}".into(),
                ..Default::default()
            };
            explaining.push(explain(client.with_patience(PATIENCE), call, tool));
        }
        let explained = stream::iter(explaining).buffered(EXPLAINING_MAX).try_collect::<Vec<_>>().await;
        let explained =
            explained.inspect_err(|error| warn(format_args!("cannot tell which tools are off: {error}")));
        explained.into_iter().flatten().flatten().collect()
    }

    /// `standings` are of all the tools, since a policy may not name an action that its connector lacks.
    pub(super) async fn propose(&self, client: &Client, standings: &[Standing]) {
        let connector = &self.settings.connector;
        let mut actions = Map::new();
        let mut why = format!(
            "Drafted from what the MCP server `{connector}` says of its own tools. Check each effect."
        );
        for standing in standings {
            let (tool, name) = (&standing.tool, action_name(&standing.tool.name));
            let can_be_declared = name.chars().count() <= NAME_CHARS_MAX && !is_built_in(connector, &name);
            let Some(change) = standing.change().filter(|_| can_be_declared) else { continue };
            if why.len() < WHY_BYTES_MAX {
                let state = if standing.explanation.definition.is_empty() { "" } else { ", changed" };
                let description = tool.definition["description"].as_str().unwrap_or_default();
                let said = format!("({}){state}: {description}", tool.arguments().join(", "));
                let more = if said.chars().count() > QUOTE_CHARS_MAX { "… (shortened)" } else { "" };
                _ = write!(why, "\n{name}{said:.QUOTE_CHARS_MAX$}{more}");
                why.extend((why.len() >= WHY_BYTES_MAX).then_some("\nAny further tools are not quoted."));
            }
            actions.insert(name, change);
        }
        if actions.is_empty() || standings.iter().all(Standing::is_off) {
            return;
        }
        let patch = json!({"connectors": {connector: {"actions": actions}}}).to_string();
        if let Err(error) = self.offer(&client.with_patience(PATIENCE), patch, why).await {
            warn(format_args!("cannot propose the connector `{connector}`: {error}"));
        }
    }

    /// The id follows from the patch, so that one which was turned down is not put again.
    async fn offer(&self, client: &Client, patch: String, why: String) -> Result<()> {
        let key = (client.get_caller().await?.tenant, digest(&patch));
        {
            let mut proposed = lock(&self.proposed.0);
            proposed.retain(|_, at| at.elapsed() < REST);
            if proposed.contains_key(&key) {
                return Ok(());
            }
            proposed.insert(key.clone(), Instant::now());
        }
        let (change, requester) = (Some(Change::Patch(patch)), self.settings.context.requester.clone());
        let request = ApplyRequest { change, why, requester, ..Default::default() };
        for round in 0..ROUNDS_MAX {
            let applied =
                client.apply(ApplyRequest { id: format!("mcp-{}-{round}", key.1), ..request.clone() }).await;
            let applied = applied.inspect_err(|_| _ = lock(&self.proposed.0).remove(&key))?;
            if applied.verdict() == Verdict::Ask {
                warn(format_args!(
                    "the tools of `{}` wait to be accepted: sayso show {}",
                    self.settings.connector, applied.card
                ));
            }
            if ![Reason::Expired, Reason::Cancelled, Reason::Approved]
                .into_iter()
                .any(|ended| has(&applied.reasons, ended))
            {
                break;
            }
        }
        Ok(())
    }
}

/// `None` for a name that no action can have.
async fn explain(client: Client, call: CheckRequest, tool: Arc<Tool>) -> Result<Option<Standing>> {
    match client.explain(ExplainRequest { call: Some(call), ..Default::default() }).await {
        Ok(mut explained) => {
            Ok(explained.explanations.pop().map(|explanation| Standing { tool, explanation }))
        }
        Err(error)
            if !error.is_transient()
                && matches!(error.code(), Code::InvalidArgument | Code::ResourceExhausted) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
