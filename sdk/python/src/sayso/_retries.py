"""Which failures are worth another try, and the pauses between tries."""

import random
import time
from dataclasses import dataclass
from typing import Any

from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode

from sayso._errors import SaysoError, Unavailable

_CUT_SHORT = (StatusCode.DEADLINE_EXCEEDED, StatusCode.CANCELLED, StatusCode.UNKNOWN, StatusCode.INTERNAL)
"""What gRPC itself says of a connection that broke or hung. The server's own errors have a reason."""
_NOT_CONNECTED = ("failed to connect", "DNS resolution failed", "errors resolving")
_PAUSE_MIN = 0.01


@dataclass
class Failure:
    """A try that got no answer."""

    url: str
    code: StatusCode
    cause: str
    reason: str = ""
    delay: float | None = None
    """How long a busy server asked its caller to stay away."""

    @classmethod
    def of(cls, error: Any, url: str) -> "Failure":
        failure = cls(url, error.code(), error.details() or error.code().name)
        for key, value in error.trailing_metadata() or ():
            if key == "grpc-status-details-bin":
                for detail in status_pb2.Status.FromString(value).details:
                    if detail.Unpack(info := error_details_pb2.ErrorInfo()):
                        failure.reason = info.reason
                    elif detail.Unpack(retry := error_details_pb2.RetryInfo()):
                        failure.delay = retry.retry_delay.ToNanoseconds() / 1e9
        return failure

    @property
    def is_down(self) -> bool:
        return self.code == StatusCode.UNAVAILABLE or (self.code in _CUT_SHORT and not self.reason)

    @property
    def is_shed(self) -> bool:
        return self.code == StatusCode.RESOURCE_EXHAUSTED and self.delay is not None

    @property
    def is_unreachable(self) -> bool:
        return self.is_down and not self.reason and self.cause.startswith(_NOT_CONNECTED)

    def error(self) -> SaysoError:
        if self.is_down or self.is_shed:
            what = "cannot reach" if self.is_unreachable else "no answer from"
            return Unavailable(f"{what} the server at {self.url}: {self.cause}", self.reason or "UNAVAILABLE")
        return SaysoError(self.cause, self.reason or self.code.name)


class Retries:
    """An unbroken run of failures. A pause is a tenth of its length, so many waiting calls cost little."""

    def __init__(self) -> None:
        self.count = 0
        self._since = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._since

    def pause(self, failure: Failure) -> float:
        self.count += 1
        pause = max(min(_PAUSE_MIN * 2 ** min(self.count, 8), 0.3), min(self.elapsed / 10, 3))
        return pause * random.uniform(0.5, 1.5) + (failure.delay or 0)
