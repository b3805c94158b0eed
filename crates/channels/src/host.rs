//! What a node asks of its channels. Each is reached with its own key, so any node can load it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response, StatusCode};
use sayso_client::Client;
use sayso_client::proto::{ChannelKind, ChannelSetting, LoadChannelRequest, LoadChannelResponse};
use sayso_client::text::visible;
use sayso_destination::Guard;

use crate::channel::Channel;
use crate::courier::Courier;
use crate::webhook::{self, CardJson, Webhook};
use crate::{Context, Error, Notice, Recipient, Result, SERVICES, Service, Setting, Settings, bare, clip};

/// After the server has failed a channel.
const RESTART_PAUSE: Duration = Duration::from_secs(2);

/// Every kind of channel, with its settings.
pub fn kinds() -> Vec<ChannelKind> {
    let setting = |setting: &Setting| ChannelSetting {
        name: setting.name.into(),
        help: setting.help.into(),
        required: setting.is_required && setting.default.is_none(),
        secret: setting.is_secret,
        default_value: setting.default.unwrap_or_default().into(),
    };
    let services = SERVICES.iter().map(|kind| (kind.name, kind.about));
    let kind = |(name, about): (&str, &str)| ChannelKind {
        name: name.into(),
        about: about.into(),
        settings: declared(name).iter().map(setting).collect(),
        many: name == webhook::NAME,
    };
    services.chain([(webhook::NAME, webhook::ABOUT)]).map(kind).collect()
}

fn declared(kind: &str) -> &'static [Setting] {
    SERVICES.iter().find(|each| each.name == kind).map_or(webhook::SETTINGS, |kind| kind.settings)
}

/// Settings that have been tried, and are to be stored.
pub struct Connected {
    pub settings: Settings,
    /// A webhook's.
    pub secret: String,
    pub advice: String,
    pub pairs: bool,
}

pub struct Host {
    client: Client,
    guard: Guard,
    card_json: CardJson,
}

enum Opened<'a> {
    Service(Box<dyn Service>),
    Webhook(Webhook<'a>),
}

impl Host {
    /// The key of `client` is not used.
    pub fn new(client: Client, guard: Guard, card_json: CardJson) -> Host {
        Host { client, guard, card_json }
    }

    fn channel(&self, client: Client, loaded: LoadChannelResponse) -> (String, Channel) {
        let context = Context {
            client,
            guard: self.guard.clone(),
            settings: Arc::new(loaded.settings.into_iter().collect()),
            secret: loaded.secret.into(),
            request_url: loaded.request_url.into(),
        };
        let LoadChannelResponse { kind, tenant, public_url, position, state, .. } = loaded;
        let declared = declared(&kind);
        (kind, Channel { context, declared, tenant, public_url, position, state })
    }

    async fn load(&self, key: &str) -> Result<(String, Channel)> {
        let client = self.client.with_key(key)?;
        let loaded = client.load_channel(LoadChannelRequest {}).await?;
        Ok(self.channel(client, loaded))
    }

    /// Tries settings against their service.
    pub async fn check(
        &self,
        kind: &str,
        given: HashMap<String, String>,
        request_url: &str,
    ) -> Result<Connected> {
        let mut settings = complete(declared(kind), given)?;
        if kind == webhook::NAME {
            webhook::add_secret(&mut settings);
        }
        let draft = LoadChannelResponse {
            kind: kind.into(),
            settings: settings.clone().into_iter().collect(),
            request_url: request_url.into(),
            ..Default::default()
        };
        let (_, channel) = self.channel(self.client.clone(), draft);
        let checking = async {
            match open(kind, &channel)? {
                Opened::Webhook(webhook) => {
                    let secret = channel.context.required("secret")?.into();
                    webhook.check().await.map(|()| Connected {
                        settings,
                        secret,
                        advice: String::new(),
                        pairs: false,
                    })
                }
                Opened::Service(service) => {
                    let checked = service.check().await?;
                    settings.extend(checked.learned);
                    let context = Context { settings: Arc::new(settings.clone()), ..channel.context.clone() };
                    let pairs = open_service(kind, context)?.pairing_link("").is_some();
                    Ok(Connected { settings, secret: String::new(), advice: checked.advice, pairs })
                }
            }
        };
        channel.attempt(checking).await
    }

    /// Delivers cards and takes answers, until it is dropped.
    pub async fn run(&self, key: &str) {
        loop {
            if let Err(error) = self.run_once(key).await {
                tracing::warn!("a channel stopped, and starts again: {error}");
            }
            tokio::time::sleep(RESTART_PAUSE).await;
        }
    }

    async fn run_once(&self, key: &str) -> Result<()> {
        let (kind, channel) = self.load(key).await?;
        match open(&kind, &channel)? {
            Opened::Webhook(webhook) => webhook.run(self.card_json).await?,
            Opened::Service(service) => {
                let listening = async {
                    channel.listen(&*service).await;
                    Ok(())
                };
                tokio::try_join!(Courier::new(&channel, &*service).run(), listening)?;
            }
        }
        Ok(())
    }

    /// Sends a test message to the channel's room, or else to `person`.
    pub async fn test(&self, key: &str, person: &str, address: Option<&str>) -> Result<()> {
        let (kind, channel) = self.load(key).await?;
        let service = match open(&kind, &channel)? {
            Opened::Webhook(webhook) => return channel.attempt(webhook.test(person)).await,
            Opened::Service(service) => service,
        };
        let to = match (service.room(), address) {
            (Some(room), _) => Recipient { address: room.into(), person: None },
            (None, Some(address)) => Recipient { address: address.into(), person: Some(person.into()) },
            (None, None) => {
                let pair = if service.pairing_link("").is_some() { "pair them, or " } else { "" };
                return Err(Error::Refused(format!(
                    "{person} has no address here; {pair}give them `{kind}` in the policy"
                )));
            }
        };
        let text = format!("This is a test from Sayso. Cards of {} will come here.", channel.tenant);
        let notice = Notice { text, link: format!("{}/", channel.public_url), ..Notice::default() };
        channel.attempt(service.notify(&to, &notice)).await
    }

    pub async fn pairing_link(&self, key: &str, code: &str) -> Result<String> {
        let (kind, channel) = self.load(key).await?;
        let link = open_service(&kind, channel.context).ok().and_then(|service| service.pairing_link(code));
        link.ok_or_else(|| {
            Error::Refused(format!("a channel for {kind} pairs nobody; addresses are in the policy"))
        })
    }

    /// Takes a request that claims to be from the channel's service.
    pub async fn receive(&self, key: &str, request: Request<Vec<u8>>) -> Response<Vec<u8>> {
        match self.load(key).await.and_then(|(kind, channel)| open_service(&kind, channel.context)) {
            Ok(service) => service.receive(request).await,
            Err(Error::Failed(_)) => bare(StatusCode::SERVICE_UNAVAILABLE),
            Err(_) => bare(StatusCode::NOT_FOUND),
        }
    }
}

fn open<'a>(kind: &str, channel: &'a Channel) -> Result<Opened<'a>> {
    match kind {
        webhook::NAME => Webhook::open(channel).map(Opened::Webhook),
        _ => open_service(kind, channel.context.clone()).map(Opened::Service),
    }
}

fn open_service(kind: &str, context: Context) -> Result<Box<dyn Service>> {
    let found = SERVICES.iter().find(|each| each.name == kind);
    (found.ok_or_else(|| Error::Refused(format!("this node has no service `{kind}`")))?.open)(context)
}

/// The given settings, trimmed and with their defaults.
fn complete(declared: &[Setting], given: HashMap<String, String>) -> Result<Settings> {
    if let Some(unknown) = given.keys().find(|name| declared.iter().all(|setting| setting.name != *name)) {
        let names: Vec<_> = declared.iter().map(|setting| setting.name).collect();
        let unknown = clip(&visible(unknown), 40);
        return Err(Error::Refused(format!(
            "there is no setting `{unknown}`; there are {}",
            names.join(", ")
        )));
    }
    let mut settings = Settings::new();
    for Setting { name, is_required, default, .. } in declared {
        let value = given.get(*name).map(|value| value.trim_start_matches('\u{feff}').trim());
        match value.filter(|value| !value.is_empty()).or(*default) {
            Some(value) if value.contains(char::is_control) => {
                return Err(Error::Refused(format!(
                    "`{name}` holds a line break or a control character; copy it again"
                )));
            }
            Some(value) => _ = settings.insert((*name).into(), value.into()),
            None if *is_required => return Err(Error::Refused(format!("the setting `{name}` is missing"))),
            None => {}
        }
    }
    Ok(settings)
}
