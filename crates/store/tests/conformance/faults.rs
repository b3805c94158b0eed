//! Commits, epochs, crashes and failing writes.

use std::sync::{Arc, Mutex};

use sayso_store::{Batch, Error, FORMAT_VERSION, SHARDS, Store, TenantId};

use crate::place::*;

crate::conformance!(
    answers_come_in_order_and_a_bad_batch_fails_alone,
    stale_epoch_commits_nothing,
    release_commits_and_folds_what_was_submitted,
    reopening_without_close_recovers_all_that_was_acknowledged,
    a_failed_write_kills_the_lease_and_service_returns,
    a_gap_in_the_journal_is_noticed,
    a_full_memtable_holds_writers_until_a_fold,
    newer_format_is_declined,
);

async fn answers_come_in_order_and_a_bad_batch_fails_alone(place: Place) {
    let (_store, lease) = place.acme().await;
    let mut backwards = batch(3..=3);
    backwards.entries[0].0.at = 19;
    let cases = [
        ("first", ACME, batch(1..=2), true),
        ("empty", ACME, Batch::default(), true),
        ("a gap", ACME, batch(4..=4), false),
        ("a repeat", ACME, batch(2..=2), false),
        ("time going back", ACME, backwards, false),
        ("another shard's tenant", STRANGER, batch(1..=1), false),
        ("next", ACME, batch(3..=3), true),
    ];
    let answers = Arc::new(Mutex::new(Vec::new()));
    for (case, tenant, batch, _) in cases.clone() {
        let answers = answers.clone();
        lease.submit(tenant, batch, move |outcome| answers.lock().unwrap().push((case, outcome.is_ok())));
    }
    commit(&lease, ACME, Batch::default()).await.unwrap();
    assert_eq!(*answers.lock().unwrap(), cases.map(|(case, _, _, accepted)| (case, accepted)));
    assert_holds(&lease, ACME, 3).await;
}

async fn stale_epoch_commits_nothing(place: Place) {
    let (store, stale) = place.acme().await;
    let other = tenant(&store, STRANGER, "stranger").await;
    commit(&stale, ACME, batch(1..=2)).await.unwrap();
    let successor = if store.is_sqlite() { store.clone() } else { place.open().await };
    let lease = take(&successor, ACME).await;
    assert_eq!(lease.epoch(), stale.epoch() + 1);

    let fenced = Error::Fenced(ACME.shard());
    let (late, beside) = (commit(&stale, ACME, batch(3..=3)), commit(&other, STRANGER, batch(1..=1)));
    assert_eq!((late.await, beside.await), (Err(fenced.clone()), Ok(())), "a fenced shard fails alone");
    stale.dead().await;
    assert_eq!(stale.get(ACME, &[key(1, 3)]).await, Err(fenced.clone()));
    assert_eq!(stale.erase(ACME, &[1]).await, Err(fenced.clone()));
    assert_eq!(stale.delete_tenant(ACME).await, Err(fenced));
    store.release(&[stale]).await.unwrap();
    assert_eq!(store.holders().await.unwrap()[1], (ACME.shard(), lease.epoch(), Some("here".into())));

    assert_holds(&take(&successor, ACME).await, ACME, 2).await;
    assert_holds(&other, STRANGER, 1).await;
}

async fn release_commits_and_folds_what_was_submitted(place: Place) {
    let store = place.open().await;
    let leases = store.take(&Vec::from_iter((0..SHARDS).rev()), "10.0.0.1:7420").await.unwrap();
    assert!(
        leases.iter().map(|lease| (lease.shard(), lease.epoch())).eq((0..SHARDS).map(|shard| (shard, 1)))
    );
    assert!(matches!(store.take(&[SHARDS], "").await, Err(Error::Invalid(_))));
    for id in 0..300 {
        store.create_tenant(TenantId(id), &id.to_string(), batch(1..=1)).await.unwrap();
    }
    let submit = |id| commit(&leases[usize::from(TenantId(id).shard())], TenantId(id), batch(2..=3));
    let waiting: Vec<_> = (0..300).map(submit).collect();
    store.release(&leases).await.unwrap();
    for outcome in waiting {
        outcome.await.unwrap();
    }
    assert_eq!(submit(5).await, Err(Error::Released(5)));
    assert_eq!((place.count("journal").await, place.count("tenants WHERE last_seq = 3").await), (0, 300));
    assert_eq!(store.holders().await, Ok((0..SHARDS).map(|shard| (shard, 1, None)).collect()));

    let lease = take(&store, TenantId(299)).await;
    assert_holds(&lease, TenantId(299), 3).await;
    store.clone().close().await.unwrap();
    assert!(commit(&lease, TenantId(299), batch(4..=4)).await.is_err());
    assert_eq!(store.tenant("1").await, Err(Error::Closed));
    assert_eq!(store.close().await, Ok(()));
}

async fn reopening_without_close_recovers_all_that_was_acknowledged(place: Place) {
    for life in 0..3 {
        let work = async move |store: Store| {
            store.create_tenant(ACME, "acme", Batch::default()).await.unwrap();
            let lease = take(&store, ACME).await;
            assert_holds(&lease, ACME, 20 * life).await;
            for seq in 20 * life + 1..=20 * life + 20 {
                commit(&lease, ACME, Batch { wake_at: Some(seq as i64), ..batch(seq..=seq) }).await.unwrap();
                if seq % 20 == 7 {
                    store.fold().await.unwrap();
                }
            }
        };
        place.crash_after(work).await;
    }
    let store = place.open().await;
    assert_holds(&take(&store, ACME).await, ACME, 60).await;
    assert_eq!((store.due(59).await, store.due(60).await), (Ok(vec![]), Ok(vec![ACME])));
    assert_eq!(place.count("journal").await, 0);
}

async fn a_failed_write_kills_the_lease_and_service_returns(place: Place) {
    let (store, mut lease) = place.acme().await;
    let no_room = Err(Error::Database("no room".into()));

    commit(&lease, ACME, batch(1..=1)).await.unwrap();
    place.refuse("INSERT", "journal").await;
    let (first, second) = (commit(&lease, ACME, batch(2..=2)), commit(&lease, ACME, batch(3..=3)));
    assert_eq!([first.await, second.await], [no_room.clone(), no_room.clone()]);
    place.mend("journal").await;
    assert_eq!(commit(&lease, ACME, batch(2..=2)).await, no_room, "a dead lease stays dead");
    lease = take(&store, ACME).await;
    assert_holds(&lease, ACME, 1).await;

    // A fold that fails before its commit, and one that fails after it and is replayed.
    for (seq, statement, table) in [(2, "INSERT", "log"), (3, "DELETE", "journal")] {
        place.refuse(statement, table).await;
        commit(&lease, ACME, batch(seq..=seq)).await.unwrap();
        // The background fold may have met the failure first.
        let _ = store.fold().await;
        assert_eq!(lease.load(ACME).await.map(drop), no_room, "{table}");
        assert_eq!(store.take(&[ACME.shard()], "").await.map(drop), no_room, "{table}");
        place.mend(table).await;
        lease = take(&store, ACME).await;
        assert_holds(&lease, ACME, seq).await;
        assert_eq!(place.count("journal").await, 0);
    }
}

async fn a_gap_in_the_journal_is_noticed(place: Place) {
    let (store, lease) = place.acme().await;
    place.refuse("INSERT", "log").await;
    commit(&lease, ACME, batch(1..=1)).await.unwrap();
    commit(&lease, ACME, batch(2..=2)).await.unwrap();
    place.execute("DELETE FROM journal WHERE position = 1").await;
    assert!(matches!(store.take(&[ACME.shard()], "").await, Err(Error::Damaged(_))));
}

async fn a_full_memtable_holds_writers_until_a_fold(place: Place) {
    let (_store, lease) = place.acme().await;
    let large = bytes::Bytes::from_iter((0..9 << 20).map(|n: u32| (n.wrapping_mul(n) >> 13) as u8));
    let mut written = batch(1..=3);
    written.entries[1].0.detail = Some(large.clone());
    written.changes = (0..10).map(|n| put(key(0x80, n), large.clone())).collect();
    let committed = commit(&lease, ACME, written.clone());
    tokio::select! {
        biased;
        () = lease.room() => panic!("99 MiB leave no room"),
        () = async {} => {}
    }
    lease.room().await;
    committed.await.unwrap();
    assert_eq!(place.count("records").await, 10);
    assert!(lease.get(ACME, &[key(0x80, 6)]).await == Ok(vec![Some(large)]));
    assert_eq!(lease.entries(ACME, 1..=3, 1 << 20).await, Ok(vec![entry(1)]));
    assert!(lease.entries(ACME, 2..=3, 1 << 20).await == Ok(vec![written.entries[1].0.clone()]));
}

async fn newer_format_is_declined(place: Place) {
    place.open().await.close().await.unwrap();
    assert_eq!(place.count(&format!("format WHERE version = {FORMAT_VERSION}")).await, 1);
    place.execute("UPDATE format SET version = version + 1").await;
    assert_eq!(Store::open(&place.url).await.unwrap_err(), Error::NewerFormat(FORMAT_VERSION + 1));
}
