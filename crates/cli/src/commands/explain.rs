//! `sayso explain`: how a call would be judged, or what each action would get. It changes nothing.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use sayso_client::proto::{CheckRequest, ExplainRequest, ExplainResponse, Explanation, Part};
use serde::Serialize;

use super::call::verdict_line;
use super::connect;
use super::context::WholeContext;
use crate::json::{self, object};
use crate::output::{DIM, DONE, Format, Line, PLAIN, table};
use crate::text::{joined, labelled};
use crate::{card, input};

const RUNGS: [&str; 6] = ["blocks", "always-gates", "tightenings", "loosenings", "tool settings", "level"];

#[derive(Args)]
pub struct Explain {
    /// Such as mail.send; without it, every declared action
    action: Option<String>,
    /// Whose call it is [default: the key's own agent]
    #[arg(long)]
    agent: Option<String>,
    /// One JSON object, @FILE, or - for standard input
    #[arg(long, value_name = "JSON", default_value = "{}", requires = "action")]
    args: String,
    #[command(flatten)]
    context: WholeContext,
}

impl Explain {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let action = self.action.unwrap_or_default();
        let is_list = action.is_empty();
        let call = CheckRequest { action, args_json: input::arguments(&self.args)?, ..self.context.into() };
        let response = connect()?
            .explain(ExplainRequest { call: Some(call), agent: self.agent.unwrap_or_default() })
            .await?;
        let ExplainResponse { explanations, level, origin, policy_version } = &response;
        let basis = Line::styled(
            DIM,
            format!("level {level} in force · origin {origin} · policy version {policy_version}"),
        );
        if is_list {
            let shapes = json::list(explanations, |explanation| shape(explanation, &response));
            format.print(shapes, || actions(explanations).into_iter().chain([basis]))?;
        } else {
            let explanation = explanations.first().context("the server sent no explanation")?;
            format.print(shape(explanation, &response), || one(explanation).into_iter().chain([basis]))?;
        }
        DONE
    }
}

fn shape<'a>(explanation: &'a Explanation, response: &'a ExplainResponse) -> impl Serialize + 'a {
    object! {
        action: &explanation.action,
        verdict: explanation.verdict().word(),
        reasons: &explanation.reasons,
        parts: json::list(&explanation.parts, json::part),
        amount: json::set(&explanation.amount),
        count: explanation.count,
        routes: json::list(&explanation.routes, json::route),
        approvers: &explanation.approvers,
        depends_on: &explanation.depends_on,
        remarks: &explanation.remarks,
        level: &response.level,
        origin: &response.origin,
        policy_version: response.policy_version,
    }
}

fn one(explanation: &Explanation) -> Vec<Line> {
    let count =
        explanation.count.filter(|count| *count > 1).map(|count| count.to_string()).unwrap_or_default();
    let facts = [explanation.action.clone(), explanation.amount.clone(), labelled("count", &count)];
    let verdict = verdict_line(explanation.verdict().word(), &explanation.reasons);
    let mut lines = vec![verdict.then(PLAIN, format!(" {}", joined(facts, " · ")))];
    let heading = ["VERDICT", "REASONS", "RUNG", "DECIDED BY", "ACTION", "EFFECT", "PART"];
    lines.extend(table(heading, explanation.parts.iter().map(part)));
    lines.extend(explanation.remarks.iter().cloned().map(Line::from));
    lines.extend(explanation.routes.iter().map(|route| Line::from(format!("Needs {}", card::route(route)))));
    if !explanation.approvers.is_empty() {
        lines.push(format!("Would ask {}", explanation.approvers.join(", ")).into());
    }
    lines
}

fn part(part: &Part) -> [String; 7] {
    let rung = (part.rung as usize).checked_sub(1).and_then(|index| RUNGS.get(index));
    [
        part.verdict().word().into(),
        part.reasons.join(", "),
        rung.map(|name| format!("{} {name}", part.rung)).unwrap_or_default(),
        joined([labelled("rule", &part.rules.join(", ")), labelled("grant", &part.grant)], ", "),
        part.action.clone(),
        part.effect.clone(),
        card::target(part),
    ]
}

fn actions(explanations: &[Explanation]) -> Vec<Line> {
    let row = |explanation: &Explanation| {
        let Explanation { action, reasons, approvers, depends_on, .. } = explanation;
        [
            action.clone(),
            explanation.verdict().word().into(),
            reasons.join(", "),
            approvers.join(", "),
            depends_on.join(", "),
        ]
    };
    table(["ACTION", "VERDICT", "REASONS", "WOULD ASK", "DEPENDS ON RULES"], explanations.iter().map(row))
}
