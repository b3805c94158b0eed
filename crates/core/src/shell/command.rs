//! One simple command, as rules, grants and cards see it.

use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, StrExt};

use crate::path::{Path, PathPattern, Place};
use crate::secret::{Access, is_secret};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    /// The variables before it and then its words, each quoted in one way for each meaning.
    pub(super) words: Vec<SmolStr>,
    pub(super) variables: usize,
    pub(super) program: SmolStr,
    /// What each word is, from the program on.
    pub(super) positions: Vec<Position>,
    /// How many words, from the program on, a grant for similar commands keeps.
    pub(super) stem: Option<usize>,
    /// A here-document or here-string that can change what it does, quoted.
    pub(super) input: Option<SmolStr>,
    pub(super) code: Option<String>,
    pub(super) paths: Vec<(Path, Access)>,
    /// Whether it sets a hook without naming the file, as `git config core.hooksPath` does.
    pub(super) sets_hooks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Position {
    Other,
    Subcommand,
    /// The value of the option before it.
    Value,
    /// Stands for what `xargs` adds.
    Appended,
}

impl Command {
    /// For display, and as the identity of that exact command: equal texts mean the same command.
    pub fn text(&self) -> String {
        let mut text = self.words.join(" ");
        if let Some(input) = &self.input {
            text.extend([" <<< ", input]);
        }
        text
    }

    /// Without its folder, in lower case. Empty for an assignment that stands alone.
    pub fn program(&self) -> &str {
        &self.program
    }

    /// Every path that a word may name, from the folder in force.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().map(|(path, _)| path)
    }

    pub(crate) fn changed_paths(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().filter(|(_, access)| *access == Access::Change).map(|(path, _)| path)
    }

    /// Adds the other names of the paths that it names, and says how many they are.
    pub(crate) fn add_paths<'a>(&mut self, others: impl Fn(&Path) -> &'a [Path], max: usize) -> usize {
        let more = |(path, access): &(Path, Access)| {
            let access = *access;
            others(path).iter().map(move |other| (other.clone(), access))
        };
        let added: Vec<_> = self.paths.iter().flat_map(more).take(max).collect();
        let count = added.len();
        self.paths.extend(added);
        count
    }

    /// Whether it meets the `secret` gate. `listed` is the list `secrets`.
    pub fn touches_secret(&self, place: &Place, listed: &[PathPattern]) -> bool {
        self.program == "sayso"
            || self.sets_hooks
            || self.paths.iter().any(|(path, access)| is_secret(path, *access, place, listed))
    }

    /// What a grant for similar commands covers, such as `git commit *`, if this one can widen.
    pub fn similar(&self) -> Option<String> {
        Some(self.words.get(..self.variables + self.stem?)?.join(" ") + " *")
    }

    /// The code that it is given in the line, as with `python -c`.
    pub fn inline_code(&self) -> Option<&str> {
        self.code.as_deref()
    }

    /// A copy with its credentials hidden by `mask`, and with no paths and no inline code.
    pub fn masked(&self, mask: &dyn Fn(&str) -> String) -> Command {
        let text = self.words.join(" ");
        let masked = mask(&text);
        let words = if masked == text { self.words.clone() } else { split_words(&masked) };
        let is_aligned = words.len() == self.words.len();
        let keeps_program = words.get(self.variables) == self.words.get(self.variables);
        let variables = self.variables.min(words.len());
        Command {
            program: if keeps_program {
                self.program.clone()
            } else {
                program_name(words.get(variables).map_or("", |name| name))
            },
            words,
            variables,
            positions: if is_aligned { self.positions.clone() } else { Vec::new() },
            stem: self.stem,
            input: self.input.as_ref().map(|input| mask(input).into()),
            code: None,
            paths: Vec::new(),
            sets_hooks: self.sets_hooks,
        }
    }
}

pub(super) fn program_name(written: &str) -> SmolStr {
    let name = written.rsplit(['/', '\\']).next().unwrap_or(written).to_lowercase_smolstr();
    name.strip_suffix(".exe").map(SmolStr::new).unwrap_or(name)
}

/// Undoes joining quoted words with spaces. A quote that masking left open runs to the end.
fn split_words(text: &str) -> Vec<SmolStr> {
    let (mut quote, mut is_escaped) = (None, false);
    let separates = |c: char| {
        match (c, quote) {
            _ if std::mem::take(&mut is_escaped) => {}
            ('\\', None | Some('"')) => is_escaped = true,
            (_, Some(open)) => quote = Some(open).filter(|open| *open != c),
            ('\'' | '"', None) => quote = Some(c),
            _ => return c == ' ',
        }
        false
    };
    text.split(separates).map(SmolStr::new).collect()
}
