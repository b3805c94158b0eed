//! Why a command gave no answer. A denied call is an answer, and is not here.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantNames};

use crate::tenant::RecordKey;
use crate::yaml::Problem;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// Nothing has changed. Supply these records and run the command again.
    #[error("records are not loaded")]
    Missing(Vec<RecordKey>),
    /// The caller's request was not carried out. `line` is for a text that the caller sent.
    #[error("{message}")]
    Rejected { reason: Rejection, message: String, line: Option<usize> },
    /// A stored record or an invariant is broken. Drop the tenant without flushing it.
    #[error("the tenant's state is broken: {0}")]
    Broken(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Rejection {
    Invalid,
    Limit,
    Unauthenticated,
    Forbidden,
    NotFound,
    Unconfirmed,
    Stale,
    Closed,
    NotEligible,
    NotOffered,
    NoteRequired,
    Blocked,
    /// An answer on a channel came from none of the tenant's people.
    Stranger,
}

impl Rejection {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error::Rejected { reason: self, message: message.into(), line: None }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Error::Rejected { reason: Rejection::Invalid, message: problem.to_string(), line: problem.line }
    }
}
