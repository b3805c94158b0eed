// A real `sayso serve` for each test file, a tenant for each test, and the programs that talk through the proxies.
//
// SAYSO_TEST_BINARY names another program than the debug build.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const here = (path) => fileURLToPath(new URL(path, import.meta.url));
export const BINARY = process.env.SAYSO_TEST_BINARY ?? here("../../target/debug/sayso");
export const node = (path, ...words) => [process.execPath, here(path), ...words];
export const reference = (name, ...words) => node(`node_modules/@modelcontextprotocol/${name}/dist/index.js`, ...words);
export const EVERYTHING_OVER_HTTP = reference("server-everything", "streamableHttp").toSpliced(
  1,
  0,
  `--import=${here("peers/loopback.js")}`,
);

const HOME = realpathSync(mkdtempSync(join(tmpdir(), "sayso-mcp-")));
const inherited = Object.entries(process.env).filter(([name]) => !/^(SAYSO|OTEL)_/.test(name));
const ENVIRONMENT = { ...Object.fromEntries(inherited), SAYSO_HOME: HOME };
const PATIENCE_MS = 90_000;

let server;

before(async () => {
  server = await serving([BINARY, "--json", "serve", "--log", "error", "--listen", "127.0.0.1:0"], ENVIRONMENT);
});

after(async () => {
  await end(server.child);
  rmSync(HOME, { recursive: true });
});

export async function end(child) {
  if (child.kill()) await once(child, "exit");
}

/** Starts a program that says its URL in a line of JSON. */
async function serving([program, ...words], env) {
  const child = spawn(program, words, { env, stdio: ["ignore", "pipe", "pipe"] });
  let errors = "";
  child.stderr.on("data", (chunk) => (errors += chunk));
  const url = await new Promise((resolve, reject) => {
    createInterface(child.stdout).on("line", (line) => line.startsWith("{") && resolve(JSON.parse(line).url));
    child.on("close", () => reject(new Error(`it did not start: ${errors}`)));
  });
  return { child, url };
}

/** The first truthy value of `find`. */
export async function eventually(find) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(25)) {
    const found = await find();
    if (found) return found;
  }
  assert.fail(`it never happened: ${find}`);
}

export const textOf = (result) => result.content.map(({ text }) => text).join("");

export class Company {
  folder = join(HOME, randomUUID());

  /** Its agents `bot` and `other` are kept by the member maya, and adam is an admin. */
  static async start(test, { bot, ...policy } = {}) {
    const company = Object.assign(new Company(), { test });
    mkdirSync(company.folder);
    company.owner = (await company.sayso(["tenant", "create", `t${randomUUID()}`])).key;
    const agent = { keeper: "maya", folders: [company.folder] };
    const people = { adam: { role: "admin" }, maya: { role: "member" } };
    await company.patch({ people, agents: { bot: { ...agent, ...bot }, other: agent }, ...policy });
    company.env = { ...ENVIRONMENT, SAYSO_URL: server.url, SAYSO_TOKEN: await company.key("agent", "bot") };
    return company;
  }

  /** Runs a command as the owner, or with a key, and gives what it printed. */
  run(words, { key = this.owner, input } = {}) {
    const env = { ...ENVIRONMENT, ...(key && { SAYSO_TOKEN: key }) };
    return new Promise((resolve, reject) => {
      const done = (error, output) => (error ? reject(error) : resolve(output));
      execFile(BINARY, ["--json", ...words], { env, maxBuffer: 1 << 26 }, done).stdin.end(input);
    });
  }

  async sayso(words, options) {
    return JSON.parse(await this.run(words, options));
  }

  patch(patch) {
    return this.sayso(["apply", "--patch", "-"], { input: JSON.stringify(patch) });
  }

  async key(kind, name) {
    return (await this.sayso(["key", "create", `--${kind}`, name])).key;
  }

  async pending(action) {
    return (await this.sayso(["inbox"])).filter((card) => card.action === action && card.state === "pending");
  }

  /** Waits for a pending card. */
  async card(action) {
    const { card } = await eventually(async () => (await this.pending(action))[0]);
    return this.sayso(["show", card]);
  }

  async answer(verb, action, ...flags) {
    const card = await this.card(action);
    await this.sayso([verb, card.card, ...flags]);
    return card;
  }

  /** The admin accepts the proposed connector. */
  async accept() {
    const card = await this.card("sayso.apply");
    await this.sayso(["approve", card.card], { key: await this.key("person", "adam") });
    return card;
  }

  reaches({ card }, state) {
    return eventually(async () => (await this.sayso(["show", card])).state === state);
  }

  /** Oldest first, once there are `count` of them. */
  events(kind, count, ...flags) {
    return eventually(async () => {
      const events = await this.sayso(["activity", "--kind", kind, ...flags]);
      return events.length >= count && events.reverse();
    });
  }

  /** The URL of a program that serves until the test ends. */
  async serve(command, env = this.env) {
    const { child, url } = await serving(command, env);
    this.test.after(() => end(child));
    return url;
  }

  /** `target` is a command or a URL. */
  proxy(target, ...flags) {
    const words = Array.isArray(target) ? ["--", ...target] : ["--url", target];
    return [BINARY, "--json", "mcp", "--connector", "srv", ...flags, ...words];
  }

  /** A proxy that serves HTTP, and has no key of its own. */
  listen(target, ...flags) {
    const env = { ...this.env, SAYSO_TOKEN: undefined, SAYSO_HOME: this.folder };
    return this.serve(this.proxy(target, "--listen", "0", ...flags), env);
  }

  stdio([command, ...args]) {
    return { command, args, env: this.env, stderr: "ignore" };
  }

  /** The server in peers/plain.js, with these tools. */
  plain(tools, pageSize) {
    const [file, log] = ["tools.json", "heard"].map((name) => join(this.folder, name));
    const define = (tools) => writeFileSync(file, JSON.stringify({ tools, pageSize }));
    define(tools);
    writeFileSync(log, "");
    const heard = () => readFileSync(log, "utf8").split("\n").filter(Boolean);
    const calls = () => heard().filter((line) => /tools\/call/i.test(line));
    return { command: node("peers/plain.js", file, log), define, heard, calls };
  }

  wire(command, env) {
    return new Wire(this.test, command, { ...this.env, ...env });
  }
}

export const tool = (name, more, ...properties) => ({
  name,
  inputSchema: { type: "object", properties: Object.fromEntries(properties.map((name) => [name, {}])) },
  ...more,
});

/** Lines of JSON-RPC, exactly as they are written. */
class Wire {
  lines = [];
  errors = "";
  #count = 100;

  constructor(test, [program, ...words], env) {
    this.child = spawn(program, words, { env });
    this.exit = once(this.child, "close").then(([code]) => code);
    this.child.stderr.on("data", (chunk) => (this.errors += chunk));
    createInterface(this.child.stdout).on("line", (line) => this.lines.push(line));
    test.after(() => end(this.child));
  }

  get messages() {
    return this.lines.map((line) => JSON.parse(line));
  }

  send(message) {
    const line = typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message });
    this.child.stdin.write(`${line}\n`);
  }

  reply(id) {
    return eventually(() => this.messages.find((message) => message.id === id && !message.method));
  }

  request(method, params) {
    const id = ++this.#count;
    this.send({ id, method, params });
    return this.reply(id);
  }

  async call(name, args = {}, more = {}) {
    const { result, error } = await this.request("tools/call", { name, arguments: args, ...more });
    return result ?? error;
  }
}
