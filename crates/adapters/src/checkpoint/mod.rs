//! What files held before an agent's tool changed them, kept on this machine under `SAYSO_HOME`.
//!
//! A checkpoint is a folder, named by its time and size, with a record and the old contents. The
//! record is written last, so a folder without one is no checkpoint.

mod undo;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::undo::{Obstacle, Undone};
use crate::files::{digest, if_present, private_folder};

const RECORD: &str = "record.json";

#[derive(Clone, Copy)]
struct Bounds {
    file_bytes: u64,
    call_bytes: u64,
    all_bytes: u64,
    /// What a checkpoint counts for at least, which bounds their number.
    least_bytes: u64,
    age: SignedDuration,
}

const BOUNDS: Bounds = Bounds {
    file_bytes: 10 << 20,
    call_bytes: 64 << 20,
    all_bytes: 256 << 20,
    least_bytes: 128 << 10,
    age: SignedDuration::from_hours(7 * 24),
};

/// What a tool says that it will do to a file.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Content(String),
    Replacement { old: String, new: String },
    Removal,
    Unknown,
}

/// What is at a path. Two are equal if nothing was changed between them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Absent,
    /// Holds the digest of its content.
    File(String),
    Link(PathBuf),
    /// Holds why it is not known.
    Unknown(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kept {
    pub path: PathBuf,
    pub before: State,
    /// What the tool was to leave, and once it has run, what it did leave.
    after: State,
    mode: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(skip)]
    folder: PathBuf,
    pub call: String,
    pub task: String,
    pub time: Timestamp,
    pub files: Vec<Kept>,
}

pub struct Checkpoints {
    folder: PathBuf,
    bounds: Bounds,
}

impl Checkpoints {
    pub fn new(sayso_home: &Path) -> Self {
        Self { folder: sayso_home.join("checkpoints"), bounds: BOUNDS }
    }

    /// Keeps what these files hold now, and gives the checkpoint's name.
    pub fn keep(&self, call: &str, task: &str, changes: &[(PathBuf, Change)]) -> Result<String> {
        let name = self.store(call, task, changes)?;
        self.prune();
        Ok(name)
    }

    fn store(&self, call: &str, task: &str, changes: &[(PathBuf, Change)]) -> Result<String> {
        let (mut files, mut contents, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (path, change) in changes {
            let (before, content) = look(path, self.bounds.file_bytes.min(self.bounds.call_bytes - bytes));
            files.push(Kept { path: path.clone(), before, after: change.result(&content), mode: mode(path) });
            bytes += content.len() as u64;
            contents.push(content);
        }
        let time = Timestamp::now();
        let name = format!("{:020}-{bytes}-{:08x}", time.as_nanosecond(), rand::random::<u32>());
        let checkpoint =
            Checkpoint { folder: self.folder.join(&name), call: call.into(), task: task.into(), time, files };
        let written = private_folder(&checkpoint.folder).and_then(|()| {
            for (position, content) in contents.iter().enumerate().filter(|(_, content)| !content.is_empty())
            {
                fs::write(checkpoint.folder.join(position.to_string()), content)?;
            }
            checkpoint.save()
        });
        written
            .map(|()| name)
            .with_context(|| format!("cannot keep a checkpoint in {}", self.folder.display()))
    }

    /// Notes what the tool has left, so that later changes can be told from it.
    pub fn seal(&self, name: &str) -> Result<()> {
        let Some(mut checkpoint) = Checkpoint::load(self.folder.join(name)) else { return Ok(()) };
        for file in &mut checkpoint.files {
            file.after = self.state(&file.path);
        }
        checkpoint.save().context("cannot update the checkpoint")
    }

    /// Newest first.
    pub fn list(&self) -> Vec<Checkpoint> {
        self.prune();
        self.names().into_iter().filter_map(|name| Checkpoint::load(self.folder.join(name))).collect()
    }

    fn state(&self, path: &Path) -> State {
        look(path, self.bounds.call_bytes).0
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort_unstable_by(|a, b| b.cmp(a));
        names
    }

    /// Drops the oldest, by their names alone.
    fn prune(&self) {
        let oldest = Timestamp::now().as_nanosecond() - self.bounds.age.as_nanos();
        let mut total = 0_u64;
        for name in self.names() {
            let mut numbers = name.split('-').map(str::parse::<u64>);
            let (Some(Ok(time)), Some(Ok(bytes))) = (numbers.next(), numbers.next()) else { continue };
            total = total.saturating_add(bytes.max(self.bounds.least_bytes));
            if total > self.bounds.all_bytes || i128::from(time) < oldest {
                // Another hook may be removing it too.
                let _ = fs::remove_dir_all(self.folder.join(name));
            }
        }
    }
}

impl Checkpoint {
    fn load(folder: PathBuf) -> Option<Self> {
        let read: Self = serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok()?;
        Some(Self { folder, ..read })
    }

    fn save(&self) -> io::Result<()> {
        let draft = self.folder.join("record.new");
        fs::write(&draft, serde_json::to_vec(self)?)?;
        fs::rename(draft, self.folder.join(RECORD))
    }
}

impl Change {
    fn result(&self, before: &[u8]) -> State {
        match (self, std::str::from_utf8(before)) {
            (Change::Removal, _) => State::Absent,
            (Change::Content(content), _) => State::File(digest(content)),
            (Change::Replacement { old, new }, Ok(before)) if !old.is_empty() || before.is_empty() => {
                State::File(digest(before.replace(old, new)))
            }
            _ => State::Unknown("the host did not report the end of the call".into()),
        }
    }
}

/// What is at `path`, and its content if it is a file of at most `bytes_max`.
fn look(path: &Path, bytes_max: u64) -> (State, Vec<u8>) {
    let mut content = Vec::new();
    let too_large = || State::Unknown("it is too large".into());
    let mut state = || {
        Ok::<_, io::Error>(match if_present(fs::symlink_metadata(path))? {
            None => State::Absent,
            Some(metadata) if metadata.is_symlink() => State::Link(fs::read_link(path)?),
            Some(metadata) if !metadata.is_file() => State::Unknown("it is not a plain file".into()),
            Some(metadata) if metadata.len() > bytes_max => too_large(),
            Some(_) => match File::open(path)?.take(bytes_max + 1).read_to_end(&mut content)? as u64 {
                bytes if bytes > bytes_max => too_large(),
                _ => State::File(digest(&content)),
            },
        })
    };
    match state().unwrap_or_else(|error| State::Unknown(format!("it cannot be read: {error}"))) {
        state @ State::File(_) => (state, content),
        state => (state, Vec::new()),
    }
}

#[cfg(unix)]
fn mode(path: &Path) -> Option<u32> {
    Some(std::os::unix::fs::MetadataExt::mode(&fs::metadata(path).ok()?) & 0o777)
}

#[cfg(not(unix))]
fn mode(_: &Path) -> Option<u32> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_kept_is_bounded_in_size_and_age() {
        let folder = tempfile::tempdir().unwrap();
        let bounds = Bounds { file_bytes: 10, call_bytes: 15, all_bytes: 30, least_bytes: 5, ..BOUNDS };
        let mut checkpoints = Checkpoints { bounds, ..Checkpoints::new(folder.path()) };
        let file = |name: &str, bytes: usize| {
            fs::write(folder.path().join(name), "x".repeat(bytes)).unwrap();
            (folder.path().join(name), Change::Removal)
        };
        checkpoints.keep("many", "t", &[file("a", 11), file("b", 10), file("c", 6), file("d", 5)]).unwrap();
        let is_kept = |file: &Kept| matches!(file.before, State::File(_));
        assert_eq!(
            Vec::from_iter(checkpoints.list()[0].files.iter().map(is_kept)),
            [false, true, false, true]
        );

        let calls = |all: &Checkpoints| Vec::from_iter(all.list().into_iter().map(|kept| kept.call));
        for (call, want) in [("1", "1 many"), ("2", "2 1 many"), ("3", "3 2 1 many"), ("4", "4 3 2 1")] {
            checkpoints.keep(call, "t", &[file("a", 1)]).unwrap();
            assert_eq!(calls(&checkpoints).join(" "), want);
        }
        checkpoints.bounds.age = SignedDuration::from_secs(-1);
        assert!(calls(&checkpoints).is_empty());
    }
}
