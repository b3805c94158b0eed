//! The agent's one verb: a call is replayed, joins or claims its card, or is judged.

use std::cell::Cell;
use std::sync::Arc;

use super::records::{RecordKey, Shelf};
use super::reply::ending_notes;
use super::run::{Allowed, Slot, Ticket};
use super::{Caller, Reply, Tenant};
use crate::call::{Attempt, Call, Context, Given, Outcome, masked};
use crate::card::{self, Card, State, Step};
use crate::case::Case;
use crate::digest::Digest;
use crate::draft::{Draft, Shown, rule_notes};
use crate::event::{Detail, Event, Kind};
use crate::ladder::{Judgement, Ladder, Purpose};
use crate::ledger::{Charge, Holds, period_start};
use crate::panel::Panel;
use crate::policy::{Period, Verdict};
use crate::reason::distinct;
use crate::task::Task;
use crate::time::DAY;
use crate::turn::Turn;
use crate::{Name, Reason, Result};

/// One check or proposal on its way to a reply.
pub(super) struct Request<'a> {
    pub caller: &'a Caller,
    pub turn: &'a Turn<'a>,
    /// The call, or a plan's steps.
    pub cases: &'a [Case<'a>],
    pub kind: card::Kind,
    pub same: Digest,
    pub ticket: Ticket,
    pub task: Task,
}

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

    pub(super) fn begin_request(
        &mut self,
        caller: &Caller,
        attempt: &Attempt,
        turn: &Turn,
    ) -> Result<(Ticket, Task)> {
        let ticket = self.ticket(&caller.actor, attempt)?;
        self.records.need(ticket.key().into_iter().chain([task_key(turn.task)]))?;
        Ok((ticket, self.task(turn.task, turn.context.task.is_some())?))
    }

    pub(super) fn task(&self, digest: Digest, named: bool) -> Result<Task> {
        Ok(Task::resume(self.records.get(task_key(digest))?, named, self.now))
    }

    /// A task with nothing to remember is stored only over an earlier record, which `emptied` says there is.
    pub(super) fn save_task(&mut self, digest: Digest, task: &Task, emptied: bool) {
        if !task.is_empty() {
            self.records.put(task_key(digest), task, Some(task.ends_at()));
        } else if emptied {
            self.records.delete(task_key(digest));
        }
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
        }
    }

    /// The reply that the id's past decides, if it does.
    pub(super) fn recall(&mut self, request: &Request, slot: &Slot) -> Result<Option<Reply>> {
        let Some(run) = &slot.run else { return Ok(None) };
        let card = run.card.map(|id| self.card(id)).transpose()?;
        let claimed = |outcome, result| Reply {
            card: run.card,
            outcome,
            result,
            ..Reply::new(Verdict::Deny, vec![Reason::AlreadyClaimed])
        };
        let mut reply = match (&run.allowed, &card) {
            (Some(allowed), _) if allowed.outcome == Some(Outcome::Failed) => return Ok(None),
            (Some(allowed), card)
                if allowed.is_replayed_by(&request.ticket, self.now)
                    && card
                        .as_ref()
                        .is_none_or(|(card, draft)| card.version == 1 || draft.edited.is_some()) =>
            {
                if !request.turn.is_frozen() {
                    let args_json =
                        card.as_ref().and_then(|(_, draft)| Some(draft.edited.as_ref()?.args_json.clone()));
                    let reply = Reply {
                        card: run.card,
                        args_json,
                        ..Reply::new(Verdict::Allow, allowed.reasons.clone())
                    };
                    return Ok(Some(self.stamp(request, reply)));
                }
                Reply::new(Verdict::Deny, Vec::new())
            }
            (Some(allowed), _) if allowed.is_read => return Ok(None),
            (Some(allowed), None) => claimed(allowed.outcome, allowed.result.clone()),
            (Some(allowed), Some((_, draft))) => claimed(
                allowed.outcome,
                draft.current().get(allowed.step).and_then(|call| call.result.clone()),
            ),
            (None, None) => return Ok(None),
            (None, Some((card, draft))) => {
                let own = || card.steps.iter().enumerate().filter(|(_, step)| step.same == request.same);
                let waits = request.kind == card::Kind::Plan || own().any(|(_, step)| !step.claimed);
                match (card.state.ending(), own().next_back()) {
                    (Some(reason), _) if waits => Reply::ended(card, draft, reason),
                    _ if waits && card.state.is_open() => return Ok(None),
                    (_, Some((_, step))) if step.is_read || step.outcome == Some(Outcome::Failed) => {
                        return Ok(None);
                    }
                    (_, Some((position, step))) => claimed(
                        step.outcome,
                        draft.current().get(position).and_then(|call| call.result.clone()),
                    ),
                    (_, None) => claimed(None, None),
                }
            }
        };
        reply.reasons.extend(request.turn.is_frozen().then_some(Reason::Frozen));
        Ok(Some(self.conclude(request, reply, Event::default())))
    }

    /// The open card and step that this call waits on: an approved one first, then the id's own.
    fn card_to_join(&self, request: &Request, slot: &Slot) -> Option<(Arc<Card>, usize)> {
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

    fn join(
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
            return self.conclude(&request, cannot_wait(reply.reasons), Event::default());
        }
        if slot.run.as_ref().is_some_and(|run| run.card == Some(card.id) && run.allowed.is_none()) {
            return self.stamp(&request, reply);
        }
        self.remember(&request.ticket, slot, Some(card.id), None);
        self.conclude(&request, reply, Event::default())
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
        let (mut reply, event) = self.summary(judgements, verdict);
        if verdict == Verdict::Ask && is_observed(request.turn, &reply.reasons, self.now) {
            reply.verdict = Verdict::Allow;
            reply.reasons.insert(0, Reason::Observed);
        }
        if reply.verdict == Verdict::Ask && !request.turn.context.unattended {
            return self.open_card(request, slot, judgements, reply, event);
        }
        match (reply.verdict, request.kind, request.cases.first().zip(judgements.first())) {
            (Verdict::Ask, ..) => reply = Reply { notes: reply.notes, ..cannot_wait(reply.reasons) },
            (_, card::Kind::Call, Some((case, judgement))) => {
                self.let_run(&mut request, slot, (case, 0), judgement.charge.whole(), &reply);
            }
            _ => {}
        }
        Ok(self.conclude(&request, reply, event))
    }

    /// The reasons, notes, rules and grants of the judgements that have `verdict`.
    fn summary(&self, judgements: &[Judgement], verdict: Verdict) -> (Reply, Event) {
        let deciding = || judgements.iter().filter(|judgement| judgement.verdict == verdict);
        let rulings = || deciding().flat_map(Judgement::deciding);
        let reasons = distinct(rulings().flat_map(|ruling| ruling.reasons.iter().copied()));
        let notes = distinct(deciding().flat_map(|judgement| rule_notes(&self.policy, judgement)));
        let event = Event {
            rules: distinct(rulings().flat_map(|ruling| ruling.rules.iter().cloned())),
            grants: distinct(rulings().filter_map(|ruling| ruling.grant)),
            ..Event::default()
        };
        (Reply { notes, ..Reply::new(verdict, reasons) }, event)
    }

    fn denial(&self, request: &Request, judgements: &[Judgement]) -> Result<(Reply, Event)> {
        let (mut reply, event) = self.summary(judgements, Verdict::Deny);
        if let Some(id) = request.cases.iter().find_map(|case| request.task.refusal_of(case.content)) {
            let (card, draft) = self.card(id)?;
            reply.notes.extend(ending_notes(&card, &draft));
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
        self.save_task(request.turn.task, &request.task, false);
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
        let mut card = Card {
            kind,
            agent: Some(turn.agent_name.clone()),
            requester: turn.requester_name.clone(),
            action: action_of(kind, cases),
            task: turn.task,
            grantable: kind == card::Kind::Call,
            ..Card::default()
        };
        let mut draft = Draft::default();
        for (case, judgement) in cases.iter().zip(judgements) {
            card.steps.push(Step {
                same: case.same(),
                asked: judgement.verdict == Verdict::Ask,
                is_read: case.facts.is_read(),
                charge: judgement.charge.clone(),
                claimed: false,
                outcome: None,
            });
            card.take_on(judgement);
            draft.calls.push(Shown::new(case, judgement));
        }
        card.steps.shrink_to_fit();
        card.routing.needs.shrink_to_fit();
        (self.begin_card(card, &context), Draft { context, ..draft })
    }

    /// Charges a call that the next event allows, and remembers its id.
    fn let_run(
        &mut self,
        request: &mut Request,
        slot: Slot,
        (case, step): (&Case, usize),
        charge: Charge,
        reply: &Reply,
    ) {
        let (seq, now, turn) = (self.seq + 1, self.now, request.turn);
        request.task.ran(&charge, case.declared.is_some_and(|action| action.taints), seq);
        if reply.card.is_some() {
            self.save_task(turn.task, &request.task, true);
        }
        for (budget, measure, total) in charge.budgeted() {
            let ledger = self.budgets.entry(budget.clone()).or_default();
            ledger.keep(|at| now < at + 32 * DAY);
            ledger.add(measure, total, seq, now, period_start(Period::Day, &self.policy.timezone, now));
            self.save_budget(budget);
        }
        let allowed = Allowed {
            attempt: request.ticket.attempt_digest,
            at: now,
            seq,
            reasons: reply.reasons.clone(),
            is_read: case.facts.is_read(),
            step,
            action: case.call.action.clone(),
            requester: turn.requester_name.clone(),
            task: turn.task,
            task_name: turn.context.task.as_deref().map(masked),
            charge,
            outcome: None,
            result: None,
        };
        self.remember(&request.ticket, slot, reply.card, Some(allowed));
    }

    pub(super) fn save_budget(&mut self, name: &Name) {
        let key = RecordKey::new(Shelf::Budget, self.hash_key.hash("budget").text(name).finish());
        match self.budgets.get_key_value(name) {
            Some(entry) => self.records.put(key, &entry, None),
            None => self.records.delete(key),
        }
    }

    /// Records a reply that changes no card.
    pub(super) fn conclude(&mut self, request: &Request, reply: Reply, event: Event) -> Reply {
        self.save_task(request.turn.task, &request.task, false);
        let (event, context) = self.event(request, &reply, event);
        self.log(event, Detail { context, ..request.detail() });
        self.stamp(request, reply)
    }

    pub(super) fn stamp(&self, request: &Request, reply: Reply) -> Reply {
        Reply { id: request.ticket.id.clone(), policy_version: self.head.policy_version, ..reply }
    }

    /// Fills in the event of a reply, and gives the rest of the context for its detail.
    fn event(&self, request: &Request, reply: &Reply, event: Event) -> (Event, Context) {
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
    fn detail(&self) -> Detail<'a> {
        match self.cases {
            [case] if self.kind == card::Kind::Call => detail(case),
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
        facts: Some(&case.call.given).filter(|given| **given != Given::default()),
        to: case.facts.recipients().collect(),
        amount: case.facts.money(),
        ..Detail::default()
    }
}

fn action_of(kind: card::Kind, cases: &[Case]) -> Name {
    match cases {
        [case] if kind == card::Kind::Call => case.call.action.clone(),
        _ => Name::new_static("sayso.propose"),
    }
}

pub(super) fn task_key(task: Digest) -> RecordKey {
    RecordKey::new(Shelf::Task, task)
}

/// Whether what would ask for `reasons` is allowed instead. A plan is the only way out of plan mode, so it still asks.
pub(super) fn is_observed(turn: &Turn, reasons: &[Reason], now: crate::time::Time) -> bool {
    turn.agent.observe_until.is_some_and(|until| now < until)
        && !reasons
            .iter()
            .any(|reason| matches!(reason, Reason::Secret | Reason::Identity | Reason::PlanMode))
}

/// It keeps the reasons for which it would have asked.
fn cannot_wait(mut reasons: Vec<Reason>) -> Reply {
    reasons.insert(0, Reason::CannotWait);
    Reply::new(Verdict::Deny, reasons)
}
