//! `sayso doctor`: runs each installed hook as its host would, on a call that must not go ahead.

use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use sayso_adapters::hook::{Host, Machine, denial};
use sayso_adapters::install::codex::Codex;
use sayso_adapters::install::{self, Installed, Settings, gemini};
use serde::Serialize;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::hook::{host, machine};
use super::run::current_folder;
use crate::credentials::Home;
use crate::json::object;
use crate::output::{BAD, Format, GOOD, Line, PLAIN, WAITING};

/// It asks on every level and under every rule, and nothing here runs it.
const PROBE: &str = "sayso doctor";
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Doctor {
    /// Only this one [default: each that is connected]
    #[arg(value_parser = host())]
    host: Option<Host>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Grade {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    host: String,
    result: Grade,
    message: String,
}

impl Doctor {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let (machine, folder, saved) =
            (machine(None)?, PathBuf::from(current_folder()?), Home::find()?.load()?);
        let mut findings = Vec::new();
        for &host in Host::ALL.iter().filter(|host| self.host.is_none_or(|named| named == **host)) {
            let hooks: Vec<_> =
                install::installed(host, &machine.home, std::slice::from_ref(&folder)).collect();
            if self.host.is_some() || !hooks.is_empty() || saved.hook(&host.to_string()).is_some() {
                let finding = |(result, message)| Finding { host: host.to_string(), result, message };
                findings.extend(examine(host, &hooks, &machine, &folder).await.into_iter().map(finding));
            }
        }
        ensure!(
            !findings.is_empty(),
            "no coding agent is connected; run `sayso connect {}`",
            Host::NAMES.join("|")
        );
        let ok = findings.iter().all(|finding| finding.result != Grade::Failed);
        let line = |finding: &Finding| {
            let (style, word) = match finding.result {
                Grade::Ok => (GOOD, "ok"),
                Grade::Warning => (WAITING, "warning"),
                Grade::Failed => (BAD, "failed"),
            };
            Line::styled(style, format!("{word:8}"))
                .then(PLAIN, format!("{}: {}", finding.host, finding.message))
        };
        format.print(object! { ok: ok, findings: &findings }, || findings.iter().map(line))?;
        Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

async fn examine(host: Host, hooks: &[Installed], machine: &Machine, folder: &Path) -> Vec<(Grade, String)> {
    let mend = format!("run `sayso connect {host}`");
    let mut found: Vec<_> =
        obstacles(host, machine, folder).into_iter().map(|why| (Grade::Failed, why)).collect();
    let (before, after) = install::events(host);
    let Some(hook) = hooks.iter().find(|hook| hook.event == before[0] && hook.matches_all) else {
        let file = host.user_settings(&machine.home);
        found.push((Grade::Failed, format!("{} has no hook for every tool; {mend}", file.display())));
        return found;
    };
    found.push((Grade::Ok, format!("the hook is in {}", hook.file.display())));
    if !hook.fails_closed {
        found.push((Grade::Warning, format!("a tool runs if the hook is killed; {mend}")));
    }
    if !hooks.iter().any(|hook| hook.event == after[0]) {
        found.push((Grade::Warning, format!("outcomes are not reported; {mend}")));
    }
    if host == Host::Codex {
        found.push(match async { Codex::start().await?.runs(&hook.command, folder).await }.await {
            Ok(true) => (Grade::Ok, "Codex trusts the hook".into()),
            Ok(false) => (Grade::Failed, format!("Codex skips the hook; trust it under /hooks, or {mend}")),
            Err(error) => (Grade::Warning, format!("cannot tell whether Codex trusts the hook: {error:#}")),
        });
    }
    if host == Host::Gemini && !gemini::trusts(&machine.home, folder) {
        found.push((Grade::Warning, "Gemini CLI runs no hook here until you trust this folder in it".into()));
    }
    match probe(host, hook, machine, folder).await {
        Err(error) => found.push((Grade::Failed, format!("{error:#}"))),
        Ok(reasons) => {
            found.push((
                Grade::Ok,
                format!("a call that needs an approval was blocked by the server ({reasons})"),
            ));
            if reasons.contains("untrusted_folder") {
                found.push((
                    Grade::Warning,
                    "this folder is not trusted; the first call here opens a card".into(),
                ));
            }
        }
    }
    found
}

/// What in the host's own settings keeps it from running a hook in `folder`.
pub fn obstacles(host: Host, machine: &Machine, folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for file in host.settings(&machine.home, folder) {
        let settings = match Settings::open(&file) {
            Ok(settings) => settings,
            Err(error) => {
                found.push(format!("{error:#}"));
                continue;
            }
        };
        let (value, name, hooks) = (settings.value(), file.display(), settings.hooks(host));
        let disabled = value["hooksConfig"]["disabled"].to_string();
        if value["disableAllHooks"] == true
            || value["hooksConfig"]["enabled"] == false
            || disabled.contains(" hook gemini")
        {
            found.push(format!("{name} turns the hook off"));
        }
        if matches!(host, Host::Claude | Host::Codex) && !hooks.is_empty() && !settings.is_plain_json() {
            found.push(format!("{} ignores {name} while it has comments or trailing commas", host.title()));
        }
    }
    found
}

/// The reasons for which the server stopped the call. It is `unattended`, so no card opens.
async fn probe(host: Host, hook: &Installed, machine: &Machine, folder: &Path) -> Result<String> {
    let is_plain = hook.command.starts_with("sayso hook ")
        && hook.command.chars().all(|c| c.is_ascii_alphanumeric() || " -".contains(c));
    ensure!(
        is_plain || hook.file == host.user_settings(&machine.home),
        "a project's own command is not run here; read it, or run `sayso connect {host}`"
    );
    let tool = match host {
        Host::Claude | Host::Codex => "Bash",
        Host::Gemini => "run_shell_command",
        Host::Cursor => "Shell",
    };
    let input = json!({
        "hook_event_name": hook.event, "session_id": "sayso-doctor", "cwd": folder, "unattended": true,
        "tool_name": tool, "tool_input": {"command": PROBE},
    });
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(shell);
    command.args([flag, &hook.command]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn().context("cannot run the hook")?;
    if let Some(mut stdin) = child.stdin.take() {
        // A hook that does not read it is found out by its answer.
        let _ = stdin.write_all(input.to_string().as_bytes()).await;
    }
    let output = tokio::time::timeout(PATIENCE, child.wait_with_output())
        .await
        .context("the hook did not answer")??;
    let Some(reason) = denial(host, &String::from_utf8_lossy(&output.stdout)) else {
        let said = String::from_utf8_lossy(&output.stderr);
        bail!("the hook did not deny a call that needs an approval ({}). {}", output.status, said.trim());
    };
    let reasons = reason.strip_prefix("Sayso (").and_then(|rest| rest.split_once(')'));
    let cause =
        || reason.split_once(": ").and_then(|(_, rest)| rest.split(". Do not").next()).unwrap_or(&reason);
    reasons.map(|(reasons, _)| reasons.into()).with_context(|| format!("every call is denied: {}", cause()))
}
