//! A Slack workspace with one app: the Web API, Socket Mode, signed requests, and members who press buttons.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Request, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::{SinkExt, StreamExt};
use hmac::{KeyInit, Mac};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Message;

use super::limits::{check_message, check_view, has_markup, objects, shown};
use crate::channels::chat::{Chat, Seen, Traffic, Trouble, fetch, text};
use crate::channels::{connect, listen};
use crate::harness::*;

pub const BOT_TOKEN: &str = "xoxb-FAKE-BOT";
pub const APP_TOKEN: &str = "xapp-FAKE-APP";
pub const SECRET: &str = "FAKE-SIGNING-SECRET";
pub const ROOM: &str = "CAPPROVALS";

#[derive(Default)]
pub struct Workspace {
    traffic: Traffic,
    socket_url: String,
    /// Each has an `id`, which is its `ts`.
    messages: Vec<Value>,
    whispers: Vec<Value>,
    triggers: HashSet<String>,
    dialogs: HashMap<String, Value>,
    pub sockets: Vec<mpsc::UnboundedSender<Value>>,
    acknowledgements: HashMap<String, Value>,
}

/// With `SOCKET`, interactions go through Socket Mode, and otherwise as signed requests.
pub struct Slack<const SOCKET: bool> {
    pub api_url: String,
    pub request_url: String,
    workspace: Arc<Mutex<Workspace>>,
}

fn member(person: &str) -> String {
    format!("U{}", person.to_uppercase())
}

fn conversation(id: &str) -> String {
    id.strip_prefix('U').map_or(id.to_owned(), |name| format!("D{name}"))
}

fn unique() -> String {
    format!("{:016x}", rand::random::<u64>())
}

fn failure(code: &str) -> Value {
    json!({"ok": false, "error": code})
}

impl Workspace {
    fn serve(&mut self, method: &str, headers: &HeaderMap, body: &[u8]) -> Response {
        let token = if method == "apps.connections.open" { APP_TOKEN } else { BOT_TOKEN };
        let arguments: Value = serde_json::from_slice(body).unwrap();
        assert!(headers["content-type"].to_str().unwrap().starts_with("application/json"));
        let admitted = match method {
            "chat.postMessage" | "chat.update" => {
                self.traffic.admit(&conversation(text(&arguments["channel"])))
            }
            _ => Ok(()),
        };
        let reply = match admitted {
            _ if headers["authorization"] != format!("Bearer {token}") => failure("invalid_auth"),
            Err(Trouble::Limit(seconds)) => {
                let retry_after = [("Retry-After", seconds.to_string())];
                return (StatusCode::TOO_MANY_REQUESTS, retry_after, failure("ratelimited").to_string())
                    .into_response();
            }
            Err(Trouble::Outage) => return (StatusCode::BAD_GATEWAY, "<html>").into_response(),
            Err(Trouble::Unfit) => failure("msg_blocks_too_long"),
            Err(Trouble::NoSuchConversation) => failure("channel_not_found"),
            Ok(()) => self.call(method, arguments).unwrap_or_else(|fault| {
                self.traffic.faults.push(format!("{method}: {fault}"));
                failure(fault.split(':').next().unwrap())
            }),
        };
        reply.to_string().into_response()
    }

    fn call(&mut self, method: &str, mut arguments: Value) -> Result<Value, String> {
        match method {
            "auth.test" => {
                return Ok(json!({"ok": true, "team": "Acme", "user": "sayso", "user_id": "USAYSO"}));
            }
            "apps.connections.open" => return Ok(json!({"ok": true, "url": self.socket_url})),
            "chat.postMessage" => {
                check_message(&arguments)?;
                let (channel, ts) = (
                    conversation(text(&arguments["channel"])),
                    format!("1800000000.{:04}00", self.messages.len()),
                );
                (arguments["channel"], arguments["id"]) = (json!(channel), json!(ts));
                self.messages.push(arguments);
                return Ok(json!({"ok": true, "channel": channel, "ts": ts}));
            }
            "chat.update" => {
                check_message(&arguments)?;
                let is_it =
                    |old: &&mut Value| old["channel"] == arguments["channel"] && old["id"] == arguments["ts"];
                let message = self.messages.iter_mut().find(is_it).ok_or("message_not_found")?;
                // What an update leaves out stays as it was.
                message.as_object_mut().unwrap().append(arguments.as_object_mut().unwrap());
            }
            "chat.postEphemeral" => {
                check_message(&arguments)?;
                self.whispers.push(arguments);
            }
            "views.open" => {
                check_view(&arguments["view"])?;
                let trigger =
                    self.triggers.take(text(&arguments["trigger_id"])).ok_or("exchanged_trigger_id")?;
                self.dialogs.insert(trigger, arguments["view"].take());
            }
            _ => return Err("unknown_method".into()),
        }
        Ok(json!({"ok": true}))
    }
}

async fn serve_socket(socket: TcpStream, workspace: Arc<Mutex<Workspace>>) -> Option<()> {
    let mut socket = tokio_tungstenite::accept_async(socket).await.ok()?;
    let (sender, mut outgoing) = mpsc::unbounded_channel();
    sender.send(json!({"type": "hello", "num_connections": 1})).unwrap();
    workspace.lock().unwrap().sockets.push(sender);
    loop {
        tokio::select! {
            next = outgoing.recv() => socket.send(Message::text(next?.to_string())).await.ok()?,
            incoming = socket.next() => if let Message::Text(json) = incoming?.ok()? {
                let reply: Value = serde_json::from_str(&json).unwrap();
                let id = text(&reply["envelope_id"]).to_owned();
                workspace.lock().unwrap().acknowledgements.insert(id, reply["payload"].clone());
            }
        }
    }
}

impl<const SOCKET: bool> Slack<SOCKET> {
    pub async fn new() -> Self {
        let sockets = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let socket_url = format!("ws://{}/link/?ticket={}", sockets.local_addr().unwrap(), unique());
        let workspace = Arc::new(Mutex::new(Workspace { socket_url, ..Workspace::default() }));
        let (for_sockets, for_api) = (workspace.clone(), workspace.clone());
        tokio::spawn(async move {
            while let Ok((socket, _)) = sockets.accept().await {
                tokio::spawn(serve_socket(socket, for_sockets.clone()));
            }
        });
        let api = move |url: Uri, headers: HeaderMap, body: Bytes| {
            let method = url.path().strip_prefix("/api/").unwrap();
            std::future::ready(for_api.lock().unwrap().serve(method, &headers, &body))
        };
        Self {
            api_url: listen(Router::new().fallback(api)).await + "/api",
            request_url: String::new(),
            workspace,
        }
    }

    pub async fn connected_with(tenant: &Tenant, flags: &[&str]) -> Self {
        let slack = Self::new().await;
        let way = if SOCKET { ["--app-token", APP_TOKEN] } else { ["--signing-secret", SECRET] };
        let flags = [&["--api-url", &slack.api_url, "--bot-token", BOT_TOKEN], &way[..], flags].concat();
        let request_url = text(&connect(tenant, "slack", &flags).await["request_url"]).into();
        Self { request_url, ..slack }
    }

    pub fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap()
    }

    /// What Slack sends when a button is pressed.
    pub fn pressing(&self, person: &str, copy: &Seen, choice: &str) -> Value {
        let trigger = unique();
        self.workspace().triggers.insert(trigger.clone());
        let button = objects(&copy.raw).into_iter().find(|object| object["value"] == copy.button(choice));
        json!({
            "type": "block_actions", "user": {"id": member(person)}, "team": {"id": "TACME"}, "trigger_id": trigger,
            "channel": {"id": copy.raw["channel"]}, "message": {"ts": copy.raw["id"]}, "actions": [button],
        })
    }

    pub fn signed(&self, payload: &Value, secret: &str, age_seconds: i64) -> Request<Vec<u8>> {
        let body = form_urlencoded::Serializer::new(String::new())
            .append_pair("payload", &payload.to_string())
            .finish();
        let time = Timestamp::now().as_second() - age_seconds;
        let signer = hmac::Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
        let signature = hex::encode(signer.chain_update(format!("v0:{time}:{body}")).finalize().into_bytes());
        let request =
            Request::post(&self.request_url).header("Content-Type", "application/x-www-form-urlencoded");
        let request = request
            .header("X-Slack-Request-Timestamp", time)
            .header("X-Slack-Signature", format!("v0={signature}"));
        request.body(body.into()).unwrap()
    }

    /// Waits for a connection that is open, and gives the newest.
    pub async fn socket(&self) -> mpsc::UnboundedSender<Value> {
        eventually("a socket", async || {
            self.workspace().sockets.iter().rfind(|open| !open.is_closed()).cloned()
        })
        .await
    }

    /// Sends an interaction, and returns what its acknowledgement carries.
    async fn interact(&self, payload: &Value) -> Value {
        if SOCKET {
            return self.interact_on(&self.socket().await, payload).await;
        }
        let response = fetch(self.signed(payload, SECRET, 0)).await;
        assert_eq!(response.status(), 200);
        if response.body().is_empty() {
            Value::Null
        } else {
            serde_json::from_slice(response.body()).unwrap()
        }
    }

    pub async fn interact_on(&self, socket: &mpsc::UnboundedSender<Value>, payload: &Value) -> Value {
        let id = unique();
        socket.send(json!({"type": "interactive", "envelope_id": id, "payload": payload})).unwrap();
        eventually("an acknowledgement", async || self.workspace().acknowledgements.remove(&id)).await
    }

    /// Presses a button and submits its dialog. Returns the error that the dialog then shows, if it stays open.
    pub async fn submit(&self, person: &str, copy: &Seen, choice: &str, note: &str) -> Option<String> {
        let press = self.pressing(person, copy, choice);
        self.interact(&press).await;
        let mut view =
            eventually("a dialog", async || self.workspace().dialogs.remove(text(&press["trigger_id"])))
                .await;
        let input = view["blocks"][0].clone();
        let (block, action) = (text(&input["block_id"]), text(&input["element"]["action_id"]));
        view["state"] = json!({"values": {block: {action: {"type": "plain_text_input", "value": note}}}});
        let reply =
            self.interact(&json!({"type": "view_submission", "user": press["user"], "view": view})).await;
        (reply["response_action"] == "errors").then(|| reply["errors"][block].as_str().unwrap().into())
    }
}

impl<const SOCKET: bool> Chat for Slack<SOCKET> {
    const KIND: &str = "slack";

    async fn connected(tenant: &Tenant) -> Self {
        Self::connected_with(tenant, &[]).await
    }

    /// `person` may also be [`ROOM`].
    fn messages(&self, person: &str) -> Vec<Seen> {
        let channel = if person == ROOM { ROOM.into() } else { conversation(&member(person)) };
        let seen = |message: &Value| {
            let all = |name| {
                objects(message).iter().filter_map(|each| Some(each.get(name)?.as_str()?.into())).collect()
            };
            let is_inert = !has_markup(message) && message["unfurl_media"] == false;
            Seen {
                text: shown(&message["blocks"]),
                buttons: all("value"),
                links: all("url"),
                is_inert,
                raw: message.clone(),
            }
        };
        self.workspace().messages.iter().filter(|message| message["channel"] == channel).map(seen).collect()
    }

    async fn press(&self, person: &str, copy: &Seen, choice: &str) -> String {
        assert_eq!(self.interact(&self.pressing(person, copy, choice)).await, Value::Null);
        let whisper = eventually("a line for the member", async || self.workspace().whispers.pop()).await;
        assert_eq!(fields(&whisper, "user channel"), json!([member(person), copy.raw["channel"]]));
        shown(&whisper["blocks"])
    }

    async fn press_and_write(&self, person: &str, copy: &Seen, choice: &str, note: &str) {
        // On a busy machine the answer can take longer than Slack waits.
        let error = self.submit(person, copy, choice, note).await;
        assert!(error.as_ref().is_none_or(|error| error.contains("not confirmed")), "{error:?}");
    }

    fn traffic<T>(&self, read: impl FnOnce(&mut Traffic) -> T) -> T {
        read(&mut self.workspace().traffic)
    }
}
