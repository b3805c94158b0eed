//! A host's settings file, changed in place: its comments, order, indentation and line ends stay.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstObject, CstRootNode};
use serde_json::Value;

use crate::files::{if_present, real, replace};

const BOM: &str = "\u{feff}";

pub struct Settings {
    pub path: PathBuf,
    /// Empty if there is no such file.
    before: String,
    root: CstRootNode,
}

impl Settings {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        ensure!(!path.exists() || path.is_file(), "{name} is not a file");
        let bytes = if_present(fs::read(path)).with_context(|| format!("cannot read {name}"))?;
        let before = String::from_utf8(bytes.unwrap_or_default())
            .map_err(|_| anyhow!("{name} is not UTF-8 text; save it as UTF-8"))?;
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let root = CstRootNode::parse(before.trim_prefix(BOM), &options)
            .map_err(|error| anyhow!("{name} is not valid JSON: {error}; mend it first"))?;
        ensure!(
            root.value().is_none() || root.object_value().is_some(),
            "{name} does not hold a JSON object"
        );
        Ok(Self { path: path.into(), before, root })
    }

    pub fn value(&self) -> Value {
        self.root.to_serde_value().unwrap_or_default()
    }

    /// Whether it is JSON with none of the liberties that editors allow.
    pub fn is_plain_json(&self) -> bool {
        serde_json::from_str::<Value>(&self.root.to_string()).is_ok()
    }

    pub(super) fn top(&self) -> Option<CstObject> {
        self.root.object_value()
    }

    /// The object under `name` at the top, made if there is none.
    pub(super) fn section(&self, name: &str) -> Result<CstObject> {
        let section = self.root.object_value_or_set().object_value_or_create(name);
        section
            .with_context(|| format!("`{name}` in {} is not an object; mend it first", self.path.display()))
    }

    /// Writes it through any link, with the permissions that it had.
    pub fn save(&self) -> Result<()> {
        let text = format!("{}{}", if self.before.starts_with(BOM) { BOM } else { "" }, self.root);
        if text == self.before {
            return Ok(());
        }
        let path = real(&self.path);
        let permissions = fs::metadata(&path).ok().map(|metadata| metadata.permissions());
        replace(&path, text.as_bytes(), permissions)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
