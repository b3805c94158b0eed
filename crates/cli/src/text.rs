//! Words counts, times and commands.

use jiff::Timestamp;
use sayso_client::proto;
pub use sayso_client::shell::{shell_line, shell_word};
pub use sayso_client::text::visible;

/// The text cut to `max` characters and saying so, or nothing if it fits.
pub fn shortened(text: &str, max: usize) -> Option<String> {
    let (kept, cut) = text.split_at(text.char_indices().nth(max)?.0);
    Some(format!("{kept}… (shortened: {} more)", count(cut.chars().count(), "character")))
}

/// `1 card`, `2 cards`.
pub fn count(number: impl ToString, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// The parts that are not empty, joined.
pub fn joined<T: AsRef<str>>(parts: impl IntoIterator<Item = T>, separator: &str) -> String {
    let parts: Vec<T> = parts.into_iter().collect();
    parts.iter().map(T::as_ref).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

/// The value after its label, or nothing if it is empty.
pub fn labelled(label: &str, value: &str) -> String {
    if value.is_empty() { String::new() } else { format!("{label} {value}") }
}

pub fn instant(time: Option<proto::Timestamp>) -> Option<Timestamp> {
    time.and_then(|time| Timestamp::new(time.seconds, time.nanos).ok())
}

/// To the second in UTC, or nothing.
pub fn moment(time: Option<Timestamp>) -> String {
    time.map(|time| format!("{time:.0}")).unwrap_or_default()
}

/// A span in its two largest units, such as `23h 59m`.
pub fn span(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortened_text_says_so() {
        assert_eq!(shortened("äöü", 3), None);
        assert_eq!(shortened("äöü", 1).unwrap(), "ä… (shortened: 2 characters more)");
    }
}
