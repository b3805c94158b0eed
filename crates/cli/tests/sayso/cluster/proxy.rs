//! A TCP proxy on loopback that can go silent, and can catch one of PostgreSQL's replies.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;

use crate::harness::PATIENCE;

/// How PostgreSQL ends a reply outside a transaction, and inside one.
const IDLE: &[u8] = b"Z\0\0\0\x05I";
const IN_TRANSACTION: &[u8] = b"Z\0\0\0\x05T";

pub struct Proxy {
    pub address: String,
    state: Arc<State>,
    _accepting: JoinSet<()>,
}

struct State {
    target: Mutex<String>,
    is_cut: watch::Sender<bool>,
    trap: Mutex<Option<(Reply, oneshot::Sender<Caught>)>>,
}

#[derive(Clone, Copy)]
pub enum Reply {
    /// A card's claim has just been committed.
    ToClaim,
    /// A fold has written, and holds its shards' rows locked.
    InTransaction,
}

/// A reply that is held back. Dropping it ends its connection.
pub struct Caught(oneshot::Sender<()>);

impl Caught {
    pub fn deliver(self) {
        _ = self.0.send(());
    }
}

impl Proxy {
    pub async fn to(target: &str) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::new(State {
            target: Mutex::new(target.into()),
            is_cut: watch::Sender::new(false),
            trap: Mutex::default(),
        });
        let (shared, mut accepting) = (state.clone(), JoinSet::new());
        accepting.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(shared.clone().relay(socket));
            }
        });
        Proxy { address, state, _accepting: accepting }
    }

    /// For later connections.
    pub fn lead_to(&self, target: &str) {
        *self.state.target.lock().unwrap() = target.into();
    }

    /// Nothing passes and nothing closes, as on a split network. What was sent arrives once it is mended.
    pub fn cut(&self) {
        self.state.is_cut.send_replace(true);
    }

    pub fn mend(&self) {
        self.state.is_cut.send_replace(false);
    }

    pub async fn catch(&self, reply: Reply) -> Caught {
        let (trap, caught) = oneshot::channel();
        *self.state.trap.lock().unwrap() = Some((reply, trap));
        tokio::time::timeout(PATIENCE, caught).await.expect("PostgreSQL sent no such reply").unwrap()
    }
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

impl State {
    async fn relay(self: Arc<Self>, mut near: TcpStream) -> io::Result<()> {
        let target = self.target.lock().unwrap().clone();
        let mut far = TcpStream::connect(target).await?;
        near.set_nodelay(true).and(far.set_nodelay(true))?;
        let ((requests, to_near), (replies, to_far)) = (near.split(), far.split());
        let sent_claim = AtomicBool::new(false);
        let on_request = |bytes: &[u8]| {
            let is_set = self.trap.lock().unwrap().is_some();
            sent_claim.fetch_or(is_set && holds(bytes, br#""kind":"card_claimed""#), Relaxed);
            None
        };
        let on_reply = |bytes: &[u8]| {
            let sent_claim = sent_claim.swap(false, Relaxed);
            let (_, trap) = self.trap.lock().unwrap().take_if(|(reply, _)| match reply {
                Reply::ToClaim => sent_claim && bytes.ends_with(IDLE) && holds(bytes, b"SELECT "),
                Reply::InTransaction => bytes.ends_with(IN_TRANSACTION) && holds(bytes, b"UPDATE "),
            })?;
            Some(trap)
        };
        tokio::select! {
            ended = self.pass(requests, to_far, on_request) => ended,
            ended = self.pass(replies, to_near, on_reply) => ended,
        }
    }

    async fn pass(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        trap: impl Fn(&[u8]) -> Option<oneshot::Sender<Caught>>,
    ) -> io::Result<()> {
        let (mut buffer, mut is_cut) = (vec![0; 1 << 16], self.is_cut.subscribe());
        loop {
            let read = from.read(&mut buffer).await;
            _ = is_cut.wait_for(|is_cut| !is_cut).await;
            let bytes = &buffer[..read?];
            if bytes.is_empty() {
                return Ok(());
            }
            if let Some(trap) = trap(bytes) {
                let (deliver, delivered) = oneshot::channel();
                _ = trap.send(Caught(deliver));
                delivered.await.map_err(io::Error::other)?;
            }
            to.write_all(bytes).await?;
        }
    }
}
