//! Measures the real `sayso` binary against its peers and its targets.
//!
//! It starts every server that it loads, on loopback, and checks every reply: a wrong one fails the workload.

mod bench;
mod calls;
mod load;
mod node;
mod peer;
mod process;
mod report;
mod services;
mod tenant;
mod wire;
mod workloads;

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::bench::Bench;
use crate::report::Report;
use crate::workloads::Workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Sayso against its peers and its targets
#[derive(Parser)]
struct Arguments {
    #[arg(required = true, value_name = "WORKLOAD")]
    workloads: Vec<Workload>,
    /// Print the rows as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    bench: Bench,
}

// One thread, since the load shares its cores with the server.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut report = Report::default();
    // Dropping a workload ends its servers and removes their data.
    let ran = tokio::select! {
        ran = run(&arguments, &mut report) => ran,
        _ = interrupt.recv() => stopped(),
        _ = terminate.recv() => stopped(),
    };
    println!("{}", if arguments.json { report.json()? } else { report.table() });
    Ok(ran.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

fn stopped() -> Result<()> {
    bail!("stopped before the end")
}

/// A workload that fails does not cost the others their figures.
async fn run(Arguments { workloads, bench, .. }: &Arguments, report: &mut Report) -> Result<()> {
    bench.prepare()?;
    let mut failed = Vec::new();
    for workload in workloads.iter().flat_map(|workload| workload.each()) {
        let name = workload.name();
        eprintln!("{name}");
        match workload.run(bench).await {
            Ok(rows) => report.add(&name, rows),
            Err(error) => {
                eprintln!("  failed: {error:#}");
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "no figures for {}", failed.join(", "));
    Ok(())
}
