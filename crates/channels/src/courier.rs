//! Carries one channel's messages to people: one at a time to each address, and to many addresses at once.
//!
//! The stored position stays before the first change for which anything is still owed, and a copy is stored
//! after it is sent. So a crash loses nothing, and repeats only what was on its way.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::{BoxFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use sayso_client::proto::{self, Delivery, GetDeliveriesRequest, ReadChangesRequest, ReadChangesResponse};
use tokio::time::{Instant, sleep_until};

use crate::channel::{Channel, OWED_MAX, READ_WAIT, pause};
use crate::lane::{self, Lane, Turn};
use crate::plan::{Copy, Message, Owed, Planner};
use crate::{Error, Result, Service};

const CARDS_AT_ONCE: usize = 32;
const SENDS_MAX: usize = 16;
const PAUSE_MAX: Duration = Duration::from_secs(300);
/// About a day's.
const TRIES_MAX: u32 = 300;

/// A card for which something may be owed.
#[derive(Default)]
struct Work {
    /// The position from which a restart finds it again.
    since: Option<u64>,
    delivery: Delivery,
    slots: Vec<Slot>,
    is_stale: bool,
    is_unsaved: bool,
}

struct Slot {
    copy: Copy,
    owed: Option<Owed>,
    due_at: Instant,
    is_on_its_way: bool,
}

/// A card's id and one of its slots.
type Place = (String, usize);

struct Sent {
    address: String,
    messages: Vec<(Place, Owed)>,
    /// The reference, if a card was posted.
    result: Result<Option<String>>,
}

pub struct Courier<'a> {
    channel: &'a Channel,
    service: &'a dyn Service,
    planner: Planner,
    /// Oldest first.
    cards: BTreeMap<String, Work>,
    lanes: BTreeMap<String, Lane>,
    sending: FuturesUnordered<BoxFuture<'a, Sent>>,
    read_to: u64,
    /// The last try's failure.
    problem: Option<String>,
}

impl<'a> Courier<'a> {
    pub fn new(channel: &'a Channel, service: &'a dyn Service) -> Self {
        let (room, public_url) = (service.room().map(Into::into), channel.public_url.clone());
        Courier {
            channel,
            service,
            planner: Planner { room, edits: service.edits(), public_url, roster: 0 },
            cards: BTreeMap::new(),
            lanes: BTreeMap::new(),
            sending: FuturesUnordered::new(),
            read_to: channel.position,
            problem: None,
        }
    }

    /// It ends only if the server fails it.
    pub async fn run(mut self) -> sayso_client::Result<()> {
        let (client, mut reading) = (&self.channel.context.client, None);
        loop {
            self.refresh().await?;
            self.save().await?;
            let wake_at = self.dispatch();
            if reading.is_none() && self.cards.len() < OWED_MAX {
                let (after, roster) = (self.read_to, self.planner.roster);
                let request = ReadChangesRequest { after, roster, wait: Some(READ_WAIT), with_cards: false };
                reading = Some(client.read_changes(request).boxed());
            }
            tokio::select! {
                Some(read) = OptionFuture::from(reading.as_mut()) => {
                    reading = None;
                    self.take(read?);
                }
                Some(sent) = self.sending.next() => self.record(sent),
                () = sleep_until(wake_at) => {}
            }
        }
    }

    fn take(&mut self, read: ReadChangesResponse) {
        let changed =
            read.changes.into_iter().filter_map(|change| Some((change.card?.id, Some(change.seq - 1))));
        for (card, since) in changed.chain(read.pending.into_iter().map(|card| (card, None))) {
            let work = self.cards.entry(card).or_default();
            (work.since, work.is_stale) = (work.since.or(since), true);
        }
        if std::mem::replace(&mut self.planner.roster, read.roster) != read.roster {
            self.cards.values_mut().for_each(|work| work.is_stale = true);
        }
        self.read_to = read.seq;
    }

    /// Loads the cards that have changed, and works out what is owed for them.
    async fn refresh(&mut self) -> sayso_client::Result<()> {
        let stale: Vec<_> =
            self.cards.iter().filter(|(_, work)| work.is_stale).map(|(id, _)| id.clone()).collect();
        for cards in stale.chunks(CARDS_AT_ONCE) {
            let loaded = self
                .channel
                .context
                .client
                .get_deliveries(GetDeliveriesRequest { cards: cards.into() })
                .await?;
            for (card, mut delivery) in cards.iter().zip(loaded.deliveries) {
                let (work, stored) =
                    (self.cards.entry(card.clone()).or_default(), std::mem::take(&mut delivery.copies));
                let mut copies: Vec<_> = match work.slots.is_empty() {
                    true => stored.into_iter().map(Copy::read).collect(),
                    false => work.slots.iter().map(|slot| slot.copy.clone()).collect(),
                };
                self.planner.enrol(&delivery, &mut copies);
                let slot = |copy| Slot { copy, owed: None, due_at: Instant::now(), is_on_its_way: false };
                work.slots.extend(copies.into_iter().skip(work.slots.len()).map(slot));
                (work.delivery, work.is_stale) = (delivery, false);
                (0..work.slots.len()).for_each(|slot| work.plan(slot, &self.planner));
            }
        }
        Ok(())
    }

    /// Stores the copies that have changed, and forgets the cards for which nothing is owed.
    async fn save(&mut self) -> sayso_client::Result<()> {
        let mut unsaved = Vec::new();
        for (card, work) in &mut self.cards {
            if std::mem::take(&mut work.is_unsaved) {
                let copies = work.slots.iter().map(|slot| slot.copy.stored()).collect();
                unsaved.push(proto::CardCopies { card: card.clone(), copies });
            }
        }
        let count = self.cards.len();
        self.cards.retain(|_, work| work.slots.iter().any(|slot| slot.owed.is_some() || slot.is_on_its_way));
        if unsaved.is_empty() && self.cards.len() == count {
            return Ok(());
        }
        let position = self.cards.values().filter_map(|work| work.since).min().unwrap_or(self.read_to);
        self.channel.save(unsaved, position, self.problem.clone()).await
    }

    /// Starts what can be sent now, and says when to look again.
    fn dispatch(&mut self) -> Instant {
        let now = Instant::now();
        let mut wake_at = now + PAUSE_MAX;
        let mut due: BTreeMap<&str, Vec<(Place, &Owed)>> = BTreeMap::new();
        for (card, work) in &self.cards {
            for (index, slot) in work.slots.iter().enumerate().filter(|(_, slot)| !slot.is_on_its_way) {
                let Some(owed) = &slot.owed else { continue };
                match slot.due_at <= now {
                    true => due.entry(&slot.copy.address).or_default().push(((card.clone(), index), owed)),
                    false => wake_at = wake_at.min(slot.due_at),
                }
            }
        }
        self.lanes.retain(|address, lane| due.contains_key(address.as_str()) || !lane.is_idle(now));
        let mut started = Vec::new();
        for (address, mut messages) in due {
            let lane = self.lanes.entry(address.into()).or_insert_with(|| Lane::new(now));
            if lane.is_busy || self.sending.len() + started.len() >= SENDS_MAX {
                continue;
            }
            if now < lane.free_at {
                wake_at = wake_at.min(lane.free_at);
                continue;
            }
            let is_priority =
                |card: &String| self.cards[card].delivery.card.as_ref().is_some_and(|card| card.priority);
            messages.sort_by_cached_key(|((card, _), _)| !is_priority(card));
            let (updates, mut new): (Vec<_>, Vec<_>) =
                messages.into_iter().partition(|(_, owed)| matches!(owed.message, Message::Update(_)));
            match lane.turn(new.len(), now) {
                Turn::Digest => {}
                Turn::One => new = new.into_iter().chain(updates).take(1).collect(),
                Turn::HoldUntil(end) => {
                    (new, wake_at) = (updates.into_iter().take(1).collect(), wake_at.min(end))
                }
            }
            lane.is_busy = !new.is_empty();
            let messages: Vec<_> = new.into_iter().map(|(place, owed)| (place, owed.clone())).collect();
            started.extend(lane.is_busy.then(|| (address.to_owned(), messages)));
        }
        for (address, messages) in started {
            for ((card, index), _) in &messages {
                self.cards.entry(card.clone()).and_modify(|work| work.slots[*index].is_on_its_way = true);
            }
            let (channel, service) = (self.channel, self.service);
            self.sending.push(Box::pin(async move {
                let result = channel.attempt(send(service, &messages, &channel.public_url)).await;
                Sent { address, messages, result }
            }));
        }
        wake_at
    }

    fn record(&mut self, Sent { address, messages, result }: Sent) {
        let now = Instant::now();
        let lane = self.lanes.entry(address).or_insert_with(|| Lane::new(now));
        let delay = if let Err(Error::Limited(delay)) = &result { *delay } else { Duration::ZERO };
        (lane.is_busy, lane.free_at) = (false, now + delay.min(PAUSE_MAX * 12).max(self.service.pace()));
        let new =
            messages.iter().filter(|(_, owed)| result.is_ok() && !matches!(owed.message, Message::Update(_)));
        lane.sent(new.count(), now);
        // An address that fails while others work must not keep later cards from being read.
        let is_in_the_way = self.cards.len() >= OWED_MAX && self.problem.as_deref() == Some("");
        self.problem = Some(result.as_ref().err().map(Error::to_string).unwrap_or_default());
        for ((card, index), Owed { message, after }) in messages {
            let Some(work) = self.cards.get_mut(&card) else { continue };
            let Slot { copy, due_at, is_on_its_way, .. } = &mut work.slots[index];
            let has_tries = copy.failures < if is_in_the_way { 3 } else { TRIES_MAX };
            match &result {
                Ok(reference) => {
                    *copy = Copy { reference: reference.clone().unwrap_or(after.reference), ..after }
                }
                Err(Error::Unfit(_)) if !copy.is_short && !matches!(message, Message::Notice(_)) => {
                    copy.is_short = true
                }
                Err(error @ (Error::Failed(_) | Error::Limited(_))) if has_tries => {
                    (copy.failure, copy.failures) = (error.to_string(), copy.failures + 1);
                    *due_at =
                        now + if delay.is_zero() { pause(copy.failures, PAUSE_MAX) } else { Duration::ZERO };
                }
                Err(error) => {
                    *copy = Copy { failure: error.to_string(), given_up: Some(self.planner.roster), ..after }
                }
            }
            (*is_on_its_way, work.is_unsaved) = (false, true);
            work.plan(index, &self.planner);
        }
    }
}

impl Work {
    fn plan(&mut self, slot: usize, planner: &Planner) {
        let slot = &mut self.slots[slot];
        slot.owed = planner.next(&self.delivery, &slot.copy);
        if slot.owed.is_none() && !slot.is_on_its_way && slot.copy.failures > 0 {
            (slot.copy.failures, self.is_unsaved) = (0, true);
        }
    }
}

async fn send(service: &dyn Service, messages: &[(Place, Owed)], public_url: &str) -> Result<Option<String>> {
    let Some((_, Owed { message, after })) = messages.first() else { return Ok(None) };
    let to = after.recipient();
    match message {
        _ if messages.len() > 1 => {
            let all: Vec<_> = messages.iter().map(|(_, owed)| &owed.message).collect();
            service.digest(&to, &lane::digest(&all, public_url)).await?;
        }
        Message::Post(card) => return service.post(&to, card).await.map(Some),
        Message::Update(card) => service.update(&to, &after.reference, card).await?,
        Message::Notice(notice) => service.notify(&to, notice).await?,
    }
    Ok(None)
}
