//! `history`: what a long log costs. Proofs, searches and exports are held against a log of a hundredth
//! of its length, and decisions against an empty one.
//!
//! Each node is restarted after the filling, so it has nothing of the log in its own memory.

use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use sayso_client::Client;
use sayso_client::proto::prove_request::Subject;
use sayso_client::proto::{CheckRequest, GetCheckpointRequest, ListEventsRequest, ProveRequest, Verdict};
use serde_json::Value;
use tokio::process::Child;

use super::decide;
use crate::bench::Bench;
use crate::calls::{Decisions, MANY, RULES, Shape, expect, lone};
use crate::load::{each, first_number, median_ms};
use crate::node::Node;
use crate::process::Process;
use crate::report::Bound::{RatioAtLeast, RatioAtMost};
use crate::report::{Row, Unit, grouped};
use crate::tenant::Tenant;

const SAMPLES: usize = 31;
const FILLING_IN_FLIGHT: usize = 16;
/// Memory that is constant may still differ by caches that only the long log fills.
const MEMORY_RATIO_MAX: f64 = 2.0;
const MEMORY_POLL: Duration = Duration::from_millis(5);

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (decisions, events) = (Decisions::new(Shape::Addressed, RULES), bench.sizes.events);
    let short = Log::fill(bench, &decisions, events / 100).await?;
    let long = Log::fill(bench, &decisions, events).await?;
    let sizes = format!("at {} events, against {}", grouped(events), grouped(events / 100));

    let (short_export, long_export) = (short.export().await?, long.export().await?);
    let mut rows: Vec<_> = ["the server in an export", "`audit export`", "`audit verify`"]
        .iter()
        .zip(long_export.peaks_mb.into_iter().zip(short_export.peaks_mb))
        .map(|(who, (long, short))| {
            Row::new(format!("peak memory of {who}"), Unit::Mb, long).against(short).target(
                RatioAtMost,
                MEMORY_RATIO_MAX,
                None,
            )
        })
        .collect();
    rows.push(
        Row::new("events exported and verified", Unit::PerSecond, long_export.events_per_s)
            .against(short_export.events_per_s),
    );

    let reading = async || {
        let row =
            |what, long, short| Row::new(what, Unit::Ms, long).against(short).target(RatioAtMost, 3.0, None);
        let mut rows = vec![row(format!("a proof {sizes}"), long.proof_ms().await?, short.proof_ms().await?)];
        for (in_long, in_short) in long.searches().into_iter().zip(short.searches()) {
            rows.push(row(
                format!("a first page by {}", in_long.by),
                long.page_ms(in_long).await?,
                short.page_ms(in_short).await?,
            ));
        }
        Ok(rows)
    };
    rows.splice(..0, bench.rounds(reading).await?);

    // Last, since it makes the long log longer.
    let deciding = async || {
        let empty = decide::measure("on an empty log", bench, &Node::fresh(bench).await?, &decisions).await?;
        let check = async |wire: &_, number| decisions.check(wire, &long.tenant, number).await;
        let full = long.node.drive("on the long log", bench.load(), check).await?;
        let what = format!("decisions after {} events, against none", grouped(events));
        Ok(vec![Row::new(what, Unit::PerSecond, full.ops_per_s).against(empty.ops_per_s).target(
            RatioAtLeast,
            0.5,
            0.9,
        )])
    };
    rows.extend(bench.rounds(deciding).await?);
    Ok(rows)
}

struct Log {
    node: Node,
    tenant: Tenant,
    owner: Client,
    size: u64,
    /// Only the first call has it.
    rare_task: String,
    /// When the filling began, when it was half done, and the log's size then.
    first_half: (SystemTime, SystemTime, u64),
}

struct Search {
    by: &'static str,
    request: ListEventsRequest,
    /// Every event that is found has these texts.
    texts: Vec<String>,
    /// The first of them has this number, where that is known.
    newest: Option<u64>,
}

struct Export {
    /// Of the server, the export and the verifier.
    peaks_mb: [f64; 3],
    events_per_s: f64,
}

impl Log {
    async fn fill(bench: &Bench, decisions: &Decisions, events: usize) -> Result<Log> {
        eprintln!("  filling a log with {} events", grouped(events));
        let node = Node::fresh(bench).await?;
        let (tenant, wire) = (Tenant::create(&node, &decisions.policy).await?, node.connect().await?);
        let owner = node.operator.with_key(&tenant.owner_key)?;
        let size =
            async || owner.get_checkpoint(GetCheckpointRequest {}).await.map(|checkpoint| checkpoint.size);
        let rare = CheckRequest {
            unattended: true,
            ..lone("connector0.action0", r#"{"recipient":"pat@rare.example"}"#.into())
        };
        expect(&rare, &wire.call(&tenant.agents[0], &rare).await?, Verdict::Deny, "cannot_wait")?;

        // Starting at rule 0 puts what the searches look for into even the shortest log.
        let (first, half) = (first_number().next_multiple_of(6 * RULES), events.div_ceil(2 * MANY));
        let fill_half = async |first: usize| {
            each(half, FILLING_IN_FLIGHT, async |n| decisions.check_many(&wire, &tenant, first + n).await)
                .await
        };
        let began = SystemTime::now();
        fill_half(first).await?;
        // Events have whole milliseconds.
        tokio::time::sleep(Duration::from_millis(2)).await;
        let first_half = (began, SystemTime::now(), size().await?);
        tokio::time::sleep(Duration::from_millis(2)).await;
        fill_half(first + half).await?;
        let size = size().await?;
        ensure!(size > events as u64, "{events} calls left only {size} events");

        drop(wire);
        let node = Node::start(node.stop().await?).await?;
        let owner = node.operator.with_key(&tenant.owner_key)?;
        Ok(Log { node, tenant, owner, size, rare_task: rare.task, first_half })
    }

    /// Of an event anywhere in the log.
    async fn proof_ms(&self) -> Result<f64> {
        let prove = async || {
            let seq = rand::random_range(1..=self.size);
            let proof = self.owner.prove(ProveRequest { subject: Some(Subject::Seq(seq)) }).await?;
            let fits = (1..=self.size.ilog2() as usize + 1).contains(&proof.hashes.len());
            let is_for_size = proof.checkpoint.lines().nth(1) == Some(&self.size.to_string());
            ensure!(fits && is_for_size, "event {seq} of {} got {proof:?}", self.size);
            Ok(())
        };
        median_ms(SAMPLES, prove).await
    }

    fn searches(&self) -> [Search; 5] {
        let (any, (since, until, size_then)) = (ListEventsRequest::default, self.first_half);
        let search = |by, request, texts: &[&str]| Search {
            by,
            request,
            texts: texts.iter().map(|text| format!("\"{text}\"")).collect(),
            newest: None,
        };
        let (agent, task, to, action) =
            ("agent0", &self.rare_task[..], "pat@partner0.example", "connector0.action0");
        let denied = ListEventsRequest { action: action.into(), verdict: Verdict::Deny.into(), ..any() };
        let first_half = ListEventsRequest { since: Some(since.into()), until: Some(until.into()), ..any() };
        [
            search("agent", ListEventsRequest { agent: agent.into(), ..any() }, &[agent]),
            search("a rare task", ListEventsRequest { task: task.into(), ..any() }, &[task]),
            search("recipient", ListEventsRequest { to: to.into(), ..any() }, &[to]),
            search("action and verdict", denied, &[action, "deny"]),
            Search { newest: Some(size_then), ..search("time", first_half, &[]) },
        ]
    }

    async fn page_ms(&self, Search { by, request, texts, newest }: Search) -> Result<f64> {
        let list = async || {
            let events = self.owner.list_events(request.clone()).await?.events;
            let first = events.first().context("it found nothing")?.seq;
            ensure!(newest.is_none_or(|newest| newest == first), "it began at {first}, not at {newest:?}");
            for event in &events {
                let has = |text: &String| event.event_json.contains(text) || event.detail_json.contains(text);
                ensure!(texts.iter().all(has), "it found {event:?}");
            }
            Ok(())
        };
        median_ms(SAMPLES, list).await.with_context(|| format!("a search by {by}"))
    }

    /// Pipes `sayso audit export` into `sayso audit verify`.
    async fn export(&self) -> Result<Export> {
        eprintln!("  exporting and verifying {} events", grouped(self.size as usize));
        let key = self.owner.get_checkpoint(GetCheckpointRequest {}).await?.verifier_key;
        let (began, store, url) = (Instant::now(), &self.node.store, format!("http://{}", self.node.address));
        let login = [("SAYSO_URL", &url), ("SAYSO_TOKEN", &self.tenant.owner_key)];
        let mut export = store.command().envs(login).args(["audit", "export"]).spawn()?;
        let lines: Stdio = export.stdout.take().context("the export has no output")?.try_into()?;
        let mut verify =
            store.command().args(["audit", "verify", "-", "--json", "--key", &key]).stdin(lines).spawn()?;
        let (export_mb, verify_mb) = tokio::try_join!(peak_mb(&mut export), peak_mb(&mut verify))?;
        let events_per_s = self.size as f64 / began.elapsed().as_secs_f64();

        let said: Value = serde_json::from_slice(&verify.wait_with_output().await?.stdout)?;
        ensure!(said["events"] == self.size, "the export of {} events verified as {said}", self.size);
        Ok(Export { peaks_mb: [self.node.process.peak_mb()?, export_mb, verify_mb], events_per_s })
    }
}

/// Waits for a command to succeed. Its peak can be read only while it runs, so this is the last reading.
async fn peak_mb(child: &mut Child) -> Result<f64> {
    let (process, mut peak) = (Process::of(child)?, f64::NAN);
    loop {
        peak = process.peak_mb().unwrap_or(peak);
        if let Ok(status) = tokio::time::timeout(MEMORY_POLL, child.wait()).await {
            ensure!(status?.success(), "the export or its verification failed");
            return Ok(peak);
        }
    }
}
