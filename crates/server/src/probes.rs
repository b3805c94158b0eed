//! The pages that need no key: `/healthz`, `/readyz` and `/metrics`.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use tonic::body::Body;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_server::Health;
use tonic_health::server::{HealthReporter, HealthService};

use crate::telemetry::metrics::metrics;

#[derive(Clone, Copy)]
pub enum Probe {
    Alive,
    Ready,
    Metrics,
}

impl Probe {
    pub fn of<B>(request: &Request<B>) -> Option<Probe> {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return None;
        }
        match request.uri().path() {
            "/healthz" => Some(Probe::Alive),
            "/readyz" => Some(Probe::Ready),
            "/metrics" => Some(Probe::Metrics),
            _ => None,
        }
    }

    pub async fn answer(self, health: &HealthReporter) -> Response<Body> {
        let (status, text) = match self {
            Probe::Alive => (StatusCode::OK, "alive\n".to_owned()),
            Probe::Ready if is_serving(health).await => (StatusCode::OK, "ready\n".to_owned()),
            Probe::Ready => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n".to_owned()),
            Probe::Metrics => (StatusCode::OK, metrics().prometheus_text()),
        };
        let mut response = Response::new(Body::new(text));
        *response.status_mut() = status;
        let plain = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
        response.headers_mut().insert(CONTENT_TYPE, plain);
        response
    }
}

async fn is_serving(health: &HealthReporter) -> bool {
    let service = HealthService::from_health_reporter(health.clone());
    let checked = service.check(tonic::Request::new(HealthCheckRequest::default())).await;
    checked.is_ok_and(|response| response.get_ref().status() == ServingStatus::Serving)
}
