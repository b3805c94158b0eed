//! Sayso's server: it authenticates a request, hands it to its tenant's one writer, and answers
//! once the store has made the result durable. It judges nothing itself.

mod access;
mod bad_keys;
mod channels;
mod cluster;
mod erase;
mod feed;
mod front;
mod intake;
mod listener;
mod log;
mod node;
mod oidc;
mod pace;
mod pages;
mod parse;
mod probes;
mod recovery;
mod render;
mod replay;
mod secrets;
mod server;
mod services;
mod session;
mod settings;
mod status;
mod telemetry;
mod tenants;
mod tls;
mod turns;
mod upkeep;
mod writer;

pub use channels::{Channels, Checked};
pub use pages::Door;
pub use recovery::recover_key;
pub use server::{Error, FirstKeys, Server, migrate_store, runtime};
pub use settings::Settings;
pub use telemetry::{LogSettings, Telemetry};
pub use upkeep::{Restored, backup, restored};
