//! What a service implements. It carries messages and answers; who is told what, and when, is not its business.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use http::{Request, Response, StatusCode};

use crate::{Context, Digest, Notice, Rendered};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Its text is shown on the card and to whoever connects the channel. Secret settings are taken out first.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The service's rate limit. Nothing goes to this address until the delay is over.
    #[error("the service asks for a pause of {} s", .0.as_secs())]
    Limited(Duration),
    /// It may work later, and is tried again with growing pauses.
    #[error("{0}")]
    Failed(String),
    /// Sending this again would not help.
    #[error("{0}")]
    Refused(String),
    /// The service will not take this content. A card is sent again, as short as can be.
    #[error("{0}")]
    Unfit(String),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        Error::Failed(error.to_string())
    }
}

impl From<sayso_client::Error> for Error {
    fn from(error: sayso_client::Error) -> Error {
        if error.is_transient() {
            Error::Failed(error.to_string())
        } else {
            Error::Refused(error.to_string())
        }
    }
}

/// A kind of channel. The CLI's flags and the console's form are made from it.
pub struct Kind {
    /// Also the key of a person's address in the policy.
    pub name: &'static str,
    pub about: &'static str,
    pub settings: &'static [Setting],
    /// Checks the settings, with no I/O. Any node calls it, and often.
    pub open: fn(Context) -> Result<Box<dyn Service>>,
}

#[derive(Clone, Copy)]
pub struct Setting {
    /// `bot_token` is the flag `--bot-token`, and for Slack the variable `SAYSO_SLACK_BOT_TOKEN`.
    pub name: &'static str,
    pub help: &'static str,
    pub is_required: bool,
    /// It is never shown again.
    pub is_secret: bool,
    pub default: Option<&'static str>,
}

impl Setting {
    pub const fn required(name: &'static str, help: &'static str) -> Setting {
        Setting { name, help, is_required: true, is_secret: false, default: None }
    }

    pub const fn optional(name: &'static str, help: &'static str) -> Setting {
        Setting { is_required: false, ..Setting::required(name, help) }
    }

    pub const fn secret(self) -> Setting {
        Setting { is_secret: true, ..self }
    }

    pub const fn or(self, default: &'static str) -> Setting {
        Setting { default: Some(default), ..self }
    }
}

/// Values by name. They are trimmed, none is empty, and defaults are filled in.
pub type Settings = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipient {
    /// A Slack member or channel id, a Telegram user id, or a mail address.
    pub address: String,
    /// `None` for the service's [room](Service::room).
    pub person: Option<String>,
}

/// What a service found out when it was connected.
#[derive(Default)]
pub struct Checked {
    /// Stored with the settings, such as a bot's name.
    pub learned: Settings,
    /// What is left for the owner to do, if anything.
    pub advice: String,
}

#[async_trait]
pub trait Service: Send + Sync {
    /// Tries the settings against the service, before they are stored. The channel does not exist yet,
    /// so its context has only settings, the guard and the request URL.
    async fn check(&self) -> Result<Checked>;

    /// A shared place that gets one copy of each card, in place of one for each person.
    fn room(&self) -> Option<&str> {
        None
    }

    /// The least time between two messages or updates to one address.
    fn pace(&self) -> Duration;

    /// Whether a copy can be changed in place. If not, [`Service::update`] is called only when the card
    /// stops waiting, and a new version or a reopened card is posted anew.
    fn edits(&self) -> bool {
        true
    }

    /// Sends a copy of a card, and gives the reference by which it is found again.
    async fn post(&self, to: &Recipient, card: &Rendered) -> Result<String>;

    /// Makes a copy show the card as it is now.
    async fn update(&self, to: &Recipient, reference: &str, card: &Rendered) -> Result<()>;

    /// Sends a reminder, an escalation, an outcome or a test message.
    async fn notify(&self, to: &Recipient, notice: &Notice) -> Result<()>;

    /// Sends one message for a burst.
    async fn digest(&self, to: &Recipient, digest: &Digest) -> Result<()>;

    /// The link that gives `code` back to [`Context::pair`], if people can be paired.
    fn pairing_link(&self, _code: &str) -> Option<String> {
        None
    }

    /// Takes answers, on the node that holds the tenant, until it is dropped. After an error it is called
    /// again, with growing pauses. `Ok` says that there is nothing to listen to.
    async fn listen(&self) -> Result<()> {
        Ok(())
    }

    /// Takes a POST to [`Context::request_url`], on any node. Nothing has authenticated it.
    async fn receive(&self, _request: Request<Vec<u8>>) -> Response<Vec<u8>> {
        bare(StatusCode::NOT_FOUND)
    }
}

/// A response with no body.
pub fn bare(status: StatusCode) -> Response<Vec<u8>> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}
