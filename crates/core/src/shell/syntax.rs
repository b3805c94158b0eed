//! The tree of a shell line, reduced to what decides which commands run and in which folder.

use std::cell::OnceCell;
use std::rc::Rc;

pub(super) enum Node {
    Simple(Simple),
    /// Words that are expanded but not run, as in a `case`.
    Data(Vec<Word>),
    List(Vec<Node>),
    /// A node, and those that follow it with `&&` or `||`.
    Chain(Box<Node>, Vec<(Link, Node)>),
    Pipe(Vec<Node>),
    Subshell(Box<Node>),
    Loop(Box<Node>),
    Redirected(Box<Node>, Vec<Redirect>),
    Function(String, Rc<Node>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Link {
    And,
    Or,
}

#[derive(Default)]
pub(super) struct Simple {
    pub variables: Vec<Word>,
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
}

pub(super) struct Redirect {
    /// Whether it is what the command reads as its standard input.
    pub is_input: bool,
    pub target: Target,
}

pub(super) enum Target {
    File {
        name: Word,
        reads: bool,
        writes: bool,
    },
    Descriptor,
    /// A here-string, or a here-document, whose body is read after its command.
    Text(Rc<OnceCell<Word>>),
}

#[derive(Clone, Default)]
pub(super) struct Word(pub Vec<Part>);

#[derive(Clone)]
pub(super) enum Part {
    Bare(String),
    Quoted(String),
    Expansion(Rc<Expansion>),
}

/// A variable, a substitution or arithmetic: text that only the running shell knows.
pub(super) struct Expansion {
    pub written: String,
    pub quoted: bool,
    pub runs: Vec<Node>,
}

impl Node {
    pub const NOTHING: Node = Node::List(Vec::new());

    /// Whether the shell ends with it.
    pub fn exits(&self) -> bool {
        match self {
            Node::Simple(simple) => simple.words.first().and_then(Word::bare) == Some("exit"),
            Node::List(nodes) => nodes.last().is_some_and(Node::exits),
            _ => false,
        }
    }
}

impl Word {
    pub fn of(text: &str) -> Word {
        Word(vec![Part::Bare(text.to_owned())])
    }

    /// Its text, if nothing in it is quoted or expanded.
    pub fn bare(&self) -> Option<&str> {
        match self.0.as_slice() {
            [Part::Bare(text)] => Some(text),
            _ => None,
        }
    }

    /// Its text without quotes, and with expansions as they are written.
    pub fn text(&self) -> String {
        self.0.iter().map(Part::text).collect()
    }

    pub fn is_assignment(&self) -> bool {
        let Some(Part::Bare(text)) = self.0.first() else { return false };
        text.split_once('=').is_some_and(|(name, _)| is_name(name.trim_suffix('+')))
    }

    pub fn expansions(&self) -> impl Iterator<Item = &Expansion> {
        self.0.iter().filter_map(|part| match part {
            Part::Expansion(expansion) => Some(&**expansion),
            _ => None,
        })
    }

    pub fn into_runs(self) -> Node {
        Node::Data(vec![self])
    }

    pub fn push_bare(&mut self, c: char) {
        match self.0.last_mut() {
            Some(Part::Bare(text)) => text.push(c),
            _ => self.0.push(Part::Bare(c.into())),
        }
    }

    pub fn push_quoted(&mut self, more: &str) {
        match self.0.last_mut() {
            Some(Part::Quoted(text)) => text.push_str(more),
            _ => self.0.push(Part::Quoted(more.into())),
        }
    }
}

impl Part {
    pub fn text(&self) -> &str {
        match self {
            Part::Bare(text) | Part::Quoted(text) => text,
            Part::Expansion(expansion) => &expansion.written,
        }
    }
}

/// Whether `text` can name a variable.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
