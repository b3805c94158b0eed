"""Runs the examples of docs/python.md, in order, as one program."""

import importlib
import os
import re
import time
from pathlib import Path

import scripted

PAGE = Path(__file__).parents[4] / "docs/python.md"
EXAMPLES = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)
FRAMEWORKS = {
    "langchain": "langchain",
    "openai": "openai_agents",
    "pydantic": "pydantic_ai",
    "claude": "claude",
}
PLAIN = [example for example in EXAMPLES if "from sayso." not in example]


def main(folder, url, key, approver_key):
    scripted.isolate(folder, url, key)
    os.environ["APPROVER_TOKEN"] = approver_key
    names = {"wait_for": lambda card: time.sleep(0.1)}
    for example in EXAMPLES:
        for framework, module in FRAMEWORKS.items():
            if f"from sayso.{module} " in example:
                args = f'{{"customer": "{framework}", "amount": 25000, "currency": "USD"}}'
                agent = importlib.import_module(f"scripted.{framework}_agent")
                names["model"] = agent.model([(f"call-{framework}", "refund", args)], {})
        exec(compile(example, PAGE, "exec"), names)
