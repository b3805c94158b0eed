"""Sayso for the OpenAI Agents SDK."""

import copy
import inspect
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Unpack

from agents import FunctionTool, RunContextWrapper, Tool
from agents import tool as framework
from agents.tool_context import ToolContext

from sayso import Context, Gate, NothingHappened, _json
from sayso._run import Run
from sayso._tools import NOT_RUN, Actions, Tools, explain, with_edit_note


def guard_tools(
    gate: Gate,
    tools: Iterable[Tool],
    actions: Actions | None = None,
    *,
    connector: str = "tools",
    **context: Unpack[Context],
) -> list[Tool]:
    """Copies of the tools that ask Sayso before they run."""
    checked = Tools(gate, actions, connector, context)
    return [_guard(checked, tool) for tool in tools]


def _guard(tools: Tools, tool: Tool) -> Tool:
    name = tool.qualified_name if isinstance(tool, FunctionTool) else tool.name
    if (action := tools.action(name)) is None:
        return tool
    if not isinstance(tool, FunctionTool):
        raise TypeError(
            f"only function tools can be guarded; give `{name}` the action None to run it unasked"
        )

    async def invoke(context: ToolContext[Any], text: str) -> Any:
        try:
            args = _json.loads(text or "{}")
            if not isinstance(args, dict):
                raise ValueError("they must be one JSON object")
        except (ValueError, RecursionError) as error:
            return f"Not run, because the arguments are not valid: {error}."
        try:
            async with tools.run(action, args, context.tool_call_id) as run:
                run.result = await _invoke(tool, run, context)
                if isinstance(run.error, NothingHappened):
                    raise run.error
                return run.result if tool.output_json_schema else with_edit_note(run, run.result)
        except NOT_RUN as error:
            return explain(error)[0]

    guarded = copy.copy(tool)
    # The tool's time limit starts after the wait for a person.
    guarded.on_invoke_tool, guarded.timeout_seconds = invoke, None
    return guarded


async def _invoke(tool: FunctionTool, run: Run, context: ToolContext[Any]) -> Any:
    """Runs the tool as the framework would, and notes the errors that it turns into text."""

    async def failed(context: RunContextWrapper[Any], error: Exception) -> Any:
        run.error = error
        handle = framework.maybe_invoke_function_tool_failure_error_function
        return await handle(function_tool=tool, context=context, error=error)

    async def timed_out(context: RunContextWrapper[Any], error: Exception) -> str:
        run.error = error
        text = tool.timeout_error_function(context, error) if tool.timeout_error_function else str(error)
        return await text if inspect.isawaitable(text) else text

    watched = framework.set_function_tool_failure_error_function(copy.copy(tool), failed)
    args = run.decision.args
    if hasattr(tool, "__wrapped__"):
        # `function_tool` reads fractions as floats, and then makes its types from text as well.
        args = _json.map_numbers(args, lambda n: str(n) if _would_round(n) else n)
    context.tool_arguments = text = _json.dumps(args)
    if tool.timeout_seconds is None:
        return await watched.on_invoke_tool(context, text)
    watched.timeout_error_function = timed_out
    return await framework.invoke_function_tool(function_tool=watched, context=context, arguments=text)


def _would_round(number: int | float | Decimal) -> bool:
    return isinstance(number, Decimal) and not _json.fits_float(number)
