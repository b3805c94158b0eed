//! Slack: cards as direct messages or in one channel, and answers through signed requests or Socket Mode.

mod api;
mod blocks;
mod interaction;
mod signature;
mod socket;

use std::time::Duration;

use http::{HeaderValue, Request, Response, StatusCode, header};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::chat::text;
use crate::{
    Checked, Context, Digest, Error, Kind, Notice, Recipient, Rendered, Result, Service, Setting, bare,
};

pub const KIND: Kind = Kind {
    name: "slack",
    about: "Cards with buttons in Slack, as direct messages or in one channel",
    settings: &[
        Setting::required("bot_token", "The app's Bot User OAuth Token, which starts with xoxb-").secret(),
        Setting::optional("app_token", "For Socket Mode: an app-level token, which starts with xapp-")
            .secret(),
        Setting::optional("signing_secret", "In place of Socket Mode: the app's Signing Secret").secret(),
        Setting::optional("channel", "The id of a channel that gets every card, in place of direct messages"),
        Setting::optional("api_url", "Where Slack's Web API is").or("https://slack.com/api"),
    ],
    open,
};

#[derive(Clone)]
struct Slack {
    context: Context,
    pauses: api::Pauses,
}

fn open(context: Context) -> Result<Box<dyn Service>> {
    for (name, prefix) in [("bot_token", "xoxb-"), ("app_token", "xapp-")] {
        if context.setting(name).is_some_and(|token| !token.starts_with(prefix)) {
            return Err(Error::Refused(format!("`{name}` must start with {prefix}")));
        }
    }
    if context.setting("app_token").or(context.setting("signing_secret")).is_none() {
        let cause = "no answer could come back: give `app_token` for Socket Mode, or `signing_secret`";
        return Err(Error::Refused(cause.into()));
    }
    Ok(Box::new(Slack { context, pauses: api::Pauses::default() }))
}

impl Slack {
    /// Posts a message, and gives its reference.
    async fn send(&self, channel: &str, mut message: Value) -> Result<String> {
        message["channel"] = channel.into();
        for switch in ["mrkdwn", "unfurl_links", "unfurl_media"] {
            message[switch] = false.into();
        }
        // A direct message goes to a member's id, and is changed by its conversation's.
        let posted = self.call("chat.postMessage", &message).await?;
        Ok(format!("{} {}", text(&posted["channel"]), text(&posted["ts"])))
    }
}

#[crate::async_trait]
impl Service for Slack {
    async fn check(&self) -> Result<Checked> {
        let bot = self.call("auth.test", &json!({})).await?;
        let mut advice = Vec::new();
        if self.context.setting("app_token").is_some() {
            self.socket_url().await?;
        } else {
            let url = self.context.request_url();
            advice.push(format!("Under the app's Interactivity & Shortcuts, set the Request URL to {url}."));
        }
        advice.extend(self.room().map(|room| format!("Invite @{} to {room}.", text(&bot["user"]))));
        advice.push("Give each person their member id in the policy, as `slack`.".into());
        Ok(Checked { advice: advice.join(" "), ..Checked::default() })
    }

    fn room(&self) -> Option<&str> {
        self.context.setting("channel")
    }

    fn pace(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn post(&self, to: &Recipient, card: &Rendered) -> Result<String> {
        self.send(&to.address, blocks::card(card)).await
    }

    async fn update(&self, _to: &Recipient, reference: &str, card: &Rendered) -> Result<()> {
        let (channel, ts) = reference.split_once(' ').unwrap_or_default();
        let mut message = blocks::card(card);
        (message["channel"], message["ts"]) = (channel.into(), ts.into());
        self.call("chat.update", &message).await.map(drop)
    }

    async fn notify(&self, to: &Recipient, notice: &Notice) -> Result<()> {
        let mut message = blocks::notice(notice);
        let under = notice.under.as_deref().and_then(|reference| reference.split_once(' '));
        if let Some((_, ts)) = under {
            (message["thread_ts"], message["reply_broadcast"]) = (ts.into(), true.into());
        }
        self.send(under.map_or(&to.address, |(channel, _)| channel), message).await.map(drop)
    }

    async fn digest(&self, to: &Recipient, digest: &Digest) -> Result<()> {
        self.send(&to.address, blocks::digest(digest)).await.map(drop)
    }

    async fn listen(&self) -> Result<()> {
        if self.context.setting("app_token").is_some() { self.stay_connected().await } else { Ok(()) }
    }

    async fn receive(&self, request: Request<Vec<u8>>) -> Response<Vec<u8>> {
        let secret = self.context.setting("signing_secret");
        if !secret.is_some_and(|secret| signature::holds(secret, &request, Timestamp::now())) {
            return bare(StatusCode::UNAUTHORIZED);
        }
        let payload = form_urlencoded::parse(request.body()).find(|(name, _)| name == "payload");
        let Some(payload) = payload.and_then(|(_, json)| serde_json::from_str(&json).ok()) else {
            return bare(StatusCode::BAD_REQUEST);
        };
        let Some(reply) = self.interact(&payload).await else {
            return bare(StatusCode::OK);
        };
        let mut response = Response::new(reply.to_string().into_bytes());
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}
