// What every integration must pass. The agent is a process of its own, with the real framework and a
// scripted model. It prints a line for each run of its tool, and one for what its model was told.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { REFUND, Server, owned, until } from "../server.js";

function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export class Agent {
  /** It is the framework's session too. */
  task = crypto.randomUUID();
  ran = [];

  constructor(program, server, name = "books") {
    Object.assign(this, { program, server, name, home: mkdtempSync(join(server.home, "agent-")) });
  }

  /** Each turn is the calls that the model makes at once. Gives what the model was told, by call. */
  async run(turns, options) {
    const { program, server, task, home, name } = this;
    const env = {
      PATH: process.env.PATH,
      HOME: home,
      TMPDIR: home,
      SAYSO_URL: server.url,
      SAYSO_TOKEN: server.keys[name],
    };
    const script = JSON.stringify({ task, turns, ...options });
    this.process = spawn(process.execPath, [program, script], {
      env,
      cwd: home,
      stdio: ["ignore", "pipe", "inherit"],
    });
    const [child, exit] = [owned(this.process), once(this.process, "exit")];
    let told;
    for await (const line of createInterface(child.stdout)) {
      const said = JSON.parse(line);
      if (said.ran) this.ran.push(said.ran);
      if (said.child) this.child = said.child;
      told = said.told ?? told;
    }
    const [code, signal] = await exit;
    assert.ok(code === 0 || signal === "SIGKILL", `the agent ended with ${code ?? signal}`);
    return told;
  }

  /** A program that the framework started is left to find out by itself, and is waited for. */
  async kill() {
    const { child } = this;
    this.process.kill("SIGKILL");
    if (child) await until(() => !isRunning(child));
  }

  refund(calls, options) {
    return this.run([Object.entries(calls).map(([id, input]) => ({ id, name: "refund", input }))], options);
  }

  answer(...answer) {
    return this.server.answer(this.task, ...answer);
  }

  outcomes() {
    return this.server.outcomes(this.task);
  }
}

export function integrationCases(program, server) {
  test("approve", async () => {
    const agent = new Agent(program, server);
    const [told] = await Promise.all([agent.refund({ c1: REFUND }), agent.answer("approve")]);
    assert.match(told.c1, /refunded 25000/);
    assert.deepEqual([agent.ran, await agent.outcomes()], [[REFUND], ["succeeded"]]);
    assert.equal((await server.events(agent.task))[0].id, "c1");
  });

  test("deny, and revise: the model gets the note, and the tool's body never runs", async () => {
    const agent = new Agent(program, server);
    const turns = [
      [{ id: "c1", name: "refund", input: REFUND }],
      [{ id: "c2", name: "refund", input: { ...REFUND, amount: 9000 } }],
    ];
    const telling = agent.run(turns);
    await agent.answer("revise", { note: "Only the mug" }, "25000");
    await agent.answer("deny", { note: "Refunded last week" }, "9000");
    const told = await telling;
    assert.match(told.c1, /Follow their note.*olivia wrote: Only the mug/);
    assert.match(told.c2, /Do not retry.*olivia wrote: Refunded last week/);
    assert.deepEqual([agent.ran, await agent.outcomes()], [[], []]);
  });

  test("edit: the tool runs the edited arguments, and the model hears of them", async () => {
    const [agent, args] = [new Agent(program, server), { ...REFUND, amount: 2500 }];
    const [told] = await Promise.all([agent.refund({ c1: REFUND }), agent.answer("approve", { args })]);
    assert.match(told.c1, /refunded 2500\b/);
    assert.match(told.c1, /An approver edited this call/);
    assert.deepEqual(agent.ran, [args]);
  });

  test("two parallel calls, answered differently and out of order", async () => {
    const [agent, second] = [new Agent(program, server), { ...REFUND, customer: "cus_2" }];
    const telling = agent.refund({ c1: REFUND, c2: second }, { parallel: true });
    await until(async () => (await server.cards(agent.task)).length === 2);
    await agent.answer("approve", {}, "cus_2");
    await agent.answer("deny", { note: "Not the first" }, "cus_1");
    const told = await telling;
    assert.match(told.c1, /Not the first/);
    assert.match(told.c2, /refunded 25000/);
    assert.deepEqual(agent.ran, [second]);
  });

  test("the server restarts in mid-wait", async (test) => {
    const own = await Server.start();
    test.after(() => own.end());
    const agent = new Agent(program, own);
    const telling = agent.refund({ c1: REFUND });
    const card = await own.card(agent.task);
    await own.restart();
    await own.owner.answer(card, "approve");
    assert.match((await telling).c1, /refunded 25000/);
    assert.deepEqual([agent.ran, await agent.outcomes()], [[REFUND], ["succeeded"]]);
  });

  test("the agent is killed in mid-wait and resumed, and a replay does not act again", async () => {
    const agent = new Agent(program, server);
    const killed = agent.refund({ c1: REFUND });
    const card = await server.card(agent.task);
    await agent.kill();
    await killed;
    await server.owner.answer(card, "approve");
    assert.deepEqual(agent.ran, []);
    // A model that is asked again makes up a new id.
    assert.match((await agent.refund({ c2: REFUND }, { resume: true })).c2, /refunded 25000/);
    assert.match(
      (await agent.refund({ c1: REFUND }, { replay: true })).c1,
      /It succeeded. Do not run it again/,
    );
    assert.deepEqual([agent.ran, (await server.cards(agent.task, { all: true })).length], [[REFUND], 1]);
  });

  test("faults: exceptions, a rounded number, and edits that the tool cannot take", async () => {
    const agent = new Agent(program, server);
    const inputs = {
      broken: { customer: "broken" },
      idle: { customer: "idle" },
      rounded: { amount: "ROUNDED" },
      edited: { customer: "edited" },
    };
    const telling = agent.run(
      Object.entries(inputs).map(([id, input]) => [{ id, name: "refund", input: { ...REFUND, ...input } }]),
    );
    await agent.answer("approve", {}, "broken");
    await agent.answer("approve", {}, "idle");
    await agent.answer("approve", { args: { ...REFUND, amount: 9007199254740993n } }, "edited");
    const told = await telling;
    assert.match(told.broken, /the bank timed out/);
    assert.match(told.idle, /no such customer/);
    assert.match(told.rounded, /`amount` has more digits/);
    assert.match(told.edited, /Nothing happened/);
    assert.deepEqual([agent.ran, await agent.outcomes()], [[], ["unknown", "failed", "failed"]]);
  });

  test("a simulation", async () => {
    const agent = new Agent(program, server);
    const told = await agent.refund({ c1: REFUND }, { simulate: true });
    assert.match(told.c1, /Simulated: pay.refund was not run/);
    assert.deepEqual([told.asked, agent.ran, await server.events(agent.task)], [[REFUND], [], []]);
  });
}
