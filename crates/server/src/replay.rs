//! Replays a tenant's log beside its live work, and never on its writer or the runtime's threads.
//!
//! One thread reads blocks of the log, a second parses them and judges them under the policy in
//! force, and a third has the [`Reader`]. Short queues join them. Past its first events, a replay
//! takes only the processor time that nothing else wants.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use sayso_core::tenant::{History, Replay};
use sayso_core::trust::{Reader, Recorded, Replayed};
use sayso_store::{Entry, TenantId};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::node::lock;
use crate::session::Session;
use crate::status::{Result, internal, of_core, shed};

const AT_ONCE_ON_NODE: usize = 4;
const AT_ONCE_FOR_TENANT: usize = 2;
const BUSY_DELAY: Duration = Duration::from_millis(250);
/// A short replay keeps the usual priority, so that it is quick on a busy machine too.
const EVENTS_AT_USUAL_PRIORITY: usize = 4096;
/// A thread gives way after this many events, about a tenth of a millisecond of work.
const EVENTS_IN_TURN: usize = 32;
const TURNS_QUEUED: usize = 32;
/// As the runtime's threads have, for nested shell lines and conditions.
const STACK_BYTES: usize = 8 << 20;

type Turn = Vec<(Recorded, Option<Replayed>)>;

/// The tenant of each [`Replayer`] of a node.
#[derive(Default)]
pub struct Replayers(Mutex<Vec<TenantId>>);

/// In events.
#[derive(Default)]
pub struct Progress {
    pub replayed: AtomicU64,
    pub total: AtomicU64,
}

/// One request's right to replay. Its threads hold it too, so the bounds hold after a caller has gone.
pub struct Replayer {
    pub session: Session,
    pub progress: Progress,
}

impl Replayer {
    /// Lets the caller in, and sheds the request if too many replays are under way.
    pub async fn begin(session: Session) -> Result<Arc<Replayer>> {
        session.run(0, |_, _| Ok(())).await?;
        {
            let (mut running, id) = (lock(&session.node.replayers.0), session.writer.id);
            let own = running.iter().filter(|tenant| **tenant == id).count();
            if running.len() >= AT_ONCE_ON_NODE || own >= AT_ONCE_FOR_TENANT {
                return Err(shed(BUSY_DELAY));
            }
            running.push(id);
        }
        Ok(Arc::new(Replayer { session, progress: Progress::default() }))
    }

    /// Runs work that blocks.
    pub async fn apart<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Replayer) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let replayer = self.clone();
        tokio::task::spawn_blocking(move || work(&replayer)).await.map_err(internal)?
    }

    /// Has the reader that `make` gives read the whole history. Dropping this ends the threads.
    pub async fn replay<R: Reader + Send + 'static>(
        self: &Arc<Self>,
        history: &Arc<History>,
        make: impl FnOnce(&Arc<History>) -> sayso_core::Result<R> + Send + 'static,
    ) -> Result<R> {
        let seqs = self.session.writer.log().seq_at(history.start).await?..=history.last_seq;
        self.progress.total.store((seqs.end() + 1).saturating_sub(*seqs.start()), Relaxed);
        let (history, runtime, dropped) = (history.clone(), Handle::current(), CancellationToken::new());
        let _guard = dropped.clone().drop_guard();
        let replaying = self.apart(move |replayer| {
            let reader = make(&history).map_err(of_core)?;
            let ((blocks, to_judge), (turns, to_read)) = (sync_channel(1), sync_channel(TURNS_QUEUED));
            thread::scope(|scope| {
                let thread = || thread::Builder::new().name("sayso-replay".into()).stack_size(STACK_BYTES);
                let judging = || judge(&history, to_judge, turns, &replayer.progress);
                let judging = thread().spawn_scoped(scope, judging).map_err(internal)?;
                let reading = thread().spawn_scoped(scope, || read(reader, to_read)).map_err(internal)?;
                let fed = replayer.feed(seqs, &runtime, blocks, &dropped);
                let (judged, reader) = (judging.join().ok(), reading.join().ok());
                let (judged, reader) = judged.zip(reader).ok_or_else(|| internal("a replay panicked"))?;
                fed.and(judged.map_err(of_core)).map(|()| reader)
            })
        });
        let reader = tokio::select! {
            reader = replaying => reader?,
            status = self.session.interrupted() => return Err(status),
        };
        // The key must still hold.
        self.session.go_on(0, |_, _| Ok(())).await.map(|()| reader)
    }

    /// It keeps the usual priority, since it takes the store's locks and connections.
    fn feed(
        &self,
        seqs: RangeInclusive<u64>,
        runtime: &Handle,
        blocks: SyncSender<Vec<Entry>>,
        dropped: &CancellationToken,
    ) -> Result<()> {
        let (mut next, last) = seqs.into_inner();
        while next <= last && !dropped.is_cancelled() {
            let block = runtime.block_on(self.session.writer.log().read(next..=last))?;
            next += block.len() as u64;
            if blocks.send(block).is_err() {
                break;
            }
        }
        Ok(())
    }
}

impl Drop for Replayer {
    fn drop(&mut self) {
        let mut running = lock(&self.session.node.replayers.0);
        if let Some(position) = running.iter().position(|tenant| *tenant == self.session.writer.id) {
            running.swap_remove(position);
        }
    }
}

fn judge(
    history: &Arc<History>,
    blocks: Receiver<Vec<Entry>>,
    turns: SyncSender<Turn>,
    progress: &Progress,
) -> sayso_core::Result<()> {
    let (mut replay, mut taken) = (Replay::new(history, history.policy.clone()), 0);
    for block in blocks {
        for entries in block.chunks(EVENTS_IN_TURN) {
            let mut turn = Vec::with_capacity(entries.len());
            for entry in entries {
                let detail = entry.detail.as_deref().map(sayso_audit::detail_json);
                if let Some(recorded) = history.read(&entry.leaf, detail)? {
                    let replayed = replay.play(&recorded);
                    turn.push((recorded, replayed));
                }
            }
            if turns.send(turn).is_err() {
                return Ok(());
            }
            give_way(&mut taken);
        }
        progress.replayed.fetch_add(block.len() as u64, Relaxed);
    }
    Ok(())
}

fn read<R: Reader>(mut reader: R, turns: Receiver<Turn>) -> R {
    let mut taken = 0;
    for turn in turns {
        turn.iter().for_each(|(recorded, replayed)| reader.read(recorded, replayed.as_ref()));
        give_way(&mut taken);
    }
    reader
}

/// Ends one more of this thread's turns.
fn give_way(taken: &mut usize) {
    *taken += 1;
    match (*taken).cmp(&(EVENTS_AT_USUAL_PRIORITY / EVENTS_IN_TURN)) {
        std::cmp::Ordering::Less => {}
        std::cmp::Ordering::Equal => lower_priority(),
        std::cmp::Ordering::Greater => thread::yield_now(),
    }
}

/// Only on Linux does a thread have a priority of its own.
fn lower_priority() {
    #[cfg(target_os = "linux")]
    {
        _ = rustix::process::setpriority_process(None, 19);
    }
}
