//! The list of tenants: creating, finding, waking and deleting them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::fold::{Head, Rows};
use crate::memtable::{Unfolded, check_order};
use crate::sql::{Row, values};
use crate::store::{Node, now_ms};
use crate::{Batch, Error, Lease, Result, SEQ_MAX, Store, TenantId, TenantRow};

/// Each table that has a tenant's rows, with the rest of its key.
const TENANT_TABLES: [(&str, &str); 3] =
    [("records", "key"), ("log", "last_seq"), ("terms", "term, last_seq")];

impl Store {
    /// Creates a tenant together with its first batch, from any node. Returns `false`, having changed
    /// nothing, if the name is taken.
    pub async fn create_tenant(&self, id: TenantId, name: &str, first: Batch) -> Result<bool> {
        if name.is_empty() || name.contains('\0') {
            return Err(Error::Invalid("a tenant's name cannot be empty or hold a NUL character".into()));
        }
        check_order(Some((0, i64::MIN)), &first)?;
        let (mut unfolded, mut rows) = (Unfolded::default(), Rows::default());
        unfolded.add(first);
        rows.add(id, Head::default(), &unfolded)?;

        let mut session = self.node().database.writer.session().await?;
        session.begin().await?;
        let insert =
            "INSERT INTO tenants VALUES ($1, $2, $3, 0, 0, NULL, $4) ON CONFLICT DO NOTHING RETURNING id";
        let created = !session.query(insert, values![id, name, now_ms(), Vec::new()]).await?.is_empty();
        if created {
            rows.write(&mut session).await?;
        }
        session.commit().await?;
        if !created && self.tenant(name).await?.is_none() {
            return Err(Error::Invalid(format!("the tenant id {} is taken; draw another", id.0)));
        }
        Ok(created)
    }

    pub async fn tenant(&self, name: &str) -> Result<Option<TenantRow>> {
        if name.contains('\0') {
            return Ok(None);
        }
        let select = "SELECT id, name, created_at FROM tenants WHERE name = $1";
        self.node().database.reader.first(select, values![name]).await?.as_ref().map(tenant_row).transpose()
    }

    /// Those of `ids` that have a row, in one query.
    pub async fn known_tenants(&self, ids: impl IntoIterator<Item = TenantId>) -> Result<HashSet<TenantId>> {
        let select = "WITH v(id) AS ({rows}) SELECT t.id FROM v CROSS JOIN tenants t WHERE t.id {=v.id}";
        let ids = ids.into_iter().map(|id| values![id]).collect();
        let rows = self.node().database.reader.bulk(select, ids).await?;
        rows.iter().map(|row| Ok(TenantId(row.number(0)?))).collect()
    }

    /// The tenants whose names sort after `after_name`, by their bytes. `""` starts at the first.
    pub async fn tenants(&self, after_name: &str, limit: usize) -> Result<Vec<TenantRow>> {
        // PostgreSQL's text cannot hold a NUL, and no name sorts between the two.
        let after = after_name.split('\0').next().unwrap_or_default();
        let select = "SELECT id, name, created_at FROM tenants WHERE name > $1 ORDER BY name LIMIT $2";
        let rows =
            self.node().database.reader.query(select, values![after, (limit as u64).min(SEQ_MAX)]).await?;
        rows.iter().map(tenant_row).collect()
    }

    /// The tenants of shards held here whose `wake_at` is `now` or earlier, in order of id.
    pub async fn due(&self, now: i64) -> Result<Vec<TenantId>> {
        self.waking(i64::MIN, now).await
    }

    /// The same, for a `wake_at` from `first` to `now`.
    pub async fn waking(&self, first: i64, now: i64) -> Result<Vec<TenantId>> {
        let holdings = self.node().holdings();
        let mut timers = HashMap::default();
        for holding in &holdings {
            holding.timers(|tenant, wake_at| _ = timers.insert(tenant, wake_at));
        }
        let select = "SELECT id FROM tenants WHERE wake_at >= $1 AND wake_at <= $2";
        for row in self.node().database.reader.query(select, values![first, now]).await? {
            timers.entry(TenantId(row.number(0)?)).or_insert(Some(now));
        }
        let held: HashSet<_> = holdings.iter().map(|holding| holding.shard).collect();
        timers.retain(|tenant, wake_at| {
            wake_at.is_some_and(|at| (first..=now).contains(&at)) && held.contains(&tenant.shard())
        });
        let mut due: Vec<_> = timers.into_keys().collect();
        due.sort_unstable();
        Ok(due)
    }
}

fn tenant_row(row: &Row) -> Result<TenantRow> {
    Ok(TenantRow { id: TenantId(row.number(0)?), name: row.get(1)?, created_at: row.get(2)? })
}

impl Lease {
    /// Deletes a tenant and all that it stored. It ceases to exist, and its name is free, in one step;
    /// if removing its rows is then interrupted, a sweep finishes that. Later batches are discarded.
    pub async fn delete_tenant(&self, tenant: TenantId) -> Result<()> {
        self.holding.admit(tenant)?;
        let holding = self.holding.clone();
        let forget = |node: Arc<Node>| async move {
            node.fold(std::slice::from_ref(&holding)).await?;
            let mut session = node.begin_as(&holding).await?;
            session
                .query("UPDATE tenants SET name = NULL, wake_at = NULL WHERE id = $1", values![tenant])
                .await?;
            session.commit().await
        };
        self.node().in_turn(forget).await?;
        self.node().purge(tenant).await
    }
}

impl Node {
    pub async fn purge_deleted(&self) -> Result<()> {
        for row in self.database.reader.query("SELECT id FROM tenants WHERE name IS NULL", []).await? {
            let tenant = TenantId(row.number(0)?);
            if self.holds(tenant.shard()) {
                self.purge(tenant).await?;
            }
        }
        Ok(())
    }

    /// Removes a deleted tenant's rows in short transactions, between which folds go on.
    async fn purge(&self, tenant: TenantId) -> Result<()> {
        let writer = &self.database.writer;
        for (table, key) in TENANT_TABLES {
            let page = format!("FROM {table} WHERE tenant = $1 ORDER BY {key} LIMIT");
            let any = format!("SELECT tenant {page} 1");
            let delete = format!(
                "DELETE FROM {table}
                 WHERE {{(tenant, {key}) IN (SELECT tenant, {key}|ctid = ANY(ARRAY(SELECT ctid}} {page} 1000){{|)}}"
            );
            while writer.first(&any, values![tenant]).await?.is_some() {
                writer.query(&delete, values![tenant]).await?;
            }
        }
        writer.query("DELETE FROM tenants WHERE id = $1 AND name IS NULL", values![tenant]).await.map(drop)
    }
}
