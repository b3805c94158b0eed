"""A call's context, as users write it and as a request carries it."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal, TypedDict

from google.protobuf.duration_pb2 import Duration

from sayso._errors import invalid
from sayso.v1 import call_pb2

Fields = dict[str, Any]
"""Keywords of a `CheckRequest`."""


class Facts(TypedDict, total=False):
    """For an action whose arguments lack them."""

    amount: int | Decimal | str
    currency: str
    to: str | Sequence[str]


class Context(TypedDict, total=False):
    """It comes from the program that holds the agent's key, never from the model."""

    id: str | None
    """The same call with the same id runs once, however often it is replayed."""
    requester: str | None
    origin: Literal["direct", "phone", "routine", "webhook", "other"]
    task: str | None
    thread: Sequence[str]
    routine: str
    instructions: str
    cwd: str
    home: str
    facts: Facts
    project: str
    channel: str
    unattended: bool
    editable: bool
    batch: str
    why: str
    priority: bool
    expires_in: timedelta | float
    """In seconds, if it is a number."""
    metadata: Mapping[str, str]


def fields(context: Context) -> Fields:
    given: Fields = {name: value for name, value in context.items() if value is not None}
    _known(context, Context.__optional_keys__, "context")
    if "thread" in given:
        given["thread"] = _addresses(given["thread"])
    if "facts" in given:
        given["facts"] = facts(given["facts"])
    if (life := given.get("expires_in")) is not None:
        given["expires_in"] = Duration()
        given["expires_in"].FromTimedelta(life if isinstance(life, timedelta) else timedelta(seconds=life))
    return given


def facts(given: Facts) -> call_pb2.Facts:
    _known(given, Facts.__optional_keys__, "facts")
    amount = given.get("amount", "")
    return call_pb2.Facts(
        amount=amount if isinstance(amount, str) else f"{Decimal(str(amount)):f}",
        currency=given.get("currency"),
        to=_addresses(given.get("to", ())),
    )


def _addresses(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _known(given: Mapping[str, object], names: frozenset[str], what: str) -> None:
    for name in given.keys() - names:
        raise invalid(f"there is no `{name}` in a call's {what}; choose from {', '.join(sorted(names))}")
