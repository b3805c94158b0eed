//! `sayso connect` and `sayso disconnect`: each kind of thing brings its own subcommands.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use sayso_adapters::hook::Host;

use super::connect_host::{Gate, Ungate};
use crate::output::Format;

#[derive(Subcommand)]
pub enum Connect {
    #[command(flatten)]
    Host(Hosts<Gate>),
}

#[derive(Subcommand)]
pub enum Disconnect {
    #[command(flatten)]
    Host(Hosts<Ungate>),
}

impl Connect {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        match self {
            Self::Host(hosts) => {
                let (host, command) = hosts.split();
                command.run(host, format).await
            }
        }
    }
}

impl Disconnect {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        match self {
            Self::Host(hosts) => {
                let (host, command) = hosts.split();
                command.run(host, format).await
            }
        }
    }
}

#[derive(Subcommand)]
pub enum Hosts<Flags: Args> {
    /// Claude Code
    Claude(Flags),
    /// Codex
    Codex(Flags),
    /// Gemini CLI
    Gemini(Flags),
    /// Cursor
    Cursor(Flags),
}

impl<Flags: Args> Hosts<Flags> {
    fn split(self) -> (Host, Flags) {
        match self {
            Self::Claude(flags) => (Host::Claude, flags),
            Self::Codex(flags) => (Host::Codex, flags),
            Self::Gemini(flags) => (Host::Gemini, flags),
            Self::Cursor(flags) => (Host::Cursor, flags),
        }
    }
}
