"""A model that makes scripted tool calls, in the streaming formats of Anthropic, OpenAI and Google."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Model(ThreadingHTTPServer):
    """Makes each call of `script`, or what a function there returns. `results` is what came of them."""

    daemon_threads = True

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.results, self.tools = script, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self, tools, results):
        """The id, name and arguments of the next call. A request with no tools is a side question."""
        if not tools:
            return None
        self.tools, self.results = tools, [json.dumps(result) for result in results]
        step = len(results)
        if step == len(self.script):
            return None
        call = self.script[step]
        return (f"call_{step}", *(call() if callable(call) else call))


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.split("?")[0]
        dialects = {"/messages": anthropic, "/responses": openai, ":streamGenerateContent": google}
        dialect = next((dialect for end, dialect in dialects.items() if path.endswith(end)), None)
        if dialect is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in dialect(self.server, request):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


def anthropic(model, request):
    contents = [message["content"] for message in request["messages"]]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    results = [block["content"] for block in blocks if block["type"] == "tool_result"]
    if call := model.next_call([tool["name"] for tool in request.get("tools", [])], results):
        block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"type": "message", "role": "assistant", "model": request["model"], "content": []}
    yield {"type": "message_start", "message": {**message, "id": f"msg_{len(results)}", "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def openai(model, request):
    results = [item["output"] for item in request["input"] if item.get("type", "").endswith("_call_output")]
    call = model.next_call([tool.get("name", tool["type"]) for tool in request.get("tools", [])], results)
    if call is None:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    elif isinstance(call[2], str):
        item = {"type": "custom_tool_call", "call_id": call[0], "name": call[1], "input": call[2]}
    else:
        item = {
            "type": "function_call",
            "call_id": call[0],
            "name": call[1],
            "arguments": json.dumps(call[2]),
        }
    if "." in item.get("name", ""):
        item["namespace"], item["name"] = item["name"].split(".")
    response = {"id": f"response_{len(results)}"}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


def google(model, request):
    parts = [part for content in request["contents"] for part in content["parts"]]
    results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
    tools = [
        tool["name"] for group in request.get("tools", []) for tool in group.get("functionDeclarations", [])
    ]
    call = model.next_call(tools, results)
    part = {"functionCall": {"id": call[0], "name": call[1], "args": call[2]}} if call else {"text": "Done."}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
