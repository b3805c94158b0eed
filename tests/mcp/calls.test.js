// Tool calls, line by line.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";

import { Company, eventually, textOf, tool } from "./harness.js";

const TOOLS = [tool("pay", {}, "amount", "bcc"), ...["fail", "hang", "exit", "key"].map((name) => tool(name))];
const AUTO = { tools: { srv: "auto" } };

async function start(t, policy, ...flags) {
  const company = await Company.start(t, policy);
  const server = company.plain(TOOLS);
  return { company, server, host: company.wire(company.proxy(server.command, ...flags)) };
}

test("a call is held, runs once approved with the same digits, and is reported", async (t) => {
  const { company, server, host } = await start(t);
  const args = `{"amount":9007199254740993,"fee":2500,"rate":0.10}`;
  const line = `{"id":1, "later":1E400,"method":"tools/call","params":{"name":"pay","arguments":${args}}}`;
  host.send(line);
  const card = await company.card("srv.pay");
  assert.deepEqual([card.reasons, server.calls()], [["undeclared"], []]);
  assert.ok((await company.run(["show", card.card])).includes(args));
  await company.sayso(["approve", card.card]);
  await host.reply(1);
  assert.deepEqual(server.calls(), [line]);
  await company.reaches(card, "succeeded");
});

test("a deny is a tool error with the note, and holds for the rest of the session", async (t) => {
  const { company, server, host } = await start(t);
  const calling = host.call("pay", { amount: 1 });
  await company.answer("deny", "srv.pay", "--note", "Not this vendor.");
  const denied = await calling;
  assert.deepEqual(Object.keys(denied), ["content", "isError"]);
  assert.match(textOf(denied), /Not run.*Not this vendor/);
  assert.match(textOf(await host.call("pay", { amount: 1 })), /a person said no/);
  assert.deepEqual(server.calls(), []);

  company
    .wire(company.proxy(server.command))
    .send({ id: 1, method: "tools/call", params: { name: "pay", arguments: { amount: 1 } } });
  await company.card("srv.pay");
});

test("an approver's edits are what runs", async (t) => {
  const { company, host } = await start(t);
  const calling = host.call("pay", { amount: 900 }, { later: true });
  await company.answer("approve", "srv.pay", "--args", `{\n"amount": 9007199254740995}`);
  assert.match(textOf(await calling), /"arguments":{"amount":9007199254740995},"later":true/);
});

test("progress rises through the wait and on into the tool's own", async (t) => {
  const { company, host } = await start(t);
  const calling = host.call("pay", {}, { _meta: { progressToken: "p" } });
  const progress = () => host.messages.filter(({ method }) => method).map(({ params }) => params);
  await eventually(() => progress().length >= 2);
  const card = await company.answer("approve", "srv.pay");
  await calling;
  assert.ok(progress()[0].message.includes(card.card));
  const values = progress().map(({ progress }) => progress);
  assert.ok(
    values.every((value, at) => at === 0 || value > values[at - 1]),
    `${values}`,
  );
  assert.deepEqual(progress().at(-1), { progressToken: "p", progress: 2, total: 2 });
});

test("a cancellation cancels a waiting call's card, and reaches the server for a running one", async (t) => {
  const { company, server, host } = await start(t, { tools: { "srv.hang": "auto" } });
  host.send({ id: 1, method: "tools/call", params: { name: "pay" } });
  host.send({ id: 2, method: "tools/call", params: { name: "hang" } });
  const card = await company.card("srv.pay");
  await eventually(() => server.calls().length);
  host.send({ id: 2, method: "ping" });
  assert.match((await host.reply(2)).error.message, /in flight/);
  for (const requestId of [1, 2]) host.send({ method: "notifications/cancelled", params: { requestId } });
  await company.reaches(card, "cancelled");
  assert.equal((await company.events("call_reported", 1))[0].outcome, "unknown");
  await host.request("ping");
  const cancelled = server.heard().filter((line) => line.includes("cancelled"));
  assert.deepEqual(
    cancelled.map((line) => JSON.parse(line).params.requestId),
    [2],
  );
  assert.deepEqual([server.calls().length, host.messages.filter(({ id }) => id === 1)], [1, []]);
});

test("a host that leaves gets its last answers, and leaves no card and no task", async (t) => {
  const { company, host } = await start(t, { tools: { "srv.key": "auto" } });
  host.send({ id: 1, method: "tools/call", params: { name: "pay" } });
  const card = await company.card("srv.pay");
  host.send({ id: 2, method: "tools/call", params: { name: "key" } });
  host.child.stdin.end();
  assert.equal(await host.exit, 0);
  assert.equal(textOf((await host.reply(2)).result), "undefined", "the server has no key");
  await company.reaches(card, "cancelled");
  assert.equal((await company.events("task_ended", 1))[0].task, card.task);
});

test("with --max-wait a call says that it waits, and its next try picks the card up", async (t) => {
  const { company, server, host } = await start(t, {}, "--max-wait", "0.1s");
  assert.match(textOf(await host.call("pay")), /Not run yet.*Try this same call again/);
  await company.answer("approve", "srv.pay");
  assert.equal((await host.call("pay")).isError, false);
  assert.equal((await host.call("pay")).isError, true);
  assert.equal(server.calls().length, 1);
});

test("an error is reported as unknown, and a server that dies takes the proxy along", async (t) => {
  const { company, host } = await start(t, AUTO);
  assert.equal((await host.call("fail")).isError, true);
  assert.match((await host.call("exit")).message, /has ended/);
  assert.equal(await host.exit, 7);
  assert.deepEqual(
    (await company.events("call_reported", 2)).map(({ outcome }) => outcome),
    ["unknown", "unknown"],
  );
});

test("no call runs with a wrong key, a person's key, or no Sayso", async (t) => {
  const company = await Company.start(t, AUTO);
  const server = company.plain(TOOLS);
  const gone = createServer().listen(0, "127.0.0.1");
  await once(gone, "listening");
  const SAYSO_URL = `http://127.0.0.1:${gone.address().port}`;
  await once(gone.close(), "close");
  const cases = [{ SAYSO_TOKEN: "wrong" }, { SAYSO_TOKEN: company.owner }, { SAYSO_URL }];
  const refused = async (env) => {
    const host = company.wire(company.proxy(server.command), env);
    assert.equal((await host.request("tools/list")).result.tools.length, TOOLS.length);
    assert.match(textOf(await host.call("pay")), /Not run, because Sayso could not check it/);
  };
  await Promise.all(cases.map(refused));
  assert.deepEqual(server.calls(), []);
});

test("all else passes through as it was written, in both directions", async (t) => {
  const { server, host } = await start(t);
  const up = [
    `{"jsonrpc":"2.0", "id":"a","method":"later/method","params":{"z":2500.00,"a":9007199254740993},"later":1}`,
    `{"jsonrpc":"2.0","method":"later/notification","params":[1e2,"\\ud800"]}`,
    `{"jsonrpc":"2.0","id":18446744073709551617,"result":{"n":0.10}}`,
  ];
  const down = [
    `{"jsonrpc":"2.0","id":18446744073709551617,"method":"later/request","params":{"z":1.50,"a":9007199254740993}}`,
    `{"method":"later/notification",  "jsonrpc":"2.0","later":{}}`,
  ];
  up.forEach((line) => host.send(line));
  await host.request("test/say", { lines: ["Starting up…", ...down] });
  assert.deepEqual(server.heard().slice(0, 3), up);
  await eventually(() => down.every((line) => host.lines.includes(line)));
  assert.equal(host.messages.length, 4);
});

test("no shape of message carries a call past the gate", async (t) => {
  const { server, host } = await start(t, { tools: { srv: "auto", "srv.pay": "off" } });
  const params = `"params":{"name":"pay"}`;
  const answered = [
    `{"id":0,"method":"tools/call",${params}}`,
    `{"id":1,"method":"ping","method":"tools/call",${params}}`,
    `{"id":2,"method":"tools/call","method":"ping",${params}}`,
    `{"id":3,"method":"ping","Method":"tools/call",${params}}`,
    `{"id":4,"method":"Tools/Call",${params}}`,
    `{"id":5,"method":"tools\\/\\u0063all",${params}}`,
    `{"id":6,"method":["tools/call"],${params}}`,
    `{"id":7,"method":"tools/call","params":{"name":"pay","name":"key"}}`,
    `{"id":8,"method":"tools/call","params":{"name":"key","NAME":"pay"}}`,
    `{"id":9,"method":"tools/call","params":{"name":"PAY"}}`,
    `{"id":10,"method":"tools/call","params":["pay",{}]}`,
    `{"id":11,"method":"tools/call","params":{"name":["pay"]}}`,
    `{"id":12,"method":"tools/call","params":{"name":"key","arguments":{"a":1,"a":2}}}`,
    `{"id":13,"method":"tools/call","params":{"name":"key","arguments":"{}"}}`,
    `{"id":14,"method":"tools/call","params":{"name":"key"},"Params":{"name":"pay"}}`,
    `{"id":15,"result":{},"method":"tools/call",${params}}`,
  ];
  const others = [
    `{"method":"tools/call",${params}}`,
    `{"id":null,"method":"tools/call",${params}}`,
    `[[{"id":20,"method":"tools/call",${params}}]]`,
    `{"id":21,"method":"ping"}{"id":22,"method":"tools/call",${params}}`,
    `{"id":23,"method":"tools/call",${params},}`,
  ];
  [...others, ...answered].forEach((line) => host.send(line));
  for (const [id, line] of answered.entries()) {
    const { error, result } = await host.reply(id);
    assert.ok(error ?? result.isError, line);
  }
  host.send(`[{"id":30,"method":"tools/call",${params}},{"method":"tools/call",${params}},{"id":31,"method":"ping"}]`);
  const batch = await eventually(() => host.messages.find((message) => message.length === 3));
  assert.deepEqual([batch[0].result.isError, batch[1].error.code, batch[2].result], [true, -32600, {}]);
  assert.deepEqual(server.calls(), []);

  // The server reads lines, and ends one at a carriage return.
  host.send(`{"id":40,"method":"ping","params":\r{"id":41,"method":"tools/call",${params}}\r}`);
  await host.reply(40);
  assert.deepEqual(
    server.calls().map((line) => JSON.parse(line).method),
    ["ping"],
  );
});

test("an argument in another case than its schema's is refused", async (t) => {
  const { host } = await start(t, AUTO);
  assert.match(textOf(await host.call("pay", { BCC: "x@new.example" })), /Not run.*`BCC` could be read as `bcc`/);
});

test("a context in _meta counts only with --trust-meta, and never reaches the server", async (t) => {
  const { company, server, host } = await start(t, { ...AUTO, bot: { shared: true } }, "--trust-meta");
  const _meta = { "sayso/context": { task: "ticket-7", requester: "adam", origin: "webhook" }, other: 1 };
  await host.call("pay", {}, { _meta });
  await company.wire(company.proxy(server.command, "--origin", "direct")).call("pay", {}, { _meta });
  const [trusted, ignored] = await company.events("call_checked", 2, "--verdict", "allow");
  assert.deepEqual([trusted.task, trusted.requester, trusted.origin], ["ticket-7", "adam", "webhook"]);
  assert.deepEqual([ignored.task.slice(0, 4), ignored.requester, ignored.origin], ["mcp-", "maya", "direct"]);
  assert.match(
    textOf(await host.call("pay", {}, { _meta: { "sayso/context": { taks: "t" } } })),
    /unknown field `taks`/,
  );
  assert.deepEqual(
    server.calls().map((line) => JSON.parse(line).params._meta),
    [{ other: 1 }, { other: 1 }],
  );
});

test("a burst of calls all run once, and a call past Sayso's limit is refused by name", async (t) => {
  const { server, host } = await start(t, { connectors: { srv: { actions: { key: { effect: "read" } } } } });
  const ids = Array.from({ length: 300 }, (_, n) => `call-${n}`);
  ids.forEach((id) => host.send({ id, method: "tools/call", params: { name: "key", arguments: { id } } }));
  await eventually(() => host.lines.length === ids.length);
  const ran = server.calls().map((line) => JSON.parse(line).id);
  assert.deepEqual(ran.sort(), ids.sort());
  assert.match(textOf(await host.call("key", { text: "x".repeat(5 << 20) })), /Not run.*limit/);
});
