//! Makes a denied, cancelled or expired card pending again, once its call has been judged again.

use std::sync::Arc;

use super::answer::{blocked, closed, not_eligible, note};
use super::plan::judge_steps;
use super::{Caller, Tenant};
use crate::call::Call;
use crate::card::{self, Card, CardId, State};
use crate::case::Case;
use crate::draft::{Draft, Shown};
use crate::event::{Detail, Kind};
use crate::ladder::Purpose;
use crate::policy::Verdict;
use crate::view::View;
use crate::{Name, Reason, Rejection, Result};

impl Tenant {
    pub fn reopen(&mut self, caller: &Caller, id: CardId, note_text: &str) -> Result<Arc<Card>> {
        self.need_cards([id])?;
        let (card, draft) = (self.with_steps(self.bare_card(id)?)?, self.bare_draft(id)?);
        let reopened = self.try_reopen(caller, Card::clone(&card), draft, note(note_text)?);
        reopened.map_err(|error| self.refuse_answer(caller, &card, "reopen", error))
    }

    fn try_reopen(
        &mut self,
        caller: &Caller,
        mut card: Card,
        mut draft: Draft,
        note: Option<Name>,
    ) -> Result<Arc<Card>> {
        let view = View::new(&self.policy, &card, &draft, self.now);
        if draft.erased {
            let why = "its arguments were erased; have the agent send the call again";
            return Err(Rejection::Closed.because(format!("card {} cannot be reopened: {why}", card.id)));
        }
        if !view.can_reopen() {
            return Err(closed(&card));
        }
        if let Some(other) = self.open.under(card.same).next() {
            return Err(Rejection::Closed
                .because(format!("the same call waits on card {}; answer that one", other.id)));
        }
        if !caller.person().is_some_and(|person| view.is_reopenable_by(person)) {
            return Err(not_eligible(caller, &view, "reopen"));
        }
        self.make_room(&card.agent)?;
        if card.kind != card::Kind::Change {
            self.judge_again(&mut card, &mut draft)?;
        } else if self.is_frozen_out(&card) {
            return Err(blocked(Reason::Frozen.meaning()));
        }
        (card.votes, card.ended_by, card.cause, card.escalated) = Default::default();
        (card.opened_at, card.untallied) = (self.now, false);
        card.set_life(self.policy.expires, draft.context.expires_in);
        card.begin(State::Pending, self.now);
        self.add_note(&mut draft, caller, &note);
        self.save_draft(card.id, &draft);
        Ok(self.change(card, caller.event(Kind::CardReopened), Detail::of_note(&note)))
    }

    /// Judges the unclaimed steps of a card that is being reopened, and lifts its refusal.
    fn judge_again(&mut self, card: &mut Card, draft: &mut Draft) -> Result<()> {
        let (policy, key, context) = (self.policy.clone(), self.hash_key.clone(), draft.context.clone());
        let (turn, mut task) = self.turn_of(&policy, card, &context)?;
        task.refusals.retain(|refusal| refusal.card != card.id);
        let steps: Vec<(usize, Shown)> = card
            .unclaimed()
            .filter_map(|(position, _)| Some((position, draft.current().get(position)?.clone())))
            .collect();
        let calls: Vec<Call> = steps.iter().map(|(_, shown)| shown.call()).collect();
        let case =
            |(call, (_, shown)): (_, &(_, Shown))| Case::stored(&turn, call, shown, &key, &self.limits);
        let cases = calls.iter().zip(&steps).map(case).collect::<Result<Vec<_>>>()?;
        let purpose = if card.kind == card::Kind::Plan { Purpose::Step } else { Purpose::Call };
        let judgements = judge_steps(self.ladder_again(&turn, &task, card, purpose), &cases)?;
        for (((position, _), case), judgement) in steps.iter().zip(&cases).zip(&judgements) {
            card.take_on(judgement);
            let step = &mut Arc::make_mut(&mut card.steps)[*position];
            step.charge = judgement.charge.clone();
            if judgement.verdict == Verdict::Ask {
                step.asked = true;
                draft.current_mut()[*position].renew(case, judgement);
            }
        }
        self.require_unblocked(card, draft, &judgements)?;
        self.write_task(card.task, &task);
        Ok(())
    }
}
