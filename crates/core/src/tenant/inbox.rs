//! The pending cards in the order that they should be answered.
//!
//! Cards that wait for the same people share a queue. Who may answer is asked once for each queue, so
//! a page costs the same however many cards wait, and for whomever they wait.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Bound;
use std::time::Duration;

use foldhash::HashMap;

use super::Tenant;
use crate::Name;
use crate::card::{Card, CardId, State};
use crate::draft::Draft;
use crate::panel::Panel;
use crate::routing::Need;
use crate::time::Time;
use crate::view::{Decision, View};

/// Priority first, and then the least time left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Urgency {
    pub ordinary: bool,
    pub deadline: Time,
    pub card: CardId,
}

impl Urgency {
    fn of(card: &Card) -> Urgency {
        Urgency { ordinary: !card.priority, deadline: card.deadline, card: card.id }
    }
}

/// All of a card that decides who may answer it in person.
#[derive(PartialEq, Eq, Hash)]
struct Audience {
    requester: Name,
    needs: Vec<Need>,
    voters: Vec<Name>,
    escalated: Option<Duration>,
}

impl Audience {
    fn of(card: &Card) -> Option<Audience> {
        (card.state == State::Pending).then(|| Audience {
            requester: card.requester.clone(),
            needs: card.routing.needs.clone(),
            voters: card.votes.iter().map(|vote| vote.person.clone()).collect(),
            escalated: card.escalated,
        })
    }
}

#[derive(Default)]
pub struct Queues(HashMap<Audience, BTreeSet<Urgency>>);

impl Queues {
    pub fn insert(&mut self, card: &Card) {
        if let Some(audience) = Audience::of(card) {
            self.0.entry(audience).or_default().insert(Urgency::of(card));
        }
    }

    pub fn remove(&mut self, card: &Card) {
        let Some(audience) = Audience::of(card) else { return };
        if self.0.get_mut(&audience).is_some_and(|queue| queue.remove(&Urgency::of(card)) && queue.is_empty())
        {
            self.0.remove(&audience);
        }
    }
}

impl Tenant {
    /// Up to `count` cards after `after` that may wait for `reader`, or with `for_others` for somebody else.
    /// Only a card's draft settles a delegation, so the total leaves out the cards that depend on one.
    pub fn inbox(
        &self,
        reader: &str,
        for_others: bool,
        after: Option<Urgency>,
        count: usize,
    ) -> (Vec<Urgency>, u64) {
        let (policy, blank, person) = (&*self.policy, Draft::default(), self.policy.people.get(reader));
        let delegations: Vec<_> = (policy.delegations.iter())
            .filter(|delegation| delegation.selector.until.is_none_or(|until| self.now < until))
            .filter(|delegation| person.is_some_and(|person| delegation.delegate.includes(reader, person)))
            .collect();
        let (mut queues, mut total) = (Vec::new(), 0);
        for queue in self.open.queues.0.values() {
            let Some(card) = queue.first().and_then(|first| self.open.get(first.card)) else { continue };
            let is_listed = |delegations| {
                let waited = card.escalated.unwrap_or_default();
                let panel = Panel::new(policy, &card.requester, &card.routing.needs, delegations, waited);
                let view = View { policy, card, draft: &blank, panel };
                view.is_visible_to(reader) && view.takes(reader, Decision::Approve) != for_others
            };
            let (in_person, as_delegate) = (is_listed(Vec::new()), is_listed(delegations.clone()));
            if in_person && as_delegate {
                total += queue.len() as u64;
            }
            if in_person || as_delegate {
                queues.push(queue.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)));
            }
        }
        let heads =
            queues.iter_mut().enumerate().filter_map(|(at, queue)| Some(Reverse((*queue.next()?, at))));
        let mut heads: BinaryHeap<_> = heads.collect();
        let merged = std::iter::from_fn(|| {
            let Reverse((next, at)) = heads.pop()?;
            heads.extend(queues[at].next().map(|head| Reverse((*head, at))));
            Some(next)
        });
        (merged.take(count).collect(), total)
    }
}
