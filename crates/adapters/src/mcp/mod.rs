//! The MCP proxy: every `tools/call` is checked, and all else passes through as it was written.
//!
//! A host reaches it over standard input or HTTP, and it reaches the server as a process or over HTTP.
//! Messages stay text, since typed models drop the fields that they do not know.

mod call;
mod catalog;
mod child;
mod context;
mod draft;
mod headers;
mod http;
mod listing;
mod proposal;
mod relay;
mod remote;
mod server;
mod sessions;
mod stdio;
mod unfinished;

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestMethod, ConstString};
use sayso_client::Client;
use sayso_client::proto::CheckRequest;

pub(crate) use self::catalog::action_name;
pub use self::http::Listening;
pub use self::remote::Endpoint;
use crate::proxy::gate::{Gate, Work};

const CALL: &str = CallToolRequestMethod::VALUE;

pub struct Settings {
    pub connector: String,
    pub target: Target,
    /// The context of every call.
    pub context: CheckRequest,
    /// Whether the host may give a call's context in `_meta`.
    pub trust_meta: bool,
    /// After this long, a waiting call says so and leaves its card open.
    pub max_wait: Option<Duration>,
}

pub enum Target {
    Command(Vec<String>),
    Url(Endpoint),
}

pub struct Proxy {
    settings: Settings,
    gate: Gate,
    proposed: proposal::Proposed,
}

impl Proxy {
    /// Over HTTP, callers bring their own keys and the client's is never used.
    pub fn new(client: Client, settings: Settings) -> Arc<Proxy> {
        Arc::new(Proxy {
            settings,
            gate: Gate { client, work: Work::default() },
            proposed: Default::default(),
        })
    }
}
