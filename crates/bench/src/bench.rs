//! What every workload shares: the options, and the rounds.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::RangedU64ValueParser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::load::Load;
use crate::report::Row;

/// What `statfs` calls tmpfs and ramfs, where a sync costs nothing.
const MEMORY_FILE_SYSTEMS: [u32; 2] = [0x0102_1994, 0x8584_58f6];

#[derive(Args)]
pub struct Bench {
    /// How long each figure is measured
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = within(1, 300))]
    pub seconds: usize,
    /// Seconds of load before that; the peers always get 5
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = within(0, 300))]
    pub warm_up: usize,
    /// Operations under way at once
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = within(1, 1000))]
    pub in_flight: usize,
    /// How often the two sides take turns; each figure is the median
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = within(1, 99))]
    pub rounds: usize,
    /// The binary to measure
    #[arg(long, value_name = "PATH", default_value_os_t = own_folder().join("sayso"))]
    pub sayso: PathBuf,
    /// Where servers keep their data for the time of the run; it must be on a disk
    #[arg(long, value_name = "DIR", default_value_os_t = own_folder())]
    pub data: PathBuf,
    /// The folder whose `run` script measures Cerbos and Restate
    #[arg(long, value_name = "DIR", default_value = "../shared/peers")]
    pub peers: PathBuf,
    /// Measure Sayso alone
    #[arg(long)]
    pub no_peer: bool,
    #[command(flatten, next_help_heading = "Sizes (the targets are for the defaults)")]
    pub sizes: Sizes,
}

#[derive(Args)]
pub struct Sizes {
    /// Rules of the large policy in `rules`
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = within(1, 10_000))]
    pub rules: usize,
    /// Recipients of the larger call in `large`; the smaller has a tenth
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = within(300, 10_000))]
    pub recipients: usize,
    /// Bytes of the longer shell lines in `large`; the shorter have a tenth
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = within(2000, 1_200_000))]
    pub line_bytes: usize,
    /// Events of the long log in `history`; the short one has a hundredth
    #[arg(long, value_name = "N", default_value_t = 10_000_000, value_parser = within(10_000, 100_000_000))]
    pub events: usize,
    /// Events of the log in `backtest`
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = within(1000, 100_000_000))]
    pub replayed: usize,
    /// Tenants in `tenants`
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = within(1, 100_000))]
    pub tenants: usize,
    /// The flooding tenant's calls in flight in `flood`
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = within(1, 10_000))]
    pub flood: usize,
    /// Watchers in `watchers`
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = within(1, 20_000))]
    pub watchers: usize,
    /// Open cards in `memory` and `console`
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = within(1, 200_000))]
    pub cards: usize,
    /// Minutes of `soak`
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = within(1, 10_000))]
    pub minutes: usize,
}

fn within(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

fn own_folder() -> PathBuf {
    std::env::current_exe().ok().and_then(|exe| Some(exe.parent()?.to_owned())).unwrap_or_default()
}

impl Bench {
    /// Checks the options, and lets this process and its servers hold a connection for each watcher.
    pub fn prepare(&self) -> Result<()> {
        let (sayso, data) = (self.sayso.display(), self.data.display());
        ensure!(self.sayso.is_file(), "there is no {sayso}; build it, or name it with --sayso");
        ensure!(self.data.is_dir(), "there is no folder {data}; name another with --data");
        let is_memory = MEMORY_FILE_SYSTEMS.contains(&(rustix::fs::statfs(&self.data)?.f_type as u32));
        ensure!(!is_memory, "{data} is in memory, where a sync is free; name a folder on a disk with --data");
        if cfg!(debug_assertions) {
            eprintln!("warning: this is a debug build; take figures with bench/run");
        }
        let maximum = getrlimit(Resource::Nofile).maximum;
        Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
    }

    pub fn load(&self) -> Load {
        let duration = |seconds| Duration::from_secs(seconds as u64);
        Load { in_flight: self.in_flight, warm_up: duration(self.warm_up), length: duration(self.seconds) }
    }

    /// Runs a round, which measures both sides, as often as asked, and gives the medians of its rows.
    pub async fn rounds(&self, mut round: impl AsyncFnMut() -> Result<Vec<Row>>) -> Result<Vec<Row>> {
        let mut rounds = Vec::new();
        for _ in 0..self.rounds {
            rounds.push(round().await?);
        }
        Ok(Row::medians(rounds))
    }
}
