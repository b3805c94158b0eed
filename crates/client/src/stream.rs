//! Streams that resume by themselves, on any node, after the last sequence number that they delivered.
//!
//! A stream's only error is its last item.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tonic::transport::Channel;
use tonic::{Code, Response, Status, Streaming};

use crate::client::Retries;
use crate::proto::audit_service_client::AuditServiceClient;
use crate::proto::card_service_client::CardServiceClient;
use crate::proto::{ExportRequest, ExportResponse, MESSAGE_BYTES_MAX, WatchRequest, WatchResponse};
use crate::rpc::USUAL;
use crate::{Client, Error, Result};

impl Client {
    /// Watches cards for ever: a snapshot if `after` is 0, then each change once, and heartbeats.
    ///
    /// If the log no longer has the position, a new snapshot follows. The stream ends only when trying
    /// again cannot help, as with a revoked key. `on_break` hears of each outage once.
    pub fn watch(
        &self,
        after: u64,
        on_break: impl FnMut(&Error) + Send + 'static,
    ) -> BoxStream<'static, Result<WatchResponse>> {
        resuming(self, WatchRequest { after }, on_break)
    }

    /// The log as JSON Lines, each event once. With `follow` it resumes for ever, and otherwise within
    /// the client's patience. `on_break` hears of each outage once.
    pub fn export(
        &self,
        request: ExportRequest,
        on_break: impl FnMut(&Error) + Send + 'static,
    ) -> BoxStream<'static, Result<ExportResponse>> {
        resuming(self, Exporting { request, is_unsigned: false }, on_break)
    }
}

/// Where a stream stands, and how to ask for the rest.
trait Position: Copy + Send + Sync + 'static {
    type Item: Send + 'static;
    /// How long a healthy stream can be quiet.
    const QUIET_MAX: Duration;

    fn open(
        self,
        client: &Client,
        channel: Channel,
    ) -> impl Future<Output = Result<Response<Streaming<Self::Item>>, Status>> + Send;
    fn pass(&mut self, item: &mut Self::Item);
    fn is_endless(&self) -> bool;
    /// Moves to where the stream can go on from a position that the log lacks, if there is such a place.
    fn start_afresh(&mut self) -> bool;
}

impl Position for WatchRequest {
    type Item = WatchResponse;
    /// Two heartbeats and some slack.
    const QUIET_MAX: Duration = Duration::from_secs(12);

    async fn open(
        self,
        client: &Client,
        channel: Channel,
    ) -> Result<Response<Streaming<Self::Item>>, Status> {
        CardServiceClient::new(channel)
            .max_decoding_message_size(MESSAGE_BYTES_MAX)
            .watch(client.request(self))
            .await
    }

    fn pass(&mut self, item: &mut WatchResponse) {
        self.after = item.seq;
    }

    fn is_endless(&self) -> bool {
        true
    }

    fn start_afresh(&mut self) -> bool {
        std::mem::take(&mut self.after) != 0
    }
}

#[derive(Clone, Copy)]
struct Exporting {
    request: ExportRequest,
    /// Lines were delivered that no checkpoint has followed yet.
    is_unsigned: bool,
}

impl Position for Exporting {
    type Item = ExportResponse;
    /// It has no heartbeats, so only the connection's pings watch over it.
    const QUIET_MAX: Duration = Duration::MAX;

    async fn open(
        self,
        client: &Client,
        channel: Channel,
    ) -> Result<Response<Streaming<Self::Item>>, Status> {
        let mut audit = AuditServiceClient::new(channel).max_decoding_message_size(MESSAGE_BYTES_MAX);
        audit.export(client.request(self.request)).await
    }

    fn pass(&mut self, item: &mut ExportResponse) {
        // A resumed export opens with an `after` line, which verifies only behind a checkpoint.
        if self.is_unsigned && item.lines.starts_with(r#"{"after":"#) {
            item.lines.drain(..item.lines.find('\n').map_or(item.lines.len(), |end| end + 1));
        }
        if let Some(last) = item.lines.lines().next_back() {
            self.is_unsigned = !last.starts_with(r#"{"checkpoint":"#);
        }
        self.request.after = self.request.after.max(item.seq);
    }

    fn is_endless(&self) -> bool {
        self.request.follow
    }

    fn start_afresh(&mut self) -> bool {
        false
    }
}

struct Resuming<P: Position, B> {
    client: Client,
    position: P,
    on_break: B,
    /// The stream, and the node that sends it.
    open: Option<(usize, Streaming<P::Item>)>,
}

fn resuming<P: Position>(
    client: &Client,
    position: P,
    on_break: impl FnMut(&Error) + Send + 'static,
) -> BoxStream<'static, Result<P::Item>> {
    let resuming = Resuming { client: client.clone(), position, on_break, open: None };
    stream::try_unfold(resuming, |mut resuming| async move {
        Ok(resuming.next().await?.map(|item| (item, resuming)))
    })
    .boxed()
}

impl<P: Position, B: FnMut(&Error)> Resuming<P, B> {
    async fn next(&mut self) -> Result<Option<P::Item>> {
        let mut retries: Option<Retries> = None;
        loop {
            let error = match self.receive().await {
                Ok(None) if self.position.is_endless() => {
                    Error::Refused(Status::unavailable("the stream ended"))
                }
                Ok(item) => return Ok(item),
                Err(error) => error,
            };
            let is_new = retries.is_none();
            let retries = retries.get_or_insert_with(Retries::new);
            let resumes = match error.code() {
                Code::OutOfRange => self.position.start_afresh(),
                Code::Unauthenticated | Code::PermissionDenied | Code::NotFound => false,
                Code::InvalidArgument | Code::Unimplemented => false,
                _ if self.position.is_endless() => true,
                code => {
                    (code == Code::Aborted || error.is_transient()) && !self.client.gives_up(retries, &error)
                }
            };
            if !resumes {
                return Err(error);
            }
            if is_new {
                (self.on_break)(&error);
            }
            retries.pause(&error).await;
        }
    }

    /// The next item. After anything else, the stream is closed.
    async fn receive(&mut self) -> Result<Option<P::Item>> {
        let (index, mut stream) = match self.open.take() {
            Some(open) => open,
            None => {
                let (index, node) = self.client.node();
                let opening = self.position.open(&self.client, node.streams());
                (index, self.client.hear(index, USUAL.min(P::QUIET_MAX), opening).await?.into_inner())
            }
        };
        let mut item = self.client.hear(index, P::QUIET_MAX, stream.message()).await?;
        if let Some(item) = &mut item {
            self.position.pass(item);
            self.open = Some((index, stream));
        }
        Ok(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resumed_export_keeps_its_after_line_only_behind_a_checkpoint() {
        let (after, event, checkpoint) = ("{\"after\":1}\n", "{\"seq\":1}\n", "{\"checkpoint\":\"\"}\n");
        for (delivered, is_kept) in [("", true), (after, false), (event, false), (checkpoint, true)] {
            let mut position = Exporting { request: ExportRequest::default(), is_unsigned: false };
            position.pass(&mut ExportResponse { lines: delivered.into(), seq: 1, last_seq: 1 });
            let mut resumed = ExportResponse { lines: [after, checkpoint].concat(), seq: 1, last_seq: 1 };
            position.pass(&mut resumed);
            assert_eq!(resumed.lines, [if is_kept { after } else { "" }, checkpoint].concat(), "{delivered}");
        }
    }
}
