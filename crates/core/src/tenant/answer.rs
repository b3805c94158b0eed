//! People's answers to cards: approve, with or without edits, deny, revise, cancel and reopen.
//!
//! An answer is checked whole before anything changes. A refused one is an event too.

use std::sync::Arc;

use super::check::detail;
use super::plan::judge_steps;
use super::{Caller, Tenant};
use crate::call::{Call, masked};
use crate::card::{self, Card, CardId, State, Vote};
use crate::case::{Case, refusal_targets};
use crate::draft::{Draft, Note, Shown};
use crate::event::{Detail, Event, Kind};
use crate::grant::{Grant, Reach};
use crate::ladder::{Judgement, Ladder, Purpose};
use crate::ledger::Holds;
use crate::limits::{TEXT_BYTES_MAX, within};
use crate::policy::Verdict;
use crate::reason::distinct;
use crate::task::{Refusal, Task};
use crate::turn::Turn;
use crate::view::{Decision, View};
use crate::{Error, Name, Rejection, Result};

#[derive(Clone, Debug)]
pub struct Answer {
    pub decision: Decision,
    /// The version that the person saw. Without it, an approval is for the first.
    pub version: Option<u32>,
    pub note: String,
    pub reach: Reach,
    /// Edited arguments.
    pub args_json: Option<String>,
}

impl Answer {
    pub fn new(decision: Decision) -> Answer {
        Answer { decision, version: None, note: String::new(), reach: Reach::default(), args_json: None }
    }
}

impl Tenant {
    /// Gives the card as it is afterwards.
    pub fn answer(&mut self, caller: &Caller, id: CardId, answer: &Answer) -> Result<Arc<Card>> {
        let (card, draft) = self.card(id)?;
        let note = note(&answer.note)?;
        if answer.decision != Decision::Approve
            && (answer.args_json.is_some() || answer.reach != Reach::default())
        {
            return Err(Rejection::Invalid.because("only an approval takes edits or a scope"));
        }
        let answered = self.try_answer(caller, &card, draft, answer, note);
        answered.map_err(|error| self.refuse_answer(caller, &card, &answer.decision.to_string(), error))
    }

    fn try_answer(
        &mut self,
        caller: &Caller,
        card: &Arc<Card>,
        mut draft: Draft,
        answer: &Answer,
        note: Option<Name>,
    ) -> Result<Arc<Card>> {
        let (policy, decision) = (self.policy.clone(), answer.decision);
        let view = View::new(&policy, card, &draft, self.now);
        let approves = decision == Decision::Approve;
        if answer.version.or(approves.then_some(1)).is_some_and(|seen| seen != card.version) {
            let message = format!(
                "card {} is at version {}; read it again, and answer that version",
                card.id, card.version
            );
            return Err(Rejection::Stale.because(message));
        }
        let repeats = approves
            && answer.args_json.is_none()
            && caller.person().is_some_and(|person| card.has_vote_of(person));
        if repeats && card.state.is_open() {
            return Ok(card.clone());
        }
        if !card.state.is_open() || approves && card.state != State::Pending {
            return Err(closed(card));
        }
        let withdraws =
            decision == Decision::Cancel && caller.agent().is_some() && caller.agent() == card.agent.as_ref();
        if !withdraws && !caller.person().is_some_and(|person| view.is_eligible(person, decision)) {
            return Err(not_eligible(caller, &view, &decision.to_string()));
        }
        let (state, kind) = match (decision, caller.person()) {
            (Decision::Approve, Some(person)) => return self.approve(caller, person, &view, answer, note),
            (Decision::Deny, _) => (State::Denied, Kind::CardDenied),
            (Decision::Revise, _) => (State::Revise, Kind::CardRevised),
            _ => (State::Cancelled, Kind::CardCancelled),
        };
        if state == State::Denied && card.kind != card::Kind::Change {
            let mut task = self.task(card.task, card.task_name.is_some())?;
            task.refusals.push(self.refusal(card, &draft));
            self.save_task(card.task, &task, false);
        }
        if self.add_note(&mut draft, caller, &note) {
            self.save_draft(card.id, &draft);
        }
        Ok(self.end(
            Card::clone(card),
            state,
            caller.event(kind),
            Detail { note: note.as_deref(), ..Detail::default() },
        ))
    }

    fn approve(
        &mut self,
        caller: &Caller,
        person: &Name,
        view: &View,
        answer: &Answer,
        note: Option<Name>,
    ) -> Result<Arc<Card>> {
        let id = view.card.id;
        if answer.args_json.is_some() && !view.is_editable() {
            let why = "edits need one call that was sent as `editable` and holds no credential";
            return Err(Rejection::NotOffered.because(format!("card {id} cannot be edited: {why}")));
        }
        let granted = view.grantable(person, answer.reach).filter(|_| answer.args_json.is_none());
        if granted.is_none() && answer.reach != Reach::default() {
            return Err(Rejection::NotOffered
                .because(format!("card {id} does not offer {person} that scope; approve it once")));
        }
        let grant =
            granted.map(|call| Grant::new(view.card, call, answer.reach, person, &self.hash_key, self.now));
        let (mut card, mut draft) = (view.card.clone(), view.draft.clone());
        let vote = Vote { person: person.clone(), at: self.now };
        match &answer.args_json {
            Some(args_json) => card = self.edit(caller, card, &mut draft, (args_json, vote), &note)?,
            None => {
                require_note(&card, &note)?;
                card.votes.push(vote);
                if self.add_note(&mut draft, caller, &note) {
                    self.save_draft(id, &draft);
                }
                let detail = Detail { note: note.as_deref(), ..Detail::default() };
                let mut event =
                    Event { scope: grant.as_ref().map(|grant| grant.scope), ..caller.event(Kind::CardVoted) };
                if !view.panel.is_met_by(&card.voters()) {
                    event.delegations = view.panel.delegations_used_by(person).cloned().collect();
                    return Ok(self.change(card, event, detail));
                }
                let card = self.pass(card, &draft, event, detail);
                if let Some(grant) = grant {
                    self.give_grant(caller, &card, grant);
                }
                return Ok(card);
            }
        }
        Ok(self.settle(card, &draft))
    }

    /// Gives the card a new version with the edited call, and the editor's vote if it fits.
    fn edit(
        &mut self,
        caller: &Caller,
        mut card: Card,
        draft: &mut Draft,
        (args_json, vote): (&str, Vote),
        note: &Option<Name>,
    ) -> Result<Card> {
        let (policy, key, context) = (self.policy.clone(), self.hash_key.clone(), draft.context.clone());
        let given = draft.calls.first().map(|call| call.given.clone()).unwrap_or_default();
        let call = Call::parse(&card.action, args_json, given, &self.limits)?;
        let (turn, task) = self.turn_of(&policy, &card, &context)?;
        let case = Case::new(&turn, &call, &key, &self.limits)?;
        let judgement = self.ladder_again(&turn, &task, &card, Purpose::Call).judge(&case)?;
        let edited = Shown::new(&case, &judgement);
        if edited.masked {
            return Err(Rejection::NotOffered
                .because("the edited arguments hold a credential, which Sayso does not store"));
        }
        require_note(&card, note)?;
        card.take_on(&judgement);
        for step in &mut card.steps {
            (step.charge, step.is_read) = (judgement.charge.clone(), case.facts.is_read());
        }
        draft.edited = Some(edited);
        self.require_unblocked(&card, draft, std::slice::from_ref(&judgement))?;
        (card.version, card.grantable, card.untallied, card.votes) =
            (card.version + 1, false, false, Vec::new());
        card.set_life(card.life, context.expires_in);
        card.deadline = card.deadline.min(self.now + card.life);
        let counts = View::new(&policy, &card, draft, self.now).panel.could_vote(&vote.person);
        if counts && require_note(&card, note).is_ok() {
            card.votes.push(vote);
        }
        self.add_note(draft, caller, note);
        self.save_draft(card.id, draft);
        let mut event = caller.event(Kind::CardEdited);
        self.cite_votes(&mut event, &card, draft);
        Ok(Card::clone(&self.change(card, event, Detail { note: note.as_deref(), ..detail(&case) })))
    }

    /// Makes a denied, cancelled or expired card pending again.
    pub fn reopen(&mut self, caller: &Caller, id: CardId, note_text: &str) -> Result<Arc<Card>> {
        let (card, draft) = self.card(id)?;
        let reopened = self.try_reopen(caller, Card::clone(&card), draft, note(note_text)?);
        reopened.map_err(|error| self.refuse_answer(caller, &card, "reopen", error))
    }

    fn try_reopen(
        &mut self,
        caller: &Caller,
        mut card: Card,
        mut draft: Draft,
        note: Option<Name>,
    ) -> Result<Arc<Card>> {
        let view = View::new(&self.policy, &card, &draft, self.now);
        if !view.can_reopen() {
            return Err(closed(&card));
        }
        if let Some(other) = self.open.under(card.same).next() {
            return Err(Rejection::Closed
                .because(format!("the same call waits on card {}; answer that one", other.id)));
        }
        if !caller.person().is_some_and(|person| view.is_reopenable_by(person)) {
            return Err(not_eligible(caller, &view, "reopen"));
        }
        self.make_room(&card.agent)?;
        match &draft.change {
            Some(change) => _ = self.prepare(&card, change).map_err(|cause| blocked(&cause))?,
            None => self.judge_again(&mut card, &mut draft)?,
        }
        (card.votes, card.ended_by, card.cause, card.escalated) = Default::default();
        (card.opened_at, card.untallied) = (self.now, false);
        card.set_life(self.policy.expires, draft.context.expires_in);
        card.begin(State::Pending, self.now);
        self.add_note(&mut draft, caller, &note);
        self.save_draft(card.id, &draft);
        Ok(self.change(
            card,
            caller.event(Kind::CardReopened),
            Detail { note: note.as_deref(), ..Detail::default() },
        ))
    }

    /// Judges the unclaimed steps of a card that is being reopened, and lifts its refusal.
    fn judge_again(&mut self, card: &mut Card, draft: &mut Draft) -> Result<()> {
        let (policy, key, context) = (self.policy.clone(), self.hash_key.clone(), draft.context.clone());
        let (turn, mut task) = self.turn_of(&policy, card, &context)?;
        task.refusals.retain(|refusal| refusal.card != card.id);
        let steps: Vec<(usize, Shown)> = card
            .unclaimed()
            .filter_map(|(position, _)| Some((position, draft.current().get(position)?.clone())))
            .collect();
        let calls: Vec<Call> = steps.iter().map(|(_, shown)| shown.call()).collect();
        let case = |(call, (_, shown))| Case::stored(&turn, call, shown, &key, &self.limits);
        let cases = calls
            .iter()
            .zip(steps.iter().map(|(position, shown)| (position, shown)))
            .map(case)
            .collect::<Result<Vec<_>>>()?;
        let purpose = if card.kind == card::Kind::Plan { Purpose::Step } else { Purpose::Call };
        let judgements = judge_steps(self.ladder_again(&turn, &task, card, purpose), &cases)?;
        for (((position, _), case), judgement) in steps.iter().zip(&cases).zip(&judgements) {
            card.take_on(judgement);
            card.steps[*position].charge = judgement.charge.clone();
            if judgement.verdict == Verdict::Ask {
                card.steps[*position].asked = true;
                draft.current_mut()[*position].renew(case, judgement);
            }
        }
        self.require_unblocked(card, draft, &judgements)?;
        self.save_task(card.task, &task, true);
        Ok(())
    }

    /// The turn in which a card's call was made, as the policy reads it now, and its task.
    fn turn_of<'a>(
        &self,
        policy: &'a crate::policy::Policy,
        card: &Card,
        context: &'a crate::call::Context,
    ) -> Result<(Turn<'a>, Task)> {
        let agent = card.agent.as_deref().unwrap_or_default();
        let mut turn =
            Turn::new(policy, agent, context, &self.hash_key).map_err(|error| blocked(&error.to_string()))?;
        turn.task = card.task;
        Ok((turn, self.task(card.task, card.task_name.is_some())?))
    }

    fn ladder_again<'a>(&'a self, turn: &Turn, task: &'a Task, card: &Card, purpose: Purpose) -> Ladder<'a> {
        let mut own = Holds::default();
        card.unclaimed()
            .filter(|_| card.state.is_open())
            .for_each(|(_, step)| own.add(&step.charge, card.tally()));
        Ladder { own, ..self.ladder(turn, task, purpose) }
    }

    fn require_unblocked(&self, card: &Card, draft: &Draft, judgements: &[Judgement]) -> Result<()> {
        if let Some(denied) = judgements.iter().find(|judgement| judgement.verdict == Verdict::Deny) {
            let causes: Vec<_> =
                denied.reasons().iter().map(|reason| format!("{} ({reason})", reason.meaning())).collect();
            return Err(blocked(&causes.join("; and ")));
        }
        match self.impossible_route(card, draft) {
            Some(route) => {
                Err(blocked(&format!("too few people could meet the route `{route}` (no_approver)")))
            }
            None => Ok(()),
        }
    }

    /// What denying the card refuses: both versions of a call, or the steps of a plan that are not reads.
    fn refusal(&self, card: &Card, draft: &Draft) -> Refusal {
        let refused =
            || draft.versions().filter(|call| card.kind == card::Kind::Call || !call.facts.is_read());
        let asked =
            || draft.versions().flat_map(|call| call.asked_parts().map(move |(part, _)| (call, part)));
        Refusal {
            card: card.id,
            at: self.now,
            contents: refused().map(|call| call.content).collect(),
            targets: distinct(
                asked().flat_map(|(call, part)| refusal_targets(part, &call.commands, &self.hash_key)),
            ),
            file_names: distinct(
                asked().filter_map(|(_, part)| Some(part.path.as_ref()?.file_name()?.to_lowercase())),
            ),
        }
    }

    /// Adds a note that comes with the next event. Whether there was one.
    fn add_note(&self, draft: &mut Draft, caller: &Caller, note: &Option<Name>) -> bool {
        let note = note.clone().map(|text| Note {
            person: caller.person().cloned(),
            text,
            at: self.now,
            seq: self.seq + 1,
        });
        note.map(|note| draft.notes.push(note)).is_some()
    }
}

/// The note as it is stored, unless it is blank.
fn note(text: &str) -> Result<Option<Name>> {
    within(text.len(), TEXT_BYTES_MAX, "bytes in a note")?;
    Ok(Some(text.trim()).filter(|text| !text.is_empty()).map(masked))
}

fn require_note(card: &Card, note: &Option<Name>) -> Result<()> {
    match card.routing.routes().find(|route| route.note_required && note.is_none()) {
        Some(route) => Err(Rejection::NoteRequired
            .because(format!("the route `{}` needs a note with each approval", route.name))),
        None => Ok(()),
    }
}

/// Says who decided.
fn closed(card: &Card) -> Error {
    let (id, state, voters) = (card.id, card.state, card.voters().join(" and "));
    Rejection::Closed.because(match (state, &card.ended_by) {
        (State::Expired, _) => format!("card {id} expired at {}; reopen it to answer", card.deadline),
        (State::Revise, Some(person)) => format!("card {id} was sent back to be revised by {person}"),
        (_, Some(person)) => format!("card {id} was {state} by {person}"),
        (State::Pending | State::Cancelled, _) => format!("card {id} is {state}"),
        (State::Approved, _) => format!("card {id} is already approved, by {voters}"),
        _ => format!("card {id} was approved by {voters} and has been claimed; it is {state}"),
    })
}

/// Names who can approve only to somebody who may see the card.
fn not_eligible(caller: &Caller, view: &View, answer: &str) -> Error {
    let mut message = format!(
        "{} may not {answer} card {}",
        caller.person().map_or("an agent", Name::as_str),
        view.card.id
    );
    if caller.person().is_some_and(|person| view.is_visible_to(person)) {
        message.extend(
            crate::title::listed(view.approvers().iter()).map(|people| format!("; it waits for {people}")),
        );
    }
    Rejection::NotEligible.because(message)
}

fn blocked(cause: &str) -> Error {
    Rejection::Blocked.because(format!("the call would now be denied, because {cause}"))
}
