//! What a typed reply means. Only a whole word answers: `yes, but…` and `no problem` do not.

use serde_json::Value;

use super::outgoing::questioned;
use crate::Choice;
use crate::chat::{Press, text};

const HOW: &str = "To answer, press a card's button, or reply to the card with yes, no, or edit and a note.";
const WHICH: &str = "Nothing was answered. Reply to a card that still has its buttons.";
const UNREAD: &str = "This copy cannot approve the card. Read it whole in the console.";
const EDITED: &str = "This card was edited. Read it again, and approve it with its button.";

#[derive(Debug, PartialEq)]
pub enum Meaning<'a> {
    /// With a note, which may be empty.
    Press(Press, &'a str),
    /// It answers nothing, and this says why.
    Nothing(&'static str),
}

/// `target` is the bot's message that `typed` replies to, or null.
pub fn meaning<'a>(typed: &'a str, target: &Value) -> Meaning<'a> {
    let said = word(typed);
    if let Some(press) = questioned(text(&target["text"])) {
        return match said {
            // They have changed their mind, and that must not become the note of an approval.
            Some((choice, note)) if choice != Choice::ONCE && press.choice != Choice::Revise => {
                Meaning::Press(Press { choice, asks_for_note: choice == Choice::Revise, ..press }, note)
            }
            _ => Meaning::Press(press, typed.trim()),
        };
    }
    let Some((choice, note)) = said else {
        return Meaning::Nothing(HOW);
    };
    let buttons = presses(target);
    match buttons.iter().find(|press| press.choice == choice) {
        // Telegram shows the message as it is now, which may not be as they read it.
        Some(press) if choice == Choice::ONCE && press.version > 1 => Meaning::Nothing(EDITED),
        Some(press) => Meaning::Press(press.clone(), note),
        None if choice == Choice::ONCE && !buttons.is_empty() => Meaning::Nothing(UNREAD),
        None => Meaning::Nothing(WHICH),
    }
}

fn word(typed: &str) -> Option<(Choice, &str)> {
    let typed = typed.trim();
    let (word, rest) =
        typed.split_at(typed.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(typed.len()));
    let is_alone = rest.trim_matches(['.', '!']).is_empty();
    match word.to_lowercase().as_str() {
        "yes" if is_alone => Some((Choice::ONCE, "")),
        "no" if is_alone => Some((Choice::Deny, "")),
        "edit" if is_alone => Some((Choice::Revise, "")),
        "edit" => Some((Choice::Revise, rest.trim_start_matches([':', ',']).trim())),
        _ => None,
    }
}

fn presses(message: &Value) -> Vec<Press> {
    let rows = message["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    let buttons = rows.filter_map(Value::as_array).flatten();
    buttons.filter_map(|button| Press::parse(text(&button["callback_data"]))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::telegram::outgoing::question;

    #[test]
    fn only_a_whole_word_in_reply_to_a_card_answers() {
        let copy = |data: &[&str]| {
            let row: Value = data.iter().map(|data| json!({"callback_data": data})).collect();
            json!({"text": "Pay", "reply_markup": {"inline_keyboard": [row]}})
        };
        let whole = copy(&["c1:1:always", "c1:1:once", "c1:1:revise:note", "c1:1:deny"]);
        let (shortened, edited) = (copy(&["c1:1:deny"]), copy(&["c1:2:once", "c1:2:deny"]));
        let [why, what] =
            ["c1:1:task:note", "c1:1:revise:note"].map(|data| question(&Press::parse(data).unwrap()));
        let lookalike = json!({"text": format!("Pay\n{}", text(&why["text"]))});
        let cases = [
            (" Yes. ", &whole, "c1:1:once "),
            ("NO!", &whole, "c1:1:deny "),
            ("edit", &whole, "c1:1:revise:note "),
            ("Edit: make it\n-20", &whole, "c1:1:revise:note make it\n-20"),
            ("yes, but only 20", &whole, HOW),
            ("yes?", &whole, HOW),
            ("yesterday", &whole, HOW),
            ("no problem", &whole, HOW),
            ("editor", &whole, HOW),
            ("", &whole, HOW),
            ("yes", &Value::Null, WHICH),
            ("yes", &shortened, UNREAD),
            ("no", &shortened, "c1:1:deny "),
            ("yes", &edited, EDITED),
            ("no", &edited, "c1:2:deny "),
            ("I checked", &why, "c1:1:task:note I checked"),
            ("no", &why, "c1:1:deny "),
            ("edit less", &why, "c1:1:revise:note less"),
            ("yes", &what, "c1:1:revise:note yes"),
            ("I checked", &lookalike, HOW),
        ];
        for (typed, target, want) in cases {
            let got = match meaning(typed, target) {
                Meaning::Press(press, note) => format!("{press} {note}"),
                Meaning::Nothing(cause) => cause.to_owned(),
            };
            assert_eq!(got, want, "{typed:?} to {target}");
        }
    }
}
