//! Turns the small forms of the agent and policy pages into merge patches and other requests.

use axum::http::StatusCode;
use maud::{Html, html};
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::create_key_request::Holder;
use sayso_client::proto::{
    ApplyRequest, CreateKeyRequest, RevokeGrantRequest, RevokeKeyRequest, SetClientSecretRequest, Verdict,
};
use serde_json::{Value, json};

use super::{agents, card};
use crate::layout::{self, Section, heading, panel};
use crate::problem::{Problem, Result};
use crate::visit::Visit;
use crate::web::{Fields, done};

/// Applies a change to the version that the form was made from, and goes on to `back`, or to the change's card.
pub async fn apply(visit: &Visit, change: Change, if_version: u64, back: &str) -> Result {
    let confirm_unlimited = visit.fields.get("confirm") == "yes";
    let request = ApplyRequest { change: Some(change), if_version, confirm_unlimited, ..Default::default() };
    let applied = visit.client.apply(request).await?;
    match applied.verdict() {
        Verdict::Allow => Ok(done(back, "applied")),
        Verdict::Ask => Ok(done(&card::path(&applied.card), "proposed")),
        _ => Err(Problem::new(StatusCode::FORBIDDEN, applied.message)),
    }
}

/// What a form needs if it may give an agent the level `unlimited`.
pub fn confirmation() -> Html {
    html! {
        label.notice.bad.unlimited {
            input type="checkbox" name="confirm" value="yes";
            span {
                b { "Unlimited removes the stop line. " }
                "I understand that the agent can then pay, publish, delete and write to anyone without asking."
            }
        }
    }
}

fn unknown() -> Problem {
    Problem::invalid("This form is not known. Load the page again.")
}

pub async fn agent(visit: Visit) -> Result {
    let (fields, name, item) = (&visit.fields, visit.fields.get("agent").trim(), visit.fields.get("item"));
    let list: Vec<_> = fields.get("list").lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let own = |entry: Value| json!({"agents": {name: entry}});
    let patch = match fields.get("change") {
        "add" if visit.policy(0).await?.0["agents"].get(name).is_some() => {
            return Err(Problem::invalid("There is an agent with this name already. Choose another."));
        }
        "add" => own(json!({"keeper": fields.get("keeper")})),
        "level" => own(json!({"level": fields.get("level")})),
        "freeze" => own(json!({"frozen": true})),
        "thaw" => own(json!({"frozen": null})),
        "tool" => own(json!({"tools": {fields.get("tool").trim(): fields.get("setting")}})),
        "untool" => own(json!({"tools": {item: null}})),
        "folders" => own(json!({"folders": list})),
        "allow" => json!({"routines": {item: {"allow": list}}}),
        _ => return Err(unknown()),
    };
    // A freeze must not wait for somebody to load the page again.
    let version = if fields.get("change") == "freeze" { 0 } else { fields.number("version")? };
    apply(&visit, Change::Patch(patch.to_string()), version, &agents::path(name)).await
}

pub async fn policy(visit: Visit) -> Result {
    let (fields, item) = (&visit.fields, visit.fields.get("item"));
    let change = match fields.get("change") {
        "delegate" => Change::Patch(delegation(&visit.caller.person, fields)?.to_string()),
        "undelegate" => Change::Patch(json!({"delegations": {item: null}}).to_string()),
        "revert" => Change::Version(fields.number("item")?),
        "revoke" => {
            visit.client.revoke_grant(RevokeGrantRequest { grant: item.into() }).await?;
            return Ok(done("/policy", "revoked"));
        }
        "secret" => {
            visit
                .client
                .set_client_secret(SetClientSecretRequest { secret: fields.get("secret").into() })
                .await?;
            return Ok(done("/policy", "secret"));
        }
        _ => return Err(unknown()),
    };
    apply(&visit, change, fields.number("version")?, "/policy").await
}

/// A person has one such delegation, which the next replaces.
fn delegation(from: &str, fields: &Fields) -> Result<Value> {
    let given = |name| Some(fields.get(name).trim()).filter(|value| !value.is_empty());
    let until = given("until").ok_or_else(|| Problem::invalid("Give the last day that you are away."))?;
    let entry = json!({
        "from": from,
        "delegate": fields.get("delegate"),
        "until": until,
        "action": given("action"),
        "up_to": given("up_to"),
    });
    Ok(json!({"delegations": {format!("{from}-away"): entry}}))
}

pub async fn key(visit: Visit) -> Result {
    let (agent, revoked) = (visit.fields.get("agent"), visit.fields.get("revoke"));
    if !revoked.is_empty() {
        visit.client.revoke_key(RevokeKeyRequest { key: revoked.into(), after: None }).await?;
        return Ok(done(&agents::path(agent), "revoked"));
    }
    let created =
        visit.client.create_key(CreateKeyRequest { holder: Some(Holder::Agent(agent.into())) }).await?;
    let key = html! {
        pre #key .terminal { "export SAYSO_TOKEN=" (created.secret) }
        p { a.button href=(agents::path(agent)) { "Done" } }
    };
    let body = html! {
        (heading(&format!("A new key for {agent}"), "Copy it now. It is not shown again.", html! {}))
        (panel("Give it to the agent", key))
    };
    Ok(layout::page(&visit, Section::Agents, "A new key", body))
}
