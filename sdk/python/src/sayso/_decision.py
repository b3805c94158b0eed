"""What Sayso said of a call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["allow", "deny", "ask"]
Outcome = Literal["succeeded", "failed", "unknown"]


@dataclass(slots=True)
class Decision:
    """The answer to a check. It is true only if the call may run."""

    verdict: Verdict
    reasons: tuple[str, ...]
    message: str
    """For the model: what happened, and what to do or not to do next."""
    id: str
    attempt: str
    args: Mapping[str, Any] = field(repr=False)
    """The arguments to run: the approver's, if `edited`."""
    card: str = ""
    edited: bool = False
    outcome: Outcome | None = None
    """With `already_claimed`: what was reported of the earlier run, as is `result`."""
    result: str = ""

    def __bool__(self) -> bool:
        return self.verdict == "allow"
