//! The shapes that `--json` prints, and JSON text passed on with all its digits.

pub use sayso_client::json::{compact, indented};
use sayso_client::proto::{self, Outcome};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::text::instant;

/// A value that serializes as an object with these keys, in this order.
macro_rules! object {
    ($($key:ident: $value:expr),* $(,)?) => {{
        #[allow(non_camel_case_types)]
        mod shape {
            #[derive(serde::Serialize)]
            pub struct Object<$($key),*> { $(pub $key: $key),* }
        }
        shape::Object { $($key: $value),* }
    }};
}
pub(crate) use object;

/// `null` for a text that is not set.
pub fn set(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// JSON text as a value on one line, or `null` if there is none.
pub fn embedded(json: &str) -> Option<Box<RawValue>> {
    RawValue::from_string(compact(json)).ok()
}

pub fn list<'a, T, S>(items: &'a [T], shape: impl Fn(&'a T) -> S) -> Vec<S> {
    items.iter().map(shape).collect()
}

fn outcome(outcome: Outcome) -> Option<&'static str> {
    (outcome != Outcome::Unspecified).then(|| outcome.word())
}

pub fn checked<'a>(response: &'a proto::CheckResponse, attempt: &'a str) -> impl Serialize + 'a {
    object! {
        verdict: response.verdict().word(),
        reasons: &response.reasons,
        id: &response.id,
        attempt: set(attempt),
        card: set(&response.card),
        args: embedded(&response.args_json),
        message: &response.message,
        outcome: outcome(response.outcome()),
        result: set(&response.result),
        policy_version: response.policy_version,
    }
}

pub fn card(card: &proto::Card) -> impl Serialize {
    let only_call = card.calls.first().filter(|call| call.action == card.action);
    object! {
        card: &card.id,
        id: &card.id,
        version: card.version,
        state: card.state().word(),
        action: &card.action,
        title: &card.title,
        agent: set(&card.agent),
        requester: &card.requester,
        reasons: &card.reasons,
        explanations: &card.explanations,
        args: only_call.and_then(|call| embedded(&call.args_json)),
        calls: list(&card.calls, call),
        differences: list(&card.differences, difference),
        shortened: card.shortened,
        erased: card.erased,
        task: set(&card.task),
        origin: set(&card.origin),
        routine: set(&card.routine),
        cwd: set(&card.cwd),
        project: set(&card.project),
        channel: set(&card.channel),
        batch: set(&card.batch),
        why: set(&card.why),
        metadata: card.metadata.iter().collect::<std::collections::BTreeMap<_, _>>(),
        priority: card.priority,
        tainted: card.tainted,
        create_time: instant(card.create_time),
        expire_time: instant(card.expire_time),
        reminders: card.reminders,
        routes: list(&card.routes, route),
        votes: list(&card.votes, |vote| object! { person: &vote.person, time: instant(vote.time) }),
        approvers: &card.approvers,
        ended_by: set(&card.ended_by),
        notes: list(&card.notes, |note| object! { person: set(&note.person), text: &note.text, time: instant(note.time) }),
        decisions: card.decisions().map(proto::Decision::word).collect::<Vec<_>>(),
        offers: list(&card.offers, offer),
        editable: card.editable,
        reopenable: card.reopenable,
        failed_deliveries: list(&card.failed_deliveries, |failed| {
            object! { channel: &failed.channel, person: set(&failed.person), cause: &failed.cause, retrying: failed.retrying }
        }),
    }
}

fn offer(offer: &proto::Offer) -> impl Serialize {
    object! { scope: offer.scope().word(), similar: offer.similar, description: &offer.description }
}

fn call(call: &proto::CardCall) -> impl Serialize {
    object! {
        action: &call.action,
        title: &call.title,
        effect: set(&call.effect),
        args: embedded(&call.args_json),
        original_args: embedded(&call.original_args_json),
        to: &call.to,
        paths: &call.paths,
        amount: set(&call.amount),
        count: call.count,
        parts: list(&call.parts, part),
        claimed: call.claimed,
        outcome: outcome(call.outcome()),
        result: set(&call.result),
    }
}

pub fn part(part: &proto::Part) -> impl Serialize {
    object! {
        action: &part.action,
        effect: &part.effect,
        to: set(&part.to),
        path: set(&part.path),
        command: set(&part.command),
        verdict: part.verdict().word(),
        rung: part.rung,
        reasons: &part.reasons,
        rules: &part.rules,
        grant: set(&part.grant),
    }
}

pub fn route(route: &proto::Route) -> impl Serialize {
    object! {
        name: &route.name,
        seats: &route.seats,
        empty_seats: &route.empty_seats,
        note_required: route.note_required,
    }
}

pub fn difference(difference: &proto::Difference) -> impl Serialize {
    object! {
        path: &difference.path,
        before: embedded(&difference.before_json),
        after: embedded(&difference.after_json),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str =
        "{\"n\" : 9007199254740993.10,\n \"s\": \"\\u0072m, \\\"é\\\\\", \"e\": [ ], \"l\": [1, {}]}";

    #[test]
    fn embedding_keeps_every_digit_on_one_line() {
        let want = r#"{"n":9007199254740993.10,"s":"\u0072m, \"é\\","e":[],"l":[1,{}]}"#;
        assert_eq!(embedded(JSON).unwrap().get(), want);
        assert!(embedded("").is_none() && embedded("{\"cut\": \"sho").is_none());
    }

    #[test]
    fn indenting_keeps_every_digit_and_resolves_escapes() {
        let want = r#"{
  "n": 9007199254740993.10,
  "s": "rm, \"é\\",
  "e": [],
  "l": [
    1,
    {}
  ]
}"#;
        assert_eq!(indented(JSON).join("\n"), want);
    }
}
