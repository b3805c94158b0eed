//! `AdminService`: tenants, for the operator, and a tenant's keys and channels.

use sayso_core::Rejection;
use sayso_core::tenant::{Holder, Key, KeyHash};
use sayso_core::time::Time;
use sayso_proto as proto;
use sayso_proto::admin_service_server::AdminService;
use sayso_proto::create_key_request::Holder as Requested;
use sayso_store::TenantRow;
use tonic::{Request, Response};

use super::{Replied, Services, channels, next_page};
use crate::access::Rpc;
use crate::parse::{self, invalid};
use crate::render::{self, text};
use crate::secrets::Realm;
use crate::session::Opened;
use crate::status::{of_store, rejected};
use crate::telemetry::metrics::metrics;
use crate::{recovery, tenants};

#[tonic::async_trait]
impl AdminService for Services {
    async fn create_tenant(
        &self,
        request: Request<proto::CreateTenantRequest>,
    ) -> Replied<proto::CreateTenantResponse> {
        self.0.require_operator(request.metadata(), Rpc::CreateTenant).await?;
        let proto::CreateTenantRequest { name, policy, platform } = request.get_ref();
        let keys = tenants::create(
            &self.0,
            name,
            Some(policy.as_str()).filter(|policy| !policy.is_empty()),
            *platform,
        )
        .await?;
        let mut response = proto::CreateTenantResponse {
            // The keys are shown only now, so a failed lookup must not lose them.
            tenant: self.0.store.tenant(name).await.ok().flatten().map(tenant),
            ..Default::default()
        };
        if let Some(keys) = keys {
            (response.created, response.owner, response.owner_key) = (true, keys.owner, keys.owner_key);
            response.platform_key = keys.platform_key.unwrap_or_default();
        }
        Ok(Response::new(response))
    }

    async fn list_tenants(
        &self,
        request: Request<proto::ListTenantsRequest>,
    ) -> Replied<proto::ListTenantsResponse> {
        self.0.require_operator(request.metadata(), Rpc::ListTenants).await?;
        let (after, size) = (&request.get_ref().page_token, parse::page_size(request.get_ref().page_size));
        if !after.is_empty() && tenants::check_name(after).is_err() {
            return Err(rejected(Rejection::Invalid, "page_token: give the one that the last page had"));
        }
        let mut tenants: Vec<_> =
            self.0.store.tenants(after, size + 1).await.map_err(of_store)?.into_iter().map(tenant).collect();
        let next_page_token = next_page(&mut tenants, size, |last| last.name.clone());
        Ok(Response::new(proto::ListTenantsResponse { tenants, next_page_token }))
    }

    async fn delete_tenant(
        &self,
        request: Request<proto::DeleteTenantRequest>,
    ) -> Replied<proto::DeleteTenantResponse> {
        self.0.require_operator(request.metadata(), Rpc::DeleteTenant).await?;
        tenants::check_name(&request.get_ref().name)?;
        let row = self.0.store.tenant(&request.get_ref().name).await.map_err(of_store)?;
        let id = row.ok_or_else(|| rejected(Rejection::NotFound, "there is no tenant with that name"))?.id;
        let node = self.0.clone();
        // It goes on if the caller leaves, so that no writer outlives its tenant.
        let deleting = tokio::spawn(async move {
            let writer = node.writer(id)?;
            // Nothing may be allowed or written while the rows go. A tenant that cannot load does neither.
            let lock_out = |tenant: &mut sayso_core::Tenant| {
                tenant.revoke_keys_of("its tenant is being deleted", |_| true);
                tenant.drop_channels();
                Ok(())
            };
            _ = writer.run(0, lock_out).await;
            let lease = &writer.lease;
            let deleted = lease.delete_tenant(id).await;
            node.stop_writer(id);
            deleted.map_err(of_store)?;
            metrics().set_open_cards(id, 0);
            lease.scrub().await.map_err(of_store)
        });
        deleting
            .await
            .map_err(crate::status::internal)?
            .map(|()| Response::new(proto::DeleteTenantResponse {}))
    }

    async fn get_caller(
        &self,
        request: Request<proto::GetCallerRequest>,
    ) -> Replied<proto::GetCallerResponse> {
        let Opened::Tenant(session) = self.0.open(request.metadata(), Rpc::GetCaller).await? else {
            return Ok(Response::new(proto::GetCallerResponse { operator: true, ..Default::default() }));
        };
        let (caller, role) =
            session.run(0, |tenant, caller| Ok((caller.clone(), tenant.role(caller)))).await?;
        Ok(Response::new(proto::GetCallerResponse {
            operator: false,
            tenant: session.writer.identity()?.name.clone(),
            agent: text(caller.agent()),
            person: text(caller.person()),
            role: text(role),
        }))
    }

    async fn create_key(
        &self,
        request: Request<proto::CreateKeyRequest>,
    ) -> Replied<proto::CreateKeyResponse> {
        let session = self.0.session(request.metadata(), Rpc::CreateKey).await?;
        let holder = request.into_inner().holder.map(|holder| match holder {
            Requested::Agent(name) => Holder::Agent(name.into()),
            Requested::Person(name) => Holder::Person(name.into()),
        });
        let secret = Realm::Tenant(session.writer.id).new_key();
        let hash = KeyHash::of(&secret);
        let creating = session.run(0, move |tenant, caller| {
            tenant.create_key(
                Some(caller),
                holder.clone().ok_or_else(|| invalid("name the key's agent or person"))?,
                hash,
            )
        });
        Ok(Response::new(proto::CreateKeyResponse { key: Some(key(&creating.await?)), secret }))
    }

    async fn list_keys(&self, request: Request<proto::ListKeysRequest>) -> Replied<proto::ListKeysResponse> {
        let session = self.0.session(request.metadata(), Rpc::ListKeys).await?;
        let request = request.into_inner();
        let listing = session.run(0, move |tenant, caller| {
            let (after, size) = (request.page_token.as_str(), parse::page_size(request.page_size));
            let later = tenant
                .keys(caller)
                .into_iter()
                .filter(|key| (key.id.len(), key.id.as_str()) > (after.len(), after));
            let mut keys: Vec<_> = later.take(size + 1).map(key).collect();
            let next_page_token = next_page(&mut keys, size, |last| last.id.clone());
            Ok(proto::ListKeysResponse { keys, next_page_token })
        });
        listing.await.map(Response::new)
    }

    async fn revoke_key(
        &self,
        request: Request<proto::RevokeKeyRequest>,
    ) -> Replied<proto::RevokeKeyResponse> {
        let session = self.0.session(request.metadata(), Rpc::RevokeKey).await?;
        let request = request.into_inner();
        let revoking = session.run(0, move |tenant, caller| {
            tenant.revoke_key(
                caller,
                &request.key,
                parse::duration(request.after, "after")?.unwrap_or_default(),
            )
        });
        revoking.await.map(|()| Response::new(proto::RevokeKeyResponse {}))
    }

    async fn recover_key(
        &self,
        request: Request<proto::RecoverKeyRequest>,
    ) -> Replied<proto::RecoverKeyResponse> {
        if !recovery::has_pass(&self.0, request.metadata().as_ref(), request.get_ref()) {
            let message = "this needs the server's master key, and a clock within two minutes of its own";
            return Err(rejected(Rejection::Unauthenticated, message));
        }
        recovery::recover(&self.0, request.get_ref()).await.map(Response::new)
    }

    async fn list_channels(
        &self,
        request: Request<proto::ListChannelsRequest>,
    ) -> Replied<proto::ListChannelsResponse> {
        let session = self.0.session(request.metadata(), Rpc::ListChannels).await?;
        channels::list(&session).await.map(Response::new)
    }

    async fn connect_channel(
        &self,
        request: Request<proto::ConnectChannelRequest>,
    ) -> Replied<proto::ConnectChannelResponse> {
        let session = self.0.session(request.metadata(), Rpc::ConnectChannel).await?;
        channels::connect(&session, request.into_inner()).await.map(Response::new)
    }

    async fn disconnect_channel(
        &self,
        request: Request<proto::DisconnectChannelRequest>,
    ) -> Replied<proto::DisconnectChannelResponse> {
        let session = self.0.session(request.metadata(), Rpc::DisconnectChannel).await?;
        let proto::DisconnectChannelRequest { name, person } = request.into_inner();
        let ending = session.run(0, move |tenant, caller| match person.is_empty() {
            true => tenant.disconnect(caller, &name),
            false => tenant.unpair(caller, &name, &person),
        });
        ending.await?;
        Ok(Response::new(proto::DisconnectChannelResponse {}))
    }

    async fn test_channel(
        &self,
        request: Request<proto::TestChannelRequest>,
    ) -> Replied<proto::TestChannelResponse> {
        let session = self.0.session(request.metadata(), Rpc::TestChannel).await?;
        channels::test(&session, request.into_inner()).await?;
        Ok(Response::new(proto::TestChannelResponse {}))
    }

    async fn pair_channel(
        &self,
        request: Request<proto::PairChannelRequest>,
    ) -> Replied<proto::PairChannelResponse> {
        let session = self.0.session(request.metadata(), Rpc::PairChannel).await?;
        channels::pair(&session, request.into_inner()).await.map(Response::new)
    }
}

fn tenant(row: TenantRow) -> proto::Tenant {
    proto::Tenant { name: row.name, create_time: Some(render::time(Time(row.created_at))) }
}

pub fn key(key: &Key) -> proto::Key {
    proto::Key {
        id: key.id.to_string(),
        agent: if let Holder::Agent(name) = &key.holder { name.to_string() } else { String::new() },
        person: if let Holder::Person(name) = &key.holder { name.to_string() } else { String::new() },
        platform: key.holder == Holder::Platform,
        create_time: Some(render::time(key.created_at)),
        expire_time: key.expires_at.map(render::time),
    }
}
