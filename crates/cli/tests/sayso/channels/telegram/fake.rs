//! Telegram's Bot API for one bot, by the limits in `@grammyjs/types`, and people who press and type.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Bytes;
use axum::http::{Request, StatusCode, Uri};
use serde_json::{Value, json};

use crate::channels::chat::{Chat, Seen, Traffic, Trouble, fetch, items, length, text};
use crate::channels::{connect, listen};
use crate::harness::*;

pub const TOKEN: &str = "4242:FAKE-bot_token";
const BOT: u64 = 4242;

#[derive(Default)]
pub struct Bot {
    traffic: Traffic,
    /// What it sent. Each has an `id`, which is its `message_id`.
    messages: Vec<Value>,
    /// Those that no poll has confirmed.
    pub updates: VecDeque<Value>,
    last_id: u64,
    polls: u64,
    toasts: HashMap<String, String>,
    /// The arguments of `setWebhook`.
    pub webhook: Value,
}

pub struct Telegram {
    pub api_url: String,
    bot: Arc<Mutex<Bot>>,
}

/// An HTTP status and a description.
type Failure = (u16, String);

fn bad(description: &str) -> Failure {
    (400, format!("Bad Request: {description}"))
}

fn user(person: &str) -> u64 {
    1001 + ["olivia", "adam", "maya", "finn", "fay", "stranger"]
        .iter()
        .position(|name| *name == person)
        .unwrap() as u64
}

fn buttons(message: &Value) -> impl Iterator<Item = &Value> {
    items(&message["reply_markup"]["inline_keyboard"]).iter().flat_map(items)
}

fn check(message: &Value) -> Result<(), Failure> {
    let (units, entities) = (length(&message["text"]) as u64, items(&message["entities"]));
    let is_inside = |entity: &Value| {
        let (offset, length) = (entity["offset"].as_u64().unwrap(), entity["length"].as_u64().unwrap());
        length > 0 && offset + length <= units
    };
    let is_button = |button: &Value| {
        length(&button["text"]) > 0 && (1..=64).contains(&text(&button["callback_data"]).len())
    };
    let rules = [
        (units > 0, "message text is empty"),
        (units <= 4096, "message is too long"),
        (message["parse_mode"].is_null(), "this fake parses no markup"),
        (entities.len() <= 100 && entities.iter().all(is_inside), "can't parse entities"),
        (buttons(message).all(is_button), "BUTTON_DATA_INVALID"),
    ];
    rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(bad(rule)))
}

fn seen(message: &Value) -> Seen {
    // Telegram looks for links, mentions and commands everywhere but in code.
    let mut units: Vec<_> = text(&message["text"]).encode_utf16().collect();
    for code in items(&message["entities"])
        .iter()
        .filter(|entity| entity["type"] == "code" || entity["type"] == "pre")
    {
        let [offset, length] = ["offset", "length"].map(|name| code[name].as_u64().unwrap() as usize);
        units[offset..offset + length].fill(32);
    }
    let parsed = String::from_utf16(&units).unwrap();
    let found: Vec<_> =
        parsed.split_whitespace().filter(|word| word.contains(['/', '@'])).map(String::from).collect();
    Seen {
        text: text(&message["text"]).into(),
        buttons: buttons(message).map(|button| text(&button["callback_data"]).into()).collect(),
        is_inert: found.iter().all(|word| word.starts_with("http://127."))
            && message["link_preview_options"]["is_disabled"] == true,
        links: found,
        raw: message.clone(),
    }
}

/// One of the bot's messages, as it appears in an update.
fn quoted(message: &Value) -> Value {
    let keyboard = buttons(message).next().map(|_| &message["reply_markup"]);
    json!({"message_id": message["id"], "from": {"id": BOT, "is_bot": true}, "text": message["text"], "reply_markup": keyboard})
}

impl Bot {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn call(&mut self, method: &str, mut arguments: Value) -> Result<Value, Failure> {
        if method == "sendMessage" || method == "editMessageText" {
            check(&arguments).inspect_err(|fault| self.traffic.faults.push(fault.1.clone()))?;
            self.traffic.admit(text(&arguments["chat_id"])).map_err(|trouble| match trouble {
                Trouble::Limit(seconds) => (429, format!("Too Many Requests: retry after {seconds}")),
                Trouble::Outage => (502, "Bad Gateway".into()),
                Trouble::Unfit => bad("ENTITIES_TOO_LONG"),
                Trouble::NoSuchConversation => bad("chat not found"),
            })?;
        }
        match method {
            "getMe" => return Ok(json!({"id": BOT, "is_bot": true, "username": "acme_sayso_bot"})),
            "getWebhookInfo" => return Ok(json!({"url": text(&self.webhook["url"])})),
            "setWebhook" => self.webhook = arguments,
            "deleteWebhook" => self.webhook = Value::Null,
            "sendMessage" => {
                let id = self.next_id();
                arguments["id"] = id.into();
                self.messages.push(arguments);
                return Ok(json!({"message_id": id}));
            }
            "editMessageText" => {
                let is_it = |old: &&mut Value| {
                    old["id"] == arguments["message_id"] && old["chat_id"] == arguments["chat_id"]
                };
                let message = self.messages.iter_mut().find(is_it).ok_or(bad("message to edit not found"))?;
                if fields(message, "text entities reply_markup")
                    == fields(&arguments, "text entities reply_markup")
                {
                    return Err(bad("message is not modified"));
                }
                arguments["id"] = message["id"].take();
                *message = arguments;
            }
            "answerCallbackQuery" if length(&arguments["text"]) > 200 => return Err(bad("MESSAGE_TOO_LONG")),
            "answerCallbackQuery" => {
                self.toasts
                    .insert(text(&arguments["callback_query_id"]).into(), text(&arguments["text"]).into());
            }
            _ => return Err((404, "Not Found".into())),
        }
        Ok(true.into())
    }
}

async fn poll(bot: &Mutex<Bot>, arguments: Value) -> Result<Value, Failure> {
    let number = |name: &str, default| arguments[name].as_u64().unwrap_or(default);
    let end = Instant::now() + Duration::from_secs(number("timeout", 0));
    let this_poll = {
        let mut bot = bot.lock().unwrap();
        bot.updates.retain(|update| update["update_id"].as_u64().unwrap() >= number("offset", 0));
        bot.polls += 1;
        bot.polls
    };
    let is_over = |bot: &Bot| bot.polls != this_poll || !bot.webhook.is_null();
    let goes_on = |bot: &Bot| !is_over(bot) && bot.updates.is_empty() && Instant::now() < end;
    while goes_on(&bot.lock().unwrap()) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let bot = bot.lock().unwrap();
    if is_over(&bot) {
        return Err((409, "Conflict: terminated by other getUpdates or setWebhook request".into()));
    }
    Ok(bot.updates.iter().take(number("limit", 100) as usize).cloned().collect())
}

async fn serve(bot: Arc<Mutex<Bot>>, url: Uri, body: Bytes) -> (StatusCode, String) {
    let arguments = serde_json::from_slice(&body).unwrap();
    let result = match url.path().strip_prefix(&format!("/bot{TOKEN}/")) {
        None => Err((401, "Unauthorized".into())),
        Some("getUpdates") => poll(&bot, arguments).await,
        Some(method) => bot.lock().unwrap().call(method, arguments),
    };
    let (status, reply) = match result {
        Ok(result) => (200, json!({"ok": true, "result": result})),
        Err((status, description)) => {
            let retry_after =
                description.split_once("retry after ").map(|(_, seconds)| seconds.parse::<u64>().unwrap());
            (
                status,
                json!({"ok": false, "error_code": status, "description": description, "parameters": {"retry_after": retry_after}}),
            )
        }
    };
    (status.try_into().unwrap(), reply.to_string())
}

impl Telegram {
    pub async fn new() -> Self {
        let bot = Arc::<Mutex<Bot>>::default();
        let shared = bot.clone();
        let api = move |url: Uri, body: Bytes| serve(shared.clone(), url, body);
        Self { api_url: listen(Router::new().fallback(api)).await, bot }
    }

    pub async fn connect(&self, tenant: &Tenant, flags: &[&str]) -> Value {
        connect(tenant, "telegram", &[&["--api-url", &self.api_url, "--bot-token", TOKEN], flags].concat())
            .await
    }

    pub fn bot(&self) -> MutexGuard<'_, Bot> {
        self.bot.lock().unwrap()
    }

    /// Keeps an update for the next poll, or sends it to the webhook.
    pub async fn deliver(&self, mut update: Value) {
        update["update_id"] = self.bot().next_id().into();
        let secret = self.bot().webhook["secret_token"].as_str().map(String::from);
        match secret {
            Some(secret) => assert_eq!(self.call_back(&update, &secret).await, 200),
            None => self.bot().updates.push_back(update),
        }
    }

    pub async fn call_back(&self, update: &Value, secret: &str) -> StatusCode {
        let request =
            Request::post(text(&self.bot().webhook["url"])).header("X-Telegram-Bot-Api-Secret-Token", secret);
        fetch(request.body(update.to_string().into()).unwrap()).await.status()
    }

    pub fn pressing(&self, person: &str, copy: &Seen, choice: &str) -> Value {
        let (id, from) = (self.bot().next_id().to_string(), json!({"id": user(person), "is_bot": false}));
        json!({"callback_query": {"id": id, "from": from, "message": quoted(&copy.raw), "data": copy.button(choice)}})
    }

    pub fn typing(&self, person: &str, target: Option<&Seen>, typed: &str) -> Value {
        let id = self.bot().next_id();
        json!({"message": {
            "message_id": id, "from": {"id": user(person), "is_bot": false}, "chat": {"id": user(person), "type": "private"},
            "text": typed, "reply_to_message": target.map(|target| quoted(&target.raw)),
        }})
    }

    /// People are no faster than the limit on the bot's replies.
    async fn think(&self, person: &str) {
        let chat = user(person).to_string();
        eventually("a quiet chat", async || self.bot().traffic.has_room(&chat, 2).then_some(())).await;
    }

    /// Sends a message, and returns the bot's reply to it.
    pub async fn write(&self, person: &str, target: Option<&Seen>, typed: &str) -> Seen {
        self.think(person).await;
        let update = self.typing(person, target, typed);
        let id = update["message"]["message_id"].clone();
        self.deliver(update).await;
        self.message(person, |seen| seen.raw["reply_parameters"]["message_id"] == id).await
    }
}

impl Chat for Telegram {
    const KIND: &str = "telegram";

    async fn connected(tenant: &Tenant) -> Self {
        let telegram = Self::new().await;
        telegram.connect(tenant, &[]).await;
        telegram
    }

    fn messages(&self, person: &str) -> Vec<Seen> {
        let chat = user(person).to_string();
        self.bot().messages.iter().filter(|message| message["chat_id"] == chat).map(seen).collect()
    }

    async fn press(&self, person: &str, copy: &Seen, choice: &str) -> String {
        let update = self.pressing(person, copy, choice);
        let id = text(&update["callback_query"]["id"]).to_owned();
        self.deliver(update).await;
        eventually("the button's spinner to stop", async || self.bot().toasts.remove(&id)).await
    }

    async fn press_and_write(&self, person: &str, copy: &Seen, choice: &str, note: &str) {
        self.think(person).await;
        assert_eq!(self.press(person, copy, choice).await, "Reply with your note.");
        let question = self.message(person, |seen| seen.raw["reply_markup"]["force_reply"] == true).await;
        assert!(!self.write(person, Some(&question), note).await.text.starts_with("Refused"));
    }

    fn traffic<T>(&self, read: impl FnOnce(&mut Traffic) -> T) -> T {
        read(&mut self.bot().traffic)
    }
}
