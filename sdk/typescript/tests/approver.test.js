import assert from "node:assert/strict";
import { after, describe, test } from "node:test";

import { Approver, CardState, Client, Gate } from "sayso";
import { AdminService } from "sayso/proto/admin";

import { REFUND, ROOT, Server, run } from "./server.js";

const server = await Server.start();
after(() => server.end());

async function ask(task, args = REFUND, action = "pay.refund") {
  return server.owner.card((await server.gate(task).check(action, args, { editable: true })).card);
}

async function find(updates, fits) {
  for await (const update of updates) if (fits(update)) return update;
}

describe("an approver", { concurrency: true }, () => {
  test("is told why an answer is refused, and the card waits on", async ({ name }) => {
    const card = await ask(name);
    const answer = server.owner.answer.bind(server.owner);
    await assert.rejects(answer({ ...card, version: 2 }, "approve"), {
      code: "FAILED_PRECONDITION",
      reason: "STALE",
    });
    await assert.rejects(answer(card, "approve", { scope: "always" }), { reason: "NOT_OFFERED" });
    await assert.rejects(answer(card, "approve", { args: '{"amount":900,' }), { reason: "INVALID" });
    await assert.rejects(answer(card, "approve", { args: "" }), /arguments are empty/);
    await assert.rejects(answer(card, "approve", { edits: {} }), /no option `edits`/);
    await assert.rejects(answer(card, "aprove"), /not one of approve/);
    await assert.rejects(answer(card.id, "approve"), /`version`/);
    await assert.rejects(new Approver(server.as("books")).answer(card, "approve"), { reason: "FORBIDDEN" });
    assert.equal((await server.owner.card(card.id)).state, CardState.PENDING);
  });

  test("answers a list with a result for each, however long, and reopens", async ({ name }) => {
    const [one, other] = [await ask(name), await ask(name, { ...REFUND, amount: 30000 })];
    assert.equal((await server.owner.answer(one, "deny")).state, CardState.DENIED);
    const failures = async (cards) =>
      (await server.owner.answer(cards, "approve")).map(
        ({ failure }) => failure && [failure.code, failure.reason],
      );
    assert.deepEqual(await failures([one, other]), [[9, "CLOSED"], undefined]);
    assert.deepEqual(await failures([one]), [[9, "CLOSED"]]);
    assert.deepEqual(await failures([]), []);
    assert.equal((await server.owner.reopen(one.id)).state, CardState.PENDING);
  });

  test("grants a scope", async ({ name }) => {
    await server.owner.answer(await ask(name, { row: 1 }, "calendar.create"), "approve", { scope: "task" });
    assert.deepEqual((await server.gate(name).check("calendar.create", { row: 2 })).reasons, ["grant"]);
  });

  test("gets every page of a list and of a snapshot, and a large card whole", async ({ name }) => {
    const gate = server.gate(name);
    await Promise.all(Array.from({ length: 260 }, (_, row) => gate.check("crm.update", { row })));
    const large = await ask(name, { text: "é".repeat(600_000) }, "crm.update");
    assert.equal(JSON.parse(large.calls[0].argsJson).text.length, 600_000);
    const { cards } = await find(server.owner.watch(), ({ type }) => type === "snapshot");
    assert.equal(cards.filter(({ task }) => task === name).length, 261);
    assert.equal((await server.cards(name, { forMe: true, agent: "books" })).length, 261);
  });

  test("watches from a position, or afresh if the log lacks it", async ({ name }) => {
    const { seq } = await find(server.owner.watch(), () => true);
    const { id } = await ask(name);
    const found = await find(
      server.owner.watch({ after: seq }),
      ({ type, card }) => type === "snapshot" || card?.id === id,
    );
    assert.equal(found.kind, "card_opened");
    assert.equal((await find(server.owner.watch({ after: 10n ** 12n }), () => true)).type, "snapshot");
  });

  test("stops watching on a signal, and fails when its key is revoked", async () => {
    const stop = new AbortController();
    assert.equal(
      await find(server.owner.watch({ signal: stop.signal }), () => void setImmediate(() => stop.abort())),
      undefined,
    );
    const { id } = await server.key("person", "adam");
    let revoking;
    const revoke = () => void (revoking ??= server.sayso("key", "revoke", id));
    await assert.rejects(find(new Approver(server.as("adam")).watch(), revoke), { code: "UNAUTHENTICATED" });
    await revoking;
  });

  test("acts as a named person with a platform key", async () => {
    const words = ["tenant", "create", "globex", "--platform", "--policy", `${ROOT}/examples/acme.yaml`];
    const [, token] = (await run(server.binary, words, { env: server.env })).stdout.trim().split("\n");
    const as = (person) => ({ url: server.url, token, person });
    const { secret } = await new Client(as("olivia")).send(AdminService.method.createKey, {
      holder: { case: "agent", value: "books" },
    });
    const { card } = await new Gate({ url: server.url, token: secret }).check("pay.refund", REFUND);
    await new Approver(as("olivia")).answer({ id: card, version: 1 }, "approve");
    assert.equal((await new Approver(as("vic")).card(card)).votes[0].person, "olivia");
  });
});
