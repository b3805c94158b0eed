//! A JSON object whose members keep their order and their exact text, so that changing one loses nothing.

use std::fmt;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

pub type Raw = Box<RawValue>;

/// For values whose keys are strings, which cannot fail.
pub fn raw(value: &(impl Serialize + ?Sized)) -> Raw {
    to_raw_value(value).unwrap_or_default()
}

/// What is left of a name for the most forgiving reader. Go's JSON reads `paramſ` as `params`.
pub fn folded(name: &str) -> String {
    let letters = name.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    letters.take_while(|letter| *letter != '\0').filter(|letter| letter.is_alphanumeric()).collect()
}

#[derive(Clone, Debug, Default)]
pub struct Object(Vec<(String, Raw)>);

impl Object {
    pub fn parse(text: &str) -> serde_json::Result<Object> {
        serde_json::from_str(text)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    /// A null is nothing. Of a key that is given twice, the last counts.
    pub fn get(&self, key: &str) -> Option<&RawValue> {
        self.0
            .iter()
            .rfind(|(own, _)| own == key)
            .map(|(_, value)| &**value)
            .filter(|raw| raw.get() != "null")
    }

    /// `None` if the member is missing or of another type.
    pub fn read<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.get(key)?.get()).ok()
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.read(key)
    }

    /// Empty if the member is not an object.
    pub fn object(&self, key: &str) -> Object {
        self.read(key).unwrap_or_default()
    }

    pub fn with(mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Object {
        match self.0.iter_mut().rfind(|(own, _)| own == key) {
            Some((_, own)) => *own = raw(value),
            None => self.0.push((key.into(), raw(value))),
        }
        self
    }

    pub fn without(mut self, key: &str) -> Object {
        self.0.retain(|(own, _)| own != key);
        self
    }

    /// Refuses an object in which two readers could find different values for one of these keys.
    pub fn require_plain(&self, keys: &[&str]) -> Result<(), String> {
        let (folded_keys, mut seen): (Vec<_>, _) = (keys.iter().map(|key| folded(key)).collect(), Vec::new());
        for own in self.keys() {
            if seen.contains(&own) {
                return Err(format!("`{own}` is given twice"));
            } else if keys.contains(&own) {
                seen.push(own);
                continue;
            }
            let own_folded = folded(own);
            if let Some((key, _)) = keys.iter().zip(&folded_keys).find(|(_, key)| **key == own_folded) {
                return Err(format!("`{own}` could be read as `{key}`; spell it that way"));
            }
        }
        Ok(())
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(raw(self).get())
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        writer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Object, D::Error> {
        reader.deserialize_map(Object::default())
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Object;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Object, A::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_leaves_the_other_members_as_they_were_written() {
        let object = Object::parse(r#"{"z":9007199254740993,"id":1,"a":[2500.00, 1E400,"\ud800"]}"#).unwrap();
        let changed = object.with("id", "x").to_string();
        assert_eq!(changed, r#"{"z":9007199254740993,"id":"x","a":[2500.00, 1E400,"\ud800"]}"#);
    }
}
