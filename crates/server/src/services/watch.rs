//! `Watch`: a snapshot or a resume, and then every change of a card that the reader may see.
//!
//! Changes come from the writer's feed. A reader that resumes, or that the feed has left behind,
//! gets them from the log. Either way, `seq` is how far the reader has been told.

use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use sayso_core::card::{Card, CardId};
use sayso_core::event::{Event, Kind, Term};
use sayso_core::policy::Role;
use sayso_core::tenant::Caller;
use sayso_core::time::Time;
use sayso_core::view::View;
use sayso_core::{Name, Tenant};
use sayso_proto::watch_response::Item;
use sayso_proto::{self as proto, WatchResponse};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use super::cards::skim;
use super::position::Positions;
use super::{Outlet, Streamed, streamed};
use crate::feed::News;
use crate::log::PICK_MAX;
use crate::render::{self, PAGE_BYTES};
use crate::session::Session;
use crate::status::Result;
use crate::telemetry::metrics::metrics;

const HEARTBEAT: Duration = Duration::from_secs(5);
/// How many versions of the policy are read to tell whether a reader now sees other cards.
const VERSIONS_READ_MAX: u64 = 100;

/// Where the tenant stood at one moment.
#[derive(Clone, Copy)]
struct Mark {
    seq: u64,
    policy_version: u64,
    at: Time,
    /// When the reader's key ends by itself.
    key_end: Time,
}

/// The tenant now, and its open cards if the reader needs a snapshot.
struct Look {
    mark: Mark,
    reader: Name,
    open: Option<Vec<Arc<Card>>>,
}

pub async fn start(session: Session, after: u64) -> Result<Streamed<WatchResponse>> {
    let feed = session.writer.feed.subscribe();
    let positions = session.run(0, |tenant, _| Ok(Positions::of(tenant))).await?;
    let after = positions.seq(after)?;
    let resumed = session.writer.log().pick(&[after][..usize::from(after > 0)]).await?;
    let since = resumed.first().map(|(_, event)| Mark {
        seq: event.seq,
        policy_version: event.policy,
        at: event.at,
        key_end: Time::MAX,
    });
    let look = look(&session, since).await?;
    let items = streamed(session.clone(), async move |outlet| {
        let seq = since.unwrap_or(look.mark).seq;
        let mut watcher = Watcher { session, outlet, seq, mark: look.mark, reader: look.reader.clone() };
        watcher.catch_up(look).await?;
        watcher.follow(feed).await
    });
    Ok(positions.applied(items, |item| [&mut item.seq]))
}

async fn look(session: &Session, since: Option<Mark>) -> Result<Look> {
    let key = session.key();
    let looking = session.go_on(0, move |tenant, caller| {
        let needs_snapshot = since.map_or(Ok(true), |since| sees_other_cards(tenant, caller, since))?;
        let open = needs_snapshot.then(|| {
            let may_see = skim(tenant, caller, |view, reader| view.is_visible_to(reader));
            tenant.open_cards(CardId::default()).filter(|card| may_see(card)).cloned().collect()
        });
        let keys = std::iter::successors(tenant.key(key), |key| tenant.key(key.maker?));
        let key_end = keys.filter_map(|key| key.expires_at).min().unwrap_or(Time::MAX);
        let mark =
            Mark { seq: tenant.seq(), policy_version: tenant.policy_version(), at: tenant.now(), key_end };
        Ok(Look { mark, reader: caller.person().cloned().unwrap_or_default(), open })
    });
    looking.await
}

/// Whether the reader's role has changed or, for a member, anything that decides what they may answer.
fn sees_other_cards(tenant: &Tenant, caller: &Caller, since: Mark) -> sayso_core::Result<bool> {
    let count = tenant.policy_version().saturating_sub(since.policy_version);
    let versions = tenant.versions(tenant.policy_version(), count.min(VERSIONS_READ_MAX) as usize)?;
    let (reader, delegations) = (caller.person().map_or("", Name::as_str), &tenant.policy().delegations);
    let is_member = tenant.role(caller) == Some(Role::Member);
    let matters = |path: &String| match path.split_once('.').unwrap_or((path, reader)) {
        ("people", rest) => rest.starts_with(reader) || is_member && !delegations.is_empty(),
        ("delegations", _) => is_member,
        ("lists", _) => is_member && !delegations.is_empty(),
        _ => false,
    };
    let has_ended =
        |until: Option<Time>| until.is_some_and(|until| since.at < until && until <= tenant.now());
    Ok(count > VERSIONS_READ_MAX
        || versions.iter().any(|version| version.paths.len() >= 100 || version.paths.iter().any(matters))
        || is_member && delegations.iter().any(|delegation| has_ended(delegation.selector.until)))
}

/// The card with the state and votes that an earlier event left it.
pub fn as_of(card: &Card, event: &Event) -> Card {
    let mut card = Card { state: event.state.unwrap_or(card.state), ..card.clone() };
    card.votes.retain(|vote| vote.at <= event.at && event.kind != Kind::CardOpened);
    card
}

struct Watcher {
    session: Session,
    outlet: Outlet<WatchResponse>,
    seq: u64,
    mark: Mark,
    reader: Name,
}

impl Watcher {
    async fn follow(&mut self, mut feed: Receiver<Arc<News>>) -> Result<()> {
        let mut ticks = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let news = tokio::select! {
                news = feed.recv() => Some(news),
                _ = ticks.tick() => None,
            };
            match &news {
                Some(Ok(news)) if !news.needs_look && news.now < self.mark.key_end => self.tell(news).await?,
                Some(Err(RecvError::Closed)) => return Err(self.session.writer.failure()),
                Some(_) => self.catch_up(look(&self.session, Some(self.mark)).await?).await?,
                None => {
                    let look = look(&self.session, Some(self.mark)).await?;
                    // With nothing in the feed, no card has changed up to that look.
                    if feed.is_empty() {
                        self.seq = self.seq.max(look.mark.seq);
                    }
                    self.catch_up(look).await?;
                    self.outlet
                        .send(WatchResponse {
                            seq: self.seq,
                            item: Some(Item::Heartbeat(proto::Heartbeat {})),
                        })
                        .await?;
                }
            }
        }
    }

    async fn tell(&mut self, news: &News) -> Result<()> {
        for change in &news.changes {
            let Some(draft) = change.draft.as_ref().filter(|_| change.seq > self.seq) else { continue };
            let view = View::new(&news.policy, &change.card, draft, news.now);
            if view.is_visible_to(&self.reader) {
                let card = change.rendered.get_or_init(|| render::listed(&view)).clone();
                self.send_change(change.seq, change.kind, render::for_reader(card, &view, &self.reader))
                    .await?;
            }
            self.seq = change.seq;
        }
        metrics().streamed(news.now);
        Ok(())
    }

    async fn send_change(&self, seq: u64, kind: Kind, card: proto::Card) -> Result<()> {
        let change = proto::CardChange { kind: kind.to_string(), card: Some(card) };
        self.outlet.send(WatchResponse { seq, item: Some(Item::Change(change)) }).await
    }

    /// Tells the reader, from the log, all up to `look`, and then its snapshot if it has one.
    async fn catch_up(&mut self, look: Look) -> Result<()> {
        (self.mark, self.reader) = (look.mark, look.reader);
        let log = self.session.writer.log();
        while self.seq < self.mark.seq {
            let seqs = log
                .search(vec![vec![Term::CardChange.hash()]], self.seq + 1..=self.mark.seq, false, PICK_MAX)
                .await?;
            let mut events = log.pick(&seqs).await?;
            events.retain(|(_, event)| event.card.is_some() && event.state.is_some());
            let loaded =
                self.session.cards(events.iter().filter_map(|(_, event)| event.card).collect()).await?;
            for ((_, event), (card, draft)) in events.iter().zip(&loaded.cards) {
                let card = as_of(card, event);
                let view = View::new(&loaded.policy, &card, draft, loaded.now);
                if view.is_visible_to(&self.reader) {
                    self.send_change(
                        event.seq,
                        event.kind,
                        render::for_reader(render::listed(&view), &view, &self.reader),
                    )
                    .await?;
                }
            }
            self.seq = seqs.last().copied().filter(|_| seqs.len() == PICK_MAX).unwrap_or(self.mark.seq);
        }
        match look.open {
            Some(open) => self.send_snapshot(open).await,
            None => Ok(()),
        }
    }

    async fn send_snapshot(&self, open: Vec<Arc<Card>>) -> Result<()> {
        let (mut page, mut bytes) = (proto::Snapshot { first: true, ..Default::default() }, 0);
        for cards in open.chunks(PICK_MAX) {
            let mut loaded = self.session.cards(cards.iter().map(|card| card.id).collect()).await?;
            loaded.cards.iter_mut().zip(cards).for_each(|((now, _), then)| *now = then.clone());
            for view in loaded.views() {
                let card = render::for_reader(render::listed(&view), &view, &self.reader);
                bytes += card.encoded_len();
                page.cards.push(card);
            }
            if bytes > PAGE_BYTES / 4 {
                self.outlet
                    .send(WatchResponse { seq: 0, item: Some(Item::Snapshot(std::mem::take(&mut page))) })
                    .await?;
                bytes = 0;
            }
        }
        self.outlet
            .send(WatchResponse {
                seq: self.seq,
                item: Some(Item::Snapshot(proto::Snapshot { last: true, ..page })),
            })
            .await
    }
}
