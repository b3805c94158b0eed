//! The ladder: for each part of a call, the first rung that has something to say decides.

use std::cell::{Cell, LazyCell};
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::call::{connector, names_action};
use crate::card::CardId;
use crate::case::{Case, refusal_targets};
use crate::facts::{Amount, Form, Part};
use crate::grant::Grants;
use crate::ledger::{Account, Charge, Holds, Ledger, Measure, period_start};
use crate::limits::within;
use crate::money::Total;
use crate::path::Match;
use crate::policy::{Budget, Effect, Gate, Level, Origin, Role, Rule, ToolSetting, Tools, Verdict};
use crate::reason::distinct;
use crate::routing::{self, Routing};
use crate::rule_index::RuleIndex;
use crate::secret::{self, Access};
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
        let climb = Climb {
            ladder: self,
            case,
            matcher: &matcher,
            charge: &charge,
            exceeded: &budgets,
            refused: self.task.refusal_of(case.content).is_some(),
            untrusted: case.turn.place.cwd().is_some_and(|cwd| !case.turn.is_in_folders(cwd)),
            near: &LazyCell::new(|| self.task.near()),
            secret_command: Cell::new(None),
        };
        let rulings = case.facts.parts.iter().map(|part| {
            let ruling = climb.rule(part);
            self.count_tests(&matcher).map(|()| ruling)
        });
        let rulings = rulings.collect::<Result<Vec<_>>>()?;
        let verdict = rulings.iter().map(|ruling| ruling.verdict).max().unwrap_or(Verdict::Deny);
        let mut routing = Routing::default();
        for (part, ruling) in case.facts.parts.iter().zip(&rulings) {
            if verdict == Verdict::Ask && ruling.verdict == Verdict::Ask {
                routing.add_part(case.turn.policy, &matcher, part, &ruling.reasons);
                self.count_tests(&matcher)?;
            }
        }
        Ok(Judgement { rulings, verdict, charge, routing, tainted })
    }

    fn count_tests(&self, matcher: &Matcher) -> Result<()> {
        self.tests.set(self.tests.get() + matcher.take_tests());
        within(
            self.tests.get(),
            self.limits.matches,
            "tests of a part against the policy; send smaller calls",
        )
    }

    fn held(&self, account: Account, measure: Measure) -> Total {
        let key = (account, measure);
        self.held.get(&key) - self.own.get(&key) + self.planned.get(&key)
    }

    fn charge(&self, case: &Case, budgets: &[&Budget]) -> Charge {
        let (facts, thresholds) = (&case.facts, &case.turn.policy.thresholds);
        let tally = |measure: Measure| {
            self.task.tally.total(&measure, Time(i64::MIN))
                + self.held(Account::Task(case.turn.task), measure)
        };
        let unpriced =
            case.declared.is_some_and(|action| action.effect == Effect::Pay && action.amount.is_none());
        let spend = facts.money().is_some_and(|money| {
            Total::from(money) + tally(Measure::Amount(money.currency.clone()))
                > thresholds.spend.of(&money.currency)
        });
        let count = facts.count.filter(|_| facts.is_counted());
        let bulk_max = case.declared.and_then(|action| action.bulk).unwrap_or(thresholds.bulk);
        Charge {
            money: facts.money().cloned(),
            count: count.map(|count| (facts.action.clone(), count)),
            budgets: budgets.iter().map(|budget| budget.name.clone()).collect(),
            spend: spend || unpriced,
            bulk: count.is_some_and(|count| {
                Total::from(count) + tally(Measure::Count(facts.action.clone())) > bulk_max.into()
            }),
        }
    }

    fn is_over(&self, case: &Case, budget: &Budget) -> bool {
        let Some(Amount::Known(money)) = &case.facts.amount else { return true };
        let measure = Measure::Amount(money.currency.clone());
        let from = period_start(budget.per, &case.turn.policy.timezone, self.now);
        let ran =
            self.budgets.get(&budget.name).map(|ledger| ledger.total(&measure, from)).unwrap_or_default();
        Total::from(money) + ran + self.held(Account::Budget(budget.name.clone()), measure)
            > budget.limit.of(&money.currency)
    }
}

/// One call on its way up the ladder.
struct Climb<'a, 'm, F> {
    ladder: &'a Ladder<'a>,
    case: &'m Case<'m>,
    matcher: &'a Matcher<'m>,
    charge: &'a Charge,
    exceeded: &'a [&'a Budget],
    refused: bool,
    untrusted: bool,
    near: &'a LazyCell<Near, F>,
    /// The last command looked at, and whether it touches a secret.
    secret_command: Cell<Option<(usize, bool)>>,
}

impl<F: FnOnce() -> Near> Climb<'_, '_, F> {
    fn rule(&self, part: &Part) -> Ruling {
        let (mut allow, mut ask, mut deny) = (Vec::new(), Vec::new(), Vec::new());
        for position in self.ladder.rules.candidates(&self.matcher.subject, part) {
            let rule = &self.case.turn.policy.rules[position];
            match rule.then {
                _ if self.ladder.purpose == Purpose::Survey && rule.selector.when.is_some() => {}
                Verdict::Allow => allow.push(rule),
                then => match self.matcher.catches(&rule.selector, part) {
                    Match::No => {}
                    Match::Yes if then == Verdict::Deny => deny.push(rule),
                    Match::Yes | Match::Maybe => ask.push(rule),
                },
            }
        }
        let unblocked = || Ruling::new(Verdict::Allow, 6, Vec::new());
        self.blocks(part, &deny)
            .or_else(|| (self.ladder.purpose == Purpose::Join).then(unblocked))
            .or_else(|| self.always_gates(part))
            .or_else(|| self.tightenings(part, &ask))
            .or_else(|| (part.form == Form::Wrapper).then(unblocked))
            .or_else(|| self.loosenings(part, allow))
            .or_else(|| self.tool_setting(part))
            .unwrap_or_else(|| self.level(part))
    }

    fn blocks(&self, part: &Part, rules: &[&Rule]) -> Option<Ruling> {
        let turn = self.case.turn;
        let plans = matches!(self.ladder.purpose, Purpose::Step | Purpose::Join);
        let reasons = [
            (Reason::Frozen, turn.is_frozen()),
            (Reason::ToolOff, self.either_says(part, ToolSetting::Off)),
            (Reason::DenyRule, !rules.is_empty()),
            (Reason::UntrustedFolder, self.untrusted),
            (Reason::ReadOnly, !part.is_read() && turn.requester.role == Role::Viewer),
            (Reason::PlanMode, !part.is_read() && turn.level == Level::Plan && !plans),
            (Reason::Refused, self.refused),
            (Reason::OverBudget, self.exceeds_budget(part, Verdict::Deny)),
        ];
        Some(Ruling::of(Verdict::Deny, 1, reasons)?.by(rules))
    }

    fn always_gates(&self, part: &Part) -> Option<Ruling> {
        let Case { turn, facts, declared, .. } = self.case;
        let guarded = part.recipient.as_ref().is_some_and(|to| turn.policy.guarded.catches(to));
        let gated = declared.is_some_and(|action| action.gate == Some(Gate::Always))
            || (turn.policy.routes.iter())
                .any(|route| route.gated && self.matcher.catches(&route.selector, part) != Match::No);
        let reasons = [
            (Reason::Spend, self.charge.spend),
            (Reason::Bulk, self.charge.bulk),
            (Reason::Budget, self.exceeds_budget(part, Verdict::Ask)),
            (Reason::Guarded, guarded && !part.is_read()),
            (Reason::Secret, self.touches_secret(part)),
            (Reason::Identity, part.effect == Effect::Identity),
            (Reason::Gated, gated),
            (Reason::Unreadable, part.form == Form::Unreadable || !facts.unreadable.is_empty()),
        ];
        Ruling::of(Verdict::Ask, 2, reasons)
    }

    fn tightenings(&self, part: &Part, rules: &[&Rule]) -> Option<Ruling> {
        let Case { turn, facts, declared, .. } = self.case;
        let first_use = declared.is_some_and(|action| action.gate == Some(Gate::FirstUse))
            && !self.ladder.used.iter().any(|used| used == connector(&facts.action));
        let hands_off_freely = turn.level >= Level::Full && turn.origin != Origin::Routine;
        let reasons = [
            (Reason::PlanMode, !part.is_read() && turn.level == Level::Plan),
            (Reason::AskRule, !rules.is_empty()),
            (Reason::AlwaysAsk, self.either_says(part, ToolSetting::AlwaysAsk)),
            (Reason::Strict, turn.level == Level::Strict),
            (Reason::FirstUse, first_use),
            (Reason::NearRefusal, !part.is_read() && self.is_near_refusal(part)),
            (
                Reason::Handoff,
                part.effect == Effect::Handoff && turn.agent.ask_before_handoff && !hands_off_freely,
            ),
        ];
        Some(Ruling::of(Verdict::Ask, 3, reasons)?.by(rules))
    }

    fn loosenings(&self, part: &Part, mut rules: Vec<&Rule>) -> Option<Ruling> {
        let Case { turn, facts, .. } = self.case;
        rules.retain(|rule| self.matcher.covers(&rule.selector, part));
        let grant = (self.ladder.grants.covering(self.case, part, self.ladder.now))
            .find(|grant| routing::alone_approves(turn.policy, self.matcher, part, &grant.giver));
        let listed = turn.routine.is_some_and(|(_, routine)| {
            routine.allow.iter().any(|pattern| names_action(pattern, facts.action_of(part)))
        });
        let reasons = [
            (Reason::AllowRule, !rules.is_empty()),
            (Reason::Grant, grant.is_some()),
            (Reason::Routine, listed),
        ];
        Some(Ruling {
            grant: grant.map(|grant| grant.id),
            ..Ruling::of(Verdict::Allow, 4, reasons)?.by(&rules)
        })
    }

    fn tool_setting(&self, part: &Part) -> Option<Ruling> {
        let (verdict, reason) = match self.settings(self.case.facts.action_of(part)).next() {
            Some(ToolSetting::Auto) => (Verdict::Allow, Reason::ToolAuto),
            Some(_) => (Verdict::Ask, Reason::ToolAsk),
            None if self.case.declared.is_none() => (Verdict::Ask, Reason::Undeclared),
            None => return None,
        };
        Some(Ruling::new(verdict, 5, vec![reason]))
    }

    fn level(&self, part: &Part) -> Ruling {
        let (verdict, reason) = match self.lowest_level(part) {
            lowest if self.case.turn.level >= lowest => (Verdict::Allow, Reason::Level),
            _ if self.case.turn.level == Level::Plan && part.is_read() => (Verdict::Allow, Reason::Level),
            Level::Unlimited => (Verdict::Ask, Reason::StopLine),
            _ => (Verdict::Ask, Reason::Level),
        };
        Ruling::new(verdict, 6, vec![reason])
    }

    /// The part's row in the table of levels, as the lowest level from `ask` up that allows it.
    fn lowest_level(&self, part: &Part) -> Level {
        let Case { turn, facts, .. } = self.case;
        let outside = || part.path.as_ref().is_some_and(|path| !turn.is_in_folders(path));
        let is_command = part.form == Form::Command;
        match part.effect {
            _ if facts.money().is_some_and(|money| money.currency.is_iso()) => Level::Unlimited,
            Effect::Write | Effect::Delete if outside() => Level::Unlimited,
            Effect::Read | Effect::Write if is_command => Level::Auto,
            Effect::Read | Effect::Handoff => Level::Ask,
            Effect::Write if facts.internal => Level::Ask,
            Effect::Write => Level::Auto,
            Effect::Message if part.recipient.as_ref().is_some_and(|to| turn.knows(to)) => Level::Auto,
            Effect::Delete if facts.internal => Level::Full,
            Effect::Execute => Level::Full,
            Effect::Message
            | Effect::Delete
            | Effect::Publish
            | Effect::Pay
            | Effect::Identity
            | Effect::Secret => Level::Unlimited,
        }
    }

    /// The agent's setting for `action`, then the tenant's.
    fn settings(&self, action: &str) -> impl Iterator<Item = ToolSetting> {
        let setting = move |tools: &Tools| {
            [action, connector(action), "*"].iter().find_map(|key| tools.get(*key)).copied()
        };
        [&self.case.turn.agent.tools, &self.case.turn.policy.tools].into_iter().filter_map(setting)
    }

    fn either_says(&self, part: &Part, setting: ToolSetting) -> bool {
        let facts = &self.case.facts;
        let says = |action| self.settings(action).any(|said| said == setting);
        says(&facts.action) || part.form == Form::Redirection && says(facts.action_of(part))
    }

    fn exceeds_budget(&self, part: &Part, beyond: Verdict) -> bool {
        (self.exceeded.iter()).any(|budget| {
            budget.beyond == beyond && self.matcher.catches(&budget.selector, part) != Match::No
        })
    }

    fn touches_secret(&self, part: &Part) -> bool {
        let Case { turn, facts, .. } = self.case;
        let (place, listed) = (&turn.place, &turn.policy.secrets);
        let access = match (part.is_read(), &part.form) {
            // A file action that is given a folder reads what is in it.
            (true, Form::Plain) => Access::ReadTree,
            (true, _) => Access::Read,
            (false, _) => Access::Change,
        };
        let in_command = part.command.zip(facts.command_of(part)).is_some_and(|(index, command)| {
            let known = self.secret_command.get().filter(|(last, _)| *last == index);
            let known = known.unwrap_or_else(|| (index, command.touches_secret(place, listed)));
            self.secret_command.set(Some(known));
            known.1
        });
        part.effect == Effect::Secret
            || in_command
            || part.path.as_ref().is_some_and(|path| secret::is_secret(path, access, place, listed))
    }

    fn is_near_refusal(&self, part: &Part) -> bool {
        let case = self.case;
        if self.ladder.task.refusals.is_empty() {
            return false;
        }
        refusal_targets(part, case.command_marks(), case.key)
            .any(|target| self.near.targets.contains(&target))
            || (case.facts.command_of(part).and_then(|command| command.inline_code()))
                .is_some_and(|code| self.near.is_mentioned_in(code))
    }
}
