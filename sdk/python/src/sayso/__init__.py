"""The Python client for Sayso. It carries calls and answers, and decides nothing.

No error, time-out or unknown verdict ever lets a tool run.
"""

from sayso._approver import Approver, Update
from sayso._context import Context, Facts
from sayso._decision import Decision
from sayso._errors import Denied, NothingHappened, SaysoError, Unavailable
from sayso._gate import Gate
from sayso._guard import Step, step
from sayso._simulation import SimulatedCall, Simulation
from sayso.v1.card_pb2 import Card, CardState

__all__ = [
    "Approver",
    "Card",
    "CardState",
    "Context",
    "Decision",
    "Denied",
    "Facts",
    "Gate",
    "NothingHappened",
    "SaysoError",
    "SimulatedCall",
    "Simulation",
    "Step",
    "Unavailable",
    "Update",
    "step",
]
