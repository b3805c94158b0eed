// An agent on the Claude Agent SDK, whose tools are all allowed in advance: only the gate stops them.

import { spawn } from "node:child_process";

import { createSdkMcpServer, query, tool } from "@anthropic-ai/claude-agent-sdk";
import { Gate } from "sayso";
import { guardHooks } from "sayso/claude";

import { scripted } from "./claude-model.js";
import { refund, say, shape } from "./refund.js";

const { task, turns, resume, replay, simulate, parallel, builtIn = [] } = JSON.parse(process.argv[2]);
const [gate, { env, told }] = [new Gate(), await scripted(turns)];

const handler = async (args) => ({ content: [{ type: "text", text: refund(args) }] });
// Claude Code runs calls side by side only if their tool has this hint.
const tools = [
  tool("refund", "Refunds a customer.", shape, handler, { annotations: { readOnlyHint: parallel } }),
];

async function work() {
  const options = {
    hooks: guardHooks(gate),
    mcpServers: { pay: createSdkMcpServer({ name: "pay", tools }) },
    tools: builtIn,
    allowedTools: ["mcp__pay__refund", ...builtIn],
    settingSources: [],
    env: { PATH: process.env.PATH, HOME: process.env.HOME, TMPDIR: process.env.TMPDIR, ...env },
    ...(resume ? { resume: task } : { sessionId: replay ? undefined : task }),
    spawnClaudeCodeProcess({ command, args, cwd, env, signal }) {
      const child = spawn(command, args, { cwd, env, signal, stdio: ["pipe", "pipe", "ignore"] });
      say({ child: child.pid });
      return child;
    },
  };
  for await (const message of query({ prompt: resume ? "Go on." : "Do it.", options })) {
    if (message.type === "result" && message.is_error) throw new Error(JSON.stringify(message));
  }
}

if (simulate) told.asked = (await gate.simulate(work)).asked.map(({ args }) => args);
else await (replay ? gate.task(task, work) : work());
say({ told });
