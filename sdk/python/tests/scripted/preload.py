"""What the forks share: the frameworks, and what they import only in a first run."""

import gc

import pytest  # noqa: F401
from pydantic_ai import Agent

from scripted import claude_agent, langchain_agent, openai_agent, pydantic_agent  # noqa: F401

Agent("test").run_sync("Go.")
gc.freeze()
