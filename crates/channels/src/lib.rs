//! Sayso's channels. They carry cards to people and answers back, and decide nothing.

mod channel;
mod chat;
mod context;
mod courier;
pub mod email;
mod host;
mod lane;
mod message;
mod plan;
mod render;
mod service;
mod slack;
mod telegram;
mod webhook;

pub use async_trait::async_trait;
pub use context::{Answer, Answered, Context, signer};
pub use host::{Connected, Host, kinds};
pub use message::{Button, Choice, Digest, Notice, Rendered, clip};
pub use service::{Checked, Error, Kind, Recipient, Result, Service, Setting, Settings, bare};

/// The services that carry cards to people.
pub const SERVICES: &[&Kind] = &[&slack::KIND, &telegram::KIND, &email::KIND];
