//! Copies a SQLite store, which another process may be serving, into one file, and knows a backup again.

use std::fs::{self, File};
use std::path::Path;

use crate::database::{Database, sqlite_path};
use crate::files::{beside, create, existing, journal_of};
use crate::sql::{Pool, Target, values};
use crate::{Error, Result, Store};

/// The setting that says where the data was last served.
const PLACE: &str = "place";

impl Store {
    /// Whether the data came from [`backup`] or from a PostgreSQL dump, and has not been adopted since.
    /// Files that were copied by other means cannot be told from the original.
    pub async fn is_backup(&self) -> Result<bool> {
        let here = self.place().await?;
        Ok(self.set_setting_once(PLACE, here.as_bytes()).await? != here)
    }

    /// Makes the data this store's own.
    pub async fn adopt(&self) -> Result<()> {
        self.set_setting(PLACE, self.place().await?.as_bytes()).await
    }

    /// Loading a dump gives tables new object ids, while replication and `pg_upgrade` keep them.
    async fn place(&self) -> Result<String> {
        let select = "SELECT {'sqlite'|'settings'::regclass::oid::text}";
        let row = self.node().database.reader.first(select, []).await?;
        row.ok_or(Error::Damaged("a query gave no row"))?.get(0)
    }
}

/// Writes a new file at `to` with everything that was acknowledged before the call. `from` is a
/// path or a `sqlite:` URL. On failure nothing is left at `to`.
pub async fn backup(from: impl AsRef<Path>, to: &Path) -> Result<()> {
    let from = sqlite_path(utf8(from.as_ref())?)?.ok_or_else(|| {
        Error::Invalid("only SQLite is backed up this way; use pg_dump for PostgreSQL".into())
    })?;
    let from = fs::canonicalize(from).map_err(Error::file(from))?;
    let to = std::path::absolute(to).map_err(Error::file(to))?;
    if to.symlink_metadata().is_ok() {
        return Err(Error::file(&to)("it already exists; name a new file"));
    }
    let scratch = beside(&to, &format!(".{}.partial", std::process::id()));
    fs::create_dir(&scratch).map_err(Error::file(&to))?;
    let outcome = assemble(&from, &scratch.join("copy"), &to).await;
    outcome.and(fs::remove_dir_all(&scratch).map_err(Error::file(&scratch)))
}

async fn assemble(from: &Path, copy: &Path, to: &Path) -> Result<()> {
    // The journal first: whatever has left it by then is in the main file's later snapshot.
    if journal_of(from).exists() {
        snapshot(&journal_of(from), &journal_of(copy)).await?;
    }
    snapshot(from, copy).await?;
    let database = Database::sqlite(copy).await.map_err(|error| match error {
        Error::Journal { problem, .. } => Error::Journal { path: journal_of(from), problem },
        other => other,
    })?;
    let store = Store::start(database);
    store.set_setting(PLACE, b"backup").await?;
    store.close().await?;

    let sync = |path| File::open(path).and_then(|file| file.sync_all()).map_err(Error::file(path));
    sync(copy)?;
    fs::rename(copy, to).map_err(Error::file(to))?;
    to.parent().map_or(Ok(()), sync)
}

async fn snapshot(from: &Path, to: &Path) -> Result<()> {
    create(to)?;
    let pool = Pool::new(Target::Sqlite(Box::new(existing(from))), 1);
    let outcome = pool.query("VACUUM INTO $1", values![utf8(to)?]).await.map(drop);
    pool.close().await;
    outcome
}

fn utf8(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Error::file(path)("SQLite needs a path in UTF-8"))
}
