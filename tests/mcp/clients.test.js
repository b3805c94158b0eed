// The TypeScript SDK's clients and MCP's reference servers, over each pair of transports.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import * as modern from "@modelcontextprotocol/client";
import * as modernStdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

import { Company, EVERYTHING_OVER_HTTP, eventually, node, reference, textOf } from "./harness.js";

const INFO = { name: "test", version: "1" };
const ROUTES = ["stdio to stdio", "stdio to http", "http to stdio", "http to http"];
const OLD = { StdioClientTransport, StreamableHTTPClientTransport };
const NEW = { ...modern, ...modernStdio };

async function transport(company, sdk, route, overStdio, overHttp, ...flags) {
  const target = route.endsWith("stdio") ? overStdio : await company.serve(overHttp);
  if (route.startsWith("stdio")) return new sdk.StdioClientTransport(company.stdio(company.proxy(target, ...flags)));
  const requestInit = { headers: { authorization: `Bearer ${company.env.SAYSO_TOKEN}` } };
  return new sdk.StreamableHTTPClientTransport(new URL(await company.listen(target, ...flags)), { requestInit });
}

async function connected(t, client, transport) {
  t.after(() => client.close());
  await client.connect(transport);
  return client;
}

function oldClient(t, transport) {
  const client = new Client(INFO, { capabilities: { sampling: {}, elicitation: { form: {} }, roots: {} } });
  const content = { type: "text", text: "Sampled" };
  client.setRequestHandler(types.CreateMessageRequestSchema, () => ({ model: "m", role: "assistant", content }));
  client.setRequestHandler(types.ElicitRequestSchema, () => ({ action: "accept", content: { name: "Ada" } }));
  client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots: [] }));
  return connected(t, client, transport);
}

/** All that a host can get from server-everything that is the same each time. */
async function tour(client) {
  const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
  await eventually(async () => (await client.listTools()).tools.some(({ name }) => name === "get-roots-list"));
  const [progress, { resources }] = [[], await client.listResources()];
  const updated = new Promise((resolve) =>
    client.setNotificationHandler(types.ResourceUpdatedNotificationSchema, resolve),
  );
  await client.subscribeResource({ uri: resources[0].uri });
  await call("toggle-subscriber-updates", {});
  const seen = [
    await updated,
    await client.listTools(),
    await client.listPrompts(),
    await client.listResourceTemplates(),
    await client.getPrompt({ name: "args-prompt", arguments: { city: "Köln" } }),
    await client.readResource({ uri: resources[0].uri }),
    await client.complete({
      ref: { type: "ref/prompt", name: "completable-prompt" },
      argument: { name: "department", value: "E" },
    }),
    await client.ping(),
    await call("echo", { message: "a\nb \u2028 é" }),
    await call("get-sum", { a: 0.1, b: 2500 }),
    await call("get-sum", { a: "one" }),
    await call("nothing", {}),
    await call("get-tiny-image", {}),
    await call("get-annotated-message", { messageType: "success", includeImage: true }),
    await call("get-structured-content", { location: "Chicago" }),
    await call("trigger-sampling-request", { prompt: "Hello" }),
    await call("trigger-elicitation-request", {}),
    await call(
      "trigger-long-running-operation",
      { duration: 0.3, steps: 3 },
      { onprogress: (step) => progress.push(step) },
    ),
  ];
  await call("toggle-subscriber-updates", {});
  return [client.getServerCapabilities(), client.getInstructions(), resources, progress[0], ...seen];
}

test("server-everything gives the same through the proxy as without it", { concurrency: true }, async (t) => {
  const everything = reference("server-everything");
  const direct = tour(await oldClient(t, new StdioClientTransport((await Company.start(t)).stdio(everything))));
  const compare = (route) => async (t) => {
    const company = await Company.start(t, { tools: { srv: "auto" } });
    const client = await oldClient(t, await transport(company, OLD, route, everything, EVERYTHING_OVER_HTTP));
    assert.deepEqual(await tour(client), await direct);

    await company.accept();
    await company.patch({ tools: { "srv.echo": "ask" } });
    const [stop, progress] = [new AbortController(), []];
    const echo = (options) => client.callTool({ name: "echo", arguments: { message: "held" } }, undefined, options);
    const cancelled = assert.rejects(echo({ signal: stop.signal }));
    const card = await company.card("srv.echo");
    stop.abort();
    await Promise.all([cancelled, company.reaches(card, "cancelled")]);
    const calling = echo({ onprogress: (step) => progress.push(step) });
    await company.answer("approve", "srv.echo", "--args", `{"message":"edited"}`);
    assert.equal(textOf(await calling), "Echo: edited");
    assert.match(progress[0].message, /Waiting for approval/);
  };
  await Promise.all(ROUTES.map((route) => t.test(route, compare(route))));
});

test("a call that becomes a task of the server's is reported when that ends", async (t) => {
  const company = await Company.start(t);
  const client = await oldClient(t, await transport(company, OLD, ROUTES[0], reference("server-everything")));
  const params = { name: "simulate-research-query", arguments: { topic: "gates" }, task: {} };
  const start = () => client.request({ method: "tools/call", params }, types.CreateTaskResultSchema);
  const refused = assert.rejects(start(), /Not run/);
  await company.answer("revise", `srv.${params.name}`, "--note", "Later.");
  await refused;
  const starting = start();
  const card = await company.answer("approve", `srv.${params.name}`);
  const { taskId } = (await starting).task;
  await company.reaches(card, "claimed");
  await client.request({ method: "tasks/result", params: { taskId } }, types.CallToolResultSchema);
  await company.reaches(card, "succeeded");
});

test("server-filesystem gives the same, and its paths are judged behind their links", async (t) => {
  const company = await Company.start(t);
  const [app, keys] = ["app", "keys"].map((name) => join(company.folder, name));
  [app, keys].forEach((folder) => mkdirSync(folder));
  symlinkSync(keys, join(app, "k"));
  await company.patch({ agents: { bot: { level: "auto", folders: [app] } } });
  const server = reference("server-filesystem", company.folder);
  const open = (command) => connected(t, new Client(INFO), new StdioClientTransport(company.stdio(command)));
  const [direct, client] = await Promise.all([server, company.proxy(server)].map(open));
  assert.deepEqual(await client.listTools(), await direct.listTools());
  await company.accept();

  const path = join(app, "a.txt");
  const calls = [
    ["write_file", { path, content: "one\n" }],
    ["edit_file", { path, edits: [{ oldText: "one", newText: "two" }], dryRun: true }],
    ["read_text_file", { path }],
    ["read_multiple_files", { paths: [path, join(app, "none")] }],
    ["create_directory", { path: join(app, "sub") }],
    ["directory_tree", { path: app }],
    ["search_files", { path: app, pattern: "*.txt" }],
    ["list_allowed_directories", {}],
  ];
  for (const [name, args] of calls) {
    const through = await client.callTool({ name, arguments: args });
    assert.deepEqual(through, await direct.callTool({ name, arguments: args }), name);
  }

  const write = (name) => client.callTool({ name: "write_file", arguments: { path: join(app, name), content: "x" } });
  const linked = write("k/new");
  const card = await company.card("srv.write_file");
  assert.ok(card.calls[0].paths.includes(join(keys, "new")) && !existsSync(join(keys, "new")));
  await company.sayso(["approve", card.card]);
  await linked;
  assert.equal(readFileSync(join(keys, "new"), "utf8"), "x");
  const secret = write(".env");
  assert.deepEqual((await company.answer("deny", "srv.write_file")).reasons, ["secret"]);
  assert.ok((await secret).isError && !existsSync(join(app, ".env")));
});

test("on the stateless revision", { concurrency: true }, async (t) => {
  const play = (route) => async (t) => {
    const company = await Company.start(t, {
      tools: { srv: "auto", "srv.book": "ask", "srv.test_simple_text": "off" },
    });
    const servers = [node("peers/modern.js", "stdio"), node("peers/modern.js", "http", "Bearer its-own")];
    const options = {
      capabilities: { elicitation: { form: {} } },
      versionNegotiation: { mode: { pin: "2026-07-28" } },
    };
    const client = new modern.Client(INFO, options);
    client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Ada" } }));
    await connected(
      t,
      client,
      await transport(company, NEW, route, ...servers, "--header", "Authorization: Bearer its-own"),
    );
    const call = (name, args, options) => client.callTool({ name, arguments: args }, options);
    const state = async () => JSON.parse(textOf(await call("state", {})));
    const names = (await client.listTools()).tools.map(({ name }) => name);
    assert.ok(names.includes("book") && !names.includes("test_simple_text"));

    // One card covers both rounds, and its edit goes into the body and the mirrored header.
    const booking = call("book", { city: "Oslo" });
    const card = await company.answer("approve", "srv.book", "--args", `{"city":"Köln"}`);
    assert.equal(textOf(await booking), "Ada goes to Köln");
    await company.reaches(card, "succeeded");

    // A last round that is sent again is a new call.
    const inputResponses = { guest: { action: "accept", content: { name: "Eve" } } };
    const again = client.callTool({ name: "book", arguments: { city: "Oslo" }, requestState: "asked", inputResponses });
    await company.answer("deny", "srv.book");
    assert.match(textOf(await again), /Not run/);

    const stop = new AbortController();
    const cancelled = [
      ["book", { city: "Rome" }],
      ["hang", {}],
    ].map(([name, args]) => assert.rejects(call(name, args, { signal: stop.signal })));
    const waiting = await company.card("srv.book");
    await eventually(async () => (await state()).started);
    stop.abort();
    await Promise.all([...cancelled, company.reaches(waiting, "cancelled")]);
    await eventually(async () => (await state()).aborted);
    assert.deepEqual((await state()).booked, ["Köln"]);
  };
  await Promise.all(ROUTES.map((route) => t.test(route, play(route))));
});

test("a new client falls back to an old server through the proxy", { concurrency: true }, async (t) => {
  const play = (route) => async (t) => {
    const company = await Company.start(t, { tools: { srv: "auto" } });
    const through = await transport(company, NEW, route, reference("server-everything"), EVERYTHING_OVER_HTTP);
    const client = await connected(t, new modern.Client(INFO, { versionNegotiation: { mode: "auto" } }), through);
    assert.equal(textOf(await client.callTool({ name: "echo", arguments: { message: "hi" } })), "Echo: hi");
  };
  await Promise.all(ROUTES.map((route) => t.test(route, play(route))));
});
