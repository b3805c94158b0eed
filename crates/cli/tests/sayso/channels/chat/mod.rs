//! What the fakes of Slack and Telegram have in common, and the cases that both services must pass.

pub mod answers;
pub mod deliveries;

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::http::{Request, Response};
use sayso_client::proto::CheckRequest;
use sayso_destination::Guard;
use serde_json::Value;

use super::company;
use crate::harness::*;

/// A message as its reader sees it.
#[derive(Clone, Debug)]
pub struct Seen {
    pub text: String,
    /// The values of its buttons.
    pub buttons: Vec<String>,
    pub links: Vec<String>,
    /// The service made no mention, command, preview or link of its own from the text.
    pub is_inert: bool,
    /// As the service holds it.
    pub raw: Value,
}

impl Seen {
    pub fn choices(&self) -> Vec<&str> {
        let mut choices: Vec<_> = self.buttons.iter().map(|value| value.split(':').nth(2).unwrap()).collect();
        choices.sort_unstable();
        choices
    }

    pub fn button(&self, choice: &str) -> &str {
        let found = self.buttons.iter().find(|value| value.split(':').nth(2) == Some(choice));
        found.unwrap_or_else(|| panic!("no button `{choice}` in {self:#?}"))
    }

    #[track_caller]
    pub fn shows(&self, texts: &[&str]) {
        for text in texts {
            assert!(self.text.contains(text), "no `{text}` in:\n{}", self.text);
        }
    }
}

/// A fake service. People are named as in the policy, and any other name is a stranger's.
pub trait Chat: Sized {
    const KIND: &str;

    async fn connected(tenant: &Tenant) -> Self;

    /// The cards and digests in a person's conversation, oldest first.
    fn messages(&self, person: &str) -> Vec<Seen>;

    /// Presses a button, and returns what the person is told.
    async fn press(&self, person: &str, copy: &Seen, choice: &str) -> String;

    /// Presses a button that asks for a note, and gives it.
    async fn press_and_write(&self, person: &str, copy: &Seen, choice: &str, note: &str);

    fn traffic<T>(&self, read: impl FnOnce(&mut Traffic) -> T) -> T;

    /// Waits for a message.
    async fn message(&self, person: &str, wanted: impl Fn(&Seen) -> bool) -> Seen {
        eventually(&format!("a message to {person} from {}", Self::KIND), async || {
            self.traffic(|traffic| assert_eq!(traffic.faults, [""; 0]));
            self.messages(person).into_iter().find(&wanted)
        })
        .await
    }

    /// Waits for a copy with buttons.
    async fn copy(&self, person: &str, card: &str) -> Seen {
        self.message(person, |seen| seen.buttons.iter().any(|value| value.starts_with(card))).await
    }

    /// Waits until a copy has lost its buttons, and says `status`.
    async fn closed(&self, person: &str, copy: &Seen, status: &str) {
        self.message(person, |seen| {
            seen.raw["id"] == copy.raw["id"] && seen.buttons.is_empty() && seen.text.contains(status)
        })
        .await;
    }
}

/// A new tenant, connected to a fake of its own.
pub async fn connected<C: Chat>(server: &Server) -> (Tenant, C) {
    let tenant = newcomer(server).await;
    let chat = C::connected(&tenant).await;
    (tenant, chat)
}

pub async fn newcomer(server: &Server) -> Tenant {
    static TENANTS: AtomicU32 = AtomicU32::new(0);
    company(server, &format!("chat-{}", TENANTS.fetch_add(1, Relaxed))).await
}

/// Opens a card, and waits for olivia's copy.
pub async fn asked(tenant: &Tenant, chat: &impl Chat, agent: &str, call: &CheckRequest) -> (String, Seen) {
    let card = tenant.ask(agent, call).await;
    let copy = chat.copy("olivia", &card).await;
    (card, copy)
}

/// A request to a test's own server.
pub async fn fetch(request: Request<Vec<u8>>) -> Response<Vec<u8>> {
    let host = request.uri().host().unwrap().to_owned();
    assert!(host.starts_with("127."), "{host} is not a test's");
    Guard::new(&[host]).fetch_within(request, PATIENCE).await.unwrap()
}

/// What a service does to a message, in place of taking it.
#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    /// For so many seconds.
    Limit(u64),
    Outage,
    Unfit,
    NoSuchConversation,
}

/// Both services take a message a second in one conversation, after a short burst.
const BURST: u32 = 4;
const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Traffic {
    /// For the next messages, one each.
    pub troubles: VecDeque<Trouble>,
    /// Requests that broke a documented limit of size or form.
    pub faults: Vec<String>,
    /// Messages that came too fast, or before a pause was over.
    pub too_early: u32,
    paused_until: Option<Instant>,
    /// When each conversation will have its whole burst again.
    rested: HashMap<String, Instant>,
}

impl Traffic {
    pub fn admit(&mut self, conversation: &str) -> Result<(), Trouble> {
        let now = Instant::now();
        if self.paused_until.is_some_and(|until| now < until) || !self.has_room(conversation, 1) {
            self.too_early += 1;
            return Err(Trouble::Limit(1));
        }
        let rested = self.rested.entry(conversation.into()).or_insert(now);
        *rested = now.max(*rested) + SECOND;
        let trouble = self.troubles.pop_front();
        if let Some(Trouble::Limit(seconds)) = trouble {
            self.paused_until = Some(now + Duration::from_secs(seconds));
        }
        trouble.map_or(Ok(()), Err)
    }

    pub fn has_room(&self, conversation: &str, messages: u32) -> bool {
        self.rested
            .get(conversation)
            .is_none_or(|rested| *rested <= Instant::now() + SECOND * (BURST - messages))
    }
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// In UTF-16 units, which is the strictest way to count characters.
pub fn length(value: &Value) -> usize {
    text(value).encode_utf16().count()
}
