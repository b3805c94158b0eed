//! YAML and JSON files: text to a value, a value to types, a value to text, and what went wrong where.

mod problem;
mod read;
mod source;
mod write;

pub use problem::{Problem, Step, is_hidden, quoted, unknown};
pub use read::read;
pub use source::Source;
pub use write::to_yaml;
