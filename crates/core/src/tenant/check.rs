//! The agent's one verb. A call with no past and no open card is judged, and may open one.

use std::cell::{Cell, OnceCell};

use super::records::{RecordKey, Shelf};
use super::reply::ending_notes;
use super::request::{Request, action_of};
use super::run::Slot;
use super::tally::task_key;
use super::{Caller, Reply, Tenant};
use crate::call::{Attempt, Call, Context};
use crate::card::{self, Card};
use crate::case::Case;
use crate::draft::{Draft, Shown};
use crate::event::{Detail, Event, Kind};
use crate::ladder::{Judgement, Ladder, Purpose};
use crate::ledger::Holds;
use crate::policy::Verdict;
use crate::reason::distinct;
use crate::step::{Marks, Step};
use crate::task::Task;
use crate::turn::Turn;
use crate::{Reason, Result};

impl Tenant {
    pub fn check(
        &mut self,
        caller: &Caller,
        attempt: &Attempt,
        call: &Call,
        context: &Context,
    ) -> Result<Reply> {
        context.validate(&self.limits)?;
        let (policy, key) = (self.policy.clone(), self.hash_key.clone());
        let turn = Turn::new(&policy, caller.as_agent()?, context, &key)?;
        let (ticket, task) = self.begin_request(caller, attempt, &turn)?;
        let case = Case::new(&turn, call, &key, &self.limits)?;
        let cases = std::slice::from_ref(&case);
        let request =
            Request { caller, turn: &turn, cases, kind: card::Kind::Call, same: case.same(), ticket, task };
        let slot = self.slot(&request.ticket, request.same)?;
        if let Some(reply) = self.recall(&request, &slot)? {
            return Ok(reply);
        }
        if let Some((card, step)) = self.card_to_join(&request, &slot) {
            return self.join(request, slot, &case, card, step);
        }
        let judgement = self.ladder(&turn, &request.task, Purpose::Call).judge(&case)?;
        self.decide(request, slot, &[judgement])
    }

    /// The records that a check will ask for first, so that a driver can load many checks' together.
    pub fn wanted_by_check(&self, caller: &Caller, attempt: &Attempt, context: &Context) -> Vec<RecordKey> {
        let turn =
            caller.agent().and_then(|agent| Turn::new(&self.policy, agent, context, &self.hash_key).ok());
        let id = (!attempt.id.is_empty())
            .then(|| RecordKey::new(Shelf::Run, self.id_digest(&caller.actor, &attempt.id)));
        let keys = id.into_iter().chain(turn.map(|turn| task_key(turn.task)));
        keys.filter(|key| self.records.need([*key]).is_err()).collect()
    }

    pub(super) fn ladder<'a>(&'a self, turn: &Turn, task: &'a Task, purpose: Purpose) -> Ladder<'a> {
        Ladder {
            rules: &self.rules,
            grants: &self.grants,
            budgets: &self.budgets,
            held: &self.open.held,
            task,
            used: self.head.used.get(turn.agent_name).map_or(&[], Vec::as_slice),
            limits: &self.limits,
            now: self.now,
            purpose,
            planned: Holds::default(),
            own: Holds::default(),
            tests: Cell::new(0),
            near: OnceCell::new(),
        }
    }

    /// Acts on the judgements of a call, or of a plan's steps, that has no card.
    pub(super) fn decide(
        &mut self,
        mut request: Request,
        slot: Slot,
        judgements: &[Judgement],
    ) -> Result<Reply> {
        let verdict = judgements.iter().map(|judgement| judgement.verdict).max().unwrap_or(Verdict::Deny);
        if verdict == Verdict::Deny {
            let (reply, event) = self.denial(&request, judgements)?;
            return Ok(self.conclude(&request, reply, event));
        }
        self.note_grants_used(judgements);
        let (mut reply, event) = self.summary(judgements, verdict);
        if verdict == Verdict::Ask && request.turn.observes(&reply.reasons, self.now) {
            reply.verdict = Verdict::Allow;
            reply.reasons.insert(0, Reason::Observed);
        }
        if reply.verdict == Verdict::Ask && !request.turn.context.unattended {
            return self.open_card(request, slot, judgements, reply, event);
        }
        match (reply.verdict, request.kind, request.cases.first().zip(judgements.first())) {
            (Verdict::Ask, ..) => reply = Reply { notes: reply.notes, ..Reply::cannot_wait(reply.reasons) },
            (_, card::Kind::Call, Some((case, judgement))) => {
                self.let_run(&mut request, slot, (case, 0), judgement.charge.whole(), &reply);
            }
            _ => {}
        }
        Ok(self.conclude(&request, reply, event))
    }

    /// The reasons, notes, rules and grants of the judgements that have `verdict`.
    pub(super) fn summary(&self, judgements: &[Judgement], verdict: Verdict) -> (Reply, Event) {
        let deciding = || judgements.iter().filter(|judgement| judgement.verdict == verdict);
        let rulings = || deciding().flat_map(Judgement::deciding);
        let reasons = distinct(rulings().flat_map(|ruling| ruling.reasons.iter().copied()));
        let notes = distinct(deciding().flat_map(|judgement| judgement.remarks.iter().cloned()));
        let event = Event {
            rules: distinct(rulings().flat_map(|ruling| ruling.rules.iter().cloned())),
            grants: distinct(rulings().filter_map(|ruling| ruling.grant)),
            ..Event::default()
        };
        (Reply { notes, ..Reply::new(verdict, reasons) }, event)
    }

    pub(super) fn denial(&self, request: &Request, judgements: &[Judgement]) -> Result<(Reply, Event)> {
        let (mut reply, event) = self.summary(judgements, Verdict::Deny);
        if let Some(id) = request.cases.iter().find_map(|case| request.task.refusal_of(case.content)) {
            self.need_cards([id])?;
            reply.notes.extend(ending_notes(&*self.bare_card(id)?, &self.bare_draft(id)?));
        }
        Ok((reply, event))
    }

    fn open_card(
        &mut self,
        request: Request,
        slot: Slot,
        judgements: &[Judgement],
        reply: Reply,
        event: Event,
    ) -> Result<Reply> {
        let (mut card, draft) = self.new_card(request.turn, request.kind, request.cases, judgements);
        if let Some(route) = self.impossible_route(&card, &draft) {
            let notes = vec![format!("The route `{route}` cannot be met by the people in the policy.")];
            let reply = Reply { notes, ..Reply::new(Verdict::Deny, vec![Reason::NoApprover]) };
            return Ok(self.conclude(&request, reply, Event { routes: vec![route], ..event }));
        }
        self.make_room(&card.agent)?;
        (card.id, card.same) = (self.new_card_id(), request.same);
        let reply = Reply { card: Some(card.id), ..reply };
        self.save_draft(card.id, &draft);
        self.save_task(request.turn.task, &request.task);
        self.remember(&request.ticket, slot, Some(card.id), None);
        let (event, context) = self.event(&request, &reply, Event { kind: Kind::CardOpened, ..event });
        self.change(card, event, Detail { context, ..request.detail() });
        Ok(self.stamp(&request, reply))
    }

    /// The card that these judgements would open, without its id.
    pub(super) fn new_card(
        &self,
        turn: &Turn,
        kind: card::Kind,
        cases: &[Case],
        judgements: &[Judgement],
    ) -> (Card, Draft) {
        let context = Context { requester: Some(turn.requester_name.clone()), ..turn.context.masked() };
        let step = |(case, judgement): (&Case, &Judgement)| Step {
            same: case.same(),
            asked: judgement.verdict == Verdict::Ask,
            is_read: case.facts.is_read(),
            charge: judgement.charge.clone(),
        };
        let mut card = Card {
            kind,
            steps: cases.iter().zip(judgements).map(step).collect(),
            marks: Marks::new(cases.len()),
            agent: Some(turn.agent_name.clone()),
            requester: turn.requester_name.clone(),
            action: action_of(kind, cases),
            task: turn.task,
            grantable: kind == card::Kind::Call,
            ..Card::default()
        };
        let mut draft = Draft::default();
        for (case, judgement) in cases.iter().zip(judgements) {
            card.take_on(judgement);
            draft.calls.push(Shown::new(case, judgement));
        }
        card.routing.needs.shrink_to_fit();
        (self.begin_card(card, &context), Draft { context, ..draft })
    }
}
