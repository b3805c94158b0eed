//! `limits`: for each limit, the costliest request that it lets through and the first that it refuses.
//!
//! Each case has a new node, so the peak of memory is its own.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::join_all;
use sayso_client::Code;
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::{ApplyRequest, CheckManyRequest, CheckRequest, ProposeRequest, Step};
use serde_json::json;

use crate::bench::Bench;
use crate::calls::{lone, open_card};
use crate::load::{each, ms};
use crate::node::Node;
use crate::report::Bound::FigureAtMost;
use crate::report::{Row, Unit, grouped};
use crate::tenant::{FOLDER, Policy, Tenant};
use crate::wire::{Refusal, Wire};

const MS_MAX: f64 = 10_000.0;
const MB_MAX: f64 = 1000.0;
const ARGS_BYTES: usize = 4 << 20;
const AGENT_CARDS: usize = 10_000;
const TENANT_CARDS: usize = 200_000;
/// Calls of the largest size at once, which is many times what a tenant's queue holds.
const BURST: usize = 300;
const ACTION: &str = "connector0.action0";

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let items = [
        ("a text", r#""x""#),
        ("numbers", "0"),
        ("objects", r#"{"a":0}"#),
        ("credentials", r#"{"token":"a"}"#),
    ];
    for (what, item) in items {
        let send = async |rig: &Rig, bytes| rig.check(ACTION, filled(bytes, item)).await;
        rows.extend(edge(bench, &format!("bytes of arguments, as {what}"), ARGS_BYTES, send).await?);
    }
    let nested = async |rig: &Rig, depth: usize| {
        rig.check(ACTION, format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth))).await
    };
    rows.extend(edge(bench, "levels of arguments", 64, nested).await?);
    rows.extend(edge(bench, "recipients", 10_000, Rig::mail).await?);
    let delete = async |rig: &Rig, paths| {
        let paths: String = (0..paths).map(|n| format!(" /{n}/{}", "a/".repeat(150))).collect();
        rig.check("shell.run", json!({"command": format!("rm{paths}")}).to_string()).await
    };
    rows.extend(edge(bench, "deep paths in a shell line", 10_000, delete).await?);
    rows.extend(edge(bench, "steps of a plan, of 4 kB each", 1000, Rig::propose).await?);
    rows.extend(edge(bench, "calls in a CheckMany, of 4 kB each", 1000, Rig::check_many).await?);
    let rules = async |rig: &Rig, count| {
        rig.add_rules(count, |n| format!("when: 'args.a > {n} && args.b.matches(\"^x{n}[a-z]+$\")'")).await
    };
    rows.extend(edge(bench, "rules, each with a regular expression", 10_000, rules).await?);
    let matches = async |rig: &Rig, parts| {
        rig.add_rules(1000, |n| format!("to: '*{n}*@*.test'")).await?;
        rig.mail(parts).await
    };
    rows.extend(edge(bench, "recipients under 1,000 patterns", 5000, matches).await?);
    rows.extend(edge(bench, "bytes of a policy", 8 << 20, Rig::add_list).await?);
    rows.push(open_cards(bench).await.context("open cards")?);
    rows.push(burst(bench).await.context("a burst")?);
    Ok(rows)
}

async fn edge(
    bench: &Bench,
    what: &str,
    limit: usize,
    send: impl AsyncFn(&Rig, usize) -> Result<()>,
) -> Result<[Row; 3]> {
    let (rig, what) = (Rig::new(bench).await?, format!("{} {what}", grouped(limit)));
    let began = Instant::now();
    send(&rig, limit).await.context(what.clone())?;
    let (taken, began) = (ms(began.elapsed()), Instant::now());
    require_refusal(send(&rig, limit + 1).await).context(what.clone())?;
    let row = |what, figure| Row::new(what, Unit::Ms, figure).target(FigureAtMost, MS_MAX, None);
    Ok([row(what, taken), row("  one more, refused".into(), ms(began.elapsed())), rig.peak("  peak memory")?])
}

fn require_refusal<T>(sent: Result<T>) -> Result<()> {
    match sent {
        Ok(_) => bail!("one more was not refused"),
        Err(error) if error.is::<Refusal>() && error.to_string().contains("limit") => Ok(()),
        Err(error) => Err(error),
    }
}

async fn open_cards(bench: &Bench) -> Result<Row> {
    let rig = Rig::new(bench).await?;
    let (last, others) = rig.tenant.agents.split_last().context("there is no agent")?;
    let [last, others] =
        [vec![last.clone()], others.to_vec()].map(|agents| Tenant { agents, ..rig.tenant.clone() });
    let fill = async |tenant, count| {
        each(count, bench.in_flight, async |n| open_card(&rig.wire, tenant, n).await.map(drop)).await?;
        require_refusal(open_card(&rig.wire, tenant, count).await)
    };
    fill(&last, AGENT_CARDS).await?;
    fill(&others, TENANT_CARDS - AGENT_CARDS).await?;
    rig.peak(&format!("{} open cards, peak memory", grouped(TENANT_CARDS)))
}

async fn burst(bench: &Bench) -> Result<Row> {
    let rig = Rig::new(bench).await?;
    let sent = join_all((0..BURST).map(|_| rig.check(ACTION, filled(ARGS_BYTES, r#""x""#)))).await;
    ensure!(sent.iter().any(Result::is_ok), "no call was answered");
    for error in sent.into_iter().filter_map(Result::err) {
        ensure!(matches!(error.downcast_ref(), Some(Refusal { code: Code::ResourceExhausted, .. })), error);
    }
    rig.peak(&format!("{BURST} of the largest calls at once, peak memory"))
}

/// Arguments of exactly this size: a list of `item`, or one long text.
fn filled(bytes: usize, item: &str) -> String {
    let items = if item.starts_with('"') { 0 } else { (bytes - 20) / (item.len() + 1) };
    let start = format!(r#"{{"a":[{}""#, format!("{item},").repeat(items));
    format!(r#"{start}{}"]}}"#, "x".repeat(bytes - start.len() - 3))
}

struct Rig {
    node: Node,
    tenant: Tenant,
    wire: Wire,
}

impl Rig {
    async fn new(bench: &Bench) -> Result<Rig> {
        let node = Node::fresh(bench).await?;
        let tenant = Tenant::create(&node, &Policy::asking(TENANT_CARDS / AGENT_CARDS + 1)).await?;
        Ok(Rig { wire: node.connect().await?, node, tenant })
    }

    fn peak(&self, what: &str) -> Result<Row> {
        Ok(Row::new(what, Unit::Mb, self.node.process.peak_mb()?).target(FigureAtMost, MB_MAX, None))
    }

    async fn check(&self, action: &str, args_json: String) -> Result<()> {
        let call = CheckRequest { cwd: FOLDER.into(), ..lone(action, args_json) };
        self.wire.call(&self.tenant.agents[0], &call).await.map(drop)
    }

    async fn mail(&self, recipients: usize) -> Result<()> {
        let to: Vec<_> = (0..recipients).map(|n| format!("pat{n}@partner.example")).collect();
        self.check("mail.send", json!({"to": to}).to_string()).await
    }

    async fn propose(&self, count: usize) -> Result<()> {
        let step = Step { action: ACTION.into(), args_json: filled(4000, "0"), facts: None };
        let request = ProposeRequest { steps: vec![step; count], context: Some(lone("", String::new())) };
        self.wire.call(&self.tenant.agents[0], &request).await.map(drop)
    }

    async fn check_many(&self, count: usize) -> Result<()> {
        let request =
            CheckManyRequest { calls: (0..count).map(|_| lone(ACTION, filled(4000, "0"))).collect() };
        self.wire.call(&self.tenant.agents[0], &request).await.map(drop)
    }

    async fn add_rules(&self, count: usize, selector: fn(usize) -> String) -> Result<()> {
        let rules: String =
            (0..count).map(|n| format!("  r{n}: {{then: deny, {}}}\n", selector(n))).collect();
        self.patch(format!("rules:\n{rules}")).await
    }

    /// With a comment that brings the text to this size.
    async fn add_list(&self, bytes: usize) -> Result<()> {
        let addresses: String = (0..bytes / 33).map(|n| format!("  - pat{n:07}@partner.example\n")).collect();
        let text = format!("lists:\n partners:\n{addresses}#");
        self.patch(format!("{text}{}", "x".repeat(bytes - text.len()))).await
    }

    async fn patch(&self, patch: String) -> Result<()> {
        let request = ApplyRequest { change: Some(Change::Patch(patch)), ..Default::default() };
        self.wire.call(&self.tenant.owner, &request).await.map(drop)
    }
}
