//! What a replay found: groups of calls, each with its verdicts and examples.

use maud::{Html, html};
use sayso_client::proto::{BacktestReport, CallGroup, Example, Judged};
use sayso_client::wording::{self, Section};

use crate::pages::card;
use crate::show::{badge, count, instant, moment, text};

pub fn report(report: &BacktestReport) -> Html {
    let sections = wording::sections(report);
    let is_same = sections.iter().all(|section| section.count == 0 || section.name == "unknown");
    html! {
        p.muted {
            "Replayed " (count(report.calls, "call")) " since " (moment(instant(report.since))) ". "
            @if is_same { "No differences." } @else { (wording::saving(report)) }
        }
        @for section in sections.iter().filter(|section| section.count > 0) {
            @let is_grave = section.name == "overruled";
            h3.notice[is_grave].bad[is_grave] { (section.heading) " · " (section.count) }
            (groups(section, "denied by", |group| html! {
                (verdict(group.before.as_ref()))
                @if group.before != group.after { " → " (verdict(group.after.as_ref())) }
            }))
        }
    }
}

/// `did` says what an example's people did.
pub fn groups(section: &Section, did: &str, judged: impl Fn(&CallGroup) -> Html) -> Html {
    html! {
        ul.findings { @for group in section.groups { li {
            p { b { (group.count) " × " (text(&group.agent)) } " " code { (text(&group.action)) } }
            p { (judged(group)) }
            (examples(&group.examples, did))
        } } }
        @if section.ungrouped() > 0 { p.muted { "And " (section.ungrouped()) " of other kinds." } }
    }
}

pub fn verdict(judged: Option<&Judged>) -> Html {
    html! {
        @if let Some(judged) = judged {
            @let word = judged.verdict().word();
            (badge(word)) " "
            @if word == "ask" { (text(&wording::whom(judged))) " " }
            small { (text(&wording::because(judged))) }
        }
    }
}

pub fn examples(examples: &[Example], did: &str) -> Html {
    html! {
        ul.examples { @for example in examples { li {
            (moment(instant(example.time)))
            span {
                @if example.card.is_empty() { (text(&example.title)) }
                @else { a href=(card::path(&example.card)) { (text(&example.title)) } }
                @if !example.people.is_empty() { " " small { (did) " " (text(&example.people.join(", "))) } }
            }
        } } }
    }
}
