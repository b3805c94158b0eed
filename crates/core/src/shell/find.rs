//! Sorts the words of `find`, whose expression follows no other program's rules.

use super::arg::{Arg, Source};
use super::table::{Program, Role};
use super::usage::Usage;

/// The operands are the folders that it starts from. Each `marker` value is a name that it looks for.
pub(super) fn scan<'a>(program: &'static Program, args: &'a [Arg]) -> Usage<'a> {
    let mut usage = Usage::new(program, args);
    let text = |at: usize| args.get(at).map_or("", |arg| arg.text.as_str());
    let (mut at, mut in_expression) = (1, false);
    while let Some(arg) = args.get(at) {
        at += 1;
        let roles = program.options.exact(&arg.text);
        match arg.text.as_str() {
            "-H" | "-L" | "-P" | "-E" | "-X" | "-x" | "-s" | "-d" | "--" => {}
            level if level.starts_with("-O") => {}
            "-D" => at += 1,
            action @ ("-exec" | "-ok" | "-execdir" | "-okdir") => {
                let ends = |&end: &usize| text(end) == ";" || text(end) == "+" && text(end - 1) == "{}";
                let end = (at..args.len()).find(ends).unwrap_or(args.len());
                usage.inner.push((at..end, action.ends_with("dir")));
                (at, in_expression) = (end + 1, true);
            }
            word if word.starts_with('-') || matches!(word, "(" | ")" | "!" | ",") => {
                let roles = roles.unwrap_or_default();
                let is_excluded = matches!(text(at - 2), "!" | "-not") || text(at + 1) == "-prune";
                usage.given = usage.given.union(roles);
                in_expression = true;
                if let Some(value) =
                    args.get(at).filter(|_| roles.takes_value() || word.starts_with("-newer"))
                {
                    usage.values.extend((!is_excluded).then(|| (roles, value.clone())));
                    at += 1;
                }
                if arg.source != Source::Literal {
                    usage.given.add(Role::Runs);
                }
            }
            _ if !in_expression => usage.operands.push(arg),
            _ if arg.source != Source::Literal => usage.given.add(Role::Runs),
            _ => {}
        }
    }
    let splits = usage.values.iter().any(|(_, value)| value.loose && !value.shown.starts_with('"'));
    if splits || usage.operands.iter().any(|arg| arg.loose) {
        usage.given.add(Role::Runs);
    }
    usage
}
