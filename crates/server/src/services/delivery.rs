//! `DeliveryService`: what a running channel reads and stores. The log is its outbox.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use prost::Message;
use sayso_core::card::{CardId, State};
use sayso_core::event::Term;
use sayso_core::tenant::{Caller, CardCopy, KeyHash};
use sayso_core::view::View;
use sayso_core::{Name, Rejection, Tenant};
use sayso_proto as proto;
use sayso_proto::delivery_service_server::DeliveryService;
use tonic::{Request, Response};

use super::channels::Sealed;
use super::watch::as_of;
use super::{Replied, Services};
use crate::access::Rpc;
use crate::log::PICK_MAX;
use crate::session::{Cards, Session};
use crate::status::Result;
use crate::{parse, render};

const WAIT_MAX: Duration = Duration::from_secs(25);
const PENDING_MAX: usize = 1000;
const STATE_BYTES_MAX: usize = 4 << 10;
/// Of those who have no address on the channel. A shared place shows their buttons.
const UNREACHED_READERS_MAX: usize = 10;

#[tonic::async_trait]
impl DeliveryService for Services {
    async fn load_channel(
        &self,
        request: Request<proto::LoadChannelRequest>,
    ) -> Replied<proto::LoadChannelResponse> {
        let session = self.0.session(request.metadata(), Rpc::LoadChannel).await?;
        let loading = session.go_on(0, |tenant, caller| {
            let channel = tenant.own_channel(caller)?;
            Ok((tenant.progress(channel)?, channel.clone()))
        });
        let ((progress, channel), hook, id) = (loading.await?, self.0.hook()?, session.writer.id);
        Ok(Response::new(proto::LoadChannelResponse {
            kind: channel.kind.to_string(),
            settings: Sealed::open(&session, &channel)?.settings,
            secret: self.0.master_key.derive(&format!("channel secret {} {}", id.0, channel.id)).into(),
            position: progress.position,
            state: progress.state,
            tenant: session.writer.identity()?.name.clone(),
            public_url: hook.public_url.clone(),
            request_url: hook.request_url(id, &channel.name),
        }))
    }

    async fn read_changes(
        &self,
        request: Request<proto::ReadChangesRequest>,
    ) -> Replied<proto::ReadChangesResponse> {
        let session = self.0.session(request.metadata(), Rpc::ReadChanges).await?;
        let (request, mut feed) = (request.into_inner(), session.writer.feed.subscribe());
        let (read, wait) = read_changes(&session, request).await?;
        if !read.changes.is_empty() || !read.pending.is_empty() || wait.is_zero() {
            return Ok(Response::new(read));
        }
        tokio::select! {
            news = tokio::time::timeout(wait, feed.recv()) => if news.is_err() { return Ok(Response::new(read)) },
            status = session.interrupted() => return Err(status),
        }
        drop(feed);
        let request = proto::ReadChangesRequest { after: read.seq, roster: read.roster, ..request };
        Ok(Response::new(read_changes(&session, request).await?.0))
    }

    async fn get_deliveries(
        &self,
        request: Request<proto::GetDeliveriesRequest>,
    ) -> Replied<proto::GetDeliveriesResponse> {
        let session = self.0.session(request.metadata(), Rpc::GetDeliveries).await?;
        let request = request.into_inner();
        let loading = session.go_on(0, move |tenant, caller| {
            let ids = request.cards.iter().take(PICK_MAX).map(|card| card.parse());
            let (cards, copies) = with_copies(tenant, caller, &ids.collect::<sayso_core::Result<Vec<_>>>()?)?;
            let (channel, policy) = (tenant.own_channel(caller)?, tenant.policy());
            let reach = |person: &Name| {
                Some((
                    person.clone(),
                    (channel.address(policy, person)?.to_string(), tenant.is_chosen(channel, person)),
                ))
            };
            Ok((cards, copies, policy.people.keys().filter_map(reach).collect()))
        });
        let (loaded, copies, reached) = loading.await?;
        let views =
            loaded.cards.iter().map(|(card, draft)| View::new(&loaded.policy, card, draft, loaded.now));
        let deliveries = views.zip(copies).map(|(view, copies)| delivery(&view, copies, &reached)).collect();
        Ok(Response::new(proto::GetDeliveriesResponse { deliveries }))
    }

    async fn save_progress(
        &self,
        request: Request<proto::SaveProgressRequest>,
    ) -> Replied<proto::SaveProgressResponse> {
        let session = self.0.session(request.metadata(), Rpc::SaveProgress).await?;
        let request = request.into_inner();
        let saving = session.go_on(request.encoded_len(), move |tenant, caller| {
            let channel = tenant.own_channel(caller)?;
            let mut progress = tenant.progress(channel)?;
            progress.position = progress.position.max(request.position.unwrap_or_default().min(tenant.seq()));
            let texts = [
                (&mut progress.state, &request.state),
                (&mut progress.sending_problem, &request.sending_problem),
                (&mut progress.listening_problem, &request.listening_problem),
            ];
            for (stored, given) in texts {
                given.iter().for_each(|given| stored.clone_from(given));
                if stored.len() > STATE_BYTES_MAX {
                    return Err(Rejection::Limit.because("a channel's state is past the limit of 4 KiB"));
                }
            }
            let stored =
                |card: &proto::CardCopies| Ok((card.card.parse()?, card.copies.iter().map(stored).collect()));
            let cards = request.cards.iter().map(stored).collect::<sayso_core::Result<_>>()?;
            tenant.save_progress(channel.id, progress, cards)
        });
        saving.await.map(|()| Response::new(proto::SaveProgressResponse {}))
    }

    async fn identify(&self, request: Request<proto::IdentifyRequest>) -> Replied<proto::IdentifyResponse> {
        let session = self.0.session(request.metadata(), Rpc::Identify).await?;
        let proto::IdentifyRequest { address, card } = request.into_inner();
        let person =
            session.run(0, move |tenant, caller| tenant.identify(caller, &address, card.parse().ok()));
        Ok(Response::new(proto::IdentifyResponse { person: person.await?.into() }))
    }

    async fn refuse_stranger(
        &self,
        request: Request<proto::RefuseStrangerRequest>,
    ) -> Replied<proto::RefuseStrangerResponse> {
        let session = self.0.session(request.metadata(), Rpc::RefuseStranger).await?;
        let proto::RefuseStrangerRequest { address, card } = request.into_inner();
        let refusing = session.run(0, move |tenant, caller| {
            tenant.refuse_stranger(caller, "Answer", &address, card.parse().ok())
        });
        refusing.await.map(|()| Response::new(proto::RefuseStrangerResponse {}))
    }

    async fn finish_pairing(
        &self,
        request: Request<proto::FinishPairingRequest>,
    ) -> Replied<proto::FinishPairingResponse> {
        let session = self.0.session(request.metadata(), Rpc::FinishPairing).await?;
        let proto::FinishPairingRequest { code, address } = request.into_inner();
        let person =
            session.run(0, move |tenant, caller| tenant.finish_pairing(caller, KeyHash::of(&code), &address));
        Ok(Response::new(proto::FinishPairingResponse { person: person.await?.into() }))
    }
}

/// What there is to read now, and how long the request may wait if that is nothing.
async fn read_changes(
    session: &Session,
    request: proto::ReadChangesRequest,
) -> Result<(proto::ReadChangesResponse, Duration)> {
    let looking = session.go_on(0, move |tenant, _| {
        let mut pending = Vec::new();
        if !request.with_cards && tenant.roster() != request.roster {
            let cards = tenant.open_cards(CardId::default()).filter(|card| card.state == State::Pending);
            pending.extend(cards.map(|card| card.id));
            pending.drain(..pending.len().saturating_sub(PENDING_MAX));
        }
        let (seq, roster, pending) = (tenant.seq(), tenant.roster(), render::texts(pending));
        let wait = parse::duration(request.wait, "wait")?.unwrap_or_default().min(WAIT_MAX);
        Ok((
            proto::ReadChangesResponse { changes: Vec::new(), seq, roster, pending },
            tenant.position_offset(),
            wait,
        ))
    });
    let ((mut read, offset, wait), log) = (looking.await?, session.writer.log());
    let range = request.after.saturating_add(1)..=read.seq;
    let seqs = log.search(vec![vec![Term::CardChange.hash()]], range, false, PICK_MAX).await?;
    read.seq = seqs.get(PICK_MAX - 1).copied().unwrap_or(read.seq);
    let mut events: Vec<_> = log.pick(&seqs).await?.into_iter().map(|(_, event)| event).collect();
    events.retain(|event| event.card.is_some() && event.state.is_some());
    read.changes.extend(events.iter().map(|event| proto::LoggedChange {
        seq: event.seq,
        position: event.seq + offset,
        kind: event.kind.to_string(),
        time: Some(render::time(event.at)),
        person: render::text(event.person.as_ref()),
        card: Some(proto::Card { id: render::text(event.card), ..Default::default() }),
        copies: Vec::new(),
    }));
    if request.with_cards && !events.is_empty() {
        let ids: Vec<_> = events.iter().filter_map(|event| event.card).collect();
        let (loaded, copies) =
            session.go_on(0, move |tenant, caller| with_copies(tenant, caller, &ids)).await?;
        for (((change, event), (card, draft)), copies) in
            read.changes.iter_mut().zip(&events).zip(&loaded.cards).zip(copies)
        {
            let card = as_of(card, event);
            change.card = Some(render::listed(&View::new(&loaded.policy, &card, draft, loaded.now)));
            change.copies = copies;
        }
    }
    Ok((read, wait))
}

/// Cards, and the caller's copies of each.
fn with_copies(
    tenant: &Tenant,
    caller: &Caller,
    ids: &[CardId],
) -> sayso_core::Result<(Cards, Vec<Vec<proto::Copy>>)> {
    let channel = tenant.own_channel(caller)?.id;
    let sent = |CardCopy { person, memo, failure, retrying, .. }| proto::Copy {
        person: person.into(),
        memo,
        failure: failure.into(),
        retrying,
    };
    let own =
        |copies: Vec<CardCopy>| copies.into_iter().filter(|copy| copy.channel == channel).map(sent).collect();
    Ok((Cards::load(tenant, caller, ids)?, tenant.copies(ids)?.into_iter().map(own).collect()))
}

fn stored(copy: &proto::Copy) -> CardCopy {
    let proto::Copy { person, memo, failure, retrying } = copy.clone();
    CardCopy { channel: 0, person: person.into(), memo, failure: failure.into(), retrying }
}

/// `reached` has each person's address, and whether they are told there.
fn delivery(
    view: &View,
    copies: Vec<proto::Copy>,
    reached: &BTreeMap<Name, (String, bool)>,
) -> proto::Delivery {
    let (card, approvers) = (render::listed(view), view.approvers());
    let concerned =
        approvers.iter().map(Name::as_str).chain(view.card.voters()).chain([view.card.requester.as_str()]);
    let mut people: BTreeSet<&str> =
        concerned.chain(copies.iter().map(|copy| copy.person.as_str())).collect();
    people.retain(|person| reached.contains_key(*person) && view.is_visible_to(person));
    people.extend(approvers.iter().map(Name::as_str).take(UNREACHED_READERS_MAX));
    let reader = |person: &str| {
        let (address, chosen) = reached.get(person).cloned().unwrap_or_default();
        let open =
            render::for_reader(proto::Card { shortened: card.shortened, ..Default::default() }, view, person);
        let proto::Card { decisions, offers, editable, .. } = open;
        proto::Reader { person: person.into(), address, chosen, decisions, offers, editable }
    };
    let readers = people.into_iter().map(reader).collect();
    proto::Delivery { card: Some(card), readers, copies, escalated: view.card.escalated.is_some() }
}

/// The deliveries of a card that have failed and not worked since.
pub fn failed_deliveries(tenant: &Tenant, card: CardId) -> sayso_core::Result<Vec<proto::FailedDelivery>> {
    let failed = |copy: CardCopy| {
        let channel =
            tenant.channels().find(|channel| channel.id == copy.channel && !copy.failure.is_empty())?;
        Some(proto::FailedDelivery {
            channel: channel.name.to_string(),
            person: copy.person.into(),
            cause: copy.failure.into(),
            retrying: copy.retrying,
        })
    };
    Ok(tenant.copies(&[card])?.into_iter().flatten().filter_map(failed).collect())
}
