"""What an agent says to the server: check, wait, propose, report.

A call has its `id` and `attempt` before the first try and keeps them, so a lost reply costs nothing.
"""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from sayso import _json
from sayso._connection import USUAL, Connection, Flow, log
from sayso._context import Fields
from sayso._decision import Decision, Outcome, Verdict
from sayso._errors import SaysoError, invalid
from sayso._reporter import Reporter
from sayso._simulation import SIMULATED, SimulatedCall, Simulation
from sayso.v1 import call_pb2 as calls
from sayso.v1 import gate_pb2 as gate

OnAsk = Callable[[Decision], object]
Args = Mapping[str, Any]

_WAIT = 120
"""How many seconds each check of a waiting call asks the server to hold it."""
_WAITING_PATIENCE = 300.0
"""A call whose card is open sits out an outage this long, such as a restart."""
_ROUNDS_UNSPACED = 3
"""After this many rounds the next ones are spaced, in case the server is not holding them."""
_ROUND_MIN = 0.2
_RESULT_BYTES_MAX = 64 << 10

_VERDICTS: dict[int, Verdict] = {
    calls.VERDICT_ALLOW: "allow",
    calls.VERDICT_DENY: "deny",
    calls.VERDICT_ASK: "ask",
}
_OUTCOMES: dict[int, Outcome] = {
    calls.OUTCOME_SUCCEEDED: "succeeded",
    calls.OUTCOME_FAILED: "failed",
    calls.OUTCOME_UNKNOWN: "unknown",
}


def _verdict(number: int) -> Verdict:
    if number not in _VERDICTS:
        raise SaysoError("the server sent a verdict that this client does not know; upgrade it")
    return _VERDICTS[number]


def args_json(args: Args) -> str:
    if not isinstance(args, dict | Mapping):
        raise invalid(f"the arguments must be a mapping, not {type(args).__name__}")
    return _json.dumps(args)


def report_of(decision: Decision, outcome: Outcome, result: str) -> gate.ReportRequest:
    if outcome not in _OUTCOMES.values():
        raise invalid(f"there is no outcome {outcome!r}; choose from {', '.join(_OUTCOMES.values())}")
    if len(text := result.encode(errors="replace")) > _RESULT_BYTES_MAX:
        text = text[: _RESULT_BYTES_MAX - 3] + "…".encode()
    return gate.ReportRequest(
        id=decision.id,
        attempt=decision.attempt,
        outcome=f"OUTCOME_{outcome.upper()}",
        result=text.decode(errors="ignore"),
    )


class Checker:
    def __init__(self, connection: Connection, fields: Fields, on_ask: OnAsk | None) -> None:
        self.connection = connection
        self.reporter = Reporter(connection)
        self.scope = ContextVar("sayso.scope", default=fields)
        self.own_simulation: ContextVar[Simulation | None] = ContextVar("sayso.simulation", default=None)
        self.simulations: list[Simulation] = []
        self._on_ask = on_ask

    @property
    def simulation(self) -> Simulation | None:
        """A thread inherits no context, and must not write while any simulation is open."""
        return self.own_simulation.get() or next(iter(self.simulations[-1:]), None)

    def request(self, action: str, text: str, fields: Fields) -> gate.CheckRequest:
        try:
            request = gate.CheckRequest(action=action, args_json=text, **fields)
        except (TypeError, ValueError) as error:
            raise invalid(f"the call cannot be sent: {error}") from None
        random = os.urandom(32).hex()
        request.attempt = random[:32]
        if not request.id:
            request.id = random[32:]
        return request

    def check(
        self, request: gate.CheckRequest, args: Args, wait: bool, on_ask: OnAsk | None = None
    ) -> Flow[Decision]:
        if simulation := self.simulation:
            return self._simulate(simulation, request, args)
        return self._decide("Check", request, request, args, wait, on_ask)

    def propose(self, steps: Sequence[gate.Step], fields: Fields, wait: bool) -> Flow[Decision]:
        request = gate.ProposeRequest(steps=steps, context=self.request("", "", fields))
        if simulation := self.simulation:
            return self._simulate_plan(simulation, request)
        return self._decide("Propose", request, request.context, {}, wait, None)

    def change(self, rpc: str, request: Any) -> Flow[None]:
        """Sends a request that a simulation leaves out."""
        if not self.simulation:
            yield from self.connection.send(rpc, request)

    def _decide(
        self, rpc: str, request: Any, call: gate.CheckRequest, args: Args, wait: bool, on_ask: OnAsk | None
    ) -> Flow[Decision]:
        rounds, limit, patience = 0, USUAL, 0.0
        while True:
            started = time.monotonic()
            reply = yield from self.connection.send(rpc, request, limit, patience)
            decision = self._decision(reply.response if rpc == "Propose" else reply, call, args)
            if decision.verdict != "ask" or not wait:
                return decision
            if rounds == 0:
                log.info("%s waits on the card %s", call.action or "a plan", decision.card)
                for listener in filter(None, (self._on_ask, on_ask)):
                    listener(decision)
                call.wait.seconds, limit, patience = _WAIT, USUAL + _WAIT, _WAITING_PATIENCE
            elif rounds > _ROUNDS_UNSPACED:
                yield max(0.0, started + _ROUND_MIN - time.monotonic())
            rounds += 1

    @staticmethod
    def _decision(reply: gate.CheckResponse, call: gate.CheckRequest, args: Args) -> Decision:
        edit = reply.args_json
        return Decision(
            _verdict(reply.verdict),
            tuple(reply.reasons),
            reply.message,
            call.id,
            call.attempt,
            _json.merge(args, _json.loads(edit)) if edit else args,
            reply.card,
            bool(edit),
            _OUTCOMES.get(reply.outcome),
            reply.result,
        )

    def _explain(self, simulation: Simulation, call: gate.CheckRequest, planned: bool) -> Flow[SimulatedCall]:
        if not call.action:
            raise invalid("action: expected `connector.action`, such as `mail.send`")
        [said] = (yield from self.connection.send("Explain", gate.ExplainRequest(call=call))).explanations
        verdict = _verdict(said.verdict)
        runs = not planned and verdict == "allow" and {part.effect for part in said.parts} == {"read"}
        args, reasons, approvers = _json.loads(call.args_json), tuple(said.reasons), tuple(said.approvers)
        simulated = SimulatedCall(call.action, args, verdict, reasons, approvers, runs, planned, said)
        simulation.calls.append(simulated)
        return simulated

    def _simulate(self, simulation: Simulation, call: gate.CheckRequest, args: Args) -> Flow[Decision]:
        simulated = yield from self._explain(simulation, call, planned=False)
        if simulated.verdict == "deny":
            return _simulated_denial(simulated, call, args)
        if simulated.ran:
            return Decision("allow", simulated.reasons, "Allowed.", call.id, call.attempt, args)
        return Decision("deny", (SIMULATED,), "Not run: this is a simulation.", call.id, call.attempt, args)

    def _simulate_plan(self, simulation: Simulation, plan: gate.ProposeRequest) -> Flow[Decision]:
        for step in plan.steps:
            call = gate.CheckRequest()
            call.CopyFrom(plan.context)
            call.action, call.args_json = step.action, step.args_json
            if step.HasField("facts"):
                call.facts.CopyFrom(step.facts)
            simulated = yield from self._explain(simulation, call, planned=True)
            if simulated.verdict == "deny":
                return _simulated_denial(simulated, call, {})
        return Decision("allow", (SIMULATED,), "Allowed.", plan.context.id, plan.context.attempt, {})


def _simulated_denial(simulated: SimulatedCall, call: gate.CheckRequest, args: Args) -> Decision:
    message = " ".join([f"Not run: denied ({', '.join(simulated.reasons)}).", *simulated.explanation.remarks])
    return Decision("deny", simulated.reasons, message, call.id, call.attempt, args)
