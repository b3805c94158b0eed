import asyncio
from contextlib import closing

import pytest

from sayso import Approver, CardState, SaysoError


@pytest.fixture(params=["sync", "async"])
def watch(request):
    """Watches without heartbeats, through `watch` or `awatch`."""

    def on_asyncio(approver, after):
        with asyncio.Runner() as loop:
            updates = approver.awatch(after)

            async def step():
                return await anext(updates)

            while True:
                yield loop.run(step())

    def watch(approver, after=0):
        with closing(
            approver.watch(after) if request.param == "sync" else on_asyncio(approver, after)
        ) as all:
            yield from (update for update in all if update.kind != "heartbeat")

    return watch


def brief(update):
    return update.kind, [card.id for card in update.cards]


def test_a_watch_misses_nothing_across_a_restart(watch, gate, company):
    first = gate.check("blog.post", {"n": 1}).card
    with closing(watch(company.approver)) as updates:
        snapshot = next(updates)
        assert brief(snapshot) == ("snapshot", [first])
        company.server.restart()
        second = gate.check("blog.post", {"n": 2}).card
        assert brief(next(updates)) == ("card_opened", [second])
        asyncio.run(company.approver.aanswer(first, "deny"))
        assert brief(next(updates)) == ("card_denied", [first])
    assert brief(next(watch(company.approver, snapshot.seq))) == ("card_opened", [second])
    assert brief(next(watch(company.approver, 10**9))) == ("snapshot", [second])


def test_a_watch_ends_with_a_key_that_may_not(watch, company):
    for key, reason in [(company.key("books"), "FORBIDDEN"), ("sayso_unknown", "UNAUTHENTICATED")]:
        with pytest.raises(SaysoError) as raised:
            next(watch(Approver(company.url, key)))
        assert raised.value.reason == reason


def test_many_cards_wait_in_one_process_and_come_in_one_list(gate, company):
    @gate.guard("blog.post")
    async def post(number):
        return number

    async def main(count):
        posts = asyncio.gather(*map(post, range(count)))
        while len(cards := await company.approver.acards()) < count and not posts.done():
            await asyncio.sleep(0.3)
        assert len(next(company.approver.watch()).cards) == count
        await asyncio.gather(*(company.approver.aanswer(card, "approve") for card in cards))
        return await posts

    assert asyncio.run(main(1010)) == list(range(1010))


def test_a_refused_answer_has_its_reason_and_the_card_waits_on(gate, company, tmp_path):
    company.patch(tmp_path, {"routes": {"two": {"action": "blog", "needs": ["admin", "admin"]}}})
    gate.check("blog.post", {"title": "Hello"}, editable=True)
    [seen], adam = company.pending(), Approver(company.url, company.key("adam", "person"))
    assert adam.answer(seen, "approve", args={"title": "Hi"}).version == 2
    owner, finn = company.approver, Approver(company.url, company.key("finn", "person"))
    for approver, card, decision, options, reason in [
        (owner, seen, "approve", {}, "STALE"),
        (owner, seen.id, "approve", {}, "STALE"),
        (finn, seen.id, "approve", {"version": 2}, "NOT_ELIGIBLE"),
        (owner, seen.id, "yes", {}, "INVALID"),
        (owner, seen.id, "approve", {"version": 2, "arguments": {}}, "INVALID"),
    ]:
        with pytest.raises(SaysoError) as raised:
            approver.answer(card, decision, **options)
        assert (raised.value.reason, company.state(seen)) == (reason, "pending")
    assert owner.answer(owner.card(seen.id), "approve").state == CardState.CARD_STATE_APPROVED


def test_a_shortened_card_is_approved_only_once_it_is_read(gate, company):
    gate.check("blog.post", {"body": "word " * 100_000})
    with pytest.raises(SaysoError, match="shortened"):
        company.answer("approve")
    company.approver.answer(company.approver.card(company.pending()[0].id), "approve")


def test_an_approval_can_reach_further(gate, company):
    gate.check("crm.update", {"n": 1})
    company.answer("approve", scope="always")
    assert gate.check("crm.update", {"n": 2}).reasons == ("grant",)


def test_a_platforms_key_names_the_person(server):
    key = server.sayso("tenant", "create", "platform", "--platform").split()[-1]
    assert Approver(server.url, key, person="owner").cards() == []
    with pytest.raises(SaysoError):
        Approver(server.url, key, person="nobody").cards()
