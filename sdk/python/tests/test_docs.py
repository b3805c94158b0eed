import os
import subprocess
import sys

from harness import until
from scripted import docs


def approve_until(company, exit_code):
    """Approves all but the mail, which an example answers itself. Gives each card's state, oldest first."""

    def has_ended():
        for card in company.approver.cards(for_me=True):
            if card.action != "mail.send":
                company.approver.answer(card, "approve")
        return exit_code() is not None

    until(has_ended, "the examples' end")
    assert exit_code() == 0
    return [(card.action, company.state(card)) for card in reversed(company.approver.cards(all=True))]


REFUND = ("pay.refund", "succeeded")
PLAIN = [REFUND, REFUND, ("mail.send", "revise"), ("sayso.propose", "succeeded")]


def test_every_example_runs(company, tmp_path, spawn):
    process = spawn(docs.main, tmp_path, company.url, company.key("books"), company.owner_key)
    assert approve_until(company, lambda: process.exitcode) == PLAIN + [REFUND] * len(docs.FRAMEWORKS)


def test_the_examples_run_with_no_framework_installed(company, tmp_path):
    """SAYSO_TEST_OLDEST is a Python that has the built wheel and the oldest libraries that it allows."""
    python = os.environ.get("SAYSO_TEST_OLDEST", sys.executable)
    keys = {
        "SAYSO_URL": company.url,
        "SAYSO_TOKEN": company.key("books"),
        "APPROVER_TOKEN": company.owner_key,
    }
    with subprocess.Popen([python, "-c", "\n".join(docs.PLAIN)], env=keys, cwd=tmp_path) as process:
        try:
            assert approve_until(company, process.poll) == PLAIN
        finally:
            process.kill()
