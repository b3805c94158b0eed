//! Has a replay's cards follow the real ones: their answers, claims and grants.

use std::sync::Arc;

use super::Replay;
use crate::call::Call;
use crate::card::{self, Card, CardId, State};
use crate::case::Case;
use crate::draft::{Draft, Shown};
use crate::event::{Event, Kind};
use crate::grant::{Grant, Reach};
use crate::ladder::Purpose;
use crate::ledger::Charge;
use crate::policy::Verdict;
use crate::reason::distinct;
use crate::task::Task;
use crate::tenant::plan::judge_steps;
use crate::trust::{Judged, Recorded, Replayed};
use crate::turn::Turn;
use crate::{Reason, Result};

/// About what an entry takes, and what a card and each of its parts add to the size of its event's detail.
const ENTRY_BYTES: usize = 200;
const CARD_BYTES: usize = 2000;
const PART_BYTES: usize = 400;

/// What the replay has in the place of a real card.
#[derive(Clone)]
pub enum Followed {
    /// Its call did not ask.
    Spared(card::Kind),
    Held(Arc<Card>, Arc<Draft>),
}

impl Replay {
    pub(super) fn hold(&mut self, card: Card, draft: Draft, bytes: usize) -> Arc<Draft> {
        let parts: usize = draft.versions().map(|call| call.facts.parts.len()).sum();
        let (card, draft) = (Arc::new(card), Arc::new(draft));
        self.tenant.open.save(card.clone());
        self.remember_card(
            card.id,
            Followed::Held(card, draft.clone()),
            CARD_BYTES + parts * PART_BYTES + bytes,
        );
        draft
    }

    pub(super) fn remember_card(&mut self, id: CardId, followed: Followed, bytes: usize) {
        for dropped in self.cards.insert(id, followed, ENTRY_BYTES + bytes) {
            if let Followed::Held(card, _) = dropped
                && card.id != id
            {
                self.tenant
                    .open
                    .save(Arc::new(Card { state: State::Cancelled, ..Arc::unwrap_or_clone(card) }));
            }
        }
    }

    fn held(&mut self, id: CardId) -> Option<(Card, Arc<Draft>)> {
        let Followed::Held(card, draft) = self.cards.get_mut(&id)? else { return None };
        Some((Card::clone(self.tenant.open.get(id).unwrap_or(card)), draft.clone()))
    }

    fn save(&mut self, card: Card, draft: Arc<Draft>) {
        let (id, card) = (card.id, Arc::new(card));
        self.tenant.open.save(card.clone());
        if matches!(card.state, State::Claimed | State::Revise) {
            self.cards.remove(&id);
        } else if let Some(followed) = self.cards.get_mut(&id) {
            *followed = Followed::Held(card, draft);
        }
    }

    /// Takes the card to the state that the real one came to.
    pub(super) fn follow(&mut self, id: CardId, recorded: &Recorded) {
        let event = &recorded.event;
        let (Some((mut card, mut draft)), Some(state)) = (self.held(id), event.state) else { return };
        match event.kind {
            Kind::CardApproved => self.tenant.note_use(&card, &draft),
            Kind::CardDenied => self.in_task(card.task, event, |replay, task| {
                task.refusals.push(replay.tenant.refusal(&card, &draft));
            }),
            Kind::CardEdited | Kind::CardReopened => self.in_task(card.task, event, |replay, task| {
                task.refusals.retain(|refusal| refusal.card != id);
                let edit = recorded.calls.first().filter(|_| !recorded.is_erased);
                _ = replay.judge_again(&mut card, Arc::make_mut(&mut draft), task, edit);
                card.untallied = false;
                if event.kind == Kind::CardReopened {
                    card.opened_at = event.at;
                }
            }),
            _ => {}
        }
        self.save(Card { state, ..card }, draft);
    }

    /// Works out anew what the card's unclaimed steps take, or what its edited call does.
    fn judge_again(
        &self,
        card: &mut Card,
        draft: &mut Draft,
        task: &Task,
        edit: Option<&Call>,
    ) -> Result<()> {
        let (tenant, context) = (&self.tenant, draft.context.clone());
        let mut turn =
            Turn::new(&self.policy, card.agent.as_deref().unwrap_or_default(), &context, &tenant.hash_key)?;
        turn.task = card.task;
        let steps: Vec<usize> = card.unclaimed().map(|(position, _)| position).collect();
        let call = |step: &usize| edit.cloned().unwrap_or_else(|| draft.current()[*step].call());
        let calls: Vec<Call> = steps.iter().map(call).collect();
        let case = |call| Ok(Case::logged(&turn, call, &tenant.hash_key, &tenant.limits)?.identified());
        let cases = calls.iter().map(case).collect::<Result<Vec<Case>>>()?;
        let purpose = if card.kind == card::Kind::Plan { Purpose::Step } else { Purpose::Call };
        let judgements = judge_steps(tenant.ladder_again(&turn, task, card, purpose), &cases)?;
        for ((position, case), judgement) in steps.into_iter().zip(&cases).zip(&judgements) {
            let step = &mut Arc::make_mut(&mut card.steps)[position];
            step.charge = judgement.charge.clone();
            if edit.is_some() {
                draft.edited = Some(Shown::new(case, judgement));
            } else if judgement.verdict == Verdict::Ask {
                step.asked = true;
                draft.current_mut()[position].renew(case, judgement);
            }
        }
        Ok(())
    }

    /// A call was judged when its card opened. A step of a plan is a call of its own.
    pub(super) fn claim(&mut self, id: CardId, recorded: &Recorded) -> Option<Replayed> {
        match self.cards.get_mut(&id) {
            Some(Followed::Spared(card::Kind::Plan)) => return Some(self.judge(recorded)),
            Some(Followed::Spared(_)) => return self.cards.remove(&id).and(None),
            _ => {}
        }
        let (held, key, limits) = (self.held(id), self.tenant.hash_key.clone(), self.tenant.limits);
        let is_step = held.as_ref().is_some_and(|(card, _)| card.kind == card::Kind::Plan);
        let call = recorded.calls.first()?;
        _ = self.in_turn(recorded, |replay, turn, task| {
            let case = Case::logged(turn, call, &key, &limits)?.identified();
            let mut charge = replay.tenant.ladder(turn, task, Purpose::Join).judge(&case)?.charge;
            // A card that opened before the replay began holds nothing.
            if let Some((mut card, draft)) = held {
                let step = card.unclaimed().find(|(_, step)| !is_step || step.same == case.same());
                let Some((position, step)) = step else { return Ok(()) };
                let budgets = distinct(charge.budgets.into_iter().chain(step.charge.budgets.clone()));
                charge = Charge { budgets, ..step.charge.clone() };
                card.marks.claim(position);
                if card.marks.are_all_claimed() {
                    card.state = State::Claimed;
                }
                replay.save(card, draft);
            }
            replay.run(&recorded.event, task, &case, charge);
            Ok(())
        });
        is_step.then(|| Judged::new(Verdict::Allow, vec![Reason::Approved]).into())
    }

    /// A grant that is still in force outlasts any change of the policy, so it holds even where its card was spared.
    pub(super) fn give_grant(&mut self, id: CardId, event: &Event) {
        let in_force = self.history.grants.get(&id).filter(|grant| grant.created_at == event.at).cloned();
        let grant = in_force.or_else(|| {
            let (card, draft) = self.held(id).filter(|(card, _)| card.grantable)?;
            let reach = Reach { scope: event.scope?, similar: event.similar };
            Some(Grant::new(
                &card,
                draft.calls.first()?,
                reach,
                event.person.as_ref()?,
                &self.tenant.hash_key,
                event.at,
            ))
        });
        grant.into_iter().for_each(|grant| self.tenant.grants.insert(grant));
    }
}
