//! What a replay found, as lines and as JSON.

use std::collections::BTreeMap;

use sayso_client::proto::{BacktestReport, CallGroup, Example, Judged};
use sayso_client::wording::{self, Section};
use serde::Serialize;

use crate::json::{self, object};
use crate::output::{BAD, BOLD, DIM, GOOD, Line, PLAIN, WAITING, style_of};
use crate::text::{count, instant, joined, labelled, moment};

pub fn report_json(report: &BacktestReport) -> impl Serialize {
    #[derive(Serialize)]
    struct Whole<A, B> {
        #[serde(flatten)]
        totals: A,
        #[serde(flatten)]
        sections: B,
    }
    let totals = object! {
        version: report.version,
        since: instant(report.since),
        calls: report.calls,
        cards_before: report.cards_before,
        cards_after: report.cards_after,
        cards_saved_per_week: report.cards_saved_per_week,
        loosens: report.loosens,
    };
    let sections = wording::sections(report).map(|section| (section.name, section_json(&section)));
    Whole { totals, sections: BTreeMap::from(sections) }
}

pub fn section_json<'a>(section: &Section<'a>) -> impl Serialize + use<'a> {
    let judged = |judged: &'a Judged| {
        object! {
            verdict: judged.verdict().word(),
            reasons: &judged.reasons,
            rules: &judged.rules,
            error: json::set(&judged.error),
            seats: &judged.seats,
            approvers: &judged.approvers,
        }
    };
    let groups = json::list(section.groups, |group| {
        object! {
            agent: &group.agent,
            action: &group.action,
            count: group.count,
            per_week: group.per_week,
            before: group.before.as_ref().map(judged),
            after: group.after.as_ref().map(judged),
            examples: json::list(&group.examples, example_json),
        }
    });
    object! { count: section.count, groups: groups }
}

pub fn example_json(example: &Example) -> impl Serialize {
    object! {
        seq: example.seq,
        time: instant(example.time),
        card: json::set(&example.card),
        title: &example.title,
        people: &example.people,
    }
}

pub fn report_lines(report: &BacktestReport) -> Vec<Line> {
    let (mut lines, sections) = (Vec::new(), wording::sections(report));
    for section in sections.iter().filter(|section| section.count > 0) {
        let style = if section.name == "overruled" { BAD.bold() } else { BOLD };
        lines.push(Line::styled(style, format!("{}: {}", section.heading, count(section.count, "call"))));
        for group in section.groups {
            let mut line = group_line(group).and(verdict(group.before.as_ref()));
            if group.before != group.after {
                line = line.then(PLAIN, " → ").and(verdict(group.after.as_ref()));
            }
            lines.push(line);
            lines.extend(group.examples.iter().map(|example| example_line(example, "denied by")));
        }
        lines.extend(ungrouped_line(section).into_iter().chain([Line::default()]));
    }
    let (calls, since) = (count(report.calls, "call"), moment(instant(report.since)));
    lines.push(format!("Replayed {calls} since {since}, against version {}.", report.version).into());
    lines.push(match sections.iter().all(|section| section.count == 0 || section.name == "unknown") {
        true => Line::styled(GOOD, "No differences."),
        false if report.loosens => {
            Line::from(wording::saving(report)).then(WAITING, " This change loosens the policy.")
        }
        false => wording::saving(report).into(),
    });
    lines
}

pub fn group_line(group: &CallGroup) -> Line {
    Line::from(format!("  {} × ", group.count))
        .then(BOLD, format!("{} {}", group.agent, group.action))
        .then(PLAIN, ": ")
}

pub fn ungrouped_line(section: &Section) -> Option<Line> {
    (section.ungrouped() > 0)
        .then(|| Line::styled(DIM, format!("  and {} of other kinds", section.ungrouped())))
}

pub fn verdict(judged: Option<&Judged>) -> Line {
    let Some(judged) = judged else { return Line::default() };
    let word = judged.verdict().word();
    let whom = if word == "ask" { wording::whom(judged) } else { String::new() };
    let rest = joined([whom, format!("[{}]", wording::because(judged))], " ");
    Line::styled(style_of(word), word).then(PLAIN, format!(" {rest}"))
}

/// `did` says what its people did.
pub fn example_line(example: &Example, did: &str) -> Line {
    let people = labelled(&format!(" · {did}"), &example.people.join(", "));
    Line::styled(DIM, format!("      {}  {}  ", wording::entry(example), moment(instant(example.time))))
        .then(PLAIN, &example.title)
        .then(DIM, people)
}
