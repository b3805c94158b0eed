//! Messages as text with a list of entities. Telegram parses no markup in them, so nothing is escaped.

use serde_json::{Value, json};

use crate::chat::Press;
use crate::{Choice, Digest, Notice, Rendered, clip};

const UNITS_MAX: usize = 4096;
/// Telegram ignores any more.
const ENTITIES_MAX: usize = 100;

#[derive(Default)]
struct Text {
    text: String,
    /// Its length in UTF-16, by which Telegram places entities.
    units: usize,
    entities: Vec<Value>,
}

impl Text {
    fn plain(&mut self, text: &str) -> &mut Text {
        self.text += text;
        self.units += text.encode_utf16().count();
        self
    }

    fn styled(&mut self, style: &str, text: &str) -> &mut Text {
        let offset = self.units;
        let length = self.plain(text).units - offset;
        self.entities
            .extend((length > 0).then(|| json!({"type": style, "offset": offset, "length": length})));
        self
    }

    /// For what an agent or a person wrote. Telegram makes links, mentions and commands of any text but code.
    fn inert(&mut self, style: Option<&str>, text: &str) -> &mut Text {
        let has_inner_dot = text.split(' ').any(|word| word.trim_end_matches('.').contains('.'));
        match style {
            _ if has_inner_dot || text.contains(['/', '@', '#', '$']) => self.styled("code", text),
            Some(style) => self.styled(style, text),
            None => self.plain(text),
        }
    }

    /// Written out, since Telegram refuses a button or a hidden link to a private address.
    fn link(&mut self, url: &str) -> &mut Text {
        if url.is_empty() { self } else { self.plain("\n").plain(url) }
    }

    fn fits(&self) -> bool {
        self.units <= UNITS_MAX && self.entities.len() <= ENTITIES_MAX
    }

    fn message(&self) -> Value {
        json!({"text": self.text, "entities": self.entities, "link_preview_options": {"is_disabled": true}})
    }
}

/// The longest form of a card that Telegram takes.
pub fn card(card: &Rendered) -> Value {
    let card = card.fitted(|card| card_text(card).fits());
    let row = |is_in_row: &dyn Fn(Choice) -> bool| -> Vec<Value> {
        let buttons = card.buttons.iter().filter(|button| is_in_row(button.choice));
        buttons
            .map(|each| json!({"text": each.label, "callback_data": Press::of(&card, each).to_string()}))
            .collect()
    };
    // A wider approval has a long label, and so a row of its own.
    let is_wider = |choice| matches!(choice, Choice::Approve { .. }) && choice != Choice::ONCE;
    let wider = row(&is_wider).into_iter().map(|button| vec![button]);
    let rows = [row(&|choice| !is_wider(choice))].into_iter().chain(wider);
    let mut message = card_text(&card).message();
    message["reply_markup"] =
        json!({"inline_keyboard": rows.filter(|row| !row.is_empty()).collect::<Value>()});
    message
}

fn card_text(card: &Rendered) -> Text {
    let mut text = Text::default();
    text.inert(Some("bold"), &card.title).plain("\n");
    for (label, value) in &card.facts {
        text.plain("\n").inert(Some("bold"), label).plain(": ").inert(None, value);
    }
    if !card.body.is_empty() {
        text.plain("\n").styled("pre", &card.body);
    }
    text.plain("\n\n").inert(Some("bold"), &card.status).link(&card.link);
    text
}

pub fn notice(notice: &Notice) -> Value {
    Text::default().inert(None, &notice.text).link(&notice.link).message()
}

pub fn digest(digest: &Digest) -> Value {
    let mut text = Text::default();
    text.inert(Some("bold"), &digest.title);
    for line in &digest.lines {
        // Eleven lines fit even if each character takes two units.
        text.plain("\n• ").inert(None, &clip(line, 160));
    }
    text.link(&digest.link).message()
}

pub fn line(line: &str) -> Value {
    Text::default().inert(None, line).message()
}

/// Asks for the note of a press. The reply comes back with this text, whose last line says what it is for.
pub fn question(press: &Press) -> Value {
    let mut message =
        Text::default().plain(press.question()).plain("\n\n").styled("code", &press.to_string()).message();
    message["reply_markup"] = json!({"force_reply": true, "input_field_placeholder": "Your note"});
    message
}

/// The press that a [`question`] was for. No other message of the bot's has that whole text.
pub fn questioned(text: &str) -> Option<Press> {
    let (question, press) = text.split_once("\n\n")?;
    Press::parse(press).filter(|press| press.question() == question)
}

/// Makes `message` a reply to another, if that still exists.
pub fn under(message_id: Option<i64>, mut message: Value) -> Value {
    if let Some(id) = message_id {
        message["reply_parameters"] = json!({"message_id": id, "allow_sending_without_reply": true});
    }
    message
}
