//! The only writer of one tenant's state.
//!
//! It takes the queued commands, loads the records that they ask for together, runs them through
//! the core, and submits all that changed as one batch. It then goes on at once. Callers and
//! watchers hear of a batch only after its commit.
//!
//! If a commit fails the lease dies, and the writer drops its state and stops. The next request
//! loads the tenant again.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use sayso_core::tenant::{Batch, RecordKey, Write};
use sayso_core::time::Time;
use sayso_core::{Error, Tenant};
use sayso_store::{Key, Lease, TenantId, within};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::channels::Running;
use crate::feed::{Change, Feed, News};
use crate::log::Log;
use crate::node::{Node, now};
use crate::pace::{self, Pace};
use crate::status::{Result, internal, of_core, of_store, unavailable, unknown_key};
use crate::telemetry::metrics::Measured;
use crate::tenants::{self, Identity, Loaded};

const BATCH_COMMANDS_MAX: usize = 64;
/// A batch ends with the command that passes this size, since the store holds it several times over.
const BATCH_BYTES: usize = 4 << 20;
/// Other tenants get the thread after this many.
const TURN_COMMANDS: usize = 24;
/// Work on more bytes than this leaves the thread that serves other tenants.
const LARGE_BYTES: usize = 16 << 10;

pub struct Writer {
    pub id: TenantId,
    pub lease: Lease,
    pub feed: Feed,
    /// Cancelled when the writer has stopped, or to stop it.
    pub stopped: CancellationToken,
    /// Room for requests in progress.
    pub room: Semaphore,
    /// One erasure runs at a time.
    pub erasing: tokio::sync::Mutex<()>,
    queue: mpsc::UnboundedSender<Box<dyn Job>>,
    identity: OnceLock<Identity>,
    failure: OnceLock<Status>,
}

impl Writer {
    pub fn start(node: Arc<Node>, id: TenantId, lease: Lease) -> Arc<Writer> {
        let (queue, jobs) = mpsc::unbounded_channel();
        let writer = Arc::new(Writer {
            id,
            lease,
            feed: Feed::default(),
            stopped: CancellationToken::new(),
            room: Semaphore::new(node.settings.limits.max_queue),
            erasing: tokio::sync::Mutex::default(),
            queue,
            identity: OnceLock::new(),
            failure: OnceLock::new(),
        });
        tokio::spawn(Task { node, writer: writer.clone(), jobs }.run());
        writer
    }

    /// Runs `command`, again after each time that it finds records missing, and gives its result once
    /// that is durable. `bytes` is about how much it has to read.
    pub async fn run<T, F>(&self, bytes: usize, command: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnMut(&mut Tenant) -> sayso_core::Result<T> + Send + 'static,
    {
        let (reply, replied) = oneshot::channel();
        _ = self.queue.send(Box::new(Command { command, bytes, result: None, reply }));
        replied.await.unwrap_or_else(|_| Err(self.failure()))
    }

    /// Why it has stopped.
    pub fn failure(&self) -> Status {
        self.failure.get().cloned().unwrap_or_else(|| unavailable("the tenant is being reloaded or moved"))
    }

    /// Known once a command has run.
    pub fn identity(&self) -> Result<&Identity> {
        self.identity.get().ok_or_else(|| self.failure())
    }

    pub fn log(&self) -> Log<'_> {
        Log { lease: &self.lease, tenant: self.id }
    }
}

/// Does work whose time follows `bytes`. If that is large, other tasks move to another thread meanwhile.
pub fn apart_if_large<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes > LARGE_BYTES { tokio::task::block_in_place(work) } else { work() }
}

trait Job: Send {
    fn bytes(&self) -> usize;
    /// Keeps an answer or a rejection for later. Any other error is the writer's business.
    fn run(&mut self, tenant: &mut Tenant, now: Time) -> sayso_core::Result<()>;
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Command<T, F> {
    command: F,
    bytes: usize,
    result: Option<Result<T>>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnMut(&mut Tenant) -> sayso_core::Result<T> + Send> Job for Command<T, F> {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn run(&mut self, tenant: &mut Tenant, now: Time) -> sayso_core::Result<()> {
        // A caller that has gone takes nothing with it.
        if self.reply.is_closed() {
            return Ok(());
        }
        let handle = || catch_unwind(AssertUnwindSafe(|| tenant.handle(now, &mut self.command)));
        match apart_if_large(self.bytes, handle)
            .unwrap_or_else(|_| Err(Error::Broken("a command panicked".to_owned())))
        {
            Err(error @ (Error::Missing(_) | Error::Broken(_))) => return Err(error),
            result => self.result = Some(result.map_err(of_core)),
        }
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        if let Some(result) = committed.err().map(Err).or(self.result) {
            _ = self.reply.send(result);
        }
    }
}

struct Task {
    node: Arc<Node>,
    writer: Arc<Writer>,
    jobs: mpsc::UnboundedReceiver<Box<dyn Job>>,
}

/// However the task ends, nobody is left waiting on it.
impl Drop for Task {
    fn drop(&mut self) {
        self.node.remove_writer(&self.writer, false);
        self.writer.stopped.cancel();
    }
}

impl Task {
    async fn run(mut self) {
        let lease = self.writer.lease.clone();
        // A read from a database that has gone silent does not keep callers waiting.
        let served = tokio::select! {
            biased;
            served = self.serve() => served,
            () = lease.dead() => Ok(()),
        };
        if let Err(failure) = served {
            _ = self.writer.failure.set(failure);
        }
    }

    async fn serve(&mut self) -> Result<()> {
        let (lease, stopped) = (self.writer.lease.clone(), self.writer.stopped.clone());
        let (mut loaded, identity) =
            tenants::load(&self.node, &lease, self.writer.id).await?.ok_or_else(unknown_key)?;
        _ = self.writer.identity.set(identity);
        if !loaded.tenant.erasing().is_empty() {
            tokio::spawn(crate::erase::in_background(self.writer.clone()));
        }
        let mut ended = std::pin::pin!(stopped.cancelled());
        let mut alarm = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        let (mut jobs, mut used_at) = (Vec::new(), Instant::now());
        let (mut pace, mut commands_max) = (Pace::default(), BATCH_COMMANDS_MAX);
        let mut channels = Running::default();
        loop {
            channels.follow(&self.node, self.writer.id, &loaded.tenant);
            tokio::select! {
                biased;
                _ = &mut ended => return Ok(()),
                _ = self.jobs.recv_many(&mut jobs, commands_max) => used_at = Instant::now(),
                () = &mut alarm => {}
            }
            let unload_after = self.node.settings.unload_after;
            let is_due = loaded.wake_at().is_some_and(|at| at <= now());
            if is_due || !jobs.is_empty() {
                self.handle_all(&mut loaded, std::mem::take(&mut jobs)).await?;
                commands_max = self.keep(&mut pace).await;
            } else if used_at.elapsed() >= unload_after
                && channels.is_empty()
                && self.node.remove_writer(&self.writer, true)
            {
                tracing::debug!(tenant = self.writer.id.0, "unloaded an idle tenant");
                return Ok(());
            }
            let timer =
                loaded.wake_at().map(|at| Duration::from_millis(at.0.saturating_sub(now().0).max(0) as u64));
            let next =
                Instant::now() + timer.unwrap_or(unload_after).min(unload_after).min(Duration::from_secs(60));
            if alarm.is_elapsed() || next < alarm.deadline() {
                alarm.as_mut().reset(next);
            }
        }
    }

    /// Rests if the tenant must go slowly, and gives how many commands to take next.
    async fn keep(&self, pace: &mut Pace) -> usize {
        let requests = self.node.settings.limits.max_queue - self.writer.room.available_permits();
        if !pace.is_slow(&self.node.last_calm, self.writer.id, requests, now()) {
            return BATCH_COMMANDS_MAX;
        }
        tokio::time::sleep(pace::REST).await;
        pace::SLOW_COMMANDS
    }

    /// Makes one batch at least.
    async fn handle_all(&self, loaded: &mut Loaded, mut jobs: Vec<Box<dyn Job>>) -> Result<()> {
        loop {
            let later = jobs.split_off(within(jobs.iter().map(|job| job.bytes()), BATCH_BYTES));
            self.writer.lease.room().await;
            self.handle(loaded, jobs).await?;
            if later.is_empty() {
                return Ok(());
            }
            jobs = later;
        }
    }

    async fn handle(&self, loaded: &mut Loaded, mut jobs: Vec<Box<dyn Job>>) -> Result<()> {
        let mut done = Vec::with_capacity(jobs.len());
        while !jobs.is_empty() {
            let (now, mut missing, mut parked) = (now(), Vec::new(), Vec::new());
            for (position, mut job) in jobs.into_iter().enumerate() {
                if position % TURN_COMMANDS == TURN_COMMANDS - 1 {
                    tokio::task::yield_now().await;
                }
                match job.run(&mut loaded.tenant, now) {
                    Ok(()) => done.push(job),
                    Err(Error::Missing(keys)) => {
                        missing.extend(keys);
                        parked.push(job);
                    }
                    Err(error) => {
                        job.finish(Err(of_core(error)));
                        return Err(self.writer.failure());
                    }
                }
            }
            self.supply(&mut loaded.tenant, missing, &[]).await?;
            jobs = parked;
        }
        let now = now();
        let batch = self
            .supplying(&mut loaded.tenant, &[], |tenant| {
                tenant.handle(now, |_| Ok(())).and_then(|()| tenant.flush())
            })
            .await?;
        if loaded.retention_is_due() {
            tokio::spawn(crate::erase::in_background(self.writer.clone()));
        }
        let news = self.news(&mut loaded.tenant, &batch).await?;
        let (writer, measured) = (self.writer.clone(), Measured::of(self.writer.id, &loaded.tenant, &batch));
        self.writer.lease.submit(self.writer.id, loaded.seal(batch)?, move |committed| {
            match &committed {
                Ok(()) => {
                    measured.committed();
                    writer.feed.publish(news);
                }
                Err(_) => writer.stopped.cancel(),
            }
            let committed = committed.map_err(of_store);
            done.into_iter().for_each(|job| job.finish(committed.clone()));
        });
        Ok(())
    }

    /// What waiters and watchers are to hear of a batch. Drafts are loaded only if somebody is watching.
    async fn news(&self, tenant: &mut Tenant, batch: &Batch) -> Result<News> {
        let mut news = News::of(tenant, batch);
        if self.writer.feed.is_watched() && !news.changes.is_empty() {
            let drafts = self.supplying(tenant, &batch.writes, |tenant| {
                tenant.need_cards(news.changes.iter().map(|change| change.card.id))?;
                news.changes
                    .iter()
                    .map(|change| tenant.draft(change.card.id))
                    .collect::<sayso_core::Result<Vec<_>>>()
            });
            let drafts = drafts.await?;
            news.changes
                .iter_mut()
                .zip(drafts)
                .for_each(|(change, draft): (&mut Change, _)| change.draft = draft.into());
        }
        Ok(news)
    }

    async fn supplying<T>(
        &self,
        tenant: &mut Tenant,
        unsubmitted: &[Write],
        mut step: impl FnMut(&mut Tenant) -> sayso_core::Result<T>,
    ) -> Result<T> {
        loop {
            match step(tenant) {
                Err(Error::Missing(keys)) => self.supply(tenant, keys, unsubmitted).await?,
                result => return result.map_err(internal),
            }
        }
    }

    async fn supply(
        &self,
        tenant: &mut Tenant,
        mut keys: Vec<RecordKey>,
        unsubmitted: &[Write],
    ) -> Result<()> {
        keys.sort_unstable();
        keys.dedup();
        // The first value that a key is given stays.
        for write in unsubmitted.iter().filter(|write| keys.binary_search(&write.key).is_ok()) {
            tenant.supply(write.key, write.value.clone());
        }
        let keys: Vec<Key> = keys.into_iter().map(|key| key.0).collect();
        if !keys.is_empty() {
            let values = self.writer.lease.get(self.writer.id, &keys).await.map_err(of_store)?;
            keys.into_iter()
                .zip(values)
                .for_each(|(key, value)| tenant.supply(RecordKey(key), value.map(Vec::from)));
        }
        Ok(())
    }
}
