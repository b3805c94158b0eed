"""A real `sayso serve` on loopback, and the example company. SAYSO_TEST_BINARY names the program."""

import json
import os
import subprocess
import time
import uuid
from functools import cache
from pathlib import Path

from sayso import Approver, CardState, Gate

ROOT = Path(__file__).resolve().parents[3]
BINARY = os.environ.get("SAYSO_TEST_BINARY") or ROOT / "target/debug/sayso"
PATIENCE = 120


def until(find, what="it"):
    """Polls until `find` gives something."""
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, f"{what} never came"
        time.sleep(0.02)
    return found


class Server:
    def __init__(self, home, *flags, binary=BINARY):
        self.binary, self.flags, self.address = binary, flags, "127.0.0.1:0"
        self.environment = {"PATH": os.environ["PATH"], "SAYSO_HOME": str(home)}
        self.start()

    def start(self):
        words = [self.binary, "--json", "serve", "--log", "error", "--listen", self.address, *self.flags]
        self.process = subprocess.Popen(words, env=self.environment, stdout=subprocess.PIPE)
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.address = self.url.partition("//")[2]

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    def sayso(self, *words, key=None):
        environment = self.environment | ({"SAYSO_URL": self.url, "SAYSO_TOKEN": key} if key else {})
        done = subprocess.run([self.binary, *words], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


class Company:
    """Its `gate` is the agent `books`, and its `approver` the owner."""

    def __init__(self, server):
        self.server, self.url = server, server.url
        self.owner_key = server.sayso("tenant", "create", f"t{uuid.uuid4().hex}")
        self.sayso("apply", ROOT / "examples/acme.yaml")
        self.key = cache(lambda name, kind="agent": self.sayso("key", "create", f"--{kind}", name))
        self.gate = Gate(self.url, self.key("books"))
        self.approver = Approver(self.url, self.owner_key)

    def sayso(self, *words):
        return self.server.sayso(*words, key=self.owner_key)

    def patch(self, folder, change):
        (folder / "patch.json").write_text(json.dumps(change))
        self.sayso("apply", "--patch", folder / "patch.json")

    def pending(self, count=1):
        """Waits for this many pending cards."""

        def find():
            cards = self.approver.cards(for_me=True)
            return len(cards) >= count and cards

        cards = until(find, "a card")
        assert len(cards) == count
        return cards

    def answer(self, decision, **options):
        [card] = self.pending()
        self.approver.answer(card, decision, **options)
        return card

    def state(self, card):
        state = self.approver.card(card if isinstance(card, str) else card.id).state
        return CardState.Name(state).removeprefix("CARD_STATE_").lower()

    def events(self, kind=None):
        lines = map(json.loads, self.sayso("audit", "export").splitlines())
        return [line for line in lines if "seq" in line and kind in (None, line["kind"])]

    def outcomes(self):
        return [event["outcome"] for event in self.events("call_reported")]
