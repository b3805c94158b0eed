//! What only SQLite has: files, their lock, backups and scrubbing.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sayso_store::{Change, Error, Store, backup};

use crate::place::*;

fn files(place: &Place) -> Vec<String> {
    let names =
        fs::read_dir(place.path("")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

async fn crashed() -> Place {
    let place = Place::sqlite();
    let work = async |store: Store| {
        commit(&tenant(&store, ACME, "acme").await, ACME, batch(1..=3)).await.unwrap();
    };
    place.crash_after(work).await;
    // Connections close on threads of their own, and the last removes its write-ahead log.
    for table in ["journal", "tenants"] {
        while files(&place)
            .iter()
            .any(|name| name.ends_with(if table == "journal" { "commits-wal" } else { "db-wal" }))
        {
            place.count(table).await;
        }
    }
    place
}

#[tokio::test]
async fn a_bad_location_is_named_without_its_password() {
    let place = Place::sqlite();
    fs::write(place.path("notes"), "not a database, though long enough to be taken for one ".repeat(9))
        .unwrap();
    let path = |name| place.path(name).display().to_string();
    let cases = [
        (String::new(), "is empty"),
        ("sqlite::memory:".into(), "nothing is durable"),
        (format!("sqlite:{}?mode=rwc", path("x")), "has options"),
        ("mysql://root:hunter2@localhost/x".into(), "unknown kind"),
        ("host=localhost password=hunter2".into(), "unknown kind"),
        ("postgres://root:hunter2@localhost:port/x".into(), "malformed"),
        (path("missing/x"), "missing/x: No such file"),
        (path(""), "not a file"),
        (path("notes"), "not a database"),
    ];
    for (location, want) in cases {
        let message = Store::open(&location).await.unwrap_err().to_string();
        assert!(message.contains(want) && !message.contains("hunter2"), "{location}: {message}");
    }
}

#[tokio::test]
async fn a_second_open_is_refused_by_any_path() {
    let place = Place::sqlite();
    let (store, lease) = place.acme().await;
    for name in files(&place) {
        assert_eq!(fs::metadata(place.path(&name)).unwrap().permissions().mode() & 0o777, 0o600, "{name}");
    }
    let refused = async |name| {
        let error = Store::open(place.path(name).to_str().unwrap()).await.unwrap_err();
        assert!(matches!(error, Error::InUse(_)), "{name}: {error}");
    };
    symlink(place.path("sayso.db"), place.path("soft")).unwrap();
    for name in ["sayso.db", "./sayso.db", "soft"] {
        refused(name).await;
    }
    fs::hard_link(place.path("sayso.db"), place.path("hard")).unwrap();
    refused("hard").await;
    fs::remove_file(place.path("hard")).unwrap();
    assert!(store.sole_node().await.is_ok() && store.shared_node().await.is_err());

    commit(&lease, ACME, batch(1..=1)).await.unwrap();
    store.close().await.unwrap();
    assert_holds(&take(&place.open().await, ACME).await, ACME, 1).await;
}

#[tokio::test]
async fn after_a_clean_close_the_main_file_alone_is_whole() {
    let (place, elsewhere) = (crashed().await, Place::sqlite());
    place.open().await.close().await.unwrap();
    assert_eq!(files(&place), ["sayso.db", "sayso.db.lock"]);
    fs::copy(place.path("sayso.db"), elsewhere.path("sayso.db")).unwrap();
    assert_holds(&take(&elsewhere.open().await, ACME).await, ACME, 3).await;
}

#[tokio::test]
async fn a_missing_or_foreign_journal_is_noticed() {
    let (place, other, fresh) = (crashed().await, crashed().await, Place::sqlite());
    let refusal = async |place: &Place| Store::open(&place.url).await.unwrap_err().to_string();
    let journal = place.path("sayso.db.commits");
    fs::rename(&journal, place.path("kept")).unwrap();
    assert!(refusal(&place).await.contains("is missing"));
    for beside in [&place, &fresh] {
        fs::copy(other.path("sayso.db.commits"), beside.path("sayso.db.commits")).unwrap();
        assert!(refusal(beside).await.contains("belongs to other data"));
    }
    fs::rename(place.path("kept"), &journal).unwrap();
    assert_holds(&take(&place.open().await, ACME).await, ACME, 3).await;
}

#[tokio::test]
async fn a_backup_of_a_busy_store_has_all_that_was_acknowledged() {
    let place = Place::sqlite();
    let (store, lease) = place.acme().await;
    commit(&lease, ACME, batch(1..=1)).await.unwrap();
    let acknowledged = AtomicU64::new(1);
    let writes = async {
        for seq in 2..u64::MAX {
            commit(&lease, ACME, batch(seq..=seq)).await.unwrap();
            acknowledged.store(seq, Relaxed);
            if seq % 7 == 0 {
                store.fold().await.unwrap();
            }
        }
    };
    let backups = async {
        for _ in 0..5 {
            let (copy, before) = (Place::sqlite(), acknowledged.load(Relaxed));
            let (from, to) = (place.url.clone(), copy.path("sayso.db"));
            tokio::spawn(async move { backup(from, &to).await }).await.unwrap().unwrap();
            assert_eq!(files(&copy), ["sayso.db"]);
            assert_eq!(fs::metadata(copy.path("sayso.db")).unwrap().permissions().mode() & 0o777, 0o600);
            let restored = take(&copy.open().await, ACME).await;
            let last_seq = restored.load(ACME).await.unwrap().unwrap().last_seq;
            assert!(last_seq >= before, "{last_seq} of {before}");
            assert_holds(&restored, ACME, last_seq).await;
        }
    };
    tokio::select! {
        () = writes => {}
        () = backups => {}
    }
    let refusal = async |from, to| backup(place.path(from), &place.path(to)).await.unwrap_err().to_string();
    assert!(refusal("sayso.db", "sayso.db").await.contains("already exists"));
    assert!(refusal("typo.db", "copy").await.contains("typo.db"));
}

#[tokio::test]
async fn scrub_leaves_no_trace_in_any_file() {
    let place = Place::sqlite();
    let (store, lease) = place.acme().await;
    // Nothing in these repeats, so compression leaves each as it is in its block.
    let secrets = ["Qz8#kV2!pW9$xL4&", "Hn5@tB7%mC1^rJ6*", "Fy3(dG0)sK_uE+aT"];
    let present = |secret: &str| {
        let holds = |name: &String| {
            let bytes = fs::read(place.path(name)).unwrap();
            bytes.windows(secret.len()).any(|window| window == secret.as_bytes())
        };
        // Closing a handle to a shared-memory file would drop SQLite's locks on it.
        files(&place).iter().filter(|name| !name.ends_with("-shm")).any(holds)
    };
    for round in 0..20 {
        let mut written = batch(50 * round + 1..=50 * round + 50);
        written.entries[9].0.detail = Some(secrets[0].into());
        written.changes.extend([put(key(2, round), secrets[1]), put(key(3, round), secrets[2].repeat(400))]);
        commit(&lease, ACME, written).await.unwrap();
        if round % 3 == 0 {
            store.fold().await.unwrap();
        }
    }
    assert_eq!(secrets.map(present), [true; 3]);

    assert_eq!(lease.erase(ACME, &Vec::from_iter((10..1000).step_by(50))).await, Ok(20));
    let deleted = |round| Change { key: key(3, round), value: None, expires_at: None };
    commit(&lease, ACME, changes((0..20).flat_map(|round| [put(key(2, round), "new"), deleted(round)])))
        .await
        .unwrap();
    lease.scrub().await.unwrap();
    assert_eq!(secrets.map(present), [false; 3]);
    commit(&lease, ACME, batch(1001..=1001)).await.unwrap();
    assert_eq!(log(&take(&store, ACME).await, ACME).await.len(), 1001);
}
