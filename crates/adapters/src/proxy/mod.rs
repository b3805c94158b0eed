//! What the MCP and ACP proxies share: JSON-RPC messages, the lines and processes that carry them, and the gate.

pub mod gate;
pub mod lines;
pub mod links;
pub mod message;
pub mod object;
pub mod process;

use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use sayso_client::text::visible;

/// Standard output belongs to the protocol.
pub fn warn(text: impl Display) {
    _ = writeln!(std::io::stderr(), "sayso: {}", visible(&text.to_string()));
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn home() -> String {
    std::env::home_dir().and_then(|home| home.to_str().map(String::from)).unwrap_or_default()
}
