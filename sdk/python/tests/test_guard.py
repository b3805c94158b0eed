from __future__ import annotations

import asyncio
import functools
import inspect
import pickle
import random
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import TYPE_CHECKING

import pytest
from harness import until
from pydantic import BaseModel, SecretStr

from sayso import Denied, NothingHappened, SaysoError, _json

if TYPE_CHECKING:
    from sqlite3 import Connection


@pytest.fixture(params=["sync", "async"])
def guard(request, gate):
    """`gate.guard`, on the function as it is and on an async copy of it."""

    def on_asyncio(action, **options):
        def decorate(function):
            @gate.guard(action, **options)
            @functools.wraps(function)
            async def tool(*args, **kwargs):
                return function(*args, **kwargs)

            return lambda *args, **kwargs: asyncio.run(tool(*args, **kwargs))

        return decorate

    return gate.guard if request.param == "sync" else on_asyncio


@pytest.fixture
def ran():
    return []


@pytest.fixture
def refund(guard, ran):
    @guard("pay.refund")
    def refund(customer: str, amount: int, currency: str = "USD") -> str:
        ran.append((customer, amount, currency))
        return "r-1"

    return refund


def test_an_allowed_call_runs_and_is_reported(guard, gate, company):
    assert guard("tasks.move")(lambda ticket: ticket + 1)(7) == 8
    gate.flush()
    assert company.outcomes() == ["succeeded"]


def test_an_approved_call_runs_after_the_answer(refund, ran, company, start):
    result = start(refund, "ann", amount=25000)
    [card] = company.pending()
    assert _json.loads(card.calls[0].args_json) == {"customer": "ann", "amount": 25000, "currency": "USD"}
    assert ran == []
    company.answer("approve")
    assert (result(), ran) == ("r-1", [("ann", 25000, "USD")])
    assert (company.state(card), company.approver.card(card.id).calls[0].result) == ("succeeded", "r-1")


@pytest.mark.parametrize(
    ("answer", "reason"), [("deny", "refused"), ("revise", "revise"), ("cancel", "cancelled")]
)
def test_any_other_answer_raises_denied(refund, ran, company, start, answer, reason):
    result = start(refund, "ann", 25000)
    company.answer(answer, note="Not today.")
    with pytest.raises(Denied, match="Not today") as raised:
        result()
    assert (pickle.loads(pickle.dumps(raised.value)).reasons, ran) == ((reason,), [])


def test_silence_is_never_a_yes(refund, ran, gate):
    for context, reason in [({"expires_in": 0.05}, "expired"), ({"unattended": True}, "cannot_wait")]:
        with gate.scope(**context), pytest.raises(Denied) as raised:
            refund("ann", 25000)
        assert (raised.value.reasons[0], ran) == (reason, [])


def test_a_replayed_id_acts_once_unless_nothing_happened(guard, gate, company):
    endings = [NothingHappened("locked"), None]

    @guard("tasks.move")
    def move(ticket):
        if ending := endings.pop(0):
            raise ending

    with gate.scope(id="step-1"):
        with pytest.raises(NothingHappened):
            move(7)
        move(7)
        with pytest.raises(Denied) as raised:
            move(7)
    assert (raised.value.reasons, raised.value.decision.outcome) == (("already_claimed",), "succeeded")
    assert company.outcomes() == ["failed", "succeeded"]


def test_an_exception_is_unknown_and_its_text_stays_here(guard, company):
    with pytest.raises(KeyError):
        guard("tasks.move")(lambda: {}["private"])()
    assert company.outcomes() == ["unknown"]
    assert "private" not in company.sayso("audit", "export")


def test_an_inner_tool_that_did_nothing_does_not_speak_for_the_outer(gate, company):
    @gate.guard("tasks.move")
    def inner():
        raise NothingHappened

    with pytest.raises(NothingHappened):
        gate.guard("tasks.comment")(lambda: inner())()
    assert company.outcomes() == ["failed", "unknown"]


def test_a_cancelled_tool_is_unknown_and_a_cancelled_wait_claims_nothing(gate, company):
    async def main():
        began = asyncio.Event()

        async def tool():
            began.set()
            await asyncio.Event().wait()

        tasks = [asyncio.create_task(gate.guard(action)(tool)()) for action in ("tasks.move", "blog.post")]
        await began.wait()
        await asyncio.to_thread(company.pending)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    asyncio.run(main())
    gate.flush()
    assert (company.state(company.answer("approve")), company.outcomes()) == ("approved", ["unknown"])


def test_two_workers_with_one_approval_act_once(refund, ran, company, start):
    results = [start(refund, "ann", 25000) for _ in range(2)]
    until(lambda: sum("card" in event for event in company.events()) == 2, "the second worker")
    company.answer("approve")
    with pytest.raises(Denied) as raised:
        [result() for result in results]
    assert raised.value.reasons == ("already_claimed",)
    assert len(until(lambda: ran)) == 1


@pytest.mark.parametrize("digits", ["2500", "9007199254740993", "1234.50", "0.1234567890123456789012345"])
def test_numbers_keep_their_digits_to_the_card_and_from_an_edit(gate, company, start, digits):
    number = _json.loads(digits)
    result = start(gate.guard("blog.post")(lambda sent, edited: f"{sent} {edited}"), number, Decimal(1))
    card = company.answer("approve", args={"sent": number, "edited": number})
    assert f'"sent":{digits}' in card.calls[0].args_json
    assert result() == f"{digits} {digits}"


def test_any_decimal_comes_back_equal():
    rng = random.Random(9)
    for _ in range(500):
        number = Decimal(f"{rng.randrange(-(10**40), 10**40)}e{rng.randrange(-150, 150)}")
        assert _json.loads(_json.dumps({"n": [number]})) == {"n": [number]}
        assert Decimal(str(_json.merge(None, number))) == number


class Tone(Enum):
    WARM = "warm"
    FIRM = "firm"


class Login(BaseModel):
    user: str
    pin: SecretStr


@dataclass
class Line:
    price: Decimal
    due: date


def test_an_edit_arrives_in_the_parameters_types(guard, company, start):
    @guard("blog.post", omit=["db"])
    def post(db: Connection, /, lines: list[Line], tone: Tone, login: Login, *tags: str, cc=None, **more):
        return db, lines, tone, login, tags, cc, more

    db, login, line = object(), Login(user="ann", pin="1234"), Line(Decimal("1.10"), date(2030, 1, 7))
    result = start(post, db, [line], Tone.WARM, login, "a", cc="bo", extra={3, 1})
    args = _json.loads(company.pending()[0].calls[0].args_json)
    assert args["lines"] == [{"price": Decimal("1.10"), "due": "2030-01-07"}] and "db" not in args
    args["lines"].append({"price": Decimal("2.25"), "due": "2030-02-01"})
    del args["cc"]
    company.answer(
        "approve", args=args | {"tone": "firm", "tags": ["b", "c"], "login": args["login"] | {"user": "bo"}}
    )
    lines = [line, Line(Decimal("2.25"), date(2030, 2, 1))]
    assert result() == (
        db,
        lines,
        Tone.FIRM,
        Login(user="bo", pin="1234"),
        ("b", "c"),
        None,
        {"extra": {1, 3}},
    )


def test_an_edit_that_would_not_run_as_approved_is_failed(gate, company, start, ran):
    @gate.guard("blog.post", omit=["db"])
    def post(title: str, rate: float, cc: str = "all", db=None):
        ran.append(title)

    whole = {"title": "Hi", "rate": 1, "cc": "all"}
    cases = [
        (whole | {"rate": "plenty"}, r"\$.rate: Input should be a valid number"),
        (whole | {"rate": 9007199254740993}, "another number"),
        (whole | {"bcc": "bo"}, r"takes no \$.bcc"),
        (whole | {"db": "mine"}, r"takes no \$.db"),
        ({"rate": 1, "cc": "all"}, r"needs \$.title"),
        ({"title": "Hi", "rate": 1}, "a default that nobody approved"),
    ]
    for edit, cause in cases:
        result = start(post, "Hello", 0.5)
        card = company.answer("approve", args=edit)
        with pytest.raises(NothingHappened, match=cause):
            result()
        assert (company.state(card), ran) == ("failed", [])


def test_arguments_that_change_during_the_wait_do_not_run(guard, company, start, ran):
    to = ["bo@new.example"]
    result = start(guard("mail.send")(lambda to: ran.append(to)), to)
    company.pending()
    to.append("eve@other.example")
    card = company.answer("approve")
    with pytest.raises(NothingHappened, match="changed while it waited"):
        result()
    assert (company.state(card), ran) == ("failed", [])


def test_what_json_cannot_hold_is_refused_by_name(gate, ran):
    move, circle = gate.guard("tasks.move")(lambda it: ran.append(it)), []
    circle.append(circle)
    cases = [
        (object(), r"\$.it cannot be sent"),
        ({"n": [float("nan")]}, r"\$.it.n\[0\] cannot be sent"),
        (Decimal("Infinity"), "not a number"),
        (iter([1]), "use it up"),
        ({1: 1, "1": 2}, "twice"),
        ("\ud800", "cannot be sent"),
        (circle, "hold themselves"),
        ("x" * (5 << 20), "bytes of arguments"),
    ]
    for value, cause in cases:
        with pytest.raises(SaysoError, match=cause):
            move(value)
    assert ran == []


def test_a_method_keeps_its_signature_and_leaves_self_out(gate, company, start):
    class Blog:
        @gate.guard("blog.post")
        def post(self, title):
            """Posts."""
            return self, title

    blog = Blog()
    assert (str(inspect.signature(blog.post)), blog.post.__doc__) == ("(title)", "Posts.")
    result = start(blog.post, "Hello")
    assert company.answer("approve", args={"title": "Hi"}).calls[0].args_json == '{"title":"Hello"}'
    assert result() == (blog, "Hi")


def test_a_guard_that_cannot_work_fails_where_it_is_written(gate):
    def lazy():
        yield

    for mistake, error, cause in [
        (lambda: gate.guard(lazy), TypeError, "name the action"),
        (lambda: gate.guard("tasks.move")(lazy), TypeError, "generator"),
        (lambda: gate.guard("tasks.move", omit=["bd"])(lambda db: None), TypeError, "no parameter `bd`"),
        (lambda: gate.guard("tasks.move", unatended=True), SaysoError, "no `unatended`"),
    ]:
        with pytest.raises(error, match=cause):
            mistake()
