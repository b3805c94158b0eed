"""Sayso for Pydantic AI."""

from dataclasses import dataclass
from typing import Any, Unpack

from pydantic import ValidationError
from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from sayso import Context, Gate, _json
from sayso._checker import Args
from sayso._tools import NOT_RUN, Actions, Tools, explain, with_edit_note


class GateCapability(AbstractCapability[Any]):
    """Asks Sayso before each call of any of an agent's toolsets, with the arguments as validated."""

    def __init__(
        self,
        gate: Gate,
        actions: Actions | None = None,
        *,
        connector: str = "tools",
        **context: Unpack[Context],
    ) -> None:
        super().__init__()
        self._tools = Tools(gate, actions, connector, context)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GuardedToolset(toolset, self._tools)


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    checked: Tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if (action := self.checked.action(name)) is None:
            return await super().call_tool(name, tool_args, ctx, tool)
        try:
            async with self.checked.run(action, tool_args, ctx.tool_call_id) as run:
                args = await _validated(run.decision.args, ctx, tool) if run.decision.edited else tool_args
                run.result = await super().call_tool(name, args, ctx, tool)
                return with_edit_note(run, run.result)
        except NOT_RUN as error:
            text, is_failure = explain(error)
            if is_failure:
                raise ToolFailed(text) from error
            return text


async def _validated(edit: Args, ctx: RunContext[Any], tool: ToolsetTool[Any]) -> dict[str, Any]:
    """An edit passes the checks that the model's own arguments passed."""
    try:
        args: dict[str, Any] = tool.args_validator.validate_python(edit, context=ctx.validation_context)
        if tool.args_validator_func and (checking := tool.args_validator_func(ctx, **args)) is not None:
            await checking
    except ValidationError as error:
        first = error.errors()[0]
        raise _json.misfit(f"{'.'.join(map(str, ('$', *first['loc'])))}: {first['msg']}") from None
    except Exception as error:
        raise _json.misfit(str(error)) from error
    _json.confirm(args, edit)
    return args
