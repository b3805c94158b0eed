//! Edits the whole policy as YAML: a mistake is shown at its line, and the diff and its backtest before it is applied.
//!
//! Only what was edited is applied, as a patch. So others' changes stay, and the next `sayso apply`
//! is still read against the last file from there.

use std::time::Duration;

use axum::response::{IntoResponse, Response};
use maud::{Html, html};
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::{ApplyRequest, ApplyResponse, BacktestRequest, Verdict, backtest_request};
use sayso_core::policy::{normalise, patch_between};
use sayso_core::yaml::{Source, to_yaml};

use super::change;
use super::policy::frame;
use crate::layout::panel;
use crate::problem::{Problem, Result};
use crate::show::lines;
use crate::visit::Visit;
use crate::{diff, findings};

const PATH: &str = "/policy/edit";
const BACKTEST_PATIENCE: Duration = Duration::from_secs(20);

pub async fn page(visit: Visit) -> Result {
    let (policy, version) = visit.policy(0).await?;
    Ok(render(&visit, &to_yaml(&policy), (version, version), Html::default()))
}

pub async fn submit(visit: Visit) -> Result {
    let (text, base) = (visit.fields.get("text"), visit.fields.number("base")?);
    let attempt = async {
        let patch = patch(&visit, text, base).await?;
        if visit.fields.get("step") == "apply" {
            return change::apply(&visit, Change::Patch(patch), visit.fields.number("version")?, "/policy")
                .await;
        }
        let tried = try_out(&visit, Change::Patch(patch.clone())).await?;
        Ok(render(&visit, text, (base, tried.version), preview(&visit, &tried, patch).await))
    };
    let problem = match attempt.await {
        Ok(response) => return Ok(response),
        Err(problem) => problem,
    };
    let above = html! { (problem.notice()) @if let Some(line) = problem.line { (excerpt(text, line)) } };
    Ok((problem.status, render(&visit, text, (base, visit.policy(0).await?.1), above)).into_response())
}

async fn try_out(visit: &Visit, change: Change) -> Result<ApplyResponse> {
    Ok(visit
        .client
        .apply(ApplyRequest { change: Some(change), validate_only: true, ..Default::default() })
        .await?)
}

/// What `text` changes of the version `base`. The server reads it whole first, so that a mistake has its line.
async fn patch(visit: &Visit, text: &str, base: u64) -> Result<String> {
    try_out(visit, Change::Replacement(text.into())).await?;
    let edited = Source::parse(text).map_err(|problem| Problem::invalid(problem.to_string()))?.value;
    Ok(patch_between(&visit.policy(base).await?.0, &normalise(edited)).to_string())
}

/// A backtest that fails or takes long does not keep a change from being made.
async fn backtest(visit: &Visit, patch: String) -> Html {
    let request = BacktestRequest { change: Some(backtest_request::Change::Patch(patch)), since: None };
    match tokio::time::timeout(BACKTEST_PATIENCE, visit.client.backtest(request, |_, _| ())).await {
        Ok(Ok(report)) => findings::report(&report),
        Ok(Err(error)) => Problem::from(error).notice(),
        Err(_) => html! {
            p.notice.warn { "The history is too long to replay here. Run " code { "sayso policy backtest" } "." }
        },
    }
}

async fn preview(visit: &Visit, tried: &ApplyResponse, patch: String) -> Html {
    if tried.differences.is_empty() {
        return html! { p.notice.plain role="status" { "This changes nothing." } };
    }
    let version = tried.version.to_string();
    let hidden = [
        ("step", "apply"),
        ("version", &version),
        ("base", visit.fields.get("base")),
        ("text", visit.fields.get("text")),
    ];
    let form = html! {
        @if tried.differences.iter().any(|difference| difference.after_json.contains(r#""unlimited""#)) {
            (change::confirmation())
        }
        p {
            button.primary {
                @if tried.verdict() == Verdict::Allow { "Apply these changes" } @else { "Ask for approval" }
            }
        }
    };
    let backtest = backtest(visit, patch).await;
    html! {
        (panel("What would change", diff::of_policy(&tried.differences)))
        (panel("What it would have done in the last 30 days", html! { (backtest) (visit.control(PATH, &hidden, form)) }))
    }
}

fn excerpt(text: &str, line: usize) -> Html {
    let near = text.lines().zip(1..).filter(|(_, number)| line.abs_diff(*number) <= 2);
    html! {
        div.excerpt data-line=(line) {
            @for (row, number) in near { p.wrong[number == line] { small { (number) } (lines(row)) } }
        }
    }
}

fn render(visit: &Visit, text: &str, (base, version): (u64, u64), above: Html) -> Response {
    let form = html! {
        label {
            "The whole policy, as YAML" textarea #source .code name="text" rows="26" wrap="off" spellcheck="false" {
                "\n" (text)
            }
        }
        p { button { "Review changes" } }
    };
    let body = html! {
        (above)
        div.panel {
            @if visit.has_controls() { (visit.form(PATH, &[("base", &base.to_string())], form)) }
            @else { pre { (lines(text)) } }
        }
    };
    frame(visit, PATH, version, body)
}
