//! Whether a verdict may rest on something that the log no longer has. In doubt, it may.

use serde_json::Value;

use super::Replay;
use crate::Reason;
use crate::call::names_action;
use crate::case::Case;
use crate::facts::Facts;
use crate::mask::holds_mask;
use crate::path::Match;
use crate::policy::{Origin, Policy, Selector};
use crate::select::{Matcher, Subject};
use crate::trust::Recorded;
use crate::turn::Turn;

const ACTIONS_REMEMBERED_MAX: usize = 10_000;

impl Replay {
    pub(super) fn needs_what_is_lost(&mut self, recorded: &Recorded, turn: &Turn, cases: &[Case]) -> bool {
        if recorded.is_erased {
            let is_routine = recorded.event.origin == Some(Origin::Routine);
            return is_routine || cases.first().is_none_or(|case| self.needs_detail(case));
        }
        recorded.is_masked
            && (turn.context.routine.is_some()
                && turn.context.instructions.as_deref().is_some_and(holds_mask)
                || cases.iter().any(|case| self.needs_masked(recorded, case)))
    }

    /// Whether its action declares a fact, or something that could match it reads arguments or labels.
    fn needs_detail(&mut self, Case { turn, facts, .. }: &Case) -> bool {
        if self.needs_detail.len() == ACTIONS_REMEMBERED_MAX {
            self.needs_detail.clear();
        }
        let needs = |selector: &Selector| {
            (selector.when.is_some() || selector.project.is_some() || selector.channel.is_some())
                && selector.agent.as_ref().is_none_or(|agents| agents.contains(turn.agent_name))
                && (selector.action.as_ref()).is_none_or(|patterns| {
                    patterns.iter().any(|pattern| names_action(pattern, &facts.action))
                })
        };
        *self.needs_detail.entry((turn.agent_name.clone(), facts.action.clone())).or_insert_with(|| {
            let rules = turn.policy.rules.iter().map(|rule| &rule.selector);
            !facts.unreadable.is_empty() || rules.chain(beside_rules(turn.policy)).any(needs)
        })
    }

    /// Whether a declared fact was masked, or a `when` or a `command` that could decide reads a mask.
    fn needs_masked(&self, recorded: &Recorded, case: &Case) -> bool {
        let (policy, facts) = (case.turn.policy, &case.facts);
        let members = case.call.args.as_object().into_iter().flatten();
        let masked: Vec<&String> = members
            .filter(|(key, value)| holds_mask(key) || holds_mask(&value.to_string()))
            .map(|(key, _)| key)
            .collect();
        let is_newly_unreadable =
            !facts.unreadable.is_empty() && !recorded.event.reasons.contains(&Reason::Unreadable);
        if masked.is_empty() || is_newly_unreadable || has_masked_target(facts) {
            return !masked.is_empty();
        }
        // With no arguments, a `when` is false only if it is false whatever they are.
        let matchers = [false, true].map(|tainted| {
            Matcher::new(Subject { args: &Value::Null, ..case.subject(tainted, self.tenant.now) })
        });
        facts.parts.iter().any(|part| {
            let rules = self.tenant.rules.candidates(&matchers[0].subject, part);
            let rules = rules.into_iter().map(|position| &policy.rules[position].selector);
            rules.chain(beside_rules(policy)).any(|selector| {
                let reads = selector
                    .when
                    .as_ref()
                    .is_some_and(|when| masked.iter().any(|name| holds_mask(name) || when.may_read(name)));
                let mut patterns = selector.command.iter().flatten();
                reads && matchers.iter().any(|matcher| matcher.catches(selector, part) != Match::No)
                    || facts
                        .command_of(part)
                        .is_some_and(|command| patterns.any(|pattern| pattern.reaches_mask(command)))
            })
        })
    }
}

fn has_masked_target(facts: &Facts) -> bool {
    facts.recipients().any(|to| holds_mask(to.as_str()))
        || facts.paths().any(|path| holds_mask(&path.to_string()))
}

fn beside_rules(policy: &Policy) -> impl Iterator<Item = &Selector> {
    let routes = policy.routes.iter().map(|route| &route.selector);
    let delegations = policy.delegations.iter().map(|delegation| &delegation.selector);
    routes.chain(delegations).chain(policy.budgets.iter().map(|budget| &budget.selector))
}
