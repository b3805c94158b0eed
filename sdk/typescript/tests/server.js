// A real `sayso serve` with the example company, on a free loopback port.
//
// SAYSO_TEST_BINARY names another program than the debug build.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { Approver, Client, Gate } from "sayso";
import { AuditService } from "sayso/proto/audit";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const ROOT = join(PACKAGE, "../..");
export const run = promisify(execFile);

for (const name of Object.keys(process.env)) {
  if (/^(SAYSO_(?!TEST_)|OTEL_)/.test(name)) delete process.env[name];
}

const children = new Set();
process.on("exit", () => children.forEach((child) => child.kill("SIGKILL")));

/** The child does not outlive this process. */
export function owned(child) {
  children.add(child);
  return child;
}

/** What `look` finds, as soon as it finds something. */
export async function until(look, what = look.toString()) {
  for (const end = Date.now() + 90_000; Date.now() < end; await sleep(25)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`never came: ${what}`);
}

export class Server {
  home = mkdtempSync(join(tmpdir(), "sayso-typescript-"));
  keys = {};
  process;
  url;

  constructor({
    binary = process.env.SAYSO_TEST_BINARY ?? join(ROOT, "target/debug/sayso"),
    flags = [],
    env,
  } = {}) {
    Object.assign(this, { binary, flags, env: { ...process.env, SAYSO_HOME: this.home, ...env } });
  }

  /** With keys for the agents `books` and `coder`, and for the owner, `olivia`. */
  static async start(options) {
    const server = new Server(options);
    try {
      await server.serve();
      await server.sayso("apply", join(ROOT, "examples/acme.yaml"));
      await Promise.all([
        server.key("agent", "books"),
        server.key("agent", "coder"),
        server.key("person", "olivia"),
      ]);
    } catch (error) {
      await server.end();
      throw error;
    }
    server.owner = new Approver(server.as("olivia"));
    return server;
  }

  /** Starts it, or starts it again at its address. */
  async serve() {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const words = ["--json", "serve", "--log", "error", "--listen", listen, ...this.flags];
    const child = (this.process = spawn(this.binary, words, {
      env: this.env,
      stdio: ["ignore", "pipe", "inherit"],
    }));
    owned(child);
    const { value } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
    this.url = JSON.parse(value ?? assert.fail("the server did not start")).url;
  }

  async stop(signal = "SIGKILL") {
    if (this.process.kill(signal)) await once(this.process, "exit");
  }

  async restart(signal) {
    await this.stop(signal);
    await this.serve();
  }

  async end() {
    await this.stop();
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  async sayso(...words) {
    return JSON.parse((await run(this.binary, ["--json", ...words], { env: this.env })).stdout);
  }

  async patch(patch) {
    const running = run(this.binary, ["apply", "--patch", "-"], { env: this.env });
    running.child.stdin.end(JSON.stringify(patch));
    await running;
  }

  async key(kind, name) {
    const made = await this.sayso("key", "create", `--${kind}`, name);
    this.keys[name] = made.key;
    return made;
  }

  as(name) {
    return { url: this.url, token: this.keys[name], caFile: this.env.SAYSO_CA_FILE };
  }

  /** An agent whose calls are all in one task, so that tests can share the server. */
  gate(task, options, agent = "books") {
    return new Gate({ ...this.as(agent), context: { task }, ...options });
  }

  async cards(task, filter) {
    return (await Array.fromAsync(this.owner.cards(filter))).filter((card) => card.task === task);
  }

  /** The task's pending card whose arguments hold this text, once there is one. */
  card(task, text = "") {
    const fits = (card) => card.approvers.length && card.calls[0].argsJson.includes(text);
    return until(async () => (await this.cards(task)).find(fits), `a card in ${task} with ${text}`);
  }

  async answer(task, decision, options, text) {
    const card = await this.card(task, text);
    await this.owner.answer(card, decision, options);
    return card;
  }

  /** What the log holds of a task. */
  async events(task) {
    const { events } = await new Client(this.as("olivia")).send(
      AuditService.method.listEvents,
      { task, pageSize: 1000 },
      { repeatable: true },
    );
    return events.map(({ eventJson }) => JSON.parse(eventJson)).reverse();
  }

  async outcomes(task) {
    return (await this.events(task))
      .filter(({ kind }) => kind === "call_reported")
      .map(({ outcome }) => outcome);
  }
}

/** A refund that needs the owner. */
export const REFUND = { customer: "cus_1", amount: 25000, currency: "USD" };
/** An internal write, which is allowed. */
export const MOVE = "tasks.move";
