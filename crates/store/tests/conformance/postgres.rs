//! What only PostgreSQL has: many nodes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sayso_store::{Batch, Error, Store};
use tokio::task::JoinSet;

use crate::place::*;

const CUT_CONNECTIONS: &str = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                               WHERE datname = current_database() AND pid <> pg_backend_pid()";

#[tokio::test]
async fn many_nodes_migrate_at_once() {
    let place = Place::postgres().await;
    let open = |url: String| async move { Store::open(&url).await?.holders().await };
    for holders in (0..6).map(|_| open(place.url.clone())).collect::<JoinSet<_>>().join_all().await {
        assert_eq!(holders.unwrap().len(), 256);
    }
}

#[tokio::test]
async fn a_failed_connection_is_named_without_its_password() {
    let place = Place::postgres().await;
    let server = place.url.rsplit_once('@').unwrap().1;
    let error = Store::open(&format!("postgres://nobody:hunter2@{server}")).await.unwrap_err();
    let message = format!("{error} {error:?}");
    assert!(message.contains("cannot connect") && !message.contains("hunter2"), "{message}");
}

#[tokio::test]
async fn commits_are_synchronous_whatever_the_url_says() {
    let mut place = Place::postgres().await;
    place.url += "?options=-c%20synchronous_commit%3Doff";
    let (_store, lease) = place.acme().await;
    let check = "ALTER TABLE journal ADD CHECK (current_setting('synchronous_commit') = 'on'
                 AND current_setting('idle_in_transaction_session_timeout') = '2s')";
    place.execute(check).await;
    assert_eq!(commit(&lease, ACME, batch(1..=1)).await, Ok(()));
}

#[tokio::test]
async fn a_deposed_holder_finds_out_at_any_write_or_empty_batch() {
    let place = Place::postgres().await;
    let ((store, _), successor) = (place.acme().await, place.open().await);
    let other = tenant(&store, STRANGER, "stranger").await;
    for (seq, case) in (1..).zip(["empty batch", "fold", "erase", "delete"]) {
        let stale = take(&store, ACME).await;
        commit(&stale, ACME, batch(seq..=seq)).await.unwrap();
        commit(&other, STRANGER, batch(seq..=seq)).await.unwrap();
        if seq > 2 {
            store.fold().await.unwrap();
        }
        let lease = take(&successor, ACME).await;
        let outcome = match case {
            "empty batch" => commit(&stale, ACME, Batch::default()).await,
            "fold" => store.fold().await.and(stale.load(ACME).await.map(drop)),
            "erase" => stale.erase(ACME, &[1]).await.map(drop),
            _ => stale.delete_tenant(ACME).await,
        };
        assert_eq!((outcome, stale.is_alive()), (Err(Error::Fenced(ACME.shard())), false), "{case}");
        assert_holds(&lease, ACME, seq).await;
        assert_holds(&other, STRANGER, seq).await;
    }
}

#[tokio::test]
async fn nodes_that_fight_over_a_shard_lose_nothing_acknowledged() {
    let place = Place::postgres().await;
    let (store, _) = place.acme().await;
    let acknowledged = Arc::new(Mutex::new(Vec::new()));
    let mut nodes = JoinSet::new();
    for node in 0..3 {
        let (store, acknowledged) = (place.open().await, acknowledged.clone());
        nodes.spawn(async move {
            for round in 0..40 {
                tokio::time::sleep(Duration::from_millis((7 * node + 11 * round) % 40)).await;
                let lease = take(&store, ACME).await;
                let Ok(Some(loaded)) = lease.load(ACME).await else { continue };
                for seq in loaded.last_seq + 1..loaded.last_seq + 20 {
                    let mut written = batch(seq..=seq);
                    written.entries[0].0.leaf = format!("epoch {}", lease.epoch()).into();
                    if commit(&lease, ACME, written.clone()).await.is_err() {
                        break;
                    }
                    acknowledged.lock().unwrap().push(written.entries.remove(0).0);
                    if seq % 5 == 0 {
                        store.fold().await.unwrap();
                    }
                }
            }
        });
    }
    nodes.join_all().await;
    let lease = take(&store, ACME).await;
    assert_eq!(lease.epoch(), 122, "every take got an epoch of its own");
    let log = log(&lease, ACME).await;
    assert!(log.len() >= 19 && log.iter().map(|entry| entry.seq).eq(1..=log.len() as u64));
    for entry in acknowledged.lock().unwrap().iter() {
        assert_eq!(log.get(entry.seq as usize - 1), Some(entry));
    }
}

#[tokio::test]
async fn service_returns_after_the_connections_are_cut() {
    let place = Place::postgres().await;
    let (store, lease) = place.acme().await;
    commit(&lease, ACME, batch(1..=1)).await.unwrap();
    place.execute(CUT_CONNECTIONS).await;
    // A connection that has rested is tested first, so this commit may also succeed.
    let last = if commit(&lease, ACME, batch(2..=2)).await.is_ok() { 2 } else { 1 };
    assert_eq!(lease.is_alive(), last == 2);
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_holds(&take(&store, ACME).await, ACME, last).await;
}

#[tokio::test]
async fn a_sole_node_and_any_other_keep_each_other_out() {
    let place = Place::postgres().await;
    let (a, b) = (place.open().await, place.open().await);
    let sole = a.sole_node().await.unwrap();
    let refusals = tokio::join!(b.sole_node(), b.shared_node());
    assert!(matches!(refusals, (Err(Error::InUse(_)), Err(Error::InUse(_)))));
    drop(sole);

    let shared = (a.shared_node().await.unwrap(), b.shared_node().await.unwrap());
    assert!(matches!(a.sole_node().await, Err(Error::InUse(_))));
    drop(shared);

    let first = a.sole_node().await.unwrap();
    place.execute(CUT_CONNECTIONS).await;
    // Either the second gets in before the first is back, and the first hears of it, or it is refused.
    match b.sole_node().await {
        Ok(_second) => assert!(matches!(first.lost().await, Error::InUse(_))),
        Err(refusal) => assert!(matches!(refusal, Error::InUse(_))),
    }
}
