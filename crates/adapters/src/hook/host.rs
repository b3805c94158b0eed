//! The coding agents, and where each keeps its settings.

use std::path::{Path, PathBuf};

use strum::{Display, EnumString, VariantArray, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Cursor,
}

impl Host {
    pub const ALL: &[Host] = <Host as VariantArray>::VARIANTS;
    pub const NAMES: &[&str] = <Host as VariantNames>::VARIANTS;

    pub fn title(self) -> &'static str {
        match self {
            Host::Claude => "Claude Code",
            Host::Codex => "Codex",
            Host::Gemini => "Gemini CLI",
            Host::Cursor => "Cursor",
        }
    }

    /// The folder of its user's settings.
    pub fn folder(self, home: &Path) -> PathBuf {
        let named = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let moved = match self {
            Host::Claude => named("CLAUDE_CONFIG_DIR"),
            Host::Codex => named("CODEX_HOME"),
            Host::Gemini => named("GEMINI_CLI_HOME").map(|home| home.join(".gemini")),
            Host::Cursor => None,
        };
        let moved = moved.and_then(|folder| std::path::absolute(folder).ok());
        moved.unwrap_or_else(|| home.join(format!(".{self}")))
    }

    /// The file in that folder which holds hooks.
    pub fn file_name(self) -> &'static str {
        match self {
            Host::Claude | Host::Gemini => "settings.json",
            Host::Codex | Host::Cursor => "hooks.json",
        }
    }

    pub fn user_settings(self, home: &Path) -> PathBuf {
        self.folder(home).join(self.file_name())
    }

    /// The files from which it may take hooks in `project`, the user's first.
    pub fn settings(self, home: &Path, project: &Path) -> Vec<PathBuf> {
        let folder = project.join(format!(".{self}"));
        let mut files = vec![self.user_settings(home), folder.join(self.file_name())];
        files.extend((self == Host::Claude).then(|| folder.join("settings.local.json")));
        files.dedup();
        files
    }

    /// Where it has the model write its plans.
    pub fn plans(self, home: &Path) -> Option<PathBuf> {
        match self {
            Host::Claude | Host::Cursor => Some(self.folder(home).join("plans")),
            Host::Gemini => Some(self.folder(home).join("tmp")),
            Host::Codex => None,
        }
    }
}
