//! Paths: made absolute and folded, POSIX or Windows, without looking at a disk.
//!
//! A path keeps whatever is uncertain about it, so that it tightens where it might match and
//! loosens only where it must.

mod glob;
mod pattern;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub(crate) use glob::{Name, has_wildcard};
pub use pattern::PathPattern;

/// Whether a tightening pattern matches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

/// A call's `cwd` and `home`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    cwd: Option<Path>,
    home: Option<Path>,
}

impl Place {
    pub fn new(cwd: Option<&str>, home: Option<&str>) -> Place {
        // These two name real folders, so a `*` or a `$` further on is part of a name.
        let folder = |text: &str, place: &Place| {
            let text = with_tilde(text);
            Path::spelled(&text, Spelling { wild: false, variable: text.starts_with('$') }, place)
        };
        let home = home.map(|home| folder(home, &Place::default())).filter(Path::is_known);
        let place = Place { cwd: None, home };
        Place { cwd: cwd.map(|cwd| folder(cwd, &place)), ..place }
    }

    /// The folder in force, if one was given, even one that cannot be worked out.
    pub fn cwd(&self) -> Option<&Path> {
        self.cwd.as_ref()
    }

    pub(crate) fn moved_to(&self, folder: Path) -> Place {
        Place { cwd: Some(folder), home: self.home.clone() }
    }

    pub(crate) fn without_home(&self) -> Place {
        Place { cwd: self.cwd.clone(), home: None }
    }
}

/// One file, a glob, anything under a folder (`folder/**`), or a path that cannot be worked out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Path {
    /// Names joined by `/`. The first is the root: empty, a drive, or `.` or `~` for a missing one.
    text: SmolStr,
    root: Root,
    /// The offset in `text` from which wildcards count.
    wild_from: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Root {
    Known,
    /// The call gave no `cwd` or no `home`, so only the end of the path is known.
    Missing,
    /// A variable can hold `..`, so the path can be anywhere.
    Variable,
}

/// Which of a text's special characters are meant as such.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spelling {
    pub wild: bool,
    pub variable: bool,
}

impl Path {
    /// The path that a file action or an agent's `folders` names.
    pub fn resolve(text: &str, place: &Place) -> Path {
        let text = with_tilde(text);
        Path::spelled(&text, Spelling { wild: true, variable: has_variable(&text) }, place)
    }

    pub(crate) fn spelled(text: &str, spelling: Spelling, place: &Place) -> Path {
        let (start, rest) = split_root(text, spelling, place);
        start.join(&rest, spelling)
    }

    /// A path about which nothing is known, shown as `text`.
    pub(crate) fn unknown(text: &str) -> Path {
        Path::root(text, Root::Variable)
    }

    /// This folder and anything under it.
    pub(crate) fn tree(&self) -> Path {
        self.join("**", Spelling { wild: true, variable: false })
    }

    pub(crate) fn join(&self, relative: &str, spelling: Spelling) -> Path {
        let (windows, floor) = (self.is_windows(), self.root_len());
        let Path { mut root, mut wild_from, .. } = *self;
        let mut text = String::with_capacity(self.text.len() + relative.len() + 1);
        text.push_str(&self.text);
        let mut names = relative.split(|c| c == '/' || windows && c == '\\').peekable();
        while let Some(name) = names.next() {
            let name = if windows && !spelling.variable { windows_name(name) } else { name };
            if name.is_empty() || name == "." {
                continue;
            }
            if name == ".." {
                let parent = text[floor..].rfind('/').map(|slash| floor + slash);
                match parent.map(|parent| (parent, &text[parent + 1..])) {
                    Some((_, "**")) if wild_from.is_some() => root = Root::Variable,
                    Some((parent, last)) if last != ".." && !(spelling.variable && last.contains('$')) => {
                        text.truncate(parent);
                        wild_from = wild_from.filter(|from| *from <= parent);
                        continue;
                    }
                    None if root == Root::Known => continue,
                    _ => {}
                }
            } else if spelling.wild && has_wildcard(name) {
                wild_from.get_or_insert(text.len() + 1);
                let goes_on = names.peek().is_some_and(|next| !next.is_empty());
                if goes_on && name.starts_with('.') && Name::literal("..").overlaps(Name::glob(name)) {
                    root = Root::Variable;
                }
            }
            text.push('/');
            text.push_str(name);
        }
        Path { text: text.into(), root: if spelling.variable { Root::Variable } else { root }, wild_from }
    }

    /// Whether this is certainly `folder` or lies in it.
    pub fn is_within(&self, folder: &Path) -> bool {
        let rest = self.text.strip_prefix(folder.text.as_str());
        self.is_known()
            && folder.is_known()
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The folder that this certainly lies directly in.
    pub fn grant_folder(&self) -> Option<String> {
        let (folder, name) = self.split_last().filter(|_| self.is_known())?;
        let direct = self.wild_from.is_none_or(|from| from > folder.len() && name != "**");
        direct.then(|| Path::root(folder, Root::Known).to_string())
    }

    /// The form that refusals compare.
    pub fn folded(&self) -> String {
        self.to_string().to_lowercase()
    }

    /// The last name, unless it is a root, a glob or a variable.
    pub fn file_name(&self) -> Option<&str> {
        let (_, name) = self.split_last()?;
        let wild = self.wild_from.is_some() && has_wildcard(name);
        let variable = self.root == Root::Variable && name.contains(['$', '`']);
        (!wild && !variable && name != "..").then_some(name)
    }

    /// Whether this could be `home` or a folder above it, or stands for all that is in one.
    pub(crate) fn holds_home(&self, place: &Place) -> bool {
        let mut names: Vec<Name> = self.names().collect();
        names.pop_if(|last| last.wild && last.text == "*");
        match (self.root, &place.home) {
            (Root::Variable, _) => false,
            (Root::Missing, _) => {
                self.text.starts_with('~')
                    && names.iter().skip(1).all(|name| name.text == ".." || name.is_any_depth())
            }
            (Root::Known, None) => names.iter().skip(1).all(|name| name.is_any_depth()),
            (Root::Known, Some(home)) => {
                let mut home = home.names();
                let mut fixed = names.iter().take_while(|name| !name.is_any_depth());
                fixed.all(|name| home.next().is_some_and(|folder| folder.overlaps(*name)))
            }
        }
    }

    /// Every name, the root first.
    pub(crate) fn names(&self) -> impl Iterator<Item = Name<'_>> {
        let wild_from = self.wild_from.unwrap_or(usize::MAX);
        self.text.split('/').scan(0, move |offset, text| {
            let wild = *offset >= wild_from && has_wildcard(text);
            *offset += text.len() + 1;
            Some(Name { text, wild })
        })
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    fn root(text: &str, root: Root) -> Path {
        Path { text: text.into(), root, wild_from: None }
    }

    pub(crate) fn is_known(&self) -> bool {
        self.root == Root::Known
    }

    fn is_windows(&self) -> bool {
        self.text.starts_with("//") || drive(&self.text).is_some()
    }

    /// The length of what `..` cannot leave: a drive, or a server and its share.
    fn root_len(&self) -> usize {
        let slashes = if self.text.starts_with("//") { 3 } else { 0 };
        self.text.match_indices('/').nth(slashes).map_or(self.text.len(), |(at, _)| at)
    }

    fn split_last(&self) -> Option<(&str, &str)> {
        self.text.rsplit_once('/').filter(|_| self.text.len() > self.root_len())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bare_root = self.is_known() && !self.text.contains('/');
        write!(f, "{}{}", self.text, if bare_root { "/" } else { "" })
    }
}

/// Whether a shell could expand `glob`, one component of a path, into `name`. Nothing if it has no wildcard.
pub fn expansion_test(glob: &str) -> Option<impl Fn(&str) -> bool> {
    has_wildcard(glob).then_some(move |name: &str| Name::literal(name).overlaps(Name::glob(glob)))
}

/// Where `text` starts from, and the rest of it.
fn split_root<'a>(text: &'a str, spelling: Spelling, place: &Place) -> (Path, Cow<'a, str>) {
    const SEPARATORS: [char; 2] = ['/', '\\'];
    let windows_cwd = place.cwd.as_ref().filter(|cwd| cwd.is_windows());
    let verbatim = [r"\\?\", r"\\.\"].iter().find_map(|prefix| text.strip_prefix(prefix));
    let text = verbatim.filter(|rest| drive(rest).is_some()).unwrap_or(text);
    let (first, rest) = text.split_once(SEPARATORS).unwrap_or((text, ""));
    let server = (verbatim.and_then(|rest| rest.strip_prefix(r"UNC\")))
        .or_else(|| text.strip_prefix(r"\\"))
        .or_else(|| windows_cwd.and(text.strip_prefix("//")));

    if let Some(server) = server {
        let mut names = server.splitn(3, SEPARATORS);
        let [server, share, rest] = [(); 3].map(|()| names.next().unwrap_or(""));
        (Path::root(format!("//{server}/{share}").trim_end_matches('/'), Root::Known), rest.into())
    } else if let Some(letter) = drive(text).filter(|_| first.len() == 2 && text.len() > 2) {
        (Path::root(&format!("{}:", letter.to_ascii_uppercase()), Root::Known), rest.into())
    } else if let Some(cwd) = windows_cwd.filter(|_| text.starts_with(SEPARATORS)) {
        (Path::root(&cwd.text[..cwd.root_len()], cwd.root), rest.into())
    } else if text.starts_with('/') {
        (Path::root("", Root::Known), rest.into())
    } else if let Some(home) = place.home.as_ref().filter(|_| first == "~") {
        (home.clone(), rest.into())
    } else if text.starts_with('~')
        && first.chars().skip(1).all(|c| c.is_alphanumeric() || "._+-:@".contains(c))
    {
        (Path::root(first, Root::Missing), rest.replace('\\', "/").into())
    } else if spelling.variable && text.starts_with(['$', '`', '%']) || windows_cwd.and(drive(text)).is_some()
    {
        (Path::unknown(first), rest.replace('\\', "/").into())
    } else if let Some(cwd) = &place.cwd {
        (cwd.clone(), text.into())
    } else {
        (Path::root(".", Root::Missing), text.replace('\\', "/").into())
    }
}

fn drive(text: &str) -> Option<char> {
    match text.as_bytes() {
        [letter, b':', ..] if letter.is_ascii_alphabetic() => Some(char::from(*letter)),
        _ => None,
    }
}

/// Windows opens the same file with a stream's name, or dots and spaces, after its name.
fn windows_name(name: &str) -> &str {
    let file = name.split_once(':').map_or(name, |(file, _)| file).trim_end_matches(' ');
    if file == ".." { file } else { file.trim_end_matches(['.', ' ']) }
}

/// Spells a leading `$HOME` as `~`.
fn with_tilde(text: &str) -> Cow<'_, str> {
    let rest = ["$HOME", "${HOME}"].iter().find_map(|home| text.strip_prefix(home));
    match rest.filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\'])) {
        Some(rest) => format!("~{rest}").into(),
        None => text.into(),
    }
}

/// Real files have a `$` in their names too (`routes/$id.tsx`, `Outer$Inner.class`), and those pass.
fn has_variable(text: &str) -> bool {
    let shouts = |name: &str| name.starts_with(|c: char| c.is_ascii_uppercase());
    text.starts_with('$')
        || text.strip_prefix('%').is_some_and(|rest| rest.contains('%'))
        || text.contains("${")
        || text.contains("$(")
        || text.split(['/', '\\']).any(|name| name.strip_prefix('$').is_some_and(shouts))
}
