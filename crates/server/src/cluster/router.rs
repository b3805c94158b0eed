//! Lets a request in where its shard is held, forwards it there once, or holds it while the shard moves.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use prost::Message;
use sayso_core::Rejection;
use sayso_core::tenant::KeyHash;
use sayso_proto::{DeleteTenantRequest, RecoverKeyRequest};
use sayso_store::{Lease, SHARDS, Shard};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tonic::Code;
use tonic::body::Body;

use super::peer::{FORWARDED_HEADER, MOVED_HEADER, Peer, Trust};
use crate::node::{Node, lock};
use crate::recovery;
use crate::secrets::Realm;
use crate::session::bearer;
use crate::status::{Result, of_store, rejected, status, unavailable};

/// How long a request waits for its shard to have a holder: longer than a takeover.
const WAIT_MAX: Duration = Duration::from_secs(4);
const PAUSE_MIN: Duration = Duration::from_millis(5);
const PAUSE_MAX: Duration = Duration::from_millis(80);
/// A node that has not read the holders for this long gives up its shards.
const SILENCE_MAX: Duration = Duration::from_millis(1500);
/// How long a closing shard waits for requests that are not in a tenant's queue, such as waiting checks.
const CLOSE_MIN: Duration = Duration::from_millis(150);
/// How long it waits for those that are.
const CLOSE_MAX: Duration = Duration::from_secs(2);
/// The flag and the length before a gRPC message.
const PREFIX_BYTES: usize = 5;

pub struct Router {
    node: Arc<Node>,
    trust: Arc<Trust>,
    doors: Vec<Door>,
    /// Each shard's holder, and when PostgreSQL said so.
    holders: Mutex<(Arc<[Holder]>, Instant)>,
    pub(super) look_wanted: Notify,
    is_waiting: AtomicBool,
}

#[derive(Clone)]
pub enum Holder {
    Nobody,
    This,
    Other(Arc<Peer>),
}

#[derive(Default)]
struct Door {
    is_open: AtomicBool,
    inside: AtomicUsize,
}

/// A request in progress on a shard that is held here. The shard is not released under it.
pub struct Entry<'a>(&'a Door);

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.0.inside.fetch_sub(1, SeqCst);
    }
}

pub enum Routed<'a> {
    Here(Request<Body>, Option<Entry<'a>>),
    Answered(Response<Body>),
}

impl Router {
    pub(super) fn new(node: Arc<Node>, installation: &str, address: String) -> Router {
        Router {
            trust: Arc::new(Trust::new(&node.master_key, installation, address, node.tls.clone())),
            node,
            doors: (0..SHARDS).map(|_| Door::default()).collect(),
            holders: Mutex::new((vec![Holder::Nobody; SHARDS.into()].into(), Instant::now())),
            look_wanted: Notify::new(),
            is_waiting: AtomicBool::new(true),
        }
    }

    /// The short way in, for a client's request whose tenant is held here. Any other needs [`Router::route`].
    pub fn enter_directly(&self, realm: Realm, headers: &HeaderMap) -> Option<Entry<'_>> {
        match realm {
            Realm::Tenant(id) if !headers.contains_key(FORWARDED_HEADER) => self.enter(id.shard()),
            _ => None,
        }
    }

    fn enter(&self, shard: Shard) -> Option<Entry<'_>> {
        let door = &self.doors[usize::from(shard)];
        door.inside.fetch_add(1, SeqCst);
        // Dropping it takes the count back.
        let entry = Entry(door);
        (door.is_open.load(SeqCst) && self.node.lease(shard).is_some()).then_some(entry)
    }

    pub async fn route(&self, realm: Realm, request: Request<Body>) -> Result<Routed<'_>> {
        let pass = request.headers().get(FORWARDED_HEADER);
        if pass.is_some_and(|pass| !self.trust.accepts(pass)) {
            let message = format!("`{FORWARDED_HEADER}` is for this installation's own nodes; leave it out");
            return Err(rejected(Rejection::Unauthenticated, message));
        }
        let is_forwarded = pass.is_some();
        let (head, body) = request.into_parts();
        let message = self.read(body).await?;
        let shard = match realm {
            Realm::Tenant(id) => Some(id.shard()),
            Realm::Operator => self.named_shard(&head, &message).await?,
        };
        let here = |head, entry| {
            Routed::Here(Request::from_parts(head, Body::new(Full::new(message.clone()))), entry)
        };
        let Some(shard) = shard else { return Ok(here(head, None)) };

        let (started, mut pause) = (Instant::now(), PAUSE_MIN);
        loop {
            if let Some(entry) = self.enter(shard) {
                return Ok(here(head, Some(entry)));
            }
            let holder = self.holders()[usize::from(shard)].clone();
            let may_wait =
                self.is_waiting.load(SeqCst) && self.sees_database() && started.elapsed() < WAIT_MAX;
            if is_forwarded && !(may_wait && matches!(holder, Holder::This)) {
                let mut moved = unavailable("this tenant has moved to another node").into_http();
                moved.headers_mut().insert(MOVED_HEADER, HeaderValue::from_static("1"));
                return Ok(Routed::Answered(moved));
            }
            if let Holder::Other(peer) = &holder
                && let Some(response) = peer.forward(&head, message.clone(), &self.node.draining).await?
            {
                return Ok(Routed::Answered(response));
            }
            if !may_wait {
                return Err(unavailable(match holder {
                    _ if !self.sees_database() => "this node cannot reach its database",
                    Holder::Other(_) => "the node that holds this tenant does not answer",
                    _ => "this tenant is moving to another node",
                }));
            }
            self.look_wanted.notify_one();
            sleep(pause).await;
            pause = PAUSE_MAX.min(pause * 2);
        }
    }

    /// Every RPC's request is one message. It is kept so that it can go to another holder.
    async fn read(&self, body: Body) -> Result<Bytes> {
        let limit = self.node.settings.limits.request_bytes();
        match Limited::new(body, PREFIX_BYTES + limit).collect().await {
            Ok(body) => Ok(body.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => Err(status(
                Code::OutOfRange,
                "limit",
                &format!("the request is over the limit of {limit} bytes"),
            )),
            Err(error) => Err(tonic::Status::from_error(error)),
        }
    }

    /// With no tenant's key, only a deletion or a recovery needs a tenant's holder. Any node refuses a bad one.
    async fn named_shard(&self, head: &http::request::Parts, message: &[u8]) -> Result<Option<Shard>> {
        let message = message.get(PREFIX_BYTES..).unwrap_or_default();
        let name = match head.uri.path() {
            "/sayso.v1.AdminService/DeleteTenant"
                if self.node.is_operator(KeyHash::of(bearer(&head.headers)?.1)).await? =>
            {
                DeleteTenantRequest::decode(message).ok().map(|request| request.name)
            }
            "/sayso.v1.AdminService/RecoverKey" => (RecoverKeyRequest::decode(message).ok())
                .filter(|request| recovery::has_pass(&self.node, &head.headers, request))
                .map(|request| request.tenant),
            _ => None,
        };
        let Some(name) = name.filter(|name| crate::tenants::check_name(name).is_ok()) else {
            return Ok(None);
        };
        Ok(self.node.store.tenant(&name).await.map_err(of_store)?.map(|tenant| tenant.id.shard()))
    }

    /// Whether a request with this pass was forwarded by one of this installation's nodes.
    pub fn is_peer(&self, pass: &HeaderValue) -> bool {
        self.trust.accepts(pass)
    }

    /// Answers another node's challenge.
    pub fn hello(&self, headers: &HeaderMap) -> Response<Body> {
        self.trust.hello(headers)
    }

    pub(super) fn address(&self) -> &str {
        &self.trust.address
    }

    pub(super) fn holders(&self) -> Arc<[Holder]> {
        lock(&self.holders).0.clone()
    }

    pub(super) fn sees_database(&self) -> bool {
        lock(&self.holders).1.elapsed() < SILENCE_MAX
    }

    /// Takes each shard's address from PostgreSQL, and keeps a connection to each of them.
    pub(super) fn learn(&self, addresses: impl Iterator<Item = Option<String>>) {
        let known = self.holders();
        let mut peers = HashMap::default();
        for holder in known.iter() {
            if let Holder::Other(peer) = holder {
                peers.insert(peer.address.clone(), peer.clone());
            }
        }
        let holders = addresses.map(|address| match address {
            None => Holder::Nobody,
            Some(address) if address == self.address() => Holder::This,
            Some(address) => {
                let peer = peers.entry(address).or_insert_with_key(|address| Peer::new(&self.trust, address));
                peer.keep_connected();
                Holder::Other(peer.clone())
            }
        });
        *lock(&self.holders) = (holders.collect(), Instant::now());
    }

    fn door(&self, lease: &Lease) -> &Door {
        &self.doors[usize::from(lease.shard())]
    }

    pub(super) fn open(&self, leases: &[Lease]) {
        leases.iter().for_each(|lease| self.door(lease).is_open.store(true, SeqCst));
    }

    /// Lets no more requests into these shards, and waits for those inside.
    pub(super) async fn close(&self, leases: &[Lease]) {
        leases.iter().for_each(|lease| self.door(lease).is_open.store(false, SeqCst));
        let started = Instant::now();
        while leases.iter().any(|lease| self.door(lease).inside.load(SeqCst) > 0)
            && started.elapsed() < CLOSE_MAX
            && (started.elapsed() < CLOSE_MIN
                || self.node.has_queued(|shard| !self.doors[usize::from(shard)].is_open.load(SeqCst)))
        {
            sleep(PAUSE_MIN).await;
        }
    }

    /// From now on, a request whose shard has no holder fails at once.
    pub(super) fn stop_waiting(&self) {
        self.is_waiting.store(false, SeqCst);
    }
}
