//! Sayso's adapters: coding-agent hooks, and the MCP and ACP proxies.
