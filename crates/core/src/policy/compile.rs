//! Checks a policy document and compiles it. A document with any problem gives no policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::format::{self, Beyond, Many, Text, Texts};
use super::model::{
    Agent, Budget, Delegation, Escalation, Level, Matter, Person, Policy, Role, Route, Routine, Rule,
    Selector, Thresholds, Verdict,
};
use super::names::{Names, list_named, path_pattern};
use super::values::{
    at, deadline, entries, folder, given, items, lifetime, limit, name, named, parse_duration, texts,
    time_zone,
};
use super::{connectors, normalise};
use crate::Name;
use crate::recipient::RecipientSet;
use crate::time::DAY;
use crate::yaml::{Problem, Step, read};

const SEATS_MAX: usize = 64;

impl Policy {
    /// Conditions that `previous` has too are not parsed again. The problem has no line yet.
    pub fn compile(document: Value, previous: Option<&Policy>) -> Result<Policy, Problem> {
        let document = normalise(document);
        match compile(&document, previous) {
            Ok(policy) => Ok(Policy { document, ..policy }),
            Err(problem) => Err(as_written(problem, &document)),
        }
    }

    fn selectors(&self) -> impl Iterator<Item = &Selector> {
        (self.rules.iter().map(|rule| &rule.selector))
            .chain(self.routes.iter().map(|route| &route.selector))
            .chain(self.delegations.iter().map(|delegation| &delegation.selector))
            .chain(self.budgets.iter().map(|budget| &budget.selector))
    }
}

fn compile(document: &Value, previous: Option<&Policy>) -> Result<Policy, Problem> {
    let file: format::File = read(document)?;
    require_values(document)?;
    let timezone = given("timezone", &file.timezone, time_zone)?.unwrap_or(TimeZone::UTC);
    let declared = connectors::compile(&file.connectors)?;
    let mut secrets = Vec::new();
    let mut lists = HashMap::default();
    entries::<_, _, ()>("lists", &file.lists, |name, list| {
        match list {
            Some(globs) if name == "secrets" => secrets = items(globs, |glob| path_pattern(glob))?,
            _ => _ = lists.insert(name, Arc::new(recipients(list)?)),
        }
        Ok(())
    })?;
    let list = |name: &str| lists.get(name).map(|set| RecipientSet::clone(set)).unwrap_or_default();
    let mut known = list("known");
    let people = at("people", people(&file.people, &mut known))?;
    let conditions =
        previous.into_iter().flat_map(Policy::selectors).filter_map(|selector| selector.when.as_ref());
    let names = Names {
        file: &file,
        connectors: &declared.connectors,
        actions: &declared.actions,
        lists: &lists,
        zone: &timezone,
        parsed: conditions.map(|condition| (condition.text(), condition)).collect(),
    };
    Ok(Policy {
        document: Value::Null,
        expires: given("expires", &file.expires, lifetime)?.unwrap_or(DAY),
        retention: given("retention", &file.retention, lifetime)?,
        thresholds: at("thresholds", thresholds(file.thresholds.as_ref().unwrap_or(&Default::default())))?,
        people,
        agents: entries("agents", &file.agents, |name, entry| Ok((name, agent(entry, &names)?)))?,
        tools: names.tools(&file.tools)?,
        known,
        guarded: list("guarded"),
        secrets,
        rules: entries("rules", &file.rules, |name, entry| rule(name, entry, &names))?,
        routes: entries("routes", &file.routes, |name, entry| route(name, entry, &names))?,
        delegations: entries("delegations", &file.delegations, |name, entry| {
            delegation(name, entry, &names)
        })?,
        budgets: entries("budgets", &file.budgets, |name, entry| budget(name, entry, &names))?,
        routines: entries("routines", &file.routines, |name, entry| Ok((name, routine(entry, &names)?)))?,
        sign_in: given("sign_in", &file.sign_in, super::SignIn::compile)?,
        actions: declared.actions,
        timezone,
    })
}

/// Refuses a key with no value, which would widen its entry.
fn require_values(value: &Value) -> Result<(), Problem> {
    match value {
        Value::Null => Err("this key has no value; give it one, or remove the key".into()),
        Value::Array(items) => items.iter().try_for_each(require_values),
        Value::Object(members) => members.iter().try_for_each(|(key, item)| at(key, require_values(item))),
        _ => Ok(()),
    }
}

/// Drops the steps into a list where the document has one value in its place.
fn as_written(mut problem: Problem, document: &Value) -> Problem {
    let mut value = document;
    problem.at.retain(|step| match step {
        Step::Key(key) => {
            value = &value[key];
            true
        }
        Step::Index(index) => value.get(index).inspect(|item| value = item).is_some(),
    });
    problem
}

fn thresholds(written: &format::Thresholds) -> Result<Thresholds, Problem> {
    let limit_or = |key, amounts: &Texts, default| {
        at(key, limit(amounts.as_ref().unwrap_or(&Many(vec![Text(default)]))))
    };
    Ok(Thresholds {
        spend: limit_or("spend", &written.spend, "100 USD")?,
        owner_spend: limit_or("owner_spend", &written.owner_spend, "50 USD")?,
        bulk: written.bulk.unwrap_or(25),
    })
}

fn recipients(list: &Texts) -> Result<RecipientSet, Problem> {
    let mut set = RecipientSet::default();
    let mut insert = |entry: &Text| match list_named(entry) {
        Some(_) => Err("a list cannot name another list; name both in `to`".to_owned()),
        None => set.insert(entry),
    };
    list.as_ref().map(|list| items(list, &mut insert)).transpose()?;
    Ok(set)
}

/// Adds their addresses to `known`.
fn people(
    written: &BTreeMap<&str, format::Person>,
    known: &mut RecipientSet,
) -> Result<BTreeMap<Name, Person>, Problem> {
    let mut accounts = HashMap::default();
    let people: BTreeMap<Name, Person> = named(written, |person_name, person| {
        if person_name.starts_with("group:") || person_name.starts_with("role:") {
            return Err("a person's name cannot start with `group:` or `role:`".into());
        }
        let mut addresses = Vec::new();
        for (key, address) in
            [("email", &person.email), ("slack", &person.slack), ("telegram", &person.telegram)]
        {
            given(key, address, |address| {
                if address.contains('*') {
                    return Err(
                        "a person's address cannot be a pattern; put patterns on the list `known`".to_owned()
                    );
                }
                addresses.push((key, Name::from(address.trim())));
                // An answer from a chat account must belong to one person.
                match accounts.insert((key, address.to_string()), person_name.clone()) {
                    Some(other) if key != "email" => {
                        Err(format!("`{other}` has the same account; keep it on one"))
                    }
                    _ => known.insert(address),
                }
            })?;
        }
        let groups = texts("groups", &person.groups, name)?.unwrap_or_default();
        let notify =
            person.notify.iter().flat_map(|kinds| &kinds.0).map(|kind| <&str>::from(*kind).into()).collect();
        Ok((person_name, Person { role: person.role, groups, disabled: person.disabled, addresses, notify }))
    })?;
    if !people.values().any(|person| person.role == Role::Owner && !person.disabled) {
        return Err("there must be an owner who is not disabled; give someone `role: owner`".into());
    }
    Ok(people)
}

fn agent(written: &format::Agent, names: &Names) -> Result<Agent, Problem> {
    Ok(Agent {
        keeper: at("keeper", names.person(&written.keeper))?,
        level: written.level.unwrap_or(Level::Ask),
        folders: texts("folders", &written.folders, folder)?.unwrap_or_default(),
        tools: names.tools(&written.tools)?,
        shared: written.shared,
        frozen: written.frozen,
        trust_phone: written.trust_phone,
        ask_before_handoff: written.ask_before_handoff,
        observe_until: given("observe_until", &written.observe_until, |text| deadline(text, names.zone))?,
    })
}

fn rule(name: Name, written: &format::Rule, names: &Names) -> Result<Rule, Problem> {
    let note = written.note.map(|note| note.to_string());
    Ok(Rule { name, then: written.then, note, selector: names.selector(written.selector())? })
}

fn route(name: Name, written: &format::Route, names: &Names) -> Result<Route, Problem> {
    if !(1..=SEATS_MAX).contains(&written.needs.0.len()) {
        return Err(Problem::new(format!("a route needs from 1 to {SEATS_MAX} seats, such as [admin]"))
            .under("needs"));
    }
    Ok(Route {
        name,
        selector: names.selector(written.selector())?,
        needs: at("needs", items(&written.needs, |seat| names.seat(seat)))?,
        covers: matters(&written.covers),
        escalate: given("escalate", &written.escalate, |escalation| {
            let after = at("after", parse_duration(&escalation.after))?;
            at("to", names.seat(&escalation.to)).map(|to| Escalation { after, to })
        })?,
        expires: given("expires", &written.expires, lifetime)?,
        self_approval: written.self_approval,
        note_required: written.note_required,
        gated: written.gate.is_some(),
    })
}

fn delegation(name: Name, written: &format::Delegation, names: &Names) -> Result<Delegation, Problem> {
    let selector = names.selector(written.selector())?;
    let mut covers = matters(&written.covers);
    if selector.up_to.is_some() && !covers.contains(&Matter::Spend) {
        covers.push(Matter::Spend);
    }
    Ok(Delegation {
        name,
        from: at("from", names.person(&written.from))?,
        delegate: at("delegate", names.delegate(&written.delegate))?,
        covers,
        selector,
    })
}

fn matters(written: &Option<Many<Matter>>) -> Vec<Matter> {
    written.clone().map(|matters| matters.0).unwrap_or_default()
}

fn budget(name: Name, written: &format::Budget, names: &Names) -> Result<Budget, Problem> {
    Ok(Budget {
        name,
        limit: at("limit", limit(&written.limit))?,
        per: written.per,
        beyond: match written.beyond {
            Some(Beyond::Deny) => Verdict::Deny,
            Some(Beyond::Ask) | None => Verdict::Ask,
        },
        selector: names.selector(written.selector())?,
    })
}

fn routine(written: &format::Routine, names: &Names) -> Result<Routine, Problem> {
    Ok(Routine {
        agent: at("agent", names.agent(&written.agent))?,
        level: written.level,
        instructions: written.instructions.map(|text| text.to_string()),
        allow: texts("allow", &written.allow, |text| names.action(text))?.unwrap_or_default(),
    })
}
