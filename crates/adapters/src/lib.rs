//! Sayso's adapters: coding-agent hooks, and the MCP and ACP proxies.

pub mod acp;
pub mod checkpoint;
mod files;
pub mod hook;
pub mod install;
pub mod mcp;
mod proxy;

pub use files::real;
