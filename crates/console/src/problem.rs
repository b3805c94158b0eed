//! What a person is told when a request fails.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Html, html};
use sayso_client::Code;

use crate::{layout, show};

pub type Result<T = Response> = std::result::Result<T, Problem>;

pub struct Problem {
    pub status: StatusCode,
    message: String,
    /// Of a policy.
    pub line: Option<usize>,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Problem {
        Problem { status, message: message.into(), line: None }
    }

    pub fn invalid(message: impl Into<String>) -> Problem {
        Problem::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Problem {
        Problem::new(StatusCode::NOT_FOUND, message)
    }

    pub fn forged() -> Problem {
        let message = "This form came from another site or an earlier session. Load the page again.";
        Problem::new(StatusCode::FORBIDDEN, message)
    }

    pub fn notice(&self) -> Html {
        html! { p.notice.bad.sentence role="alert" { (show::text(&self.message)) } }
    }
}

impl From<sayso_client::Error> for Problem {
    fn from(error: sayso_client::Error) -> Problem {
        let status = match error.code() {
            Code::InvalidArgument | Code::OutOfRange => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::FailedPrecondition => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Problem {
            status,
            message: error.to_string(),
            line: error.metadata("line").and_then(|line| line.parse().ok()),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let title = if self.status == StatusCode::NOT_FOUND { "Not found" } else { "That did not work" };
        let body = html! {
            (self.notice())
            p.buttons {
                button type="button" data-back hidden { "Go back" } a.button href="/" { "Open the inbox" }
            }
        };
        (self.status, layout::bare(title, body)).into_response()
    }
}
