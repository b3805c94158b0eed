//! The ladder: for each part of a call, the first rung that has something to say decides.

mod levels;
mod remarks;
mod rungs;
mod thresholds;

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::rungs::Climb;
use crate::card::CardId;
use crate::case::Case;
use crate::grant::Grants;
use crate::ledger::{Charge, Holds, Ledger};
use crate::limits::within;
use crate::path::Match;
use crate::policy::{Budget, Rule, Verdict};
use crate::reason::distinct;
use crate::routing::{Router, Routing};
use crate::rule_index::RuleIndex;
use crate::select::Matcher;
use crate::task::{Near, Task};
use crate::time::Time;
use crate::{Limits, Name, Reason, Result};

/// All that a verdict depends on, beside the call and the policy.
pub struct Ladder<'a> {
    pub rules: &'a RuleIndex,
    pub grants: &'a Grants,
    pub budgets: &'a BTreeMap<Name, Ledger>,
    pub held: &'a Holds,
    pub task: &'a Task,
    /// The connectors for which a card of this agent has been approved.
    pub used: &'a [Name],
    pub limits: &'a Limits,
    pub now: Time,
    pub purpose: Purpose,
    /// What the earlier steps of a plan take.
    pub planned: Holds,
    /// What a card that is being judged again holds, which must not count twice.
    pub own: Holds,
    pub tests: Cell<usize>,
    pub near: OnceCell<Near>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Call,
    /// `plan_mode` moves to rung 3.
    Step,
    /// The call has an open card: only rung 1 counts, without `plan_mode` and `over_budget`.
    Join,
    /// The arguments are not known, so rules with a `when` are left out.
    Survey,
}

/// The verdict on one part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    pub verdict: Verdict,
    pub rung: u8,
    pub reasons: Vec<Reason>,
    pub rules: Vec<Name>,
    pub grant: Option<CardId>,
}

impl Ruling {
    fn new(verdict: Verdict, rung: u8, reasons: Vec<Reason>) -> Ruling {
        Ruling { verdict, rung, reasons, rules: Vec::new(), grant: None }
    }

    /// The ruling of a rung, if any of its reasons holds.
    fn of<const N: usize>(verdict: Verdict, rung: u8, reasons: [(Reason, bool); N]) -> Option<Ruling> {
        let reasons: Vec<Reason> =
            reasons.into_iter().filter(|(_, holds)| *holds).map(|(reason, _)| reason).collect();
        (!reasons.is_empty()).then(|| Ruling::new(verdict, rung, reasons))
    }

    fn by(self, rules: &[&Rule]) -> Ruling {
        Ruling { rules: rules.iter().map(|rule| rule.name.clone()).collect(), ..self }
    }
}

pub struct Judgement {
    /// One for each part.
    pub rulings: Vec<Ruling>,
    pub verdict: Verdict,
    pub charge: Charge,
    /// For the parts that asked, if the call asks.
    pub routing: Routing,
    pub tainted: bool,
    pub remarks: Vec<String>,
}

impl Judgement {
    /// The rulings that have the call's verdict.
    pub fn deciding(&self) -> impl Iterator<Item = &Ruling> {
        self.rulings.iter().filter(|ruling| ruling.verdict == self.verdict)
    }

    pub fn reasons(&self) -> Vec<Reason> {
        distinct(self.deciding().flat_map(|ruling| ruling.reasons.iter().copied()))
    }
}

impl Ladder<'_> {
    pub fn judge(&self, case: &Case) -> Result<Judgement> {
        let tainted = self.task.is_tainted();
        let matcher = Matcher::new(case.subject(tainted, self.now));
        let mut budgets: Vec<&Budget> = Vec::new();
        for budget in case.turn.policy.budgets.iter().filter(|_| case.facts.amount.is_some()) {
            if case.facts.parts.iter().any(|part| matcher.catches(&budget.selector, part) != Match::No) {
                budgets.push(budget);
            }
            self.count_tests(&matcher)?;
        }
        let charge = self.charge(case, &budgets);
        budgets.retain(|budget| self.purpose != Purpose::Join && self.is_over(case, budget));
        let climb = Climb::new(self, case, &matcher, &charge, &budgets);
        let rulings = case.facts.parts.iter().map(|part| {
            let ruling = climb.rule(part);
            self.count_tests(&matcher).map(|()| ruling)
        });
        let rulings = rulings.collect::<Result<Vec<_>>>()?;
        let verdict = rulings.iter().map(|ruling| ruling.verdict).max().unwrap_or(Verdict::Deny);
        let mut router = Router::new(case.turn.policy);
        for (part, ruling) in case.facts.parts.iter().zip(&rulings) {
            if verdict == Verdict::Ask && ruling.verdict == Verdict::Ask {
                router.add_part(&matcher, part, &ruling.reasons);
                self.count_tests(&matcher)?;
            }
        }
        let mut judgement =
            Judgement { rulings, verdict, charge, routing: router.finish(), tainted, remarks: Vec::new() };
        judgement.remarks = remarks::remarks(case, &judgement);
        Ok(judgement)
    }

    fn count_tests(&self, matcher: &Matcher) -> Result<()> {
        self.tests.set(self.tests.get() + matcher.take_tests());
        within(
            self.tests.get(),
            self.limits.matches,
            "tests of a part against the policy; send smaller calls",
        )
    }
}
