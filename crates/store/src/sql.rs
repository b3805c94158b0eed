//! Runs one SQL text on either database, over a few kept connections.
//!
//! In a statement, `{a|b}` is `a` on SQLite and `b` on PostgreSQL, and `{rows}` is the table of rows
//! given to [`Session::bulk`]. On SQLite that table is padded with rows of NULLs, so that a few
//! prepared sizes serve every length; a statement must ignore them.
//!
//! `{=x}` is `= x`, for joining `{rows}` to the first column of an index. PostgreSQL gets it in a
//! form that leaves probing that index as the only plan, whatever it believes the table's size is.
//!
//! A connection is kept only if its last statement succeeded and no transaction is open, so a
//! failed or abandoned transaction always rolls back. sqlx's own pool would spend a round trip on
//! every return.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::sqlite::{SqliteConnectOptions, SqliteRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Decode, Executor, Row as _, Type};
use sqlx::{PgConnection, Postgres, Sqlite, SqliteConnection};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Error, Result, Shard, TenantId};

const SQLITE_ROWS_MAX: usize = 256;
const POSTGRES_ROWS_MAX: usize = 4096;
/// A bulk statement ends at the row that passes this size.
const STATEMENT_BYTES: usize = 1 << 20;
/// How long PostgreSQL may stay silent before it counts as unreachable.
const SILENCE_MAX: Duration = Duration::from_secs(15);
/// A PostgreSQL connection that has rested this long is tested before use.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
/// One that takes longer than this over the test is replaced.
const PING_MAX: Duration = Duration::from_secs(1);

/// Every statement here is written for an index. The planner's settings keep a plan that was cached
/// while a table was small from scanning that table once it is large.
const POSTGRES_SESSION: &str = "
    SET idle_in_transaction_session_timeout = '2s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') IN ('off', 'local');
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET client_min_messages = warning;
    SET plan_cache_mode = force_generic_plan; SET jit = off; SET max_parallel_workers_per_gather = 0;
    SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off";

/// Locks a mutex whose data stays whole even if a holder panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A parameter. NULLs are typed, as PostgreSQL needs.
#[derive(Clone)]
pub enum Value {
    Int(Option<i64>),
    Blob(Option<Vec<u8>>),
    Text(Option<String>),
}

macro_rules! value_from {
    ($($type:ty: |$from:ident| $value:expr;)*) => {
        $(impl From<$type> for Value { fn from($from: $type) -> Self { $value } })*
    };
}

value_from! {
    i64: |n| Value::Int(Some(n));
    Option<i64>: |n| Value::Int(n);
    u64: |n| Value::Int(Some(n as i64));
    usize: |n| Value::Int(Some(n as i64));
    Shard: |n| Value::Int(Some(n.into()));
    TenantId: |id| id.0.into();
    Vec<u8>: |bytes| Value::Blob(Some(bytes));
    &[u8]: |bytes| bytes.to_vec().into();
    &str: |text| Value::Text(Some(text.to_owned()));
}

/// An array of [`Value`]s.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::sql::Value::from($value)),*] };
}
pub(crate) use values;

impl Value {
    fn int(&self) -> Option<i64> {
        if let Value::Int(n) = self { *n } else { None }
    }

    fn blob(&self) -> Option<&[u8]> {
        if let Value::Blob(bytes) = self { bytes.as_deref() } else { None }
    }

    fn text(&self) -> Option<&str> {
        if let Value::Text(text) = self { text.as_deref() } else { None }
    }
}

pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub fn get<'r, T>(&'r self, column: usize) -> Result<T>
    where
        T: Decode<'r, Sqlite> + Type<Sqlite> + Decode<'r, Postgres> + Type<Postgres>,
    {
        Ok(match self {
            Row::Sqlite(row) => row.try_get(column)?,
            Row::Postgres(row) => row.try_get(column)?,
        })
    }

    /// An integer that was stored from an unsigned one.
    pub fn number(&self, column: usize) -> Result<u64> {
        Ok(self.get::<i64>(column)? as u64)
    }

    pub fn shard(&self, column: usize) -> Result<Shard> {
        Ok(self.number(column)? as Shard)
    }
}

/// Where connections lead.
#[derive(Clone)]
pub enum Target {
    Sqlite(Box<SqliteConnectOptions>),
    Postgres(Box<PgConnectOptions>),
}

enum Connection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

/// Gives up on a PostgreSQL that does not answer. SQLite gets no limit: its work would go on.
async fn patiently<T>(work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    match tokio::time::timeout(SILENCE_MAX, work).await {
        Ok(outcome) => Ok(outcome?),
        Err(_) => Err(Error::Database(format!("no answer in {} s", SILENCE_MAX.as_secs()))),
    }
}

impl Target {
    async fn connect(&self) -> Result<Connection> {
        match self {
            Target::Sqlite(options) => {
                let connection = options.connect().await.map_err(Error::file(options.get_filename()))?;
                Ok(Connection::Sqlite(connection))
            }
            Target::Postgres(options) => {
                let connected = patiently(async {
                    let mut connection = options.connect().await?;
                    connection.execute(POSTGRES_SESSION).await?;
                    Ok(Connection::Postgres(connection))
                });
                connected.await.map_err(|error| match error {
                    Error::Database(cause) => Error::Database(format!(
                        "cannot connect to PostgreSQL at {}: {cause}",
                        options.get_host()
                    )),
                    other => other,
                })
            }
        }
    }
}

/// At most `size` connections, opened when they are needed.
pub struct Pool {
    pub target: Target,
    size: u32,
    permits: Semaphore,
    idle: Mutex<Vec<(Connection, Instant)>>,
}

impl Pool {
    pub fn new(target: Target, size: u32) -> Pool {
        Pool { target, size, permits: Semaphore::new(size as usize), idle: Mutex::default() }
    }

    pub async fn session(&self) -> Result<Session<'_>> {
        let permit = self.permits.acquire().await.map_err(|_| Error::Closed)?;
        let mut kept = lock(&self.idle).pop();
        if let Some((Connection::Postgres(connection), since)) = &mut kept
            && since.elapsed() > TRUSTED_FOR
            && !matches!(tokio::time::timeout(PING_MAX, connection.ping()).await, Ok(Ok(())))
        {
            kept = None;
        }
        let connection = match kept {
            Some((connection, _)) => connection,
            None => self.target.connect().await?,
        };
        Ok(Session { pool: self, connection: Some(connection), in_transaction: false, _permit: permit })
    }

    pub async fn query<const N: usize>(&self, sql: &str, values: [Value; N]) -> Result<Vec<Row>> {
        self.session().await?.query(sql, values).await
    }

    pub async fn first<const N: usize>(&self, sql: &str, values: [Value; N]) -> Result<Option<Row>> {
        Ok(self.query(sql, values).await?.into_iter().next())
    }

    pub async fn bulk<const N: usize>(&self, sql: &str, rows: Vec<[Value; N]>) -> Result<Vec<Row>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        self.session().await?.bulk(sql, rows).await
    }

    /// Lets go of connections, and their caches, that have rested for `rest`.
    pub fn trim(&self, rest: Duration) {
        lock(&self.idle).retain(|(_, since)| since.elapsed() < rest);
    }

    /// Waits for the sessions in use, and refuses later ones.
    pub async fn close(&self) {
        let _all = self.permits.acquire_many(self.size).await;
        self.permits.close();
        let idle = std::mem::take(&mut *lock(&self.idle));
        for (connection, _) in idle {
            // A connection that fails to say goodbye is closed all the same.
            let _ = match connection {
                Connection::Sqlite(connection) => connection.close().await.map_err(Error::from),
                Connection::Postgres(connection) => patiently(connection.close()).await,
            };
        }
    }
}

/// The use of one connection.
pub struct Session<'a> {
    pool: &'a Pool,
    /// Taken out while a statement runs, and put back only if it succeeds.
    connection: Option<Connection>,
    in_transaction: bool,
    _permit: SemaphorePermit<'a>,
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|_| !self.in_transaction) {
            lock(&self.pool.idle).push((connection, Instant::now()));
        }
    }
}

/// Binds every value to a query of either database.
macro_rules! bound {
    ($sql:expr, $values:expr) => {
        $values.fold(sqlx::query(AssertSqlSafe($sql)), |query, value| match value {
            Value::Int(n) => query.bind(n),
            Value::Blob(bytes) => query.bind(bytes),
            Value::Text(text) => query.bind(text),
        })
    };
}

impl Session<'_> {
    pub async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        self.query("BEGIN {IMMEDIATE|}", []).await.map(drop)
    }

    pub async fn commit(mut self) -> Result<()> {
        self.query("COMMIT", []).await?;
        self.in_transaction = false;
        Ok(())
    }

    /// Runs statements as they are written, for as long as they take.
    pub async fn script(&mut self, sql: &'static str) -> Result<()> {
        let mut connection = self.connection.take().ok_or(Error::Closed)?;
        match &mut connection {
            Connection::Sqlite(connection) => _ = connection.execute(sql).await?,
            Connection::Postgres(connection) => _ = connection.execute(sql).await?,
        }
        self.connection = Some(connection);
        Ok(())
    }

    /// Runs one statement, whose parameters are `$1`, `$2` and so on.
    pub async fn query(&mut self, sql: &str, values: impl IntoIterator<Item = Value>) -> Result<Vec<Row>> {
        let mut connection = self.connection.take().ok_or(Error::Closed)?;
        let rows = match &mut connection {
            Connection::Sqlite(connection) => {
                let query = bound!(render(sql, false, ""), values.into_iter());
                query.fetch_all(connection).await?.into_iter().map(Row::Sqlite).collect()
            }
            Connection::Postgres(connection) => {
                let query = bound!(render(sql, true, ""), values.into_iter());
                patiently(query.fetch_all(connection)).await?.into_iter().map(Row::Postgres).collect()
            }
        };
        self.connection = Some(connection);
        Ok(rows)
    }

    /// Runs a statement over `{rows}`, in order and in as few pieces as it can.
    pub async fn bulk<const N: usize>(&mut self, sql: &str, rows: Vec<[Value; N]>) -> Result<Vec<Row>> {
        self.bulk_flat(sql, N, rows.into_flattened()).await
    }

    /// As [`Session::bulk`], for rows of `width` values laid end to end.
    pub async fn bulk_flat(&mut self, sql: &str, width: usize, values: Vec<Value>) -> Result<Vec<Row>> {
        let mut connection = self.connection.take().ok_or(Error::Closed)?;
        let (mut values, mut found) = (values.into_iter(), Vec::new());
        while values.len() > 0 {
            match &mut connection {
                Connection::Sqlite(connection) => {
                    let count = piece(values.as_slice(), width, SQLITE_ROWS_MAX);
                    let row = format!(",(?{})", ",?".repeat(width - 1));
                    // Parameters that are left unbound are NULL.
                    let table = format!("VALUES {}", &row.repeat(count.next_power_of_two())[1..]);
                    let query = bound!(render(sql, false, &table), values.by_ref().take(count * width));
                    found.extend(query.fetch_all(connection).await?.into_iter().map(Row::Sqlite));
                }
                Connection::Postgres(connection) => {
                    let count = piece(values.as_slice(), width, POSTGRES_ROWS_MAX);
                    let query = over_arrays(sql, width, &values.as_slice()[..count * width]);
                    values.nth(count * width - 1);
                    found
                        .extend(patiently(query.fetch_all(connection)).await?.into_iter().map(Row::Postgres));
                }
            }
        }
        self.connection = Some(connection);
        Ok(found)
    }
}

/// How many of the rows go into the next statement.
fn piece(values: &[Value], width: usize, rows_max: usize) -> usize {
    let size = |row: &[Value]| row.iter().filter_map(Value::blob).map(<[u8]>::len).sum();
    within(values.chunks(width).take(rows_max).map(size), STATEMENT_BYTES)
}

/// How many of the sizes it takes to reach `bytes`: at least one, if there is one.
pub fn within(sizes: impl IntoIterator<Item = usize>, bytes: usize) -> usize {
    let (mut count, mut total) = (0, 0);
    for size in sizes {
        (count, total) = (count + 1, total + size);
        if total >= bytes {
            break;
        }
    }
    count
}

/// A PostgreSQL statement whose `{rows}` arrive as one array a column.
fn over_arrays(
    sql: &str,
    width: usize,
    values: &[Value],
) -> sqlx::query::Query<'static, Postgres, sqlx::postgres::PgArguments> {
    let arrays: Vec<_> = (1..=width).map(|n| format!("${n}")).collect();
    let table = format!("SELECT * FROM unnest({})", arrays.join(","));
    (0..width).fold(sqlx::query(AssertSqlSafe(render(sql, true, &table))), |query, index| {
        let column = values[index..].iter().step_by(width);
        match values[index] {
            Value::Int(_) => query.bind(column.map(Value::int).collect::<Vec<_>>()),
            Value::Blob(_) => query.bind(column.map(Value::blob).collect::<Vec<_>>()),
            Value::Text(_) => query.bind(column.map(Value::text).collect::<Vec<_>>()),
        }
    })
}

fn render(sql: &str, postgres: bool, rows: &str) -> String {
    let mut text = String::with_capacity(sql.len() + rows.len());
    for (index, part) in sql.split(['{', '}']).enumerate() {
        match (part.split_once('|'), part.strip_prefix('=')) {
            _ if index % 2 == 0 => text.push_str(part),
            (Some((sqlite, postgresql)), _) => text.push_str(if postgres { postgresql } else { sqlite }),
            (_, Some(column)) if postgres => text.extend(["= ANY(ARRAY[", column, "])"]),
            (_, Some(_)) => text.push_str(part),
            _ => text.push_str(rows),
        }
    }
    text
}
