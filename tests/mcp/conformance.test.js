// MCP's conformance suite, run against a server directly and through the proxy: no check may come out worse.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";

import { Company, EVERYTHING_OVER_HTTP, node, reference } from "./harness.js";

/** The suite sends no key, so this adds one and changes nothing else. */
async function withKey(company, url) {
  const server = createServer((incoming, outgoing) => {
    const headers = [...incoming.rawHeaders, "Authorization", `Bearer ${company.env.SAYSO_TOKEN}`];
    const onward = request(url, { method: incoming.method, headers, agent: false }, (reply) => {
      outgoing.writeHead(reply.statusCode, reply.rawHeaders).flushHeaders();
      reply.pipe(outgoing);
    });
    incoming.pipe(onward).on("error", () => outgoing.destroy());
    outgoing.on("close", () => onward.destroy());
  });
  company.test.after(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

/** Every check of a revision's server scenarios, by name. */
async function checks(company, revision, url) {
  const folder = join(company.folder, randomUUID());
  const [program, ...words] = reference(
    "conformance",
    "server",
    "--url",
    url,
    "--requirements",
    revision,
    "-o",
    folder,
  );
  await new Promise((resolve) => execFile(program, words, { maxBuffer: 1 << 26 }, resolve));
  const all = new Map();
  for (const run of readdirSync(folder)) {
    for (const check of JSON.parse(readFileSync(join(folder, run, "checks.json")))) {
      const name = `${run.replace(/-\d{4}-\d\d-\d\dT.*/, "")} ${check.id} ${check.name}`;
      if (all.get(name)?.status !== "FAILURE") all.set(name, check);
    }
  }
  return all;
}

/** Resuming a stream is optional, and belongs to a server's own HTTP transport, which a process does not use. */
const NOT_RESUMABLE = /server-sse-priming-event \w+: WARNING/;

const SERVERS = [
  ["2025-11-25", "server-everything", EVERYTHING_OVER_HTTP, reference("server-everything"), 45],
  ["2026-07-28", "a server on the SDK", node("peers/modern.js", "http"), node("peers/modern.js", "stdio"), 125],
];

for (const [revision, name, overHttp, overStdio, passesMin] of SERVERS) {
  test(`revision ${revision}, with ${name}`, async (t) => {
    const company = await Company.start(t, { tools: { srv: "auto" } });
    const url = await company.serve(overHttp);
    const through = async (target) => withKey(company, await company.listen(target));
    const urls = [url, await through(await company.serve(overHttp)), await through(overStdio)];
    const [direct, ...proxied] = await Promise.all(urls.map((url) => checks(company, revision, url)));
    const passed = (all) => [...all.keys()].filter((name) => all.get(name).status === "SUCCESS");
    t.diagnostic(
      `passed directly, through --url and through a process: ${[direct, ...proxied].map((all) => passed(all).length)}`,
    );
    assert.ok(passed(direct).length >= passesMin);
    const worse = (all) =>
      passed(direct)
        .filter((name) => all.get(name)?.status !== "SUCCESS")
        .map((name) => `${name}: ${all.get(name)?.status} ${all.get(name)?.errorMessage}`);
    const [throughUrl, throughProcess] = proxied.map(worse);
    assert.deepEqual(throughUrl, []);
    assert.deepEqual(
      throughProcess.filter((check) => !NOT_RESUMABLE.test(check)),
      [],
    );
  });
}
