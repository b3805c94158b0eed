//! Writes texts, values and times. Whatever an agent wrote stays text, and nothing in it is invisible.

use jiff::Timestamp;
use maud::{Html, html};
use sayso_client::proto;
use sayso_client::text::{is_invisible, visible};
use serde_json::Value;

/// On one line.
pub fn text(text: &str) -> Html {
    marked(text, is_invisible)
}

/// With its line breaks and tabs, for an element that keeps them.
pub fn lines(text: &str) -> Html {
    marked(text, |character| !matches!(character, '\n' | '\t') && is_invisible(character))
}

fn marked(mut rest: &str, is_marked: fn(char) -> bool) -> Html {
    html! {
        @while !rest.is_empty() {
            @let (plain, others) = rest.split_at(rest.find(is_marked).unwrap_or(rest.len()));
            @let (hidden, after) = others.split_at(others.find(|next| !is_marked(next)).unwrap_or(others.len()));
            (plain)
            @if !hidden.is_empty() { mark title="Invisible characters" { (visible(hidden)) } }
            ({ rest = after; "" })
        }
    }
}

pub fn chips<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> Html {
    html! { @for item in items { span.chip { (text(item.as_ref())) } " " } }
}

/// A state, verdict or level, in its colour.
pub fn badge(word: &str) -> Html {
    let tone = match word {
        "allow" | "approved" | "claimed" | "succeeded" => "good",
        "ask" | "pending" | "revise" | "unknown" | "tainted" => "warn",
        "deny" | "denied" | "failed" | "frozen" | "disabled" | "unlimited" | "priority" => "bad",
        _ => "plain",
    };
    html! { @if !word.is_empty() { span class={ "badge " (tone) } { (text(word)) } } }
}

/// Any JSON value, with all its digits.
pub fn json(json: &str) -> Option<Value> {
    let mut wrapped = sayso_core::json::parse_object(&format!(r#"{{"value":{json}}}"#), usize::MAX).ok()?;
    wrapped.as_object_mut().filter(|members| members.len() == 1)?.remove("value")
}

/// A text as it is, a list with commas, nothing for a missing value, and anything else as JSON.
pub fn words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(list) => {
            let item =
                |item: &Value| if item.is_array() { format!("[{}]", words(item)) } else { words(item) };
            list.iter().map(item).collect::<Vec<_>>().join(", ")
        }
        Value::Object(members) => {
            members.iter().map(|(key, item)| format!("{key} {}", words(item))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

/// A policy writes a list of one without brackets.
pub fn items(value: &Value) -> Vec<String> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().filter(|item| !item.is_null()).map(words).collect()
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(name, entry)| (name.as_str(), entry))
}

/// `1 card`, `2 cards`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn instant(time: Option<proto::Timestamp>) -> Option<Timestamp> {
    time.and_then(|time| Timestamp::new(time.seconds, time.nanos).ok())
}

/// In UTC, until the script puts it in the reader's zone.
pub fn moment(time: Option<Timestamp>) -> Html {
    html! {
        @if let Some(time) = time {
            time datetime=(format!("{time:.0}")) { (time.strftime("%b %-d, %H:%M UTC")) }
        }
    }
}

/// The script counts it down.
pub fn time_left(end: Option<proto::Timestamp>) -> Html {
    html! {
        @if let Some(end) = instant(end) {
            @let seconds = end.duration_since(Timestamp::now()).as_secs().max(0);
            span.left.soon[seconds < 3600] data-left=(seconds) { (span(seconds)) " left" }
        }
    }
}

/// In its largest unit.
pub fn span(seconds: i64) -> String {
    match seconds {
        ..60 => format!("{seconds} s"),
        60..3600 => format!("{} min", seconds / 60),
        3600..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_hides_nothing() {
        let shown = |html: Html| html.into_string().replace(r#" title="Invisible characters""#, "");
        assert_eq!(
            shown(text("<b>\u{200b}\u{202e}é\n")),
            r"&lt;b&gt;<mark>\u200b\u202e</mark>é<mark>\n</mark>"
        );
        assert_eq!(shown(lines("a\r\n\x1bb")), "a<mark>\\r</mark>\n<mark>\\u001b</mark>b");
    }

    #[test]
    fn json_keeps_its_digits_and_is_one_value() {
        assert_eq!(json("[9007199254740993,1.50]").unwrap().to_string(), "[9007199254740993,1.50]");
        assert_eq!([json(r#"1,"more":2"#), json("")], [None, None]);
    }
}
