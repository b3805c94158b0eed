//! How far each channel has got, and what it has sent of each card. None of it is an event.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::records::{RecordKey, Shelf};
use super::{Channel, Tenant};
use crate::call::masked;
use crate::card::CardId;
use crate::{Name, Result};

/// How long the copies of a closed card are remembered.
const COPIES_LIFE: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// Every change up to this event has been delivered.
    pub position: u64,
    /// The service's own.
    pub state: String,
    pub sending_problem: String,
    pub listening_problem: String,
}

/// What one recipient has been sent of a card.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CardCopy {
    /// The id of the channel.
    pub channel: u64,
    /// Empty for a shared place.
    pub person: Name,
    /// The channel's own notes.
    pub memo: String,
    pub failure: Name,
    pub retrying: bool,
}

impl Tenant {
    pub fn progress(&self, channel: &Channel) -> Result<Progress> {
        self.records.need(self.channels().map(|channel| progress_key(channel.id)))?;
        Ok(self.records.get(progress_key(channel.id))?.unwrap_or_default())
    }

    pub(super) fn begin_progress(&mut self, channel: u64, position: u64) {
        self.records.put(progress_key(channel), &Progress { position, ..Progress::default() }, None);
    }

    pub(super) fn drop_progress(&mut self, channel: u64) {
        self.records.delete(progress_key(channel));
    }

    /// Each card's copies, on the channels that are still connected. With no channel, nothing is read.
    pub fn copies(&self, cards: &[CardId]) -> Result<Vec<Vec<CardCopy>>> {
        if self.channels().len() == 0 {
            return Ok(vec![Vec::new(); cards.len()]);
        }
        self.records.need(cards.iter().map(copies_key))?;
        let of_card = |card| {
            let mut copies: Vec<CardCopy> = self.records.get(copies_key(card))?.unwrap_or_default();
            copies.retain(|copy| self.channels().any(|channel| channel.id == copy.channel));
            Ok(copies)
        };
        cards.iter().map(of_card).collect()
    }

    /// Stores a channel's progress, and replaces its copies of these cards.
    pub fn save_progress(
        &mut self,
        channel: u64,
        mut progress: Progress,
        cards: Vec<(CardId, Vec<CardCopy>)>,
    ) -> Result<()> {
        let stored = self.copies(&cards.iter().map(|(card, _)| *card).collect::<Vec<_>>())?;
        for ((card, own), mut copies) in cards.into_iter().zip(stored) {
            copies.retain(|copy| copy.channel != channel);
            copies.extend(own.into_iter().map(|copy| CardCopy {
                channel,
                failure: masked(&copy.failure),
                ..copy
            }));
            let end = self.open.get(card).is_none().then(|| self.now + COPIES_LIFE);
            self.records.put(copies_key(&card), &copies, end);
        }
        for problem in [&mut progress.sending_problem, &mut progress.listening_problem] {
            *problem = masked(problem).into();
        }
        self.records.put(progress_key(channel), &progress, None);
        Ok(())
    }
}

fn progress_key(channel: u64) -> RecordKey {
    RecordKey::numbered(Shelf::Progress, channel)
}

fn copies_key(card: &CardId) -> RecordKey {
    RecordKey::numbered(Shelf::Copies, card.0)
}
