//! The policy: its file format, compiling it, changing it, and who may change what.

mod authority;
mod change;
mod compile;
mod connectors;
mod format;
mod model;
mod names;
mod normal;
mod sign_in;
mod tale;
mod values;

pub use authority::{may_apply, newly_unlimited};
pub use change::{Difference, differences, file_patch, patch_between, patched, reapply};
pub use connectors::is_built_in;
pub use format::json_schema;
pub use model::*;
pub use normal::normalise;
pub use sign_in::SignIn;
pub use tale::from_tale;
pub use values::{parse_duration, written_duration};

#[cfg(test)]
mod tests;
