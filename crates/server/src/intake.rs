//! Bounds what one connection's requests hold while they arrive, which is before their keys are checked.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tonic::Status;

use crate::session::SHED_DELAY;
use crate::status::shed;

/// How many of the largest requests may be arriving at once.
const LARGEST_MAX: usize = 8;

pub struct Intake {
    held: AtomicUsize,
    request_bytes: usize,
}

impl Intake {
    pub fn new(request_bytes: usize) -> Arc<Intake> {
        Arc::new(Intake { held: AtomicUsize::new(0), request_bytes })
    }

    pub fn admit(self: &Arc<Self>, body: Incoming) -> tonic::body::Body {
        tonic::body::Body::new(Arriving { body, arrived: 0, held: 0, intake: self.clone() })
    }
}

struct Arriving {
    body: Incoming,
    arrived: usize,
    held: usize,
    intake: Arc<Intake>,
}

impl Arriving {
    /// A gRPC message starts with its length, so one that will not fit is refused before the rest is read.
    fn has_room_for(&mut self, data: &[u8]) -> bool {
        let Intake { held, request_bytes } = &*self.intake;
        let announced = match data {
            &[0, a, b, c, d, ..] if self.arrived == 0 => u32::from_be_bytes([a, b, c, d]) as usize,
            _ => 0,
        };
        self.arrived += data.len();
        let more = announced.max(self.arrived).min(*request_bytes).saturating_sub(self.held);
        self.held += more;
        more == 0 || held.fetch_add(more, Relaxed) + more <= request_bytes.saturating_mul(LARGEST_MAX)
    }
}

impl Body for Arriving {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
        if data.is_some_and(|data| !self.has_room_for(data)) {
            return Poll::Ready(Some(Err(shed(SHED_DELAY))));
        }
        Poll::Ready(frame.map(|frame| frame.map_err(|error| Status::from_error(error.into()))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Arriving {
    fn drop(&mut self) {
        self.intake.held.fetch_sub(self.held, Relaxed);
    }
}
