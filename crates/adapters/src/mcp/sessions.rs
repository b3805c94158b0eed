//! The relays of a proxy that serves HTTP: one for each session, and one for each key's requests without one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::relay::Relay;
use crate::proxy::lock;

const IDLE_MAX: Duration = Duration::from_secs(3600);

/// A session is found only with the key that opened it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Name {
    /// A digest.
    pub key: String,
    pub session: Option<String>,
}

struct Entry {
    relay: Arc<Relay>,
    used_at: Instant,
}

impl Entry {
    /// Every request and stream holds its relay.
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.relay) == 1
    }
}

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<Name, Entry>>);

impl Sessions {
    pub fn get(&self, name: &Name) -> Option<Arc<Relay>> {
        let relay = lock(&self.0).get_mut(name).map(|entry| {
            entry.used_at = Instant::now();
            entry.relay.clone()
        })?;
        if relay.server.has_ended() {
            self.end(name);
            return None;
        }
        Some(relay)
    }

    /// Few hosts end their sessions, so a key's longest idle one gives way to its new one.
    pub fn make_room(&self, key: &str, max: usize) -> bool {
        let idlest = {
            let all = lock(&self.0);
            if all.len() < max {
                return true;
            }
            let idle = all.iter().filter(|(name, entry)| name.key == key && entry.is_idle());
            idle.min_by_key(|(_, entry)| entry.used_at).map(|(name, _)| name.clone())
        };
        idlest.inspect(|name| self.end(name)).is_some()
    }

    pub fn add(&self, name: Name, relay: Arc<Relay>) {
        lock(&self.0).insert(name, Entry { relay, used_at: Instant::now() }).into_iter().for_each(close);
    }

    pub fn end(&self, name: &Name) {
        lock(&self.0).remove(name).into_iter().for_each(close);
    }

    pub fn end_idle(&self) {
        let is_over = |_: &Name, entry: &mut Entry| {
            if !entry.is_idle() {
                entry.used_at = Instant::now();
            }
            entry.used_at.elapsed() > IDLE_MAX || entry.relay.server.has_ended()
        };
        lock(&self.0).extract_if(is_over).for_each(|(_, entry)| close(entry));
    }

    pub fn end_all(&self) {
        lock(&self.0).drain().for_each(|(_, entry)| close(entry));
    }
}

fn close(Entry { relay, .. }: Entry) {
    relay.closing.cancel();
    relay.gate.work.clone().spawn(async move { _ = relay.close().await });
}
