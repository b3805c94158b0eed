//! Standard output, standard error and exit codes.
//!
//! All text for people passes through [`Line`], which makes invisible characters visible.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use sayso_client::proto::Verdict;
use serde::Serialize;

use crate::json::object;
use crate::text::visible;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WAITING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

pub const DONE: Result<ExitCode> = Ok(ExitCode::SUCCESS);
const EXIT_DENIED: u8 = 3;
const EXIT_WAITING: u8 = 4;
/// As if by SIGPIPE. It is not 0, which would read as an allow.
const EXIT_PIPE_CLOSED: u8 = 141;

pub fn exit_for(verdict: Verdict) -> ExitCode {
    match verdict {
        Verdict::Allow => ExitCode::SUCCESS,
        Verdict::Deny => EXIT_DENIED.into(),
        Verdict::Ask => EXIT_WAITING.into(),
        Verdict::Unspecified => ExitCode::FAILURE,
    }
}

/// The colour of a verdict's, a state's or an outcome's word.
pub fn style_of(word: &str) -> Style {
    match word {
        "allow" | "approved" | "claimed" | "succeeded" => GOOD,
        "ask" | "pending" | "unknown" | "revise" => WAITING,
        "deny" | "denied" | "failed" => BAD,
        _ => PLAIN,
    }
}

/// One line for a terminal, whose only control characters are its own styles.
#[derive(Clone, Debug, Default)]
pub struct Line(String);

impl Line {
    pub fn styled(style: Style, text: impl AsRef<str>) -> Self {
        Self::default().then(style, text)
    }

    pub fn then(mut self, style: Style, text: impl AsRef<str>) -> Self {
        self.0 += &format!("{style}{}{style:#}", visible(text.as_ref()));
        self
    }

    pub fn and(self, rest: Self) -> Self {
        Self(self.0 + rest.0.as_str())
    }
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Self::styled(PLAIN, text)
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Writes a line of the command's result.
pub fn say(line: impl Into<Line>) -> io::Result<()> {
    say_all([line])
}

pub fn say_all(lines: impl IntoIterator<Item = impl Into<Line>>) -> io::Result<()> {
    let text: String = lines.into_iter().map(|line| line.into().0 + "\n").collect();
    anstream::stdout().write_all(text.as_bytes())
}

/// Writes a remark to standard error, if anybody is listening.
pub fn remark(line: impl Into<Line>) {
    let _ = anstream::stderr().write_all((line.into().0 + "\n").as_bytes());
}

/// Writes what a program will read, exactly and at once.
pub fn emit(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

/// Writes lines that a file must get byte for byte. A terminal gets them made visible.
pub fn emit_exact(text: &str) -> io::Result<()> {
    if io::stdout().is_terminal() { say_all(text.lines()) } else { emit(text) }
}

pub fn json_text(value: &impl Serialize) -> Result<String> {
    Ok(visible(&serde_json::to_string(value)?).into_owned())
}

/// Writes a value as one line of JSON.
pub fn emit_json(value: &impl Serialize) -> Result<()> {
    Ok(emit(&(json_text(value)? + "\n"))?)
}

/// Rows in columns under a heading. A column that is empty throughout is left out.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Vec<Line> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| visible(&cell).into_owned())).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let columns: Vec<_> =
        (0..N).map(|column| (column, widest(column))).filter(|(_, width)| *width > 0).collect();
    let line = |cells: [&str; N], style: fn(&str) -> Style| {
        let (mut line, mut gap) = (Line::default(), 0);
        for &(column, width) in &columns {
            let cell = cells[column];
            if !cell.is_empty() {
                line = line.then(PLAIN, " ".repeat(std::mem::take(&mut gap))).then(style(cell), cell);
            }
            gap += width.max(heading[column].len()) + 2 - cell.chars().count();
        }
        line
    };
    let heading = (!rows.is_empty()).then(|| line(heading, |_| DIM));
    heading
        .into_iter()
        .chain(rows.iter().map(|row| line(row.each_ref().map(String::as_str), style_of)))
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Human,
    Json,
}

/// An error with a line of a file to show under it.
#[derive(Debug)]
pub struct AtLine {
    pub file: String,
    pub line: usize,
    pub source: String,
    pub cause: String,
}

impl Display for AtLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.cause)
    }
}

impl Format {
    /// Prints a command's result in the chosen form.
    pub fn print<L: Into<Line>, I: IntoIterator<Item = L>>(
        self,
        json: impl Serialize,
        human: impl FnOnce() -> I,
    ) -> Result<()> {
        match self {
            Self::Json => emit_json(&json),
            Self::Human => Ok(say_all(human())?),
        }
    }

    /// The same for a list, with a remark for people if it is empty.
    pub fn print_list(
        self,
        json: Vec<impl Serialize>,
        if_empty: &str,
        human: impl FnOnce() -> Vec<Line>,
    ) -> Result<()> {
        if json.is_empty() {
            self.remark(if_empty);
        }
        self.print(json, human)
    }

    /// A remark that only people need.
    pub fn remark(self, line: impl Into<Line>) {
        if self == Self::Human {
            remark(line);
        }
    }

    /// Reports an error on standard error.
    pub fn fail(self, error: &anyhow::Error) -> ExitCode {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return EXIT_PIPE_CLOSED.into();
        }
        let refusal = error.downcast_ref::<sayso_client::Error>();
        let reason = refusal.and_then(sayso_client::Error::reason).map(|reason| reason.to_lowercase());
        let at = error.downcast_ref::<AtLine>();
        let message = at.map_or_else(|| causes(error), AtLine::to_string);
        if self == Self::Json {
            let error = object! { message: message, reason: reason, line: at.map(|at| at.line) };
            remark(json_text(&object! { error: error }).unwrap_or_default());
        } else if let Some(at) = at {
            remark(Line::styled(BOLD, message));
            remark(Line::styled(DIM, format!("{:>5} | ", at.line)).then(PLAIN, &at.source));
        } else {
            remark(error_line(&message, reason.as_deref().unwrap_or_default()));
            if let Some(sayso_client::Error::Unreachable { cause, .. }) = refusal {
                remark(if cause.contains("certificate") {
                    "To trust a private CA, name its file in SAYSO_CA_FILE."
                } else {
                    "Start a server with `sayso serve`, or name another in SAYSO_URL."
                });
            }
        }
        ExitCode::FAILURE
    }
}

pub fn error_line(message: &str, reason: &str) -> Line {
    let line = Line::styled(BAD.bold(), "error: ").then(PLAIN, message);
    if reason.is_empty() { line } else { line.then(DIM, format!(" ({reason})")) }
}

/// An error with its causes, leaving out those that it already quotes.
fn causes(error: &anyhow::Error) -> String {
    let mut causes = error.chain().map(ToString::to_string);
    let first = causes.next().unwrap_or_default();
    causes.fold(first, |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_stays_in_its_row_and_column() {
        let rows = [["a\nb", "", "1"], ["", "", "2"]].map(|row| row.map(String::from));
        let lines = table(["NAME", "UNUSED", "N"], rows);
        let plain: Vec<_> =
            lines.iter().map(|line| anstream::adapter::strip_str(&line.0).to_string()).collect();
        assert_eq!(plain, ["NAME  N", r"a\nb  1", "      2"]);
    }
}
