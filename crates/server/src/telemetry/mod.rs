//! Logs, metrics and traces, and their export over OTLP.
//!
//! Export is off unless an `OTEL_EXPORTER_OTLP_…ENDPOINT` is set. It has threads and bounded queues of
//! its own, so a collector that is slow or dead loses telemetry and delays no request.

pub mod metrics;
mod prometheus;
pub mod traces;

use std::io::IsTerminal;
use std::time::Duration;

use clap::{Args, ValueEnum};
use opentelemetry::KeyValue;
use opentelemetry_appender_tracing::layer::OpenTelemetryTracingBridge;
use opentelemetry_otlp::{ExporterBuildError, LogExporter, MetricExporter, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::logs::SdkLoggerProvider;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use tokio::runtime::Runtime;
use tonic::transport::{Certificate, ClientTlsConfig, Uri};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

use crate::Error;

/// How long a stopping node waits for the collector.
const FLUSH_MAX: Duration = Duration::from_secs(2);

#[derive(Args, Clone)]
pub struct LogSettings {
    /// What to log on standard error: a level, or targets such as warn,sayso=debug
    #[arg(long, env = "SAYSO_LOG", value_name = "FILTER", default_value = "warn,sayso=info")]
    log: Targets,
    /// How to write the log
    #[arg(long, env = "SAYSO_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// The process's telemetry. Dropping it sends what is still queued.
pub struct Telemetry {
    runtime: Option<Runtime>,
    logs: Option<SdkLoggerProvider>,
}

impl Telemetry {
    /// Call it once, before a server starts.
    pub fn start(settings: LogSettings) -> Result<Telemetry, Error> {
        let mut telemetry = Telemetry { runtime: None, logs: None };
        let collectors = [collector("TRACES")?, collector("METRICS")?, collector("LOGS")?];
        if collectors.iter().any(Option::is_some) {
            let mut runtime = tokio::runtime::Builder::new_multi_thread();
            let runtime = runtime.worker_threads(1).thread_name("otlp").enable_all().build()?;
            let _within = telemetry.runtime.insert(runtime).enter();
            telemetry.logs = export(collectors)?;
        }

        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
        let lines = match settings.log_format {
            LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        // Libraries' lines stay out: exporting them would make more of them.
        let is_ours = filter_fn(|line| line.target().starts_with("sayso"));
        let exported =
            telemetry.logs.as_ref().map(|logs| OpenTelemetryTracingBridge::new(logs).with_filter(is_ours));
        let subscriber = tracing_subscriber::registry().with(lines).with(exported).with(settings.log);
        subscriber.try_init().map_err(std::io::Error::other)?;
        Ok(telemetry)
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.take() else { return };
        let (flushing, flushed) = std::sync::mpsc::channel::<()>();
        let logs = self.logs.take();
        let flushes: [Box<dyn FnOnce() + Send>; 3] = [
            Box::new(traces::flush),
            Box::new(metrics::flush),
            Box::new(move || _ = logs.map(|logs| logs.shutdown())),
        ];
        for flush in flushes {
            let flushing = flushing.clone();
            runtime.spawn_blocking(move || {
                flush();
                drop(flushing);
            });
        }
        drop(flushing);
        _ = flushed.recv_timeout(FLUSH_MAX);
        runtime.shutdown_background();
    }
}

fn export([traces, metrics, logs]: [Option<Collector>; 3]) -> Result<Option<SdkLoggerProvider>, Error> {
    let failed = |cause: ExporterBuildError| Error::Setting(format!("OTEL_EXPORTER_OTLP_…: {cause}"));
    let resource = resource();
    if let Some(collector) = traces {
        let exporter = collector.configure(SpanExporter::builder().with_tonic()).build().map_err(failed)?;
        traces::export(exporter, resource.clone());
    }
    if let Some(collector) = metrics {
        let exporter = collector.configure(MetricExporter::builder().with_tonic()).build().map_err(failed)?;
        metrics::export(exporter, resource.clone());
    }
    let Some(collector) = logs else { return Ok(None) };
    let exporter = collector.configure(LogExporter::builder().with_tonic()).build().map_err(failed)?;
    Ok(Some(SdkLoggerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build()))
}

/// Later entries win.
fn resource() -> Resource {
    let defaults = [
        KeyValue::new("service.name", "sayso"),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("service.instance.id", hex::encode(rand::random::<[u8; 8]>())),
    ];
    Resource::builder_empty()
        .with_attributes(defaults)
        .with_detectors(&[Box::new(TelemetryResourceDetector), Box::new(EnvResourceDetector::new())])
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}

/// What the exporter does not read from the environment by itself.
struct Collector {
    tls: Option<ClientTlsConfig>,
}

impl Collector {
    fn configure<B: WithTonicConfig>(self, builder: B) -> B {
        self.tls.into_iter().fold(builder, B::with_tls_config)
    }
}

/// Where a signal goes, if anywhere.
fn collector(signal: &str) -> Result<Option<Collector>, Error> {
    let setting = |what: &str| {
        let names = [format!("OTEL_EXPORTER_OTLP_{signal}_{what}"), format!("OTEL_EXPORTER_OTLP_{what}")];
        names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
    };
    let bad = |name: &str, problem: &str| Error::Setting(format!("{name}: {problem}"));
    let exporter = format!("OTEL_{signal}_EXPORTER");
    let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
        || variable(&exporter).is_some_and(|value| value == "none");
    let Some((name, endpoint)) = setting("ENDPOINT").filter(|_| !is_off) else { return Ok(None) };
    if variable(&exporter).is_some_and(|value| value != "otlp") {
        return Err(bad(&exporter, "write otlp or none"));
    }
    if let Some((name, _)) = setting("PROTOCOL").filter(|(_, protocol)| protocol != "grpc") {
        return Err(bad(&name, "only grpc is supported; collectors take it on port 4317"));
    }
    let tls = match endpoint.parse::<Uri>().ok().as_ref().and_then(Uri::scheme_str) {
        Some("http") => None,
        Some("https") => Some(match setting("CERTIFICATE") {
            Some((name, file)) => {
                let pem = std::fs::read(&file).map_err(|cause| bad(&name, &format!("{file}: {cause}")))?;
                ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem))
            }
            None => ClientTlsConfig::new().with_native_roots(),
        }),
        _ => return Err(bad(&name, "write it like http://collector:4317 or https://collector:4317")),
    };
    Ok(Some(Collector { tls }))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
