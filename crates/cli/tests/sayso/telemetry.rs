//! What reaches an OTLP receiver and a real Prometheus, and what never does.

use std::path::Path;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use opentelemetry_proto::tonic::collector::logs::v1::logs_service_server::{LogsService, LogsServiceServer};
use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsServiceRequest, ExportLogsServiceResponse};
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsServiceRequest, ExportMetricsServiceResponse,
};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::trace::v1::Span;
use sayso_client::proto::gate_service_client::GateServiceClient;
use sayso_client::proto::{CheckRequest, CheckResponse, Decision};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, ServerTlsConfig};
use tonic::{Request, Response, Status};

use crate::harness::*;

const CALLER_SPAN: [u8; 8] = [0xcc; 8];

#[derive(Clone, Default)]
struct Receiver {
    /// Each with its node's resource, written out.
    spans: Arc<Mutex<Vec<(Span, String)>>>,
    /// Every request, written out.
    text: Arc<Mutex<String>>,
}

impl Receiver {
    /// A receiver, and a server that will export to it: over TLS, given a folder of certificates.
    async fn start(tls: Option<&Path>) -> (Receiver, Server) {
        let (receiver, listener) = (Receiver::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (mut builder, mut server, mut scheme) =
            (tonic::transport::Server::builder(), Server::new(), "http");
        if let Some(folder) = tls {
            let [cert, key] = ["tls.crt", "tls.key"].map(|name| std::fs::read(folder.join(name)).unwrap());
            builder =
                builder.tls_config(ServerTlsConfig::new().identity(Identity::from_pem(cert, key))).unwrap();
            server =
                server.variable("OTEL_EXPORTER_OTLP_CERTIFICATE", folder.join("ca.crt").to_str().unwrap());
            scheme = "https";
        }
        let endpoint = format!("{scheme}://{}", listener.local_addr().unwrap());
        let serving = builder
            .add_service(TraceServiceServer::new(receiver.clone()))
            .add_service(MetricsServiceServer::new(receiver.clone()))
            .add_service(LogsServiceServer::new(receiver.clone()))
            .serve_with_incoming(TcpIncoming::from(listener));
        tokio::spawn(serving);
        (receiver, server.variable("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint))
    }

    fn keep<T: Default>(&self, request: &impl std::fmt::Debug) -> Result<Response<T>, Status> {
        self.text.lock().unwrap().push_str(&format!("{request:?}"));
        Ok(Response::new(T::default()))
    }

    /// A trace's spans, oldest first.
    fn trace(&self, id: u8) -> Vec<(Span, String)> {
        let mut spans = self.spans.lock().unwrap().clone();
        spans.retain(|(span, _)| span.trace_id == [id; 16]);
        spans.sort_by_key(|(span, _)| span.start_time_unix_nano);
        spans
    }
}

#[tonic::async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for node in &request.get_ref().resource_spans {
            let spans = node.scope_spans.iter().flat_map(|scope| scope.spans.clone());
            let instance = node.resource.iter().flat_map(|resource| &resource.attributes);
            let instance =
                format!("{:?}", Vec::from_iter(instance.filter(|at| at.key == "service.instance.id")));
            self.spans.lock().unwrap().extend(spans.map(|span| (span, instance.clone())));
        }
        self.keep(request.get_ref())
    }
}

#[tonic::async_trait]
impl MetricsService for Receiver {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        self.keep(request.get_ref())
    }
}

#[tonic::async_trait]
impl LogsService for Receiver {
    async fn export(
        &self,
        request: Request<ExportLogsServiceRequest>,
    ) -> Result<Response<ExportLogsServiceResponse>, Status> {
        self.keep(request.get_ref())
    }
}

/// Checks a call within the caller's trace `id`.
async fn check_in(id: u8, is_sampled: bool, acme: &Tenant, call: &CheckRequest) -> CheckResponse {
    let parent =
        format!("00-{}-{}-0{}", format!("{id:02x}").repeat(16), "cc".repeat(8), u8::from(is_sampled));
    let mut request = Request::new(call.clone());
    request.metadata_mut().insert("traceparent", parent.parse().unwrap());
    request.metadata_mut().insert("authorization", format!("Bearer {}", acme.key("books")).parse().unwrap());
    GateServiceClient::connect(acme.url.clone()).await.unwrap().check(request).await.unwrap().into_inner()
}

#[tokio::test]
async fn one_trace_spans_the_caller_the_forwarding_node_and_the_holder() {
    let (receiver, server) = Receiver::start(None).await;
    let mut nodes = server.started_as_pair().await;
    let acme = nodes[0].tenant("acme", ACME).await;
    for (id, node) in (1..).zip(&nodes) {
        check_in(id, true, &acme.at(&node.url()), &payment(250)).await;
    }
    for node in &mut nodes {
        node.stop().await;
    }
    let mut traces = [receiver.trace(1), receiver.trace(2)];
    traces.sort_by_key(Vec::len);
    let ([(_, holder)], [(forwarding, other), (held, same_holder)]) = (&traces[0][..], &traces[1][..]) else {
        panic!("one check is direct and one is forwarded, but: {traces:#?}");
    };
    assert_eq!(
        (&forwarding.parent_span_id[..], &held.parent_span_id),
        (&CALLER_SPAN[..], &forwarding.span_id)
    );
    assert!(holder == same_holder && holder != other, "{traces:#?}");
    assert_eq!([&forwarding.name, &held.name], ["sayso.v1.GateService/Check"; 2]);
}

#[tokio::test]
async fn a_claim_links_to_its_check_across_a_restart_and_nothing_private_is_sent() {
    let files = tempfile::TempDir::new().unwrap();
    let certificates = crate::tls::issue(files.path(), "collector", "IP:127.0.0.1").await;
    let (receiver, mut server) = Receiver::start(Some(&certificates)).await;
    server.start().await;
    let acme = server.tenant("wonka", ACME).await;
    let pay = CheckRequest { id: "call-1".into(), ..payment(250) };
    let card = check_in(1, true, &acme, &pay).await.card;
    check_in(2, true, &acme, &pay).await;
    check_in(3, false, &acme, &pay).await;
    server.stop().await;
    server.start().await;
    acme.answer("olivia", &card, Decision::Approve).await.unwrap();
    assert_eq!(verdict(&check_in(4, true, &acme, &pay).await), "allow approved");
    server.stop().await;

    let (opening, claim) = (receiver.trace(1).remove(0).0, receiver.trace(4).remove(0).0);
    let links: Vec<_> = claim.links.into_iter().map(|link| (link.trace_id, link.span_id)).collect();
    assert_eq!(links, [(opening.trace_id, opening.span_id)]);
    assert_eq!(receiver.trace(3), []);
    let text = receiver.text.lock().unwrap();
    for sent in ["sayso_verdicts", "sayso_commit_seconds", "sayso_open_cards", "stopping"] {
        assert!(text.contains(sent), "no {sent} in {text}");
    }
    for private in ["Paper", "wonka", "olivia", acme.key("books"), &server.operator_key()] {
        assert!(!text.contains(private), "{private} in {text}");
    }
}

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_no_call_and_no_stop() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = Server::new()
        .variable("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}", silent.local_addr().unwrap()))
        .variable("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")
        .variable("OTEL_TRACES_SAMPLER", "always_on")
        .variable("OTEL_BSP_MAX_QUEUE_SIZE", "8");
    let (mut server, acme) = server.with_acme().await;
    let books = acme.client("books");
    for checked in join_all((0..100).map(|_| books.check(call("crm.get", json!({}))))).await {
        assert_eq!(checked.unwrap().verdict().word(), "allow");
    }
    server.stop().await;
}

#[tokio::test]
async fn prometheus_scrapes_every_metric() {
    let (server, acme) = Server::new().flags(&["--unload-after", "0.2s"]).with_acme().await;
    let other = server.tenant("wonka", ACME).await;
    other.ask("books", &payment(100)).await;
    let mut watcher = acme.client("olivia").watch(0, |_| ());
    next(&mut watcher).await.unwrap();
    let card = acme.ask("books", &payment(250)).await;
    acme.answer("olivia", &card, Decision::Deny).await.unwrap();
    acme.check("books", &call("crm.get", json!({}))).await;
    assert_eq!(acme.check("books", &payment(250)).await.verdict().word(), "deny");
    acme.client("books").with_key("mistyped").unwrap().get_caller().await.unwrap_err();

    let target = server.url().replace("http://", "");
    let scrape =
        json!({"job_name": "sayso", "scrape_interval": "1s", "static_configs": [{"targets": [target]}]});
    acme.write("prometheus.yml", json!({"scrape_configs": [scrape]}).to_string());
    // The server's own loopback address, where no other test takes a port.
    let free = std::net::TcpListener::bind((target.split(':').next().unwrap(), 0)).unwrap();
    let address = free.local_addr().unwrap();
    drop(free);
    let mut prometheus = command("prometheus");
    prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]).current_dir(acme.folder());
    let _prometheus = Process::spawn(prometheus.arg(format!("--web.listen-address={address}")));

    let queries = [
        r#"sayso_verdicts_total{verdict="allow"} == 1"#,
        r#"sayso_verdicts_total{verdict="ask"} == 2"#,
        r#"sayso_verdicts_total{verdict="deny"} == 1"#,
        "sayso_answer_seconds_count == 1",
        "histogram_quantile(0.5, sayso_commit_seconds_bucket) > 0",
        "sayso_commit_batch_size_sum >= 5",
        "sayso_stream_lag_seconds_count == 2",
        "sayso_shards_held == 256",
        "sayso_shed_total == 0",
        "sayso_bad_keys_total == 1",
        "sayso_streams == 1",
        // An unloaded tenant's card still counts.
        "sayso_tenants_loaded == 1 and sayso_open_cards == 1",
    ];
    for query in queries {
        let holds = async || {
            let mut curl = command("curl");
            curl.args(["--silent", "--noproxy", "*", "--data-urlencode", &format!("query={query}")]);
            let said = run(curl.arg(format!("http://{address}/api/v1/query"))).await.stdout;
            serde_json::from_str::<Value>(&said).ok()?["data"]["result"].get(0).cloned()
        };
        eventually(query, holds).await;
    }
    let (_, text) = server.page("/metrics").await;
    assert!(!text.contains("acme") && !text.contains("wonka"), "{text}");
}

#[tokio::test]
async fn shed_calls_are_counted() {
    let (server, acme) = acme().await;
    let mut server = server.flags(&["--max-queue", "1"]);
    server.restart().await;
    let owner = acme.client("olivia").with_patience(std::time::Duration::ZERO);
    let shed =
        join_all((0..50).map(|_| owner.get_caller())).await.into_iter().filter_map(Result::err).count();
    assert!(shed > 0);
    assert_eq!(server.metric("sayso_shed_total").await, shed as f64);
}
