//! Every judgement that Sayso makes: policy, facts, the ladder, routing and cards.
//!
//! The core does no I/O and reads no clock. It is told the time, is given a seed for its
//! randomness, and names the stored records that it needs. [`Tenant`] is the way in.

pub mod call;
pub mod card;
mod case;
pub mod condition;
pub mod digest;
pub mod draft;
mod error;
pub mod event;
pub mod facts;
pub mod grant;
pub mod json;
mod ladder;
pub mod ledger;
mod limits;
mod links;
pub mod mask;
pub mod money;
pub mod panel;
pub mod path;
pub mod policy;
#[cfg(test)]
mod properties;
mod reason;
pub mod recipient;
pub mod routing;
mod rule_index;
pub mod scenario;
mod seating;
pub mod secret;
mod select;
pub mod shell;
pub mod step;
mod task;
pub mod tenant;
pub mod time;
mod title;
pub mod trust;
mod turn;
pub mod view;
pub mod yaml;

pub use error::{Error, Rejection, Result};
pub use ladder::Ruling;
pub use limits::Limits;
pub use reason::Reason;
pub use tenant::Tenant;

/// A name from a policy or a call. Cheap to clone.
pub type Name = smol_str::SmolStr;
