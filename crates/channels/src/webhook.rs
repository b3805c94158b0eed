//! Webhooks, to the Standard Webhooks specification: one for each change of a card.
//!
//! A card's changes arrive in order, each at least once. One that fails holds up only that card's later ones.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::join_all;
use hmac::Mac;
use http::{Request, StatusCode, Uri, header};
use jiff::Timestamp;
use sayso_client::proto::{self, Card, CardCopies, LoggedChange, ReadChangesRequest, SaveProgressRequest};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use crate::channel::{Channel, OWED_MAX, READ_WAIT, pause};
use crate::{Error, Result, Setting, Settings, render, signer};

pub const NAME: &str = "webhook";
pub const ABOUT: &str = "Send each change of a card to a URL, signed as Standard Webhooks";
pub const SETTINGS: &[Setting] = &[
    Setting::required("url", "Where to POST"),
    Setting::optional("secret", "A signing secret to keep, whsec_…; by default a new one").secret(),
];

const TIME_MAX: Duration = Duration::from_secs(15);
const PAUSE_MAX: Duration = Duration::from_secs(3600);
/// About three days'.
const TRIES_MAX: u32 = 84;
/// Up to this many due changes go one by one, in the log's order. More go [`SENDS_MAX`] at a time.
const BACKLOG: usize = 24;
const SENDS_MAX: usize = 16;
/// The stored state of a channel whose endpoint has answered 410, and the cause that is shown.
const GONE: &str = "the endpoint answered 410 Gone, so nothing is sent until it is connected again";

/// Writes a card as JSON.
pub type CardJson = fn(&Card) -> serde_json::Result<Box<RawValue>>;

pub fn add_secret(settings: &mut Settings) {
    let new = || format!("whsec_{}", STANDARD.encode(rand::random::<[u8; 32]>()));
    settings.entry("secret".into()).or_insert_with(new);
}

pub struct Webhook<'a> {
    channel: &'a Channel,
    url: Uri,
    key: Vec<u8>,
}

#[derive(Serialize)]
struct Payload<'a> {
    r#type: &'a str,
    timestamp: Timestamp,
    tenant: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    seq: Option<u64>,
    #[serde(skip_serializing_if = "str::is_empty")]
    person: &'a str,
    data: &'a RawValue,
}

struct Owed {
    card: String,
    seq: u64,
    id: String,
    body: Vec<u8>,
    failures: u32,
    due_at: Instant,
    /// Why an earlier change of the card was given up.
    lost: String,
}

impl<'a> Webhook<'a> {
    pub fn open(channel: &'a Channel) -> Result<Self> {
        let refused = |cause: &str| Error::Refused(cause.into());
        let url = channel.context.required("url")?.parse::<Uri>().ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.ok_or_else(|| refused("`url` is not an http or https URL"))?;
        if url.authority().is_some_and(|authority| authority.as_str().contains('@')) {
            return Err(refused(
                "`url` cannot hold a user or password; have the endpoint check the signature",
            ));
        }
        let key = channel
            .context
            .required("secret")?
            .strip_prefix("whsec_")
            .and_then(|key| STANDARD.decode(key).ok());
        let key = key.filter(|key| (24..=64).contains(&key.len()));
        Ok(Webhook {
            channel,
            url,
            key: key.ok_or_else(|| refused("`secret` is `whsec_` and 24 to 64 bytes in base64"))?,
        })
    }

    /// Refuses a forbidden destination. It sends nothing, since the endpoint does not have the secret yet,
    /// and the name need not resolve yet either.
    pub async fn check(&self) -> Result<()> {
        match self.channel.context.guard.admit(&self.url).await {
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub async fn test(&self, person: &str) -> Result<()> {
        let (timestamp, tenant, data) = (Timestamp::now(), &self.channel.tenant, RawValue::NULL);
        let payload = Payload { r#type: "channel.test", timestamp, tenant, seq: None, person, data };
        let id = format!("msg_{}", hex::encode(rand::random::<[u8; 16]>()));
        self.send(&id, &serde_json::to_vec(&payload).unwrap_or_default()).await
    }

    async fn send(&self, id: &str, body: &[u8]) -> Result<()> {
        let timestamp = Timestamp::now().as_second();
        let signature =
            signer(&self.key).chain_update(format!("{id}.{timestamp}.")).chain_update(body).finalize();
        let request = Request::post(&self.url)
            .header(header::CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{}", STANDARD.encode(signature.into_bytes())))
            .body(body.to_vec());
        let request = request.map_err(|error| Error::Refused(error.to_string()))?;
        let response = self.channel.context.guard.fetch_within(request, TIME_MAX).await?;
        let asked =
            response.headers().get(header::RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?));
        match (response.status(), asked) {
            (status, _) if status.is_success() => Ok(()),
            (StatusCode::GONE, _) => Err(Error::Refused(GONE.into())),
            (StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE, Some(delay)) => {
                Err(Error::Limited(delay))
            }
            (status, _) if status.is_redirection() => {
                Err(Error::Failed(format!("the endpoint answered {status}, and redirects are not followed")))
            }
            (status, _) => Err(Error::Failed(format!("the endpoint answered {status}"))),
        }
    }

    /// It ends only if the server fails it.
    pub async fn run(&self, card_json: CardJson) -> sayso_client::Result<()> {
        let (client, mut read_to) = (&self.channel.context.client, self.channel.position);
        let (mut queue, mut is_gone) = (VecDeque::<Owed>::new(), self.channel.state == GONE);
        let mut free_at = Instant::now();
        loop {
            let next = heads(&queue).map(|(_, owed)| owed.due_at.max(free_at)).min();
            let wait = next.map(|at| at.saturating_duration_since(Instant::now()));
            if queue.len() < OWED_MAX {
                let wait = Some(wait.and_then(|wait| wait.try_into().ok()).unwrap_or(READ_WAIT));
                let read = client
                    .read_changes(ReadChangesRequest { after: read_to, wait, with_cards: true, roster: 0 })
                    .await?;
                queue.extend(read.changes.iter().filter_map(|change| self.owed(change, card_json)));
                read_to = read.seq;
            } else {
                sleep(wait.unwrap_or_default()).await;
            }
            let now = Instant::now();
            let mut due: Vec<_> = heads(&queue).filter(|(_, owed)| owed.due_at.max(free_at) <= now).collect();
            due.truncate(if due.len() > BACKLOG { SENDS_MAX } else { 1 });
            let sending = due.into_iter().map(async |(index, owed): (usize, &Owed)| match is_gone {
                true => (index, Err(Error::Refused(GONE.into()))),
                false => (index, self.channel.attempt(self.send(&owed.id, &owed.body)).await),
            });
            let (results, mut cards, mut problem) =
                (join_all(sending.collect::<Vec<_>>()).await, Vec::new(), None);
            for (index, result) in results.into_iter().rev() {
                problem = Some(result.as_ref().err().map(Error::to_string).unwrap_or_default());
                if let Err(Error::Limited(delay)) = result {
                    free_at = Instant::now() + delay.min(PAUSE_MAX);
                }
                if !is_gone && problem.as_deref() == Some(GONE) {
                    client
                        .save_progress(SaveProgressRequest { state: Some(GONE.into()), ..Default::default() })
                        .await?;
                    is_gone = true;
                }
                cards.push(record(&mut queue, index, result));
            }
            if !cards.is_empty() {
                self.channel
                    .save(cards, queue.front().map_or(read_to, |first| first.seq - 1), problem)
                    .await?;
            }
        }
    }

    /// `None` for a change that was dealt with before a restart.
    fn owed(&self, change: &LoggedChange, card_json: CardJson) -> Option<Owed> {
        let (card, copy) = (change.card.as_ref()?, change.copies.first());
        if copy.and_then(|copy| copy.memo.parse().ok()) >= Some(change.seq) {
            return None;
        }
        let payload = Payload {
            r#type: &change.kind.replacen('_', ".", 1),
            timestamp: render::instant(change.time),
            tenant: &self.channel.tenant,
            seq: Some(change.seq),
            person: &change.person,
            data: &card_json(card).unwrap_or_default(),
        };
        let id = signer(&self.channel.context.secret)
            .chain_update(format!("webhook {}", change.position))
            .finalize();
        Some(Owed {
            card: card.id.clone(),
            seq: change.seq,
            id: format!("msg_{}", hex::encode(&id.into_bytes()[..16])),
            body: serde_json::to_vec(&payload).unwrap_or_default(),
            failures: 0,
            due_at: Instant::now(),
            lost: copy.filter(|copy| !copy.retrying).map(|copy| copy.failure.clone()).unwrap_or_default(),
        })
    }
}

/// Each card's earliest change, with its place in the queue.
fn heads(queue: &VecDeque<Owed>) -> impl Iterator<Item = (usize, &Owed)> {
    let mut seen = HashSet::new();
    queue.iter().enumerate().filter(move |&(_, owed)| seen.insert(owed.card.as_str()))
}

/// Takes a change out of the queue or puts it off, and gives the copy to store. Its memo is the last seq dealt with.
fn record(queue: &mut VecDeque<Owed>, index: usize, result: Result<()>) -> CardCopies {
    let owed = &mut queue[index];
    let retrying = matches!(result, Err(Error::Failed(_) | Error::Limited(_))) && owed.failures < TRIES_MAX;
    let failure = result.err().map_or_else(|| owed.lost.clone(), |error| error.to_string());
    let (card, done) = (owed.card.clone(), owed.seq - u64::from(retrying));
    if retrying {
        owed.failures += 1;
        owed.due_at = Instant::now() + pause(owed.failures, PAUSE_MAX);
    } else {
        queue.remove(index);
        queue.iter_mut().filter(|later| later.card == card).for_each(|later| later.lost.clone_from(&failure));
    }
    CardCopies {
        card,
        copies: vec![proto::Copy { person: String::new(), memo: done.to_string(), failure, retrying }],
    }
}

/// Seconds, or a date.
fn retry_after(value: &str) -> Option<Duration> {
    let until = || {
        jiff::fmt::rfc2822::parse(value).ok()?.timestamp().duration_since(Timestamp::now()).try_into().ok()
    };
    value.trim().parse().ok().map(Duration::from_secs).or_else(until)
}
