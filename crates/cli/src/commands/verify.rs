//! `sayso audit verify`: checks an export or a receipt against a key, offline.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sayso_audit::{Receipt, Summary, VerifiedEvent, VerifiedReceipt, VerifierKey, is_receipt, verify_export};

use crate::event::Event;
use crate::input;
use crate::json::{self, object};
use crate::output::{BOLD, Format, GOOD, Line, PLAIN};
use crate::sheet::{Layout, Sheet};
use crate::text::{count, joined, labelled};

/// Enough of a file to tell a receipt from an export.
const HEAD_BYTES: u64 = 256;
const BUFFER_BYTES: usize = 1 << 18;

#[derive(Args)]
pub struct Verify {
    /// An export or a receipt, or - for standard input
    file: PathBuf,
    /// What `audit key` printed, or a file that holds it
    #[arg(long)]
    key: String,
    /// An earlier checkpoint, which this log must continue
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

impl Verify {
    pub fn run(self, format: Format) -> Result<()> {
        let (key, name) = (verifier_key(&self.key)?, input::name(&self.file));
        let open = |file: &Path| key.open(&input::read(file)?).with_context(|| input::name(file));
        let earlier = self.checkpoint.as_deref().map(open).transpose()?;
        let unreadable = || format!("cannot read {name}");
        let (mut rest, length) = open_file(&self.file).with_context(unreadable)?;
        let mut head = Vec::new();
        rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head).with_context(unreadable)?;
        let mut whole = head.as_slice().chain(rest);
        let fails = || format!("{name} does not verify");

        if is_receipt(&head) {
            ensure!(earlier.is_none(), "{name} is a receipt; --checkpoint is for an export");
            let mut bytes = Vec::new();
            whole.read_to_end(&mut bytes).with_context(unreadable)?;
            let receipt =
                Receipt::parse(&bytes).and_then(|receipt| receipt.verify(&key)).with_context(fails)?;
            return print_receipt(format, &key, &receipt);
        }
        let reader = BufReader::with_capacity(BUFFER_BYTES, progress_bar(length)?.wrap_read(whole));
        let summary = verify_export(reader, &key, earlier).with_context(fails)?;
        print_export(format, &key, summary, earlier.map(|earlier| earlier.size))
    }
}

fn verifier_key(given: &str) -> Result<VerifierKey> {
    match given.parse() {
        Ok(key) => Ok(key),
        Err(_) if Path::new(given).exists() => {
            input::read(Path::new(given))?.parse().context(given.to_owned())
        }
        Err(error) => Err(error).context("--key names no file"),
    }
}

/// A file, and its length if it has one.
fn open_file(file: &Path) -> io::Result<(Box<dyn Read>, Option<u64>)> {
    if file == Path::new("-") {
        return Ok((Box::new(io::stdin().lock()), None));
    }
    let file = File::open(file)?;
    let length = Some(file.metadata()?.len()).filter(|length| *length > 0);
    Ok((Box::new(file), length))
}

/// It is drawn only on a terminal.
fn progress_bar(length: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match length {
        Some(length) => {
            (ProgressBar::new(length), "Verifying {wide_bar} {bytes} of {total_bytes}, {eta} left")
        }
        None => (ProgressBar::no_length(), "Verifying {bytes}"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template)?).with_finish(ProgressFinish::AndClear))
}

fn print_export(format: Format, key: &VerifierKey, summary: Summary, earlier: Option<u64>) -> Result<()> {
    let Summary { after, size, root, erased, checkpoints } = summary;
    let shape = object! {
        verified: true,
        kind: "export",
        origin: key.origin(),
        events: summary.events(),
        after: after,
        size: size,
        root: root.to_string(),
        erased: erased,
        checkpoints: checkpoints,
        continues: earlier,
    };
    format.print(shape, || {
        let what = format!(" {} of {}, up to seq {size}.", count(summary.events(), "event"), key.origin());
        let remarks = [
            (after > 0)
                .then(|| format!("It starts after seq {after}; the events before are not in this file.")),
            (erased > 0)
                .then(|| format!("The arguments and notes of {} were erased.", count(erased, "event"))),
            earlier.map(|size| format!("It continues the earlier checkpoint of {}.", count(size, "event"))),
        ];
        [Line::styled(GOOD, "Verified").then(PLAIN, what)]
            .into_iter()
            .chain(remarks.into_iter().flatten().map(Line::from))
    })
}

fn print_receipt(format: Format, key: &VerifierKey, receipt: &VerifiedReceipt) -> Result<()> {
    let events = receipt
        .events
        .iter()
        .map(|event| Event::read(&event.leaf, event.detail.as_deref().unwrap_or_default()));
    let events = events.collect::<Result<Vec<_>, _>>()?;
    let shape = object! {
        verified: true,
        kind: "receipt",
        origin: key.origin(),
        card: &receipt.card,
        size: receipt.checkpoint.size,
        erased: receipt.events.iter().filter(|event| event.erased).count(),
        events: &events,
    };
    format.print(shape, || {
        let mut sheet =
            Sheet::new(Layout::whole(), &format!("Verified the receipt of card {}", receipt.card));
        sheet.row("Log", format!("{}, signed at {}", key.origin(), count(receipt.checkpoint.size, "event")));
        events.iter().zip(&receipt.events).for_each(|(event, proved)| describe(&mut sheet, event, proved));
        sheet.finish()
    })
}

fn describe(sheet: &mut Sheet, event: &Event, proved: &VerifiedEvent) {
    sheet.gap();
    let version = labelled("version", &event.text("version"));
    let headline = [event.text("kind"), event.who(), event.time(), version];
    sheet.rows(&format!("Seq {}", proved.seq), BOLD, [joined(headline, " · ")]);
    let fields = [
        ("Action", "action"),
        ("Votes", "votes"),
        ("Scope", "scope"),
        ("Refusal", "refusal"),
        ("Outcome", "outcome"),
        ("Amount", "amount"),
        ("To", "to"),
        ("Note", "note"),
    ];
    for (label, field) in fields {
        sheet.row(label, event.text(field));
    }
    for (label, field) in [("Arguments", "args"), ("Steps", "steps"), ("Changes", "differences")] {
        sheet.rows(label, PLAIN, json::indented(event.json(field)));
    }
    if proved.erased {
        sheet.row("Erased", "This receipt lacks the event's arguments and notes.");
    }
}
