//! `SessionService`: one-time links, sign-in through a provider, and the sessions that both give.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use sayso_core::tenant::{Key, KeyHash};
use sayso_core::{Rejection, Tenant};
use sayso_proto as proto;
use sayso_proto::session_service_server::SessionService;
use sayso_store::TenantId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SemaphorePermit};
use tonic::metadata::MetadataMap;
use tonic::{Code, Request, Response};

use super::{Replied, Services};
use crate::access::Rpc;
use crate::node::Node;
use crate::oidc::{Provider, not_begun};
use crate::parse::invalid;
use crate::render;
use crate::secrets::Realm;
use crate::session::bearer;
use crate::status::{Result, internal, of_store, rejected, shed, unknown_key};
use crate::writer::Writer;

const CLIENT_SECRET_BYTES_MAX: usize = 4096;

/// Requests in progress from callers who have proved nothing yet.
static VISITS: Semaphore = Semaphore::const_new(256);

/// It goes only to the provider that it was given for.
#[derive(Serialize, Deserialize)]
struct ClientSecret {
    issuer: String,
    client_id: String,
    secret: String,
}

#[tonic::async_trait]
impl SessionService for Services {
    async fn create_link(
        &self,
        request: Request<proto::CreateLinkRequest>,
    ) -> Replied<proto::CreateLinkResponse> {
        let session = self.0.session(request.metadata(), Rpc::CreateLink).await?;
        let code = Realm::Tenant(session.writer.id).new_key();
        let (maker, link) = (key_hash(request.metadata())?, KeyHash::of(&code));
        let key = session.run(0, move |tenant, caller| tenant.create_link(caller, maker, link)).await?;
        Ok(Response::new(proto::CreateLinkResponse { code, expire_time: key.expires_at.map(render::time) }))
    }

    async fn redeem_link(
        &self,
        request: Request<proto::RedeemLinkRequest>,
    ) -> Replied<proto::RedeemLinkResponse> {
        let (visit, link) = (Visit::new(&self.0, request.metadata())?, key_hash(request.metadata())?);
        let session = visit.start_session(move |tenant, session| tenant.redeem_link(link, session)).await?;
        Ok(Response::new(proto::RedeemLinkResponse { session: Some(session) }))
    }

    async fn end_session(
        &self,
        request: Request<proto::EndSessionRequest>,
    ) -> Replied<proto::EndSessionResponse> {
        let session = self.0.session(request.metadata(), Rpc::EndSession).await?;
        let key = key_hash(request.metadata())?;
        session.run(0, move |tenant, caller| tenant.end_session(caller, key)).await?;
        Ok(Response::new(proto::EndSessionResponse {}))
    }

    async fn get_visitor_key(
        &self,
        request: Request<proto::GetVisitorKeyRequest>,
    ) -> Replied<proto::GetVisitorKeyResponse> {
        let (name, _place) = (&request.get_ref().tenant, place()?);
        if name.len() > 200 || name.contains(char::is_control) {
            return Err(rejected(Rejection::Invalid, "tenant: no tenant has such a name"));
        }
        let decoy = self.0.master_key.derive(&format!("visitor {name}"));
        let decoy = TenantId(decoy.first_chunk().copied().map_or(0, u64::from_be_bytes) >> 1);
        let id = self.0.store.tenant(name).await.map_err(of_store)?.map_or(decoy, |row| row.id);
        Ok(Response::new(proto::GetVisitorKeyResponse { key: Realm::Tenant(id).new_key() }))
    }

    async fn begin_sign_in(
        &self,
        request: Request<proto::BeginSignInRequest>,
    ) -> Replied<proto::BeginSignInResponse> {
        let visit = Visit::new(&self.0, request.metadata())?;
        let (url, ticket) = visit.provider().await?.begin(request.into_inner().redirect_url).await?;
        let ticket =
            seal(&self.0, visit.writer.id, &ticket).ok_or_else(|| internal("a ticket cannot be sealed"))?;
        Ok(Response::new(proto::BeginSignInResponse { url, ticket }))
    }

    async fn finish_sign_in(
        &self,
        request: Request<proto::FinishSignInRequest>,
    ) -> Replied<proto::FinishSignInResponse> {
        let visit = Visit::new(&self.0, request.metadata())?;
        let proto::FinishSignInRequest { ticket, state, code } = request.into_inner();
        let ticket = unseal(&self.0, visit.writer.id, &ticket).ok_or_else(not_begun)?;
        let vouched = visit.provider().await?.finish(ticket, &state, code).await?;
        let session = visit.start_session(move |tenant, session| tenant.sign_in(&vouched, session)).await?;
        Ok(Response::new(proto::FinishSignInResponse { session: Some(session) }))
    }

    async fn set_client_secret(
        &self,
        request: Request<proto::SetClientSecretRequest>,
    ) -> Replied<proto::SetClientSecretResponse> {
        let session = self.0.session(request.metadata(), Rpc::SetClientSecret).await?;
        let (node, id, secret) =
            (self.0.clone(), session.writer.id, request.get_ref().secret.trim().to_owned());
        let setting = session.run(0, move |tenant, caller| {
            if secret.len() > CLIENT_SECRET_BYTES_MAX {
                return Err(invalid(format!("secret: past the limit of {CLIENT_SECRET_BYTES_MAX} bytes")));
            }
            let sealed = match (secret.is_empty(), tenant.policy().sign_in.clone()) {
                (true, _) => None,
                (false, None) => return Err(invalid("the policy has no `sign_in`; apply that first")),
                (false, Some(provider)) => {
                    let (issuer, client_id) = (provider.issuer, provider.client_id);
                    let sealed = seal(&node, id, &ClientSecret { issuer, client_id, secret: secret.clone() });
                    Some(sealed.ok_or_else(|| invalid("secret: it cannot be sealed"))?)
                }
            };
            tenant.set_client_secret(caller, sealed);
            Ok(proto::SetClientSecretResponse {})
        });
        setting.await.map(Response::new)
    }
}

/// A request whose key only says which tenant it is for.
struct Visit<'a> {
    node: &'a Node,
    writer: Arc<Writer>,
    _place: SemaphorePermit<'static>,
}

impl<'a> Visit<'a> {
    fn new(node: &'a Arc<Node>, metadata: &MetadataMap) -> Result<Visit<'a>> {
        let (Realm::Tenant(id), _) = bearer(metadata.as_ref())? else { return Err(unknown_key()) };
        Ok(Visit { _place: place()?, node, writer: node.writer(id)? })
    }

    async fn provider(&self) -> Result<Provider> {
        let read = |tenant: &mut Tenant| {
            Ok((tenant.policy().sign_in.clone(), tenant.client_secret().map(String::from)))
        };
        let (settings, sealed) = match self.writer.run(0, read).await {
            Ok((Some(settings), sealed)) => (settings, sealed),
            Err(status) if status.code() != Code::Unauthenticated => return Err(status),
            _ => {
                let message = "no tenant with that name has single sign-on; check it, or run `sayso console`";
                return Err(rejected(Rejection::NotFound, message));
            }
        };
        let secret = (sealed.and_then(|sealed| unseal::<ClientSecret>(self.node, self.writer.id, &sealed)))
            .filter(|kept| kept.issuer == settings.issuer && kept.client_id == settings.client_id)
            .map(|kept| kept.secret);
        Ok(Provider { settings, secret, guard: self.node.settings.guard() })
    }

    async fn start_session(
        &self,
        make: impl Fn(&mut Tenant, KeyHash) -> sayso_core::Result<Key> + Send + 'static,
    ) -> Result<proto::Session> {
        let secret = Realm::Tenant(self.writer.id).new_key();
        let hash = KeyHash::of(&secret);
        let key = self.writer.run(0, move |tenant| make(tenant, hash)).await?;
        Ok(proto::Session { secret, expire_time: key.expires_at.map(render::time) })
    }
}

fn place() -> Result<SemaphorePermit<'static>> {
    VISITS.try_acquire().map_err(|_| shed(Duration::from_secs(1)))
}

fn key_hash(metadata: &MetadataMap) -> Result<KeyHash> {
    Ok(KeyHash::of(bearer(metadata.as_ref())?.1))
}

fn seal(node: &Node, tenant: TenantId, value: &impl Serialize) -> Option<String> {
    Some(BASE64.encode(node.master_key.seal(tenant, &serde_json::to_vec(value).ok()?)?))
}

fn unseal<T: DeserializeOwned>(node: &Node, tenant: TenantId, sealed: &str) -> Option<T> {
    serde_json::from_slice(&node.master_key.unseal(tenant, &BASE64.decode(sealed).ok()?)?).ok()
}
