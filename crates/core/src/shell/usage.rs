//! Sorts a command's words into options, their values, subcommands and operands.

use std::ops::Range;

use super::arg::Arg;
use super::command::Position;
use super::table::{Effect, Operands, Program, Role, Roles};

pub(super) struct Usage<'a> {
    pub args: &'a [Arg],
    /// The table's entry for the last subcommand, or else for the program.
    pub program: &'static Program,
    /// The roles of all options that were given.
    pub given: Roles,
    pub values: Vec<(Roles, Arg)>,
    pub operands: Vec<&'a Arg>,
    /// Options that the table does not know, which may hold a path.
    pub strangers: Vec<&'a Arg>,
    pub positions: Vec<Position>,
    /// How many words lead up to the last subcommand, unless that is not literal.
    pub stem: Option<usize>,
    /// The commands that it runs, each with whether it runs where `find` finds something.
    pub inner: Vec<(Range<usize>, bool)>,
}

impl<'a> Usage<'a> {
    pub fn new(program: &'static Program, args: &'a [Arg]) -> Self {
        Usage {
            args,
            program,
            given: Roles::default(),
            values: Vec::new(),
            operands: Vec::new(),
            strangers: Vec::new(),
            positions: vec![Position::Other; args.len()],
            stem: Some(1),
            inner: Vec::new(),
        }
    }

    pub fn scan(program: &'static Program, args: &'a [Arg]) -> Self {
        let mut usage = Usage::new(program, args);
        let (mut at, mut after_stranger) = (1, false);
        let mut has_options = program.operands != Operands::Items;
        while let Some(arg) = args.get(at) {
            let strangers = usage.strangers.len();
            if arg.loose && has_options && usage.can_be_steered() {
                usage.given.add(Role::Runs);
            }
            if has_options && arg.text == "--" {
                has_options = false;
            } else if has_options && usage.is_option(&arg.text) {
                at += usage.option(at);
                if usage.given.has(Role::Last) {
                    usage.operands.extend(args.iter().skip(at + 1));
                    break;
                }
            } else if usage.program.subcommands.is_some() {
                usage.subcommand(at, after_stranger);
            } else if usage.program.operands.end_options() && usage.operands.len() >= usage.program.skip {
                usage.rest(at);
                break;
            } else {
                usage.operands.push(arg);
            }
            after_stranger = usage.strangers.len() > strangers && !arg.text.contains('=');
            at += 1;
        }
        usage
    }

    /// The values of the options with this role.
    pub fn values(&self, role: Role) -> impl Iterator<Item = &Arg> {
        self.values.iter().filter(move |(roles, _)| roles.has(role)).map(|(_, value)| value)
    }

    /// The effect that the table and the options give it, apart from running something.
    pub fn effect(&self) -> Effect {
        let changes =
            [(Role::Publishes, Effect::Publish), (Role::Writes, Effect::Write), (Role::Reads, Effect::Read)];
        match changes.into_iter().find(|(role, _)| self.given.has(*role)) {
            Some((_, Effect::Write)) if self.program.operands == Operands::Find => Effect::Delete,
            Some((_, effect)) => effect,
            None if self.program.operands == Operands::Find && !self.inner.is_empty() => Effect::Wrapper,
            None => self.program.effect,
        }
    }

    /// Whether an option, or an operand too many, makes it write or run something.
    pub fn runs(&self) -> bool {
        let count =
            || self.operands.iter().map(|arg| if arg.wild || arg.loose { 2 } else { 1 }).sum::<usize>();
        self.given.has(Role::Runs)
            || !self.given.has(Role::Lists) && self.program.operands_max.is_some_and(|max| count() > max)
    }

    /// Whether a word that only the running shell knows could change what it does.
    fn can_be_steered(&self) -> bool {
        self.program.options.all.has(Role::Runs) && self.program.operands != Operands::Text
            || self.program.effect == Effect::Wrapper
    }

    fn is_option(&self, text: &str) -> bool {
        let takes_plus = self.program.operands == Operands::Shell || self.program.subcommands.is_some();
        match text.as_bytes() {
            [b'-', _, ..] => true,
            [b'+', _, ..] => takes_plus,
            _ => self.program.options.exact(text).is_some(),
        }
    }

    /// Reads the option at `at`, and says how many further words it takes.
    fn option(&mut self, at: usize) -> usize {
        let (arg, options) = (&self.args[at], &self.program.options);
        let (name, attached) =
            arg.text.split_once('=').map_or((&*arg.text, None), |(name, value)| (name, Some(value)));
        let is_long = name.starts_with("--") && name.len() > 2;
        let whole =
            if is_long { options.long(name) } else { options.exact(name).filter(|_| name.len() != 2) };
        if let Some(roles) = whole {
            return self.give(roles, at, attached);
        }
        if is_long || name.starts_with('+') && self.program.operands != Operands::Shell {
            self.stranger(arg);
            return 0;
        }
        let (mut taken, mut is_known) = (0, true);
        for (offset, letter) in arg.text.char_indices().skip(1) {
            let mut name = [b'-'; 5];
            let len = 1 + letter.encode_utf8(&mut name[1..]).len();
            let Some(roles) = str::from_utf8(&name[..len]).ok().and_then(|name| options.exact(name)) else {
                is_known &= letter.is_ascii_digit();
                continue;
            };
            // A shell takes the value of `-o` from the next word, wherever the letter stands.
            let ends = (roles.takes_value() || roles.has(Role::Attached))
                && self.program.operands != Operands::Shell;
            let rest = Some(&arg.text[offset + letter.len_utf8()..]).filter(|rest| ends && !rest.is_empty());
            taken += self.give(roles, at + taken, rest);
            if ends {
                break;
            }
        }
        if !is_known {
            self.stranger(arg);
        }
        taken
    }

    fn give(&mut self, roles: Roles, at: usize, attached: Option<&str>) -> usize {
        // `--version` is taken at its word only when it stands alone.
        let is_believed =
            !roles.has(Role::Reads) || self.args.len() == 2 || self.program.operands == Operands::Command;
        self.given = self.given.union(if is_believed { roles } else { Roles::of(Role::Runs) });
        if roles.has(Role::Pair) {
            self.values.extend(self.args.get(at + 2).map(|value| (roles, value.clone())));
            return 2;
        }
        if let Some(value) = attached {
            self.values.push((roles, self.args[at].piece(value)));
            return 0;
        }
        // On macOS, `sed -i ''` gives its suffix as a word of its own.
        let takes = |next: &&Arg| roles.takes_value() || roles.has(Role::Attached) && next.text.is_empty();
        let Some(value) = self.args.get(at + 1).filter(takes) else { return 0 };
        if value.loose && !value.shown.starts_with('"') && self.can_be_steered() {
            self.given.add(Role::Runs);
        }
        self.values.push((roles, value.clone()));
        self.positions[at + 1] = Position::Value;
        1
    }

    /// An unknown option could take the next word, and so move the subcommand or the wrapped command.
    fn stranger(&mut self, arg: &'a Arg) {
        self.strangers.push(arg);
        let leads = self.program.subcommands.is_some() || self.program.effect == Effect::Wrapper;
        if leads && self.program.operands != Operands::Shell {
            self.given.add(Role::Runs);
        }
    }

    fn subcommand(&mut self, at: usize, after_stranger: bool) {
        let arg = &self.args[at];
        let known = |arg: &Arg| self.program.subcommands.as_ref()?.get(&arg.text);
        if let Some(program) = known(arg) {
            (self.program, self.stem) = (program, Some(at + 1));
            self.positions[at] = Position::Subcommand;
            return;
        }
        self.operands.push(arg);
        let mut later = self.args[at + 1..].iter().filter(|arg| !arg.text.starts_with('-'));
        if after_stranger && later.next().and_then(known).is_some() {
            return;
        }
        let is_word = arg.text.chars().all(|c| c.is_ascii_alphabetic() || matches!(c, '-' | '_' | ':'));
        if is_word || !self.program.is_unknown {
            self.stem = arg.is_literal().then_some(at + 1);
        }
        if !after_stranger {
            self.positions[at] = Position::Subcommand;
        }
        self.stem = self.stem.filter(|_| !self.program.exact);
        self.program = Program::plain();
    }

    /// The words from `at` on are no longer its options.
    fn rest(&mut self, at: usize) {
        if matches!(self.program.operands, Operands::Command | Operands::Supplied | Operands::Tool) {
            self.inner.push((at..self.args.len(), false));
        } else {
            self.operands.extend(&self.args[at..]);
        }
    }
}
