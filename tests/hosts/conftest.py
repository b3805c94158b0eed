"""A throw-away home with a server of its own. SAYSO_TEST_BINARY names the binary."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from model import Model

ROOT = Path(__file__).resolve().parents[2]
SAYSO = Path(os.environ.get("SAYSO_TEST_BINARY", ROOT / "target/debug/sayso")).resolve()
# Only a failing test waits this long.
PATIENCE_S = 120


def eventually(probe):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return found


class Desk:
    def __init__(self, root, cleanup):
        self.root, self.cleanup = root, cleanup
        self.home, self.app = root / "home", root / "app"
        self.app.mkdir()
        self.env = {"HOME": str(self.home), "PATH": f"{self.home / 'bin'}:{os.environ['PATH']}"}
        self.server = self.start("server", SAYSO, "serve", "--listen", "127.0.0.1:0")
        eventually(lambda: "listening on" in (root / "server.log").read_text())

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def start(self, name, *command):
        log = self.root / f"{name}.log"
        with log.open("w") as output:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, env=self.env, cwd=self.app, start_new_session=True, **pipes)

        def end():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            print(f"{name}:\n{log.read_text()[-4000:]}")

        self.cleanup.callback(end)
        return process

    def sayso(self, *arguments):
        command = [SAYSO, "--json", *arguments]
        ran = subprocess.run(command, env=self.env, cwd=self.app, capture_output=True, text=True, input="")
        assert ran.returncode == 0, ran
        return json.loads(ran.stdout)

    def connect(self, host, script, *flags):
        """Does what a newcomer does, with a model that will make the calls of `script`."""
        self.model = Model(script)
        self.cleanup.callback(self.model.shutdown)
        self.write(f"bin/{host.name}", f'#!/bin/sh\nexec node "{host.script}" "$@"\n')
        (self.home / "bin" / host.name).chmod(0o755)
        host.prepare(self, self.model.url)
        assert self.sayso("connect", host.name, *flags)["warnings"] == []

    def launch(self, host):
        self.host = self.start("host", self.home / "bin" / host.name, *host.arguments)

    def card(self, words):
        """The pending card with these words in its title, while the host is still at work."""

        def find():
            assert self.host.poll() is None, self.model.results
            cards = self.sayso("inbox")
            return [card for card in cards if words in card["title"] and card["state"] == "pending"]

        return eventually(find)[0]["id"]

    def kill_hook(self):
        """Kills the one hook among the host's descendants."""

        def family(process):
            lists = Path(f"/proc/{process}/task").glob("*/children")
            children = [int(child) for listed in lists for child in listed.read_text().split()]
            return [process, *(member for child in children for member in family(child))]

        (hook,) = (one for one in family(self.host.pid) if Path(f"/proc/{one}/exe").resolve() == SAYSO)
        os.kill(hook, signal.SIGKILL)

    def finish(self):
        """What the model was told of each call."""
        assert self.host.wait(PATIENCE_S) == 0
        assert len(self.model.results) == len(self.model.script)
        return self.model.results

    def files(self):
        return sorted(name for name in os.listdir(self.app) if not name.startswith("."))


@pytest.fixture
def desk():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these with `tests/run hosts`"
    # Not in /tmp, which `connect` trusts.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root, contextlib.ExitStack() as cleanup:
        yield Desk(Path(root).resolve(), cleanup)
