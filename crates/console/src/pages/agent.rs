//! One agent: its level, tool settings, folders, routines and keys, and what each action would get.

use futures_util::TryStreamExt;
use maud::{Html, html};
use sayso_client::proto::{CheckRequest, ExplainRequest, ExplainResponse, Key, ListKeysRequest, Verdict};
use serde_json::Value;

use super::agents::{LEVELS, level};
use super::change;
use crate::layout::{self, Section, heading, input, panel, select, table};
use crate::problem::{Problem, Result};
use crate::show::{badge, chips, entries, instant, items, moment, text, words};
use crate::visit::Visit;

struct Agent<'a> {
    visit: &'a Visit,
    name: &'a str,
    policy: &'a Value,
    entry: &'a Value,
    version: String,
}

pub async fn page(visit: Visit) -> Result {
    let ((policy, version), name) = (visit.policy(0).await?, visit.fields.get("name"));
    let entry = policy["agents"]
        .get(name)
        .ok_or_else(|| Problem::not_found("The policy has no agent with that name."))?;
    let origin = Some(visit.fields.get("origin")).filter(|origin| !origin.is_empty()).unwrap_or("direct");
    let call = Some(CheckRequest { origin: origin.into(), ..Default::default() });
    let keys = visit.client.keys(ListKeysRequest { page_size: 1000, ..Default::default() });
    let (explained, keys) = tokio::try_join!(
        visit.client.explain(ExplainRequest { call, agent: name.into() }),
        keys.try_filter(|key| std::future::ready(key.agent == name)).try_collect::<Vec<_>>(),
    )?;
    let agent = Agent { visit: &visit, name, policy: &policy, entry, version: version.to_string() };
    let is_frozen = entry["frozen"] == true;
    let freeze = match is_frozen {
        true => agent.control("thaw", "", html! { button { "Thaw" } }),
        false => agent.control("freeze", "", html! { button.danger { "Freeze" } }),
    };
    let body = html! {
        div.crumbs { a href="/agents" { "← Agents" } }
        (heading(name, &format!("Kept by {}", words(&entry["keeper"])), freeze))
        @if is_frozen { p.notice.bad { b { "Frozen. " } "Every call that it makes is denied." } }
        @if let Some(until) = entry["observe_until"].as_str() {
            p.notice.warn { "Until " (text(until)) ", what would ask is allowed and only recorded." }
        }
        (agent.level())
        div.halves { (agent.tools()) (agent.folders()) (agent.routines()) (agent.keys(&keys)) }
        (agent.what_will_ask(&explained))
    };
    Ok(layout::page(&visit, Section::Agents, name, body))
}

impl Agent<'_> {
    /// `item` is the tool or routine that the change is for.
    fn control(&self, change: &str, item: &str, body: Html) -> Html {
        let hidden = [("agent", self.name), ("change", change), ("version", &self.version), ("item", item)];
        self.visit.control("/agents", &hidden, body)
    }

    fn level(&self) -> Html {
        let form = html! {
            div.levels role="radiogroup" aria-label="Level" { @for (name, meaning) in LEVELS {
                label {
                    input type="radio" name="level" value=(name) checked[name == level(self.entry)]; b {
                        (name)
                    }
                    small { (meaning) }
                }
            } }
            (change::confirmation())
            p { button { "Set level" } }
        };
        let shown = html! {
            @for (name, meaning) in LEVELS {
                @if name == level(self.entry) { p { b { (name) } " · " (meaning) } }
            }
        };
        panel("Level", if self.visit.has_controls() { self.control("level", "", form) } else { shown })
    }

    fn tools(&self) -> Html {
        let row = |(tool, setting): (&str, &Value), last| {
            [html! { code { (text(tool)) } }, text(&words(setting)), last]
        };
        let remove = |tool: &str| html! { button.quiet aria-label={ "Remove " (tool) } { "Remove" } };
        let own = entries(&self.entry["tools"])
            .map(|tool| row(tool, self.control("untool", tool.0, remove(tool.0))));
        let tenants = entries(&self.policy["tools"]).map(|tool| row(tool, html! { small { "every agent" } }));
        let add = html! {
            div.fields {
                (input("Action or connector", "tool", "", "mail.send"))
                (select("Setting", "setting", ["auto", "ask", "always_ask", "off"], "ask"))
                button { "Set" }
            }
        };
        let settings = table(["Tool", "Setting", ""], own.chain(tenants), "None, so its level decides.");
        panel("Tool settings", html! { (settings) (self.control("tool", "", add)) })
    }

    /// A list that is edited a line for each item, or that a viewer only reads.
    fn list(&self, change: &str, item: &str, label: &str, list: &Value) -> Html {
        let list = items(list);
        let form = html! {
            label {
                (label) ", one on each line" textarea.code name="list" rows=(list.len().clamp(2, 8)) {
                    "\n" (list.join("\n"))
                }
            }
            p { button { "Save " (label.to_lowercase()) } }
        };
        match self.visit.has_controls() {
            true => self.control(change, item, form),
            false if list.is_empty() => html! { p.muted { "No " (label.to_lowercase()) "." } },
            false => html! { p { (chips(list)) } },
        }
    }

    fn folders(&self) -> Html {
        panel("Folders", self.list("folders", "", "Folders", &self.entry["folders"]))
    }

    fn routines(&self) -> Html {
        let routines: Vec<_> =
            entries(&self.policy["routines"]).filter(|(_, routine)| routine["agent"] == self.name).collect();
        let body = html! {
            @if routines.is_empty() {
                p.muted {
                    "None. Add " code { "routines" } " to the policy for work that runs on a schedule."
                }
            }
            @for (name, routine) in routines {
                h3 {
                    (text(name)) @if let Some(level) = routine["level"].as_str() {
                        " " span.badge.plain { (level) }
                    }
                }
                @if let Some(pinned) = routine["instructions"].as_str() {
                    p.muted.lines { (crate::show::lines(pinned)) }
                }
                (self.list("allow", name, "Allowed actions", &routine["allow"]))
            }
        };
        panel("Routines", body)
    }

    fn keys(&self, keys: &[Key]) -> Html {
        let row = |key: &Key| {
            let revoke = html! { button.quiet aria-label={ "Revoke " (key.id) } { "Revoke" } };
            let revoke = self.visit.control("/keys", &[("agent", self.name), ("revoke", &key.id)], revoke);
            [html! { code { (key.id) } }, moment(instant(key.create_time)), revoke]
        };
        let body = html! {
            (table(["Key", "Made", ""], keys.iter().map(row), "None that you can see. It needs one to make calls."))
            (self.visit.control("/keys", &[("agent", self.name)], html! { p { button { "Make a key" } } }))
        };
        panel("Keys", body)
    }

    fn what_will_ask(&self, explained: &ExplainResponse) -> Html {
        let mut explanations: Vec<_> = explained.explanations.iter().collect();
        explanations.sort_by_key(|each| (each.verdict() != Verdict::Ask, each.verdict() != Verdict::Deny));
        let rows = explanations.into_iter().map(|each| {
            let why = html! {
                (each.reasons.join(", "))
                @if !each.depends_on.is_empty() {
                    " " small { "unless a rule matches: " (text(&each.depends_on.join(", "))) }
                }
            };
            [
                html! { code { (text(&each.action)) } },
                badge(each.verdict().word()),
                why,
                text(&each.approvers.join(", ")),
            ]
        });
        let body = html! {
            div.tabs role="group" aria-label="Who starts the turn" { @for origin in ["direct", "phone", "webhook", "other"] {
                a href=(crate::web::url("/agent", [("name", self.name), ("origin", origin)]) + "#ask")
                    aria-current=[(origin == explained.origin).then_some("true")] { (origin) }
            } }
            p.muted {
                "From this origin the level in force is " b { (explained.level) } ". Recipients count as new."
            }
            (table(["Action", "Verdict", "Why", "Who is asked"], rows, ""))
        };
        html! { div #ask { (panel("What will ask", body)) } }
    }
}
