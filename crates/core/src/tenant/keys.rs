//! Keys: whose they are, and who may make, see and revoke them. The core sees only their hashes.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use smol_str::{ToSmolStr, format_smolstr};

use super::records::{RecordKey, Shelf};
use super::sessions::Purpose;
use super::{Actor, Caller, Tenant};
use crate::call::masked;
use crate::digest::Digest;
use crate::event::{Detail, Event, Kind};
use crate::policy::{Policy, Role};
use crate::time::Time;
use crate::{Name, Rejection, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KeyHash(Digest);

impl KeyHash {
    /// A key is random, so a plain hash is enough.
    pub fn of(secret: &str) -> KeyHash {
        let mut digest = Digest::default();
        digest.0.copy_from_slice(&Sha256::digest(secret)[..16]);
        KeyHash(digest)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holder {
    Person(Name),
    Agent(Name),
    /// Acts as the person whom each request names.
    Platform,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Holder::Person(name) => write!(f, "person:{name}"),
            Holder::Agent(name) => write!(f, "agent:{name}"),
            Holder::Platform => f.write_str("platform"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Key {
    pub id: Name,
    pub hash: KeyHash,
    pub holder: Holder,
    pub created_at: Time,
    /// Set for a link or a session, and when a key is revoked with an overlap.
    pub expires_at: Option<Time>,
    #[serde(default)]
    pub purpose: Purpose,
    /// The key that a link or a session ends with.
    #[serde(default)]
    pub maker: Option<KeyHash>,
}

impl Key {
    fn is_live(&self, now: Time) -> bool {
        self.expires_at.is_none_or(|end| now < end)
    }
}

impl Tenant {
    /// Who holds the key. `acting` is the person whom a platform key names.
    pub fn authenticate(&self, hash: KeyHash, acting: Option<&str>) -> Result<Caller> {
        let Some(key) = self.key(hash).filter(|key| key.purpose != Purpose::Link) else {
            let unknown = || Rejection::Unauthenticated.because("the key is not known, or was revoked");
            return self.channel_caller(hash, acting).ok_or_else(unknown);
        };
        let actor = match (&key.holder, acting) {
            (Holder::Person(name), None) => Actor::Person(name.clone()),
            (Holder::Agent(name), None) => Actor::Agent(name.clone()),
            (Holder::Platform, Some(name)) if self.policy.people.contains_key(name) => {
                Actor::Person(name.into())
            }
            (Holder::Platform, _) => {
                return Err(Rejection::Invalid
                    .because("a platform key names one of the tenant's people in `sayso-person`"));
            }
            (_, Some(_)) => {
                return Err(
                    Rejection::Invalid.because("only a platform key names a person in `sayso-person`")
                );
            }
        };
        Ok(Caller { key: Some(key.id.clone()), platform: key.holder == Holder::Platform, ..actor.into() })
    }

    /// The key, unless it is revoked.
    pub fn key(&self, hash: KeyHash) -> Option<&Key> {
        let live = |hash| self.keys.get(&hash).filter(|key| key.is_live(self.now));
        live(hash).filter(|key| key.maker.is_none_or(|maker| live(maker).is_some()))
    }

    /// `caller` is `None` for a key that Sayso itself gives out, such as a new tenant's.
    pub fn create_key(&mut self, caller: Option<&Caller>, holder: Holder, hash: KeyHash) -> Result<Key> {
        self.issue_key(caller, holder, hash, None)
    }

    pub(super) fn issue_key(
        &mut self,
        caller: Option<&Caller>,
        holder: Holder,
        hash: KeyHash,
        cause: Option<Name>,
    ) -> Result<Key> {
        if let Some(caller) = caller.filter(|caller| !self.manages(caller, &holder)) {
            let message = "a member makes keys for themselves and their agents, an admin for any agent, an owner for anyone";
            return Err(self.refuse(caller, "CreateKey", message));
        }
        let missing = match &holder {
            Holder::Person(name) => (!self.policy.people.contains_key(name)).then_some(("person", name)),
            Holder::Agent(name) => (!self.policy.agents.contains_key(name)).then_some(("agent", name)),
            Holder::Platform => None,
        };
        if let Some((what, name)) = missing {
            return Err(Rejection::NotFound
                .because(format!("the policy has no {what} `{}`; add it first", masked(name))));
        }
        let used = caller.and_then(|caller| caller.key.as_ref());
        let by_session =
            self.keys.values().any(|key| key.purpose == Purpose::Session && Some(&key.id) == used);
        let cause = cause.or_else(|| by_session.then(|| "a session made this lasting key".into()));
        let key = self.new_key(holder, hash);
        self.log_key(Kind::KeyCreated, &key, caller, cause);
        self.save_key(key.clone());
        Ok(key)
    }

    pub(super) fn new_key(&mut self, holder: Holder, hash: KeyHash) -> Key {
        let id = format_smolstr!("k{}", &self.new_card_id().to_smolstr()[1..]);
        Key {
            id,
            hash,
            holder,
            created_at: self.now,
            expires_at: None,
            purpose: Purpose::Lasting,
            maker: None,
        }
    }

    /// The keys that `caller` could have made, oldest first. A viewer sees all.
    pub fn keys(&self, caller: &Caller) -> Vec<&Key> {
        let sees = |key: &&Key| {
            key.is_live(self.now)
                && key.purpose == Purpose::Lasting
                && (self.role(caller) == Some(Role::Viewer) || self.manages(caller, &key.holder))
        };
        let mut keys: Vec<&Key> = self.keys.values().filter(sees).collect();
        keys.sort_unstable_by_key(|key| (key.id.len(), &key.id));
        keys
    }

    /// Ends a key `after` this long.
    pub fn revoke_key(&mut self, caller: &Caller, id: &str, after: Duration) -> Result<()> {
        let key = self.keys.values().find(|key| key.id == id && key.is_live(self.now)).cloned();
        let key = key.ok_or_else(|| {
            Rejection::NotFound.because("there is no key with that id; list the keys to find it")
        })?;
        if !self.manages(caller, &key.holder) {
            return Err(self.refuse(
                caller,
                "RevokeKey",
                "only somebody who could have made a key may revoke it",
            ));
        }
        let end = key.expires_at.unwrap_or(Time::MAX).min(self.now + after);
        self.log_key(
            Kind::KeyRevoked,
            &key,
            Some(caller),
            (end > self.now).then(|| format_smolstr!("it works until {end}")),
        );
        self.save_key(Key { expires_at: Some(end), ..key });
        Ok(())
    }

    pub fn revoke_keys_of(&mut self, cause: &str, test: impl Fn(&Holder) -> bool) {
        for key in self.keys.values().filter(|key| test(&key.holder)).cloned().collect::<Vec<_>>() {
            self.log_key(Kind::KeyRevoked, &key, None, Some(cause.into()));
            self.save_key(Key { expires_at: Some(self.now), ..key });
        }
    }

    pub(super) fn hand_over_keys(&mut self, from: &Holder, to: &Holder) {
        for key in self.keys.values().filter(|key| key.holder == *from).cloned().collect::<Vec<_>>() {
            let key = Key { holder: to.clone(), ..key };
            self.log_key(Kind::KeyCreated, &key, None, Some(format_smolstr!("it passed on from {from}")));
            self.save_key(key);
        }
    }

    /// Refuses a policy under which nobody could act as an owner any more. A session does not make up for a lasting key.
    pub(super) fn require_way_in(&self, new: &Policy) -> Result<()> {
        let way_in = |policy: &Policy| {
            let is_owners = |key: &&Key| match &key.holder {
                Holder::Person(name) => policy
                    .people
                    .get(name)
                    .is_some_and(|person| person.role == Role::Owner && !person.disabled),
                Holder::Agent(_) => false,
                Holder::Platform => true,
            };
            let live = self.keys.values().filter(is_owners).filter(|key| self.key(key.hash).is_some());
            live.map(|key| key.purpose == Purpose::Lasting).max()
        };
        if way_in(new) >= way_in(&self.policy) {
            return Ok(());
        }
        Err(Rejection::Invalid.because(
            "this would leave no owner who has a key; first add the new owner beside the present one \
             and make their key with `sayso key create --person NAME`, then apply this again",
        ))
    }

    fn manages(&self, caller: &Caller, holder: &Holder) -> bool {
        let keeps =
            |agent| self.policy.agents.get(agent).is_some_and(|agent| Some(&agent.keeper) == caller.person());
        let needed = match holder {
            Holder::Person(name) if Some(name) == caller.person() => Role::Member,
            Holder::Agent(name) if keeps(name) => Role::Member,
            Holder::Agent(_) => Role::Admin,
            Holder::Person(_) | Holder::Platform => Role::Owner,
        };
        self.role(caller) >= Some(needed)
    }

    pub(super) fn save_key(&mut self, key: Key) {
        let record = RecordKey::new(Shelf::Key, key.hash.0);
        if key.is_live(self.now) {
            self.records.put(record, &key, key.expires_at);
            self.keys.insert(key.hash, key);
        } else {
            self.records.delete(record);
            self.keys.remove(&key.hash);
        }
    }

    pub(super) fn log_key(&mut self, kind: Kind, key: &Key, caller: Option<&Caller>, cause: Option<Name>) {
        let event = caller.map(|caller| caller.event(kind)).unwrap_or_default();
        let event = Event {
            kind,
            subject: Some(key.id.clone()),
            holder: Some(key.holder.to_smolstr()),
            cause,
            ..event
        };
        self.log(event, Detail::default());
    }
}
