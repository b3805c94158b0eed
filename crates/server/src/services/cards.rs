//! `CardService`: seeing and answering cards.

use std::sync::Arc;

use prost::Message;
use sayso_core::Tenant;
use sayso_core::card::{Card, CardId, State};
use sayso_core::draft::Draft;
use sayso_core::event::{Kind, Term};
use sayso_core::grant::Reach;
use sayso_core::tenant::{Answer, Caller};
use sayso_core::view::{Decision, View};
use sayso_proto as proto;
use sayso_proto::card_service_server::CardService;
use tonic::{Request, Response};

use super::{Replied, Services, Streamed};
use crate::access::Rpc;
use crate::log::PICK_MAX;
use crate::parse::{self, invalid};
use crate::render::{self, PAGE_BYTES};
use crate::session::{Cards, Session};
use crate::status::{Result, failure, of_core};

/// How many cards one page looks at before it is given as it is.
const CARDS_LOOKED_AT_MAX: usize = 4096;
/// How many open cards one command passes over without their drafts.
const CARDS_SKIMMED_MAX: usize = 8192;

#[tonic::async_trait]
impl CardService for Services {
    type WatchStream = Streamed<proto::WatchResponse>;

    async fn get_card(&self, request: Request<proto::GetCardRequest>) -> Replied<proto::GetCardResponse> {
        let session = self.0.session(request.metadata(), Rpc::GetCard).await?;
        let id = request.into_inner().card;
        let loading = session.run(0, move |tenant, caller| {
            let id = id.parse()?;
            Ok((Cards::load(tenant, caller, &[id])?, super::delivery::failed_deliveries(tenant, id)?))
        });
        let (cards, failed_deliveries) = loading.await?;
        let view = cards.only()?;
        let card = proto::Card { failed_deliveries, ..render::card(&view) };
        Ok(Response::new(proto::GetCardResponse {
            card: Some(render::for_reader(card, &view, &cards.reader)),
        }))
    }

    async fn list_cards(
        &self,
        request: Request<proto::ListCardsRequest>,
    ) -> Replied<proto::ListCardsResponse> {
        let session = self.0.session(request.metadata(), Rpc::ListCards).await?;
        let request = Arc::new(request.into_inner());
        let last_seq = session.run(0, |tenant, _| Ok(tenant.seq())).await?;
        let mut position: Option<CardId> = parse::page_token(&request.page_token).map_err(of_core)?;
        let (mut cards, mut bytes, size) = (Vec::new(), 0, parse::page_size(request.page_size));
        for _ in 0..CARDS_LOOKED_AT_MAX / PICK_MAX {
            let (ids, reached) = match request.all {
                true => {
                    older(
                        &session,
                        &request,
                        position.map_or(last_seq, |id| id.seq().saturating_sub(1).min(last_seq)),
                    )
                    .await?
                }
                false => next_open(&session, &request, position.unwrap_or_default()).await?,
            };
            let loaded = session.cards(ids).await?;
            for view in loaded.views().filter(|view| is_listed(&request, view, &loaded.reader)) {
                if cards.len() == size || bytes > PAGE_BYTES {
                    return Ok(Response::new(proto::ListCardsResponse {
                        cards,
                        next_page_token: render::text(position),
                    }));
                }
                let card = render::for_reader(render::listed(&view), &view, &loaded.reader);
                (bytes, position) = (bytes + card.encoded_len(), Some(view.card.id));
                cards.push(card);
            }
            position = reached;
            if position.is_none() {
                break;
            }
        }
        Ok(Response::new(proto::ListCardsResponse { cards, next_page_token: render::text(position) }))
    }

    async fn list_inbox(
        &self,
        request: Request<proto::ListInboxRequest>,
    ) -> Replied<proto::ListInboxResponse> {
        let session = self.0.session(request.metadata(), Rpc::ListInbox).await?;
        super::inbox::list(session, request.into_inner()).await.map(Response::new)
    }

    async fn watch(&self, request: Request<proto::WatchRequest>) -> Replied<Self::WatchStream> {
        let session = self.0.session(request.metadata(), Rpc::Watch).await?;
        super::watch::start(session, request.get_ref().after).await.map(Response::new)
    }

    async fn answer(&self, request: Request<proto::AnswerRequest>) -> Replied<proto::AnswerResponse> {
        let session = self.0.session(request.metadata(), Rpc::Answer).await?;
        let (request, limits, mut results) = (request.into_inner(), self.0.limits, Vec::new());
        let answering = session.run(request.encoded_len(), move |tenant, caller| {
            let cards = &request.cards;
            parse::items(cards.len(), "cards", &limits)?;
            let mut answer = read_answer(&request)?;
            while let Some(seen) = cards.get(results.len()) {
                if results.len() % PICK_MAX == 0 {
                    tenant.need_cards(
                        cards[results.len()..]
                            .iter()
                            .take(PICK_MAX)
                            .filter_map(|seen| seen.card.parse().ok()),
                    )?;
                }
                answer.version = (seen.version != 0).then_some(seen.version);
                results.push(
                    match tenant.step(|tenant| tenant.answer(caller, seen.card.parse()?, &answer)) {
                        Ok(card) => answered(tenant, &card)?,
                        Err(error) if cards.len() == 1 => return Err(error),
                        Err(error) => proto::AnswerResult {
                            card: seen.card.clone(),
                            failure: Some(failure(error)?),
                            ..Default::default()
                        },
                    },
                );
            }
            Ok(std::mem::take(&mut results))
        });
        Ok(Response::new(proto::AnswerResponse { results: answering.await? }))
    }

    async fn reopen(&self, request: Request<proto::ReopenRequest>) -> Replied<proto::ReopenResponse> {
        let session = self.0.session(request.metadata(), Rpc::Reopen).await?;
        let request = request.into_inner();
        let reopening = session.run(request.encoded_len(), move |tenant, caller| {
            let card = tenant.reopen(caller, request.card.parse()?, &request.note)?;
            answered(tenant, &card)
        });
        Ok(Response::new(proto::ReopenResponse { result: Some(reopening.await?) }))
    }
}

fn read_answer(request: &proto::AnswerRequest) -> sayso_core::Result<Answer> {
    if !request.args_json.is_empty() && request.cards.len() > 1 {
        return Err(invalid("args_json: edits are for one card at a time"));
    }
    let scope = if request.scope == 0 { "once" } else { request.scope().word() };
    Ok(Answer {
        note: request.note.clone(),
        reach: Reach { scope: parse::word(scope, "scope")?, similar: request.similar },
        args_json: (!request.args_json.is_empty()).then(|| request.args_json.clone()),
        ..Answer::new(parse::word(request.decision().word(), "decision")?)
    })
}

/// The card's draft is still loaded from the answer.
fn answered(tenant: &Tenant, card: &Card) -> sayso_core::Result<proto::AnswerResult> {
    let draft = (card.state == State::Pending).then(|| tenant.draft(card.id)).transpose()?;
    let approvers = draft.map(|draft| View::new(tenant.policy(), card, &draft, tenant.now()).approvers());
    Ok(render::answered(card, &approvers.unwrap_or_default()))
}

fn is_listed(request: &proto::ListCardsRequest, view: &View, reader: &str) -> bool {
    has_labels(request, view.card)
        && (request.all || view.card.state.is_open())
        && (!request.for_me || view.takes(reader, Decision::Approve))
}

fn has_labels(request: &proto::ListCardsRequest, card: &Card) -> bool {
    let is = |wanted: &str, label: Option<&str>| wanted.is_empty() || label == Some(wanted);
    is(&request.agent, card.agent.as_deref()) && is(&request.batch, card.batch.as_deref())
}

/// Passes over, without their drafts, the cards that fail `test` for a reader who is nobody's delegate.
pub(super) fn skim<'a>(
    tenant: &'a Tenant,
    caller: &'a Caller,
    test: impl Fn(&View, &str) -> bool + 'a,
) -> impl Fn(&Card) -> bool + 'a {
    let (policy, reader, blank) =
        (tenant.policy(), caller.person().map_or("", |name| name.as_str()), Draft::default());
    let is_delegate = policy.people.get(reader).is_some_and(|person| {
        policy.delegations.iter().any(|delegation| delegation.delegate.includes(reader, person))
    });
    move |card| is_delegate || test(&View::new(policy, card, &blank, tenant.now()), reader)
}

/// The next open cards that may be listed, and how far the search got unless it reached the end.
async fn next_open(
    session: &Session,
    request: &Arc<proto::ListCardsRequest>,
    after: CardId,
) -> Result<(Vec<CardId>, Option<CardId>)> {
    let request = request.clone();
    let skimming = session.go_on(0, move |tenant, caller| {
        let may_be_listed = skim(tenant, caller, |view, reader| {
            view.is_visible_to(reader) && is_listed(&request, view, reader)
        });
        let mut ids = Vec::new();
        for (skimmed, card) in tenant.open_cards(after).enumerate() {
            ids.extend((has_labels(&request, card) && may_be_listed(card)).then_some(card.id));
            if ids.len() == PICK_MAX || skimmed == CARDS_SKIMMED_MAX {
                return Ok((ids, Some(card.id)));
            }
        }
        Ok((ids, None))
    });
    skimming.await
}

/// The same for all cards, newest first from event `seq`.
async fn older(
    session: &Session,
    request: &proto::ListCardsRequest,
    seq: u64,
) -> Result<(Vec<CardId>, Option<CardId>)> {
    let terms = [
        Some(Term::Kind(Kind::CardOpened)),
        (!request.agent.is_empty()).then_some(Term::Agent(&request.agent)),
    ];
    let log = session.writer.log();
    let seqs = log
        .search(terms.into_iter().flatten().map(|term| vec![term.hash()]).collect(), 1..=seq, true, PICK_MAX)
        .await?;
    let ids: Vec<CardId> = log.pick(&seqs).await?.into_iter().filter_map(|(_, event)| event.card).collect();
    let reached = ids.last().copied().filter(|_| seqs.len() == PICK_MAX);
    Ok((ids, reached))
}
