//! `sayso audit`: the log's export, key, checkpoints and receipts, and erasure.
//!
//! What is signed or hashed is written byte for byte as the server sent it.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use futures_util::TryStreamExt;
use sayso_client::proto::{
    EraseRequest, ExportRequest, GetCheckpointRequest, ProveRequest, erase_request, prove_request,
};

use super::verify::Verify;
use super::{connect, reconnecting};
use crate::input;
use crate::json::object;
use crate::output::{DONE, Format, emit_exact, emit_json};
use crate::text::count;

#[derive(Subcommand)]
pub enum Audit {
    /// Print the log as JSON Lines, ending with a checkpoint
    Export {
        /// Start after this sequence number
        #[arg(long, value_name = "SEQ", default_value_t = 0)]
        after: u64,
        /// Go on as events happen, reconnecting as needed
        #[arg(long)]
        follow: bool,
    },
    /// Print the key that verifies this tenant's log
    Key,
    /// Print the log's signed size and root, to keep for `verify --checkpoint`
    Checkpoint,
    /// Print a file that proves who approved exactly what on a card
    Receipt { card: String },
    /// Verify an export or a receipt, with no server
    Verify(Verify),
    /// Erase arguments and notes for good; every proof still verifies
    Erase {
        #[command(flatten)]
        subject: Subject,
        /// Do not ask on a terminal
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Subject {
    /// Those of this card
    #[arg(long)]
    card: Option<String>,
    /// All that was requested for this person, and all that they wrote
    #[arg(long)]
    person: Option<String>,
}

impl Audit {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        match self {
            Self::Export { after, follow } => {
                let mut pieces = connect()?.export(ExportRequest { after, follow }, move |error| {
                    if follow {
                        reconnecting(error);
                    }
                });
                while let Some(piece) = pieces.try_next().await? {
                    emit_exact(&piece.lines)?;
                }
            }
            Self::Key => {
                let key = connect()?.get_checkpoint(GetCheckpointRequest {}).await?.verifier_key;
                format.print(object! { key: &key }, || [&key])?;
            }
            Self::Checkpoint => {
                let checkpoint = connect()?.get_checkpoint(GetCheckpointRequest {}).await?.checkpoint;
                match format {
                    // An export's last line, so that `verify --checkpoint` reads either form.
                    Format::Json => emit_json(&object! { checkpoint: checkpoint })?,
                    Format::Human => emit_exact(&checkpoint)?,
                }
            }
            Self::Receipt { card } => {
                let request = ProveRequest { subject: Some(prove_request::Subject::Card(card)) };
                emit_exact(&connect()?.prove(request).await?.receipt_json)?;
            }
            Self::Verify(verify) => verify.run(format)?,
            Self::Erase { subject, yes } => erase(subject, yes, format).await?,
        }
        DONE
    }
}

async fn erase(Subject { card, person }: Subject, yes: bool, format: Format) -> Result<()> {
    let client = connect()?;
    let whose = card.as_deref().or(person.as_deref()).unwrap_or_default();
    input::last_chance(yes, &format!("Erase the arguments and notes of {whose}, for good?"))?;
    let subject = card.map(erase_request::Subject::Card).or(person.map(erase_request::Subject::Person));
    let events = client.erase(EraseRequest { subject }).await?.events;
    format.print(object! { events: events }, || {
        [format!("Erased the arguments and notes of {}.", count(events, "event"))]
    })
}
