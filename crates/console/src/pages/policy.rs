//! The policy, section by section, with the grants in force and a form to delegate.

use maud::{Html, html};
use sayso_client::proto::{Grant, ListGrantsRequest};
use serde_json::Value;

use super::suggestions;
use crate::layout::{self, Section, heading, input, more, panel, select, table};
use crate::problem::Result;
use crate::show::{badge, chips, entries, instant, items, moment, text, words};
use crate::visit::Visit;
use crate::web::url;

/// A longer section or list is read in the editor.
const ENTRIES_MAX: usize = 200;

/// The heading and tabs of the policy's pages.
pub fn frame(visit: &Visit, current: &str, version: u64, body: Html) -> axum::response::Response {
    let source = if visit.has_controls() { "Editor" } else { "Source" };
    let tabs = [
        ("Overview", "/policy"),
        (source, "/policy/edit"),
        ("Suggestions", suggestions::PATH),
        ("Observed", suggestions::OBSERVED_PATH),
        ("History", "/policy/history"),
    ];
    let body = html! {
        (heading("Policy", &format!("Version {version} is in force."), html! {}))
        nav.tabs aria-label="Policy" {
            @for (name, path) in tabs {
                a href=(path) aria-current=[(path == current).then_some("page")] { (name) }
            }
        }
        (body)
    };
    layout::page(visit, Section::Policy, "Policy", body)
}

pub async fn page(visit: Visit) -> Result {
    let (policy, version) = visit.policy(0).await?;
    let page_token = visit.fields.get("grants").to_owned();
    let grants = visit.client.list_grants(ListGrantsRequest { page_token, ..Default::default() }).await?;
    let control = |change: &str, item: &str, body| {
        visit.control(
            "/policy",
            &[("change", change), ("item", item), ("version", &version.to_string())],
            body,
        )
    };
    let quiet = |verb: &str, what: &str| html! { button.quiet aria-label={ (verb) " " (what) } { (verb) } };

    let rules = section(
        &policy["rules"],
        ["Rule", "Then", "When"],
        "No rules, so levels and tool settings decide.",
        |name, rule| [named(name), badge(&words(&rule["then"])), others(rule, &["then"])],
    );
    let routes = section(
        &policy["routes"],
        ["Route", "Needs", "When"],
        "No routes, so admins and owners are asked.",
        |name, route| [named(name), chips(items(&route["needs"])), others(route, &["needs"])],
    );
    let people = section(&policy["people"], ["Person", "Role", "Groups", "Email"], "", |name, person| {
        let role =
            html! { (words(&person["role"])) @if person["disabled"] == true { " " (badge("disabled")) } };
        [named(name), role, chips(items(&person["groups"])), text(&words(&person["email"]))]
    });
    let lists = section(
        &policy["lists"],
        ["List", "Holds"],
        "No lists. Recipients on the list guarded always ask.",
        |name, list| {
            let list = items(list);
            [named(name), html! { (chips(list.iter().take(ENTRIES_MAX))) (left_out(list.len())) }]
        },
    );
    let budgets = section(&policy["budgets"], ["Budget", "Limit", "When"], "No budgets.", |name, budget| {
        let limit = format!("{} a {}", words(&budget["limit"]), words(&budget["per"]));
        [named(name), text(&limit), others(budget, &["limit", "per"])]
    });
    let delegations = section(
        &policy["delegations"],
        ["From", "To", "When", ""],
        "Nobody has delegated.",
        |name, entry| {
            let end = control("undelegate", name, quiet("End", name));
            [
                named(&words(&entry["from"])),
                text(&words(&entry["delegate"])),
                others(entry, &["from", "delegate"]),
                end,
            ]
        },
    );
    let grant = |grant: &Grant| {
        let ends = html! {
            @if grant.expire_time.is_some() { (moment(instant(grant.expire_time))) } @else { "when revoked" }
        };
        [
            text(&grant.description),
            text(&grant.giver),
            ends,
            control("revoke", &grant.id, quiet("Revoke", &grant.id)),
        ]
    };
    let body = html! {
        (thresholds(&policy["thresholds"]))
        (panel("Rules", rules))
        (panel("Routes", routes))
        (panel("Grants", html! {
            (table(["Allows", "Given by", "Ends", ""], grants.grants.iter().map(grant), "None. Approving for a task, a routine or always gives one."))
            (more("More grants", &grants.next_page_token, |token| url("/policy", [("grants", token)])))
        }))
        (panel("Delegations", html! {
            (delegations) (control("delegate", "", away(&policy, &visit.caller.person)))
        }))
        (panel("People", people))
        div.halves { (panel("Lists", lists)) (panel("Budgets", budgets)) }
        (panel("Single sign-on", html! {
            @if policy["sign_in"].is_null() {
                p.muted {
                    "Not set up. Add " code { "sign_in" }
                    " to the policy, and people can join through your identity provider."
                }
            } @else {
                p { (others(&policy["sign_in"], &[])) }
                @if visit.caller.role == "owner" { (control("secret", "", html! {
                    div.fields {
                        label {
                            "Client secret" input type="password" name="secret" autocomplete="off" required;
                        }
                        button { "Save secret" }
                    }
                })) }
            }
        }))
    };
    Ok(frame(&visit, "/policy", version, body))
}

fn section<const N: usize>(
    section: &Value,
    headings: [&str; N],
    if_empty: &str,
    row: impl Fn(&str, &Value) -> [Html; N],
) -> Html {
    let rows = entries(section).take(ENTRIES_MAX).map(|(name, entry)| row(name, entry));
    html! { (table(headings, rows, if_empty)) (left_out(entries(section).count())) }
}

fn left_out(count: usize) -> Html {
    html! { @if count > ENTRIES_MAX { a href="/policy/edit" { "and " (count - ENTRIES_MAX) " more" } } }
}

fn named(name: &str) -> Html {
    html! { b { (text(name)) } }
}

/// The keys of an entry that have no column of their own.
fn others(entry: &Value, shown: &[&str]) -> Html {
    html! {
        @for (key, value) in entries(entry).filter(|(key, _)| !shown.contains(key)) {
            span.chip { small { (key) } " " (text(&words(value))) } " "
        }
    }
}

fn thresholds(written: &Value) -> Html {
    let thresholds = [
        ("Spend", "spend", "100 USD", "A task that would spend more asks."),
        ("Owner spend", "owner_spend", "50 USD", "A card for more needs an owner."),
        ("Bulk", "bulk", "25", "A task that would touch more items asks."),
    ];
    html! {
        div.charts { @for (title, key, default, meaning) in thresholds {
            (panel(title, html! {
                div {
                    p.figure { (text(&written.get(key).map_or(default.into(), words))) } p.muted { (meaning) }
                }
            }))
        } }
    }
}

fn away(policy: &Value, me: &str) -> Html {
    let others =
        entries(&policy["people"]).filter(|(name, person)| *name != me && person["role"] != "viewer");
    html! {
        h3 { "While I am away" }
        div.fields {
            (select("Delegate", "delegate", others.map(|(name, _)| name), ""))
            label { "Until" input type="date" name="until" required; }
            (input("Only this action", "action", "", "any"))
            (input("Only amounts up to", "up_to", "", "300 USD"))
            button { "Delegate" }
        }
    }
}
