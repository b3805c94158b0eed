// A scripted Messages API on loopback, for Claude Code. It makes each turn's calls, and then says that it is done.

import { once } from "node:events";
import { createServer } from "node:http";
import { networkInterfaces } from "node:os";
import { text } from "node:stream/consumers";

import { inputText } from "./refund.js";

export async function scripted(turns) {
  if (Object.keys(networkInterfaces()).join() !== "lo") {
    throw new Error("Claude Code is started only where there is no network; use `npm test`");
  }
  const [left, told] = [[...turns], {}];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (!/^\/v1\/messages(\?|$)/.test(request.url)) return response.writeHead(404).end();
    const { messages, tools, model } = JSON.parse(body);
    for (const [at, { content }] of messages.entries()) {
      // What a hook adds comes inside the result, beside it, or in a system message after it.
      const added = [content, messages[at + 1]?.role === "system" && messages[at + 1].content]
        .flat()
        .filter((part) => part.type !== "tool_result");
      for (const part of content) {
        if (part.type === "tool_result") told[part.tool_use_id] ??= JSON.stringify([part.content, added]);
      }
    }
    const calls = tools?.length ? left.shift() : undefined;
    const blocks = calls?.map((call) => [
      {
        type: "tool_use",
        id: call.id,
        name: call.name === "refund" ? "mcp__pay__refund" : call.name,
        input: {},
      },
      { type: "input_json_delta", partial_json: inputText(call) },
    ]) ?? [
      [
        { type: "text", text: "" },
        { type: "text_delta", text: "Done." },
      ],
    ];

    const send = (type, fields) =>
      response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
    const usage = { input_tokens: 1, output_tokens: 1 };
    response.writeHead(200, { "content-type": "text/event-stream" });
    send("message_start", {
      message: {
        id: `msg_${crypto.randomUUID()}`,
        type: "message",
        role: "assistant",
        model,
        content: [],
        usage,
      },
    });
    blocks.forEach(([content_block, delta], index) => {
      send("content_block_start", { index, content_block });
      send("content_block_delta", { index, delta });
      send("content_block_stop", { index });
    });
    send("message_delta", { delta: { stop_reason: calls ? "tool_use" : "end_turn" }, usage });
    send("message_stop");
    response.end();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const env = {
    ANTHROPIC_BASE_URL: `http://127.0.0.1:${server.address().port}`,
    ANTHROPIC_API_KEY: "fake-key",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    CLAUDE_CODE_MAX_RETRIES: "0",
    DISABLE_TELEMETRY: "1",
    DISABLE_ERROR_REPORTING: "1",
    DISABLE_AUTOUPDATER: "1",
  };
  return { env, told };
}
