//! `Backtest`, whose stream is its progress and then one report.

use tonic::Status;

use crate::client::Repeat;
use crate::proto::policy_service_client::PolicyServiceClient;
use crate::proto::{BacktestReport, BacktestRequest, MESSAGE_BYTES_MAX};
use crate::rpc::{USUAL, send};
use crate::{Client, Error, Result};

impl Client {
    /// What a change would have done to past calls. `on_progress` hears how many events are replayed, of how many.
    pub async fn backtest(
        &self,
        request: BacktestRequest,
        mut on_progress: impl FnMut(u64, u64),
    ) -> Result<BacktestReport> {
        let mut items = send!(self, PolicyServiceClient.backtest(request), Repeat::Freely, USUAL).await?;
        let node = self.node().0;
        while let Some(item) = self.hear(node, USUAL, items.message()).await? {
            on_progress(item.replayed, item.total);
            if let Some(report) = item.report {
                return Ok(report);
            }
        }
        Err(Error::Refused(Status::unavailable("the backtest ended without a report; run it again")))
    }
}
