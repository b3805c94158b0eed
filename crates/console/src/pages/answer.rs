//! Passes answers on. A refused one shows its page again, with the cause and all that was typed.

use axum::extract::Path;
use axum::response::IntoResponse;
use maud::html;
use sayso_client::proto::{AnswerRequest, CardVersion, Decision, ReopenRequest, Scope};

use super::{card, choices, inbox};
use crate::problem::{Problem, Result};
use crate::visit::Visit;
use crate::web::done;

pub async fn one(Path(id): Path<String>, visit: Visit) -> Result {
    match answer_one(&visit, id.clone()).await {
        Ok(()) => Ok(done(&card::path(&id), "answered")),
        Err(problem) => {
            Ok((problem.status, card::render(&visit, &id, problem.notice()).await?).into_response())
        }
    }
}

async fn answer_one(visit: &Visit, card: String) -> Result<()> {
    let (fields, note) = (&visit.fields, visit.fields.get("note").trim().to_owned());
    let request = match fields.get("answer") {
        "reopen" => return Ok(visit.client.reopen(ReopenRequest { card, note }).await.map(drop)?),
        "edit" => AnswerRequest { args_json: choices::edited(fields)?, ..request("approve")? },
        answer => request(answer)?,
    };
    let cards = vec![CardVersion { card, version: fields.number("version")? }];
    Ok(visit.client.answer(AnswerRequest { cards, note, ..request }).await.map(drop)?)
}

pub async fn many(visit: Visit) -> Result {
    let problems = answer_many(&visit).await.unwrap_or_else(|problem| vec![problem]);
    let Some(first) = problems.first() else { return Ok(done("/", "answered")) };
    let notices = html! { @for problem in &problems { (problem.notice()) } };
    Ok((first.status, inbox::render(&visit, notices).await?).into_response())
}

/// The answers that were refused. The others stand.
async fn answer_many(visit: &Visit) -> Result<Vec<Problem>> {
    let seen = |chosen: &str| {
        let (card, version) = chosen.split_once('.')?;
        Some(CardVersion { card: card.into(), version: version.parse().ok()? })
    };
    let cards =
        visit.fields.all("card").map(seen).collect::<Option<Vec<_>>>().filter(|cards| !cards.is_empty());
    let cards = cards.ok_or_else(|| Problem::invalid("Choose at least one card first."))?;
    let answered =
        visit.client.answer(AnswerRequest { cards, ..request(visit.fields.get("answer"))? }).await?;
    let failures = answered.results.into_iter().filter_map(|result| result.failure);
    Ok(failures
        .map(|failure| Problem::invalid(format!("One card did not take your answer: {}", failure.message)))
        .collect())
}

/// Reads a button's value: a decision, and for an approval perhaps `.SCOPE` and `.similar`.
fn request(answer: &str) -> Result<AnswerRequest> {
    let (answer, similar) = answer.strip_suffix(".similar").map_or((answer, false), |rest| (rest, true));
    let (decision, scope) = answer.split_once('.').unwrap_or((answer, "once"));
    let known = Decision::from_word(decision).zip(Scope::from_word(scope));
    let (decision, scope) =
        known.ok_or_else(|| Problem::invalid("That is no answer. Use one of the buttons."))?;
    Ok(AnswerRequest { decision: decision.into(), scope: scope.into(), similar, ..Default::default() })
}
