//! Reads the instruments as Prometheus text. Names and labels are ours, so nothing needs escaping.

use std::fmt::{self, Display, Write};
use std::sync::{Arc, Weak};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, Metric, MetricData, ResourceMetrics};
use opentelemetry_sdk::metrics::reader::MetricReader;
use opentelemetry_sdk::metrics::{InstrumentKind, ManualReader, Pipeline, Temporality};

/// The provider keeps one clone, and a scrape reads another.
#[derive(Clone, Debug, Default)]
pub struct Reader(Arc<ManualReader>);

impl Reader {
    pub fn text(&self) -> String {
        let (mut collected, mut text) = (ResourceMetrics::default(), String::new());
        _ = self.collect(&mut collected);
        for metric in collected.scope_metrics().flat_map(|scope| scope.metrics()) {
            _ = match metric.data() {
                AggregatedMetrics::F64(data) => write_metric(&mut text, metric, data),
                AggregatedMetrics::U64(data) => write_metric(&mut text, metric, data),
                AggregatedMetrics::I64(data) => write_metric(&mut text, metric, data),
            };
        }
        text
    }
}

fn write_metric<T: Copy + Display>(text: &mut String, metric: &Metric, data: &MetricData<T>) -> fmt::Result {
    let (suffix, kind) = match data {
        MetricData::Sum(sum) if sum.is_monotonic() => ("_total", "counter"),
        MetricData::Sum(_) | MetricData::Gauge(_) => ("", "gauge"),
        MetricData::Histogram(_) | MetricData::ExponentialHistogram(_) => ("", "histogram"),
    };
    let name = format!("{}{suffix}", metric.name());
    writeln!(text, "# HELP {name} {}\n# TYPE {name} {kind}", metric.description())?;
    match data {
        MetricData::Sum(sum) => sum
            .data_points()
            .try_for_each(|point| writeln!(text, "{name}{} {}", labels(point.attributes()), point.value())),
        MetricData::Gauge(gauge) => {
            gauge.data_points().try_for_each(|point| writeln!(text, "{name} {}", point.value()))
        }
        MetricData::Histogram(histogram) => histogram.data_points().try_for_each(|point| {
            let (bounds, mut total) = (point.bounds().map(|bound| bound.to_string()), 0);
            for (bound, count) in bounds.chain(["+Inf".to_owned()]).zip(point.bucket_counts()) {
                total += count;
                writeln!(text, "{name}_bucket{{le=\"{bound}\"}} {total}")?;
            }
            writeln!(text, "{name}_sum {}\n{name}_count {total}", point.sum())
        }),
        MetricData::ExponentialHistogram(_) => Ok(()),
    }
}

fn labels<'a>(attributes: impl Iterator<Item = &'a KeyValue>) -> String {
    let labels: Vec<_> = attributes.map(|label| format!("{}=\"{}\"", label.key, label.value)).collect();
    if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) }
}

impl MetricReader for Reader {
    fn register_pipeline(&self, pipeline: Weak<Pipeline>) {
        self.0.register_pipeline(pipeline);
    }

    fn collect(&self, metrics: &mut ResourceMetrics) -> OTelSdkResult {
        self.0.collect(metrics)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn temporality(&self, kind: InstrumentKind) -> Temporality {
        self.0.temporality(kind)
    }
}
