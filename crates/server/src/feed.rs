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
/// So does every watcher for a commit with more arguments than this, which one that stalls would hold in memory.
const DRAFT_BYTES_MAX: usize = 1 << 20;

/// What one commit changed.
pub struct News {
    pub changes: Vec<Change>,
    /// A watcher must look at the tenant and its log instead: the policy or a key changed, or the drafts were too large.
    pub needs_look: bool,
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
            needs_look: batch.events.iter().any(|logged| {
                matches!(
                    logged.event.kind,
                    Kind::PolicyApplied
                        | Kind::KeyRevoked
                        | Kind::ChannelPaired
                        | Kind::ChannelUnpaired
                        | Kind::ChannelDisconnected
                )
            }),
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

    pub fn publish(&self, mut news: News) {
        if news.changes.is_empty() && !news.needs_look {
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
        drop(waiters);
        if let Some(watchers) = self.watchers.get() {
            let calls =
                news.changes.iter().filter_map(|change| change.draft.as_ref()).flat_map(Draft::current);
            if calls.map(|call| call.args_json.len()).sum::<usize>() > DRAFT_BYTES_MAX {
                (news.changes, news.needs_look) = (Vec::new(), true);
            }
            _ = watchers.send(Arc::new(news));
        }
    }
}
