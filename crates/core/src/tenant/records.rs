//! The stored records that the commands of one batch read and write, as MessagePack.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::digest::Digest;
use crate::time::Time;
use crate::{Error, Result};

/// The first byte of a key. Those below `0x80` are resident: they are loaded with the tenant.
/// `0x70..=0x7f` and `0xf0..=0xff` are left to the server.
#[derive(Clone, Copy, Debug, strum::EnumCount)]
#[repr(u8)]
pub enum Shelf {
    Head = 0x01,
    Policy = 0x02,
    Key = 0x03,
    OpenCard = 0x04,
    Grant = 0x05,
    Budget = 0x06,
    OpenSteps = 0x07,
    Run = 0x80,
    Attempt = 0x81,
    Task = 0x82,
    ClosedCard = 0x83,
    Draft = 0x84,
    Version = 0x85,
    Document = 0x86,
    LastFile = 0x87,
    ClosedSteps = 0x88,
    StepResult = 0x89,
    Trace = 0x8f,
    Progress = 0x90,
    Copies = 0x91,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordKey(pub [u8; 17]);

impl RecordKey {
    pub(super) fn new(shelf: Shelf, name: Digest) -> RecordKey {
        let mut key = [shelf as u8; 17];
        key[1..].copy_from_slice(&name.0);
        RecordKey(key)
    }

    pub(super) fn numbered(shelf: Shelf, number: u64) -> RecordKey {
        RecordKey::new(shelf, Digest(u128::from(number).to_be_bytes()))
    }

    /// The number of a key that was made by [`RecordKey::numbered`].
    pub(super) fn number(&self) -> u64 {
        let [_, name @ ..] = self.0;
        u128::from_be_bytes(name) as u64
    }

    pub fn is_resident(&self) -> bool {
        self.0[0] < 0x80
    }
}

pub struct Write {
    pub key: RecordKey,
    /// `None` deletes the record.
    pub value: Option<Vec<u8>>,
    /// From then on the record means nothing, and the store may drop it.
    pub expires_at: Option<Time>,
}

#[derive(Default)]
pub struct Records {
    /// Each with whether it was written.
    loaded: HashMap<RecordKey, (Write, bool)>,
    writes: u64,
    unencodable: Option<String>,
}

impl Records {
    pub fn supply(&mut self, key: RecordKey, value: Option<Vec<u8>>) {
        if let Entry::Vacant(slot) = self.loaded.entry(key) {
            slot.insert((Write { key, value, expires_at: None }, false));
        }
    }

    /// Asks for all of `keys` at once, so that they are loaded together.
    pub fn need(&self, keys: impl IntoIterator<Item = RecordKey>) -> Result<()> {
        let missing: Vec<RecordKey> = keys.into_iter().filter(|key| !self.loaded.contains_key(key)).collect();
        if missing.is_empty() { Ok(()) } else { Err(Error::Missing(missing)) }
    }

    pub fn get<T: DeserializeOwned>(&self, key: RecordKey) -> Result<Option<T>> {
        let (record, _) = self.loaded.get(&key).ok_or_else(|| Error::Missing(vec![key]))?;
        record.value.as_deref().map(decode).transpose()
    }

    /// The records that nearly every call writes leave their field names out, so fields can only be
    /// appended to them.
    pub fn put(&mut self, key: RecordKey, value: &impl Serialize, expires_at: Option<Time>) {
        const BY_POSITION: [Shelf; 6] = [
            Shelf::Run,
            Shelf::Task,
            Shelf::OpenCard,
            Shelf::ClosedCard,
            Shelf::OpenSteps,
            Shelf::ClosedSteps,
        ];
        let mut bytes = Vec::with_capacity(if key.0[0] == Shelf::Draft as u8 { 1024 } else { 256 });
        let written = match BY_POSITION.iter().any(|shelf| key.0[0] == *shelf as u8) {
            true => rmp_serde::encode::write(&mut bytes, value),
            false => rmp_serde::encode::write_named(&mut bytes, value),
        };
        self.unencodable = written.err().map(|error| error.to_string()).or(self.unencodable.take());
        self.write(Write { key, value: Some(bytes), expires_at });
    }

    pub fn delete(&mut self, key: RecordKey) {
        self.write(Write { key, value: None, expires_at: None });
    }

    fn write(&mut self, write: Write) {
        self.writes += 1;
        self.loaded.insert(write.key, (write, true));
    }

    pub fn writes(&self) -> u64 {
        self.writes
    }

    pub fn flush(&mut self) -> Result<Vec<Write>> {
        if let Some(cause) = self.unencodable.take() {
            return Err(Error::Broken(format!("a record cannot be written: {cause}")));
        }
        Ok(std::mem::take(&mut self.loaded)
            .into_values()
            .filter(|(_, written)| *written)
            .map(|(write, _)| write)
            .collect())
    }
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes)
        .map_err(|error| Error::Broken(format!("a stored record cannot be read: {error}")))
}
