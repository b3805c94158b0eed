//! A receipt: one card's events, each with its inclusion proof, and the checkpoint that they lead to.
//!
//! It proves that these events are in the log. It cannot prove that the card has no others.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tlog_tiles::Hash;

use crate::export::hashes_json;
use crate::line::{self, Line};
use crate::{Checkpoint, Error, VerifierKey, check_inclusion, without_bom};

const FORMAT: u64 = 1;

/// Tells a receipt from an export by the first 64 bytes of the file, or more.
pub fn is_receipt(head: &[u8]) -> bool {
    let head = head.trim_prefix("\u{feff}".as_bytes()).trim_ascii_start();
    head.strip_prefix(b"{").is_some_and(|members| members.trim_ascii_start().starts_with(b"\"receipt\""))
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    #[serde(rename = "receipt")]
    format: u64,
    card: String,
    checkpoint: String,
    events: Vec<Proved>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Proved {
    event: Box<RawValue>,
    proof: Vec<Hash>,
}

#[derive(Debug, PartialEq)]
pub struct VerifiedReceipt {
    pub card: String,
    pub checkpoint: Checkpoint,
    /// In the log's order, and at least one.
    pub events: Vec<VerifiedEvent>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct VerifiedEvent {
    pub seq: u64,
    /// The event's JSON.
    pub leaf: String,
    /// The detail's JSON.
    pub detail: Option<String>,
    /// The event had a detail that the receipt lacks. Only an export shows that it was rightly erased.
    pub erased: bool,
}

impl Receipt {
    /// Starts a receipt whose proofs lead to this signed checkpoint.
    pub fn new(card: &str, checkpoint: &str) -> Receipt {
        Receipt {
            format: FORMAT,
            card: card.to_owned(),
            checkpoint: checkpoint.to_owned(),
            events: Vec::new(),
        }
    }

    /// Adds the card's next event. Fails if the leaf or the detail is not JSON.
    pub fn push(&mut self, leaf: &[u8], stored_detail: Option<&[u8]>, proof: Vec<Hash>) -> Result<(), Error> {
        let mut text = Vec::new();
        line::write(&mut text, leaf, stored_detail);
        self.events.push(Proved { event: serde_json::from_slice(&text).map_err(|_| Error::BadLine)?, proof });
        Ok(())
    }

    /// The file, with each event on a line of its own.
    pub fn to_json(&self) -> String {
        let entry = |Proved { event, proof }: &Proved| {
            format!("{{\"event\":{event},\n \"proof\":{}}}", hashes_json(proof))
        };
        let events = self.events.iter().map(entry).collect::<Vec<_>>().join(",\n");
        let (format, card, checkpoint) = (self.format, json!(self.card), json!(self.checkpoint));
        format!(
            "{{\"receipt\":{format},\"card\":{card},\n\"checkpoint\":{checkpoint},\n\"events\":[\n{events}\n]}}\n"
        )
    }

    /// Reads a file. Nothing in it is trusted before [`Receipt::verify`].
    pub fn parse(file: &[u8]) -> Result<Receipt, Error> {
        #[derive(Deserialize)]
        struct Format {
            receipt: u64,
        }
        let text = without_bom(str::from_utf8(file).map_err(|_| Error::NotUtf8)?);
        match serde_json::from_str(text) {
            Ok(Format { receipt: FORMAT }) => serde_json::from_str(text).map_err(|_| Error::BadReceipt),
            Ok(Format { receipt }) if receipt > FORMAT => Err(Error::NewerReceipt(receipt)),
            _ => Err(Error::BadReceipt),
        }
    }

    pub fn verify(&self, key: &VerifierKey) -> Result<VerifiedReceipt, Error> {
        let checkpoint = key.open_note(&self.checkpoint)?;
        let mut events: Vec<VerifiedEvent> = Vec::new();
        for (proved, position) in self.events.iter().zip(1..) {
            let event = self.verify_event(proved, events.last().map_or(0, |last| last.seq), &checkpoint);
            events.push(event.map_err(|cause| Error::InReceipt { position, cause: Box::new(cause) })?);
        }
        if events.is_empty() {
            return Err(Error::BadReceipt);
        }
        Ok(VerifiedReceipt { card: self.card.clone(), checkpoint, events })
    }

    fn verify_event(
        &self,
        proved: &Proved,
        last_seq: u64,
        checkpoint: &Checkpoint,
    ) -> Result<VerifiedEvent, Error> {
        let line = Line::read(proved.event.get())?;
        let (seq, erased) = (line.members.seq, line.is_erased());
        check_inclusion(&proved.proof, seq, line.leaf.as_bytes(), checkpoint)?;
        let card = line.members.card.and_then(|card| serde_json::from_str::<String>(card.get()).ok());
        if card.as_ref() != Some(&self.card) {
            return Err(Error::OtherCard);
        }
        if seq <= last_seq {
            return Err(Error::Repeated { found: seq });
        }
        let detail = line.members.detail.map(|detail| detail.get().to_owned());
        Ok(VerifiedEvent { seq, leaf: line.leaf, detail, erased })
    }
}
