//! Giving, listing and ending grants.

use super::cards::about;
use super::records::{RecordKey, Shelf};
use super::{Caller, Tenant};
use crate::card::{Card, CardId};
use crate::event::{Detail, Event, Kind};
use crate::grant::Grant;
use crate::ladder::Judgement;
use crate::policy::Role;
use crate::time::HOUR;
use crate::{Rejection, Result};

impl Tenant {
    /// The grants after `id` that `caller` may see, oldest first. A member sees their own.
    pub fn grants(&self, caller: &Caller, after: CardId) -> impl Iterator<Item = &Grant> {
        let role = self.role(caller);
        self.grants
            .after(after)
            .filter(move |grant| role.is_some_and(|role| role != Role::Member || is_own(caller, grant)))
    }

    pub fn revoke_grant(&mut self, caller: &Caller, id: CardId) -> Result<()> {
        let grant = self
            .grants
            .get(id)
            .ok_or_else(|| Rejection::NotFound.because(format!("there is no grant {id}")))?;
        let needed = if is_own(caller, grant) { Role::Member } else { Role::Admin };
        if self.role(caller) < Some(needed) {
            return Err(self.refuse(
                caller,
                "RevokeGrant",
                "only its giver, its requester or an admin may revoke a grant",
            ));
        }
        self.end_grant(id, Some(caller), "it was revoked");
        Ok(())
    }

    pub(super) fn give_grant(&mut self, caller: &Caller, card: &Card, grant: Grant, similar: bool) {
        let (scope, grants) = (Some(grant.scope), vec![grant.id]);
        let event = Event { scope, similar, grants, ..caller.event(Kind::GrantGiven) };
        self.log(about(card, event), Detail::default());
        self.records.put(key(grant.id), &grant, None);
        self.grants.insert(grant);
    }

    /// A grant is written again at most once an hour for this.
    pub(super) fn note_grants_used(&mut self, judgements: &[Judgement]) {
        for id in judgements.iter().flat_map(|judgement| &judgement.rulings).filter_map(|ruling| ruling.grant)
        {
            let is_behind = |grant: &&Grant| grant.used_at.is_none_or(|at| at + HOUR <= self.now);
            if let Some(mut grant) = self.grants.get(id).filter(is_behind).cloned() {
                grant.used_at = Some(self.now);
                self.records.put(key(id), &grant, None);
                self.grants.insert(grant);
            }
        }
    }

    /// Takes the recipients, folders and commands out of the description of a card's grant, which works on.
    pub(super) fn erase_grant(&mut self, card: &Card) {
        let Some(mut grant) = self.grants.remove(card.id) else { return };
        grant.erase_description(&card.action);
        self.records.put(key(grant.id), &grant, None);
        self.grants.insert(grant);
    }

    pub(super) fn end_grant(&mut self, id: CardId, caller: Option<&Caller>, cause: &str) {
        let Some(grant) = self.grants.remove(id) else { return };
        self.records.delete(key(id));
        let event = Event {
            kind: Kind::GrantEnded,
            agent: Some(grant.agent),
            requester: Some(grant.requester),
            grants: vec![id],
            cause: Some(cause.into()),
            ..caller.map(|caller| caller.event(Kind::GrantEnded)).unwrap_or_default()
        };
        self.log(event, Detail::default());
    }

    pub(super) fn drop_expired_grants(&mut self) {
        let expired = self.grants.expiring().take_while(|grant| grant.expires_at <= Some(self.now));
        for id in expired.map(|grant| grant.id).collect::<Vec<_>>() {
            self.grants.remove(id);
            self.records.delete(key(id));
        }
    }
}

fn key(id: CardId) -> RecordKey {
    RecordKey::numbered(Shelf::Grant, id.0)
}

fn is_own(caller: &Caller, grant: &Grant) -> bool {
    caller.person().is_some_and(|person| *person == grant.giver || *person == grant.requester)
}
