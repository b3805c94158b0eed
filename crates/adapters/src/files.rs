//! What hooks, checkpoints and settings all do with a disk.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

/// More than any system follows, so that a path which is left with a link in it cannot be opened.
const LINKS_MAX: usize = 256;

/// The file that opening an absolute `path` would reach, whether or not it exists.
pub fn real(path: &Path) -> PathBuf {
    let (mut found, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
    'path: loop {
        let mut names = rest.components();
        while let Some(name) = names.next() {
            step(&mut found, name);
            if links < LINKS_MAX
                && !differs_by_process(&found)
                && let Ok(target) = fs::read_link(&found)
            {
                found.pop();
                (rest, links) = (target.join(names.as_path()), links + 1);
                continue 'path;
            }
        }
        return found;
    }
}

/// As [`real`], but a link at the end stands for itself, as it does when it is removed.
pub fn real_entry(path: &Path) -> PathBuf {
    let goes_on = path.to_str().is_some_and(|text| text.ends_with('/') || text.ends_with("/."));
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) if !goes_on => real(folder).join(name),
        _ => real(path),
    }
}

/// The path with `..` folded as text.
pub fn folded(path: &Path) -> PathBuf {
    let mut folded = PathBuf::new();
    path.components().for_each(|name| step(&mut folded, name));
    folded
}

fn step(path: &mut PathBuf, name: Component) {
    match name {
        Component::CurDir => {}
        Component::ParentDir => _ = path.pop(),
        name => path.push(name),
    }
}

/// Such as `/dev/stdout`, which says nothing of where the tool's own leads.
fn differs_by_process(path: &Path) -> bool {
    path.starts_with("/proc") || path.parent() == Some(Path::new("/dev")) && !path.ends_with("shm")
}

/// Makes a folder and its parents for their owner alone.
pub fn private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Replaces a file all at once. With no `permissions` it is its owner's alone.
pub fn replace(path: &Path, content: &[u8], permissions: Option<Permissions>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    if let Some(permissions) = permissions {
        file.as_file().set_permissions(permissions)?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Takes a file that is not there for nothing.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// 128 bits of a hash, which can be part of a file's name.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}
