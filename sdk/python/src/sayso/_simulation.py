"""A dry run for evals: what `Explain` said of each call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sayso._decision import Decision, Verdict
from sayso._errors import Denied
from sayso.v1.gate_pb2 import Explanation

SIMULATED = "simulated"


@dataclass(frozen=True)
class SimulatedCall:
    action: str
    args: Mapping[str, Any]
    verdict: Verdict
    """What a real check would have said."""
    reasons: tuple[str, ...]
    approvers: tuple[str, ...]
    ran: bool
    planned: bool
    """It was proposed as a step of a plan, not called."""
    explanation: Explanation = field(repr=False)


@dataclass(eq=False)
class Simulation:
    results: Mapping[str, Any]
    """By action: what stands in for the result of a tool that does not run."""
    calls: list[SimulatedCall] = field(default_factory=list)

    @property
    def asked(self) -> list[SimulatedCall]:
        """The calls that would have waited for a person."""
        return [call for call in self.calls if call.verdict == "ask"]


class Skipped(Denied):
    """A simulation left out a call that was not denied."""

    def __init__(self, decision: Decision, stand_in: Any) -> None:
        super().__init__(decision)
        self.stand_in = stand_in
