//! Which of a command's words name paths, and which paths they name.

use super::UNFOLDED;
use super::arg::{Arg, Source};
use super::table::{Effect, Operands, Role};
use super::usage::Usage;
use super::walk::{Input, Step, Walker};
use crate::path::{Path, Place, Spelling};
use crate::secret::Access;

/// What a path costs beyond its text, in bytes of work.
const PATH_WORK: usize = 16;
/// The longest folder that `cd` is followed into; a system call takes none longer.
const FOLDER_LEN_MAX: usize = 4096;

/// The paths of one command.
#[derive(Default)]
pub(super) struct Paths {
    pub named: Vec<(Path, Access)>,
    pub written: Vec<Path>,
    pub deleted: Vec<Path>,
    /// Where `find` starts.
    pub starts: Vec<Path>,
}

/// Whether it names a stream and no file.
pub(super) fn is_device(arg: &Arg, writes: bool) -> bool {
    arg.is_literal()
        && match arg.text.as_str() {
            "/dev/null" | "/dev/stdout" | "/dev/stderr" | "/dev/tty" | "/dev/fd/1" | "/dev/fd/2" => true,
            "/dev/stdin" | "/dev/fd/0" => !writes,
            _ => false,
        }
}

impl Walker {
    /// The path that a whole word names, from each folder that the shell may be in.
    pub fn resolve(&mut self, arg: &Arg) -> Step<Vec<Path>> {
        let mut paths: Vec<Path> = Vec::with_capacity(1);
        if let Source::Found(starts) = &arg.source {
            for start in starts.iter() {
                paths.push(self.charged(found(start, &arg.text))?);
            }
            return Ok(paths);
        }
        for n in 0..self.folders.len() {
            let path = self.charged(self.spelled(arg, &self.folders[n]))?;
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        Ok(paths)
    }

    /// Moves into the folder that `arg` names, and gives the paths that it stands for.
    pub fn enter(&mut self, arg: &Arg) -> Step<Vec<Path>> {
        let paths = self.resolve(arg)?;
        if paths.iter().any(|path| path.as_str().len() > FOLDER_LEN_MAX) {
            self.lose_folder();
        } else {
            self.move_to(paths.iter().cloned());
        }
        Ok(paths)
    }

    pub fn paths(&mut self, usage: &Usage, paths: &mut Paths) -> Step {
        let (program, effect) = (usage.program, usage.effect());
        let may_change = effect == Effect::Execute && program.operands != Operands::Reads || usage.runs();
        let access = if may_change { Access::Change } else { Access::Read };
        for (roles, value) in &usage.values {
            if roles.has(Role::File) && !value.text.starts_with('!') || value.text.starts_with('@') {
                self.mention(value, access, paths)?;
            }
        }
        if program.operands != Operands::Text {
            usage.strangers.iter().try_for_each(|option| self.mention(option, access, paths))?;
        }

        let skipped = match program.operands {
            Operands::Text | Operands::Line | Operands::Trap | Operands::Login => usage.operands.len(),
            Operands::Pattern | Operands::Sed | Operands::Awk => usize::from(!usage.given.has(Role::First)),
            Operands::Shell => usize::from(usage.given.has(Role::Inline)),
            _ => program.skip,
        };
        let (text, operands) = usage.operands.split_at(skipped.min(usage.operands.len()));
        // The shell expands a `*` into names, whatever the program takes them for.
        for glob in text.iter().filter(|arg| arg.wild && arg.text.contains('*')) {
            self.name(glob, Access::Read, paths)?;
        }
        let is_tree = program.tree || usage.given.has(Role::Tree);
        let reads_input =
            !program.here && !usage.given.has(Role::Tree) && !matches!(self.input, Input::Terminal);
        let takes_folder = program.here || is_tree && program.effect == Effect::Read && !reads_input;
        let here = Arg { text: ".".into(), ..Arg::default() };
        let operands = if operands.is_empty() && takes_folder { &[&here] } else { operands };

        match (program.operands, effect) {
            (Operands::Find, _) => self.find_paths(usage, operands, paths),
            (Operands::Copy | Operands::Move, _) => self.copy_paths(usage, operands, paths),
            (Operands::Assignments, _) => operands.iter().try_for_each(|arg| self.assigned(arg, paths)),
            (Operands::Items, _) => {
                let mut items =
                    operands.iter().filter(|arg| arg.source == Source::Literal || arg.text.contains('/'));
                items.try_for_each(|arg| self.name(arg, Access::Read, paths).map(drop))
            }
            (_, Effect::Write | Effect::Delete) => {
                operands.iter().try_for_each(|arg| self.change(arg, effect, paths).map(drop))
            }
            _ => operands.iter().try_for_each(|arg| {
                if is_tree {
                    self.mention(arg, Access::ReadTree, paths)?;
                }
                if !is_tree || may_change { self.mention(arg, access, paths) } else { Ok(()) }
            }),
        }
    }

    /// The paths in the value of `NAME=value`. A value that only passes a variable on names none.
    pub fn assigned(&mut self, arg: &Arg, paths: &mut Paths) -> Step {
        match arg.text.split_once('=') {
            Some((_, value)) if arg.source == Source::Literal || value.contains('/') => {
                self.mention(&arg.piece(value), Access::Read, paths)
            }
            _ => Ok(()),
        }
    }

    pub fn name(&mut self, arg: &Arg, access: Access, paths: &mut Paths) -> Step<Vec<Path>> {
        let named = if arg.source == Source::Stream { Vec::new() } else { self.resolve(arg)? };
        paths.named.extend(named.iter().map(|path| (path.clone(), access)));
        Ok(named)
    }

    /// A word that may be a path, or hold some: `--out=a`, `-Ia/b`, `@a`, `if=a`, `HEAD:a`, `file:///a`.
    fn mention(&mut self, arg: &Arg, access: Access, paths: &mut Paths) -> Step {
        let mut text = arg.text.as_str();
        if let Some((before, address)) = text.split_once("://") {
            let is_file = before.to_ascii_lowercase().ends_with("file");
            let path = address.find('/').filter(|_| is_file).map(|slash| arg.piece(&address[slash..]));
            path.map(|path| self.name(&path, access, paths)).transpose()?;
            // With a slash or a `..`, it can still be a path to a program that knows no addresses.
            if !before.contains('/') && !address.contains("..") {
                return Ok(());
            }
        }
        let is_option = text.starts_with('-');
        if !text.is_empty() && (!is_option || text.contains("..")) {
            self.name(arg, access, paths)?;
        }
        if is_option {
            let after_name =
                text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
            text = after_name.trim_prefix('=');
            if !text.is_empty() {
                self.name(&arg.piece(text), access, paths)?;
            }
        }
        const SEPARATORS: [char; 6] = ['=', ':', ',', '@', '<', ';'];
        let is_windows = matches!(text.as_bytes(), [_, b':', b'\\' | b'/', ..]);
        if text.contains(SEPARATORS) && !is_windows && !text.contains(char::is_whitespace) {
            for piece in text.split(SEPARATORS).filter(|piece| !piece.is_empty()) {
                self.name(&arg.piece(piece), access, paths)?;
            }
        }
        Ok(())
    }

    fn change(&mut self, arg: &Arg, effect: Effect, paths: &mut Paths) -> Step<Vec<Path>> {
        if effect == Effect::Write && is_device(arg, true) {
            return Ok(Vec::new());
        }
        let changed = self.name(arg, Access::Change, paths)?;
        if effect == Effect::Write { &mut paths.written } else { &mut paths.deleted }
            .extend(changed.iter().cloned());
        Ok(changed)
    }

    fn copy_paths(&mut self, usage: &Usage, operands: &[&Arg], paths: &mut Paths) -> Step {
        let moves = usage.program.operands == Operands::Move;
        let (sources, target) = match (usage.values(Role::Target).last(), operands) {
            (Some(target), sources) => (sources, target),
            // A last word that can expand to several holds sources too.
            (None, [.., last]) if !last.is_literal() && (last.loose || operands.len() == 1) => {
                (operands, *last)
            }
            (None, [sources @ .., last]) => (sources, *last),
            (None, []) => return Ok(()),
        };
        let targets = match usage.effect() {
            Effect::Write if !moves => self.change(target, Effect::Write, paths)?,
            _ => self.name(target, Access::Change, paths)?,
        };
        let access =
            if usage.program.tree || usage.given.has(Role::Tree) { Access::ReadTree } else { Access::Read };
        for source in sources {
            let files = if moves {
                self.change(source, Effect::Delete, paths)?
            } else {
                self.name(source, access, paths)?
            };
            if usage.effect() == Effect::Execute && source.text.contains(':') {
                self.mention(source, access, paths)?;
            }
            // The target may be a folder, and then the file keeps its name.
            let name = files.first().and_then(|file| file.names().last());
            for (target, name) in targets.iter().filter_map(|target| Some((target, name?))) {
                let inside = target.join(name.text, Spelling { wild: name.wild, variable: false });
                paths.named.push((self.charged(inside)?, Access::Change));
            }
        }
        if moves {
            paths.written.extend(targets);
        }
        Ok(())
    }

    fn find_paths(&mut self, usage: &Usage, starts: &[&Arg], paths: &mut Paths) -> Step {
        let effect = usage.effect();
        let access = if effect == Effect::Read { Access::ReadTree } else { Access::Read };
        if usage.given.has(Role::Elsewhere) {
            paths.starts.push(Path::unknown("$@"));
        }
        for start in starts {
            let named = self.name(start, access, paths)?;
            paths.starts.extend(named);
        }
        if effect == Effect::Read {
            return Ok(());
        }
        // It hands the files that it looks for to something that may change them.
        for tree in paths.starts.iter().map(Path::tree) {
            for name in usage.values(Role::Marker) {
                let spelling = Spelling { wild: true, variable: name.source != Source::Literal };
                paths.named.push((self.charged(tree.join(&name.text, spelling))?, Access::Change));
            }
            if effect == Effect::Delete {
                paths.named.push((tree.clone(), Access::Change));
                paths.deleted.push(tree);
            }
        }
        Ok(())
    }

    fn spelled(&self, arg: &Arg, place: &Place) -> Path {
        let spelling = Spelling { wild: arg.wild, variable: arg.source != Source::Literal };
        let unfolded = self.keeps_dots.then(|| unfolded(&arg.text));
        let text = unfolded.as_deref().unwrap_or(&arg.text);
        match text.starts_with('~') {
            true if !arg.tilde => Path::spelled(&format!("./{text}"), spelling, place),
            true if self.is_steered => Path::spelled(text, spelling, &place.without_home()),
            _ => Path::spelled(text, spelling, place),
        }
    }

    fn charged(&mut self, path: Path) -> Step<Path> {
        self.spend(path.as_str().len() + PATH_WORK).map(|()| path)
    }
}

/// Marks the names that folding would drop, since on a disk they follow a link.
fn unfolded(text: &str) -> String {
    let mark = |name: &str| if name == ".." { format!("{UNFOLDED}..") } else { name.to_owned() };
    let marked = text.split('/').map(mark).collect::<Vec<_>>().join("/");
    if text.ends_with('/') || text.ends_with("/.") { format!("{marked}/{UNFOLDED}.") } else { marked }
}

/// What a word with `{}` in it names when `find` starts from `start`.
fn found(start: &Path, text: &str) -> Path {
    let wild = Spelling { wild: true, variable: false };
    match text.strip_prefix("{}").filter(|rest| !rest.contains("..")) {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            start.tree().join(rest, Spelling::default())
        }
        Some(rest) => start.tree().join(&format!("*{rest}"), wild),
        None => Path::spelled(
            &text.replace("{}", "$@"),
            Spelling { wild: false, variable: true },
            &Place::default(),
        ),
    }
}
