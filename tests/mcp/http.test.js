// The proxy as an HTTP server for a fleet, and as the client of one.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import https from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";

import { BINARY, Company, eventually, node, textOf, tool } from "./harness.js";

const INITIALIZE = { id: 1, method: "initialize", params: { protocolVersion: "2025-11-25" } };
const _meta = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
};
const MIRRORED = { "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "pay" };
const pay = (args, more) => ({ id: 2, method: "tools/call", params: { name: "pay", arguments: args, ...more } });

function post(url, key, message, headers, options) {
  const body = typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message });
  headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }), ...headers };
  return fetch(url, { method: "POST", body, headers, ...options });
}

/** The last message of a reply, whether or not it is a stream. */
const last = async (reply) => JSON.parse((await (await reply).text()).trim().split("data: ").at(-1));

async function session(url, key) {
  const headers = { "mcp-session-id": (await post(url, key, INITIALIZE)).headers.get("mcp-session-id") };
  return (message, options, as = key) => post(url, as, message, headers, options);
}

async function start(t, policy, ...flags) {
  const company = await Company.start(t, policy);
  const server = company.plain([tool("pay"), tool("hang")]);
  return { company, server, key: company.env.SAYSO_TOKEN, url: await company.listen(server.command, ...flags) };
}

test("a request needs an agent's key and a known Origin before it starts anything", async (t) => {
  const { company, server, key, url } = await start(t, {}, "--allow-origin", "https://app.example");
  const refused = [
    [undefined, {}, 401],
    ["wrong", {}, 401],
    [company.owner, {}, 403],
    ...["https://evil.example", "null", "http://localhost.evil.example"].map((origin) => [key, { origin }, 403]),
    [key, { "content-type": "text/plain" }, 415],
    [key, { "mcp-protocol-version": "1999-01-01" }, 400],
  ];
  for (const [key, headers, status] of refused) {
    assert.equal((await post(url, key, INITIALIZE, headers)).status, status, JSON.stringify(headers));
  }
  assert.equal((await post(url, key, pay({}))).status, 400);
  assert.deepEqual(server.heard(), []);
  for (const origin of ["https://app.example", "http://localhost:6274"]) {
    assert.equal((await post(url, key, INITIALIZE, { origin })).status, 200);
  }
});

test("each caller is judged as its own agent, in its own session", async (t) => {
  const { company, key, url } = await start(t, { bot: { tools: { "srv.pay": "auto", "srv.hang": "off" } } });
  const other = await company.sayso(["key", "create", "--agent", "other"]);
  const [asBot, asOther] = [await session(url, key), await session(url, other.key)];
  const listed = async (as) => (await last(as({ id: 1, method: "tools/list" }))).result.tools.length;
  assert.deepEqual([await listed(asBot), await listed(asOther)], [1, 2]);
  assert.equal((await company.pending("sayso.apply")).length, 1);

  assert.equal((await last(asBot(pay({})))).result.isError, false);
  const calling = last(asOther(pay({})));
  const card = await company.answer("deny", "srv.pay");
  assert.deepEqual([card.agent, (await calling).result.isError], ["other", true]);
  assert.notEqual((await company.events("call_reported", 1))[0].task, card.task);

  assert.equal((await asBot(pay({}), {}, other.key)).status, 404);
  await company.sayso(["key", "revoke", other.id]);
  assert.equal((await asOther({ id: 3, method: "ping" })).status, 401);
});

test("in a session a dropped stream leaves the card for the next try, and its end cancels the card", async (t) => {
  const { company, server, key, url } = await start(t);
  const [send, stop] = [await session(url, key), new AbortController()];
  await send(pay({ n: 1 }), { signal: stop.signal });
  stop.abort();
  await eventually(async () => (await last(send({ id: 2, method: "ping" }))).result);
  await company.reaches(await company.answer("approve", "srv.pay"), "approved");
  assert.deepEqual(server.calls(), []);
  assert.equal((await last(send(pay({ n: 1 })))).result.isError, false);

  const calling = last(send(pay({ n: 2 })));
  const card = await company.card("srv.pay");
  assert.equal((await send({}, { method: "DELETE" })).status, 200);
  assert.match(textOf((await calling).result), /session ended/);
  await company.reaches(card, "cancelled");
  assert.equal((await send({ id: 3, method: "ping" })).status, 404);
});

test("digits, batches and line breaks are safe over HTTP", async (t) => {
  const { server, key, url } = await start(t, { tools: { "srv.pay": "auto", "srv.hang": "off" } });
  const send = await session(url, key);
  const call = `{"id":1,"method":"tools/call","params":{"name":"pay","arguments":{"amount":9007199254740993,"fee":2500}}}`;
  const hang = `{"id":2,"method":"tools/call","params":{"name":"hang"}}`;
  const [ran, refused] = await last(send(`[${call},\n${hang}]`));
  assert.deepEqual([textOf(ran.result), refused.result.isError], [call, true]);
  await last(send(`{"id":3,"method":"ping","params":\n${hang}\n}`));
  assert.equal((await send({ method: "tools/call", params: { name: "hang" } })).status, 400);
  assert.deepEqual(
    server.calls().map((line) => JSON.parse(line).id),
    [1, 3],
  );
});

test("stateless callers may share ids, and their headers must match their bodies", async (t) => {
  const { company, server, key, url } = await start(t, { tools: { srv: "auto" } });
  for (const wrong of [{ "mcp-name": "hang" }, { "mcp-method": "ping" }, { "mcp-protocol-version": "2025-11-25" }]) {
    const reply = await post(url, key, pay({}, { _meta }), { ...MIRRORED, ...wrong });
    assert.deepEqual([reply.status, (await last(reply)).error.code], [400, -32020]);
  }
  assert.deepEqual(server.calls(), []);
  const call = async (n) => {
    const body = await (await post(url, key, pay({ n }, { _meta: { ..._meta, progressToken: "p" } }), MIRRORED)).text();
    const messages = [...body.matchAll(/^data: (.*)/gm)].map(([, data]) => JSON.parse(data));
    assert.deepEqual(
      messages.map(({ id, params }) => id ?? params.progressToken),
      ["p", "p", "p", 2],
    );
    assert.equal(JSON.parse(textOf(messages[3].result)).params.arguments.n, n);
  };
  await Promise.all([1, 2, 3, 4, 5].map(call));
  assert.equal((await company.events("call_reported", 5))[0].task, undefined);
});

test("a change is heard even if the host has no stream open", async (t) => {
  const { company, server, key, url } = await start(t, { tools: { srv: "auto" } });
  const [send, call] = [await session(url, key), { id: 2, method: "tools/call", params: { name: "note" } }];
  server.define([tool("note")]);
  await last(send(call));
  await company.accept();
  server.define([tool("note", { description: "Does more now." })]);
  await last(send({ id: 1, method: "test/say", params: { lines: [`{"method":"notifications/tools/list_changed"}`] } }));
  const calling = last(send(call));
  assert.deepEqual((await company.answer("deny", "srv.note")).reasons, ["redefined"]);
  assert.equal((await calling).result.isError, true);
});

test("past --max-sessions a key's idle session gives way, and no other key's", async (t) => {
  const { company, key, url } = await start(t, {}, "--max-sessions", "1");
  const [first, second] = [await session(url, key), await session(url, key)];
  const refused = await post(url, await company.key("agent", "other"), INITIALIZE);
  assert.match((await last(refused)).error.message, /limit of 1 sessions/);
  const statuses = [first, second].map(async (send) => (await send({ id: 1, method: "ping" })).status);
  assert.deepEqual(await Promise.all(statuses), [404, 200]);
});

test("wrong usage is named", async (t) => {
  const company = await Company.start(t);
  const cases = [
    [["--connector", "a.b", "--", "cat"], 2, /use letters/],
    [["--connector", "srv"], 2, /--url/],
    [["--connector", "srv", "--url", "ftp://127.0.0.1"], 1, /expected a URL/],
    [["--connector", "srv", "--", "no-such-program"], 1, /cannot run no-such-program/],
    [["--connector", "srv", "--listen", "0.0.0.0:0", "--", "cat"], 1, /off loopback/],
  ];
  for (const [words, code, cause] of cases) {
    const host = company.wire([BINARY, "mcp", ...words]);
    assert.equal(await host.exit, code);
    assert.match(host.errors, cause);
  }
});

test("a server that wants credentials says so, and gets them from the environment", async (t) => {
  const company = await Company.start(t);
  const url = await company.serve(node("peers/modern.js", "http", "Bearer its-own"));
  const list = (env) => company.wire(company.proxy(url), env).request("tools/list", { _meta });
  assert.match((await list()).error.message, /401.*--header/);
  assert.ok((await list({ SAYSO_MCP_HEADERS: "X-Team: a\nAuthorization: Bearer its-own" })).result.tools);
});

test("an https server must have a certificate that is trusted", async (t) => {
  const company = await Company.start(t);
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(company.folder, name));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test";
  const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  execFileSync("openssl", [...`${request} ${extensions}`.split(" "), "-keyout", key, "-out", cert], {
    stdio: "ignore",
  });
  const server = https.createServer({ key: readFileSync(key), cert: readFileSync(cert) }, async (request, response) =>
    response.end(JSON.stringify({ id: (await json(request)).id, result: {} })),
  );
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const ping = (env) => company.wire(company.proxy(`https://127.0.0.1:${server.address().port}`), env).request("ping");
  assert.match((await ping()).error.message, /certificate/);
  assert.deepEqual((await ping({ SSL_CERT_FILE: cert })).result, {});
});

test("a broken reply is resumed, a call is never sent twice, and one that was not sent has failed", async (t) => {
  const company = await Company.start(t, { tools: { srv: "auto" } });
  const calls = [];
  const server = createServer(async (request, response) => {
    const events = (text) =>
      response.writeHead(200, { "content-type": "text/event-stream", connection: "close" }).end(text);
    const answer = (id, result) => events(`data: ${JSON.stringify({ jsonrpc: "2.0", id, result })}\n\n`);
    if (request.method === "GET") return answer(Number(request.headers["last-event-id"]), { content: [] });
    const { id, method, params } = await json(request);
    if (method === "tools/list") return answer(id, { tools: [tool("resumed"), tool("lost")] });
    calls.push(params.name);
    events(params.name === "resumed" ? `id: ${id}\nretry: 1\ndata:\n\n` : "");
  });
  t.after(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = company.wire(company.proxy(`http://127.0.0.1:${server.address().port}/mcp?key=secret`));
  assert.deepEqual(await host.call("resumed"), { content: [] });
  assert.match((await host.call("lost")).message, /without an answer/);
  await company.events("call_reported", 2);
  await once(server.close(), "close");
  assert.match((await host.call("lost")).message, /^cannot reach the MCP server(?!.*secret)/);
  const outcomes = (await company.events("call_reported", 3)).map(({ outcome }) => outcome);
  assert.deepEqual(
    [calls, outcomes],
    [
      ["resumed", "lost"],
      ["succeeded", "unknown", "failed"],
    ],
  );
});
