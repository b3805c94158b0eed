//! `telemetry`: `decide` while exporting over OTLP, to a collector that answers and to one that hangs, against no export.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::decide;
use crate::bench::Bench;
use crate::calls::{Decisions, RULES, Shape};
use crate::node::{Node, Store};
use crate::report::Bound::RatioAtLeast;
use crate::report::{Row, Unit};

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let decisions = Decisions::new(Shape::Spread, RULES);
    let measure = async |what, settings| {
        let node = Node::start(Store::new(bench, settings)?).await?;
        let figures = decide::measure(what, bench, &node, &decisions).await?;
        node.stop().await.map(|_| figures.ops_per_s)
    };
    let exporting_to = |listener: &TcpListener| {
        let endpoint = format!("http://{}", listener.local_addr()?);
        anyhow::Ok(vec![
            ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint),
            ("OTEL_METRIC_EXPORT_INTERVAL", "1000".into()),
        ])
    };
    let (live, hung) = (TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?);
    let (to_live, exports, mut collector) = (exporting_to(&live)?, Arc::default(), JoinSet::new());
    collector.spawn(collect(live, Arc::clone(&exports)));

    let on = measure("exporting", to_live).await?;
    ensure!(exports.load(Relaxed) > 0, "the collector received nothing");
    let off = measure("not exporting", Vec::new()).await?;
    let dead = measure("exporting to a hung collector", exporting_to(&hung)?).await?;
    let row =
        |what, figure| Row::new(what, Unit::PerSecond, figure).against(off).target(RatioAtLeast, 0.9, None);
    Ok(vec![row("decisions with export, against none", on), row("with a hung collector, against none", dead)])
}

/// Takes every export whole and answers that it succeeded.
async fn collect(listener: TcpListener, exports: Arc<AtomicUsize>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        connections.spawn(serve(socket, exports.clone()));
    }
}

async fn serve(socket: TcpStream, exports: Arc<AtomicUsize>) -> Result<()> {
    let mut connection = h2::server::handshake(socket).await?;
    while let Some((request, respond)) = connection.accept().await.transpose()? {
        exports.fetch_add(1, Relaxed);
        tokio::spawn(answer(request, respond));
    }
    Ok(())
}

async fn answer(
    request: Request<h2::RecvStream>,
    mut respond: h2::server::SendResponse<Bytes>,
) -> Result<()> {
    let mut body = request.into_body();
    while let Some(data) = body.data().await.transpose()? {
        body.flow_control().release_capacity(data.len())?;
    }
    let head = Response::builder().header("content-type", "application/grpc").body(())?;
    let mut reply = respond.send_response(head, false)?;
    reply.send_data(Bytes::from_static(&[0; 5]), false)?;
    let status = (HeaderName::from_static("grpc-status"), HeaderValue::from_static("0"));
    Ok(reply.send_trailers(HeaderMap::from_iter([status]))?)
}
