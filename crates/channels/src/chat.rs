//! What the chat services have in common: buttons that carry their own meaning, and APIs that take JSON.

use std::fmt;
use std::time::Duration;

use http::{Request, Response, header};
use serde_json::Value;

use crate::{Answer, Button, Choice, Context, Error, Rendered, Result};

pub const CALL_TIME_MAX: Duration = Duration::from_secs(10);
const PAUSE_SECONDS_MAX: u64 = 24 * 3600;

/// What a button means. It travels in the message, so a button works after a restart and on any node.
///
/// As text it is `card:version:choice`, and `:note` if it asks for one: under Telegram's 64 bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Press {
    pub card: String,
    pub version: u32,
    pub choice: Choice,
    pub asks_for_note: bool,
}

impl Press {
    pub fn of(card: &Rendered, button: &Button) -> Press {
        let asks_for_note = match button.choice {
            Choice::Approve { .. } => card.needs_note,
            Choice::Revise => true,
            Choice::Deny => false,
        };
        Press { card: card.card.clone(), version: card.version, choice: button.choice, asks_for_note }
    }

    pub fn parse(text: &str) -> Option<Press> {
        let bare = text.strip_suffix(":note");
        let [card, version, choice] = bare.unwrap_or(text).split(':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (version, choice) = (version.parse().ok()?, choice.parse().ok()?);
        let is_id = !card.is_empty() && card.bytes().all(|byte| byte.is_ascii_alphanumeric());
        is_id.then(|| Press { card: card.into(), version, choice, asks_for_note: bare.is_some() })
    }

    pub fn answer(&self, note: &str) -> Answer {
        Answer { note: note.trim().into(), ..Answer::new(&self.card, self.version, self.choice) }
    }

    /// Asks for the note.
    pub fn question(&self) -> &'static str {
        match self.choice {
            Choice::Approve { .. } => "This approval needs a note. Why do you approve?",
            _ => "What should the agent change?",
        }
    }
}

impl fmt::Display for Press {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let note = if self.asks_for_note { ":note" } else { "" };
        write!(f, "{}:{}:{}{note}", self.card, self.version, self.choice)
    }
}

/// Posts to `path` under the setting `api_url`. A reply that is not JSON has the body null.
pub async fn post_json(
    context: &Context,
    path: &str,
    bearer: Option<&str>,
    body: &Value,
    time: Duration,
) -> Result<Response<Value>> {
    let url = format!("{}/{path}", context.required("api_url")?.trim_end_matches('/'));
    let mut request = Request::post(url).header(header::CONTENT_TYPE, "application/json; charset=utf-8");
    if let Some(token) = bearer {
        request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
    }
    let request = request.body(body.to_string().into_bytes());
    let request =
        request.map_err(|error| Error::Refused(format!("`api_url` or a token is malformed: {error}")))?;
    let reply = context.guard().fetch_within(request, time).await?;
    Ok(reply.map(|body| serde_json::from_slice(&body).unwrap_or_default()))
}

/// The pause that a service asked for, or a minute if it named none.
pub fn pause(seconds: Option<u64>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(60).clamp(1, PAUSE_SECONDS_MAX))
}

/// A string's text, and nothing for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_press_reads_back_and_fits_in_a_telegram_button() {
        let longest = format!("c{}:{}:routine+similar:note", "z".repeat(13), u32::MAX);
        assert!(longest.len() <= 64);
        for text in [longest.as_str(), "c00b7k2x:1:once", "c00b7k2x:2:revise:note", "c00b7k2x:1:deny"] {
            assert_eq!(Press::parse(text).unwrap().to_string(), text);
        }
        for text in [
            "",
            "c1:1",
            ":1:once",
            "c1::once",
            "c1:-1:once",
            "c1:1:",
            "c1:1:yes",
            "c1:1:once:x",
            "<c>:1:once",
        ] {
            assert_eq!(Press::parse(text), None, "{text}");
        }
    }
}
