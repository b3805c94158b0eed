//! `sayso undo`: lists this machine's checkpoints, and restores them by call or by task.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use sayso_adapters::checkpoint::{Checkpoint, Checkpoints, Kept, Obstacle, State, Undone};

use crate::credentials::Home;
use crate::json::{self, object};
use crate::output::{BAD, DONE, Format, Line, PLAIN, table};
use crate::text::moment;

const NO_COMMANDS: &str = "Terminal commands cannot be undone: only what file tools changed is kept.";

#[derive(Args)]
pub struct Undo {
    /// The call to undo, from the list
    call: Option<String>,
    /// Undo every call of this task, or look for CALL only there
    #[arg(long)]
    task: Option<String>,
    /// List what would be undone, and change nothing. With no call and no task, that is all it does
    #[arg(long)]
    list: bool,
    /// Overwrite later changes, keeping a checkpoint of them, and pass over what was not kept
    #[arg(long, conflicts_with = "list")]
    force: bool,
}

impl Undo {
    pub fn run(self, format: Format) -> Result<ExitCode> {
        let checkpoints = Checkpoints::new(Home::find()?.path());
        let mut chosen = checkpoints.list();
        let is = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|wanted| wanted == name);
        chosen.retain(|checkpoint| is(&self.task, &checkpoint.task) && is(&self.call, &checkpoint.call));
        let Some(named) = self.call.as_ref().or(self.task.as_ref()).filter(|_| !self.list) else {
            return list(&chosen, format);
        };
        ensure!(!chosen.is_empty(), "{named} has no checkpoint here; `sayso undo` lists them. {NO_COMMANDS}");
        let is_one_task = chosen.iter().all(|checkpoint| checkpoint.task == chosen[0].task);
        ensure!(is_one_task, "several tasks have a call {named}; name one with --task");
        let undone = checkpoints.undo(&chosen, self.force)?;
        print(&undone, self.force, format)?;
        Ok(if undone.obstacles.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn list(checkpoints: &[Checkpoint], format: Format) -> Result<ExitCode> {
    let shapes = json::list(checkpoints, |checkpoint| {
        let file = |file: &Kept| object! { path: file.path.clone(), before: before(file) };
        let files = Vec::from_iter(checkpoint.files.iter().map(file));
        object! { call: &checkpoint.call, task: &checkpoint.task, time: checkpoint.time, files: files }
    });
    let rows = checkpoints.iter().rev().flat_map(|Checkpoint { call, task, time, files, .. }| {
        files.iter().map(|file| {
            [
                moment(Some(*time)),
                call.clone(),
                task.clone(),
                before(file).into(),
                file.path.display().to_string(),
            ]
        })
    });
    format
        .print_list(shapes, "No checkpoints.", || table(["TIME", "CALL", "TASK", "BEFORE", "FILE"], rows))?;
    format.remark(format!("Restore with `sayso undo CALL` or `sayso undo --task TASK`. {NO_COMMANDS}"));
    DONE
}

fn before(file: &Kept) -> &'static str {
    match file.before {
        State::Absent => "absent",
        State::File(_) | State::Link(_) => "kept",
        State::Unknown(_) => "not kept",
    }
}

fn print(undone: &Undone, force: bool, format: Format) -> Result<()> {
    let Undone { restored, removed, obstacles, saved_as } = undone;
    let refused = json::list(obstacles, |obstacle| object! { path: &obstacle.path, cause: &obstacle.cause });
    let shape = object! { restored: restored, removed: removed, refused: refused, saved_as: saved_as, note: NO_COMMANDS };
    let refusal = |Obstacle { path, cause }: &Obstacle| {
        Line::styled(BAD, "Not restored").then(PLAIN, format!(" {}: {cause}", path.display()))
    };
    let ending = match saved_as {
        Some(call) => Some(format!("What this overwrote comes back with `sayso undo {call}`.")),
        None if !obstacles.is_empty() && !force => {
            Some("Nothing was changed. --force restores what it can.".into())
        }
        None if restored.len() + removed.len() + obstacles.len() == 0 => {
            Some("The files are as they were.".into())
        }
        None => None,
    };
    format.print(shape, || {
        let restored = restored.iter().map(|path| Line::from(format!("Restored {}", path.display())));
        let removed = removed.iter().map(|path| Line::from(format!("Removed {}", path.display())));
        restored
            .chain(removed)
            .chain(obstacles.iter().map(refusal))
            .chain(ending.map(Line::from))
            .chain([NO_COMMANDS.into()])
    })
}
