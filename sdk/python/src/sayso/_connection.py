"""The connections to a server's nodes, and the retries across them.

Logic is written once, as a flow: a generator that yields each try and each pause. `run` carries a flow
out by blocking, and `arun` on asyncio. Requests go to one node until it fails, then to the next.
"""

import asyncio
import logging
import os
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import grpc

from sayso import _address
from sayso._errors import invalid
from sayso._retries import Failure, Retries
from sayso.v1.card_pb2_grpc import CardServiceStub
from sayso.v1.gate_pb2_grpc import GateServiceStub

log = logging.getLogger("sayso")

PATIENCE = 15.0
USUAL = 30.0
"""How many seconds a try may take."""
_FIRST_CONTACT_PATIENCE = 2.0
"""For a server that has never been reached: most likely it is not there."""


class Try(NamedTuple):
    node: int
    rpc: str
    request: Any
    limit: float | None


T = TypeVar("T")
Flow = Generator[Try | float, Any, T]
"""A try is answered with its reply or its `grpc.RpcError`. A number is a pause, in seconds."""


class _Channel(NamedTuple):
    channel: Any
    rpcs: dict[str, Any]


class Connection:
    def __init__(
        self,
        url: str | None,
        token: str | None,
        ca_file: str | Path | None,
        patience: float,
        person: str | None = None,
    ) -> None:
        url = os.environ.get("SAYSO_URL") or _address.DEFAULT_URL if url is None else url
        token = (os.environ.get("SAYSO_TOKEN", "") if token is None else token).strip()
        if not token:
            raise invalid("there is no key; set SAYSO_TOKEN to one from `sayso key create`")
        if not all("!" <= character <= "~" for character in token):
            raise invalid("the key holds characters that no key has; copy it again")
        self._addresses = _address.parse_list(url)
        if any(address.tls for address in self._addresses):
            self._credentials = _address.credentials(ca_file or os.environ.get("SAYSO_CA_FILE"))
        self._metadata: tuple[tuple[str, str | bytes], ...] = (("authorization", f"Bearer {token}"),)
        if person is not None:
            self._metadata += (("sayso-person-bin", person.encode()),)
        self.patience = patience
        self.node = 0
        self._is_reached = False
        self._channels: dict[tuple[int, int, asyncio.AbstractEventLoop | None], _Channel] = {}

    def send(
        self, rpc: str, request: Any, limit: float = USUAL, patience: float = 0, repeat: bool = True
    ) -> Flow[Any]:
        """Tries until there is a reply or the patience runs out.

        Without `repeat`, it tries again only after a try that certainly did nothing.
        """
        retries = None
        while True:
            node = self.node
            reply = yield Try(node, rpc, request, limit)
            if not isinstance(reply, grpc.RpcError):
                self._is_reached = True
                return reply
            failure, retries = self.failed(node, reply), retries or Retries()
            may_repeat = failure.is_shed or (failure.is_down if repeat else failure.is_unreachable)
            patience = max(patience, self.patience)
            allowed = patience if self._is_reached else min(patience, _FIRST_CONTACT_PATIENCE)
            has_nodes_left = failure.is_down and retries.count + 1 < len(self._addresses)
            if not may_repeat or not (has_nodes_left or retries.elapsed + (failure.delay or 0) < allowed):
                raise failure.error()
            yield retries.pause(failure)

    def failed(self, node: int, error: grpc.RpcError | None) -> Failure:
        """Moves on from a node that is down. With no error, its stream ended."""
        url = str(self._addresses[node])
        ended = Failure(url, grpc.StatusCode.UNAVAILABLE, "the stream ended")
        failure = ended if error is None else Failure.of(error, url)
        self._is_reached |= not failure.is_unreachable
        # Of many requests that fail together, only the first moves on.
        if failure.is_down and self.node == node:
            self.node = (node + 1) % len(self._addresses)
        return failure

    def run(self, flow: Flow[T]) -> T:
        reply: Any = None
        while True:
            try:
                step = flow.send(reply)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            try:
                if isinstance(step, Try):
                    reply = self.start(step)
                else:
                    time.sleep(step)
            except grpc.RpcError as error:
                reply = error

    async def arun(self, flow: Flow[T]) -> T:
        reply: Any = None
        loop = asyncio.get_running_loop()
        while True:
            try:
                step = flow.send(reply)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            try:
                reply = await (self.start(step, loop) if isinstance(step, Try) else asyncio.sleep(step))
            except grpc.RpcError as error:
                reply = error

    def start(self, step: Try, loop: asyncio.AbstractEventLoop | None = None) -> Any:
        """What gRPC gives for a try: a reply or a stream, or with a loop something to await."""
        return self._rpc(step, loop)(step.request, timeout=step.limit, metadata=self._metadata)

    def future(self, step: Try) -> Any:
        return self._rpc(step, None).future(step.request, timeout=step.limit, metadata=self._metadata)

    def close(self) -> None:
        """Closes the blocking connections, and lets go of the others. A later request opens new ones."""
        channels, self._channels = self._channels, {}
        for (process, _, loop), opened in channels.items():
            if loop is None and process == os.getpid():
                opened.channel.close()

    def _rpc(self, step: Try, loop: asyncio.AbstractEventLoop | None) -> Any:
        # A channel serves only the process and the event loop that opened it.
        key = (os.getpid(), step.node, loop)
        opened = self._channels.get(key) or self._channels.setdefault(key, self._open(step.node, loop))
        return opened.rpcs[step.rpc]

    def _open(self, node: int, loop: asyncio.AbstractEventLoop | None) -> _Channel:
        for key in list(self._channels):
            if key[2] is not None and key[2].is_closed():
                self._channels.pop(key, None)
        address = self._addresses[node]
        api: Any = grpc if loop is None else grpc.aio
        target = f"dns:///{address.authority}"
        if address.tls:
            channel = api.secure_channel(target, self._credentials, _address.OPTIONS)
        else:
            channel = api.insecure_channel(target, _address.OPTIONS)
        return _Channel(channel, vars(GateServiceStub(channel)) | vars(CardServiceStub(channel)))
