"""What a call can raise."""

from typing import Any

from sayso._decision import Decision


class SaysoError(Exception):
    """The base of Sayso's errors. `reason` is the server's, such as `STALE`, where it gave one."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class Unavailable(SaysoError):
    """No node answered in time, or the server stayed too busy. The tool did not run."""


class Denied(SaysoError):
    """The tool did not run. The text is written for the model."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.message)
        self.decision = decision
        self.message = decision.message
        self.reasons = decision.reasons

    def __reduce__(self) -> tuple[Any, ...]:
        return Denied, (self.decision,)


class NothingHappened(SaysoError):
    """A tool raises it when it certainly had no effect. The call is reported `failed`, and can run again."""

    _is_spent = False
    """A guard has reported it. It says nothing of the tools around that one, which may have acted."""

    def __init__(self, message: str = "The tool did nothing.") -> None:
        super().__init__(message)


def invalid(message: str) -> SaysoError:
    return SaysoError(message, "INVALID")
