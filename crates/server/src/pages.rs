//! The hook for web pages: a service that gets every request which is not the API's, and its way to the API.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};

use http::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::DuplexStream;
use tonic::body::Body;
use tower::util::BoxCloneSyncService;
use tower::{Service, ServiceExt};

use crate::Error;
use crate::front::Front;

const PIPE_BYTES: usize = 64 << 10;

pub type Pages = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;
pub type MakePages = Box<dyn FnOnce(Door) -> Result<Pages, Error> + Send + Sync>;

/// Opens connections to this node's API within the process. They pass every check that the port's do.
#[derive(Clone)]
pub struct Door(Weak<Front>);

impl Door {
    pub(crate) fn new(front: &Arc<Front>) -> Door {
        Door(Arc::downgrade(front))
    }

    /// It speaks HTTP/2, and is closed if the node has stopped.
    pub fn connect(&self) -> DuplexStream {
        let ((near, far), front) = (tokio::io::duplex(PIPE_BYTES), self.0.clone());
        // The pages hold this connection and the front holds them, so it must not hold the front.
        let service = hyper::service::service_fn(move |request: Request<hyper::body::Incoming>| {
            let front = front.upgrade();
            async move {
                let front = front.ok_or("the node has stopped")?;
                let Ok(response) = front.serve(request.map(Body::new), Ipv4Addr::UNSPECIFIED.into()).await;
                Ok::<_, &str>(response)
            }
        });
        let mut builder = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
        builder.max_concurrent_streams(None).max_pending_accept_reset_streams(usize::MAX);
        tokio::spawn(builder.serve_connection(TokioIo::new(far), service));
        near
    }
}

pub fn boxed<S, B>(service: S) -> Pages
where
    S: Service<Request<Body>, Response = Response<B>, Error = Infallible> + Clone + Send + Sync + 'static,
    S::Future: Send,
    B: http_body::Body<Data = bytes::Bytes> + Send + 'static,
    B::Error: Into<tower::BoxError>,
{
    Pages::new(service.map_response(|response| response.map(Body::new)))
}
