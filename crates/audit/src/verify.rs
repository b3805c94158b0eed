//! Verifies an export in one pass. Memory follows the longest line, not the file.

use std::io::{BufRead, Read};

use tlog_tiles::Hash;

use crate::erasures::{Erasures, GAPS_MAX};
use crate::export::{AfterLine, CheckpointLine};
use crate::line::Line;
use crate::{Checkpoint, Error, ExportError, Tree, VerifierKey, without_bom};

const LINE_BYTES_MAX: u64 = 128 << 20;

/// What a verified export covers: the events from `after + 1` to `size`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Summary {
    /// Zero for a whole log. The events up to here are not in the file.
    pub after: u64,
    /// The size and root of the last checkpoint.
    pub size: u64,
    pub root: Hash,
    /// Events whose detail was erased.
    pub erased: u64,
    pub checkpoints: u64,
}

impl Summary {
    pub fn events(&self) -> u64 {
        self.size - self.after
    }
}

/// Reads an export to its end. With an `earlier` checkpoint from [`VerifierKey::open`], the log must
/// also start with that checkpoint's log.
pub fn verify_export(
    mut export: impl BufRead,
    key: &VerifierKey,
    earlier: Option<Checkpoint>,
) -> Result<Summary, ExportError> {
    let mut verifier = Verifier::new(key, earlier);
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        let due = verifier.tree.size() + 1;
        let fault = |cause| ExportError { line: number, seq: due, cause };
        let read = export.by_ref().take(LINE_BYTES_MAX + 1).read_until(b'\n', &mut bytes);
        match read.map_err(|error| fault(Error::Unreadable(error.to_string())))? as u64 {
            0 => break,
            1..=LINE_BYTES_MAX => {}
            _ => return Err(fault(Error::LineTooLong(LINE_BYTES_MAX))),
        }
        let text = str::from_utf8(&bytes).map_err(|_| fault(Error::NotUtf8))?;
        let text = without_bom(text).trim_ascii_end();
        if !text.is_empty() {
            verifier.read(number, text)?;
        }
    }
    verifier.finish()
}

struct Verifier<'a> {
    key: &'a VerifierKey,
    earlier: Option<Checkpoint>,
    tree: Tree,
    erasures: Erasures,
    summary: Summary,
    /// The last line that was not blank.
    line: u64,
    /// The first line since the last checkpoint.
    unsigned: Option<u64>,
}

impl<'a> Verifier<'a> {
    fn new(key: &'a VerifierKey, earlier: Option<Checkpoint>) -> Self {
        let tree = Tree::default();
        let summary = Summary { after: 0, size: 0, root: tree.root(), erased: 0, checkpoints: 0 };
        Verifier { key, earlier, tree, erasures: Erasures::new(GAPS_MAX), summary, line: 0, unsigned: None }
    }

    fn read(&mut self, number: u64, text: &str) -> Result<(), ExportError> {
        self.line = number;
        if text.starts_with("{\"checkpoint\":") {
            self.checkpoint(text)?;
            self.unsigned = None;
        } else {
            let read = if text.starts_with("{\"after\":") { self.after(text) } else { self.event(text) };
            read.map_err(|cause| self.fault(self.tree.size() + 1, cause))?;
            self.unsigned.get_or_insert(number);
        }
        match self.earlier {
            Some(Checkpoint { size, root }) if size == self.tree.size() && root != self.tree.root() => {
                Err(self.fault(size, Error::Rewritten))
            }
            _ => Ok(()),
        }
    }

    /// The edge is taken on trust until the next checkpoint, whose root covers it.
    fn after(&mut self, text: &str) -> Result<(), Error> {
        let AfterLine { after, edge } = serde_json::from_str(text).map_err(|_| Error::BadLine)?;
        let tree = Tree::from_edge(after, edge).filter(|_| after > 0).ok_or(Error::BadLine)?;
        match (self.unsigned, self.summary.checkpoints, self.earlier) {
            (None, 0, Some(earlier)) if (1..after).contains(&earlier.size) => {
                Err(Error::StartsLate { earlier: earlier.size })
            }
            (None, 0, _) => {
                (self.summary.after, self.tree) = (after, tree);
                Ok(())
            }
            // The next export, appended to the same file.
            (None, ..) if tree == self.tree => Ok(()),
            _ => Err(Error::Misplaced),
        }
    }

    fn event(&mut self, text: &str) -> Result<(), Error> {
        let line = Line::read(text)?;
        match line.members.seq {
            found if found <= self.tree.size() => return Err(Error::Repeated { found }),
            found if found > self.tree.size() + 1 => return Err(Error::Skipped { found }),
            _ => self.tree.append_hash(line.leaf_hash),
        };
        if line.is_erased() {
            self.summary.erased += 1;
            self.erasures.add_gap(&line.members, self.line);
        }
        if line.members.kind == "erased" {
            self.erasures.add_erasure(&line.members);
        }
        Ok(())
    }

    fn checkpoint(&mut self, text: &str) -> Result<(), ExportError> {
        let last = self.tree.size();
        let line = serde_json::from_str::<CheckpointLine>(text).map_err(|_| Error::BadLine);
        let opened = line.and_then(|line| self.key.open_note(&line.checkpoint));
        let Checkpoint { size, root } = opened.map_err(|cause| self.fault(last, cause))?;
        if size > last {
            return Err(self.fault(last + 1, Error::Dropped { size }));
        }
        if size <= self.summary.size && self.summary.checkpoints > 0 && self.unsigned.is_none() {
            return Err(self.fault(last, Error::Misplaced));
        }
        if size < last {
            return Err(self.fault(size + 1, Error::Added { size }));
        }
        if root != self.tree.root() {
            return Err(self.fault(last, Error::WrongRoot { from_line: self.unsigned.unwrap_or(self.line) }));
        }
        self.summary = Summary { size, root, checkpoints: self.summary.checkpoints + 1, ..self.summary };
        Ok(())
    }

    fn finish(self) -> Result<Summary, ExportError> {
        let last = self.tree.size();
        match (self.unsigned, self.earlier) {
            _ if self.line == 0 => Err(ExportError { line: 1, seq: 1, cause: Error::Empty }),
            (Some(from_line), _) => Err(self.fault(last, Error::Unsigned { from_line })),
            (_, Some(earlier)) if earlier.size > last => {
                Err(self.fault(last, Error::Shortened { earlier: earlier.size }))
            }
            _ => self.erasures.finish().map(|()| self.summary),
        }
    }

    fn fault(&self, seq: u64, cause: Error) -> ExportError {
        ExportError { line: self.line, seq, cause }
    }
}
