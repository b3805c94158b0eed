//! A server that is reached over Streamable HTTP. It never sees a host's headers, and so no key of Sayso's.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use futures_util::future::ready;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::{RequestBuilder, Response, Url};
use rmcp::model::ErrorCode;
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_LAST_EVENT_ID, HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID,
    JSON_MIME_TYPE,
};
use serde_json::Value;
use serde_json::value::RawValue;
use sse_stream::SseStream;
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::catalog::Catalog;
use super::server::{Event, Piece, Pieces, QUEUE_MAX, pieces};
use super::{CALL, headers};
use crate::proxy::lock;
use crate::proxy::message::{MESSAGE_BYTES_MAX, Message, Parcel, id_key};
use crate::proxy::process::GRACE;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause before a broken stream is resumed, unless the server names one.
pub const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    http: reqwest::Client,
}

impl Endpoint {
    /// Each header is `Name: value`. No error quotes a value or the URL, since either may hold a secret.
    pub fn new(url: &str, lines: &[String]) -> io::Result<Endpoint> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| io::Error::other("--url: expected a URL such as https://example.com/mcp"))?;
        let header = |line: &String| {
            let (name, value) = line.split_once(':')?;
            let mut value = HeaderValue::try_from(value.trim()).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name.trim()).ok()?, value))
        };
        let headers: Option<HeaderMap> =
            lines.iter().filter(|line| !line.trim().is_empty()).map(header).collect();
        let headers = headers.ok_or_else(|| io::Error::other("--header: write it as `Name: value`"))?;
        #[allow(deprecated, reason = "tonic uses ring too")]
        let provider = rustls::crypto::ring::default_provider();
        _ = provider.install_default();
        let mut builder =
            reqwest::Client::builder().default_headers(headers).connect_timeout(CONNECT_TIMEOUT);
        if is_loopback(&url) {
            builder = builder.no_proxy();
        }
        if url.scheme() == "http" {
            // Loading the system's certificates is slow, and fails where there are none.
            builder = builder.tls_certs_only([]);
        }
        let http = builder.redirect(reqwest::redirect::Policy::none()).build();
        Ok(Endpoint { url, http: http.map_err(|error| io::Error::other(cause(error)))? })
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

#[derive(Clone)]
pub struct Remote {
    endpoint: Endpoint,
    session: Arc<Mutex<Session>>,
    catalog: Arc<Catalog>,
}

#[derive(Default)]
struct Session {
    id: Option<HeaderValue>,
    revision: Option<String>,
    has_ended: bool,
}

impl Remote {
    pub fn new(endpoint: Endpoint, catalog: Arc<Catalog>) -> Remote {
        Remote { endpoint, session: Arc::default(), catalog }
    }

    /// Dropping the pieces closes the request, which on a stateless revision cancels it.
    pub fn send(&self, message: Message, schema: Option<&Value>) -> Pieces {
        let is_opening = message.is("initialize");
        if is_opening {
            *lock(&self.session) = Session::default();
        }
        let post = self.request(Method::POST).header(CONTENT_TYPE, JSON_MIME_TYPE);
        let post = post.headers(headers::write(&message, schema));
        let (remote, (out, queue)) = (self.clone(), mpsc::channel(QUEUE_MAX));
        let id = message.request_id().map(ToOwned::to_owned);
        let post = post.body(message.text);
        tokio::spawn(async move {
            tokio::select! {
                () = remote.exchange(post, id.as_deref(), is_opening, &out) => {}
                () = out.closed() => {}
            }
        });
        pieces(queue)
    }

    async fn exchange(
        &self,
        post: RequestBuilder,
        id: Option<&RawValue>,
        is_opening: bool,
        out: &mpsc::Sender<Piece>,
    ) {
        let (mut pieces, mut resume_at, mut pause) = (self.open(post, id).await, None, RETRY);
        loop {
            let mut has_moved = false;
            while let Some(piece) = pieces.next().await {
                if let Piece::Event(event) = &piece {
                    has_moved |= event.id.is_some();
                    resume_at = event.id.clone().or(resume_at);
                    pause = event.retry.map_or(pause, Duration::from_millis);
                }
                let is_last = !matches!(piece, Piece::Opened | Piece::Event(_));
                let Some(response) = piece.response() else {
                    if out.send(piece).await.is_err() || is_last && id.is_none() {
                        return;
                    }
                    continue;
                };
                if is_last || response.answered() == id.map(id_key) {
                    if is_opening {
                        lock(&self.session).revision =
                            response.members.object("result").text("protocolVersion");
                    }
                    _ = out.send(piece).await;
                    return;
                }
            }
            if id.is_none() {
                return;
            } else if !has_moved {
                _ = out.send(failure(id, "ended its reply without an answer")).await;
                return;
            }
            sleep(pause).await;
            pieces = self
                .listen(resume_at.clone())
                .filter(|piece| ready(matches!(piece, Piece::Event(_))))
                .boxed();
        }
    }

    pub fn listen(&self, after: Option<String>) -> Pieces {
        let (remote, get) = (self.clone(), self.request(Method::GET));
        let get = after.into_iter().fold(get, |get, id| get.header(HEADER_LAST_EVENT_ID, id));
        stream::once(async move { remote.open(get, None).await }).flatten().boxed()
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.session).has_ended
    }

    pub async fn close(&self) {
        if lock(&self.session).id.is_some() {
            _ = self.request(Method::DELETE).timeout(GRACE).send().await;
        }
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let mut request = self.endpoint.http.request(method, self.endpoint.url.clone());
        let session = lock(&self.session);
        if let Some(id) = &session.id {
            request = request.header(HEADER_SESSION_ID, id);
        }
        if let Some(revision) = &session.revision {
            request = request.header(HEADER_MCP_PROTOCOL_VERSION, revision);
        }
        request.header(ACCEPT, format!("{JSON_MIME_TYPE}, {EVENT_STREAM_MIME_TYPE}"))
    }

    async fn open(&self, request: RequestBuilder, id: Option<&RawValue>) -> Pieces {
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) if error.is_connect() => {
                return Piece::unsent(id, &format!("cannot reach the MCP server: {}", cause(error))).alone();
            }
            Err(error) => return failure(id, format_args!("did not answer: {}", cause(error))).alone(),
        };
        let status = response.status();
        {
            let mut session = lock(&self.session);
            session.has_ended |= id.is_some() && session.id.is_some() && status == StatusCode::NOT_FOUND;
            session.id = session.id.take().or_else(|| response.headers().get(HEADER_SESSION_ID).cloned());
        }
        let kind = response.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        if status.is_success() && kind.to_ascii_lowercase().starts_with(EVENT_STREAM_MIME_TYPE.as_bytes()) {
            let catalog = self.catalog.clone();
            let hear = move |piece: &Piece| piece.message().into_iter().for_each(|one| catalog.hear(one));
            return Piece::Opened.alone().chain(events(response).inspect(hear)).boxed();
        }
        whole(response, id).await.alone()
    }
}

/// Fails once `count` is past the limit of a message.
fn bounded(
    response: Response,
    count: Arc<AtomicUsize>,
) -> impl stream::Stream<Item = io::Result<axum::body::Bytes>> {
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(cause(error)))?;
        match count.fetch_add(chunk.len(), Relaxed) > MESSAGE_BYTES_MAX {
            true => {
                Err(io::Error::other(format!("past the limit of {MESSAGE_BYTES_MAX} bytes in a message")))
            }
            false => Ok(chunk),
        }
    })
}

fn events(response: Response) -> Pieces {
    let count = Arc::new(AtomicUsize::new(0));
    let events = SseStream::from_bytes_stream(bounded(response, count.clone()));
    let events = events.take_while(|event| ready(event.is_ok())).filter_map(|event| ready(event.ok()));
    let pieces = events.flat_map(move |event| {
        count.store(0, Relaxed);
        let data = event.data.filter(|_| event.event.as_deref().is_none_or(|kind| kind == "message"));
        let mut messages: Vec<_> =
            data.iter().flat_map(|data| Parcel::parse(data, CALL).items()).flatten().collect();
        let last = Piece::Event(Event { message: messages.pop(), id: event.id, retry: event.retry });
        stream::iter(messages.into_iter().map(Piece::event).chain([last]))
    });
    pieces.boxed()
}

async fn whole(response: Response, id: Option<&RawValue>) -> Piece {
    let status = response.status();
    let body = match bounded(response, Arc::default()).map_ok(Vec::from).try_concat().await {
        Ok(body) => body,
        Err(error) => return failure(id, format_args!("broke off its reply: {error}")),
    };
    let message = Parcel::parse(&String::from_utf8_lossy(&body), CALL).items().into_iter().flatten().next();
    let is_rpc_error = |message: &Message| message.members.object("error").get("code").is_some();
    match message.filter(|message| message.method.is_none()) {
        // A host would take these for a fault of its own key.
        _ if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            failure(id, format_args!("answered {status}; give it its credentials with --header"))
        }
        _ if id.is_none() && status.is_success() => Piece::Whole(status, None),
        Some(message) if message.answered() == id.map(id_key) => Piece::Whole(status, Some(message)),
        Some(message) if is_rpc_error(&message) => Piece::Whole(status, Some(message.with("id", &id))),
        _ if status.is_client_error() => Piece::refusal(
            status,
            id,
            ErrorCode::INVALID_REQUEST,
            &format!("the MCP server answered {status}"),
        ),
        _ => failure(id, format_args!("answered {status}, and not to this request")),
    }
}

fn failure(id: Option<&RawValue>, what: impl fmt::Display) -> Piece {
    Piece::refusal(StatusCode::BAD_GATEWAY, id, ErrorCode::INTERNAL_ERROR, &format!("the MCP server {what}"))
}

fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let first: &dyn std::error::Error = &error;
    std::iter::successors(Some(first), |error| error.source()).last().unwrap_or(first).to_string()
}
