//! What a task remembers: its tally, its taint and its refusals.
//!
//! An agent's task-less calls share a stand-in, which remembers each thing for an hour.

use aho_corasick::AhoCorasick;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::card::CardId;
use crate::digest::Digest;
use crate::ledger::{Charge, Ledger};
use crate::time::{DAY, HOUR, Time};

/// Up to this many entries, a stand-in's tally keeps each call's own time. Past it, a minute's calls share one.
const EXACT_ENTRIES_MAX: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    named: bool,
    used_at: Time,
    pub tally: Ledger,
    tainted_at: Option<Time>,
    pub refusals: Vec<Refusal>,
    /// The store has a record of it.
    #[serde(skip)]
    pub is_stored: bool,
    /// That record, or the lack of one, no longer says the same.
    #[serde(skip)]
    pub is_changed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub card: CardId,
    pub at: Time,
    /// The refused actions and arguments.
    pub contents: Vec<Digest>,
    /// The recipients, paths and commands of the parts that asked, and those paths' file names.
    pub targets: Vec<Digest>,
    pub file_names: Vec<String>,
}

impl Task {
    /// The stored task as it stands at `now`, in use again.
    pub fn resume(stored: Option<Task>, named: bool, now: Time) -> Task {
        let is_stored = stored.is_some();
        let mut task = stored.filter(|task| now < task.ends_at()).unwrap_or_default();
        // Only a named task lives longer for being used.
        (task.is_stored, task.is_changed) = (is_stored, named && task.used_at != now);
        (task.named, task.used_at) = (named, now);
        let is_recent = |at: Time| now < at + HOUR;
        if !named {
            task.tally.keep(is_recent);
            task.tainted_at = task.tainted_at.filter(|at| is_recent(*at));
            task.refusals.retain(|refusal| is_recent(refusal.at));
        }
        for refusal in task.refusals.iter_mut().filter(|refusal| !is_recent(refusal.at)) {
            (refusal.targets, refusal.file_names) = Default::default();
        }
        task
    }

    pub fn ends_at(&self) -> Time {
        self.used_at + if self.named { 7 * DAY } else { HOUR }
    }

    pub fn is_empty(&self) -> bool {
        self.tally.len() == 0 && self.tainted_at.is_none() && self.refusals.is_empty()
    }

    pub fn is_tainted(&self) -> bool {
        self.tainted_at.is_some()
    }

    /// Counts a call that was allowed by event `seq`.
    pub fn ran(&mut self, charge: &Charge, taints: bool, seq: u64) {
        let now = self.used_at;
        let share_from = match self.named {
            true => Time(i64::MIN),
            false if self.tally.len() < EXACT_ENTRIES_MAX => now,
            false => Time(now.0 - now.0.rem_euclid(60_000)),
        };
        for (measure, total, left_out) in charge.measures() {
            self.is_changed = true;
            if left_out {
                self.tally.forget(&measure);
            } else {
                self.tally.add(measure, total, seq, now, share_from);
            }
        }
        if taints {
            (self.tainted_at, self.is_changed) = (Some(now), true);
        }
    }

    /// The card whose denial refused this action with these arguments.
    pub fn refusal_of(&self, content: Digest) -> Option<CardId> {
        self.refusals.iter().rfind(|refusal| refusal.contents.contains(&content)).map(|refusal| refusal.card)
    }

    /// What the last hour's refusals reach.
    pub fn near(&self) -> Near {
        let refusals = || self.refusals.iter();
        let names = crate::reason::distinct(refusals().flat_map(|refusal| &refusal.file_names));
        Near {
            targets: refusals().flat_map(|refusal| refusal.targets.iter().copied()).collect(),
            file_names: names.into_iter().cloned().collect(),
            finder: std::cell::OnceCell::new(),
        }
    }
}

pub struct Near {
    pub targets: HashSet<Digest>,
    /// In lower case.
    file_names: Vec<String>,
    finder: std::cell::OnceCell<Option<AhoCorasick>>,
}

impl Near {
    /// Whether inline code has a refused file's name in it, other than within a longer word.
    pub fn is_mentioned_in(&self, code: &str) -> bool {
        let Some(finder) = self.finder.get_or_init(|| AhoCorasick::new(&self.file_names).ok()) else {
            return true;
        };
        let code = code.to_lowercase();
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        finder.find_overlapping_iter(&code).any(|found| {
            !code[..found.start()].ends_with(in_word) && !code[found.end()..].starts_with(in_word)
        })
    }
}
