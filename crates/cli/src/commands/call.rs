//! An agent's side: `call`, `propose`, `report` and `end-task`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use sayso_client::identified;
use sayso_client::proto::{CheckRequest, CheckResponse, EndTaskRequest, Outcome, ReportRequest, Step};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::connect;
use super::context::WholeContext;
use crate::input;
use crate::json::{self, object};
use crate::output::{DIM, DONE, Format, Line, PLAIN, WAITING, exit_for, remark, style_of};
use crate::text::{joined, labelled};

#[derive(Args)]
pub struct Call {
    /// Such as mail.send
    action: String,
    /// One JSON object, @FILE, or - for standard input
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    /// The tool call's id [default: a new one]
    #[arg(long)]
    id: Option<String>,
    /// This try at running it; repeat it to get a lost allow again [default: a new one]
    #[arg(long)]
    attempt: Option<String>,
    /// Exit with 4 if it asks
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    context: WholeContext,
}

impl Call {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let call = identified(CheckRequest {
            action: self.action,
            args_json: input::arguments(&self.args)?,
            id: self.id.unwrap_or_default(),
            attempt: self.attempt.unwrap_or_default(),
            ..self.context.into()
        });
        let (client, attempt) = (connect()?, call.attempt.clone());
        let response = if self.no_wait {
            client.check(call).await?
        } else {
            client.check_and_wait(call, waiting).await?
        };
        print(format, &response, &attempt)
    }
}

#[derive(Args)]
pub struct Propose {
    /// A JSON array of {"action": …, "args": {…}}, or - for standard input
    file: PathBuf,
    /// The plan's id [default: a new one]
    #[arg(long)]
    id: Option<String>,
    /// Exit with 4 if it asks
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    context: WholeContext,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenStep {
    #[serde(alias = "call")]
    action: String,
    args: Option<Box<RawValue>>,
}

impl Propose {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let written: Vec<WrittenStep> = serde_json::from_str(&input::read(&self.file)?)
            .with_context(|| format!("{} is not a JSON array of steps", input::name(&self.file)))?;
        let step = |step: WrittenStep| {
            let args_json = step.args.as_deref().map_or("{}", RawValue::get).into();
            Step { action: step.action, args_json, facts: None }
        };
        let steps = written.into_iter().map(step).collect();
        let context = CheckRequest { id: self.id.unwrap_or_default(), ..self.context.into() };
        let client = connect()?;
        let response = if self.no_wait {
            client.propose(steps, context).await?
        } else {
            client.propose_and_wait(steps, context, waiting).await?
        };
        print(format, &response, "")
    }
}

pub fn waiting(asked: &CheckResponse) {
    let line = Line::styled(WAITING, "waiting").then(PLAIN, format!(" on card {}", asked.card));
    remark(line.then(DIM, format!(" ({}); to answer: sayso show {}", asked.reasons.join(", "), asked.card)));
}

pub fn verdict_line(verdict: &str, reasons: &[String]) -> Line {
    let line = Line::styled(style_of(verdict).bold(), verdict);
    if reasons.is_empty() { line } else { line.then(PLAIN, format!(" ({})", reasons.join(", "))) }
}

fn print(format: Format, response: &CheckResponse, attempt: &str) -> Result<ExitCode> {
    format.print(json::checked(response, attempt), || {
        let names =
            [labelled("card", &response.card), labelled("id", &response.id), labelled("attempt", attempt)];
        let details = [
            response.message.clone(),
            labelled("Run these arguments instead:", &json::compact(&response.args_json)),
        ];
        let mut lines = vec![verdict_line(response.verdict().word(), &response.reasons)];
        lines.extend(details.iter().filter(|detail| !detail.is_empty()).map(Line::from));
        lines.push(Line::styled(DIM, joined(names, " · ")));
        lines
    })?;
    Ok(exit_for(response.verdict()))
}

#[derive(Args)]
pub struct Report {
    /// The id of the call that was allowed
    id: String,
    /// The attempt that was allowed
    #[arg(long)]
    attempt: String,
    /// succeeded; failed, if it certainly had no effect; or unknown
    #[arg(long, value_parser = |word: &str| Outcome::from_word(word).ok_or("use succeeded, failed or unknown"))]
    outcome: Outcome,
    /// What a replay of the call gets back
    #[arg(long, value_name = "TEXT")]
    result: Option<String>,
}

impl Report {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let Self { id, attempt, outcome, result } = self;
        let report = ReportRequest {
            id: id.clone(),
            attempt,
            outcome: outcome.into(),
            result: result.unwrap_or_default(),
        };
        connect()?.report(report).await?;
        format.print(object! { id: &id, outcome: outcome.word() }, || {
            [format!("Reported {id} as {}.", outcome.word())]
        })?;
        DONE
    }
}

#[derive(Args)]
pub struct EndTask {
    task: String,
    /// Whose task it is [default: the agent's keeper]
    #[arg(long, value_name = "PERSON")]
    requester: Option<String>,
}

impl EndTask {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let Self { task, requester } = self;
        connect()?
            .end_task(EndTaskRequest { task: task.clone(), requester: requester.unwrap_or_default() })
            .await?;
        format.print(object! { task: &task, ended: true }, || [format!("Ended the task {task}.")])?;
        DONE
    }
}
