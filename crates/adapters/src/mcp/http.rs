//! Serves many hosts over Streamable HTTP. Every request brings an agent's key, and is checked with it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::http::header::{ALLOW, AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::future::ready;
use futures_util::{StreamExt, stream};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::model::ErrorCode;
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_LAST_EVENT_ID, HEADER_SESSION_ID, JSON_MIME_TYPE,
};
use rmcp::transport::common::server_side_http::session_id;
use sayso_client::Client;
use sse_stream::Sse;
use tokio::net::TcpListener;
use tokio::time::{interval, sleep, timeout};

use super::catalog::digest;
use super::headers::{self, revision};
use super::relay::Relay;
use super::remote::is_loopback;
use super::server::{Event, Piece, Pieces, Serving};
use super::sessions::{Name, Sessions};
use super::{CALL, Proxy, Target};
use crate::proxy::message::{MESSAGE_BYTES_MAX, Parcel};
use crate::proxy::warn;

/// A quiet stream gets a comment this often, and its key is checked again.
const KEEPALIVE: Duration = Duration::from_secs(15);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub struct Listening {
    pub listener: TcpListener,
    /// Origins that may call besides those on loopback.
    pub origins: Vec<String>,
    pub sessions_max: usize,
}

struct Front {
    proxy: Arc<Proxy>,
    origins: Vec<String>,
    sessions: Sessions,
    sessions_max: usize,
}

struct Refusal(StatusCode, String);

fn refuse<T>(status: StatusCode, cause: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal(status, cause.into()))
}

impl Proxy {
    /// Serves `/mcp` until `stop`, and then ends every session.
    pub async fn serve_http(self: Arc<Self>, listening: Listening, stop: impl Future<Output = ()>) {
        let Listening { listener, origins, sessions_max } = listening;
        let front =
            Arc::new(Front { proxy: self.clone(), origins, sessions: Sessions::default(), sessions_max });
        let (mut stop, mut sweep) = (std::pin::pin!(stop), interval(SWEEP_INTERVAL));
        loop {
            tokio::select! {
                () = &mut stop => break,
                _ = sweep.tick() => front.sessions.end_idle(),
                accepted = listener.accept() => match accepted {
                    Ok((socket, _)) => {
                        _ = socket.set_nodelay(true);
                        let front = front.clone();
                        let service = service_fn(move |request: Request<_>| front.clone().answer(request.map(Body::new)));
                        let mut builder = http1::Builder::new();
                        tokio::spawn(builder.timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service));
                    }
                    Err(error) => {
                        warn(format_args!("cannot accept a connection: {error}"));
                        sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
        drop(listener);
        front.sessions.end_all();
        self.gate.work.finish().await;
    }
}

impl Front {
    async fn answer(self: Arc<Self>, request: Request<Body>) -> Result<Response, Infallible> {
        Ok(self.serve(request).await.unwrap_or_else(|Refusal(status, cause)| {
            let mut response = whole(Piece::refusal(status, None, ErrorCode::INVALID_REQUEST, &cause));
            let header = match status {
                StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
                StatusCode::METHOD_NOT_ALLOWED => Some((ALLOW, "POST")),
                _ => None,
            };
            response
                .headers_mut()
                .extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
            response
        }))
    }

    async fn serve(&self, request: Request<Body>) -> Result<Response, Refusal> {
        let (request, body) = request.into_parts();
        let headers = &request.headers;
        if !headers.get_all(ORIGIN).iter().all(|origin| self.allows(origin)) {
            return refuse(StatusCode::FORBIDDEN, "this Origin may not call; name it with --allow-origin");
        } else if request.uri.path().trim_end_matches('/') != "/mcp" {
            return refuse(StatusCode::NOT_FOUND, "MCP is served at /mcp");
        }
        let (client, key) = self.authenticate(headers).await?;
        let name = Name { key, session: text(headers, HEADER_SESSION_ID).map(String::from) };
        let known = || {
            self.sessions
                .get(&name)
                .map_or_else(|| refuse(StatusCode::NOT_FOUND, "there is no such session"), Ok)
        };
        match (request.method, &name.session) {
            (Method::POST, _) => {}
            (Method::GET, Some(_)) => {
                let (relay, after) = (known()?, text(headers, HEADER_LAST_EVENT_ID).map(String::from));
                let mut pieces =
                    relay.listen(after).take_until(relay.closing.clone().cancelled_owned()).boxed();
                return Ok(respond(pieces.next().await, pieces, client));
            }
            (Method::DELETE, Some(_)) => {
                known()?;
                self.sessions.end(&name);
                return Ok(StatusCode::OK.into_response());
            }
            _ => return refuse(StatusCode::METHOD_NOT_ALLOWED, "without a session, only POST is served"),
        }

        let parcel = read(headers, body).await?;
        let is_process = matches!(self.proxy.settings.target, Target::Command(_));
        let refusal = |message| {
            headers::refusal(headers, message, None)
                .or_else(|| headers::unsupported(message).filter(|_| is_process))
        };
        let (opens, is_stateless) = match &parcel {
            Parcel::One(Ok(message)) => match refusal(message) {
                Some(refusal) => return Ok(whole(refusal)),
                None => {
                    (message.is("initialize") && revision(message).is_none(), revision(message).is_some())
                }
            },
            Parcel::One(Err(invalid)) => {
                return Ok(whole(Piece::Whole(StatusCode::BAD_REQUEST, Some(invalid.reply()))));
            }
            Parcel::Batch(_) => (false, false),
        };
        let name = match () {
            () if opens => Name { session: Some(session_id().to_string()), key: name.key.clone() },
            () if is_stateless => Name { session: None, key: name.key.clone() },
            () => name.clone(),
        };
        let relay = match &name.session {
            Some(_) if opens => self.open(&name, &client, Serving::Session)?,
            Some(_) => known()?,
            None if is_process && !is_stateless => {
                return refuse(
                    StatusCode::BAD_REQUEST,
                    "send `initialize`, and then its Mcp-Session-Id with each request",
                );
            }
            None => self.sessions.get(&name).map_or_else(|| self.open(&name, &client, Serving::Key), Ok)?,
        };
        let mut pieces = relay.accept(parcel, Some(headers)).await;
        let first = pieces.next().await;
        let has_failed =
            first.as_ref().and_then(Piece::response).is_some_and(|one| one.members.get("error").is_some());
        let mut response = respond(first, pieces, client);
        match name.session.as_deref().and_then(|session| HeaderValue::from_str(session).ok()) {
            Some(_) if opens && has_failed => self.sessions.end(&name),
            Some(session) => _ = response.headers_mut().insert("mcp-session-id", session),
            None => {}
        }
        Ok(response)
    }

    fn allows(&self, origin: &HeaderValue) -> bool {
        let origin = origin.to_str().unwrap_or_default();
        self.origins.iter().any(|allowed| allowed.trim_end_matches('/').eq_ignore_ascii_case(origin))
            || origin.parse().is_ok_and(|url| is_loopback(&url))
    }

    /// The caller's client, and a digest of its key.
    async fn authenticate(&self, headers: &HeaderMap) -> Result<(Client, String), Refusal> {
        let given = text(headers, AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        let key = given
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map_or("", |(_, key)| key.trim());
        let Ok(client) = self.proxy.gate.client.with_key(key) else {
            return refuse(StatusCode::UNAUTHORIZED, "send an agent's key in `Authorization: Bearer …`");
        };
        match client.get_caller().await {
            Ok(caller) if caller.agent.is_empty() => refuse(StatusCode::FORBIDDEN, "this key is no agent's"),
            Ok(_) => Ok((client, digest(key))),
            Err(error) if error.is_transient() => refuse(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
            Err(error) => refuse(StatusCode::UNAUTHORIZED, error.to_string()),
        }
    }

    fn open(&self, name: &Name, client: &Client, serving: Serving) -> Result<Arc<Relay>, Refusal> {
        if !self.sessions.make_room(&name.key, self.sessions_max) {
            let cause = format!("past the limit of {} sessions; raise --max-sessions", self.sessions_max);
            return refuse(StatusCode::SERVICE_UNAVAILABLE, cause);
        }
        let relay = Relay::open(&self.proxy, client.clone(), serving);
        let relay = relay.or_else(|error| refuse(StatusCode::BAD_GATEWAY, error.to_string()))?;
        self.sessions.add(name.clone(), relay.clone());
        Ok(relay)
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

async fn read(headers: &HeaderMap, body: Body) -> Result<Parcel, Refusal> {
    let kind = text(headers, CONTENT_TYPE.as_str()).and_then(|kind| kind.split(';').next());
    if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case(JSON_MIME_TYPE)) {
        return refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, format!("send {JSON_MIME_TYPE}"));
    }
    let Ok(body) = to_bytes(body, MESSAGE_BYTES_MAX).await else {
        return refuse(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("past the limit of {MESSAGE_BYTES_MAX} bytes in a message"),
        );
    };
    let body = str::from_utf8(&body)
        .or_else(|error| refuse(StatusCode::BAD_REQUEST, format!("not UTF-8: {error}")))?;
    Ok(Parcel::parse(body, CALL))
}

fn whole(piece: Piece) -> Response {
    let status = if let Piece::Whole(status, _) = piece { status } else { StatusCode::BAD_GATEWAY };
    match piece.into_message() {
        Some(message) => (status, [(CONTENT_TYPE, JSON_MIME_TYPE)], message.text).into_response(),
        None => status.into_response(),
    }
}

/// A reply that begins as a stream stays one. It ends if the caller's key is revoked.
fn respond(first: Option<Piece>, rest: Pieces, client: Client) -> Response {
    if let Some(piece @ (Piece::Whole(..) | Piece::Unsent(_))) = first {
        return whole(piece);
    }
    let event = |piece| match piece {
        Piece::Event(event) => Some(event),
        other => other.into_message().map(|message| Event { message: Some(message), ..Event::default() }),
    };
    let events = stream::iter(first).chain(rest).filter_map(move |piece| ready(event(piece))).boxed();
    let chunks = stream::unfold((events, client), |(mut events, client)| async move {
        let chunk = match timeout(KEEPALIVE, events.next()).await {
            Ok(event) => {
                let Event { message, id, retry } = event?;
                let kind = message.as_ref().map(|_| "message".into());
                Sse {
                    event: kind,
                    data: Some(message.map(|message| message.text).unwrap_or_default()),
                    id,
                    retry,
                }
                .encode()
                .ok()?
            }
            Err(_) => match client.with_patience(Duration::ZERO).get_caller().await {
                Err(error) if !error.is_transient() => return None,
                _ => Bytes::from_static(b":\n\n"),
            },
        };
        Some((Ok::<_, Infallible>(chunk), (events, client)))
    });
    let headers = [(CONTENT_TYPE, EVENT_STREAM_MIME_TYPE), (CACHE_CONTROL, "no-cache")];
    (headers, [("x-accel-buffering", "no")], Body::from_stream(chunks)).into_response()
}
