//! What is remembered of a call's `id`, so that it runs once however often it is checked.
//!
//! The first call with an id is stored under that id, which makes a check one look-up. A caller
//! may use the id again for another call: that is stored under the id and the call, with a
//! pointer from its attempt for the report.

use std::time::Duration;

use rand::Rng;
use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;

use super::records::{RecordKey, Shelf};
use super::{Actor, Tenant};
use crate::call::{Attempt, Outcome};
use crate::card::CardId;
use crate::digest::Digest;
use crate::ledger::Charge;
use crate::time::{DAY, MINUTE, Time};
use crate::{Name, Reason, Result};

/// How long the same attempt gets its allow again.
const REPLAY: Duration = MINUTE.saturating_mul(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    same: Digest,
    until: Time,
    /// If the id was used for other calls too: until when one of them is remembered.
    reused_until: Option<Time>,
    /// The card that it opened or joined.
    pub card: Option<CardId>,
    /// Its last allow, which can still be reported once the id waits on a new card.
    pub allowed: Option<Allowed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allowed {
    pub attempt: Digest,
    pub at: Time,
    pub seq: u64,
    pub reasons: Vec<Reason>,
    pub is_read: bool,
    /// The card that it claimed, and which of its steps.
    pub card: Option<CardId>,
    pub step: usize,
    pub action: Name,
    pub requester: Name,
    pub task: Digest,
    pub task_name: Option<Name>,
    pub charge: Charge,
    pub outcome: Option<Outcome>,
    pub result: Option<Name>,
}

impl Allowed {
    pub fn is_replayed_by(&self, ticket: &Ticket, now: Time) -> bool {
        !ticket.attempt.is_empty() && self.attempt == ticket.attempt_digest && now < self.at + REPLAY
    }
}

/// An id and an attempt of one caller.
pub struct Ticket {
    pub id: Name,
    pub attempt: Name,
    pub attempt_digest: Digest,
    digest: Digest,
    /// Sayso has just chosen the id, so nothing is stored under it.
    is_new: bool,
}

impl Ticket {
    pub fn key(&self) -> Option<RecordKey> {
        (!self.is_new).then(|| RecordKey::new(Shelf::Run, self.digest))
    }
}

/// Where the run of one call with one id is kept, and what is there.
pub struct Slot {
    key: RecordKey,
    same: Digest,
    pub run: Option<Run>,
    /// The id's first call, if this is another.
    first: Option<Run>,
}

impl Tenant {
    /// Asks first for the id's record, together with `other`, so that little is done twice.
    pub(super) fn ticket(
        &mut self,
        actor: &Actor,
        attempt: &Attempt,
        other: Option<RecordKey>,
    ) -> Result<Ticket> {
        attempt.validate()?;
        let is_new = attempt.id.is_empty();
        let known = (!is_new).then(|| self.id_digest(actor, &attempt.id));
        self.records.need(known.map(|digest| RecordKey::new(Shelf::Run, digest)).into_iter().chain(other))?;
        let id = match is_new {
            true => format_smolstr!("{:016x}{:07x}", self.random.next_u64(), self.random.next_u32() >> 4),
            false => attempt.id.clone(),
        };
        let digest = known.unwrap_or_else(|| self.id_digest(actor, &id));
        let attempt_digest = self.hash_key.hash("try").digest(digest).text(&attempt.attempt).finish();
        Ok(Ticket { id, attempt: attempt.attempt.clone(), attempt_digest, digest, is_new })
    }

    pub(super) fn id_digest(&self, actor: &Actor, id: &str) -> Digest {
        match actor {
            Actor::Agent(name) => self.hash_key.hash("id").text(name).text(id).finish(),
            Actor::Channel => self.hash_key.hash("channel's id").text(id).finish(),
            Actor::Person(name) => self.hash_key.hash("person's id").text(name).text(id).finish(),
        }
    }

    pub(super) fn slot(&self, ticket: &Ticket, same: Digest) -> Result<Slot> {
        let key = RecordKey::new(Shelf::Run, ticket.digest);
        let first: Option<Run> = if ticket.is_new { None } else { self.records.get(key)? };
        match first.filter(|first| self.now < first.kept_until()) {
            Some(first) if first.same != same => {
                let key = RecordKey::new(
                    Shelf::Run,
                    self.hash_key.hash("reused id").digest(ticket.digest).digest(same).finish(),
                );
                let run = self.records.get::<Run>(key)?.filter(|run| self.now < run.until);
                Ok(Slot { key, same, run, first: Some(first) })
            }
            Some(run) if self.now >= run.until => {
                Ok(Slot { key, same, run: Some(Run { card: None, allowed: None, ..run }), first: None })
            }
            run => Ok(Slot { key, same, run, first: None }),
        }
    }

    /// The slot of the call that this id and attempt were last allowed.
    pub(super) fn allowed_slot(&self, ticket: &Ticket) -> Result<Option<Slot>> {
        let Some(first) = ticket.key().map(|key| self.records.get::<Run>(key)).transpose()?.flatten() else {
            return Ok(None);
        };
        let pointed = match first.reused_until {
            Some(_) => self.records.get(RecordKey::new(Shelf::Attempt, ticket.attempt_digest))?,
            None => None,
        };
        let slot = self.slot(ticket, pointed.unwrap_or(first.same))?;
        let allowed = slot.run.as_ref().and_then(|run| run.allowed.as_ref());
        Ok(allowed.is_some_and(|allowed| allowed.attempt == ticket.attempt_digest).then_some(slot))
    }

    /// Remembers the call: for 30 days if there was a card or an amount, otherwise for one.
    pub(super) fn remember(
        &mut self,
        ticket: &Ticket,
        slot: Slot,
        card: Option<CardId>,
        allowed: Option<Allowed>,
    ) {
        let lasting =
            card.is_some() || allowed.as_ref().is_some_and(|allowed| allowed.charge.money.is_some());
        let until = self.now + if lasting { 30 * DAY } else { DAY };
        let reused_until = slot.run.as_ref().and_then(|run| run.reused_until);
        if allowed.is_some() && (slot.first.is_some() || reused_until.is_some()) {
            self.records.put(RecordKey::new(Shelf::Attempt, ticket.attempt_digest), &slot.same, Some(until));
        }
        let allowed = allowed.or(slot.run.and_then(|run| run.allowed));
        self.save_run(slot.key, &Run { same: slot.same, until, reused_until, card, allowed });
        if let Some(first) = slot.first {
            let reused_until = first.reused_until.max(Some(until));
            self.save_run(RecordKey::new(Shelf::Run, ticket.digest), &Run { reused_until, ..first });
        }
    }

    /// Stores what was changed in a slot's run.
    pub(super) fn update(&mut self, slot: &Slot) {
        if let Some(run) = &slot.run {
            self.save_run(slot.key, run);
        }
    }

    fn save_run(&mut self, key: RecordKey, run: &Run) {
        self.records.put(key, run, Some(run.kept_until()));
    }
}

impl Run {
    /// Its allow, unless the id has since gone on to another card.
    pub fn allowed_now(&self) -> Option<&Allowed> {
        self.allowed.as_ref().filter(|allowed| allowed.card == self.card)
    }

    fn kept_until(&self) -> Time {
        self.until.max(self.reused_until.unwrap_or_default())
    }
}
