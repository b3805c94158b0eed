//! The instruments, which `/metrics` and OTLP both read. None names a tenant, and the only label is the verdict.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use foldhash::HashMap;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram, Meter, MeterProvider, UpDownCounter};
use opentelemetry_otlp::MetricExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{MeterProviderBuilder, SdkMeterProvider};
use sayso_core::Tenant;
use sayso_core::event::Kind;
use sayso_core::policy::Verdict;
use sayso_core::tenant::Batch;
use sayso_core::time::Time;
use sayso_store::{SHARDS, TenantId};

use super::prometheus::Reader;
use crate::node::{Node, lock, now};

const VERDICTS: [(Verdict, &str); 3] =
    [(Verdict::Allow, "allow"), (Verdict::Ask, "ask"), (Verdict::Deny, "deny")];
const MACHINE_SECONDS: &[f64] =
    &[0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0];
const HUMAN_SECONDS: &[f64] =
    &[1.0, 5.0, 15.0, 30.0, 60.0, 300.0, 900.0, 1800.0, 3600.0, 14400.0, 86400.0, 604800.0];
const EVENTS: &[f64] = &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 512.0, 2048.0];

static METRICS: OnceLock<Metrics> = OnceLock::new();

pub struct Metrics {
    provider: SdkMeterProvider,
    reader: Reader,
    meter: Meter,
    verdicts: Counter<u64>,
    answer_seconds: Histogram<f64>,
    commit_seconds: Histogram<f64>,
    commit_batch_size: Histogram<u64>,
    stream_lag_seconds: Histogram<f64>,
    streams: UpDownCounter<i64>,
    pub shed: Counter<u64>,
    pub bad_keys: Counter<u64>,
    /// A tenant's entry outlives its writer, since its cards stay open while it is unloaded.
    open_cards: Mutex<HashMap<TenantId, usize>>,
}

pub fn metrics() -> &'static Metrics {
    METRICS.get_or_init(|| Metrics::new(SdkMeterProvider::builder()))
}

pub(super) fn export(exporter: MetricExporter, resource: Resource) {
    let provider = SdkMeterProvider::builder().with_resource(resource).with_periodic_exporter(exporter);
    METRICS.get_or_init(|| Metrics::new(provider));
}

pub(super) fn flush() {
    _ = metrics().provider.shutdown();
}

impl Metrics {
    fn new(provider: MeterProviderBuilder) -> Metrics {
        let reader = Reader::default();
        let provider = provider.with_reader(reader.clone()).build();
        let meter = provider.meter("sayso");
        let counter = |name, help| meter.u64_counter(name).with_description(help).build();
        let seconds = |name, help, bounds: &[f64]| {
            let histogram = meter.f64_histogram(name).with_description(help);
            histogram.with_unit("s").with_boundaries(bounds.to_vec()).build()
        };
        let metrics = Metrics {
            verdicts: counter("sayso_verdicts", "Verdicts written to a log."),
            answer_seconds: seconds(
                "sayso_answer_seconds",
                "From a card's opening until it is approved, denied or sent back.",
                HUMAN_SECONDS,
            ),
            commit_seconds: seconds(
                "sayso_commit_seconds",
                "From submitting a tenant's batch until it is durable.",
                MACHINE_SECONDS,
            ),
            commit_batch_size: (meter.u64_histogram("sayso_commit_batch_size"))
                .with_description("Events in a tenant's batch.")
                .with_boundaries(EVENTS.to_vec())
                .build(),
            stream_lag_seconds: seconds(
                "sayso_stream_lag_seconds",
                "From a card's change until a watcher's stream has taken it.",
                MACHINE_SECONDS,
            ),
            streams: (meter.i64_up_down_counter("sayso_streams"))
                .with_description("Open Watch and Export streams.")
                .build(),
            shed: counter(
                "sayso_shed",
                "Requests turned away because their tenant had too many in progress.",
            ),
            bad_keys: counter("sayso_bad_keys", "Requests whose key was missing, unknown or revoked."),
            open_cards: Mutex::default(),
            meter,
            provider,
            reader,
        };
        // A series that appears only at its first event would hide that event from `rate`.
        VERDICTS.iter().for_each(|(_, word)| metrics.verdicts.add(0, &[KeyValue::new("verdict", *word)]));
        metrics.shed.add(0, &[]);
        metrics.bad_keys.add(0, &[]);
        metrics.streams.add(0, &[]);
        metrics
    }

    /// Adds the gauges that are read off a node.
    pub fn observe(&self, node: &Arc<Node>) {
        let gauge = |name: &'static str, help: &'static str, read: fn(&Node) -> usize| {
            let node = Arc::downgrade(node);
            (self.meter.u64_observable_gauge(name).with_description(help))
                .with_callback(move |gauge| {
                    gauge.observe(node.upgrade().map_or(0, |node| read(&node) as u64), &[]);
                })
                .build();
        };
        gauge("sayso_shards_held", "Shards that this node holds, of 256.", |node| {
            (0..SHARDS).filter(|shard| node.lease(*shard).is_some()).count()
        });
        gauge("sayso_tenants_loaded", "Tenants in this node's memory.", Node::writer_count);
        gauge("sayso_open_cards", "Cards that are pending, or approved and not yet claimed.", |node| {
            let mut counts = lock(&metrics().open_cards);
            counts.retain(|tenant, _| node.lease(tenant.shard()).is_some());
            counts.values().sum()
        });
    }

    pub fn prometheus_text(&self) -> String {
        self.reader.text()
    }

    pub fn set_open_cards(&self, tenant: TenantId, count: usize) {
        match count {
            0 => lock(&self.open_cards).remove(&tenant),
            _ => lock(&self.open_cards).insert(tenant, count),
        };
    }

    /// A watcher's stream has taken a change that was made `at` that time.
    pub fn streamed(&self, at: Time) {
        self.stream_lag_seconds.record(seconds_between(at, now()), &[]);
    }
}

fn seconds_between(start: Time, end: Time) -> f64 {
    end.0.saturating_sub(start.0).max(0) as f64 / 1000.0
}

/// Counts among the open streams until it is dropped.
pub struct OpenStream(());

impl OpenStream {
    pub fn count() -> OpenStream {
        metrics().streams.add(1, &[]);
        OpenStream(())
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        metrics().streams.add(-1, &[]);
    }
}

/// What one batch adds to the metrics, once it is committed.
pub struct Measured {
    tenant: TenantId,
    submitted: Instant,
    events: u64,
    verdicts: [u64; 3],
    answer_seconds: Vec<f64>,
    open_cards: Option<usize>,
}

impl Measured {
    pub fn of(id: TenantId, tenant: &Tenant, batch: &Batch) -> Measured {
        let (mut verdicts, mut answer_seconds, mut open_cards) = ([0; 3], Vec::new(), None);
        for logged in &batch.events {
            for ((verdict, _), count) in VERDICTS.iter().zip(&mut verdicts) {
                *count += u64::from(logged.event.verdict == Some(*verdict));
            }
            let Some(card) = &logged.card else { continue };
            open_cards = Some(tenant.open_count());
            if matches!(logged.event.kind, Kind::CardApproved | Kind::CardDenied | Kind::CardRevised) {
                answer_seconds.push(seconds_between(card.opened_at, logged.event.at));
            }
        }
        let events = batch.events.len() as u64;
        Measured { tenant: id, submitted: Instant::now(), events, verdicts, answer_seconds, open_cards }
    }

    pub fn committed(self) {
        if self.events == 0 {
            return;
        }
        let metrics = metrics();
        metrics.commit_seconds.record(self.submitted.elapsed().as_secs_f64(), &[]);
        metrics.commit_batch_size.record(self.events, &[]);
        for ((_, word), count) in VERDICTS.iter().zip(self.verdicts).filter(|(_, count)| *count > 0) {
            metrics.verdicts.add(count, &[KeyValue::new("verdict", *word)]);
        }
        self.answer_seconds.iter().for_each(|seconds| metrics.answer_seconds.record(*seconds, &[]));
        if let Some(count) = self.open_cards {
            metrics.set_open_cards(self.tenant, count);
        }
    }
}
