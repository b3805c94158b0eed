import asyncio
import json
import time
from decimal import Decimal

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

import scripted
from sayso.langchain import GateMiddleware

THREAD = {"configurable": {"thread_id": "ticket-7"}}
PROMPT = {"messages": [("user", "Go.")]}


class Model(BaseChatModel):
    calls: list
    _llm_type = property(lambda self: "scripted")

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *more, **options):
        calls = [{"id": id, "name": name, "args": json.loads(args)} for id, name, args in self.calls]
        reply = AIMessage("Done.") if messages[-1].type == "tool" else AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def model(calls, told):
    return Model(calls=calls)


@tool
def refund(customer: str, amount: Decimal, currency: str) -> str:
    """Refunds a customer."""
    return scripted.refund(customer, amount, currency)


def told(state):
    return {one.tool_call_id: one.text for one in state["messages"] if isinstance(one, ToolMessage)}


def run(gate, calls, actions=scripted.ACTIONS):
    """`create_agent` on asyncio, waiting in its process."""

    async def main():
        async with AsyncSqliteSaver.from_conn_string("state.db") as saver:
            middleware = [GateMiddleware(gate, actions)]
            agent = create_agent(Model(calls=calls), [refund], middleware=middleware, checkpointer=saver)
            is_resumed = (await agent.aget_state(THREAD)).next
            return told(await agent.ainvoke(None if is_resumed else PROMPT, THREAD, durability="sync"))

    return asyncio.run(main())


def parked(gate, calls, actions=scripted.ACTIONS, once=False, resume=None):
    """A graph with a `ToolNode`, which parks. It is resumed again and again, or else `once`."""
    middleware = GateMiddleware(gate, actions, park=True)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [Model(calls=calls).invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([refund], wrap_tool_call=middleware.wrap_tool_call))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    with SqliteSaver.from_conn_string("state.db") as saver:
        graph = graph.compile(saver)
        while True:
            again = Command(resume=resume) if resume else None
            state = graph.invoke(
                again if graph.get_state(THREAD).tasks else PROMPT, THREAD, durability="sync"
            )
            if "__interrupt__" not in state:
                return told(state)
            if once:
                return {"parked": [interrupt.value for interrupt in state["__interrupt__"]]}
            time.sleep(0.2)
