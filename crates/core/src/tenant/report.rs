//! What an agent says afterwards: how a call ended, and that a task has.

use std::sync::Arc;

use super::tally::task_key;
use super::{Caller, Tenant};
use crate::call::{Attempt, Context, Outcome, invalid, masked};
use crate::card::{self, CardId, State};
use crate::event::{Detail, Event, Kind};
use crate::limits::{TEXT_BYTES_MAX, within};
use crate::turn::Turn;
use crate::{Name, Rejection, Result};

impl Tenant {
    pub fn report(
        &mut self,
        caller: &Caller,
        attempt: &Attempt,
        outcome: Outcome,
        result: &str,
    ) -> Result<()> {
        let agent = caller.as_agent()?;
        within(result.len(), TEXT_BYTES_MAX, "bytes in a result")?;
        let ticket = self.ticket(&caller.actor, attempt, None)?;
        let unknown = || {
            Rejection::NotFound
                .because("no call was allowed with this id and attempt, or it is no longer remembered")
        };
        let mut slot = self.allowed_slot(&ticket)?.ok_or_else(unknown)?;
        let allowed = slot.run.as_mut().and_then(|run| run.allowed.as_mut()).ok_or_else(unknown)?;
        match allowed.outcome {
            Some(reported) if reported == outcome => return Ok(()),
            Some(reported) => {
                return Err(
                    Rejection::Closed.because(format!("it was reported `{reported}`, and a report is final"))
                );
            }
            None => {}
        }
        let card = allowed.card.map(|id| self.bare_card(id)).transpose()?;
        let shows_result = card.as_ref().filter(|card| card.kind == card::Kind::Call && !result.is_empty());
        let draft = shows_result.map(|card| self.bare_draft(card.id)).transpose()?;
        if outcome == Outcome::Failed {
            let mut task = self.task(allowed.task, allowed.task_name.is_some())?;
            self.give_back(&mut task, &allowed.charge, allowed.seq);
            self.write_task(allowed.task, &task);
            allowed.charge.budgeted().for_each(|(budget, ..)| self.save_budget(budget));
        }
        let result = (!result.is_empty()).then(|| masked(result));
        let detail = Detail { result: result.as_deref(), ..Detail::default() };
        let event = Event {
            agent: Some(agent.clone()),
            requester: Some(allowed.requester.clone()),
            action: Some(allowed.action.clone()),
            id: Some(masked(&ticket.id)),
            attempt: (!ticket.attempt.is_empty()).then(|| masked(&ticket.attempt)),
            task: allowed.task_name.clone(),
            outcome: Some(outcome),
            ..caller.event(Kind::CallReported)
        };
        allowed.outcome = Some(outcome);
        match card {
            Some(card) => {
                let mut card = Arc::unwrap_or_clone(card);
                card.marks.report(allowed.step, outcome);
                if card.state == State::Claimed {
                    card.state = card.state_after_claims();
                }
                if let Some(mut draft) = draft {
                    draft.current_mut().iter_mut().for_each(|call| call.result = result.clone());
                    self.save_draft(card.id, &draft);
                } else if let Some(result) = &result {
                    self.save_step_result(&mut card, allowed.step, result);
                }
                self.change(card, event, detail);
            }
            None => {
                allowed.result = result.clone();
                self.log(event, detail);
            }
        }
        self.update(&slot);
        Ok(())
    }

    /// Forgets the task's tally, taint, refusals and grants. Its cards stay open.
    pub fn end_task(&mut self, caller: &Caller, task: &str, requester: Option<Name>) -> Result<()> {
        if task.is_empty() {
            return Err(invalid("task: name the task to end"));
        }
        let context = Context { task: Some(task.into()), requester, ..Context::default() };
        context.validate(&self.limits)?;
        let policy = self.policy.clone();
        let turn = Turn::new(&policy, caller.as_agent()?, &context, &self.hash_key)?;
        self.records.delete(task_key(turn.task));
        let event = Event {
            agent: Some(turn.agent_name.clone()),
            requester: Some(turn.requester_name.clone()),
            task: Some(masked(task)),
            ..caller.event(Kind::TaskEnded)
        };
        self.log(event, Detail::default());
        self.open.untallied(turn.task).into_iter().for_each(|card| _ = self.save_card(card));
        let grants: Vec<CardId> = self.grants.of_task(turn.task).collect();
        grants.into_iter().for_each(|id| self.end_grant(id, Some(caller), "its task ended"));
        Ok(())
    }
}
