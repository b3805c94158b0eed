//! What can go wrong in the store. No message holds a password or stored bytes.

use std::path::{Path, PathBuf};

use crate::{FORMAT_VERSION, Shard};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The database failed or could not be reached. A write's outcome is unknown.
    #[error("the database failed: {0}")]
    Database(String),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("shard {0} was taken under a newer epoch; ask its new holder")]
    Fenced(Shard),
    #[error("shard {0} was released; ask its new holder")]
    Released(Shard),
    #[error("the store is closed")]
    Closed,
    /// Another process or node has the data.
    #[error("{0}")]
    InUse(String),
    #[error("the data has format version {0}, and this Sayso reads up to {FORMAT_VERSION}; upgrade Sayso")]
    NewerFormat(i64),
    /// SQLite's journal file is missing, or belongs to other data.
    #[error("the journal {} {problem}", path.display())]
    Journal { path: PathBuf, problem: &'static str },
    #[error("stored data is damaged ({0}); restore it from a backup")]
    Damaged(&'static str),
    /// The caller asked for something that cannot be done. Nothing was changed.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// For `map_err`: names the file that a failure is about.
    pub(crate) fn file<E: ToString>(path: &Path) -> impl FnOnce(E) -> Error {
        move |cause| Error::File { path: path.to_owned(), cause: cause.to_string() }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Error::Database(match error {
            sqlx::Error::Database(error) => error.message().to_owned(),
            other => other.to_string(),
        })
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Error::Database(error.to_string())
    }
}
