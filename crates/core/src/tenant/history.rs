//! What a replay takes from the live tenant before it goes its own way, and the suggestions that were dismissed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::{Caller, Change, Tenant};
use crate::call::{Outcome, invalid};
use crate::card::CardId;
use crate::digest::HashKey;
use crate::event::{Detail, Event, Kind};
use crate::grant::Grant;
use crate::ledger::period_start;
use crate::policy::{Policy, Role, patched};
use crate::time::{DAY, Time};
use crate::trust::{CHANGE, Recorded, Suggestion, unreadable, was_judged};
use crate::{Limits, Name, Rejection, Result};

/// The part of a tenant's past that one caller asks about.
pub struct History {
    /// The policy in force, and its version.
    pub policy: Arc<Policy>,
    pub version: u64,
    /// Calls are reported from `since`. They are replayed from `start`, which fills tallies and budgets.
    pub since: Time,
    pub start: Time,
    pub now: Time,
    pub last_seq: u64,
    /// Only the calls made for a member are replayed for them, since others' would show through a budget.
    member: Option<Name>,
    pub(super) grants: BTreeMap<CardId, Grant>,
    pub(super) used: BTreeMap<Name, Vec<Name>>,
    pub(super) limits: Limits,
    dismissed: BTreeSet<Name>,
    pub(crate) hash_key: HashKey,
}

impl Tenant {
    /// The last `span` of time, to be replayed under the policy in force and perhaps another.
    pub fn history(&self, caller: &Caller, span: Duration, other: Option<&Policy>) -> Result<Arc<History>> {
        let role =
            self.role(caller).ok_or_else(|| Rejection::Forbidden.because("this needs a person's key"))?;
        if span.as_millis() == 0 {
            return Err(invalid("since: expected a duration above zero"));
        }
        let before = |time: Time, span: Duration| Time(time.0.saturating_sub((Time(0) + span).0).max(0));
        let since = before(self.now, span);
        let periods = [&*self.policy].into_iter().chain(other).flat_map(|policy| {
            policy.budgets.iter().map(move |budget| period_start(budget.per, &policy.timezone, since))
        });
        Ok(Arc::new(History {
            policy: self.policy.clone(),
            version: self.head.policy_version,
            since,
            start: periods.fold(before(since, DAY), Time::min),
            now: self.now,
            last_seq: self.seq,
            member: caller.person().filter(|_| role == Role::Member).cloned(),
            grants: self.grants(caller, CardId::default()).map(|grant| (grant.id, grant.clone())).collect(),
            used: self.head.used.clone(),
            limits: self.limits,
            dismissed: self.head.dismissed.clone(),
            hash_key: self.hash_key.clone(),
        }))
    }

    /// The policy that a change would leave in force.
    pub fn changed(&self, caller: &Caller, change: &Change) -> Result<Arc<Policy>> {
        Ok(Arc::new(self.read_change(change, &caller.person().cloned().unwrap_or_default())?.policy))
    }

    /// The suggestion is never made again, to anybody.
    pub fn dismiss(&mut self, caller: &Caller, suggestion: &Suggestion) -> Result<()> {
        if self.role(caller) < Some(Role::Admin) {
            return Err(self.refuse(caller, "DismissSuggestion", "only an admin may dismiss a suggestion"));
        }
        if self.head.dismissed.insert(suggestion.id.clone()) {
            self.save_head();
            let (agent, subject) = (Some(suggestion.agent.clone()), Some(suggestion.id.clone()));
            self.log(Event { agent, subject, ..caller.event(Kind::SuggestionDismissed) }, Detail::default());
        }
        Ok(())
    }
}

impl History {
    pub fn is_dismissed(&self, id: &str) -> bool {
        self.dismissed.contains(id)
    }

    /// Reads an event of the log and its detail, if a replay needs them.
    pub fn read(&self, event_json: &[u8], detail_json: Option<&[u8]>) -> Result<Option<Recorded>> {
        let event: Event =
            serde_json::from_str(str::from_utf8(event_json).map_err(unreadable)?).map_err(unreadable)?;
        let matters = match event.kind {
            Kind::CallChecked => was_judged(&event),
            Kind::CallReported => event.outcome == Some(Outcome::Failed),
            Kind::TaskEnded | Kind::GrantGiven | Kind::GrantEnded => true,
            Kind::CardVoted | Kind::CardReminded | Kind::CardEscalated => false,
            _ => event.state.is_some(),
        };
        let is_wanted = matters
            && event.action.as_deref() != Some(CHANGE)
            && (self.member.is_none() || self.member == event.requester);
        is_wanted.then(|| Recorded::new(event, detail_json, &self.policy)).transpose()
    }

    /// The policy in force with this suggestion accepted.
    pub fn accepting(&self, suggestion: &Suggestion) -> Result<Arc<Policy>> {
        let document = patched(&self.policy.document, &suggestion.patch);
        self.limits.compile(document, Some(&self.policy), None).map(Arc::new)
    }
}
