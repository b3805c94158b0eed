//! When one address may next be sent to, and when its messages have become a burst.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::plan::Message;
use crate::{Digest, clip};

/// More new messages than this within [`BURST_TIME`] are a burst.
const BURST_MESSAGES: usize = 5;
const BURST_TIME: Duration = Duration::from_secs(10);
/// A burst is over after this much quiet. One that goes on has a digest every [`HOLD_MAX`].
const QUIET: Duration = Duration::from_secs(2);
const HOLD_MAX: Duration = Duration::from_secs(30);
const DIGEST_LINES: usize = 10;

pub struct Lane {
    pub is_busy: bool,
    pub free_at: Instant,
    /// When each recent new message went out. A digest fills it.
    recent: VecDeque<Instant>,
    digested_at: Option<Instant>,
    held: Option<Held>,
}

struct Held {
    since: Instant,
    count: usize,
    grew_at: Instant,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    One,
    Digest,
    HoldUntil(Instant),
}

impl Lane {
    pub fn new(now: Instant) -> Lane {
        Lane { is_busy: false, free_at: now, recent: VecDeque::new(), digested_at: None, held: None }
    }

    /// How to send `count` new messages that are due.
    pub fn turn(&mut self, count: usize, now: Instant) -> Turn {
        self.recent.retain(|at| now < *at + BURST_TIME);
        if count == 0 || self.held.is_none() && self.recent.len() + count <= BURST_MESSAGES {
            self.held = None;
            return Turn::One;
        }
        let held = self.held.get_or_insert(Held { since: now, count, grew_at: now });
        if std::mem::replace(&mut held.count, count) < count {
            held.grew_at = now;
        }
        let end = (held.grew_at + QUIET).min(held.since + HOLD_MAX);
        let end = self.digested_at.map_or(end, |at| end.max(at + BURST_TIME));
        if now < end {
            return Turn::HoldUntil(end);
        }
        self.held = None;
        if count == 1 { Turn::One } else { Turn::Digest }
    }

    /// Notes that `count` new messages went out as one.
    pub fn sent(&mut self, count: usize, now: Instant) {
        self.recent.extend(std::iter::repeat_n(now, if count > 1 { BURST_MESSAGES } else { count }));
        self.digested_at = (count > 1).then_some(now).or(self.digested_at);
    }

    /// Whether a new lane would do as well.
    pub fn is_idle(&self, now: Instant) -> bool {
        !self.is_busy && self.free_at <= now && self.recent.iter().all(|at| *at + BURST_TIME <= now)
    }
}

pub fn digest(messages: &[&Message], public_url: &str) -> Digest {
    let waits = |message: &&&Message| !matches!(message, Message::Notice(notice) if !notice.awaits_answer);
    let (waiting, all) = (messages.iter().filter(waits).count(), messages.len());
    let title = match (waiting, all - waiting) {
        (_, 0) => format!("{waiting} cards wait for you"),
        (0, _) => format!("News of {all} cards"),
        _ => format!("News of {all} cards, of which you are asked about {waiting}"),
    };
    let line = |message: &&Message| match message {
        Message::Post(card) | Message::Update(card) => clip(&format!("{} {}", card.card, card.title), 200),
        Message::Notice(notice) => clip(&notice.text, 200),
    };
    let more = (all > DIGEST_LINES).then(|| format!("and {} more", all - DIGEST_LINES));
    let lines = messages.iter().take(DIGEST_LINES).map(line).chain(more).collect();
    Digest { title, lines, link: format!("{public_url}/") }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes of the messages that go out when cards open at these tenths of a second.
    fn sizes(arrivals: impl IntoIterator<Item = u32>) -> Vec<usize> {
        let (start, arrivals) = (Instant::now(), Vec::from_iter(arrivals));
        let (mut lane, mut due, mut sizes) = (Lane::new(start), 0, Vec::new());
        for tenth in 0..1000 {
            let now = start + Duration::from_millis(100) * tenth;
            due += arrivals.iter().filter(|at| **at == tenth).count();
            let size = match lane.turn(due, now) {
                Turn::One => due.min(1),
                Turn::Digest => due,
                Turn::HoldUntil(_) => 0,
            };
            lane.sent(size, now);
            sizes.extend((size > 0).then_some(size));
            due -= size;
        }
        sizes
    }

    #[test]
    fn only_a_burst_becomes_a_digest() {
        assert_eq!(sizes([0; 5]), [1; 5]);
        assert_eq!(sizes([0; 40]), [40]);
        assert_eq!(sizes(0..40), [1, 1, 1, 1, 1, 35]);
        assert_eq!(sizes(0..6), [1; 6]);
        assert_eq!(sizes((0..20).map(|card| card * 25)), [1; 20]);
        assert_eq!(sizes(0..700), [1, 1, 1, 1, 1, 301, 301, 93]);
    }
}
