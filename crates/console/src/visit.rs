//! One request of somebody who is signed in. A POST gets this far only with its session's token.

use axum::extract::{FromRequest, Request};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Html, html};
use sayso_client::proto::{GetCallerResponse, GetPolicyRequest, ListInboxRequest};
use sayso_client::{Client, Code};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::problem::{Problem, Result};
use crate::show;
use crate::web::{self, Fields};

pub const SESSION_COOKIE: &str = "sayso_session";
/// The largest policy, with every byte escaped.
const FORM_BYTES_MAX: usize = 25 << 20;

pub struct Visit {
    /// With the session as its key.
    pub client: Client,
    pub caller: GetCallerResponse,
    pub fields: Fields,
    /// How many cards wait for this person.
    pub waiting: u64,
    /// Where the log stood before anything on the page was read.
    pub seq: u64,
    token: String,
}

impl FromRequest<Client> for Visit {
    type Rejection = Response;

    async fn from_request(request: Request, client: &Client) -> std::result::Result<Visit, Response> {
        let next = Some(request.uri().path()).filter(|path| path.starts_with("/cards/")).unwrap_or_default();
        let sign_in = web::url("/sign-in", [("next", next)]);
        Visit::new(request, client).await.map_err(|problem| match problem.status {
            StatusCode::UNAUTHORIZED => Redirect::to(&sign_in).into_response(),
            _ => problem.into_response(),
        })
    }
}

impl Visit {
    async fn new(request: Request, client: &Client) -> Result<Visit> {
        let signed_out = || Problem::new(StatusCode::UNAUTHORIZED, "Sign in first.");
        let session = web::cookie(request.headers(), SESSION_COOKIE).ok_or_else(signed_out)?;
        let client = client.with_key(session).map_err(|_| signed_out())?;
        let token = hex::encode(Sha256::new_with_prefix("form ").chain_update(session).finalize());
        let inbox = client.list_inbox(ListInboxRequest { page_size: 1, ..Default::default() });
        let (caller, inbox) = tokio::try_join!(client.get_caller(), inbox).map_err(|error| {
            let is_no_session =
                error.code() == Code::PermissionDenied || error.reason().as_deref() == Some("BAD_KEYS");
            if is_no_session { signed_out() } else { error.into() }
        })?;
        let is_post = request.method() == Method::POST;
        let fields = Fields::read(request, FORM_BYTES_MAX).await?;
        // Comparing hashes takes no longer for a better guess.
        if is_post && Sha256::digest(fields.get("token")) != Sha256::digest(&token) {
            return Err(Problem::forged());
        }
        let waiting = inbox.total.max(inbox.cards.len() as u64);
        Ok(Visit { client, caller, fields, waiting, seq: inbox.seq, token })
    }

    /// Whether to show controls. The server says what each of them comes to.
    pub fn has_controls(&self) -> bool {
        self.caller.role != "viewer"
    }

    /// A form that posts `hidden` and its own fields to `action`.
    pub fn form(&self, action: &str, hidden: &[(&str, &str)], body: Html) -> Html {
        html! {
            form method="post" action=(action) {
                input type="hidden" name="token" value=(self.token);
                @for (name, value) in hidden { input type="hidden" name=(name) value=(value); }
                (body)
            }
        }
    }

    /// A form that changes something, which a viewer does not get.
    pub fn control(&self, action: &str, hidden: &[(&str, &str)], body: Html) -> Html {
        html! { @if self.has_controls() { (self.form(action, hidden, body)) } }
    }

    /// This version of the policy, or with 0 the current one, and its number.
    pub async fn policy(&self, version: u64) -> Result<(Value, u64)> {
        let policy = self.client.get_policy(GetPolicyRequest { version }).await?;
        let unreadable = || Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "The policy cannot be read.");
        Ok((show::json(&policy.policy_json).ok_or_else(unreadable)?, policy.version))
    }
}
