import multiprocessing
import os
import signal
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing import forkserver

import pytest
from harness import PATIENCE, Company, Server

for name in [name for name in os.environ if name.startswith(("SAYSO_", "OTEL_", "LANGSMITH_"))]:
    if not name.startswith("SAYSO_TEST_"):
        del os.environ[name]
os.environ |= {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}


@pytest.fixture(scope="session", autouse=True)
def loopback_only():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("these tests start real agents; run them with no network, through tests/offline", 1)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def company(server):
    company = Company(server)
    with company.gate, company.approver:
        yield company


@pytest.fixture
def gate(company):
    return company.gate


@pytest.fixture
def start():
    """Runs a function in a thread, and gives what waits for its result."""

    def start(function, *args, **kwargs):
        future = Future()

        def work():
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return lambda: future.result(PATIENCE)

    return start


@pytest.fixture(scope="session")
def forks():
    """Importing the frameworks takes seconds, so it is done once and each agent is a fork."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["scripted.preload"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.path.dirname(__file__))
        forkserver.ensure_running()
    return context


@pytest.fixture
def spawn(forks):
    """Starts a process that makes itself the leader of a group. The group ends with the test."""
    processes = []

    def spawn(function, *args):
        processes.append(forks.Process(target=function, args=args))
        processes[-1].start()
        return processes[-1]

    yield spawn
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
