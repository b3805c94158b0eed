//! What scenarios cannot say of a tenant: its keys, its messages, its records and their sizes.

mod channels;
mod erasing;
mod format;
mod messages;
mod owners;
mod plans;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Actor, Answer, Apply, Caller, Change, Memory, Reply, Tenant};
use crate::call::{Attempt, Call, Context, Given, Outcome};
use crate::card::{Card, CardId};
use crate::draft::Draft;
use crate::grant::{Reach, Scope};
use crate::time::Time;
use crate::view::Decision;
use crate::{Limits, Reason, Result};

const NOW: Time = Time(1_894_006_800_000);
const POLICY: &str = "
people: {olivia: {role: owner}, adam: {role: admin}, maya: {role: member}}
agents: {inbox: {keeper: maya, folders: [/srv/inbox]}}
connectors:
  mail: {actions: {send: {effect: message, to: $.to}, list: {effect: read, taints: true}}}
  crm: {actions: {update: {effect: write}}}
  pay: {actions: {transfer: {effect: pay, to: $.payee, amount: $.amount, currency: USD}}}
budgets: {all: {limit: 500 USD, per: month, beyond: deny}}";

struct Acme(Memory);

impl Acme {
    fn new() -> Acme {
        Acme(Memory::new(POLICY, NOW).unwrap())
    }

    fn run<T>(&mut self, command: impl FnMut(&mut Tenant) -> Result<T>) -> T {
        self.0.handle(NOW, command).unwrap()
    }

    fn check_in(&mut self, id: &str, call: &Call, context: &Context) -> Reply {
        self.run(|tenant| tenant.check(&agent(), &attempt(id), call, context))
    }

    fn check(&mut self, id: &str, call: &Call) -> Reply {
        self.check_in(id, call, &context())
    }

    /// Checks an id again, as a new attempt.
    fn retry(&mut self, id: &str, call: &Call) -> Reply {
        let attempt = Attempt { attempt: "again".into(), ..attempt(id) };
        self.run(|tenant| tenant.check(&agent(), &attempt, call, &context()))
    }

    fn propose(&mut self, id: &str, steps: &[Call]) -> CardId {
        self.run(|tenant| tenant.propose(&agent(), &attempt(id), steps, &context())).card.unwrap()
    }

    fn answer(&mut self, card: CardId, answer: &Answer) -> Arc<Card> {
        self.run(|tenant| tenant.answer(&person("olivia"), card, answer))
    }

    fn approve(&mut self, card: CardId, scope: Scope) -> Arc<Card> {
        self.answer(
            card,
            &Answer { reach: Reach { scope, similar: false }, ..Answer::new(Decision::Approve) },
        )
    }

    fn report(&mut self, id: &str, result: &str) {
        self.run(|tenant| tenant.report(&agent(), &attempt(id), Outcome::Succeeded, result));
    }

    fn card(&mut self, id: CardId) -> (Arc<Card>, Draft) {
        self.run(|tenant| tenant.card(id))
    }

    fn patch(&mut self, by: &str, patch: &str) -> Result<Reply> {
        let apply = Apply::new(Change::Patch(patch.to_owned()));
        self.0.handle(NOW, |tenant| Ok(tenant.apply(&person(by), &apply)?.reply))
    }

    fn stores(&self, text: &str) -> bool {
        self.0.records.values().any(|(value, _)| String::from_utf8_lossy(value).contains(text))
    }

    fn details(&self) -> String {
        self.0
            .log
            .iter()
            .flat_map(|logged| &logged.detail)
            .map(|detail| String::from_utf8_lossy(detail))
            .collect()
    }
}

fn agent() -> Caller {
    Actor::Agent("inbox".into()).into()
}

fn person(name: &str) -> Caller {
    Actor::Person(name.into()).into()
}

fn attempt(id: &str) -> Attempt {
    Attempt { id: id.into(), attempt: "first".into() }
}

fn context() -> Context {
    Context { task: Some("t1".into()), ..Context::default() }
}

fn call(action: &str, args: Value) -> Call {
    Call::parse(action, &args.to_string(), Given::default(), &Limits::default()).unwrap()
}

fn mail(to: &str) -> Call {
    call("mail.send", json!({"to": to}))
}
