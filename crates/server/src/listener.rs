//! Accepts connections, and closes them gracefully.

use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::front::Front;
use crate::intake::Intake;
use crate::tls::{Socket, Tls};
use crate::turns::Turns;
use crate::{Error, Settings};

/// A dead client's connection, with its streams and waits, ends after two of these.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// How long requests in progress get to finish once the node stops accepting.
const CLOSE_MAX: Duration = Duration::from_secs(5);
/// Enough for another node, which forwards all of its callers' waits and streams on one connection.
const STREAMS_MAX: u32 = 250_000;

pub async fn bind(settings: &Settings) -> Result<TcpListener, Error> {
    let listen = &settings.listen;
    let failed = |cause| Error::Setting(format!("--listen: cannot listen on {listen}: {cause}"));
    let addresses: Vec<_> = tokio::net::lookup_host(listen).await.map_err(failed)?.collect();
    let is_exposed = !settings.plaintext && settings.tls.tls_cert.is_none();
    if is_exposed && addresses.iter().any(|address| !address.ip().is_loopback()) {
        return Err(Error::Setting(format!(
            "--listen: {listen} is off loopback, where keys would travel unencrypted; add --tls-cert and --tls-key, or --plaintext if something else provides TLS"
        )));
    }
    TcpListener::bind(&addresses[..]).await.map_err(failed)
}

/// Serves until `stop`, and then until the requests in progress are answered.
pub async fn serve(listener: TcpListener, tls: Option<Tls>, front: Arc<Front>, stop: CancellationToken) {
    let connections = GracefulShutdown::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted.and_then(|(socket, peer)| socket.set_nodelay(true).map(|()| (socket, peer.ip()))) {
            Ok((socket, peer)) => {
                let (front, tls, stop) = (front.clone(), tls.clone(), stop.clone());
                let watcher = connections.watcher();
                tokio::spawn(async move {
                    let socket: Box<dyn Socket> = match tls {
                        Some(tls) => {
                            Box::new(Box::pin(stop.run_until_cancelled(tls.accept(socket))).await?.ok()?)
                        }
                        None => Box::new(socket),
                    };
                    let intake = Intake::new(front.request_bytes());
                    let service =
                        hyper::service::service_fn(move |request: http::Request<hyper::body::Incoming>| {
                            front.clone().serve(request.map(|body| intake.admit(body)), peer)
                        });
                    watcher.watch(builder().serve_connection(TokioIo::new(socket), service)).await.ok()
                });
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    _ = tokio::time::timeout(CLOSE_MAX, connections.shutdown()).await;
}

/// For one connection.
fn builder() -> Builder<Turns> {
    let mut builder = Builder::new(Turns::start());
    builder.http1().timer(TokioTimer::new());
    (builder.http2().timer(TokioTimer::new()))
        .keep_alive_interval(KEEPALIVE)
        .keep_alive_timeout(KEEPALIVE)
        .max_concurrent_streams(STREAMS_MAX)
        .max_pending_accept_reset_streams(STREAMS_MAX as usize);
    builder
}
