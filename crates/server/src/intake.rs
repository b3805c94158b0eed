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
    bytes: AtomicUsize,
    bytes_max: usize,
}

impl Intake {
    pub fn new(request_bytes: usize) -> Arc<Intake> {
        Arc::new(Intake { bytes: AtomicUsize::new(0), bytes_max: request_bytes.saturating_mul(LARGEST_MAX) })
    }

    pub fn admit(self: &Arc<Self>, body: Incoming) -> tonic::body::Body {
        tonic::body::Body::new(Arriving { body, bytes: 0, intake: self.clone() })
    }
}

struct Arriving {
    body: Incoming,
    bytes: usize,
    intake: Arc<Intake>,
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
        if let Some(bytes) = data.map(Bytes::len) {
            self.bytes += bytes;
            if self.intake.bytes.fetch_add(bytes, Relaxed) + bytes > self.intake.bytes_max {
                return Poll::Ready(Some(Err(shed(SHED_DELAY))));
            }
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
        self.intake.bytes.fetch_sub(self.bytes, Relaxed);
    }
}
