// An agent on the Vercel AI SDK, which saves its messages before each step.

import { readFileSync, writeFileSync } from "node:fs";

import { ToolLoopAgent, tool } from "ai";
import { Gate } from "sayso";
import { guardTools } from "sayso/ai";
import { z } from "zod";

import { scripted } from "./ai-model.js";
import { refund, say, shape } from "./refund.js";

const { task, turns, resume, simulate } = JSON.parse(process.argv[2]);
const [gate, { model, told }] = [new Gate(), scripted(turns)];

const agent = new ToolLoopAgent({
  model,
  tools: guardTools(gate, { refund: tool({ inputSchema: z.object(shape), execute: refund }) }, "pay"),
  prepareStep: ({ messages }) => writeFileSync("messages.json", JSON.stringify(messages)),
  telemetry: { isEnabled: false },
});
const messages = resume
  ? JSON.parse(readFileSync("messages.json"))
  : [{ role: "user", content: "Refund them." }];
const work = () => gate.task(task, () => agent.generate({ messages }));

if (simulate) told.asked = (await gate.simulate(work)).asked.map(({ args }) => args);
else await work();
say({ told });
