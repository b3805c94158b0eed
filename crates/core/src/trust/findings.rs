//! What a replay makes of one call, and groups of calls that it made the same of.

use std::sync::Arc;

use super::Recorded;
use crate::card::CardId;
use crate::draft::Draft;
use crate::policy::{Policy, Verdict};
use crate::time::{DAY, Time};
use crate::{Name, Reason};

const GROUPS_MAX: usize = 200;
const EXAMPLES_MAX: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Judged {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    pub rules: Vec<Name>,
    /// Why the policy takes the call for no valid request, as when it lacks the agent. It is then denied.
    pub error: Option<String>,
    /// Of the card that it has or would have had: the seats of all its routes, and who could approve it.
    pub seats: Vec<String>,
    pub approvers: Vec<Name>,
}

impl Judged {
    pub(crate) fn new(verdict: Verdict, reasons: Vec<Reason>) -> Judged {
        Judged { verdict, reasons, rules: Vec::new(), error: None, seats: Vec::new(), approvers: Vec::new() }
    }
}

pub struct Replayed {
    pub(crate) judged: Judged,
    /// The verdict may rest on something that was masked or erased.
    pub(crate) is_unknown: bool,
    /// What its card shows, if it has one.
    pub(crate) draft: Option<Arc<Draft>>,
}

impl From<Judged> for Replayed {
    fn from(judged: Judged) -> Replayed {
        Replayed { judged, is_unknown: false, draft: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    pub seq: u64,
    pub at: Time,
    pub card: Option<CardId>,
    pub title: String,
    /// Who answered its card, where that is the point.
    pub people: Vec<Name>,
}

impl Example {
    pub fn of(recorded: &Recorded, policy: &Policy) -> Example {
        let event = &recorded.event;
        Example {
            seq: event.seq,
            at: event.at,
            card: event.card,
            title: recorded.title(policy),
            people: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub agent: Name,
    pub action: Name,
    pub before: Judged,
    pub after: Judged,
    pub count: u64,
    /// The first few.
    pub examples: Vec<Example>,
}

/// Past the first 200 groups, a call of another is only counted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub count: u64,
    groups: Vec<Group>,
}

impl Findings {
    pub(super) fn add(
        &mut self,
        (agent, action): (&str, &str),
        (before, after): (&Judged, &Judged),
        example: impl FnOnce() -> Example,
    ) {
        self.count += 1;
        let found = self.groups.binary_search_by(|group| {
            (group.agent.as_str(), group.action.as_str(), &group.before, &group.after)
                .cmp(&(agent, action, before, after))
        });
        let position = found.unwrap_or_else(|position| position);
        if found.is_err() {
            if self.groups.len() == GROUPS_MAX {
                return;
            }
            let (agent, action, before, after) = (agent.into(), action.into(), before.clone(), after.clone());
            self.groups
                .insert(position, Group { agent, action, before, after, count: 0, examples: Vec::new() });
        }
        let group = &mut self.groups[position];
        group.count += 1;
        group.examples.extend((group.examples.len() < EXAMPLES_MAX).then(example));
    }

    /// The largest first.
    pub fn groups(&self) -> Vec<&Group> {
        let mut groups: Vec<&Group> = self.groups.iter().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.count));
        groups
    }
}

/// The time that a report covers, from its first call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub since: Time,
    pub until: Time,
    first: Option<Time>,
}

impl Span {
    pub(super) fn new(since: Time, until: Time) -> Span {
        Span { since, until, first: None }
    }

    /// Whether a call at that time is to be reported.
    pub(super) fn admits(&mut self, at: Time) -> bool {
        self.first.get_or_insert(at.max(self.since));
        at >= self.since
    }

    /// To one decimal place. Less than a week counts as one, so that a busy hour promises no more than it held.
    pub fn weekly(&self, count: i64) -> f64 {
        let weeks = (self.until.0 - self.first.unwrap_or(self.until).0) as f64 / (7 * DAY).as_millis() as f64;
        (count as f64 / weeks.max(1.0) * 10.0).round() / 10.0
    }
}
