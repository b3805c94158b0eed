//! What Slack takes as blocks, by the limits in `@slack/types`, and how it shows them.

use std::collections::HashSet;

use serde_json::Value;

use crate::channels::chat::{items, length};

/// Slack does not document this one. Its users meet it at about 13,000 characters.
const MESSAGE_CHARACTERS_MAX: usize = 12_000;

type Checked = Result<(), String>;

fn require(holds: bool, what: &str) -> Checked {
    if holds { Ok(()) } else { Err(format!("invalid_blocks: {what}")) }
}

fn text(object: &Value, max: usize) -> Checked {
    require(object["type"] == "plain_text" || object["type"] == "mrkdwn", "not a text object")?;
    require((1..=max).contains(&length(&object["text"])), &format!("a text must have 1 to {max} characters"))
}

fn plain(object: &Value, max: usize) -> Checked {
    require(object["type"] == "plain_text", "not plain_text").and(text(object, max))
}

fn button(button: &Value) -> Checked {
    require(button["type"] == "button", "not a button")?;
    require(length(&button["action_id"]) <= 255, "action_id")?;
    require(length(&button["value"]) <= 2000 && button["value"] != "", "value")?;
    require(length(&button["url"]) <= 3000 && button["url"] != "", "url")?;
    let style = button.get("style");
    require(style.is_none_or(|style| style == "primary" || style == "danger"), "style")?;
    plain(&button["text"], 75)
}

fn block(block: &Value) -> Checked {
    let elements = items(&block["elements"]);
    require(length(&block["block_id"]) <= 255, "block_id")?;
    match block["type"].as_str().unwrap_or_default() {
        "divider" => Ok(()),
        "header" => plain(&block["text"], 150),
        "section" => text(&block["text"], 3000).and(block.get("accessory").map_or(Ok(()), button)),
        "context" => {
            require((1..=10).contains(&elements.len()), "a context has 1 to 10 elements")?;
            elements.iter().try_for_each(|element| text(element, 3000))
        }
        "actions" => {
            let ids: HashSet<_> = elements.iter().map(|element| element["action_id"].to_string()).collect();
            require((1..=25).contains(&elements.len()), "an actions block has 1 to 25 elements")?;
            require(ids.len() == elements.len(), "action_id already exists")?;
            elements.iter().try_for_each(button)
        }
        "rich_text" => elements.iter().try_for_each(|part| {
            let is_known = part["type"] == "rich_text_section" || part["type"] == "rich_text_preformatted";
            require(is_known && !items(&part["elements"]).is_empty(), "rich text")?;
            items(&part["elements"]).iter().try_for_each(|run| {
                let content = match run["type"].as_str() {
                    Some("link") => "url",
                    Some("user") => "user_id",
                    _ => "text",
                };
                require(length(&run[content]) > 0, "an empty run")
            })
        }),
        "input" => {
            let input = &block["element"];
            require(input["type"] == "plain_text_input", "not an input")?;
            require(length(&input["initial_value"]) <= 3000, "initial_value")?;
            require(input["max_length"].as_u64().unwrap_or(1) <= 3000, "max_length")?;
            plain(&block["label"], 2000)
        }
        other => require(false, other),
    }
}

pub fn check_message(message: &Value) -> Checked {
    let blocks = items(&message["blocks"]);
    require(blocks.len() <= 50, "more than 50 blocks")?;
    blocks.iter().try_for_each(block)?;
    match length(&message["text"]) {
        0 => Err("no_text".into()),
        4001.. => Err("msg_too_long".into()),
        _ if shown(&message["blocks"]).chars().count() > MESSAGE_CHARACTERS_MAX => {
            Err("msg_blocks_too_long".into())
        }
        _ => Ok(()),
    }
}

pub fn check_view(view: &Value) -> Checked {
    require(view["type"] == "modal" && items(&view["blocks"]).len() <= 100, "not a modal")?;
    require(length(&view["private_metadata"]) <= 3000 && length(&view["callback_id"]) <= 255, "metadata")?;
    plain(&view["title"], 24).and(plain(&view["submit"], 24))?;
    items(&view["blocks"]).iter().try_for_each(block)
}

/// Every object in `value`, outermost first.
pub fn objects(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(objects).collect(),
        Value::Object(members) => [value].into_iter().chain(members.values().flat_map(objects)).collect(),
        _ => Vec::new(),
    }
}

/// The text that a reader sees. Text objects have their entities decoded, and rich text is literal.
pub fn shown(blocks: &Value) -> String {
    let texts = objects(blocks).into_iter().filter_map(|object| {
        let text = object["text"].as_str()?;
        Some(if object["type"] == "text" { text.to_owned() } else { decoded(text) + "\n" })
    });
    texts.collect()
}

fn decoded(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// Whether Slack would find a mention or a link in the message's texts.
pub fn has_markup(message: &Value) -> bool {
    objects(message).iter().any(|object| match (object["type"].as_str(), object["text"].as_str()) {
        (Some("text" | "link"), _) | (_, None) => false,
        (Some("mrkdwn"), Some(text)) => text.contains(['<', '@']),
        (_, Some(text)) => text.contains('<'),
    }) || message["unfurl_links"] == true
}
