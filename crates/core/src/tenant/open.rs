//! The open cards, and all that is derived from them: what they hold, their timers and their calls.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;

use super::inbox::Queues;
use crate::Name;
use crate::card::{Card, CardId, Kind};
use crate::digest::Digest;
use crate::ledger::Holds;
use crate::time::{HOUR, Time};

#[derive(Default)]
pub struct OpenCards {
    by_id: BTreeMap<CardId, Arc<Card>>,
    /// Under each digest that joins the card, and under its task's.
    by_digest: BTreeSet<(Digest, CardId)>,
    by_timer: BTreeSet<(Time, CardId)>,
    /// The cards with no task that still count among the calls of the last hour, by when they cease to.
    by_hour_end: BTreeSet<(Time, CardId)>,
    /// How many each agent has; those that people proposed count under `None`.
    counts: HashMap<Option<Name>, usize>,
    pub held: Holds,
    pub queues: Queues,
}

impl OpenCards {
    pub fn get(&self, id: CardId) -> Option<&Arc<Card>> {
        self.by_id.get(&id)
    }

    /// Those after `id`, oldest first.
    pub fn after(&self, id: CardId) -> impl Iterator<Item = &Arc<Card>> {
        self.by_id.range((Bound::Excluded(id), Bound::Unbounded)).map(|(_, card)| card)
    }

    /// The cards of a call or of a task, oldest first.
    pub fn under(&self, digest: Digest) -> impl Iterator<Item = &Arc<Card>> {
        self.by_digest
            .range((digest, CardId(0))..=(digest, CardId(u64::MAX)))
            .filter_map(|(_, id)| self.get(*id))
    }

    /// The cards of a task, as they are once it has ended.
    pub fn untallied(&self, task: Digest) -> Vec<Card> {
        self.under(task).map(|card| Card { untallied: true, ..Card::clone(card) }).collect()
    }

    pub fn next_timer(&self) -> Option<(Time, CardId)> {
        self.by_timer.first().copied()
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn count_of(&self, agent: &Option<Name>) -> usize {
        self.counts.get(agent).copied().unwrap_or(0)
    }

    /// Takes the card as it is now, open or not, and gives it as it was, if it was open.
    pub fn save(&mut self, card: Arc<Card>) -> Option<Arc<Card>> {
        let (id, is_open) = (card.id, card.state.is_open());
        let earlier = if is_open { self.by_id.insert(id, card.clone()) } else { self.by_id.remove(&id) };
        if let Some(earlier) = &earlier {
            self.queues.remove(earlier);
            self.by_timer.remove(&(earlier.next_timer(), id));
        }
        if is_open {
            self.queues.insert(&card);
            self.by_timer.insert((card.next_timer(), id));
        }
        match &earlier {
            Some(earlier) if is_open && holds_alike(earlier, &card) => self.release_claimed(earlier, &card),
            _ => {
                earlier.iter().for_each(|earlier| self.release(earlier));
                if is_open {
                    self.hold(&card);
                }
            }
        }
        earlier
    }

    fn hold(&mut self, card: &Card) {
        self.by_digest.extend(digests(card).map(|digest| (digest, card.id)));
        *self.counts.entry(card.agent.clone()).or_default() += 1;
        self.by_hour_end.extend(card.task_name.is_none().then(|| hour_end(card)));
        card.unclaimed().for_each(|(_, step)| self.held.add(&step.charge, card.tally()));
    }

    fn release(&mut self, card: &Card) {
        digests(card).for_each(|digest| _ = self.by_digest.remove(&(digest, card.id)));
        self.counts.entry(card.agent.clone()).and_modify(|count| *count -= 1);
        let tally = self.tally_of(card);
        card.unclaimed().for_each(|(_, step)| self.held.remove(&step.charge, tally));
        self.by_hour_end.remove(&hour_end(card));
    }

    fn release_claimed(&mut self, earlier: &Card, card: &Card) {
        let tally = self.tally_of(card);
        for step in card.marks.claimed_since(&earlier.marks).filter_map(|position| card.steps.get(position)) {
            self.held.remove(&step.charge, tally);
            if card.unclaimed_as(step.same).next().is_none() {
                self.by_digest.remove(&(step.same, card.id));
            }
        }
    }

    /// Takes the cards with no task that opened an hour ago out of their tally. They still hold budgets.
    pub fn age(&mut self, now: Time) {
        for (_, id) in self.by_hour_end.extract_if(..=(now, CardId(u64::MAX)), |_| true) {
            let Some(card) = self.by_id.get(&id) else { continue };
            for (_, step) in card.unclaimed() {
                self.held.remove(&step.charge, card.tally());
                self.held.add(&step.charge, None);
            }
        }
    }

    /// One card's share of what is held.
    pub fn held_by(&self, id: CardId) -> Holds {
        let mut held = Holds::default();
        if let Some(card) = self.get(id) {
            card.unclaimed().for_each(|(_, step)| held.add(&step.charge, self.tally_of(card)));
        }
        held
    }

    fn tally_of(&self, card: &Card) -> Option<Digest> {
        card.tally().filter(|_| card.task_name.is_some() || self.by_hour_end.contains(&hour_end(card)))
    }
}

/// Whether two states of a card hold the same, but for the steps that were claimed between them.
fn holds_alike(earlier: &Card, card: &Card) -> bool {
    Arc::ptr_eq(&earlier.steps, &card.steps)
        && (earlier.untallied, earlier.opened_at) == (card.untallied, card.opened_at)
}

fn hour_end(card: &Card) -> (Time, CardId) {
    (card.opened_at + HOUR, card.id)
}

fn digests(card: &Card) -> impl Iterator<Item = Digest> {
    let steps = card.unclaimed().filter(|_| card.kind == Kind::Plan).map(|(_, step)| step.same);
    steps.chain([card.same]).chain(card.tally())
}
