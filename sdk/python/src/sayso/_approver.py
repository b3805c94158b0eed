"""What a person, or a program with their key, calls to see and answer cards."""

import asyncio
import time
from collections.abc import AsyncGenerator, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, TypedDict, Unpack

import grpc
from grpc import StatusCode

from sayso._checker import Args, args_json
from sayso._connection import PATIENCE, Connection, Flow, Try, log
from sayso._errors import invalid
from sayso._retries import Retries
from sayso.v1 import card_pb2 as proto
from sayso.v1.card_pb2 import AnswerResult, Card

Answer = Literal["approve", "deny", "revise", "cancel"]

_FINAL = (
    StatusCode.UNAUTHENTICATED,
    StatusCode.PERMISSION_DENIED,
    StatusCode.NOT_FOUND,
    StatusCode.INVALID_ARGUMENT,
    StatusCode.UNIMPLEMENTED,
)


class AnswerOptions(TypedDict, total=False):
    note: str
    args: Args
    """Edited arguments, whole."""
    scope: Literal["once", "task", "routine", "always"]
    similar: bool
    version: int
    """The version that the person saw. By default the `Card`'s, and for an id the first."""


class Filter(TypedDict, total=False):
    all: bool
    """Closed cards too."""
    for_me: bool
    """Only pending cards that would take this reader's vote."""
    agent: str
    batch: str


@dataclass(frozen=True)
class Update:
    kind: str
    """`snapshot`, with every open card; `heartbeat`, with none; or an event's kind, with its card."""
    cards: list[Card]
    seq: int
    """The position to resume after."""


class _Position:
    """Where a watch stands, and how it goes on after a break."""

    def __init__(self, connection: Connection, after: int) -> None:
        self._connection, self._after = connection, after
        self._snapshot: list[Card] = []
        self._retries: Retries | None = None

    def open(self) -> Try:
        return Try(self._connection.node, "Watch", proto.WatchRequest(after=self._after), None)

    def update(self, item: proto.WatchResponse) -> Update | None:
        self._after, self._retries = item.seq, None
        if item.HasField("change"):
            return Update(item.change.kind, [item.change.card], item.seq)
        if not item.HasField("snapshot"):
            return Update("heartbeat", [], item.seq)
        if item.snapshot.first:
            self._snapshot = []
        self._snapshot.extend(item.snapshot.cards)
        if not item.snapshot.last:
            return None
        whole, self._snapshot = self._snapshot, []
        return Update("snapshot", whole, item.seq)

    def pause(self, broken: Try, error: grpc.RpcError | None) -> float:
        """Raises if trying again cannot help."""
        failure = self._connection.failed(broken.node, error)
        if failure.code in _FINAL or failure.reason == "BAD_KEYS":
            raise failure.error()
        if failure.code == StatusCode.OUT_OF_RANGE:
            self._after = 0
        if not self._retries:
            log.warning("the watch broke, and will resume: %s", failure.error())
            self._retries = Retries()
        return self._retries.pause(failure)


class Approver:
    """One person's handle on Sayso. It is set up as a `Gate` is; a platform's key also names the `person`."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        person: str | None = None,
        ca_file: str | Path | None = None,
        patience: float = PATIENCE,
    ) -> None:
        self._connection = Connection(url, token, ca_file, patience, person)

    def watch(self, after: int = 0) -> Generator[Update, None, None]:
        """A snapshot if `after` is 0, and then each change once, for ever. It resumes after any outage."""
        position = _Position(self._connection, after)
        while True:
            opened, error = position.open(), None
            stream = self._connection.start(opened)
            try:
                yield from filter(None, map(position.update, stream))
            except grpc.RpcError as broken:
                error = broken
            finally:
                stream.cancel()
            time.sleep(position.pause(opened, error))

    async def awatch(self, after: int = 0) -> AsyncGenerator[Update, None]:
        position = _Position(self._connection, after)
        while True:
            opened, error = position.open(), None
            stream = self._connection.start(opened, asyncio.get_running_loop())
            try:
                async for item in stream:
                    if update := position.update(item):
                        yield update
            except grpc.RpcError as broken:
                error = broken
            finally:
                stream.cancel()
            await asyncio.sleep(position.pause(opened, error))

    def answer(self, card: Card | str, decision: Answer, **options: Unpack[AnswerOptions]) -> AnswerResult:
        """A refused answer raises `SaysoError`, with a `reason` such as `STALE` or `NOT_ELIGIBLE`."""
        return self._connection.run(self._answer(card, decision, options))

    async def aanswer(
        self, card: Card | str, decision: Answer, **options: Unpack[AnswerOptions]
    ) -> AnswerResult:
        return await self._connection.arun(self._answer(card, decision, options))

    def cards(self, **only: Unpack[Filter]) -> list[Card]:
        """The open cards that this person may see, oldest first."""
        return self._connection.run(self._cards(only))

    async def acards(self, **only: Unpack[Filter]) -> list[Card]:
        return await self._connection.arun(self._cards(only))

    def card(self, id: str) -> Card:
        """One card, whole even if lists have it `shortened`."""
        return self._connection.run(self._card(id))

    async def acard(self, id: str) -> Card:
        return await self._connection.arun(self._card(id))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _answer(self, card: Card | str, decision: Answer, options: AnswerOptions) -> Flow[AnswerResult]:
        for name in options.keys() - AnswerOptions.__optional_keys__:
            raise invalid(f"an answer has no `{name}`")
        card = Card(id=card) if isinstance(card, str) else card
        if card.shortened and decision == "approve":
            raise invalid(f"the card {card.id} is shortened; read all of it with `card` before you approve")
        edit = options.get("args")
        try:
            request = proto.AnswerRequest(
                cards=[proto.CardVersion(card=card.id, version=options.get("version", card.version))],
                decision=f"DECISION_{decision.upper()}",
                note=options.get("note"),
                scope=f"SCOPE_{options.get('scope', 'once').upper()}",
                similar=options.get("similar", False),
                args_json=None if edit is None else args_json(edit),
            )
        except ValueError as error:
            raise invalid(f"the answer cannot be sent: {error}") from None
        reply: proto.AnswerResponse = yield from self._connection.send("Answer", request, repeat=edit is None)
        return reply.results[0]

    def _cards(self, only: Filter) -> Flow[list[Card]]:
        request, found = proto.ListCardsRequest(page_size=1000, **only), list[Card]()
        while True:
            page = yield from self._connection.send("ListCards", request)
            found.extend(page.cards)
            if not page.next_page_token:
                return found
            request.page_token = page.next_page_token

    def _card(self, id: str) -> Flow[Card]:
        reply: proto.GetCardResponse = yield from self._connection.send(
            "GetCard", proto.GetCardRequest(card=id)
        )
        return reply.card
