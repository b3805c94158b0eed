//! Tells waiting checks and watchers what a commit changed. Neither can slow the writer.

use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use sayso_core::Tenant;
use sayso_core::card::{Card, CardId};
use sayso_core::draft::Draft;
use sayso_core::event::Kind;
use sayso_core::policy::Policy;
use sayso_core::tenant::Batch;
use sayso_core::time::Time;
use tokio::sync::{broadcast, oneshot};

use crate::node::lock;

/// A watcher that is more commits behind than this reads the log instead.
const COMMITS_KEPT: usize = 256;

/// What one commit changed.
pub struct News {
    pub changes: Vec<Change>,
    /// The policy or a key changed, so a watcher may have to stop, or may see other cards.
    pub access_changed: bool,
    pub policy: Arc<Policy>,
    pub now: Time,
}

pub struct Change {
    pub seq: u64,
    pub kind: Kind,
    pub card: Arc<Card>,
    /// Loaded only for watchers.
    pub draft: Option<Draft>,
    /// What all of them are shown of it.
    pub rendered: OnceLock<sayso_proto::Card>,
}

impl News {
    pub fn of(tenant: &Tenant, batch: &Batch) -> News {
        let changes = batch.events.iter().filter_map(|logged| {
            let card = logged.card.clone()?;
            Some(Change {
                seq: logged.event.seq,
                kind: logged.event.kind,
                card,
                draft: None,
                rendered: OnceLock::new(),
            })
        });
        News {
            changes: changes.collect(),
            access_changed: batch
                .events
                .iter()
                .any(|logged| matches!(logged.event.kind, Kind::PolicyApplied | Kind::KeyRevoked)),
            policy: tenant.policy().clone(),
            now: tenant.now(),
        }
    }
}

/// The last event that a waiter knows of, and how to wake it.
type Waiter = (u64, oneshot::Sender<()>);

#[derive(Default)]
pub struct Feed {
    waiters: Mutex<HashMap<CardId, Vec<Waiter>>>,
    /// Made for the first watcher, since most tenants have none.
    watchers: OnceLock<broadcast::Sender<Arc<News>>>,
}

impl Feed {
    /// Completes when the card changes after event `seq`. Call it within a command, so that no change is missed.
    pub fn wait(&self, card: CardId, seq: u64) -> oneshot::Receiver<()> {
        let (wake, woken) = oneshot::channel();
        let mut waiters = lock(&self.waiters);
        let waiters = waiters.entry(card).or_default();
        if waiters.len() == waiters.capacity() {
            waiters.retain(|(_, wake)| !wake.is_closed());
        }
        waiters.push((seq, wake));
        woken
    }

    /// Every commit after that of the subscriber's next command, with its drafts.
    pub fn subscribe(&self) -> broadcast::Receiver<Arc<News>> {
        self.watchers.get_or_init(|| broadcast::Sender::new(COMMITS_KEPT)).subscribe()
    }

    pub fn is_watched(&self) -> bool {
        self.watchers.get().is_some_and(|watchers| watchers.receiver_count() > 0)
    }

    pub fn publish(&self, news: News) {
        if news.changes.is_empty() && !news.access_changed {
            return;
        }
        let mut waiters = lock(&self.waiters);
        for change in &news.changes {
            let Some(mut waiting) = waiters.remove(&change.card.id) else { continue };
            waiting.extract_if(.., |(seq, _)| *seq < change.seq).for_each(|(_, wake)| _ = wake.send(()));
            if !waiting.is_empty() {
                waiters.insert(change.card.id, waiting);
            }
        }
        if let Some(watchers) = self.watchers.get() {
            _ = watchers.send(Arc::new(news));
        }
    }
}
