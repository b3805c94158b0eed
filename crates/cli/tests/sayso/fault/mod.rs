//! Three nodes serve many tenants through every fault. Then what clients were told is compared with the logs.
//!
//! `SAYSO_FAULT_SEED` orders the faults and chooses their victims. Each happens once, and then they go
//! on in rounds until `SAYSO_FAULT_SECONDS` have passed.

mod checker;
mod faults;
mod load;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

use self::checker::{Case, Rule};
use self::faults::{FAULTS, Fault, Stage};
use self::load::{Company, POLICY};
use crate::cluster::Cluster;
use crate::cluster::services::own_services;
use crate::harness::*;

const TENANTS: usize = 24;

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().expect(variable))
}

async fn prepare(template: Server, seed: u64) -> (Stage, Vec<Company>) {
    let (postgres, redis) = own_services().await;
    let cluster = Cluster::on(&postgres.url(), &redis.url(), template, 3).await;
    let companies = join_all((0..TENANTS).map(async |index| {
        let tenant = cluster.nodes[index % 3].server.tenant(&format!("company-{index}"), POLICY).await;
        Company::new(&cluster, tenant, index, StdRng::seed_from_u64(seed + index as u64)).await
    }));
    let companies = companies.await;
    (Stage { cluster, postgres, redis }, companies)
}

/// Runs `script` under load, and then gathers each tenant's case within `patience`.
async fn under_load(
    companies: &[Company],
    script: impl Future<Output = ()>,
    patience: Duration,
) -> Vec<Case> {
    let cases = async {
        tokio::select! {
            _ = join_all(companies.iter().map(Company::work)) => unreachable!(),
            () = script => join_all(companies.iter().map(|company| company.case(patience))).await,
        }
    };
    tokio::select! {
        _ = join_all(companies.iter().map(Company::watch)) => unreachable!(),
        cases = cases => cases,
    }
}

/// Waits until every tenant has had one more card claimed.
async fn progress(companies: &[Company]) {
    let before: Vec<_> = companies.iter().map(Company::claims).collect();
    eventually("every tenant to get work done", async || {
        companies.iter().zip(&before).all(|(company, before)| company.claims() > *before).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn nothing_is_lost_or_done_twice_under_any_fault() {
    let (seed, length) =
        (number("SAYSO_FAULT_SEED", 1), Duration::from_secs(number("SAYSO_FAULT_SECONDS", 0)));
    let (mut stage, companies) = prepare(Server::new(), seed).await;
    let (mut random, mut outages, started) = (StdRng::seed_from_u64(seed), BTreeMap::new(), Instant::now());
    let script = async {
        progress(&companies).await;
        while outages.is_empty() || started.elapsed() < length {
            let mut faults = FAULTS;
            faults.shuffle(&mut random);
            for fault in faults {
                println!("{:.1?}: {fault:?}", started.elapsed());
                let outage = stage.suffer(fault, companies.choose(&mut random).unwrap()).await;
                outages.entry(fault).or_insert_with(Vec::new).push(outage);
                stage.cluster.settle().await;
                progress(&companies).await;
            }
        }
    };
    let cases = under_load(&companies, script, PATIENCE).await;

    println!("seed {seed}, {:.0?}", started.elapsed());
    for (fault, outages) in outages {
        println!(
            "{fault:?}: {} times, served again within {:.2?}",
            outages.len(),
            outages.iter().max().unwrap()
        );
    }
    let mut counts = BTreeMap::new();
    cases.iter().flat_map(Case::counts).for_each(|(what, count)| *counts.entry(what).or_insert(0) += count);
    println!("{counts:#?}");
    let findings: Vec<_> = cases.iter().flat_map(Case::findings).collect();
    assert!(findings.is_empty(), "{} findings: {:#?}", findings.len(), &findings[..findings.len().min(20)]);
    assert!(counts.values().all(|count| *count >= TENANTS), "too little work was done");
    cases.iter().max_by_key(|case| case.events.len()).unwrap().fails_each_rule_when_doctored();
}

/// A node that cannot reach Redis loses its locks and does not know it. Only the fence stops it writing.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can turn its fence off")]
async fn without_the_fence_the_checker_finds_lost_events() {
    let (mut stage, companies) = prepare(Server::new().variable("SAYSO_TEST_UNFENCED", "1"), 1).await;
    let script = async {
        progress(&companies).await;
        // Two writers may leave a tenant that can never be served again.
        _ = tokio::time::timeout(PATIENCE / 2, stage.suffer(Fault::CutFromRedis, &companies[0])).await;
    };
    let cases = under_load(&companies, script, Duration::from_secs(5)).await;
    let mut broken = BTreeMap::new();
    cases.iter().flat_map(Case::findings).for_each(|(rule, _)| *broken.entry(rule).or_insert(0) += 1);
    println!("{broken:?}");
    assert!(broken.contains_key(&Rule::NothingLost));
}
