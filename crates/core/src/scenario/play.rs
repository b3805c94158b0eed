//! Plays the agents and the people of one scenario against its tenant.

use foldhash::HashMap;
use smol_str::ToSmolStr;

use super::expect::{ERROR, Found};
use super::step::{Act, Body, Request, Sender, Step, Written};
use super::{Host, START};
use crate::call::{Attempt, Call};
use crate::card::{Card, CardId};
use crate::policy::Verdict;
use crate::tenant::{Actor, Answer, Apply, Caller, Change, Reply};
use crate::time::Time;
use crate::view::View;
use crate::yaml::{Problem, unknown};
use crate::{Error, Limits, Name, Rejection, Result, Tenant, json};

pub struct Player<H> {
    host: H,
    now: Time,
    ids: HashMap<Name, Sent>,
    attempts: u64,
}

/// What came of a step, and its card if it has one.
type Acted = (Result<Found>, Option<CardId>);

/// What was last done under one id.
#[derive(Clone)]
struct Sent {
    request: Request,
    attempt: Attempt,
    card: Option<CardId>,
    allowed: Option<(Sender, Attempt)>,
}

impl<H: Host> Player<H> {
    pub fn new(host: H) -> Self {
        Player { host, now: START, ids: HashMap::default(), attempts: 0 }
    }

    pub fn play(&mut self, step: Step) -> Result<(), Problem> {
        let (result, card) = self.act(step.act)?;
        let card = card.filter(|_| step.expected.is_about_the_card());
        let failure = match result.or_else(refusal).and_then(|found| self.with_card(found, card)) {
            Ok(found) => step.expected.mismatch(&found),
            Err(error) => Some(error.to_string()),
        };
        match (failure.or_else(|| self.host.after_step().err().map(|error| error.to_string())), step.round) {
            (None, _) => Ok(()),
            (Some(failure), None) => Err(failure.into()),
            (Some(failure), Some(round)) => Err(format!("with n = {round}: {failure}").into()),
        }
    }

    /// The problem is an unknown id.
    fn act(&mut self, act: Act) -> Result<Acted, Problem> {
        let done = |()| Found { word: "no error", ..Found::default() };
        Ok(match act {
            Act::Send { id, request } => {
                let attempt = self.new_attempt(id);
                self.send(*request, attempt)
            }
            Act::Retry { id, same_attempt } => {
                let Sent { request, attempt, .. } = self.sent(&id)?.clone();
                let attempt = if same_attempt { attempt } else { self.new_attempt(id) };
                self.send(request, attempt)
            }
            Act::Answer { id, by, answer } => self.on_card(&id, |tenant, card| {
                let answer = Answer { version: answer.version.or(Some(card.version)), ..answer.clone() };
                tenant.answer(&answerer(tenant, &by, card)?, card.id, &answer).map(drop)
            })?,
            Act::Reopen { id, by, note } => self.on_card(&id, |tenant, card| {
                tenant.reopen(&answerer(tenant, &by, card)?, card.id, &note).map(drop)
            })?,
            Act::Card { id } => self.on_card(&id, |_, _| Ok(()))?,
            Act::Report { id, outcome } => {
                let Sent { request, attempt, card, allowed } = self.sent(&id)?.clone();
                let (sender, attempt) = allowed.unwrap_or((request.sender, attempt));
                let report =
                    |tenant: &mut Tenant| tenant.report(&caller(tenant, &sender), &attempt, outcome, "");
                (self.host.handle(self.now, report).map(done), card)
            }
            Act::EndTask { agent, task, requester } => {
                let agent = Actor::Agent(agent).into();
                (
                    self.host
                        .handle(self.now, |tenant| tenant.end_task(&agent, &task, requester.clone()))
                        .map(done),
                    None,
                )
            }
            Act::Wait(duration) => {
                self.now = self.now + duration;
                (self.host.handle(self.now, |_| Ok(())).map(done), None)
            }
        })
    }

    fn new_attempt(&mut self, id: Name) -> Attempt {
        self.attempts += 1;
        Attempt { id, attempt: self.attempts.to_smolstr() }
    }

    fn sent(&self, id: &str) -> Result<&Sent, Problem> {
        self.ids.get(id).ok_or_else(|| unknown("id", id, self.ids.keys()).into())
    }

    fn send(&mut self, request: Request, attempt: Attempt) -> Acted {
        let reply = self.host.handle(self.now, |tenant| send(tenant, &request, &attempt));
        let (mut card, mut allowed) =
            self.ids.remove(&attempt.id).map(|sent| (sent.card, sent.allowed)).unwrap_or_default();
        let found = reply.map(|reply| {
            card = reply.card.or(card);
            let mut found = Found {
                word: reply.verdict.into(),
                because: reply.reasons.iter().map(Into::into).collect(),
                ..Found::default()
            };
            if let (Verdict::Allow, Body::Call(call)) = (reply.verdict, &request.body) {
                allowed = Some((request.sender.clone(), attempt.clone()));
                found.runs = match reply.args_json {
                    Some(edited) => json::parse_object(&edited, usize::MAX).ok(),
                    None => Some(call.args.clone()),
                };
            }
            found
        });
        if !attempt.id.is_empty() {
            self.ids.insert(attempt.id.clone(), Sent { request, attempt, card, allowed });
        }
        (found, card)
    }

    /// Does something to the card of `id`, and finds its state afterwards.
    fn on_card(
        &mut self,
        id: &str,
        command: impl Fn(&mut Tenant, &Card) -> Result<()>,
    ) -> Result<Acted, Problem> {
        let Some(card) = self.sent(id)?.card else {
            return Ok((Err(Rejection::NotFound.because(format!("the call `{id}` has no card"))), None));
        };
        let done = self.host.handle(self.now, |tenant| {
            let (card, _) = tenant.card(card)?;
            command(tenant, &card)
        });
        let found =
            done.and_then(|()| self.host.handle(self.now, |tenant| tenant.card(card))).map(|(card, _)| {
                Found {
                    word: card.state.into(),
                    because: card.reasons.iter().map(Into::into).collect(),
                    ..Found::default()
                }
            });
        Ok((found, Some(card)))
    }

    fn with_card(&mut self, found: Found, card: Option<CardId>) -> Result<Found> {
        let Some(id) = card else { return Ok(found) };
        let (approvers, reminders) = self.host.handle(self.now, |tenant| {
            let (card, draft) = tenant.card(id)?;
            Ok((View::new(tenant.policy(), &card, &draft, tenant.now()).approvers(), card.reminders))
        })?;
        Ok(Found { approvers: Some(approvers), reminders: Some(reminders), ..found })
    }
}

fn send(tenant: &mut Tenant, request: &Request, attempt: &Attempt) -> Result<Reply> {
    let (caller, context) = (caller(tenant, &request.sender), &request.context);
    let parse = |call: &Written| {
        Call::parse(&call.action, &call.args.to_string(), call.facts.clone(), &Limits::default())
    };
    match &request.body {
        Body::Call(call) => tenant.check(&caller, attempt, &parse(call)?, context),
        Body::Plan(steps) => {
            tenant.propose(&caller, attempt, &steps.iter().map(parse).collect::<Result<Vec<_>>>()?, context)
        }
        Body::Patch(patch) => {
            let apply = Apply {
                confirm_unlimited: true,
                id: attempt.id.clone(),
                requester: context.requester.clone(),
                why: context.why.clone(),
                ..Apply::new(Change::Patch(patch.clone()))
            };
            Ok(tenant.apply(&caller, &apply)?.reply)
        }
    }
}

/// `by` names a person, unless only an agent has that name.
fn caller(tenant: &Tenant, sender: &Sender) -> Caller {
    let policy = tenant.policy();
    match sender {
        Sender::By(name) if policy.people.contains_key(name) || !policy.agents.contains_key(name) => {
            Actor::Person(name.clone()).into()
        }
        Sender::By(name) | Sender::Agent(name) => Actor::Agent(name.clone()).into(),
    }
}

/// With no `by`, it is the card's agent.
fn answerer(tenant: &Tenant, by: &Option<Name>, card: &Card) -> Result<Caller> {
    let sender = by.clone().map(Sender::By).or(card.agent.clone().map(Sender::Agent));
    Ok(caller(
        tenant,
        &sender.ok_or_else(|| Rejection::NotEligible.because("the card has no agent; say `by` whom"))?,
    ))
}

/// A request that was refused is something that a step can expect.
fn refusal(error: Error) -> Result<Found> {
    let Error::Rejected { reason, message, line } = error else { return Err(error) };
    // The line is one of a patch as it was sent, not of the scenario file.
    let cause = line.and_then(|line| message.strip_prefix(&format!("line {line}: "))).unwrap_or(&message);
    Ok(Found {
        word: ERROR,
        because: vec![reason.into()],
        message: Some(cause.to_owned()),
        ..Found::default()
    })
}
