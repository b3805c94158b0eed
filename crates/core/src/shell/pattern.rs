//! The patterns of `command` selectors.

use smol_str::SmolStr;

use super::arg::Arg;
use super::command::{Command, Position, program_name};
use super::lexer;
use super::syntax::Node;
use crate::mask::holds_mask;
use crate::path::Name;

/// Words to match one by one. A last `*` stands for any further words, or none.
#[derive(Clone, Debug)]
pub struct CommandPattern {
    variables: Vec<SmolStr>,
    words: Vec<PatternWord>,
    program: SmolStr,
    is_open: bool,
}

#[derive(Clone, Debug)]
struct PatternWord {
    shown: SmolStr,
    /// Its text, if it has a `*` of its own.
    glob: Option<SmolStr>,
}

impl CommandPattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let refuse = |why: &str| Err(format!("the command `{text}` {why}"));
        let simple = match lexer::parse(text) {
            (_, Some(cause)) => return refuse(&format!("cannot be read: {cause}")),
            (Node::Simple(simple), _) if !simple.redirects.is_empty() => {
                return refuse("has a redirection; match its file with `path`");
            }
            (Node::Simple(simple), _) => simple,
            (Node::List(nodes), _) if nodes.is_empty() => {
                return refuse("is blank; write `*` for every command");
            }
            _ => {
                return refuse(
                    "is more than one command; each is judged alone, so give each as its own item",
                );
            }
        };
        let mut args: Vec<Arg> = simple.words.iter().map(|word| Arg::new(word, false)).collect();
        let is_open = args.pop_if(|last| last.shown == "*").is_some();
        let word = |arg: &Arg| PatternWord {
            shown: arg.shown.clone(),
            glob: (arg.wild && arg.text.contains('*')).then(|| arg.text.clone()),
        };
        Ok(CommandPattern {
            variables: simple.variables.iter().map(|word| Arg::unsplit(word).shown).collect(),
            words: args.iter().map(word).collect(),
            program: args.first().map(|name| program_name(&name.text)).unwrap_or_default(),
            is_open,
        })
    }

    /// The [`Command::program`] of all that it matches, unless there can be several.
    pub fn program(&self) -> Option<&str> {
        self.words.first().filter(|name| name.glob.is_none()).map(|_| self.program.as_str())
    }

    /// Matches as tightenings do: through the program's folder, variables before it, and options
    /// before a subcommand. A `*` in a word stands for any characters.
    pub fn catches(&self, command: &Command) -> bool {
        let (variables, words) = command.words.split_at(command.variables);
        if !self.variables.iter().all(|variable| variables.contains(variable)) {
            return false;
        }
        let Some((name, expected)) = self.words.split_first() else {
            return self.is_open || words.is_empty();
        };
        let by_glob =
            || name.catches(&command.program) || words.first().is_some_and(|word| name.catches(word));
        if !self.program().map_or_else(by_glob, |program| program == command.program) {
            return false;
        }
        // `reached[n]`: the words so far can be the pattern's first `n` after the program.
        let mut reached = vec![false; expected.len() + 1];
        reached[0] = true;
        // How far back the option is whose value this word is. In `sh -oo a b`, one has two.
        let mut values = 0;
        for (at, word) in words.iter().enumerate().skip(1) {
            let position = command.positions.get(at).copied().unwrap_or(Position::Other);
            let is_done = reached[expected.len()] && self.is_open;
            if is_done || position == Position::Appended || !reached.contains(&true) {
                break;
            }
            let may_be_value =
                position == Position::Other && is_option(&words[at - 1]) && !words[at - 1].contains('=');
            let can_skip = is_option(word) || position == Position::Value || may_be_value;
            values = if position == Position::Value { values + 1 } else { 0 };
            reached[expected.len()] = false;
            for (n, next) in expected.iter().enumerate().rev() {
                let is_ours =
                    values == 0 || expected[..n].iter().rev().take(values).any(|word| is_option(&word.shown));
                reached[n + 1] |= reached[n] && is_ours && next.catches(word);
                reached[n] &= can_skip && !is_option(&next.shown);
            }
        }
        reached[expected.len()]
    }

    /// Matches as loosenings do: only as written.
    pub fn covers(&self, command: &Command) -> bool {
        let expected = self.variables.iter().chain(self.words.iter().map(|word| &word.shown));
        let len = self.variables.len() + self.words.len();
        let same_variables = len == 0 || command.variables == self.variables.len();
        let same_len = command.words.len() == len || self.is_open && command.words.len() > len;
        same_variables && same_len && expected.zip(&command.words).all(|(expected, word)| expected == word)
    }

    /// Whether it is for this program, and has a word of its own where the command has a mask.
    pub fn reaches_mask(&self, command: &Command) -> bool {
        let (variables, words) = command.words.split_at(command.variables);
        self.program().is_none_or(|program| program == command.program)
            && (!self.variables.is_empty() && variables.iter().any(|variable| holds_mask(variable))
                || words.iter().take(self.words.len()).any(|word| holds_mask(word)))
    }
}

impl PatternWord {
    fn catches(&self, word: &str) -> bool {
        let fits = |glob: &SmolStr| Name::glob(glob).contains(Name::literal(&word.replace(['\'', '"'], "")));
        self.shown == word || self.glob.as_ref().is_some_and(fits)
    }
}

fn is_option(word: &str) -> bool {
    word.trim_start_matches('\'').starts_with(['-', '+'])
}
