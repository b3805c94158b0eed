//! Telegram: cards in each person's own chat with a bot, answered with buttons or replies.

mod api;
mod incoming;
mod outgoing;
mod reply;

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use hmac::Mac;
use http::{Request, Response, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::chat::{CALL_TIME_MAX, text};
use crate::{
    Checked, Context, Digest, Error, Kind, Notice, Recipient, Rendered, Result, Service, Setting, bare,
    signer,
};

pub const KIND: Kind = Kind {
    name: "telegram",
    about: "Cards in Telegram, answered with buttons or the replies yes, no and edit",
    settings: &[
        Setting::required("bot_token", "The token that @BotFather gave the bot").secret(),
        Setting::optional(
            "webhook_secret",
            "In place of long polling: a secret for Telegram to call back with",
        )
        .secret(),
        Setting::optional("api_url", "Where the Bot API is").or("https://api.telegram.org"),
    ],
    open,
};

const POLL_TIME: Duration = Duration::from_secs(25);
const EMPTY_POLLS_APART: Duration = Duration::from_secs(1);
const UPDATE_KINDS: [&str; 2] = ["message", "callback_query"];

struct Telegram {
    context: Context,
    /// When the next message may go out, to any chat.
    turn: Mutex<Instant>,
    /// Confirms the update that was last taken, or is 0. Telegram keeps the others, so nothing is stored.
    offset: AtomicI64,
}

fn open(context: Context) -> Result<Box<dyn Service>> {
    let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let token = context.required("bot_token")?.split_once(':');
    if !token.is_some_and(|(bot, secret)| bot.parse::<u64>().is_ok() && is_word(secret)) {
        return Err(Error::Refused(
            "`bot_token` must be a number, a colon and a secret, as @BotFather gives it".into(),
        ));
    }
    if context
        .setting("webhook_secret")
        .is_some_and(|secret| !is_word(secret) || !(16..=256).contains(&secret.len()))
    {
        return Err(Error::Refused("`webhook_secret` must be 16 to 256 letters, digits, `_` and `-`".into()));
    }
    Ok(Box::new(Telegram { context, turn: Mutex::new(Instant::now()), offset: AtomicI64::new(0) }))
}

impl Telegram {
    /// Sends a message, and gives its reference.
    async fn send(&self, chat: &str, mut message: Value) -> Result<String> {
        message["chat_id"] = chat.into();
        Ok(self.call_in_turn("sendMessage", &message).await?["message_id"].to_string())
    }

    /// Has updates sent to the webhook, or kept for polling. Another program's webhook is left alone.
    async fn direct_updates(&self) -> Result<()> {
        let (webhook, ours) = (self.call("getWebhookInfo", &json!({})).await?, self.context.request_url());
        let is_ours = webhook["url"] == ours;
        if !is_ours && !text(&webhook["url"]).is_empty() {
            let cause =
                "this bot sends its updates to another webhook; make a new bot, or call deleteWebhook";
            return Err(Error::Refused(cause.into()));
        }
        if let Some(secret) = self.context.setting("webhook_secret") {
            let webhook = json!({"url": ours, "secret_token": secret, "allowed_updates": UPDATE_KINDS});
            self.call("setWebhook", &webhook).await?;
        } else if is_ours {
            self.call("deleteWebhook", &json!({})).await?;
        }
        Ok(())
    }

    /// Takes one update at a time, so that each is confirmed alone, and only after its answer is durable.
    async fn poll(&self) -> Result<()> {
        let earliest_next = Instant::now() + EMPTY_POLLS_APART;
        let mut poll = json!({"limit": 1, "timeout": POLL_TIME.as_secs(), "allowed_updates": UPDATE_KINDS});
        if let offset @ 1.. = self.offset.load(Relaxed) {
            poll["offset"] = offset.into();
        }
        let updates = self.call_within("getUpdates", &poll, POLL_TIME + CALL_TIME_MAX).await?;
        // After a quiet week Telegram numbers updates afresh, and an old offset could discard them.
        self.offset.store(0, Relaxed);
        if let Some(id) = updates[0]["update_id"].as_i64() {
            self.take(&updates[0]).await?;
            self.offset.store(id.saturating_add(1), Relaxed);
        } else {
            sleep_until(earliest_next).await;
        }
        Ok(())
    }
}

#[crate::async_trait]
impl Service for Telegram {
    async fn check(&self) -> Result<Checked> {
        let bot = self.call("getMe", &json!({})).await?;
        self.direct_updates().await?;
        Ok(Checked {
            learned: [("bot".to_owned(), text(&bot["username"]).to_owned())].into(),
            advice: "Each person runs `sayso connect telegram`, and opens the link that it prints.".into(),
        })
    }

    fn pace(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn post(&self, to: &Recipient, card: &Rendered) -> Result<String> {
        self.send(&to.address, outgoing::card(card)).await
    }

    async fn update(&self, to: &Recipient, reference: &str, card: &Rendered) -> Result<()> {
        let mut message = outgoing::card(card);
        message["chat_id"] = to.address.as_str().into();
        message["message_id"] = reference.parse::<i64>().ok().into();
        self.call_in_turn("editMessageText", &message).await.map(drop)
    }

    async fn notify(&self, to: &Recipient, notice: &Notice) -> Result<()> {
        let under = notice.under.as_deref().and_then(|reference| reference.parse().ok());
        self.send(&to.address, outgoing::under(under, outgoing::notice(notice))).await.map(drop)
    }

    async fn digest(&self, to: &Recipient, digest: &Digest) -> Result<()> {
        self.send(&to.address, outgoing::digest(digest)).await.map(drop)
    }

    fn pairing_link(&self, code: &str) -> Option<String> {
        self.context.setting("bot").map(|bot| format!("https://t.me/{bot}?start={code}"))
    }

    async fn listen(&self) -> Result<()> {
        while self.context.setting("webhook_secret").is_none() {
            self.poll().await?;
        }
        Ok(())
    }

    async fn receive(&self, request: Request<Vec<u8>>) -> Response<Vec<u8>> {
        // Comparing digests takes the same time wherever the secrets differ.
        let digest = |secret: &[u8]| signer(&[]).chain_update(secret);
        let given = request.headers().get("x-telegram-bot-api-secret-token");
        let secrets = self.context.setting("webhook_secret").zip(given);
        if !secrets.is_some_and(|(ours, given)| {
            digest(ours.as_bytes()).finalize() == digest(given.as_bytes()).finalize()
        }) {
            return bare(StatusCode::UNAUTHORIZED);
        }
        let Ok(update) = serde_json::from_slice(request.body()) else {
            return bare(StatusCode::BAD_REQUEST);
        };
        // Telegram sends an update again until it gets a 2xx.
        bare(if self.take(&update).await.is_ok() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE })
    }
}
