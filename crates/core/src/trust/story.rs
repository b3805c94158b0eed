//! Writes what happened to one call or card as a scenario, which expects the same to happen again.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::recorded::{CHANGE, PLAN, unreadable, was_judged};
use crate::call::{Outcome, invalid};
use crate::event::{Event, Kind};
use crate::policy::Policy;
use crate::time::{MINUTE, Time};
use crate::yaml::to_yaml;
use crate::{Reason, Result, json, scenario};

/// Later than any scenario's clock.
const FAR_DATE: &str = "2999-01-01";

/// An event with its detail.
pub struct Told {
    pub event: Event,
    detail: Value,
}

impl Told {
    pub fn new(event: Event, detail: Option<&[u8]>) -> Result<Told> {
        let read =
            |detail| json::parse_object(&String::from_utf8_lossy(detail), usize::MAX).map_err(unreadable);
        Ok(Told { event, detail: detail.map(read).transpose()?.unwrap_or_default() })
    }
}

pub struct Saved {
    /// A whole scenario file.
    pub text: String,
    /// Why it fails under the policy in force, if it does.
    pub failure: Option<String>,
}

/// `story` begins with the call. What led up to it is left out if the scenario passes without.
pub fn scenario(lead_up: &[Told], story: &[Told], policy: &Policy, policy_file: &str) -> Result<Saved> {
    let first = story.first().filter(|first| first.event.verdict.is_some());
    let first = first.ok_or_else(|| invalid("this event is not about a call, a plan or a change"))?;
    if first.detail.is_null() {
        return Err(invalid("its arguments were erased or not recorded, so it cannot be a scenario"));
    }
    let document = policy.document.to_string();
    let save = |lead_up: &[Told]| {
        let mut told: Vec<(&Told, bool)> = lead_up.iter().map(|told| (told, false)).collect();
        told.extend(story.iter().map(|told| (told, true)));
        told.sort_by_key(|(told, _)| told.event.seq);
        let text = write(first, &told, policy_file);
        let failure = match scenario::run_file(&text, &|_| Ok(document.clone())) {
            Ok(outcomes) => outcomes.into_iter().find_map(|outcome| outcome.failure),
            Err(problem) => Some(problem),
        };
        Saved { text, failure: failure.map(|problem| problem.to_string()) }
    };
    let alone = save(&[]);
    let whole = (alone.failure.is_some() && !lead_up.is_empty()).then(|| save(lead_up));
    Ok(whole.filter(|whole| whole.failure.is_none()).unwrap_or(alone))
}

/// Each event comes with whether its result is to be expected.
fn write(first: &Told, told: &[(&Told, bool)], policy_file: &str) -> String {
    let mut writer =
        Writer { clock: told.first().map_or(first.event.at, |(told, _)| told.event.at), ..Writer::default() };
    told.iter().for_each(|(told, expects)| _ = writer.add(told, *expects));
    let Event { seq, at, agent, person, action, .. } = &first.event;
    let who = agent.as_deref().or(person.as_deref()).unwrap_or_default();
    let name = format!("{} by {who}, as in event {seq} at {at}", action.as_deref().unwrap_or_default());
    let mut scenario = json!({"name": name, "steps": writer.steps});
    if first.event.reasons.contains(&Reason::Observed) {
        scenario["with"] = json!({"agents": {who: {"observe_until": FAR_DATE}}});
    } else if action.as_deref() == Some(CHANGE) {
        scenario["with"] = patch(&first.detail, "before");
    }
    to_yaml(&json!({"policy": policy_file, "scenarios": [scenario]}))
}

#[derive(Default)]
struct Writer {
    steps: Vec<Value>,
    /// The real time that the scenario's clock stands for.
    clock: Time,
    /// The scenario's id for each real card, and for each real call that ran; and that card's or call's action.
    ids: BTreeMap<String, (String, String)>,
}

impl Writer {
    /// `None` if the event is no step.
    fn add(&mut self, Told { event, detail }: &Told, expects: bool) -> Option<()> {
        let (own_id, action) = (format!("e{}", event.seq), event.action.as_deref().unwrap_or_default());
        let call_id = format!("{:?} {:?}", event.agent, event.id);
        let opening = event.card.and_then(|card| self.ids.get(&card.to_string())).cloned();
        let answer = |verb: &str| {
            let (id, _) = opening.as_ref()?;
            Some(
                json!({verb: id, "by": event.person, "note": detail["note"], "args": detail["args"], "scope": event.scope}),
            )
        };
        let mut step = match event.kind {
            _ if action == CHANGE && !expects => return None,
            Kind::CardClaimed if opening.as_ref()?.1 != PLAN => json!({"retry": opening.as_ref()?.0}),
            Kind::CallChecked | Kind::PolicyApplied if expects => request(event, detail, &own_id)?,
            _ if was_judged(event) || event.kind == Kind::CardClaimed => request(event, detail, &own_id)?,
            Kind::CardVoted | Kind::CardApproved | Kind::CardEdited if event.person.is_some() => {
                answer("approve")?
            }
            Kind::CardDenied => answer("deny")?,
            Kind::CardRevised => answer("revise")?,
            Kind::CardCancelled if event.cause.is_none() => answer("cancel")?,
            Kind::CardReopened => answer("reopen")?,
            Kind::CardExpired => answer("card")?,
            Kind::GrantGiven if event.similar => {
                return self.steps.last_mut().map(|last| last["similar"] = true.into());
            }
            Kind::CallReported if event.outcome == Some(Outcome::Failed) => {
                json!({"report": self.ids.get(&call_id)?.0, "outcome": event.outcome})
            }
            Kind::TaskEnded => {
                json!({"end_task": event.task, "agent": event.agent, "requester": event.requester})
            }
            _ => return None,
        };
        if let Some(id) = step["retry"].as_str().or(step["id"].as_str()) {
            let card = event.card.filter(|_| event.kind == Kind::CardOpened).map(|card| card.to_string());
            self.ids.extend(
                card.into_iter().chain([call_id]).map(|real| (real, (id.to_owned(), action.to_owned()))),
            );
        }
        self.wait_for(event);
        if event.reasons.contains(&Reason::AlreadyClaimed) {
            self.push(std::mem::replace(&mut step, json!({"retry": own_id})));
        }
        // An edit or a change may go on to another state at once.
        let settles = event.kind == Kind::CardEdited || event.kind == Kind::CardApproved && action == CHANGE;
        if expects && !settles {
            step["expect"] = event.verdict.map_or_else(|| json!(event.state), |verdict| json!(verdict));
            step["because"] = json!(Some(&event.reasons).filter(|reasons| !reasons.is_empty()));
        }
        self.push(step);
        Some(())
    }

    fn push(&mut self, mut step: Value) {
        step.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
        self.steps.push(step);
    }

    /// Leaves out short pauses, but not one that a deadline falls in.
    fn wait_for(&mut self, event: &Event) {
        let expired = event.kind == Kind::CardExpired;
        if expired || self.clock + MINUTE <= event.at {
            let seconds = (event.at.0 - self.clock.0).max(0) / 1000 + i64::from(expired);
            self.steps.push(json!({"wait": format!("{seconds}s")}));
            self.clock.0 += seconds * 1000;
        }
    }
}

/// The step that sends the event's call, plan or change.
fn request(event: &Event, detail: &Value, id: &str) -> Option<Value> {
    let mut step = detail.as_object()?.get("context").cloned().unwrap_or_else(|| json!({}));
    let call = |action: &Value, detail: &Value| {
        let facts = detail.get("facts").map(|facts| ("facts", facts.clone()));
        Value::from_iter(
            [("call", action.clone()), ("args", detail["args"].clone())].into_iter().chain(facts),
        )
    };
    let body = match event.action.as_deref()? {
        CHANGE => json!({"apply": patch(detail, "after"), "by": event.person}),
        PLAN => {
            let steps = detail["steps"].as_array()?.iter().map(|step| call(&step["action"], step));
            json!({"plan": steps.collect::<Value>()})
        }
        action => call(&action.into(), detail),
    };
    let Event { agent, requester, origin, task, .. } = event;
    let sender = json!({"id": id, "agent": agent, "requester": requester, "origin": origin, "task": task});
    for keys in [body, sender] {
        step.as_object_mut()?.extend(keys.as_object()?.clone());
    }
    Some(step)
}

/// The merge patch that gives each value of a change as it was `before`, or `after`.
fn patch(detail: &Value, side: &str) -> Value {
    let mut patch = json!({});
    for difference in detail["differences"].as_array().into_iter().flatten() {
        let keys = difference["path"].as_array().into_iter().flatten().filter_map(Value::as_str);
        *keys.fold(&mut patch, |within, key| &mut within[key]) = difference[side].clone();
    }
    patch
}
