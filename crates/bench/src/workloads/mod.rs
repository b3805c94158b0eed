//! The workloads by name. Each gives rows, with the targets that they are held to.

mod approve;
mod backtest;
mod channels;
mod console;
mod decide;
mod failover;
mod flood;
mod guard;
mod history;
mod hook;
mod large;
mod limits;
mod mcp;
mod memory;
mod postgres;
mod rules;
mod soak;
mod telemetry;
mod tenants;
mod watchers;

use anyhow::Result;
use clap::ValueEnum;

use crate::bench::Bench;
use crate::report::Row;

#[derive(Clone, Copy, PartialEq, PartialOrd, ValueEnum)]
pub enum Workload {
    /// Decisions under 200 rules, against Cerbos
    Decide,
    /// Ask, approve and claim, against Restate
    Approve,
    /// Decisions under many rules, against 200
    Rules,
    /// Calls with many recipients or a long shell line, against a tenth of their size
    Large,
    /// Decisions, proofs, searches and exports on a long log, against a short one
    History,
    /// Replaying a long log, against deciding; and live calls beside it, against alone
    Backtest,
    /// PostgreSQL against SQLite
    Postgres,
    /// Decisions in many tenants, against one
    Tenants,
    /// A quiet tenant beside a flooding one, against alone
    Flood,
    /// How soon many watchers hear of a card
    Watchers,
    /// Resident memory, idle and with open cards
    Memory,
    /// The console's first page with many open cards, against a hundred
    Console,
    /// A coding agent's hook, from the start of its process to an allow
    Hook,
    /// How soon a killed, paused or drained node's tenants are served again
    Failover,
    /// Decisions while exporting over OTLP, against none
    Telemetry,
    /// The Rust client's guard, against bare calls
    Guard,
    /// A tool call through the MCP proxy, against a direct one
    Mcp,
    /// Decisions and approvals in a tenant with a webhook, against one with no channel
    Channels,
    /// Time and memory at each limit on a request, and past it
    Limits,
    /// Every one of those
    All,
    /// Memory at the end of an hour's mixed load, against its middle
    Soak,
}

impl Workload {
    /// The workloads that this name stands for.
    pub fn each(self) -> impl Iterator<Item = Workload> {
        let is_named = move |one: &Workload| if self == Workload::All { *one < self } else { *one == self };
        Workload::value_variants().iter().copied().filter(is_named)
    }

    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub async fn run(self, bench: &Bench) -> Result<Vec<Row>> {
        match self {
            Workload::Decide => bench.rounds(async || decide::round(bench).await).await,
            Workload::Approve => bench.rounds(async || approve::round(bench).await).await,
            Workload::Rules => bench.rounds(async || rules::round(bench).await).await,
            Workload::Large => bench.rounds(async || large::round(bench).await).await,
            Workload::History => history::run(bench).await,
            Workload::Backtest => backtest::run(bench).await,
            Workload::Postgres => bench.rounds(async || postgres::round(bench).await).await,
            Workload::Tenants => bench.rounds(async || tenants::round(bench).await).await,
            Workload::Flood => bench.rounds(async || flood::round(bench).await).await,
            Workload::Watchers => bench.rounds(async || watchers::round(bench).await).await,
            Workload::Memory => bench.rounds(async || memory::round(bench).await).await,
            Workload::Console => bench.rounds(async || console::round(bench).await).await,
            Workload::Hook => bench.rounds(async || hook::round(bench).await).await,
            Workload::Failover => failover::run(bench).await,
            Workload::Telemetry => bench.rounds(async || telemetry::round(bench).await).await,
            Workload::Guard => bench.rounds(async || guard::round(bench).await).await,
            Workload::Mcp => bench.rounds(async || mcp::round(bench).await).await,
            Workload::Channels => bench.rounds(async || channels::round(bench).await).await,
            Workload::Limits => limits::run(bench).await,
            Workload::Soak => soak::run(bench).await,
            Workload::All => Ok(Vec::new()),
        }
    }
}
