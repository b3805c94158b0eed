//! Serves the one host that started this process, on standard input and output.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::relay::Relay;
use super::remote::RETRY;
use super::server::{Piece, Pieces, Server, Serving};
use super::{CALL, Proxy};
use crate::proxy::gate::Work;
use crate::proxy::lines::{Reader, Writer};
use crate::proxy::message::{Message, Parcel};
use crate::proxy::process::GRACE;
use crate::proxy::warn;

/// Once the host's input has ended, how long its last requests have to finish.
const DRAIN_MAX: Duration = Duration::from_secs(30);

impl Proxy {
    /// Serves until the host or the server leaves, or until `stop`. Gives the exit code.
    pub async fn serve_stdio(self: Arc<Self>, stop: impl Future<Output = ()>) -> io::Result<i32> {
        let relay = Relay::open(&self, self.gate.client.clone(), Serving::Stdio)?;
        self.gate.warn_of_a_wrong_key();
        let (out, writing) = Writer::new(tokio::io::stdout());
        let host =
            Host { relay: relay.clone(), out, replies: Work::default(), ended: CancellationToken::new() };
        if matches!(relay.server, Server::Child(_)) {
            tokio::spawn(host.clone().listen());
        }
        let serving = async {
            host.read().await;
            relay.closing.cancel();
            _ = timeout(DRAIN_MAX, host.replies.done()).await;
        };
        tokio::select! {
            () = serving => {}
            () = host.ended.cancelled() => warn("the MCP server has ended, or has ended its session"),
            () = stop => {}
        }
        let code = relay.close().await.unwrap_or(1);
        self.gate.work.finish().await;
        let flushing = async {
            host.replies.done().await;
            host.out.close().await;
            writing.await
        };
        _ = timeout(GRACE, flushing).await;
        Ok(if host.ended.is_cancelled() && relay.server.has_ended() { code } else { 0 })
    }
}

#[derive(Clone)]
struct Host {
    relay: Arc<Relay>,
    out: Writer,
    replies: Work,
    /// The server left before the host did.
    ended: CancellationToken,
}

impl Host {
    async fn read(&self) {
        let mut input = Reader::new(tokio::io::stdin(), CALL);
        let is_remote = matches!(self.relay.server, Server::Remote(_));
        while let Some(parcel) = input.next().await {
            let is = |method| matches!(&parcel, Parcel::One(Ok(message)) if message.is(method));
            let [opens, has_opened, is_endless] =
                ["initialize", "notifications/initialized", "subscriptions/listen"].map(is);
            let is_one_way = matches!(&parcel, Parcel::One(Ok(message)) if message.request_id().is_none());
            let mut pieces = self.relay.accept(parcel, None).await;
            if is_one_way {
                if let Some(Message { members, .. }) = pieces.next().await.and_then(Piece::into_message) {
                    let cause = members.object("error").text("message").unwrap_or_default();
                    warn(format_args!("a message that takes no answer was refused: {cause}"));
                }
            } else if is_remote && opens {
                // What follows needs the session.
                self.clone().write(pieces).await;
            } else if is_endless {
                tokio::spawn(self.clone().write(pieces));
            } else {
                self.replies.spawn(self.clone().write(pieces));
            }
            if is_remote && has_opened {
                tokio::spawn(self.clone().listen());
            }
        }
    }

    async fn write(self, mut pieces: Pieces) {
        while let Some(piece) = pieces.next().await {
            if let Some(message) = piece.into_message() {
                self.out.send(message.text).await;
            }
        }
        self.notice_an_end();
    }

    /// A remote server's stream is opened again for as long as it offers one.
    async fn listen(self) {
        let mut after = None;
        while !self.relay.server.has_ended() {
            let mut pieces = self.relay.listen(after.clone());
            while let Some(piece) = pieces.next().await {
                match piece {
                    Piece::Event(event) => {
                        after = event.id.or(after);
                        if let Some(message) = event.message.filter(|message| message.method.is_some()) {
                            self.out.send(message.text).await;
                        }
                    }
                    Piece::Whole(status, _) if !status.is_server_error() => return,
                    _ => {}
                }
            }
            self.notice_an_end();
            sleep(RETRY).await;
        }
        self.notice_an_end();
    }

    fn notice_an_end(&self) {
        if self.relay.server.has_ended() && !self.relay.closing.is_cancelled() {
            self.ended.cancel();
        }
    }
}
