//! The one mapping from failures to gRPC statuses. Each carries its reason in `ErrorInfo`.

use std::collections::HashMap;
use std::time::Duration;

use sayso_core::Rejection;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// A longer message could push the status out of a proxy's or a client's limit on trailers.
const MESSAGE_BYTES_MAX: usize = 1000;

pub type Result<T, E = Status> = std::result::Result<T, E>;

pub fn status(code: Code, reason: &str, message: &str) -> Status {
    with_details(code, reason, message, HashMap::new(), None)
}

fn with_details(
    code: Code,
    reason: &str,
    message: &str,
    metadata: HashMap<String, String>,
    retry: Option<Duration>,
) -> Status {
    let mut details = ErrorDetails::with_error_info(reason.to_ascii_uppercase(), "sayso", metadata);
    if retry.is_some() {
        details.set_retry_info(retry);
    }
    Status::with_error_details(code, &message[..message.floor_char_boundary(MESSAGE_BYTES_MAX)], details)
}

pub fn of_core(error: sayso_core::Error) -> Status {
    let sayso_core::Error::Rejected { reason, message, line } = error else {
        return internal(error);
    };
    let metadata = line.map(|line| ("line".to_owned(), line.to_string())).into_iter().collect();
    with_details(code(reason), reason.into(), &message, metadata, None)
}

fn code(reason: Rejection) -> Code {
    match reason {
        Rejection::Invalid => Code::InvalidArgument,
        Rejection::Limit => Code::ResourceExhausted,
        Rejection::Unauthenticated => Code::Unauthenticated,
        Rejection::Forbidden | Rejection::NotEligible | Rejection::Stranger => Code::PermissionDenied,
        Rejection::NotFound => Code::NotFound,
        Rejection::Unconfirmed
        | Rejection::Stale
        | Rejection::Closed
        | Rejection::NotOffered
        | Rejection::NoteRequired
        | Rejection::Blocked => Code::FailedPrecondition,
    }
}

/// One item's refusal within a reply. Any other error fails the whole request.
pub fn failure(error: sayso_core::Error) -> sayso_core::Result<sayso_proto::Failure> {
    let sayso_core::Error::Rejected { reason, message, .. } = error else { return Err(error) };
    Ok(sayso_proto::Failure {
        code: code(reason).into(),
        reason: reason.to_string().to_ascii_uppercase(),
        message,
    })
}

pub fn rejected(reason: Rejection, message: impl Into<String>) -> Status {
    of_core(reason.because(message))
}

pub fn unknown_key() -> Status {
    rejected(Rejection::Unauthenticated, "the key is not known, or was revoked")
}

pub fn of_store(error: sayso_store::Error) -> Status {
    unavailable(&error.to_string())
}

pub fn unavailable(cause: &str) -> Status {
    status(Code::Unavailable, "unavailable", &format!("{cause}; send the same request again"))
}

/// The code of a response that failed before it had a message. Any other counts as `Ok`.
pub fn code_of<B>(response: &http::Response<B>) -> Code {
    response.headers().get(Status::GRPC_STATUS).map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()))
}

pub fn shed(delay: Duration) -> Status {
    crate::telemetry::metrics::metrics().shed.add(1, &[]);
    let message = "too many requests are in progress; send this one again after the delay";
    with_details(Code::ResourceExhausted, "shed", message, HashMap::new(), Some(delay))
}

pub fn internal(cause: impl std::fmt::Display) -> Status {
    tracing::error!("{cause}");
    status(Code::Internal, "internal", "the server failed; its log has the cause")
}
