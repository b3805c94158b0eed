//! What can be made of one card or event: a tighter policy, and a scenario.

use axum::extract::Path;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use maud::{Html, html};
use sayso_client::proto::tightening::Remedy;
use sayso_client::proto::{GetScenarioRequest, ListTighteningsRequest, Tightening};

use super::suggestions;
use crate::layout::{self, Section, heading};
use crate::problem::Result;
use crate::show::{instant, moment, text};
use crate::visit::Visit;

pub const DOUBT: &str = "I wish I had reviewed this";

/// `entry` is an event's number or a card's id.
pub fn path(entry: &str) -> String {
    format!("/activity/{entry}")
}

pub fn scenario_path(entry: &str) -> String {
    format!("/activity/{entry}/scenario")
}

pub async fn page(Path(entry): Path<String>, visit: Visit) -> Result {
    let listed = visit.client.list_tightenings(ListTighteningsRequest { entry: entry.clone() }).await?;
    let (call, version) = (listed.call.unwrap_or_default(), listed.version.to_string());
    let offer = |Tightening { kind, title, remedy }: &Tightening| -> Html {
        let (field, value, shown) = match remedy {
            Some(Remedy::PatchJson(patch)) => ("patch", patch, suggestions::patch(patch)),
            Some(Remedy::Grant(grant)) => ("grant", grant, Html::default()),
            None => return Html::default(),
        };
        let label = match kind.as_str() {
            "rule" => "Add the rule",
            "grant" => "Revoke the grant",
            "level" => "Lower the level",
            _ => "Make this change",
        };
        let form = visit.control(
            &path(&entry),
            &[(field, value), ("version", &version)],
            html! { p { button { (label) } } },
        );
        html! { section.panel.stack { h2 { (text(title)) } (shown) (form) } }
    };
    let body = html! {
        div.crumbs { a href="/activity" { "← Activity" } }
        (heading(DOUBT, "Each of these changes puts such calls before a person.", html! {}))
        div.panel.stack {
            p { b { (text(&call.title)) } " " small { (moment(instant(call.time))) } }
            p { a.button href=(scenario_path(&entry)) download { "Save as a scenario" } }
        }
        @for tightening in &listed.tightenings { (offer(tightening)) }
    };
    Ok(layout::page(&visit, Section::Activity, DOUBT, body))
}

pub async fn submit(visit: Visit) -> Result {
    suggestions::accept(&visit, "/policy").await
}

pub async fn scenario(Path(entry): Path<String>, visit: Visit) -> Result {
    let saved =
        visit.client.get_scenario(GetScenarioRequest { entry: entry.clone(), ..Default::default() }).await?;
    let name: String = entry.chars().filter(char::is_ascii_alphanumeric).collect();
    let file = format!(r#"attachment; filename="sayso-{name}.test.yaml""#);
    let mut yaml = saved.yaml;
    if !saved.failure.is_empty() {
        yaml += &format!(
            "# It fails under the policy in force: {}\n",
            sayso_client::text::visible(&saved.failure)
        );
    }
    Ok(([(CONTENT_TYPE, "application/yaml"), (CONTENT_DISPOSITION, &file)], yaml).into_response())
}
