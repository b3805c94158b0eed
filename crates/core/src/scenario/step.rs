//! Reads one step of a scenario: what it does, and what it expects.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Map, Value};
use strum::VariantNames;

use super::expect::Expected;
use super::keys::Keys;
use crate::call::{Context, Given, Outcome};
use crate::card::State;
use crate::grant::Reach;
use crate::policy::{Verdict, parse_duration};
use crate::tenant::Answer;
use crate::view::Decision;
use crate::yaml::{Problem, quoted, read, to_yaml, unknown};
use crate::{Name, json};

const TIMES_MAX: u32 = 100_000;

/// What `given` may hold: the agent, and the keys of a context.
#[rustfmt::skip]
const GIVEN: &[&str] = &[
    "agent", "requester", "origin", "task", "thread", "routine", "instructions", "cwd", "home", "facts",
    "project", "channel", "unattended", "editable", "batch", "why", "priority", "expires_in", "metadata",
    "definition",
];
const EXPECTING: &[&str] = &["expect", "because", "approvers"];
const ANSWERING: &[&str] = &["by", "note", "version"];

/// A kind of step: its key, its other keys, and what it can expect beside `error`.
type Verb = (&'static str, &'static [&'static [&'static str]], &'static [&'static str]);

const VERBS: [Verb; 13] = [
    ("call", &[&["args", "id", "runs"], GIVEN, EXPECTING], Verdict::VARIANTS),
    ("retry", &[&["same_attempt", "runs"], EXPECTING], Verdict::VARIANTS),
    ("plan", &[&["id"], GIVEN, EXPECTING], Verdict::VARIANTS),
    ("apply", &[&["id", "by", "agent", "requester", "why"], EXPECTING], Verdict::VARIANTS),
    ("approve", &[&["scope", "similar", "args"], ANSWERING, EXPECTING], State::VARIANTS),
    ("deny", &[ANSWERING, EXPECTING], State::VARIANTS),
    ("revise", &[ANSWERING, EXPECTING], State::VARIANTS),
    ("cancel", &[ANSWERING, EXPECTING], State::VARIANTS),
    ("reopen", &[&["by", "note"], EXPECTING], State::VARIANTS),
    ("card", &[&["reminders"], EXPECTING], State::VARIANTS),
    ("report", &[&["outcome"], EXPECTING], &[]),
    ("end_task", &[&["agent", "requester", "expect", "because"]], &[]),
    ("wait", &[], &[]),
];

pub struct Step {
    pub act: Act,
    pub expected: Expected,
    /// Which of its `times` this is.
    pub round: Option<u32>,
}

pub enum Act {
    Send { id: Name, request: Box<Request> },
    Retry { id: Name, same_attempt: bool },
    Answer { id: Name, by: Option<Name>, answer: Answer },
    Reopen { id: Name, by: Option<Name>, note: String },
    Card { id: Name },
    Report { id: Name, outcome: Outcome },
    EndTask { agent: Name, task: Name, requester: Option<Name> },
    Wait(Duration),
}

/// What has an id, and can be sent again.
#[derive(Clone)]
pub struct Request {
    pub sender: Sender,
    pub context: Context,
    pub body: Body,
}

#[derive(Clone)]
pub enum Sender {
    Agent(Name),
    By(Name),
}

#[derive(Clone)]
pub enum Body {
    Call(Written),
    Plan(Vec<Written>),
    Patch(String),
}

/// A call that has not been checked for being valid.
#[derive(Clone)]
pub struct Written {
    pub action: String,
    pub args: Value,
    pub facts: Given,
}

/// The keys of [`GIVEN`] that are in force.
#[derive(Clone, Default)]
pub struct Defaults(Map<String, Value>);

impl Defaults {
    /// With the `given` of a file or a scenario laid over them.
    pub fn with_given(&self, keys: &Keys) -> Result<Defaults, Problem> {
        let laid_over = keys.with("given", |given| self.with(Keys::of(given)?.only(GIVEN)?))?;
        Ok(laid_over.unwrap_or_else(|| self.clone()))
    }

    fn with(&self, keys: Keys) -> Result<Defaults, Problem> {
        let mut defaults = self.clone();
        let given = keys.0.iter().filter(|(key, _)| GIVEN.contains(&key.as_str()));
        defaults.0.extend(given.map(|(key, value)| (key.clone(), value.clone())));
        Keys(&defaults.0).get::<Name>("agent")?;
        Keys(&defaults.0).with("facts", facts)?;
        defaults.context()?;
        Ok(defaults)
    }

    fn agent(&self) -> Result<Name, Problem> {
        Keys(&self.0).get("agent")?.ok_or_else(|| "`agent` is missing; name it here or in `given`".into())
    }

    fn context(&self) -> Result<Context, Problem> {
        let keys = Keys(&self.0);
        let label = |key| Ok::<_, Problem>(keys.get::<Name>(key)?.filter(|label| !label.is_empty()));
        Ok(Context {
            requester: label("requester")?,
            origin: keys.get("origin")?,
            task: label("task")?,
            thread: keys.or_default("thread")?,
            routine: label("routine")?,
            instructions: label("instructions")?,
            cwd: label("cwd")?,
            home: label("home")?,
            project: label("project")?,
            channel: label("channel")?,
            unattended: keys.or_default("unattended")?,
            editable: keys.or_default("editable")?,
            batch: label("batch")?,
            why: label("why")?,
            priority: keys.or_default("priority")?,
            expires_in: keys.with("expires_in", duration)?,
            metadata: keys.with("metadata", metadata)?.unwrap_or_default(),
            definition: label("definition")?,
        })
    }

    fn call(&self, keys: Keys) -> Result<Written, Problem> {
        let facts = keys.with("facts", facts)?.or(Keys(&self.0).with("facts", facts)?).unwrap_or_default();
        let args = keys.0.get("args").cloned().unwrap_or_else(|| Map::new().into());
        Ok(Written { action: keys.need("call")?, args, facts })
    }

    fn plan(&self, steps: &[Value]) -> Result<Vec<Written>, Problem> {
        let call = |step| self.call(Keys::of(step)?.only(&["call", "args", "facts"])?);
        let placed = |(position, step): (usize, _)| call(step).map_err(|problem| problem.under(position));
        steps.iter().enumerate().map(placed).collect()
    }
}

impl Step {
    /// The step, as often as it says.
    pub fn repeated(
        value: &Value,
        defaults: &Defaults,
    ) -> Result<impl Iterator<Item = Result<Step, Problem>>, Problem> {
        let times: Option<u32> = Keys::of(value)?.get("times")?;
        if times.is_some_and(|times| !(1..=TIMES_MAX).contains(&times)) {
            return Err(Problem::new(format!("expected a number from 1 to {TIMES_MAX}")).under("times"));
        }
        Ok((1..=times.unwrap_or(1)).map(move |round| match times {
            Some(_) => Step::read(&numbered(value, &round.to_string()), defaults, Some(round)),
            None => Step::read(value, defaults, None),
        }))
    }

    fn read(value: &Value, defaults: &Defaults, round: Option<u32>) -> Result<Step, Problem> {
        let keys = Keys::of(value)?;
        let (verb, _, words) = verb(keys)?;
        let act = act(verb, keys, &defaults.with(keys)?)?;
        Ok(Step { act, expected: Expected::read(keys, words)?, round })
    }
}

/// The kind of a step whose keys all belong to it.
fn verb(keys: Keys) -> Result<Verb, Problem> {
    let keys_of = |(verb, others, _): Verb| [&[verb, "times"][..], &others.concat()].concat();
    let all = || crate::reason::distinct(VERBS.into_iter().flat_map(keys_of));
    let Some(verb) = VERBS.into_iter().find(|(verb, ..)| keys.0.contains_key(*verb)) else {
        keys.only(&all())?;
        return Err(format!("a step needs one of `{}`", VERBS.map(|(verb, ..)| verb).join("`, `")).into());
    };
    let valid = keys_of(verb);
    let Some(key) = keys.other_than(&valid) else { return Ok(verb) };
    let message = match all().contains(&key) {
        true => format!("the key {} does not belong to a `{}` step", quoted(key), verb.0),
        false => unknown("key", key, valid),
    };
    Err(Problem::new(message).under(key))
}

fn act(verb: &str, keys: Keys, defaults: &Defaults) -> Result<Act, Problem> {
    let (by, note) = (keys.get::<Name>("by")?, keys.or_default("note")?);
    let send = |sender, context, body| {
        Ok(Act::Send { id: keys.or_default("id")?, request: Box::new(Request { sender, context, body }) })
    };
    let send_as_agent = |body| send(Sender::Agent(defaults.agent()?), defaults.context()?, body);
    let answer = |decision, by, note| {
        let reach = Reach { scope: keys.or_default("scope")?, similar: keys.or_default("similar")? };
        let args_json = keys.value("args").map(Value::to_string);
        let answer = Answer { decision, version: keys.get("version")?, note, reach, args_json };
        Ok(Act::Answer { id: keys.need(verb)?, by, answer })
    };
    let value = keys.value(verb).ok_or_else(|| Problem::new("expected a value").under(verb))?;
    match (verb, by) {
        ("call", _) => send_as_agent(Body::Call(defaults.call(keys)?)),
        ("plan", _) => {
            let steps = value.as_array().ok_or_else(|| "expected a list of calls".into());
            send_as_agent(Body::Plan(
                steps.and_then(|steps| defaults.plan(steps)).map_err(|problem| problem.under(verb))?,
            ))
        }
        ("apply", None) => send_as_agent(Body::Patch(to_yaml(value))),
        ("apply", Some(_)) if keys.value("agent").is_some() => {
            Err("a change has `by` or `agent`, not both".into())
        }
        ("apply", Some(by)) => {
            send(Sender::By(by), Defaults::default().with(keys)?.context()?, Body::Patch(to_yaml(value)))
        }
        ("retry", _) => {
            Ok(Act::Retry { id: keys.need(verb)?, same_attempt: keys.or_default("same_attempt")? })
        }
        ("approve", by) => answer(Decision::Approve, by, note),
        ("deny", by) => answer(Decision::Deny, by, note),
        ("revise", by) => answer(Decision::Revise, by, note),
        ("cancel", by) => answer(Decision::Cancel, by, note),
        ("reopen", by) => Ok(Act::Reopen { id: keys.need(verb)?, by, note }),
        ("card", _) => Ok(Act::Card { id: keys.need(verb)? }),
        ("report", _) => Ok(Act::Report { id: keys.need(verb)?, outcome: keys.need("outcome")? }),
        ("end_task", _) => Ok(Act::EndTask {
            agent: defaults.agent()?,
            task: keys.need(verb)?,
            requester: defaults.context()?.requester,
        }),
        _ => duration(value).map(Act::Wait).map_err(|problem| problem.under(verb)),
    }
}

/// The value with `round` for each `{n}` in its strings.
fn numbered(value: &Value, round: &str) -> Value {
    match value {
        Value::String(text) => text.replace("{n}", round).into(),
        Value::Array(items) => items.iter().map(|item| numbered(item, round)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, item)| (key.replace("{n}", round), numbered(item, round))).collect()
        }
        other => other.clone(),
    }
}

fn duration(value: &Value) -> Result<Duration, Problem> {
    Ok(parse_duration(read(value)?)?)
}

fn facts(value: &Value) -> Result<Given, Problem> {
    let keys = Keys::of(value)?.only(&["amount", "currency", "to"])?;
    let amount = keys.value("amount").map(|amount| {
        amount.as_number().and_then(json::decimal).map_or_else(|| text(amount), |exact| exact.to_string())
    });
    Ok(Given { amount, currency: keys.get("currency")?, to: keys.or_default("to")? })
}

fn metadata(value: &Value) -> Result<BTreeMap<String, String>, Problem> {
    Ok(Keys::of(value)?.0.iter().map(|(key, value)| (key.clone(), text(value))).collect())
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
