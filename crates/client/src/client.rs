//! The connections to a server's nodes, and the retries across them.
//!
//! Requests go to one node until it fails, then to the next. A node that hangs is found out by its
//! unanswered pings, so a long wait for a card needs no short time-out.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use hyper_util::rt::TokioIo;
use tokio::io::DuplexStream;
use tokio::time::{Instant, sleep, timeout};
use tonic::metadata::{AsciiMetadataValue, BinaryMetadataValue};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Response, Status};

use crate::{Address, Error, Result, proto};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// The patience for a server that this client has never reached: most likely it is not there.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(2);
const CALL_PING_INTERVAL: Duration = Duration::from_secs(1);
/// Longer, since a server may hold thousands of quiet streams.
const STREAM_PING_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Options {
    /// Certificates in PEM to trust for `https`, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// How long after its first failure a request is still tried again. Zero tries each node once.
    pub patience: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { ca_file: None, patience: Duration::from_secs(15) }
    }
}

/// One key's handle on a server. Clones share their connections, which open when first used.
#[derive(Clone)]
pub struct Client {
    nodes: Arc<Nodes>,
    authorization: AsciiMetadataValue,
    person: Option<BinaryMetadataValue>,
    patience: Duration,
}

struct Nodes {
    all: Vec<Node>,
    current: AtomicUsize,
    reached: AtomicBool,
}

pub(crate) struct Node {
    address: Address,
    endpoint: Endpoint,
    calls: OnceLock<Channel>,
    /// Apart from the calls, whose flow-control window a slow reader would use up.
    streams: OnceLock<Channel>,
}

/// Whether a request whose outcome is unknown may be sent again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Repeat {
    Freely,
    IfNothingWasDone,
}

impl Client {
    /// `urls` is one node's URL, or several with commas between them.
    pub fn new(urls: &str, key: &str) -> Result<Self> {
        Self::with_options(urls, key, &Options::default())
    }

    pub fn with_options(urls: &str, key: &str, options: &Options) -> Result<Self> {
        let node = |address| Node::new(address, options.ca_file.as_deref());
        let all = Address::parse_list(urls)?.into_iter().map(node).collect::<Result<_>>()?;
        let nodes = Arc::new(Nodes { all, current: AtomicUsize::new(0), reached: AtomicBool::new(false) });
        Ok(Self { nodes, authorization: authorization(key)?, person: None, patience: options.patience })
    }

    /// A client of a server in this process. `connect` opens a connection to it.
    pub fn in_process(
        connect: impl Fn() -> DuplexStream + Clone + Send + 'static,
        key: &str,
    ) -> Result<Self> {
        let client = Self::new("in-process", key)?;
        let node = client.node().1;
        for channel in [&node.calls, &node.streams] {
            let connect = connect.clone();
            let connector =
                tower::service_fn(move |_| std::future::ready(std::io::Result::Ok(TokioIo::new(connect()))));
            // So wide that no stream which is not being read holds up the others.
            let endpoint = node.endpoint.clone().initial_connection_window_size(i32::MAX as u32);
            channel.get_or_init(|| endpoint.connect_with_connector_lazy(connector));
        }
        Ok(client)
    }

    /// The URL of the node in use.
    pub fn url(&self) -> String {
        self.node().1.address.to_string()
    }

    /// Another key on the same connections.
    pub fn with_key(&self, key: &str) -> Result<Self> {
        Ok(Self { authorization: authorization(key)?, person: None, ..self.clone() })
    }

    /// For a platform key: acts as this person.
    pub fn acting_as(&self, person: &str) -> Self {
        Self { person: Some(BinaryMetadataValue::from_bytes(person.as_bytes())), ..self.clone() }
    }

    /// The same client with another [`Options::patience`].
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    pub(crate) fn patience(&self) -> Duration {
        self.patience
    }

    pub(crate) fn request<M>(&self, message: M) -> Request<M> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.authorization.clone());
        if let Some(person) = &self.person {
            request.metadata_mut().insert_bin(proto::PERSON_BINARY_HEADER, person.clone());
        }
        request
    }

    /// Sends a message until it is answered or the patience runs out. Each try may take `limit`.
    pub(crate) async fn send<M: Clone, R, F>(
        &self,
        message: M,
        repeat: Repeat,
        limit: Duration,
        rpc: impl Fn(Channel, Request<M>) -> F,
    ) -> Result<R>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        let mut retries = None;
        loop {
            let (index, node) = self.node();
            let reply = rpc(node.calls(), self.request(message.clone()));
            let error = match self.hear(index, limit, reply).await {
                Ok(response) => return Ok(response.into_inner()),
                Err(error) => error,
            };
            let may_repeat =
                if repeat == Repeat::Freely { error.is_transient() } else { error.did_nothing() };
            let retries = retries.get_or_insert_with(Retries::new);
            if !may_repeat || self.gives_up(retries, &error) {
                return Err(error);
            }
            retries.pause(&error).await;
        }
    }

    /// The node in use, and its index for [`Self::hear`].
    pub(crate) fn node(&self) -> (usize, &Node) {
        let index = self.nodes.current.load(Relaxed);
        (index, &self.nodes.all[index])
    }

    /// Waits for one thing from a node, and moves on from the node if it fails.
    pub(crate) async fn hear<T>(
        &self,
        index: usize,
        limit: Duration,
        reply: impl Future<Output = Result<T, Status>>,
    ) -> Result<T> {
        let Nodes { all, current, reached } = &*self.nodes;
        let url = || all[index].address.to_string();
        let heard = match timeout(limit, reply).await {
            Ok(reply) => reply.map_err(|status| Error::from_status(status, url())),
            Err(_) => Err(Error::Interrupted { url: url(), cause: format!("nothing came for {limit:?}") }),
        };
        if !reached.load(Relaxed) && !matches!(heard, Err(Error::Unreachable { .. })) {
            reached.store(true, Relaxed);
        }
        if heard.as_ref().is_err_and(|error| error.code() == tonic::Code::Unavailable) {
            // Of many requests that fail together, only the first moves on.
            let _ = current.compare_exchange(index, (index + 1) % all.len(), Relaxed, Relaxed);
        }
        heard
    }

    pub(crate) fn gives_up(&self, retries: &Retries, error: &Error) -> bool {
        let reached = self.nodes.reached.load(Relaxed);
        let patience = if reached { self.patience } else { self.patience.min(FIRST_CONTACT_PATIENCE) };
        let nodes_left = !error.is_shed() && retries.count + 1 < self.nodes.all.len();
        !nodes_left
            && retries.since.elapsed().saturating_add(error.retry_delay().unwrap_or_default()) >= patience
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<_> = self.nodes.all.iter().map(|node| node.address.to_string()).collect();
        f.debug_struct("Client").field("nodes", &addresses).finish_non_exhaustive()
    }
}

fn authorization(key: &str) -> Result<AsciiMetadataValue> {
    let key = key.trim();
    let invalid =
        || Error::Setup("the key is empty or holds characters that no key has; copy it again".into());
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(invalid());
    }
    let mut value: AsciiMetadataValue = format!("Bearer {key}").parse().map_err(|_| invalid())?;
    value.set_sensitive(true);
    Ok(value)
}

impl Node {
    fn new(address: Address, ca_file: Option<&Path>) -> Result<Self> {
        let unusable = |error: tonic::transport::Error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error).to_string();
            Error::Setup(format!("cannot set up a connection to {address}: {cause}"))
        };
        let mut endpoint = Endpoint::from_shared(address.to_string()).map_err(unusable)?;
        if address.tls {
            let tls = ClientTlsConfig::new().domain_name(address.host.trim_matches(['[', ']']));
            let tls = match ca_file {
                Some(file) => tls.ca_certificate(certificate(file)?),
                None => tls.with_native_roots(),
            };
            endpoint = endpoint.tls_config(tls.timeout(CONNECT_TIMEOUT)).map_err(unusable)?;
        }
        let endpoint = endpoint.connect_timeout(CONNECT_TIMEOUT).keep_alive_timeout(PING_TIMEOUT);
        Ok(Self { address, endpoint, calls: OnceLock::new(), streams: OnceLock::new() })
    }

    fn calls(&self) -> Channel {
        self.calls.get_or_init(|| self.channel(CALL_PING_INTERVAL)).clone()
    }

    pub(crate) fn streams(&self) -> Channel {
        self.streams.get_or_init(|| self.channel(STREAM_PING_INTERVAL)).clone()
    }

    fn channel(&self, ping_interval: Duration) -> Channel {
        self.endpoint.clone().http2_keep_alive_interval(ping_interval).connect_lazy()
    }
}

fn certificate(file: &Path) -> Result<Certificate> {
    let unreadable = |error| Error::Setup(format!("cannot read the CA file {}: {error}", file.display()));
    std::fs::read(file).map(Certificate::from_pem).map_err(unreadable)
}

/// An unbroken run of failures, and the growing pauses between them.
pub(crate) struct Retries {
    since: Instant,
    count: usize,
    pauses: ExponentialBackoff,
}

impl Retries {
    const PAUSE_MIN: Duration = Duration::from_millis(10);
    /// Jitter can double it.
    const PAUSE_MAX: Duration = Duration::from_millis(400);

    pub(crate) fn new() -> Self {
        let pauses =
            ExponentialBuilder::new().with_min_delay(Self::PAUSE_MIN).with_max_delay(Self::PAUSE_MAX);
        Self { since: Instant::now(), count: 0, pauses: pauses.with_jitter().without_max_times().build() }
    }

    pub(crate) async fn pause(&mut self, error: &Error) {
        self.count += 1;
        let pause = self.pauses.next().unwrap_or(Self::PAUSE_MAX);
        sleep(pause.saturating_add(error.retry_delay().unwrap_or_default())).await;
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use tonic::Code;
    use tonic_types::{ErrorDetails, StatusExt};

    use super::Repeat::{Freely, IfNothingWasDone};
    use super::*;

    #[tokio::test]
    async fn a_request_is_repeated_only_when_that_is_safe() {
        let delay = ErrorDetails::with_retry_info(Some(Duration::from_millis(1)));
        let shed = Status::with_error_details(Code::ResourceExhausted, "busy", delay);
        let (lost, refused) = (Status::unavailable("lost"), Status::failed_precondition("stale"));
        // The first try fails, or with no status hangs. Each row has the node of every try.
        let cases = [
            ("outcome unknown", Some(&lost), Freely, vec![0, 1]),
            ("outcome unknown, not idempotent", Some(&lost), IfNothingWasDone, vec![0]),
            ("shed, not idempotent", Some(&shed), IfNothingWasDone, vec![0, 0]),
            ("refused", Some(&refused), Freely, vec![0]),
            ("hung", None, Freely, vec![0, 1]),
        ];
        for (case, first, repeat, want) in cases {
            let (client, tries) =
                (Client::new("127.0.0.1:1,127.0.0.1:2", "key").unwrap(), RefCell::new(Vec::new()));
            let rpc = |_, _| async {
                tries.borrow_mut().push(client.node().0);
                let is_first = tries.borrow().len() == 1;
                match first {
                    _ if !is_first => Ok(Response::new(())),
                    Some(status) => Err(status.clone()),
                    None => std::future::pending().await,
                }
            };
            let sent = client.send((), repeat, Duration::from_millis(5), rpc).await;
            assert_eq!((sent.is_ok(), tries.take()), (want.len() == 2, want), "{case}");
        }
    }

    #[tokio::test]
    async fn with_no_patience_each_node_is_tried_once() {
        let client =
            Client::new("127.0.0.1:1,127.0.0.1:2,127.0.0.1:3", "key").unwrap().with_patience(Duration::ZERO);
        let tries = RefCell::new(Vec::new());
        let rpc = |_, _| async {
            tries.borrow_mut().push(client.node().0);
            Err::<Response<()>, _>(Status::unavailable("down"))
        };
        assert!(client.send((), Freely, Duration::MAX, rpc).await.unwrap_err().is_transient());
        assert_eq!(tries.take(), [0, 1, 2]);
    }

    #[test]
    fn a_key_is_never_shown() {
        assert!(!format!("{:?}", Client::new("a:1", "secret").unwrap()).contains("secret"));
        assert!(!Client::new("a:1", "secret\nline").unwrap_err().to_string().contains("secret"));
    }
}
