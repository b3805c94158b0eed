//! A tenant between the core and the store: creating it, loading it, and sealing its events into the audit tree.

use bytes::Bytes;
use sayso_audit::{Needs, Signer, Tree};
use sayso_core::tenant::{Batch, Holder, KeyHash, RecordKey, Setup};
use sayso_core::time::Time;
use sayso_core::{Rejection, Tenant};
use sayso_store::{Change, Entry, Key, Lease, TenantId};

use crate::channels::ALWAYS_AWAKE;
use crate::log::{Log, node_change};
use crate::node::{Node, now};
use crate::secrets::Realm;
use crate::status::{Result, internal, of_core, of_store, rejected};
use crate::telemetry::metrics::metrics;

/// Sealed with the master key: the tenant's hashing key, its signing seed, and its name.
const SECRETS: Key = resident(0x70);
/// When to look next for events that are past the policy's retention.
const RETENTION_AT: Key = resident(0x71);

const fn resident(kind: u8) -> Key {
    let mut key = [0; 17];
    key[0] = kind;
    key
}

/// What never changes about a tenant.
pub struct Identity {
    pub name: String,
    pub signer: Signer,
}

/// What a tenant's writer holds.
pub struct Loaded {
    pub tenant: Tenant,
    tree: Tree,
    retention_at: Time,
    retention_moved: bool,
}

pub struct FirstKeys {
    pub owner: String,
    pub owner_key: String,
    pub platform_key: Option<String>,
}

/// Refuses what no tenant can be called.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if !(1..=63).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err(rejected(
            Rejection::Invalid,
            "a tenant's name is 1 to 63 letters, digits, `-`, `_` or `.`",
        ));
    }
    Ok(())
}

/// Creates a tenant, from any node. `None` if the name is taken.
pub async fn create(
    node: &Node,
    name: &str,
    policy: Option<&str>,
    platform: bool,
) -> Result<Option<FirstKeys>> {
    check_name(name)?;
    let id = TenantId(rand::random::<u64>() >> 1);
    let (hash_key, signing_seed): ([u8; 32], [u8; 32]) = rand::random();
    let setup = Setup { hash_key, seed: rand::random(), limits: node.limits };
    let size = policy.map_or(0, str::len);
    let mut tenant =
        crate::writer::apart_if_large(size, || Tenant::create(setup, policy, now())).map_err(of_core)?;
    let owner = tenant.first_owner().cloned().unwrap_or_default();
    let mut new_key = |holder| {
        let key = Realm::Tenant(id).new_key();
        tenant.create_key(None, holder, KeyHash::of(&key)).map(|_| key).map_err(of_core)
    };
    let owner_key = new_key(Holder::Person(owner.clone()))?;
    let platform_key = platform.then(|| new_key(Holder::Platform)).transpose()?;

    let batch = tenant.flush().map_err(of_core)?;
    let mut batch = Loaded { tenant, tree: Tree::default(), retention_at: Time(0), retention_moved: false }
        .seal(batch)?;
    let secrets = node.master_key.seal(id, &[&hash_key, &signing_seed, name.as_bytes()].concat());
    let secrets = secrets.ok_or_else(|| internal("a tenant's secrets cannot be sealed"))?;
    batch.changes.push(Change { key: SECRETS, value: Some(secrets.into()), expires_at: None });
    let created = node.store.create_tenant(id, name, batch).await.map_err(of_store)?;
    Ok(created.then(|| FirstKeys { owner: owner.into(), owner_key, platform_key }))
}

/// `None` if there is no such tenant.
pub async fn load(node: &Node, lease: &Lease, id: TenantId) -> Result<Option<(Loaded, Identity)>> {
    if !node.bad_keys.has_tenant(&node.store, id).await? {
        return Ok(None);
    }
    let Some(stored) = lease.load(id).await.map_err(of_store)? else { return Ok(None) };
    let record = |wanted: Key| stored.resident.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value);
    let secrets = record(SECRETS).and_then(|sealed| node.master_key.unseal(id, sealed)).unwrap_or_default();
    let parts =
        secrets.split_first_chunk().and_then(|(hash_key, rest)| Some((*hash_key, rest.split_first_chunk()?)));
    let (hash_key, (signing_seed, name)) =
        parts.ok_or_else(|| internal("a tenant's secrets do not open with the master key"))?;
    let name = String::from_utf8_lossy(name).into_owned();
    let signer = Signer::new(&format!("sayso/{name}"), *signing_seed).map_err(internal)?;
    let retention_at =
        record(RETENTION_AT).and_then(|at| at.first_chunk().copied()).map_or(0, i64::from_be_bytes);

    let size = stored.last_seq;
    let tree = Log { lease, tenant: id }.fetch(Needs::tree(size)).await?.tree(size).map_err(internal)?;
    let resident: Vec<(RecordKey, Bytes)> =
        stored.resident.into_iter().map(|(key, value)| (RecordKey(key), value)).collect();
    let setup = Setup { hash_key, seed: rand::random(), limits: node.limits };
    let bytes = resident.iter().map(|(_, value)| value.len()).sum();
    let tenant =
        crate::writer::apart_if_large(bytes, || Tenant::load(setup, size, Time(stored.last_at), &resident));
    let loaded = Loaded {
        tenant: tenant.map_err(of_core)?,
        tree,
        retention_at: Time(retention_at),
        retention_moved: false,
    };
    metrics().set_open_cards(id, loaded.tenant.open_count());
    Ok(Some((loaded, Identity { name, signer })))
}

impl Loaded {
    /// When the tenant next has something to do with no request.
    pub fn wake_at(&self) -> Option<Time> {
        let retention = self.tenant.policy().retention.map(|_| self.retention_at);
        self.tenant.wake_at().into_iter().chain(retention).min()
    }

    /// Whether it is time to look for events past their retention. If so, the next time is set.
    pub fn retention_is_due(&mut self) -> bool {
        let now = self.tenant.now();
        let Some(retention) = self.tenant.policy().retention else { return false };
        let next = now + crate::erase::interval(retention);
        // A shorter retention does not wait for the time that a longer one set.
        let is_due = now >= self.retention_at || next < self.retention_at;
        if is_due {
            (self.retention_at, self.retention_moved) = (next, true);
        }
        is_due
    }

    /// Appends the batch's events to the tree, and gives all that the store must keep of it.
    pub fn seal(&mut self, batch: Batch) -> Result<sayso_store::Batch> {
        let change = |write: sayso_core::tenant::Write| Change {
            key: write.key.0,
            value: write.value.map(Bytes::from),
            expires_at: write.expires_at.map(|at| at.0),
        };
        let mut changes: Vec<Change> = batch.writes.into_iter().map(change).collect();
        if std::mem::take(&mut self.retention_moved) {
            let value = Some(Bytes::copy_from_slice(&self.retention_at.0.to_be_bytes()));
            changes.push(Change { key: RETENTION_AT, value, expires_at: None });
        }
        let mut entries = Vec::with_capacity(batch.events.len());
        for logged in batch.events {
            let mut event = Vec::with_capacity(448);
            serde_json::to_writer(&mut event, &logged.event).map_err(internal)?;
            let (leaf, detail) = sayso_audit::seal(event, logged.detail.as_deref(), rand::random());
            changes.extend(self.tree.append(&leaf).into_iter().map(node_change));
            let (seq, at) = (logged.event.seq, logged.event.at.0);
            entries
                .push((Entry { seq, at, leaf: leaf.into(), detail: detail.map(Bytes::from) }, logged.terms));
        }
        let wake_at =
            if self.tenant.channels().len() > 0 { Some(ALWAYS_AWAKE) } else { self.wake_at().map(|at| at.0) };
        Ok(sayso_store::Batch { entries, changes, wake_at })
    }
}
