//! A tenant under random commands, with its own count of what was claimed and spent.

use std::collections::BTreeMap;

use rand::RngExt;
use serde_json::{Value, json};
use smol_str::ToSmolStr;

use super::random::{AGENTS, PEOPLE, Random};
use crate::call::{Attempt, Call, Context, Outcome};
use crate::card::{CardId, State};
use crate::grant::{Reach, Scope};
use crate::policy::{Role, Verdict};
use crate::scenario::START;
use crate::tenant::{Actor, Answer, Apply, Caller, Change, Memory, Reply};
use crate::time::{DAY, MINUTE, Time};
use crate::view::{Decision, View};
use crate::{Error, Name, Reason, Result, Tenant};

/// In USD a day, if the policy has the budget `hard`.
pub const BUDGET: u64 = 120;

pub struct World {
    pub memory: Memory,
    /// Whether commands may change the policy.
    pub changes_policy: bool,
    random: Random,
    now: Time,
    has_budget: bool,
    attempts: usize,
    checks: Vec<Check>,
    /// The calls that opened or joined each card, and the card that was last approved.
    joined: BTreeMap<CardId, Vec<Check>>,
    approved: Option<CardId>,
    /// Oldest first, each with how many of its steps were claimed.
    cards: BTreeMap<CardId, usize>,
    runs: Vec<Run>,
}

#[derive(Clone)]
struct Check {
    agent: Caller,
    id: Name,
    call: Call,
    context: Context,
}

struct Run {
    agent: Caller,
    attempt: Attempt,
    day: i64,
    usd: u64,
}

impl World {
    pub fn new(policy: &Value, seed: u64) -> World {
        World {
            memory: Memory::new(&policy.to_string(), START).unwrap(),
            changes_policy: true,
            random: Random::new(seed),
            now: START,
            has_budget: policy["budgets"].get("hard").is_some(),
            attempts: 0,
            checks: Vec::new(),
            joined: BTreeMap::new(),
            approved: None,
            cards: BTreeMap::new(),
            runs: Vec::new(),
        }
    }

    /// Runs one command, and says what came of it in words that hold no card's id or entry's name.
    pub fn step(&mut self, restarts: bool) -> String {
        self.now =
            self.now + MINUTE * if self.random.one_in(25) { self.random.pick(&[50, 700, 1500]) } else { 1 };
        let result = match self.random.0.random_range(0..20) {
            0..5 if !self.checks.is_empty() => {
                let check = self.earlier_check();
                let id = if self.random.one_in(4) { "other".into() } else { check.id };
                self.check(Check { id, ..check })
            }
            5..13 if !self.cards.is_empty() => self.answer(),
            13 if !self.runs.is_empty() => self.report(),
            14 => self.propose(),
            15 if self.random.one_in(2) => self.change(),
            _ => {
                let turn = self.random.turn();
                let check = self.new_check(turn);
                self.check(check)
            }
        };
        if restarts {
            self.memory.reload().unwrap();
        }
        match result {
            Ok(line) => line,
            Err(Error::Rejected { reason, .. }) => format!("{reason:?}"),
            Err(error) => panic!("{error}"),
        }
    }

    /// Mostly a call whose card has just been approved.
    fn earlier_check(&mut self) -> Check {
        let approved = self.approved.and_then(|id| self.joined.get(&id)).filter(|_| !self.random.one_in(3));
        let recent = &self.checks[self.checks.len().saturating_sub(5)..];
        self.random.pick(approved.map_or(recent, Vec::as_slice))
    }

    fn new_check(&mut self, (agent, context): (&str, Context)) -> Check {
        let (id, call) = (self.checks.len().to_smolstr(), self.random.call());
        let check = Check { agent: Actor::Agent(agent.into()).into(), id, call, context };
        self.checks.push(check.clone());
        check
    }

    fn check(&mut self, check: Check) -> Result<String> {
        let Check { agent, id, call, context } = check.clone();
        self.attempts += 1;
        let attempt = Attempt { id, attempt: self.attempts.to_smolstr() };
        let reply = self.memory.handle(self.now, |tenant| tenant.check(&agent, &attempt, &call, &context))?;
        if let Some(id) = reply.card.filter(|_| reply.reasons == [Reason::Approved]) {
            let (card, _) = self.memory.handle(self.now, |tenant| tenant.card(id))?;
            let claims = self.cards.get_mut(&id).unwrap();
            *claims += 1;
            assert!(*claims <= card.steps.len(), "claimed twice: {card:?}");
        }
        if let Some(id) = reply.card.filter(|_| reply.verdict == Verdict::Ask) {
            self.joined.entry(id).or_default().push(check);
        }
        if reply.verdict == Verdict::Allow {
            let args = reply.args_json.as_ref().map_or(call.args, |edited| edited.parse().unwrap());
            let day = self.now.0 / DAY.as_millis() as i64;
            self.runs.push(Run { agent, attempt, day, usd: args["amount"].as_u64().unwrap_or(0) });
            let spent: u64 = self.runs.iter().filter(|run| run.day == day).map(|run| run.usd).sum();
            assert!(spent <= BUDGET || !self.has_budget, "{spent} USD were spent in a day");
        }
        self.told(&reply)
    }

    fn propose(&mut self) -> Result<String> {
        let turn = self.random.turn();
        let [first, second] = [turn.clone(), turn].map(|turn| self.new_check(turn));
        let steps = [first.call.clone(), second.call.clone()];
        let propose =
            |tenant: &mut Tenant| tenant.propose(&first.agent, &Attempt::default(), &steps, &first.context);
        let reply = self.memory.handle(self.now, propose)?;
        self.joined.extend(reply.card.map(|id| (id, vec![first, second])));
        self.told(&reply)
    }

    fn change(&mut self) -> Result<String> {
        let (person, agent) = (self.random.pick(&PEOPLE[1..]), self.random.pick(AGENTS));
        let patch = match self.random.0.random_range(if self.changes_policy { 0..4 } else { 3..4 }) {
            0 => json!({"people": {person: {"role": self.random.pick(&["admin", "member", "viewer"])}}}),
            1 => json!({"people": {person: {"disabled": self.random.one_in(3)}}}),
            2 => json!({"agents": {agent: {"frozen": self.random.one_in(3)}}}),
            _ => {
                let agent = Actor::Agent(agent.into()).into();
                return self
                    .memory
                    .handle(self.now, |tenant| tenant.end_task(&agent, "t1", None))
                    .map(|()| "ended".into());
            }
        };
        let (by, apply) = (self.actor().into(), Apply::new(Change::Patch(patch.to_string())));
        let reply = self.memory.handle(self.now, |tenant| tenant.apply(&by, &apply))?.reply;
        self.told(&reply)
    }

    fn report(&mut self) -> Result<String> {
        let position = self.runs.len() - 1 - self.random.0.random_range(0..self.runs.len().min(4));
        let (run, outcome) =
            (&mut self.runs[position], self.random.pick(&[Outcome::Failed, Outcome::Unknown]));
        self.memory.handle(self.now, |tenant| tenant.report(&run.agent, &run.attempt, outcome, ""))?;
        if outcome == Outcome::Failed {
            run.usd = 0;
        }
        Ok(outcome.to_string())
    }

    fn actor(&mut self) -> Actor {
        match self.random.0.random_range(0..8) {
            0 => Actor::Agent(self.random.pick(AGENTS).into()),
            1..4 => Actor::Person("olivia".into()),
            _ => Actor::Person(self.random.pick(PEOPLE).into()),
        }
    }

    fn answer(&mut self) -> Result<String> {
        use Decision::{Approve, Cancel, Deny, Revise};
        let recent: Vec<CardId> = self.cards.keys().rev().take(4).copied().collect();
        let (id, by) = (self.random.pick(&recent), Caller::from(self.actor()));
        let reopens = self.random.one_in(6);
        let mut answer = Answer::new(
            self.random.pick(&[Approve, Approve, Approve, Approve, Approve, Deny, Revise, Cancel]),
        );
        match (answer.decision, self.random.0.random_range(0..4)) {
            (Approve, 0) => answer.args_json = Some(self.random.payment().to_string()),
            (Approve, 1) => {
                answer.reach =
                    Reach { scope: self.random.pick(&[Scope::Task, Scope::Always]), similar: false }
            }
            _ => {}
        }
        let card = self.memory.handle(self.now, |tenant| {
            let ((before, _), role) = (tenant.card(id)?, tenant.role(&by));
            answer.version = Some(before.version);
            let result = if reopens { tenant.reopen(&by, id, "") } else { tenant.answer(&by, id, &answer) };
            let withdraws = !reopens
                && answer.decision == Cancel
                && by.agent().is_some()
                && by.agent() == before.agent.as_ref();
            let changed = tenant.card(id)?.0.seq != before.seq;
            assert!(!changed || role >= Some(Role::Member) || withdraws, "{by:?} answered {before:?}");
            assert!(!changed || result.is_ok(), "a refused answer changed {before:?}");
            result
        })?;
        if card.state == State::Approved {
            self.approved = Some(id);
        }
        self.standing(id)
    }

    fn told(&mut self, reply: &Reply) -> Result<String> {
        let card = reply.card.map(|id| self.standing(id)).transpose()?;
        Ok(format!("{:?} {:?} {card:?}", reply.verdict, reply.reasons))
    }

    fn standing(&mut self, id: CardId) -> Result<String> {
        self.cards.entry(id).or_default();
        self.memory.handle(self.now, |tenant| {
            let (card, draft) = tenant.card(id)?;
            let approvers = View::new(tenant.policy(), &card, &draft, tenant.now()).approvers();
            Ok(format!(
                "{:?} until {} after {} reminders for {approvers:?}",
                card.state, card.deadline, card.reminders
            ))
        })
    }
}
