//! A new key in place of a lost one, for whoever has the master key.
//!
//! If a node is serving the store, it is asked, with a pass that is derived from the master key and
//! holds for one request's fields and a few minutes. The master key itself never travels.

use std::path::Path;
use std::sync::Arc;

use http::HeaderMap;
use hyper_util::rt::TokioIo;
use sayso_core::Rejection;
use sayso_core::tenant::KeyHash;
use sayso_proto::admin_service_client::AdminServiceClient;
use sayso_proto::{RecoverKeyRequest, RecoverKeyResponse};
use tonic::transport::Endpoint;

use crate::node::{Node, OPERATOR_KEY, now};
use crate::secrets::{MasterKey, Realm};
use crate::session::bearer;
use crate::status::{Result, internal, of_store, rejected};
use crate::tls::{self, Tls};
use crate::{Error, Settings, parse, upkeep};

const MINUTE_MS: i64 = 60_000;
/// How far the two clocks may differ.
const SKEW_MINUTES: i64 = 2;

/// Gives a person of a tenant a new key or, with no tenant, replaces the operator's.
pub async fn recover_key(
    settings: Settings,
    home: &Path,
    request: RecoverKeyRequest,
) -> std::result::Result<RecoverKeyResponse, Error> {
    let alone = upkeep::alone(settings.clone(), home, async |node| Ok(recover(node, &request).await?));
    match alone.await {
        Err(Error::Store(sayso_store::Error::InUse(_))) => ask_node(&settings, home, request).await,
        done => done,
    }
}

async fn ask_node(
    settings: &Settings,
    home: &Path,
    request: RecoverKeyRequest,
) -> std::result::Result<RecoverKeyResponse, Error> {
    let (master_key, _) = MasterKey::read(settings.master_key.as_deref(), home)?;
    let address = match settings.listen.rsplit_once(':') {
        Some(("0.0.0.0" | "[::]", port)) => format!("localhost:{port}"),
        _ => settings.listen.clone(),
    };
    let unreachable = |cause: &dyn std::error::Error| {
        let advice = "run this beside a node, with that node's --listen and --tls-… settings";
        let cause = cause.source().unwrap_or(cause);
        Error::Setting(format!(
            "--listen: the store is being served, but not at {address} ({cause}); {advice}"
        ))
    };
    let tls = Tls::open(&settings.tls)?;
    let mut socket = Some(tls::dial(&address, tls.as_ref()).await.map_err(|cause| unreachable(&cause))?);
    let connector = tower::service_fn(move |_| {
        std::future::ready(socket.take().map(TokioIo::new).ok_or("the connection has ended"))
    });
    let endpoint = Endpoint::from_static("http://sayso").timeout(std::time::Duration::from_secs(30));
    let channel = endpoint.connect_with_connector(connector).await.map_err(|cause| unreachable(&cause))?;

    let pass = format!("Bearer {}", pass(&master_key, &request, now().0 / MINUTE_MS));
    let mut request = tonic::Request::new(request);
    request.metadata_mut().insert("authorization", pass.parse().map_err(internal)?);
    match AdminServiceClient::new(channel).recover_key(request).await {
        Ok(response) => Ok(response.into_inner()),
        Err(status) => {
            Err(std::error::Error::source(&status).map(unreachable).unwrap_or_else(|| status.into()))
        }
    }
}

fn pass(master_key: &MasterKey, request: &RecoverKeyRequest, minute: i64) -> String {
    let RecoverKeyRequest { tenant, person } = request;
    let purpose = format!("recover {minute} {} {tenant} {person}", tenant.len());
    format!("sayso_operator_{}", hex::encode(master_key.derive(&purpose)))
}

/// Whether the request came from somebody who has the master key.
pub fn has_pass(node: &Node, headers: &HeaderMap, request: &RecoverKeyRequest) -> bool {
    let minute = now().0 / MINUTE_MS;
    // Hashes are compared, so that the time taken says nothing of the pass.
    bearer(headers).is_ok_and(|(_, given)| {
        (minute - SKEW_MINUTES..=minute + SKEW_MINUTES)
            .any(|minute| KeyHash::of(&pass(&node.master_key, request, minute)) == KeyHash::of(given))
    })
}

pub async fn recover(node: &Arc<Node>, request: &RecoverKeyRequest) -> Result<RecoverKeyResponse> {
    if request.tenant.is_empty() {
        let secret = Realm::Operator.new_key();
        let hash = serde_json::to_vec(&KeyHash::of(&secret)).map_err(internal)?;
        node.store.set_setting(OPERATOR_KEY, &hash).await.map_err(of_store)?;
        tracing::warn!("the operator's key was replaced, with the master key");
        return Ok(RecoverKeyResponse { secret, key: None });
    }
    let tenant = node.store.tenant(&request.tenant).await.map_err(of_store)?;
    let id = tenant.ok_or_else(|| rejected(Rejection::NotFound, "there is no tenant with that name"))?.id;
    let (secret, person) = (Realm::Tenant(id).new_key(), parse::name(&request.person));
    let hash = KeyHash::of(&secret);
    let key = node.writer(id)?.run(0, move |tenant| tenant.recover_key(person.clone(), hash)).await?;
    tracing::warn!("the key {} was recovered, with the master key", key.id);
    Ok(RecoverKeyResponse { secret, key: Some(crate::services::key(&key)) })
}
