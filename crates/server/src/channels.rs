//! The hook for channels. They are clients of the API, each with a key that any node can derive.
//!
//! A tenant's channels run for as long as its writer does, so only on the node that holds its shard.
//! A tenant that has any stays loaded, and is loaded by whichever node takes its shard.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use sayso_core::{Name, Tenant};
use sayso_proto::ChannelKind;
use sayso_store::TenantId;
use tokio_util::sync::DropGuard;
use tonic::body::Body;

use crate::node::Node;
use crate::secrets::Realm;
use crate::status::{Result, unavailable};

/// Stands for the `wake_at` of a tenant that has channels. No timer is this late.
pub const ALWAYS_AWAKE: i64 = 1 << 61;
const REQUEST_BYTES_MAX: usize = 1 << 20;
const REQUEST_TIME_MAX: Duration = Duration::from_secs(10);

/// What a node needs of the code that talks to the services. An error is for the caller to read.
#[tonic::async_trait]
pub trait Channels: Send + Sync {
    fn kinds(&self) -> Vec<ChannelKind>;

    /// Tries settings against their service, before they are stored.
    async fn check(
        &self,
        kind: &str,
        settings: HashMap<String, String>,
        request_url: &str,
    ) -> Result<Checked, String>;

    /// Delivers cards and takes answers, until it is dropped.
    async fn run(&self, key: &str);

    /// Sends a test message to this person, who may have no address.
    async fn test(&self, key: &str, person: &str, address: Option<&str>) -> Result<(), String>;

    async fn pairing_link(&self, key: &str, code: &str) -> Result<String, String>;

    /// Takes a request that claims to be from the channel's service.
    async fn receive(&self, key: &str, request: Request<Vec<u8>>) -> Response<Vec<u8>>;
}

pub struct Checked {
    /// All that is to be stored.
    pub settings: HashMap<String, String>,
    /// Shown once.
    pub secret: String,
    pub advice: String,
    /// People can be paired.
    pub pairs: bool,
}

pub struct Hook {
    pub channels: Box<dyn Channels>,
    pub public_url: String,
}

impl Hook {
    pub fn request_url(&self, tenant: TenantId, name: &str) -> String {
        format!("{}/channels/{:016x}/{name}", self.public_url, tenant.0)
    }
}

impl Node {
    pub fn hook(&self) -> Result<&Arc<Hook>> {
        self.channels.get().ok_or_else(|| unavailable("this node runs no channels"))
    }

    pub fn channel_key(&self, tenant: TenantId, name: &str) -> String {
        Realm::Tenant(tenant).key(&self.master_key.derive(&format!("channel key {} {name}", tenant.0))[..16])
    }
}

/// The channels that run for one tenant, each with its revision. They stop when this is dropped.
#[derive(Default)]
pub struct Running(Vec<(u64, DropGuard)>);

impl Running {
    /// Starts and stops channels to match the tenant. One whose batch is not durable yet waits at its first request.
    pub fn follow(&mut self, node: &Node, id: TenantId, tenant: &Tenant) {
        self.0.retain(|(revision, _)| tenant.channels().any(|channel| channel.revision == *revision));
        for channel in tenant.channels() {
            let is_running = self.0.iter().any(|(revision, _)| *revision == channel.revision);
            let Some(hook) = node.channels.get().filter(|_| !is_running).cloned() else { continue };
            let (key, stopped) = (node.channel_key(id, &channel.name), node.draining.child_token());
            self.0.push((channel.revision, stopped.clone().drop_guard()));
            tokio::spawn(stopped.run_until_cancelled_owned(async move { hook.channels.run(&key).await }));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The tenant and channel that a POST is for. No other method reaches a channel.
pub fn addressee<B>(request: &Request<B>) -> Option<(TenantId, Name)> {
    let (tenant, name) = request.uri().path().strip_prefix("/channels/")?.split_once('/')?;
    let tenant = u64::from_str_radix(tenant, 16).ok().filter(|id| id >> 63 == 0)?;
    (request.method() == Method::POST).then(|| (TenantId(tenant), name.into()))
}

pub async fn receive(
    node: &Node,
    (tenant, name): (TenantId, Name),
    request: Request<Body>,
) -> Response<Body> {
    let bare = |status| {
        let mut response = Response::default();
        *response.status_mut() = status;
        response
    };
    let Ok(hook) = node.hook() else { return bare(StatusCode::NOT_FOUND) };
    let (head, body) = request.into_parts();
    let body =
        match tokio::time::timeout(REQUEST_TIME_MAX, Limited::new(body, REQUEST_BYTES_MAX).collect()).await {
            Ok(Ok(body)) => body.to_bytes().into(),
            Ok(Err(_)) => return bare(StatusCode::PAYLOAD_TOO_LARGE),
            Err(_) => return bare(StatusCode::REQUEST_TIMEOUT),
        };
    let response =
        hook.channels.receive(&node.channel_key(tenant, &name), Request::from_parts(head, body)).await;
    response.map(|body| Body::new(Full::new(bytes::Bytes::from(body))))
}
