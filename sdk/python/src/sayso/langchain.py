"""Sayso for LangChain's agents and LangGraph's `ToolNode`."""

from collections.abc import Awaitable, Callable
from typing import Any, NoReturn, Unpack

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from sayso import Context, Decision, Denied, Gate, NothingHappened
from sayso._run import Run
from sayso._tools import NOT_RUN, Actions, ToolError, Tools, explain, with_edit_note

Result = ToolMessage | Command[Any]


class GateMiddleware(AgentMiddleware[Any, Any]):
    """Asks Sayso before each tool call. List it last, so that nothing changes a call after it is judged.

    With `park`, a call that must wait interrupts the graph, and is checked again whenever the graph resumes.
    """

    def __init__(
        self,
        gate: Gate,
        actions: Actions | None = None,
        *,
        park: bool = False,
        connector: str = "tools",
        **context: Unpack[Context],
    ) -> None:
        super().__init__()
        self._tools, self._parks = Tools(gate, actions, connector, context), park

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        try:
            if (run := self._run(request)) is None:
                return handler(request)
            with run:
                return _ended(run, handler(_approved(run, request)))
        except NOT_RUN as error:
            return _not_run(request, error)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        try:
            if (run := self._run(request)) is None:
                return await handler(request)
            async with run:
                return _ended(run, await handler(_approved(run, request)))
        except NOT_RUN as error:
            return _not_run(request, error)

    def _run(self, request: ToolCallRequest) -> Run | None:
        call = request.tool_call
        if (action := self._tools.action(call["name"])) is None:
            return None
        if request.tool is None:
            raise NothingHappened(f"Not run, because there is no tool {call['name']}.")

        def park(asked: Decision) -> NoReturn:
            # Each earlier resume makes `interrupt` return once. What it returns approves nothing.
            while True:
                interrupt({"card": asked.card, "action": action, "id": asked.id, "message": asked.message})

        thread = request.runtime.config.get("configurable", {}).get("thread_id")
        task = "" if thread is None else str(thread)
        return self._tools.run(action, call["args"], call["id"], park if self._parks else None, task=task)


def _approved(run: Run, request: ToolCallRequest) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": dict(run.decision.args)})


def _ended(run: Run, result: Result) -> Result:
    if isinstance(result, ToolMessage):
        run.result = result.content
        run.error = ToolError() if result.status == "error" else None
        result.content = with_edit_note(run, result.content)
    return result


def _not_run(request: ToolCallRequest, error: Denied | NothingHappened) -> ToolMessage:
    (text, is_failure), call = explain(error), request.tool_call
    status = "error" if is_failure else "success"
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status=status)
