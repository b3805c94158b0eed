//! The `sayso` binary: arguments in, text out.

mod card;
mod channels;
mod commands;
mod credentials;
mod event;
mod findings;
mod input;
mod json;
mod output;
mod sheet;
mod signals;
mod text;

use std::process::ExitCode;

use clap::Parser;

use crate::output::Format;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const AFTER_HELP: &str = "\
Commands use SAYSO_URL and SAYSO_TOKEN, and for each that is unset, what `sayso login` or a first
`sayso serve` saved under SAYSO_HOME (~/.sayso).

Exit codes: 0 done or allowed, 1 error, 2 wrong usage, 3 denied, 4 waiting on a card.";

/// The approval control plane for AI agents
#[derive(Parser)]
#[command(name = "sayso", version, after_help = AFTER_HELP)]
struct Cli {
    /// Print JSON
    #[arg(long, global = true, display_order = usize::MAX)]
    json: bool,
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let format = if cli.json { Format::Json } else { Format::Human };
    cli.command.run(format).unwrap_or_else(|error| format.fail(&error))
}
