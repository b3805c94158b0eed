"""Checks, scopes, plans and simulation."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from sayso import Denied, Gate, SaysoError, step

MAIL = {"to": "bo@new.example", "subject": "Hello"}


def test_a_check_does_not_wait_and_only_an_allow_is_true(gate, company):
    asked = gate.check("mail.send", MAIL, id="c1", editable=True)
    assert (bool(asked), asked.verdict, asked.reasons) == (False, "ask", ("stop_line",))
    company.answer("approve", args=MAIL | {"subject": "Hi"})
    allowed = asyncio.run(gate.acheck("mail.send", MAIL, id="c1", editable=True))
    assert (bool(allowed), allowed.edited, allowed.args["subject"]) == (True, True, "Hi")
    gate.report(allowed, "succeeded", "é" * 40_000)
    replayed = gate.check("mail.send", MAIL, id="c1", editable=True)
    assert (bool(replayed), replayed.outcome, replayed.result[-2:]) == (False, "succeeded", "é…")
    with pytest.raises(SaysoError) as raised:
        asyncio.run(gate.areport(allowed, "failed"))
    assert raised.value.reason == "CLOSED"


def test_a_plain_check_cannot_be_edited_and_can_be_cancelled(gate, company):
    asked = gate.check("mail.send", MAIL)
    assert not company.pending()[0].editable
    gate.cancel(asked, "Never mind.")
    assert company.state(asked.card) == "cancelled"


def test_arguments_that_are_not_an_object_are_never_judged(gate):
    for args in ([], "null", '{"amount":900,', 0):
        with pytest.raises(SaysoError, match="must be a mapping"):
            gate.check("tasks.move", args)


def test_scopes_nest_and_each_asyncio_task_has_its_own(company):
    gate = Gate(company.url, company.key("assistant"), project="books", why="Asked to.")

    async def work(name, requester):
        with gate.task(name, requester=requester), gate.scope(metadata={"of": name}):
            await asyncio.sleep(0)
            await gate.acheck("blog.post", why="Mine.", facts={"amount": Decimal("1E+1"), "currency": "USD"})

    async def main():
        await asyncio.gather(work("t1", "maya"), work("t2", "mel"))

    asyncio.run(main())
    gate.check("blog.post")
    shown = {
        (c.task, c.requester, c.project, c.why, *c.metadata.values(), c.calls[0].amount)
        for c in company.pending(3)
    }
    assert shown == {
        ("t1", "maya", "books", "Mine.", "t1", "10 USD"),
        ("t2", "mel", "books", "Mine.", "t2", "10 USD"),
        ("", "olivia", "books", "Asked to.", ""),
    }


def test_a_refusal_outlasts_the_scope_until_the_task_is_ended(gate, company):
    with gate.task("t1"):
        gate.check("mail.send", MAIL)
    company.answer("deny")
    assert gate.check("mail.send", MAIL, task="t1").reasons == ("refused",)
    gate.end_task("t1")
    assert gate.check("mail.send", MAIL, task="t1").verdict == "ask"


def test_one_approval_of_a_plan_runs_each_step_once(gate, company, start):
    refund = gate.guard("pay.refund")(lambda customer, amount, currency="USD": customer)
    send = gate.guard("mail.send")(lambda **mail: "sent")
    decision = start(gate.propose, [step(refund, "ann", 25000), ("mail.send", MAIL)], task="t1")
    assert len(company.answer("approve").calls) == 2
    assert decision().verdict == "allow"
    with gate.task("t1", unattended=True):
        assert (send(**MAIL), refund("ann", 25000)) == ("sent", "ann")
        with pytest.raises(Denied):
            refund("ann", 25000)


def test_a_denied_plan_refuses_its_steps(gate, company):
    assert asyncio.run(gate.apropose([("mail.send", MAIL)], wait=False, id="p1")).verdict == "ask"
    company.answer("deny")
    assert not gate.propose([("mail.send", MAIL)], id="p1")
    assert gate.check("mail.send", MAIL).reasons == ("refused",)


def test_a_simulation_runs_only_allowed_reads_and_changes_nothing(gate, company, tmp_path):
    company.patch(tmp_path, {"tools": {"sms": "off"}})
    ran, before = [], company.events()

    def call(action, **args):
        return gate.guard(action)(lambda **args: ran.append(action) or "real")(**args)

    with gate.simulate({"mail.send": "sent"}) as simulation:
        assert call("crm.get") == "real"
        assert call("tasks.move") is None
        assert call("mail.send", **MAIL) == "sent"
        assert call("files.read", path="/srv/.env") is None
        assert call("shell.run", command="ls; rm -r /srv") is None
        with pytest.raises(Denied, match="tool_off"):
            call("sms.send", number="5550101")
        with ThreadPoolExecutor() as pool:
            assert pool.submit(call, "tasks.comment").result() is None
        assert not gate.check("tasks.move")
        gate.report(gate.check("crm.get"), "succeeded")
        assert gate.propose([("blog.post", {})])
        gate.end_task("t1")
    gate.flush()
    assert [call.action for call in simulation.asked] == ["mail.send", "files.read", "shell.run", "blog.post"]
    assert (simulation.asked[0].args, simulation.asked[0].approvers) == (MAIL, ("adam", "olivia"))
    assert (ran, company.events()) == (["crm.get"], before)
    assert call("tasks.move") == "real"


def test_simulations_side_by_side_keep_their_own_lists(gate):
    @gate.guard("blog.post")
    async def post(number):
        raise AssertionError

    async def evaluate(number):
        with gate.simulate() as simulation:
            await asyncio.sleep(0)
            await post(number)
        return [call.args for call in simulation.asked]

    async def main():
        return await asyncio.gather(evaluate(1), evaluate(2))

    assert asyncio.run(main()) == [[{"number": 1}], [{"number": 2}]]
