//! Walks a line's tree, following the folder that each command runs in.
//!
//! A `cd` that may or may not have run leaves several folders, and paths are taken from each.

use std::mem::{replace, take};
use std::rc::Rc;

use foldhash::HashMap;

use super::arg::{Arg, Source};
use super::braces;
use super::lexer::{self, TOO_DEEP};
use super::paths::is_device;
use super::syntax::{Link, Node, Redirect, Simple, Target, Word};
use super::{Kind, Line, Piece, TooManyParts};
use crate::path::{Path, Place};

/// Levels of the tree, wrappers and function calls, taken together.
const DEPTH_MAX: usize = 160;
const FOLDERS_MAX: usize = 4;
/// A line may cost this many bytes of work, and `WORK_PER_BYTE` more for each of its own.
const WORK_BASE: usize = 8 << 20;
const WORK_PER_BYTE: usize = 64;
const NODE_WORK: usize = 32;

pub(super) struct Walker {
    pub line: Line,
    /// Where the shell may be. Never empty.
    pub folders: Vec<Place>,
    pub input: Input,
    /// Whether variables may hold text that the line does not show.
    pub is_fed: bool,
    /// Whether the line has set `HOME` or `CDPATH`.
    pub is_steered: bool,
    /// Whether `..` and a last `/` are kept in paths, behind [`super::UNFOLDED`].
    pub keeps_dots: bool,
    functions: HashMap<String, Function>,
    /// Whether this is the second look at a loop that moves.
    is_repeating: bool,
    depth: usize,
    work: usize,
    parts_max: usize,
}

/// What a command reads as its standard input.
#[derive(Clone)]
pub(super) enum Input {
    Terminal,
    Stream,
    Text(Arg),
}

struct Function {
    body: Rc<Node>,
    /// The folders in which the body has been walked and has stayed.
    stayed_in: Vec<Place>,
}

pub(super) enum Stop {
    TooManyParts,
    TooMuchWork,
}

pub(super) type Step<T = ()> = Result<T, Stop>;

impl Walker {
    pub fn new(line_len: usize, place: &Place, parts_max: usize) -> Self {
        Walker {
            line: Line::default(),
            folders: vec![place.clone()],
            input: Input::Terminal,
            is_fed: false,
            is_steered: false,
            keeps_dots: false,
            functions: HashMap::default(),
            is_repeating: false,
            depth: 0,
            work: WORK_BASE.saturating_add(line_len.saturating_mul(WORK_PER_BYTE)),
            parts_max,
        }
    }

    pub fn split(mut self, text: &str) -> Result<Line, TooManyParts> {
        let walked = match self.script(text) {
            Err(Stop::TooMuchWork) => self.unreadable("the line expands to too much to read", None),
            walked => walked,
        };
        walked.map(|()| self.line).map_err(|_| TooManyParts)
    }

    pub fn script(&mut self, text: &str) -> Step {
        // Nested text is read again at each level.
        self.spend(text.len() * 4)?;
        let (node, fault) = lexer::parse(text);
        self.node(&node)?;
        fault.map_or(Ok(()), |cause| self.unreadable(cause, None))
    }

    pub fn push(&mut self, kind: Kind, command: Option<usize>, path: Option<Path>) -> Step {
        self.line.pieces.push(Piece { kind, command, path });
        if self.line.pieces.len() > self.parts_max { Err(Stop::TooManyParts) } else { Ok(()) }
    }

    pub fn unreadable(&mut self, cause: &str, command: Option<usize>) -> Step {
        self.push(Kind::Unreadable(cause.to_owned()), command, None)
    }

    pub fn spend(&mut self, work: usize) -> Step {
        self.work = self.work.checked_sub(work).ok_or(Stop::TooMuchWork)?;
        Ok(())
    }

    /// Walks `levels` deeper, or marks the line as too deep.
    pub fn deeper(&mut self, levels: usize, walk: impl FnOnce(&mut Self) -> Step) -> Step {
        if self.depth + levels > DEPTH_MAX {
            return self.unreadable(TOO_DEEP, None);
        }
        self.spend(NODE_WORK)?;
        self.depth += levels;
        walk(self)?;
        self.depth -= levels;
        Ok(())
    }

    /// Walks what cannot move this shell.
    pub fn apart(&mut self, walk: impl FnOnce(&mut Self) -> Step) -> Step {
        let folders = self.folders.clone();
        walk(self)?;
        self.folders = folders;
        Ok(())
    }

    pub fn fed(&mut self, input: Input, walk: impl FnOnce(&mut Self) -> Step) -> Step {
        let outer = replace(&mut self.input, input);
        walk(self)?;
        self.input = outer;
        Ok(())
    }

    pub fn move_to(&mut self, folders: impl IntoIterator<Item = Path>) {
        let here = take(&mut self.folders);
        join(&mut self.folders, folders.into_iter().map(|folder| here[0].moved_to(folder)));
        if self.folders.is_empty() {
            self.folders = here;
        }
    }

    pub fn lose_folder(&mut self) {
        self.move_to([unknown_folder()]);
    }

    fn node(&mut self, node: &Node) -> Step {
        self.deeper(1, |walker| match node {
            Node::Simple(simple) => walker.redirected(&simple.redirects, |walker| walker.simple(simple)),
            Node::Data(words) => words.iter().try_for_each(|word| walker.substitutions(word)),
            Node::List(nodes) => nodes.iter().try_for_each(|node| walker.node(node)),
            Node::Chain(first, rest) => walker.chain(first, rest),
            Node::Pipe(nodes) => nodes.iter().enumerate().try_for_each(|(n, node)| {
                let input = if n == 0 { walker.input.clone() } else { Input::Stream };
                walker.fed(input, |walker| walker.apart(|walker| walker.node(node)))
            }),
            Node::Subshell(node) => walker.apart(|walker| walker.node(node)),
            Node::Loop(body) => walker.repeat(body),
            Node::Redirected(node, redirects) => walker.redirected(redirects, |walker| walker.node(node)),
            Node::Function(name, body) => walker.define(name, body),
        })
    }

    /// A `cd` is taken to succeed, except by a `||` that is there for its failure.
    fn chain(&mut self, first: &Node, rest: &[(Link, Node)]) -> Step {
        let (mut succeeded, mut failed, mut unmoved) = (self.folders.clone(), Vec::new(), Vec::new());
        let nodes = rest.iter().map(|(link, node)| (*link, node));
        for (link, node) in std::iter::once((Link::And, first)).chain(nodes) {
            let mut before = take(if link == Link::And { &mut succeeded } else { &mut failed });
            if link == Link::Or {
                join(&mut before, take(&mut unmoved));
            }
            if !before.is_empty() {
                self.folders.clone_from(&before);
            }
            self.node(node)?;
            if link == Link::Or && node.exits() {
                continue;
            }
            let has_moved = self.folders != before;
            join(&mut succeeded, self.folders.clone());
            if !has_moved || !matches!(node, Node::Simple(_)) {
                join(&mut failed, self.folders.clone());
            }
            if has_moved {
                join(&mut unmoved, before);
            }
        }
        join(&mut succeeded, failed);
        self.folders = succeeded;
        Ok(())
    }

    /// If one round moves the folder, later rounds can run anywhere.
    fn repeat(&mut self, body: &Node) -> Step {
        let before = self.folders.clone();
        self.node(body)?;
        if self.folders.iter().any(|folder| !before.contains(folder)) {
            self.lose_folder();
            if !replace(&mut self.is_repeating, true) {
                self.apart(|walker| walker.node(body))?;
                self.is_repeating = false;
            }
        }
        join(&mut self.folders, before);
        Ok(())
    }

    fn define(&mut self, name: &str, body: &Rc<Node>) -> Step {
        let before = self.folders.clone();
        self.fed(Input::Stream, |walker| walker.node(body))?;
        let stayed_in = Some(replace(&mut self.folders, before)).filter(|after| *after == self.folders);
        self.functions.insert(
            name.to_owned(),
            Function { body: body.clone(), stayed_in: stayed_in.unwrap_or_default() },
        );
        Ok(())
    }

    fn simple(&mut self, simple: &Simple) -> Step {
        let mut variables = Vec::with_capacity(simple.variables.len());
        for word in &simple.variables {
            self.substitutions(word)?;
            variables.push(Arg::unsplit(word));
        }
        let mut args = Vec::with_capacity(simple.words.len());
        let is_header = simple.words.first().and_then(Word::bare) == Some("for");
        for (n, word) in simple.words.iter().enumerate() {
            // A loop over a long range of numbers names no path.
            let is_count = is_header && word.bare().is_some_and(|text| !text.contains(['/', ',', '~']));
            if !self.expand(word, &mut args)? && !is_count {
                self.unreadable("braces expand to more than can be read", None)?;
            } else if n == 0 && args.len() > 1 {
                self.unreadable(super::effect::NOT_LITERAL, None)?;
            }
        }
        // A function is walked again where it is called, unless that would find nothing new.
        let function = args.first().and_then(|name| self.functions.remove_entry(name.text.as_str()));
        let Some((name, function)) = function else { return self.command(&variables, &args) };
        let mut after = self.folders.clone();
        if function.stayed_in != self.folders {
            let before = self.folders.clone();
            self.fed(Input::Stream, |walker| walker.node(&function.body))?;
            after = replace(&mut self.folders, before);
        }
        self.functions.entry(name).or_insert(function);
        self.command(&variables, &args)?;
        join(&mut self.folders, after);
        Ok(())
    }

    /// Adds what `word` expands to, or else the word itself and says `false`.
    fn expand(&mut self, word: &Word, args: &mut Vec<Arg>) -> Step<bool> {
        self.substitutions(word)?;
        let expanded = braces::has_braces(word).then(|| braces::expand(word, &mut self.work));
        match &expanded {
            Some(Some(words)) => args.extend(words.iter().map(|word| Arg::new(word, self.is_fed))),
            _ => args.push(Arg::new(word, self.is_fed)),
        }
        Ok(!matches!(expanded, Some(None)))
    }

    fn substitutions(&mut self, word: &Word) -> Step {
        self.spend(word.0.iter().map(|part| part.text().len() + 1).sum())?;
        for node in word.expansions().flat_map(|expansion| &expansion.runs) {
            let input = if matches!(self.input, Input::Terminal) { Input::Terminal } else { Input::Stream };
            self.fed(input, |walker| walker.apart(|walker| walker.node(node)))?;
        }
        Ok(())
    }

    fn redirected(&mut self, redirects: &[Redirect], walk: impl FnOnce(&mut Self) -> Step) -> Step {
        let start = self.line.pieces.len();
        let mut input = self.input.clone();
        for redirect in redirects {
            let given = self.redirect(&redirect.target)?;
            if redirect.is_input {
                input = given;
            }
        }
        let count = self.line.pieces.len() - start;
        self.fed(input, walk)?;
        // The files are opened first, but a person reads the command first.
        self.line.pieces[start..].rotate_left(count);
        Ok(())
    }

    fn redirect(&mut self, target: &Target) -> Step<Input> {
        let (name, reads, writes) = match target {
            Target::File { name, reads, writes } => (name, *reads, *writes),
            Target::Descriptor => return Ok(Input::Stream),
            Target::Text(body) => {
                let Some(body) = body.get() else { return Ok(Input::Stream) };
                self.substitutions(body)?;
                return Ok(Input::Text(Arg::unsplit(body)));
            }
        };
        let mut files = Vec::new();
        if !self.expand(name, &mut files)? {
            self.unreadable("braces expand to more than can be read", None)?;
        }
        for file in files.iter().filter(|file| file.source != Source::Stream && !is_device(file, writes)) {
            // Bash opens a connection for these, so reading one sends something too.
            let writes = writes || ["/dev/tcp/", "/dev/udp/"].iter().any(|net| file.text.starts_with(net));
            for path in self.resolve(file)? {
                for (kind, applies) in [(Kind::FileRead, reads), (Kind::FileWrite, writes)] {
                    if applies {
                        self.push(kind, None, Some(path.clone()))?;
                    }
                }
            }
        }
        Ok(Input::Stream)
    }
}

fn unknown_folder() -> Path {
    Path::unknown("$PWD")
}

/// Adds to a set of folders. The last that fits stands for all further ones.
fn join(folders: &mut Vec<Place>, more: impl IntoIterator<Item = Place>) {
    for place in more {
        let place = if folders.len() < FOLDERS_MAX || folders.contains(&place) {
            place
        } else {
            place.moved_to(unknown_folder())
        };
        if !folders.contains(&place) {
            folders.push(place);
        }
    }
}
