//! The Rust client for Sayso. It carries calls and answers, and decides nothing.
//!
//! No error, time-out or unknown verdict ever comes back as an allow.
//!
//! ```no_run
//! use sayso_client::proto::CheckRequest;
//! use sayso_client::{Client, Guarded};
//!
//! # async fn send_mail(_: &str) -> std::io::Result<()> { Ok(()) }
//! # async fn example(key: &str) -> sayso_client::Result<()> {
//! let client = Client::new("http://127.0.0.1:7420", key)?;
//! let call = CheckRequest {
//!     action: "mail.send".into(),
//!     args_json: r#"{"to": "bo@new.example"}"#.into(),
//!     ..Default::default()
//! };
//! let waiting = |asked: &_| println!("waiting: {asked:?}");
//! match client.guard(call, waiting, async |args| send_mail(&args).await.into()).await? {
//!     Guarded::Ran { value, .. } => println!("ran: {value:?}"),
//!     Guarded::Denied(response) => println!("{}", response.message),
//! }
//! # Ok(()) }
//! ```

mod address;
mod backtest;
mod client;
mod error;
mod gate;
pub mod json;
mod rpc;
pub mod shell;
mod simulation;
mod stream;
mod task;
pub mod text;
pub mod wording;

pub use address::Address;
pub use client::{Client, Options};
pub use error::{Error, Result};
pub use gate::{Guarded, Ran, identified};
pub use sayso_proto as proto;
pub use simulation::{Simulated, Simulation};
pub use task::Task;
pub use tonic::Code;
