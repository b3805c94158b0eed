//! What happened, filtered, with charts of the latest events that match.

use jiff::{SignedDuration, Timestamp};
use maud::{Html, html};
use sayso_client::proto::{self, Event, ListBudgetsRequest, ListEventsRequest, Verdict};
use serde_json::Value;

use super::{card, entry};
use crate::charts;
use crate::layout::{self, Section, empty, heading, input, more, select, table};
use crate::problem::Result;
use crate::show::{self, badge, lines, moment, text, words};
use crate::visit::Visit;
use crate::web::{Fields, url};

const PAGE_SIZE: u32 = 50;
const CHARTED_MAX: u32 = 1000;
const FILTERS: [&str; 9] = ["agent", "person", "action", "verdict", "within", "to", "task", "card", "kind"];
const PERIODS: [(&str, i64); 4] = [("1 hour", 1), ("24 hours", 24), ("7 days", 7 * 24), ("30 days", 30 * 24)];
/// The card, or an export, has a longer detail.
const DETAIL_BYTES_MAX: usize = 8 << 10;

pub async fn page(visit: Visit) -> Result {
    let (fields, client) = (&visit.fields, &visit.client);
    let (listed, charted, budgets) = tokio::try_join!(
        client.list_events(ListEventsRequest {
            page_size: PAGE_SIZE,
            page_token: fields.get("page").into(),
            ..filter(fields)
        }),
        client.list_events(ListEventsRequest { page_size: CHARTED_MAX, ..filter(fields) }),
        client.list_budgets(ListBudgetsRequest {}),
    )?;
    let charted: Vec<Value> =
        charted.events.iter().filter_map(|event| show::json(&event.event_json)).collect();
    let filters = FILTERS.map(|name| (name, fields.get(name)));
    let field = |label, name, example| input(label, name, fields.get(name), example);
    let body = html! {
        (heading("Activity", "What agents did, and how people answered.", html! {}))
        div.charts {
            (charts::verdicts(&charted))
            (charts::time_to_answer(&charted)) (charts::budgets(&budgets.budgets))
        }
        form.panel action="/activity" role="search" {
            div.fields {
                (field("Agent", "agent", "any"))
                (field("Person", "person", "any")) (field("Action", "action", "mail.send"))
                (select("Verdict", "verdict", ["", "allow", "ask", "deny"], fields.get("verdict")))
                (select("In the last", "within", [""].into_iter().chain(PERIODS.map(|(name, _)| name)), fields.get("within")))
                button { "Filter" }
            }
            details open[filters[5..].iter().any(|(_, value)| !value.is_empty())] {
                summary { "More filters" }
                div.fields {
                    (field("Recipient", "to", "any")) (field("Task", "task", "any"))
                    (field("Card", "card", "any")) (field("Kind", "kind", "card_denied"))
                }
            }
        }
        @if listed.events.is_empty() {
            (empty("No events here", html! {
                "Try " a href="/activity" { "without filters" }
                ", or give an " a href="/agents" { "agent" } " its key."
            }))
        } @else {
            div.panel { (table(["When", "Who", "What", "Result", ""], listed.events.iter().map(row), "")) }
        }
        (more("Older", &listed.next_page_token, |token| url("/activity", filters.into_iter().chain([("page", token)]))))
    };
    Ok(layout::page(&visit, Section::Activity, "Activity", body))
}

fn filter(fields: &Fields) -> ListEventsRequest {
    let get = |name| fields.get(name).trim().to_owned();
    let hours = PERIODS.iter().find(|(name, _)| *name == fields.get("within")).map(|(_, hours)| *hours);
    let since = hours.map(|hours| Timestamp::now() - SignedDuration::from_hours(hours));
    ListEventsRequest {
        since: since.map(|since| proto::Timestamp { seconds: since.as_second(), nanos: 0 }),
        agent: get("agent"),
        person: get("person"),
        action: get("action"),
        verdict: Verdict::from_word(fields.get("verdict")).unwrap_or_default().into(),
        to: get("to"),
        task: get("task"),
        card: get("card"),
        kind: get("kind"),
        ..Default::default()
    }
}

fn row(logged: &Event) -> [Html; 5] {
    let event = show::json(&logged.event_json).unwrap_or_default();
    let get = |name: &str| words(&event[name]);
    let first = |names: &[&str]| names.iter().map(|name| get(name)).find(|value| !value.is_empty());
    let detail = Some(&logged.detail_json)
        .filter(|json| json.len() <= DETAIL_BYTES_MAX)
        .and_then(|json| show::json(json));
    let who = html! {
        b { (text(&first(&["person", "agent"]).unwrap_or_else(|| "Sayso".into()))) }
        @if !get("channel").is_empty() { " " small { "on " (text(&get("channel"))) } }
        @if get("person").is_empty() && !get("requester").is_empty() {
            " " small { "for " (text(&get("requester"))) }
        }
    };
    let what = html! {
        span.sentence { (get("kind").replace('_', " ")) } " "
        @if let Some(subject) = first(&["action", "holder", "subject"]) { code { (text(&subject)) } }
    };
    let what = html! {
        @if let Some(detail) = detail {
            details { summary { (what) } pre { (lines(&format!("{detail:#}"))) } }
        }
        @else { (what) }
    };
    let result = html! {
        (badge(&first(&["verdict", "outcome", "state", "refusal"]).unwrap_or_default()))
        @if let Some(why) = first(&["reasons", "cause"]) { " " small { (text(&why)) } }
    };
    let (seq, action) = (logged.seq.to_string(), get("action"));
    let links = html! {
        span.links {
            @if let Some(path) = event["card"].as_str().map(card::path) {
                a href=(path) { "Card" } a href={ (path) "/receipt" } download { "Receipt" }
            }
            @if action == "sayso.apply" { a href=(entry::scenario_path(&seq)) download { "Scenario" } }
            @else if event["verdict"] == "allow" && event["card"].is_null() { a href=(entry::path(&seq)) { (entry::DOUBT) } }
            @else if !action.is_empty() { a href=(entry::path(&seq)) title=(entry::DOUBT) { "Tighten" } }
        }
    };
    [moment(get("at").parse().ok()), who, what, result, links]
}
