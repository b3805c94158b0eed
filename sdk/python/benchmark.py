"""Measures a guard against a bare gRPC call, and many waiting calls in one process. It exits 1 on a miss.

python sdk/python/benchmark.py target/release/sayso
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc

from sayso import Approver, Decision, Gate
from sayso.v1.call_pb2 import OUTCOME_SUCCEEDED, VERDICT_ALLOW
from sayso.v1.gate_pb2 import CheckRequest, ReportRequest
from sayso.v1.gate_pb2_grpc import GateServiceStub

RATIO_MAX = 1.5
POLICY = {
    "people": {"olivia": {"role": "owner"}},
    "agents": {"bot": {"keeper": "olivia"}},
    "connectors": {
        "tasks": {"internal": True, "actions": {"move": {"effect": "write"}}},
        "blog": {"actions": {"post": {"effect": "publish", "bulk": 1_000_000}}},
    },
}


@contextmanager
def serve(binary: str) -> Iterator[tuple[str, str, str]]:
    """Gives a new server's address, an agent's key and its owner's."""
    with tempfile.TemporaryDirectory() as home:
        environment = {"SAYSO_HOME": home}

        def sayso(*words: str) -> str:
            done = subprocess.run([binary, *words], env=environment, capture_output=True, text=True)
            return done.stdout.strip() if done.returncode == 0 else sys.exit(done.stderr)

        words = [binary, "--json", "serve", "--log", "error", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                address = json.loads(server.stdout.readline())["url"].removeprefix("http://")
                Path(home, "policy.json").write_text(json.dumps(POLICY))
                sayso("apply", f"{home}/policy.json")
                agent = sayso("key", "create", "--agent", "bot")
                yield address, agent, sayso("key", "create", "--person", "olivia")
            finally:
                server.terminate()


def check_request(ticket: int) -> CheckRequest:
    args, id = json.dumps({"ticket": ticket, "to": "done"}), os.urandom(16).hex()
    return CheckRequest(action="tasks.move", args_json=args, id=id, attempt="1", editable=True)


def report_request(id: str) -> ReportRequest:
    return ReportRequest(id=id, attempt="1", outcome=OUTCOME_SUCCEEDED)


def compare(name: str, sides: list[Callable[[], object]], calls: int, rounds: int) -> bool:
    """The sides take turns, so that a change in the machine's speed meets them all."""

    def time_of(side: Callable[[], object]) -> float:
        started = time.perf_counter()
        side()
        return (time.perf_counter() - started) / calls * 1e6

    times = [[time_of(side) for side in sides] for _ in range(1 + rounds)][1:]
    check, both, guard = (statistics.median(side) for side in zip(*times, strict=True))
    ratios = sorted(guard / check for check, _, guard in times)
    ratio = statistics.median(ratios)
    print(
        f"{name:5}  Check {check:.0f} µs   Check and Report {both:.0f} µs   guard {guard:.0f} µs   "
        f"guard / Check {ratio:.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    )
    return ratio <= RATIO_MAX


def overhead(address: str, key: str, calls: int, rounds: int) -> bool:
    """One call at a time. The guard's time includes sending every one of its reports."""
    gate, metadata = Gate(address, key), (("authorization", f"Bearer {key}"),)
    stub = GateServiceStub(grpc.insecure_channel(address))

    def bare(reports: bool) -> None:
        for ticket in range(calls):
            reply = stub.Check(check_request(ticket), metadata=metadata)
            assert reply.verdict == VERDICT_ALLOW
            if reports:
                stub.Report(report_request(reply.id), metadata=metadata)

    @gate.guard("tasks.move")
    def move(ticket: int, to: str) -> None: ...

    def guarded() -> None:
        for ticket in range(calls):
            move(ticket, "done")
        gate.flush()

    async def connect() -> Any:
        return GateServiceStub(grpc.aio.insecure_channel(address))

    async def abare(reports: bool) -> None:
        for ticket in range(calls):
            reply = await astub.Check(check_request(ticket), metadata=metadata)
            assert reply.verdict == VERDICT_ALLOW
            if reports:
                await astub.Report(report_request(reply.id), metadata=metadata)

    @gate.guard("tasks.move")
    async def amove(ticket: int, to: str) -> None: ...

    async def aguarded() -> None:
        for ticket in range(calls):
            await amove(ticket, "done")
        gate.flush()

    is_met = compare("sync", [lambda: bare(False), lambda: bare(True), guarded], calls, rounds)
    with asyncio.Runner() as loop:
        astub = loop.run(connect())
        sides: list[Callable[[], object]] = [
            lambda: loop.run(abare(False)),
            lambda: loop.run(abare(True)),
            lambda: loop.run(aguarded()),
        ]
        return compare("async", sides, calls, rounds) and is_met


def resident_mb() -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


async def waiting(address: str, key: str, owner_key: str, calls: int) -> bool:
    asked: list[Decision] = []
    gate, approver, ran = Gate(address, key, on_ask=asked.append), Approver(address, owner_key), []

    @gate.guard("blog.post")
    async def post(number: int) -> None:
        ran.append(number)

    before, started = resident_mb(), time.perf_counter()
    tasks = asyncio.gather(*(post(number) for number in range(calls)))
    while len(asked) < calls and not tasks.done():
        await asyncio.sleep(0.01)
    opened = time.perf_counter() - started
    await asyncio.sleep(1)
    held, cpu = resident_mb(), time.process_time()
    await asyncio.sleep(1)
    cpu, early, started = time.process_time() - cpu, len(ran), time.perf_counter()
    for first in range(0, calls, 100):
        await asyncio.gather(*(approver.aanswer(one.card, "approve") for one in asked[first : first + 100]))
    await tasks
    released = time.perf_counter() - started
    print(
        f"{calls} waiting calls: opened in {opened:.1f} s; {held:.0f} MB resident, "
        f"{(held - before) * 1024 / calls:.0f} kB a call, {cpu:.0%} of a core while they wait; "
        f"{len(ran)} approved, run and reported in {released:.1f} s"
    )
    return early == 0 and sorted(ran) == list(range(calls))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the sayso program")
    parser.add_argument("--calls", type=int, default=400, help="in a round")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--waiting", type=int, default=5000)
    options = parser.parse_args()
    with serve(options.binary) as (address, key, owner_key):
        is_met = overhead(address, key, options.calls, options.rounds)
        is_met &= asyncio.run(waiting(address, key, owner_key, options.waiting))
    sys.exit(0 if is_met else "a target was missed")


if __name__ == "__main__":
    main()
