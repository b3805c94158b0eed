//! The small charts above the activity. Each says its numbers in words too.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use maud::{Html, html};
use sayso_client::proto::Budget;
use serde_json::Value;

use crate::layout::panel;
use crate::show::{count, span, text};

const WAITS: [(&str, i64); 4] =
    [("under 1 min", 60), ("under 10 min", 600), ("under 1 h", 3600), ("longer", i64::MAX)];

/// Shares of one bar, each with its colour. The page's policy allows no inline style, so widths are attributes.
fn bar(shares: &[(&str, f64)], whole: f64) -> Html {
    let mut end = 0.0;
    let placed = shares.iter().map(|(tone, share)| {
        let (start, width) = (end, 100.0 * share / whole.max(f64::MIN_POSITIVE));
        end = f64::min(end + width, 100.0);
        let (x, width) = (format!("{start:.1}%"), format!("{:.1}%", end - start));
        html! { rect class=(tone) x=(x) width=(width) height="100%" {} }
    });
    html! { svg.bar aria-hidden="true" { @for share in placed { (share) } } }
}

fn tally<'a>(rows: impl IntoIterator<Item = (&'a str, &'a str, usize)>, whole: usize) -> Html {
    html! {
        ul.tally { @for (label, tone, number) in rows {
            li { span { (label) } (bar(&[(tone, number as f64)], whole as f64)) b { (number) } }
        } }
    }
}

/// A call that is checked again while it waits has asked once.
pub fn verdicts(events: &[Value]) -> Html {
    let mut asked = HashSet::new();
    let is_new =
        |event: &&Value| event["verdict"] != "ask" || asked.insert(event["card"].as_str().map(String::from));
    let verdicts: Vec<&str> =
        events.iter().filter(is_new).filter_map(|event| event["verdict"].as_str()).collect();
    let rows = [("allow", "good"), ("ask", "warn"), ("deny", "bad")]
        .map(|(verdict, tone)| (verdict, tone, verdicts.iter().filter(|given| **given == verdict).count()));
    let body = html! {
        p.figure { (verdicts.len()) small { " in the latest " (count(events.len() as u64, "event")) } }
        (tally(rows, verdicts.len()))
    };
    panel("Verdicts", body)
}

/// `events` are newest first.
pub fn time_to_answer(events: &[Value]) -> Html {
    let (mut opened, mut waits) = (HashMap::new(), Vec::new());
    for event in events.iter().rev() {
        let at = event["at"].as_str().and_then(|at| at.parse::<Timestamp>().ok());
        let (Some(card), Some(at)) = (event["card"].as_str(), at) else { continue };
        match event["kind"].as_str() {
            Some("card_opened" | "card_reopened") => _ = opened.insert(card, at),
            Some("card_approved" | "card_denied" | "card_revised") => {
                waits.extend(opened.remove(card).map(|opened| at.duration_since(opened).as_secs()));
            }
            _ => {}
        }
    }
    waits.sort_unstable();
    let mut shorter = 0;
    let rows = WAITS.map(|(label, end)| {
        let within = waits.partition_point(|wait| *wait < end);
        (label, "accent", within - std::mem::replace(&mut shorter, within))
    });
    let body = html! {
        @if let Some(median) = waits.get(waits.len() / 2) {
            p.figure { (span(*median)) small { " median of " (count(waits.len() as u64, "card")) } }
            (tally(rows, waits.len()))
        } @else { p.muted { "No card was both opened and answered among these events." } }
    };
    panel("Time to answer", body)
}

pub fn budgets(budgets: &[Budget]) -> Html {
    let number = |decimal: &str| decimal.parse().unwrap_or(0.0);
    let body = html! {
        @for budget in budgets {
            div.budget {
                p {
                    b { (text(&budget.name)) }
                    small { (budget.limit) " " (text(&budget.currency)) " a " (budget.per) }
                }
                (bar(&[("accent", number(&budget.ran)), ("warn", number(&budget.held))], number(&budget.limit)))
                small { (budget.ran) " spent · " (budget.held) " held by open cards" }
            }
        }
        @if budgets.is_empty() {
            p.muted { "None yet. Add " code { "budgets" } " to the policy to cap what agents spend." }
        }
    };
    panel("Budgets", body)
}
