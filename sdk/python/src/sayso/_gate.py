"""What an agent calls before it acts."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack, cast

from sayso import _context
from sayso._checker import Args, Checker, OnAsk, args_json, report_of
from sayso._connection import PATIENCE, Connection, Flow
from sayso._context import Context, fields
from sayso._decision import Decision, Outcome
from sayso._errors import invalid
from sayso._guard import Guard, Step
from sayso._simulation import Simulation
from sayso.v1 import gate_pb2 as gate

F = TypeVar("F", bound=Callable[..., Any])
Steps = Iterable[Step | tuple[str, Args]]


class Gate:
    """One agent's handle on Sayso, for any number of threads and event loops. It connects when first used.

    `url`, `token` and `ca_file` default to `SAYSO_URL`, `SAYSO_TOKEN` and `SAYSO_CA_FILE`. `patience` is for
    how many seconds a failed request is tried again. `on_ask` hears of each call that starts to wait.
    Each method that blocks has a twin for asyncio, whose name starts with `a`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca_file: str | Path | None = None,
        patience: float = PATIENCE,
        on_ask: OnAsk | None = None,
        **context: Unpack[Context],
    ) -> None:
        self._connection = Connection(url, token, ca_file, patience)
        self._checker = Checker(self._connection, fields(context), on_ask)

    def guard(
        self, action: str, /, *, omit: Collection[str] = (), **context: Unpack[Context]
    ) -> Callable[[F], F]:
        """Makes a function, sync or async, run only when Sayso allows it, and reports how it ended.

        It waits for a person if it must, runs their edits, and raises `Denied`. The parameters in `omit`,
        such as a database session, are not part of the call.
        """
        if not isinstance(action, str):
            raise TypeError('name the action, as in @gate.guard("mail.send")')
        own, facts = fields(context), context.get("facts")

        def decorate(function: F) -> F:
            return cast(F, Guard(self._checker, action, function, omit, own, facts).wrap())

        return decorate

    @contextmanager
    def scope(self, **context: Unpack[Context]) -> Iterator[None]:
        """Adds to the context of the calls inside it, and of the asyncio tasks that start there."""
        token = self._checker.scope.set(self._fields(context))
        try:
            yield
        finally:
            self._checker.scope.reset(token)

    def task(self, name: str, /, **context: Unpack[Context]) -> AbstractContextManager[None]:
        """A scope whose calls share a tally, refusals and grants. Leaving it does not end the task."""
        context["task"] = name
        return self.scope(**context)

    @contextmanager
    def simulate(self, results: Mapping[str, Any] | None = None) -> Iterator[Simulation]:
        """While it is open, allowed reads run, nothing else does, and the server's state does not change.

        A guarded function that does not run returns its action's entry in `results`, or None.
        """
        simulation = Simulation(results or {})
        token = self._checker.own_simulation.set(simulation)
        self._checker.simulations.append(simulation)
        try:
            yield simulation
        finally:
            self._checker.simulations.remove(simulation)
            self._checker.own_simulation.reset(token)

    def check(
        self, action: str, args: Args | None = None, *, wait: bool = False, **context: Unpack[Context]
    ) -> Decision:
        """Judges one call. After an allow, run it and `report`. With `wait`, the verdict is never ask."""
        return self._connection.run(self._check(action, args, wait, context))

    async def acheck(
        self, action: str, args: Args | None = None, *, wait: bool = False, **context: Unpack[Context]
    ) -> Decision:
        return await self._connection.arun(self._check(action, args, wait, context))

    def propose(self, steps: Steps, *, wait: bool = True, **context: Unpack[Context]) -> Decision:
        """Asks once for many calls. It runs nothing: after an allow, call each guarded function."""
        return self._connection.run(self._propose(steps, wait, context))

    async def apropose(self, steps: Steps, *, wait: bool = True, **context: Unpack[Context]) -> Decision:
        return await self._connection.arun(self._propose(steps, wait, context))

    def report(self, decision: Decision, outcome: Outcome, result: str = "") -> None:
        """Records how an allowed call ended. `failed` means that it certainly had no effect."""
        self._connection.run(self._checker.change("Report", report_of(decision, outcome, result)))

    async def areport(self, decision: Decision, outcome: Outcome, result: str = "") -> None:
        await self._connection.arun(self._checker.change("Report", report_of(decision, outcome, result)))

    def cancel(self, card: str | Decision, note: str = "") -> None:
        """Withdraws one of this agent's open cards."""
        self._connection.run(self._cancel(card, note))

    async def acancel(self, card: str | Decision, note: str = "") -> None:
        await self._connection.arun(self._cancel(card, note))

    def end_task(self, task: str, requester: str | None = None) -> None:
        """Forgets a task's tally, taint, refusals and grants. Its cards stay open."""
        self._connection.run(self._end_task(task, requester))

    async def aend_task(self, task: str, requester: str | None = None) -> None:
        await self._connection.arun(self._end_task(task, requester))

    def flush(self) -> None:
        """Waits for the reports that guards have queued. An ordinary exit does this too."""
        self._checker.reporter.flush()

    def close(self) -> None:
        self.flush()
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _fields(self, context: Context) -> _context.Fields:
        return self._checker.scope.get() | fields(context)

    def _check(self, action: str, args: Args | None, wait: bool, context: Context) -> Flow[Decision]:
        args = {} if args is None else args
        request = self._checker.request(action, args_json(args), self._fields(context))
        return self._checker.check(request, args, wait)

    def _propose(self, steps: Steps, wait: bool, context: Context) -> Flow[Decision]:
        sent = [
            gate.Step(
                action=action, args_json=args_json(args), facts=_context.facts(facts) if facts else None
            )
            for action, args, facts in (Step(*step) for step in steps)
        ]
        # `editable` is part of a call's identity, and a guard's calls have it.
        return self._checker.propose(sent, {"editable": True} | self._fields(context), wait)

    def _cancel(self, card: str | Decision, note: str) -> Flow[None]:
        card = card if isinstance(card, str) else card.card
        if not card and not self._checker.simulation:
            raise invalid("the call has no card to cancel")
        return self._checker.change("Cancel", gate.CancelRequest(card=card, note=note))

    def _end_task(self, task: str, requester: str | None) -> Flow[None]:
        requester = requester or self._checker.scope.get().get("requester")
        return self._checker.change("EndTask", gate.EndTaskRequest(task=task, requester=requester))
