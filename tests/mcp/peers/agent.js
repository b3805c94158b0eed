// An agent on the ACP SDK, with no model. Each prompt is JSON that says which tool call to ask for.

import { Readable, Writable } from "node:stream";

import { PROTOCOL_VERSION, agent, ndJsonStream } from "@agentclientprotocol/sdk";

const KINDS = ["allow_always", "allow_once", "reject_always", "reject_once"];
let count = 0;

agent({ name: "scripted" })
  .onRequest("initialize", () => ({ protocolVersion: PROTOCOL_VERSION, agentCapabilities: {} }))
  .onRequest("session/new", () => ({ sessionId: `session-${++count}` }))
  .onNotification("session/cancel", () => {})
  .onRequest("session/prompt", async ({ params, client }) => {
    const { call, kinds = KINDS, sessionId = params.sessionId, ends = "completed" } = JSON.parse(params.prompt[0].text);
    const toolCallId = `call-${++count}`;
    const update = (sessionUpdate, more) =>
      client.notify("session/update", { sessionId, update: { sessionUpdate, toolCallId, ...more } });
    await update("tool_call", { title: "A tool call", ...call });
    const options = kinds.map((kind) => ({ kind, name: kind, optionId: `id-of-${kind}` }));
    const { outcome } = await client.request("session/request_permission", {
      sessionId,
      toolCall: { toolCallId },
      options,
    });
    await update("tool_call_update", { status: outcome.optionId?.includes("allow") ? ends : "failed" });
    return { stopReason: "end_turn", _meta: { answer: outcome.optionId ?? outcome.outcome } };
  })
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
