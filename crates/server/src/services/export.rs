//! `Export`: the log as JSON Lines, read and sent a page at a time.

use std::time::Duration;

use sayso_audit::{Exporter, Needs};
use sayso_core::event::{Kind, Term};
use sayso_proto::{ExportRequest, ExportResponse};

use super::audit::checkpoint;
use super::position::Positions;
use super::{Outlet, Streamed, streamed};
use crate::session::Session;
use crate::status::{Result, internal};

/// How often a followed log is looked at while it has nothing new.
const POLL: Duration = Duration::from_millis(200);

pub async fn start(
    session: Session,
    ExportRequest { after, follow }: ExportRequest,
) -> Result<Streamed<ExportResponse>> {
    let positions = session.run(0, |tenant, _| Ok(Positions::of(tenant))).await?;
    let (after, last) = (positions.seq(after)?, positions.last_seq);
    let before = session.writer.log().fetch(Needs::tree(after)).await?.tree(after).map_err(internal)?;
    let items = streamed(session.clone(), async move |outlet| {
        let mut export = Export { session, outlet, lines: Exporter::after(&before), seq: after };
        export.send_through(last).await?;
        if !follow {
            return Ok(());
        }
        loop {
            tokio::time::sleep(POLL).await;
            let last = export.last_seq().await?;
            if last > export.seq {
                export.send_through(last).await?;
            }
        }
    });
    Ok(positions.applied(items, |item| [&mut item.seq, &mut item.last_seq]))
}

struct Export {
    session: Session,
    outlet: Outlet<ExportResponse>,
    lines: Exporter,
    /// The last event written.
    seq: u64,
}

impl Export {
    /// Also checks that the key still holds.
    async fn last_seq(&self) -> Result<u64> {
        self.session.go_on(0, |tenant, _| Ok(tenant.seq())).await
    }

    /// Sends the events up to `last`, or up to a later erasure that accounts for a detail they lack, and a checkpoint.
    async fn send_through(&mut self, mut last: u64) -> Result<()> {
        let writer = self.session.writer.clone();
        while self.seq < last {
            for entry in writer.log().read(self.seq + 1..=last).await? {
                self.lines.event(&entry.leaf, entry.detail.as_deref());
                self.seq = entry.seq;
            }
            let (erased, later) =
                (vec![vec![Term::Kind(Kind::Erased).hash()]], last + 1..=self.last_seq().await?);
            if self.seq == last {
                last = writer.log().search(erased, later, true, 1).await?.first().copied().unwrap_or(last);
            }
            self.send(last).await?;
        }
        self.lines.checkpoint(&checkpoint(&writer, last).await?);
        self.send(last).await
    }

    async fn send(&mut self, last_seq: u64) -> Result<()> {
        let lines = String::from_utf8(self.lines.take()).map_err(internal)?;
        self.outlet.send(ExportResponse { lines, seq: self.seq, last_seq }).await
    }
}
