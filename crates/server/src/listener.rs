//! Accepts connections, and closes them gracefully.

use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::front::Front;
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
    if !settings.plaintext && addresses.iter().any(|address| !address.ip().is_loopback()) {
        return Err(Error::Setting(format!(
            "--listen: {listen} is off loopback, where keys would travel unencrypted; add --plaintext if something else provides TLS"
        )));
    }
    TcpListener::bind(&addresses[..]).await.map_err(failed)
}

/// Serves until `stop`, and then until the requests in progress are answered.
pub async fn serve(listener: TcpListener, front: Arc<Front>, stop: CancellationToken) {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new());
    (builder.http2().timer(TokioTimer::new()))
        .keep_alive_interval(KEEPALIVE)
        .keep_alive_timeout(KEEPALIVE)
        .max_concurrent_streams(STREAMS_MAX)
        .max_pending_accept_reset_streams(STREAMS_MAX as usize);
    let connections = GracefulShutdown::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket)) {
            Ok(socket) => {
                let front = front.clone();
                let service =
                    hyper::service::service_fn(move |request: http::Request<hyper::body::Incoming>| {
                        front.clone().serve(request.map(tonic::body::Body::new))
                    });
                tokio::spawn(
                    connections.watch(builder.serve_connection(TokioIo::new(socket), service).into_owned()),
                );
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
