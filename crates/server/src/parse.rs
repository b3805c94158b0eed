//! Reads requests into the core's types. An unset or unknown value is never given a meaning that allows.

use std::time::Duration;

use sayso_core::call::{Attempt, Call, Context, Given};
use sayso_core::time::Time;
use sayso_core::{Error, Limits, Name, Rejection, Result};
use sayso_proto as proto;

const WAIT_MAX: Duration = Duration::from_secs(5 * 60);
const PAGE_DEFAULT: usize = 100;
const PAGE_MAX: usize = 1000;

/// A check as the core takes it.
pub struct Check {
    pub attempt: Attempt,
    pub call: Call,
    pub context: Context,
}

pub fn check(request: &proto::CheckRequest, limits: &Limits) -> Result<Check> {
    Ok(Check { attempt: attempt(request), call: call(request, limits)?, context: context(request)? })
}

pub fn attempt(request: &proto::CheckRequest) -> Attempt {
    Attempt { id: Name::from(&request.id), attempt: Name::from(&request.attempt) }
}

pub fn call(request: &proto::CheckRequest, limits: &Limits) -> Result<Call> {
    Call::parse(&request.action, &request.args_json, given(request.facts.as_ref()), limits)
}

pub fn given(facts: Option<&proto::Facts>) -> Given {
    let text = |text: &String| (!text.is_empty()).then(|| text.clone());
    let given = |facts: &proto::Facts| Given {
        amount: text(&facts.amount),
        currency: text(&facts.currency),
        to: facts.to.clone(),
    };
    facts.map(given).unwrap_or_default()
}

pub fn context(request: &proto::CheckRequest) -> Result<Context> {
    let origin = name(&request.origin).map(|origin| origin.parse()).transpose();
    Ok(Context {
        requester: name(&request.requester),
        origin: origin.map_err(|_| invalid("origin: expected direct, phone, routine, webhook or other"))?,
        task: name(&request.task),
        thread: request.thread.clone(),
        routine: name(&request.routine),
        instructions: name(&request.instructions),
        cwd: name(&request.cwd),
        home: name(&request.home),
        project: name(&request.project),
        channel: name(&request.channel),
        unattended: request.unattended,
        editable: request.editable,
        batch: name(&request.batch),
        why: name(&request.why),
        priority: request.priority,
        expires_in: duration(request.expires_in, "expires_in")?,
        metadata: request.metadata.clone().into_iter().collect(),
        definition: name(&request.definition),
    })
}

/// An empty text is one that was not given.
pub fn name(text: &str) -> Option<Name> {
    (!text.is_empty()).then(|| text.into())
}

pub fn duration(duration: Option<proto::Duration>, field: &str) -> Result<Option<Duration>> {
    duration
        .map(Duration::try_from)
        .transpose()
        .map_err(|_| invalid(format!("{field}: a duration cannot be negative")))
}

pub fn wait(wait: Option<proto::Duration>) -> Duration {
    wait.and_then(|wait| wait.try_into().ok()).map_or(Duration::ZERO, |wait: Duration| wait.min(WAIT_MAX))
}

pub fn time(timestamp: proto::Timestamp) -> Time {
    Time(timestamp.seconds.saturating_mul(1000).saturating_add((timestamp.nanos / 1_000_000).into()))
}

/// The core's value for one of the API's enums, which share their words. `word` is `unspecified` for
/// a value that is unset or unknown.
pub fn word<T: std::str::FromStr>(word: &str, field: &str) -> Result<T> {
    word.parse().map_err(|_| invalid(format!("{field}: it is unset, or not a value that this server knows")))
}

pub fn page_size(size: u32) -> usize {
    if size == 0 { PAGE_DEFAULT } else { PAGE_MAX.min(size as usize) }
}

pub fn page_token<T: std::str::FromStr>(token: &str) -> Result<Option<T>> {
    name(token)
        .map(|token| token.parse())
        .transpose()
        .map_err(|_| invalid("page_token: give the one that the last page had"))
}

/// Refuses a request with no items, or with more than a plan may have steps.
pub fn items(count: usize, what: &str, limits: &Limits) -> Result<()> {
    match count {
        0 => Err(invalid(format!("name at least one of the {what}"))),
        _ if count > limits.steps => {
            Err(Rejection::Limit.because(format!("past the limit of {} {what} in a request", limits.steps)))
        }
        _ => Ok(()),
    }
}

/// The value in `slot`, which is worked out once however often a command runs.
pub fn once<T>(slot: &mut Option<T>, work_out: impl FnOnce() -> Result<T>) -> Result<&T> {
    match slot {
        Some(value) => Ok(value),
        None => Ok(slot.insert(work_out()?)),
    }
}

pub fn invalid(message: impl Into<String>) -> Error {
    Rejection::Invalid.because(message)
}
