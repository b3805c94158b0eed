//! Answering cards: `approve`, `deny`, `revise`, `cancel` and `reopen`.
//!
//! Each card is answered alone. If any answer is refused, the others stand and the exit code is 1.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use sayso_client::proto::{
    AnswerRequest, AnswerResult, CancelRequest, CardState, CardVersion, Decision, Failure, ReopenRequest,
    Scope,
};
use sayso_client::{Client, Error};

use super::connect;
use crate::input;
use crate::json::{self, object};
use crate::output::{Format, Line, PLAIN, error_line, style_of};
use crate::text::labelled;

/// How many cards one request may name.
const CARDS_MAX: usize = 1000;

#[derive(Args)]
pub struct Answer {
    #[arg(required = true, value_name = "CARD")]
    cards: Vec<String>,
    /// For the agent and the log
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// The version that you read; without it, an approval is for the first
    #[arg(long, value_name = "N")]
    version: Option<u32>,
}

#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    answer: Answer,
    /// How far it reaches: once, task, routine or always
    #[arg(long, default_value = "once", value_parser = |word: &str| Scope::from_word(word).ok_or("use once, task, routine or always"))]
    scope: Scope,
    /// Widen the grant for a command to its program and subcommand
    #[arg(long)]
    similar: bool,
    /// Approve these arguments instead: one JSON object, @FILE, or - for standard input
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
}

#[derive(Args)]
pub struct Reopen {
    #[arg(required = true, value_name = "CARD")]
    cards: Vec<String>,
    /// For the agent and the log
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Approve {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let edit = self.args.as_deref().map(input::arguments).transpose()?;
        // On the wire an empty edit is no edit, and would approve the call as it stands.
        anyhow::ensure!(
            edit.as_deref() != Some(""),
            "--args is empty; give one JSON object, or leave it out"
        );
        let approval = AnswerRequest {
            decision: Decision::Approve.into(),
            scope: self.scope.into(),
            similar: self.similar,
            args_json: edit.unwrap_or_default(),
            ..Default::default()
        };
        print(format, self.answer.send(&connect()?, approval).await?)
    }
}

impl Answer {
    pub async fn run(self, decision: Decision, format: Format) -> Result<ExitCode> {
        let client = connect()?;
        let results = if decision == Decision::Cancel && !client.get_caller().await?.agent.is_empty() {
            self.withdraw(&client).await?
        } else {
            self.send(&client, AnswerRequest { decision: decision.into(), ..Default::default() }).await?
        };
        print(format, results)
    }

    async fn send(self, client: &Client, answer: AnswerRequest) -> Result<Vec<AnswerResult>> {
        let (note, version) = (self.note.unwrap_or_default(), self.version.unwrap_or(0));
        let mut results = Vec::new();
        for cards in self.cards.chunks(CARDS_MAX) {
            let named = cards.iter().map(|card| CardVersion { card: card.clone(), version }).collect();
            match client.answer(AnswerRequest { cards: named, note: note.clone(), ..answer.clone() }).await {
                Ok(response) => results.extend(response.results),
                Err(error) if results.is_empty() => return Err(error.into()),
                Err(error) => results.extend(cards.iter().map(|card| refused(card, &error))),
            }
        }
        Ok(results)
    }

    /// An agent cancels its own cards through the gate.
    async fn withdraw(self, client: &Client) -> Result<Vec<AnswerResult>> {
        one_by_one(&self.cards, async |card| {
            client
                .cancel(CancelRequest { card: card.into(), note: self.note.clone().unwrap_or_default() })
                .await?;
            Ok(AnswerResult { card: card.into(), state: CardState::Cancelled.into(), ..Default::default() })
        })
        .await
    }
}

impl Reopen {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let client = connect()?;
        let reopen = async |card: &str| {
            let request = ReopenRequest { card: card.into(), note: self.note.clone().unwrap_or_default() };
            client.reopen(request).await?.result.ok_or(Error::Unknown("no result"))
        };
        print(format, one_by_one(&self.cards, reopen).await?)
    }
}

/// As `Answer` does it: with one card a refusal is the error, and with several it is that card's result.
async fn one_by_one(
    cards: &[String],
    answer: impl AsyncFn(&str) -> Result<AnswerResult, Error>,
) -> Result<Vec<AnswerResult>> {
    let mut results = Vec::new();
    for card in cards {
        results.push(match answer(card).await {
            Err(error) if cards.len() > 1 => refused(card, &error),
            result => result?,
        });
    }
    Ok(results)
}

fn refused(card: &str, error: &Error) -> AnswerResult {
    let failure = Failure {
        code: error.code().into(),
        reason: error.reason().unwrap_or_default(),
        message: error.to_string(),
    };
    AnswerResult { card: card.into(), failure: Some(failure), ..Default::default() }
}

fn print(format: Format, results: Vec<AnswerResult>) -> Result<ExitCode> {
    let shapes = json::list(&results, |result| {
        object! {
            card: &result.card,
            state: result.failure.is_none().then(|| result.state().word()),
            version: (result.version > 0).then_some(result.version),
            approvers: &result.approvers,
            error: result.failure.as_ref().map(|failure| object! { message: &failure.message, reason: failure.reason.to_lowercase() }),
        }
    });
    format.print(shapes, || results.iter().filter(|result| result.failure.is_none()).map(line))?;
    let mut exit = ExitCode::SUCCESS;
    for (card, failure) in results.iter().filter_map(|result| Some((&result.card, result.failure.as_ref()?)))
    {
        format.remark(error_line(&format!("{card}: {}", failure.message), &failure.reason.to_lowercase()));
        exit = ExitCode::FAILURE;
    }
    Ok(exit)
}

fn line(result: &AnswerResult) -> Line {
    let state = result.state().word();
    let version = if result.version > 1 { format!(" (version {})", result.version) } else { String::new() };
    let waiting = labelled("; it can be approved by", &result.approvers.join(", "));
    Line::from(format!("{}{version}: ", result.card)).then(style_of(state), state).then(PLAIN, waiting)
}
