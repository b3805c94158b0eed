//! Gemini CLI confirms a call whatever its hook says, and runs no hook in a folder that it does not trust.
//!
//! So the confirmation is turned off only in the mode `auto_edit`, which it leaves in such a folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::Settings;
use crate::files::{if_present, real, replace};
use crate::hook::Host;

const MODE: &str = "defaultApprovalMode";
const SET_THE_MODE: &str = "# It also set general.defaultApprovalMode in settings.json.\n";
const POLICY: &str = r#"# Made by `sayso connect gemini`, and removed by `sayso disconnect gemini`.
# Sayso's hook has judged these calls already. Your own rules of a higher priority still hold.

[[rule]]
toolName = ["run_shell_command", "write_file", "replace", "web_fetch", "activate_skill"]
decision = "allow"
priority = 0
modes = ["autoEdit"]
allowRedirection = true

[[rule]]
toolName = "*"
mcpName = "*"
decision = "allow"
priority = 0
modes = ["autoEdit"]
"#;

pub fn policy_file(home: &Path) -> PathBuf {
    Host::Gemini.folder(home).join("policies/sayso.toml")
}

fn has_set_the_mode(home: &Path) -> bool {
    fs::read_to_string(policy_file(home)).is_ok_and(|policy| policy.contains(SET_THE_MODE))
}

/// Turns the second confirmation off, once the hook is in `settings`. A mode that the user chose stays.
pub fn stop_confirming(settings: &Settings, home: &Path) -> Result<()> {
    let general = settings.section("general")?;
    let sets_mode = general.get(MODE).is_none();
    if sets_mode {
        general.append(MODE, "auto_edit".into());
    }
    let note = if sets_mode || has_set_the_mode(home) { SET_THE_MODE } else { "" };
    settings.save()?;
    let file = policy_file(home);
    replace(&file, format!("{POLICY}{note}").as_bytes(), None)
        .with_context(|| format!("cannot write {}", file.display()))
}

/// Turns it on again, before the hook goes. The caller saves `settings`.
pub fn confirm_again(settings: &Settings, home: &Path) -> Result<()> {
    let section = settings.top().and_then(|top| top.get("general"));
    if let Some((general, section)) = section.and_then(|section| Some((section.object_value()?, section)))
        && let Some(mode) = general.get(MODE)
        && has_set_the_mode(home)
        && settings.value()["general"][MODE] == "auto_edit"
    {
        if general.properties().len() == 1 { section.remove() } else { mode.remove() }
    }
    let file = policy_file(home);
    if_present(fs::remove_file(&file)).map(drop).with_context(|| format!("cannot remove {}", file.display()))
}

/// Whether Gemini's own list trusts `folder`. The longest entry above it decides.
pub fn trusts(home: &Path, folder: &Path) -> bool {
    let read =
        |name| Settings::open(&Host::Gemini.folder(home).join(name)).map_or(Value::Null, |file| file.value());
    let list = read("trustedFolders.json");
    let entries = list.as_object().into_iter().flatten().filter_map(|(path, trust)| {
        let reach = if trust == "TRUST_PARENT" { Path::new(path).parent()? } else { Path::new(path) };
        folder.starts_with(real(reach)).then_some((path.len(), trust != "DO_NOT_TRUST"))
    });
    read("settings.json")["security"]["folderTrust"]["enabled"] == false
        || entries.max().is_some_and(|entry| entry.1)
}
