//! Gives one simple command its pieces, and follows it into whatever it runs.

use smol_str::{SmolStr, format_smolstr};

use super::arg::{Arg, Source};
use super::command::{Command, Position, program_name};
use super::paths::Paths;
use super::syntax::is_name_char;
use super::table::{Effect, Operands, Program, Role};
use super::usage::Usage;
use super::walk::{Input, Step, Walker};
use super::{Kind, find, scripts};
use crate::secret::Access;

pub(super) const NOT_LITERAL: &str = "a program's name is not literal";
const NOT_SHOWN: &str = "a shell is fed text that is not literal";

/// How many levels of the walk a wrapper counts as.
const WRAPPER_LEVELS: usize = 5;
/// Variables that change what later commands do. Those that end in `_` are prefixes.
const STEERING: [&str; 12] =
    ["PATH", "HOME", "CDPATH", "IFS", "ENV", "PAGER", "PS4", "BASH_", "LD_", "DYLD_", "GIT_", "RIPGREP_"];

/// Text that a command hands to a shell.
struct Script {
    text: String,
    is_literal: bool,
}

impl Walker {
    pub fn command(&mut self, variables: &[Arg], args: &[Arg]) -> Step {
        if variables.is_empty() && args.is_empty() {
            return Ok(());
        }
        self.spend(variables.iter().chain(args).map(|arg| arg.shown.len() + 8).sum())?;
        let written = args.first().map_or("", |name| &name.text);
        let name = program_name(written);
        let is_by_path = name != written;
        let program = if args.is_empty() { Program::plain() } else { Program::named(&name) };
        let usage = if program.operands == Operands::Find {
            find::scan(program, args)
        } else {
            Usage::scan(program, args)
        };
        let program = usage.program;

        let outer = self.folders.clone();
        let mut paths = self.own_paths(variables, &usage)?;
        let script = self.script_of(&usage);
        let wraps_nothing = script.is_none() && usage.inner.iter().all(|(words, _)| words.is_empty());
        let executes = self.set_variables(variables, &usage)
            || !variables.is_empty()
            || is_by_path
            || usage.runs()
            || !only_prints(&usage)
            || usage.effect() == Effect::Wrapper && wraps_nothing && program.operands != Operands::Items;

        let index = self.line.commands.len();
        let mut command = self.describe(variables, &usage, name, &mut paths)?;
        if !wraps_nothing
            || program.effect == Effect::Wrapper
            || !(executes || usage.effect() == Effect::Execute)
        {
            command.stem = None;
        }
        self.line.commands.push(command);
        self.pieces(index, usage.effect(), executes, &mut paths)?;
        if args.first().is_some_and(|name| !name.is_literal()) {
            self.unreadable(NOT_LITERAL, Some(index))?;
        }
        let mut evaluated = variables.iter().chain(args.iter().filter(|_| program.sets || program.evaluates));
        if evaluated.any(|arg| has_subscript_that_runs(&arg.text)) {
            self.unreadable("an array subscript can run a command", Some(index))?;
        }

        if let Some(script) = script {
            if !script.is_literal {
                self.unreadable(NOT_SHOWN, Some(index))?;
            }
            self.deeper(WRAPPER_LEVELS, |walker| {
                walker.fed(Input::Stream, |walker| walker.script(&script.text))
            })?;
        }
        if !usage.given.has(Role::Reads) {
            self.inner_commands(index, &usage, &paths)?;
        }
        if program.operands == Operands::Folder && !is_by_path {
            self.change_folder(&usage)?;
        } else if !program.same_shell || is_by_path {
            self.folders = outer;
        }
        Ok(())
    }

    /// Also moves to where its options say that it runs.
    fn own_paths(&mut self, variables: &[Arg], usage: &Usage) -> Step<Paths> {
        let mut paths = Paths::default();
        variables.iter().try_for_each(|variable| self.assigned(variable, &mut paths))?;
        if let Some(name) = usage.args.first().filter(|name| name.text.contains('/')) {
            self.name(name, Access::Read, &mut paths)?;
        }
        for folder in usage.values(Role::Cd) {
            paths.named.extend(self.enter(folder)?.into_iter().map(|path| (path, Access::Read)));
        }
        self.paths(usage, &mut paths)?;
        if usage.program.elsewhere || usage.given.has(Role::Elsewhere) {
            self.lose_folder();
        }
        Ok(paths)
    }

    fn describe(
        &mut self,
        variables: &[Arg],
        usage: &Usage,
        program: SmolStr,
        paths: &mut Paths,
    ) -> Step<Command> {
        let mut words: Vec<SmolStr> =
            variables.iter().chain(usage.args).map(|arg| arg.shown.clone()).collect();
        if let Some(name) = words.get_mut(variables.len()).filter(|name| name.contains('=')) {
            *name = format_smolstr!("''{name}");
        }
        let mut positions = usage.positions.clone();
        if let (Some(last), Some(Arg { source: Source::Appended, .. })) =
            (positions.last_mut(), usage.args.last())
        {
            *last = Position::Appended;
        }
        // What a program does can depend on its input, unless the table knows all that it does.
        let input = match &self.input {
            Input::Text(text) if !matches!(usage.effect(), Effect::Read | Effect::Write | Effect::Delete) => {
                Some(text.clone())
            }
            _ => None,
        };
        self.spend(input.as_ref().map_or(0, |text| text.shown.len()))?;
        let typed = input.iter().filter(|_| usage.program.operands == Operands::Interpreter);
        let code: Vec<&str> = code(usage).into_iter().chain(typed).map(|arg| arg.text.as_str()).collect();
        let is_hook_key = |arg: &&Arg| {
            let key = arg.text.to_lowercase();
            usage.program.hook_keys.split_whitespace().any(|word| key.contains(word))
        };
        let sets_key = !usage.program.hook_keys.is_empty() && usage.runs();
        Ok(Command {
            words,
            variables: variables.len(),
            program,
            positions,
            stem: usage
                .stem
                .filter(|_| !usage.program.exact && !usage.args.is_empty() && usage.args[0].is_literal()),
            code: (!code.is_empty()).then(|| code.join("\n")),
            input: input.as_ref().map(|text| text.shown.clone()),
            paths: std::mem::take(&mut paths.named),
            sets_hooks: sets_key && usage.operands.iter().take(2).any(is_hook_key),
        })
    }

    /// A command that runs something keeps its writes and deletes, and is an `execute` too.
    fn pieces(&mut self, index: usize, effect: Effect, executes: bool, paths: &mut Paths) -> Step {
        let start = self.line.pieces.len();
        for (kind, changed) in [(Kind::Delete, &mut paths.deleted), (Kind::Write, &mut paths.written)] {
            changed.drain(..).try_for_each(|path| self.push(kind.clone(), Some(index), Some(path)))?;
        }
        if effect == Effect::Publish {
            self.push(Kind::Publish, Some(index), None)?;
        }
        let kind = match effect {
            _ if executes => Kind::Execute,
            _ if self.line.pieces.len() > start => return Ok(()),
            Effect::Read | Effect::Write => Kind::Read,
            Effect::Wrapper => Kind::Wrapper,
            _ => Kind::Execute,
        };
        self.push(kind, Some(index), None)
    }

    fn script_of(&self, usage: &Usage) -> Option<Script> {
        let joined = |args: &[&Arg]| Script {
            text: args.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(" "),
            is_literal: args.iter().all(|arg| arg.is_literal()),
        };
        let hidden = || Script { text: String::new(), is_literal: false };
        let from_input = || if let Input::Text(text) = &self.input { joined(&[text]) } else { hidden() };
        if usage.given.has(Role::Reads) {
            return None;
        }
        if let Some(line) = usage.values(Role::Line).last() {
            return Some(joined(&[line]));
        }
        if let Some(words) = usage.values(Role::Split).last() {
            let rest = usage.operands.iter().map(|arg| arg.shown.as_str());
            return Some(Script {
                text: ["env", &words.text].into_iter().chain(rest).collect::<Vec<_>>().join(" "),
                is_literal: words.is_literal() && !words.text.contains(['\\', '#']),
            });
        }
        let first = usage.operands.first().copied();
        match (usage.program.operands, first) {
            (Operands::Line, Some(_)) => Some(joined(&usage.operands)),
            (Operands::Trap, Some(line)) if line.text != "-" => Some(joined(&[line])),
            (Operands::Shell, Some(line)) if usage.given.has(Role::Inline) => Some(joined(&[line])),
            (Operands::Shell, None) | (Operands::Login, _) => Some(from_input()),
            _ if usage.given.has(Role::Shell) && usage.inner.is_empty() => Some(from_input()),
            (Operands::Shell | Operands::Source, Some(file)) => {
                let is_special =
                    ["dev/fd/", "dev/std", "proc/"].iter().any(|folder| file.text.contains(folder));
                match file.source {
                    Source::Stream | Source::Appended => Some(hidden()),
                    _ if matches!(file.text.as_str(), "/dev/stdin" | "/dev/fd/0") => Some(from_input()),
                    _ => (is_special && file.text.starts_with(['/', '.'])).then(hidden),
                }
            }
            _ => None,
        }
    }

    fn inner_commands(&mut self, outer: usize, usage: &Usage, paths: &Paths) -> Step {
        let found = Source::Found(paths.starts.as_slice().into());
        for (range, runs_where_found) in &usage.inner {
            let words = &usage.args[range.clone()];
            let is_variable = |arg: &&Arg| {
                usage.program.variables && arg.text.contains('=') && !arg.text.starts_with(['$', '`'])
            };
            let (variables, words) = words.split_at(words.iter().take_while(is_variable).count());
            let supplied =
                |marker: &str, source| words.iter().map(|arg| arg.supplied(marker, source)).collect();
            let (words, input): (Vec<Arg>, _) = match usage.program.operands {
                Operands::Find => (supplied("{}", &found), self.input.clone()),
                Operands::Supplied if usage.given.has(Role::Marker) => {
                    let marker = usage.values(Role::Marker).last().map_or("{}", |marker| &marker.text);
                    (supplied(marker, &Source::Variable), Input::Stream)
                }
                Operands::Supplied => {
                    (words.iter().cloned().chain([Arg::appended()]).collect(), Input::Stream)
                }
                _ => (words.to_vec(), self.input.clone()),
            };
            let (first_command, first_piece) = (self.line.commands.len(), self.line.pieces.len());
            let before = self.folders.clone();
            if *runs_where_found {
                self.spend(paths.starts.iter().map(|start| start.as_str().len() + 8).sum())?;
                self.move_to(paths.starts.iter().map(|start| start.tree()));
            }
            self.deeper(WRAPPER_LEVELS, |walker| {
                walker.fed(input, |walker| walker.command(variables, &words))
            })?;
            match usage.program.operands {
                Operands::Find => self.folders = before,
                Operands::Tool => self.answer_for_tool(outer, range.start, first_command, first_piece),
                _ => {}
            }
        }
        Ok(())
    }

    /// `npx` and its kin are the `execute`; the tool that they start can be tightened, but does not ask again.
    fn answer_for_tool(&mut self, outer: usize, offset: usize, tool: usize, first_piece: usize) {
        for piece in &mut self.line.pieces[first_piece..] {
            if matches!(piece.kind, Kind::Read | Kind::Execute) {
                piece.kind = Kind::Wrapper;
            }
        }
        if let Ok([outer, tool]) = self.line.commands.get_disjoint_mut([outer, tool]) {
            outer.stem = tool.stem.map(|stem| offset + tool.variables + stem);
            outer.code.clone_from(&tool.code);
        }
    }

    fn change_folder(&mut self, usage: &Usage) -> Step {
        let home = Arg { text: "~".into(), tilde: true, ..Arg::default() };
        let is_cd = self.line.commands.last().is_some_and(|command| command.program == "cd");
        let folder = match usage.operands.as_slice() {
            [] if is_cd => Some(&home),
            [folder] if is_cd || usage.strangers.is_empty() && !folder.text.starts_with('+') => Some(*folder),
            _ => None,
        };
        let is_searched = |folder: &Arg| self.is_steered && !folder.text.starts_with(['/', '.']);
        match folder.filter(|folder| folder.text != "-" && !is_searched(folder)) {
            Some(folder) => _ = self.enter(folder)?,
            None => self.lose_folder(),
        }
        Ok(())
    }

    /// Notes what the command does to variables, and says whether that steers later commands.
    fn set_variables(&mut self, variables: &[Arg], usage: &Usage) -> bool {
        let is_loop = usage.program.operands == Operands::Items;
        let set = usage
            .args
            .iter()
            .skip(1)
            .take(if is_loop { 1 } else { usize::MAX })
            .filter(|_| usage.program.sets);
        let mut steers = false;
        for name in variables.iter().chain(set).filter_map(|arg| arg.text.split(['=', '+']).next()) {
            self.is_steered |= matches!(name, "HOME" | "CDPATH");
            steers |= STEERING
                .iter()
                .any(|known| name == *known || known.ends_with('_') && name.starts_with(known));
        }
        if usage.program.sets && usage.program.effect != Effect::Execute {
            let is_plain = |item: &Arg| {
                item.source == Source::Literal
                    && !item.text.starts_with('-')
                    && !item.text.contains(char::is_whitespace)
            };
            self.is_fed |= !is_loop || usage.args.len() < 3 || !usage.args.iter().all(is_plain);
        }
        steers
    }
}

/// The code that stands in its words.
fn code<'a>(usage: &'a Usage) -> Vec<&'a Arg> {
    let is_script =
        matches!(usage.program.operands, Operands::Sed | Operands::Awk) && !usage.given.has(Role::First);
    usage.values(Role::Code).chain(usage.operands.first().copied().filter(|_| is_script)).collect()
}

fn only_prints(usage: &Usage) -> bool {
    let check = match usage.program.operands {
        Operands::Sed => scripts::sed_only_prints,
        Operands::Awk => scripts::awk_only_prints,
        _ => return true,
    };
    let code = code(usage);
    code.iter().all(|arg| arg.source == Source::Literal)
        && check(&code.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join("\n"))
}

/// Bash runs the substitution in `'a[$(…)]'` when it takes that text for a number or a name.
fn has_subscript_that_runs(text: &str) -> bool {
    let mut subscripts = text.match_indices('[').filter(|(at, _)| text[..*at].ends_with(is_name_char));
    let inside = subscripts.next().and_then(|(at, _)| text[at..].rsplit_once(']'));
    inside.is_some_and(|(inside, _)| inside.contains('`') || inside.replace("$((", "").contains("$("))
}
