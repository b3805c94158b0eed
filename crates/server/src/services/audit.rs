//! `AuditService`: searching, proving and erasing the log.

use sayso_audit::{Needs, Receipt};
use sayso_core::card::CardId;
use sayso_core::event::{Event, Filter, Term};
use sayso_core::policy::Role;
use sayso_core::recipient::Recipient;
use sayso_core::tenant::Subject;
use sayso_core::{Name, Rejection};
use sayso_proto::audit_service_server::AuditService;
use sayso_proto::{self as proto, erase_request, prove_request};
use sayso_store::Entry;
use tonic::{Request, Response};

use super::{Replied, Services, Streamed};
use crate::access::Rpc;
use crate::log::PICK_MAX;
use crate::parse::{self, invalid};
use crate::render::PAGE_BYTES;
use crate::session::{Cards, Session};
use crate::status::{Result, internal, of_core, rejected};
use crate::writer::Writer;

/// How many events one page looks at before it is given as it is.
const EVENTS_LOOKED_AT_MAX: usize = 8192;
const RECEIPT_EVENTS_MAX: usize = 10_000;
const RECEIPT_BYTES_MAX: usize = 48 << 20;

#[tonic::async_trait]
impl AuditService for Services {
    type ExportStream = Streamed<proto::ExportResponse>;

    async fn list_events(
        &self,
        request: Request<proto::ListEventsRequest>,
    ) -> Replied<proto::ListEventsResponse> {
        let session = self.0.session(request.metadata(), Rpc::ListEvents).await?;
        let (request, log) = (request.into_inner(), session.writer.log());
        let looking = session.run(0, |tenant, caller| {
            let member = caller.person().filter(|_| tenant.role(caller) == Some(Role::Member)).cloned();
            Ok((tenant.seq(), tenant.hash_key().clone(), member))
        });
        let (mut last, key, member) = looking.await?;
        let filter = filter(&request).map_err(of_core)?;
        let mut terms: Vec<Vec<u64>> = filter.terms(&key).into_iter().map(|term| vec![term]).collect();
        terms.extend(member.as_ref().map(|member| vec![Term::Person(member).hash(), Term::AnyCard.hash()]));
        let mut first = 1;
        if let Some(since) = request.since {
            first = log.seq_at(parse::time(since)).await?;
        }
        if let Some(until) = request.until {
            last = last.min(log.seq_at(parse::time(until)).await?.saturating_sub(1));
        }
        last = last.min(parse::page_token(&request.page_token).map_err(of_core)?.unwrap_or(u64::MAX));

        let (mut events, mut bytes, size) = (Vec::new(), 0, parse::page_size(request.page_size));
        let page = |events, next: Option<u64>| {
            Ok(Response::new(proto::ListEventsResponse {
                events,
                next_page_token: crate::render::text(next),
            }))
        };
        for _ in 0..EVENTS_LOOKED_AT_MAX / (size + 1) {
            let seqs = log.search(terms.clone(), first..=last, true, size + 1).await?;
            for seqs in seqs.chunks(PICK_MAX) {
                let mut found = log.pick(seqs).await?;
                found.retain(|(entry, event)| filter.matches(event, entry.detail.is_some()));
                if let Some(member) = &member {
                    keep_visible(&session, member, &mut found).await?;
                }
                for (entry, _) in found {
                    if events.len() == size || bytes > PAGE_BYTES {
                        return page(events, Some(entry.seq));
                    }
                    let event = listed(&entry);
                    bytes += event.event_json.len() + event.detail_json.len();
                    events.push(event);
                }
            }
            let Some(oldest) = seqs.get(size) else { return page(events, None) };
            last = oldest - 1;
        }
        page(events, Some(last))
    }

    async fn export(&self, request: Request<proto::ExportRequest>) -> Replied<Self::ExportStream> {
        let session = self.0.session(request.metadata(), Rpc::Export).await?;
        super::export::start(session, request.into_inner()).await.map(Response::new)
    }

    async fn get_checkpoint(
        &self,
        request: Request<proto::GetCheckpointRequest>,
    ) -> Replied<proto::GetCheckpointResponse> {
        let session = self.0.session(request.metadata(), Rpc::GetCheckpoint).await?;
        let size = session.run(0, |tenant, _| Ok(tenant.seq())).await?;
        let checkpoint = checkpoint(&session.writer, size).await?;
        Ok(Response::new(proto::GetCheckpointResponse {
            checkpoint,
            size,
            verifier_key: session.writer.identity()?.signer.verifier_key(),
        }))
    }

    async fn prove(&self, request: Request<proto::ProveRequest>) -> Replied<proto::ProveResponse> {
        let session = self.0.session(request.metadata(), Rpc::Prove).await?;
        let (size, log) = (session.run(0, |tenant, _| Ok(tenant.seq())).await?, session.writer.log());
        let (fetched, hashes) = match request.into_inner().subject {
            Some(prove_request::Subject::Seq(seq)) => {
                let fetched = log.fetch(Needs::inclusion(&[seq], size)).await?;
                let hashes = fetched.inclusion(seq, size);
                (fetched, hashes)
            }
            Some(prove_request::Subject::EarlierSize(earlier)) => {
                let fetched = log.fetch(Needs::consistency(earlier, size)).await?;
                let hashes = fetched.consistency(earlier, size);
                (fetched, hashes)
            }
            Some(prove_request::Subject::Card(card)) => {
                return receipt(&session, card).await.map(Response::new);
            }
            None => return Err(of_core(invalid("name an event, an earlier size or a card"))),
        };
        Ok(Response::new(proto::ProveResponse {
            checkpoint: session
                .writer
                .identity()?
                .signer
                .checkpoint(size, fetched.root(size).map_err(internal)?),
            hashes: hashes.map_err(internal)?.iter().map(|hash| hash.0.to_vec()).collect(),
            receipt_json: String::new(),
        }))
    }

    async fn erase(&self, request: Request<proto::EraseRequest>) -> Replied<proto::EraseResponse> {
        let session = self.0.session(request.metadata(), Rpc::Erase).await?;
        let subject = request.into_inner().subject;
        if let Some(erase_request::Subject::Person(person)) = &subject {
            require_person(&session, person.into()).await?;
        }
        let beginning = session.run(0, move |tenant, caller| {
            let subject = match &subject {
                Some(erase_request::Subject::Card(card)) => Subject::Card(card.parse()?),
                Some(erase_request::Subject::Person(person)) => Subject::Person(person.into()),
                None => return Err(invalid("name a card or a person")),
            };
            tenant.erase(caller, subject)
        });
        let events = crate::erase::finish(session.writer.clone(), beginning.await?).await?;
        Ok(Response::new(proto::EraseResponse { events }))
    }
}

/// The signed checkpoint of the log's first `size` events.
pub(super) async fn checkpoint(writer: &Writer, size: u64) -> Result<String> {
    let root = writer.log().fetch(Needs::tree(size)).await?.root(size).map_err(internal)?;
    Ok(writer.identity()?.signer.checkpoint(size, root))
}

fn filter(request: &proto::ListEventsRequest) -> sayso_core::Result<Filter> {
    let to = match Recipient::parse(&request.to).as_deref() {
        Ok([]) => None,
        Ok([to]) => Some(to.clone()),
        _ => return Err(invalid("to: name one recipient")),
    };
    Ok(Filter {
        kind: parse::name(&request.kind).map(|kind| parse::word(&kind, "kind")).transpose()?,
        agent: parse::name(&request.agent),
        person: parse::name(&request.person),
        action: parse::name(&request.action),
        verdict: (request.verdict != 0)
            .then(|| parse::word(request.verdict().word(), "verdict"))
            .transpose()?,
        task: parse::name(&request.task),
        card: parse::name(&request.card).map(|card| card.parse()).transpose()?,
        to,
    })
}

fn listed(entry: &Entry) -> proto::Event {
    let text = |json: &[u8]| String::from_utf8_lossy(json).into_owned();
    let detail_json = entry.detail.as_deref().map(sayso_audit::detail_json).map(text).unwrap_or_default();
    proto::Event { seq: entry.seq, event_json: text(&entry.leaf), detail_json }
}

/// Keeps what a member caused or requested, and the events of cards that they may see.
pub(super) async fn keep_visible(
    session: &Session,
    member: &Name,
    events: &mut Vec<(Entry, Event)>,
) -> Result<()> {
    let is_own = |event: &Event| [&event.person, &event.requester].contains(&&Some(member.clone()));
    let others: Vec<CardId> =
        events.iter().filter(|(_, event)| !is_own(event)).filter_map(|(_, event)| event.card).collect();
    let visible: Vec<CardId> = session.cards(others).await?.views().map(|view| view.card.id).collect();
    events.retain(|(_, event)| is_own(event) || event.card.is_some_and(|card| visible.contains(&card)));
    Ok(())
}

async fn receipt(session: &Session, card: String) -> Result<proto::ProveResponse> {
    let loading = session
        .go_on(0, move |tenant, caller| Ok((Cards::load(tenant, caller, &[card.parse()?])?, tenant.seq())));
    let ((cards, size), log) = (loading.await?, session.writer.log());
    let id = cards.only()?.card.id;
    // What changed the card is all that it takes, and leaves out the checks that an agent can repeat at will.
    let terms = vec![vec![Term::Card(id).hash()], vec![Term::CardChange.hash()]];
    let seqs = log.search(terms, id.seq()..=size, false, RECEIPT_EVENTS_MAX + 1).await?;
    let too_large = || {
        rejected(
            Rejection::Limit,
            "this card is past a receipt's limit of 10,000 events or 48 MiB; export the log instead",
        )
    };
    if seqs.len() > RECEIPT_EVENTS_MAX {
        return Err(too_large());
    }
    let (fetched, checkpoint) =
        (log.fetch(Needs::inclusion(&seqs, size)).await?, checkpoint(&session.writer, size).await?);
    let (mut receipt, mut bytes) = (Receipt::new(&id.to_string(), &checkpoint), 0);
    for seqs in seqs.chunks(PICK_MAX) {
        for (entry, _) in log.pick(seqs).await?.into_iter().filter(|(_, event)| event.card == Some(id)) {
            bytes += entry.detail.as_ref().map_or(0, |detail| detail.len());
            if bytes > RECEIPT_BYTES_MAX {
                return Err(too_large());
            }
            let proof = fetched.inclusion(entry.seq, size).map_err(internal)?;
            receipt.push(&entry.leaf, entry.detail.as_deref(), proof).map_err(internal)?;
        }
    }
    Ok(proto::ProveResponse { checkpoint, hashes: Vec::new(), receipt_json: receipt.to_json() })
}

/// Refuses a name that neither the policy nor the log has, so that a typo does not pass for an erasure.
async fn require_person(session: &Session, person: Name) -> Result<()> {
    let terms = vec![vec![Term::Person(&person).hash()]];
    let (is_listed, last) = session
        .run(0, move |tenant, _| Ok((tenant.policy().people.contains_key(&person), tenant.seq())))
        .await?;
    if !is_listed && session.writer.log().search(terms, 1..=last, true, 1).await?.is_empty() {
        return Err(rejected(
            Rejection::NotFound,
            "neither the policy nor the log has a person with that name",
        ));
    }
    Ok(())
}
