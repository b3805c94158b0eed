//! The commands, and the runtime that each needs.

mod acp;
mod activity;
mod answer;
mod apply;
mod audit;
mod backtest;
mod call;
mod channel;
mod completions;
mod connect;
mod connect_host;
mod console;
mod context;
mod demo;
mod doctor;
mod explain;
mod grant;
mod hook;
mod inbox;
mod key;
mod local_server;
mod login;
mod mcp;
mod policy;
mod run;
mod serve;
mod suggest;
mod tenant;
mod trust;
mod undo;
mod upkeep;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use sayso_client::Client;
use sayso_client::proto::Decision;

use crate::credentials::{self, Holder};
use crate::output::Format;

#[derive(Subcommand)]
// A hook starts for each tool call, so only the command that runs has its arguments built.
#[command(defer = true)]
#[allow(clippy::large_enum_variant, reason = "there is one, and it never moves far")]
pub enum Command {
    /// Try it: a throw-away server, an example company, and agents that wait for your answers
    Demo,
    /// Run the server
    Serve(serve::Serve),
    /// Save a server's URL and a key for later commands
    Login(login::Login),

    /// Check a call, and wait if it asks
    Call(call::Call),
    /// Have a list of calls judged together, on one card
    Propose(call::Propose),
    /// Record how an allowed call ended
    Report(call::Report),
    /// Forget a task's tally, taint, refusals and grants
    EndTask(call::EndTask),
    /// Check a command, run it if it is allowed, and report the outcome
    Run(run::Run),

    /// Gate an MCP server's tools
    Mcp(mcp::Mcp),
    /// Answer an ACP agent's permission requests
    Acp(acp::Acp),
    /// Gate a coding agent, or connect a channel
    #[command(subcommand)]
    Connect(connect::Connect),
    /// Take a coding agent's hook out, or stop a channel
    Disconnect(connect::Disconnect),
    /// Prove that a coding agent's calls get blocked
    Doctor(doctor::Doctor),
    /// List or restore the files that coding agents changed
    Undo(undo::Undo),
    /// Answer one event of a coding agent, from standard input
    Hook(hook::Hook),

    /// Print a one-time link that signs you in to the web console
    Console,
    /// List the open cards, or watch them change
    Inbox(inbox::Inbox),
    /// Show all of a card
    Show(inbox::Show),
    /// Approve cards
    Approve(answer::Approve),
    /// Refuse cards, for the rest of their task
    Deny(answer::Answer),
    /// Send cards back to the agent with a note
    Revise(answer::Answer),
    /// Withdraw cards without refusing them
    Cancel(answer::Answer),
    /// Make denied, cancelled or expired cards pending again
    Reopen(answer::Reopen),

    /// Show what a policy file changes, and apply it
    Apply(apply::Apply),
    /// Read, test, backtest, tune or revert the policy
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Show how a call would be judged, or what each action would get
    Explain(explain::Explain),
    /// Add this folder to an agent's folders
    Trust(trust::Trust),
    /// List or revoke what approvals have granted
    #[command(subcommand)]
    Grant(grant::Grant),

    /// List or test the channels through which cards reach people
    #[command(subcommand)]
    Channel(channel::Channel),

    /// Search what happened
    Activity(activity::Activity),
    /// Export, prove, verify or erase the log
    #[command(subcommand)]
    Audit(audit::Audit),

    /// Create, list, revoke or recover keys
    #[command(subcommand)]
    Key(key::Key),
    /// Create, list or delete tenants, with the operator's key
    #[command(subcommand)]
    Tenant(tenant::Tenant),
    /// Copy a whole installation from SQLite into PostgreSQL
    MigrateStore(serve::MigrateStore),
    /// Copy a SQLite store, even while it is served, into one file
    Backup(upkeep::Backup),
    /// Make a store that came from a backup safe to serve
    Restored(upkeep::Restored),
    /// Print the script that completes these commands in a shell
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, format: Format) -> Result<ExitCode> {
        let runtime = match self {
            Self::Hook(command) => return Ok(command.run()),
            Self::Demo
            | Self::Serve(_)
            | Self::MigrateStore(_)
            | Self::Restored(_)
            | Self::Key(key::Key::Recover(_)) => sayso_server::runtime()?,
            _ => tokio::runtime::Builder::new_current_thread().enable_all().build()?,
        };
        let exit = runtime.block_on(Box::pin(self.dispatch(format)));
        // A name lookup that hangs must not hold the process.
        runtime.shutdown_background();
        exit
    }

    async fn dispatch(self, format: Format) -> Result<ExitCode> {
        match self {
            Self::Demo => demo::run(format).await,
            Self::Serve(command) => command.run(format).await,
            Self::Login(command) => command.run(format).await,
            Self::Call(command) => command.run(format).await,
            Self::Propose(command) => command.run(format).await,
            Self::Report(command) => command.run(format).await,
            Self::EndTask(command) => command.run(format).await,
            Self::Run(command) => command.run(format).await,
            Self::Mcp(command) => command.run(format).await,
            Self::Acp(command) => command.run().await,
            Self::Connect(command) => command.run(format).await,
            Self::Disconnect(command) => command.run(format).await,
            Self::Doctor(command) => command.run(format).await,
            Self::Undo(command) => command.run(format),
            Self::Hook(command) => Ok(command.run()),
            Self::Console => console::run(format).await,
            Self::Inbox(command) => command.run(format).await,
            Self::Show(command) => command.run(format).await,
            Self::Approve(command) => command.run(format).await,
            Self::Deny(command) => command.run(Decision::Deny, format).await,
            Self::Revise(command) => command.run(Decision::Revise, format).await,
            Self::Cancel(command) => command.run(Decision::Cancel, format).await,
            Self::Reopen(command) => command.run(format).await,
            Self::Apply(command) => command.run(format).await,
            Self::Policy(command) => command.run(format).await,
            Self::Explain(command) => command.run(format).await,
            Self::Trust(command) => command.run(format).await,
            Self::Grant(command) => command.run(format).await,
            Self::Channel(command) => command.run(format).await,
            Self::Activity(command) => command.run(format).await,
            Self::Audit(command) => command.run(format).await,
            Self::Key(command) => command.run(format).await,
            Self::Tenant(command) => command.run(format).await,
            Self::MigrateStore(command) => command.run(format).await,
            Self::Backup(command) => command.run(format).await,
            Self::Restored(command) => command.run(format).await,
            Self::Completions(command) => command.run(),
        }
    }
}

/// The page size for a list that is read to its end.
const PAGE_MAX: u32 = 1000;

fn connect() -> Result<Client> {
    credentials::client(Holder::Login)
}

/// What a stream says when it loses its server.
fn reconnecting(error: &sayso_client::Error) {
    crate::output::remark(format!("Reconnecting: {error}"));
}
