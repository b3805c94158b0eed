//! One map of a scenario file, read key by key. Each problem has the key as its place.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::yaml::{Problem, read, unknown};

#[derive(Clone, Copy)]
pub struct Keys<'a>(pub &'a Map<String, Value>);

impl<'a> Keys<'a> {
    pub fn of(value: &'a Value) -> Result<Keys<'a>, Problem> {
        value.as_object().map(Keys).ok_or_else(|| "expected a map of `key: value`".into())
    }

    /// Refuses any key but these.
    pub fn only(self, valid: &[&str]) -> Result<Keys<'a>, Problem> {
        match self.other_than(valid) {
            Some(key) => Err(Problem::new(unknown("key", key, valid)).under(key)),
            None => Ok(self),
        }
    }

    pub fn other_than(self, valid: &[&str]) -> Option<&'a str> {
        self.0.keys().map(String::as_str).find(|key| !valid.contains(key))
    }

    /// A key with no value counts as missing.
    pub fn value(self, key: &str) -> Option<&'a Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    pub fn with<T>(
        self,
        key: &str,
        read: impl FnOnce(&'a Value) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        self.value(key).map(read).transpose().map_err(|problem| problem.under(key))
    }

    pub fn get<T: Deserialize<'a>>(self, key: &str) -> Result<Option<T>, Problem> {
        self.with(key, read)
    }

    pub fn or_default<T: Deserialize<'a> + Default>(self, key: &str) -> Result<T, Problem> {
        Ok(self.get(key)?.unwrap_or_default())
    }

    pub fn need<T: Deserialize<'a>>(self, key: &str) -> Result<T, Problem> {
        self.get(key)?.ok_or_else(|| format!("`{key}` is missing").into())
    }

    /// A list with something in it.
    pub fn list(self, key: &str) -> Result<&'a [Value], Problem> {
        let items = self.0.get(key).ok_or_else(|| format!("`{key}` is missing"))?.as_array();
        let items = items.map(Vec::as_slice).filter(|items| !items.is_empty());
        items.ok_or_else(|| Problem::new("expected a list of at least one").under(key))
    }
}
