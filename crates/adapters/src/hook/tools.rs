//! What each host's built-in tools are. One that is not here is an undeclared action, which asks.

use super::Host;
use super::event::Event;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Shell,
    PowerShell,
    Read,
    /// Lists a folder, perhaps by a `pattern` of names.
    List,
    /// Searches in the files of a folder.
    Search,
    Write,
    Delete,
    Patch,
    Fetch,
    WebSearch,
    Handoff,
    /// This built-in action, with the tool's name and arguments.
    As(&'static str),
    Unknown,
}

const HOST_READ: Tool = Tool::As("host.read");
const HOST_WRITE: Tool = Tool::As("host.write");

type Table = &'static [(Tool, &'static str)];

const CLAUDE: Table = &[
    (Tool::Shell, "Bash Monitor"),
    (Tool::PowerShell, "PowerShell"),
    (Tool::Read, "Read NotebookRead LSP"),
    (Tool::List, "Glob LS"),
    (Tool::Search, "Grep"),
    (Tool::Write, "Write Edit MultiEdit NotebookEdit"),
    (Tool::Fetch, "WebFetch ReadMcpResourceTool ReadMcpResourceDirTool ReadMcpResource ReadMcpResourceDir"),
    (Tool::WebSearch, "WebSearch"),
    (Tool::Handoff, "Agent Task SendMessage Workflow"),
    (
        HOST_READ,
        "AskUserQuestion BashOutput CronList EnterPlanMode ExitPlanMode ListAgents ListMcpResources \
         ListMcpResourcesTool ReadNotifications RefreshMcpTools ReportFindings StructuredOutput TaskGet \
         TaskList TaskOutput TodoRead ToolSearch",
    ),
    (
        HOST_WRITE,
        "CronCreate CronDelete EnterWorktree ExitWorktree KillBash KillShell OfferChromeSetup ProposeGoal \
         ProposeSkills PushNotification ScheduleWakeup ShowOnboardingRolePicker Skill SlashCommand TaskCreate \
         TaskStop TaskUpdate TeamCreate TeamDelete TodoWrite",
    ),
    // These act in the cloud, where no hook runs.
    (Tool::As("documents.save"), "Artifact"),
    (Tool::As("knowledge.save"), "Projects"),
    (Tool::As("workflow.run"), "RemoteTrigger"),
];

const CODEX: Table = &[
    (Tool::Shell, "Bash"),
    (Tool::Read, "view_image"),
    (Tool::Patch, "apply_patch"),
    (Tool::Fetch, "read_mcp_resource"),
    (Tool::WebSearch, "web_search webrun"),
    (Tool::Handoff, "spawn_agent send_input send_message followup_task resume_agent"),
    (
        HOST_READ,
        "get_context_remaining get_goal list_agent_models list_agents list_mcp_resource_templates \
         list_mcp_resources request_user_input tool_search wait_agent",
    ),
    (HOST_WRITE, "close_agent create_goal interrupt_agent new_context update_goal update_plan"),
    (Tool::As("apps.connect"), "request_plugin_install"),
    (Tool::As("image.generate"), "imagegen"),
];

/// Codex puts a tool's name space before its name, with nothing between them.
const CODEX_NAME_SPACES: [&str; 3] = ["multi_agent_v1", "collaboration", "image_gen"];

const GEMINI: Table = &[
    (Tool::Shell, "run_shell_command"),
    (Tool::Read, "read_file read_many_files"),
    (Tool::List, "glob list_directory"),
    (Tool::Search, "grep_search search_file_content"),
    (Tool::Write, "write_file replace"),
    (Tool::Fetch, "web_fetch read_mcp_resource"),
    (Tool::WebSearch, "google_web_search"),
    (Tool::Handoff, "invoke_agent"),
    (
        HOST_READ,
        "ask_user complete_task enter_plan_mode exit_plan_mode get_internal_docs list_background_processes \
         list_mcp_resources read_background_output tracker_get_task tracker_list_tasks tracker_visualize \
         update_topic",
    ),
    (
        HOST_WRITE,
        "activate_skill save_memory tracker_add_dependency tracker_create_task tracker_update_task write_todos",
    ),
    (Tool::As("screen.use"), "take_snapshot"),
];

const CURSOR: Table = &[
    (Tool::Shell, "Shell"),
    (Tool::Read, "Read"),
    (Tool::List, "List Glob ReadLints"),
    (Tool::Search, "Grep"),
    (Tool::Write, "Write"),
    (Tool::Delete, "Delete"),
    (Tool::Fetch, "Fetch WebFetch FetchMcpResource"),
    (Tool::WebSearch, "WebSearch"),
    (Tool::Handoff, "Task"),
    (HOST_READ, "ListMcpResources"),
    (HOST_WRITE, "TodoWrite"),
    (Tool::As("screen.use"), "ComputerUse RecordScreen"),
];

pub fn tool(event: &Event) -> Tool {
    let table = match event.form.host {
        Host::Claude => CLAUDE,
        Host::Codex => CODEX,
        Host::Gemini => GEMINI,
        Host::Cursor => CURSOR,
    };
    let bare = CODEX_NAME_SPACES.iter().find_map(|space| event.tool.strip_prefix(space));
    let called = bare.filter(|_| event.form.host == Host::Codex).unwrap_or(&event.tool);
    let listed = table.iter().find(|(_, names)| names.split(' ').any(|name| name == called));
    match (event.tool.as_str(), listed) {
        ("Monitor", _) if event.arg("command").is_none() => Tool::Fetch,
        // It throws work away.
        ("ExitWorktree", _) if event.args.get("discard_changes").is_some_and(|flag| flag != false) => {
            Tool::Unknown
        }
        (_, listed) => listed.map_or(Tool::Unknown, |(tool, _)| *tool),
    }
}
