//! Pressed buttons and submitted dialogs, which a signature or the socket has shown to come from Slack.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::Slack;
use super::blocks::{self, NOTE};
use crate::Error;
use crate::chat::{CALL_TIME_MAX, Press, text};

/// Slack waits three seconds for an acknowledgement.
const SUBMIT_TIME_MAX: Duration = Duration::from_secs(2);
const UNCONFIRMED: &str = "Sayso has not confirmed your answer. Give it again.";

impl Slack {
    /// Returns in time to acknowledge, with what the acknowledgement should carry.
    pub async fn interact(&self, payload: &Value) -> Option<Value> {
        let member = payload["user"]["id"].as_str()?.to_owned();
        match text(&payload["type"]) {
            "block_actions" => {
                let press = Press::parse(text(&payload["actions"][0]["value"]))?;
                let (channel, trigger) = (text(&payload["channel"]["id"]), text(&payload["trigger_id"]));
                tokio::spawn(self.clone().pressed(press, member, channel.to_owned(), trigger.to_owned()));
                None
            }
            "view_submission" => self.submitted(&payload["view"], member).await,
            _ => None,
        }
    }

    /// Answers, or asks for the note first. Only the member sees what came of it.
    async fn pressed(self, press: Press, member: String, channel: String, trigger: String) {
        let line = if press.asks_for_note {
            match self
                .call("views.open", &json!({"trigger_id": trigger, "view": blocks::dialog(&press)}))
                .await
            {
                Ok(_) => return,
                Err(_) => "The dialog for your note did not open. Press the button again.".to_owned(),
            }
        } else {
            let answered = self.context.answer(&member, press.answer("")).await;
            answered.map_or(UNCONFIRMED.to_owned(), |answered| answered.text)
        };
        let whisper = blocks::whisper(&channel, &member, &line);
        let mut sent = self.call("chat.postEphemeral", &whisper).await;
        if let Err(Error::Limited(delay)) = sent {
            sleep(delay.min(CALL_TIME_MAX)).await;
            sent = self.call("chat.postEphemeral", &whisper).await;
        }
        if sent.is_err() {
            tracing::warn!(card = %press.card, "a Slack member was not told what came of their answer");
        }
    }

    /// Unless the answer is taken, the dialog stays open with the note and the cause.
    async fn submitted(&self, view: &Value, member: String) -> Option<Value> {
        let press = Press::parse(text(&view["private_metadata"]))?;
        let answer = press.answer(text(&view["state"]["values"][NOTE][NOTE]["value"]));
        let context = self.context.clone();
        let answering = tokio::spawn(async move { context.answer(&member, answer).await });
        let cause = match timeout(SUBMIT_TIME_MAX, answering).await {
            Ok(Ok(Ok(answered))) if answered.is_accepted => return None,
            Ok(Ok(Ok(answered))) => answered.text,
            _ => UNCONFIRMED.to_owned(),
        };
        Some(json!({"response_action": "errors", "errors": {NOTE: cause}}))
    }
}
