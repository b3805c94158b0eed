//! One check or proposal on its way to a reply, and the event that records that reply.

use super::run::Ticket;
use super::tally::task_key;
use super::{Caller, Reply, Tenant};
use crate::call::{Attempt, Context, Given, masked};
use crate::card::Kind;
use crate::case::Case;
use crate::digest::Digest;
use crate::event::{Detail, Event};
use crate::task::Task;
use crate::turn::Turn;
use crate::{Name, Result};

pub(super) struct Request<'a> {
    pub caller: &'a Caller,
    pub turn: &'a Turn<'a>,
    /// The call, or a plan's steps.
    pub cases: &'a [Case<'a>],
    pub kind: Kind,
    pub same: Digest,
    pub ticket: Ticket,
    pub task: Task,
}

impl Tenant {
    pub(super) fn begin_request(
        &mut self,
        caller: &Caller,
        attempt: &Attempt,
        turn: &Turn,
    ) -> Result<(Ticket, Task)> {
        let ticket = self.ticket(&caller.actor, attempt, Some(task_key(turn.task)))?;
        Ok((ticket, self.task(turn.task, turn.context.task.is_some())?))
    }

    /// Records a reply that changes no card.
    pub(super) fn conclude(&mut self, request: &Request, reply: Reply, event: Event) -> Reply {
        self.save_task(request.turn.task, &request.task);
        let (event, context) = self.event(request, &reply, event);
        self.log(event, Detail { context, ..request.detail() });
        self.stamp(request, reply)
    }

    pub(super) fn stamp(&self, request: &Request, reply: Reply) -> Reply {
        Reply { id: request.ticket.id.clone(), policy_version: self.head.policy_version, ..reply }
    }

    /// Fills in the event of a reply, and gives the rest of the context for its detail.
    pub(super) fn event(&self, request: &Request, reply: &Reply, event: Event) -> (Event, Context) {
        let Request { caller, turn, ticket, .. } = request;
        let mut context = Context { requester: None, origin: None, ..turn.context.masked() };
        let event = Event {
            key: caller.key.clone(),
            agent: Some(turn.agent_name.clone()),
            requester: Some(turn.requester_name.clone()),
            action: Some(action_of(request.kind, request.cases)),
            id: Some(masked(&ticket.id)),
            attempt: (!ticket.attempt.is_empty()).then(|| masked(&ticket.attempt)),
            task: context.task.take(),
            origin: Some(turn.origin),
            verdict: Some(reply.verdict),
            reasons: reply.reasons.clone(),
            card: reply.card,
            ..event
        };
        (event, context)
    }
}

impl<'a> Request<'a> {
    pub fn detail(&self) -> Detail<'a> {
        match self.cases {
            [case] if self.kind == Kind::Call => detail(case),
            steps => {
                let step = |case: &'a Case| Detail { action: Some(&case.call.action), ..detail(case) };
                Detail { steps: steps.iter().map(step).collect(), ..Detail::default() }
            }
        }
    }
}

pub(super) fn detail<'a>(case: &'a Case) -> Detail<'a> {
    Detail {
        args: Some(case.masked_args()),
        facts: Some(case.masked_given()).filter(|given| **given != Given::default()),
        to: case.facts.recipients().collect(),
        amount: case.facts.money(),
        ..Detail::default()
    }
}

pub(super) fn action_of(kind: Kind, cases: &[Case]) -> Name {
    match cases {
        [case] if kind == Kind::Call => case.call.action.clone(),
        _ => Name::new_static("sayso.propose"),
    }
}
