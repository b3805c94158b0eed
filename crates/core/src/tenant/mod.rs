//! One tenant's state, and the commands that change it.
//!
//! Open work is in memory. All else is a stored record, which a command asks for by failing with
//! [`Error::Missing`] before it has changed anything. A driver repeats [`Tenant::handle`], supplying
//! what is missing, and makes [`Tenant::flush`]'s batch durable before it passes on any reply.

mod answer;
mod budgets;
mod cards;
mod change;
mod channels;
mod check;
mod copies;
mod doubt;
mod edit;
mod erase;
mod explain;
mod grants;
mod history;
mod inbox;
mod join;
mod keys;
mod memory;
mod open;
mod plan;
mod recall;
mod records;
mod reopen;
mod replay;
mod reply;
mod report;
mod request;
mod run;
mod sessions;
mod settle;
mod stored;
mod tally;
#[cfg(test)]
mod tests;
mod upkeep;
mod versions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

pub use self::answer::Answer;
pub use self::budgets::BudgetUse;
pub use self::change::{Applied, Apply, Change};
pub use self::channels::Channel;
pub use self::copies::{CardCopy, Progress};
pub use self::doubt::{Remedy, Tightening};
pub use self::erase::{Erasure, Subject};
pub use self::explain::{Explained, Explanation};
pub use self::history::History;
pub use self::inbox::Urgency;
pub use self::keys::{Holder, Key, KeyHash};
pub use self::memory::Memory;
use self::open::OpenCards;
pub use self::records::{RecordKey, Write};
use self::records::{Records, Shelf, decode};
pub use self::replay::Replay;
pub use self::reply::Reply;
pub use self::sessions::{Purpose, Vouched};
pub use self::versions::{Author, Version};
use crate::card::{Card, CardId};
use crate::digest::{Digest, HashKey};
use crate::event::{Detail, Event, Kind};
use crate::grant::Grants;
use crate::ledger::Ledger;
use crate::policy::{Policy, Role};
use crate::rule_index::RuleIndex;
use crate::time::Time;
use crate::{Error, Limits, Name, Rejection, Result};

/// What the core is given from outside.
pub struct Setup {
    /// The tenant's secret for keyed hashes. It never changes.
    pub hash_key: [u8; 32],
    /// Fresh randomness, each time that the tenant is loaded.
    pub seed: [u8; 32],
    pub limits: Limits,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Actor {
    Person(Name),
    Agent(Name),
    /// One of the tenant's channels, on its own business.
    Channel,
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub actor: Actor,
    /// The id of the key that was used, and whether it is the platform's.
    pub key: Option<Name>,
    pub platform: bool,
    /// The channel whose key it is.
    pub channel: Option<Name>,
}

impl From<Actor> for Caller {
    fn from(actor: Actor) -> Caller {
        Caller { actor, key: None, platform: false, channel: None }
    }
}

impl Caller {
    pub fn person(&self) -> Option<&Name> {
        if let Actor::Person(name) = &self.actor { Some(name) } else { None }
    }

    pub fn agent(&self) -> Option<&Name> {
        if let Actor::Agent(name) = &self.actor { Some(name) } else { None }
    }

    fn as_agent(&self) -> Result<&Name> {
        self.agent().ok_or_else(|| Rejection::Forbidden.because("this needs an agent's key"))
    }

    /// An event that this caller caused.
    fn event(&self, kind: Kind) -> Event {
        Event {
            kind,
            person: self.person().cloned(),
            key: self.key.clone(),
            platform: self.platform,
            channel: self.channel.clone(),
            ..Event::default()
        }
    }
}

/// All that changed since the last flush. It is stored whole or not at all.
#[derive(Default)]
pub struct Batch {
    pub events: Vec<Logged>,
    pub writes: Vec<Write>,
    /// When a timer is next due.
    pub wake_at: Option<Time>,
}

pub struct Logged {
    pub event: Event,
    /// One JSON object: the event's arguments and notes.
    pub detail: Option<Vec<u8>>,
    pub terms: Vec<u64>,
    /// The card as the event left it, if it changed one.
    pub card: Option<Arc<Card>>,
}

/// What is stored of the tenant as a whole.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Head {
    policy_version: u64,
    /// Its only owner is the placeholder, and no whole policy has been applied.
    placeholder: bool,
    /// For each agent, the connectors for which one of its cards has been approved.
    used: BTreeMap<Name, Vec<Name>>,
    /// The ids of the suggestions that were dismissed.
    dismissed: BTreeSet<Name>,
    erasing: Vec<Erasure>,
    retained_after: u64,
    /// For `sign_in`, as the server sealed it.
    client_secret: Option<String>,
    channels: BTreeMap<Name, Channel>,
    /// How often a channel was connected, disconnected or paired.
    channel_changes: u64,
    position_offset: u64,
}

pub struct Tenant {
    head: Head,
    policy: Arc<Policy>,
    rules: RuleIndex,
    keys: BTreeMap<KeyHash, Key>,
    open: OpenCards,
    grants: Grants,
    budgets: BTreeMap<Name, Ledger>,
    /// Open cards that a change of the policy may have affected.
    to_review: BTreeSet<CardId>,
    records: Records,
    /// The last event and the count of writes when no command was half done.
    written: (u64, u64),
    events: Vec<Logged>,
    seq: u64,
    now: Time,
    hash_key: HashKey,
    random: StdRng,
    limits: Limits,
}

impl Tenant {
    fn new(setup: Setup, policy: impl Into<Arc<Policy>>, seq: u64, now: Time) -> Tenant {
        let policy: Arc<Policy> = policy.into();
        Tenant {
            head: Head::default(),
            rules: RuleIndex::new(&policy.rules),
            policy,
            keys: BTreeMap::new(),
            open: OpenCards::default(),
            grants: Grants::default(),
            budgets: BTreeMap::new(),
            to_review: BTreeSet::new(),
            records: Records::default(),
            written: (seq, 0),
            events: Vec::new(),
            seq,
            now,
            hash_key: HashKey::new(&setup.hash_key),
            random: StdRng::from_seed(setup.seed),
            limits: setup.limits,
        }
    }

    /// The tenant as its resident records hold it. `seq` and `at` are those of its last event.
    pub fn load(
        setup: Setup,
        seq: u64,
        at: Time,
        resident: &[(RecordKey, impl AsRef<[u8]>)],
    ) -> Result<Tenant> {
        let shelf = |shelf: Shelf| {
            resident.iter().filter(move |(key, _)| key.0[0] == shelf as u8).map(|(_, value)| value.as_ref())
        };
        let only =
            |name: Shelf| shelf(name).next().ok_or_else(|| Error::Broken(format!("no {name:?} record")));
        let document = versions::document(&decode::<String>(only(Shelf::Policy)?)?)?;
        let policy = Policy::compile(document, None).map_err(|problem| Error::Broken(problem.to_string()))?;
        let mut tenant = Tenant::new(setup, policy, seq, at);
        tenant.head = decode(only(Shelf::Head)?)?;
        tenant.budgets = shelf(Shelf::Budget).map(decode).collect::<Result<_>>()?;
        tenant.keys = shelf(Shelf::Key)
            .map(|value| decode(value).map(|key: Key| (key.hash, key)))
            .collect::<Result<_>>()?;
        shelf(Shelf::Grant).try_for_each(|value| decode(value).map(|grant| tenant.grants.insert(grant)))?;
        let steps = resident.iter().filter(|(key, _)| key.0[0] == Shelf::OpenSteps as u8);
        let steps: BTreeMap<u64, &[u8]> = steps.map(|(key, value)| (key.number(), value.as_ref())).collect();
        for value in shelf(Shelf::OpenCard) {
            let mut card: Card = decode(value)?;
            if card.lacks_steps() {
                card.steps = decode(steps.get(&card.id.0).copied().unwrap_or_default())?;
            }
            tenant.open.save(Arc::new(card));
        }
        Ok(tenant)
    }

    /// Fires the timers that are due at `now`, and then runs `command`. Time never goes back.
    pub fn handle<T>(&mut self, now: Time, command: impl FnOnce(&mut Tenant) -> Result<T>) -> Result<T> {
        self.advance(now)?;
        self.written = (self.seq, self.records.writes());
        let result = command(self);
        let before = std::mem::replace(&mut self.written, (self.seq, self.records.writes()));
        match result {
            Err(Error::Missing(_)) if before != self.written => {
                Err(Error::Broken("a command asked for a record after it had begun to write".to_owned()))
            }
            result => result,
        }
    }

    /// Runs one of several commands within [`Tenant::handle`]. Those before it stand if it finds records missing.
    pub fn step<T>(&mut self, command: impl FnOnce(&mut Tenant) -> Result<T>) -> Result<T> {
        let advanced = self.advance(self.now);
        self.written = (self.seq, self.records.writes());
        advanced.and_then(|()| self.handle(self.now, command))
    }

    /// Gives a record that was missing: `None` if the store has none.
    pub fn supply(&mut self, key: RecordKey, value: Option<Vec<u8>>) {
        self.records.supply(key, value);
    }

    /// Finishes what the commands so far have set off, and hands over all that changed. It then
    /// forgets the supplied records, so the store must give this batch's writes to later reads.
    pub fn flush(&mut self) -> Result<Batch> {
        self.advance(self.now)?;
        Ok(Batch {
            events: std::mem::take(&mut self.events),
            writes: self.records.flush()?,
            wake_at: self.wake_at(),
        })
    }

    /// When a timer is next due.
    pub fn wake_at(&self) -> Option<Time> {
        self.open.next_timer().map(|(at, _)| at)
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    pub fn policy_version(&self) -> u64 {
        self.head.policy_version
    }

    /// The number of its last event.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn hash_key(&self) -> &HashKey {
        &self.hash_key
    }

    /// The role of a caller who is a person and is not disabled.
    pub fn role(&self, caller: &Caller) -> Option<Role> {
        self.policy.people.get(caller.person()?).filter(|person| !person.disabled).map(|person| person.role)
    }

    /// Records that `caller` may not use `what`, and gives the error to answer with.
    pub fn refuse(&mut self, caller: &Caller, what: &str, message: impl Into<String>) -> Error {
        let event = Event {
            agent: caller.agent().cloned(),
            refusal: Some(Rejection::Forbidden),
            subject: Some(what.into()),
            ..caller.event(Kind::AccessRefused)
        };
        self.log(event, Detail::default());
        Rejection::Forbidden.because(message)
    }

    fn log(&mut self, event: Event, detail: Detail) {
        self.log_with_card(event, detail, None);
    }

    fn log_with_card(&mut self, mut event: Event, detail: Detail, card: Option<Arc<Card>>) {
        self.seq += 1;
        (event.seq, event.at, event.policy) = (self.seq, self.now, self.head.policy_version);
        let terms = event.terms(&detail, &self.hash_key);
        let detail = (detail != Detail::default()).then(|| serde_json::to_vec(&detail).unwrap_or_default());
        self.events.push(Logged { event, detail, terms, card });
    }

    fn save_head(&mut self) {
        self.records.put(RecordKey::new(Shelf::Head, Digest::default()), &self.head, None);
    }

    fn new_card_id(&mut self) -> CardId {
        CardId::new(self.seq + 1, self.random.next_u64())
    }
}
