//! Tenants, settings, timers, expiry, and copying a whole installation.

use sayso_store::{Batch, Change, Error, TenantId};

use crate::place::*;

crate::conformance!(
    a_name_is_taken_once_and_names_page_by_their_bytes,
    the_first_value_of_a_setting_wins,
    timers_follow_the_last_batch_and_the_shard,
    tenants_are_walls_even_when_one_is_deleted,
    sweep_drops_only_what_has_expired,
    erasing_a_long_log_takes_every_detail_once,
    copy_moves_everything_to_the_other_database,
);

async fn a_name_is_taken_once_and_names_page_by_their_bytes(place: Place) {
    let store = place.open().await;
    let create = |id, name| store.create_tenant(TenantId(id), name, batch(1..=2));
    let (first, second) = tokio::join!(create(1, "b"), create(2, "b"));
    assert_ne!(first.unwrap(), second.unwrap());
    assert_eq!(place.count("records").await, 2, "the loser wrote nothing");
    for (id, name) in [(3, "é"), (4, "Z"), (5, "a'; --")] {
        assert_eq!(create(id, name).await, Ok(true));
    }
    for (id, name) in [(3, "same id"), (6, ""), (6, "a\0b")] {
        assert!(matches!(create(id, name).await, Err(Error::Invalid(_))), "{name:?}");
    }
    let pages: [(_, _, &[&str]); 4] =
        [("", 2, &["Z", "a'; --"]), ("a'; --", usize::MAX, &["b", "é"]), ("b\0", 9, &["é"]), ("é", 9, &[])];
    for (after, limit, want) in pages {
        let rows = store.tenants(after, limit).await.unwrap();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &row.name)), want, "after {after:?}");
    }
    assert_eq!(store.tenant("Z").await.unwrap().unwrap().id, TenantId(4));
    assert_eq!((store.tenant("z").await, store.tenant("\0").await), (Ok(None), Ok(None)));
    let lease = take(&store, TenantId(4)).await;
    assert_holds(&lease, TenantId(4), 2).await;
    assert_eq!(lease.load(TenantId(4 + 256)).await, Ok(None));
}

async fn the_first_value_of_a_setting_wins(place: Place) {
    let store = place.open().await;
    assert_eq!(store.setting("check").await, Ok(None));
    let (a, b) = tokio::join!(store.set_setting_once("check", b"a"), store.set_setting_once("check", b"b"));
    assert_eq!(a.unwrap(), b.unwrap());
    store.set_setting("check", b"").await.unwrap();
    assert_eq!(store.setting("check").await, Ok(Some("".into())));
}

async fn timers_follow_the_last_batch_and_the_shard(place: Place) {
    let (store, lease) = place.acme().await;
    let waking = |seq, wake_at| Batch { wake_at, ..batch(seq..=seq) };
    store.create_tenant(STRANGER, "not held here", waking(1, Some(1))).await.unwrap();
    let cases = [
        ("set", waking(1, Some(100)), true),
        ("an empty batch changes nothing", Batch::default(), true),
        ("moved", waking(2, Some(101)), false),
        ("moved back", waking(3, Some(5)), true),
        ("cleared", waking(4, None), false),
    ];
    for (case, batch, due) in cases {
        let want = Ok(Vec::from_iter(due.then_some(ACME)));
        commit(&lease, ACME, batch).await.unwrap();
        assert_eq!(store.due(100).await, want, "{case}");
        store.fold().await.unwrap();
        assert_eq!(store.due(100).await, want, "{case}, folded");
    }
    take(&store, STRANGER).await;
    assert_eq!(store.due(100).await, Ok(vec![STRANGER]));
}

async fn tenants_are_walls_even_when_one_is_deleted(place: Place) {
    let (store, _) = place.acme().await;
    let lease = tenant(&store, NEIGHBOUR, "neighbour").await;
    commit(&lease, ACME, batch(1..=5000)).await.unwrap();
    commit(&lease, NEIGHBOUR, batch(1..=2)).await.unwrap();
    store.fold().await.unwrap();
    assert_holds(&lease, ACME, 5000).await;
    let keys = Vec::from_iter((1..=5000).map(|n| key(1, n)));
    let (ours, theirs) = tokio::join!(lease.get(ACME, &keys), lease.get(NEIGHBOUR, &keys));
    assert_eq!(ours, Ok((1..=5000).map(|n| Some(n.to_string().into())).collect()));
    assert_eq!(theirs.unwrap().iter().flatten().count(), 2);
    assert!(matches!(lease.get(STRANGER, &keys).await, Err(Error::Invalid(_))));

    // The deletion is interrupted, and a sweep finishes it.
    commit(&lease, ACME, Batch { wake_at: Some(1), ..batch(5001..=5001) }).await.unwrap();
    place.refuse("DELETE", "log").await;
    assert!(lease.delete_tenant(ACME).await.is_err());
    assert_eq!((lease.load(ACME).await, store.tenant("acme").await), (Ok(None), Ok(None)));
    assert_eq!(store.due(1).await, Ok(vec![]));
    place.mend("log").await;
    commit(&lease, ACME, batch(5002..=5002)).await.unwrap();
    store.sweep().await.unwrap();
    store.fold().await.unwrap();
    for (rows, want) in [("tenants", 1), ("records", 2), ("log", 1), ("terms", 0)] {
        assert_eq!(place.count(rows).await, want, "{rows}");
    }
    assert_holds(&lease, NEIGHBOUR, 2).await;

    assert_eq!(store.create_tenant(STRANGER, "acme", Batch::default()).await, Ok(true));
    lease.delete_tenant(NEIGHBOUR).await.unwrap();
    assert_eq!((place.count("tenants").await, place.count("log").await), (1, 0));
}

async fn sweep_drops_only_what_has_expired(place: Place) {
    let (store, lease) = place.acme().await;
    let expiring = |n, expires_at| Change { expires_at, ..put(key(0x80, n), "v") };
    commit(&lease, ACME, changes((0..4500).map(|n| expiring(n, Some(1000))))).await.unwrap();
    store.fold().await.unwrap();
    commit(&lease, ACME, changes([expiring(0, None), expiring(1, Some(i64::MAX))])).await.unwrap();
    store.fold().await.unwrap();
    commit(&lease, ACME, changes([expiring(2, None)])).await.unwrap();
    store.sweep().await.unwrap();
    store.fold().await.unwrap();
    let found = lease.get(ACME, &[0, 1, 2, 3].map(|n| key(0x80, n))).await.unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(Option::is_some)), [true, true, true, false]);
    assert_eq!(place.count("records").await, 3);
}

async fn erasing_a_long_log_takes_every_detail_once(place: Place) {
    let (store, lease) = place.acme().await;
    let mut written = batch(1..=700);
    written.entries.iter_mut().for_each(|(entry, _)| entry.detail = Some(vec![0; 40_000].into()));
    commit(&lease, ACME, written).await.unwrap();
    assert_eq!(lease.erase(ACME, &Vec::from_iter((1..=700).step_by(2))).await, Ok(350));
    assert_eq!(lease.erase(ACME, &Vec::from_iter(1..=698)).await, Ok(349));
    assert_eq!(lease.erase(ACME, &Vec::from_iter(1..=699)).await, Ok(0));
    lease.scrub().await.unwrap();

    let log = log(&take(&store, ACME).await, ACME).await;
    assert!(log.iter().map(|found| &found.leaf).eq(&Vec::from_iter((1..=700).map(|seq| entry(seq).leaf))));
    assert_eq!(
        Vec::from_iter(log.iter().filter(|entry| entry.detail.is_some()).map(|entry| entry.seq)),
        [700]
    );
}

async fn copy_moves_everything_to_the_other_database(place: Place) {
    let (source, lease) = place.acme().await;
    source.set_setting("check", b"value").await.unwrap();
    source.create_tenant(STRANGER, "stranger", Batch { wake_at: Some(9), ..batch(1..=3) }).await.unwrap();
    commit(&lease, ACME, batch(1..=5000)).await.unwrap();
    source.fold().await.unwrap();
    commit(&lease, ACME, batch(5001..=5001)).await.unwrap();

    let other = if source.is_sqlite() { Place::postgres().await } else { Place::sqlite() };
    let target = other.open().await;
    other.refuse("INSERT", "terms").await;
    assert!(source.copy_to(&target, |_, _| ()).await.is_err());
    assert_eq!(other.count("tenants").await, 0, "a failed copy leaves the target empty");
    other.mend("terms").await;

    let mut progress = (0, 0);
    let rows = source.copy_to(&target, |done, total| progress = (done, total)).await.unwrap();
    assert_eq!(progress, (rows, rows));
    assert_eq!(target.tenants("", 9).await, source.tenants("", 9).await);
    assert_eq!(target.setting("check").await, Ok(Some("value".into())));
    assert_holds(&take(&target, STRANGER).await, STRANGER, 3).await;
    assert_eq!(target.due(9).await, Ok(vec![STRANGER]));
    commit(&take(&target, ACME).await, ACME, batch(5002..=5002)).await.unwrap();
    assert_holds(&take(&target, ACME).await, ACME, 5002).await;

    // From a task, as a command would.
    let again = tokio::spawn(async move { source.copy_to(&target, |_, _| ()).await });
    assert!(matches!(again.await.unwrap(), Err(Error::Invalid(_))), "the target is not empty");
}
