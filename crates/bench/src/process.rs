//! What Linux knows of a process: its memory and its processor time.

use std::fs;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Child;

/// `/proc` counts time in hundredths of a second.
const TICK_US: f64 = 10_000.0;

#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    pub fn of(child: &Child) -> Result<Process> {
        child.id().map(Process).context("the process has ended")
    }

    pub fn resident_mb(self) -> Result<f64> {
        self.memory_mb("VmRSS:")
    }

    /// The most that was ever resident.
    pub fn peak_mb(self) -> Result<f64> {
        self.memory_mb("VmHWM:")
    }

    fn memory_mb(self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0))?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        Ok(kib.context("the process has ended")?.parse::<f64>()? * 1024.0 / 1e6)
    }

    pub fn open_files(self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.0))?.count())
    }

    /// User and system time of all its threads.
    pub fn cpu_us(self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0))?;
        let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        after_name.skip(11).take(2).map(|ticks| Ok(ticks.parse::<f64>()? * TICK_US)).sum()
    }

    pub fn signal(self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_raw(self.0.try_into()?).context("the process has no id")?, signal)?)
    }
}
