"""One try at running a call. Its `with` block is entered only after an allow, and its end is reported."""

import asyncio
from contextlib import suppress
from typing import Any, Self

from sayso import _json
from sayso._checker import Args, Checker, OnAsk, args_json, report_of
from sayso._connection import Flow
from sayso._context import Fields
from sayso._decision import Decision
from sayso._errors import Denied, NothingHappened, SaysoError
from sayso._reporter import warn
from sayso._simulation import SIMULATED, Skipped
from sayso.v1.gate_pb2 import ReportRequest


class Run:
    decision: Decision

    def __init__(
        self, checker: Checker, action: str, args: Args, fields: Fields, on_ask: OnAsk | None = None
    ) -> None:
        self.result: Any = None
        self.error: BaseException | None = None
        """How the tool failed, where a framework keeps that from leaving the block."""
        self._checker, self._args, self._on_ask = checker, args, on_ask
        self._request = checker.request(action, args_json(args), {"editable": True} | fields)
        self._can_be_replayed = bool(fields.get("id"))
        self._simulation = checker.simulation

    def __enter__(self) -> Self:
        self._checker.connection.run(self._begin())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if report := self._end(error or self.error):
            self._checker.connection.run(self._send(report))

    async def __aenter__(self) -> Self:
        await self._checker.connection.arun(self._begin())
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if report := self._end(error or self.error):
            try:
                await self._checker.connection.arun(self._send(report))
            except asyncio.CancelledError:
                self._checker.reporter.add(report)
                raise

    def _begin(self) -> Flow[None]:
        request = self._request
        self.decision = yield from self._checker.check(request, self._args, True, self._on_ask)
        if not self.decision:
            if self._simulation and self.decision.reasons == (SIMULATED,):
                raise Skipped(self.decision, self._simulation.results.get(request.action))
            raise Denied(self.decision)
        if self.decision.card and not self.decision.edited and args_json(self._args) != request.args_json:
            changed = NothingHappened("Not run, because its arguments changed while it waited for approval.")
            yield from self._send(self._report(changed))
            raise changed

    def _end(self, error: BaseException | None) -> ReportRequest | None:
        """The report to send now. One that no card, replay or budget depends on is queued instead."""
        if self._simulation:
            return None
        report = self._report(error)
        is_plain = error is None and not self.decision.card and not self._can_be_replayed
        is_leaving = error is not None and not isinstance(error, Exception)
        return None if (is_plain or is_leaving) and self._checker.reporter.add(report) else report

    def _report(self, error: BaseException | None) -> ReportRequest:
        if error is None:
            return report_of(self.decision, "succeeded", _text(self.result) if self.decision.card else "")
        if isinstance(error, NothingHappened) and not error._is_spent:
            error._is_spent = True
            return report_of(self.decision, "failed", str(error))
        return report_of(self.decision, "unknown", type(error).__name__)

    def _send(self, report: ReportRequest) -> Flow[None]:
        try:
            yield from self._checker.connection.send("Report", report)
        except SaysoError as error:
            warn(report, error)


def _text(result: Any) -> str:
    if isinstance(result, str):
        return result
    # The tool has acted, so nothing in its result may fail the call.
    with suppress(Exception):
        return "" if result is None else _json.dumps(result)
    return ""
