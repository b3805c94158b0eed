//! A fault in a document: its place, its cause, and the nearest valid spelling.

use std::fmt::{self, Write};

const QUOTED_CHARS_MAX: usize = 80;
const CHOICES_SHOWN_MAX: usize = 12;

/// One step from a value to something inside it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Step {
        Step::Key(key.to_owned())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Step {
        Step::Index(index)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// From 1.
    pub line: Option<usize>,
    pub at: Vec<Step>,
    pub message: String,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Problem {
        Problem { line: None, at: Vec::new(), message: message.into() }
    }

    /// The same problem, seen from the map or list that holds its value at `step`.
    pub fn under(mut self, step: impl Into<Step>) -> Problem {
        self.at.insert(0, step.into());
        self
    }
}

impl From<String> for Problem {
    fn from(message: String) -> Problem {
        Problem::new(message)
    }
}

impl From<&str> for Problem {
    fn from(message: &str) -> Problem {
        Problem::new(message)
    }
}

impl std::error::Error for Problem {}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        // A key that the message is about is not said twice.
        let at = match self.at.split_last() {
            Some((Step::Key(key), above)) if self.message.contains(&format!("key {}", quoted(key))) => above,
            _ => &self.at,
        };
        for (depth, step) in at.iter().enumerate() {
            match step {
                Step::Key(key) => {
                    write!(f, "{}{}", if depth == 0 { "" } else { "." }, Visible(&shortened(key)))?
                }
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        write!(f, "{}{}", if at.is_empty() { "" } else { ": " }, Visible(&self.message))
    }
}

/// Shows control characters and invisible ones as escapes.
struct Visible<'a>(&'a str);

impl fmt::Display for Visible<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if is_hidden(c) { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    }
}

/// Control characters, and those that take no room, break a line or turn the text around.
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
        || matches!(c, '\u{ad}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS_MAX) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A user's text in backticks, cut short if it is long.
pub fn quoted(text: &str) -> String {
    format!("`{}`", shortened(text))
}

/// Says that `word` is no known `kind` of thing, and which of the `valid` words is nearest.
pub fn unknown(kind: &str, word: &str, valid: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut valid: Vec<String> = valid.into_iter().map(|choice| choice.as_ref().to_owned()).collect();
    valid.sort_unstable();
    let typed = shortened(word).to_lowercase();
    let distance = |choice: &str| {
        let choice = choice.to_lowercase();
        let edits = strsim::osa_distance(&typed, &choice);
        // `fay` for `person:fay`, or `send` for `mail.send`, is nearer than its letters say.
        if choice.rsplit([':', '.']).next() == Some(&typed) { edits.min(1) } else { edits }
    };
    let nearest = valid.iter().map(|choice| (distance(choice), choice)).min();
    let hint = match nearest {
        None => "none is declared".to_owned(),
        Some((edits, choice))
            if 2 * edits <= typed.chars().count() + 1 || valid.len() > CHOICES_SHOWN_MAX =>
        {
            format!("did you mean `{choice}`?")
        }
        Some(_) => format!("expected one of `{}`", valid.join("`, `")),
    };
    format!("unknown {kind} {}; {hint}", quoted(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_word_gets_the_nearest_or_the_choices() {
        let cases: [(&str, &[&str], &str); 5] = [
            ("acton", &["agent", "action"], "did you mean `action`?"),
            ("ALLOW", &["ask", "allow"], "did you mean `allow`?"),
            ("fay", &["owner", "person:fay"], "did you mean `person:fay`?"),
            ("permit", &["ask", "allow"], "expected one of `allow`, `ask`"),
            ("a", &[], "none is declared"),
        ];
        for (word, valid, hint) in cases {
            assert_eq!(unknown("word", word, valid), format!("unknown word `{word}`; {hint}"));
        }
    }

    #[test]
    fn a_problem_prints_its_place_and_no_terminal_escape() {
        let problem = Problem::new("bad `\x1b[2J`").under(1).under("to").under("a\u{202e}");
        assert_eq!(problem.to_string(), r"a\u{202e}.to[1]: bad `\u{1b}[2J`");
    }
}
