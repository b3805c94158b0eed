//! Compiles action declarations: the built-in ones, and those that a tenant adds.

use std::sync::LazyLock;

use foldhash::HashMap;
use smol_str::format_smolstr;

use super::format::{self, Section};
use super::model::{Action, CurrencySource, Effect};
use super::values::{entries, given, json_path, texts};
use crate::Name;
use crate::yaml::{Problem, Source, read};

static BUILT_IN: LazyLock<Source> =
    LazyLock::new(|| Source::parse(include_str!("builtin.yaml")).expect("the built-in connectors are YAML"));

/// Whether every tenant has this action, so that no policy can declare it.
pub fn is_built_in(connector: &str, action: &str) -> bool {
    BUILT_IN.value[connector]["actions"].get(action).is_some()
}

/// What a policy declares, the built-in connectors included.
#[derive(Default)]
pub struct Declared {
    /// By full name.
    pub actions: HashMap<Name, Action>,
    /// The full names of each connector's actions.
    pub connectors: HashMap<Name, Vec<Name>>,
}

pub fn compile(connectors: &Section<format::Connector>) -> Result<Declared, Problem> {
    let mut declared = Declared::default();
    for section in [&read(&BUILT_IN.value)?, connectors] {
        entries::<_, _, ()>("connectors", section, |name, connector| declared.add(name, connector))?;
    }
    Ok(declared)
}

impl Declared {
    fn add(&mut self, name: Name, connector: &format::Connector) -> Result<(), Problem> {
        if name == "sayso" {
            return Err("the connector `sayso` is Sayso's own; choose another name".into());
        }
        if name.contains(['.', '*']) {
            return Err(
                "a connector's name cannot hold `.` or `*`; declare its actions under `actions`".into()
            );
        }
        let names = self.connectors.entry(name.clone()).or_default();
        let mut built_in = names.iter().filter_map(|name| self.actions.get(name));
        if connector.internal.is_some_and(|internal| built_in.any(|action| action.internal != internal)) {
            let message =
                format!("this would change the built-in actions of `{name}`; set it on your own actions");
            return Err(Problem::new(message).under("internal"));
        }
        entries("actions", &connector.actions, |action_name, declaration| {
            let full_name = format_smolstr!("{name}.{action_name}");
            if action_name.contains('*') {
                return Err("an action's name cannot hold `*`; declare each action".into());
            }
            if self.actions.contains_key(&full_name) {
                return Err(format!(
                    "`{full_name}` is built in and cannot be changed; tighten it with a rule"
                )
                .into());
            }
            self.actions
                .insert(full_name.clone(), action(declaration, connector.internal.unwrap_or_default())?);
            names.push(full_name);
            Ok(())
        })
    }
}

fn action(declared: &format::Action, connector_is_internal: bool) -> Result<Action, Problem> {
    let to = texts("to", &declared.to, json_path)?.unwrap_or_default();
    if declared.effect == Effect::Message && to.is_empty() {
        return Err("a `message` needs `to`, the JSONPath of its recipients, such as `$.to`".into());
    }
    Ok(Action {
        effect: declared.effect,
        internal: declared.internal.unwrap_or(connector_is_internal),
        to,
        path: texts("path", &declared.path, json_path)?.unwrap_or_default(),
        amount: given("amount", &declared.amount, |text| json_path(text))?,
        currency: given("currency", &declared.currency, |text| {
            match text.starts_with('$') && text.len() > 1 {
                true => json_path(text).map(CurrencySource::At),
                false => text.parse().map(CurrencySource::Fixed),
            }
        })?,
        minor_units: declared.minor_units,
        count: given("count", &declared.count, |text| json_path(text))?,
        bulk: declared.bulk,
        gate: declared.gate,
        taints: declared.taints,
        redact: texts("redact", &declared.redact, json_path)?.unwrap_or_default(),
        title: declared.title.map(|title| title.to_string()),
        definition: declared.definition.map(|digest| digest.0.into()),
    })
}
