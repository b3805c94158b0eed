//! Sayso's adapters: coding-agent hooks, and the MCP and ACP proxies.

pub mod checkpoint;
mod files;
pub mod hook;
pub mod install;

pub use files::real;
