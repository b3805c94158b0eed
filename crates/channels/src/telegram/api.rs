//! Calls to the Bot API, and what its errors mean for a delivery.

use std::time::Duration;

use http::Response;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::Telegram;
use crate::chat::{CALL_TIME_MAX, pause, post_json, text};
use crate::{Error, Result, clip};

/// A bot may send about 30 messages a second in all.
const MESSAGES_APART: Duration = Duration::from_millis(35);

impl Telegram {
    pub async fn call(&self, method: &str, arguments: &Value) -> Result<Value> {
        self.call_within(method, arguments, CALL_TIME_MAX).await
    }

    /// For a method that sends or changes a message.
    pub async fn call_in_turn(&self, method: &str, arguments: &Value) -> Result<Value> {
        let mut turn = self.turn.lock().await;
        sleep_until(*turn).await;
        *turn = Instant::now() + MESSAGES_APART;
        drop(turn);
        self.call(method, arguments).await
    }

    pub async fn call_within(&self, method: &str, arguments: &Value, time: Duration) -> Result<Value> {
        let path = format!("bot{}/{method}", self.context.required("bot_token")?);
        outcome(post_json(&self.context, &path, None, arguments, time).await?)
    }
}

fn outcome(reply: Response<Value>) -> Result<Value> {
    let (head, mut body) = reply.into_parts();
    if body["ok"] == true {
        return Ok(body["result"].take());
    }
    let description = clip(text(&body["description"]), 200);
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| description.to_lowercase().contains(phrase));
    let said = format!("Telegram said “{description}”");
    Err(match head.status.as_u16() {
        429 => Error::Limited(pause(body["parameters"]["retry_after"].as_u64())),
        _ if description.is_empty() => {
            Error::Failed(format!("Telegram answered HTTP {} with no result", head.status))
        }
        // The copy is already right, or somebody deleted it.
        400 if has(&["message is not modified", "message to edit not found"]) => return Ok(Value::Null),
        400 if has(&["too long", "too_long", "entit", "reply_markup", "button"]) => Error::Unfit(said),
        400 | 403 if has(&["chat not found", "initiate conversation", "blocked"]) => {
            Error::Refused(format!("{said}: the person must open the bot and press Start"))
        }
        401 | 404 => Error::Refused(format!("{said}: connect again with a valid `bot_token`")),
        409 => Error::Failed(format!("{said}: another program reads this bot's updates")),
        400..500 => Error::Refused(said),
        _ => Error::Failed(said),
    })
}
