//! Reads redirections and here-documents.

use std::cell::OnceCell;
use std::rc::Rc;

use super::lexer::Lexer;
use super::syntax::{Part, Redirect, Target, Word, is_name, is_name_char};

const REDIRECTS: [&str; 12] = ["<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">", "&>>", "&>"];

/// A here-document whose body starts at the next line break.
pub(super) struct HereDocument {
    end: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl Lexer<'_> {
    pub fn redirect(&mut self) -> Option<Redirect> {
        let (start, rest) = (self.at, self.rest());
        let named = rest.strip_prefix('{').and_then(|rest| {
            let name = &rest[..rest.find(|c| !is_name_char(c))?];
            (is_name(name) && rest[name.len()..].starts_with('}')).then_some(name.len() + 2)
        });
        let descriptor =
            &rest[..named.unwrap_or_else(|| rest.bytes().take_while(u8::is_ascii_digit).count())];
        self.at += descriptor.len();
        let may_redirect = match self.peek() {
            Some('<' | '>') => !self.sees("<(") && !self.sees(">("),
            Some('&') => descriptor.is_empty(),
            _ => false,
        };
        let Some(operator) = REDIRECTS.into_iter().find(|operator| may_redirect && self.eat(operator)) else {
            self.at = start;
            return None;
        };
        let name = self.next_word();
        let is_descriptor = |text: &str| text.trim_end_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let reads = operator.starts_with('<');
        let number = descriptor.trim_start_matches('0');
        let target = match operator {
            "<<<" => Target::Text(Rc::new(OnceCell::from(name))),
            "<<" | "<<-" => Target::Text(self.here_document(&name, operator == "<<-")),
            "<&" | ">&" if is_descriptor(&name.text()) => Target::Descriptor,
            // What is open as standard output can be opened again for writing, as `/dev/stdout`.
            _ => Target::File {
                name,
                reads,
                writes: !reads || operator == "<>" || matches!(number, "1" | "2"),
            },
        };
        Some(Redirect { is_input: number.is_empty() && (reads || !descriptor.is_empty()), target })
    }

    fn here_document(&mut self, end: &Word, strips_tabs: bool) -> Rc<OnceCell<Word>> {
        let expands = !end.0.iter().any(|part| matches!(part, Part::Quoted(_)));
        let body = Rc::new(OnceCell::new());
        self.here_documents.push(HereDocument { end: end.text(), expands, strips_tabs, body: body.clone() });
        body
    }

    pub fn read_here_documents(&mut self, in_substitution: bool) {
        for document in std::mem::take(&mut self.here_documents) {
            let mut text = String::new();
            loop {
                if self.rest().is_empty() {
                    self.fail("a here-document has no end");
                    break;
                }
                if document.strips_tabs {
                    self.at = self.text.len() - self.rest().trim_start_matches('\t').len();
                }
                let (start, line) = (self.at, self.here_line(document.expands));
                let after = line.strip_prefix(&document.end);
                if after == Some("") {
                    break;
                }
                // Bash also ends the document at `EOF)`.
                let unbroken = self.text[start..].starts_with(&document.end);
                if in_substitution && unbroken && after.is_some_and(|after| after.contains(')')) {
                    self.at = start + document.end.len();
                    break;
                }
                text.push_str(&line);
                text.push('\n');
            }
            let body = if document.expands { self.expanded(&text) } else { Word(vec![Part::Quoted(text)]) };
            document.body.get_or_init(|| body);
        }
    }

    fn here_line(&mut self, continues: bool) -> String {
        let mut joined = String::new();
        loop {
            let line = self.rest().split_inclusive('\n').next().unwrap_or("");
            self.at += line.len();
            let line = line.trim_suffix('\n');
            joined.push_str(line);
            if !continues || (line.len() - line.trim_end_matches('\\').len()).is_multiple_of(2) {
                return joined;
            }
            joined.pop();
        }
    }
}
