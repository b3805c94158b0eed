//! `ListInbox`: a page of the pending cards, most urgent first.

use prost::Message;
use sayso_core::card::State;
use sayso_core::tenant::Urgency;
use sayso_core::time::Time;
use sayso_core::view::Decision;
use sayso_proto::{ListInboxRequest, ListInboxResponse};

use crate::log::PICK_MAX;
use crate::parse::{self, invalid};
use crate::render::{self, PAGE_BYTES};
use crate::session::Session;
use crate::status::Result;

/// How many cards one page of a delegate's looks at before it is given as it is.
const CARDS_LOOKED_AT_MAX: usize = 4096;

pub async fn list(session: Session, request: ListInboxRequest) -> Result<ListInboxResponse> {
    let (size, for_others) = (parse::page_size(request.page_size), request.for_others);
    let looking = session.run(0, move |tenant, _| Ok((tenant.seq(), position(&request.page_token)?)));
    let (seq, mut after) = looking.await?;
    let (mut page, mut bytes) = (ListInboxResponse { seq, ..Default::default() }, 0);
    let count = PICK_MAX.min(size + 1);
    for _ in 0..CARDS_LOOKED_AT_MAX / count {
        let picking = session.go_on(0, move |tenant, caller| {
            Ok(tenant.inbox(caller.person().map_or("", |name| name.as_str()), for_others, after, count))
        });
        let next;
        (next, page.total) = picking.await?;
        let loaded = session.cards(next.iter().map(|urgency| urgency.card).collect()).await?;
        for view in loaded.views() {
            if view.card.state != State::Pending
                || view.takes(&loaded.reader, Decision::Approve) == for_others
            {
                continue;
            }
            if page.cards.len() == size || bytes > PAGE_BYTES {
                return Ok(ListInboxResponse { next_page_token: token(after), ..page });
            }
            let card = render::for_reader(render::listed(&view), &view, &loaded.reader);
            bytes += card.encoded_len();
            after = next.iter().find(|urgency| urgency.card == view.card.id).copied();
            page.cards.push(card);
        }
        if next.len() < count {
            return Ok(page);
        }
        after = next.last().copied();
    }
    Ok(ListInboxResponse { next_page_token: token(after), ..page })
}

fn token(position: Option<Urgency>) -> String {
    render::text(position.map(|at| format!("{}.{}.{}", at.ordinary, at.deadline.0, at.card)))
}

fn position(token: &str) -> sayso_core::Result<Option<Urgency>> {
    let read = || {
        let [ordinary, deadline, card] = token.split('.').collect::<Vec<_>>()[..] else { return None };
        let deadline = Time(deadline.parse().ok()?);
        Some(Urgency { ordinary: ordinary.parse().ok()?, deadline, card: card.parse().ok()? })
    };
    let unreadable = || invalid("page_token: give the one that the last page had");
    (!token.is_empty()).then(|| read().ok_or_else(unreadable)).transpose()
}
