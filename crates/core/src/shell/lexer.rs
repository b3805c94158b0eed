//! Reads a line into simple commands and the outline of operators and reserved words around them.
//!
//! The text is read once, with bounded nesting. After a fault reading goes on, so that the commands
//! around it are still found.

use super::grammar::Outline;
use super::redirects::HereDocument;
use super::syntax::{Node, Part, Simple, Word};

pub(super) const NESTING_MAX: usize = 32;
/// The grammar reads the last branch of a `case` twice, so each level doubles its work.
const CASES_MAX: usize = 4;

pub(super) const NOT_BASH: &str = "the line does not parse as Bash";
pub(super) const TOO_DEEP: &str = "the line is nested too deeply";

const RESERVED: [&str; 19] = [
    "{", "}", "!", "[[", "if", "then", "elif", "else", "fi", "for", "select", "while", "until", "do", "done",
    "case", "esac", "function", "]]",
];
const OPERATORS: [&str; 9] = [";;&", ";;", ";&", ";", "&&", "||", "|&", "|", "&"];

/// Reads `text`, and gives the cause if some of it could not be read.
pub(super) fn parse(text: &str) -> (Node, Option<&'static str>) {
    let mut lexer = Lexer::new(text, 0);
    if text.contains('\0') {
        lexer.fail("the line holds a NUL character");
    }
    (lexer.list(), lexer.fault)
}

pub(super) struct Lexer<'a> {
    pub text: &'a str,
    pub at: usize,
    pub fault: Option<&'static str>,
    /// How many more bytes may be read ahead to tell `((` from two subshells.
    pub lookahead: usize,
    outer_depth: usize,
    open: Vec<Open>,
    pub here_documents: Vec<HereDocument>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Open {
    Substitution,
    Parameter,
    Subshell,
    Group,
    If,
    Loop,
    CasePatterns,
    CaseBody,
}

impl<'a> Lexer<'a> {
    fn new(text: &'a str, outer_depth: usize) -> Self {
        let lookahead = text.len().saturating_mul(NESTING_MAX);
        Lexer {
            text,
            at: 0,
            fault: None,
            lookahead,
            outer_depth,
            open: Vec::new(),
            here_documents: Vec::new(),
        }
    }

    /// Commands, to the end of the text or of the substitution that is open.
    pub fn list(&mut self) -> Node {
        let in_substitution = self.open.last() == Some(&Open::Substitution);
        let (depth, outer_documents) = (self.open.len(), std::mem::take(&mut self.here_documents));
        let mut outline = Outline::default();
        let mut closed = false;
        while let Some(c) = self.skip_blanks() {
            if self.eat("\n") {
                self.read_here_documents(in_substitution);
                outline.operator("\n");
            } else if self.open.last() == Some(&Open::CasePatterns) {
                self.case_patterns(&mut outline);
            } else if self.eat(")") {
                closed = in_substitution && self.open.last() != Some(&Open::Subshell);
                if closed {
                    break;
                }
                self.close(Open::Subshell);
                outline.operator(")");
            } else if c == '(' {
                self.parenthesis(&mut outline);
            } else if let Some(operator) = self.operator() {
                if let (";;" | ";;&" | ";&", Some(open @ Open::CaseBody)) = (operator, self.open.last_mut()) {
                    *open = Open::CasePatterns;
                }
                outline.operator(operator);
            } else {
                self.command(&mut outline);
            }
        }
        if closed != in_substitution || self.open.len() != depth {
            self.fail(NOT_BASH);
        }
        self.open.truncate(depth);
        if !std::mem::replace(&mut self.here_documents, outer_documents).is_empty() {
            self.fail("a here-document has no body");
        }
        outline.into_tree(&mut self.fault)
    }

    fn operator(&mut self) -> Option<&'static str> {
        if self.sees("&>") { None } else { OPERATORS.into_iter().find(|operator| self.eat(operator)) }
    }

    fn parenthesis(&mut self, outline: &mut Outline) {
        if let Some(sum) = self.arithmetic_command() {
            outline.leaf(self.with_redirects(vec![Word::of("(("), sum, Word::of("))")]));
        } else {
            self.eat("(");
            self.enter(Open::Subshell);
            outline.operator("(");
        }
    }

    fn command(&mut self, outline: &mut Outline) {
        self.skip_time();
        let Some(word) = RESERVED.into_iter().find(|word| self.eat_word(word)) else {
            if let Some(simple) = self.simple() {
                outline.leaf(simple);
            }
            return;
        };
        match word {
            "[[" => return outline.leaf(self.test()),
            "{" => self.enter(Open::Group),
            "if" => self.enter(Open::If),
            "for" | "select" | "while" | "until" => self.enter(Open::Loop),
            "}" => self.close(Open::Group),
            "fi" => self.close(Open::If),
            "done" => self.close(Open::Loop),
            "esac" => self.close(Open::CaseBody),
            _ => {}
        }
        outline.reserved(if word == "select" { "for" } else { word });
        match word {
            "for" | "select" => outline.leaf(self.loop_header()),
            "case" => self.case_header(outline),
            "function" => outline.data(vec![self.next_word()]),
            _ => {}
        }
    }

    /// Before a simple command `time` stays, as a wrapper.
    fn skip_time(&mut self) {
        let start = self.at;
        if self.eat_word("time") {
            self.skip_blanks();
            self.eat_word("-p");
            let (next, at) = (self.skip_blanks(), self.at);
            let compound = next == Some('(') || RESERVED.iter().any(|word| self.eat_word(word));
            self.at = if compound { at } else { start };
        }
    }

    fn simple(&mut self) -> Option<Simple> {
        let mut simple = Simple::default();
        let start = self.at;
        while self.skip_blanks().is_some() {
            if let Some(redirect) = self.redirect() {
                simple.redirects.push(redirect);
                continue;
            }
            let mut word = self.word();
            if word.0.is_empty() {
                break;
            }
            let assigns = word.is_assignment();
            if assigns && word.bare().is_some_and(|text| text.ends_with('=')) && self.sees("(") {
                self.array(&mut word);
            }
            if assigns && simple.words.is_empty() { &mut simple.variables } else { &mut simple.words }
                .push(word);
        }
        (self.at > start).then_some(simple)
    }

    fn with_redirects(&mut self, words: Vec<Word>) -> Simple {
        let redirects = std::iter::from_fn(|| self.skip_blanks().and_then(|_| self.redirect())).collect();
        Simple { variables: Vec::new(), words, redirects }
    }

    /// `[[ … ]]`, as a command whose words are no globs.
    fn test(&mut self) -> Simple {
        let mut words = vec![Word::of("[[")];
        loop {
            self.eat_while(|c| matches!(c, ' ' | '\t'));
            if self.eat_word("]]") {
                words.push(Word::of("]]"));
                return self.with_redirects(words);
            }
            if self.eat("\n") {
                self.read_here_documents(false);
                continue;
            }
            // A `#` starts a comment here, but not in a regular expression.
            let mut word = if self.sees("#") { Word::default() } else { self.word() };
            for part in &mut word.0 {
                if let Part::Bare(text) = part
                    && text.contains(['*', '?', '[', '{'])
                {
                    *part = Part::Quoted(std::mem::take(text));
                }
            }
            if !word.0.is_empty() {
                words.push(word);
            } else if let Some(operator) =
                ["&&", "||", "|", "(", ")", "<", ">"].iter().find(|op| self.eat(op))
            {
                words.push(Word::of(operator));
            } else {
                self.fail(NOT_BASH);
                return self.with_redirects(words);
            }
        }
    }

    fn loop_header(&mut self) -> Simple {
        let mut words = vec![Word::of("for")];
        self.skip_blanks();
        if let Some(sum) = self.arithmetic_command() {
            words.push(sum);
        } else {
            words.push(self.next_word());
            if self.skip_blanks().is_some() && self.eat_word("in") {
                words.push(Word::of("in"));
                while self.skip_blanks().is_some() {
                    let Some(word) = Some(self.word()).filter(|word| !word.0.is_empty()) else { break };
                    words.push(word);
                }
            }
        }
        Simple { words, ..Simple::default() }
    }

    fn case_header(&mut self, outline: &mut Outline) {
        outline.data(vec![self.next_word()]);
        while self.skip_blanks().is_some() && self.eat("\n") {
            self.read_here_documents(false);
        }
        if !self.eat_word("in") {
            self.fail(NOT_BASH);
        }
        if self.open.iter().take(NESTING_MAX).filter(|open| **open == Open::CaseBody).count() >= CASES_MAX {
            self.fail(TOO_DEEP);
        }
        self.enter(Open::CasePatterns);
        outline.reserved("in");
    }

    fn case_patterns(&mut self, outline: &mut Outline) {
        self.close(Open::CasePatterns);
        if self.eat_word("esac") {
            return outline.reserved("esac");
        }
        self.eat("(");
        let mut patterns = vec![self.next_word()];
        while self.skip_blanks().is_some() && self.eat("|") {
            patterns.push(self.next_word());
        }
        if !self.eat(")") {
            self.fail(NOT_BASH);
        }
        self.enter(Open::CaseBody);
        outline.data(patterns);
        outline.end_patterns();
    }

    /// Reads other text, such as what stands in backticks, one level deeper.
    pub fn within<T>(&mut self, text: &str, read: impl FnOnce(&mut Lexer) -> T) -> Option<T> {
        if !self.has_room() {
            return None;
        }
        let mut inner = Lexer::new(text, self.outer_depth + self.open.len() + 1);
        let result = read(&mut inner);
        self.fault = self.fault.or(inner.fault);
        Some(result)
    }

    /// Reads on, one level deeper.
    pub fn nested<T>(&mut self, open: Open, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if !self.has_room() {
            return None;
        }
        self.open.push(open);
        let result = read(self);
        self.open.pop();
        Some(result)
    }

    fn has_room(&mut self) -> bool {
        let has_room = self.outer_depth + self.open.len() < NESTING_MAX;
        if !has_room {
            self.fail(TOO_DEEP);
        }
        has_room
    }

    fn enter(&mut self, open: Open) {
        self.has_room();
        self.open.push(open);
    }

    fn close(&mut self, open: Open) {
        if self.open.pop_if(|last| *last == open).is_none() {
            self.fail(NOT_BASH);
        }
    }

    pub fn fail(&mut self, cause: &'static str) {
        self.fault.get_or_insert(cause);
    }
}
