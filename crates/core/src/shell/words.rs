//! Reads words: quotes, escapes, variables, and the substitutions wherever they hide.

use std::rc::Rc;

use super::lexer::{Lexer, NOT_BASH, Open, TOO_DEEP};
use super::syntax::{Expansion, Node, Part, Word, is_name_char};

const UNCLOSED: &str = "a quote or a substitution is not closed";
const RUNS_TEXT: &str = "an expansion can run text that is not in the line";

impl<'a> Lexer<'a> {
    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// The next character, after any lines that a backslash continues.
    pub fn peek(&mut self) -> Option<char> {
        while self.rest().starts_with("\\\n") {
            self.at += 2;
        }
        self.rest().chars().next()
    }

    /// Takes the very next character, continued lines or not.
    fn take(&mut self) -> Option<&'a str> {
        let rest = self.rest();
        let len = rest.chars().next()?.len_utf8();
        self.at += len;
        Some(&rest[..len])
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.peek();
        let start = self.at;
        let found = text.chars().all(|c| self.peek() == Some(c) && self.take().is_some());
        if !found {
            self.at = start;
        }
        found
    }

    pub fn sees(&mut self, text: &str) -> bool {
        let start = self.at;
        let found = self.eat(text);
        if found {
            self.at = start;
        }
        found
    }

    pub fn eat_word(&mut self, text: &str) -> bool {
        let start = self.at;
        let found = self.eat(text) && self.peek().is_none_or(ends_word);
        if !found {
            self.at = start;
        }
        found
    }

    pub fn eat_while(&mut self, fits: impl Fn(char) -> bool) {
        while self.peek().is_some_and(&fits) {
            self.take();
        }
    }

    /// Skips blanks and a comment, and gives the character after them.
    pub fn skip_blanks(&mut self) -> Option<char> {
        self.eat_while(|c| matches!(c, ' ' | '\t'));
        if self.peek() == Some('#') {
            self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        }
        self.peek()
    }

    /// A word that must be there.
    pub fn next_word(&mut self) -> Word {
        self.skip_blanks();
        let word = self.word();
        if word.0.is_empty() {
            self.fail(NOT_BASH);
        }
        word
    }

    /// The word that starts here, with no parts if none does.
    pub fn word(&mut self) -> Word {
        let mut word = Word(Vec::with_capacity(1));
        while let Some(c) = self.peek() {
            match c {
                '<' | '>' if self.sees("<(") || self.sees(">(") => self.expansion(&mut word, false),
                _ if ends_word(c) => break,
                '$' | '`' => self.expansion(&mut word, false),
                '\'' => word.push_quoted(self.single_quoted()),
                '"' => self.double_quoted(&mut word),
                '\\' => {
                    self.take();
                    word.push_quoted(self.take().unwrap_or("\\"));
                }
                _ => {
                    self.take();
                    word.push_bare(c);
                }
            }
        }
        word
    }

    /// The `(…)` of an assignment to an array.
    pub fn array(&mut self, word: &mut Word) {
        let (start, mut items) = (self.at, Vec::new());
        self.eat("(");
        while self.skip_blanks().is_some() && !self.sees(")") {
            if self.eat("\n") {
                self.read_here_documents(false);
                continue;
            }
            let Some(item) = Some(self.word()).filter(|item| !item.0.is_empty()) else { break };
            items.push(item);
        }
        if !self.eat(")") {
            self.fail(NOT_BASH);
        }
        self.push_expansion(word, start, false, vec![Node::Data(items)]);
    }

    /// What stands in `((…))`, unless these parentheses open two subshells.
    pub fn arithmetic_command(&mut self) -> Option<Word> {
        let sum = self.arithmetic()?;
        let mut word = Word::default();
        word.0.push(Part::Expansion(Rc::new(Expansion {
            written: sum.trim().to_owned(),
            quoted: false,
            runs: vec![self.expanded(sum).into_runs()],
        })));
        Some(word)
    }

    /// Reads `text` as the body of a here-document: expansions count, and quotes do not.
    pub fn expanded(&mut self, text: &str) -> Word {
        let read = |lexer: &mut Lexer| {
            let mut word = Word::default();
            lexer.quoted(&mut word, None);
            word
        };
        self.within(text, read).unwrap_or_default()
    }

    fn single_quoted(&mut self) -> &'a str {
        self.take();
        let rest = self.rest();
        let text = rest.split_once('\'').map_or(rest, |(text, _)| text);
        self.at += text.len();
        if self.take().is_none() {
            self.fail(UNCLOSED);
        }
        text
    }

    fn double_quoted(&mut self, word: &mut Word) {
        self.take();
        word.push_quoted("");
        self.quoted(word, Some('"'));
        if self.take().is_none() {
            self.fail(UNCLOSED);
        }
    }

    fn quoted(&mut self, word: &mut Word, end: Option<char>) {
        while let Some(c) = self.peek().filter(|c| Some(*c) != end) {
            if matches!(c, '$' | '`') {
                self.expansion(word, true);
                continue;
            }
            if c == '\\' && self.rest()[1..].starts_with(|c| matches!(c, '$' | '`' | '\\') || Some(c) == end)
            {
                self.take();
            }
            word.push_quoted(self.take().unwrap_or(""));
        }
    }

    /// Reads what starts with `$`, a backtick, `<(` or `>(`.
    fn expansion(&mut self, word: &mut Word, quoted: bool) {
        let start = self.at;
        let runs = match (self.take(), self.peek()) {
            (Some("`"), _) => self.backticks(quoted),
            (Some("$"), Some('(')) if self.sees("((") => match self.arithmetic() {
                Some(sum) => Some(self.expanded(sum).into_runs()),
                None => self.substitution(),
            },
            (_, Some('(')) => self.substitution(),
            (_, Some('{')) => self.nested(Open::Parameter, |lexer| lexer.parameter(quoted)),
            (_, Some('"')) if !quoted => return,
            (_, Some('\'')) if !quoted => match self.ansi_c() {
                Some(text) => return word.push_quoted(&text),
                None => None,
            },
            (_, Some('[')) => {
                self.fail("`$[…]` is not read; write `$((…))`");
                None
            }
            (_, Some('0'..='9' | '@' | '*' | '#' | '?' | '-' | '$' | '!')) => self.take().and(None),
            (_, Some(c)) if is_name_char(c) => {
                self.eat_while(is_name_char);
                None
            }
            _ if quoted => return word.push_quoted("$"),
            _ => return word.push_bare('$'),
        };
        self.push_expansion(word, start, quoted, Vec::from_iter(runs));
    }

    fn push_expansion(&self, word: &mut Word, start: usize, quoted: bool, runs: Vec<Node>) {
        let written = self.text[start..self.at].trim_end_matches("\\\n").to_owned();
        word.0.push(Part::Expansion(Rc::new(Expansion { written, quoted, runs })));
    }

    /// Where there is no room, the parenthesis is left, and is read as a subshell's.
    fn substitution(&mut self) -> Option<Node> {
        self.nested(Open::Substitution, |lexer| {
            lexer.take();
            lexer.list()
        })
    }

    fn backticks(&mut self, quoted: bool) -> Option<Node> {
        let mut text = String::new();
        loop {
            match self.take() {
                Some("`") => break,
                Some("\\")
                    if self.rest().starts_with(|c| matches!(c, '$' | '`' | '\\') || quoted && c == '"') =>
                {
                    text.extend(self.take());
                }
                Some(c) => text.push_str(c),
                None => break self.fail(UNCLOSED),
            }
        }
        self.within(&text, |lexer| lexer.list())
    }

    /// `{…}` after a `$`. Single quotes in it do not always keep a substitution from running.
    fn parameter(&mut self, quoted: bool) -> Node {
        self.take();
        let (start, mut word) = (self.at, Word::default());
        if matches!(self.peek(), Some(' ' | '\t' | '\n' | '|' | '(')) {
            self.fail(RUNS_TEXT);
        }
        loop {
            match self.peek() {
                None => break self.fail(UNCLOSED),
                Some('}') => break,
                Some('$' | '`') => self.expansion(&mut word, quoted),
                Some('<' | '>') if !quoted && (self.sees("<(") || self.sees(">(")) => {
                    self.expansion(&mut word, false);
                }
                Some('"') => self.double_quoted(&mut word),
                Some('\'') => {
                    let text = self.single_quoted();
                    if quoted && text.contains('}') {
                        self.fail(NOT_BASH);
                    }
                    word.0.extend(self.expanded(text).0);
                }
                Some('\\') => _ = (self.take(), self.take()),
                Some(_) => _ = self.take(),
            }
        }
        if self.text[start..self.at].ends_with("@P") {
            self.fail(RUNS_TEXT);
        }
        self.take();
        word.into_runs()
    }

    /// Takes `((…))` and gives its inside. As in Bash, the second parenthesis must close with `))`.
    fn arithmetic(&mut self) -> Option<&'a str> {
        let start = self.at;
        if !self.eat("((") {
            return None;
        }
        let rest = self.rest();
        let end = closing_parenthesis(&rest.as_bytes()[..rest.len().min(self.lookahead)]);
        self.lookahead = self.lookahead.saturating_sub(end.unwrap_or(rest.len()));
        match end {
            Some(end) => self.at += end,
            None => self.fail(if self.lookahead == 0 { TOO_DEEP } else { UNCLOSED }),
        }
        let sum = end.filter(|_| self.eat("))")).map(|end| &rest[..end]);
        if sum.is_none() {
            self.at = start;
        }
        sum
    }

    /// The text of `$'…'`, unless it is not UTF-8.
    fn ansi_c(&mut self) -> Option<String> {
        self.take();
        let mut bytes = Vec::new();
        loop {
            match self.take() {
                Some("'") => break,
                Some("\\") => self.ansi_c_escape(&mut bytes),
                Some(c) => bytes.extend(c.bytes()),
                None => break self.fail(UNCLOSED),
            }
        }
        bytes.truncate(bytes.iter().position(|byte| *byte == 0).unwrap_or(bytes.len()));
        String::from_utf8(bytes).ok()
    }

    fn ansi_c_escape(&mut self, bytes: &mut Vec<u8>) {
        const NOT_UTF8: u8 = 0xff;
        let rest = self.rest();
        let (skipped, radix, digits_max) = match rest.as_bytes() {
            [b'0'..=b'7', ..] => (0, 8, 3),
            [b'x', ..] => (1, 16, 2),
            [b'u', ..] => (1, 16, 4),
            [b'U', ..] => (1, 16, 8),
            _ => (0, 8, 0),
        };
        let digits = rest[skipped..].chars().take(digits_max).take_while(|c| c.is_digit(radix)).count();
        if let Ok(code) = u32::from_str_radix(&rest[skipped..skipped + digits], radix) {
            self.at += skipped + digits;
            match char::from_u32(code) {
                _ if digits_max < 4 => bytes.push(code.to_le_bytes()[0]),
                Some(c) => bytes.extend(c.to_string().bytes()),
                None => bytes.push(NOT_UTF8),
            }
            return;
        }
        match self.take().unwrap_or("") {
            "a" => bytes.push(0x07),
            "b" => bytes.push(0x08),
            "e" | "E" => bytes.push(0x1b),
            "f" => bytes.push(0x0c),
            "n" => bytes.push(b'\n'),
            "r" => bytes.push(b'\r'),
            "t" => bytes.push(b'\t'),
            "v" => bytes.push(0x0b),
            // `\cX` and `\x{…}` are left to the shell.
            "c" | "x" => bytes.push(NOT_UTF8),
            c @ ("\\" | "'" | "\"" | "?") => bytes.extend(c.bytes()),
            c => bytes.extend("\\".bytes().chain(c.bytes())),
        }
    }
}

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

/// The first unquoted `)` that closes no `(` of `bytes`.
fn closing_parenthesis(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut quote) = (0_usize, None);
    let mut bytes = bytes.iter().enumerate();
    while let Some((at, &byte)) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) if quote != Some(b'\'') => _ = bytes.next(),
            (_, Some(open)) => quote = Some(open).filter(|open| *open != byte),
            (b'\'' | b'"' | b'`', None) => quote = Some(byte),
            (b'(', None) => depth += 1,
            (b')', None) if depth == 0 => return Some(at),
            (b')', None) => depth -= 1,
            _ => {}
        }
    }
    None
}
