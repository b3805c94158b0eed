//! Why something did not verify, and where. No message repeats unchecked text from a file.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("a log's origin must be 1 to 255 bytes with no blank, `+` or control character")]
    BadOrigin,
    #[error("this is not a verifier key; give the whole line that `sayso audit key` prints")]
    BadKey,
    #[error("this is not a checkpoint; give a signed note or the last line of an export")]
    BadCheckpoint,
    #[error("the checkpoint is not signed by this key; check that the key is this tenant's")]
    WrongKey,
    #[error("the checkpoint's signature does not match; the checkpoint was edited")]
    BadSignature,

    #[error("{position} is not within a log of {size} events")]
    OutOfRange { position: u64, size: u64 },
    #[error("the log lacks event {seq}; its storage is damaged")]
    MissingLeaf { seq: u64 },
    #[error("the log lacks node {index} of height {height}; its storage is damaged")]
    MissingNode { height: u8, index: u64 },
    #[error("the proof does not lead to the checkpoint's root")]
    BadProof,

    #[error("the file cannot be read: {0}")]
    Unreadable(String),
    #[error("this is not UTF-8 text; save the file as UTF-8, as it was written")]
    NotUtf8,
    #[error("the line is longer than the limit of {0} bytes")]
    LineTooLong(u64),
    #[error("this is not a line as Sayso writes it; it was edited, reformatted or cut")]
    BadLine,
    #[error("the event does not match its hash; it was edited")]
    EditedLeaf,
    #[error("the detail does not match the event's `detail_hash`; it was edited")]
    EditedDetail,
    #[error("this event is missing, and seq {found} is in its place; lines were dropped or swapped")]
    Skipped { found: u64 },
    #[error("seq {found} comes again in this event's place; a line was duplicated or moved")]
    Repeated { found: u64 },
    #[error("this checkpoint or `after` line does not belong here; it was duplicated, moved or edited")]
    Misplaced,
    #[error("this event is missing before a checkpoint of {size} events; lines were dropped")]
    Dropped { size: u64 },
    #[error("this event is beyond the checkpoint of {size} events that follows it; lines were added")]
    Added { size: u64 },
    #[error("the events do not add up to the signed root; a line from line {from_line} on was replaced")]
    WrongRoot { from_line: u64 },
    #[error(
        "no checkpoint signs the file from line {from_line} on; its tail was cut, or lines were appended"
    )]
    Unsigned { from_line: u64 },
    #[error("the file is empty; an export has at least a checkpoint")]
    Empty,
    #[error("the events up to here are not those of the earlier checkpoint; the log was rewritten")]
    Rewritten,
    #[error("the log ends here, but the earlier checkpoint has {earlier} events; the log was shortened")]
    Shortened { earlier: u64 },
    #[error("the export starts past the earlier checkpoint; export again with `--after {earlier}`")]
    StartsLate { earlier: u64 },
    #[error("the detail is missing, and no later `erased` event accounts for it")]
    DetailRemoved,
    #[error(
        "the detail is missing, among more than {0} cards' erasures that cannot all be matched to an event"
    )]
    TooManyErasures(usize),

    #[error("this is not a receipt as Sayso writes it; it was edited or cut")]
    BadReceipt,
    #[error("the receipt has format {0}; verify it with a newer Sayso")]
    NewerReceipt(u64),
    #[error("it belongs to another card than the receipt's")]
    OtherCard,
    #[error("event {position} of the receipt: {cause}")]
    InReceipt { position: usize, cause: Box<Error> },
}

/// The first fault in an export.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, seq {seq}: {cause}")]
pub struct ExportError {
    /// Counted from 1.
    pub line: u64,
    /// The event at fault or due at that line; for a checkpoint or the end of the file, the last one read.
    pub seq: u64,
    pub cause: Error,
}
