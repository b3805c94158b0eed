//! Grants: approvals that reach further than once.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::Name;
use crate::card::{Card, CardId};
use crate::case::{Case, CommandMark, similar_mark};
use crate::digest::{Digest, HashKey};
use crate::draft::Shown;
use crate::facts::{Facts, Form, Part};
use crate::money::Money;
use crate::policy::{Effect, Routine};
use crate::reason::distinct;
use crate::time::{DAY, Time};
use crate::title::shortened;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    #[default]
    Once,
    Task,
    Routine,
    Always,
}

/// An approval's scope, and whether its commands widen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    pub scope: Scope,
    pub similar: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    /// The card whose approval gave it.
    pub id: CardId,
    pub agent: Name,
    pub requester: Name,
    pub giver: Name,
    pub scope: Scope,
    pub description: String,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    /// Within an hour of when it last covered a part of a call.
    #[serde(default)]
    pub used_at: Option<Time>,
    pub(crate) task: Digest,
    pub(crate) routine: Option<(Name, Digest)>,
    up_to: Option<Money>,
    targets: Vec<Digest>,
}

/// Stands for the instructions that a routine pins.
pub(crate) fn pinned(routine: &Routine, key: &HashKey) -> Digest {
    key.hash("instructions").text(&routine.agent).optional(routine.instructions.as_deref()).finish()
}

/// What one part is granted for. A later part must match on all of it.
#[derive(Clone, Default)]
struct Target<'a> {
    recipient: Option<&'a str>,
    folder: Option<String>,
    command: Option<Digest>,
}

impl<'a> Target<'a> {
    /// `None` for a part that no grant can name: its path or its command is not certain.
    fn of(part: &'a Part, commands: &[CommandMark]) -> Option<Target<'a>> {
        let command = part.command.and_then(|index| commands.get(index)).map(|mark| mark.exact);
        let folder = match &part.path {
            Some(path) => Some(path.grant_folder()?),
            None if part.form != Form::Plain && command.is_none() => return None,
            None => None,
        };
        Some(Target { recipient: part.recipient.as_ref().map(|to| to.as_str()), folder, command })
    }

    fn granted(part: &'a Part, commands: &[CommandMark], reach: Reach) -> Option<Target<'a>> {
        let mut target = Target::of(part, commands)?;
        if reach.similar {
            target.command = Some(similar_mark(part, commands)?);
        }
        if reach.scope == Scope::Task && part.effect == Effect::Message {
            target.recipient = None;
        }
        Some(target)
    }

    fn digest(&self, (agent, requester): (&str, &str), facts: &Facts, part: &Part, key: &HashKey) -> Digest {
        (key.hash("grant").text(agent).text(requester).text(facts.action_of(part)).text(part.effect.into()))
            .optional(self.recipient)
            .optional(self.folder.as_deref())
            .digest(self.command.unwrap_or_default())
            .finish()
    }
}

impl Grant {
    pub(crate) fn new(
        card: &Card,
        call: &Shown,
        reach: Reach,
        giver: &Name,
        key: &HashKey,
        now: Time,
    ) -> Grant {
        let agent = card.agent.clone().unwrap_or_default();
        let target = |(part, _): (&Part, _)| {
            Some(Target::granted(part, &call.commands, reach)?.digest(
                (&agent, &card.requester),
                &call.facts,
                part,
                key,
            ))
        };
        Grant {
            id: card.id,
            requester: card.requester.clone(),
            giver: giver.clone(),
            scope: reach.scope,
            description: describe(card, call, reach),
            created_at: now,
            expires_at: (reach.scope == Scope::Task).then(|| now + DAY),
            used_at: None,
            task: card.task,
            routine: call.routine.clone().filter(|_| reach.scope == Scope::Routine),
            up_to: call.facts.money().cloned(),
            targets: distinct(call.asked_parts().filter_map(target)),
            agent,
        }
    }

    /// Whether it has covered nothing for 90 days.
    pub fn is_unused(&self, now: Time) -> bool {
        self.used_at.unwrap_or(self.created_at) + 90 * DAY <= now
    }

    pub(crate) fn erase_description(&mut self, action: &str) {
        let Grant { id, agent, requester, .. } = self;
        let what = format!(
            "{agent} may, for {requester}, use {action} as card {id} allowed (its details were erased)"
        );
        self.description = what + &lasting(self.scope, &self.routine);
    }

    fn digests(&self) -> impl Iterator<Item = Digest> {
        self.targets.iter().copied().chain((self.scope == Scope::Task).then_some(self.task))
    }

    fn applies_to(&self, case: &Case, now: Time) -> bool {
        let in_scope = match self.scope {
            Scope::Once => false,
            Scope::Task => self.task == case.turn.task,
            Scope::Routine => {
                self.routine
                    == case.turn.routine.map(|(name, routine)| (name.clone(), pinned(routine, case.key)))
            }
            Scope::Always => true,
        };
        let in_amount = match (&self.up_to, case.facts.money()) {
            (Some(most), Some(money)) => most.currency == money.currency && money.amount <= most.amount,
            (most, _) => most.is_none() && case.facts.amount.is_none(),
        };
        in_scope && in_amount && self.expires_at.is_none_or(|end| now < end)
    }
}

/// Exactly what approving `card` with this reach would grant.
pub(crate) fn describe(card: &Card, call: &Shown, reach: Reach) -> String {
    const TARGETS_MAX: usize = 20;
    let facts = &call.facts;
    let mut last_command = None;
    let mut target = |(part, _): (&Part, _)| {
        let Some(target) = Target::granted(part, &call.commands, reach) else {
            return "nothing for a path or command that cannot be worked out".to_owned();
        };
        let mut text = match (part.command, facts.command_of(part)) {
            (Some(index), Some(command)) => {
                let known = last_command.take().filter(|(last, _)| *last == index);
                let words =
                    || if reach.similar { command.similar().unwrap_or_default() } else { command.text() };
                let known = known.unwrap_or_else(|| (index, format!("run `{}`", shortened(&words(), 200))));
                last_command.insert(known).1.clone()
            }
            _ if target.recipient.is_none() && part.recipient.is_some() => {
                format!("use {} to anyone", facts.action)
            }
            _ if target.recipient.is_none() && target.folder.is_none() => {
                format!("use {} with any arguments", facts.action)
            }
            _ => format!("use {}", facts.action_of(part)),
        };
        text.extend(target.recipient.map(|to| format!(" to {to}")));
        text.extend(target.folder.map(|folder| format!(" on files directly in {folder}")));
        text
    };
    let targets = distinct(call.asked_parts().map(&mut target));
    let mut text = format!("{} may, for {}, ", card.agent.as_deref().unwrap_or_default(), card.requester);
    text += &targets[..targets.len().min(TARGETS_MAX)].join("; ");
    text.extend(
        (targets.len() > TARGETS_MAX)
            .then(|| format!("; and {} more from this card", targets.len() - TARGETS_MAX)),
    );
    text.extend(facts.money().map(|money| format!(", up to {money} a call")));
    text + &lasting(reach.scope, &call.routine)
}

/// The end of a grant's description.
fn lasting(scope: Scope, routine: &Option<(Name, Digest)>) -> String {
    match (scope, routine) {
        (Scope::Task, _) => ", in this task for at most 24 hours".to_owned(),
        (Scope::Routine, Some((routine, _))) => format!(", whenever the routine {routine} runs"),
        _ => ", until the grant is revoked".to_owned(),
    }
}

/// The grants of one tenant.
#[derive(Default)]
pub(crate) struct Grants {
    by_id: BTreeMap<CardId, Grant>,
    /// Under each target, and a task's under that task.
    by_digest: BTreeSet<(Digest, CardId)>,
    by_expiry: BTreeSet<(Time, CardId)>,
}

impl Grants {
    pub fn get(&self, id: CardId) -> Option<&Grant> {
        self.by_id.get(&id)
    }

    /// Those after `id`, oldest first.
    pub fn after(&self, id: CardId) -> impl Iterator<Item = &Grant> {
        self.by_id.range(id..).map(|(_, grant)| grant).filter(move |grant| grant.id != id)
    }

    pub fn of_task(&self, task: Digest) -> impl Iterator<Item = CardId> {
        self.under(task).map(|grant| grant.id)
    }

    fn under(&self, digest: Digest) -> impl Iterator<Item = &Grant> {
        self.by_digest
            .range((digest, CardId(0))..=(digest, CardId(u64::MAX)))
            .rev()
            .filter_map(|(_, id)| self.get(*id))
    }

    /// Those that end by time, soonest first.
    pub fn expiring(&self) -> impl Iterator<Item = &Grant> {
        self.by_expiry.iter().filter_map(|(_, id)| self.get(*id))
    }

    pub fn insert(&mut self, grant: Grant) {
        self.remove(grant.id);
        self.by_digest.extend(grant.digests().map(|digest| (digest, grant.id)));
        self.by_expiry.extend(grant.expires_at.map(|end| (end, grant.id)));
        self.by_id.insert(grant.id, grant);
    }

    pub fn remove(&mut self, id: CardId) -> Option<Grant> {
        let grant = self.by_id.remove(&id)?;
        grant.digests().for_each(|digest| _ = self.by_digest.remove(&(digest, id)));
        grant.expires_at.map(|end| self.by_expiry.remove(&(end, id)));
        Some(grant)
    }

    /// The grants whose scope, targets and amount hold this part, newest first.
    pub fn covering(&self, case: &Case, part: &Part, now: Time) -> impl Iterator<Item = &Grant> {
        let mut targets = Vec::new();
        if !self.by_id.is_empty() {
            let commands = case.command_marks();
            let widened = [
                Reach::default(),
                Reach { scope: Scope::Task, similar: false },
                Reach { scope: Scope::Once, similar: true },
            ];
            let shapes = widened.into_iter().filter_map(|reach| Target::granted(part, commands, reach));
            let who = (case.turn.agent_name.as_str(), case.turn.requester_name.as_str());
            targets = distinct(
                shapes
                    .chain([Target::default()])
                    .map(|target| target.digest(who, &case.facts, part, case.key)),
            );
        }
        targets
            .into_iter()
            .flat_map(|target| self.under(target))
            .filter(move |grant| grant.applies_to(case, now))
    }
}
