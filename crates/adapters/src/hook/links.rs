//! Looks a call's paths up on this machine, so that the server can judge what they really are.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use sayso_core::path::{Place, expansion_test};
use sayso_core::{Limits, shell};

use super::{Host, Machine};
use crate::files::{folded, real, real_entry};

/// How many names the globs of one call may be tried on.
const ENTRIES_MAX: usize = 1_000_000;

/// The argument `links`: names, each with the real paths behind it.
pub type Links = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
pub struct Disk {
    /// What guards the agent, wherever it really is, with the secret path that it stands for.
    guards: Vec<(PathBuf, String)>,
    links: Links,
    entries: usize,
}

impl Disk {
    pub fn new(machine: &Machine, host: Host, cwd: &Path) -> Disk {
        let (folder, file) = (host.folder(&machine.home), host.file_name());
        let mut guards = vec![
            (real(&machine.sayso_home), ".sayso".to_owned()),
            (real(&folder), format!(".{host}")),
            (real(&folder.join(file)), format!(".{host}/{file}")),
        ];
        guards.extend(std::env::current_exe().map(|program| (program, format!(".{host}/hooks/sayso"))));
        // A folder that the agent works in is not secret as a whole.
        guards.retain(|(path, usual)| !path.ends_with(usual) && !cwd.starts_with(path));
        Disk { guards, links: Links::new(), entries: 0 }
    }

    /// The links that were met since the last time.
    pub fn take_links(&mut self) -> Links {
        std::mem::take(&mut self.links)
    }

    /// The real paths of a file tool's absolute `path`: two if it matters when `..` is folded.
    pub fn file(&mut self, path: &Path, is_deleted: bool) -> Result<BTreeSet<PathBuf>> {
        let (find, name) = (if is_deleted { real_entry } else { real }, folded(path));
        let found = BTreeSet::from([find(path), find(&name)]);
        found.iter().try_for_each(|found| self.note(&name, found))?;
        Ok(found)
    }

    /// Meets the links in every path of a shell line.
    pub fn line(&mut self, line: &str, cwd: &str, home: &str) -> Result<()> {
        let (place, parts_max) = (Place::new(Some(cwd), Some(home)), Limits::default().parts);
        let paths = shell::spelled_paths(line, &place, parts_max)
            .map_err(|_| anyhow!("the line has more than {parts_max} commands and paths"))?;
        for spelled in paths {
            let (path, find) = (Path::new(&spelled.path), if spelled.is_deleted { real_entry } else { real });
            let name = folded(path);
            self.note(&name, &find(path))?;
            for expanded in self.expansions(&spelled.path)? {
                let found = find(&expanded);
                if found != folded(&expanded) || self.usual_names(&found).next().is_some() {
                    self.note(&name, &found)?;
                }
            }
        }
        Ok(())
    }

    /// What the wildcards in `glob` stand for, up to a `**`: what walks a tree does not follow links.
    fn expansions(&mut self, glob: &str) -> Result<Vec<PathBuf>> {
        if expansion_test(glob).is_none() {
            return Ok(Vec::new());
        }
        let mut found = vec![PathBuf::from("/")];
        for name in glob.split('/').take_while(|name| *name != "**") {
            let Some(expands_to) = expansion_test(name) else {
                found.iter_mut().for_each(|path| path.push(name));
                continue;
            };
            for folder in std::mem::take(&mut found) {
                for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                    self.entries += 1;
                    ensure!(self.entries <= ENTRIES_MAX, "the line's globs reach over {ENTRIES_MAX} files");
                    found.extend(expands_to(&entry.file_name().to_string_lossy()).then(|| entry.path()));
                }
            }
        }
        Ok(found)
    }

    fn note(&mut self, name: &Path, found: &Path) -> Result<()> {
        let mut names: Vec<String> = self.usual_names(found).collect();
        if name != found {
            names.push(text(name)?);
        }
        for name in names {
            self.links.entry(name).or_default().insert(text(found)?);
        }
        Ok(())
    }

    fn usual_names(&self, found: &Path) -> impl Iterator<Item = String> {
        self.guards.iter().filter_map(move |(guard, usual)| {
            let rest = found.strip_prefix(guard).ok()?;
            Some(format!("~/{usual}/{}", rest.display()).trim_end_matches('/').to_owned())
        })
    }
}

pub fn text(path: &Path) -> Result<String> {
    path.to_str().map(Into::into).with_context(|| format!("the name of {} is not UTF-8", path.display()))
}
