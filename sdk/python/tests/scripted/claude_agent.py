"""The real Claude Code program, whose model is a server on loopback that speaks the Messages API."""

import asyncio
import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions, ToolAnnotations, query, tool

import sayso.claude
import scripted

SESSION = "7d1c1d0e-5b0a-4c57-9d43-0a6f1f3c2b11"


def model(calls, told):
    """Points Claude Code at a model that makes the calls until it has been told of them all."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"]

    def blocks(request):
        contents = [message["content"] for message in request["messages"]]
        seen = [block for content in contents if isinstance(content, list) for block in content]
        results = {block["tool_use_id"]: block["content"] for block in seen if block["type"] == "tool_result"}
        if not request.get("tools") or all(id in results for id, _, _ in calls):
            notes = "".join(
                line for line in json.dumps(contents).split("\\n") if "An approver edited" in line
            )
            told.update({id: json.dumps(result) + notes for id, result in results.items()})
            return [({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."})]
        return [
            (
                {"type": "tool_use", "id": id, "name": name if name[0].isupper() else f"mcp__pay__{name}"},
                {"type": "input_json_delta", "partial_json": args},
            )
            for id, name, args in calls
        ]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if not request.get("stream"):
                return self.send_error(404)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            usage = {"input_tokens": 1, "output_tokens": 1}
            message = {"id": f"msg_{os.urandom(8).hex()}", "type": "message", "role": "assistant"}
            self.event(
                "message_start", message=message | {"model": request["model"], "content": [], "usage": usage}
            )
            for index, (block, delta) in enumerate(blocks(request)):
                self.event("content_block_start", index=index, content_block={"input": {}} | block)
                self.event("content_block_delta", index=index, delta=delta)
                self.event("content_block_stop", index=index)
            stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
            self.event("message_delta", delta={"stop_reason": stop}, usage=usage)
            self.event("message_stop")

        def event(self, kind, **data):
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n".encode())

        def log_message(self, *words):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ |= {
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}",
        "ANTHROPIC_API_KEY": "not-a-key",
        "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
    }


# The hint makes Claude Code run calls in parallel. Sayso goes by its own policy.
@tool(
    "refund",
    "Refunds a customer.",
    {"customer": str, "amount": float, "currency": str},
    annotations=ToolAnnotations(readOnlyHint=True),
)
async def refund(args):
    return {"content": [{"type": "text", "text": scripted.refund(**args)}]}


def run(gate, calls, actions=None, tools=(), wait_max=None, resumes=False):
    async def main():
        told = {}
        model(calls, told)
        sayso.claude._WAIT_MAX = wait_max or sayso.claude._WAIT_MAX
        guard = sayso.claude.GateHooks(gate, actions)
        Path("work").mkdir(exist_ok=True)
        session = {"resume" if resumes else "session_id": SESSION}
        options = ClaudeAgentOptions(
            hooks=guard.hooks(),
            mcp_servers={"pay": guard.server("pay", [refund])},
            tools=list(tools),
            # Claude Code itself would ask nobody.
            allowed_tools=["mcp__pay__refund", *tools],
            setting_sources=[],
            cwd=Path("work").resolve(),
            max_turns=4,
            **session,
        )
        async for _ in query(prompt="Go.", options=options):
            pass
        return told

    return asyncio.run(main())
