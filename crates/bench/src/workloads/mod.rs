//! The workloads by name. Each gives rows, with the targets that they are held to.

mod approve;
mod decide;

use anyhow::Result;
use clap::ValueEnum;

use crate::bench::Bench;
use crate::report::Row;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    /// Decisions under 200 rules, against Cerbos
    Decide,
    /// Ask, approve and claim, against Restate
    Approve,
    /// Every one of these
    All,
}

impl Workload {
    /// The workloads that this name stands for.
    pub fn each(self) -> impl Iterator<Item = Workload> {
        let is_named = move |one: &Workload| *one != Workload::All && (self == *one || self == Workload::All);
        Workload::value_variants().iter().copied().filter(is_named)
    }

    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub async fn run(self, bench: &Bench) -> Result<Vec<Row>> {
        match self {
            Workload::Decide => bench.rounds(async || decide::round(bench).await).await,
            Workload::Approve => bench.rounds(async || approve::round(bench).await).await,
            Workload::All => Ok(Vec::new()),
        }
    }
}
