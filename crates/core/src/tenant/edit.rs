//! An approval with edits, and what it takes to judge a card's call a second time.

use std::sync::Arc;

use super::answer::{blocked, require_note};
use super::request::detail;
use super::settle::cite_votes;
use super::{Caller, Tenant};
use crate::call::{Call, Context};
use crate::card::{Card, Vote};
use crate::case::Case;
use crate::draft::{Draft, Shown};
use crate::event::{Detail, Kind};
use crate::ladder::{Judgement, Ladder, Purpose};
use crate::panel::Panel;
use crate::policy::{Policy, Verdict};
use crate::task::Task;
use crate::turn::Turn;
use crate::view::View;
use crate::{Name, Rejection, Result};

impl Tenant {
    /// Gives the card a new version with the edited call, and the editor's vote if it fits.
    pub(super) fn edit(
        &mut self,
        caller: &Caller,
        view: &View,
        vote: Vote,
        args_json: &str,
        note: Option<Name>,
    ) -> Result<Arc<Card>> {
        let (mut card, mut draft, context) = (view.card.clone(), view.draft.clone(), &view.draft.context);
        if !view.is_editable() {
            let why = "edits need one call that was sent as `editable` and holds no credential";
            return Err(Rejection::NotOffered.because(format!("card {} cannot be edited: {why}", card.id)));
        }
        let given = draft.calls.first().map(|call| call.given.clone()).unwrap_or_default();
        let (call, key) = (Call::parse(&card.action, args_json, given, &self.limits)?, self.hash_key.clone());
        let (turn, task) = self.turn_of(view.policy, &card, context)?;
        let case = Case::new(&turn, &call, &key, &self.limits)?;
        let judgement = self.ladder_again(&turn, &task, &card, Purpose::Call).judge(&case)?;
        if draft.edited.insert(Shown::new(&case, &judgement)).masked {
            let why = "the edited arguments hold a credential, which Sayso does not store";
            return Err(Rejection::NotOffered.because(why));
        }
        require_note(&card, &note)?;
        card.take_on(&judgement);
        for step in Arc::make_mut(&mut card.steps) {
            (step.charge, step.is_read) = (judgement.charge.clone(), case.facts.is_read());
        }
        self.require_unblocked(&card, &draft, std::slice::from_ref(&judgement))?;

        card.version += 1;
        (card.grantable, card.untallied) = (false, false);
        card.set_life(card.life, context.expires_in);
        card.deadline = card.deadline.min(self.now + card.life);
        let counts = Panel::of(view.policy, &card, &draft, self.now).could_vote(&vote.person)
            && require_note(&card, &note).is_ok();
        card.votes = Vec::from_iter(counts.then_some(vote));
        self.add_note(&mut draft, caller, &note);
        self.save_draft(card.id, &draft);
        let mut event = caller.event(Kind::CardEdited);
        cite_votes(&mut event, &card, &Panel::of(view.policy, &card, &draft, self.now));
        let card = self.change(card, event, Detail { note: note.as_deref(), ..detail(&case) });
        Ok(self.settle(Card::clone(&card), &draft))
    }

    /// The turn in which a card's call was made, as the policy reads it now, and its task.
    pub(super) fn turn_of<'a>(
        &self,
        policy: &'a Policy,
        card: &Card,
        context: &'a Context,
    ) -> Result<(Turn<'a>, Task)> {
        let agent = card.agent.as_deref().unwrap_or_default();
        let mut turn =
            Turn::new(policy, agent, context, &self.hash_key).map_err(|error| blocked(&error.to_string()))?;
        turn.task = card.task;
        Ok((turn, self.task(card.task, card.task_name.is_some())?))
    }

    pub(super) fn ladder_again<'a>(
        &'a self,
        turn: &Turn,
        task: &'a Task,
        card: &Card,
        purpose: Purpose,
    ) -> Ladder<'a> {
        Ladder { own: self.open.held_by(card.id), ..self.ladder(turn, task, purpose) }
    }

    pub(super) fn require_unblocked(
        &self,
        card: &Card,
        draft: &Draft,
        judgements: &[Judgement],
    ) -> Result<()> {
        if let Some(denied) = judgements.iter().find(|judgement| judgement.verdict == Verdict::Deny) {
            let causes: Vec<_> =
                denied.reasons().iter().map(|reason| format!("{} ({reason})", reason.meaning())).collect();
            return Err(blocked(&causes.join("; and ")));
        }
        match self.impossible_route(card, draft) {
            Some(route) => {
                Err(blocked(&format!("too few people could meet the route `{route}` (no_approver)")))
            }
            None => Ok(()),
        }
    }
}
