"""Runs the manual's shell and policy examples as a reader would, each in a new home.

Those in Python, TypeScript and Rust, and the chart's values, are run by the tests of those parts.
"""

import os
import re
import shlex
import socket
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from pages import ROOT, SAYSO, blocks

# Only a failing test waits this long.
PATIENCE_S = 120


@dataclass
class Reader:
    """What an example takes for granted. `before` and `after` are shell, with the functions of desk.sh."""

    before: str = "serve"
    # What the reader types in place of these texts.
    types: dict = field(default_factory=dict)
    after: str = ""
    code: int = 0
    # The output on the page is all that it prints, but for ids and versions.
    is_exact: bool = True


CARD = {"CARD": '"$(card)"'}
SCENARIOS = shlex.quote(next(block.text for block in blocks("yaml") if block.page == "scenarios"))
AS_INBOX = "serve; SAYSO_TOKEN=$(sayso key create --agent inbox); export SAYSO_TOKEN"

# By page and first words. Any other example runs as it stands, with examples/acme.yaml applied.
READERS = {
    "README: cargo install": Reader("", CARD | {"cargo install": "#"}, "wait %%"),
    "cli: sayso serve": Reader("", CARD, "wait %%"),
    "approvals: sayso approve": Reader("serve; mail bo@new.example Hi", {"c00j824v ": '"$(card)" '}),
    "approvals: echo '[{": Reader(AS_INBOX, {"deal-7": "deal-7 --no-wait"}, code=4),
    "approvals: echo 'agents": Reader(
        "serve; SAYSO_TOKEN=$(sayso key create --person maya); export SAYSO_TOKEN", code=4
    ),
    "channels: secret=": Reader(
        "SAYSO_ALLOW_DESTINATION=127.0.0.1:9400 serve",
        {"https://hooks.example": "http://127.0.0.1:9400"},
        "[[ $secret = whsec_* ]]",
    ),
    "channels: sayso serve": Reader(""),
    "console: sayso serve": Reader(""),
    "coding-agents: cd": Reader("serve; mkdir -p ~/code/shop", {"--watch": ""}),
    "coding-agents: sayso undo": Reader(
        "serve; sayso connect claude --yes; coding_agent_writes CALL one; coding_agent_writes other TASK",
        after="[ ! -e CALL.txt ] && [ ! -e other.txt ]",
    ),
    "embedding: sayso tenant": Reader(
        types={"--platform ": "--platform >keys ", "PLATFORM_KEY": "$(tail -n 1 keys)"}
    ),
    "events: sayso activity": Reader("serve; mail zoe@client.example Hi", {"c0093qhf": '"$(card)"'}),
    "operations: sayso serve": Reader(
        "certificate", {"https://sayso.example": "--insecure https://127.0.0.1", "/backups/": ""}
    ),
    "operations: sayso key create": Reader(
        types={"KEY_ID": "\"$(sayso key list --json | jq -r 'map(select(.agent))[0].id')\""}
    ),
    "operations: sayso key recover": Reader("serve; sayso tenant create acme --policy examples/acme.yaml"),
    "scenarios: sayso policy test": Reader(
        f"cp examples/acme.yaml .; printf %s {SCENARIOS} >bills.test.yaml", code=1
    ),
    "telemetry: curl": Reader(types={"OTEL_": "kill %%; wait; OTEL_", "collector:": "127.0.0.1:"}),
    "trust: echo": Reader(
        "serve; answered deny bo@new.example Prices", after="grep 'would now run: 1 call' out", is_exact=False
    ),
    "trust: sayso policy backtest": Reader("serve; sayso policy get >policy.yaml"),
    "trust: sayso policy suggest": Reader(
        'serve; for week in {1..11}; do answered approve bo@new.example "Week $week"; done',
        {"s3f09a1c2d4": "\"$(sayso policy suggest | grep -om 1 '^s[0-9a-f]*')\""},
        "sayso policy get | grep allow-inbox-mail-send",
        is_exact=False,
    ),
    "trust: sayso policy get": Reader(
        "serve; answered deny bo@new.example Prices", {"c00e7k2x": "$answered"}
    ),
    "typescript: sayso apply": Reader("sayso serve & ready http"),
}

# These need more than a shell. Each has the step of tests/run that does the same, if one does.
ELSEWHERE = {
    "README: cargo run": "tests",
    "acp:": "mcp",
    "api: rpc $owner CardService/Watch": "tests",
    "audit: sudo": "tests",
    "benchmarks:": "none, since it takes a release build",
    "cluster:": "tests",
    "email:": "tests",
    "embedding: SAYSO_URL": "tests",
    "kubernetes:": "helm",
    "mcp: sayso mcp": "mcp",
    "python: pip": "python",
    "storage:": "tests",
    "typescript: npm": "typescript",
}

SHELL = blocks("sh", "console")


def entry(table, block):
    return next((value for start, value in table.items() if str(block).startswith(start)), None)


def typed(text, reader):
    """The commands of an example. A server is left to run, and the next line waits for it."""
    if text.startswith("$ "):
        text = "".join(re.findall(r"^\$ (.*\n)", text, re.MULTILINE))
    for written, meant in reader.types.items():
        assert written in text, written
        text = text.replace(written, meant)
    scheme = "https" if "--tls-cert" in text else "http"
    return re.sub(r"(sayso serve[^&#\n]*).*", rf"\1 & ready {scheme}", text)


def without_ids(text):
    return re.sub(r"\bc00\w{5}\b|(?<=code=)\S+|(?<=policy version )\d+", "…", text).split()


def run(folder, before, commands, after="", code=0):
    """Gives what the commands printed."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these with `tests/run manual`"
    for name, target in {"examples": ROOT / "examples", "sayso": SAYSO}.items():
        (folder / name).symlink_to(target)
    (folder / "home").mkdir()
    script = f". {Path(__file__).with_name('desk.sh')}\n{before}\n{{\n{commands}}} >out 2>&1\n{after}"
    env = {"HOME": str(folder / "home"), "PATH": f"{folder}:{os.environ['PATH']}"}
    # When the shell ends, so does every process that it started.
    alone = ["unshare", "--pid", "--mount-proc", "--kill-child", "bash", "-c", script]
    shell = subprocess.run(alone, cwd=folder, env=env, stdin=subprocess.DEVNULL, timeout=PATIENCE_S)
    printed = (folder / "out").read_text()
    assert shell.returncode == code, printed
    return printed


@pytest.mark.parametrize("block", [block for block in SHELL if not entry(ELSEWHERE, block)], ids=str)
def test_a_shell_example_runs(block, tmp_path):
    reader = entry(READERS, block) or Reader()
    printed = run(tmp_path, reader.before, typed(block.text, reader), reader.after, reader.code)
    if block.text.startswith("$ ") and reader.is_exact:
        assert without_ids(printed) == without_ids(re.sub(r"^\$ .*\n", "", block.text, flags=re.MULTILINE))


def test_each_entry_is_for_an_example():
    for start in READERS | ELSEWHERE:
        assert any(str(block).startswith(start) for block in SHELL), start


PATCHES = [block for block in blocks("yaml") if block.page not in {"kubernetes", "policy", "scenarios"}]


@pytest.mark.parametrize("block", PATCHES, ids=str)
def test_a_piece_of_policy_applies_to_the_example_company(block, tmp_path):
    run(tmp_path, "serve", f"printf %s {shlex.quote(block.text)} | sayso apply --patch -\n")
