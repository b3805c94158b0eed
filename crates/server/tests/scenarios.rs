//! Every scenario passes through the real store, with its tenant loaded anew after each step.
//!
//! The PostgreSQL test needs a server: run it as `tests/services cargo test -p sayso-server`.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;

use sayso_core::scenario::{Host, run_file_on};
use sayso_core::tenant::{self, RecordKey, Setup};
use sayso_core::time::Time;
use sayso_core::{Error, Limits, Result, Tenant};
use sayso_store::{Batch, Change, Entry, Lease, Store, TenantId};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

struct Stored<'a> {
    runtime: &'a Runtime,
    store: &'a Store,
    lease: Lease,
    id: TenantId,
    tenant: Tenant,
    steps: u64,
}

impl<'a> Stored<'a> {
    fn create(runtime: &'a Runtime, store: &'a Store, id: TenantId, policy: &str, now: Time) -> Result<Self> {
        let mut tenant = Tenant::create(setup(), Some(policy), now)?;
        let first = stored(tenant.flush()?);
        assert!(runtime.block_on(store.create_tenant(id, &id.0.to_string(), first)).unwrap());
        Ok(Stored { runtime, store, lease: take(runtime, store, id), id, tenant, steps: id.0 })
    }

    fn supplying<T>(&mut self, mut step: impl FnMut(&mut Tenant) -> Result<T>) -> Result<T> {
        loop {
            let keys: Vec<_> = match step(&mut self.tenant) {
                Err(Error::Missing(keys)) => keys.into_iter().map(|key| key.0).collect(),
                result => return result,
            };
            let values = self.runtime.block_on(self.lease.get(self.id, &keys)).unwrap();
            for (key, value) in keys.into_iter().zip(values) {
                self.tenant.supply(RecordKey(key), value.map(Vec::from));
            }
        }
    }
}

impl Host for Stored<'_> {
    fn handle<T>(&mut self, now: Time, mut command: impl FnMut(&mut Tenant) -> Result<T>) -> Result<T> {
        let result = self.supplying(|tenant| tenant.handle(now, &mut command));
        let batch = stored(self.supplying(Tenant::flush)?);
        if !batch.is_empty() {
            let (done, committed) = oneshot::channel();
            self.lease.submit(self.id, batch, |result| _ = done.send(result));
            self.runtime.block_on(committed).unwrap().unwrap();
        }
        result
    }

    /// Loads from the memtable, from the journal as after a crash, or from the tables alone.
    fn after_step(&mut self) -> Result<()> {
        self.steps += 1;
        match self.steps % 5 {
            1 => self.lease = take(self.runtime, self.store, self.id),
            3 => {
                self.runtime.block_on(self.store.release(std::slice::from_ref(&self.lease))).unwrap();
                self.lease = take(self.runtime, self.store, self.id);
            }
            _ => {}
        }
        let loaded = self.runtime.block_on(self.lease.load(self.id)).unwrap().unwrap();
        let resident: Vec<_> =
            loaded.resident.into_iter().map(|(key, value)| (RecordKey(key), value)).collect();
        self.tenant = Tenant::load(setup(), loaded.last_seq, Time(loaded.last_at), &resident)?;
        Ok(())
    }
}

fn setup() -> Setup {
    Setup { hash_key: [7; 32], seed: rand::random(), limits: Limits::default() }
}

fn take(runtime: &Runtime, store: &Store, id: TenantId) -> Lease {
    runtime.block_on(store.take(&[id.shard()], "test")).unwrap().remove(0)
}

fn stored(batch: tenant::Batch) -> Batch {
    let entry = |tenant::Logged { event, detail, terms, .. }| {
        let leaf = serde_json::to_vec(&event).unwrap().into();
        (Entry { seq: event.seq, at: event.at.0, leaf, detail: detail.map(Into::into) }, terms)
    };
    // The scenarios' clock is not the store's, whose sweep would drop what they still need.
    let change = |tenant::Write { key, value, .. }| Change {
        key: key.0,
        value: value.map(Into::into),
        expires_at: None,
    };
    Batch {
        entries: batch.events.into_iter().map(entry).collect(),
        changes: batch.writes.into_iter().map(change).collect(),
        wake_at: batch.wake_at.map(|at| at.0),
    }
}

fn all_pass(runtime: &Runtime, url: &str) {
    let store = runtime.block_on(Store::open(url)).unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/scenarios");
    let read = |name: &str| fs::read_to_string(folder.join(name)).map_err(|error| error.to_string());
    let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let (mut tenants, mut failures) = (0, Vec::new());
    for name in names.filter(|name| name.ends_with(".test.yaml")) {
        let outcomes = run_file_on(&read(&name).unwrap(), &read, |policy, now| {
            tenants += 1;
            Stored::create(runtime, &store, TenantId(tenants), policy, now)
        });
        for outcome in outcomes.unwrap() {
            failures.extend(outcome.failure.map(|problem| format!("{name}: {}: {problem}", outcome.name)));
        }
    }
    runtime.block_on(store.close()).unwrap();
    assert!(failures.is_empty() && tenants > 0, "of {tenants}, these failed:\n{}", failures.join("\n"));
}

#[test]
fn all_pass_on_sqlite() {
    let directory = tempfile::tempdir().unwrap();
    all_pass(&Runtime::new().unwrap(), &format!("sqlite://{}/sayso.db", directory.path().display()));
}

#[test]
fn all_pass_on_postgres() {
    let server = std::env::var("SAYSO_TEST_POSTGRES")
        .expect("SAYSO_TEST_POSTGRES is not set; run this as `tests/services cargo test ...`");
    let (runtime, name) = (Runtime::new().unwrap(), format!("scenarios_{:016x}", rand::random::<u64>()));
    runtime.block_on(async {
        let mut connection = PgConnection::connect(&server).await.unwrap();
        connection.execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await.unwrap();
    });
    all_pass(&runtime, &format!("{}/{name}", server.rsplit_once('/').unwrap().0));
}
