//! Copies a whole installation into an empty store, of either kind.

use std::sync::Arc;

use crate::sql::{Pool, Row, Session, Value, within};
use crate::{Error, Result, SHARDS, Store};

const PAGE_ROWS_MAX: usize = 4096;
const PAGE_BYTES: usize = 4 << 20;

type Read = fn(&Row, usize) -> Result<Value>;
const INT: Read = |row, column| row.get(column).map(Value::Int);
const BLOB: Read = |row, column| row.get(column).map(Value::Blob);
const TEXT: Read = |row, column| row.get(column).map(Value::Text);

struct Table {
    name: &'static str,
    /// How many of the first columns are the key. The last column is the large one.
    key_width: usize,
    columns: &'static [(&'static str, Read)],
}

#[rustfmt::skip]
const TABLES: [Table; 5] = [
    Table { name: "settings", key_width: 1, columns: &[("name", TEXT), ("value", BLOB)] },
    Table { name: "tenants", key_width: 1, columns: &[
        ("id", INT), ("name", TEXT), ("created_at", INT), ("last_seq", INT), ("last_at", INT), ("wake_at", INT),
        ("postings", BLOB),
    ] },
    Table { name: "records", key_width: 2, columns: &[
        ("tenant", INT), ("key", BLOB), ("expires_at", INT), ("value", BLOB),
    ] },
    Table { name: "log", key_width: 2, columns: &[
        ("tenant", INT), ("last_seq", INT), ("last_at", INT), ("details", INT), ("size", INT), ("block", BLOB),
    ] },
    Table { name: "terms", key_width: 3, columns: &[
        ("tenant", INT), ("term", INT), ("last_seq", INT), ("seqs", BLOB),
    ] },
];

impl Store {
    /// Copies every setting and tenant into `target`, which must have none, in one transaction and in
    /// bounded memory. `progress` hears the rows copied and their total, which is also returned.
    ///
    /// It takes every shard of this store, so no node may be serving it; if one is, the copy fails.
    pub async fn copy_to(&self, target: &Store, mut progress: impl FnMut(u64, u64) + Send) -> Result<u64> {
        for table in &TABLES {
            let any = format!("SELECT 1 FROM {} LIMIT 1", table.name);
            if target.node().database.reader.first(&any, []).await?.is_some() {
                return Err(Error::Invalid(
                    "the target already holds Sayso data; name an empty database".into(),
                ));
            }
        }
        if Arc::ptr_eq(self.node(), target.node()) {
            return Err(Error::Invalid("a store cannot be copied into itself".into()));
        }
        let leases = self.take(&Vec::from_iter(0..SHARDS), "").await?;
        let copy = async {
            let source = &self.node().database.reader;
            let mut total = 0;
            for table in &TABLES {
                let count = source.first(&format!("SELECT count(*) FROM {}", table.name), []).await?;
                total += count.map_or(Ok(0), |row| row.number(0))?;
            }
            let mut session = target.node().database.writer.session().await?;
            session.begin().await?;
            if !target.is_sqlite() {
                // It locks no shard, and waits on the source between its statements.
                session.script("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
            }
            let mut copied = 0;
            for table in &TABLES {
                let mut after = Vec::new();
                while let count @ 1.. = table.copy_page(source, &mut session, &mut after).await? {
                    copied += count as u64;
                    progress(copied, total);
                }
            }
            if !self
                .holders()
                .await?
                .iter()
                .map(|holder| holder.1)
                .eq(leases.iter().map(|lease| lease.epoch()))
            {
                return Err(Error::InUse(
                    "a node is serving the source; stop every node, then copy again".into(),
                ));
            }
            session.commit().await.map(|()| copied)
        };
        let copied = copy.await;
        self.release(&leases).await.and(copied)
    }
}

impl Table {
    /// Copies the next rows after the key `after`, and moves it on. Returns how many there were.
    async fn copy_page(
        &self,
        source: &Pool,
        target: &mut Session<'_>,
        after: &mut Vec<Value>,
    ) -> Result<usize> {
        let (table, width) = (self.name, self.columns.len());
        let names: Vec<_> = self.columns.iter().map(|(name, _)| *name).collect();
        let (all, key, first, large) =
            (names.join(", "), names[..self.key_width].join(", "), names[0], names[width - 1]);
        let places: Vec<_> = (1..=after.len()).map(|n| format!("${n}")).collect();
        let filter =
            if after.is_empty() { String::new() } else { format!("WHERE ({key}) > ({})", places.join(", ")) };
        let page = format!("FROM {table} {filter} ORDER BY {key} LIMIT ${}", after.len() + 1);
        let limited = |limit: usize| after.iter().cloned().chain([limit.into()]).collect::<Vec<Value>>();

        let mut session = source.session().await?;
        let sizes = session
            .query(&format!("SELECT CAST(length({large}) AS BIGINT) {page}"), limited(PAGE_ROWS_MAX))
            .await?;
        let sizes = sizes.iter().map(|row| Ok(row.number(0)? as usize)).collect::<Result<Vec<_>>>()?;
        let rows = session.query(&format!("SELECT {all} {page}"), limited(within(sizes, PAGE_BYTES))).await?;

        let mut values = Vec::with_capacity(rows.len() * width);
        for row in &rows {
            for (column, (_, read)) in self.columns.iter().enumerate() {
                values.push(read(row, column)?);
            }
        }
        if let Some(last) = values.rchunks(width).next() {
            *after = last[..self.key_width].to_vec();
        }
        let insert = format!(
            "WITH v({all}) AS ({{rows}}) INSERT INTO {table} ({all}) SELECT * FROM v WHERE {first} IS NOT NULL"
        );
        target.bulk_flat(&insert, width, values).await?;
        Ok(rows.len())
    }
}
