"""Sayso for the Claude Agent SDK.

It gates in `PreToolUse`, since `can_use_tool` is skipped for tools that are allowed beforehand.
"""

import dataclasses
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple, Unpack

from claude_agent_sdk import HookMatcher, McpSdkServerConfig, SdkMcpTool, create_sdk_mcp_server
from claude_agent_sdk.types import HookEvent, PreToolUseHookSpecificOutput, SyncHookJSONOutput

from sayso import Context, Gate, NothingHappened, SaysoError, _claude_tools, _json
from sayso._connection import log
from sayso._run import Run
from sayso._tools import NOT_RUN, Actions, ToolError, Tools, edit_note, explain

_WAIT_MAX = 24 * 24 * 3600
"""Seconds. JavaScript's timers cannot count much further."""


class _Running(NamedTuple):
    tool: str
    args: dict[str, Any]
    run: Run


class GateHooks:
    """Asks Sayso before each tool call. By default, `mcp__pay__refund` is the action `pay.refund`."""

    def __init__(
        self,
        gate: Gate,
        actions: Actions | None = None,
        *,
        connector: str = "claude",
        **context: Unpack[Context],
    ) -> None:
        self._tools = Tools(gate, _claude_tools.ACTIONS | dict(actions or {}), connector, context)
        self._running: dict[str, _Running] = {}

    def hooks(self) -> dict[HookEvent, list[HookMatcher]]:
        """For `ClaudeAgentOptions`. If the hook fails or is cut off, the tool does not run."""
        return {
            "PreToolUse": [HookMatcher(hooks=[self._before], timeout=_WAIT_MAX, on_failure="block")],
            "PostToolUse": [HookMatcher(hooks=[self._after])],
            "PostToolUseFailure": [HookMatcher(hooks=[self._after])],
        }

    def server(self, name: str, tools: Iterable[SdkMcpTool[Any]]) -> McpSdkServerConfig:
        """As `create_sdk_mcp_server`, for tools that raise `NothingHappened`, which no hook can see."""
        return create_sdk_mcp_server(name, tools=[self._watched(name, tool) for tool in tools])

    def _watched(self, server: str, tool: SdkMcpTool[Any]) -> SdkMcpTool[Any]:
        async def handler(args: Any) -> dict[str, Any]:
            call = (f"mcp__{server}__{tool.name}", args)
            runs = [one.run for one in self._running.values() if (one.tool, one.args) == call]
            try:
                return await tool.handler(args)
            except NothingHappened as error:
                # A tool is not told its call's id. Of two like calls, either may be the one that acted.
                if len(runs) == 1:
                    runs[0].error = error
                raise

        return dataclasses.replace(tool, handler=handler)

    def _action(self, tool: str) -> str | None:
        match tool.split("__", 2):
            case ["mcp", server, name] if tool not in self._tools.actions:
                return f"{server}.{name}"
        return self._tools.action(tool)

    async def _before(self, event: Any, _id: str | None, _context: Any) -> SyncHookJSONOutput:
        tool, id = event["tool_name"], event["tool_use_id"]
        if (action := self._action(tool)) is None:
            return {}
        args, known = _claude_tools.call_of(tool, event["tool_input"], event["cwd"])
        if "agent_id" in event:
            known["metadata"] = {"subagent": f"{event.get('agent_type', '')} {event['agent_id']}".strip()}
        output: PreToolUseHookSpecificOutput = {"hookEventName": "PreToolUse", "permissionDecision": "deny"}
        try:
            run = await self._tools.run(action, args, id, task=event["session_id"], **known).__aenter__()
            if run.decision.edited:
                args = output["updatedInput"] = await _for_javascript(run)
                output["additionalContext"] = edit_note(run)
            self._running[id] = _Running(tool, args, run)
            output["permissionDecision"] = "allow"
        except NOT_RUN as error:
            output["permissionDecisionReason"] = explain(error)[0]
        except SaysoError as error:
            # Raising would not reach the program: Claude Code takes a hook's errors.
            log.error("%s was not run: %s", tool, error)
            output["permissionDecisionReason"] = f"Not run, because Sayso could not judge it: {error}"
        return {"hookSpecificOutput": output}

    async def _after(self, event: Any, _id: str | None, _context: Any) -> SyncHookJSONOutput:
        if running := self._running.pop(event["tool_use_id"], None):
            running.run.result = event.get("tool_response")
            has_failed = event["hook_event_name"] == "PostToolUseFailure"
            await running.run.__aexit__(
                None, running.run.error or (ToolError() if has_failed else None), None
            )
        return {}


async def _for_javascript(run: Run) -> dict[str, Any]:
    """The edited arguments, if Claude Code can carry their numbers."""

    def exact(number: int | float | Decimal) -> int | float:
        if not _json.fits_float(number):
            raise _json.misfit(f"Claude Code would round {number}; write it as a string")
        return float(number) if isinstance(number, Decimal) else number

    try:
        return dict(_json.map_numbers(run.decision.args, exact))
    except NothingHappened as error:
        await run.__aexit__(None, error, None)
        raise
