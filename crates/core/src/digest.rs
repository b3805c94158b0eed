//! Keyed hashes of unmasked values. They are stored, so their encoding never changes.

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Sha256;

use crate::json::Exact;

/// The first half of an HMAC-SHA-256.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "serde_bytes")] pub [u8; 16]);

/// A tenant's hashing key.
#[derive(Clone)]
pub struct HashKey(Hmac<Sha256>);

impl HashKey {
    pub fn new(secret: &[u8; 32]) -> HashKey {
        let mut block = [0; 64];
        block[..32].copy_from_slice(secret);
        HashKey(Hmac::new(&block.into()))
    }

    /// Starts a digest. `purpose` keeps digests of different things apart.
    pub fn hash(&self, purpose: &str) -> Hasher {
        Hasher(self.0.clone()).text(purpose)
    }
}

/// Every field carries its length or its tag, so no two sequences of fields encode alike.
pub struct Hasher(Hmac<Sha256>);

impl Hasher {
    pub fn text(mut self, text: &str) -> Hasher {
        self.sized(b's', text.as_bytes());
        self
    }

    pub fn optional(mut self, text: Option<&str>) -> Hasher {
        match text {
            Some(text) => self.sized(b's', text.as_bytes()),
            None => self.0.update(b"0"),
        }
        self
    }

    pub fn flag(mut self, flag: bool) -> Hasher {
        self.value(&Value::Bool(flag));
        self
    }

    pub fn digest(mut self, digest: Digest) -> Hasher {
        self.sized(b'd', &digest.0);
        self
    }

    /// Key order makes no difference, and numbers count by their exact value.
    pub fn json(mut self, value: &Value) -> Hasher {
        self.value(value);
        self
    }

    pub fn finish(self) -> Digest {
        let mut digest = Digest::default();
        digest.0.copy_from_slice(&self.0.finalize().into_bytes()[..16]);
        digest
    }

    fn sized(&mut self, tag: u8, bytes: &[u8]) {
        let [a, b, c, d] = (bytes.len() as u32).to_be_bytes();
        self.0.update(&[tag, a, b, c, d]);
        self.0.update(bytes);
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.0.update(b"0"),
            Value::Bool(flag) => self.0.update(if *flag { b"t" } else { b"f" }),
            Value::String(text) => self.sized(b's', text.as_bytes()),
            Value::Number(number) => match Exact::of(number) {
                Some(Exact { negative, digits, exponent }) => {
                    self.sized(if negative { b'-' } else { b'+' }, digits.as_bytes());
                    self.0.update(&exponent.to_be_bytes());
                }
                None => self.sized(b'n', number.as_str().as_bytes()),
            },
            Value::Array(items) => {
                self.0.update(b"[");
                items.iter().for_each(|item| self.value(item));
                self.0.update(b"]");
            }
            Value::Object(members) => {
                // Sorted here, since a serde_json feature elsewhere in a build can change a map's order.
                let mut members: Vec<_> = members.iter().collect();
                members.sort_unstable_by_key(|(key, _)| *key);
                self.0.update(b"{");
                for (key, member) in members {
                    self.sized(b's', key.as_bytes());
                    self.value(member);
                }
                self.0.update(b"}");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(text: &str) -> Digest {
        HashKey::new(&[7; 32]).hash("test").json(&crate::json::parse_object(text, 8).unwrap()).finish()
    }

    #[test]
    fn only_the_same_value_has_the_same_digest() {
        let cases = [
            (r#"{"a":1,"b":2}"#, r#"{"b":2.0,"a":0.1e1}"#, true),
            (r#"{"a":0}"#, r#"{"a":-0.00}"#, true),
            (r#"{"a":1200}"#, r#"{"a":12E2}"#, true),
            (r#"{"a":9007199254740993}"#, r#"{"a":9007199254740992}"#, false),
            (r#"{"a":1}"#, r#"{"a":"1"}"#, false),
            (r#"{"a":[["b"],"c"]}"#, r#"{"a":[["b","c"]]}"#, false),
            (r#"{"a":null}"#, "{}", false),
        ];
        for (left, right, same) in cases {
            assert_eq!(digest(left) == digest(right), same, "{left} {right}");
        }
    }

    #[test]
    fn the_encoding_never_changes() {
        assert_eq!(
            hex::encode(digest(r#"{"a":[null,true,-1.50,"é"]}"#).0),
            "4c1fce37573835ce98cd6f106725f98d"
        );
    }
}
