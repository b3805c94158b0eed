//! What one person may see of a card and do with it. Answers are checked with these same functions.

use crate::card::{Card, Kind, State};
use crate::case::similar_mark;
use crate::draft::{Draft, Shown};
use crate::facts::Part;
use crate::grant::{self, Reach, Scope};
use crate::panel::Panel;
use crate::policy::{Policy, Role};
use crate::time::Time;
use crate::{Name, title};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Decision {
    Approve,
    Deny,
    Revise,
    Cancel,
}

pub struct View<'a> {
    pub policy: &'a Policy,
    pub card: &'a Card,
    pub draft: &'a Draft,
    pub panel: Panel<'a>,
}

impl<'a> View<'a> {
    pub fn new(policy: &'a Policy, card: &'a Card, draft: &'a Draft, now: Time) -> Self {
        View { policy, card, draft, panel: Panel::of(policy, card, draft, now) }
    }

    fn role(&self, person: &str) -> Option<Role> {
        self.policy.people.get(person).filter(|person| !person.disabled).map(|person| person.role)
    }

    fn is_acting_requester(&self, person: &str) -> bool {
        self.card.requester == person && self.role(person) >= Some(Role::Member)
    }

    pub fn is_visible_to(&self, person: &str) -> bool {
        match self.role(person) {
            Some(Role::Member) => {
                self.card.requester == person
                    || self.card.has_vote_of(person)
                    || self.card.ended_by.as_deref() == Some(person)
                    || self.panel.could_vote(person)
            }
            role => role.is_some(),
        }
    }

    /// The people whose vote the card would take now.
    pub fn approvers(&self) -> Vec<Name> {
        if self.card.state == State::Pending { self.panel.approvers(&self.card.voters()) } else { Vec::new() }
    }

    /// Whether `person` may give this answer, were the card open to it.
    pub(crate) fn is_eligible(&self, person: &str, decision: Decision) -> bool {
        match decision {
            Decision::Approve => self.panel.takes_vote(person, &self.card.voters()),
            Decision::Deny | Decision::Revise => self.panel.could_vote(person),
            Decision::Cancel => self.is_acting_requester(person) || self.role(person) >= Some(Role::Admin),
        }
    }

    /// Whether `person` can give this answer now, to some effect.
    pub fn takes(&self, person: &str, decision: Decision) -> bool {
        let open = match decision {
            Decision::Approve => self.card.state == State::Pending && !self.card.has_vote_of(person),
            _ => self.card.state.is_open(),
        };
        open && self.is_eligible(person, decision)
    }

    /// Whether its call can be edited, by somebody who may approve it.
    pub fn is_editable(&self) -> bool {
        self.card.kind == Kind::Call
            && self.draft.context.editable
            && !self.draft.versions().any(|call| call.masked)
    }

    pub(crate) fn can_reopen(&self) -> bool {
        matches!(self.card.state, State::Denied | State::Cancelled | State::Expired) && !self.draft.erased
    }

    pub fn is_reopenable_by(&self, person: &str) -> bool {
        self.can_reopen()
            && match self.card.state {
                State::Denied => {
                    let denied_it = self.card.ended_by.as_deref() == Some(person)
                        && self.role(person) >= Some(Role::Member);
                    denied_it || self.role(person) == Some(Role::Owner)
                }
                _ => self.is_acting_requester(person) || self.panel.could_vote(person),
            }
    }

    /// The card's one call, if an approval by `person` can reach this far.
    pub(crate) fn grantable(&self, person: &str, reach: Reach) -> Option<&'a Shown> {
        let call = self.draft.calls.first().filter(|_| self.card.grantable)?;
        let in_scope = match reach.scope {
            Scope::Once => false,
            Scope::Task => self.card.task_name.is_some(),
            Scope::Routine => call.routine.is_some(),
            Scope::Always => true,
        };
        let widens = || call.asked_parts().all(|(part, _)| similar_mark(part, &call.commands).is_some());
        (in_scope && (!reach.similar || widens()) && self.panel.is_met_by(&[person])).then_some(call)
    }

    /// The approvals beyond `once` that are open to `person`, each with exactly what it would grant.
    pub fn offers(&self, person: &str) -> Vec<(Reach, String)> {
        if !self.card.grantable || !self.takes(person, Decision::Approve) {
            return Vec::new();
        }
        let scopes = [Scope::Task, Scope::Routine, Scope::Always];
        let reaches =
            scopes.into_iter().flat_map(|scope| [false, true].map(|similar| Reach { scope, similar }));
        reaches
            .filter_map(|reach| {
                Some((reach, grant::describe(self.card, self.grantable(person, reach)?, reach)))
            })
            .collect()
    }

    /// Why it asks: a sentence for each reason, and then its remarks.
    pub fn explanations(&self) -> Vec<String> {
        let reasons = self.card.reasons.iter().map(|reason| format!("It asks because {}.", reason.meaning()));
        reasons.chain(self.card.remarks.iter().cloned()).collect()
    }
}

/// The command of each part, shortened for a list of parts. Each command is written out once.
pub fn command_labels(facts: &crate::facts::Facts) -> impl Fn(&Part) -> Option<String> + use<> {
    let labels: Vec<String> =
        facts.commands.iter().map(|command| title::shortened(&command.text(), 200)).collect();
    move |part| labels.get(part.command?).cloned()
}
