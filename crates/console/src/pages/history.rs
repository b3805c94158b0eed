//! The policy's versions, and what one of them changed.

use maud::{Html, html};
use sayso_client::proto::{Difference, ListVersionsRequest, Version};
use serde_json::json;

use super::policy::frame;
use super::{card, change};
use crate::diff;
use crate::layout::{more, panel, table};
use crate::problem::Result;
use crate::show::{chips, entries, instant, moment, text};
use crate::visit::Visit;
use crate::web::url;

const PATH: &str = "/policy/history";
const PATHS_MAX: usize = 4;

pub async fn page(visit: Visit) -> Result {
    let (current, page_token) = (visit.policy(0).await?.1, visit.fields.get("page").to_owned());
    let listed = visit.client.list_versions(ListVersionsRequest { page_size: 50, page_token }).await?;
    let chosen = match visit.fields.get("version") {
        "" => Html::default(),
        _ => changes(&visit, visit.fields.number("version")?, current).await?,
    };
    let body = html! {
        (chosen)
        div.panel { (table(["Version", "When", "Who", "Changed"], listed.versions.iter().map(row), "")) }
        (more("Older", &listed.next_page_token, |token| url(PATH, [("page", token)])))
    };
    Ok(frame(&visit, PATH, current, body))
}

fn row(version: &Version) -> [Html; 4] {
    let who = html! {
        @if !version.agent.is_empty() { (text(&version.agent)) " for " }
        @if version.person.is_empty() { "Sayso" } @else { (text(&version.person)) }
        @if !version.card.is_empty() { ", " a href=(card::path(&version.card)) { "approved" } }
    };
    let paths = html! {
        (chips(version.paths.iter().take(PATHS_MAX))) @if version.paths.len() > PATHS_MAX {
            small { "and more" }
        }
    };
    let link =
        html! { a.title href={ (PATH) "?version=" (version.version) } { "Version " (version.version) } };
    [link, moment(instant(version.time)), who, paths]
}

async fn changes(visit: &Visit, version: u64, current: u64) -> Result<Html> {
    let (after, version) = visit.policy(version).await?;
    let before = if version > 1 { visit.policy(version - 1).await?.0 } else { json!({}) };
    let differences =
        sayso_core::policy::differences(&before, &after).into_iter().map(|difference| Difference {
            path: difference.path,
            before_json: difference.before.unwrap_or_default(),
            after_json: difference.after.unwrap_or_default(),
        });
    let hidden = [("change", "revert"), ("item", &version.to_string()), ("version", &current.to_string())];
    let revert = html! {
        @if entries(&after["agents"]).any(|(_, agent)| agent["level"] == "unlimited") {
            (change::confirmation())
        }
        p { button { "Go back to this version, undoing all later ones" } }
    };
    let body = html! {
        (diff::of_policy(&differences.collect::<Vec<_>>()))
        @if version != current {
            (visit.control("/policy", &hidden, revert))
        }
    };
    Ok(panel(&format!("What version {version} changed"), body))
}
