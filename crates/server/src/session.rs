//! One request's way to its tenant. The key is checked by the tenant's writer, with every command,
//! so a revoked key or a changed role holds from the very next one.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use sayso_core::card::{Card, CardId};
use sayso_core::draft::Draft;
use sayso_core::policy::{Policy, Verdict};
use sayso_core::tenant::{Actor, Caller, KeyHash, Reply};
use sayso_core::time::Time;
use sayso_core::view::View;
use sayso_core::{Name, Rejection, Tenant};
use sayso_proto::{PERSON_BINARY_HEADER, PERSON_HEADER};
use tokio::sync::oneshot;
use tonic::metadata::MetadataMap;

use crate::access::{Kind, Permitted, Rpc};
use crate::node::Node;
use crate::secrets::Realm;
use crate::status::{Result, rejected, shed, unknown_key};
use crate::telemetry::traces::Trace;
use crate::writer::Writer;

/// A request takes one place in its tenant's queue for each this many bytes.
const PLACE_BYTES: usize = 64 << 10;
pub const SHED_DELAY: Duration = Duration::from_millis(100);

/// The key in a request's headers, and whose it claims to be.
pub fn bearer(headers: &HeaderMap) -> Result<(Realm, &str)> {
    let header = headers.get(http::header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let key = header
        .and_then(|header| header.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let (_, key) =
        key.ok_or_else(|| rejected(Rejection::Unauthenticated, "send a key in `authorization: Bearer …`"))?;
    Ok((Realm::of_key(key.trim()).ok_or_else(unknown_key)?, key.trim()))
}

pub enum Opened {
    Operator,
    Tenant(Session),
}

#[derive(Clone)]
pub struct Session {
    pub node: Arc<Node>,
    pub writer: Arc<Writer>,
    pass: Pass,
}

#[derive(Clone)]
struct Pass {
    key: KeyHash,
    /// The person whom a platform key names.
    acting: Option<Name>,
    rpc: Rpc,
    permitted: Permitted,
}

impl Pass {
    fn admit(&self, tenant: &mut Tenant) -> sayso_core::Result<Caller> {
        let caller = tenant.authenticate(self.key, self.acting.as_deref())?;
        let kind = match caller.actor {
            Actor::Agent(_) => Some(Kind::Agent),
            Actor::Channel => Some(Kind::Channel),
            Actor::Person(_) => tenant.role(&caller).map(Kind::from),
        };
        let rpc: &str = self.rpc.into();
        match kind {
            Some(kind) if self.permitted.includes(kind) => Ok(caller),
            Some(_) if self.permitted.includes(Kind::Agent) => {
                let how = "make one with `sayso key create --agent NAME`, and put it in SAYSO_TOKEN";
                Err(tenant.refuse(&caller, rpc, format!("{rpc} takes an agent's key, not a person's; {how}")))
            }
            Some(kind) => Err(tenant.refuse(
                &caller,
                rpc,
                format!("{rpc} is not open to the key of this {}", <&str>::from(kind)),
            )),
            None => Err(tenant.refuse(&caller, rpc, "this person is disabled")),
        }
    }
}

impl Node {
    /// For an RPC that may be open to the operator.
    pub async fn open(self: &Arc<Self>, metadata: &MetadataMap, rpc: Rpc) -> Result<Opened> {
        let (realm, key) = bearer(metadata.as_ref())?;
        let (key, permitted) = (KeyHash::of(key), self.access.to(rpc));
        match realm {
            Realm::Tenant(id) => {
                let pass = Pass { key, acting: acting(metadata)?, rpc, permitted };
                Ok(Opened::Tenant(Session { node: self.clone(), writer: self.writer(id)?, pass }))
            }
            Realm::Operator if !Box::pin(self.is_operator(key)).await? => Err(unknown_key()),
            Realm::Operator if permitted.includes(Kind::Operator) => Ok(Opened::Operator),
            Realm::Operator => Err(not_for_operator()),
        }
    }

    pub async fn session(self: &Arc<Self>, metadata: &MetadataMap, rpc: Rpc) -> Result<Session> {
        match self.open(metadata, rpc).await? {
            Opened::Tenant(session) => Ok(session),
            Opened::Operator => Err(not_for_operator()),
        }
    }

    pub async fn require_operator(self: &Arc<Self>, metadata: &MetadataMap, rpc: Rpc) -> Result<()> {
        let Opened::Tenant(session) = self.open(metadata, rpc).await? else { return Ok(()) };
        session.run(0, |_, _| Err(Rejection::Forbidden.because("this needs the operator's key"))).await
    }
}

fn not_for_operator() -> tonic::Status {
    rejected(Rejection::Forbidden, "the operator's key manages tenants and sees none of their contents")
}

fn acting(metadata: &MetadataMap) -> Result<Option<Name>> {
    let binary = metadata.get_bin(PERSON_BINARY_HEADER).map(|value| value.to_bytes().unwrap_or_default());
    let name =
        binary.as_deref().or_else(|| metadata.get(PERSON_HEADER).map(|value| value.as_encoded_bytes()));
    let name = name.map(str::from_utf8).transpose();
    Ok(name.map_err(|_| rejected(Rejection::Invalid, "`sayso-person` is not UTF-8"))?.map(Name::from))
}

impl Session {
    /// Runs a request of about `bytes` as its caller, unless the tenant has too many in progress.
    pub async fn run<T, F>(&self, bytes: usize, command: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnMut(&mut Tenant, &Caller) -> sayso_core::Result<T> + Send + 'static,
    {
        let places = (1 + bytes / PLACE_BYTES).min(self.node.settings.limits.max_queue);
        let _places = self.writer.room.try_acquire_many(places as u32).map_err(|_| shed(SHED_DELAY))?;
        self.go_on(bytes, command).await
    }

    /// Runs a later step of a request that was let in.
    pub async fn go_on<T, F>(&self, bytes: usize, mut command: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnMut(&mut Tenant, &Caller) -> sayso_core::Result<T> + Send + 'static,
    {
        let pass = self.pass.clone();
        let command =
            move |tenant: &mut Tenant| pass.admit(tenant).and_then(|caller| command(tenant, &caller));
        match Trace::current() {
            Some(trace) => Box::pin(trace.run(&self.writer, bytes, command)).await,
            None => self.writer.run(bytes, command).await,
        }
    }

    /// Runs a command that may leave its caller waiting on a card, and waits up to `wait` for that card to change.
    pub async fn run_waiting<T, F>(&self, bytes: usize, wait: Duration, mut command: F) -> Result<(Reply, T)>
    where
        T: Send + 'static,
        F: FnMut(&mut Tenant, &Caller) -> sayso_core::Result<(Reply, T)> + Send + 'static,
    {
        let waiter = (!wait.is_zero()).then(|| self.writer.clone());
        let (mut replied, change) = self
            .run(bytes, move |tenant, caller| {
                let replied = command(tenant, caller)?;
                let card = replied.0.card.filter(|_| replied.0.verdict == Verdict::Ask);
                Ok((
                    replied,
                    waiter.as_ref().zip(card).map(|(writer, card)| writer.feed.wait(card, tenant.seq())),
                ))
            })
            .await?;
        if let Some(change) = change {
            replied.0.is_overtaken = Box::pin(self.await_change(change, wait)).await;
        }
        Ok(replied)
    }

    /// Whether the change came.
    async fn await_change(&self, change: oneshot::Receiver<()>, wait: Duration) -> bool {
        tokio::select! {
            woken = tokio::time::timeout(wait, change) => matches!(woken, Ok(Ok(()))),
            _ = self.interrupted() => false,
        }
    }

    /// The hash of the caller's key.
    pub fn key(&self) -> KeyHash {
        self.pass.key
    }

    /// Completes when the caller should turn to the tenant's next writer.
    pub async fn interrupted(&self) -> tonic::Status {
        self.node.draining.run_until_cancelled(self.writer.stopped.cancelled()).await;
        self.writer.failure()
    }

    /// Loads cards, at most [`PICK_MAX`](crate::log::PICK_MAX) at a time, as the caller may see them now.
    pub async fn cards(&self, ids: Vec<CardId>) -> Result<Cards> {
        self.go_on(0, move |tenant, caller| Cards::load(tenant, caller, &ids)).await
    }
}

/// Cards with their drafts, and what it takes to show them to one reader.
pub struct Cards {
    pub reader: Name,
    pub policy: Arc<Policy>,
    pub now: Time,
    pub cards: Vec<(Arc<Card>, Draft)>,
}

impl Cards {
    pub fn load(tenant: &Tenant, caller: &Caller, ids: &[CardId]) -> sayso_core::Result<Cards> {
        tenant.need_cards(ids.iter().copied())?;
        let cards = ids.iter().map(|id| tenant.card(*id)).collect::<sayso_core::Result<_>>()?;
        Ok(Cards {
            reader: caller.person().cloned().unwrap_or_default(),
            policy: tenant.policy().clone(),
            now: tenant.now(),
            cards,
        })
    }

    /// Those that the reader may see.
    pub fn views(&self) -> impl Iterator<Item = View<'_>> {
        let views = self.cards.iter().map(|(card, draft)| View::new(&self.policy, card, draft, self.now));
        views.filter(|view| view.is_visible_to(&self.reader))
    }

    /// The one card that was asked for. One that the reader may not see is as good as missing.
    pub fn only(&self) -> Result<View<'_>> {
        let id = self.cards.first().map(|(card, _)| card.id).unwrap_or_default();
        self.views().next().ok_or_else(|| rejected(Rejection::NotFound, format!("there is no card {id}")))
    }
}
