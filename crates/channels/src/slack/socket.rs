//! Socket Mode: interactions arrive on a WebSocket that the server opens, so it needs no public address.
//!
//! Slack replaces a connection every few hours, and warns first. The old one is served while the new one opens.

use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{SinkExt, StreamExt};
use http::Uri;
use sayso_destination::Socket;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::Slack;
use crate::chat::{CALL_TIME_MAX, text};
use crate::{Error, Result};

/// After this long a silence, a ping goes out. After twice as long, the connection is dead.
const SILENCE_MAX: Duration = Duration::from_secs(15);
const CONNECTIONS_APART: Duration = Duration::from_secs(1);
const MESSAGE_BYTES_MAX: usize = 1 << 20;
const ENVELOPES_MAX: usize = 256;

type Connection = WebSocketStream<Socket>;
/// `Ok` when Slack asks for a new connection, and an error when this one has ended.
type Ending = mpsc::Sender<Result<()>>;

impl Slack {
    pub async fn stay_connected(&self) -> Result<()> {
        let mut _retiring = JoinSet::new();
        loop {
            let connection = self.connect().await?;
            let earliest_next = Instant::now() + CONNECTIONS_APART;
            let (slack, (ending, mut ended)) = (self.clone(), mpsc::channel(1));
            let mut serving = JoinSet::new();
            serving.spawn(async move {
                let result = slack.serve(connection, &ending).await;
                _ = ending.try_send(result);
            });
            ended.recv().await.unwrap_or_else(|| Err(broken("it stopped")))?;
            _retiring = serving;
            sleep_until(earliest_next).await;
        }
    }

    async fn connect(&self) -> Result<Connection> {
        let url: Uri = self.socket_url().await?.parse().map_err(broken)?;
        let socket = self.context.guard().open(&url).await?;
        let limit = Some(MESSAGE_BYTES_MAX);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let shaking_hands = timeout(CALL_TIME_MAX, client_async_with_config(url, socket, Some(config)));
        Ok(shaking_hands.await.map_err(broken)?.map_err(broken)?.0)
    }

    async fn serve(&self, mut connection: Connection, ending: &Ending) -> Result<()> {
        let mut envelopes = FuturesUnordered::new();
        let (mut heard, mut has_pinged) = (Instant::now(), false);
        loop {
            let outgoing = tokio::select! {
                Some(acknowledgement) = envelopes.next() => acknowledgement,
                () = sleep_until(heard + SILENCE_MAX * (1 + u32::from(has_pinged))) => {
                    if std::mem::replace(&mut has_pinged, true) {
                        return Err(broken("Slack went silent"));
                    }
                    Message::Ping(Default::default())
                }
                incoming = connection.next(), if envelopes.len() < ENVELOPES_MAX => {
                    (heard, has_pinged) = (Instant::now(), false);
                    let incoming = incoming.ok_or_else(|| broken("Slack closed it"))?.map_err(broken)?;
                    let Message::Text(json) = incoming else { continue };
                    let envelope: Value = serde_json::from_str(&json).unwrap_or_default();
                    if envelope["envelope_id"].is_string() {
                        envelopes.push(self.acknowledgement(envelope));
                    } else if envelope["reason"] == "link_disabled" {
                        return Err(broken("Socket Mode was turned off in the app's settings"));
                    } else if envelope["type"] == "disconnect" {
                        _ = ending.try_send(Ok(()));
                    }
                    continue;
                }
            };
            timeout(CALL_TIME_MAX, connection.send(outgoing)).await.map_err(broken)?.map_err(broken)?;
        }
    }

    async fn acknowledgement(&self, envelope: Value) -> Message {
        let mut acknowledgement = json!({"envelope_id": envelope["envelope_id"]});
        if text(&envelope["type"]) == "interactive"
            && let Some(reply) = self.interact(&envelope["payload"]).await
        {
            acknowledgement["payload"] = reply;
        }
        Message::text(acknowledgement.to_string())
    }
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!("the Socket Mode connection failed: {cause}"))
}
