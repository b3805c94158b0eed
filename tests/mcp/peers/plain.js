// An MCP server with no SDK, which logs each line exactly as it came and runs whatever looks like a call.
//
//   plain.js TOOLS_FILE LOG_FILE

import { appendFileSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [file, log] = process.argv.slice(2);
const say = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));

function call(id, { name, _meta }, line) {
  if (name === "exit") process.exit(7);
  if (name === "hang") return;
  for (const progress of _meta?.progressToken ? [0, 1, 2] : []) {
    say({ method: "notifications/progress", params: { progressToken: _meta.progressToken, progress, total: 2 } });
  }
  const text = name === "key" ? `${process.env.SAYSO_TOKEN}` : line;
  say({ id, result: { content: [{ type: "text", text }], isError: name === "fail" } });
}

for await (const line of createInterface(process.stdin)) {
  appendFileSync(log, `${line}\n`);
  const { id, method, params = {} } = JSON.parse(line);
  if (method === "initialize") {
    const serverInfo = { name: "plain", version: "1" };
    say({ id, result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } });
  } else if (method === "tools/list") {
    const { tools, pageSize = tools.length } = JSON.parse(readFileSync(file));
    // The first cursor is the empty string.
    const from = params.cursor === undefined ? 0 : (params.cursor.length + 1) * pageSize;
    const nextCursor = from + pageSize < tools.length ? "x".repeat(from / pageSize) : undefined;
    say({ id, result: { tools: tools.slice(from, from + pageSize), nextCursor } });
  } else if (method === "tools/call") {
    call(id, params, line);
  } else if (method === "test/say") {
    params.lines.forEach((line) => console.log(line));
    say({ id, result: {} });
  } else if (method && id !== undefined) {
    say({ id, result: {} });
  }
}
