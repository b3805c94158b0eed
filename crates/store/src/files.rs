//! A SQLite store's files: the main file, the journal beside it, and the lock that keeps out a
//! second process.
//!
//! While a store is open, or after a crash, both files hold the same random token, so a journal
//! that is missing or belongs to other data is noticed. A clean close leaves the main file whole,
//! with token 0.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use crate::database::Database;
use crate::sql::{Pool, Target, values};
use crate::{Error, Result};

/// Up to this size, a scrub rebuilds the main file. Folds wait for it, and it works in memory.
const REBUILD_BYTES_MAX: u64 = 32 << 20;

const MISSING: &str = "is missing, and the store was not closed cleanly, so its newest commits are there; \
                       put the file back, or restore a backup";
const FOREIGN: &str = "belongs to other data; put back the files that belong together, or, if you have \
                       just restored a backup, delete the journal and its -wal and -shm files";

pub struct Files {
    main: PathBuf,
    journal: PathBuf,
    lock: File,
}

impl Files {
    /// Creates the main file if there is none, and keeps other processes out.
    pub fn lock(path: &Path) -> Result<Files> {
        create(path)?;
        let main = fs::canonicalize(path).map_err(Error::file(path))?;
        let metadata = fs::metadata(&main).map_err(Error::file(path))?;
        if !metadata.is_file() {
            return Err(Error::file(path)("it is not a file; name the database's own file"));
        }
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::nlink(&metadata) > 1 {
            return Err(Error::InUse(format!(
                "{} has a second name (a hard link), under which it may already be in use; remove one",
                main.display()
            )));
        }
        // Not the main file: closing any handle to that would drop SQLite's own locks on it.
        let lock_path = beside(&main, ".lock");
        let lock = private().open(&lock_path).map_err(Error::file(&lock_path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Files { journal: journal_of(&main), main, lock }),
            Err(TryLockError::Error(error)) => Err(Error::file(&lock_path)(error)),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(format!(
                "{} is already in use by another Sayso process; stop that one, or use PostgreSQL and Redis \
                 to run several",
                main.display()
            ))),
        }
    }

    pub fn main_target(&self) -> Target {
        Target::Sqlite(Box::new(
            durable(&self.main).pragma("secure_delete", "ON").pragma("cache_size", "-4096"),
        ))
    }

    /// A checkpoint holds up commits, so the journal makes them seldom.
    pub fn journal_target(&self) -> Target {
        Target::Sqlite(Box::new(durable(&self.journal).pragma("wal_autocheckpoint", "8192")))
    }

    /// Checks that the journal is this store's, or starts one.
    pub async fn pair(&self, database: &Database) -> Result<()> {
        let refuse = |problem| Err(Error::Journal { path: self.journal.clone(), problem });
        let expected = token(&database.writer).await?;
        if expected != 0 && !self.journal.exists() {
            return refuse(MISSING);
        }
        create(&self.journal)?;
        database.journal.session().await?.script(include_str!("../migrations/sqlite/journal.sql")).await?;
        if expected != 0 {
            return if token(&database.journal).await? == expected { Ok(()) } else { refuse(FOREIGN) };
        }
        if database.journal.first("SELECT shard FROM journal LIMIT 1", []).await?.is_some() {
            return refuse(FOREIGN);
        }
        let fresh = RandomState::new().hash_one(&self.main) | 1;
        set_token(&database.journal, fresh).await?;
        set_token(&database.writer, fresh).await
    }

    /// Marks the main file as whole. The journal must be empty.
    pub async fn unpair(&self, database: &Database) -> Result<()> {
        database.journal.close().await;
        set_token(&database.writer, 0).await?;
        fs::remove_file(&self.journal).map_err(Error::file(&self.journal))
    }

    pub fn unlock(&self) {
        // Closing the handle would do the same, later.
        let _ = self.lock.unlock();
    }

    /// Removes what was deleted from both files and their write-ahead logs.
    pub async fn scrub(&self, database: &Database) -> Result<()> {
        database.journal.session().await?.script("VACUUM").await?;
        empty_wal(&database.journal).await?;
        empty_wal(&database.writer).await?;
        // `secure_delete` zeroes a row where it lies, but not a copy left behind when SQLite moved it.
        if fs::metadata(&self.main).map_err(Error::file(&self.main))?.len() <= REBUILD_BYTES_MAX {
            database.writer.session().await?.script("VACUUM").await?;
            empty_wal(&database.writer).await?;
        }
        Ok(())
    }
}

async fn token(pool: &Pool) -> Result<u64> {
    pool.first("SELECT token FROM pairing", []).await?.ok_or(Error::Damaged("no pairing token"))?.number(0)
}

/// Writes through to the file itself, which someone may copy without its write-ahead log.
async fn set_token(pool: &Pool, token: u64) -> Result<()> {
    pool.query("UPDATE pairing SET token = $1", values![token]).await?;
    pool.query("PRAGMA wal_checkpoint(FULL)", []).await.map(drop)
}

async fn empty_wal(pool: &Pool) -> Result<()> {
    match pool.first("PRAGMA wal_checkpoint(TRUNCATE)", []).await? {
        Some(busy) if busy.number(0)? == 0 => Ok(()),
        _ => Err(Error::InUse(
            "a reader, such as a backup, still sees the old data; try again after it".into(),
        )),
    }
}

/// Options that open an existing file and change nothing about it.
pub fn existing(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .busy_timeout(Duration::from_secs(5))
        .disable_statement_logging()
}

fn durable(path: &Path) -> SqliteConnectOptions {
    existing(path)
        .foreign_keys(false)
        .pragma("journal_mode", "WAL")
        .pragma("synchronous", "FULL")
        .pragma("fullfsync", "ON")
        .pragma("journal_size_limit", "67108864")
        .pragma("temp_store", "MEMORY")
}

pub fn journal_of(main: &Path) -> PathBuf {
    beside(main, ".commits")
}

pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Creates an empty file that only its owner can read, unless one is there. SQLite gives its `-wal`
/// and `-shm` files the same mode.
pub fn create(path: &Path) -> Result<()> {
    if !path.exists() {
        private().open(path).map_err(Error::file(path))?;
    }
    Ok(())
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
