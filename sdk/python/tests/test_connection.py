"""Addresses, retries, TLS, and reports at exit."""

import asyncio
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from harness import PATIENCE, Company, Server

from sayso import Gate, SaysoError, Unavailable, _address
from sayso.v1.gate_pb2 import CheckResponse
from sayso.v1.gate_pb2_grpc import GateServiceServicer, GateServiceStub, add_GateServiceServicer_to_server

NOBODY = "127.0.0.1:1"


def test_urls_get_one_spelling_or_are_refused():
    for urls, want in [
        ("localhost", ["http://localhost:7420"]),
        ("HTTPS://Sayso.Example/", ["https://sayso.example:443"]),
        (" a:1, http://[::1]:2 ,", ["http://a:1", "http://[::1]:2"]),
    ]:
        assert [str(address) for address in _address.parse_list(urls)] == want
    for urls in ["", "http://:1", "http://a:99999", "ftp://a", "http://a/path", "http://ann:secret@a"]:
        with pytest.raises(SaysoError, match="URL") as raised:
            Gate(urls, "key")
        assert "secret" not in str(raised.value)


def test_a_missing_or_mangled_key_is_named_and_never_shown():
    for token, cause in [(None, "SAYSO_TOKEN"), ("secret\nline", "copy it again")]:
        with pytest.raises(SaysoError, match=cause) as raised:
            Gate(NOBODY, token)
        assert "secret" not in str(raised.value)


def test_an_unreachable_server_raises_and_the_tool_does_not_run():
    gate = Gate(f"{NOBODY},127.0.0.1:2", "key", patience=0.2)

    async def tool():
        raise AssertionError

    with pytest.raises(Unavailable, match=r"cannot reach the server at http://127\.0\.0\.1"):
        gate.guard("tasks.move")(lambda: pytest.fail("it ran"))()
    with pytest.raises(Unavailable):
        asyncio.run(gate.guard("tasks.move")(tool)())


@contextmanager
def node(check):
    """A node on loopback that answers checks with this function."""
    servicer, server = GateServiceServicer(), grpc.server(ThreadPoolExecutor(2))
    servicer.Check = check
    add_GateServiceServicer_to_server(servicer, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0)


def test_a_lost_allow_is_fetched_from_the_next_node(company):
    real, lost = GateServiceStub(grpc.insecure_channel(company.server.address)), []

    def lose_reply(request, context):
        lost.append(real.Check(request, metadata=context.invocation_metadata()))
        context.abort(grpc.StatusCode.UNAVAILABLE, "lost")

    with (
        node(lose_reply) as lossy,
        Gate(f"{NOBODY},{lossy},{company.url}", company.key("books"), patience=0) as gate,
    ):
        assert gate.guard("tasks.move")(lambda: "ran")() == "ran"
    assert [event["id"] for event in company.events("call_checked") if event["action"] == "tasks.move"] == [
        reply.id for reply in lost
    ]
    assert company.outcomes() == ["succeeded"]


@pytest.mark.parametrize("verdict", [0, 9])
def test_an_unknown_verdict_is_no_allow(verdict):
    with node(lambda *_: CheckResponse(verdict=verdict)) as url, pytest.raises(SaysoError, match="upgrade"):
        Gate(url, "key").guard("tasks.move")(lambda: pytest.fail("it ran"))()


def test_a_node_that_hangs_is_found_out(company):
    gate = Gate(company.url, company.key("books"), patience=0)
    assert gate.check("crm.get")
    company.server.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(Unavailable, match=r"(?i)ping|keepalive"):
            gate.check("crm.get")
    finally:
        company.server.process.send_signal(signal.SIGCONT)


def test_calls_that_are_shed_are_sent_again(tmp_path):
    with Server(tmp_path, "--max-queue", "8") as server:
        gate = Gate(server.url, Company(server).key("books"), patience=PATIENCE)

        async def main():
            return await asyncio.gather(*(gate.acheck("crm.get") for _ in range(100)))

        assert all(asyncio.run(main()))


def test_a_report_that_cannot_be_sent_is_logged_and_the_result_kept(company, caplog):
    gate = Gate(company.url, company.key("books"), patience=0)
    for context in ({}, {"id": "c1"}):
        try:
            assert gate.guard("tasks.move", **context)(lambda: company.server.stop() or "ran")() == "ran"
            gate.close()
        finally:
            company.server.start()
    assert caplog.text.count("was not reported") == 2


def test_a_queued_report_outlasts_a_restart(company, gate):
    gate.guard("tasks.move")(lambda: company.server.stop())()
    company.server.start()
    gate.flush()
    assert company.outcomes() == ["succeeded"]


EXITS = """
import atexit, multiprocessing, sayso
move = sayso.Gate().guard("tasks.move")(lambda ticket: None)
def work():
    for ticket in range(20):
        move(ticket)
worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply(work)
atexit.register(work)
work()
raise SystemExit(7)
"""


def test_no_report_is_lost_at_exit(company):
    environment = {
        "SAYSO_URL": company.url,
        "SAYSO_TOKEN": company.key("books"),
        "http_proxy": f"http://{NOBODY}",
    }
    assert subprocess.run([sys.executable, "-c", EXITS], env=environment, timeout=PATIENCE).returncode == 7
    assert company.outcomes() == ["succeeded"] * 80


def test_tls_trusts_only_the_named_authority(tmp_path, monkeypatch):
    leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
    for name, more in [("ca", ""), ("other", ""), ("tls", leaf)]:
        words = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} {more}"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run(["openssl", *words.split(), *files], cwd=tmp_path, check=True, capture_output=True)
    ca, saved = tmp_path / "ca.crt", tmp_path / "saved.crt"
    saved.write_text("\ufeff# Zürich\n" + ca.read_text(), newline="\r\n")
    with Server(
        tmp_path / "home", "--tls-cert", tmp_path / "tls.crt", "--tls-key", tmp_path / "tls.key"
    ) as server:
        server.environment["SAYSO_CA_FILE"] = str(ca)
        key = Company(server).key("books")
        for ca_file in (None, tmp_path / "other.crt"):
            with pytest.raises(Unavailable, match=r"(?i)certificate"):
                Gate(server.url, key, ca_file=ca_file, patience=0).check("crm.get")
        for ca_file in (tmp_path / "missing.crt", tmp_path / "tls.key"):
            with pytest.raises(SaysoError, match="cannot read the CA file"):
                Gate(server.url, key, ca_file=ca_file)
        assert Gate(server.url, key, ca_file=saved).check("crm.get")
        monkeypatch.setenv("SAYSO_CA_FILE", str(ca))
        assert asyncio.run(Gate(server.url, key).acheck("crm.get"))
