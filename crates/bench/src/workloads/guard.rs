//! `guard`: the Rust client around an allowed action that does nothing, against its two RPCs sent bare.

use anyhow::{Result, bail};
use sayso_client::proto::create_key_request::Holder;
use sayso_client::proto::{CreateKeyRequest, Outcome, ReportRequest, Verdict};
use sayso_client::{Guarded, Ran};
use serde_json::json;

use crate::bench::Bench;
use crate::calls::{expect, lone};
use crate::load::median_ms;
use crate::node::Node;
use crate::report::Bound::RatioAtMost;
use crate::report::{Row, Unit};
use crate::tenant::{Policy, Tenant};

const CALLS: usize = 2000;

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let connectors = json!({"crm": {"actions": {"update": {"effect": "write"}}}});
    let rules = json!({"crm": {"then": "allow", "action": "crm.update"}});
    let node = Node::fresh(bench).await?;
    let tenant = Tenant::create(&node, &Policy::new(vec!["agent".into()], connectors, rules)).await?;
    let request = CreateKeyRequest { holder: Some(Holder::Agent("agent".into())) };
    let key = node.operator.with_key(&tenant.owner_key)?.create_key(request).await?.secret;
    let (client, wire) = (node.operator.with_key(&key)?, node.connect().await?);
    let call = || lone("crm.update", r#"{"name":"Globex"}"#.into());

    let check = async || {
        let call = call();
        expect(&call, &wire.call(&tenant.agents[0], &call).await?, Verdict::Allow, "allow_rule")?;
        anyhow::Ok(call)
    };
    let check_and_report = async || {
        let (call, outcome) = (check().await?, Outcome::Succeeded.into());
        let report = ReportRequest { id: call.id, attempt: call.attempt, outcome, ..Default::default() };
        wire.call(&tenant.agents[0], &report).await.map(drop)
    };
    let guard = async || match client.guard(call(), |_| (), async |_| Ran::from(anyhow::Ok(()))).await? {
        Guarded::Ran { reported, .. } => Ok(reported?),
        Guarded::Denied(response) => bail!("an allowed call got {response:?}"),
    };
    let one = median_ms(CALLS, async || check().await.map(drop)).await?;
    let (both, guarded) = (median_ms(CALLS, check_and_report).await?, median_ms(CALLS, guard).await?);
    Ok(vec![
        Row::new("a guard, against a bare Check and Report", Unit::Ms, guarded).against(both).target(
            RatioAtMost,
            1.5,
            None,
        ),
        Row::new("a guard, against a bare Check alone", Unit::Ms, guarded).against(one),
    ])
}
