//! Resolves what entries refer to: people, agents, actions, lists, seats, and whole selectors.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use serde_json::Value;
use strum::VariantNames;

use super::format::{self, Many, Section, Text};
use super::model::{Role, Seat, Selector, Sitter, ToolSetting, Tools, Who};
use super::values::{at, deadline, given, items, limit, name, texts};
use crate::Name;
use crate::condition::Condition;
use crate::path::PathPattern;
use crate::recipient::RecipientSet;
use crate::shell::CommandPattern;
use crate::yaml::{Problem, quoted, read, unknown};

/// Everything that one policy gives a name.
pub struct Names<'a> {
    pub file: &'a format::File<'a>,
    pub connectors: &'a HashMap<Name, Vec<Name>>,
    pub actions: &'a HashMap<Name, super::Action>,
    pub lists: &'a HashMap<Name, Arc<RecipientSet>>,
    pub zone: &'a TimeZone,
    /// Conditions that need not be parsed again, by their text.
    pub parsed: HashMap<&'a str, &'a Condition>,
}

impl Names<'_> {
    pub fn person(&self, text: &str) -> Result<Name, String> {
        one_of("person", text, &self.file.people)
    }

    pub fn agent(&self, text: &str) -> Result<Name, String> {
        one_of("agent", text, self.file.agents.as_ref().unwrap_or(&BTreeMap::new()))
    }

    /// An action, a connector or `*`. Any action of a connector that is not declared may be named.
    pub fn action(&self, text: &str) -> Result<Name, String> {
        if text == "*" || self.actions.contains_key(text) || self.connectors.contains_key(text) {
            return Ok(text.into());
        }
        if text.contains('*') {
            return Err(format!(
                "{} has a `*`; write an action, a whole connector, or `*` alone",
                quoted(text)
            ));
        }
        if text.contains(',') {
            return Err(format!("{} has a comma; write several actions as a list: [a, b]", quoted(text)));
        }
        if let Some((connector, action)) = text.split_once('.') {
            if let Some(actions) = self.connectors.get(connector) {
                return Err(unknown("action", text, actions));
            }
            name(connector)?;
            name(action)?;
            return Ok(text.into());
        }
        name(text)
    }

    pub fn tools(&self, settings: &Section<ToolSetting>) -> Result<Tools, Problem> {
        let setting = |(key, setting): (&&str, &ToolSetting)| Ok((at(key, self.action(key))?, *setting));
        at("tools", settings.iter().flatten().map(setting).collect::<Result<_, Problem>>())
    }

    /// A person or a group.
    pub fn delegate(&self, text: &str) -> Result<Who, String> {
        match text.strip_prefix("group:") {
            Some(group) => name(group).map(Who::Group),
            None => self.person(text).map(Who::Person),
        }
    }

    fn requester(&self, text: &str) -> Result<Who, String> {
        match text.strip_prefix("role:") {
            Some(role) => role.parse().map(Who::Role).map_err(|_| unknown("role", role, Role::VARIANTS)),
            None => self.delegate(text),
        }
    }

    pub fn seat(&self, choices: &Many<Text>) -> Result<Seat, Problem> {
        if choices.0.is_empty() {
            return Err("nobody can fill an empty seat; name someone, such as `admin`".into());
        }
        items(choices, |text| self.sitter(text))
    }

    fn sitter(&self, text: &str) -> Result<Sitter, String> {
        const WORDS: [Sitter; 4] = [Sitter::Owner, Sitter::Admin, Sitter::Member, Sitter::Requester];
        match text.split_once(':') {
            Some(("group", group)) => name(group).map(Sitter::Group),
            Some(("person", person)) => self.person(person).map(Sitter::Person),
            _ => WORDS.into_iter().find(|word| word.to_string() == text).ok_or_else(|| {
                let people = self.file.people.keys().map(|person| Sitter::Person((*person).into()));
                let groups =
                    self.file.people.values().flat_map(|person| &person.groups).flat_map(|groups| &groups.0);
                let sitters =
                    WORDS.into_iter().chain(people).chain(groups.map(|group| Sitter::Group(group.0.into())));
                unknown("seat", text, sitters.map(|sitter| sitter.to_string()))
            }),
        }
    }

    pub fn selector(&self, written: format::Selector) -> Result<Selector, Problem> {
        let label = |text: &str| Ok::<_, String>(Name::from(text));
        Ok(Selector {
            action: texts("action", written.action, |text| self.action(text))?,
            agent: texts("agent", written.agent, |text| self.agent(text))?,
            origin: written.origin.clone().map(|origins| origins.0),
            project: texts("project", written.project, label)?,
            channel: texts("channel", written.channel, label)?,
            effect: written.effect.clone().map(|effects| effects.0),
            tainted: *written.tainted,
            requester: texts("requester", written.requester, |text| self.requester(text))?,
            to: given("to", written.to, |entries| self.recipients(entries))?,
            path: texts("path", written.path, path_pattern)?,
            command: texts("command", written.command, CommandPattern::parse)?,
            over: given("over", written.over, limit)?,
            up_to: given("up_to", written.up_to, limit)?,
            when: given("when", written.when, |when| self.condition(when))?,
            until: given("until", written.until, |text| deadline(text, self.zone))?,
        })
    }

    fn recipients(&self, entries: &Many<Text>) -> Result<Vec<Arc<RecipientSet>>, Problem> {
        let (mut sets, mut addresses) = (Vec::new(), None::<RecipientSet>);
        items(entries, |entry| match list_named(entry) {
            None => addresses.get_or_insert_default().insert(entry),
            Some("secrets") => Err("the list `secrets` holds paths, not recipients".to_owned()),
            Some(list) => {
                let set = self.lists.get(list).ok_or_else(|| unknown("list", list, self.lists.keys()))?;
                sets.push(Arc::clone(set));
                Ok(())
            }
        })?;
        sets.extend(addresses.map(Arc::new));
        Ok(sets)
    }

    fn condition(&self, when: &Value) -> Result<Condition, Problem> {
        let text = match when {
            Value::Bool(true) => "true",
            Value::Bool(false) => "false",
            other => read(other)?,
        };
        match self.parsed.get(text) {
            Some(&condition) => Ok(condition.clone()),
            None => Ok(Condition::parse(text)?),
        }
    }
}

/// The name in `list:NAME`.
pub fn list_named(entry: &str) -> Option<&str> {
    entry.trim().strip_prefix("list:").map(str::trim)
}

pub fn path_pattern(text: &str) -> Result<PathPattern, String> {
    match list_named(text) {
        Some(_) => Err("only `to` can name a list; write the globs here".to_owned()),
        None => PathPattern::parse(text),
    }
}

fn one_of<T>(kind: &str, text: &str, known: &BTreeMap<&str, T>) -> Result<Name, String> {
    if known.contains_key(text) { Ok(text.into()) } else { Err(unknown(kind, text, known.keys())) }
}
