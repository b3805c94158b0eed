//! The table of programs, read once from `programs.yaml`, which explains its keys.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::HashMap;
use serde::Deserialize;

const SOURCE: &str = include_str!("programs.yaml");

/// Each name's entry, which is parsed when first used: a hook's process lives for one line.
/// One that failed to parse would make its programs an `execute`; a test sees that all do parse.
static PROGRAMS: LazyLock<HashMap<&str, (&str, OnceLock<Table>)>> = LazyLock::new(|| {
    let names = |entry: &'static str| {
        let key = entry.strip_prefix('"').map_or_else(|| entry.split(':'), |quoted| quoted.split('"')).next();
        key.unwrap_or_default().split_whitespace().map(move |name| (name, (entry, OnceLock::new())))
    };
    entries().flat_map(names).collect()
});
/// Any first word of a program that is not in the table may be its subcommand.
static UNKNOWN: LazyLock<Program> =
    LazyLock::new(|| Program { subcommands: Some(Table::default()), is_unknown: true, ..Program::default() });
static PLAIN: LazyLock<Program> = LazyLock::new(Program::default);

#[derive(Default, Deserialize)]
#[serde(from = "BTreeMap<String, Program>")]
pub(super) struct Table(HashMap<String, Arc<Program>>);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Program {
    pub effect: Effect,
    pub operands: Operands,
    pub options: Options,
    pub subcommands: Option<Table>,
    pub skip: usize,
    pub operands_max: Option<usize>,
    pub here: bool,
    pub tree: bool,
    pub exact: bool,
    pub variables: bool,
    pub same_shell: bool,
    pub elsewhere: bool,
    pub sets: bool,
    pub evaluates: bool,
    pub hook_keys: String,
    #[serde(skip)]
    pub is_unknown: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Effect {
    Read,
    Write,
    Delete,
    Publish,
    #[default]
    Execute,
    Wrapper,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Operands {
    #[default]
    Paths,
    Reads,
    Text,
    Assignments,
    Items,
    Pattern,
    Sed,
    Awk,
    Copy,
    Move,
    Folder,
    Find,
    Command,
    Supplied,
    Tool,
    Line,
    Trap,
    Shell,
    Source,
    Login,
    Interpreter,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    Flag,
    Text,
    File,
    Cd,
    Target,
    Code,
    Line,
    Split,
    Pair,
    Attached,
    Marker,
    First,
    Last,
    Runs,
    Reads,
    Writes,
    Publishes,
    Tree,
    Lists,
    Shell,
    Inline,
    Elsewhere,
}

/// A set of roles.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Roles(u32);

#[derive(Default, Deserialize)]
#[serde(from = "BTreeMap<Role, String>")]
pub(super) struct Options {
    by_name: BTreeMap<String, Roles>,
    pub all: Roles,
}

/// The texts of the table's entries. Each starts in a line's first column.
fn entries() -> impl Iterator<Item = &'static str> {
    let lines = SOURCE.match_indices('\n').map(|(at, _)| at + 1);
    let mut starts = lines.filter(|at| !SOURCE[*at..].starts_with([' ', '#', '\r', '\n'])).peekable();
    std::iter::from_fn(move || Some(&SOURCE[starts.next()?..*starts.peek()?]))
}

fn listed(name: &str) -> Option<&'static Program> {
    let (entry, table) = PROGRAMS.get(name)?;
    table.get_or_init(|| serde_saphyr::from_str(entry).unwrap_or_default()).get(name)
}

impl Program {
    pub fn named(name: &str) -> &'static Program {
        // `python3.12` is an interpreter too, but `cat2` does not only read.
        let versioned = || listed(name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
        let found = listed(name).or_else(|| versioned().filter(|found| found.effect == Effect::Execute));
        found.unwrap_or(&UNKNOWN)
    }

    /// An `execute` with no subcommands and no known options.
    pub fn plain() -> &'static Program {
        &PLAIN
    }
}

impl Table {
    pub fn get(&self, name: &str) -> Option<&Program> {
        self.0.get(name).map(Arc::as_ref)
    }
}

impl From<BTreeMap<String, Program>> for Table {
    fn from(entries: BTreeMap<String, Program>) -> Table {
        let mut table = Table::default();
        for (names, program) in entries {
            let program = Arc::new(program);
            for name in names.split_whitespace() {
                let earlier = table.0.insert(name.to_owned(), program.clone());
                debug_assert!(earlier.is_none(), "`{name}` is in the table twice");
            }
        }
        table
    }
}

impl Operands {
    /// Whether options end at the first operand, because the words after it are another program's.
    pub fn end_options(self) -> bool {
        use Operands::{Command, Interpreter, Items, Line, Shell, Source, Supplied, Tool, Trap};
        matches!(self, Command | Supplied | Tool | Line | Trap | Shell | Source | Interpreter | Items)
    }
}

impl Options {
    pub fn exact(&self, name: &str) -> Option<Roles> {
        self.by_name.get(name).copied()
    }

    /// A long option may be cut short; it then has the roles of all that start with it.
    pub fn long(&self, name: &str) -> Option<Roles> {
        let from = self.by_name.range::<str, _>((Bound::Included(name), Bound::Unbounded));
        let longer = from.take_while(|(full, _)| full.starts_with(name)).map(|(_, roles)| *roles);
        self.exact(name).or_else(|| longer.reduce(Roles::union))
    }
}

impl From<BTreeMap<Role, String>> for Options {
    fn from(lists: BTreeMap<Role, String>) -> Options {
        let mut options = Options::default();
        for (role, names) in lists {
            options.all.add(role);
            for name in names.split_whitespace() {
                options.by_name.entry(name.to_owned()).or_default().add(role);
            }
        }
        options
    }
}

impl Roles {
    pub fn of(role: Role) -> Roles {
        Roles(1 << role as u32)
    }

    pub fn has(self, role: Role) -> bool {
        self.0 & Roles::of(role).0 != 0
    }

    pub fn add(&mut self, role: Role) {
        *self = self.union(Roles::of(role));
    }

    pub fn union(self, other: Roles) -> Roles {
        Roles(self.0 | other.0)
    }

    pub fn takes_value(self) -> bool {
        let roles = [Role::Text, Role::File, Role::Cd, Role::Target, Role::Code, Role::Line, Role::Split];
        roles.into_iter().any(|role| self.has(role))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_of_the_table_is_found_by_each_of_its_names() {
        let whole: Table = serde_saphyr::from_str(SOURCE).unwrap();
        assert_eq!(whole.0.len(), PROGRAMS.len());
        for name in whole.0.keys() {
            assert!(listed(name).is_some(), "{name}");
        }
    }
}
