//! Parses YAML 1.2 or JSON into a value, and remembers the line of every key and item.
//!
//! Nothing loses its spelling: a number is what JSON would call one, so `+15550100` and `007` are text.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::{Problem, Step, quoted};
use crate::Limits;

const DEPTH_MAX: usize = 100;
/// A few bytes of text make a value that takes many times as much memory. Both grow with a raised limit.
const VALUES_MAX: usize = 1_000_000;
const COLLECTIONS_MAX: usize = 200_000;
/// YAML's own limit of 1,024 characters would refuse valid JSON.
const KEY_CHARS_MAX: usize = 64 << 10;
/// How much anchors and aliases may copy in all, by [`measure`].
const COPIED_BYTES_MAX: usize = 64 << 20;

#[derive(Debug)]
pub struct Source {
    pub value: Value,
    place: Place,
}

#[derive(Debug, Default)]
struct Place {
    line: usize,
    inside: BTreeMap<Step, Place>,
}

impl Source {
    /// An empty file is null.
    pub fn parse(text: &str) -> Result<Source, Problem> {
        Source::parse_within(text, Limits::default().policy_bytes)
    }

    pub fn parse_within(text: &str, bytes_max: usize) -> Result<Source, Problem> {
        if text.len() > bytes_max {
            return Err(format!("the file is larger than the limit of {bytes_max} bytes").into());
        }
        let scale = bytes_max.div_ceil(Limits::default().policy_bytes);
        let mut options = Options::default();
        options.simple_key_max_lookahead = KEY_CHARS_MAX;
        let events = Parser::new_from_str_with_options(text.trim_start_matches('\u{feff}'), options);
        let mut builder = Builder {
            events,
            anchors: HashMap::default(),
            values: 0,
            collections: 0,
            copied_bytes: 0,
            scale,
        };
        let mut source = Source { value: Value::Null, place: Place { line: 1, ..Place::default() } };
        loop {
            let (event, line) = builder.next()?;
            if matches!(event, Event::StreamEnd { .. }) {
                return Ok(source);
            }
            match builder.node(event, line, 0)? {
                (Value::Null, _) => {}
                (value, place) if source.value.is_null() => source = Source { value, place },
                _ => return Err(on(line, "a second document starts here; keep one in a file")),
            }
        }
    }

    /// The line of that key or item, else of its nearest ancestor.
    pub fn line(&self, at: &[Step]) -> Option<usize> {
        let mut place = &self.place;
        for step in at {
            let Some(inner) = place.inside.get(step) else { break };
            place = inner;
        }
        Some(place.line)
    }

    /// Fills in the problem's line.
    pub fn locate(&self, problem: Problem) -> Problem {
        Problem { line: problem.line.or_else(|| self.line(&problem.at)), ..problem }
    }
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
    values: usize,
    collections: usize,
    copied_bytes: usize,
    /// How many times the default size is allowed.
    scale: usize,
}

impl<'a> Builder<'a> {
    /// The next event that builds something or ends the text, and its line.
    fn next(&mut self) -> Result<(Event<'a>, usize), Problem> {
        loop {
            let next = self.events.next().ok_or("the file ends too early")?;
            let (event, span) = next.map_err(|error| syntax(&error))?;
            let ends = matches!(
                event,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. }
            );
            if ends || event.is_node() {
                let line = span.start.line();
                if let Some(tag) = event.tag().filter(|tag| tag.core_suffix().is_none()) {
                    let tag = quoted(&tag.original());
                    return Err(on(
                        line,
                        format!("YAML reads {tag} as a tag; put text that starts with `!` in quotes"),
                    ));
                }
                return Ok((event, line));
            }
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<(Value, Place), Problem> {
        if depth > DEPTH_MAX {
            return Err(too_deep(line));
        }
        self.values += 1;
        self.collections +=
            usize::from(matches!(event, Event::SequenceStart { .. } | Event::MappingStart { .. }));
        let [values_max, collections_max] =
            [VALUES_MAX, COLLECTIONS_MAX].map(|max| max.saturating_mul(self.scale));
        if self.values > values_max || self.collections > collections_max {
            return Err(on(
                line,
                format!("past the limit of {values_max} values or {collections_max} maps and lists"),
            ));
        }
        let mut place = Place { line, ..Place::default() };
        let (value, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (scalar(value, style, tag.as_deref()), anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => (self.list(&mut place, depth)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.map(&mut place, depth)?, anchor_id),
            Event::Alias { anchor_id, .. } => {
                let value =
                    self.anchors.get(&anchor_id).ok_or_else(|| on(line, "an alias cannot hold itself"))?;
                (copy(value, &mut self.copied_bytes, line, depth)?, 0)
            }
            _ => return Err(on(line, "expected a value")),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&value, &mut self.copied_bytes, line, depth)?);
        }
        Ok((value, place))
    }

    fn list(&mut self, place: &mut Place, depth: usize) -> Result<Value, Problem> {
        let mut items = Vec::new();
        loop {
            let (event, line) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                return Ok(Value::Array(items));
            }
            let (item, inner) =
                self.node(event, line, depth + 1).map_err(|problem| problem.under(items.len()))?;
            place.inside.insert(items.len().into(), inner);
            items.push(item);
        }
    }

    fn map(&mut self, place: &mut Place, depth: usize) -> Result<Value, Problem> {
        let (mut members, mut merged) = (Map::new(), Vec::new());
        loop {
            let (key, style, line) = match self.next()? {
                (Event::MappingEnd { .. }, _) => break,
                (Event::Scalar { value, style, .. }, line) => (value, style, line),
                (_, line) => return Err(on(line, "a key must be text; put it in quotes")),
            };
            let step = Step::from(&*key);
            if let Some(first) = place.inside.get(&step) {
                let message =
                    format!("the key {} is given twice, first on line {}", quoted(&key), first.line);
                return Err(on(line, message).under(step));
            }
            let (event, value_line) = self.next()?;
            let (value, inner) =
                self.node(event, value_line, depth + 1).map_err(|problem| problem.under(&*key))?;
            place.inside.insert(step, Place { line, ..inner });
            if key != "<<" || !matches!(style, ScalarStyle::Plain { .. }) {
                members.insert(key.into_owned(), value);
                continue;
            }
            for base in if let Value::Array(bases) = value { bases } else { vec![value] } {
                let Value::Object(base) = base else {
                    return Err(on(line, "`<<` takes a map, or a list of maps"));
                };
                merged.extend(base);
            }
        }
        for (key, value) in merged {
            members.entry(key).or_insert(value);
        }
        Ok(Value::Object(members))
    }
}

fn scalar(text: Cow<str>, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let is_text = match tag {
        Some(tag) => tag.core_suffix() == Some("str"),
        None => !matches!(style, ScalarStyle::Plain { .. }),
    };
    if is_text { None } else { typed(&text) }.unwrap_or_else(|| text.into())
}

/// What unquoted text stands for, unless it is just text.
pub(super) fn typed(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ if text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => {
            text.parse().ok().map(Value::Number)
        }
        _ => None,
    }
}

fn copy(value: &Value, copied_bytes: &mut usize, line: usize, depth: usize) -> Result<Value, Problem> {
    *copied_bytes += measure(value, depth).ok_or_else(|| too_deep(line))?;
    if *copied_bytes > COPIED_BYTES_MAX {
        return Err(on(
            line,
            format!("aliases expand to more than the limit of {} MiB", COPIED_BYTES_MAX >> 20),
        ));
    }
    Ok(value.clone())
}

/// About how many bytes a copy takes; `None` if it would reach too deep from `depth`.
fn measure(value: &Value, depth: usize) -> Option<usize> {
    const MAP_BYTES: usize = 640;
    let content = match value {
        _ if depth > DEPTH_MAX => return None,
        Value::Null | Value::Bool(_) => 0,
        Value::Number(number) => number.as_str().len(),
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| measure(item, depth + 1)).sum::<Option<_>>()?,
        Value::Object(members) => {
            let sizes = members.iter().map(|(key, item)| Some(key.len() + measure(item, depth + 1)?));
            MAP_BYTES + sizes.sum::<Option<usize>>()?
        }
    };
    Some(size_of::<Value>() + content)
}

fn on(line: usize, message: impl Into<String>) -> Problem {
    Problem { line: Some(line), ..Problem::new(message) }
}

fn too_deep(line: usize) -> Problem {
    on(line, format!("nested deeper than the limit of {DEPTH_MAX}"))
}

fn syntax(error: &ScanError) -> Problem {
    let hint = match error.kind() {
        ErrorKind::UnknownAnchor | ErrorKind::MissingAnchorOrAliasName => {
            "; put text that starts with `*` or `&` in quotes"
        }
        ErrorKind::InvalidTagTerminator => "; put text that starts with `!` in quotes",
        ErrorKind::MappingValueNotAllowed => {
            "; check the indentation, look for a no-break space after a `:`, and put text that holds `: ` in quotes"
        }
        _ => "",
    };
    on(error.marker().line(), format!("not valid YAML: {}{hint}", error.info()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_read_as_people_save_them() {
        let cases = [
            ("a: off\nno: on\nb: yes", r#"{"a":"off","b":"yes","no":"on"}"#),
            ("\u{feff}a: é\r\nb: |\r\n  x\r\n  y\r\n", r#"{"a":"é","b":"x\ny\n"}"#),
            (
                "[0.10, 9007199254740993, 123456789012345678901234567890, -1]",
                "[0.10,9007199254740993,123456789012345678901234567890,-1]",
            ),
            (
                "[+15550100, 007, 0x1F, 2030-01-07, 1 2, .inf]",
                r#"["+15550100","007","0x1F","2030-01-07","1 2",".inf"]"#,
            ),
            ("['1', !!str 2, !!int '3', ~, True]", r#"["1","2",3,null,true]"#),
            ("{\n\t\"a\":[1,\"\\ud83d\\ude00\\/\"],\n\t\"b\":\t{}\n}", r#"{"a":[1,"😀/"],"b":{}}"#),
            ("1: a\ntrue:\n", r#"{"1":"a","true":null}"#),
            ("a: &a {x: 1, y: 2}\nb: {y: 3, <<: [*a, {x: 9}]}", r#"{"a":{"x":1,"y":2},"b":{"x":1,"y":3}}"#),
            ("---\na: 1\n---\n", r#"{"a":1}"#),
            ("# nothing\n", "null"),
            ("", "null"),
        ];
        for (text, json) in cases {
            assert_eq!(Source::parse(text).unwrap().value.to_string(), json, "{text:?}");
        }
    }

    #[test]
    fn a_fault_names_its_line_and_cause() {
        let level = |n: usize| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n}, ").repeat(10));
        let wide = format!("a0: &a0 x\n{}", (0..12).map(level).collect::<String>());
        let deep = format!("a: &a {0}{1}\nb: {0}*a{1}", "[".repeat(60), "]".repeat(60));
        let cases = [
            ("r:\n  a: 1\n  'a': 2", "line 3: r: the key `a` is given twice, first on line 2"),
            ("a: 1\nto: *@x.example", "starts with `*` or `&` in quotes"),
            ("a: 1\nwhen: !has(args.a)", "line 2: "),
            ("when: ! args.a", "starts with `!` in quotes"),
            ("a: 1\n---\nb: 2", "line 3: a second document"),
            ("a:\n\tb: 1", "line 2: not valid YAML"),
            ("a: [1", "not valid YAML"),
            ("{\"a\": \"\x7f\"}", "unexpected character"),
            ("[a]: 1", "a key must be text"),
            ("<<: 1", "takes a map"),
            ("a: &a [*a]", "cannot hold itself"),
            (&wide, "aliases expand"),
            (&deep, "nested deeper"),
            (&"- {}\n".repeat(COLLECTIONS_MAX), "maps and lists"),
            (&"[".repeat(100_000), "line 1: "),
            (&"- ".repeat(100_000), "line 1: "),
            (&" ".repeat(Limits::default().policy_bytes + 1), "larger than the limit"),
        ];
        for (text, cause) in cases {
            let problem = Source::parse(text).unwrap_err().to_string();
            assert!(problem.contains(cause), "{cause}: {problem}");
        }
    }

    #[test]
    fn a_place_has_its_own_line_or_its_ancestors() {
        let source =
            Source::parse("# c\r\na:\r\n  b:\r\n    - x\r\n    - {k: 1,\r\n       l: 2}\r\n").unwrap();
        let path = ["a".into(), "b".into(), 1.into(), "l".into(), "missing".into()];
        let lines: Vec<_> = (1..=path.len()).filter_map(|end| source.line(&path[..end])).collect();
        assert_eq!(lines, [2, 3, 5, 6, 6]);
    }
}
