//! A node among others: it holds the shards whose Redis locks it has, for as long as PostgreSQL agrees.
//!
//! Three loops run apart, so that neither a slow database nor a slow takeover costs the node its locks:
//! one looks at PostgreSQL's holders, one renews the locks, and one takes and releases shards to match.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::uri::Authority;
use sayso_store::{Lease, SHARDS, Shard};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::locks::{Claim, LOCK_LIFE, Locks, Round};
use super::router::{Holder, Router};
use crate::Error;
use crate::node::{Node, lock};

/// How often the locks are renewed and the holders read.
pub const TICK: Duration = Duration::from_millis(200);
/// The same, while somebody is waiting for a shard.
const TICK_MIN: Duration = Duration::from_millis(20);
/// A look that takes this long is started again, on another connection.
const LOOK_MAX: Duration = Duration::from_secs(5);
/// How long a stopping node tries to release its shards, and then waits for others to take them.
const HAND_OVER_MAX: Duration = Duration::from_secs(4);
/// The setting that tells this installation's Redis keys and nodes from another's.
const INSTALLATION: &str = "installation";

pub struct Shared {
    member: Arc<Member>,
    /// Stopped on drop.
    _loops: JoinSet<()>,
}

struct Member {
    node: Arc<Node>,
    router: Arc<Router>,
    /// `None` while Redis does not answer.
    round: watch::Sender<Option<Arc<Round>>>,
    round_wanted: Notify,
    is_leaving: AtomicBool,
    /// It has had its share since it started.
    has_joined: AtomicBool,
    /// Why the last attempt to take shards failed.
    failure: Mutex<Option<String>>,
}

impl Shared {
    pub async fn start(node: &Arc<Node>, redis: &str, listening: SocketAddr) -> Result<Shared, Error> {
        let address = advertised(node.settings.advertise.as_deref(), listening)?;
        let installation = node.store.set_setting_once(INSTALLATION, &rand::random::<[u8; 8]>()).await?;
        let installation = hex::encode(installation);
        let mut locks = Locks::new(node, redis, &installation, &address)?;
        claim_address(&mut locks, &address).await?;
        let member = Arc::new(Member {
            node: node.clone(),
            router: Arc::new(Router::new(node.clone(), &installation, address)),
            round: watch::Sender::new(None),
            round_wanted: Notify::new(),
            is_leaving: AtomicBool::new(false),
            has_joined: AtomicBool::new(false),
            failure: Mutex::default(),
        });
        member.look().await?;
        let mut loops = JoinSet::new();
        loops.spawn(member.clone().keep_looking());
        loops.spawn(member.clone().keep_locks(locks));
        loops.spawn(member.clone().keep_moving());
        Ok(Shared { member, _loops: loops })
    }

    pub fn router(&self) -> Arc<Router> {
        self.member.router.clone()
    }

    /// Why the node cannot serve. Neither Redis nor another node counts: every node would say the same.
    pub fn health(&self) -> Result<(), String> {
        if !self.member.router.sees_database() {
            return Err("PostgreSQL does not answer".to_owned());
        }
        if !self.member.has_joined.load(Relaxed) {
            return Err("this node does not have its shards yet".to_owned());
        }
        lock(&self.member.failure).clone().map_or(Ok(()), Err)
    }

    pub async fn hand_over(&self) {
        let Member { router, round, round_wanted, is_leaving, .. } = &*self.member;
        let left_at = Instant::now();
        is_leaving.store(true, Relaxed);
        round_wanted.notify_one();
        let is_unlocked =
            |round: &Round| round.asked_at > left_at && !(0..SHARDS).any(|shard| round.is_mine(shard));
        until(|| self.member.leases().is_empty() && round.borrow().as_deref().is_none_or(is_unlocked)).await;

        let has_heirs = || round.borrow().as_ref().is_some_and(|round| !round.others.is_empty());
        until(|| {
            router.look_wanted.notify_one();
            !has_heirs()
                || !router.sees_database()
                || router.holders().iter().all(|holder| matches!(holder, Holder::Other(_)))
        })
        .await;
        if has_heirs() {
            // The others stop forwarding to this node at their next look.
            sleep(TICK).await;
        }
        router.stop_waiting();
    }
}

async fn until(is_done: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_done() && started.elapsed() < HAND_OVER_MAX {
        sleep(TICK_MIN).await;
    }
}

/// The `HOST:PORT` at which the other nodes reach this one.
fn advertised(given: Option<&str>, listening: SocketAddr) -> Result<String, Error> {
    let address = given.map_or_else(|| listening.to_string(), |given| given.trim().to_ascii_lowercase());
    let is_reachable = address.parse::<Authority>().is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        let is_unspecified = host.is_empty() || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified());
        !is_unspecified && !address.contains('@') && authority.port_u16().is_some_and(|port| port != 0)
    });
    if !is_reachable {
        return Err(Error::Setting(format!(
            "--advertise: the other nodes cannot reach this one at {address}; give its own address, as HOST:PORT"
        )));
    }
    Ok(address)
}

/// Makes sure that Redis works, and waits out a killed node that had the same address.
async fn claim_address(locks: &mut Locks, address: &str) -> Result<(), Error> {
    let started = Instant::now();
    loop {
        let round = locks.round(false, &[Claim::Taken; SHARDS as usize]).await.map_err(|error| {
            Error::Setting(format!("--redis: cannot use Redis at {}: {error}", locks.place()))
        })?;
        if !round.others.iter().any(|other| other == address) {
            return Ok(());
        }
        if round.asked_at - started > 2 * LOCK_LIFE {
            return Err(Error::Setting(format!(
                "--advertise: another node is already at {address}; give each node its own address"
            )));
        }
        sleep(TICK_MIN).await;
    }
}

/// Waits for a tick, or less if somebody asks.
async fn tick(wanted: &Notify) {
    sleep(TICK_MIN).await;
    _ = timeout(TICK - TICK_MIN, wanted.notified()).await;
}

impl Member {
    fn leases(&self) -> Vec<Lease> {
        (0..SHARDS).filter_map(|shard| self.node.lease(shard)).collect()
    }

    async fn look(&self) -> sayso_store::Result<()> {
        let holders = self.node.store.holders().await?;
        for (shard, epoch, _) in &holders {
            self.node.lease(*shard).inspect(|lease| lease.end_if_before(*epoch));
        }
        if holders.iter().any(|(_, _, address)| address.is_none()) {
            self.round_wanted.notify_one();
        }
        self.router.learn(holders.into_iter().map(|(_, _, address)| address));
        Ok(())
    }

    async fn keep_looking(self: Arc<Self>) {
        let looking = async {
            loop {
                tick(&self.router.look_wanted).await;
                if let Ok(Err(error)) = timeout(LOOK_MAX, self.look()).await {
                    tracing::debug!("cannot read the shards' holders: {error}");
                }
            }
        };
        // With no lease the node's callers move on, and its locks go at the next round.
        let giving_up = async {
            loop {
                sleep(TICK / 2).await;
                if !self.router.sees_database() {
                    self.leases().iter().for_each(Lease::abandon);
                }
            }
        };
        tokio::join!(looking, giving_up);
    }

    async fn keep_locks(self: Arc<Self>, mut locks: Locks) {
        let mut was_answering = true;
        loop {
            let claim = |(shard, holder): (Shard, &Holder)| match holder {
                _ if self.node.lease(shard).is_some() => Claim::Served,
                Holder::This => Claim::Own,
                Holder::Nobody => Claim::Free,
                Holder::Other(_) => Claim::Taken,
            };
            let claims: Vec<_> = (0..SHARDS).zip(self.router.holders().iter()).map(claim).collect();
            let wants_share = self.router.sees_database() && !self.is_leaving.load(Relaxed);
            let round = locks.round(wants_share, &claims).await;
            match (std::mem::replace(&mut was_answering, round.is_ok()), &round) {
                (true, Err(error)) => tracing::warn!("takeovers wait until Redis answers again: {error}"),
                (false, Ok(_)) => tracing::info!("Redis answers again"),
                _ => {}
            }
            self.round.send_replace(round.ok().map(Arc::new));
            tick(&self.round_wanted).await;
        }
    }

    async fn keep_moving(self: Arc<Self>) {
        let mut rounds = self.round.subscribe();
        loop {
            let round = rounds.borrow_and_update().clone();
            let leases = self.leases();
            match round {
                _ if self.is_leaving.load(Relaxed) => self.release(leases).await,
                _ if !self.router.sees_database() => {}
                Some(round) if round.asked_at.elapsed() < LOCK_LIFE => self.follow(&round, leases).await,
                Some(_) => {}
                None => self.retake().await,
            }
            _ = rounds.changed().await;
        }
    }

    /// Holds the shards whose locks this node has, up to its share, and no others.
    async fn follow(&self, round: &Round, leases: Vec<Lease>) {
        let (mut kept, mut going): (Vec<_>, Vec<_>) =
            leases.into_iter().partition(|lease| round.is_mine(lease.shard()));
        going.extend(kept.split_off(kept.len().min(round.share)));
        let missing = (0..SHARDS).filter(|shard| round.is_mine(*shard) && self.node.lease(*shard).is_none());
        let missing: Vec<_> = missing.take(round.share - kept.len()).collect();
        self.hold(&missing, self.node.store.take(&missing, self.router.address())).await;
        self.release(going).await;
        if kept.len() == round.share {
            self.has_joined.store(true, Relaxed);
        }
    }

    /// With no Redis, takes again only the shards that PostgreSQL still lists as this node's.
    async fn retake(&self) {
        let holders = self.router.holders();
        let own = (0..SHARDS).zip(holders.iter()).filter(|(_, holder)| matches!(holder, Holder::This));
        let missing: Vec<_> =
            own.map(|(shard, _)| shard).filter(|shard| self.node.lease(*shard).is_none()).collect();
        self.hold(&missing, self.node.store.retake(&missing, self.router.address())).await;
    }

    async fn hold(&self, shards: &[Shard], taking: impl Future<Output = sayso_store::Result<Vec<Lease>>>) {
        let taken = if shards.is_empty() { Ok(Vec::new()) } else { taking.await };
        *lock(&self.failure) = taken.as_ref().err().map(|error| format!("cannot take shards: {error}"));
        if let Some(leases) = taken.ok().filter(|leases| !leases.is_empty()) {
            tracing::info!("took {} shards", leases.len());
            self.router.open(&leases);
            self.node.hold(leases);
            self.router.look_wanted.notify_one();
        }
    }

    /// Lets the requests in progress finish first. Later ones wait for the next holder.
    async fn release(&self, leases: Vec<Lease>) {
        if leases.is_empty() {
            return;
        }
        self.router.close(&leases).await;
        match self.node.store.release(&leases).await {
            Ok(()) => tracing::info!("released {} shards", leases.len()),
            Err(error) => tracing::warn!("left {} shards for others to recover: {error}", leases.len()),
        }
        self.round_wanted.notify_one();
        self.router.look_wanted.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_advertises_only_an_address_that_others_can_reach() {
        let cases = [
            (None, "127.0.0.1:7420", Some("127.0.0.1:7420")),
            (None, "0.0.0.0:7420", None),
            (None, "[::]:7420", None),
            (Some(" Sayso-0.Sayso:7420"), "0.0.0.0:7420", Some("sayso-0.sayso:7420")),
            (Some("[::1]:1"), "0.0.0.0:7420", Some("[::1]:1")),
            (Some("0.0.0.0:7420"), "127.0.0.1:7420", None),
            (Some("node"), "127.0.0.1:7420", None),
            (Some("node:0"), "127.0.0.1:7420", None),
            (Some(":7420"), "127.0.0.1:7420", None),
            (Some("http://node:7420"), "127.0.0.1:7420", None),
        ];
        for (given, listening, want) in cases {
            assert_eq!(advertised(given, listening.parse().unwrap()).ok().as_deref(), want, "{given:?}");
        }
    }
}
