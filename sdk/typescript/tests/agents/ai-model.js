// A scripted model for the Vercel AI SDK. It makes each turn's calls, and then says that it is done.

import { simulateReadableStream } from "ai";
import { MockLanguageModelV4 } from "ai/test";

import { inputText } from "./refund.js";

export function scripted(turns) {
  const [left, told] = [[...turns], {}];
  function doGenerate({ prompt }) {
    for (const part of prompt.flatMap(({ content }) => content)) {
      if (part.type === "tool-result") told[part.toolCallId] = JSON.stringify(part.output);
    }
    const calls = left.shift()?.map((call) => ({
      type: "tool-call",
      toolCallId: call.id,
      toolName: call.name,
      input: inputText(call),
    }));
    const finishReason = { unified: calls ? "tool-calls" : "stop" };
    return {
      content: calls ?? [{ type: "text", text: "Done." }],
      finishReason,
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
  }
  function doStream(options) {
    const { content, finishReason, usage } = doGenerate(options);
    const chunks = [
      ...content.filter(({ type }) => type === "tool-call"),
      { type: "finish", finishReason, usage },
    ];
    return { stream: simulateReadableStream({ chunks }) };
  }
  return { model: new MockLanguageModelV4({ doGenerate, doStream }), told };
}
