//! One span for each RPC on each node that it passes. A span holds names and codes, never what a caller sent.

use std::sync::OnceLock;

use http::{HeaderMap, HeaderValue, Request, Response};
use opentelemetry::context::FutureExt;
use opentelemetry::propagation::{Extractor, TextMapPropagator};
use opentelemetry::trace::{Span, SpanBuilder, SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use sayso_core::Tenant;
use sayso_core::event::Kind;
use strum::IntoEnumIterator;
use tonic::Code;

use crate::access::Rpc;
use crate::status::{Result, code_of};
use crate::writer::Writer;

/// The share of requests that are traced when the caller has not decided.
const ROOTS_SAMPLED: f64 = 0.001;
const SERVICES: [&str; 6] =
    ["GateService", "CardService", "PolicyService", "AuditService", "AdminService", "SessionService"];
const TRACEPARENT: &str = "traceparent";

type Served<B> = std::result::Result<Response<B>, std::convert::Infallible>;

static TRACING: OnceLock<Tracing> = OnceLock::new();

struct Tracing {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
    /// The share of requests with no `traceparent` that the SDK's sampler sees. By default it takes
    /// them all and follows a caller's decision, so the rest cost only a random number.
    roots: f64,
}

pub(super) fn export(exporter: SpanExporter, resource: Resource) {
    let provider = SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build();
    let roots = super::variable("OTEL_TRACES_SAMPLER").map_or(ROOTS_SAMPLED, |_| 1.0);
    _ = TRACING.set(Tracing { tracer: provider.tracer("sayso"), provider, roots });
}

pub(super) fn flush() {
    _ = TRACING.get().map(|tracing| tracing.provider.shutdown());
}

/// A request's span, which is being recorded.
pub struct Trace(Context);

impl Trace {
    /// Starts the span of an RPC that is sampled, and makes it the parent on a node that the request goes on to.
    pub fn start<B>(request: &mut Request<B>) -> Option<Trace> {
        let Tracing { tracer, roots, .. } = TRACING.get()?;
        if !request.headers().contains_key(TRACEPARENT) && !rand::random_bool(*roots) {
            return None;
        }
        let (service, method) = request.uri().path().strip_prefix("/sayso.v1.")?.split_once('/')?;
        let method: &str = Rpc::iter().map(<&str>::from).find(|name| *name == method)?;
        let service = SERVICES.into_iter().find(|name| *name == service)?;
        let parent = extract(request.headers());
        let mut span =
            tracer.build_with_context(SpanBuilder::from_name(method).with_kind(SpanKind::Server), &parent);
        if !span.is_recording() {
            return None;
        }
        let name = format!("sayso.v1.{service}/{method}");
        span.update_name(name.clone());
        span.set_attributes([KeyValue::new("rpc.system", "grpc"), KeyValue::new("rpc.method", name)]);
        let trace = Trace(parent.with_span(span));
        request.headers_mut().insert(TRACEPARENT, HeaderValue::try_from(trace.parent()).ok()?);
        Some(trace)
    }

    /// The span of the request that this task is serving.
    pub fn current() -> Option<Trace> {
        TRACING.get()?;
        Context::map_current(|context| context.has_active_span().then(|| Trace(context.clone())))
    }

    /// Ends when the response begins, so a stream's span covers its opening.
    pub async fn around<B>(self, serving: impl Future<Output = Served<B>>) -> Served<B> {
        let Ok(response) = serving.with_context(self.0.clone()).await;
        let (span, code) = (self.0.span(), code_of(&response));
        span.set_attribute(KeyValue::new("rpc.grpc.status_code", code as i64));
        if matches!(code, Code::Unknown | Code::Internal | Code::Unavailable | Code::DataLoss) {
            span.set_status(Status::error(code.description()));
        }
        span.end();
        Ok(response)
    }

    /// As [`Writer::run`]. A card that the command opens remembers this span, and one that it claims links to the span that it remembers.
    pub async fn run<T, F>(self, writer: &Writer, bytes: usize, mut command: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnMut(&mut Tenant) -> sayso_core::Result<T> + Send + 'static,
    {
        let (parent, mut cards) = (self.parent(), Vec::new());
        let running = writer.run(bytes, move |tenant| {
            let (before, result) = (tenant.seq(), command(tenant));
            cards.extend(tenant.events_after(before).filter_map(|event| Some((event.kind, event.card?))));
            let result = result?;
            for (_, card) in cards.iter().filter(|(kind, _)| *kind == Kind::CardOpened) {
                tenant.keep_trace(*card, &parent);
            }
            let claimed = cards.iter().filter(|(kind, _)| *kind == Kind::CardClaimed);
            Ok((result, claimed.map(|(_, card)| *card).collect::<Vec<_>>()))
        });
        let (result, claimed) = running.await?;
        if !claimed.is_empty() {
            // The claim stands even if this fails.
            let openers = writer.run(0, move |tenant| tenant.traces(&claimed)).await.unwrap_or_default();
            for opener in openers.into_iter().filter_map(|parent| HeaderValue::try_from(parent).ok()) {
                let opener =
                    extract(&HeaderMap::from_iter([(http::HeaderName::from_static(TRACEPARENT), opener)]));
                self.0.span().add_link(opener.span().span_context().clone(), Vec::new());
            }
        }
        Ok(result)
    }

    /// This span as a W3C `traceparent`.
    fn parent(&self) -> String {
        let span = self.0.span();
        format!("00-{}-{}-01", span.span_context().trace_id(), span.span_context().span_id())
    }
}

fn extract(headers: &HeaderMap) -> Context {
    struct Headers<'a>(&'a HeaderMap);
    impl Extractor for Headers<'_> {
        fn get(&self, name: &str) -> Option<&str> {
            self.0.get(name)?.to_str().ok()
        }

        fn keys(&self) -> Vec<&str> {
            self.0.keys().map(http::HeaderName::as_str).collect()
        }
    }
    TraceContextPropagator::new().extract_with_context(&Context::new(), &Headers(headers))
}
