//! Answers a call whose `id` has a past: it was allowed before, or its card is no longer open to it.

use super::request::Request;
use super::run::{Allowed, Slot};
use super::{Reply, Tenant};
use crate::call::Outcome;
use crate::card::{CardId, Kind};
use crate::event::Event;
use crate::policy::Verdict;
use crate::{Name, Reason, Result};

impl Tenant {
    /// The reply that the id's past decides, if it does.
    pub(super) fn recall(&mut self, request: &Request, slot: &Slot) -> Result<Option<Reply>> {
        let Some(run) = &slot.run else { return Ok(None) };
        let denial = match run.allowed_now() {
            Some(allowed) if allowed.outcome == Some(Outcome::Failed) => None,
            Some(allowed) => match self.replay(request, allowed)? {
                Some(_) if request.turn.is_frozen() => Some(Reply::new(Verdict::Deny, Vec::new())),
                Some(reply) => return Ok(Some(self.stamp(request, reply))),
                None if allowed.is_read => None,
                None => {
                    let result = match allowed.card {
                        Some(id) => self.result_of(&*self.bare_card(id)?, allowed.step)?,
                        None => allowed.result.clone(),
                    };
                    Some(already_claimed(allowed.outcome, result))
                }
            },
            None => run.card.map(|id| self.after_joining(request, id)).transpose()?.flatten(),
        };
        Ok(denial.map(|mut reply| {
            reply.reasons.extend(request.turn.is_frozen().then_some(Reason::Frozen));
            self.conclude(request, Reply { card: run.card, ..reply }, Event::default())
        }))
    }

    /// The allow that this attempt got before, unless it is too late or the edits that it gave are erased.
    fn replay(&self, request: &Request, allowed: &Allowed) -> Result<Option<Reply>> {
        if !allowed.is_replayed_by(&request.ticket, self.now) {
            return Ok(None);
        }
        let mut reply = Reply { card: allowed.card, ..Reply::new(Verdict::Allow, allowed.reasons.clone()) };
        if let Some(id) = allowed.card
            && self.bare_card(id)?.version > 1
        {
            let Some(edited) = self.bare_draft(id)?.edited else { return Ok(None) };
            reply.args_json = Some(edited.args_json);
        }
        Ok(Some(reply))
    }

    /// The denial for an id that waited on a card, unless it still can or is judged anew.
    fn after_joining(&self, request: &Request, id: CardId) -> Result<Option<Reply>> {
        let card = self.with_steps(self.bare_card(id)?)?;
        let waits = request.kind == Kind::Plan || card.unclaimed_as(request.same).next().is_some();
        if let Some(reason) = card.state.ending().filter(|_| waits) {
            return Ok(Some(Reply::ended(&card, &self.bare_draft(id)?, reason)));
        }
        if waits && card.state.is_open() {
            return Ok(None);
        }
        let Some(step) = card.steps.iter().rposition(|step| step.same == request.same) else {
            return Ok(Some(already_claimed(None, None)));
        };
        let outcome = card.marks.outcome(step);
        if card.steps[step].is_read || outcome == Some(Outcome::Failed) {
            return Ok(None);
        }
        Ok(Some(already_claimed(outcome, self.result_of(&card, step)?)))
    }
}

fn already_claimed(outcome: Option<Outcome>, result: Option<Name>) -> Reply {
    Reply { outcome, result, ..Reply::new(Verdict::Deny, vec![Reason::AlreadyClaimed]) }
}
