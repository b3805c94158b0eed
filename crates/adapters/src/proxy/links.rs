//! Finds where a path leads on this machine.

use std::path::{Component, Path, PathBuf};

/// As many links as Linux follows.
const LINKS_MAX: usize = 40;

/// The names, and after them the real path of each absolute one that passes through a link.
pub fn with_real_paths(mut names: Vec<String>) -> Vec<String> {
    let reals: Vec<_> = names.iter().filter_map(|name| real(Path::new(name))).collect();
    names.extend(reals.iter().map(|real| real.to_string_lossy().into_owned()));
    names
}

/// The path need not exist, and neither need a link's target.
fn real(name: &Path) -> Option<PathBuf> {
    let (mut found, mut links) = (PathBuf::new(), 0);
    if name.is_absolute() {
        follow(&mut found, name, &mut links);
    }
    (links > 0).then_some(found)
}

fn follow(found: &mut PathBuf, rest: &Path, links: &mut usize) {
    for component in rest.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = found.pop(),
            other => found.push(other),
        }
        if let Some(target) = found.read_link().ok().filter(|_| *links < LINKS_MAX) {
            *links += 1;
            found.pop();
            follow(found, &target, links);
        }
    }
}
