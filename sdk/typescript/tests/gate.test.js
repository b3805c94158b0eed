import assert from "node:assert/strict";
import { after, describe, mock, test } from "node:test";
import { inspect } from "node:util";

import { CardState, Decimal, Denied, Gate, NothingHappened, SaysoError } from "sayso";
import { z } from "zod";

import { MOVE, REFUND, Server, until } from "./server.js";

const server = await Server.start();
after(() => server.end());

/** A gate in its own task, and a guarded tool that returns its arguments. */
function guarded(task, action = "pay.refund", options) {
  const [gate, body] = [server.gate(task), mock.fn((args) => args)];
  return { gate, tool: gate.guard(action, body, options), runs: () => body.mock.callCount() };
}

const denied =
  (reason, message = /./) =>
  (error) => {
    assert.ok(error instanceof Denied && error instanceof SaysoError, error);
    assert.equal(error.reasons[0], reason);
    assert.match(error.message, message);
    return true;
  };

describe("a guard", { concurrency: true }, () => {
  test("runs an allowed call and reports it, with no result unless asked", async ({ name }) => {
    const { gate, tool } = guarded(name, MOVE);
    assert.deepEqual(await tool({ card: 1 }, { id: "plain" }), { card: 1 });
    const replay = await tool({ card: 1 }, { id: "plain" }).catch((error) => error);
    assert.deepEqual(
      [replay.reasons, replay.reply.outcome, replay.reply.result],
      [["already_claimed"], "succeeded", ""],
    );

    const telling = gate.guard(MOVE, () => "é".repeat(40_000), { result: String });
    await telling({}, { id: "told" });
    assert.equal(
      (await telling({}, { id: "told" }).catch((error) => error)).reply.result,
      "é".repeat(32_768),
    );
  });

  test("waits for an approval, and the card shows the outcome when it returns", async ({ name }) => {
    const onAsk = mock.fn();
    const { tool, runs } = guarded(name, "pay.refund", { onAsk });
    const running = tool(REFUND, { why: "A broken mug", expiresInMs: 3_600_000, metadata: { ticket: "7" } });
    const card = await server.card(name);
    assert.deepEqual(
      [runs(), card.why, card.metadata, card.expireTime.seconds - card.createTime.seconds],
      [0, "A broken mug", { ticket: "7" }, 3600n],
    );
    await server.owner.answer(card, "approve");
    assert.deepEqual(await running, REFUND);
    assert.deepEqual(
      onAsk.mock.calls.map(({ arguments: [reply] }) => reply.card),
      [card.id],
    );
    await until(async () => (await server.owner.card(card.id)).state === CardState.SUCCEEDED);
  });

  for (const [decision, reason] of [
    ["deny", "refused"],
    ["revise", "revise"],
    ["cancel", "cancelled"],
  ]) {
    test(`throws the note of a ${decision}, and never runs`, async ({ name }) => {
      const { tool, runs } = guarded(name);
      await Promise.all([
        assert.rejects(tool(REFUND), denied(reason, /Not this one/)),
        server.answer(name, decision, { note: "Not this one" }),
      ]);
      assert.equal(runs(), 0);
    });
  }

  test("lets one of two workers run an approved call", async ({ name }) => {
    const [one, other, onAsk] = [guarded(name), guarded(name), mock.fn()];
    const both = Promise.allSettled([one.tool(REFUND, { onAsk }), other.tool(REFUND, { onAsk })]);
    await until(() => onAsk.mock.callCount() === 2);
    await server.answer(name, "approve");
    denied("already_claimed")((await both).find(({ reason }) => reason).reason);
    assert.equal(one.runs() + other.runs(), 1);
  });

  for (const [digits, amount] of [
    ["9007199254740993", 9007199254740993n],
    ["25000", 25000],
    ["2500.10", new Decimal("2500.10")],
  ]) {
    test(`gives the card and the tool the digits ${digits}`, async ({ name }) => {
      const [ran, card] = await Promise.all([
        guarded(name, "pay.transfer").tool({ payee: "Inkwell", amount, currency: "USD" }),
        server.answer(name, "approve"),
      ]);
      assert.match(card.calls[0].argsJson, new RegExp(`"amount":${digits}[,}]`));
      assert.deepEqual(ran.amount, amount);
    });
  }

  test("runs edited arguments, digit for digit", async ({ name }) => {
    const args = { ...REFUND, amount: 9007199254740993n, rate: new Decimal("0.10000000000000000001") };
    const [ran] = await Promise.all([guarded(name).tool(REFUND), server.answer(name, "approve", { args })]);
    assert.deepEqual(ran, args);
  });

  for (const [fault, args] of [
    ["fail", { ...REFUND, customer: "me" }],
    ["are changed by", { ...REFUND, memo: "x" }],
  ]) {
    test(`does not run edits that ${fault} its schema`, async ({ name }) => {
      const validate = z.object({
        customer: z.string().startsWith("cus_"),
        amount: z.number(),
        currency: z.string(),
      }).parse;
      const { gate, tool, runs } = guarded(name, "pay.refund", { validate });
      await Promise.all([
        assert.rejects(tool(REFUND), /edits do not fit/),
        server.answer(name, "approve", { args }),
      ]);
      await gate.flush();
      assert.deepEqual([runs(), await server.outcomes(name)], [0, ["failed"]]);
    });
  }

  test("runs what was approved, though the caller changed its object meanwhile", async ({ name }) => {
    const { tool, runs } = guarded(name);
    const [args, link] = [{ ...REFUND, lines: [1] }, new URL("https://shop.example/1")];
    const [copied, uncopied] = [tool(args), assert.rejects(tool({ ...REFUND, link }), /changed meanwhile/)];
    [args.amount, args.lines[0], link.pathname] = [999_999, 2, "/2"];
    await Promise.all(["lines", "link"].map((text) => server.answer(name, "approve", {}, text)));
    assert.deepEqual(await copied, { ...REFUND, lines: [1] });
    await uncopied;
    assert.equal(runs(), 1);
  });

  test("reports an exception as unknown, unless nothing happened", async ({ name }) => {
    const gate = server.gate(name);
    const throwing = (error) => gate.guard(MOVE, () => Promise.reject(error));
    const broken = new Error("timed out");
    await assert.rejects(throwing(broken)({}, { id: "broken" }), (error) => error === broken);
    await assert.rejects(
      throwing(broken)({}, { id: "broken" }),
      denied("already_claimed", /may have taken effect/),
    );
    await assert.rejects(throwing(new NothingHappened("no such card"))({}, { id: "idle" }), NothingHappened);
    assert.equal(await gate.guard(MOVE, () => "again")({}, { id: "idle" }), "again");
    await gate.flush();
    assert.deepEqual(await server.outcomes(name), ["unknown", "failed", "succeeded"]);
  });

  test("does not take an inner tool's word that nothing happened", async ({ name }) => {
    const gate = server.gate(name);
    const inner = gate.guard(MOVE, () => Promise.reject(new NothingHappened()));
    await assert.rejects(gate.guard("tasks.comment", () => inner({}))({}), NothingHappened);
    await gate.flush();
    assert.deepEqual(await server.outcomes(name), ["failed", "unknown"]);
  });

  test("stops waiting on a signal, and leaves the approval for the next try", async ({ name }) => {
    const [{ tool, runs }, stop] = [guarded(name), new AbortController()];
    const stopped = assert.rejects(tool(REFUND, { signal: stop.signal }), { name: "AbortError" });
    const card = await server.card(name);
    stop.abort();
    await stopped;
    await server.owner.answer(card, "approve");
    await tool(REFUND);
    assert.deepEqual([runs(), (await server.cards(name, { all: true })).length], [1, 1]);
  });

  test("refuses bad input before anything runs", async ({ name }) => {
    const { gate, tool, runs } = guarded(name, MOVE);
    const cases = [
      [[null], /one object/],
      [[[]], /one object/],
      [['{"amount":900,'], /one object/],
      [[JSON.parse('{"amount":9007199254740993}')], /`amount` has more digits/],
      [[{}, { unatended: true }], /no option `unatended`/],
      [[{}, { origin: "desk" }], /origin/],
      [[{}, { thread: "bo@new.example" }], /`thread` must be a list/],
      [[{}, { facts: { ammount: 5 } }], /no option `ammount`/],
      [[{}, { expiresInMs: 0 }], /above 0/],
      [[{ text: "x".repeat(5 << 20) }], /bytes of arguments/],
    ];
    for (const [call, message] of cases) await assert.rejects(tool(...call), { name: "SaysoError", message });
    await assert.rejects(gate.check("refund", {}), { code: "INVALID_ARGUMENT", reason: "INVALID" });
    assert.throws(() => gate.guard(MOVE, function* () {}), SaysoError);
    assert.equal(runs(), 0);
  });
});

describe("a gate", { concurrency: true }, () => {
  test("checks without waiting, then claims, reports and cancels", async ({ name }) => {
    const gate = server.gate(name);
    const asked = await gate.check("pay.refund", REFUND);
    const card = await server.answer(name, "approve");
    assert.deepEqual([asked.verdict, asked.card, card.editable], ["ask", card.id, false]);
    const allowed = await gate.wait("pay.refund", REFUND, { id: asked.id });
    assert.deepEqual([allowed.verdict, allowed.args], ["allow", REFUND]);
    await gate.report(allowed, "succeeded", "re_1");
    await assert.rejects(gate.report(allowed, "failed"), { reason: "CLOSED" });
    await assert.rejects(gate.report(allowed, "done"), /not an outcome/);

    const other = await gate.check(
      "pay.refund",
      {},
      { facts: { amount: 90000n, currency: "USD", to: ["cus_2"] } },
    );
    assert.equal((await server.owner.card(other.card)).calls[0].amount, "900.00 USD");
    await gate.cancel(other.card, "Not needed");
    assert.equal((await server.owner.card(other.card)).state, CardState.CANCELLED);
    assert.equal((await gate.check("pay.refund", REFUND, { unattended: true })).reasons[0], "cannot_wait");
  });

  test("keeps each task's context apart, and nests them", async () => {
    const gate = new Gate(server.as("books"));
    const ask = async () =>
      server.owner.card((await gate.check("pay.refund", REFUND, { project: undefined })).card);
    const inner = (task) =>
      gate.task({ task, project: "shop", metadata: { a: "1" } }, async () => {
        await new Promise(setImmediate);
        return gate.task({ channel: task, metadata: { b: "2" } }, ask);
      });
    const cards = await Promise.all([inner("left"), inner("right"), ask()]);
    assert.deepEqual(
      cards.map(({ task, project, channel, metadata }) => [task, project, channel, metadata]),
      [
        ["left", "shop", "left", { a: "1", b: "2" }],
        ["right", "shop", "right", { a: "1", b: "2" }],
        ["", "", "", {}],
      ],
    );
  });

  test("remembers a refusal until the task is ended", async ({ name }) => {
    const { gate, tool } = guarded(name);
    await Promise.all([assert.rejects(tool(REFUND), Denied), server.answer(name, "deny")]);
    await assert.rejects(tool(REFUND), denied("refused"));
    await gate.endTask();
    assert.equal((await gate.check("pay.refund", REFUND)).verdict, "ask");
  });

  test("puts a plan on one card, after which its guards do not ask", async ({ name }) => {
    const { gate, tool, runs } = guarded(name);
    const steps = ["cus_1", "cus_2"].map((customer) => ({
      action: "pay.refund",
      args: { ...REFUND, customer },
    }));
    assert.equal((await gate.propose(steps, { wait: false })).verdict, "ask");
    const [reply, card] = await Promise.all([gate.propose(steps), server.answer(name, "approve")]);
    assert.deepEqual([reply.verdict, card.calls.length], ["allow", 2]);
    for (const { args } of steps) await tool(args, { unattended: true });
    assert.equal(runs(), 2);
    await Promise.all([assert.rejects(gate.propose(steps), denied("refused")), server.answer(name, "deny")]);
  });

  test("simulates: reads run, nothing else does, and nothing is recorded", async ({ name }) => {
    await server.patch({
      rules: { "no-posts": { then: "deny", action: "blog.post", note: "The blog is closed." } },
    });
    const [read, move, refund, post, secret] = [
      "crm.get",
      MOVE,
      "pay.refund",
      "blog.post",
      "secrets.read",
    ].map((action) => guarded(name, action));
    const gate = server.gate(name);
    const { value, calls, asked } = await gate.simulate(
      async () => {
        await assert.rejects(post.tool({}), denied("deny_rule", /The blog is closed/));
        assert.equal((await gate.check(MOVE, {})).verdict, "deny");
        await gate.propose([{ action: "pay.refund", args: REFUND }]);
        await gate.endTask();
        return [
          await read.tool({ id: 1 }),
          await move.tool({}),
          await refund.tool(REFUND),
          await secret.tool({ name: "db" }),
        ];
      },
      { standIn: ({ action }) => `no ${action}` },
    );
    assert.deepEqual(value, [{ id: 1 }, `no ${MOVE}`, "no pay.refund", "no secrets.read"]);
    assert.deepEqual(
      [read, move, refund, post, secret].map(({ runs }) => runs()),
      [1, 0, 0, 0, 0],
    );
    assert.deepEqual(
      calls.map(({ verdict }) => verdict),
      ["deny", "allow", "ask", "allow", "allow", "ask", "ask"],
    );
    assert.deepEqual(
      asked.map(({ action, planned }) => [action, planned]),
      [
        ["pay.refund", true],
        ["pay.refund", false],
        ["secrets.read", false],
      ],
    );
    assert.deepEqual([asked[1].args, asked[1].approvers], [REFUND, ["olivia"]]);
    await read.gate.flush();
    assert.deepEqual(await server.events(name), []);
  });

  test("holds 300 waiting calls on one signal", async ({ name }) => {
    const [onAsk, onWarning, { signal }] = [mock.fn(), mock.fn(), new AbortController()];
    process.on("warning", onWarning);
    const { tool, runs } = guarded(name, "crm.update", { onAsk, signal });
    const all = Promise.all(Array.from({ length: 300 }, (_, row) => tool({ row })));
    await until(() => onAsk.mock.callCount() === 300);
    await server.owner.answer(await server.cards(name), "approve");
    await all;
    assert.deepEqual([runs(), onWarning.mock.callCount()], [300, 0]);
  });

  test("says what is wrong with its settings, and never shows the key", async () => {
    const { url, token } = server.as("books");
    const cases = [
      [{ url }, /SAYSO_TOKEN/],
      [{ url, token: "secret\nline" }, /copy it again/],
      [{ url: " , ", token }, /URL is empty/],
      [{ url: "http://ann:secret@127.0.0.1", token }, /cannot hold a user/],
      ...["ftp://127.0.0.1", "http://127.0.0.1/path", "127.0.0.1:99999"].map((url) => [
        { url, token },
        /not a server's URL/,
      ]),
      [{ url, token, caFile: import.meta.filename + ".none" }, /cannot read the CA file/],
      [{ url, key: token }, /no option `key`/],
    ];
    for (const [options, message] of cases) {
      assert.throws(
        () => new Gate(options),
        (error) => message.test(error.message) && !/secret/.test(error.message),
      );
    }
    assert.ok(!inspect(new Gate({ url, token }), { depth: 9, showHidden: true }).includes(token));
    await assert.rejects(new Gate({ url, token: token.slice(0, -4) + "aaaa" }).check(MOVE, {}), {
      code: "UNAUTHENTICATED",
    });
    assert.equal(
      (await new Gate({ url: new URL(url).host, token: `${token}\r\n` }).check(MOVE, {})).verdict,
      "allow",
    );
  });
});
