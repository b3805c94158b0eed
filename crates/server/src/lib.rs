//! Sayso's server: it authenticates a request, hands it to its tenant's one writer, and answers
//! once the store has made the result durable. It judges nothing itself.

mod access;
mod cluster;
mod erase;
mod feed;
mod front;
mod listener;
mod log;
mod node;
mod parse;
mod render;
mod secrets;
mod server;
mod services;
mod session;
mod settings;
mod status;
mod tenants;
mod writer;

pub use server::{Error, FirstKeys, Server, migrate_store, runtime};
pub use settings::Settings;
