//! `sayso connect` and `sayso disconnect`: each kind of thing brings its own subcommands.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use sayso_adapters::hook::Host;

use super::channel;
use super::connect_host::{Gate, Ungate};
use crate::output::Format;

#[derive(Subcommand)]
pub enum Connect {
    #[command(flatten)]
    Host(Hosts<Gate>),
    #[command(flatten)]
    Channel(channel::Connect),
}

#[derive(Args)]
#[command(subcommand_negates_reqs = true, subcommand_value_name = "HOST", subcommand_help_heading = "Hosts")]
#[group(skip)]
pub struct Disconnect {
    #[command(subcommand)]
    host: Option<Hosts<Ungate>>,
    #[command(flatten)]
    channel: Option<channel::Disconnect>,
}

impl Connect {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        match self {
            Self::Host(hosts) => {
                let (host, command) = hosts.split();
                command.run(host, format).await
            }
            Self::Channel(command) => command.run(format).await,
        }
    }
}

impl Disconnect {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        match (self.host.map(Hosts::split), self.channel) {
            (Some((host, command)), None) => command.run(host, format).await,
            (None, Some(command)) => command.run(format).await,
            _ => bail!("name one host or one channel"),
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
