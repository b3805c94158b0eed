//! Sayso's adapters: coding-agent hooks, and the MCP and ACP proxies.

pub mod acp;
pub mod mcp;
mod proxy;
