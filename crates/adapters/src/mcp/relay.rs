//! One host's conversation with the server: what passes through, what is checked, and what is cancelled.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use futures_util::future::{join_all, ready};
use futures_util::{StreamExt, stream};
use sayso_client::Client;
use sayso_client::proto::EndTaskRequest;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::catalog::Catalog;
use super::headers::{self, revision};
use super::server::{Piece, Pieces, QUEUE_MAX, Server, Serving, pieces};
use super::unfinished::Unfinished;
use super::{CALL, Proxy};
use crate::proxy::gate::Gate;
use crate::proxy::message::{Invalid, Message, Parcel, id_key};
use crate::proxy::object::{Object, Raw};
use crate::proxy::{lock, warn};

pub struct Relay {
    pub proxy: Arc<Proxy>,
    pub gate: Gate,
    pub server: Server,
    pub catalog: Arc<Catalog>,
    pub unfinished: Unfinished,
    /// Empty without a session.
    pub task: String,
    pub has_checked: AtomicBool,
    /// Ends the calls that wait, and their cards.
    pub closing: CancellationToken,
    serving: Serving,
    flights: Mutex<HashMap<String, Arc<Progress>>>,
}

#[derive(Default)]
pub struct Progress {
    pub cancelled: CancellationToken,
    /// The server has not heard of it yet.
    pub is_held: AtomicBool,
    is_stateless: bool,
}

/// A request of the host's, until it is answered.
pub struct Flight {
    pub relay: Arc<Relay>,
    pub id: Raw,
    pub progress: Arc<Progress>,
    pub out: mpsc::Sender<Piece>,
}

impl Flight {
    /// On a stateless revision, closing a request's stream cancels it.
    pub async fn cancelled(&self) {
        tokio::select! {
            () = self.progress.cancelled.cancelled() => {}
            () = self.out.closed(), if self.relay.serving == Serving::Key => {}
        }
    }

    /// The next piece, unless the request is cancelled first.
    pub async fn next(&self, pieces: &mut Pieces) -> Option<Piece> {
        tokio::select! {
            biased;
            () = self.cancelled() => None,
            piece = pieces.next() => piece,
        }
    }

    pub async fn send(&self, piece: Piece) {
        if piece.response().is_some() {
            // The host may use the id again as soon as it has the answer.
            self.land();
        }
        _ = self.out.send(piece).await;
    }

    fn land(&self) {
        let (mut flights, key) = (lock(&self.relay.flights), id_key(&self.id));
        if flights.get(&key).is_some_and(|progress| Arc::ptr_eq(progress, &self.progress)) {
            flights.remove(&key);
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        self.land();
    }
}

impl Relay {
    pub fn open(proxy: &Arc<Proxy>, client: Client, serving: Serving) -> io::Result<Arc<Relay>> {
        let session = (serving != Serving::Key).then(|| format!("mcp-{:016x}", rand::random::<u64>()));
        let catalog = Arc::<Catalog>::default();
        Ok(Arc::new(Relay {
            proxy: proxy.clone(),
            gate: Gate { client, work: proxy.gate.work.clone() },
            server: Server::connect(&proxy.settings.target, serving, catalog.clone())?,
            catalog,
            unfinished: Unfinished::default(),
            task: session.unwrap_or_default(),
            has_checked: AtomicBool::new(false),
            closing: CancellationToken::new(),
            serving,
            flights: Mutex::default(),
        }))
    }

    /// Takes what a host sent, with its headers if it came over HTTP. All but tool calls reach the server in order.
    pub async fn accept(self: &Arc<Self>, parcel: Parcel, headers: Option<&HeaderMap>) -> Pieces {
        let items = match parcel {
            Parcel::One(item) => return self.accept_one(item, headers).await,
            Parcel::Batch(items) => items,
        };
        let mut replies = Vec::new();
        for item in items {
            replies.push(self.accept_one(item, headers).await);
        }
        gathered(replies)
    }

    async fn accept_one(
        self: &Arc<Self>,
        item: Result<Message, Invalid>,
        headers: Option<&HeaderMap>,
    ) -> Pieces {
        let refused = |invalid: Invalid| Piece::Whole(StatusCode::BAD_REQUEST, Some(invalid.reply())).alone();
        let message = match item {
            Ok(message) => message,
            Err(invalid) => return refused(invalid),
        };
        if let Some(refusal) = headers.and_then(|headers| headers::refusal(headers, &message, None)) {
            return refusal.alone();
        }
        let Some(id) = message.request_id().map(ToOwned::to_owned) else {
            return match message.method.as_deref() {
                Some(CALL) => refused(Invalid::new(None, "a tool call needs an `id`")),
                Some("notifications/cancelled") if !self.cancel(&message) => Piece::accepted().alone(),
                _ => self.notify(message).await.alone(),
            };
        };
        let (is_held, is_stateless) = (message.is(CALL).into(), revision(&message).is_some());
        let progress = Arc::new(Progress { is_held, is_stateless, ..Progress::default() });
        if self.serving != Serving::Key {
            let mut flights = lock(&self.flights);
            if flights.contains_key(&id_key(&id)) {
                return refused(Invalid::new(Some(id), "a request with this `id` is still in flight"));
            }
            flights.insert(id_key(&id), progress.clone());
        }
        let (out, queue) = mpsc::channel(QUEUE_MAX);
        let flight = Flight { relay: self.clone(), id, progress, out };
        if message.is(CALL) {
            self.gate.work.spawn(flight.call(message, headers.cloned()));
        } else {
            let (changes, request) = (self.catalog.changes(), message.clone());
            tokio::spawn(flight.pass(request, self.server.send(message, None).await, changes));
        }
        pieces(queue)
    }

    async fn notify(&self, message: Message) -> Piece {
        match self.server.send(message, None).await.next().await {
            Some(Piece::Opened | Piece::Event(_)) | None => Piece::accepted(),
            Some(piece) => piece,
        }
    }

    /// Whether the server needs to hear of the cancellation.
    fn cancel(&self, notification: &Message) -> bool {
        let id = notification.params.get("requestId").map(id_key);
        let Some(progress) = id.and_then(|id| lock(&self.flights).remove(&id)) else {
            return self.serving != Serving::Key;
        };
        progress.cancelled.cancel();
        let is_closed_instead = progress.is_stateless && matches!(self.server, Server::Remote(_));
        !progress.is_held.load(Relaxed) && !is_closed_instead
    }

    /// What the server says outside of any request. The relay is in use for as long as this is.
    pub fn listen(self: &Arc<Self>, after: Option<String>) -> Pieces {
        let relay = self.clone();
        self.server.listen(after).inspect(move |_| _ = &relay).boxed()
    }

    /// Cancels the cards that wait, and ends the server's session and the task. Gives a process's exit code.
    pub async fn close(&self) -> Option<i32> {
        self.closing.cancel();
        let code = self.server.close().await;
        self.unfinished.clear();
        if self.has_checked.load(Relaxed) && !self.task.is_empty() {
            let (client, requester) =
                (self.gate.client.clone(), self.proxy.settings.context.requester.clone());
            let request = EndTaskRequest { task: self.task.clone(), requester };
            self.gate.work.spawn(async move {
                if let Err(error) = client.end_task(request).await {
                    warn(format_args!("the session's task was not ended: {error}"));
                }
            });
        }
        code
    }
}

impl Flight {
    async fn pass(self, request: Message, mut pieces: Pieces, changes: u64) {
        while let Some(mut piece) = self.next(&mut pieces).await {
            if request.is("tools/list") {
                piece = match piece {
                    Piece::Whole(status, Some(response)) => {
                        Piece::Whole(status, Some(self.relay.listed(&request, response, changes).await))
                    }
                    // Without its ids, since a resumed stream would replay the whole list.
                    Piece::Event(event) => match event.message {
                        Some(response) if response.method.is_none() => {
                            Piece::event(self.relay.listed(&request, response, changes).await)
                        }
                        Some(other) => Piece::event(other),
                        None => continue,
                    },
                    other => other,
                };
            } else if let Some(response) = piece.response() {
                self.relay.unfinished.follow_task(&request, response);
            }
            self.send(piece).await;
        }
    }
}

/// The replies to a batch: what comes on the way as it comes, and then the responses in one array.
fn gathered(replies: Vec<Pieces>) -> Pieces {
    let (out, queue) = mpsc::channel(QUEUE_MAX);
    let responses = replies.into_iter().map(|mut pieces| {
        let out = out.clone();
        async move {
            while let Some(piece) = pieces.next().await {
                match piece.into_message() {
                    Some(response) if response.method.is_none() => return Some(response.members),
                    Some(other) => out.send(Piece::event(other)).await.ok()?,
                    None => {}
                }
            }
            None
        }
    });
    let gathering = join_all(responses.collect::<Vec<_>>());
    let last = async move {
        let responses: Vec<Object> = gathering.await.into_iter().flatten().collect();
        let piece =
            if responses.is_empty() { Piece::accepted() } else { Piece::answer(Message::batch(&responses)) };
        _ = out.send(piece).await;
    };
    stream::select(pieces(queue), stream::once(last).filter_map(|()| ready(None))).boxed()
}
