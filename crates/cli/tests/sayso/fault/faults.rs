//! The faults. Each waits for a sign that it really happened, and is then mended.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::Signal;
use sayso_client::proto::CreateTenantRequest;

use super::load::Company;
use crate::cluster::proxy::Reply;
use crate::cluster::services::{Postgres, Redis};
use crate::cluster::{Cluster, Node, shard};
use crate::harness::*;

/// Less than the ten minutes for which an allow can be repeated.
const SKEW_SECONDS: i64 = 180;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    KillInTransaction,
    Pause,
    PauseInTransaction,
    Drain,
    DropCommitReply,
    CutOff,
    CutFromRedis,
    SkewClock,
    FlushRedis,
    RestartRedis,
    RestartPostgres,
}

use Fault::*;

pub const FAULTS: [Fault; 12] = [
    Kill,
    KillInTransaction,
    Pause,
    PauseInTransaction,
    Drain,
    DropCommitReply,
    CutOff,
    CutFromRedis,
    SkewClock,
    FlushRedis,
    RestartRedis,
    RestartPostgres,
];

pub struct Stage {
    pub cluster: Cluster,
    pub postgres: Postgres,
    pub redis: Redis,
}

impl Stage {
    /// Brings a fault on the holder of this company, or on all. Returns how long the company then went unserved.
    pub async fn suffer(&mut self, fault: Fault, company: &Company) -> Duration {
        let Stage { cluster, postgres, redis } = self;
        let victim = cluster.holder(&company.tenant).await;
        let (node, other) = (&mut cluster.nodes[victim], (victim + 1) % 3);
        let served = async || {
            let started = Instant::now();
            company.be_served_by(other).await;
            started.elapsed()
        };
        match fault {
            Kill | KillInTransaction => {
                let caught = catch(node, fault == KillInTransaction).await;
                node.server.kill();
                drop(caught);
                let outage = served().await;
                cluster.settle_without(victim).await;
                cluster.nodes[victim].server.start().await;
                outage
            }
            Pause | PauseInTransaction => {
                const ENDED: &str = "idle-in-transaction timeout";
                let (ended, caught) =
                    (postgres.logged(ENDED), catch(node, fault == PauseInTransaction).await);
                node.server.process().signal(Signal::STOP);
                let outage = served().await;
                cluster.settle_without(victim).await;
                if let Some(caught) = caught {
                    assert!(postgres.logged(ENDED) > ended, "the node was not in a transaction");
                    caught.deliver();
                }
                cluster.nodes[victim].server.process().signal(Signal::CONT);
                outage
            }
            Drain => {
                let (output, outage) = tokio::join!(node.server.stop(), async {
                    tokio::time::sleep(Duration::from_millis(30)).await;
                    served().await
                });
                output.says(&["released"]);
                cluster.settle_without(victim).await;
                cluster.nodes[victim].server.start().await;
                outage
            }
            DropCommitReply => {
                let caught = node.to_postgres.catch(Reply::ToClaim).await;
                let before = cluster.shards().await;
                drop(caught);
                let outage = served().await;
                eventually("a new epoch", async || (cluster.shards().await != before).then_some(())).await;
                outage
            }
            CutOff | CutFromRedis => {
                let node = &cluster.nodes[victim];
                let links = [&node.to_redis, &node.to_postgres, &node.from_peers];
                let links = if fault == CutOff { &links[..] } else { &links[..1] };
                links.iter().for_each(|link| link.cut());
                let outage = served().await;
                cluster.settle_without(victim).await;
                if fault == CutFromRedis {
                    // Both would write, if the old holder still could.
                    for _ in 0..10 {
                        tokio::join!(company.be_served_by(victim), served());
                    }
                }
                links.iter().for_each(|link| link.mend());
                outage
            }
            SkewClock => {
                let offset = node.server.home().join("clock");
                std::fs::write(&offset, "+0").unwrap();
                node.server.stop().await;
                let mut serve = node.server.serve();
                serve.env("LD_PRELOAD", libfaketime()).env("FAKETIME_TIMESTAMP_FILE", &offset);
                serve.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
                node.server.start_with(&mut serve).await;
                cluster.settle().await;
                let mut outage = Duration::ZERO;
                for seconds in [SKEW_SECONDS, -SKEW_SECONDS] {
                    let draft = offset.with_extension("new");
                    std::fs::write(&draft, format!("{seconds:+}"))
                        .and(std::fs::rename(&draft, &offset))
                        .unwrap();
                    assert!((skew(&cluster.nodes[victim]).await - seconds).abs() < SKEW_SECONDS / 2);
                    outage = outage.max(served().await);
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
                cluster.nodes[victim].server.stop().await;
                cluster.nodes[victim].server.start().await;
                outage
            }
            FlushRedis => {
                redis.locked().await;
                assert_eq!(redis.ask(&["FLUSHALL"]).await, "OK\n");
                let outage = served().await;
                redis.locked().await;
                outage
            }
            RestartRedis => {
                let mut warnings = || node.server.process().output().stderr.matches("until Redis").count();
                let before = warnings();
                redis.kill();
                eventually("the node to miss Redis", async || (warnings() > before).then_some(())).await;
                // Longer than a lock lasts.
                tokio::time::sleep(Duration::from_millis(1500)).await;
                // A shard that was moving has no holder until Redis is back.
                let is_held = cluster.shards().await[shard(&company.tenant)].1.is_some();
                let outage = if is_held { served().await } else { Duration::ZERO };
                redis.start().await;
                redis.locked().await;
                outage
            }
            RestartPostgres => {
                postgres.crash();
                postgres.start().await;
                assert_eq!(postgres.logged("automatic recovery in progress"), 1);
                served().await
            }
        }
    }
}

async fn catch(node: &Node, in_transaction: bool) -> Option<crate::cluster::proxy::Caught> {
    if in_transaction { Some(node.to_postgres.catch(Reply::InTransaction).await) } else { None }
}

/// How many seconds a node's clock is ahead. It dates a new tenant by it.
async fn skew(node: &Node) -> i64 {
    let request =
        CreateTenantRequest { name: format!("clock-{:x}", rand::random::<u64>()), ..Default::default() };
    let created = node.server.operator().create_tenant(request).await.unwrap().tenant.unwrap();
    created.create_time.unwrap().seconds - SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

/// The library is in `lib`, or a folder of it, beside the program `faketime`.
fn libfaketime() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let programs = std::env::split_paths(&path).filter(|folder| folder.join("faketime").exists());
    let folders = programs.map(|folder| folder.join("../lib")).flat_map(|lib| {
        std::fs::read_dir(&lib).into_iter().flatten().flatten().map(|entry| entry.path()).chain([lib])
    });
    let found = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1")).find(|file| file.exists());
    found.expect("faketime is not installed; tests/run installs the tools")
}
