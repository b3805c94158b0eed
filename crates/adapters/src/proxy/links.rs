//! Finds where a path leads on this machine.

use std::path::Path;

use crate::files::{folded, real};

/// The names, and after them the real path of each absolute one that passes through a link.
pub fn with_real_paths(mut names: Vec<String>) -> Vec<String> {
    let absolute = names.iter().map(Path::new).filter(|name| name.is_absolute());
    let reals: Vec<_> =
        absolute.filter_map(|name| Some(real(name)).filter(|real| *real != folded(name))).collect();
    names.extend(reals.iter().map(|real| real.to_string_lossy().into_owned()));
    names
}
