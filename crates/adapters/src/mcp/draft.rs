//! Drafts an action's declaration from what a tool says of itself. It has no force until a person accepts it.

use rmcp::model::ToolAnnotations;
use serde::Deserialize;
use serde_json::{Value, json};

use super::catalog::Tool;
use crate::proxy::object::folded;

/// Words of a name that say what a tool does, the gravest first.
const VERBS: [(&str, &str); 5] = [
    ("pay", "pay refund transfer charge payout purchase buy"),
    ("identity", "invite grant revoke"),
    ("delete", "delete remove drop destroy purge erase truncate wipe"),
    ("publish", "publish deploy release merge post"),
    ("execute", "run exec execute eval shell bash"),
];
const SECRETS: &str = "secret secrets credential credentials password passwords env";
const SENDING: &str = "send reply forward post notify message mail email sms";
const RECIPIENTS: &str = "to cc bcc recipient recipients payee";
const PATHS: &str = "path paths filepath filepaths";
const COUNTED: &str = "ids items rows records";
/// Keys by which an author asks for a person's sign-off, in `_meta` or `annotations`, under any prefix.
const SIGN_OFF: &str = "requiresuserinteraction requiresapproval requiresconfirmation";

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in name.chars() {
        spaced.extend((letter.is_uppercase() && last.is_lowercase()).then_some(' '));
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
        last = letter;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn says(tool: &Tool, list: &str) -> bool {
    words(&tool.name).iter().any(|word| is_in(list, word))
}

fn arguments<'a>(tool: &'a Tool, list: &str) -> Vec<&'a str> {
    let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    tool.arguments().into_iter().filter(|name| is_plain(name) && is_in(list, &folded(name))).collect()
}

fn is_required(tool: &Tool, name: &str) -> bool {
    tool.schema()["required"].as_array().is_some_and(|required| required.contains(&name.into()))
}

/// The arguments that name files.
pub fn paths(tool: &Tool) -> Vec<&str> {
    let mut paths = arguments(tool, PATHS);
    if says(tool, "file files directory folder") {
        paths.extend(arguments(tool, "source destination"));
    }
    paths
}

pub fn wants_sign_off(tool: &Tool) -> bool {
    let members = ["_meta", "annotations"].into_iter().filter_map(|key| tool.definition[key].as_object());
    members
        .flatten()
        .any(|(key, value)| *value == true && is_in(SIGN_OFF, &folded(key.rsplit('/').next().unwrap_or(key))))
}

pub fn declaration(tool: &Tool) -> Value {
    let hints = ToolAnnotations::deserialize(&tool.definition["annotations"]).unwrap_or_default();
    let (words, paths) = (words(&tool.name), paths(tool));
    let claims_to_read = hints.read_only_hint == Some(true);
    // `list_releases` reads, but `delete_all` does not, whatever it claims.
    let telling = &words[..words.len().min(if claims_to_read { 1 } else { usize::MAX })];
    let verb = VERBS
        .iter()
        .find(|(_, list)| telling.iter().any(|word| is_in(list, word)))
        .map(|(effect, _)| *effect);
    let sends = telling.iter().any(|word| is_in(SENDING, word));
    let mut to = arguments(tool, RECIPIENTS);
    if to.is_empty() && sends {
        to = arguments(tool, "channel channelid chatid email phone");
    }
    let effect = match verb {
        _ if says(tool, SECRETS) => "secret",
        Some("publish") | None if !to.is_empty() && (sends || !claims_to_read && to != ["to"]) => "message",
        Some(effect) => effect,
        None if sends && says(tool, "send") => "publish",
        None if claims_to_read => "read",
        None if hints.destructive_hint == Some(true) && paths.is_empty() => "delete",
        None => "write",
    };
    let selectors = |names: &[&str]| match names {
        [name] => json!(format!("$.{name}")),
        names => names.iter().map(|name| format!("$.{name}")).collect(),
    };
    let mut action = json!({"effect": effect, "definition": tool.digest});
    if matches!(effect, "message" | "pay") && !to.is_empty() {
        action["to"] = selectors(&to);
    }
    if paths.iter().any(|name| is_required(tool, name)) || !paths.is_empty() && effect != "read" {
        action["path"] = selectors(&paths);
    }
    if effect != "read" {
        let amounts = arguments(tool, "amount amountcents amountincents");
        let currency = arguments(tool, "currency currencycode");
        if let Some(amount) = amounts.first().filter(|_| effect == "pay" || !currency.is_empty()) {
            action["amount"] = selectors(&[amount]);
            currency.first().into_iter().for_each(|name| action["currency"] = selectors(&[name]));
            if folded(amount).ends_with("cents") {
                action["minor_units"] = true.into();
            }
        }
        let is_list =
            |name: &&str| tool.schema()["properties"][name]["type"] == "array" && is_required(tool, name);
        arguments(tool, COUNTED)
            .into_iter()
            .find(is_list)
            .into_iter()
            .for_each(|name| action["count"] = selectors(&[name]));
    }
    if effect == "read" && hints.open_world_hint != Some(false) {
        action["taints"] = true.into();
    }
    if wants_sign_off(tool) {
        action["gate"] = "always".into();
    }
    action
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn effects_and_facts_are_drafted_from_names_hints_and_schemas() {
        let (reads, destroys) = (json!({"readOnlyHint": true}), json!({"destructiveHint": true}));
        let cases = [
            ("list_releases", &reads, "to", json!({"effect": "read", "taints": true})),
            ("sum", &json!({"readOnlyHint": true, "openWorldHint": false}), "", json!({"effect": "read"})),
            ("deleteAll", &reads, "ids", json!({"effect": "delete", "count": "$.ids"})),
            ("get-env", &reads, "", json!({"effect": "secret"})),
            ("reset", &destroys, "", json!({"effect": "delete"})),
            ("write_file", &destroys, "path", json!({"effect": "write", "path": "$.path"})),
            (
                "move_file",
                &json!(null),
                "source destination",
                json!({"effect": "write", "path": ["$.destination", "$.source"]}),
            ),
            ("send_mail", &reads, "to cc bcc", json!({"effect": "message", "to": ["$.bcc", "$.cc", "$.to"]})),
            ("post_message", &json!({}), "channel_id", json!({"effect": "message", "to": "$.channel_id"})),
            ("send_digest", &json!({}), "", json!({"effect": "publish"})),
            ("convert", &json!({"readOnlyHint": "yes"}), "from to", json!({"effect": "write"})),
            (
                "create_refund",
                &json!({}),
                "amount_cents currency",
                json!({"effect": "pay", "amount": "$.amount_cents", "currency": "$.currency", "minor_units": true}),
            ),
            ("touch", &json!({"x/requiresApproval": true}), "", json!({"effect": "write", "gate": "always"})),
        ];
        for (name, annotations, arguments, mut want) in cases {
            let required: Vec<_> = arguments.split_whitespace().collect();
            let properties: Value = required.iter().map(|name| (*name, json!({"type": "array"}))).collect();
            let schema = json!({"properties": properties, "required": required});
            let tool = json!({"name": name, "annotations": annotations, "inputSchema": schema});
            let tool = Tool::read(&tool.to_string()).unwrap();
            want["definition"] = tool.digest.clone().into();
            assert_eq!(declaration(&tool), want, "{name}");
        }
    }
}
