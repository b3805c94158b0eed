//! Limits what bad keys cost.
//!
//! Every key is checked, so a valid one works whoever shares its address. Only refusals are
//! limited: past an address's allowance they come late, and say so.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use foldhash::fast::RandomState;
use sayso_core::tenant::KeyHash;
use sayso_store::{Store, TenantId};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};
use tonic::{Code, Status};

use crate::node::lock;
use crate::status::{Result, of_store, status, unavailable};
use crate::telemetry::metrics::metrics;

/// Addresses share this many allowances.
const ALLOWANCES: usize = 4096;
/// An allowance holds this many refusals, and regains one each [`REGAIN`].
const BURST: u32 = 30;
const REGAIN: Duration = Duration::from_millis(200);
const DELAY: Duration = Duration::from_secs(1);
/// After a lookup in the store finds that a key is bad, lookups gather for this long.
const GATHER: Duration = Duration::from_millis(100);

pub struct BadKeys {
    hasher: RandomState,
    /// When each allowance is whole again.
    whole_at: Mutex<Vec<Instant>>,
    next_lookup: Mutex<Instant>,
    /// Ids that wait for a query, which the holder of `asking` makes.
    wanted: Mutex<Vec<(TenantId, oneshot::Sender<Result<bool>>)>>,
    asking: tokio::sync::Mutex<()>,
    /// The hash of the operator's key, and when the store was asked for it.
    operator: tokio::sync::Mutex<Option<(Option<KeyHash>, Instant)>>,
}

impl Default for BadKeys {
    fn default() -> BadKeys {
        let now = Instant::now();
        BadKeys {
            hasher: RandomState::default(),
            whole_at: Mutex::new(vec![now; ALLOWANCES]),
            next_lookup: Mutex::new(now),
            wanted: Mutex::default(),
            asking: tokio::sync::Mutex::default(),
            operator: tokio::sync::Mutex::default(),
        }
    }
}

impl BadKeys {
    /// Counts a refusal. If the address has had too many, waits and gives what to answer instead.
    pub async fn refuse(&self, peer: IpAddr) -> Option<Status> {
        metrics().bad_keys.add(1, &[]);
        if self.spend(peer, Instant::now()) {
            return None;
        }
        sleep(DELAY).await;
        let message = "the key is not known, or was revoked, and too many such keys have come from this address; use a valid key";
        Some(status(Code::ResourceExhausted, "bad_keys", message))
    }

    fn spend(&self, peer: IpAddr, now: Instant) -> bool {
        // One IPv6 host has a whole /64.
        let host = match peer.to_canonical() {
            IpAddr::V4(address) => u128::from(address.to_bits()),
            IpAddr::V6(address) => address.to_bits() >> 64 << 64,
        };
        let whole_at = &mut lock(&self.whole_at)[self.hasher.hash_one(host) as usize % ALLOWANCES];
        let later = now.max(*whole_at) + REGAIN;
        let is_allowed = later <= now + REGAIN * BURST;
        if is_allowed {
            *whole_at = later;
        }
        is_allowed
    }

    /// Requests that arrive together share one `read` of the operator's key, which starts after they arrived.
    pub async fn is_operator(
        &self,
        key: KeyHash,
        read: impl Future<Output = Result<Option<KeyHash>>>,
    ) -> Result<bool> {
        let arrived = Instant::now();
        let mut operator = self.operator.lock().await;
        if operator.is_none_or(|(_, asked)| asked <= arrived) {
            self.turn_to_look_up().await;
            let asked = Instant::now();
            *operator = Some((read.await?, asked));
        }
        let is_operator = operator.is_some_and(|(hash, _)| hash == Some(key));
        if !is_operator {
            self.missed();
        }
        Ok(is_operator)
    }

    /// Anybody can make up an id, so all that are waiting are tried in one query before any is loaded.
    pub async fn has_tenant(&self, store: &Store, id: TenantId) -> Result<bool> {
        let (tell, mut told) = oneshot::channel();
        lock(&self.wanted).push((id, tell));
        let _asking = self.asking.lock().await;
        if told.is_empty() {
            self.turn_to_look_up().await;
            let wanted = std::mem::take(&mut *lock(&self.wanted));
            let ids: Vec<_> = wanted.iter().map(|(id, _)| *id).collect();
            let known = store.known_tenants(ids).await.map_err(of_store);
            for (id, tell) in wanted {
                let is_known = known.as_ref().map(|known| known.contains(&id)).map_err(Status::clone);
                if matches!(is_known, Ok(false)) {
                    self.missed();
                }
                _ = tell.send(is_known);
            }
        }
        told.try_recv().unwrap_or_else(|_| Err(unavailable("the tenant's lookup was interrupted")))
    }

    async fn turn_to_look_up(&self) {
        let next = *lock(&self.next_lookup);
        if next > Instant::now() {
            sleep_until(next).await;
        }
    }

    fn missed(&self) {
        let (mut next, now) = (lock(&self.next_lookup), Instant::now());
        if *next <= now {
            *next = now + GATHER;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_is_spent_and_regained() {
        let (bad_keys, start) = (BadKeys::default(), Instant::now());
        let cases = [
            ("a burst", "2001:db8::1", Duration::ZERO, BURST),
            ("the same /64", "2001:db8::2", Duration::ZERO, 0),
            ("a little later", "2001:db8::1", REGAIN * 2, 2),
            ("much later", "2001:db8::1", REGAIN * 1000, BURST),
            ("IPv4", "192.0.2.1", REGAIN * 2000, BURST),
            ("the same, mapped", "::ffff:192.0.2.1", REGAIN * 2000, 0),
        ];
        for (case, peer, after, want) in cases {
            let allowed = (0..100).filter(|_| bad_keys.spend(peer.parse().unwrap(), start + after)).count();
            assert_eq!(allowed, want as usize, "{case}");
        }
    }
}
