//! A call that has an open card: it waits on it, claims it, or meets a block that cancels it.

use std::sync::Arc;

use super::request::{Request, detail};
use super::run::Slot;
use super::settle::cite_votes;
use super::{Reply, Tenant};
use crate::call::Call;
use crate::card::{Card, State};
use crate::case::Case;
use crate::digest::Digest;
use crate::draft::Draft;
use crate::event::{Detail, Event, Kind};
use crate::ladder::{Judgement, Purpose};
use crate::panel::Panel;
use crate::policy::Verdict;
use crate::reason::distinct;
use crate::{Reason, Result};

impl Tenant {
    /// The open card and step that this call waits on: an approved one first, then the id's own.
    pub(super) fn card_to_join(&self, request: &Request, slot: &Slot) -> Option<(Arc<Card>, usize)> {
        let (joinable, own) = (self.joinable(request.same), slot.run.as_ref().and_then(|run| run.card));
        let (card, step) =
            joinable.min_by_key(|(card, _)| (card.state != State::Approved, Some(card.id) != own))?;
        Some((card.clone(), step))
    }

    pub(super) fn joinable(&self, same: Digest) -> impl Iterator<Item = (&Arc<Card>, usize)> {
        self.open.under(same).filter_map(move |card| {
            let mut steps = card.unclaimed_as(same);
            Some((card, steps.find(|(_, step)| step.asked || card.state == State::Approved)?.0))
        })
    }

    pub(super) fn join(
        &mut self,
        mut request: Request,
        slot: Slot,
        case: &Case,
        card: Arc<Card>,
        step: usize,
    ) -> Result<Reply> {
        let draft = self.draft_for_claim(&card)?;
        let edited = draft.edited.as_ref().map(|edited| Call { args: edited.args(), ..case.call.clone() });
        let edited =
            edited.as_ref().map(|call| Case::new(case.turn, call, case.key, &self.limits)).transpose()?;
        let case = edited.as_ref().unwrap_or(case);
        let judgement = self.ladder(case.turn, &request.task, Purpose::Join).judge(case)?;
        if judgement.verdict == Verdict::Deny {
            return self.block(request, &card, std::slice::from_ref(&judgement));
        }
        let panel = Panel::of(case.turn.policy, &card, &draft, self.now);
        if !self.recount(&card, &panel) {
            return Ok(self.wait(request, slot, &card));
        }
        let mut event = Event { kind: Kind::CardClaimed, ..Event::default() };
        cite_votes(&mut event, &card, &panel);
        let mut card = Card::clone(&card);
        card.marks.claim(step);
        if card.marks.are_all_claimed() {
            card.state = State::Claimed;
        }
        let mut charge = card.steps[step].charge.clone();
        charge.budgets = distinct(charge.budgets.into_iter().chain(judgement.charge.budgets));
        let args_json = draft.edited.as_ref().map(|edited| edited.args_json.clone());
        let reply =
            Reply { card: Some(card.id), args_json, ..Reply::new(Verdict::Allow, vec![Reason::Approved]) };
        self.let_run(&mut request, slot, (case, step), charge, &reply);
        let (event, context) = self.event(&request, &reply, event);
        self.change(card, event, Detail { context, ..detail(case) });
        Ok(self.stamp(&request, reply))
    }

    /// A claim reads a draft only for its edits, and for the delegations that a vote may rest on.
    /// Where there can be neither, a blank one stands in.
    pub(super) fn draft_for_claim(&self, card: &Card) -> Result<Draft> {
        let is_delegate = |voter: &str| {
            self.policy.people.get(voter).is_some_and(|person| {
                self.policy.delegations.iter().any(|delegation| delegation.delegate.includes(voter, person))
            })
        };
        let matters = card.version > 1 || card.votes.iter().any(|vote| is_delegate(&vote.person));
        if matters { self.bare_draft(card.id) } else { Ok(Draft::default()) }
    }

    /// Whether the card is approved. It is made pending again if its votes no longer suffice.
    pub(super) fn recount(&mut self, card: &Card, panel: &Panel) -> bool {
        if card.state != State::Approved {
            return false;
        }
        let is_met = panel.is_met_by(&card.voters());
        if !is_met {
            let mut card = card.clone();
            card.begin(State::Pending, self.now);
            self.change(card, Event { kind: Kind::CardRecounted, ..Event::default() }, Detail::default());
        }
        is_met
    }

    /// Denies a call that has an open card, and cancels the card.
    pub(super) fn block(&mut self, request: Request, card: &Card, judgements: &[Judgement]) -> Result<Reply> {
        let (reply, event) = self.denial(&request, judgements)?;
        self.cancel(card.clone(), reply.reasons.first().map_or("", |reason| reason.meaning()));
        Ok(self.conclude(&request, Reply { card: Some(card.id), ..reply }, event))
    }

    /// Joins a pending card. Checking it again with the same id is no event.
    pub(super) fn wait(&mut self, request: Request, slot: Slot, card: &Card) -> Reply {
        let reply = Reply::waiting(card);
        if request.turn.context.unattended {
            return self.conclude(&request, Reply::cannot_wait(reply.reasons), Event::default());
        }
        if slot.run.as_ref().is_some_and(|run| run.card == Some(card.id) && run.allowed_now().is_none()) {
            return self.stamp(&request, reply);
        }
        self.remember(&request.ticket, slot, Some(card.id), None);
        self.conclude(&request, reply, Event::default())
    }
}
