//! The tenant's agents at a glance.

use maud::html;
use serde_json::Value;

use crate::layout::{self, Section, avatar, empty, heading, input, panel, select};
use crate::problem::Result;
use crate::show::{badge, entries, text, words};
use crate::visit::Visit;
use crate::web::url;

/// Each level, and what it lets an agent do without asking.
pub const LEVELS: [(&str, &str); 6] = [
    ("plan", "Only reads. Anything else needs an approved plan."),
    ("strict", "Asks before everything, even a read."),
    ("ask", "Reads and works in its own folders. Asks for the rest."),
    ("auto", "Also writes elsewhere and messages people it knows."),
    ("full", "Also runs any command. Asks before it pays, publishes or writes to somebody new."),
    ("unlimited", "Pays, publishes, deletes and writes to anyone without asking."),
];

pub fn path(name: &str) -> String {
    url("/agent", [("name", name)])
}

pub fn level(agent: &Value) -> &str {
    agent["level"].as_str().unwrap_or("ask")
}

pub async fn page(visit: Visit) -> Result {
    let (policy, version) = visit.policy(0).await?;
    let people = entries(&policy["people"]).map(|(name, _)| name);
    let add = html! {
        div.fields {
            (input("Name", "agent", "", "helpdesk"))
            (select("Keeper", "keeper", people, &visit.caller.person)) button { "Add agent" }
        }
    };
    let body = html! {
        (heading("Agents", "How far each may go without asking.", html! {}))
        @if policy["agents"].is_null() {
            (empty("No agents yet", html! {
                "Add one, make its key, and its calls will be checked from then on."
            }))
        } @else {
            ul.panel.rows { @for (name, agent) in entries(&policy["agents"]) { li.row.whole {
                (avatar(name))
                div.what {
                    a.title href=(path(name)) { (text(name)) }
                    p.muted {
                        "Kept by " (text(&words(&agent["keeper"]))) " · "
                        @for (_, meaning) in LEVELS.iter().filter(|(each, _)| *each == level(agent)) {
                            (meaning)
                        }
                    }
                }
                div.marks {
                    @if agent["frozen"] == true { (badge("frozen")) }
                    @if level(agent) == "unlimited" { (badge("unlimited")) }
                    @else { span.badge.plain { (level(agent)) } }
                }
            } } }
        }
        @if visit.has_controls() {
            (panel("Add an agent", visit.form("/agents", &[("change", "add"), ("version", &version.to_string())], add)))
        }
    };
    Ok(layout::page(&visit, Section::Agents, "Agents", body))
}
