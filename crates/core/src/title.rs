//! One sentence that says what a card is for. Whatever it shortens, it says so.

use std::fmt::Display;

use serde_json::Value;

use crate::facts::{Amount, Facts, SHELL};
use crate::policy::Difference;

const VALUE_CHARS_MAX: usize = 120;
const ITEMS_MAX: usize = 3;

/// Fills the action's `title` from masked arguments, or else names the action and its facts.
pub fn of(template: Option<&str>, facts: &Facts, args: &Value) -> String {
    let fact = |name: &str| match name {
        "to" => listed(facts.recipients()),
        "path" if facts.action != SHELL => listed(facts.paths()),
        "amount" => facts.amount.as_ref().map(|amount| match amount {
            Amount::Known(money) => money.to_string(),
            Amount::Unknown => "an unknown amount".to_owned(),
        }),
        "count" => facts.count.map(|count| count.to_string()),
        _ => None,
    };
    let Some(mut rest) = template else {
        let details = [("", fact("amount")), ("to ", fact("to")), ("at ", fact("path"))];
        let details = details.into_iter().filter_map(|(lead, fact)| Some(format!(" {lead}{}", fact?)));
        return std::iter::once(facts.action.to_string()).chain(details).collect();
    };
    let argument = |name: &str| match args.get(name)? {
        Value::String(text) => Some(shortened(text, VALUE_CHARS_MAX)),
        other => Some(shortened(&other.to_string(), VALUE_CHARS_MAX)),
    };
    let mut title = String::new();
    while let Some((before, (name, after))) =
        rest.split_once('{').and_then(|(b, a)| Some((b, a.split_once('}')?)))
    {
        title += before;
        title += &fact(name).or_else(|| argument(name)).unwrap_or_else(|| format!("(no {name})"));
        rest = after;
    }
    title + rest
}

pub fn of_plan(steps: usize, first: &str) -> String {
    format!("A plan of {steps} steps, starting with: {first}")
}

pub fn of_change(differences: &[Difference]) -> String {
    let paths = listed(differences.iter().map(|difference| difference.path.join(".")));
    format!("Change the policy: {}", paths.unwrap_or_default())
}

/// The first few items, and how many more there are.
pub fn listed(mut items: impl Iterator<Item = impl Display>) -> Option<String> {
    let first: Vec<String> =
        items.by_ref().take(ITEMS_MAX).map(|item| shortened(&item.to_string(), VALUE_CHARS_MAX)).collect();
    match items.count() {
        _ if first.is_empty() => None,
        0 => Some(first.join(", ")),
        more => Some(format!("{} and {more} more", first.join(", "))),
    }
}

pub fn shortened(text: &str, chars_max: usize) -> String {
    match text.char_indices().nth(chars_max) {
        Some((end, _)) => format!("{}… (shortened)", &text[..end]),
        None => text.to_owned(),
    }
}
