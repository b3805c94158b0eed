//! Backtests, suggestions, tightenings and saved scenarios, on histories that scenarios make.

mod backtests;
mod entries;
mod suggestions;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::card::CardId;
use crate::event::Kind;
use crate::policy::{Policy, Verdict};
use crate::scenario::{Host, START, run_file_on};
use crate::tenant::{Actor, Apply, Caller, Change, History, Memory, Remedy, Replay};
use crate::time::{DAY, Time};
use crate::{Result, Tenant};

const ACME: &str = include_str!("../../../../../tests/scenarios/acme.yaml");

fn person(name: &str) -> Caller {
    Actor::Person(name.into()).into()
}

pub fn history(memory: &mut Memory, who: &str, other: Option<&Policy>) -> Arc<History> {
    memory.handle(START, |tenant| tenant.history(&person(who), 3000 * DAY, other)).unwrap()
}

pub fn replay<R: Reader>(memory: &Memory, history: &Arc<History>, mut reader: R) -> R {
    let mut replay = Replay::new(history, history.policy.clone());
    for logged in memory.log.iter().filter(|logged| logged.event.at >= history.start) {
        let event = serde_json::to_vec(&logged.event).unwrap();
        if let Some(recorded) = history.read(&event, logged.detail.as_deref()).unwrap() {
            reader.read(&recorded, replay.play(&recorded).as_ref());
        }
    }
    reader
}

fn changed(memory: &mut Memory, patch: &Value) -> Arc<Policy> {
    memory
        .handle(START, |tenant| tenant.changed(&person("olivia"), &Change::Patch(patch.to_string())))
        .unwrap()
}

pub fn backtest(memory: &mut Memory, who: &str, patch: &Value) -> Report {
    let policy = changed(memory, patch);
    let history = history(memory, who, Some(&policy));
    replay(memory, &history, Backtest::new(&history, policy)).report
}

/// Overruled, newly allowed, asked and denied, differently routed, and unknown.
pub fn differences(report: &Report) -> [u64; 6] {
    let Report { overruled, newly_allowed, newly_asked, newly_denied, differently_routed, unknown, .. } =
        report;
    [overruled, newly_allowed, newly_asked, newly_denied, differently_routed, unknown]
        .map(|findings| findings.count)
}

struct Shared(Rc<RefCell<Memory>>);

impl Host for Shared {
    fn handle<T>(&mut self, now: Time, command: impl FnMut(&mut Tenant) -> Result<T>) -> Result<T> {
        self.0.borrow_mut().handle(now, command)
    }
}

/// The example company, with a patch, after these steps of a scenario, one a line.
fn after(with: &str, steps: &str) -> Memory {
    let steps: Vec<_> = steps.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let given = "{agent: inbox, origin: direct}";
    let text = format!(
        "policy: p\ngiven: {given}\nscenarios: [{{name: n, with: {with}, steps: [{}]}}]",
        steps.join(", ")
    );
    let mut kept = None;
    let outcomes = run_file_on(&text, &|_| Ok(ACME.into()), |policy, now| {
        Ok(Shared(kept.insert(Rc::new(RefCell::new(Memory::new(policy, now)?))).clone()))
    });
    assert_eq!(outcomes.unwrap()[0].failure, None);
    Rc::into_inner(kept.unwrap()).unwrap().into_inner()
}
