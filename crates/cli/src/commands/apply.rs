//! `sayso apply`, and what every change of the policy shares: confirming, and showing what changed.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};
use sayso_client::Client;
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::{ApplyRequest, ApplyResponse, Difference, Verdict};

use super::call::verdict_line;
use super::connect;
use crate::json::{self, object};
use crate::output::{AtLine, BAD, DIM, Format, GOOD, Line, PLAIN, WAITING, exit_for};
use crate::text::{count, shortened};
use crate::{card, input};

const SOURCE_CHARACTERS_MAX: usize = 200;

#[derive(Args)]
pub struct Apply {
    /// YAML or JSON, or - for standard input. What changed since the last file is applied
    file: PathBuf,
    /// Make the file the whole policy
    #[arg(long, group = "form")]
    replace: bool,
    /// Read the file as a merge patch
    #[arg(long, group = "form")]
    patch: bool,
    /// Read another product's policy
    #[arg(long, group = "form", value_name = "PRODUCT")]
    from: Option<Product>,
    #[command(flatten)]
    how: How,
}

#[derive(Clone, Copy, ValueEnum)]
enum Product {
    /// Tale's approval-policy.yml
    Tale,
}

/// The flags of every change.
#[derive(Args, Default)]
pub struct How {
    /// Say what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Only if this is still the current version
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub if_version: Option<u64>,
    /// Confirm the level `unlimited` without being asked
    #[arg(long, short)]
    pub yes: bool,
    /// Your words for the card, if the change needs one
    #[arg(long, value_name = "TEXT")]
    pub why: Option<String>,
    /// With an agent's key: the person it acts for
    #[arg(long, value_name = "PERSON")]
    pub requester: Option<String>,
}

impl Apply {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let text = input::read(&self.file)?;
        let form = match self.from {
            Some(Product::Tale) => Change::Tale,
            None if self.replace => Change::Replacement,
            None if self.patch => Change::Patch,
            None => Change::File,
        };
        let applied = self.how.apply(&connect()?, form(text.clone()), format).await;
        applied.map_err(|error| in_file(error, &self.file, &text))
    }
}

impl How {
    pub async fn apply(self, client: &Client, change: Change, format: Format) -> Result<ExitCode> {
        let dry_run = self.dry_run;
        let response = self.send(client, change).await?;
        print(format, &response, dry_run)?;
        Ok(exit_for(response.verdict()))
    }

    pub async fn send(self, client: &Client, change: Change) -> Result<ApplyResponse> {
        let request = ApplyRequest {
            change: Some(change),
            validate_only: self.dry_run,
            if_version: self.if_version.unwrap_or(0),
            confirm_unlimited: self.yes || self.dry_run,
            why: self.why.unwrap_or_default(),
            requester: self.requester.unwrap_or_default(),
            ..Default::default()
        };
        Ok(match client.apply(request.clone()).await {
            Err(error) if error.reason().as_deref() == Some("UNCONFIRMED") => {
                if input::confirmation(&format!("{error}. Confirm?"))? != Some(true) {
                    return Err(anyhow!(error).context("nothing was applied without --yes"));
                }
                client.apply(ApplyRequest { confirm_unlimited: true, ..request }).await?
            }
            response => response?,
        })
    }
}

/// Points an invalid policy's error at its file and line. Any other error stays as it is.
pub fn in_file(error: anyhow::Error, file: &Path, text: &str) -> anyhow::Error {
    let Some(refusal) = error.downcast_ref::<sayso_client::Error>() else { return error };
    let line = refusal.metadata("line").and_then(|line| line.parse().ok()).filter(|line| *line > 0);
    match line {
        Some(line) => {
            let message = refusal.to_string();
            let cause = message.trim_prefix(&format!("line {line}: "));
            error.context(at_line(file, text, line, cause))
        }
        None if refusal.reason().as_deref() == Some("INVALID") => error.context(input::name(file)),
        None => error,
    }
}

fn at_line(file: &Path, text: &str, line: usize, cause: &str) -> AtLine {
    let source = text.lines().nth(line - 1).unwrap_or_default();
    let source = shortened(source, SOURCE_CHARACTERS_MAX).unwrap_or_else(|| source.into());
    AtLine { file: input::name(file), line, source, cause: cause.into() }
}

pub fn print(format: Format, response: &ApplyResponse, dry_run: bool) -> Result<()> {
    let shape = object! {
        verdict: response.verdict().word(),
        reasons: &response.reasons,
        id: json::set(&response.id),
        card: json::set(&response.card),
        message: &response.message,
        version: response.version,
        dry_run: dry_run,
        differences: json::list(&response.differences, json::difference),
        drift: json::list(&response.drift, json::difference),
    };
    format.print(shape, || {
        let mut lines: Vec<_> = response.differences.iter().map(difference).collect();
        lines.extend(conclusion(response, dry_run));
        if !response.drift.is_empty() {
            lines.push(Line::styled(
                WAITING,
                "The policy differs from the file (file → policy); --replace would undo this:",
            ));
            lines.extend(response.drift.iter().map(difference));
        }
        lines
    })
}

fn difference(difference: &Difference) -> Line {
    let text = card::difference(difference);
    let style = if text.starts_with('+') {
        GOOD
    } else if text.starts_with('-') {
        BAD
    } else {
        WAITING
    };
    Line::styled(style, text)
}

fn conclusion(response: &ApplyResponse, dry_run: bool) -> Vec<Line> {
    let (changes, version) = (count(response.differences.len(), "change"), response.version);
    let verdict = || verdict_line(response.verdict().word(), &response.reasons);
    match response.verdict() {
        Verdict::Allow if response.differences.is_empty() => {
            vec![format!("No changes. The policy is at version {version}.").into()]
        }
        Verdict::Allow if dry_run => {
            vec![format!("Dry run: {changes} would be applied to version {version}.").into()]
        }
        Verdict::Allow => vec![format!("Applied {changes}. The policy is at version {version}.").into()],
        Verdict::Ask if dry_run => vec![verdict().then(PLAIN, " Dry run: this change would wait on a card.")],
        Verdict::Ask => vec![
            verdict().then(
                PLAIN,
                format!(" The change waits on card {}, and is applied once approved.", response.card),
            ),
            Line::styled(DIM, format!("To answer: sayso show {}", response.card)),
        ],
        Verdict::Deny | Verdict::Unspecified => vec![verdict().then(PLAIN, format!(" {}", response.message))],
    }
}
