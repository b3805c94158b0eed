//! A card's standing: its state, routes, votes and deadlines. What it shows is in its [`Draft`](crate::draft::Draft).

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::call::Outcome;
use crate::digest::Digest;
use crate::ladder::Judgement;
use crate::policy::Verdict;
use crate::reason::distinct;
use crate::routing::Routing;
use crate::step::{Marks, Step};
use crate::time::Time;
use crate::{Error, Name, Reason, Rejection};

/// The number of the event that opened the card, and random bits so that a typo names no other card.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CardId(pub u64);

const RANDOM_BITS: u32 = 20;
/// Crockford's base 32, which has no look-alike letters.
const DIGITS: &str = "0123456789abcdefghjkmnpqrstvwxyz";

impl CardId {
    pub(crate) fn new(seq: u64, random: u64) -> CardId {
        CardId(seq << RANDOM_BITS | random >> (u64::BITS - RANDOM_BITS))
    }

    /// The event that opened the card.
    pub fn seq(self) -> u64 {
        self.0 >> RANDOM_BITS
    }
}

impl fmt::Display for CardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = (u64::BITS - self.0.leading_zeros()).div_ceil(5).max(7);
        let digit = |place: u32| char::from(DIGITS.as_bytes()[(self.0 >> (5 * place)) as usize & 31]);
        f.write_str(&std::iter::once('c').chain((0..places).rev().map(digit)).collect::<Name>())
    }
}

impl FromStr for CardId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let append = |id: u64, digit: char| {
            Some(id.checked_mul(32)? + DIGITS.find(digit.to_ascii_lowercase())? as u64)
        };
        let id = text.strip_prefix(['c', 'C']).and_then(|digits| digits.chars().try_fold(0, append));
        id.map(CardId)
            .ok_or_else(|| Rejection::NotFound.because("there is no such card; its id looks like c00b7k2x"))
    }
}

impl Serialize for CardId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for CardId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Name::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    #[default]
    Pending,
    Approved,
    Claimed,
    Succeeded,
    Failed,
    Unknown,
    Denied,
    Revise,
    Cancelled,
    Expired,
}

impl State {
    pub fn is_open(self) -> bool {
        matches!(self, State::Pending | State::Approved)
    }

    /// What its calls are told, if the card ended unclaimed.
    pub fn ending(self) -> Option<Reason> {
        match self {
            State::Denied => Some(Reason::Refused),
            State::Revise => Some(Reason::Revise),
            State::Cancelled => Some(Reason::Cancelled),
            State::Expired => Some(Reason::Expired),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Call,
    Plan,
    /// Of the policy.
    Change,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Card {
    pub id: CardId,
    pub kind: Kind,
    pub state: State,
    pub version: u32,
    /// `None` for a change that a person proposed.
    pub agent: Option<Name>,
    pub requester: Name,
    pub action: Name,
    pub task: Digest,
    pub task_name: Option<Name>,
    pub batch: Option<Name>,
    /// Stands for the whole call, plan or change.
    pub same: Digest,
    /// One for a call, none for a change.
    #[serde(serialize_with = "crate::step::write_unless_apart")]
    pub steps: Arc<[Step]>,
    pub marks: Marks,
    /// Its task has ended since it opened, so it holds nothing in the tally.
    pub untallied: bool,
    pub reasons: Vec<Reason>,
    /// What its judgements add to the reasons. None quotes an argument.
    pub remarks: Vec<String>,
    pub routing: Routing,
    /// Every part that asked did so on rung 5 or 6, and it was not edited.
    pub grantable: bool,
    pub votes: Vec<Vote>,
    /// The person who ended it, or else why Sayso did.
    pub ended_by: Option<Name>,
    pub cause: Option<Name>,
    pub created_at: Time,
    /// When it opened or last reopened, and how long after that it last escalated.
    pub opened_at: Time,
    pub escalated: Option<Duration>,
    pub life: Duration,
    /// When it last became pending or approved, and when that runs out.
    pub since: Time,
    pub deadline: Time,
    pub priority: bool,
    /// Reminders sent in all, and in this life.
    pub reminders: u32,
    pub reminded: u8,
    /// Its latest event.
    pub seq: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vote {
    pub person: Name,
    pub at: Time,
}

impl Card {
    pub fn voters(&self) -> Vec<&str> {
        self.votes.iter().map(|vote| vote.person.as_str()).collect()
    }

    pub fn has_vote_of(&self, person: &str) -> bool {
        self.votes.iter().any(|vote| vote.person == person)
    }

    pub(crate) fn unclaimed(&self) -> impl Iterator<Item = (usize, &Step)> {
        self.steps.iter().enumerate().filter(|(position, _)| !self.marks.is_claimed(*position))
    }

    /// Its unclaimed steps that are this call.
    pub(crate) fn unclaimed_as(&self, same: Digest) -> impl Iterator<Item = (usize, &Step)> {
        let steps = self.steps.iter().enumerate();
        steps.filter(move |(position, step)| step.same == same && !self.marks.is_claimed(*position))
    }

    /// Whether it was read without the steps that are stored apart.
    pub(crate) fn lacks_steps(&self) -> bool {
        self.steps.len() < self.marks.len()
    }

    /// The task in whose tally it holds its steps.
    pub(crate) fn tally(&self) -> Option<Digest> {
        (!self.untallied).then_some(self.task)
    }

    /// Adds the reasons and routes of a call that asks.
    pub(crate) fn take_on(&mut self, judgement: &Judgement) {
        if judgement.verdict == Verdict::Ask {
            self.reasons = distinct(self.reasons.drain(..).chain(judgement.reasons()));
            self.remarks = distinct(self.remarks.drain(..).chain(judgement.remarks.iter().cloned()));
            self.routing.merge(&judgement.routing);
            self.grantable &= judgement.deciding().all(|ruling| ruling.rung >= 5);
        }
    }

    /// Makes it pending or approved, for a whole life from `now`.
    pub(crate) fn begin(&mut self, state: State, now: Time) {
        (self.state, self.since, self.deadline, self.reminded) = (state, now, now + self.life, 0);
    }

    /// The shortest life that its routes set, or else `default`, shortened by the call's `expires_in`.
    pub(crate) fn set_life(&mut self, default: Duration, expires_in: Option<Duration>) {
        let life = self.routing.routes().filter_map(|route| route.expires).min().unwrap_or(default);
        self.life = life.min(expires_in.unwrap_or(Duration::MAX));
    }

    pub(crate) fn next_reminder(&self) -> Option<Time> {
        let tenths = [5, 9]
            .get(usize::from(self.reminded))
            .filter(|_| self.priority && self.state == State::Pending)?;
        Some(self.since + self.life / 10 * *tenths)
    }

    /// How long after it opened its next route escalates.
    pub(crate) fn next_escalation(&self) -> Option<Duration> {
        let delays = self.routing.routes().filter_map(|route| Some(route.escalate.as_ref()?.after));
        delays.filter(|after| Some(*after) > self.escalated && self.state == State::Pending).min()
    }

    pub(crate) fn next_timer(&self) -> Time {
        let escalation = self.next_escalation().map(|after| self.opened_at + after);
        [self.next_reminder(), escalation].into_iter().flatten().fold(self.deadline, Time::min)
    }

    /// Its state once every step is claimed.
    pub(crate) fn state_after_claims(&self) -> State {
        let any = |outcome| (0..self.marks.len()).any(|step| self.marks.outcome(step) == Some(outcome));
        match () {
            () if !self.marks.are_all_reported() => State::Claimed,
            () if any(Outcome::Unknown) => State::Unknown,
            () if any(Outcome::Failed) => State::Failed,
            () => State::Succeeded,
        }
    }
}
