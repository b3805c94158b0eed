"""What the integrations share: the action that a tool is, and the words that its model gets."""

from collections.abc import Mapping
from typing import Any

from sayso import _json
from sayso._checker import Args, OnAsk
from sayso._context import Context, Fields, fields
from sayso._errors import Denied, NothingHappened
from sayso._gate import Gate
from sayso._run import Run
from sayso._simulation import Skipped

Actions = Mapping[str, str | None]
"""By a tool's name: its action, or None for a tool that Sayso is not asked about."""

NOT_RUN = (Denied, NothingHappened)
"""What the model is told of. Any other error, such as `Unavailable`, is the program's."""


class ToolError(Exception):
    """The tool failed, and the framework made a message of it."""


class Tools:
    def __init__(self, gate: Gate, actions: Actions | None, connector: str, context: Context) -> None:
        self.actions = dict(actions or {})
        self._checker, self._connector, self._fields = gate._checker, connector, fields(context)

    def action(self, name: str) -> str | None:
        """A tool that nobody listed is still checked, and asks until the policy declares it."""
        return self.actions.get(name, f"{self._connector}.{'_'.join(name.split())}")

    def run(self, action: str, args: Args, id: str | None, on_ask: OnAsk | None = None, **known: Any) -> Run:
        """`known` is the context that the framework has, over which the program's own wins."""
        own: Fields = known | self._checker.scope.get() | self._fields
        return Run(self._checker, action, args, own | {"id": id} if id else own, on_ask)


def explain(error: Denied | NothingHappened) -> tuple[str, bool]:
    """The text for a call that did not run now, and whether that is a failure."""
    if isinstance(error, Skipped):
        stand_in = error.message if error.stand_in is None else error.stand_in
        return stand_in if isinstance(stand_in, str) else _json.dumps(stand_in), False
    if isinstance(error, Denied) and error.decision.outcome == "succeeded":
        result = error.decision.result
        return f"{error} Its result was: {result}" if result else str(error), False
    return str(error), True


def edit_note(run: Run) -> str:
    return f"An approver edited this call. It ran with these arguments: {_json.dumps(run.decision.args)}"


def with_edit_note(run: Run, result: Any) -> Any:
    """Only text has room for it."""
    return f"{result}\n\n{edit_note(run)}" if run.decision.edited and isinstance(result, str) else result
