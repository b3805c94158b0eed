//! Shows how calls would be judged, with the same ladder, and changes nothing.

use super::Tenant;
use crate::call::{Call, Context, Given, names_action};
use crate::card::Kind;
use crate::case::Case;
use crate::facts::Facts;
use crate::ladder::{Judgement, Purpose, Ruling};
use crate::panel::Panel;
use crate::policy::{Effect, Level, Origin, Seat, Selector, Verdict};
use crate::routing::Need;
use crate::task::Task;
use crate::turn::Turn;
use crate::{Name, Reason, Result};

#[derive(Debug)]
pub struct Explained {
    pub level: Level,
    pub origin: Origin,
    pub explanations: Vec<Explanation>,
}

#[derive(Debug)]
pub struct Explanation {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    /// Masked.
    pub facts: Facts,
    /// One for each part.
    pub rulings: Vec<Ruling>,
    /// If it would ask: the routes of its card with their seats, and who could approve it.
    pub routes: Vec<(Need, Vec<Seat>)>,
    pub approvers: Vec<Name>,
    /// With no arguments to judge: the rules that may decide otherwise.
    pub depends_on: Vec<Name>,
    /// The rules' notes, and what is amiss with the call.
    pub remarks: Vec<String>,
    /// Whether a connector declares the action, and the definition that was accepted for it.
    pub declared: bool,
    pub definition: Option<Name>,
}

impl Tenant {
    /// Explains one call as if it had no card yet or, with no call, each declared action.
    pub fn explain(&self, agent: &str, call: Option<&Call>, context: &Context) -> Result<Explained> {
        context.validate(&self.limits)?;
        let turn = Turn::new(&self.policy, agent, context, &self.hash_key)?;
        let task = self.task(turn.task, context.task.is_some())?;
        let explanations = match call {
            Some(call) => vec![self.explain_case(
                &Case::new(&turn, call, &self.hash_key, &self.limits)?,
                &task,
                Purpose::Call,
            )?],
            None => {
                let actions = crate::reason::distinct(self.policy.actions.keys());
                actions.into_iter().map(|action| self.survey(&turn, &task, action)).collect::<Result<_>>()?
            }
        };
        Ok(Explained { level: turn.level, origin: turn.origin, explanations })
    }

    /// What an action gets for arguments that no rule singles out, and a recipient who is new.
    fn survey(&self, turn: &Turn, task: &Task, action: &Name) -> Result<Explanation> {
        let call = Call { action: action.clone(), args: serde_json::json!({}), given: Given::default() };
        let mut case = Case::new(turn, &call, &self.hash_key, &self.limits)?;
        case.facts = Facts::bare(action, case.declared);
        let has = |paths: fn(&crate::policy::Action) -> bool| case.declared.is_some_and(paths);
        let is_shell = action == crate::facts::SHELL;
        let can_have = |effect: &Effect| match effect {
            Effect::Read | Effect::Write | Effect::Delete | Effect::Publish if is_shell => true,
            // An amount can make a read a write.
            Effect::Write if case.facts.effect == Effect::Read => has(|action| action.amount.is_some()),
            effect => *effect == case.facts.effect,
        };
        let depends = |selector: &Selector| {
            let needs = [
                (selector.to.is_some(), has(|action| !action.to.is_empty())),
                (selector.path.is_some(), is_shell || has(|action| !action.path.is_empty())),
                (selector.command.is_some(), is_shell),
                (selector.over.is_some() || selector.up_to.is_some(), has(|action| action.amount.is_some())),
                (selector.when.is_some() || is_shell && selector.effect.is_some(), true),
            ];
            selector
                .action
                .as_ref()
                .is_none_or(|patterns| patterns.iter().any(|pattern| names_action(pattern, action)))
                && selector.agent.as_ref().is_none_or(|agents| agents.contains(turn.agent_name))
                && selector.effect.as_ref().is_none_or(|effects| effects.iter().any(can_have))
                && needs.iter().any(|(given, _)| *given)
                && needs.iter().all(|(given, has_fact)| !given || *has_fact)
        };
        let rules = self.policy.rules.iter().filter(|rule| depends(&rule.selector));
        let depends_on = rules.map(|rule| rule.name.clone()).collect();
        Ok(Explanation { depends_on, ..self.explain_case(&case, task, Purpose::Survey)? })
    }

    fn explain_case(&self, case: &Case, task: &Task, purpose: Purpose) -> Result<Explanation> {
        let turn = case.turn;
        let judgement = self.ladder(turn, task, purpose).judge(case)?;
        let (mut verdict, mut reasons) = (judgement.verdict, judgement.reasons());
        let (mut routes, mut approvers) = (Vec::new(), Vec::new());
        if verdict == Verdict::Ask {
            let (card, draft) =
                self.new_card(turn, Kind::Call, std::slice::from_ref(case), std::slice::from_ref(&judgement));
            let panel = Panel::of(&self.policy, &card, &draft, self.now);
            let seats = |need| panel.seats(need, &[]).into_iter().map(|(seat, _)| seat.to_vec()).collect();
            routes = card.routing.needs.iter().map(|need| (need.clone(), seats(need))).collect();
            approvers = panel.approvers(&[]);
            let instead = turn.instead_of_asking(&reasons, self.now, || panel.impossible().is_some());
            if let Some((other, reason)) = instead {
                verdict = other;
                reasons.insert(0, reason);
            }
        }
        let (facts, Judgement { rulings, remarks, .. }) = (case.masked_facts(), judgement);
        Ok(Explanation {
            verdict,
            reasons,
            facts,
            rulings,
            routes,
            approvers,
            depends_on: Vec::new(),
            remarks,
            declared: case.declared.is_some(),
            definition: case.declared.and_then(|action| action.definition.clone()),
        })
    }
}
