//! Who may vote on a card now, and whether its votes suffice.
//!
//! People, groups and delegations come from the policy of the moment, for earlier votes too.

use std::time::Duration;

use crate::card::Card;
use crate::draft::Draft;
use crate::policy::{Delegation, Person, Policy, Role, Sitter};
use crate::routing::Need;
use crate::time::Time;
use crate::{Name, seating};

pub struct Panel<'a> {
    policy: &'a Policy,
    requester: &'a str,
    needs: &'a [Need],
    /// Those that apply to this card.
    delegations: Vec<&'a Delegation>,
    /// Since the card opened, for escalation.
    waited: Duration,
}

impl<'a> Panel<'a> {
    pub(crate) fn new(
        policy: &'a Policy,
        requester: &'a str,
        needs: &'a [Need],
        delegations: Vec<&'a Delegation>,
        waited: Duration,
    ) -> Self {
        Panel { policy, requester, needs, delegations, waited }
    }

    pub fn of(policy: &'a Policy, card: &'a Card, draft: &Draft, now: Time) -> Self {
        let waited = Duration::from_millis(now.0.saturating_sub(card.opened_at.0).try_into().unwrap_or(0));
        Panel::new(policy, &card.requester, &card.routing.needs, draft.delegations(policy, card, now), waited)
    }

    /// Whether `person` fits any seat.
    pub fn could_vote(&self, person: &str) -> bool {
        self.needs.iter().any(|need| self.has_seat_for(need, person))
    }

    /// Whether `person` fits a seat of a route that `voters` do not meet.
    pub fn takes_vote(&self, person: &str, voters: &[&str]) -> bool {
        self.unmet(voters).any(|need| self.has_seat_for(need, person))
    }

    /// The people, other than `voters`, whose vote the card would take.
    pub fn approvers(&self, voters: &[&str]) -> Vec<Name> {
        let unmet: Vec<&Need> = self.unmet(voters).collect();
        let wanted = |person: &&Name| {
            !voters.contains(&person.as_str()) && unmet.iter().any(|need| self.has_seat_for(need, person))
        };
        self.policy.people.keys().filter(wanted).cloned().collect()
    }

    pub fn is_met_by(&self, voters: &[&str]) -> bool {
        !self.needs.is_empty() && self.unmet(voters).next().is_none()
    }

    /// Each seat of `need`, and whether `voters` fill it.
    pub fn seats(&self, need: &'a Need, voters: &[&str]) -> Vec<(&'a [Sitter], bool)> {
        let is_admin = |person: &&Person| !person.disabled && person.role >= Role::Admin;
        let seats = need.seats(|| self.policy.people.values().filter(is_admin).nth(1).is_some());
        let filled = if seats.len() == 1 {
            vec![voters.iter().any(|voter| self.has_seat_for(need, voter))]
        } else {
            let stand_ins: Vec<_> = voters
                .iter()
                .flat_map(|voter| self.principals(need, voter).map(|person| (*voter, person)))
                .collect();
            seating::fill(seats.len(), &stand_ins, |person, seat| self.fits(need, person, seats[seat]))
        };
        seats.into_iter().zip(filled).collect()
    }

    /// A route that could not be met if everybody voted, even after its escalation.
    pub fn impossible(self) -> Option<&'a Need> {
        let everybody: Vec<&str> = self.policy.people.keys().map(Name::as_str).collect();
        Panel { waited: Duration::MAX, ..self }.unmet(&everybody).next()
    }

    /// The delegations through which `voter` fits a seat that they do not fit in person.
    pub fn delegations_used_by(&self, voter: &str) -> impl Iterator<Item = &Name> {
        let fits =
            |need: &Need, person: &str| need.seats(|| true).iter().any(|seat| self.fits(need, person, seat));
        let used = move |delegation: &&&Delegation| {
            self.is_delegate(delegation, voter)
                && self.needs.iter().any(|need| fits(need, &delegation.from) && !fits(need, voter))
        };
        self.delegations.iter().filter(used).map(|delegation| &delegation.name)
    }

    fn unmet(&self, voters: &[&str]) -> impl Iterator<Item = &'a Need> {
        self.needs.iter().filter(|need| self.seats(need, voters).iter().any(|(_, filled)| !filled))
    }

    fn has_seat_for(&self, need: &Need, voter: &str) -> bool {
        // Whoever fits the second seat of `identity` makes it exist.
        let seats = need.seats(|| true);
        self.principals(need, voter).any(|person| seats.iter().any(|seat| self.fits(need, person, seat)))
    }

    /// The people for whom `voter` may sit: themselves, and those who delegated to them.
    fn principals<'s>(&'s self, need: &Need, voter: &'s str) -> impl Iterator<Item = &'s str> {
        let barred = self.is_barred(need, voter);
        let delegated =
            self.delegations.iter().filter(move |delegation| !barred && self.is_delegate(delegation, voter));
        std::iter::once(voter).chain(delegated.map(|delegation| delegation.from.as_str()))
    }

    fn is_delegate(&self, delegation: &Delegation, voter: &str) -> bool {
        self.active(voter).is_some_and(|person| delegation.delegate.includes(voter, person))
    }

    /// On a tenant's route the requester fills no seat but `requester`.
    fn is_barred(&self, need: &Need, person: &str) -> bool {
        person == self.requester && need.route().is_some_and(|route| !route.self_approval)
    }

    fn active(&self, name: &str) -> Option<&Person> {
        self.policy.people.get(name).filter(|person| !person.disabled && person.role != Role::Viewer)
    }

    fn fits(&self, need: &Need, name: &str, seat: &[Sitter]) -> bool {
        let Some(person) = self.active(name) else { return false };
        let escalation = need.route().and_then(|route| route.escalate.as_ref());
        let escalated = escalation.filter(|escalation| self.waited >= escalation.after);
        seat.iter().chain(escalated.into_iter().flat_map(|escalation| &escalation.to)).any(|sitter| {
            match sitter {
                Sitter::Requester => name == self.requester,
                _ if self.is_barred(need, name) => false,
                Sitter::Owner => person.role == Role::Owner,
                Sitter::Admin => person.role >= Role::Admin,
                Sitter::Member => true,
                Sitter::Group(group) => person.groups.contains(group),
                Sitter::Person(named) => named == name,
            }
        })
    }
}
