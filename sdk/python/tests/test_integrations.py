"""Each integration, with its real framework, a scripted model and a real server."""

import json
import os
import shutil
import signal
import time
from decimal import Decimal

import pytest
import scripted
from harness import PATIENCE, until

ALL = ["langchain", "langchain:parked", "openai", "pydantic", "claude"]
each = pytest.mark.parametrize("variant", ALL)


def refund(id, customer, amount=25000):
    return id, "refund", f'{{"customer": "{customer}", "amount": {amount}, "currency": "USD"}}'


def args_of(card):
    return json.loads(card.calls[0].args_json, parse_float=Decimal)


class Agent:
    def __init__(self, variant, company, folder, spawn):
        self.variant, self.company, self.folder, self.spawn = variant, company, folder, spawn
        self.url, self.name = company.url, "books"

    def start(self, *calls, **options):
        key = self.company.key(self.name)
        self.process = self.spawn(scripted.main, self.variant, self.folder, self.url, key, calls, options)
        return self

    def pending(self, count=1):
        """Waits until the agent has heard of its cards."""

        def find():
            assert self.process.exitcode in (None, 0), self.read("error")
            cards = self.company.approver.cards(for_me=True)
            return len(cards) == count and all((self.folder / card.id).exists() for card in cards) and cards

        return until(find, "a card")

    def answer(self, decision, **options):
        [card] = self.pending()
        self.company.approver.answer(card, decision, **options)
        return card

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.join()

    def end(self):
        self.process.join(PATIENCE)
        return self.process.exitcode

    def told(self):
        """Waits for the end, and gives what the model was told of each call."""
        assert self.end() == 0, self.read("error")
        return json.loads(self.read("told"))

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    @property
    def ran(self):
        return self.read("ran").splitlines()


@pytest.fixture
def agent(variant, company, tmp_path, spawn):
    return Agent(variant, company, tmp_path, spawn)


@each
def test_approve_runs_once_and_a_replay_gets_the_result(agent, company):
    [card] = agent.start(refund("c1", "ann")).pending()
    assert (card.action, args_of(card)["amount"], agent.ran) == ("pay.refund", 25000, [])
    agent.answer("approve")
    assert "Refunded 25000 to ann." in agent.told()["c1"]
    assert company.state(card) == "succeeded"

    # The same step again, by a worker that never heard how it ended.
    shutil.rmtree(agent.folder / ".claude", ignore_errors=True)
    for state in agent.folder.glob("state.db*"):
        state.unlink()
    told = agent.start(refund("c1", "ann")).told()["c1"]
    assert "Do not run it again" in told and "Refunded 25000 to ann." in told
    assert agent.ran == ["ann 25000 USD"]


@each
def test_a_deny_and_a_revise_note_reach_the_model(agent, company):
    cards = agent.start(refund("c1", "ann"), refund("c2", "bo")).pending(2)
    answers = {"ann": ("deny", "She was refunded in May."), "bo": ("revise", "Offer a voucher.")}
    for card in cards:
        decision, note = answers[args_of(card)["customer"]]
        company.approver.answer(card, decision, note=note)
    told = agent.told()
    assert "She was refunded in May." in told["c1"] and "Offer a voucher." in told["c2"]
    assert agent.ran == []


@each
def test_an_edit_is_what_runs(agent, company):
    agent.start(refund("c1", "ann"))
    card = agent.answer("approve", args={"customer": "ann", "amount": Decimal("1200.5"), "currency": "EUR"})
    assert "An approver edited this call" in agent.told()["c1"]
    assert (agent.ran, company.state(card)) == (["ann 1200.5 EUR"], "succeeded")


@each
def test_parallel_calls_get_their_own_answers(agent, company):
    cards = agent.start(refund("c1", "ann"), refund("c2", "bo")).pending(2)
    ann, bo = sorted(cards, key=lambda card: args_of(card)["customer"])
    company.approver.answer(bo, "approve")
    until(lambda: agent.ran, "the approved call")
    company.approver.answer(ann, "deny", note="Not her.")
    told = agent.told()
    assert "Not her." in told["c1"] and "Refunded 25000 to bo." in told["c2"]
    assert agent.ran == ["bo 25000 USD"]


@each
def test_a_wait_outlasts_a_restart_of_the_server(agent, company):
    [card] = agent.start(refund("c1", "ann")).pending()
    company.server.restart()
    assert agent.answer("approve").id == card.id
    assert "Refunded" in agent.told()["c1"]
    assert (agent.ran, company.state(card)) == (["ann 25000 USD"], "succeeded")


@each
def test_a_killed_agent_resumes_on_its_card(agent, company, variant):
    saves = {"saves": True} if variant == "openai" else {}
    [card] = agent.start(refund("c1", "ann"), **saves).pending()
    if variant == "claude":
        until(lambda: any("Go." in file.read_text() for file in agent.folder.rglob("projects/*/*.jsonl")))
    agent.kill()
    company.approver.answer(card, "approve")
    assert (company.state(card), agent.ran) == ("approved", [])
    if variant == "claude":
        # Claude Code does not take up a call that was cut off. Its model sends it again, with a new id.
        told = agent.start(refund("c2", "ann"), resumes=True).told()["c2"]
    else:
        # The model has no calls left, so this one comes from the framework's saved state.
        told = agent.start(**saves).told()["c1"]
    assert "Refunded" in told
    assert (agent.ran, company.state(card)) == (["ann 25000 USD"], "succeeded")
    assert len(company.approver.cards(all=True)) == 1


@each
def test_the_card_and_the_tool_get_the_same_digits(agent, company, variant):
    amounts = ["2500", "9007199254740993", "0.1234567890123456789"]
    cards = agent.start(*(refund(f"c{n}", f"p{n}", amount) for n, amount in enumerate(amounts))).pending(3)
    for card in cards:
        company.approver.answer(card, "approve")
    agent.told()
    shown = sorted(f"{args_of(card)['customer']} {args_of(card)['amount']} USD" for card in cards)
    assert sorted(agent.ran) == shown
    # Past these, the framework has rounded the number before any tool or hook sees it.
    exact = {"claude": 1, "openai": 3}.get(variant, 2)
    assert [line.split()[1] for line in shown][:exact] == amounts[:exact]


@each
@pytest.mark.parametrize(("customer", "state"), [("closed", "failed"), ("broken", "unknown")])
def test_a_failure_is_unknown_unless_nothing_happened(agent, company, customer, state):
    card = agent.start(refund("c1", customer)).answer("approve")
    agent.end()
    assert company.state(card) == state
    if state == "failed":
        assert "The account is closed." in agent.told()["c1"]


@each
def test_with_no_server_nothing_runs(agent, variant):
    agent.url = "127.0.0.1:1"
    agent.start(refund("c1", "ann"), patience=0).end()
    assert "cannot reach the server" in agent.read("told" if variant == "claude" else "error")
    assert agent.ran == []


@each
def test_a_simulation_lists_the_call_and_opens_no_card(agent, company):
    told = agent.start(refund("c1", "ann"), simulate={"pay.refund": "Refund r-1 is on its way."}).told()
    assert "Refund r-1 is on its way." in told["c1"] and told["asked"] == ["pay.refund"]
    assert (agent.ran, company.approver.cards(all=True)) == ([], [])


@pytest.mark.parametrize("variant", ["langchain", "openai", "pydantic"])
def test_a_tool_that_nobody_listed_asks(agent):
    card = agent.start(refund("c1", "ann"), actions={"refnud": "pay.refund"}).answer("deny")
    assert (card.action, list(card.reasons)) == ("tools.refund", ["undeclared"])
    assert "Not run" in agent.told()["c1"] and agent.ran == []


@pytest.mark.parametrize(
    ("variant", "amount"), [("pydantic", "plenty"), ("claude", 9007199254740993)], ids=["pydantic", "claude"]
)
def test_an_edit_that_cannot_run_as_approved_does_not(agent, company, amount):
    agent.start(refund("c1", "ann"))
    card = agent.answer("approve", args={"customer": "ann", "amount": amount, "currency": "USD"})
    assert "does not fit the tool" in agent.told()["c1"]
    assert (agent.ran, company.state(card)) == ([], "failed")


@pytest.mark.parametrize("variant", ["langchain:parked"])
@pytest.mark.parametrize("decision", ["approve", "deny"])
def test_a_parked_graph_holds_no_process_and_a_resume_approves_nothing(agent, company, decision):
    [parked] = agent.start(refund("c1", "ann"), once=True).told()["parked"]
    [card] = company.pending()
    assert (parked["card"], parked["action"], card.task) == (card.id, "pay.refund", "ticket-7")
    for _ in range(2):
        assert agent.start(once=True, resume="approve").told()["parked"][0]["card"] == card.id
    company.approver.answer(card, decision)
    assert "c1" in agent.start(once=True, resume="approve").told()
    assert len(agent.ran) == (decision == "approve")


@pytest.mark.parametrize("variant", ["openai"])
def test_a_tools_time_limit_starts_after_the_wait(agent, company):
    cards = agent.start(refund("c1", "ann"), refund("c2", "slow"), timeout=1).pending(2)
    time.sleep(1.1)
    for card in cards:
        company.approver.answer(card, "approve")
    assert "timed out" in agent.told()["c2"]
    states = {args_of(card)["customer"]: company.state(card) for card in cards}
    assert states == {"ann": "succeeded", "slow": "unknown"}


@pytest.mark.parametrize("variant", ["openai"])
def test_broken_arguments_are_never_judged(agent, company):
    texts = ['{"amount":900,', "null", "[]", '{"amount":1,"amount":900}']
    told = agent.start(*((f"c{n}", "refund", text) for n, text in enumerate(texts))).told()
    assert [text[:8] for text in told.values()] == ["Not run,"] * 4
    assert (agent.ran, company.approver.cards(all=True)) == ([], [])


@pytest.mark.parametrize("variant", ["claude"])
def test_a_hook_that_is_cut_off_does_not_let_the_tool_run(agent, company):
    assert "Refunded" not in agent.start(refund("c1", "ann"), wait_max=2).told()["c1"]
    assert agent.ran == []


@pytest.mark.parametrize("variant", ["claude"])
def test_claude_codes_own_tools_are_judged_as_built_in_actions(agent, company):
    work, keys = agent.folder / "work", agent.folder / "keys"
    work.mkdir()
    keys.mkdir()
    (work / "k").symlink_to(keys)
    company.patch(agent.folder, {"agents": {"books": {"folders": [str(work)]}}})
    calls = [
        ("inside", "Write", {"file_path": f"{work}/notes.txt", "content": "hello"}),
        ("linked", "Write", {"file_path": f"{work}/k/new", "content": "hello"}),
        ("shell", "Bash", {"command": "touch first", "description": "Make a file"}),
    ]
    agent.start(*((id, tool, json.dumps(args)) for id, tool, args in calls), tools=["Write", "Bash"])
    card = agent.answer("deny")
    assert (card.action, list(card.calls[0].paths)) == ("files.write", [f"{keys}/new"])
    card = agent.answer("approve", args={"command": "touch second"})
    assert (card.action, card.why) == ("shell.run", "Make a file")
    agent.told()
    assert {file.name for file in work.iterdir()} == {"k", "notes.txt", "second"}
    assert (list(keys.iterdir()), company.outcomes()) == ([], ["succeeded"] * 2)


@pytest.mark.parametrize("variant", ["claude"])
def test_claude_codes_searches_cannot_reach_a_secret_unasked(agent, company):
    work = agent.folder / "work"
    work.mkdir()
    (work / ".env").write_text("PIN=1234")
    (work / "notes.txt").write_text("hello")
    company.patch(agent.folder, {"agents": {"books": {"folders": [str(work)]}}})
    search = {"pattern": ".", "output_mode": "content"}
    calls = [
        ("read", "Read", {"file_path": f"{work}/notes.txt"}),
        ("list", "Glob", {"pattern": "*.txt"}),
        ("path", "Grep", search | {"path": ".env", "glob": "*.txt"}),
        ("glob", "Grep", search | {"glob": ".env"}),
    ]
    agent.start(*((id, tool, json.dumps(args)) for id, tool, args in calls), tools=["Read", "Glob", "Grep"])
    for card in agent.pending(2):
        assert "secret" in card.reasons
        company.approver.answer(card, "deny")
    told = agent.told()
    assert "hello" in told["read"] and "notes.txt" in told["list"] and "PIN=" not in str(told)


@pytest.mark.parametrize("variant", ["langchain"])
def test_nobody_is_asked_about_a_tool_that_does_not_exist(agent, company):
    assert "there is no tool wire" in agent.start(("c1", "wire", "{}")).told()["c1"]
    assert company.approver.cards(all=True) == []
