//! The server behind the proxy, and the form in which its replies come.

use std::io;
use std::sync::Arc;

use axum::http::StatusCode;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use rmcp::model::ErrorCode;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::Target;
use super::catalog::Catalog;
use super::child::Child;
use super::remote::Remote;
use crate::proxy::message::Message;

pub const QUEUE_MAX: usize = 64;

/// One step of a reply, which is either `Whole` or a stream.
pub enum Piece {
    Whole(StatusCode, Option<Message>),
    /// The message certainly did not reach the server.
    Unsent(Message),
    /// A stream begins.
    Opened,
    Event(Event),
}

#[derive(Default)]
pub struct Event {
    pub message: Option<Message>,
    /// What a host needs to resume the stream.
    pub id: Option<String>,
    pub retry: Option<u64>,
}

pub type Pieces = BoxStream<'static, Piece>;

impl Piece {
    pub fn event(message: Message) -> Piece {
        Piece::Event(Event { message: Some(message), ..Event::default() })
    }

    pub fn answer(message: Message) -> Piece {
        Piece::Whole(StatusCode::OK, Some(message))
    }

    pub fn accepted() -> Piece {
        Piece::Whole(StatusCode::ACCEPTED, None)
    }

    pub fn refusal(status: StatusCode, id: Option<&RawValue>, code: ErrorCode, cause: &str) -> Piece {
        Piece::Whole(status, Some(Message::error(id, code, cause)))
    }

    pub fn unsent(id: Option<&RawValue>, cause: &str) -> Piece {
        Piece::Unsent(Message::error(id, ErrorCode::INTERNAL_ERROR, cause))
    }

    pub fn alone(self) -> Pieces {
        stream::iter([self]).boxed()
    }

    pub fn message(&self) -> Option<&Message> {
        match self {
            Piece::Whole(_, message) | Piece::Event(Event { message, .. }) => message.as_ref(),
            Piece::Unsent(message) => Some(message),
            Piece::Opened => None,
        }
    }

    pub fn into_message(self) -> Option<Message> {
        match self {
            Piece::Whole(_, message) | Piece::Event(Event { message, .. }) => message,
            Piece::Unsent(message) => Some(message),
            Piece::Opened => None,
        }
    }

    /// The response, if this is the piece that ends a request.
    pub fn response(&self) -> Option<&Message> {
        self.message().filter(|message| message.method.is_none())
    }
}

pub fn pieces(mut queue: mpsc::Receiver<Piece>) -> Pieces {
    stream::poll_fn(move |context| queue.poll_recv(context)).boxed()
}

/// Whom one connection to the server serves.
#[derive(Clone, Copy, PartialEq)]
pub enum Serving {
    /// The host that started this process.
    Stdio,
    /// One session over HTTP.
    Session,
    /// All of one key's requests that have no session. Their ids may clash.
    Key,
}

pub enum Server {
    Child(Child),
    Remote(Remote),
}

impl Server {
    pub fn connect(target: &Target, serving: Serving, catalog: Arc<Catalog>) -> io::Result<Server> {
        Ok(match target {
            Target::Command(words) => Server::Child(Child::start(words, serving, catalog)?),
            Target::Url(endpoint) => Server::Remote(Remote::new(endpoint.clone(), catalog)),
        })
    }

    /// The pieces of a request end with a response, whatever goes wrong. `schema` is a called tool's.
    pub async fn send(&self, message: Message, schema: Option<&Value>) -> Pieces {
        match self {
            Server::Child(child) => child.send(message, true).await,
            Server::Remote(remote) => remote.send(message, schema),
        }
    }

    /// Sends a request of the proxy's own, whose reply no host sees.
    pub async fn ask(&self, request: Message) -> Option<Message> {
        let mut pieces = match self {
            Server::Child(child) => child.send(request, false).await,
            Server::Remote(remote) => remote.send(request, None),
        };
        loop {
            let piece = pieces.next().await?;
            if piece.response().is_some() {
                return piece.into_message();
            }
        }
    }

    /// What the server says outside of any request.
    pub fn listen(&self, after: Option<String>) -> Pieces {
        match self {
            Server::Child(child) => child.listen(),
            Server::Remote(remote) => remote.listen(after),
        }
    }

    pub fn has_ended(&self) -> bool {
        match self {
            Server::Child(child) => child.has_ended(),
            Server::Remote(remote) => remote.has_ended(),
        }
    }

    /// Gives a process's exit code.
    pub async fn close(&self) -> Option<i32> {
        match self {
            Server::Child(child) => child.stop().await,
            Server::Remote(remote) => {
                remote.close().await;
                None
            }
        }
    }
}
