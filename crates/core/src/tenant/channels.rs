//! A tenant's channels: which there are, whose each address is, and who is told where.
//!
//! Their settings are here only as the server sealed them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;

use super::cards::about;
use super::{Actor, Caller, KeyHash, Tenant};
use crate::call::masked;
use crate::card::CardId;
use crate::event::{Detail, Event, Kind};
use crate::limits::within;
use crate::policy::{Policy, Role};
use crate::time::Time;
use crate::{Error, Name, Rejection, Result};

const CHANNELS_MAX: usize = 16;
const PAIRING_LIFE: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Channel {
    pub name: Name,
    pub kind: Name,
    /// The events that first and last connected it.
    pub id: u64,
    pub revision: u64,
    pub connected_at: Time,
    pub sealed_settings: String,
    key: KeyHash,
    /// Each person's address, where it came from a pairing.
    paired: BTreeMap<Name, Name>,
    /// Each person's latest code, and when it ends.
    codes: BTreeMap<Name, (KeyHash, Time)>,
}

impl Channel {
    /// A pairing comes before the policy.
    pub fn address<'a>(&'a self, policy: &'a Policy, person: &str) -> Option<&'a Name> {
        let written = &policy.people.get(person)?.addresses;
        let written = written.iter().find(|(kind, _)| *kind == self.kind).map(|(_, address)| address);
        self.paired.get(person).or(written)
    }

    /// Those who have this address.
    fn holders<'a>(&'a self, policy: &'a Policy, address: &'a str) -> impl Iterator<Item = &'a Name> {
        let has = move |person: &&Name| {
            self.address(policy, person).is_some_and(|own| own.eq_ignore_ascii_case(address))
        };
        policy.people.keys().filter(has)
    }
}

impl Tenant {
    pub fn channels(&self) -> impl ExactSizeIterator<Item = &Channel> {
        self.head.channels.values()
    }

    pub fn channel(&self, name: &str) -> Result<&Channel> {
        self.head.channels.get(name).ok_or_else(|| no_channel(name))
    }

    /// The channel whose key was used.
    pub fn own_channel(&self, caller: &Caller) -> Result<&Channel> {
        self.channel(caller.channel.as_deref().unwrap_or_default())
    }

    /// A channel's key acts as the person whom it names, as a platform key does, or else as the channel.
    pub(super) fn channel_caller(&self, key: KeyHash, acting: Option<&str>) -> Option<Caller> {
        let name = &self.channels().find(|channel| channel.key == key)?.name;
        let actor = match acting {
            Some(person) => Actor::Person(self.policy.people.get_key_value(person)?.0.clone()),
            None => Actor::Channel,
        };
        Some(Caller { platform: acting.is_some(), channel: Some(name.clone()), ..actor.into() })
    }

    /// The name for a new channel that replaces none.
    pub fn free_channel_name(&self, kind: &str) -> Name {
        let mut names =
            std::iter::once(kind.into()).chain((2..).map(|number| format_smolstr!("{kind}-{number}")));
        names.find(|name| !self.head.channels.contains_key(name)).unwrap_or_default()
    }

    /// Refuses a channel that [`Tenant::connect`] would refuse.
    pub fn admit_channel(&self, name: &str, kind: &str) -> Result<()> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        if !(1..=40).contains(&name.len()) || !name.chars().all(is_plain) {
            return Err(
                Rejection::Invalid.because("a channel's name is 1 to 40 small letters, digits or `-`")
            );
        }
        match self.head.channels.get(name) {
            Some(other) if other.kind != kind => Err(Rejection::Invalid
                .because(format!("`{name}` is a channel for {}; choose another name", other.kind))),
            Some(_) => Ok(()),
            None => within(self.head.channels.len() + 1, CHANNELS_MAX, "channels; disconnect one"),
        }
    }

    /// Adds a channel, or gives one new settings. That keeps its position, copies and pairings.
    pub fn connect(
        &mut self,
        caller: &Caller,
        name: &str,
        kind: &str,
        key: KeyHash,
        sealed: &str,
    ) -> Result<()> {
        self.admit_channel(name, kind)?;
        let (earlier, seq) = (self.head.channels.get(name).cloned(), self.seq + 1);
        let position = earlier.as_ref().map(|earlier| self.progress(earlier)).transpose()?;
        let channel = Channel {
            name: name.into(),
            kind: kind.into(),
            id: earlier.as_ref().map_or(seq, |earlier| earlier.id),
            revision: seq,
            connected_at: self.now,
            sealed_settings: sealed.into(),
            key,
            paired: earlier.map(|earlier| earlier.paired).unwrap_or_default(),
            codes: BTreeMap::new(),
        };
        self.head.channel_changes += 1;
        self.begin_progress(channel.id, position.map_or(seq, |progress| progress.position));
        self.log(
            Event { channel: Some(name.into()), ..caller.event(Kind::ChannelConnected) },
            Detail::default(),
        );
        self.save_channel(channel);
        Ok(())
    }

    pub fn disconnect(&mut self, caller: &Caller, name: &str) -> Result<()> {
        let channel = self.head.channels.remove(name).ok_or_else(|| no_channel(name))?;
        self.drop_progress(channel.id);
        self.head.channel_changes += 1;
        self.save_head();
        self.log(
            Event { channel: Some(channel.name), ..caller.event(Kind::ChannelDisconnected) },
            Detail::default(),
        );
        Ok(())
    }

    /// For a tenant that is being deleted: no channel's key works any more.
    pub fn drop_channels(&mut self) {
        self.head.channels.clear();
        self.save_head();
    }

    /// Ends a person's pairing, and their code.
    pub fn unpair(&mut self, caller: &Caller, name: &str, person: &str) -> Result<()> {
        let mut channel = self.channel(name)?.clone();
        if channel.paired.remove(person).is_none() & channel.codes.remove(person).is_none() {
            return Err(Rejection::NotFound
                .because("nobody of that name is paired; an address in the policy is removed there"));
        }
        self.head.channel_changes += 1;
        let holder = Some(format_smolstr!("person:{person}"));
        self.log(
            Event { channel: Some(name.into()), holder, ..caller.event(Kind::ChannelUnpaired) },
            Detail::default(),
        );
        self.save_channel(channel);
        Ok(())
    }

    /// Lets whoever brings `code` answer as `person`, so only those who could make their key may ask.
    pub fn begin_pairing(&mut self, caller: &Caller, name: &str, person: &str, code: KeyHash) -> Result<()> {
        if caller.person().is_none_or(|own| own != person) && self.role(caller) != Some(Role::Owner) {
            return Err(self.refuse(caller, "PairChannel", "only an owner pairs somebody else"));
        }
        let mut channel = self.channel(name)?.clone();
        if !self.policy.people.contains_key(person) {
            let message = format!("the policy has no person `{}`; add them first", masked(person));
            return Err(Rejection::NotFound.because(message));
        }
        channel.codes.retain(|_, (_, end)| self.now < *end);
        channel.codes.insert(person.into(), (code, self.now + PAIRING_LIFE));
        let holder = Some(format_smolstr!("person:{person}"));
        let event = Event { channel: Some(name.into()), holder, ..caller.event(Kind::PairingOffered) };
        self.log(event, Detail::default());
        self.save_channel(channel);
        Ok(())
    }

    pub fn finish_pairing(&mut self, caller: &Caller, code: KeyHash, address: &str) -> Result<Name> {
        let mut channel = self.own_channel(caller)?.clone();
        let found = channel.codes.iter().find(|(_, (hash, end))| *hash == code && self.now < *end);
        let Some(person) = found.map(|(person, _)| person.clone()) else {
            self.refuse_stranger(caller, "FinishPairing", address, None)?;
            return Err(Rejection::Stranger.because("this link was used or is too old; ask for a new one"));
        };
        if let Some(other) = channel.holders(&self.policy, address).find(|holder| **holder != person) {
            return Err(Rejection::Invalid.because(format!("this account is already that of {other}")));
        }
        channel.codes.remove(&person);
        channel.paired.insert(person.clone(), address.into());
        self.head.channel_changes += 1;
        let event = Event { person: Some(person.clone()), ..caller.event(Kind::ChannelPaired) };
        self.log(event, Detail::of_note(&Some(masked(address))));
        self.save_channel(channel);
        Ok(person)
    }

    /// Ends the pairings and codes of people who have gone, or whose address in the policy has changed.
    pub(super) fn review_pairings(&mut self, before: &Policy) {
        let policy = self.policy.clone();
        for mut channel in self.channels().cloned().collect::<Vec<_>>() {
            let (count, kind) = (channel.paired.len() + channel.codes.len(), channel.kind.clone());
            let written = |policy: &Policy, person: &Name| {
                let addresses = &policy.people.get(person)?.addresses;
                Some(addresses.iter().find(|(each, _)| *each == kind).map(|(_, address)| address.clone()))
            };
            let stays = |person: &Name| written(&policy, person) == written(before, person);
            channel.paired.retain(|person, _| stays(person));
            channel.codes.retain(|person, _| stays(person));
            if channel.paired.len() + channel.codes.len() < count {
                self.save_channel(channel);
            }
        }
    }

    /// The one person who has this address on the caller's channel. Anybody else is recorded.
    pub fn identify(&mut self, caller: &Caller, address: &str, card: Option<CardId>) -> Result<Name> {
        let holders: Vec<_> =
            self.own_channel(caller)?.holders(&self.policy, address).take(2).cloned().collect();
        let message = match &holders[..] {
            [person] => return Ok(person.clone()),
            [] => "Sayso does not know this account, so it cannot answer; ask an owner to add it",
            _ => "several people have this address, so it cannot answer for one; use the console",
        };
        self.refuse_stranger(caller, "Answer", address, card)?;
        Err(Rejection::Stranger.because(message))
    }

    /// Records that `address` tried to do `what`. The address is in the detail, which can be erased.
    pub fn refuse_stranger(
        &mut self,
        caller: &Caller,
        what: &str,
        address: &str,
        card: Option<CardId>,
    ) -> Result<()> {
        let event = Event {
            refusal: Some(Rejection::Stranger),
            subject: Some(what.into()),
            ..caller.event(Kind::AccessRefused)
        };
        let event = match card.map(|card| self.bare_card(card)) {
            Some(Ok(card)) => about(&card, event),
            None | Some(Err(Error::Rejected { .. })) => event,
            Some(Err(error)) => return Err(error),
        };
        self.log(event, Detail::of_note(&Some(masked(&address[..address.floor_char_boundary(320)]))));
        Ok(())
    }

    /// Whether `person` is told on this channel: on those that they prefer if any of them has their address, or else on all.
    pub fn is_chosen(&self, channel: &Channel, person: &str) -> bool {
        let Some(preferred) = self.policy.people.get(person).map(|person| &person.notify) else {
            return false;
        };
        let reaches = |channel: &Channel| channel.address(&self.policy, person).is_some();
        let is_preferred = |channel: &Channel| reaches(channel) && preferred.contains(&channel.kind);
        is_preferred(channel) || reaches(channel) && !self.channels().any(is_preferred)
    }

    /// A number that grows whenever who is told where may have changed.
    pub fn roster(&self) -> u64 {
        self.head.policy_version + self.head.channel_changes
    }

    fn save_channel(&mut self, channel: Channel) {
        self.head.channels.insert(channel.name.clone(), channel);
        self.save_head();
    }
}

fn no_channel(name: &str) -> Error {
    Rejection::NotFound
        .because(format!("there is no channel `{}`; `sayso channel list` shows them", masked(name)))
}
