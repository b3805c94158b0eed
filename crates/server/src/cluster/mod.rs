//! Which shards this node holds.

mod sole;

pub use sole::Sole;
