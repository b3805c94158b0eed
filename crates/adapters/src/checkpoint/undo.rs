//! Puts files back as checkpoints found them: all of them, or none if one was changed since.

use std::collections::BTreeMap;
use std::fs;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Change, Checkpoint, Checkpoints, Kept, State};
use crate::files::{digest, if_present, real_entry, replace};

#[derive(Debug)]
pub struct Obstacle {
    pub path: PathBuf,
    pub cause: String,
}

#[derive(Debug, Default)]
pub struct Undone {
    pub restored: Vec<PathBuf>,
    /// Files that the calls made.
    pub removed: Vec<PathBuf>,
    /// Without `force`, nothing was done if there are any. With it, these files were left as they are.
    pub obstacles: Vec<Obstacle>,
    /// The checkpoint of what `force` overwrote.
    pub saved_as: Option<String>,
}

/// One file on its way back through the checkpoints.
struct Way<'a> {
    now: State,
    /// The oldest checkpoint's entry so far, and where its content is.
    oldest: Option<(&'a Kept, PathBuf)>,
    /// Why going back would lose something.
    loss: Option<String>,
}

impl Checkpoints {
    /// Undoes `checkpoints`, which come newest first, and forgets them.
    pub fn undo(&self, checkpoints: &[Checkpoint], force: bool) -> Result<Undone> {
        let (mut undone, mut steps, mut overwritten) = (Undone::default(), Vec::new(), Vec::new());
        for (path, Way { now, oldest, loss }) in self.ways(checkpoints) {
            let Some((kept, stored)) = oldest.filter(|(kept, _)| !is_same(&kept.before, &now)) else {
                continue;
            };
            let mut blocked = |cause| undone.obstacles.push(Obstacle { path: path.into(), cause });
            match (old_content(kept, &stored), loss) {
                (Err(cause), _) => blocked(cause),
                (_, Some(cause)) if !force => blocked(cause),
                (Ok(content), loss) => {
                    overwritten.extend(loss.map(|_| (path.to_owned(), Change::Unknown)));
                    steps.push((kept, content));
                }
            }
        }
        if !force && !undone.obstacles.is_empty() {
            return Ok(undone);
        }
        let call = format!("undo-{:08x}", rand::random::<u32>());
        let saved = (!overwritten.is_empty()).then(|| self.store(&call, "", &overwritten)).transpose()?;
        for (kept, content) in steps {
            restore(kept, &content).with_context(|| format!("cannot restore {}", kept.path.display()))?;
            if kept.before == State::Absent { &mut undone.removed } else { &mut undone.restored }
                .push(kept.path.clone());
        }
        if let Some(name) = saved {
            self.seal(&name)?;
            undone.saved_as = Some(call);
        }
        for checkpoint in checkpoints.iter().filter(|_| undone.obstacles.is_empty()) {
            if_present(fs::remove_dir_all(&checkpoint.folder)).context("cannot remove a checkpoint")?;
        }
        Ok(undone)
    }

    fn ways<'a>(&self, checkpoints: &'a [Checkpoint]) -> BTreeMap<&'a Path, Way<'a>> {
        let mut ways = BTreeMap::new();
        for checkpoint in checkpoints {
            for (position, kept) in checkpoint.files.iter().enumerate() {
                let start = || Way { now: self.state(&kept.path), oldest: None, loss: None };
                let way = ways.entry(kept.path.as_path()).or_insert_with(start);
                let left = way.oldest.as_ref().map_or(&way.now, |(later, _)| &later.before);
                // A tool that failed has left the file as it found it.
                if !is_same(left, &kept.after) && !is_same(left, &kept.before) {
                    way.loss.get_or_insert(match &kept.after {
                        State::Unknown(why) => format!("it may have been changed since, and {why}"),
                        _ => format!("it was changed after call {}", checkpoint.call),
                    });
                }
                way.oldest = Some((kept, checkpoint.folder.join(position.to_string())));
            }
        }
        ways
    }
}

fn is_same(one: &State, other: &State) -> bool {
    one == other && !matches!(one, State::Unknown(_))
}

/// What to put back, or why that cannot be done.
fn old_content(kept: &Kept, stored: &Path) -> Result<Vec<u8>, String> {
    if real_entry(&kept.path) != kept.path {
        return Err("a folder above it has become a link".into());
    }
    match &kept.before {
        State::Unknown(why) => Err(format!("its old content was not kept, because {why}")),
        State::File(wanted) => {
            let content = fs::read(stored).unwrap_or_default();
            if digest(&content) == *wanted { Ok(content) } else { Err("its checkpoint is damaged".into()) }
        }
        State::Absent | State::Link(_) => Ok(Vec::new()),
    }
}

fn restore(kept: &Kept, content: &[u8]) -> io::Result<()> {
    #[cfg(unix)]
    let permissions = kept.mode.map(std::os::unix::fs::PermissionsExt::from_mode);
    #[cfg(not(unix))]
    let permissions = None;
    if let State::File(_) = kept.before {
        return replace(&kept.path, content, permissions);
    }
    if_present(fs::remove_file(&kept.path))?;
    match &kept.before {
        State::Link(target) => {
            kept.path.parent().map(fs::create_dir_all).transpose()?;
            symlink(target, &kept.path)
        }
        _ => Ok(()),
    }
}
