//! Puts Sayso's hook into a host's settings, finds it there, and takes it out again.

pub mod codex;
pub mod gemini;
pub mod service;
mod settings;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject};
use jsonc_parser::json;
use serde_json::Value;

pub use self::settings::Settings;
use crate::hook::Host;

/// How much longer than its wait the host lets the hook run.
const SPARE: Duration = Duration::from_secs(60);
const REPORT_LIMIT: Duration = Duration::from_secs(30);

/// One of Sayso's entries in a host's settings.
pub struct Installed {
    pub file: PathBuf,
    pub event: String,
    pub command: String,
    pub time_limit: Duration,
    pub matches_all: bool,
    /// Whether the tool is stopped if the hook dies.
    pub fails_closed: bool,
}

/// The events before a call, the first of which every call has, and the events after one.
pub fn events(host: Host) -> (&'static [&'static str], &'static [&'static str]) {
    match host {
        Host::Claude => (&["PreToolUse"], &["PostToolUse", "PostToolUseFailure"]),
        Host::Codex => (&["PreToolUse", "PermissionRequest"], &["PostToolUse"]),
        Host::Gemini => (&["BeforeTool"], &["AfterTool"]),
        Host::Cursor => (&["preToolUse", "beforeMCPExecution"], &["postToolUse", "postToolUseFailure"]),
    }
}

/// Sayso's entries in the user's settings and these projects'. A file that cannot be read has none.
pub fn installed(host: Host, home: &Path, projects: &[PathBuf]) -> impl Iterator<Item = Installed> {
    let mut files = vec![host.user_settings(home)];
    for file in projects.iter().flat_map(|project| host.settings(home, project)) {
        if !files.contains(&file) {
            files.push(file);
        }
    }
    files
        .into_iter()
        .filter_map(|file| Settings::open(&file).ok())
        .flat_map(move |settings| settings.hooks(host))
}

/// The shortest time that the host's settings give the hook before a call.
pub fn time_limit(host: Host, home: &Path, projects: &[PathBuf]) -> Option<Duration> {
    let gates = installed(host, home, projects).filter(|hook| events(host).0.contains(&hook.event.as_str()));
    gates.map(|hook| hook.time_limit).min()
}

impl Settings {
    /// Adds the hook, in place of any that is there. `command` waits for at most `max_wait`.
    pub fn add_hook(&self, host: Host, command: &str, max_wait: Duration) -> Result<()> {
        let (hooks, (before, after)) = (self.section("hooks")?, events(host));
        if let Some(top) = self.top().filter(|top| host == Host::Cursor && top.get("version").is_none()) {
            top.insert(0, "version", CstInputValue::Number("1".into()));
        }
        for event in before.iter().chain(after) {
            let list = hooks.array_value_or_create(event).with_context(|| {
                format!("`hooks.{event}` in {} is not a list; mend it first", self.path.display())
            })?;
            // It keeps its place, by which Codex knows the hooks after it.
            let is_own = |group: &CstNode| entries(group).iter().any(|entry| is_ours(host, entry));
            let place = list.elements().iter().position(is_own);
            list.elements().into_iter().for_each(|group| remove_from(host, group));
            let group = group(host, command, before.contains(event).then_some(max_wait + SPARE));
            list.insert(place.unwrap_or(usize::MAX).min(list.elements().len()), group);
        }
        Ok(())
    }

    /// Takes the hook out, with what held nothing else, and says whether it was there.
    pub fn remove_hook(&self, host: Host) -> bool {
        let found = self.hooks(host);
        let Some(section) = self.top().and_then(|top| top.get("hooks")).filter(|_| !found.is_empty()) else {
            return false;
        };
        let Some(hooks) = section.object_value() else { return false };
        for event in found.iter().filter_map(|hook| hooks.get(&hook.event)).collect::<Vec<_>>() {
            let Some(list) = event.array_value() else { continue };
            list.elements().into_iter().for_each(|group| remove_from(host, group));
            if list.elements().is_empty() {
                event.remove();
            }
        }
        // Cursor refuses a file without it.
        if hooks.properties().is_empty() && host != Host::Cursor {
            section.remove();
        }
        true
    }

    pub fn hooks(&self, host: Host) -> Vec<Installed> {
        let mut found = Vec::new();
        let hooks = self.top().and_then(|top| top.object_value("hooks"));
        for event in hooks.iter().flat_map(CstObject::properties) {
            for group in event.array_value().iter().flat_map(|list| list.elements()) {
                let matcher = value(&group)["matcher"].clone();
                for entry in entries(&group).iter().filter(|entry| is_ours(host, entry)).map(value) {
                    let command = entry["command"].as_str().unwrap_or_default();
                    found.push(Installed {
                        file: self.path.clone(),
                        event: event.decoded_name().unwrap_or_default(),
                        command: command.into(),
                        time_limit: limit_of(host, entry["timeout"].as_f64()),
                        matches_all: matches!(matcher.as_str(), None | Some("" | "*" | ".*")),
                        fails_closed: entry["onFailure"] == "block"
                            || entry["failClosed"] == true
                            || command.contains("exit 2"),
                    });
                }
            }
        }
        found
    }
}

/// The entry for one event. One that gates has a `limit`, and the host's switch to fail closed.
fn group(host: Host, command: &str, limit: Option<Duration>) -> CstInputValue {
    let timeout = limit.unwrap_or(REPORT_LIMIT);
    let timeout = if host == Host::Gemini { timeout.as_millis() } else { timeout.as_secs().into() };
    let (command, switch) = match (host, limit) {
        (_, None) => (command.to_owned(), None),
        (Host::Claude | Host::Codex, _) => (command.to_owned(), Some(("onFailure", json!("block")))),
        (Host::Cursor, _) => (command.to_owned(), Some(("failClosed", json!(true)))),
        // Gemini has no switch, but it blocks on this exit code with this text.
        (Host::Gemini, _) if cfg!(unix) => {
            (format!("{command} || {{ echo 'The Sayso hook failed.' >&2; exit 2; }}"), None)
        }
        (Host::Gemini, _) => (command.to_owned(), None),
    };
    let kind = (host != Host::Cursor).then(|| ("type", json!("command")));
    let members = [("command", command.into()), ("timeout", CstInputValue::Number(timeout.to_string()))];
    let members = kind.into_iter().chain(members).chain(switch);
    let entry = CstInputValue::Object(members.map(|(name, value)| (name.into(), value)).collect());
    if host == Host::Cursor { entry } else { json!({"matcher": "*", "hooks": [entry]}) }
}

fn limit_of(host: Host, timeout: Option<f64>) -> Duration {
    let seconds = match host {
        Host::Claude | Host::Codex => timeout.unwrap_or(600.0),
        Host::Gemini => timeout.map_or(60.0, |milliseconds| milliseconds / 1000.0),
        Host::Cursor => timeout.unwrap_or(60.0),
    };
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

/// A group's entries. Cursor has no groups, so there an entry stands alone.
fn entries(group: &CstNode) -> Vec<CstNode> {
    let inner = group.as_object().and_then(|group| group.array_value("hooks"));
    inner.map_or_else(|| vec![group.clone()], |entries| entries.elements())
}

fn remove_from(host: Host, group: CstNode) {
    let (own, others): (Vec<_>, Vec<_>) = entries(&group).into_iter().partition(|entry| is_ours(host, entry));
    if others.is_empty() && !own.is_empty() {
        group.remove()
    } else {
        own.into_iter().for_each(CstNode::remove)
    }
}

fn is_ours(host: Host, entry: &CstNode) -> bool {
    let entry = value(entry);
    let command = entry["command"].as_str().unwrap_or_default();
    command.contains(&format!(" hook {host}")) && command.to_lowercase().contains("sayso")
}

fn value(node: &CstNode) -> Value {
    node.to_serde_value().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_file_is_as_it_was_once_the_hook_is_out_again() {
        let files = [
            "{\n  \"model\": \"opus\"\n}\n",
            "\u{feff}{\r\n\t// mine\r\n\t\"n\": 1.50,\r\n\t\"z\": [], /* last */\r\n\t\"a\": 9007199254740993\r\n}",
            "{\n    \"hooks\": {\n        \"PreToolUse\": [\n            {\"matcher\": \"Bash\", \"hooks\": [{\"command\": \"lint\"}]}\n        ]\n    }\n}\n",
        ];
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("settings.json");
        for text in files {
            fs::write(&path, text).unwrap();
            for command in ["/old/sayso hook claude", "sayso hook claude --max-wait 1h"] {
                let settings = Settings::open(&path).unwrap();
                settings.add_hook(Host::Claude, command, Duration::from_secs(3600)).unwrap();
                settings.save().unwrap();
                let hooks = Settings::open(&path).unwrap().hooks(Host::Claude);
                assert_eq!(Vec::from_iter(hooks.iter().map(|hook| hook.command.as_str())), [command; 3]);
                assert!(hooks[0].fails_closed && hooks[0].time_limit.as_secs() == 3660);
            }
            let settings = Settings::open(&path).unwrap();
            assert!(settings.remove_hook(Host::Claude) && !settings.remove_hook(Host::Claude));
            settings.save().unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), text);
        }
    }
}
