//! The normal form of a policy document, in which what is empty and what is missing look the same.

use serde_json::{Map, Value};

/// Whether the map at `path` only gathers others, so that it means nothing when it is empty.
pub fn is_section(path: &[&str]) -> bool {
    matches!(
        path,
        ["thresholds" | "people" | "agents" | "tools" | "connectors" | "lists"]
            | ["rules" | "routes" | "delegations" | "budgets" | "routines"]
            | ["agents", _, "tools"]
            | ["connectors", _, "actions"]
    )
}

/// Drops empty sections, and keys with no value where that can only mean "none" or "the default".
///
/// Any other null stays for [`Policy::compile`](super::Policy::compile) to refuse: without its `to:`,
/// an allow rule would cover everybody.
pub fn normalise(document: Value) -> Value {
    let mut document = if document.is_null() { Map::new().into() } else { document };
    tidy(&[], &mut document);
    document
}

fn tidy(path: &[&str], value: &mut Value) {
    let Value::Object(members) = value else { return };
    members.retain(|key, value| {
        let path = [path, &[key.as_str()]].concat();
        if matches!(path[..], [_] | ["people" | "agents" | "connectors" | "routines", _]) {
            tidy(&path, value);
        }
        match (&path[..], &*value) {
            (["timezone" | "expires" | "retention"], Value::Null)
            | (["people", _, "groups"] | ["agents", _, "folders"] | ["routines", _, "allow"], Value::Null) => false,
            (["lists", _], Value::Null) => {
                *value = Value::Array(Vec::new());
                true
            }
            (_, Value::Null) => !is_section(&path),
            (_, Value::Object(members)) => !(members.is_empty() && is_section(&path)),
            (_, Value::Array(items)) => !(items.is_empty() && is_section(&path)),
            _ => true,
        }
    });
}
