import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";

import { Gate } from "sayso";
import { guardHooks } from "sayso/claude";

import { Agent, integrationCases } from "./agents/cases.js";
import { Server } from "./server.js";

const PROGRAM = join(import.meta.dirname, "agents/claude.js");
const server = await Server.start();
after(() => server.end());
await server.patch({ agents: { coder: { folders: [realpathSync(server.home)] } } });

describe("the Claude Agent SDK", { concurrency: 2 }, () => {
  integrationCases(PROGRAM, server);

  test("its own tools are the actions of files and the shell", async () => {
    const agent = new Agent(PROGRAM, server, "coder");
    const file = (name) => join(realpathSync(agent.home), name);
    mkdirSync(file(".ssh"));
    symlinkSync(".ssh", file("folder"));
    symlinkSync("folder/missing", file("dangling"));
    writeFileSync(file(".env"), "NAME=hidden");
    const calls = [
      { id: "plain", name: "Write", input: { file_path: file("notes"), content: "plain" } },
      { id: "linked", name: "Write", input: { file_path: file("folder/new"), content: "linked" } },
      { id: "dangling", name: "Write", input: { file_path: file("dangling"), content: "dangling" } },
      { id: "shell", name: "Bash", input: { command: "touch asked", description: "Make a file" } },
      { id: "grep", name: "Grep", input: { pattern: "NAME", glob: ".env", output_mode: "content" } },
    ];
    const telling = agent.run(
      calls.map((call) => [call]),
      { builtIn: ["Write", "Bash", "Grep"] },
    );
    const linked = await agent.answer(
      "approve",
      { args: { path: file("moved"), content: "edited" } },
      "linked",
    );
    const dangling = await agent.answer("revise", { note: "No" }, "dangling");
    const shell = await agent.answer("approve", { args: { command: "touch edited" } }, "touch");
    await agent.answer("deny", {}, "NAME");
    assert.doesNotMatch((await telling).grep, /hidden/);
    assert.deepEqual(
      [linked.calls[0].paths, dangling.calls[0].paths],
      [[file(".ssh/new")], [file(".ssh/missing")]],
    );
    assert.deepEqual([shell.action, shell.why], ["shell.run", "Make a file"]);
    assert.deepEqual(
      ["notes", "moved"].map((name) => readFileSync(file(name), "utf8")),
      ["plain", "edited"],
    );
    assert.deepEqual(
      [".ssh/new", ".ssh/missing", "asked", "edited"].map((name) => existsSync(file(name))),
      [false, false, false, true],
    );
  });

  test("Claude Code does not run a waiting command when the agent dies under it", async () => {
    const agent = new Agent(PROGRAM, server, "coder");
    const killed = agent.run([[{ id: "c1", name: "Bash", input: { command: "touch ran" } }]], {
      builtIn: ["Bash"],
    });
    await server.card(agent.task);
    await agent.kill();
    await killed;
    assert.ok(!existsSync(join(agent.home, "ran")));
  });

  test("the hook renames and skips tools, names a sub-agent, and turns an error into a deny", async ({
    name,
  }) => {
    const before = (gate, tool_name, more) => {
      const [hook] = guardHooks(gate, { actions: { Note: "tasks.comment", Skill: null } }).PreToolUse[0]
        .hooks;
      const event = {
        hook_event_name: "PreToolUse",
        session_id: name,
        cwd: server.home,
        tool_name,
        tool_input: {},
        tool_use_id: tool_name,
        ...more,
      };
      return hook(event, tool_name, new AbortController()).then(
        (output) => output.hookSpecificOutput?.permissionDecision,
      );
    };
    const gate = new Gate(server.as("coder"));
    assert.deepEqual(
      [await before(gate, "Note"), await before(gate, "Skill"), await before(gate, "TodoWrite")],
      ["allow", undefined, undefined],
    );
    assert.equal(await before(gate, "Agent", { tool_input: { prompt: "Look around" } }), "allow");
    const [, posing] = await Promise.all([before(gate, "mcp__web__fetch"), server.answer(name, "deny")]);
    assert.equal(posing.action, "mcp_web.fetch");
    const [decision, card] = await Promise.all([
      before(gate, "Novel", { agent_id: "a1", agent_type: "helper" }),
      server.answer(name, "deny"),
    ]);
    assert.deepEqual(
      [decision, card.action, card.metadata],
      ["deny", "claude.Novel", { subagent: "helper a1" }],
    );
    assert.equal(await before(new Gate({ url: server.url, token: "wrong" }), "Note"), "deny");
    assert.equal(await before(gate, "Read", { tool_input: null }), "deny");
  });
});
