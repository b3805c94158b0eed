//! Changing the policy. A change is itself a call: it applies at once, waits on a card, or is denied.

use std::sync::Arc;

use serde_json::Value;

use super::versions::{Author, document};
use super::{Actor, Caller, Reply, Tenant};
use crate::call::{Attempt, Context, invalid, masked};
use crate::card::{self, Card, State};
use crate::digest::Digest;
use crate::draft::{Draft, Proposal};
use crate::event::{Detail, Event, Kind};
use crate::policy::{self, Difference, Matter, Policy, Role, Verdict};
use crate::routing::{Need, Routing};
use crate::turn::Turn;
use crate::yaml::Source;
use crate::{Name, Reason, Rejection, Result};

pub(super) const ACTION: &str = "sayso.apply";

/// The texts are YAML or JSON.
#[derive(Clone, Debug)]
pub enum Change {
    Patch(String),
    /// What changed since the last file is applied.
    File(String),
    /// The file becomes the whole policy.
    Replacement(String),
    Tale(String),
    /// Goes back to an earlier version.
    Version(u64),
}

#[derive(Clone, Debug)]
pub struct Apply {
    pub change: Change,
    pub validate_only: bool,
    pub if_version: Option<u64>,
    pub confirm_unlimited: bool,
    pub id: Name,
    /// For an agent: the person it acts for.
    pub requester: Option<Name>,
    pub why: Option<Name>,
}

impl Apply {
    pub fn new(change: Change) -> Apply {
        let id = Name::default();
        Apply {
            change,
            validate_only: false,
            if_version: None,
            confirm_unlimited: false,
            id,
            requester: None,
            why: None,
        }
    }
}

#[derive(Debug)]
pub struct Applied {
    pub reply: Reply,
    /// An agent is not told the values before.
    pub differences: Vec<Difference>,
    /// Where the new policy differs from a whole file.
    pub drift: Vec<Difference>,
}

/// A valid change, ready to apply.
pub(super) struct Prepared {
    pub policy: Policy,
    pub differences: Vec<Difference>,
    /// The whole file that it came from.
    pub file: Option<Value>,
    /// The seats that its card needs.
    pub need: Need,
}

impl Tenant {
    pub fn apply(&mut self, caller: &Caller, apply: &Apply) -> Result<Applied> {
        let mut context =
            Context { requester: apply.requester.clone(), why: apply.why.clone(), ..Context::default() };
        context.validate(&self.limits)?;
        let requester = self.requester_of(caller, &context)?;
        context = context.masked();
        let ticket =
            self.ticket(&caller.actor, &Attempt { id: apply.id.clone(), ..Attempt::default() }, None)?;
        let slot = self.slot(&ticket, self.digest_of(&apply.change, &requester))?;
        let mut event = Event {
            agent: caller.agent().cloned(),
            requester: Some(requester.clone()),
            action: Some(Name::new_static(ACTION)),
            id: Some(masked(&ticket.id)),
            ..caller.event(Kind::CallChecked)
        };
        let applied =
            |tenant: &Tenant, reply: Reply, mut differences: Vec<Difference>, mut drift: Vec<Difference>| {
                if caller.agent().is_some() {
                    differences.iter_mut().for_each(|difference| difference.before = None);
                    drift.clear();
                }
                let reply =
                    Reply { id: ticket.id.clone(), policy_version: tenant.head.policy_version, ..reply };
                Ok(Applied { reply, differences, drift })
            };

        if let Some(reason) = self.bar_to_changes(caller.agent(), &requester) {
            if !apply.validate_only {
                self.log(
                    Event { verdict: Some(Verdict::Deny), reasons: vec![reason], ..event },
                    Detail::default(),
                );
            }
            return applied(self, Reply::new(Verdict::Deny, vec![reason]), Vec::new(), Vec::new());
        }
        if let Some(id) = slot.run.as_ref().and_then(|run| run.card).filter(|_| !apply.validate_only) {
            let (card, draft) = self.card(id)?;
            let reply = match card.state.ending() {
                Some(reason) => Reply::ended(&card, &draft, reason),
                None if card.state.is_open() => Reply::waiting(&card),
                None => Reply { card: Some(id), ..Reply::new(Verdict::Allow, vec![Reason::Approved]) },
            };
            return applied(
                self,
                reply,
                draft.change.map(|change| change.differences).unwrap_or_default(),
                Vec::new(),
            );
        }
        if let Some(wanted) = apply.if_version.filter(|wanted| *wanted != self.head.policy_version) {
            let message = format!(
                "the policy is at version {}, not {wanted}; look at it again",
                self.head.policy_version
            );
            return Err(Rejection::Stale.because(message));
        }
        let prepared = self.read_change(&apply.change, &requester)?;
        let unlimited = policy::newly_unlimited(&self.policy, &prepared.policy);
        if !unlimited.is_empty() && !apply.confirm_unlimited && !apply.validate_only {
            return Err(Rejection::Unconfirmed.because(format!(
                "the level `unlimited` lets {} pay, publish, delete and write to anyone without asking; confirm it to go on",
                unlimited.join(" and ")
            )));
        }
        let differences = prepared.differences.clone();
        let drift = prepared
            .file
            .as_ref()
            .map(|file| policy::differences(file, &prepared.policy.document))
            .unwrap_or_default();
        let role = self.role(caller);
        let at_once = differences.is_empty()
            || role.is_some_and(|role| {
                policy::may_apply(role, &requester, &self.policy, &prepared.policy, &differences)
            });
        let mut reply =
            Reply::new(if at_once { Verdict::Allow } else { Verdict::Ask }, vec![Reason::PolicyChange]);
        (event.verdict, event.reasons) = (Some(reply.verdict), reply.reasons.clone());
        if apply.validate_only {
            return applied(self, reply, differences, drift);
        }
        if at_once {
            let author = Author { person: Some(requester), agent: None, card: None };
            // A later file is read against this one, so it counts only from somebody who could have applied all of it.
            let counts = role == Some(Role::Owner) || role == Some(Role::Admin) && drift.is_empty();
            self.install(Prepared { file: prepared.file.filter(|_| counts), ..prepared }, author, event);
        } else {
            let id = self.propose_change(caller, requester, prepared, context, event)?;
            self.remember(&ticket, slot, Some(id), None);
            reply.card = Some(id);
        }
        applied(self, reply, differences, drift)
    }

    fn requester_of(&self, caller: &Caller, context: &Context) -> Result<Name> {
        match &caller.actor {
            Actor::Agent(agent) => {
                Ok(Turn::new(&self.policy, agent, context, &self.hash_key)?.requester_name.clone())
            }
            Actor::Person(name) if context.requester.as_ref().is_some_and(|named| named != name) => {
                Err(invalid("requester: only an agent acts for somebody else"))
            }
            Actor::Person(name) if self.policy.people.contains_key(name) => Ok(name.clone()),
            Actor::Channel => Err(invalid("a channel changes no policy".to_owned())),
            Actor::Person(name) => Err(invalid(format!("the policy has no person `{name}`"))),
        }
    }

    fn bar_to_changes(&self, agent: Option<&Name>, requester: &Name) -> Option<Reason> {
        let frozen =
            agent.is_some_and(|agent| self.policy.agents.get(agent).is_none_or(|agent| agent.frozen));
        match self.policy.people.get(requester) {
            Some(person) if !frozen && !person.disabled => {
                (person.role == Role::Viewer).then_some(Reason::ReadOnly)
            }
            _ => Some(Reason::Frozen),
        }
    }

    /// Whether `frozen`, the one block that applies to a change, holds for its card.
    pub(super) fn is_frozen_out(&self, card: &Card) -> bool {
        self.bar_to_changes(card.agent.as_ref(), &card.requester) == Some(Reason::Frozen)
    }

    fn digest_of(&self, change: &Change, requester: &str) -> Digest {
        let hasher = self.hash_key.hash("change").text(requester);
        match change {
            Change::Patch(text) => hasher.text("patch").text(text),
            Change::File(text) => hasher.text("file").text(text),
            Change::Replacement(text) => hasher.text("replacement").text(text),
            Change::Tale(text) => hasher.text("tale").text(text),
            Change::Version(version) => hasher.text("version").text(&version.to_string()),
        }
        .finish()
    }

    pub(super) fn read_change(&self, change: &Change, requester: &Name) -> Result<Prepared> {
        let current = &self.policy.document;
        let (source, new, file) = match change {
            Change::Version(version) => (None, self.document(*version)?, None),
            Change::Patch(text) | Change::Tale(text) => {
                let source = self.limits.source(text)?;
                let new = match change {
                    Change::Tale(_) => policy::patched(current, &policy::from_tale(&source)?),
                    _ => policy::patched(current, &source.value),
                };
                (Some(source), new, None)
            }
            Change::File(text) | Change::Replacement(text) => {
                let last = self.last_file()?;
                let source = self.limits.source(text)?;
                let file = policy::normalise(source.value.clone());
                let new = match change {
                    Change::File(_) => policy::patched(current, &policy::file_patch(&last, &file, current)),
                    _ => file.clone(),
                };
                (Some(source), new, Some(file))
            }
        };
        self.compile(new, file, requester, source.as_ref())
    }

    fn compile(
        &self,
        new: Value,
        file: Option<Value>,
        requester: &Name,
        source: Option<&Source>,
    ) -> Result<Prepared> {
        let policy = self.limits.compile(new, Some(&self.policy), source)?;
        if !self.hands_over(&policy, file.is_some()) {
            self.require_way_in(&policy)?;
        }
        let differences = policy::differences(&self.policy.document, &policy.document);
        let could = |role| policy::may_apply(role, requester, &self.policy, &policy, &differences);
        let is_member = self.policy.people.get(requester).is_some_and(|person| person.role == Role::Member);
        let touches_people = differences
            .iter()
            .any(|difference| difference.path.first().is_some_and(|section| section == "people"));
        let need = match () {
            () if is_member && could(Role::Member) => Need::RequesterOrAdmin,
            () if could(Role::Admin) => Need::Admin,
            () if touches_people => Need::Matter(Matter::Identity),
            () => Need::Owner,
        };
        Ok(Prepared { policy, differences, file, need })
    }

    /// Opens a card for the change, or joins the one that it has.
    fn propose_change(
        &mut self,
        caller: &Caller,
        requester: Name,
        prepared: Prepared,
        context: Context,
        event: Event,
    ) -> Result<card::CardId> {
        let Prepared { differences, file, need, .. } = prepared;
        let detail = Detail::of_change(&differences);
        let agent = caller.agent().cloned();
        let hasher = self.hash_key.hash("proposal").optional(agent.as_deref()).text(&requester);
        let same = hasher.json(&serde_json::to_value(&differences).unwrap_or_default()).finish();
        let open = self.open.under(same).next().map(|card| card.id);
        if let Some(id) = open {
            self.log(Event { card: Some(id), ..event }, detail);
            return Ok(id);
        }
        self.make_room(&agent)?;
        let card = Card {
            id: self.new_card_id(),
            kind: card::Kind::Change,
            agent,
            requester,
            action: Name::new_static(ACTION),
            same,
            untallied: true,
            reasons: vec![Reason::PolicyChange],
            routing: Routing { needs: vec![need], matters: Vec::new() },
            ..Card::default()
        };
        let card = self.begin_card(card, &context);
        let change = Some(Proposal { differences, file: file.map(|file| file.to_string()) });
        self.save_draft(card.id, &Draft { context: context.clone(), change, ..Draft::default() });
        Ok(self.change(card, Event { kind: Kind::CardOpened, ..event }, Detail { context, ..detail }).id)
    }

    /// A card's change against today's policy, or why it can no longer be made.
    pub(super) fn prepare(&self, card: &Card, change: &Proposal) -> std::result::Result<Prepared, String> {
        if self.is_frozen_out(card) {
            return Err(Reason::Frozen.meaning().to_owned());
        }
        let new = policy::reapply(&self.policy.document, &change.differences)
            .ok_or("a value that it would change has changed meanwhile")?;
        let file = change.file.as_deref().map(document).transpose();
        // What the approvers saw is the differences, so the file counts only if it says no more than the policy.
        let file = file.map(|file| file.filter(|file| *file == new));
        let prepared = file.and_then(|file| self.compile(new, file, &card.requester, None));
        prepared
            .map_err(|_| "it would no longer leave a valid policy, with an owner who has a key".to_owned())
    }

    pub(super) fn apply_card(&mut self, mut card: Card, prepared: Prepared) -> Arc<Card> {
        card.state = State::Succeeded;
        let card =
            self.change(card, Event { kind: Kind::CardApplied, ..Event::default() }, Detail::default());
        let author =
            Author { person: Some(card.requester.clone()), agent: card.agent.clone(), card: Some(card.id) };
        self.install(prepared, author, super::cards::about(&card, Event::default()));
        card
    }
}
