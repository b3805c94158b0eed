import asyncio
import dataclasses
from decimal import Decimal
from pathlib import Path

from agents import Agent, Runner, RunState, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

import scripted
from sayso.openai_agents import guard_tools


def model(calls, told):
    def respond(request):
        outputs = [item for item in request.input if item.get("type") == "function_call_output"]
        told.update({item["call_id"]: item["output"] for item in outputs})
        made = [function_call(name, args, call_id=id) for id, name, args in calls]
        return [assistant_message("Done.")] if outputs else made

    return ScriptedModel([ModelStep.respond(respond)] * 2)


@function_tool
async def refund(customer: str, amount: Decimal, currency: str) -> str:
    """Refunds a customer."""
    await asyncio.sleep(60 if customer == "slow" else 0)
    return scripted.refund(customer, amount, currency)


def run(gate, calls, actions=scripted.ACTIONS, timeout=None, saves=False):
    """With `saves`, the run is stopped and saved before its tools, the framework's only way to resume."""

    async def main():
        told, saved = {}, Path("state.json")
        tool = dataclasses.replace(refund, timeout_seconds=timeout, needs_approval=saves)
        agent = Agent("books", model=model(calls, told), tools=guard_tools(gate, [tool], actions))
        if not saves:
            await Runner.run(agent, "Go.")
            return told
        if not saved.exists():
            saved.write_text((await Runner.run(agent, "Go.")).to_state().to_string())
        state = await RunState.from_string(agent, saved.read_text())
        for interruption in state.get_interruptions():
            state.approve(interruption)
        await Runner.run(agent, state)
        return told

    return asyncio.run(main())
