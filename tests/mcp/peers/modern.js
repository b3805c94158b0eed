// A server on version 2 of the TypeScript SDK, which speaks both the stateless revision and the older ones.
// Its tools named test_… are those that the conformance suite asks for.
//
//   modern.js stdio
//   modern.js http [AUTHORIZATION]

import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, acceptedContent, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const [transport, authorization] = process.argv.slice(2);
const said = (text) => ({ content: [{ type: "text", text }] });
const ask = (key, field, requestState) => {
  const requestedSchema = { type: "object", properties: { [field]: { type: "string" } }, required: [field] };
  const request = inputRequired.elicit({ message: `What is your ${field}?`, requestedSchema });
  return inputRequired({ inputRequests: { [key]: request }, requestState });
};
const state = { booked: [], started: 0, aborted: 0 };

function build() {
  const server = new McpServer({ name: "modern", version: "1" }, { capabilities: { logging: {} } });
  const tool = (name, shape, run) =>
    server.registerTool(name, { description: name, inputSchema: z.object(shape) }, run);
  const given = ({ mcpReq }, key) => acceptedContent(mcpReq.inputResponses, key);

  tool("book", { city: z.string().meta({ "x-mcp-header": "City" }) }, ({ city }, context) => {
    const guest = given(context, "guest");
    if (!guest) return ask("guest", "name", "asked");
    state.booked.push(city);
    return said(`${guest.name} goes to ${city}`);
  });
  tool("state", {}, () => said(JSON.stringify(state)));
  tool("hang", {}, (_, { mcpReq }) => {
    state.started += 1;
    return new Promise((resolve) => mcpReq.signal.addEventListener("abort", () => resolve(said(`${++state.aborted}`))));
  });

  tool("test_simple_text", { region: z.string().optional().meta({ "x-mcp-header": "Region" }) }, () => said("Text"));
  tool("test_error_handling", {}, () => ({ ...said("It went wrong"), isError: true }));
  tool("test_tool_with_progress", {}, async (_, { mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    for (const progress of progressToken === undefined ? [] : [0, 50, 100]) {
      await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress, total: 100 } });
      await sleep(20);
    }
    return said("Done");
  });
  tool("test_trigger_tool_change", {}, () => {
    if (handler) handler.notify.toolsChanged();
    else server.sendToolListChanged();
    return said("Changed");
  });
  tool("test_missing_capability", {}, () => {
    const messages = [{ role: "user", content: { type: "text", text: "Hello" } }];
    return inputRequired({ inputRequests: { reply: inputRequired.createMessage({ messages, maxTokens: 9 }) } });
  });
  tool("test_input_required_result_elicitation", {}, (_, context) =>
    given(context, "user_name") ? said("Hello") : ask("user_name", "name"),
  );
  tool("test_input_required_result_request_state", {}, (_, context) =>
    given(context, "confirm") ? said("state-ok") : ask("confirm", "ok", "first"),
  );
  tool("test_input_required_result_multi_round", {}, (_, context) => {
    if (given(context, "step2")) return said("Done");
    return given(context, "step1") ? ask("step2", "color", "second") : ask("step1", "name", "first");
  });
  server.registerResource("text", "test://static-text", { description: "Text" }, ({ href }) => ({
    contents: [{ uri: href, mimeType: "text/plain", text: "Text" }],
  }));
  server.registerPrompt("test_simple_prompt", { description: "A prompt" }, () => ({
    messages: [{ role: "user", content: { type: "text", text: "Hello" } }],
  }));
  return server;
}

const handler = transport === "http" && createMcpHandler(build);
if (handler) {
  const serve = toNodeHandler(handler);
  const http = createServer((request, response) =>
    request.headers.authorization === authorization ? serve(request, response) : response.writeHead(401).end(),
  );
  http.listen(0, "127.0.0.1", () =>
    console.log(JSON.stringify({ url: `http://127.0.0.1:${http.address().port}/mcp` })),
  );
} else {
  serveStdio(build);
}
