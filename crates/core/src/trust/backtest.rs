//! Holds a replay under a new policy against one under the policy in force, and keeps what differs.
//!
//! The recorded verdicts are not the measure, since they came from every version of the policy in its day.

use std::sync::Arc;

use super::recent::Recent;
use super::{Example, Findings, Judged, Reader, Recorded, Replayed, Span};
use crate::Reason;
use crate::card::CardId;
use crate::event::Kind;
use crate::policy::{Policy, Verdict};
use crate::tenant::{History, Replay};

const SPARED_MAX: usize = 32_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub span: Span,
    pub calls: u64,
    /// Among the calls that are not unknown.
    pub cards_before: u64,
    pub cards_after: u64,
    /// Some call gets a looser verdict, or its card has fewer seats or somebody new who can approve it.
    pub loosens: bool,
    /// Those of `newly_allowed` that a person denied.
    pub overruled: Findings,
    pub newly_allowed: Findings,
    pub newly_asked: Findings,
    pub newly_denied: Findings,
    pub differently_routed: Findings,
    pub unknown: Findings,
}

impl Report {
    /// Below zero if there would be more.
    pub fn cards_saved(&self) -> i64 {
        self.cards_before as i64 - self.cards_after as i64
    }
}

pub struct Backtest {
    in_force: Arc<Policy>,
    replay: Replay,
    /// The real cards whose calls would have run without one, until a person denies them.
    spared: Recent<CardId, (Judged, Judged, Example)>,
    pub report: Report,
}

impl Backtest {
    pub fn new(history: &Arc<History>, policy: Arc<Policy>) -> Backtest {
        let report = Report {
            span: Span::new(history.since, history.now),
            calls: 0,
            cards_before: 0,
            cards_after: 0,
            loosens: false,
            overruled: Findings::default(),
            newly_allowed: Findings::default(),
            newly_asked: Findings::default(),
            newly_denied: Findings::default(),
            differently_routed: Findings::default(),
            unknown: Findings::default(),
        };
        let (in_force, spared) = (history.policy.clone(), Recent::new(SPARED_MAX));
        Backtest { in_force, replay: Replay::new(history, policy), spared, report }
    }

    fn compare(&mut self, recorded: &Recorded, before: &Replayed, after: &Replayed) {
        let (report, whose) = (&mut self.report, (recorded.agent(), recorded.action()));
        let example = || Example::of(recorded, &self.in_force);
        report.calls += 1;
        if before.is_unknown || after.is_unknown {
            let really =
                Judged::new(recorded.event.verdict.unwrap_or(Verdict::Deny), recorded.event.reasons.clone());
            return report.unknown.add(whose, (&really, &really), example);
        }
        let (before, after) = (&before.judged, &after.judged);
        report.cards_before += u64::from(before.verdict == Verdict::Ask);
        report.cards_after += u64::from(after.verdict == Verdict::Ask);
        report.loosens |= after.verdict < before.verdict;
        let findings = match (before.verdict, after.verdict) {
            (Verdict::Ask, Verdict::Ask)
                if (&before.seats, &before.approvers) != (&after.seats, &after.approvers) =>
            {
                report.loosens |= after.seats.len() < before.seats.len()
                    || after.approvers.iter().any(|person| before.approvers.binary_search(person).is_err());
                &mut report.differently_routed
            }
            (before, after) if before == after => return,
            (_, Verdict::Allow) => &mut report.newly_allowed,
            (_, Verdict::Ask) => &mut report.newly_asked,
            (_, Verdict::Deny) => &mut report.newly_denied,
        };
        findings.add(whose, (before, after), example);
        match (after.verdict, recorded.event.card) {
            (Verdict::Allow, Some(card)) => {
                _ = self.spared.insert(card, (before.clone(), after.clone(), example()), 1)
            }
            (Verdict::Allow, None) if recorded.event.reasons.contains(&Reason::Refused) => {
                report.overruled.add(whose, (before, after), example);
            }
            _ => {}
        }
    }
}

impl Reader for Backtest {
    fn read(&mut self, recorded: &Recorded, before: Option<&Replayed>) {
        let (event, after) = (&recorded.event, self.replay.play(recorded));
        if let (Some(before), Some(after)) = (before, &after) {
            if self.report.span.admits(event.at) {
                self.compare(recorded, before, after);
            }
        } else if matches!(event.kind, Kind::CardDenied | Kind::CardClaimed)
            && let Some((before, after, example)) = event.card.and_then(|card| self.spared.remove(&card))
            && event.kind == Kind::CardDenied
        {
            let example = || Example { people: Vec::from_iter(event.person.clone()), ..example };
            self.report.overruled.add((recorded.agent(), recorded.action()), (&before, &after), example);
        }
    }
}
