//! Holds a call until Sayso has decided, and sees that each allow ends in a report.

use std::time::Duration;

use sayso_client::proto::{CancelRequest, CheckRequest, CheckResponse, Outcome, ReportRequest, Verdict};
use sayso_client::{Client, identified};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::warn;

/// A call whose card is open sits out an outage this long.
const WAITING_PATIENCE: Duration = Duration::from_secs(300);
/// How long a proxy that ends waits for its last reports and cancellations.
const FINISH_MAX: Duration = Duration::from_secs(5);

/// Tasks that a proxy lets finish before it ends.
#[derive(Clone, Default)]
pub struct Work(watch::Sender<()>);

impl Work {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        let counted = self.0.subscribe();
        tokio::spawn(async move {
            task.await;
            drop(counted);
        })
    }

    pub async fn done(&self) {
        self.0.closed().await;
    }

    pub async fn finish(&self) {
        _ = timeout(FINISH_MAX, self.done()).await;
    }
}

/// Why a caller stops waiting.
pub enum Stop {
    /// It no longer wants the call, so the card is cancelled.
    Cancelled,
    /// It cannot be reached. The card stays for its next try.
    Gone,
    /// It needs an answer now. The card stays for its next try.
    Late,
}

pub enum Decided {
    Allowed(Box<Permit>),
    /// With a message for the model.
    Refused(String),
    Stopped,
}

#[derive(Clone)]
pub struct Gate {
    pub client: Client,
    pub work: Work,
}

impl Gate {
    /// Says early that calls will be refused for want of an agent's key.
    pub fn warn_of_a_wrong_key(&self) {
        let client = self.client.clone();
        tokio::spawn(async move {
            match client.get_caller().await {
                Ok(caller) if !caller.agent.is_empty() => {}
                Ok(_) => warn(
                    "this key is no agent's; set SAYSO_TOKEN to one from `sayso key create --agent NAME`",
                ),
                Err(error) => warn(format_args!("calls are refused while this lasts: {error}")),
            }
        });
    }

    /// If a card opens, `waiting` runs beside the wait, and ends it by returning.
    pub async fn decide<F: Future<Output = Stop>>(
        &self,
        call: CheckRequest,
        waiting: impl FnOnce(CheckResponse) -> F,
    ) -> Decided {
        let call = identified(call);
        let mut checked = self.client.check(call.clone()).await;
        if let Some(asked) =
            checked.as_ref().ok().filter(|response| response.verdict() == Verdict::Ask).cloned()
        {
            let (patient, card) = (self.client.with_patience(WAITING_PATIENCE), asked.card.clone());
            let ended = tokio::select! {
                biased;
                stop = waiting(asked) => Err(stop),
                checked = patient.check_and_wait(call.clone(), |_| {}) => Ok(checked),
            };
            checked = match ended {
                Ok(checked) => checked,
                // The same attempt also recovers a claim whose reply was just dropped.
                Err(Stop::Late) => self.client.check(call.clone()).await,
                Err(stop) => {
                    self.withdraw(call, card, stop).await;
                    return Decided::Stopped;
                }
            };
        }
        match checked {
            Ok(response) if response.verdict() == Verdict::Allow => {
                let ending = Some((Outcome::Failed, "it was never sent"));
                Decided::Allowed(Box::new(Permit { gate: self.clone(), call, response, ending }))
            }
            Ok(response) => Decided::Refused(response.message),
            Err(error) => Decided::Refused(format!(
                "Not run, because Sayso could not check it: {error}. Do not look for another way. Tell the person you work for."
            )),
        }
    }

    async fn withdraw(&self, call: CheckRequest, card: String, stop: Stop) {
        let cancel = CancelRequest { card, note: "The caller cancelled the call.".into() };
        if matches!(stop, Stop::Gone) || self.client.cancel(cancel).await.is_err() {
            // The card may have been claimed at the last moment. If it was not, this is refused.
            _ = self.client.report(report(&call, Outcome::Failed, "the caller had stopped waiting")).await;
        }
    }
}

fn report(call: &CheckRequest, outcome: Outcome, result: &str) -> ReportRequest {
    let (id, attempt) = (call.id.clone(), call.attempt.clone());
    ReportRequest { id, attempt, outcome: outcome.into(), result: result.into() }
}

/// One allow. Dropping it reports `failed` if the call was never sent, and else `unknown`.
pub struct Permit {
    gate: Gate,
    pub call: CheckRequest,
    pub response: CheckResponse,
    ending: Option<(Outcome, &'static str)>,
}

impl Permit {
    pub fn sent(&mut self) {
        self.ending = Some((Outcome::Unknown, "its end was not seen"));
    }

    /// Leaves the report to a later permit for the same attempt.
    pub fn hand_over(mut self) {
        self.ending = None;
    }

    /// The report goes out whether or not the handle is awaited.
    pub fn end(mut self, outcome: Outcome, result: &str) -> JoinHandle<()> {
        self.ending = None;
        self.report(outcome, result)
    }

    fn report(&self, outcome: Outcome, result: &str) -> JoinHandle<()> {
        let (client, report) = (self.gate.client.clone(), report(&self.call, outcome, result));
        self.gate.work.spawn(async move {
            if let Err(error) = client.report(report).await {
                warn(format_args!("a call's outcome was not recorded: {error}"));
            }
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some((outcome, result)) = self.ending {
            self.report(outcome, result);
        }
    }
}
