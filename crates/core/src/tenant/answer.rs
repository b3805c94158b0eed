//! People's answers to open cards: approve, deny, revise and cancel.
//!
//! An answer is checked whole before anything changes. A refused one is an event too.

use std::sync::Arc;

use super::{Actor, Caller, Tenant};
use crate::call::masked;
use crate::card::{self, Card, CardId, State, Vote};
use crate::case::refusal_targets;
use crate::draft::{Draft, Note};
use crate::event::{Detail, Event, Kind};
use crate::grant::{Grant, Reach};
use crate::limits::{TEXT_BYTES_MAX, within};
use crate::reason::distinct;
use crate::task::Refusal;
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
        self.need_cards([id])?;
        let (card, draft) = (self.bare_card(id)?, self.bare_draft(id)?);
        let note = note(&answer.note)?;
        if answer.decision != Decision::Approve
            && (answer.args_json.is_some() || answer.reach != Reach::default())
        {
            return Err(Rejection::Invalid.because("only an approval takes edits or a scope"));
        }
        let answered = self.try_answer(caller, &card, &draft, answer, note);
        answered.map_err(|error| self.refuse_answer(caller, &card, &answer.decision.to_string(), error))
    }

    fn try_answer(
        &mut self,
        caller: &Caller,
        card: &Arc<Card>,
        draft: &Draft,
        answer: &Answer,
        note: Option<Name>,
    ) -> Result<Arc<Card>> {
        let (policy, decision) = (self.policy.clone(), answer.decision);
        let view = View::new(&policy, card, draft, self.now);
        let approves = decision == Decision::Approve;
        if answer.version.or(approves.then_some(1)).is_some_and(|seen| seen != card.version) {
            let (id, version) = (card.id, card.version);
            let message =
                format!("card {id} is at version {version}; read it again, and answer that version");
            return Err(Rejection::Stale.because(message));
        }
        let has_voted = caller.person().is_some_and(|person| card.has_vote_of(person));
        if approves && answer.args_json.is_none() && has_voted && card.state.is_open() {
            return Ok(card.clone());
        }
        if !card.state.is_open() || approves && card.state != State::Pending {
            return Err(closed(card));
        }
        let is_eligible = match &caller.actor {
            Actor::Person(person) => view.is_eligible(person, decision),
            Actor::Channel => false,
            Actor::Agent(agent) => decision == Decision::Cancel && card.agent.as_ref() == Some(agent),
        };
        match (decision, caller.person()) {
            _ if !is_eligible => Err(not_eligible(caller, &view, &decision.to_string())),
            (Decision::Approve, Some(person)) => self.approve(caller, &view, person, answer, note),
            (Decision::Deny, _) => self.decline(caller, &view, (State::Denied, Kind::CardDenied), note),
            (Decision::Revise, _) => self.decline(caller, &view, (State::Revise, Kind::CardRevised), note),
            _ => self.decline(caller, &view, (State::Cancelled, Kind::CardCancelled), note),
        }
    }

    fn approve(
        &mut self,
        caller: &Caller,
        view: &View,
        person: &Name,
        answer: &Answer,
        note: Option<Name>,
    ) -> Result<Arc<Card>> {
        let granted = view.grantable(person, answer.reach).filter(|_| answer.args_json.is_none());
        if granted.is_none() && answer.reach != Reach::default() {
            let message =
                format!("card {} does not offer {person} that scope; approve it once", view.card.id);
            return Err(Rejection::NotOffered.because(message));
        }
        let vote = Vote { person: person.clone(), at: self.now };
        if let Some(args_json) = &answer.args_json {
            return self.edit(caller, view, vote, args_json, note);
        }
        require_note(view.card, &note)?;
        self.save_note(view, caller, &note);
        let mut card = view.card.clone();
        card.votes.push(vote);
        let mut event = Event { scope: granted.map(|_| answer.reach.scope), ..caller.event(Kind::CardVoted) };
        if !view.panel.is_met_by(&card.voters()) {
            event.delegations = view.panel.delegations_used_by(person).cloned().collect();
            return Ok(self.change(card, event, Detail::of_note(&note)));
        }
        let card = self.pass(card, view, event, Detail::of_note(&note));
        if let Some(call) = granted {
            let grant = Grant::new(&card, call, answer.reach, person, &self.hash_key, self.now);
            self.give_grant(caller, &card, grant, answer.reach.similar);
        }
        Ok(card)
    }

    /// Ends the card unclaimed.
    fn decline(
        &mut self,
        caller: &Caller,
        view: &View,
        (state, kind): (State, Kind),
        note: Option<Name>,
    ) -> Result<Arc<Card>> {
        let card = view.card;
        if state == State::Denied && card.kind != card::Kind::Change {
            let mut task = self.task(card.task, card.task_name.is_some())?;
            task.refusals.push(self.refusal(card, view.draft));
            self.write_task(card.task, &task);
        }
        self.save_note(view, caller, &note);
        Ok(self.end(card.clone(), state, caller.event(kind), Detail::of_note(&note)))
    }

    /// What denying the card refuses: both versions of a call, or the steps of a plan that are not reads.
    pub(super) fn refusal(&self, card: &Card, draft: &Draft) -> Refusal {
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

    /// Adds a note that comes with the next event.
    pub(super) fn add_note(&self, draft: &mut Draft, caller: &Caller, note: &Option<Name>) {
        let (person, at, seq) = (caller.person().cloned(), self.now, self.seq + 1);
        draft.notes.extend(note.clone().map(|text| Note { person, text, at, seq }));
    }

    fn save_note(&mut self, view: &View, caller: &Caller, note: &Option<Name>) {
        if note.is_some() {
            let mut draft = view.draft.clone();
            self.add_note(&mut draft, caller, note);
            self.save_draft(view.card.id, &draft);
        }
    }
}

/// The note as it is stored, unless it is blank.
pub(super) fn note(text: &str) -> Result<Option<Name>> {
    within(text.len(), TEXT_BYTES_MAX, "bytes in a note")?;
    Ok(Some(text.trim()).filter(|text| !text.is_empty()).map(masked))
}

pub(super) fn require_note(card: &Card, note: &Option<Name>) -> Result<()> {
    match card.routing.routes().find(|route| route.note_required && note.is_none()) {
        Some(route) => Err(Rejection::NoteRequired
            .because(format!("the route `{}` needs a note with each approval", route.name))),
        None => Ok(()),
    }
}

/// Says who decided.
pub(super) fn closed(card: &Card) -> Error {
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
pub(super) fn not_eligible(caller: &Caller, view: &View, answer: &str) -> Error {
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

pub(super) fn blocked(cause: &str) -> Error {
    Rejection::Blocked.because(format!("the call would now be denied, because {cause}"))
}
