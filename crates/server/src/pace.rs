//! Slows a flooding tenant while others are calling, so that its backlog does not delay them.
//!
//! Its requests wait meanwhile, and past `--max-queue` they are shed.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use sayso_core::time::Time;
use sayso_store::TenantId;

/// A tenant with more requests in progress than this is flooding.
const FLOOD_REQUESTS: usize = 256;
/// A flood runs at full speed for the start of each period, which clears a burst or the backlog of a pause.
const PERIOD_MS: i64 = 4000;
const FULL_SPEED_MS: i64 = 100;
/// For how long a call keeps floods slow.
const CALLING_MS: i64 = 250;

/// A slowed writer takes this many commands, and then rests.
pub const SLOW_COMMANDS: usize = 12;
pub const REST: Duration = Duration::from_millis(1);

/// The last tenant of a node that called without flooding, and when.
#[derive(Default)]
pub struct LastCalm {
    tenant: AtomicU64,
    at: AtomicI64,
}

#[derive(Default)]
pub struct Pace {
    flooding_since: Option<Time>,
}

impl Pace {
    /// Whether `tenant`, which has this many requests in progress, must go slowly now.
    pub fn is_slow(&mut self, calm: &LastCalm, tenant: TenantId, requests: usize, now: Time) -> bool {
        if requests <= FLOOD_REQUESTS {
            self.flooding_since = None;
            calm.tenant.store(tenant.0, Relaxed);
            calm.at.store(now.0, Relaxed);
            return false;
        }
        let flooded_ms = now.0 - self.flooding_since.get_or_insert(now).0;
        let others_call = calm.tenant.load(Relaxed) != tenant.0 && now.0 - calm.at.load(Relaxed) < CALLING_MS;
        others_call && flooded_ms % PERIOD_MS >= FULL_SPEED_MS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lasting_flood_beside_another_tenant_is_slowed() {
        let (calm, mut paces) = (LastCalm::default(), [Pace::default(), Pace::default()]);
        let steps = [
            ("a flood begins", 0, 1000, 10_000, false),
            ("alone", 0, 1000, 10_500, false),
            ("another tenant calls", 1, 1, 10_600, false),
            ("beside it", 0, 1000, 10_700, true),
            ("it has gone quiet", 0, 1000, 10_850, false),
            ("it calls again", 1, 1, 13_990, false),
            ("a new period", 0, 1000, 14_050, false),
            ("later in that period", 0, 1000, 14_100, true),
            ("the backlog is gone", 0, 256, 14_110, false),
        ];
        for (step, tenant, requests, now, want) in steps {
            let is_slow = paces[tenant].is_slow(&calm, TenantId(tenant as u64), requests, Time(now));
            assert_eq!(is_slow, want, "{step}");
        }
    }
}
