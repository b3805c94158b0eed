//! The gRPC services. Each reads its request within a command, after the caller is let in.

mod admin;
mod audit;
mod cards;
mod channels;
mod delivery;
mod entries;
mod export;
mod gate;
mod inbox;
mod policy;
mod position;
mod sessions;
mod trust;
mod watch;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Response};

pub use self::admin::key;
use crate::node::Node;
use crate::session::Session;
use crate::status::{Result, status};
use crate::telemetry::metrics::OpenStream;

/// How long a stream's reader may take nothing before it is cut off.
const STALL_MAX: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Services(pub Arc<Node>);

type Replied<T> = Result<Response<T>>;
type Streamed<T> = Pin<Box<dyn Stream<Item = Result<T>> + Send>>;

/// The sending end of a stream.
struct Outlet<T>(mpsc::Sender<T>);

impl<T> Outlet<T> {
    async fn send(&self, item: T) -> Result<()> {
        let lagged = |_| {
            status(
                Code::Aborted,
                "lagged",
                "the reader fell too far behind; resume after the last seq received",
            )
        };
        self.0.send_timeout(item, STALL_MAX).await.map_err(lagged)
    }
}

/// Streams what `produce` sends, and then how it ended. It stops when the reader or the tenant's writer goes.
fn streamed<T, F>(session: Session, produce: impl FnOnce(Outlet<T>) -> F) -> Streamed<T>
where
    T: Send + 'static,
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (sender, items) = mpsc::channel(4);
    let producing = produce(Outlet(sender.clone()));
    let ending = tokio::spawn(async move {
        let _open = OpenStream::count();
        tokio::select! {
            ended = producing => ended,
            status = session.interrupted() => Err(status),
            () = sender.closed() => Ok(()),
        }
    });
    let failure = stream::once(ending)
        .filter_map(async |ended| ended.map_err(crate::status::internal).flatten().err().map(Err));
    Box::pin(ReceiverStream::new(items).map(Ok).chain(failure))
}

/// Cuts `items`, which has one more than `size` if there is a next page, and gives that page's token.
fn next_page<T>(items: &mut Vec<T>, size: usize, token: impl Fn(&T) -> String) -> String {
    let more = items.len() > size;
    items.truncate(size);
    items.last().filter(|_| more).map(token).unwrap_or_default()
}
