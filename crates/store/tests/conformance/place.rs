//! A fresh database for one test, and short ways to write to it.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use bytes::Bytes;
use sayso_store::{Batch, Change, Entry, Key, Lease, Query, Result, Store, TenantId};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, SqliteConnection};
use tempfile::TempDir;

/// `ACME` and `NEIGHBOUR` share a shard.
pub const ACME: TenantId = TenantId(0x7123_4567_89ab_cd01);
pub const NEIGHBOUR: TenantId = TenantId(0x101);
pub const STRANGER: TenantId = TenantId(0x202);

pub struct Place {
    pub url: String,
    /// `None` on PostgreSQL.
    pub directory: Option<TempDir>,
}

impl Place {
    pub fn sqlite() -> Place {
        let directory = tempfile::tempdir().unwrap();
        Place { url: format!("sqlite://{}/sayso.db", directory.path().display()), directory: Some(directory) }
    }

    pub async fn postgres() -> Place {
        let server = std::env::var("SAYSO_TEST_POSTGRES")
            .expect("SAYSO_TEST_POSTGRES is not set; run this as `tests/services cargo test ...`");
        let name = format!("store_{:016x}", rand::random::<u64>());
        let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        Place { url: server, directory: None }.execute(&format!("CREATE DATABASE {name}")).await;
        Place { url, directory: None }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.as_ref().unwrap().path().join(name)
    }

    pub async fn open(&self) -> Store {
        Store::open(&self.url).await.unwrap()
    }

    /// Opens the store, creates `ACME` and takes its shard.
    pub async fn acme(&self) -> (Store, Lease) {
        let store = self.open().await;
        let lease = tenant(&store, ACME, "acme").await;
        (store, lease)
    }

    pub async fn execute(&self, sql: &str) {
        let script = AssertSqlSafe(sql);
        if self.directory.is_none() {
            PgConnection::connect(&self.url).await.unwrap().execute(script).await.unwrap();
        } else {
            let mut connection = SqliteConnection::connect(&self.file_for(sql)).await.unwrap();
            connection.execute(script).await.unwrap();
            connection.close().await.unwrap();
        }
    }

    pub async fn count(&self, rows: &str) -> i64 {
        let sql = AssertSqlSafe(format!("SELECT count(*) FROM {rows}"));
        if self.directory.is_none() {
            let mut connection = PgConnection::connect(&self.url).await.unwrap();
            return sqlx::query_scalar(sql).fetch_one(&mut connection).await.unwrap();
        }
        let mut connection = SqliteConnection::connect(&self.file_for(rows)).await.unwrap();
        let count = sqlx::query_scalar(sql).fetch_one(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        count
    }

    fn file_for(&self, sql: &str) -> String {
        format!("{}{}", self.url, if sql.contains("journal") { ".commits" } else { "" })
    }

    /// Makes the database refuse every `INSERT` or `DELETE` on a table, until [`Place::mend`].
    pub async fn refuse(&self, statement: &str, table: &str) {
        let trigger = format!("CREATE TRIGGER refuse_{table} BEFORE {statement} ON {table}");
        self.execute(&match self.directory {
            Some(_) => format!("{trigger} BEGIN SELECT RAISE(ABORT, 'no room'); END"),
            None => format!(
                "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no room'; END $$;
                 {trigger} FOR EACH ROW EXECUTE FUNCTION refuse()"
            ),
        })
        .await;
    }

    pub async fn mend(&self, table: &str) {
        self.execute(&match self.directory {
            Some(_) => format!("DROP TRIGGER refuse_{table}"),
            None => "DROP FUNCTION refuse CASCADE".into(),
        })
        .await;
    }

    /// Does `work` on a runtime of its own, which then stops without closing the store.
    pub async fn crash_after(&self, work: impl AsyncFnOnce(Store) + Send + 'static) {
        let url = self.url.clone();
        let life = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async { work(Store::open(&url).await.unwrap()).await });
        };
        tokio::task::spawn_blocking(life).await.unwrap();
    }
}

pub async fn take(store: &Store, tenant: TenantId) -> Lease {
    store.take(&[tenant.shard()], "here").await.unwrap().remove(0)
}

/// Creates an empty tenant and takes its shard.
pub async fn tenant(store: &Store, id: TenantId, name: &str) -> Lease {
    assert!(store.create_tenant(id, name, Batch::default()).await.unwrap());
    take(store, id).await
}

/// Submits at once; the future is the outcome.
pub fn commit(lease: &Lease, tenant: TenantId, batch: Batch) -> impl Future<Output = Result<()>> + use<> {
    let (tell, outcome) = tokio::sync::oneshot::channel();
    lease.submit(tenant, batch, move |result| drop(tell.send(result)));
    async { outcome.await.unwrap() }
}

pub fn key(kind: u8, number: u64) -> Key {
    let mut key = [kind; 17];
    key[9..].copy_from_slice(&number.to_be_bytes());
    key
}

pub fn put(key: Key, value: impl Into<Bytes>) -> Change {
    Change { key, value: Some(value.into()), expires_at: None }
}

pub fn changes(changes: impl IntoIterator<Item = Change>) -> Batch {
    Batch { changes: changes.into_iter().collect(), ..Batch::default() }
}

pub fn entry(seq: u64) -> Entry {
    Entry {
        seq,
        at: 10 * seq as i64,
        leaf: format!("leaf {seq}").into(),
        detail: Some(format!("detail {seq}").into()),
    }
}

/// Entries with the term 7, each with a resident record.
pub fn batch(seqs: RangeInclusive<u64>) -> Batch {
    Batch {
        entries: seqs.clone().map(|seq| (entry(seq), vec![7])).collect(),
        ..changes(seqs.map(|seq| put(key(1, seq), seq.to_string())))
    }
}

pub async fn log(lease: &Lease, tenant: TenantId) -> Vec<Entry> {
    lease.entries(tenant, 0..=u64::MAX, usize::MAX).await.unwrap()
}

pub async fn having(lease: &Lease, tenant: TenantId, term: u64) -> Vec<u64> {
    let query = Query { all: vec![vec![term]], seqs: 0..=u64::MAX, newest_first: false, limit: usize::MAX };
    lease.search(tenant, query).await.unwrap()
}

/// Asserts that a tenant holds exactly what `batch(1..=last)` wrote.
pub async fn assert_holds(lease: &Lease, tenant: TenantId, last: u64) {
    assert_eq!(log(lease, tenant).await, Vec::from_iter((1..=last).map(entry)));
    assert_eq!(having(lease, tenant, 7).await, Vec::from_iter(1..=last));
    let loaded = lease.load(tenant).await.unwrap().unwrap();
    assert_eq!((loaded.last_seq, loaded.last_at), (last, 10 * last as i64));
    assert_eq!(loaded.resident, Vec::from_iter((1..=last).map(|seq| (key(1, seq), seq.to_string().into()))));
}
