//! What those who run Sayso do to a tenant: restoring it, recovering a key, and tracing its cards.

use std::time::Duration;

use super::records::{RecordKey, Shelf};
use super::{Holder, Key, KeyHash, Tenant};
use crate::card::CardId;
use crate::event::{Detail, Event, Kind};
use crate::{Name, Rejection, Result};

/// The start of 2025.
const POSITIONS_FROM_MS: i64 = 1_735_689_600_000;
/// More than a log can grow by, and few enough that positions fit a JavaScript number for decades.
const POSITIONS_PER_MS: u64 = 10_000;
const TRACE_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

impl Tenant {
    /// Makes a tenant that came from a backup safe to serve, and gives how many cards that cancelled.
    ///
    /// An open card may have been claimed since. The log will also reuse the numbers of lost events, so
    /// positions move past any that were given out. The clock says how far, since a backup cannot
    /// know of its own earlier restores.
    pub fn restored(&mut self) -> usize {
        let (cause, cards) = ("Sayso was restored from a backup", self.open_count());
        let by_clock = self.now.0.saturating_sub(POSITIONS_FROM_MS).max(0) as u64 * POSITIONS_PER_MS;
        self.head.position_offset = by_clock.max(self.head.position_offset + self.seq);
        self.save_head();
        self.log(
            Event { kind: Kind::Restored, cause: Some(cause.into()), ..Event::default() },
            Detail::default(),
        );
        self.cancel_all(cause);
        cards
    }

    /// An event's position in a stream is its seq plus this. It is 0 until the first restore.
    pub fn position_offset(&self) -> u64 {
        self.head.position_offset
    }

    /// A new key for a person, by default the first owner, at the word of whoever has the master key.
    pub fn recover_key(&mut self, person: Option<Name>, hash: KeyHash) -> Result<Key> {
        let person = person.or_else(|| self.first_owner().cloned()).unwrap_or_default();
        if self.policy.people.get(&person).is_some_and(|person| person.disabled) {
            return Err(Rejection::Invalid.because("that person is disabled; name another"));
        }
        self.issue_key(None, Holder::Person(person), hash, Some("recovered with the master key".into()))
    }

    /// Of the events since the last flush, those after `seq`.
    pub fn events_after(&self, seq: u64) -> impl Iterator<Item = &Event> {
        let first = self.events.partition_point(|logged| logged.event.seq <= seq);
        self.events[first..].iter().map(|logged| &logged.event)
    }

    /// Remembers the span in which a card was opened.
    pub fn keep_trace(&mut self, card: CardId, span: &str) {
        self.records.put(trace_key(&card), &span, Some(self.now + TRACE_LIFE));
    }

    /// The spans that these cards remember.
    pub fn traces(&self, cards: &[CardId]) -> Result<Vec<String>> {
        self.records.need(cards.iter().map(trace_key))?;
        cards.iter().filter_map(|card| self.records.get(trace_key(card)).transpose()).collect()
    }
}

fn trace_key(card: &CardId) -> RecordKey {
    RecordKey::numbered(Shelf::Trace, card.0)
}
