//! A framed block of labelled rows, in which no value can pass for a label or a row.
//!
//! Values never reach the labels' column: their line breaks are escapes, and on a terminal they are
//! wrapped here, with a mark, before the terminal would wrap them to its edge.

use anstyle::Style;

use crate::output::{BOLD, COMMAND, DIM, Line, PLAIN};
use crate::text::{count, shortened, visible};

const LABEL_WIDTH: usize = 13;
const WRAP_MARK: &str = "↪ ";
/// The frame, the labels and the wrap mark.
const MARGIN: usize = 2 + LABEL_WIDTH + 2;
const VALUE_WIDTH_MIN: usize = 8;
const BRIEF_CHARACTERS_MAX: usize = 500;
const BRIEF_VALUES_MAX: usize = 20;

#[derive(Clone, Copy)]
pub struct Layout {
    /// The terminal's, if there is one.
    pub columns: Option<usize>,
    /// Shortens what is long, for a list.
    pub brief: bool,
}

impl Layout {
    pub fn whole() -> Self {
        let columns = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
        Self { columns, brief: false }
    }

    pub fn brief() -> Self {
        Self { brief: true, ..Self::whole() }
    }
}

pub struct Sheet {
    layout: Layout,
    lines: Vec<Line>,
    shortened: bool,
}

impl Sheet {
    pub fn new(layout: Layout, title: &str) -> Self {
        let mut sheet = Self { layout, lines: Vec::new(), shortened: false };
        sheet.value(Line::styled(DIM, "╭ "), BOLD, title);
        sheet
    }

    /// Whether anything was left out so far.
    pub fn is_shortened(&self) -> bool {
        self.shortened
    }

    /// A row, unless its value is empty.
    pub fn row(&mut self, label: &str, value: impl AsRef<str>) {
        self.rows(label, PLAIN, [value]);
    }

    /// A row for each value that is not empty, under one label.
    pub fn rows(&mut self, mut label: &str, style: Style, values: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut values = values.into_iter().filter(|value| !value.as_ref().is_empty());
        for value in values.by_ref().take(self.values_max()) {
            self.value(start(std::mem::take(&mut label)), style, value.as_ref());
        }
        self.leave_out(values.count(), "line");
    }

    /// How many values of one kind are shown.
    pub fn values_max(&self) -> usize {
        if self.layout.brief { BRIEF_VALUES_MAX } else { usize::MAX }
    }

    pub fn leave_out(&mut self, number: usize, noun: &str) {
        if number > 0 {
            self.shortened = true;
            self.lines.push(start("").then(DIM, format!("… (shortened: {} more)", count(number, noun))));
        }
    }

    /// A command to copy, which is never wrapped and so must hold no text of an agent's.
    pub fn command(&mut self, label: &str, command: &str) {
        self.lines.push(start(label).then(COMMAND, command));
    }

    pub fn gap(&mut self) {
        self.lines.push(Line::styled(DIM, "│"));
    }

    pub fn finish(mut self) -> Vec<Line> {
        self.lines.push(Line::styled(DIM, "╰"));
        self.lines
    }

    fn value(&mut self, mut line: Line, style: Style, value: &str) {
        let short = if self.layout.brief { shortened(value, BRIEF_CHARACTERS_MAX) } else { None };
        self.shortened |= short.is_some();
        let shown = visible(short.as_deref().unwrap_or(value));
        let width = self.layout.columns.map(|columns| columns.saturating_sub(MARGIN).max(VALUE_WIDTH_MIN));
        let mut rest = shown.as_ref();
        loop {
            let piece;
            (piece, rest) = rest.split_at(width.map_or(rest.len(), |width| break_at(rest, width)));
            self.lines.push(line.then(style, piece));
            if rest.is_empty() {
                return;
            }
            line = start("").then(DIM, WRAP_MARK);
        }
    }
}

fn start(label: &str) -> Line {
    Line::styled(DIM, format!("│ {label:LABEL_WIDTH$}"))
}

/// Where a line ends: after an escaped line break, or else at the last space that fits, or else at the edge.
fn break_at(text: &str, width: usize) -> usize {
    let (mut used, mut after_space) = (0, None);
    for (at, character) in text.char_indices() {
        // Never less than a terminal takes: nothing before the Hangul block is drawn wide.
        used += if character < '\u{1100}' { 1 } else { 2 };
        if used > width {
            return after_space.unwrap_or(at);
        }
        if text[..at].ends_with("\\n") {
            return at;
        }
        if character == ' ' && used > width / 2 {
            after_space = Some(at + 1);
        }
    }
    text.len()
}
