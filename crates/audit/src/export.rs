//! Writes an export: JSON Lines of an optional `after` line, events, and checkpoints.

use serde::Deserialize;
use serde_json::json;
use tlog_tiles::Hash;

use crate::{Tree, line};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AfterLine {
    pub after: u64,
    pub edge: Vec<Hash>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CheckpointLine {
    pub checkpoint: String,
}

/// Gathers whole lines until they are taken.
///
/// An export must reach every `erased` event that accounts for a detail which it lacks. So its last
/// checkpoint is of a size that the log had when the last detail was read, or later.
#[derive(Debug)]
pub struct Exporter {
    lines: Vec<u8>,
    signed: bool,
}

impl Exporter {
    /// Starts an export of the events that follow `tree`; of all events, for an empty tree.
    pub fn after(tree: &Tree) -> Exporter {
        let line = || format!("{{\"after\":{},\"edge\":{}}}\n", tree.size(), hashes_json(tree.edge()));
        Exporter { lines: if tree.size() == 0 { Vec::new() } else { line().into() }, signed: false }
    }

    /// Writes the next event from what [`seal`](crate::seal) returned, with `None` for an erased detail.
    pub fn event(&mut self, leaf: &[u8], stored_detail: Option<&[u8]>) {
        line::write(&mut self.lines, leaf, stored_detail);
        self.lines.push(b'\n');
        self.signed = false;
    }

    /// Writes the signed checkpoint of the log up to the last event, unless that has been written.
    pub fn checkpoint(&mut self, note: &str) {
        if !std::mem::replace(&mut self.signed, true) {
            self.lines.extend(format!("{}\n", json!({ "checkpoint": note })).bytes());
        }
    }

    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.lines)
    }
}

pub(crate) fn hashes_json(hashes: &[Hash]) -> serde_json::Value {
    hashes.iter().map(Hash::to_string).collect()
}
