//! Where every HTTP request comes in: gRPC, gRPC-Web, health and reflection, on one port.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use http::{Request, Response};
use sayso_proto::admin_service_server::AdminServiceServer;
use sayso_proto::audit_service_server::AuditServiceServer;
use sayso_proto::card_service_server::CardServiceServer;
use sayso_proto::delivery_service_server::DeliveryServiceServer;
use sayso_proto::gate_service_server::GateServiceServer;
use sayso_proto::policy_service_server::PolicyServiceServer;
use sayso_proto::session_service_server::SessionServiceServer;
use tonic::Code;
use tonic::body::Body;
use tonic::service::Routes;
use tonic_health::server::{HealthReporter, HealthService};
use tonic_web::GrpcWebLayer;
use tower::{Layer, ServiceExt};

use crate::cluster::{FORWARDED_HEADER, HELLO_PATH, Routed, Router};
use crate::node::Node;
use crate::pages::Pages;
use crate::probes::Probe;
use crate::services::Services;
use crate::session::bearer;
use crate::status::code_of;
use crate::telemetry::traces::Trace;
use crate::{Error, channels};

pub struct Front {
    node: Arc<Node>,
    health: HealthReporter,
    /// Apart from the rest, which saves its calls the router.
    gate: GateServiceServer<Services>,
    routes: Routes,
    /// `None` on a node that is alone.
    router: Option<Arc<Router>>,
    pub pages: OnceLock<Pages>,
}

impl Front {
    pub fn new(
        node: &Arc<Node>,
        router: Option<Arc<Router>>,
        health: HealthReporter,
    ) -> Result<Arc<Front>, Error> {
        let (services, bytes) = (Services(node.clone()), node.settings.limits.request_bytes());
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(sayso_proto::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let routes = Routes::new(CardServiceServer::new(services.clone()).max_decoding_message_size(bytes))
            .add_service(PolicyServiceServer::new(services.clone()).max_decoding_message_size(bytes))
            .add_service(AuditServiceServer::new(services.clone()))
            .add_service(SessionServiceServer::new(services.clone()))
            .add_service(
                DeliveryServiceServer::new(services.clone()).max_decoding_message_size(bytes.max(4 << 20)),
            )
            .add_service(AdminServiceServer::new(services.clone()).max_decoding_message_size(bytes))
            .add_service(tonic_health::pb::health_server::HealthServer::new(
                HealthService::from_health_reporter(health.clone()),
            ))
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        Ok(Arc::new(Front {
            node: node.clone(),
            health,
            gate: GateServiceServer::new(services).max_decoding_message_size(bytes),
            routes: routes.prepare(),
            pages: OnceLock::new(),
            router,
        }))
    }

    pub fn request_bytes(&self) -> usize {
        self.node.settings.limits.request_bytes()
    }

    pub async fn serve(
        self: Arc<Self>,
        request: Request<Body>,
        peer: IpAddr,
    ) -> Result<Response<Body>, Infallible> {
        if let Some(probe) = Probe::of(&request) {
            return Ok(Box::pin(probe.answer(&self.health)).await);
        }
        if let Some(addressee) = channels::addressee(&request) {
            return Ok(Box::pin(channels::receive(&self.node, addressee, request)).await);
        }
        let content_type = request.headers().get(http::header::CONTENT_TYPE);
        if !content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
            && request.uri().path() != HELLO_PATH
            && let Some(pages) = self.pages.get()
        {
            return Box::pin(pages.clone().oneshot(request)).await;
        }
        if content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/grpc-web")) {
            let grpc = tower::service_fn(move |request| self.clone().observed(request, peer));
            return Box::pin(GrpcWebLayer::new().layer(grpc).oneshot(request)).await;
        }
        self.observed(request, peer).await
    }

    /// Traces a gRPC request, and counts a bad key against the address that it first came from.
    async fn observed(
        self: Arc<Self>,
        mut request: Request<Body>,
        peer: IpAddr,
    ) -> Result<Response<Body>, Infallible> {
        let pass = request.headers().get(FORWARDED_HEADER).cloned();
        let Ok(response) = match Trace::start(&mut request) {
            Some(trace) => Box::pin(trace.around(self.grpc(request))).await,
            None => self.grpc(request).await,
        };
        let is_forwarded =
            || self.router.as_ref().zip(pass).is_some_and(|(router, pass)| router.is_peer(&pass));
        if code_of(&response) == Code::Unauthenticated
            && !is_forwarded()
            && let Some(status) = Box::pin(self.node.bad_keys.refuse(peer)).await
        {
            return Ok(status.into_http());
        }
        Ok(response)
    }

    async fn grpc(&self, request: Request<Body>) -> Result<Response<Body>, Infallible> {
        let path = request.uri().path();
        if !path.starts_with("/sayso.v1.") {
            return match &self.router {
                Some(router) if path == HELLO_PATH => Ok(router.hello(request.headers())),
                _ => self.routes.clone().oneshot(request).await,
            };
        }
        // A request with no key is turned away before its body is read.
        let realm = match bearer(request.headers()) {
            Ok((realm, _)) => realm,
            Err(status) => return Ok(status.into_http()),
        };
        let (request, _entry) = match self
            .router
            .as_ref()
            .map(|router| (router, router.enter_directly(realm, request.headers())))
        {
            None => (request, None),
            Some((_, Some(entry))) => (request, Some(entry)),
            Some((router, None)) => match Box::pin(router.route(realm, request)).await {
                Ok(Routed::Here(request, entry)) => (request, entry),
                Ok(Routed::Answered(response)) => return Ok(response),
                Err(status) => return Ok(status.into_http()),
            },
        };
        if request.uri().path().starts_with("/sayso.v1.GateService/") {
            return self.gate.clone().oneshot(request).await;
        }
        self.routes.clone().oneshot(request).await
    }
}
