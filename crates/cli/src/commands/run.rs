//! `sayso run`: a command runs only after an allow, exactly as it was checked, and with no shell.

use std::io;
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context as _, Result};
use clap::Args;
use sayso_client::proto::{CheckRequest, Outcome, Verdict};
use sayso_client::{Guarded, Ran, identified};

use super::call::{verdict_line, waiting};
use super::connect;
use super::context::Context;
use crate::json::{self, object};
use crate::output::{Format, PLAIN, emit_json, exit_for, json_text, remark};
use crate::signals::{Signals, Stop};
use crate::text::shell_line;

#[derive(Args)]
pub struct Run {
    /// The program and its arguments, after --
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
    /// The tool call's id, with which it runs at most once [default: a new one]
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    context: Context,
}

impl Run {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let (program, arguments) = self.command.split_first().context("name a command to run")?;
        let mut call = identified(CheckRequest {
            action: "shell.run".into(),
            args_json: serde_json::to_string(&object! { command: shell_line(program, arguments) })?,
            id: self.id.unwrap_or_default(),
            cwd: current_folder()?,
            home: std::env::home_dir().and_then(|home| home.to_str().map(String::from)).unwrap_or_default(),
            ..self.context.into()
        });
        if call.origin.is_empty() && call.routine.is_empty() {
            call.origin = "direct".into();
        }
        let attempt = call.attempt.clone();
        match connect()?.guard(call, waiting, async |_| ran(execute(program, arguments).await)).await? {
            Guarded::Denied(response) => {
                match format {
                    Format::Json => emit_json(&json::checked(&response, &attempt))?,
                    Format::Human => remark(
                        verdict_line("deny", &response.reasons).then(PLAIN, format!(" {}", response.message)),
                    ),
                }
                Ok(exit_for(Verdict::Deny))
            }
            Guarded::Ran { value, response, reported } => {
                if let Err(error) = reported {
                    remark(format!("warning: the command's outcome was not recorded: {error}"));
                }
                if format == Format::Json {
                    // Standard output was the command's.
                    remark(json_text(&json::checked(&response, &attempt))?);
                }
                Ok(exit_code(value.with_context(|| format!("cannot run {program}"))??).into())
            }
        }
    }
}

pub fn current_folder() -> Result<String> {
    let folder = std::env::current_dir().context("cannot tell which folder this is")?;
    folder
        .to_str()
        .map(String::from)
        .with_context(|| format!("the name of {} is not UTF-8", folder.display()))
}

/// The outer error is a failure to start, and the inner one a failure to learn the end.
type Ending = io::Result<io::Result<ExitStatus>>;

async fn execute(program: &str, arguments: &[String]) -> Ending {
    let mut signals = Signals::catch()?;
    let mut child = tokio::process::Command::new(program).args(arguments).spawn()?;
    loop {
        tokio::select! {
            status = child.wait() => return Ok(status),
            // A terminal interrupts the child itself. This process stays, to report.
            stop = signals.next() => if stop == Stop::Terminate { terminate(&child) },
        }
    }
}

fn ran(value: Ending) -> Ran<Ending> {
    let (outcome, result) = match &value {
        Ok(Ok(status)) if status.success() => (Outcome::Succeeded, status.to_string()),
        Ok(Ok(status)) => (Outcome::Unknown, status.to_string()),
        Ok(Err(error)) => (Outcome::Unknown, error.to_string()),
        Err(error) => (Outcome::Failed, error.to_string()),
    };
    Ran { value, outcome, result }
}

#[cfg(unix)]
fn terminate(child: &tokio::process::Child) {
    use rustix::process::{Pid, Signal, kill_process};
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        // It may have ended meanwhile.
        let _ = kill_process(pid, Signal::TERM);
    }
}

#[cfg(not(unix))]
fn terminate(_: &tokio::process::Child) {}

/// As a shell gives it: 128 and its number for a signal.
fn exit_code(status: ExitStatus) -> u8 {
    let code = status.code();
    #[cfg(unix)]
    let code = code.or(std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(1)
}
