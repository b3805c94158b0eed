//! Opening, changing and ending cards.

use std::sync::Arc;

use super::{Caller, Tenant};
use crate::call::Context;
use crate::card::{Card, CardId, State};
use crate::draft::Draft;
use crate::event::{Detail, Event, Kind};
use crate::limits::within;
use crate::panel::Panel;
use crate::routing::Need;
use crate::{Error, Name, Result};

impl Tenant {
    /// The open cards after `id`, oldest first.
    pub fn open_cards(&self, after: CardId) -> impl Iterator<Item = &Arc<Card>> {
        self.open.after(after)
    }

    pub fn open_count(&self) -> usize {
        self.open.len()
    }

    /// Cancels every open card, as after a restore from backup.
    pub fn cancel_all(&mut self, cause: &str) {
        self.cancel_where(|_| true, cause);
    }

    pub(super) fn cancel_where(&mut self, test: impl Fn(&Card) -> bool, cause: &str) {
        let cards: Vec<Arc<Card>> =
            self.open.after(CardId::default()).filter(|card| test(card)).cloned().collect();
        cards.into_iter().for_each(|card| _ = self.cancel(Arc::unwrap_or_clone(card), cause));
    }

    pub(super) fn cancel(&mut self, card: Card, cause: &str) -> Arc<Card> {
        let event = Event { kind: Kind::CardCancelled, cause: Some(cause.into()), ..Event::default() };
        self.end(card, State::Cancelled, event, Detail::default())
    }

    /// Ends an open card unclaimed.
    pub(super) fn end(&mut self, mut card: Card, state: State, event: Event, detail: Detail) -> Arc<Card> {
        (card.state, card.ended_by, card.cause) = (state, event.person.clone(), event.cause.clone());
        let card = self.change(card, event, detail);
        if state != State::Expired {
            self.end_grant(card.id, None, "its card ended");
        }
        card
    }

    /// Refuses to open one more card past the limits.
    pub(super) fn make_room(&self, agent: &Option<Name>) -> Result<()> {
        within(
            self.open.len() + 1,
            self.limits.tenant_cards,
            "open cards for a tenant; answer or cancel some",
        )?;
        within(
            self.open.count_of(agent) + 1,
            self.limits.agent_cards,
            "open cards for an agent; answer or cancel some",
        )
    }

    /// The parts of a new pending card that its context and the clock decide.
    pub(super) fn begin_card(&self, mut card: Card, context: &Context) -> Card {
        card.task_name = context.task.clone();
        card.batch = context.batch.clone();
        card.priority = context.priority;
        (card.version, card.created_at, card.opened_at) = (1, self.now, self.now);
        card.set_life(self.policy.expires, context.expires_in);
        card.begin(State::Pending, self.now);
        card
    }

    /// A route of the card that too few people could ever meet.
    pub(super) fn impossible_route(&self, card: &Card, draft: &Draft) -> Option<Name> {
        Panel::of(&self.policy, card, draft, self.now).impossible().map(|need| need.name().into())
    }

    /// Stores a card with the event that changed it.
    pub(super) fn change(&mut self, mut card: Card, mut event: Event, detail: Detail) -> Arc<Card> {
        card.seq = self.seq + 1;
        (event.state, event.version) = (Some(card.state), Some(card.version));
        if matches!(event.kind, Kind::CardOpened | Kind::CardEdited | Kind::CardReopened | Kind::CardApproved)
        {
            event.routes = card.routing.needs.iter().map(Need::name).map(Name::from).collect();
        }
        let event = about(&card, event);
        let card = self.save_card(card);
        self.log_with_card(event, detail, Some(card.clone()));
        card
    }

    /// Records that an answer was refused, and gives the error back.
    pub(super) fn refuse_answer(
        &mut self,
        caller: &Caller,
        card: &Card,
        answer: &str,
        error: Error,
    ) -> Error {
        if let Error::Rejected { reason, .. } = &error {
            let event = Event {
                refusal: Some(*reason),
                subject: Some(answer.into()),
                ..caller.event(Kind::AnswerRefused)
            };
            self.log(about(card, event), Detail::default());
        }
        error
    }
}

/// The event, saying whose card it is about.
pub(super) fn about(card: &Card, event: Event) -> Event {
    Event {
        card: Some(card.id),
        agent: card.agent.clone(),
        requester: Some(card.requester.clone()),
        action: event.action.or_else(|| Some(card.action.clone())),
        task: card.task_name.clone(),
        ..event
    }
}
