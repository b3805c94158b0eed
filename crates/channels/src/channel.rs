//! One connected channel, and what all its kinds share: time limits, pauses, and stored progress.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use sayso_client::proto::{self, CardCopies, SaveProgressRequest};
use tokio::time::{sleep, timeout};

use crate::{Context, Error, Result, Service, Setting, clip};

/// With this many cards or changes owed, a channel reads no further until some are delivered.
pub const OWED_MAX: usize = 2000;
pub const READ_WAIT: proto::Duration = proto::Duration { seconds: 25, nanos: 0 };
const TRY_TIME_MAX: Duration = Duration::from_secs(30);
const CARDS_SAVED_AT_ONCE: usize = 32;
/// A listener that has run this long works.
const SETTLED: Duration = Duration::from_secs(12);
const LISTEN_PAUSE_MAX: Duration = Duration::from_secs(60);

pub struct Channel {
    pub context: Context,
    pub declared: &'static [Setting],
    pub tenant: String,
    pub public_url: String,
    /// As they were stored when it was loaded.
    pub position: u64,
    pub state: String,
}

/// A second after the first failure, and twice as long after each further one.
pub fn pause(failures: u32, most: Duration) -> Duration {
    Duration::from_secs(1 << failures.saturating_sub(1).min(20)).min(most)
}

impl Channel {
    /// One try, within a time limit. Its error is fit to be shown.
    pub async fn attempt<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let late = |_| Error::Failed(format!("no answer within {} s", TRY_TIME_MAX.as_secs()));
        timeout(TRY_TIME_MAX, self.guarded(work)).await.map_err(late)?
    }

    async fn guarded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let result = AssertUnwindSafe(work).catch_unwind().await;
        let result = result.unwrap_or_else(|_| {
            Err(Error::Refused("the channel failed; the server's log has the cause".into()))
        });
        result.map_err(|error| match error {
            Error::Limited(_) => error,
            Error::Failed(cause) => Error::Failed(self.without_secrets(cause)),
            Error::Refused(cause) => Error::Refused(self.without_secrets(cause)),
            Error::Unfit(cause) => Error::Unfit(self.without_secrets(cause)),
        })
    }

    fn without_secrets(&self, text: String) -> String {
        let secrets = self.declared.iter().filter(|setting| setting.is_secret);
        let secrets = secrets.filter_map(|setting| self.context.setting(setting.name));
        clip(&secrets.fold(text, |text, secret| text.replace(secret, "[secret]")), 400)
    }

    /// Stores copies, and with the last of them the position.
    pub async fn save(
        &self,
        mut cards: Vec<CardCopies>,
        position: u64,
        sending_problem: Option<String>,
    ) -> sayso_client::Result<()> {
        while cards.len() > CARDS_SAVED_AT_ONCE {
            let cards = cards.split_off(cards.len() - CARDS_SAVED_AT_ONCE);
            self.context.client.save_progress(SaveProgressRequest { cards, ..Default::default() }).await?;
        }
        let request =
            SaveProgressRequest { cards, position: Some(position), sending_problem, ..Default::default() };
        self.context.client.save_progress(request).await.map(drop)
    }

    /// Keeps the service listening, if it listens, and stores why it cannot.
    pub async fn listen(&self, service: &dyn Service) {
        let report = async |problem: String| {
            let request = SaveProgressRequest { listening_problem: Some(problem), ..Default::default() };
            _ = self.context.client.save_progress(request).await;
        };
        let mut failures = 0;
        loop {
            let mut listening = pin!(self.guarded(service.listen()));
            let ended = match timeout(SETTLED, &mut listening).await {
                Ok(ended) => ended,
                Err(_) => {
                    failures = 0;
                    tokio::join!(listening, report(String::new())).0
                }
            };
            let Err(error) = ended else { return };
            failures += 1;
            report(format!("cannot take answers: {error}")).await;
            let asked = if let Error::Limited(delay) = error { delay } else { Duration::ZERO };
            sleep(pause(failures, LISTEN_PAUSE_MAX).max(asked)).await;
        }
    }
}
