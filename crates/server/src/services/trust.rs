//! The part of `PolicyService` that replays the log: backtests, suggestions and observations.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use prost::Message;
use sayso_core::Rejection;
use sayso_core::tenant::{Change, History};
use sayso_core::time::DAY;
use sayso_core::trust::{
    Backtest, Example, Findings, Judged, Observations, Report, Span, Streaks, Suggestion,
};
use sayso_proto as proto;
use sayso_proto::backtest_request::Change as Requested;

use super::policy::POLICY_WORK_BYTES;
use super::{Streamed, streamed};
use crate::parse::{self, invalid};
use crate::render::{self, text, texts};
use crate::replay::Replayer;
use crate::session::Session;
use crate::status::{Result, rejected};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);
/// Each is a replay of its own.
const SUGGESTIONS_MAX: usize = 20;

fn span(since: Option<proto::Duration>) -> sayso_core::Result<Duration> {
    Ok(parse::duration(since, "since")?.unwrap_or(30 * DAY))
}

async fn history(replayer: &Replayer, since: Option<proto::Duration>) -> Result<Arc<History>> {
    replayer.session.go_on(0, move |tenant, caller| tenant.history(caller, span(since)?, None)).await
}

pub async fn backtest(
    session: Session,
    request: proto::BacktestRequest,
) -> Result<Streamed<proto::BacktestResponse>> {
    let (replayer, bytes) =
        (Replayer::begin(session.clone()).await?, request.encoded_len().max(POLICY_WORK_BYTES));
    let change = request.change.map(|change| match change {
        Requested::Patch(text) => Change::Patch(text),
        Requested::File(text) => Change::File(text),
        Requested::Replacement(text) => Change::Replacement(text),
    });
    let beginning = session.run(bytes, move |tenant, caller| {
        let policy =
            tenant.changed(caller, change.as_ref().ok_or_else(|| invalid("give a patch or a file"))?)?;
        Ok((tenant.history(caller, span(request.since)?, Some(&policy))?, policy))
    });
    let (history, policy) = beginning.await?;
    Ok(streamed(session, async move |outlet| {
        let mut replaying = Box::pin(replayer.replay(&history, |history| Ok(Backtest::new(history, policy))));
        loop {
            let done = tokio::time::timeout(PROGRESS_EVERY, &mut replaying).await.ok().transpose()?;
            let report = done.map(|done| report(&done.report, &history));
            let (progress, is_last) = (&replayer.progress, report.is_some());
            let (replayed, total) = (progress.replayed.load(Relaxed), progress.total.load(Relaxed));
            outlet.send(proto::BacktestResponse { replayed, total, report }).await?;
            if is_last {
                return Ok(());
            }
        }
    }))
}

/// Not yet backtested.
async fn candidates(replayer: &Arc<Replayer>, history: &Arc<History>) -> Result<Vec<Suggestion>> {
    let streaks = replayer.replay(history, |history| Ok(Streaks::new(history))).await?;
    replayer.apart(move |_| Ok(streaks.suggestions())).await
}

pub async fn list_suggestions(
    session: Session,
    request: proto::ListSuggestionsRequest,
) -> Result<proto::ListSuggestionsResponse> {
    let replayer = Replayer::begin(session).await?;
    let history = history(&replayer, request.since).await?;
    let mut candidates = candidates(&replayer, &history).await?;
    candidates.retain(|candidate| request.suggestion.is_empty() || candidate.id == request.suggestion);
    let (left_out, mut suggestions) = (candidates.len().saturating_sub(SUGGESTIONS_MAX) as u64, Vec::new());
    for candidate in candidates.into_iter().take(SUGGESTIONS_MAX) {
        let (accepted, in_force) = (candidate.clone(), history.clone());
        // A policy that is at its limits takes no more.
        let Some(policy) = replayer.apart(move |_| Ok(in_force.accepting(&accepted).ok())).await? else {
            continue;
        };
        let tested = replayer.replay(&history, |history| Ok(Backtest::new(history, policy))).await?.report;
        if tested.cards_saved() > 0 {
            suggestions.push((tested.cards_saved(), suggestion(candidate, report(&tested, &history))));
        }
    }
    suggestions.sort_by_key(|(saved, _)| -saved);
    let suggestions = suggestions.into_iter().map(|(_, suggestion)| suggestion).collect();
    Ok(proto::ListSuggestionsResponse { suggestions, version: history.version, left_out })
}

pub async fn dismiss_suggestion(
    session: Session,
    proto::DismissSuggestionRequest { suggestion: id, since }: proto::DismissSuggestionRequest,
) -> Result<proto::DismissSuggestionResponse> {
    let replayer = Replayer::begin(session.clone()).await?;
    let history = history(&replayer, since).await?;
    if !history.is_dismissed(&id) {
        let found = candidates(&replayer, &history).await?.into_iter().find(|candidate| candidate.id == id);
        let found = found
            .ok_or_else(|| rejected(Rejection::NotFound, "there is no such suggestion; list them again"))?;
        session.go_on(0, move |tenant, caller| tenant.dismiss(caller, &found)).await?;
    }
    Ok(proto::DismissSuggestionResponse {})
}

pub async fn get_observations(
    session: Session,
    request: proto::GetObservationsRequest,
) -> Result<proto::GetObservationsResponse> {
    let replayer = Replayer::begin(session).await?;
    let (history, agent) = (history(&replayer, request.since).await?, parse::name(&request.agent));
    if agent.as_ref().is_some_and(|agent| !history.policy.agents.contains_key(agent)) {
        return Err(rejected(Rejection::NotFound, "the policy has no agent with that name"));
    }
    let seen = replayer.replay(&history, |history| Ok(Observations::new(history, agent))).await?;
    Ok(proto::GetObservationsResponse {
        since: Some(render::time(seen.span.since)),
        would_ask: findings(&seen.would_ask, &seen.span),
        cards_per_week: seen.span.weekly(seen.would_ask.count as i64),
    })
}

fn suggestion(suggestion: Suggestion, backtest: proto::BacktestReport) -> proto::Suggestion {
    proto::Suggestion {
        id: suggestion.id.into(),
        agent: suggestion.agent.into(),
        title: suggestion.title,
        patch_json: suggestion.patch.to_string(),
        approvals: suggestion.approvals as u64,
        evidence: suggestion.evidence.iter().map(example).collect(),
        backtest: Some(backtest),
    }
}

fn report(report: &Report, history: &History) -> proto::BacktestReport {
    let span = &report.span;
    proto::BacktestReport {
        version: history.version,
        since: Some(render::time(span.since)),
        calls: report.calls,
        cards_before: report.cards_before,
        cards_after: report.cards_after,
        cards_saved_per_week: span.weekly(report.cards_saved()),
        loosens: report.loosens,
        overruled: findings(&report.overruled, span),
        newly_allowed: findings(&report.newly_allowed, span),
        newly_asked: findings(&report.newly_asked, span),
        newly_denied: findings(&report.newly_denied, span),
        differently_routed: findings(&report.differently_routed, span),
        unknown: findings(&report.unknown, span),
    }
}

fn findings(findings: &Findings, span: &Span) -> Option<proto::Findings> {
    let groups = findings.groups().into_iter().map(|group| proto::CallGroup {
        agent: group.agent.to_string(),
        action: group.action.to_string(),
        before: Some(judged(&group.before)),
        after: Some(judged(&group.after)),
        count: group.count,
        per_week: span.weekly(group.count as i64),
        examples: group.examples.iter().map(example).collect(),
    });
    Some(proto::Findings { count: findings.count, groups: groups.collect() })
}

fn judged(judged: &Judged) -> proto::Judged {
    proto::Judged {
        verdict: render::verdict(judged.verdict),
        reasons: texts(&judged.reasons),
        rules: texts(&judged.rules),
        error: text(judged.error.as_ref()),
        seats: judged.seats.clone(),
        approvers: texts(&judged.approvers),
    }
}

pub fn example(example: &Example) -> proto::Example {
    proto::Example {
        seq: example.seq,
        time: Some(render::time(example.at)),
        card: text(example.card),
        title: example.title.clone(),
        people: texts(&example.people),
    }
}
