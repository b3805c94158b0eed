//! The records of a card. Each is read only when it is needed and written only when it changes, so
//! that one step of a plan costs little however long the plan is.

use std::sync::Arc;

use super::Tenant;
use super::records::{RecordKey, Shelf};
use crate::card::{Card, CardId, Kind};
use crate::digest::Digest;
use crate::draft::Draft;
use crate::step::are_stored_apart;
use crate::{Error, Name, Rejection, Result};

impl Tenant {
    /// Any card, with its draft.
    pub fn card(&self, id: CardId) -> Result<(Arc<Card>, Draft)> {
        self.need_cards([id])?;
        let card = self.bare_card(id)?;
        let results = || card.marks.with_results().map(|step| result_key(id, step));
        self.records.need(results().chain(card.lacks_steps().then(|| key(Shelf::ClosedSteps, id))))?;
        let mut draft = self.bare_draft(id)?;
        for (call, step) in draft.calls.iter_mut().zip(0..).filter(|(_, step)| card.marks.has_result(*step)) {
            call.result = self.records.get(result_key(id, step))?;
        }
        Ok((self.with_steps(card)?, draft))
    }

    pub fn draft(&self, id: CardId) -> Result<Draft> {
        self.card(id).map(|(_, draft)| draft)
    }

    /// Asks for the records of all these cards at once.
    pub fn need_cards(&self, ids: impl IntoIterator<Item = CardId>) -> Result<()> {
        let closed = |id: CardId| self.open.get(id).is_none().then(|| key(Shelf::ClosedCard, id));
        self.records.need(ids.into_iter().flat_map(|id| [Some(key(Shelf::Draft, id)), closed(id)]).flatten())
    }

    /// Any card. A closed one lacks the steps that are stored apart.
    pub(super) fn bare_card(&self, id: CardId) -> Result<Arc<Card>> {
        let card = match self.open.get(id) {
            Some(card) => Some(card.clone()),
            None => self.records.get(key(Shelf::ClosedCard, id))?,
        };
        card.ok_or_else(|| Rejection::NotFound.because(format!("there is no card {id}")))
    }

    pub(super) fn with_steps(&self, mut card: Arc<Card>) -> Result<Arc<Card>> {
        if card.lacks_steps() {
            let steps = self.records.get(key(Shelf::ClosedSteps, card.id))?;
            let steps = steps.ok_or_else(|| lost(card.id, "steps"))?;
            Arc::make_mut(&mut card).steps = steps;
        }
        Ok(card)
    }

    /// A draft without the results of a plan's steps.
    pub(super) fn bare_draft(&self, id: CardId) -> Result<Draft> {
        self.records.get(key(Shelf::Draft, id))?.ok_or_else(|| lost(id, "draft"))
    }

    /// What was reported with the outcome of a step.
    pub(super) fn result_of(&self, card: &Card, step: usize) -> Result<Option<Name>> {
        match card.kind {
            Kind::Plan if card.marks.has_result(step) => self.records.get(result_key(card.id, step)),
            Kind::Call if card.marks.outcome(step).is_some() => {
                Ok(self.bare_draft(card.id)?.current().first().and_then(|call| call.result.clone()))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn save_card(&mut self, card: Card) -> Arc<Card> {
        let (id, card) = (card.id, Arc::new(card));
        let (earlier, apart) = (self.open.save(card.clone()), are_stored_apart(&card.steps));
        if card.state.is_open() {
            self.records.put(key(Shelf::OpenCard, id), &card, None);
            if apart && earlier.is_none_or(|earlier| !Arc::ptr_eq(&earlier.steps, &card.steps)) {
                self.records.put(key(Shelf::OpenSteps, id), &card.steps, None);
            }
            return card;
        }
        self.records.put(key(Shelf::ClosedCard, id), &card, None);
        if earlier.is_some() {
            self.records.delete(key(Shelf::OpenCard, id));
            if apart {
                self.records.delete(key(Shelf::OpenSteps, id));
                self.records.put(key(Shelf::ClosedSteps, id), &card.steps, None);
            }
        }
        card
    }

    pub(super) fn save_draft(&mut self, id: CardId, draft: &Draft) {
        self.records.put(key(Shelf::Draft, id), draft, None);
    }

    /// Stores the result of a plan's step. The card is saved afterwards.
    pub(super) fn save_step_result(&mut self, card: &mut Card, step: usize, result: &Name) {
        card.marks.add_result(step);
        self.records.put(result_key(card.id, step), result, None);
    }

    /// Drops the results of a plan's steps, and gives the card as it is then.
    pub(super) fn drop_step_results(&mut self, card: Arc<Card>) -> Arc<Card> {
        if card.marks.with_results().next().is_none() {
            return card;
        }
        card.marks.with_results().for_each(|step| self.records.delete(result_key(card.id, step)));
        let mut card = Arc::unwrap_or_clone(card);
        card.marks.drop_results();
        self.save_card(card)
    }
}

fn key(shelf: Shelf, id: CardId) -> RecordKey {
    RecordKey::numbered(shelf, id.0)
}

fn result_key(id: CardId, step: usize) -> RecordKey {
    RecordKey::new(Shelf::StepResult, Digest((u128::from(id.0) << 64 | step as u128).to_be_bytes()))
}

fn lost(id: CardId, what: &str) -> Error {
    Error::Broken(format!("card {id} has no {what}"))
}
