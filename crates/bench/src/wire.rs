//! gRPC on one bare HTTP/2 connection, which leaves more of the cores to the server than a full client.
//!
//! Nothing is retried, so every failure is seen.

use std::fmt;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::RecvStream;
use h2::client::SendRequest;
use http::header::{AUTHORIZATION, CONTENT_TYPE, TE};
use http::{HeaderMap, HeaderValue, Method, Request, Uri};
use prost::Message;
use sayso_client::Code;
use sayso_client::proto::{
    AnswerRequest, AnswerResponse, ApplyRequest, ApplyResponse, CheckManyRequest, CheckManyResponse,
    CheckRequest, CheckResponse, ProposeRequest, ProposeResponse, ReportRequest, ReportResponse,
    WatchRequest, WatchResponse,
};
use tokio::net::TcpStream;

/// A flag and a length come before each message.
const PREFIX_BYTES: usize = 5;
const WINDOW_BYTES: u32 = 16 << 20;

/// A request, with where it goes and what comes back.
pub trait Rpc: Message {
    type Reply: Message + Default;
    const URI: &str;
}

macro_rules! rpcs {
    ($($request:ty => $reply:ty, $path:literal;)*) => {
        $(impl Rpc for $request {
            type Reply = $reply;
            const URI: &str = concat!("http://127.0.0.1/sayso.v1.", $path);
        })*
    };
}

rpcs! {
    CheckRequest => CheckResponse, "GateService/Check";
    CheckManyRequest => CheckManyResponse, "GateService/CheckMany";
    ProposeRequest => ProposeResponse, "GateService/Propose";
    ApplyRequest => ApplyResponse, "PolicyService/Apply";
    ReportRequest => ReportResponse, "GateService/Report";
    AnswerRequest => AnswerResponse, "CardService/Answer";
    WatchRequest => WatchResponse, "CardService/Watch";
}

/// A key as its header.
#[derive(Clone)]
pub struct Bearer(HeaderValue);

impl Bearer {
    pub fn new(key: &str) -> Result<Bearer> {
        Ok(Bearer(format!("Bearer {key}").parse()?))
    }
}

/// A status other than OK.
#[derive(Debug)]
pub struct Refusal {
    pub code: Code,
    message: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server answered {:?}: {}", self.code, self.message)
    }
}

impl std::error::Error for Refusal {}

pub struct Wire(SendRequest<Bytes>);

impl Wire {
    pub async fn connect(address: SocketAddr) -> Result<Wire> {
        let socket = TcpStream::connect(address).await.with_context(|| format!("cannot reach {address}"))?;
        socket.set_nodelay(true)?;
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW_BYTES).initial_connection_window_size(WINDOW_BYTES);
        let (sender, connection) = builder.handshake(socket).await?;
        tokio::spawn(connection);
        Ok(Wire(sender))
    }

    pub async fn call<R: Rpc>(&self, key: &Bearer, request: &R) -> Result<R::Reply> {
        let mut replies = self.open(key, request).await?;
        let reply = replies.next::<R::Reply>().await?.context("the server sent no reply")?;
        ensure!(replies.next::<R::Reply>().await?.is_none(), "the server sent two replies");
        Ok(reply)
    }

    pub async fn open<R: Rpc>(&self, key: &Bearer, request: &R) -> Result<Replies> {
        let bytes = request.encoded_len();
        let mut body = Vec::with_capacity(PREFIX_BYTES + bytes);
        body.put_u8(0);
        body.put_u32(bytes.try_into()?);
        request.encode(&mut body)?;

        let mut head = Request::new(());
        (*head.method_mut(), *head.uri_mut()) = (Method::POST, Uri::from_static(R::URI));
        head.headers_mut().extend([
            (CONTENT_TYPE, const { HeaderValue::from_static("application/grpc") }),
            (TE, const { HeaderValue::from_static("trailers") }),
            (AUTHORIZATION, key.0.clone()),
        ]);
        let (response, mut sending) = self.0.clone().ready().await?.send_request(head, false)?;
        sending.send_data(body.into(), true)?;
        let (head, body) = response.await?.into_parts();
        ensure!(head.status.is_success(), "the server answered HTTP {}", head.status);
        if head.headers.contains_key("grpc-status") {
            require_ok(&head.headers)?;
        }
        Ok(Replies { body, unread: BytesMut::new() })
    }
}

pub struct Replies {
    body: RecvStream,
    unread: BytesMut,
}

impl Replies {
    /// The next message, or `None` once the stream has ended with OK.
    pub async fn next<M: Message + Default>(&mut self) -> Result<Option<M>> {
        loop {
            if let Some(message) = take_message(&mut self.unread) {
                return Ok(Some(M::decode(message)?));
            }
            let Some(chunk) = self.body.data().await.transpose()? else { break };
            self.body.flow_control().release_capacity(chunk.len())?;
            self.unread.extend_from_slice(&chunk);
        }
        require_ok(&self.body.trailers().await?.unwrap_or_default())?;
        ensure!(self.unread.is_empty(), "the stream ended within a message");
        Ok(None)
    }
}

fn take_message(unread: &mut BytesMut) -> Option<BytesMut> {
    let bytes = unread.get(1..PREFIX_BYTES)?.get_u32() as usize;
    (unread.len() >= PREFIX_BYTES + bytes).then(|| {
        unread.advance(PREFIX_BYTES);
        unread.split_to(bytes)
    })
}

fn require_ok(headers: &HeaderMap) -> Result<()> {
    let code = Code::from_bytes(headers.get("grpc-status").context("the server sent no status")?.as_bytes());
    if code == Code::Ok {
        return Ok(());
    }
    let message = headers.get("grpc-message").and_then(|message| message.to_str().ok()).unwrap_or_default();
    Err(Refusal { code, message: message.replace("%20", " ") }.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_taken_only_when_it_is_whole() {
        let stream = [0, 0, 0, 0, 2, 7, 8, 0, 0];
        for (arrived, want, left) in [(4, None, 4), (6, None, 6), (7, Some([7, 8]), 0), (9, Some([7, 8]), 2)]
        {
            let mut unread = BytesMut::from(&stream[..arrived]);
            assert_eq!(
                take_message(&mut unread).as_deref(),
                want.as_ref().map(|want| &want[..]),
                "{arrived}"
            );
            assert_eq!(unread.len(), left, "{arrived}");
        }
    }
}
