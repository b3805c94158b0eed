//! Turns a host's tool call into Sayso's calls.
//!
//! Arguments hold what decides the effect, and not the model's prose or time-outs, so that its next
//! try is the same call.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::event::Event;
use super::links::{Disk, text};
use super::tools::{self, Tool};
use super::{Host, Machine, patch};
use crate::checkpoint::Change;
use crate::files::{folded, real};

const FILE: &[&str] = &["file_path", "notebook_path", "absolute_path", "filePath", "path"];
const FOLDER: &[&str] = &["dir_path", "path", "file_path"];
const PROSE: &[&str] = &["description", "instruction"];
/// An MCP server of one of these names must not pass for what the hook itself vouches for.
const OWN_CONNECTORS: &[&str] = &["agents", "files", "host", "sayso", "screen", "shell", "web"];

pub struct Call {
    pub action: String,
    pub args: Value,
}

/// What one tool call comes to.
#[derive(Default)]
pub struct Calls {
    pub calls: Vec<Call>,
    pub cwd: String,
    pub home: String,
    pub why: String,
    /// The files on this machine that it changes.
    pub changes: Vec<(PathBuf, Change)>,
    /// The file that was judged, where the host would search for another.
    pub pinned: Option<String>,
}

struct Reader<'a> {
    event: &'a Event,
    /// None if the paths are on another machine.
    disk: Option<Disk>,
    cwd: PathBuf,
    home: PathBuf,
    found: Calls,
}

pub fn read(event: &Event, machine: &Machine) -> Result<Calls> {
    let disk = (!event.is_remote).then(|| Disk::new(machine, event.form.host, &real(&event.cwd)));
    let mut reader =
        Reader { event, disk, cwd: event.cwd.clone(), home: real(&machine.home), found: Calls::default() };
    match &event.mcp {
        Some((server, tool)) => reader.mcp(server, tool),
        None => reader.built_in(tools::tool(event))?,
    }
    let cwd = if event.is_remote { folded(&reader.cwd) } else { real(&reader.cwd) };
    Ok(Calls { cwd: text(&cwd)?, home: text(&reader.home)?, ..reader.found })
}

impl Reader<'_> {
    fn mcp(&mut self, server: &str, tool: &str) {
        let server = word(if server.is_empty() { "mcp" } else { server }).replace('.', "_");
        let prefix = if OWN_CONNECTORS.contains(&server.as_str()) { "mcp_" } else { "" };
        self.push(&format!("{prefix}{server}.{}", word(tool)), self.event.args.clone().into());
    }

    fn built_in(&mut self, tool: Tool) -> Result<()> {
        let event = self.event;
        self.found.why = event.any_arg(PROSE).unwrap_or_default().chars().take(2000).collect();
        match tool {
            Tool::Shell | Tool::PowerShell => self.shell(tool)?,
            Tool::Read => {
                let many = ["include", "paths"].iter().filter_map(|name| event.args.get(*name)?.as_array());
                let mut paths: Vec<&str> = many.flatten().filter_map(Value::as_str).collect();
                if paths.is_empty() || event.any_arg(FILE).is_some() {
                    paths.push(event.needed_arg(FILE)?);
                }
                self.files("files.read", &paths, json!({}), None)?;
            }
            Tool::List | Tool::Search => self.search(tool)?,
            Tool::Write => self.write()?,
            Tool::Delete => {
                self.files("files.delete", &[event.needed_arg(FILE)?], json!({}), Some(Change::Removal))?
            }
            Tool::Patch => self.patch(event.needed_arg(&["command", "input", "patch"])?)?,
            Tool::Fetch => self.fetch()?,
            Tool::WebSearch => self.push("web.search", self.args_without(PROSE).into()),
            Tool::Handoff => {
                let agent = ["subagent_type", "agent_type", "agent_name", "to", "target", "name"];
                let message = ["prompt", "message", "task", "script"];
                let mut args = self.args_without(&[PROSE, &message].concat());
                args.insert("agent".into(), event.any_arg(&agent).unwrap_or("a sub-agent").into());
                args.extend(message.iter().filter_map(|name| event.args.get(*name)).enumerate().map(
                    |(n, text)| {
                        (if n == 0 { "message".into() } else { format!("message_{n}") }, text.clone())
                    },
                ));
                self.push("agents.handoff", args.into());
            }
            Tool::As(action) => self.push(action, json!({"tool": event.tool, "input": event.args})),
            Tool::Unknown => {
                self.push(&format!("{}.{}", event.form.host, word(&event.tool)), event.args.clone().into());
            }
        }
        Ok(())
    }

    fn shell(&mut self, tool: Tool) -> Result<()> {
        let event = self.event;
        let mut line = event.needed_arg(&["command"])?.to_owned();
        if let Some(folder) = event.any_arg(&["dir_path", "cwd", "workdir"]) {
            self.cwd = self.absolute(folder);
        }
        if let Some((folder, patch)) = patch::in_line(&line).filter(|_| event.form.host == Host::Codex) {
            self.cwd.push(folder);
            return self.patch(patch);
        }
        // Where Bash may read it otherwise, it is opaque code, as well as what Bash makes of it.
        if tool == Tool::PowerShell
            && !line.chars().all(|c| c.is_ascii_alphanumeric() || " _-./:=;|".contains(c))
        {
            line = format!("pwsh -Command '{}'\n{line}", line.replace('\'', r"'\''"));
        }
        if let Some(disk) = &mut self.disk {
            disk.line(&line, &text(&real(&self.cwd))?, &text(&self.home)?)?;
        }
        let mut args = json!({"command": line});
        if event.args.get("dangerouslyDisableSandbox").is_some_and(|flag| flag == true) {
            args["unsandboxed"] = true.into();
        }
        self.push("shell.run", args);
        Ok(())
    }

    fn search(&mut self, tool: Tool) -> Result<()> {
        let event = self.event;
        let folder = Path::new(event.any_arg(FOLDER).unwrap_or("."));
        let under =
            |rest: &str| if rest.starts_with('~') { Ok(rest.into()) } else { text(&folder.join(rest)) };
        let mut paths = Vec::new();
        if tool == Tool::List {
            let names = event.arg("pattern").unwrap_or_default().split_inclusive('/');
            paths.push(under(
                &names.take_while(|name| !name.contains(['*', '?', '[', '{'])).collect::<String>(),
            )?);
        } else {
            paths.push(text(folder)?);
            let filter =
                event.any_arg(&["glob", "include_pattern", "include"]).filter(|glob| !glob.starts_with('!'));
            paths.extend(filter.map(under).transpose()?);
        }
        let args = event.arg("pattern").map_or_else(|| json!({}), |pattern| json!({"pattern": pattern}));
        self.files("files.read", &paths.iter().map(String::as_str).collect::<Vec<_>>(), args, None)
    }

    fn write(&mut self) -> Result<()> {
        let event = self.event;
        let path = event.needed_arg(FILE)?;
        let given = |name: &str| event.args.get(name).and_then(Value::as_str).map(String::from);
        let change = match (given("content"), given("old_string").zip(given("new_string"))) {
            (Some(content), _) => Change::Content(content),
            (_, Some((old, new))) => Change::Replacement { old, new },
            _ => Change::Unknown,
        };
        // Gemini looks all over the project for a relative path that is not there.
        let whole = self.absolute(path);
        if event.tool == "replace" && Path::new(path).is_relative() && !whole.exists() {
            self.found.pinned = Some(text(&whole)?);
        }
        self.files("files.write", &[path], self.args_without(&[FILE, PROSE].concat()).into(), Some(change))
    }

    fn patch(&mut self, patch: &str) -> Result<()> {
        let (files, args) = (patch::files(patch), json!({"patch": patch.trim()}));
        ensure!(files != patch::Patch::default(), "the patch names no file");
        self.files("files.write", &files.written, args.clone(), Some(Change::Unknown))?;
        self.files("files.delete", &files.deleted, args, Some(Change::Removal))
    }

    /// A call for each address, so that a rule sees them all.
    fn fetch(&mut self) -> Result<()> {
        let event = self.event;
        let socket = event.args.get("ws").and_then(|socket| socket["url"].as_str());
        let mut urls: BTreeSet<&str> = event.any_arg(&["url", "uri"]).or(socket).into_iter().collect();
        if urls.is_empty() {
            let prompt = event.needed_arg(&["url", "prompt"])?;
            urls.extend(prompt.split_whitespace().filter(|word| word.contains("://")));
            urls.extend(urls.is_empty().then_some(prompt));
        }
        for url in urls {
            let server = event.arg("server");
            self.push(
                "web.fetch",
                server.map_or_else(|| json!({"url": url}), |server| json!({"url": url, "server": server})),
            );
            if let Some(path) = url.strip_prefix("file://") {
                self.files("files.read", &[&percent_decode_str(path).decode_utf8_lossy()], json!({}), None)?;
            }
        }
        let download = event.arg("download_path");
        self.files("files.write", download.as_slice(), json!({}), Some(Change::Unknown))
    }

    /// One call for all of `paths`, if there are any.
    fn files(&mut self, action: &str, paths: &[&str], mut args: Value, change: Option<Change>) -> Result<()> {
        let mut found = BTreeSet::new();
        for spelling in paths.iter().flat_map(|path| spellings(self.event.form.host, path)) {
            let path = self.absolute(&spelling);
            match &mut self.disk {
                Some(disk) => found.extend(disk.file(&path, change == Some(Change::Removal))?),
                None => _ = found.insert(folded(&path)),
            }
        }
        let mut texts = found.iter().map(|path| text(path)).collect::<Result<Vec<_>>>()?;
        args["path"] = match texts.len() {
            0 => return Ok(()),
            1 => texts.remove(0).into(),
            _ => texts.into(),
        };
        if let Some(change) = change.filter(|_| self.disk.is_some()) {
            self.found.changes.extend(found.into_iter().map(|path| (path, change.clone())));
        }
        self.push(action, args);
        Ok(())
    }

    fn absolute(&self, path: &str) -> PathBuf {
        match Path::new(path).strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.cwd.join(path),
        }
    }

    fn args_without(&self, names: &[&str]) -> Map<String, Value> {
        let kept = self.event.args.iter().filter(|(name, _)| !names.contains(&name.as_str()));
        kept.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    fn push(&mut self, action: &str, mut args: Value) {
        if let Some(links) = self.disk.as_mut().map(Disk::take_links).filter(|links| !links.is_empty()) {
            args["links"] = json!(links);
        }
        self.found.calls.push(Call { action: action.into(), args });
    }
}

/// The path as it stands, and as a host may tidy it before opening it.
fn spellings(host: Host, path: &str) -> BTreeSet<String> {
    let mut spellings = BTreeSet::from([path.to_owned(), path.trim().to_owned()]);
    if host == Host::Gemini {
        let decoded = percent_decode_str(path.trim_prefix("file://")).decode_utf8_lossy();
        spellings.extend(decoded.strip_prefix('@').map(|rest| rest.trim_start_matches('/').to_owned()));
        spellings.insert(decoded.into_owned());
    }
    spellings
}

/// A name as an action may have it.
fn word(name: &str) -> String {
    name.replace(|c: char| c == '*' || c.is_whitespace() || c.is_control(), "_")
}
