//! Answers a call whose `id` has a past: it was allowed before, or its card is no longer open to it.

use std::sync::Arc;

use super::request::Request;
use super::run::{Allowed, Slot};
use super::{Reply, Tenant};
use crate::call::Outcome;
use crate::card::{Card, Kind};
use crate::draft::Draft;
use crate::event::Event;
use crate::policy::Verdict;
use crate::{Name, Reason, Result};

impl Tenant {
    /// The reply that the id's past decides, if it does.
    pub(super) fn recall(&mut self, request: &Request, slot: &Slot) -> Result<Option<Reply>> {
        let Some(run) = &slot.run else { return Ok(None) };
        let card = run.card.map(|id| self.card(id)).transpose()?;
        let denial = match run.allowed_now() {
            Some(allowed) if allowed.outcome == Some(Outcome::Failed) => None,
            Some(allowed) => match self.replay(request, allowed, card.as_ref()) {
                Some(_) if request.turn.is_frozen() => Some(Reply::new(Verdict::Deny, Vec::new())),
                Some(reply) => return Ok(Some(self.stamp(request, reply))),
                None if allowed.is_read => None,
                None => {
                    let on_card = card.as_ref().and_then(|(_, draft)| result_of(draft, allowed.step));
                    Some(already_claimed(allowed.outcome, on_card.or_else(|| allowed.result.clone())))
                }
            },
            None => card.as_ref().and_then(|(card, draft)| after_joining(request, card, draft)),
        };
        Ok(denial.map(|mut reply| {
            reply.reasons.extend(request.turn.is_frozen().then_some(Reason::Frozen));
            self.conclude(request, Reply { card: run.card, ..reply }, Event::default())
        }))
    }

    /// The allow that this attempt got before, unless it is too late or the edits that it gave are erased.
    fn replay(
        &self,
        request: &Request,
        allowed: &Allowed,
        card: Option<&(Arc<Card>, Draft)>,
    ) -> Option<Reply> {
        if !allowed.is_replayed_by(&request.ticket, self.now) {
            return None;
        }
        let args_json = match card {
            Some((card, draft)) if card.version > 1 => Some(draft.edited.as_ref()?.args_json.clone()),
            _ => None,
        };
        Some(Reply { card: allowed.card, args_json, ..Reply::new(Verdict::Allow, allowed.reasons.clone()) })
    }
}

/// The denial for an id that waited on `card`, unless it still can or is judged anew.
fn after_joining(request: &Request, card: &Card, draft: &Draft) -> Option<Reply> {
    let own = || card.steps.iter().enumerate().filter(|(_, step)| step.same == request.same);
    let waits = request.kind == Kind::Plan || own().any(|(_, step)| !step.claimed);
    match (card.state.ending(), own().next_back()) {
        (Some(reason), _) if waits => Some(Reply::ended(card, draft, reason)),
        _ if waits && card.state.is_open() => None,
        (_, Some((_, step))) if step.is_read || step.outcome == Some(Outcome::Failed) => None,
        (_, Some((position, step))) => Some(already_claimed(step.outcome, result_of(draft, position))),
        (_, None) => Some(already_claimed(None, None)),
    }
}

fn result_of(draft: &Draft, step: usize) -> Option<Name> {
    draft.current().get(step)?.result.clone()
}

fn already_claimed(outcome: Option<Outcome>, result: Option<Name>) -> Reply {
    Reply { outcome, result, ..Reply::new(Verdict::Deny, vec![Reason::AlreadyClaimed]) }
}
