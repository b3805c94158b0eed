//! What an agent does around an action: check, wait, run, report.
//!
//! A call has its `id` and `attempt` before the first try and keeps them, so a lost reply costs nothing.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::client::Repeat::Freely;
use crate::proto::check_result::Result::Response;
use crate::proto::gate_service_client::GateServiceClient as Gate;
use crate::proto::{
    self, CheckManyRequest, CheckRequest, CheckResponse, CheckResult, MESSAGE_BYTES_MAX, Outcome,
    ProposeRequest, ReportRequest, Step, Verdict,
};
use crate::rpc::{USUAL, send};
use crate::{Client, Error, Result};

/// How long each check of a waiting call asks the server to hold it.
const WAIT: proto::Duration = proto::Duration { seconds: 120, nanos: 0 };
/// A call whose card is open sits out an outage this long, such as a restart.
const WAITING_PATIENCE: Duration = Duration::from_secs(300);
/// After this many rounds the next ones are spaced, in case the server is not holding them.
const ROUNDS_UNSPACED: usize = 3;
const ROUND_MIN: Duration = Duration::from_millis(200);

/// What came of [`Client::guard`].
#[derive(Debug)]
#[must_use]
pub enum Guarded<T> {
    /// The action did not run. The response's `message` is for the model.
    Denied(CheckResponse),
    /// The action ran, whether or not its outcome could be `reported`.
    Ran { value: T, response: CheckResponse, reported: Result<()> },
}

/// What an action gives back: a value for its caller, and the outcome and result for the report.
#[derive(Debug)]
pub struct Ran<T> {
    pub value: T,
    pub outcome: Outcome,
    pub result: String,
}

/// An error is `unknown`, since only the action can be certain that it had no effect.
impl<T, E> From<Result<T, E>> for Ran<Result<T, E>> {
    fn from(value: Result<T, E>) -> Self {
        let outcome = if value.is_ok() { Outcome::Succeeded } else { Outcome::Unknown };
        Self { value, outcome, result: String::new() }
    }
}

/// The call with a random `id` and `attempt` wherever it had none. Keep it to repeat or report the call.
pub fn identified(mut call: CheckRequest) -> CheckRequest {
    for name in [&mut call.id, &mut call.attempt] {
        if name.is_empty() {
            *name = random_id();
        }
    }
    call
}

pub(crate) fn random_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

pub(crate) fn known(verdict: Verdict) -> Result<()> {
    match verdict {
        Verdict::Allow | Verdict::Deny | Verdict::Ask => Ok(()),
        Verdict::Unspecified => Err(Error::Unknown("a verdict that this client does not know")),
    }
}

fn limit(call: &CheckRequest) -> Duration {
    USUAL.saturating_add(call.wait.and_then(|wait| wait.try_into().ok()).unwrap_or_default())
}

impl Client {
    /// Checks a call once. The verdict is allow, deny or ask.
    pub async fn check(&self, call: CheckRequest) -> Result<CheckResponse> {
        let limit = limit(&call);
        let response = send!(self, Gate.check(identified(call)), Freely, limit).await?;
        known(response.verdict())?;
        Ok(response)
    }

    /// Checks independent calls, with a result for each in order.
    pub async fn check_many(&self, calls: Vec<CheckRequest>) -> Result<Vec<CheckResult>> {
        let count = calls.len();
        let request = CheckManyRequest { calls: calls.into_iter().map(identified).collect() };
        let results = send!(self, Gate.check_many(request), Freely, USUAL).await?.results;
        if results.len() != count {
            return Err(Error::Unknown("another number of results than there were calls"));
        }
        for result in &results {
            if let Response(response) = result.result.as_ref().ok_or(Error::Unknown("an empty result"))? {
                known(response.verdict())?;
            }
        }
        Ok(results)
    }

    /// Checks a call until the verdict is allow or deny. `on_ask` hears of the card, if one opens.
    pub async fn check_and_wait(
        &self,
        call: CheckRequest,
        on_ask: impl FnOnce(&CheckResponse),
    ) -> Result<CheckResponse> {
        let call = identified(call);
        let check = |client: Self, wait| {
            let call = CheckRequest { wait, ..call.clone() };
            async move { client.check(call).await }
        };
        self.until_decided(check, on_ask).await
    }

    /// Judges a plan once. It runs nothing: after an allow, check each step in the same context.
    pub async fn propose(&self, steps: Vec<Step>, context: CheckRequest) -> Result<CheckResponse> {
        let limit = limit(&context);
        let request = ProposeRequest { steps, context: Some(identified(context)) };
        let response = send!(self, Gate.propose(request), Freely, limit).await?.response.unwrap_or_default();
        known(response.verdict())?;
        Ok(response)
    }

    /// Proposes a plan until the verdict is allow or deny. `on_ask` hears of the card, if one opens.
    pub async fn propose_and_wait(
        &self,
        steps: Vec<Step>,
        context: CheckRequest,
        on_ask: impl FnOnce(&CheckResponse),
    ) -> Result<CheckResponse> {
        let context = identified(context);
        let propose = |client: Self, wait| {
            let (steps, context) = (steps.clone(), CheckRequest { wait, ..context.clone() });
            async move { client.propose(steps, context).await }
        };
        self.until_decided(propose, on_ask).await
    }

    /// Checks a call, waits for its card, runs `action` only on an allow, and reports how it ended.
    ///
    /// `action` gets the arguments to run, which an approver may have edited. On an error it has not run.
    pub async fn guard<T>(
        &self,
        call: CheckRequest,
        on_ask: impl FnOnce(&CheckResponse),
        action: impl AsyncFnOnce(String) -> Ran<T>,
    ) -> Result<Guarded<T>> {
        let call = identified(call);
        let response = self.check_and_wait(call.clone(), on_ask).await?;
        if response.verdict() != Verdict::Allow {
            return Ok(Guarded::Denied(response));
        }
        let args = if response.args_json.is_empty() { call.args_json } else { response.args_json.clone() };
        let Ran { value, outcome, result } = action(args).await;
        let report = ReportRequest { id: call.id, attempt: call.attempt, outcome: outcome.into(), result };
        let reported = self.report(report).await.map(drop);
        Ok(Guarded::Ran { value, response, reported })
    }

    async fn until_decided<F: Future<Output = Result<CheckResponse>>>(
        &self,
        ask: impl Fn(Self, Option<proto::Duration>) -> F,
        on_ask: impl FnOnce(&CheckResponse),
    ) -> Result<CheckResponse> {
        let mut response = ask(self.clone(), None).await?;
        if response.verdict() == Verdict::Ask {
            on_ask(&response);
        }
        let mut rounds = 0;
        while response.verdict() == Verdict::Ask {
            let started = Instant::now();
            response = ask(self.with_patience(self.patience().max(WAITING_PATIENCE)), Some(WAIT)).await?;
            rounds += 1;
            if rounds > ROUNDS_UNSPACED && response.verdict() == Verdict::Ask {
                sleep_until(started + ROUND_MIN).await;
            }
        }
        Ok(response)
    }
}
