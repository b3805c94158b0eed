//! Shell lines, case by case. They are only ever read here, never run.

mod commands;
mod limits;
mod lines;

use super::*;

fn place() -> Place {
    Place::new(Some("/srv/app"), Some("/home/mel"))
}

fn line(text: &str) -> Line {
    split(text, &place(), 10_000).unwrap()
}

/// Each piece as `kind:program:path`, with `.` for the call's folder.
fn pieces(text: &str) -> Vec<String> {
    let line = line(text);
    let describe = |piece: &Piece| {
        let kind = match &piece.kind {
            Kind::Unreadable(_) => return "unreadable".to_owned(),
            Kind::FileRead => "<".to_owned(),
            Kind::FileWrite => ">".to_owned(),
            kind => format!("{kind:?}").to_lowercase(),
        };
        let program = piece.command.map(|index| line.commands[index].program().to_owned());
        let path = piece.path.as_ref().map(|path| path.to_string().replace("/srv/app", "."));
        [Some(kind), program, path].into_iter().flatten().collect::<Vec<_>>().join(":")
    };
    line.pieces.iter().map(describe).collect()
}

/// Reports every row that fails, not only the first.
fn check<T: PartialEq<W> + std::fmt::Debug, W: std::fmt::Debug>(
    cases: &[(&str, W)],
    got: impl Fn(&str) -> T,
) {
    let differs = |(text, want): &(&str, W)| {
        let got = got(text);
        (got != *want).then(|| format!("{text:?}\n   got {got:?}\n  want {want:?}"))
    };
    let failures: Vec<String> = cases.iter().filter_map(differs).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
