//! Makes other people's text safe to show, on any screen.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_general_category::{GeneralCategory as Category, get_general_category};

/// The text on one line, with an escape for each character that is invisible or moves others.
///
/// The escapes are JSON's, so compact JSON keeps its meaning.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_invisible) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        match character {
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push_str("\\t"),
            _ if is_invisible(character) => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    let _ = write!(shown, "\\u{unit:04x}");
                }
            }
            _ => shown.push(character),
        }
    }
    shown.into()
}

/// One line, such as `email to ann: the server is down (still trying)`.
pub fn failed_delivery(failed: &crate::proto::FailedDelivery) -> String {
    let to = if failed.person.is_empty() { "" } else { " to " };
    let next = if failed.retrying { "still trying" } else { "given up" };
    format!("{}{to}{}: {} ({next})", failed.channel, failed.person, failed.cause)
}

/// Whether the character draws nothing, or moves others.
pub fn is_invisible(character: char) -> bool {
    match character {
        ' '..='~' => false,
        // Letters, marks and symbols that draw nothing: joiners, fillers, variation selectors, blanks.
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' => true,
        '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{fffc}' | '\u{1d159}' => true,
        '\u{e0000}'..='\u{e0fff}' => true,
        _ => matches!(
            get_general_category(character),
            Category::Control
                | Category::Format
                | Category::SpaceSeparator
                | Category::LineSeparator
                | Category::ParagraphSeparator
                | Category::PrivateUse
                | Category::Unassigned
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invisible_characters_become_escapes() {
        let cases = [
            ("Grüße, 世界 “ok” 🙂", "Grüße, 世界 “ok” 🙂"),
            ("a\u{200b}.txt", r"a\u200b.txt"),
            ("\u{202e}txt.exe", r"\u202etxt.exe"),
            ("\x1b[2J\u{9b}\x7f", r"\u001b[2J\u009b\u007f"),
            ("one\r\ntwo\t\u{2028}", r"one\r\ntwo\t\u2028"),
            ("a\u{a0}\u{3164}\u{fe0f}", r"a\u00a0\u3164\ufe0f"),
            ("tag\u{e0041}", r"tag\udb40\udc41"),
        ];
        for (text, want) in cases {
            assert_eq!(visible(text), want);
            let json = serde_json::to_string(text).unwrap();
            assert_eq!(serde_json::from_str::<String>(&visible(&json)).unwrap(), text);
        }
    }
}
