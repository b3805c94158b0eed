//! Shell lines: every simple command in one, with its effect and its paths.
//!
//! `lexer`, `words` and `redirects` read the text, `grammar` makes a tree of it, `walk` follows the folder
//! through that tree, and `effect` looks each command up in the table of programs. Nesting and
//! work are bounded, and whatever cannot be read becomes an unreadable piece.

mod arg;
mod braces;
mod command;
mod effect;
mod find;
mod grammar;
mod lexer;
mod paths;
mod pattern;
mod redirects;
mod scripts;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod usage;
mod walk;
mod words;

use std::collections::BTreeSet;

pub use command::Command;
use foldhash::HashSet;
pub use pattern::CommandPattern;

use crate::path::{Path, Place};

/// A shell line, split. A line with nothing in it has no pieces.
#[derive(Clone, Debug, Default)]
pub struct Line {
    pub commands: Vec<Command>,
    pub pieces: Vec<Piece>,
}

/// One thing that a line does. A command has a piece for each path that it writes or deletes.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub kind: Kind,
    /// An index in [`Line::commands`].
    pub command: Option<usize>,
    /// Given for `Write`, `Delete`, `FileRead` and `FileWrite`, and for nothing else.
    pub path: Option<Path>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    Delete,
    Publish,
    Execute,
    /// Can be tightened, but asks for nothing.
    Wrapper,
    /// A redirection from a file. It has no command.
    FileRead,
    /// A redirection to a file. It has no command.
    FileWrite,
    /// Holds the cause, which quotes nothing from the line.
    Unreadable(String),
}

#[derive(Debug, PartialEq, Eq)]
pub struct TooManyParts;

/// Splits `line` into at most `parts_max` pieces.
pub fn split(line: &str, place: &Place, parts_max: usize) -> Result<Line, TooManyParts> {
    walk::Walker::new(line.len(), place, parts_max).split(line)
}

/// No file's name holds it.
const UNFOLDED: char = '\0';

/// A path in a line, for an adapter to look up on its disk.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spelled {
    /// Absolute, with its wildcards and its `..`.
    pub path: String,
    /// A link by this name is removed, not followed.
    pub is_deleted: bool,
}

/// Every path that `line` names and that can be worked out, each once.
pub fn spelled_paths(line: &str, place: &Place, parts_max: usize) -> Result<Vec<Spelled>, TooManyParts> {
    let mut walker = walk::Walker::new(line.len(), place, parts_max);
    walker.keeps_dots = true;
    let Line { commands, pieces } = walker.split(line)?;
    let deleted = pieces.iter().filter(|piece| piece.kind == Kind::Delete);
    let deleted: HashSet<_> =
        deleted.filter_map(|piece| Some((piece.command, piece.path.as_ref()?))).collect();
    let named =
        commands.iter().enumerate().flat_map(|(n, command)| command.paths().map(move |path| (Some(n), path)));
    let changed = pieces.iter().filter_map(|piece| Some((piece.command, piece.path.as_ref()?)));
    let spelled = named.chain(changed).filter(|(_, path)| path.is_known()).map(|(command, path)| Spelled {
        path: path.to_string().replace(UNFOLDED, ""),
        is_deleted: deleted.contains(&(command, path)),
    });
    Ok(spelled.collect::<BTreeSet<_>>().into_iter().collect())
}
