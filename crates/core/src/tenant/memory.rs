//! Drives a tenant with no database, for scenarios and tests.

use std::collections::BTreeMap;

use super::{Logged, RecordKey, Setup, Tenant};
use crate::time::Time;
use crate::{Error, Limits, Result};

pub struct Memory {
    tenant: Tenant,
    /// Each with when it expires.
    pub(super) records: BTreeMap<RecordKey, (Vec<u8>, Option<Time>)>,
    pub log: Vec<Logged>,
}

impl Memory {
    /// A tenant with this policy, as YAML or JSON.
    pub fn new(policy: &str, now: Time) -> Result<Memory> {
        let tenant = Tenant::create(setup(0), Some(policy), now)?;
        let mut memory = Memory { tenant, records: BTreeMap::new(), log: Vec::new() };
        memory.handle(now, |_| Ok(()))?;
        Ok(memory)
    }

    pub fn handle<T>(&mut self, now: Time, mut command: impl FnMut(&mut Tenant) -> Result<T>) -> Result<T> {
        let result = self.supplying(|tenant| tenant.handle(now, &mut command));
        let batch = self.supplying(Tenant::flush)?;
        self.log.extend(batch.events);
        for write in batch.writes {
            match write.value {
                Some(value) => self.records.insert(write.key, (value, write.expires_at)),
                None => self.records.remove(&write.key),
            };
        }
        result
    }

    /// Forgets all but what was stored and has not expired, as a restart may.
    pub fn reload(&mut self) -> Result<()> {
        let now = self.tenant.now();
        self.records.retain(|_, (_, end)| end.is_none_or(|end| now < end));
        let (seq, at) = self.log.last().map(|last| (last.event.seq, last.event.at)).unwrap_or_default();
        self.load(seq, at)
    }

    /// Loads the tenant from the records. `seq` and `at` are those of its last event.
    pub(super) fn load(&mut self, seq: u64, at: Time) -> Result<()> {
        let resident = self.records.iter().take_while(|(key, _)| key.is_resident());
        let resident: Vec<_> = resident.map(|(key, (value, _))| (*key, value)).collect();
        self.tenant = Tenant::load(setup(seq), seq, at, &resident)?;
        Ok(())
    }

    fn supplying<T>(&mut self, mut step: impl FnMut(&mut Tenant) -> Result<T>) -> Result<T> {
        loop {
            match step(&mut self.tenant) {
                Err(Error::Missing(keys)) => {
                    for key in keys {
                        self.tenant.supply(key, self.records.get(&key).map(|(value, _)| value.clone()));
                    }
                }
                result => return result,
            }
        }
    }
}

fn setup(seq: u64) -> Setup {
    let mut seed = [0; 32];
    seed[..8].copy_from_slice(&seq.to_le_bytes());
    Setup { hash_key: [0; 32], seed, limits: Limits::default() }
}
