//! One pass over a text: finds the clues, lets each mark its credential, and writes the masks.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::quoting::{Quoting, is_inert};
use super::shapes::{PROGRAMS, Program, SHAPES, Shape};
use super::{Keep, MASK, names};

/// A mask can change how the text after it reads, so a masked text is read again.
const PASSES_MAX: usize = 4;

#[derive(Clone, Copy)]
enum Clue {
    Name,
    Shape(&'static Shape),
    Program(&'static Program),
    Scheme,
    Url,
    Pem,
    Telegram,
}

const BOT_ID_ENDS: [&str; 10] = ["0:", "1:", "2:", "3:", "4:", "5:", "6:", "7:", "8:", "9:"];
const MARKS: [(&str, Clue); 4] =
    [("bearer ", Clue::Scheme), ("basic ", Clue::Scheme), ("://", Clue::Url), ("-----begin ", Clue::Pem)];
const PATTERNS: usize = names::STEMS.len() + SHAPES.len() + PROGRAMS.len() + BOT_ID_ENDS.len() + MARKS.len();

struct Clues {
    finder: AhoCorasick,
    kinds: Vec<Clue>,
}

static CLUES: LazyLock<Clues> = LazyLock::new(|| {
    let (patterns, kinds): (Vec<_>, _) = (names::STEMS.iter().map(|stem| (*stem, Clue::Name)))
        .chain(SHAPES.iter().map(|shape| (shape.prefix, Clue::Shape(shape))))
        .chain(PROGRAMS.iter().map(|program| (program.name, Clue::Program(program))))
        .chain(BOT_ID_ENDS.map(|end| (end, Clue::Telegram)))
        .chain(MARKS)
        .unzip();
    let finder = AhoCorasick::builder().ascii_case_insensitive(true).build(patterns);
    Clues { finder: finder.expect("a few short patterns fit any automaton"), kinds }
});

/// False for a text that surely holds no credential and names none.
pub fn has_clue(text: &str) -> bool {
    CLUES.finder.is_match(text)
}

/// The text with the credentials from offset `from` on masked, or `None` if that changes nothing.
pub fn mask(text: &str, from: usize, keep: Keep) -> Option<String> {
    if !has_clue(text) {
        return None;
    }
    let mut masked = pass(text, from, keep)?;
    for _ in 1..PASSES_MAX {
        let Some(again) = pass(&masked, from, keep) else { break };
        masked = again;
    }
    Some(masked)
}

fn pass(text: &str, from: usize, keep: Keep) -> Option<String> {
    let mut scan = Scan { text, keep, spans: Vec::new(), quoting: OnceCell::new() };
    // Each pattern skips what it has read already, which keeps the pass linear.
    let mut read = [0; PATTERNS];
    let mut named = false;
    for found in CLUES.finder.find_overlapping_iter(text) {
        let (pattern, at) = (found.pattern().as_usize(), found.start());
        if at < read[pattern] {
            continue;
        }
        named |= matches!(CLUES.kinds[pattern], Clue::Name);
        read[pattern] = match CLUES.kinds[pattern] {
            Clue::Name => scan.named(at),
            Clue::Shape(shape) => scan.shape(at, shape),
            Clue::Program(program) => scan.program(at, program),
            Clue::Scheme => scan.scheme(found.range()),
            Clue::Url => scan.user_info(found.end()),
            Clue::Pem => scan.pem(found.end()),
            Clue::Telegram => scan.telegram(found.end()),
        };
    }
    if named {
        scan.json(text.trim(), false, 0);
    }
    scan.spans.retain(|span| span.start >= from);
    scan.finish()
}

/// A method that follows a clue returns the offset up to which it read.
pub struct Scan<'a> {
    pub text: &'a str,
    pub keep: Keep<'a>,
    spans: Vec<Range<usize>>,
    quoting: OnceCell<Quoting>,
}

impl Scan<'_> {
    /// The byte at this offset, or zero past the end.
    pub fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    pub fn byte_before(&self, at: usize) -> u8 {
        self.byte(at.wrapping_sub(1))
    }

    /// The end of the run of such bytes that starts at `from`.
    pub fn run(&self, from: usize, such: impl Fn(u8) -> bool) -> usize {
        from + self.text.as_bytes().iter().skip(from).take_while(|&&byte| such(byte)).count()
    }

    /// The start of the run of such bytes that ends at `to`.
    pub fn run_back(&self, to: usize, such: impl Fn(u8) -> bool) -> usize {
        to - self.text.as_bytes()[..to].iter().rev().take_while(|&&byte| such(byte)).count()
    }

    /// The end of the inert bytes that this span starts with.
    pub fn inert_end(&self, mut span: Range<usize>) -> usize {
        span.find(|&at| !is_inert(self.byte(at))).unwrap_or(span.end)
    }

    pub fn sure_quote(&self, at: usize) -> Option<u8> {
        self.quoting.get_or_init(|| Quoting::of(self.text)).at(at)
    }

    pub fn hide(&mut self, span: Range<usize>) {
        if self
            .text
            .get(span.clone())
            .is_some_and(|text| !text.is_empty() && text != MASK && !(self.keep)(text))
        {
            self.spans.push(span);
        }
    }

    fn finish(mut self) -> Option<String> {
        self.spans.sort_unstable_by_key(|span| span.start);
        let mut done = self.spans.first()?.start;
        let mut masked = [&self.text[..done], MASK].concat();
        for span in self.spans {
            if span.start > done {
                masked.extend([&self.text[done..span.start], MASK]);
            }
            done = done.max(span.end);
        }
        masked.push_str(&self.text[done..]);
        Some(masked)
    }
}
