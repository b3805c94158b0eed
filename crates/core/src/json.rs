//! Strict JSON for arguments: one object, no key twice, bounded depth, and every digit kept.

use std::fmt;

use rust_decimal::Decimal;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Number, Value};

/// Reads one JSON object. The error names the cause and its place, and quotes no value.
pub fn parse_object(text: &str, depth_max: usize) -> Result<Value, String> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let strict = Strict { depth: 0, depth_max, source: text };
    let value = strict.deserialize(&mut reader).and_then(|value| reader.end().map(|()| value));
    match value.map_err(|error| error.to_string())? {
        object @ Value::Object(_) => Ok(object),
        _ => Err("expected one JSON object, such as {}".to_owned()),
    }
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    depth: usize,
    depth_max: usize,
    source: &'a str,
}

impl Strict<'_> {
    fn nested<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == self.depth_max {
            return Err(E::custom(format_args!("nested deeper than the limit of {}", self.depth_max)));
        }
        Ok(Strict { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let (inner, mut array) = (self.nested()?, Vec::new());
        while let Some(item) = items.next_element_seed(inner)? {
            array.push(item);
        }
        Ok(Value::Array(array))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = members.next_key_seed(Key(self.source))? {
            let Some(key) = key else {
                let digits: String = members.next_value()?;
                return digits.parse().map(Value::Number).map_err(de::Error::custom);
            };
            let Entry::Vacant(slot) = object.entry(key) else {
                return Err(de::Error::custom("a key is given twice"));
            };
            slot.insert(members.next_value_seed(self.nested()?)?);
        }
        self.nested().map(|_| Value::Object(object))
    }
}

/// serde_json presents an exact number as a map with one private key. That key, unlike a
/// look-alike that the caller wrote, is borrowed from outside the source, and reads as `None`.
struct Key<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Option<String>;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        reader.deserialize_str(self)
    }
}

impl<'de> Visitor<'de> for Key<'_> {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_borrowed_str<E>(self, key: &'de str) -> Result<Self::Value, E> {
        Ok(self.0.as_bytes().as_ptr_range().contains(&key.as_ptr()).then(|| key.to_owned()))
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(Some(key.to_owned()))
    }
}

/// A number as `digits × 10^exponent` with no spare zero, so that equal numbers are spelled alike.
#[derive(Debug, PartialEq, Eq)]
pub struct Exact {
    pub negative: bool,
    /// Empty for zero.
    pub digits: String,
    pub exponent: i128,
}

impl Exact {
    /// `None` if the exponent does not fit 64 bits.
    pub fn of(number: &Number) -> Option<Exact> {
        let text = number.as_str();
        let unsigned = text.trim_start_matches('-');
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_end_matches('0');
        if significant.is_empty() {
            return Some(Exact { negative: false, digits: String::new(), exponent: 0 });
        }
        Some(Exact {
            negative: text.starts_with('-'),
            digits: significant.trim_start_matches('0').to_owned(),
            exponent: i128::from(exponent.parse::<i64>().ok()?) + whole.len() as i128
                - significant.len() as i128,
        })
    }
}

/// The number's exact value, unless it is negative or too long for a `Decimal`.
pub fn decimal(number: &Number) -> Option<Decimal> {
    crate::money::plain_decimal(number.as_str()).or_else(|| {
        let Exact { negative: false, digits, exponent } = Exact::of(number)? else { return None };
        let mantissa = if digits.is_empty() { 0 } else { digits.parse::<i128>().ok()? };
        let scaled = mantissa.checked_mul(10_i128.checked_pow(exponent.max(0).try_into().ok()?)?)?;
        Decimal::try_from_i128_with_scale(scaled, (-exponent).max(0).try_into().ok()?).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_well_formed_object_is_read() {
        let cases = [
            (r#"{"amount":900,"#, "EOF"),
            ("null", "one JSON object"),
            ("[]", "one JSON object"),
            ("1.5", "one JSON object"),
            ("", "EOF"),
            ("{} {}", "trailing"),
            (r#"{"a":1,"\u0061":2}"#, "twice"),
            (r#"{"a":[{"b":1,"b":1}]}"#, "twice"),
            (r#"{"a":{"b":{"c":{}}}}"#, "limit of 3"),
        ];
        for (text, cause) in cases {
            let error = parse_object(text, 3).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn digits_and_look_alike_keys_are_kept() {
        let text = r#"{"a":[9007199254740993,2500,0.10,123456789012345678901234567890],"b":{"$serde_json::private::Number":"5"}}"#;
        let value = parse_object(text, 2).unwrap();
        assert!(value["b"].is_object());
        assert_eq!(value.to_string(), text);
    }

    #[test]
    fn numbers_become_exact_decimals_or_nothing() {
        let cases = [
            ("1e2", Some("100")),
            ("12.5E-1", Some("1.25")),
            ("-0.0", Some("0")),
            ("-1", None),
            ("1e99", None),
        ];
        for (text, want) in cases {
            assert_eq!(decimal(&text.parse().unwrap()).map(|d| d.to_string()).as_deref(), want, "{text}");
        }
    }
}
