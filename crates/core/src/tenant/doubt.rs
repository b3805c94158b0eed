//! "I wish I had reviewed this": the changes that would have put a recorded call before a person.

use serde_json::{Value, json};

use super::{Caller, Tenant};
use crate::call::invalid;
use crate::card::CardId;
use crate::case::Case;
use crate::facts::Form;
use crate::ladder::Purpose;
use crate::policy::{Level, Verdict};
use crate::reason::distinct;
use crate::task::Task;
use crate::trust::Recorded;
use crate::trust::target::{self, Target};
use crate::turn::Turn;
use crate::{Reason, Result};

/// A call with more gets a rule for its whole action.
const TARGETS_MAX: usize = 20;

#[derive(Debug)]
pub struct Tightening {
    /// `rule`, `grant`, `level` or `observation`.
    pub kind: &'static str,
    pub title: String,
    pub remedy: Remedy,
}

#[derive(Debug, PartialEq)]
pub enum Remedy {
    Patch(Value),
    Revoke(CardId),
}

impl Tenant {
    /// Changes nothing. A grant is offered only if `caller` may see it.
    pub fn tightenings(&self, caller: &Caller, recorded: &Recorded) -> Result<Vec<Tightening>> {
        let (event, agent) = (&recorded.event, recorded.agent());
        if recorded.calls.is_empty() {
            return Err(invalid(
                "this event holds no call of an agent, so nothing could have asked about it",
            ));
        }
        let mut turn = Turn::new(&self.policy, agent, &recorded.context, &self.hash_key)?;
        let patch = |kind, title, patch| Tightening { kind, title, remedy: Remedy::Patch(patch) };
        let mut tightenings = Vec::new();
        if event.reasons.contains(&Reason::Observed) && turn.observes(&[], self.now) {
            let title = format!("Stop observing {agent}, so that what would ask does");
            tightenings.push(patch(
                "observation",
                title,
                json!({"agents": {agent: {"observe_until": null}}}),
            ));
        }

        let targets = self.targets(&turn, recorded)?;
        let rule = target::add_rules(&self.policy, &json!({"then": Verdict::Ask, "agent": agent}), &targets);
        tightenings.push(patch(
            "rule",
            format!("Ask before {agent} runs {}", target::describe(&targets)),
            rule,
        ));

        let grants = self.grants(caller, CardId::default());
        for grant in grants.filter(|grant| event.grants.contains(&grant.id) || event.card == Some(grant.id)) {
            let title = format!("Revoke the grant that {} gave: {}", grant.giver, grant.description);
            tightenings.push(Tightening { kind: "grant", title, remedy: Remedy::Revoke(grant.id) });
        }

        if !recorded.is_erased
            && let Some(level) = self.level_that_asks(&mut turn, recorded)?
        {
            let (section, name) = match turn.routine.filter(|(_, routine)| routine.level.is_some()) {
                Some((routine, _)) => ("routines", routine.as_str()),
                None => ("agents", agent),
            };
            let title = format!("Lower {name} to the level {level}");
            tightenings.push(patch("level", title, json!({section: {name: {"level": level}}})));
        }
        Ok(tightenings)
    }

    /// Those of the parts that change something or, if none does, of all.
    fn targets(&self, turn: &Turn, recorded: &Recorded) -> Result<Vec<Target>> {
        let (mut reading, mut changing) = (Vec::new(), Vec::new());
        for call in &recorded.calls {
            let facts = Case::logged(turn, call, &self.hash_key, &self.limits)?.facts;
            for part in facts.parts.iter().filter(|part| part.form != Form::Wrapper) {
                (if part.is_read() { &mut reading } else { &mut changing })
                    .push(Target::catching(&facts, part));
            }
        }
        let targets = distinct(if changing.is_empty() { reading } else { changing });
        let whole = || distinct(recorded.calls.iter().map(|call| Target::whole(&call.action)));
        Ok(if (1..=TARGETS_MAX).contains(&targets.len()) { targets } else { whole() })
    }

    /// The highest level under that of `turn` on which the call asks, if it does not ask already.
    fn level_that_asks(&self, turn: &mut Turn, recorded: &Recorded) -> Result<Option<Level>> {
        let (in_force, task) = (turn.level, Task::default());
        let lower = [Level::Full, Level::Auto, Level::Ask, Level::Strict]
            .into_iter()
            .filter(|level| *level < in_force);
        for level in [in_force].into_iter().chain(lower) {
            turn.level = level;
            for call in &recorded.calls {
                let case = Case::logged(turn, call, &self.hash_key, &self.limits)?;
                if self.ladder(turn, &task, Purpose::Call).judge(&case)?.verdict != Verdict::Allow {
                    return Ok((level != in_force).then_some(level));
                }
            }
        }
        Ok(None)
    }
}
