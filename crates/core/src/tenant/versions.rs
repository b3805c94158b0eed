//! The policy's versions, and what a new one does to keys, grants and open cards.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::change::Prepared;
use super::records::{RecordKey, Shelf};
use super::{Holder, Setup, Tenant};
use crate::card::{CardId, State};
use crate::event::{Detail, Event, Kind};
use crate::grant::{Grant, pinned};
use crate::policy::{self, Difference, Policy, Role};
use crate::rule_index::RuleIndex;
use crate::time::Time;
use crate::{Error, Name, Rejection, Result};

/// The one person of a tenant that was created with no policy.
const PLACEHOLDER: &str = "owner";
const PATHS_MAX: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    pub version: u64,
    pub at: Time,
    pub author: Author,
    /// What changed, such as `agents.inbox.level`; the first hundred.
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Author {
    pub person: Option<Name>,
    pub agent: Option<Name>,
    pub card: Option<CardId>,
}

/// Reads a stored policy.
pub(super) fn document(text: &str) -> Result<Value> {
    crate::json::parse_object(text, usize::MAX)
        .map_err(|cause| Error::Broken(format!("a stored policy cannot be read: {cause}")))
}

impl Tenant {
    /// A new tenant with this policy, as YAML or JSON, or else with one owner, `owner`.
    pub fn create(setup: Setup, policy: Option<&str>, now: Time) -> Result<Tenant> {
        let source = policy.map(|text| setup.limits.source(text)).transpose()?;
        let placeholder = || json!({"people": {PLACEHOLDER: {"role": "owner"}}});
        let file = source.as_ref().map_or_else(placeholder, |source| policy::normalise(source.value.clone()));
        let policy = setup.limits.compile(file.clone(), None, source.as_ref())?;
        let mut tenant = Tenant::new(setup, policy, 0, now);
        tenant.head.placeholder = source.is_none();
        tenant.save_file(&file);
        tenant.save_version(&policy::differences(&json!({}), &file), Author::default(), Event::default());
        Ok(tenant)
    }

    /// The first owner by name who is not disabled.
    pub fn first_owner(&self) -> Option<&Name> {
        self.policy
            .people
            .iter()
            .find(|(_, person)| person.role == Role::Owner && !person.disabled)
            .map(|(name, _)| name)
    }

    pub fn document(&self, version: u64) -> Result<Value> {
        let text: Option<String> = self.records.get(RecordKey::numbered(Shelf::Document, version))?;
        let latest = self.head.policy_version;
        document(
            &text.ok_or_else(|| {
                Rejection::NotFound.because(format!("the policy's versions are 1 to {latest}"))
            })?,
        )
    }

    /// Up to `count` versions, from `newest` down.
    pub fn versions(&self, newest: u64, count: usize) -> Result<Vec<Version>> {
        let numbers = (1..=newest.min(self.head.policy_version)).rev().take(count);
        let keys = numbers.map(|version| RecordKey::numbered(Shelf::Version, version));
        self.records.need(keys.clone())?;
        keys.filter_map(|key| self.records.get(key).transpose()).collect()
    }

    pub(super) fn last_file(&self) -> Result<Value> {
        let text: Option<String> = self.records.get(RecordKey::numbered(Shelf::LastFile, 0))?;
        document(text.as_deref().unwrap_or("{}"))
    }

    fn save_file(&mut self, file: &Value) {
        self.records.put(RecordKey::numbered(Shelf::LastFile, 0), &file.to_string(), None);
    }

    /// Whether the placeholder's keys would pass to the first owner of `policy`.
    pub(super) fn hands_over(&self, policy: &Policy, is_whole_file: bool) -> bool {
        self.head.placeholder && is_whole_file && !policy.people.contains_key(PLACEHOLDER)
    }

    /// Puts a change in force. One that changes nothing makes no version.
    pub(super) fn install(&mut self, prepared: Prepared, author: Author, event: Event) {
        let Prepared { policy, differences, file, .. } = prepared;
        let hands_over = self.hands_over(&policy, file.is_some());
        if let Some(file) = &file {
            self.save_file(file);
            self.head.placeholder = false;
            self.save_head();
        }
        if differences.is_empty() {
            return;
        }
        self.rules = RuleIndex::new(&policy.rules);
        let before = std::mem::replace(&mut self.policy, Arc::new(policy));
        self.head.used.retain(|agent, _| self.policy.agents.contains_key(agent));
        self.save_version(&differences, author, event);
        if let Some(heir) = self.first_owner().filter(|_| hands_over) {
            self.hand_over_keys(&Holder::Person(PLACEHOLDER.into()), &Holder::Person(heir.clone()));
        }
        self.follow(&before, &differences);
    }

    fn save_version(&mut self, differences: &[Difference], author: Author, event: Event) {
        self.head.policy_version += 1;
        let (version, text) = (self.head.policy_version, self.policy.document.to_string());
        let paths = differences.iter().take(PATHS_MAX).map(|difference| difference.path.join(".")).collect();
        self.records.put(
            RecordKey::numbered(Shelf::Version, version),
            &Version { version, at: self.now, author, paths },
            None,
        );
        self.records.put(RecordKey::numbered(Shelf::Document, version), &text, None);
        self.records.put(RecordKey::numbered(Shelf::Policy, 0), &text, None);
        self.save_head();
        self.log(Event { kind: Kind::PolicyApplied, ..event }, Detail::of_change(differences));
    }

    /// Ends what belonged to people and agents that have gone, and has open cards looked at again.
    fn follow(&mut self, before: &Policy, differences: &[Difference]) {
        let touches = |sections: &[&str]| {
            differences.iter().any(|difference| {
                difference.path.first().is_some_and(|section| sections.contains(&section.as_str()))
            })
        };
        let (policy, key) = (self.policy.clone(), self.hash_key.clone());
        let person_left = |name: &Name| !policy.people.contains_key(name);
        let keeper =
            |policy: &Policy, agent: &Name| policy.agents.get(agent).map(|agent| agent.keeper.clone());
        let agent_left =
            |name: &Name| keeper(&policy, name).is_none_or(|now| Some(now) != keeper(before, name));
        if before.people.keys().any(person_left) || before.agents.keys().any(agent_left) {
            const CAUSE: &str = "its person or agent was removed, or its agent has a new keeper";
            self.revoke_keys_of(CAUSE, |holder| match holder {
                Holder::Person(name) => person_left(name),
                Holder::Agent(name) => agent_left(name),
                Holder::Platform => false,
            });
            self.cancel_where(
                |card| person_left(&card.requester) || card.agent.as_ref().is_some_and(agent_left),
                CAUSE,
            );
            self.end_grants(CAUSE, |grant| {
                person_left(&grant.giver) || person_left(&grant.requester) || agent_left(&grant.agent)
            });
        }
        if touches(&["people"]) {
            self.end_sessions_of_the_disabled();
            self.review_pairings(before);
        }
        if touches(&["routines"]) {
            self.end_grants("its routine was changed or removed", |grant| {
                let in_force = |name: &Name| policy.routines.get(name).map(|routine| pinned(routine, &key));
                grant
                    .routine
                    .as_ref()
                    .is_some_and(|(name, instructions)| in_force(name) != Some(*instructions))
            });
        }
        let removed =
            self.budgets.extract_if(.., |name, _| !policy.budgets.iter().any(|budget| budget.name == *name));
        removed.map(|(name, _)| name).collect::<Vec<_>>().iter().for_each(|name| self.save_budget(name));
        let (seats, budgets) = (
            touches(&["people", "delegations", "lists", "timezone"]),
            touches(&["budgets", "people", "lists"]),
        );
        let budgets = budgets && !(policy.budgets.is_empty() && before.budgets.is_empty());
        let affected = self.open.after(CardId::default()).filter(|card| {
            seats && card.state == State::Pending && !card.votes.is_empty()
                || budgets && card.steps.iter().any(|step| step.charge.money.is_some())
        });
        self.to_review.extend(affected.map(|card| card.id));
    }

    fn end_grants(&mut self, cause: &str, test: impl Fn(&Grant) -> bool) {
        let ids: Vec<CardId> =
            self.grants.after(CardId::default()).filter(|grant| test(grant)).map(|grant| grant.id).collect();
        ids.into_iter().for_each(|id| self.end_grant(id, None, cause));
    }
}
