//! Erasing arguments and notes. The core records the erasure and empties its own records; the
//! driver walks the log, shows the core each event, and drops the details that the erasure reaches.
//!
//! An erasure stays listed until the driver says that it is done, so one cut short is resumed.

use serde::{Deserialize, Serialize};

use super::{Actor, Caller, Tenant};
use crate::call::Attempt;
use crate::card::{Card, CardId, State};
use crate::draft::Draft;
use crate::event::{Detail, Event, Kind, Term};
use crate::policy::Role;
use crate::{Name, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    Card(CardId),
    /// All that was requested for them, and all that they wrote.
    Person(Name),
    /// For retention: every event after this one.
    After(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Erasure {
    pub subject: Subject,
    /// The last event that it reaches.
    pub through: u64,
}

impl Erasure {
    /// The term that every event it reaches has, if there is one.
    pub fn term(&self) -> Option<u64> {
        match &self.subject {
            Subject::Card(id) => Some(Term::Card(*id).hash()),
            Subject::Person(name) => Some(Term::Person(name).hash()),
            Subject::After(_) => None,
        }
    }

    pub fn reaches(&self, event: &Event) -> bool {
        event.seq <= self.through
            && match &self.subject {
                Subject::Card(id) => event.card == Some(*id),
                Subject::Person(name) => {
                    event.person.as_ref() == Some(name) || event.requester.as_ref() == Some(name)
                }
                Subject::After(seq) => event.seq > *seq,
            }
    }

    /// Whether it erases the whole of this card's draft.
    fn empties(&self, card: &Card) -> bool {
        match &self.subject {
            Subject::Card(id) => card.id == *id,
            Subject::Person(name) => card.requester == *name && card.id.seq() <= self.through,
            Subject::After(_) => !card.state.is_open() && card.seq <= self.through,
        }
    }
}

impl Tenant {
    /// Begins to erase a card's or a person's arguments and notes, and cancels the open cards that hold them.
    pub fn erase(&mut self, caller: &Caller, subject: Subject) -> Result<Erasure> {
        if self.role(caller) != Some(Role::Owner) {
            return Err(self.refuse(caller, "Erase", "only an owner may erase"));
        }
        let mut event = caller.event(Kind::Erased);
        match &subject {
            Subject::Card(id) => event.card = Some(self.card(*id)?.0.id),
            Subject::Person(name) => event.subject = Some(name.clone()),
            Subject::After(_) => {}
        }
        let erasure = Erasure { subject, through: self.seq };
        self.cancel_where(|card| erasure.empties(card), "its arguments were erased");
        Ok(self.begin_erasure(erasure, event))
    }

    /// Begins to erase what is past the policy's `retention`: the events after `after`, up to `through`.
    pub fn erase_old(&mut self, after: u64, through: u64) -> Erasure {
        let event = Event { kind: Kind::Erased, cause: Some("retention".into()), ..Event::default() };
        self.head.retained_after = through;
        self.begin_erasure(Erasure { subject: Subject::After(after), through }, event)
    }

    /// The last event that retention has reached.
    pub fn retained_after(&self) -> u64 {
        self.head.retained_after
    }

    fn begin_erasure(&mut self, erasure: Erasure, event: Event) -> Erasure {
        self.log(Event { through: Some(erasure.through), ..event }, Detail::default());
        self.head.erasing.push(erasure.clone());
        self.save_head();
        erasure
    }

    /// The erasures that are not done.
    pub fn erasing(&self) -> &[Erasure] {
        &self.head.erasing
    }

    /// Empties the records that hold what `erasure` reaches of this event. It can be repeated.
    pub fn erase_records_of(&mut self, erasure: &Erasure, event: &Event) -> Result<()> {
        if let (Kind::CallReported, None, Some(agent), Some(id)) =
            (event.kind, event.card, &event.agent, &event.id)
        {
            let attempt = Attempt { id: id.clone(), attempt: event.attempt.clone().unwrap_or_default() };
            let ticket = self.ticket(&Actor::Agent(agent.clone()), &attempt, None)?;
            if let Some(mut slot) = self.allowed_slot(&ticket)? {
                let result = slot.run.as_mut().and_then(|run| run.allowed.as_mut()?.result.take());
                result.inspect(|_| self.update(&slot));
            }
        }
        let Some(id) = event.card else { return Ok(()) };
        self.need_cards([id])?;
        let (card, mut draft) = (self.bare_card(id)?, self.bare_draft(id)?);
        if !erasure.empties(&card) {
            if draft.notes.extract_if(.., |note| note.seq == event.seq).count() > 0 {
                self.save_draft(id, &draft);
            }
            return Ok(());
        }
        if card.state == State::Denied && !draft.erased {
            let mut task = self.task(card.task, card.task_name.is_some())?;
            let refusal = task.refusals.iter_mut().find(|refusal| refusal.card == id);
            let names = refusal.map(|refusal| std::mem::take(&mut refusal.file_names));
            // With no task, a refusal that has lapsed is still in the record.
            if names.is_some() || card.task_name.is_none() {
                self.write_task(card.task, &task);
            }
        }
        // A step may be reported after its card was erased.
        let card = self.drop_step_results(card);
        if card.state.is_open() {
            self.cancel(Card::clone(&card), "its arguments were erased");
        }
        if !draft.erased {
            self.erase_grant(&card);
            self.save_draft(id, &Draft { erased: true, ..Draft::default() });
        }
        Ok(())
    }

    pub fn end_erasure(&mut self, erasure: &Erasure) {
        self.head.erasing.retain(|listed| listed != erasure);
        self.save_head();
    }
}
