//! A call that has an open card: it waits on it, claims it, or meets a block that cancels it.

use std::sync::Arc;

use super::request::{Request, detail};
use super::run::Slot;
use super::{Reply, Tenant};
use crate::call::Call;
use crate::card::{Card, State, Step};
use crate::case::Case;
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
        let joinable = self.open.under(request.same).filter_map(|card| {
            let joins =
                |step: &Step| step.same == request.same && (step.asked || card.state == State::Approved);
            Some((card, card.unclaimed().find(|(_, step)| joins(step))?.0))
        });
        let own = slot.run.as_ref().and_then(|run| run.card);
        let (card, step) =
            joinable.min_by_key(|(card, _)| (card.state != State::Approved, Some(card.id) != own))?;
        Some((card.clone(), step))
    }

    pub(super) fn join(
        &mut self,
        mut request: Request,
        slot: Slot,
        case: &Case,
        card: Arc<Card>,
        step: usize,
    ) -> Result<Reply> {
        let draft = self.draft(card.id)?;
        let edited = draft.edited.as_ref().map(|edited| Call { args: edited.args(), ..case.call.clone() });
        let edited =
            edited.as_ref().map(|call| Case::new(case.turn, call, case.key, &self.limits)).transpose()?;
        let case = edited.as_ref().unwrap_or(case);
        let judgement = self.ladder(case.turn, &request.task, Purpose::Join).judge(case)?;
        if judgement.verdict == Verdict::Deny {
            return self.block(request, &card, std::slice::from_ref(&judgement));
        }
        let card = self.recount(card, &draft);
        if card.state == State::Pending {
            return Ok(self.wait(request, slot, &card, &draft));
        }
        let mut card = Arc::unwrap_or_clone(card);
        card.steps[step].claimed = true;
        if card.unclaimed().next().is_none() {
            card.state = State::Claimed;
        }
        let mut charge = card.steps[step].charge.clone();
        charge.budgets = distinct(charge.budgets.into_iter().chain(judgement.charge.budgets));
        let args_json = draft.edited.as_ref().map(|edited| edited.args_json.clone());
        let reply =
            Reply { card: Some(card.id), args_json, ..Reply::new(Verdict::Allow, vec![Reason::Approved]) };
        self.let_run(&mut request, slot, (case, step), charge, &reply);
        let (mut event, context) =
            self.event(&request, &reply, Event { kind: Kind::CardClaimed, ..Event::default() });
        self.cite_votes(&mut event, &card, &draft);
        self.change(card, event, Detail { context, ..detail(case) });
        Ok(self.stamp(&request, reply))
    }

    /// Makes an approved card pending again if its votes no longer suffice.
    pub(super) fn recount(&mut self, card: Arc<Card>, draft: &Draft) -> Arc<Card> {
        if card.state != State::Approved
            || Panel::of(&self.policy, &card, draft, self.now).is_met_by(&card.voters())
        {
            return card;
        }
        let mut card = Arc::unwrap_or_clone(card);
        card.begin(State::Pending, self.now);
        self.change(card, Event { kind: Kind::CardRecounted, ..Event::default() }, Detail::default())
    }

    /// Denies a call that has an open card, and cancels the card.
    pub(super) fn block(&mut self, request: Request, card: &Card, judgements: &[Judgement]) -> Result<Reply> {
        let (reply, event) = self.denial(&request, judgements)?;
        self.cancel(card.clone(), reply.reasons.first().map_or("", |reason| reason.meaning()));
        Ok(self.conclude(&request, Reply { card: Some(card.id), ..reply }, event))
    }

    /// Joins a pending card. Checking it again with the same id is no event.
    pub(super) fn wait(&mut self, request: Request, slot: Slot, card: &Card, draft: &Draft) -> Reply {
        let reply = Reply::waiting(card, draft);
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
