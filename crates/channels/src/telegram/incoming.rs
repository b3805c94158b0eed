//! Pressed buttons, replies and pairing links. Whoever Telegram says sent one is who answers.

use serde_json::{Value, json};
use tokio::time::{Duration, sleep};

use super::reply::{Meaning, meaning};
use super::{Telegram, outgoing};
use crate::chat::{Press, text};
use crate::{Error, Result};

const WELCOME: &str =
    "To get your cards here, run “sayso connect telegram” and open the link that it prints.";
/// Other updates wait meanwhile.
const REPLY_PAUSE_MAX: Duration = Duration::from_secs(2);

impl Telegram {
    /// After an error, the update must be taken again.
    pub async fn take(&self, update: &Value) -> Result<()> {
        let (query, message) = (&update["callback_query"], &update["message"]);
        if query.is_object() {
            self.pressed(query).await
        } else if message["chat"]["type"] == "private" && message["forward_origin"].is_null() {
            self.typed(message).await
        } else {
            Ok(())
        }
    }

    async fn pressed(&self, query: &Value) -> Result<()> {
        let from = query["from"]["id"].to_string();
        let (line, is_fine) = match Press::parse(text(&query["data"])) {
            None => ("This button is not a card's.".to_owned(), false),
            Some(press) if press.asks_for_note => {
                let is_sent = self.say(&from, &query["message"], outgoing::question(&press)).await;
                (
                    if is_sent { "Reply with your note." } else { "Press the button again." }.to_owned(),
                    is_sent,
                )
            }
            Some(press) => {
                let answered = self.context.answer(&from, press.answer("")).await?;
                (answered.text, answered.is_accepted)
            }
        };
        // It stops the button's spinner. Telegram refuses it for an old press, whose answer stands.
        let toast = json!({"callback_query_id": query["id"], "text": line, "show_alert": !is_fine});
        if self.call("answerCallbackQuery", &toast).await.is_err() && !is_fine {
            self.say(&from, &query["message"], outgoing::line(&line)).await;
        }
        Ok(())
    }

    async fn typed(&self, message: &Value) -> Result<()> {
        let (from, typed) = (message["from"]["id"].to_string(), text(&message["text"]));
        // In a private chat there is no other bot, and what a person forwards is from that person.
        let target = Some(&message["reply_to_message"]).filter(|target| target["from"]["is_bot"] == true);
        let reply = match typed.split_whitespace().take(3).collect::<Vec<_>>()[..] {
            ["/start", code] => outgoing::line(&self.context.pair(code, &from).await?.text),
            ["/start"] => outgoing::line(WELCOME),
            _ => match meaning(typed, target.unwrap_or(&Value::Null)) {
                Meaning::Nothing(cause) => outgoing::line(cause),
                Meaning::Press(press, "") if press.asks_for_note => outgoing::question(&press),
                Meaning::Press(press, note) => {
                    outgoing::line(&self.context.answer(&from, press.answer(note)).await?.text)
                }
            },
        };
        self.say(&from, message, reply).await;
        Ok(())
    }

    /// Replies to a message, and says whether that worked. A failure must not hold other people's answers up.
    async fn say(&self, chat: &str, to: &Value, reply: Value) -> bool {
        let reply = outgoing::under(to["message_id"].as_i64(), reply);
        match self.send(chat, reply.clone()).await {
            Err(Error::Limited(delay)) if delay <= REPLY_PAUSE_MAX => {
                sleep(delay).await;
                self.send(chat, reply).await.is_ok()
            }
            sent => sent.is_ok(),
        }
    }
}
