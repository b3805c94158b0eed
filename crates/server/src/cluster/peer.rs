//! The connection to another node, and how two nodes know each other.
//!
//! Nothing is forwarded to an address until the node there has answered a challenge with a secret
//! derived from the master key. Each forwarded request then carries that node's pass.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hmac::{Hmac, KeyInit, Mac};
use http::header::{AUTHORIZATION, CONTENT_TYPE, TE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use http_body::{Body as _, Frame};
use http_body_util::{BodyStream, Full, StreamBody};
use hyper::body::Incoming;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use sha2::{Digest, Sha256};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::body::Body;

use crate::node::lock;
use crate::secrets::MasterKey;
use crate::status::{Result, internal, unavailable};
use crate::tls::{Tls, dial};

pub const HELLO_PATH: &str = "/sayso.peer/Hello";
/// On a request: the pass of the node that it goes to.
pub const FORWARDED_HEADER: HeaderName = HeaderName::from_static("sayso-forwarded");
/// On a response: the node does not hold the shard, and did nothing.
pub const MOVED_HEADER: HeaderName = HeaderName::from_static("sayso-moved");
const CHALLENGE_HEADER: HeaderName = HeaderName::from_static("sayso-challenge");
const PROOF_HEADER: HeaderName = HeaderName::from_static("sayso-proof");

const CONNECT_MAX: Duration = Duration::from_secs(2);
/// A paused node's calls and streams fail after these two together.
const PING_EVERY: Duration = Duration::from_millis(400);
const PING_MAX: Duration = Duration::from_secs(1);
/// All that one stalled reader can tie up. The connection's window is the largest that HTTP/2 has.
const STREAM_WINDOW_BYTES: u32 = 128 << 10;
/// How long a stopping node still relays a wait or a stream.
const DRAIN_MAX: Duration = Duration::from_secs(1);

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// This node's address, and the secret that its installation's nodes share.
pub struct Trust {
    pub address: String,
    secret: Hmac<Sha256>,
    /// Hashes are compared, so that the time taken says nothing of the pass.
    pass_hash: [u8; 32],
    tls: Option<Tls>,
}

impl Trust {
    pub fn new(master_key: &MasterKey, installation: &str, address: String, tls: Option<Tls>) -> Trust {
        let mut block = [0; 64];
        block[..32].copy_from_slice(&master_key.derive(&format!("peers of {installation}")));
        let mut trust = Trust { address, secret: Hmac::new(&block.into()), pass_hash: [0; 32], tls };
        trust.pass_hash = Sha256::digest(trust.pass(&trust.address)).into();
        trust
    }

    fn sign(&self, parts: &[&[u8]]) -> String {
        hex::encode(self.secret.clone().chain_update(parts.join(&b' ')).finalize().into_bytes())
    }

    fn pass(&self, address: &str) -> String {
        self.sign(&[b"pass", address.as_bytes()])
    }

    fn proof(&self, address: &str, challenge: &[u8]) -> String {
        self.sign(&[b"proof", address.as_bytes(), challenge])
    }

    pub fn accepts(&self, pass: &HeaderValue) -> bool {
        Sha256::digest(pass)[..] == self.pass_hash
    }

    pub fn hello(&self, headers: &HeaderMap) -> Response<Body> {
        let challenge = headers.get(CHALLENGE_HEADER).map_or(&[][..], HeaderValue::as_bytes);
        let response = Response::builder().header(PROOF_HEADER, self.proof(&self.address, challenge));
        response.body(Body::empty()).unwrap_or_default()
    }
}

pub struct Peer {
    pub address: String,
    trust: Arc<Trust>,
    pass: String,
    link: Mutex<Link>,
}

#[derive(Default)]
struct Link {
    sender: Option<SendRequest<Full<Bytes>>>,
    is_connecting: bool,
    is_failing: bool,
}

impl Peer {
    pub fn new(trust: &Arc<Trust>, address: &str) -> Arc<Peer> {
        let (address, pass) = (address.to_owned(), trust.pass(address));
        Arc::new(Peer { address, trust: trust.clone(), pass, link: Mutex::default() })
    }

    /// Starts to connect, unless there is a connection or one is being made.
    pub fn keep_connected(self: &Arc<Self>) {
        let mut link = lock(&self.link);
        if link.is_connecting || link.sender.as_ref().is_some_and(|sender| !sender.is_closed()) {
            return;
        }
        (link.sender, link.is_connecting) = (None, true);
        let peer = self.clone();
        tokio::spawn(async move {
            let connected = timeout(CONNECT_MAX, peer.connect()).await;
            let connected = connected.unwrap_or_else(|_| Err("it does not answer".into()));
            let mut link = lock(&peer.link);
            if let (Err(cause), false) = (&connected, link.is_failing) {
                tracing::warn!("cannot forward to the node at {}: {cause}", peer.address);
            }
            *link = Link { is_failing: connected.is_err(), sender: connected.ok(), is_connecting: false };
        });
    }

    async fn connect(&self) -> std::result::Result<SendRequest<Full<Bytes>>, Failure> {
        let (mut sender, connection) = Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_EVERY)
            .keep_alive_timeout(PING_MAX)
            .keep_alive_while_idle(true)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(i32::MAX as u32)
            .handshake(TokioIo::new(dial(&self.address, self.trust.tls.as_ref()).await?))
            .await?;
        tokio::spawn(connection);
        let challenge = hex::encode(rand::random::<[u8; 16]>());
        let hello = self.request(HELLO_PATH).header(CHALLENGE_HEADER, &challenge).body(Full::default())?;
        let proof = self.trust.proof(&self.address, challenge.as_bytes());
        if sender.send_request(hello).await?.headers().get(PROOF_HEADER).is_none_or(|given| *given != proof) {
            return Err("what answers there is not that node of this installation; check --advertise".into());
        }
        Ok(sender)
    }

    fn request(&self, path: &str) -> http::request::Builder {
        Request::post(format!("http://{}{path}", self.address))
    }

    /// Relays a request and its response. `None` if nothing was done, so that it can go to another node.
    pub async fn forward(
        &self,
        head: &http::request::Parts,
        message: Bytes,
        draining: &CancellationToken,
    ) -> Result<Option<Response<Body>>> {
        let Some(mut sender) = lock(&self.link).sender.clone() else { return Ok(None) };
        let request = (head.headers.iter().filter(|(name, _)| is_kept(name)))
            .fold(self.request(head.uri.path()), |request, (name, value)| request.header(name, value));
        let request =
            request.header(FORWARDED_HEADER, &self.pass).body(Full::new(message)).map_err(internal)?;
        let draining = draining.clone();
        let mut drained = Box::pin(async move {
            draining.cancelled().await;
            sleep(DRAIN_MAX).await;
        });
        let sent = tokio::select! {
            sent = sender.try_send_request(request) => sent,
            () = &mut drained => return Err(unavailable("this node is stopping")),
        };
        match sent {
            Ok(response) if response.headers().contains_key(MOVED_HEADER) => Ok(None),
            Ok(response) => Ok(Some(response.map(|body| relay(body, drained)))),
            Err(error) if error.message().is_some() => Ok(None),
            Err(_) => Err(broken()),
        }
    }
}

fn is_kept(name: &HeaderName) -> bool {
    [AUTHORIZATION, CONTENT_TYPE, TE].contains(name)
        || ["grpc-", "sayso-person", "trace"].iter().any(|prefix| name.as_str().starts_with(prefix))
}

fn broken() -> Status {
    unavailable("the connection to the node that holds this tenant has ended")
}

/// A body that is cut short ends with `UNAVAILABLE`, which tells any gRPC client to try again.
fn relay(body: Incoming, drained: impl Future<Output = ()> + Send + 'static) -> Body {
    if body.is_end_stream() {
        return Body::empty();
    }
    let frames = Box::pin(BodyStream::new(body).take_until(drained));
    Body::new(StreamBody::new(stream::unfold(Some(frames), |frames| async move {
        let mut frames = frames?;
        match frames.next().await {
            Some(Ok(frame)) => {
                let rest = frame.is_data().then_some(frames);
                Some((Ok(frame), rest))
            }
            _ => {
                let mut trailers = HeaderMap::new();
                Some((broken().add_header(&mut trailers).map(|()| Frame::trailers(trailers)), None))
            }
        }
    })))
}
