//! What can go wrong, and which failures are worth another try.

use std::error::Error as _;
use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::StatusExt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A request that got no answer. A deny is an answer, not an error.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The URL, the key or the CA file cannot be used.
    #[error("{0}")]
    Setup(String),
    /// No connection was made, so this try did nothing.
    #[error("cannot reach the server at {url}: {cause}")]
    Unreachable { url: String, cause: String },
    /// The connection broke or hung, so the outcome is unknown.
    #[error("no answer from the server at {url}: {cause}")]
    Interrupted { url: String, cause: String },
    /// The server refused the request.
    #[error("{}", if .0.message().is_empty() { .0.code().description() } else { .0.message() })]
    Refused(Status),
    /// The reply is not one that this client knows.
    #[error("the server sent {0}; upgrade this client")]
    Unknown(&'static str),
}

impl Error {
    pub fn code(&self) -> Code {
        match self {
            Self::Setup(_) => Code::InvalidArgument,
            Self::Unreachable { .. } | Self::Interrupted { .. } => Code::Unavailable,
            Self::Refused(status) => status.code(),
            Self::Unknown(_) => Code::Unknown,
        }
    }

    /// The reason in the server's `ErrorInfo`, such as `STALE`.
    pub fn reason(&self) -> Option<String> {
        Some(self.status()?.get_details_error_info()?.reason)
    }

    /// One value of the `ErrorInfo`'s metadata, such as an invalid policy's `line`.
    pub fn metadata(&self, key: &str) -> Option<String> {
        self.status()?.get_details_error_info()?.metadata.remove(key)
    }

    /// How long the server asked its caller to stay away.
    pub fn retry_delay(&self) -> Option<Duration> {
        self.status()?.get_details_retry_info()?.retry_delay
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        self.code() == Code::Unavailable || self.is_shed()
    }

    /// Whether the request was turned away before it could have any effect.
    pub(crate) fn did_nothing(&self) -> bool {
        matches!(self, Self::Unreachable { .. }) || self.is_shed()
    }

    pub(crate) fn is_shed(&self) -> bool {
        self.code() == Code::ResourceExhausted && self.retry_delay().is_some()
    }

    fn status(&self) -> Option<&Status> {
        match self {
            Self::Refused(status) => Some(status),
            _ => None,
        }
    }

    /// Tells what the server said from what tonic says of the connection, which has a source or no details.
    pub(crate) fn from_status(status: Status, url: String) -> Self {
        let sources = || std::iter::successors(status.source(), |&error| error.source());
        let cause = sources().last().map_or_else(|| status.message().to_owned(), ToString::to_string);
        let cut_short =
            matches!(status.code(), Code::Unknown | Code::Cancelled) && status.details().is_empty();
        if sources().any(|error| error.is::<tonic::ConnectError>()) {
            Self::Unreachable { url, cause }
        } else if cut_short || status.source().is_some() {
            Self::Interrupted { url, cause }
        } else {
            Self::Refused(status)
        }
    }
}

#[cfg(test)]
mod tests {
    use tonic_types::ErrorDetails;

    use super::*;

    #[test]
    fn only_passing_failures_are_tried_again() {
        let delay = ErrorDetails::with_retry_info(Some(Duration::from_millis(5)));
        let broken = std::io::Error::from(std::io::ErrorKind::ConnectionReset);
        let cases = [
            ("unavailable", Status::unavailable("moving"), true, false),
            ("shed", Status::with_error_details(Code::ResourceExhausted, "busy", delay), true, true),
            ("past a limit", Status::resource_exhausted("too many cards"), false, false),
            ("broken", Status::from_error(broken.into()), true, false),
            ("refused", Status::permission_denied("no"), false, false),
            ("a bug", Status::internal("bug"), false, false),
        ];
        for (case, status, transient, did_nothing) in cases {
            let error = Error::from_status(status, String::new());
            assert_eq!((error.is_transient(), error.did_nothing()), (transient, did_nothing), "{case}");
        }
    }
}
