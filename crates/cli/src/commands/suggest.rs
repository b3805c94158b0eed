//! `sayso policy suggest`, `tighten` and `scenario`: changes and tests that come from what happened.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use futures_util::TryStreamExt;
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::tightening::Remedy;
use sayso_client::proto::{
    DismissSuggestionRequest, GetScenarioRequest, Grant, ListGrantsRequest, ListSuggestionsRequest,
    ListSuggestionsResponse, ListTighteningsRequest, ListTighteningsResponse, Suggestion, Tightening,
};
use sayso_client::wording;

use super::apply::How;
use super::backtest::Since;
use super::{PAGE_MAX, connect, grant};
use crate::findings::{example_json, example_line, report_json};
use crate::json::{self, object};
use crate::output::{
    BAD, BOLD, COMMAND, DIM, DONE, Format, GOOD, Line, PLAIN, WAITING, emit_exact, emit_json,
};
use crate::text::{count, shell_word};

#[derive(Args)]
pub struct Suggest {
    /// Apply this suggestion, as any other change of the policy
    #[arg(long, value_name = "ID", conflicts_with = "dismiss", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    accept: Option<String>,
    /// Never make this suggestion again
    #[arg(long, value_name = "ID")]
    dismiss: Option<String>,
    #[command(flatten)]
    span: Since,
}

impl Suggest {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let (client, since) = (connect()?, Some(self.span.since));
        if let Some(id) = self.dismiss {
            client.dismiss_suggestion(DismissSuggestionRequest { suggestion: id.clone(), since }).await?;
            format.print(object! { id: &id, dismissed: true }, || {
                [format!("Dismissed the suggestion {id}.")]
            })?;
            return DONE;
        }
        let request = ListSuggestionsRequest { since, suggestion: self.accept.clone().unwrap_or_default() };
        let mut listed = client.list_suggestions(request).await?;
        if self.accept.is_some() {
            let accepted =
                listed.suggestions.pop().context("there is no such suggestion; list them again")?;
            let how = How { if_version: Some(listed.version), why: Some(accepted.title), ..How::default() };
            return how.apply(&client, Change::Patch(accepted.patch_json), format).await;
        }
        let unused = ListGrantsRequest { page_size: PAGE_MAX, unused: true, ..Default::default() };
        print(format, &listed, &client.grants(unused).try_collect::<Vec<_>>().await?)?;
        DONE
    }
}

fn print(format: Format, listed: &ListSuggestionsResponse, unused: &[Grant]) -> Result<()> {
    let suggestions = json::list(&listed.suggestions, |suggestion| {
        object! {
            id: &suggestion.id,
            agent: &suggestion.agent,
            title: &suggestion.title,
            patch: json::embedded(&suggestion.patch_json),
            approvals: suggestion.approvals,
            cards_saved_per_week: suggestion.backtest.as_ref().map(|report| report.cards_saved_per_week),
            evidence: json::list(&suggestion.evidence, example_json),
            backtest: suggestion.backtest.as_ref().map(report_json),
        }
    });
    let shape = object! {
        version: listed.version,
        suggestions: suggestions,
        left_out: listed.left_out,
        unused_grants: json::list(unused, grant::shape),
    };
    format.print(shape, || {
        let mut lines: Vec<Line> = listed.suggestions.iter().flat_map(suggestion_lines).collect();
        lines.push(match listed.suggestions.len() {
            0 => "No suggestions. Ten approvals in a row of one kind of card make one.".into(),
            _ => Line::from("Nothing is changed until you run ")
                .then(COMMAND, "sayso policy suggest --accept ID")
                .then(PLAIN, ". To turn one down, use --dismiss ID."),
        });
        lines.extend(
            (listed.left_out > 0).then(|| format!("{} more come after these.", listed.left_out).into()),
        );
        if !unused.is_empty() {
            lines.extend([Line::default(), Line::styled(WAITING, "Grants unused for 90 days:")]);
            lines.extend(grant::lines(unused));
        }
        lines
    })
}

fn suggestion_lines(suggestion: &Suggestion) -> Vec<Line> {
    let report = suggestion.backtest.clone().unwrap_or_default();
    let denied = report.overruled.as_ref().map_or(0, |overruled| overruled.count);
    let mut lines = vec![
        Line::styled(COMMAND, &suggestion.id).then(BOLD, format!("  {}", suggestion.title)),
        format!("  {} in a row. {}", count(suggestion.approvals, "approval"), wording::saving(&report))
            .into(),
    ];
    let warning = format!("  It would also run {} that a person denied.", count(denied, "call"));
    lines.extend((denied > 0).then(|| Line::styled(BAD, warning)));
    lines.extend(patch_lines(&suggestion.patch_json));
    lines.extend(suggestion.evidence.iter().map(|example| example_line(example, "approved by")));
    lines.push(Line::default());
    lines
}

fn patch_lines(patch_json: &str) -> Vec<Line> {
    let yaml = sayso_core::yaml::to_yaml(&serde_json::from_str(patch_json).unwrap_or_default());
    yaml.lines().map(|line| Line::styled(GOOD, format!("    {line}"))).collect()
}

#[derive(Args)]
pub struct Tighten {
    /// An event's number, as `activity` shows it, or a card
    entry: String,
    /// Make the offer with this number
    #[arg(long, value_name = "N")]
    accept: Option<usize>,
}

impl Tighten {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let client = connect()?;
        let listed = client.list_tightenings(ListTighteningsRequest { entry: self.entry.clone() }).await?;
        let Some(number) = self.accept else { return offers(format, &listed, &self.entry) };
        let accepted = listed.tightenings.get(number.wrapping_sub(1));
        match accepted.and_then(|accepted| Some((accepted.title.clone(), accepted.remedy.clone()?))) {
            Some((title, Remedy::PatchJson(patch))) => {
                let how = How { if_version: Some(listed.version), why: Some(title), ..How::default() };
                how.apply(&client, Change::Patch(patch), format).await
            }
            Some((_, Remedy::Grant(grant))) => grant::Grant::Revoke { grant }.run(format).await,
            None => anyhow::bail!("--accept: the offers are 1 to {}", listed.tightenings.len()),
        }
    }
}

/// Its patch and its grant, of which one is empty.
fn remedy(tightening: &Tightening) -> (&str, &str) {
    match &tightening.remedy {
        Some(Remedy::PatchJson(patch)) => (patch, ""),
        Some(Remedy::Grant(grant)) => ("", grant),
        None => ("", ""),
    }
}

fn offers(format: Format, listed: &ListTighteningsResponse, entry: &str) -> Result<ExitCode> {
    let numbered = || listed.tightenings.iter().zip(1_usize..);
    let shapes = numbered().map(|(tightening, number)| {
        let (patch, grant) = remedy(tightening);
        object! {
            number: number,
            kind: &tightening.kind,
            title: &tightening.title,
            patch: json::embedded(patch),
            grant: json::set(grant),
        }
    });
    let shape =
        object! { call: listed.call.as_ref().map(example_json), tightenings: shapes.collect::<Vec<_>>() };
    format.print(shape, || {
        let title = listed.call.as_ref().map_or("", |call| &call.title);
        let mut lines = vec![Line::from("To review calls like ").then(BOLD, title).then(PLAIN, ":")];
        for (tightening, number) in numbered() {
            lines.push(
                Line::styled(COMMAND, format!("{number}.")).then(PLAIN, format!(" {}", tightening.title)),
            );
            lines.extend(json::set(remedy(tightening).0).into_iter().flat_map(patch_lines));
        }
        lines.push(Line::styled(
            DIM,
            format!("To make one: sayso policy tighten {} --accept N", shell_word(entry)),
        ));
        lines
    })?;
    DONE
}

#[derive(Args)]
pub struct Scenario {
    /// An event's number, as `activity` shows it, or a card
    entry: String,
    /// The policy file that it names, from where the scenario file will be
    #[arg(long, value_name = "FILE", default_value = "policy.yaml")]
    policy: String,
}

impl Scenario {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let saved = connect()?
            .get_scenario(GetScenarioRequest { entry: self.entry, policy_file: self.policy })
            .await?;
        match format {
            Format::Json => emit_json(&object! { yaml: &saved.yaml, failure: json::set(&saved.failure) })?,
            Format::Human => emit_exact(&saved.yaml)?,
        }
        if !saved.failure.is_empty() {
            format.remark(Line::styled(
                WAITING,
                format!("It fails under the policy in force: {}", saved.failure),
            ));
        }
        DONE
    }
}
