//! What a host writes to its hook, read into one shape.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sayso_client::proto::Outcome;
use sayso_core::Limits;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Host;
use super::answer::{Form, Stage};

const RESULT_CHARACTERS_MAX: usize = 200;

/// The input's members, each read when it is wanted: a tool's output need not be text that JSON allows.
pub struct Input<'a>(HashMap<String, &'a RawValue>);

pub struct Event {
    pub form: Form,
    pub session: String,
    /// The tool call's id, or that of the call which this one is a part of.
    pub id: Option<String>,
    /// An earlier hook may have been asked about this id: for the whole, or from other settings.
    pub is_repeat: bool,
    /// Another hook may be asking about it at the same time.
    pub is_doubled: bool,
    pub tool: String,
    /// An MCP tool's server, and its name there.
    pub mcp: Option<(String, String)>,
    pub args: Map<String, Value>,
    pub cwd: PathBuf,
    /// The folders that the host was started in.
    pub roots: Vec<PathBuf>,
    pub metadata: HashMap<String, String>,
    /// Its paths are on another machine.
    pub is_remote: bool,
    /// Nothing will run, whatever the answer.
    pub is_review: bool,
    /// The host is in its own plan mode.
    pub is_planning: bool,
    pub unattended: bool,
}

impl<'a> Input<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let bytes = bytes.trim_prefix("\u{feff}".as_bytes());
        // The parser's own message could quote a credential.
        let not_json = |error: serde_json::Error| {
            anyhow!(
                "the hook's input is not a JSON object (line {}, column {})",
                error.line(),
                error.column()
            )
        };
        serde_json::from_slice(bytes).map(Self).map_err(not_json)
    }

    fn value(&self, name: &str) -> Value {
        self.0.get(name).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }

    fn text(&self, name: &str) -> Option<String> {
        self.value(name).as_str().filter(|text| !text.is_empty()).map(Into::into)
    }

    /// Cursor runs the hooks in Claude Code's settings too, with input of its own.
    pub fn form(&self, named: Host) -> Result<Form> {
        let host =
            if named == Host::Claude && self.0.contains_key("cursor_version") { Host::Cursor } else { named };
        let name = self.text("hook_event_name");
        let stage = match name.as_deref() {
            None | Some("PreToolUse" | "BeforeTool" | "preToolUse") => Stage::Before,
            Some("PermissionRequest" | "beforeShellExecution" | "beforeMCPExecution") => Stage::Again,
            Some(
                "PostToolUse" | "PostToolUseFailure" | "AfterTool" | "postToolUse" | "postToolUseFailure",
            ) => Stage::After,
            Some(other) => bail!("the hook does not answer the event {other:.80}; take it off that event"),
        };
        Ok(Form { host, stage })
    }

    pub fn event(&self, form: Form) -> Result<Event> {
        let (tool, args) = self.call()?;
        let roots = self.value("workspace_roots");
        let roots = roots.as_array().into_iter().flatten().filter_map(|root| root.as_str().map(String::from));
        let mut roots: Vec<PathBuf> = roots.chain(self.text("workspace_cwd")).map(Into::into).collect();
        let cwd = match self.text("cwd").map(PathBuf::from).or_else(|| roots.first().cloned()) {
            Some(cwd) => std::path::absolute(cwd),
            None => std::env::current_dir(),
        };
        roots.extend(std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from));

        let mut metadata = HashMap::from([("tool".to_owned(), tool.clone())]);
        if let Some(id) = self.text("agent_id").or_else(|| self.text("parent_tool_call_id")) {
            metadata.insert("subagent_id".into(), id);
            metadata.extend(self.text("agent_type").map(|name| ("subagent".into(), name)));
        }
        let outer = self.text("parent_tool_use_id").filter(|_| form.host == Host::Codex);
        Ok(Event {
            form,
            session: self.text("conversation_id").or_else(|| self.text("session_id")).unwrap_or_default(),
            is_repeat: outer.is_some(),
            is_doubled: false,
            id: outer.or_else(|| self.text("tool_use_id")),
            mcp: self.mcp(form.host, &tool),
            tool,
            args,
            cwd: cwd.context("cannot tell which folder the call runs in")?,
            roots,
            metadata,
            is_remote: self.value("tool_target_is_remote") == true,
            is_review: self.value("review_only") == true,
            is_planning: self.value("permission_mode") == "plan",
            unattended: self.value("unattended") == true,
        })
    }

    fn call(&self) -> Result<(String, Map<String, Value>)> {
        let event = self.text("hook_event_name").unwrap_or_default();
        if event == "beforeShellExecution" {
            return Ok(("Shell".into(), Map::from_iter([("command".into(), self.value("command"))])));
        }
        let name = self.text("tool_name").context("the hook's input has no `tool_name`")?;
        let name = if event == "beforeMCPExecution" { format!("MCP:{name}") } else { name };
        let raw = self.0.get("tool_input").context("the hook's input has no `tool_input`")?.get();
        // Parsed, it can take a hundred times its size, and a hook that runs out of memory denies nothing.
        let Limits { args_bytes, args_depth, .. } = Limits::default();
        ensure!(raw.len() <= args_bytes, "`tool_input` is past the limit of {args_bytes} bytes of arguments");
        // Cursor sends an MCP tool's arguments as text.
        let quoted = serde_json::from_str::<String>(raw).ok();
        let args = sayso_core::json::parse_object(quoted.as_deref().unwrap_or(raw), args_depth);
        let args = args.map_err(|cause| anyhow!("`tool_input` is not valid: {cause}"))?;
        ensure!(name.len() <= 256, "`tool_name` is longer than 256 bytes");
        Ok((name, if let Value::Object(args) = args { args } else { Map::new() }))
    }

    fn mcp(&self, host: Host, tool: &str) -> Option<(String, String)> {
        let context = self.value("mcp_context");
        let (server, name) = match host {
            Host::Claude | Host::Codex => tool.strip_prefix("mcp__")?.split_once("__")?,
            Host::Gemini => context["server_name"].as_str().zip(context["tool_name"].as_str())?,
            Host::Cursor => {
                let name = tool.strip_prefix("MCP:")?;
                return Some((self.text("mcp_server_name").unwrap_or_default(), name.into()));
            }
        };
        Some((server.into(), name.into()))
    }

    /// How the tool ended, and the start of its error. Its output is never sent.
    pub fn outcome(&self) -> (Outcome, String) {
        let response = self.value("tool_response");
        let exit = |text: &Value, label: &str| {
            let line = text.as_str()?.lines().rfind(|line| line.starts_with(label))?;
            (line[label.len()..].trim() != "0").then(|| line.to_owned())
        };
        let error = (self.text("error").or_else(|| self.text("error_message")))
            .or_else(|| response["error"]["message"].as_str().map(Into::into))
            .or_else(|| exit(&response["llmContent"], "Exit Code:"))
            .or_else(|| exit(&response, "Exit code:"));
        let has_failed = error.is_some()
            || self.text("hook_event_name").is_some_and(|name| name.ends_with("Failure"))
            || !response["error"].is_null()
            || response["isError"] == true
            || response["interrupted"] == true;
        let outcome = match has_failed {
            false => Outcome::Succeeded,
            true if self.value("failure_type") == "permission_denied" => Outcome::Failed,
            true => Outcome::Unknown,
        };
        let first_line = error.as_deref().and_then(|error| error.lines().next()).unwrap_or_default();
        (outcome, first_line.chars().take(RESULT_CHARACTERS_MAX).collect())
    }
}

impl Event {
    pub fn arg(&self, name: &str) -> Option<&str> {
        self.args.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// The first of these arguments that the call has.
    pub fn any_arg(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.arg(name))
    }

    pub fn needed_arg(&self, names: &[&str]) -> Result<&str> {
        self.any_arg(names).with_context(|| format!("the {} call has no `{}`", self.tool, names[0]))
    }
}
