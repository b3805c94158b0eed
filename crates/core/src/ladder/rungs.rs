//! Rungs 1 to 5: blocks, always-gates, tightenings, loosenings and tool settings.

use std::cell::Cell;

use super::levels::level;
use super::{Ladder, Purpose, Ruling};
use crate::call::{connector, names_action};
use crate::case::{Case, refusal_targets};
use crate::facts::{Form, Part};
use crate::ledger::Charge;
use crate::path::Match;
use crate::policy::{Budget, Effect, Gate, Level, Origin, Role, Rule, ToolSetting, Tools, Verdict};
use crate::secret::{self, Access};
use crate::select::Matcher;
use crate::{Reason, routing};

/// One call on its way up the ladder.
pub struct Climb<'a, 'm> {
    ladder: &'a Ladder<'a>,
    case: &'m Case<'m>,
    matcher: &'a Matcher<'m>,
    charge: &'a Charge,
    exceeded: &'a [&'a Budget],
    refused: bool,
    untrusted: bool,
    /// The last command looked at, and whether it touches a secret.
    secret_command: Cell<Option<(usize, bool)>>,
}

impl<'a, 'm> Climb<'a, 'm> {
    /// `exceeded` are the budgets that the call would go over.
    pub fn new(
        ladder: &'a Ladder<'a>,
        case: &'m Case<'m>,
        matcher: &'a Matcher<'m>,
        charge: &'a Charge,
        exceeded: &'a [&'a Budget],
    ) -> Self {
        let refused = ladder.task.refusal_of(case.content).is_some();
        let untrusted = case.turn.place.cwd().is_some_and(|cwd| !case.turn.is_in_folders(cwd));
        Climb { ladder, case, matcher, charge, exceeded, refused, untrusted, secret_command: Cell::new(None) }
    }

    pub fn rule(&self, part: &Part) -> Ruling {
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
            .unwrap_or_else(|| level(self.case, part))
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
        let accepted = declared.and_then(|action| action.definition.as_ref());
        let redefined = accepted.zip(turn.context.definition.as_ref()).is_some_and(|(then, now)| then != now);
        let hands_off_freely = turn.level >= Level::Full && turn.origin != Origin::Routine;
        let reasons = [
            (Reason::PlanMode, !part.is_read() && turn.level == Level::Plan),
            (Reason::AskRule, !rules.is_empty()),
            (Reason::AlwaysAsk, self.either_says(part, ToolSetting::AlwaysAsk)),
            (Reason::Strict, turn.level == Level::Strict),
            (Reason::FirstUse, first_use),
            (Reason::Redefined, redefined),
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
        let near = self.ladder.near.get_or_init(|| self.ladder.task.near());
        refusal_targets(part, case.command_marks(), case.key).any(|target| near.targets.contains(&target))
            || (case.facts.command_of(part).and_then(|command| command.inline_code()))
                .is_some_and(|code| near.is_mentioned_in(code))
    }
}
