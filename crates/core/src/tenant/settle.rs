//! What happens to cards with nobody's command: approval once the votes suffice, and timers.

use std::sync::Arc;

use super::Tenant;
use crate::call::connector;
use crate::card::{Card, CardId, State};
use crate::draft::Draft;
use crate::event::{Detail, Event, Kind};
use crate::panel::Panel;
use crate::path::Match;
use crate::reason::distinct;
use crate::time::Time;
use crate::view::View;
use crate::{Name, Result};

/// How many drafts are asked for at once.
const DRAFTS_AT_ONCE: usize = 32;

impl Tenant {
    /// Fires every timer up to `now`, each at its own instant. Each is whole, so this can be repeated.
    pub(super) fn advance(&mut self, now: Time) -> Result<()> {
        loop {
            if let Some(&id) = self.to_review.first() {
                self.review(id)?;
                self.to_review.remove(&id);
            } else if let Some((at, id)) = self.open.next_timer().filter(|(at, _)| *at <= now.max(self.now)) {
                self.now = self.now.max(at);
                self.fire(id)?;
            } else {
                self.now = self.now.max(now);
                self.drop_expired_grants();
                self.open.age(self.now);
                return Ok(());
            }
        }
    }

    fn fire(&mut self, id: CardId) -> Result<()> {
        let Some(mut card) = self.open.get(id).map(|card| Card::clone(card)) else { return Ok(()) };
        let event = |kind| Event { kind, ..Event::default() };
        if card.deadline <= self.now {
            self.end(card, State::Expired, event(Kind::CardExpired), Detail::default());
        } else if let Some(after) = card.next_escalation().filter(|after| card.opened_at + *after <= self.now)
        {
            if !card.votes.is_empty() {
                self.to_review.insert(id);
            }
            card.escalated = Some(after);
            self.change(card, event(Kind::CardEscalated), Detail::default());
        } else {
            (card.reminders, card.reminded) = (card.reminders + 1, card.reminded + 1);
            self.change(card, event(Kind::CardReminded), Detail::default());
        }
        Ok(())
    }

    /// Brings an open card up to date with the policy: the budgets that it holds, and whether its votes suffice.
    fn review(&mut self, id: CardId) -> Result<()> {
        let Some(mut card) = self.open.get(id).map(|card| Card::clone(card)) else { return Ok(()) };
        let draft = self.bare_draft(id).or_else(|error| {
            self.need_cards(self.to_review.iter().copied().take(DRAFTS_AT_ONCE)).and(Err(error))
        })?;
        let budgets: Vec<Vec<Name>> = draft
            .current()
            .iter()
            .map(|call| {
                draft.matching((&self.policy, &card, self.now), call, |matcher| {
                    let matching = self.policy.budgets.iter().filter(|budget| {
                        call.facts
                            .parts
                            .iter()
                            .any(|part| matcher.catches(&budget.selector, part) != Match::No)
                    });
                    matching.map(|budget| budget.name.clone()).collect()
                })
            })
            .collect();
        let mut changed = false;
        for (step, budgets) in Arc::make_mut(&mut card.steps)
            .iter_mut()
            .zip(budgets)
            .filter(|(step, _)| step.charge.money.is_some())
        {
            changed |= std::mem::replace(&mut step.charge.budgets, budgets) != step.charge.budgets;
        }
        if changed {
            self.save_card(card.clone());
        }
        self.settle(card, &draft);
        Ok(())
    }

    /// Approves a stored card if it is pending and its votes suffice.
    pub(super) fn settle(&mut self, card: Card, draft: &Draft) -> Arc<Card> {
        let policy = self.policy.clone();
        if card.state == State::Pending {
            let view = View::new(&policy, &card, draft, self.now);
            if view.panel.is_met_by(&card.voters()) {
                return self.pass(card.clone(), &view, Event::default(), Detail::default());
            }
        }
        Arc::new(card)
    }

    /// Approves a pending card whose votes suffice. `event` says whose vote it was, if one did it.
    pub(super) fn pass(
        &mut self,
        mut card: Card,
        view: &View,
        mut event: Event,
        detail: Detail,
    ) -> Arc<Card> {
        let draft = view.draft;
        let prepared = draft.change.as_ref().map(|change| self.prepare(&card, change));
        // The policy may have changed so that this change needs more than it did.
        if let Some(Ok(prepared)) = &prepared {
            let needs = std::slice::from_ref(&prepared.need);
            if !Panel::new(&self.policy, &card.requester, needs, Vec::new(), Default::default())
                .is_met_by(&card.voters())
            {
                card.routing.needs.push(prepared.need.clone());
                return self.change(card, Event { kind: Kind::CardVoted, ..event }, detail);
            }
        }
        cite_votes(&mut event, &card, &view.panel);
        card.begin(State::Approved, self.now);
        let card = self.change(card, Event { kind: Kind::CardApproved, ..event }, detail);
        match prepared {
            Some(Ok(prepared)) => self.apply_card(Card::clone(&card), prepared),
            Some(Err(cause)) => self.cancel(Card::clone(&card), &cause),
            None => {
                self.note_use(&card, draft);
                card
            }
        }
    }

    /// An approved card ends `first_use` for its agent and its connectors.
    pub(super) fn note_use(&mut self, card: &Card, draft: &Draft) {
        let connectors = || draft.current().iter().map(|call| Name::from(connector(&call.facts.action)));
        let used = self.head.used.entry(card.agent.clone().unwrap_or_default()).or_default();
        if connectors().any(|connector| used.binary_search(&connector).is_err()) {
            *used = distinct(used.drain(..).chain(connectors()));
            self.save_head();
        }
    }
}

/// Says in `event` whose votes the card has, and through which delegations.
pub(super) fn cite_votes(event: &mut Event, card: &Card, panel: &Panel) {
    event.votes = card.votes.iter().map(|vote| vote.person.clone()).collect();
    event.delegations =
        distinct(event.votes.iter().flat_map(|voter| panel.delegations_used_by(voter)).cloned());
}
