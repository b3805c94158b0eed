//! The words in which every screen tells of a backtest.

use crate::proto::{BacktestReport, CallGroup, Example, Findings, Judged};

/// One kind of difference.
pub struct Section<'a> {
    /// The field of the report.
    pub name: &'static str,
    pub heading: &'static str,
    pub count: u64,
    pub groups: &'a [CallGroup],
}

/// All six, with what a person denied first.
pub fn sections(report: &BacktestReport) -> [Section<'_>; 6] {
    [
        ("overruled", "Denied by a person, and would now run", &report.overruled),
        ("newly_allowed", "Newly allowed", &report.newly_allowed),
        ("newly_asked", "Newly asked", &report.newly_asked),
        ("newly_denied", "Newly denied", &report.newly_denied),
        ("differently_routed", "Differently routed", &report.differently_routed),
        ("unknown", "Unknown, since arguments were masked or erased", &report.unknown),
    ]
    .map(|(name, heading, findings)| Section::new(name, heading, findings))
}

impl<'a> Section<'a> {
    pub fn new(name: &'static str, heading: &'static str, findings: &'a Option<Findings>) -> Section<'a> {
        let (count, groups) = findings.as_ref().map_or((0, &[][..]), |found| (found.count, &found.groups));
        Section { name, heading, count, groups }
    }

    /// How many of its calls are in none of its groups.
    pub fn ungrouped(&self) -> u64 {
        self.count.saturating_sub(self.groups.iter().map(|group| group.count).sum())
    }
}

/// Such as "Cards go from 12 to 2: 10 fewer a week."
pub fn saving(report: &BacktestReport) -> String {
    let BacktestReport { cards_before, cards_after, cards_saved_per_week: weekly, .. } = *report;
    match cards_before.cmp(&cards_after) {
        std::cmp::Ordering::Equal => format!("Cards stay at {cards_before}."),
        order => {
            let way = if order.is_gt() { "fewer" } else { "more" };
            format!("Cards go from {cards_before} to {cards_after}: {} {way} a week.", weekly.abs())
        }
    }
}

/// Its reasons and rules, or why the call is not valid.
pub fn because(judged: &Judged) -> String {
    let rules = (!judged.rules.is_empty()).then(|| judged.rules.join(", "));
    let parts = [Some(judged.reasons.join(", ")), rules, Some(judged.error.clone())];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

/// Such as "admin (adam, olivia)". Empty if it has no card.
pub fn whom(judged: &Judged) -> String {
    match &judged.approvers[..] {
        [] => judged.seats.join(" and "),
        people => format!("{} ({})", judged.seats.join(" and "), people.join(", ")),
    }
}

/// What names an example in a request: its card, or else its event.
pub fn entry(example: &Example) -> String {
    if example.card.is_empty() { example.seq.to_string() } else { example.card.clone() }
}
