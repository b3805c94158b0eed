//! The globs of `path` selectors and of the list `secrets`.

use super::glob::aligns;
use super::{Match, Name, Path, Place, Root, Spelling, with_tilde};

/// A glob: `*` within a component, `**` across them.
#[derive(Clone, Debug)]
pub struct PathPattern {
    anchor: Anchor,
    /// The root is the first of these only in an absolute pattern.
    names: Vec<(Box<str>, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Anchor {
    Absolute,
    Home,
    Anywhere,
}

impl PathPattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let refuse = |why: &str| Err(format!("the path `{text}` {why}"));
        let mut spelled = with_tilde(text.trim()).into_owned();
        if spelled.starts_with('$') || spelled.contains("${") {
            return refuse("has a variable; only `~` and `$HOME` can be used, at its start");
        }
        if spelled
            .split('{')
            .skip(1)
            .any(|rest| rest.split_once('}').is_some_and(|(set, _)| set.contains(',')))
        {
            return refuse("has `{…,…}`; give each choice as its own item of a list");
        }
        if spelled.starts_with("//") {
            spelled.replace_range(..2, r"\\");
        }
        if spelled.ends_with(['/', '\\']) {
            spelled.push_str("**");
        }
        let path = Path::spelled(&spelled, Spelling::default(), &Place::default());
        let mut written = path.text.split('/');
        let anchor = match if path.is_known() { None } else { written.next() } {
            None => Anchor::Absolute,
            Some("~") => Anchor::Home,
            Some(".") if path.text == "." => return refuse("names nothing; write `**` for every path"),
            Some(".") => Anchor::Anywhere,
            Some(_) => return refuse("starts in somebody's home; write that folder in full"),
        };
        let mut names = Vec::new();
        let mut push = |name: &str| names.push((name.into(), Name::glob(name).wild));
        for name in written {
            match name.split_once("**") {
                None if name == ".." => {
                    return refuse("climbs out of a folder that is not known; write it in full");
                }
                None | Some(("", "")) => push(name),
                Some(("", end)) => ["**", &format!("*{end}")].into_iter().for_each(&mut push),
                Some((start, "")) => [&format!("{start}*"), "**"].into_iter().for_each(&mut push),
                Some(_) => return refuse("has `**` inside a name; write `*`, or `/**/` to cross folders"),
            }
        }
        Ok(PathPattern { anchor, names })
    }

    /// Matches as tightenings do: without case, and `Maybe` where the path is not certain.
    pub fn catches(&self, path: &Path, place: &Place) -> Match {
        let lacks_home = self.anchor == Anchor::Home && place.home.is_none();
        if path.root == Root::Variable {
            Match::Maybe
        } else if self.is_named_by(path, place) {
            if lacks_home && !path.text.starts_with("~/") && path.text != "~" {
                Match::Maybe
            } else {
                Match::Yes
            }
        } else if (path.wild_from.is_some() || !path.is_known()) && self.is_reached_by(path, place) {
            Match::Maybe
        } else {
            Match::No
        }
    }

    /// Matches as loosenings do: only if every file that `path` can stand for matches.
    pub fn covers(&self, path: &Path, place: &Place) -> bool {
        path.is_known()
            && (self.anchor != Anchor::Home || place.home.is_some())
            && aligns(&self.names(place), Name::is_any_depth, path.names(), |_| false, Name::contains)
    }

    /// Whether `path` matches as it is spelled, its wildcards and variables taken as plain characters.
    pub(crate) fn is_named_by(&self, path: &Path, place: &Place) -> bool {
        let spelled = path.text.split('/').map(Name::literal);
        aligns(&self.names(place), Name::is_any_depth, spelled, |_| false, Name::overlaps)
    }

    /// Whether the wildcards of `path`, or the start that it lacks, could make it match.
    pub(crate) fn is_reached_by(&self, path: &Path, place: &Place) -> bool {
        let open = |(n, name): (usize, _)| match name {
            Name { text: "..", .. } => Name::ANY_DEPTH,
            _ if n == 0 && !path.is_known() => Name::ANY_DEPTH,
            name => name,
        };
        let names = path.names().enumerate().map(open);
        aligns(&self.names(place), Name::is_any_depth, names, Name::is_any_depth, Name::overlaps)
    }

    pub(crate) fn is_relative(&self) -> bool {
        self.anchor == Anchor::Anywhere
    }

    /// A home that the call does not give could be any folder.
    fn names<'a>(&'a self, place: &'a Place) -> Vec<Name<'a>> {
        let mut names = Vec::with_capacity(self.names.len() + 4);
        match (self.anchor, &place.home) {
            (Anchor::Absolute, _) => {}
            (Anchor::Home, Some(home)) => names.extend(home.names()),
            _ => names.push(Name::ANY_DEPTH),
        }
        names.extend(self.names.iter().map(|(text, wild)| Name { text, wild: *wild }));
        names
    }
}
