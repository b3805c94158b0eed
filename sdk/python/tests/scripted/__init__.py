"""Agents of the real frameworks, whose model makes the calls of a script and then stops.

Each runs in a process of its own, in a folder where it keeps its state, what its tools did, and what its
model was told.
"""

import importlib
import json
import os
from pathlib import Path

from sayso import Gate, NothingHappened

ACTIONS = {"refund": "pay.refund"}


def refund(customer, amount, currency):
    if customer == "closed":
        raise NothingHappened("The account is closed.")
    if customer == "broken":
        raise ConnectionError("the bank hung up")
    with open("ran", "a") as file:
        print(customer, amount, currency, file=file)
    return f"Refunded {amount} to {customer}."


def isolate(folder, url, key):
    """Makes this process a user's, with nothing of the tester's but the switches that keep tracing off."""
    os.setsid()
    os.chdir(folder)
    kept = {name: value for name, value in os.environ.items() if "TRACING" in name or "OTEL" in name}
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ |= kept | {"PATH": path, "HOME": str(folder), "TMPDIR": str(folder)}
    os.environ |= {"SAYSO_URL": url, "SAYSO_TOKEN": key}


def main(variant, folder, url, key, calls, options):
    """`calls` has the id, the tool and the JSON text of each call."""
    isolate(folder, url, key)
    module, _, name = variant.partition(":")
    try:
        agent = getattr(importlib.import_module(f"scripted.{module}_agent"), name or "run")
        gate = Gate(patience=options.pop("patience", 15), on_ask=lambda asked: Path(asked.card).touch())
        if "simulate" in options:
            with gate.simulate(options.pop("simulate")) as simulation:
                told = agent(gate, calls, **options)
            told["asked"] = [call.action for call in simulation.asked]
        else:
            told = agent(gate, calls, **options)
    except Exception as error:
        Path("error").write_text(repr(error))
        raise
    Path("told").write_text(json.dumps(told))
