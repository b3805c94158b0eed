//! A word as its program gets it: without quotes, and marked with what is not known about it.

use std::rc::Rc;

use smol_str::{SmolStr, format_smolstr};

use super::syntax::{Expansion, Part, Word, is_name, is_name_char};
use crate::path::{Path, has_wildcard};

#[derive(Clone, Default)]
pub(super) struct Arg {
    /// Expansions stand here as they are written, and the home folder as `~`.
    pub text: SmolStr,
    /// Quoted again, in one way for each meaning.
    pub shown: SmolStr,
    pub source: Source,
    pub wild: bool,
    /// Whether a leading `~` stands for a home folder.
    pub tilde: bool,
    /// Whether the line could make it an option, or several words.
    pub loose: bool,
}

#[derive(Clone, Default, PartialEq)]
pub(super) enum Source {
    #[default]
    Literal,
    Variable,
    /// `<(…)` or `>(…)`, which name a pipe.
    Stream,
    /// Its `{}` is what `find` finds in these folders.
    Found(Rc<[Path]>),
    /// What `xargs` adds after the last word.
    Appended,
}

impl Arg {
    /// `fed` says that the line has given its variables values that it does not show.
    pub fn new(word: &Word, fed: bool) -> Arg {
        if let Some(text) = word.bare().filter(|text| text.chars().all(|c| is_plain(c) && c != '~')) {
            let text = SmolStr::new(text);
            return Arg { shown: text.clone(), text, ..Arg::default() };
        }
        let bare = |part: &Part| matches!(part, Part::Bare(text) if text.contains(['*', '?', '[']));
        let mut arg = Arg { wild: word.0.iter().any(bare) && has_bare_wildcard(word), ..Arg::default() };
        let (mut text, mut shown, mut literal) = (String::new(), String::new(), String::new());
        let mut parts = word.0.iter().filter(|part| !part.text().is_empty()).peekable();
        while let Some(part) = parts.next() {
            let is_first = text.is_empty();
            let ends_name = parts.peek().is_none_or(|next| next.text().starts_with(['/', ':']));
            match part {
                Part::Expansion(expansion) if is_home(expansion) && ends_name && starts_path(&text) => {
                    quote(&std::mem::take(&mut literal), &mut shown);
                    arg.tilde |= is_first;
                    text.push('~');
                    shown.push('~');
                    continue;
                }
                Part::Expansion(expansion) => {
                    quote(&std::mem::take(&mut literal), &mut shown);
                    let is_stream = expansion.written.starts_with(['<', '>']) && word.0.len() == 1;
                    let marks = if expansion.quoted { "\"" } else { "" };
                    shown.extend([marks, &expansion.written, marks]);
                    arg.source = if is_stream { Source::Stream } else { Source::Variable };
                    arg.loose |=
                        !is_stream && (fed || !is_inherited(expansion)) && (is_first || !expansion.quoted);
                }
                Part::Bare(written) => {
                    let tilde = written.strip_prefix('~').filter(|_| is_first);
                    arg.tilde |= tilde.is_some();
                    shown.extend(tilde.map(|_| '~'));
                    for c in tilde.unwrap_or(written).chars() {
                        if arg.wild && matches!(c, '*' | '?' | '[' | ']' | '!' | '^') {
                            quote(&std::mem::take(&mut literal), &mut shown);
                            shown.push(c);
                        } else {
                            literal.push(c);
                        }
                    }
                }
                Part::Quoted(written) => literal.push_str(written),
            }
            text.push_str(part.text());
        }
        quote(&literal, &mut shown);
        Arg { text: text.into(), shown: if shown.is_empty() { "''".into() } else { shown.into() }, ..arg }
    }

    /// A word that the shell neither splits nor takes for a glob: an assignment, or a here-string.
    pub fn unsplit(word: &Word) -> Arg {
        let tame = |part: &Part| match part {
            Part::Bare(text) if text.contains(['*', '?', '[']) => Part::Quoted(text.clone()),
            _ => part.clone(),
        };
        Arg { loose: false, ..Arg::new(&Word(word.0.iter().map(tame).collect()), false) }
    }

    pub fn appended() -> Arg {
        Arg { text: "$@".into(), shown: "{}".into(), source: Source::Appended, loose: true, ..Arg::default() }
    }

    pub fn is_literal(&self) -> bool {
        self.source == Source::Literal && !self.wild
    }

    /// A piece of this word, such as the value in `--file=a`.
    pub fn piece(&self, text: &str) -> Arg {
        let source = match &self.source {
            Source::Variable if !text.contains(['$', '`']) => Source::Literal,
            Source::Found(_) if !text.contains("{}") => Source::Literal,
            source => source.clone(),
        };
        Arg { text: text.into(), shown: SmolStr::default(), source, tilde: true, ..*self }
    }

    /// This word as `xargs -I` or `find -exec` passes it on, with `marker` standing for what they supply.
    pub fn supplied(&self, marker: &str, source: &Source) -> Arg {
        if marker.is_empty() || !self.text.contains(marker) {
            return self.clone();
        }
        let shown = if self.text == marker { "{}".into() } else { format_smolstr!("{:?}", self.text) };
        match source {
            Source::Found(_) if self.source == Source::Literal => {
                Arg { shown, source: source.clone(), ..self.clone() }
            }
            _ => Arg {
                text: self.text.replacen(marker, "$@", 16).into(),
                shown,
                source: Source::Variable,
                loose: self.loose || self.text.starts_with(marker),
                ..*self
            },
        }
    }
}

fn has_bare_wildcard(word: &Word) -> bool {
    let outline = word.0.iter().map(|part| if let Part::Bare(text) = part { text.as_str() } else { "x" });
    has_wildcard(&outline.collect::<String>())
}

fn is_home(expansion: &Expansion) -> bool {
    matches!(expansion.written.as_str(), "$HOME" | "${HOME}")
}

/// Whether a path can start after `text`: at the start of a word, or of a value in it.
fn starts_path(text: &str) -> bool {
    text.is_empty() || text.ends_with(['=', ':', '@'])
}

/// Whether it is a plain variable, whose value the line sets openly or not at all.
fn is_inherited(expansion: &Expansion) -> bool {
    let name = expansion.written.trim_start_matches(['$', '{']).trim_end_matches('}');
    is_name(name) && name != "_" && !name.starts_with("BASH_")
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "_-./:=,+@%~".contains(c)
}

/// Adds `text` to `shown`, in quotes if it needs them. A leading `name=` stays outside them.
fn quote(text: &str, shown: &mut String) {
    let joins_variable = shown.ends_with(is_name_char) && text.starts_with(is_name_char);
    let is_safe = |text: &str| !joins_variable && !text.starts_with('~') && text.chars().all(is_plain);
    if text.is_empty() || is_safe(text) {
        return shown.push_str(text);
    }
    let name = text.split_inclusive('=').next().filter(|name| is_safe(name)).unwrap_or("");
    shown.extend([name, "'", &text[name.len()..].replace('\'', r"'\''"), "'"]);
}
