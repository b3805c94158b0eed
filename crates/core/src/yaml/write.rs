//! Writes a value as YAML that reads back as the same value, digits included.

use serde_json::Value;

use super::is_hidden;
use super::source::typed;

/// YAML wants a `?` before a key longer than about a thousand characters.
const PLAIN_KEY_BYTES_MAX: usize = 512;
const LINE_BYTES_MAX: usize = 100;

pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    match inline(value) {
        Some(line) => out.push_str(&line),
        None => block(value, 0, &mut out),
    }
    out + "\n"
}

/// Writes a map or a list from where `out` ends, and indents its further lines.
fn block(value: &Value, indent: usize, out: &mut String) {
    let line_at = |indent| format!("\n{}", " ".repeat(indent));
    let keyed = value.as_object().into_iter().flatten().map(|(key, item)| (Some(text(key)), item));
    let listed = value.as_array().into_iter().flatten().map(|item| (None, item));
    for (index, (key, item)) in keyed.chain(listed).enumerate() {
        if index > 0 {
            out.push_str(&line_at(indent));
        }
        out.push_str(&match &key {
            Some(key) if key.len() > PLAIN_KEY_BYTES_MAX => format!("? {key}{}:", line_at(indent)),
            Some(key) => format!("{key}:"),
            None => "-".to_owned(),
        });
        if let Some(line) = inline(item) {
            out.extend([" ", &line]);
        } else {
            out.push_str(&if key.is_some() { line_at(indent + 2) } else { " ".to_owned() });
            block(item, indent + 2, out);
        }
    }
}

/// The value on one line, if it is a scalar, empty, or a short list of scalars.
fn inline(value: &Value) -> Option<String> {
    match value {
        Value::Object(members) => members.is_empty().then(|| "{}".to_owned()),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(scalar).collect::<Option<_>>()?;
            Some(format!("[{}]", items.join(", "))).filter(|line| line.len() <= LINE_BYTES_MAX)
        }
        _ => scalar(value),
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Array(_) | Value::Object(_) => None,
        Value::String(string) => Some(text(string)),
        _ => Some(value.to_string()),
    }
}

fn text(text: &str) -> String {
    if needs_no_quotes(text) {
        return text.to_owned();
    }
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\t' => out.extend(c.escape_default()),
            _ if is_hidden(c) => out.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => out.push(c),
        }
    }
    out + "\""
}

/// Also quotes what only other YAML readers would take for a number, a date or a truth value.
fn needs_no_quotes(text: &str) -> bool {
    let starts_well = match text.chars().next() {
        Some('0'..='9') => {
            text.ends_with(char::is_alphabetic) && !text.starts_with("0x") && !text.contains(':')
        }
        first => first.is_some_and(|c| c.is_alphabetic() || "/$".contains(c)),
    };
    starts_well
        && text.chars().all(|c| c.is_alphanumeric() || " _-./@$+*:<>=()".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && typed(text).is_none()
        && !["y", "n", "yes", "no", "on", "off"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use serde_json::json;

    use super::super::Source;
    use super::*;

    #[test]
    fn the_layout_is_what_a_person_would_write() {
        let value =
            json!({"a": {"to": ["*@x.example", "b@x.example"], "up_to": "5 USD"}, "l": [{"k": 1, "m": {}}]});
        assert_eq!(
            to_yaml(&value),
            "a:\n  to: [\"*@x.example\", b@x.example]\n  up_to: 5 USD\nl:\n  - k: 1\n    m: {}\n"
        );
    }

    fn random_text(rng: &mut StdRng) -> String {
        let pieces: Vec<_> = "a|é|😀|1|e|0x| |:|#|-|*|<<|,|[|}|'|\"|\\|\n|\r|\t|\0|\x7f|\u{85}|\u{a0}|\u{2028}|\u{feff}|null|true|~|.|---|$|>"
            .split('|')
            .collect();
        let text: String = (0..rng.random_range(0..4)).map(|_| *pieces.choose(rng).unwrap()).collect();
        text.repeat(if rng.random_ratio(1, 50) { 1100 } else { 1 })
    }

    fn random_value(rng: &mut StdRng, depth: u32) -> Value {
        let length = rng.random_range(0..4);
        match rng.random_range(0..if depth == 0 { 3 } else { 7 }) {
            0 => {
                let others = ["null", "true", "0.10", "-1E400", "123456789012345678901234567890"];
                others.choose(rng).unwrap().parse().unwrap()
            }
            1 | 2 => random_text(rng).into(),
            3 | 4 => (0..length).map(|_| random_value(rng, depth - 1)).collect(),
            _ => (0..length).map(|_| (random_text(rng), random_value(rng, depth - 1))).collect(),
        }
    }

    #[test]
    fn any_value_reads_back_from_yaml_and_from_json() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let value = random_value(&mut rng, 3);
            // The parser refuses a raw DEL, which JSON leaves unescaped.
            let [compact, pretty] =
                [value.to_string(), format!("{value:#}")].map(|json| json.replace('\x7f', "\\u007f"));
            for text in [to_yaml(&value), compact, pretty] {
                assert_eq!(Source::parse(&text).map(|source| source.value).as_ref(), Ok(&value), "{text:?}");
            }
        }
    }
}
