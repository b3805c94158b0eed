//! A server that is a process. Its one output is sorted into the replies of the requests in flight.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use futures_util::StreamExt;
use futures_util::stream;
use rmcp::model::ErrorCode;
use tokio::process::ChildStdout;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::CALL;
use super::catalog::Catalog;
use super::headers::revision;
use super::server::{Piece, Pieces, QUEUE_MAX, Serving, pieces};
use crate::proxy::lines::{Reader, Writer};
use crate::proxy::message::{Message, id_key};
use crate::proxy::object::{Object, Raw, raw};
use crate::proxy::process::Process;
use crate::proxy::{lock, warn};

const TOKEN: &str = "progressToken";
const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
const ENDED: &str = "the MCP server has ended";

pub struct Child {
    process: Mutex<Option<Process>>,
    link: Arc<Link>,
    /// What belongs to no request, and the signal that ends its present listener.
    unasked: Arc<tokio::sync::Mutex<mpsc::Receiver<Piece>>>,
    listener: Mutex<CancellationToken>,
}

struct Link {
    input: Writer,
    serving: Serving,
    /// `None` once the process has ended.
    flights: Mutex<Option<Flights>>,
}

#[derive(Default)]
struct Flights {
    by_id: HashMap<String, Flight>,
    id_by_token: HashMap<String, String>,
    count: u64,
}

#[derive(Clone)]
struct Flight {
    number: u64,
    /// As the host wrote them.
    id: Raw,
    token: Option<Raw>,
    /// Whether its stream may carry what the server says of no request in particular.
    carries: bool,
    is_stateless: bool,
    out: mpsc::Sender<Piece>,
}

impl Child {
    pub fn start(words: &[String], serving: Serving, catalog: Arc<Catalog>) -> io::Result<Child> {
        let (process, output) = Process::start(words, CALL)?;
        let flights = Mutex::new(Some(Flights::default()));
        let link = Arc::new(Link { input: process.input.clone(), serving, flights });
        let (unasked, queue) = mpsc::channel(QUEUE_MAX);
        tokio::spawn(link.clone().sort(output, unasked, catalog));
        let unasked = Arc::new(queue.into());
        Ok(Child { process: Mutex::new(Some(process)), link, unasked, listener: Mutex::default() })
    }

    pub async fn send(&self, mut message: Message, is_the_hosts: bool) -> Pieces {
        let Some(id) = message.request_id().map(ToOwned::to_owned) else {
            let is_sent = self.link.input.send(message.text).await;
            return if is_sent { Piece::accepted() } else { Piece::unsent(None, ENDED) }.alone();
        };
        let (meta, (out, queue)) = (message.params.object("_meta"), mpsc::channel(QUEUE_MAX));
        let (is_stateless, token) = (revision(&message).is_some(), meta.get(TOKEN).map(ToOwned::to_owned));
        let is_listening = message.is("subscriptions/listen");
        let is_streamed = self.link.serving == Serving::Session && !message.is("initialize");
        let carries = is_the_hosts && !is_listening && !message.is("initialize");
        let mut flight = Flight { number: 0, id: id.clone(), token, carries, is_stateless, out };
        let landing = lock(&self.link.flights).as_mut().map(|flights| {
            flights.count += 1;
            flight.number = flights.count;
            let mut landing =
                Landing { link: self.link.clone(), id: id.clone(), token: None, number: flight.number };
            let mut token = flight.token.clone();
            if self.link.serving == Serving::Key {
                landing.id = raw(&flight.number);
                token = token.map(|_| landing.id.clone());
            }
            landing.token = token.as_deref().map(id_key);
            flights.id_by_token.extend(landing.token.clone().map(|token| (token, id_key(&landing.id))));
            flights.by_id.insert(id_key(&landing.id), flight);
            landing
        });
        let Some(landing) = landing else { return Piece::unsent(Some(&id), ENDED).alone() };
        if self.link.serving == Serving::Key {
            if landing.token.is_some() {
                let params = message.params.clone().with("_meta", &meta.with(TOKEN, &landing.id));
                message = message.with("params", &params);
            }
            message = message.with("id", &landing.id);
        }
        if !self.link.input.send(message.text).await {
            return Piece::unsent(Some(&id), ENDED).alone();
        }
        let replies = pieces(queue).inspect(move |_| _ = &landing);
        stream::iter(is_streamed.then_some(Piece::Opened)).chain(replies).boxed()
    }

    /// A new listener takes over from the last.
    pub fn listen(&self) -> Pieces {
        let replaced = CancellationToken::new();
        std::mem::replace(&mut *lock(&self.listener), replaced.clone()).cancel();
        let events = stream::unfold(self.unasked.clone(), async |queue| {
            let piece = queue.lock().await.recv().await?;
            Some((piece, queue))
        });
        Piece::Opened.alone().chain(events.take_until(replaced.cancelled_owned())).boxed()
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.link.flights).is_none()
    }

    pub async fn stop(&self) -> Option<i32> {
        let process = lock(&self.process).take()?;
        Some(process.stop().await.ok().and_then(|status| status.code()).unwrap_or(1))
    }
}

impl Link {
    async fn sort(
        self: Arc<Self>,
        mut output: Reader<ChildStdout>,
        unasked: mpsc::Sender<Piece>,
        catalog: Arc<Catalog>,
    ) {
        while let Some(parcel) = output.next().await {
            for item in parcel.items() {
                let message = item.unwrap_or_else(|invalid| {
                    warn(format_args!(
                        "the MCP server wrote something that is no message: {}",
                        invalid.cause
                    ));
                    Message::error(invalid.id.as_deref(), ErrorCode::INTERNAL_ERROR, &invalid.cause)
                });
                catalog.hear(&message);
                match self.flight_of(&message) {
                    Some(flight) => _ = flight.out.send(self.piece(message, &flight)).await,
                    // Its request was cancelled.
                    None if message.method.is_none() => {}
                    None if self.serving == Serving::Stdio => _ = unasked.send(Piece::event(message)).await,
                    // A host need never listen.
                    None => _ = unasked.try_send(Piece::event(message)),
                }
            }
        }
        let flights = lock(&self.flights).take().unwrap_or_default();
        for Flight { id, out, .. } in flights.by_id.into_values() {
            _ = out.send(Piece::answer(Message::error(Some(&id), ErrorCode::INTERNAL_ERROR, ENDED))).await;
        }
    }

    fn flight_of(&self, message: &Message) -> Option<Flight> {
        let mut flights = lock(&self.flights);
        let Flights { by_id, id_by_token, .. } = flights.as_mut()?;
        if message.method.is_none() {
            return by_id.remove(&message.answered()?);
        } else if message.is("notifications/progress") {
            return by_id.get(id_by_token.get(&id_key(message.params.get(TOKEN)?))?).cloned();
        } else if let Some(id) = message.params.object("_meta").get(SUBSCRIPTION) {
            return by_id.get(&id_key(id)).cloned();
        }
        let is_of_a_request = message.id.is_some() || message.is("notifications/message");
        let mut carriers = by_id.values().filter(|flight| flight.carries && is_of_a_request);
        match self.serving {
            Serving::Stdio => None,
            Serving::Session => carriers.max_by_key(|flight| flight.number).cloned(),
            // With two in flight, it could reach the wrong caller.
            Serving::Key => carriers.next().filter(|_| carriers.next().is_none()).cloned(),
        }
    }

    fn piece(&self, mut message: Message, flight: &Flight) -> Piece {
        if self.serving == Serving::Key {
            message = with_the_hosts_ids(message, flight);
        }
        if message.method.is_some() {
            return Piece::event(message);
        }
        let code = message.members.object("error").read("code").filter(|_| flight.is_stateless);
        let status = match code.map(ErrorCode) {
            Some(ErrorCode::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
            Some(ErrorCode::UNSUPPORTED_PROTOCOL_VERSION | ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY) => {
                StatusCode::BAD_REQUEST
            }
            _ => StatusCode::OK,
        };
        Piece::Whole(status, Some(message))
    }
}

fn with_the_hosts_ids(message: Message, flight: &Flight) -> Message {
    let key = if message.method.is_some() { "params" } else { "result" };
    let body: Object = message.members.object(key);
    let meta = body.object("_meta");
    let message = if message.is("notifications/progress") {
        message.with(key, &body.with(TOKEN, &flight.token))
    } else if meta.get(SUBSCRIPTION).is_some() {
        message.with(key, &body.with("_meta", &meta.with(SUBSCRIPTION, &flight.id)))
    } else {
        message
    };
    if message.method.is_some() { message } else { message.with("id", &flight.id) }
}

/// Forgets a request once nobody reads its reply.
struct Landing {
    link: Arc<Link>,
    /// As the server knows them.
    id: Raw,
    token: Option<String>,
    number: u64,
}

impl Drop for Landing {
    fn drop(&mut self) {
        let (mut flights, key) = (lock(&self.link.flights), id_key(&self.id));
        let Some(Flights { by_id, id_by_token, .. }) = flights.as_mut() else { return };
        if let Some(token) = self.token.as_ref().filter(|token| id_by_token.get(*token) == Some(&key)) {
            id_by_token.remove(token);
        }
        if by_id.get(&key).is_some_and(|flight| flight.number == self.number) {
            by_id.remove(&key);
            if self.link.serving == Serving::Key {
                let params = Object::default().with("requestId", &self.id);
                let (input, cancel) =
                    (self.link.input.clone(), Message::notification("notifications/cancelled", &params));
                tokio::spawn(async move { input.send(cancel.text).await });
            }
        }
    }
}
