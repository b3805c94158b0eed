//! Opens a database by its URL or path, and brings its tables up to this version's format.

use std::path::Path;

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use crate::files::Files;
use crate::sql::{Pool, Target, values};
use crate::{Error, Result};

/// Each format version's script, for SQLite and for PostgreSQL.
const MIGRATIONS: &[(&str, &str)] = &[(
    include_str!("../migrations/sqlite/0001_tables.sql"),
    include_str!("../migrations/postgres/0001_tables.sql"),
)];

/// The newest format that this version reads. `SELECT version FROM format` shows the data's.
pub const FORMAT_VERSION: i64 = MIGRATIONS.len() as i64;

/// The first half of every advisory lock's key: "says".
pub const LOCK_SPACE: i32 = 0x7361_7973;

/// Each kind of work has its own connections, so that none waits behind a slower kind.
pub struct Database {
    pub journal: Pool,
    pub writer: Pool,
    /// For `get` alone.
    pub getter: Pool,
    pub reader: Pool,
    /// `None` on PostgreSQL.
    pub files: Option<Files>,
}

impl Database {
    pub async fn open(location: &str) -> Result<Database> {
        match sqlite_path(location)? {
            Some(path) => Database::sqlite(path).await,
            None => Database::postgres(location).await,
        }
    }

    pub async fn sqlite(path: &Path) -> Result<Database> {
        let files = Files::lock(path)?;
        let database = Database {
            journal: Pool::new(files.journal_target(), 1),
            writer: Pool::new(files.main_target(), 1),
            getter: Pool::new(files.main_target(), 1),
            reader: Pool::new(files.main_target(), 2),
            files: Some(files),
        };
        database.prepared().await
    }

    async fn postgres(url: &str) -> Result<Database> {
        let options: PgConnectOptions = url.parse().map_err(|_| {
            let form = "postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE";
            Error::Invalid(format!(
                "the PostgreSQL URL is malformed; write {form}, and percent-encode the password"
            ))
        })?;
        let pool =
            |size| Pool::new(Target::Postgres(Box::new(options.clone().disable_statement_logging())), size);
        Database { journal: pool(3), writer: pool(2), getter: pool(1), reader: pool(4), files: None }
            .prepared()
            .await
    }

    async fn prepared(self) -> Result<Database> {
        let outcome = match (self.migrate().await, &self.files) {
            (Ok(()), Some(files)) => files.pair(&self).await,
            (outcome, _) => outcome,
        };
        if outcome.is_err() {
            self.disconnect().await;
        }
        outcome.map(|()| self)
    }

    /// One transaction under one lock, so that many nodes can start at once.
    async fn migrate(&self) -> Result<()> {
        let mut session = self.writer.session().await?;
        session.begin().await?;
        if self.files.is_none() {
            session.query(&format!("SELECT pg_advisory_xact_lock({LOCK_SPACE}, 1)"), []).await?;
        }
        session.script("CREATE TABLE IF NOT EXISTS format (version BIGINT NOT NULL)").await?;
        let found = session.query("SELECT version FROM format", []).await?;
        let version = found.first().map_or(Ok(0), |row| row.get::<i64>(0))?;
        if version > FORMAT_VERSION {
            session.commit().await?;
            return Err(Error::NewerFormat(version));
        }
        if version < FORMAT_VERSION {
            for (sqlite, postgres) in MIGRATIONS.iter().skip(version as usize) {
                session.script(if self.files.is_some() { sqlite } else { postgres }).await?;
            }
            session.script("DELETE FROM format").await?;
            session.query("INSERT INTO format VALUES ($1)", values![FORMAT_VERSION]).await?;
        }
        session.commit().await
    }

    pub async fn disconnect(&self) {
        for pool in [&self.getter, &self.reader, &self.journal, &self.writer] {
            pool.close().await;
        }
    }
}

/// The file that a location names, or `None` if it is a PostgreSQL URL.
pub fn sqlite_path(location: &str) -> Result<Option<&Path>> {
    if location.starts_with("postgres:") || location.starts_with("postgresql:") {
        return Ok(None);
    }
    let path = ["sqlite://", "sqlite:"].iter().find_map(|scheme| location.strip_prefix(scheme));
    // The location is never quoted: a mistyped URL may hold a password.
    let problem = match path.unwrap_or(location) {
        "" => "is empty",
        ":memory:" => "is in memory, where nothing is durable",
        other if other.contains("://") || other.contains("password=") => "is of an unknown kind",
        other if path.is_some() && other.contains('?') => "has options, and SQLite takes none",
        other => return Ok(Some(Path::new(other))),
    };
    Err(Error::Invalid(format!("the database location {problem}; give postgres://…, sqlite:PATH or a path")))
}
