// An editor and an agent on the ACP SDK with the proxy between them, and then the protocol line by line.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { test } from "node:test";

import { PROTOCOL_VERSION, client, ndJsonStream } from "@agentclientprotocol/sdk";

import { BINARY, Company, end, eventually, node } from "./harness.js";

const [YES, NO] = ["id-of-allow_once", "id-of-reject_once"];
const run = (command) => ({ kind: "execute", rawInput: { command } });

async function editor(company, env) {
  const options = { env: { ...company.env, ...env }, stdio: ["pipe", "pipe", "ignore"] };
  const child = spawn(BINARY, ["acp", "--", ...node("peers/agent.js")], options);
  company.test.after(() => end(child));
  const updates = [];
  const { agent } = client({ name: "editor" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", () => assert.fail("the editor was asked"))
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} });
  const open = async (cwd = company.folder) => {
    const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
    const ask = async (call, more) => {
      const prompt = [{ type: "text", text: JSON.stringify({ call, ...more }) }];
      return (await agent.request("session/prompt", { sessionId, prompt }))._meta.answer;
    };
    return { sessionId, ask, cancel: () => agent.notify("session/cancel", { sessionId }) };
  };
  const said = () => updates.map(({ content }) => content?.text ?? "").join("");
  return { child, open, said, ...(await open()) };
}

test("a request is allowed, or held and then approved or denied, and each run is reported", async (t) => {
  const company = await Company.start(t);
  const { ask, said, sessionId } = await editor(company);
  assert.equal(await ask({ kind: "edit", content: [{ type: "diff", path: "a.txt", newText: "x" }] }), YES);

  const approved = ask(run("npm test"), { ends: "failed" });
  const card = await company.answer("approve", "shell.run");
  assert.equal(await approved, YES);
  assert.deepEqual([card.task, card.origin, card.cwd, card.editable], [sessionId, "direct", company.folder, false]);

  const denied = ask(run(["sh", "-c", "git push"]));
  await company.answer("deny", "shell.run", "--note", "Not today.");
  assert.equal(await denied, NO);
  await eventually(() => said().includes(card.card) && said().includes("Not today."));
  const reports = await company.events("call_reported", 2);
  assert.deepEqual(
    reports.map(({ action, outcome }) => `${action} ${outcome}`),
    ["files.write succeeded", "shell.run unknown"],
  );
});

test("what is outside, behind a link or not described asks", async (t) => {
  const company = await Company.start(t);
  const [app, keys] = ["app", "keys"].map((name) => join(company.folder, name));
  [app, keys].forEach((folder) => mkdirSync(folder));
  symlinkSync(keys, join(app, "k"));
  await company.patch({ agents: { bot: { level: "full", folders: [app] } } });
  const { open, ask: askUntrusted } = await editor(company);
  assert.equal(await askUntrusted(run("ls")), NO);
  const { ask } = await open(app);
  assert.equal(await ask(run("make")), YES);
  const cases = [
    [{ kind: "edit", locations: [{ path: "k/new" }] }, "files.write", "stop_line"],
    [run("touch k/new"), "shell.run", "stop_line"],
    [{ kind: "read", rawInput: { file_path: ".env" } }, "files.read", "secret"],
    [{ kind: "delete" }, "files.delete", "unreadable"],
    [{ kind: "execute", title: "ls" }, "shell.run", "unreadable"],
    [{ kind: "think" }, "acp.think", "undeclared"],
  ];
  for (const [call, action, reason] of cases) {
    const asking = ask(call);
    assert.deepEqual((await company.answer("cancel", action)).reasons, [reason]);
    assert.equal(await asking, NO);
  }
});

test("no answer is for always, and a failure is a no", async (t) => {
  const company = await Company.start(t, { tools: { web: "off" } });
  const { ask } = await editor(company);
  const read = { kind: "read", locations: [{ path: "a.txt" }] };
  assert.equal(await ask(read, { kinds: ["allow_always", "reject_once"] }), NO);
  assert.equal(await ask({ kind: "fetch" }, { kinds: ["allow_once", "reject_always"] }), "cancelled");
  assert.equal(await ask(read, { kinds: [] }), "cancelled");
  assert.equal(await (await editor(company, { SAYSO_TOKEN: "wrong" })).ask(read), NO);
});

test("a child session that the proxy has not seen is judged as its parent, or refused", async (t) => {
  const company = await Company.start(t);
  const { ask, cancel, open, sessionId } = await editor(company);
  const elsewhere = await open(join(company.folder, "sub"));
  const asking = ask(run("npm test"), { sessionId: "child" });
  const card = await company.card("shell.run");
  assert.deepEqual([card.task, card.cwd, card.metadata.sub_agent], [sessionId, company.folder, "child"]);
  assert.equal(await elsewhere.ask({ kind: "search" }, { sessionId: "whose" }), NO);
  await cancel();
  assert.equal(await asking, "cancelled");
  await company.reaches(card, "cancelled");
  assert.equal(await ask({ kind: "search" }, { sessionId: "child" }), YES);
});

test("an editor that leaves cancels the cards that wait", async (t) => {
  const company = await Company.start(t);
  const { ask, child } = await editor(company);
  ask(run("npm test")).catch(() => {});
  const card = await company.card("shell.run");
  child.stdin.end();
  await company.reaches(card, "cancelled");
  await eventually(() => child.exitCode !== null);
});

const OPTIONS = `"options":[{"optionId":"y","kind":"allow_once"},{"optionId":"n","kind":"reject_once"}]`;
const asks = (id, about) =>
  `{"jsonrpc":"2.0","id":${id},"method":"session/request_permission","params":{"sessionId":"s",${about},${OPTIONS}}}`;

/** The plain server as an agent, which says the lines that it is given. */
async function lineByLine(t) {
  const company = await Company.start(t);
  const agent = company.plain([]);
  const editor = company.wire([BINARY, "acp", "--", ...agent.command]);
  const reply = (id) =>
    eventually(() =>
      agent
        .heard()
        .map((line) => JSON.parse(line))
        .find((one) => one.id === id),
    );
  return { company, agent, editor, reply, say: (...lines) => editor.request("test/say", { lines }) };
}

test("digits reach the card, and all but permission requests pass as they were written", async (t) => {
  const { company, agent, editor, reply, say } = await lineByLine(t);
  const input = `{"amount":9007199254740993,"fee":2500}`;
  const update = `{"method":"session/update", "params":{"sessionId":"s","update":{"sessionUpdate":"tool_call","toolCallId":"c","name":"mcp__bank__pay","rawInput":${input}}},"later":1.50}`;
  const notification = `{"method":"_later", "params":${input}}`;
  editor.send(notification);
  await say(update, asks(1, `"toolCall":{"toolCallId":"c"}`));
  const card = await company.answer("approve", "bank.pay");
  assert.ok((await company.run(["show", card.card])).includes(input));
  assert.deepEqual((await reply(1)).result, { outcome: { outcome: "selected", optionId: "y" } });
  assert.deepEqual([agent.heard()[0], editor.lines[0], editor.lines.length], [notification, update, 2]);
});

test("every request gets a reply, whatever its shape, and none reaches the editor", async (t) => {
  const { company, editor, reply, say } = await lineByLine(t);
  const version2 = `"title":"Test","subject":{"type":"command","command":"npm test","cwd":"${company.folder}"}`;
  await say(
    `{"id":1,"method":"session/request_permission"}`,
    `{"id":2,"method":"Session/Request_Permission","params":{}}`,
    `[${asks(3, `"toolCall":{"toolCallId":"c","kind":"read","rawInput":{"path":"/a","path":"/b"}}`)},{"method":"_other"}]`,
    asks(4, version2),
  );
  assert.equal((await reply(1)).result.outcome.outcome, "cancelled");
  assert.equal((await reply(2)).error.code, -32600);
  assert.equal((await reply(3)).result.outcome.optionId, "n");
  const card = await company.card("shell.run");
  assert.equal(card.args.command, "npm test");
  await say(`{"method":"$/cancel_request","params":{"requestId":4}}`);
  assert.equal((await reply(4)).result.outcome.outcome, "cancelled");
  await company.reaches(card, "cancelled");
  assert.deepEqual(
    editor.lines.filter((line) => line.includes("method")),
    [`[{"method":"_other"}]`],
  );
});
