"""Claude Code's own tools as Sayso's built-in actions."""

import os
from collections.abc import Mapping
from typing import Any

from sayso._context import Fields

ACTIONS: dict[str, str | None] = {
    **dict.fromkeys(("Bash", "Monitor"), "shell.run"),
    **dict.fromkeys(("Read", "Glob", "Grep"), "files.read"),
    **dict.fromkeys(("Write", "Edit", "NotebookEdit"), "files.write"),
    **dict.fromkeys(("Agent", "Task"), "agents.handoff"),
    "WebFetch": "web.fetch",
    "WebSearch": "web.search",
    # These act only on the conversation.
    **dict.fromkeys(("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "StructuredOutput", "ToolSearch")),
    **dict.fromkeys(("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskUpdate")),
}
_PLACES = {"Glob": ("path", "pattern"), "Grep": ("path", "glob"), "NotebookEdit": ("notebook_path", "")}
"""The keys of a tool's path and its glob, where they are not just `file_path`."""


def call_of(tool: str, given: Mapping[str, Any], cwd: str) -> tuple[dict[str, Any], Fields]:
    """The arguments and the context of a tool's input. Those that had to be translated cannot be edited."""
    args, action = dict(given), ACTIONS.get(tool)
    place = {"cwd": os.path.realpath(cwd), "home": os.path.realpath(os.path.expanduser("~"))}
    if action == "shell.run":
        # The model words it anew at each try, which must not make another call of it.
        return args, place | {"why": str(args.pop("description", ""))}
    if action in ("files.read", "files.write"):
        paths = _paths(tool, args, cwd)
        return args | {"path": paths[0] if len(paths) == 1 else paths}, place | {"editable": False}
    if action == "agents.handoff":
        handoff = {"agent": args.pop("subagent_type", "general-purpose"), "message": args.pop("prompt", "")}
        return args | handoff, {"editable": False}
    return args, {}


def _paths(tool: str, args: Mapping[str, Any], cwd: str) -> list[str]:
    """Every place that a file tool may reach, with symlinks resolved."""
    key, pattern_key = _PLACES.get(tool, ("file_path", ""))
    paths = [os.path.join(cwd, os.path.expanduser(args.get(key) or cwd))]
    if pattern_key and (pattern := args.get(pattern_key)):
        paths.append(os.path.join(paths[0], os.path.expanduser(pattern)))
    # `link/..` is one folder to the kernel, and another to a program that folds it first.
    return sorted({os.path.realpath(one) for path in paths for one in (path, os.path.normpath(path))})
