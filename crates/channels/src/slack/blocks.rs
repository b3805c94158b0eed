//! Messages in Block Kit.
//!
//! What agents and people wrote goes in runs of rich text, which Slack does not parse. The line for
//! notifications is parsed, so it is escaped.

use serde_json::{Value, json};

use crate::chat::Press;
use crate::{Button, Choice, Digest, Notice, Rendered, clip};

/// Slack refuses a message at about 13,000 characters of blocks, and does not say how it counts them.
const BLOCKS_BYTES_MAX: usize = 10_000;
/// An escape takes up to five of the 4,000 characters that `text` may have.
const SUMMARY_CHARS_MAX: usize = 600;
const MENTIONS_MAX: usize = 50;
/// The `block_id` and the `action_id` of the dialog's field.
pub const NOTE: &str = "note";

/// The longest form of a card that Slack takes.
pub fn card(card: &Rendered) -> Value {
    let card = card.fitted(|card| card_blocks(card).to_string().len() <= BLOCKS_BYTES_MAX);
    message(summary(&card.title), card_blocks(&card))
}

fn card_blocks(card: &Rendered) -> Value {
    let facts = card
        .facts
        .iter()
        .flat_map(|(label, value)| [bold(&format!("\n{label}")), run(&format!("  {value}"))]);
    let mut parts = vec![section([bold(&card.title)].into_iter().chain(facts))];
    if !card.body.is_empty() {
        parts.push(json!({"type": "rich_text_preformatted", "elements": [run(&card.body)]}));
    }
    parts.push(section([bold(&card.status)].into_iter().chain(link(&card.link))));
    // Always a whole list, so that an update takes the old buttons away.
    let mut blocks = vec![rich(parts)];
    if !card.buttons.is_empty() {
        let buttons: Value = card.buttons.iter().map(|each| button(card, each)).collect();
        blocks.push(json!({"type": "actions", "elements": buttons}));
    }
    blocks.into()
}

fn button(card: &Rendered, button: &Button) -> Value {
    let (id, value) = (button.choice.to_string(), Press::of(card, button).to_string());
    let mut element =
        json!({"type": "button", "text": plain(&button.label), "action_id": id, "value": value});
    match button.choice {
        Choice::Deny => element["style"] = "danger".into(),
        choice if choice == Choice::ONCE => element["style"] = "primary".into(),
        _ => {}
    }
    element
}

pub fn notice(notice: &Notice) -> Value {
    let is_id =
        |id: &&String| (1..=16).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let members = notice.mentions.iter().filter(is_id).take(MENTIONS_MAX);
    let mentions = members.flat_map(|id| [json!({"type": "user", "user_id": id}), run(" ")]);
    let line = section(mentions.chain([run(&notice.text)]).chain(link(&notice.link)));
    message(summary(&notice.text), json!([rich(vec![line])]))
}

pub fn digest(digest: &Digest) -> Value {
    let lines = digest.lines.iter().map(|line| run(&format!("\n• {line}")));
    let list = section([bold(&digest.title)].into_iter().chain(lines).chain(link(&digest.link)));
    message(summary(&digest.title), json!([rich(vec![list])]))
}

/// A line for one member of a conversation.
pub fn whisper(channel: &str, member: &str, line: &str) -> Value {
    let mut whisper = message(summary(line), json!([rich(vec![section([run(line)])])]));
    (whisper["channel"], whisper["user"]) = (channel.into(), member.into());
    whisper
}

/// The dialog that asks for the note of a press.
pub fn dialog(press: &Press) -> Value {
    let verb = if press.choice == Choice::Revise { "Send back" } else { "Approve" };
    let field = json!({"type": "plain_text_input", "action_id": NOTE, "multiline": true, "max_length": 3000});
    json!({
        "type": "modal",
        "title": plain(&clip(&format!("{verb} {}", press.card), 24)),
        "submit": plain(verb),
        "private_metadata": press.to_string(),
        "blocks": [{"type": "input", "block_id": NOTE, "label": plain(press.question()), "element": field}],
    })
}

fn message(summary: String, blocks: Value) -> Value {
    json!({"text": summary, "blocks": blocks, "parse": "none"})
}

fn summary(line: &str) -> String {
    escaped(&clip(line, SUMMARY_CHARS_MAX))
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": escaped(text), "emoji": false})
}

fn rich(parts: Vec<Value>) -> Value {
    json!({"type": "rich_text", "elements": parts})
}

/// Slack refuses an empty run.
fn section(runs: impl IntoIterator<Item = Value>) -> Value {
    let runs: Value = runs.into_iter().filter(|run| run["text"] != "").collect();
    json!({"type": "rich_text_section", "elements": runs})
}

fn run(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn bold(text: &str) -> Value {
    json!({"type": "text", "text": text, "style": {"bold": true}})
}

fn link(url: &str) -> Vec<Value> {
    let link = json!({"type": "link", "url": url, "text": "Open in Sayso"});
    if url.is_empty() { Vec::new() } else { vec![run("\n"), link] }
}
