//! Reads a value into types that derive `Deserialize`, with problems in a user's words.
//!
//! One item stands for a list of one, and a number stands for the text that spells it. Use neither
//! `flatten` nor `untagged`: they lose the place of a problem and the digits of a number.

use std::fmt::Display;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Visitor};
use serde_json::Value;

use super::{Problem, quoted, unknown};

/// The problem has no line yet: [`Source::locate`](super::Source::locate) adds it.
pub fn read<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, Problem> {
    T::deserialize(Reader(value))
}

impl de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        Problem::new(message.to_string())
    }

    fn unknown_variant(word: &str, valid: &'static [&'static str]) -> Self {
        unknown("word", word, valid).into()
    }

    fn unknown_field(key: &str, valid: &'static [&'static str]) -> Self {
        unknown("key", key, valid).into()
    }

    fn missing_field(key: &'static str) -> Self {
        format!("`{key}` is missing").into()
    }
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a Value);

impl<'a> Reader<'a> {
    fn expected(self, wanted: &str) -> Problem {
        let found = match self.0 {
            Value::Null => "no value".to_owned(),
            Value::Array(items) if items == &[Value::Null] => "no value".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a map".to_owned(),
            Value::String(text) => format!("the text {}", quoted(text)),
            other => quoted(&other.to_string()),
        };
        format!("expected {wanted}, but found {found}").into()
    }

    fn text(self) -> Result<&'a str, Problem> {
        match self.0 {
            Value::String(text) => Ok(text),
            // An exponent is not kept as it was spelled, nor is `True`.
            Value::Number(number) if !number.as_str().contains(['e', 'E']) => Ok(number.as_str()),
            Value::Number(_) | Value::Bool(_) => Err(self.expected("text (put it in quotes)")),
            _ => Err(self.expected("text")),
        }
    }
}

/// Defines methods of `Deserializer` that do what `$target` does.
macro_rules! same_as {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
            self.$target(visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for Reader<'a> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.0 {
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
            scalar => scalar.deserialize_any(visitor).map_err(de::Error::custom),
        }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(self.0.as_bool().ok_or_else(|| self.expected("true or false"))?)
    }

    fn deserialize_u64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_u64(self.0.as_u64().ok_or_else(|| self.expected("a whole number, 0 or more"))?)
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_borrowed_str(self.text()?)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        let (items, listed) = match self.0 {
            Value::Array(items) => (items.as_slice(), true),
            Value::Null | Value::Object(_) => return Err(self.expected("a list")),
            one => (std::slice::from_ref(one), false),
        };
        visitor.visit_seq(Items { items: items.iter().enumerate(), listed })
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        let members = self.0.as_object().ok_or_else(|| self.expected("a map of `key: value`"))?;
        visitor.visit_map(Members { members: members.iter(), current: None })
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        words: &[&str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let word =
            self.0.as_str().ok_or_else(|| self.expected(&format!("one of `{}`", words.join("`, `"))))?;
        visitor.visit_enum(BorrowedStrDeserializer::new(word))
    }

    same_as!(deserialize_u64: deserialize_u8 deserialize_u16 deserialize_u32);
    same_as!(deserialize_str: deserialize_string deserialize_identifier);

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        i8 i16 i32 i64 i128 u128 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct ignored_any
    }
}

struct Items<'a> {
    items: std::iter::Enumerate<std::slice::Iter<'a, Value>>,
    listed: bool,
}

impl<'a> de::SeqAccess<'a> for Items<'a> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let Some((index, item)) = self.items.next() else { return Ok(None) };
        let placed = |problem: Problem| if self.listed { problem.under(index) } else { problem };
        seed.deserialize(Reader(item)).map(Some).map_err(placed)
    }
}

struct Members<'a> {
    members: serde_json::map::Iter<'a>,
    current: Option<(&'a String, &'a Value)>,
}

impl<'a> de::MapAccess<'a> for Members<'a> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        self.current = self.members.next();
        let Some((key, _)) = self.current else { return Ok(None) };
        let read = seed.deserialize(BorrowedStrDeserializer::<Problem>::new(key));
        read.map(Some).map_err(|problem| problem.under(key.as_str()))
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let (key, value) = self.current.ok_or("a value was read before its key")?;
        seed.deserialize(Reader(value)).map_err(|problem| problem.under(key.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::super::Source;
    use super::*;

    #[derive(Debug, Default, serde::Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Sample {
        names: Vec<String>,
        times: u32,
        args: Value,
    }

    fn sample(text: &str) -> Result<Sample, String> {
        let source = Source::parse(text).unwrap();
        read(&source.value).map_err(|problem| source.locate(problem).to_string())
    }

    #[test]
    fn spelling_and_digits_survive() {
        let read = sample("names: 2024.10\ntimes: 2\nargs: {a: [1.0, 0.10, 123456789012345678901234567890]}")
            .unwrap();
        assert_eq!((read.names, read.times), (vec!["2024.10".to_owned()], 2));
        assert_eq!(read.args.to_string(), r#"{"a":[1.0,0.10,123456789012345678901234567890]}"#);
    }

    #[test]
    fn a_misfit_is_placed_and_explained() {
        let cases = [
            ("times: 1\nnmaes: a", "line 2: unknown key `nmaes`; did you mean `names`?"),
            ("names:\n- a\n- {b: c}", "line 3: names[1]: expected text, but found a map"),
            ("names: 12E3", "line 1: names: expected text (put it in quotes), but found `12"),
            ("times: -1", "line 1: times: expected a whole number, 0 or more, but found `-1`"),
            ("[]", "line 1: expected a map of `key: value`, but found a list"),
        ];
        for (text, want) in cases {
            let problem = sample(text).unwrap_err();
            assert!(problem.starts_with(want), "{problem}");
        }
    }
}
