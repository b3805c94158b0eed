//! Calls to Slack's Web API, and what its errors mean for a delivery.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use http::{Response, StatusCode, header};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Slack;
use crate::chat::{CALL_TIME_MAX, pause, post_json, text};
use crate::{Error, Result, clip};

/// When each method may be called again. Slack limits a method for the whole workspace.
pub type Pauses = Arc<Mutex<HashMap<&'static str, Instant>>>;

impl Slack {
    /// Calls a method as the bot.
    pub async fn call(&self, method: &'static str, arguments: &Value) -> Result<Value> {
        self.call_with("bot_token", method, arguments).await
    }

    /// A Socket Mode address, which is good for one connection.
    pub async fn socket_url(&self) -> Result<String> {
        let opened = self.call_with("app_token", "apps.connections.open", &json!({})).await?;
        Ok(text(&opened["url"]).to_owned())
    }

    /// `token` names a setting.
    async fn call_with(&self, token: &str, method: &'static str, arguments: &Value) -> Result<Value> {
        let until = self.pauses.lock().await.get(method).copied();
        if let Some(left) = until.and_then(|until| until.checked_duration_since(Instant::now())) {
            return Err(Error::Limited(left));
        }
        let bearer = Some(self.context.required(token)?);
        let result =
            outcome(post_json(&self.context, method, bearer, arguments, CALL_TIME_MAX).await?, method, token);
        if let Err(Error::Limited(delay)) = &result {
            self.pauses.lock().await.insert(method, Instant::now() + *delay);
        }
        result
    }
}

fn outcome(reply: Response<Value>, method: &str, token: &str) -> Result<Value> {
    let (head, body) = reply.into_parts();
    let code = clip(text(&body["error"]), 100);
    if head.status == StatusCode::TOO_MANY_REQUESTS || code == "ratelimited" || code == "rate_limited" {
        let seconds =
            head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        return Err(Error::Limited(pause(seconds)));
    }
    let said = format!("Slack said {code}");
    let refused = |advice: &str| Err(Error::Refused(format!("{said}: {advice}")));
    match code.as_str() {
        "" if body["ok"] == true => Ok(body),
        "" => Err(Error::Failed(format!("Slack answered HTTP {} with no result", head.status))),
        // Somebody deleted the copy, so there is nothing to update.
        "message_not_found" if method == "chat.update" => Ok(body),
        "internal_error"
        | "fatal_error"
        | "service_unavailable"
        | "request_timeout"
        | "team_added_to_org" => Err(Error::Failed(said)),
        "invalid_blocks" | "invalid_blocks_format" | "msg_too_long" | "msg_blocks_too_long" => {
            Err(Error::Unfit(said))
        }
        "invalid_auth" | "not_authed" | "token_revoked" | "token_expired" | "account_inactive" => {
            refused(&format!("connect again with a valid `{token}`"))
        }
        "missing_scope" => {
            refused(&format!("`{token}` needs the scope {}", clip(text(&body["needed"]), 100)))
        }
        "not_in_channel" => refused("invite the app to the channel"),
        "channel_not_found" => {
            refused("check the member's or channel's id, and invite the app to a private channel")
        }
        _ if head.status.is_server_error() => Err(Error::Failed(said)),
        _ => Err(Error::Refused(said)),
    }
}
