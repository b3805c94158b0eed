//! What a part of a call is aimed at, in the words of a rule's selectors, and the rules that name such targets.
//!
//! An agent chose these texts. One that a policy would read as a pattern or a list is no target.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::call::connector;
use crate::digest::Hasher;
use crate::facts::{Facts, Form, Part, SHELL};
use crate::mask::holds_mask;
use crate::path::{PathPattern, has_wildcard};
use crate::policy::Policy;
use crate::recipient::Recipient;
use crate::shell::CommandPattern;
use crate::{Name, title};

const TEXT_BYTES_MAX: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    action: Name,
    to: Option<String>,
    path: Option<String>,
    command: Option<String>,
}

impl Target {
    pub fn whole(action: &str) -> Target {
        Target { action: action.into(), to: None, path: None, command: None }
    }

    /// Exactly this part's, unless no rule can name that and nothing more.
    pub fn of(facts: &Facts, part: &Part) -> Option<Target> {
        let command = facts.command_of(part);
        let target = Target {
            action: facts.action_of(part).into(),
            to: part.recipient.as_ref().map(ToString::to_string),
            path: part.path.as_ref().map(ToString::to_string),
            command: command.map(|command| command.text()),
        };
        let is_literal = |text: &String| {
            text.len() <= TEXT_BYTES_MAX && text.trim() == text && !text.contains('*') && !holds_mask(text)
        };
        let is_exact = !target.action.contains(',')
            && target.texts().all(is_literal)
            && (part.form == Form::Plain || command.is_some() || part.path.is_some())
            && part.recipient.as_ref().is_none_or(|to| {
                !to.as_str().starts_with("list:")
                    && Recipient::parse(to.as_str()).is_ok_and(|read| read == [to.clone()])
            })
            && part.path.as_ref().is_none_or(|path| path.grant_folder().is_some())
            && target
                .path
                .as_ref()
                .is_none_or(|path| !has_wildcard(path) && PathPattern::parse(path).is_ok())
            && command.is_none_or(|command| {
                CommandPattern::parse(&command.text()).is_ok_and(|pattern| pattern.covers(command))
            });
        is_exact.then_some(target)
    }

    /// One for an ask rule, which catches this part whatever it is, and a command's like too.
    pub fn catching(facts: &Facts, part: &Part) -> Target {
        let whole = Target::whole(facts.action_of(part));
        let Some(command) = facts.command_of(part) else { return Target::of(facts, part).unwrap_or(whole) };
        let catches = |pattern: &String| {
            !holds_mask(pattern)
                && CommandPattern::parse(pattern).is_ok_and(|pattern| pattern.catches(command))
        };
        let mut patterns = command.similar().into_iter().chain([format!("{} *", command.program())]);
        Target { command: patterns.find(catches), ..whole }
    }

    /// With a file's folder in the place of the file, as for a grant.
    pub fn widened(&self) -> Target {
        let folder =
            self.path.as_ref().filter(|_| self.command.is_none()).and_then(|path| path.rsplit_once('/'));
        Target { path: folder.map(|(folder, _)| format!("{folder}/*")).or(self.path.clone()), ..self.clone() }
    }

    /// Whether a call of `action` can have such a part.
    pub fn may_be_of(&self, action: &str) -> bool {
        self.action == action || action == SHELL && connector(&self.action) == "files"
    }

    /// Dismissals are stored under this, so its encoding never changes.
    pub fn hashed(&self, hasher: Hasher) -> Hasher {
        let texts = [&self.to, &self.path, &self.command].map(Option::as_deref);
        texts.into_iter().fold(hasher.text(&self.action), Hasher::optional)
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        [&self.to, &self.path, &self.command].into_iter().flatten()
    }
}

/// Such as "mail.send to bo@new.example".
pub fn describe(targets: &[Target]) -> String {
    let each = |target: &Target| match target {
        Target { command: Some(command), .. } => format!("`{command}`"),
        Target { action, to: Some(to), .. } => format!("{action} to {to}"),
        Target { action, path: Some(path), .. } => format!("{action} at {path}"),
        Target { action, .. } => action.to_string(),
    };
    title::listed(crate::reason::distinct(targets.iter().map(each)).into_iter()).unwrap_or_default()
}

/// A policy writes a list of one without brackets.
pub fn many(items: impl IntoIterator<Item = impl ToString>) -> Value {
    let mut items: Vec<Value> = items.into_iter().map(|item| item.to_string().into()).collect();
    if items.len() == 1 { items.remove(0) } else { items.into() }
}

/// The patch that adds a rule like `rule` for each shape of target, under names that `policy` does not have.
pub fn add_rules(policy: &Policy, rule: &Value, targets: &[Target]) -> Value {
    let mut shapes: BTreeMap<_, BTreeMap<&str, BTreeSet<&String>>> = BTreeMap::new();
    for Target { action, to, path, command } in targets {
        let shape = shapes.entry((action, to.is_some(), path.is_some(), command.is_some())).or_default();
        for (key, text) in [("to", to), ("path", path), ("command", command)] {
            text.iter().for_each(|text| _ = shape.entry(key).or_default().insert(text));
        }
    }
    let mut rules = Map::new();
    for ((action, ..), selectors) in shapes {
        let mut rule = rule.clone();
        rule["action"] = action.as_str().into();
        selectors.into_iter().for_each(|(key, texts)| rule[key] = many(texts));
        let words = ["then", "agent", "action"].map(|key| rule[key].as_str().unwrap_or_default()).join("-");
        let stem: String =
            words.chars().take(48).map(|c| if c.is_alphanumeric() { c } else { '-' }).collect();
        let mut names =
            std::iter::once(stem.clone()).chain((2..usize::MAX).map(|number| format!("{stem}-{number}")));
        let name =
            names.find(|name| !rules.contains_key(name) && policy.document["rules"].get(name).is_none());
        rules.insert(name.unwrap_or_default(), rule);
    }
    json!({"rules": rules})
}
