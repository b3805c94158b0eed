from decimal import Decimal
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import scripted
from sayso.pydantic_ai import GateCapability

SAVED = Path("state.json")


def model(calls, told):
    def respond(messages, info):
        parts = [part for part in messages[-1].parts if hasattr(part, "tool_call_id")]
        told.update({part.tool_call_id: str(part.content) for part in parts})
        if parts:
            return ModelResponse([TextPart("Done.")])
        response = ModelResponse([ToolCallPart(name, args, id) for id, name, args in calls])
        SAVED.write_bytes(ModelMessagesTypeAdapter.dump_json([*messages, response]))
        return response

    return FunctionModel(respond)


def refund(customer: str, amount: int | Decimal, currency: str) -> str:
    """Refunds a customer."""
    return scripted.refund(customer, amount, currency)


def run(gate, calls, actions=scripted.ACTIONS):
    """A second run goes on from the history that ends with the model's calls."""
    told = {}
    agent = Agent(model(calls, told), tools=[refund], capabilities=[GateCapability(gate, actions)])
    if SAVED.exists():
        agent.run_sync(message_history=ModelMessagesTypeAdapter.validate_json(SAVED.read_bytes()))
    else:
        agent.run_sync("Go.")
    return told
