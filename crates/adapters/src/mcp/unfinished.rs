//! Allowed calls that go on after their request: they need more input, or have become a task of the server's.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use sayso_client::proto::Outcome;
use serde_json::Value;

use super::catalog::digest;
use crate::proxy::gate::Permit;
use crate::proxy::lock;
use crate::proxy::message::Message;
use crate::proxy::object::Object;

/// A little less than the time for which Sayso repeats an allow to the same attempt.
const ROUNDS_LIFE: Duration = Duration::from_secs(9 * 60);
/// Sayso remembers every call for at least this long.
const TASK_LIFE: Duration = Duration::from_secs(23 * 3600);
const UNFINISHED_MAX: usize = 10_000;

/// A call that is forgotten here is reported as `unknown`.
#[derive(Default)]
pub struct Unfinished(Mutex<HashMap<Key, Vec<Parked>>>);

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Round(String),
    Task(String),
}

struct Parked {
    permit: Box<Permit>,
    allowed_at: Instant,
    life: Duration,
}

/// Stands for a call's next round: the same tool and arguments, with the state that the server gave.
fn round(params: &Object, state: Option<String>) -> Key {
    let arguments = params.get("arguments").map_or("{}", |arguments| arguments.get());
    let arguments = serde_json::from_str(arguments).unwrap_or_else(|_| Value::from(arguments));
    Key::Round(digest(&serde_json::json!([params.text("name"), arguments, state]).to_string()))
}

impl Unfinished {
    /// Keeps the permit if `result` does not end its call, and else gives it back.
    pub fn keep(
        &self,
        permit: Box<Permit>,
        allowed_at: Instant,
        params: &Object,
        result: &Object,
    ) -> Option<Box<Permit>> {
        let task = result.object("task").text("taskId").filter(|_| params.get("task").is_some());
        let (key, life) = match (result.text("resultType").as_deref(), task) {
            (Some("input_required"), _) => (round(params, result.text("requestState")), ROUNDS_LIFE),
            (Some("task"), _) => (Key::Task(result.text("taskId").unwrap_or_default()), TASK_LIFE),
            (_, Some(task)) => (Key::Task(task), TASK_LIFE),
            _ => return Some(permit),
        };
        let mut all = lock(&self.0);
        all.values_mut().for_each(|parked| parked.retain(|one| one.allowed_at.elapsed() < one.life));
        all.retain(|_, parked| !parked.is_empty());
        if all.len() < UNFINISHED_MAX {
            all.entry(key).or_default().push(Parked { permit, allowed_at, life });
        }
        None
    }

    /// The permit of the call that these parameters continue. It is given out once.
    pub fn resume(&self, params: &Object) -> Option<(Box<Permit>, Instant)> {
        params.get("requestState").or(params.get("inputResponses"))?;
        let parked = lock(&self.0).get_mut(&round(params, params.text("requestState")))?.pop()?;
        (parked.allowed_at.elapsed() < parked.life).then_some((parked.permit, parked.allowed_at))
    }

    /// Reports a call once a response shows that its task has ended.
    pub fn follow_task(&self, request: &Message, response: &Message) {
        let is_about_a_task = request.method.as_ref().is_some_and(|method| method.starts_with("tasks/"));
        let Some(task) = request.params.text("taskId").filter(|_| is_about_a_task) else { return };
        let Some(result) = response.members.read::<Object>("result") else { return };
        let (outcome, said) = match result.text("status").as_deref() {
            _ if request.is("tasks/result") => outcome(&result),
            Some("completed") => outcome(&result.object("result")),
            Some("failed" | "cancelled") => (Outcome::Unknown, "its task did not complete"),
            _ => return,
        };
        for parked in lock(&self.0).remove(&Key::Task(task)).into_iter().flatten() {
            parked.permit.end(outcome, said);
        }
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

/// A tool that gives an error may still have had an effect.
pub fn outcome(result: &Object) -> (Outcome, &'static str) {
    match result.read("isError") {
        Some(true) => (Outcome::Unknown, "the tool gave an error"),
        _ => (Outcome::Succeeded, ""),
    }
}
