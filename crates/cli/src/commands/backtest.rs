//! `sayso policy backtest` and `observed`: what a change would have done, and what would have asked.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sayso_client::proto::backtest_request::Change;
use sayso_client::proto::{self, BacktestRequest, GetObservationsRequest};
use sayso_client::wording::Section;

use super::apply::in_file;
use super::connect;
use crate::findings;
use crate::input;
use crate::json::object;
use crate::output::{DIM, DONE, Format, Line};
use crate::text::{count, instant, moment};

#[derive(Args)]
pub struct Since {
    /// How far back to look
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = input::wire_duration)]
    pub since: proto::Duration,
}

#[derive(Args)]
pub struct Backtest {
    /// YAML or JSON, or - for standard input. It is read as `apply` would read it
    file: PathBuf,
    /// Take the file for the whole policy
    #[arg(long, group = "form")]
    replace: bool,
    /// Read the file as a merge patch
    #[arg(long, group = "form")]
    patch: bool,
    #[command(flatten)]
    span: Since,
    /// Exit with 1 if a call would get a looser verdict, or a card fewer seats or a new approver
    #[arg(long)]
    fail_on_loosening: bool,
}

impl Backtest {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let text = input::read(&self.file)?;
        let form = match () {
            () if self.replace => Change::Replacement,
            () if self.patch => Change::Patch,
            () => Change::File,
        };
        let request = BacktestRequest { change: Some(form(text.clone())), since: Some(self.span.since) };
        let style = ProgressStyle::with_template(
            "Replaying {wide_bar} {human_pos} of {human_len} events, {eta} left",
        )?;
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        let show = move |replayed, total| {
            bar.set_length(total);
            bar.set_position(replayed);
        };
        let report = connect()?.backtest(request, show).await;
        let report = report.map_err(|error| in_file(error.into(), &self.file, &text))?;
        format.print(findings::report_json(&report), || findings::report_lines(&report))?;
        if self.fail_on_loosening && report.loosens { Ok(ExitCode::FAILURE) } else { DONE }
    }
}

#[derive(Args)]
pub struct Observed {
    /// Only this agent's calls
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    span: Since,
}

impl Observed {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let request =
            GetObservationsRequest { since: Some(self.span.since), agent: self.agent.unwrap_or_default() };
        let seen = connect()?.get_observations(request).await?;
        let (section, since) = (Section::new("would_ask", "", &seen.would_ask), instant(seen.since));
        let shape = object! { since: since, cards_per_week: seen.cards_per_week, would_ask: findings::section_json(&section) };
        format.print(shape, || {
            let (calls, weekly) = (count(section.count, "observed call"), seen.cards_per_week);
            let mut lines = vec![Line::from(format!(
                "{calls} since {} would have asked: {weekly} a week.",
                moment(since)
            ))];
            for group in section.groups {
                let line = findings::group_line(group).and(findings::verdict(group.after.as_ref()));
                lines.push(line.then(DIM, format!(", {} a week", group.per_week)));
                lines.extend(group.examples.iter().map(|example| findings::example_line(example, "")));
            }
            lines.into_iter().chain(findings::ungrouped_line(&section))
        })?;
        DONE
    }
}
