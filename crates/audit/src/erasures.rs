//! Matches each missing detail, a *gap*, with a later `erased` event, in bounded memory.
//!
//! Of the gaps with the same card, person and requester only the last is remembered: an erasure
//! that covers it covers the others. When even those are too many, the oldest forget their card, and
//! then their people. Such a gap needs a wider erasure, so the bound never lets a removal pass.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU64;

use serde_json::value::RawValue;

use crate::line::Members;
use crate::{Error, ExportError};

pub(crate) const GAPS_MAX: usize = 100_000;

/// How many cards of the same people are told apart for as long as possible.
const CARDS_KEPT: usize = 16;

/// A card's or person's name as a keyed hash, so that a long one takes no more room.
type Name = Option<NonZeroU64>;

/// A leaf's person and requester.
type People = [Name; 2];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Gap {
    seq: u64,
    line: u64,
    widened: bool,
}

pub(crate) struct Erasures {
    limit: usize,
    names: RandomState,
    gaps: HashMap<(Name, People), Gap>,
    /// `through` by card and person, of the erasures since the last sweep.
    erasures: HashMap<(Name, Name), u64>,
}

impl Erasures {
    pub fn new(limit: usize) -> Erasures {
        Erasures { limit, names: RandomState::new(), gaps: HashMap::new(), erasures: HashMap::new() }
    }

    pub fn add_gap(&mut self, event: &Members, line: u64) {
        let key = (self.name(event.card), [self.name(event.person), self.name(event.requester)]);
        self.gaps.insert(key, Gap { seq: event.seq, line, widened: false });
        if self.gaps.len() > self.limit {
            self.sweep();
            self.widen();
        }
    }

    pub fn add_erasure(&mut self, event: &Members) {
        let Some(through) = event.through.and_then(|through| through.get().parse::<u64>().ok()) else {
            return;
        };
        let known = self.erasures.entry((self.name(event.card), self.name(event.subject))).or_default();
        // An erasure speaks only of the events before it.
        *known = through.min(event.seq - 1).max(*known);
        if self.erasures.len() > self.limit / 4 {
            self.sweep();
        }
    }

    pub fn finish(mut self) -> Result<(), ExportError> {
        self.sweep();
        let Some(gap) = self.gaps.values().min_by_key(|gap| (gap.widened, gap.seq)) else { return Ok(()) };
        let cause = if gap.widened { Error::TooManyErasures(self.limit) } else { Error::DetailRemoved };
        Err(ExportError { line: gap.line, seq: gap.seq, cause })
    }

    fn name(&self, json: Option<&RawValue>) -> Name {
        json.map(|json| NonZeroU64::MIN | self.names.hash_one(json.get()))
    }

    /// Forgets the gaps that are accounted for, and the erasures, which cover no later gap.
    fn sweep(&mut self) {
        let erasures = std::mem::take(&mut self.erasures);
        self.gaps.retain(|&(card, [person, requester]), gap| {
            let covers = |scope| erasures.get(&scope).is_some_and(|&through| through >= gap.seq);
            ![None, card]
                .into_iter()
                .any(|card| [None, person, requester].into_iter().any(|who| covers((card, who))))
        });
    }

    /// Makes room. Very many gaps come from retention or from erasing a person, so those to lose
    /// their card are the oldest of the people who have most.
    fn widen(&mut self) {
        let mut gaps: Vec<_> =
            self.gaps.drain().map(|((card, people), gap)| (people, gap, card, 0)).collect();
        gaps.sort_unstable_by_key(|&(people, gap, ..)| (people, Reverse(gap)));
        for same_people in gaps.chunk_by_mut(|a, b| a.0 == b.0) {
            same_people.iter_mut().enumerate().for_each(|(newer, gap)| gap.3 = newer);
        }
        gaps.sort_unstable_by_key(|&(_, gap, _, newer)| (newer.max(CARDS_KEPT), Reverse(gap)));
        for (people, gap, card, newer) in gaps {
            let key = match self.gaps.len() {
                held if held < self.limit / 2 => (card, people),
                _ if self.gaps.contains_key(&(None, people)) => (None, people),
                held if held < self.limit / 4 * 3 && newer > CARDS_KEPT => (None, people),
                _ => (None, [None; 2]),
            };
            let gap = Gap { widened: gap.widened || key != (card, people), ..gap };
            self.gaps.entry(key).and_modify(|known| *known = gap.max(*known)).or_insert(gap);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 200;

    /// Gaps 1 to 5,000, each on its own card, and then the erasures.
    fn verdict(person_of: fn(u64) -> u64, erasures: &[&str]) -> Result<(), Error> {
        let line = |seq, members: &str| format!(r#"{{"seq":{seq},"kind":"k","leaf_hash":0,{members}}}"#);
        let mut table = Erasures::new(LIMIT);
        for seq in 1..=5_000 {
            let gap = line(seq, &format!(r#""card":{seq},"person":{}"#, person_of(seq)));
            table.add_gap(&serde_json::from_str(&gap).unwrap(), seq);
            assert!(table.gaps.len() <= LIMIT);
        }
        for erasure in erasures {
            table.add_erasure(&serde_json::from_str(&line(5_001, erasure)).unwrap());
        }
        table.finish().map_err(|fault| fault.cause)
    }

    #[test]
    fn more_gaps_than_the_limit_are_still_matched() {
        let one_apart = |seq| u64::from(seq == 7);
        let (person, card) = (r#""through":5000,"subject":0"#, r#""through":5000,"card":7"#);
        assert_eq!(verdict(one_apart, &[person, card]), Ok(()));
        assert_eq!(verdict(one_apart, &[person]), Err(Error::DetailRemoved));
        assert_eq!(verdict(|seq| seq, &[r#""through":4999"#, r#""through":5000,"card":5000"#]), Ok(()));
        assert_eq!(verdict(|seq| seq, &[r#""through":4999"#]), Err(Error::DetailRemoved));
    }

    #[test]
    fn a_gap_that_lost_its_card_is_refused_not_passed() {
        let each: Vec<_> = (2..=5_000).map(|card| format!(r#""through":5000,"card":{card}"#)).collect();
        let each: Vec<_> = each.iter().map(String::as_str).collect();
        assert_eq!(verdict(|_| 0, &each), Err(Error::TooManyErasures(LIMIT)));
    }
}
