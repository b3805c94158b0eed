//! What one hook's process leaves for the next: how a call was allowed, to repeat or report it.
//!
//! A receipt allows nothing. It holds an `id` and an `attempt`, and the server answers for those.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer::Stage;
use super::event::Event;
use crate::files::{digest, private_folder};

/// As long as a server remembers an idle task.
const SESSION_AGE_MAX: Duration = Duration::from_secs(7 * 24 * 3600);
/// Ends the name of a receipt that a prompt may still use.
const UNPROMPTED: &str = ".first";

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
    pub attempt: String,
    pub cwd: String,
    /// How many calls the tool call came to.
    pub calls: usize,
    pub checkpoint: Option<String>,
}

impl Receipt {
    /// The id of one of its calls.
    pub fn id(&self, position: usize) -> String {
        if position == 0 { self.id.clone() } else { format!("{}/{}", self.id, position + 1) }
    }
}

/// One session's receipts, each named by its call's content and id.
pub struct Receipts {
    folder: PathBuf,
    content: String,
}

impl Receipts {
    pub fn new(sayso_home: &Path, event: &Event) -> Self {
        let mut args = event.args.clone();
        args.remove("description");
        let content = event.arg("command").map_or_else(|| Value::from(args).to_string(), Into::into);
        let folder = sayso_home.join("receipts").join(digest(&event.session));
        Self { folder, content: digest(format!("{} {content}", event.tool)) }
    }

    pub fn leave(&self, receipt: &Receipt, stage: Stage) -> io::Result<()> {
        if !self.folder.is_dir() {
            private_folder(&self.folder)?;
            self.forget_old_sessions();
        }
        let ending = if stage == Stage::Before { UNPROMPTED } else { "" };
        let name = format!("{}.{}{ending}", self.content, digest(&receipt.id));
        fs::write(self.folder.join(name), serde_json::to_vec(receipt)?)
    }

    /// Removes the receipt of the call that this event goes on with.
    pub fn take(&self, event: &Event) -> Option<Receipt> {
        let id = event.id.as_ref().map(digest);
        let is_after = event.form.stage == Stage::After;
        let fit = |name: &str| {
            let is_unprompted = name.ends_with(UNPROMPTED);
            let has_id = id.as_ref().is_some_and(|id| name.contains(id));
            // A prompt knows no id, so the receipt that it leaves can only be found by its content.
            let has_content = name.starts_with(&self.content) && (id.is_none() || is_after && !is_unprompted);
            ((has_id || has_content) && (is_after || is_unprompted)).then_some(has_id)
        };
        let entries = fs::read_dir(&self.folder).ok()?.flatten();
        let fitting = entries.filter_map(|entry| {
            Some((fit(entry.file_name().to_str()?)?, entry.metadata().ok()?.modified().ok()?, entry.path()))
        });
        let (.., path) = fitting.max()?;
        let bytes = fs::read(&path).ok()?;
        // Of two processes, one succeeds.
        fs::remove_file(&path).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    fn forget_old_sessions(&self) {
        let sessions = self.folder.parent().and_then(|all| fs::read_dir(all).ok());
        for session in sessions.into_iter().flatten().flatten() {
            let age = session.metadata().and_then(|metadata| metadata.modified()).map(|time| time.elapsed());
            if matches!(age, Ok(Ok(age)) if age > SESSION_AGE_MAX) {
                // The next new session tries again.
                let _ = fs::remove_dir_all(session.path());
            }
        }
    }
}
