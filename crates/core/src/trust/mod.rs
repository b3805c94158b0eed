//! What a tenant's own history says of its policy: what a change would do, and what is safe to loosen.
//!
//! A driver reads the log in order. Each event that matters becomes a [`Recorded`], which a
//! [`Replay`](crate::tenant::Replay) judges under the policy in force and a [`Reader`] then reads.
//! Neither needs the tenant, and neither grows with the log.

mod backtest;
mod findings;
mod observations;
pub(crate) mod recent;
mod recorded;
mod story;
mod streaks;
pub(crate) mod target;
#[cfg(test)]
pub(crate) mod tests;

pub use self::backtest::{Backtest, Report};
pub use self::findings::{Example, Findings, Group, Judged, Replayed, Span};
pub use self::observations::Observations;
pub use self::recorded::Recorded;
pub(crate) use self::recorded::{CHANGE, unreadable, was_judged};
pub use self::story::{Saved, Told, scenario};
pub use self::streaks::{Streaks, Suggestion};

pub trait Reader {
    /// `replayed` is what the policy in force made of it, if it is a call.
    fn read(&mut self, recorded: &Recorded, replayed: Option<&Replayed>);
}
