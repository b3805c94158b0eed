//! Hides credentials in a call's arguments and in any text.
//!
//! A mask never hides a recipient, amount, path or program, nor what a shell line does. Where a
//! password and a command cannot be told apart, the text stays visible. Masking twice changes
//! nothing more, and the time taken is linear.

mod names;
mod quoting;
mod shapes;
#[cfg(test)]
mod tests;
mod text;
mod values;

use std::borrow::Cow;
use std::ptr;

use serde_json::{Map, Value};
use serde_json_path::JsonPath;

/// True for a text that is, or is a piece of, a recipient, amount, path or program of the call.
/// It is asked only about a would-be mask.
pub type Keep<'a> = &'a dyn Fn(&str) -> bool;

/// What stands in the place of a credential.
pub const MASK: &str = "[masked]";

pub fn holds_mask(text: &str) -> bool {
    text.contains(MASK)
}

/// The text with its credentials masked; borrowed if it has none.
pub fn mask_text<'t>(text: &'t str, keep: Keep) -> Cow<'t, str> {
    text::mask(text, 0, keep).map_or(Cow::Borrowed(text), Cow::Owned)
}

/// The arguments with the `redact` paths and all credentials masked, or `None` if nothing is.
pub fn mask_args(args: &Value, redact: &[JsonPath], keep: Keep) -> Option<Value> {
    let mut redacted: Vec<_> = redact.iter().flat_map(|path| path.query(args)).map(ptr::from_ref).collect();
    redacted.sort_unstable();
    let walk = Walk { redacted, keep };
    match args {
        // The arguments stay an object even under the path `$`.
        Value::Object(members) => walk.object(members, walk.is_redacted(args)),
        _ => walk.value(args, false),
    }
}

/// Each method answers `None` for a value that stays as it is.
struct Walk<'a> {
    redacted: Vec<*const Value>,
    keep: Keep<'a>,
}

impl Walk<'_> {
    fn is_redacted(&self, value: &Value) -> bool {
        self.redacted.binary_search(&ptr::from_ref(value)).is_ok()
    }

    /// A secret value becomes one mask, unless it holds something to keep: then the rest of it does.
    fn value(&self, value: &Value, secret: bool) -> Option<Value> {
        let secret = secret || self.is_redacted(value);
        match value {
            Value::String(text) if text == MASK => None,
            _ if secret && !self.holds_kept(value) => Some(MASK.into()),
            Value::String(text) => text::mask(text, 0, self.keep).map(Value::String),
            Value::Array(items) => self.array(items, secret),
            Value::Object(members) => self.object(members, secret),
            _ => None,
        }
    }

    fn holds_kept(&self, value: &Value) -> bool {
        let kept = |text: &str| !text.is_empty() && (self.keep)(text);
        match value {
            Value::String(text) => kept(text),
            Value::Number(number) => kept(number.as_str()),
            Value::Array(items) => items.iter().any(|item| self.holds_kept(item)),
            Value::Object(members) => members.values().any(|member| self.holds_kept(member)),
            Value::Null | Value::Bool(_) => false,
        }
    }

    fn array(&self, items: &[Value], secret: bool) -> Option<Value> {
        let mut masked: Option<Vec<Value>> = None;
        for (index, item) in items.iter().enumerate() {
            let secret = secret || index == 1 && items.len() == 2 && is_header(&items[0]);
            let word = if secret || self.is_redacted(item) { None } else { self.word(items, index) };
            if let Some(new) = word.or_else(|| self.value(item, secret)) {
                masked.get_or_insert_with(|| items.to_vec())[index] = new;
            }
        }
        masked.map(Value::Array)
    }

    /// Reads an item as a word of a command, as in `["mysql", "--password", "X"]`.
    fn word(&self, items: &[Value], index: usize) -> Option<Value> {
        const CONTEXT_BYTES_MAX: usize = 64;
        let short = |index: usize| items[index].as_str().filter(|word| word.len() <= CONTEXT_BYTES_MAX);
        let (word, before) = (items[index].as_str()?, short(index.checked_sub(1)?).unwrap_or_default());
        let (flag, program) =
            (if before.starts_with('-') { before } else { "" }, short(0).unwrap_or_default());
        if flag.is_empty() && !word.starts_with('-') || !text::has_clue(flag) && !text::has_clue(program) {
            return None;
        }
        let line = format!("{program} {flag} {word}");
        let start = line.len() - word.len();
        text::mask(&line, start, self.keep).map(|line| line[start..].into())
    }

    fn object(&self, members: &Map<String, Value>, secret: bool) -> Option<Value> {
        let pair =
            || members.iter().any(|(key, name)| name.as_str().is_some_and(|name| names::labels(key, name)));
        let mut masked: Option<Map<String, Value>> = None;
        let mut copy = 1_u64;
        for (key, member) in members {
            let clue = text::has_clue(key);
            let named = clue && names::is_secret(key) || key.eq_ignore_ascii_case("value") && pair();
            let new = self.value(member, secret || named && !is_harmless(key, member));
            let new_key = if clue { text::mask(key, 0, self.keep) } else { None };
            if new.is_none() && new_key.is_none() {
                continue;
            }
            let masked = masked.get_or_insert_with(|| members.clone());
            let old = masked.remove(key);
            let stem = new_key.unwrap_or_else(|| key.clone());
            // Two masked keys must not become one member.
            let mut key = stem.clone();
            while masked.contains_key(&key) {
                copy += 1;
                key = format!("{stem} ({copy})");
            }
            masked.insert(key, new.or(old).unwrap_or_default());
        }
        masked.map(Value::Object)
    }
}

/// The first half of a pair such as `["X-Api-Key", "X"]`, and not of a command such as `["token", "revoke"]`.
fn is_header(name: &Value) -> bool {
    name.as_str()
        .is_some_and(|name| name.starts_with(|c: char| c.is_ascii_uppercase()) && names::is_secret(name))
}

/// A value that is no credential whatever its key says: a switch, nothing, or a working directory.
fn is_harmless(key: &str, value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) => true,
        Value::Number(_) => false,
        Value::String(text) => {
            names::is_blank(text) || key.eq_ignore_ascii_case("pwd") && text.starts_with('/')
        }
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}
