//! One shard under one epoch, in memory: its memtables and the batches waiting for a commit.
//!
//! A shard's batches are numbered without gaps across epochs; that number is their *position*.
//! Once a holding is dead it stays dead, and has no memtable.

use std::mem::take;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::sync::SetOnce;

use crate::memtable::{Memtable, Unfolded, Usage, check_order};
use crate::shards::is_unfenced;
use crate::sql::lock;
use crate::{Batch, Epoch, Error, Result, Shard, TenantId, codec};

/// Hears how a batch's commit went.
pub type Done = Box<dyn FnOnce(Result<()>) + Send>;

pub struct Holding {
    pub shard: Shard,
    pub epoch: Epoch,
    death: SetOnce<Error>,
    state: Mutex<State>,
    usage: Arc<Usage>,
}

#[derive(Default)]
struct State {
    active: Memtable,
    /// The memtable that a fold is writing.
    frozen: Option<Arc<Memtable>>,
    /// The next journal row, and who waits for it.
    row: Vec<u8>,
    waiting: Vec<Done>,
    /// Of the last batch.
    position: u64,
    /// The journal has no rows up to this position.
    dropped: u64,
    releasing: bool,
}

/// A shard's share of one commit.
pub struct Cut {
    pub position: u64,
    pub row: Vec<u8>,
    pub waiting: Vec<Done>,
}

/// A shard's share of one fold: its batches in `after + 1..=through`.
#[derive(Clone)]
pub struct Frozen {
    pub holding: Arc<Holding>,
    pub memtable: Arc<Memtable>,
    pub after: u64,
    pub through: u64,
}

impl State {
    /// Oldest first.
    fn memtables(&self) -> impl DoubleEndedIterator<Item = &Memtable> {
        self.frozen.as_deref().into_iter().chain([&self.active])
    }

    fn layers(&self, tenant: TenantId) -> Layers<'_> {
        Layers([
            self.frozen.as_ref().and_then(|frozen| frozen.tenants.get(&tenant)),
            self.active.tenants.get(&tenant),
        ])
    }
}

/// What the memtables hold of one tenant.
pub struct Layers<'a>([Option<&'a Unfolded>; 2]);

impl<'a> Layers<'a> {
    pub fn oldest_first(&self) -> impl DoubleEndedIterator<Item = &'a Unfolded> + use<'a> {
        self.0.into_iter().flatten()
    }

    pub fn head(&self) -> Option<(u64, i64)> {
        self.oldest_first().rev().find_map(Unfolded::head)
    }

    /// Every entry before this seq is in the tables.
    pub fn first_seq(&self) -> u64 {
        self.oldest_first().find_map(|layer| layer.entries.first()).map_or(u64::MAX, |(entry, _)| entry.seq)
    }
}

impl Holding {
    /// `folded` is the position of the last batch in the tables.
    pub fn new(shard: Shard, epoch: Epoch, folded: u64, usage: Arc<Usage>) -> Holding {
        let state = State { position: folded, dropped: folded, ..State::default() };
        Holding { shard, epoch, death: SetOnce::new(), state: Mutex::new(state), usage }
    }

    /// Fails with the cause of death.
    pub fn check(&self) -> Result<()> {
        self.death.get().map_or(Ok(()), |cause| Err(cause.clone()))
    }

    pub fn is_alive(&self) -> bool {
        !self.death.initialized()
    }

    pub async fn dead(&self) {
        self.death.wait().await;
    }

    pub fn kill(&self, cause: Error) {
        let mut state = lock(&self.state);
        if self.death.set(cause).is_ok() {
            self.usage.remove(state.memtables().map(|memtable| memtable.bytes).sum());
            (state.active, state.frozen, state.row) = Default::default();
        }
    }

    /// Reads what the memtables hold of a tenant. Do this before reading the tables: data only moves
    /// that way, so nothing is missed.
    pub fn read<T>(&self, tenant: TenantId, read: impl FnOnce(Layers) -> T) -> Result<T> {
        let state = lock(&self.state);
        self.admit(tenant)?;
        Ok(read(state.layers(tenant)))
    }

    pub fn admit(&self, tenant: TenantId) -> Result<()> {
        if tenant.shard() != self.shard {
            return Err(Error::Invalid(format!("tenant {} is not in shard {}", tenant.0, self.shard)));
        }
        self.check()
    }

    /// Each unfolded tenant's timer. A tenant may come twice, the newer last.
    pub fn timers(&self, mut each: impl FnMut(TenantId, Option<i64>)) {
        for memtable in lock(&self.state).memtables() {
            memtable.tenants.iter().for_each(|(tenant, unfolded)| each(*tenant, unfolded.wake_at));
        }
    }

    /// Adds a batch to the next commit. Returns whether it is the first to wait for that commit.
    pub fn submit(&self, tenant: TenantId, batch: Batch, done: Done) -> bool {
        let state = &mut *lock(&self.state);
        let accepted = match state.releasing {
            true => self.check().and(Err(Error::Released(self.shard))),
            false => self.admit(tenant).and_then(|()| check_order(state.layers(tenant).head(), &batch)),
        };
        if accepted.is_ok() && !batch.is_empty() {
            state.position += 1;
            state.row.reserve(1024);
            codec::put_batch(&mut state.row, state.position, tenant, &batch);
            self.usage.add(state.active.add(tenant, batch));
        }
        // A refusal waits its turn too, so that answers keep their order.
        state.waiting.push(match accepted {
            Ok(()) => done,
            Err(refusal) => Box::new(move |_| done(Err(refusal))),
        });
        state.waiting.len() == 1
    }

    /// Waits for the batches submitted so far. Returns as [`Holding::submit`] does.
    pub fn wait(&self, done: Done) -> bool {
        let mut state = lock(&self.state);
        state.waiting.push(done);
        state.waiting.len() == 1
    }

    pub fn refuse_more(&self) {
        lock(&self.state).releasing = true;
    }

    pub fn cut(&self) -> Cut {
        let mut state = lock(&self.state);
        Cut { position: state.position, row: take(&mut state.row), waiting: take(&mut state.waiting) }
    }

    /// Puts a journal row that an earlier holder left into the memtable, less what is already folded.
    pub fn replay(&self, mut row: Bytes) -> Result<()> {
        let mut state = lock(&self.state);
        state.dropped = 0;
        while !row.is_empty() {
            let (position, tenant, batch) = codec::get_batch(&mut row)?;
            if position > state.position + 1 && !is_unfenced() {
                return Err(Error::Damaged("the journal does not continue from the tables"));
            }
            if position > state.position {
                state.position = position;
                self.usage.add(state.active.add(tenant, batch));
            }
        }
        Ok(())
    }

    /// Sets the memtable aside for a fold, if there is anything to fold. It stays readable until
    /// [`Holding::thaw`].
    pub fn freeze(self: &Arc<Self>) -> Option<Frozen> {
        let mut state = lock(&self.state);
        if !self.is_alive() || state.position == state.dropped {
            return None;
        }
        let memtable = Arc::new(take(&mut state.active));
        state.frozen = Some(memtable.clone());
        Some(Frozen { holding: self.clone(), memtable, after: state.dropped, through: state.position })
    }

    pub fn thaw(&self, through: u64) {
        let mut state = lock(&self.state);
        state.dropped = through;
        if let Some(frozen) = state.frozen.take() {
            self.usage.remove(frozen.bytes);
        }
    }
}
