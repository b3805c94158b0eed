//! The inbox: what waits for the reader, most urgent first and like with like, and then what waits for others.

use maud::{Html, html};
use sayso_client::proto::{Card, CardState, ListCardsRequest, ListInboxRequest, ListInboxResponse};

use super::card::{asker, path};
use crate::layout::{self, Section, avatar, empty, heading, more};
use crate::problem::Result;
use crate::show::{self, badge, count, entries, instant, moment, text, time_left};
use crate::visit::Visit;
use crate::web::url;

const PAGE_SIZE: u32 = 50;
const RECENT_SIZE: u32 = 20;
/// Longer arguments are read, and approved, on the card's own page.
const INLINE_BYTES_MAX: usize = 600;

pub async fn page(visit: Visit) -> Result {
    render(&visit, Html::default()).await
}

pub async fn render(visit: &Visit, notice: Html) -> Result {
    let tokens = [("mine", visit.fields.get("mine")), ("others", visit.fields.get("others"))];
    let list = |for_others: bool| {
        let page_token = tokens[usize::from(for_others)].1.to_owned();
        visit.client.list_inbox(ListInboxRequest { for_others, page_size: PAGE_SIZE, page_token })
    };
    let recent =
        visit.client.list_cards(ListCardsRequest { all: true, page_size: RECENT_SIZE, ..Default::default() });
    let (mine, others, mut recent) = tokio::try_join!(list(false), list(true), recent)?;
    recent.cards.retain(|card| card.state() != CardState::Pending);

    let lead = match total(&mine) {
        _ if !visit.has_controls() => "You are a viewer: you see every card and answer none.".to_owned(),
        0 => "You are up to date.".to_owned(),
        1 => "1 card waits for you.".to_owned(),
        many => format!("{many} cards wait for you, most urgent first."),
    };
    let body = html! {
        (heading("Inbox", &lead, html! {}))
        @for run in grouped(&mine.cards).chunk_by(|one, next| one.len() == 1 && next.len() == 1) {
            @if run[0].len() > 1 { (together(visit, &run[0])) }
            @else { ul.panel.rows { @for alone in run { (row(alone[0])) } } }
        }
        @if mine.cards.is_empty() && mine.next_page_token.is_empty() && (visit.has_controls() || others.cards.is_empty()) {
            (empty("Nothing waits for you", html! {
                "When an agent asks, its card appears here by itself. See " a href="/agents" {
                    "what will ask"
                }
                "."
            }))
        }
        (more("Next cards", &mine.next_page_token, |token| url("/", [("mine", token)])))
        @if !others.cards.is_empty() {
            h2.label { "Waiting for others · " (total(&others)) }
            ul.panel.rows { @for card in &others.cards { (row(card)) } }
        }
        (more("Next cards for others", &others.next_page_token, |token| url("/", [("others", token)])))
        @if !recent.cards.is_empty() {
            h2.label { "Lately" }
            ul.panel.rows { @for card in &recent.cards { (row(card)) } }
        }
    };
    let title = if total(&mine) > 0 { format!("({}) Inbox", total(&mine)) } else { "Inbox".to_owned() };
    let body = html! { (notice) (layout::live(visit, &url("/", tokens), None, body)) };
    Ok(layout::page(visit, Section::Inbox, &title, body))
}

fn total(page: &ListInboxResponse) -> u64 {
    page.total.max(page.cards.len() as u64)
}

/// An agent's cards of one batch, or of one action for the same reasons.
/// A group stands where its most urgent card would.
fn grouped(cards: &[Card]) -> Vec<Vec<&Card>> {
    let is_like = |one: &Card, other: &Card| {
        (&one.agent, &one.batch) == (&other.agent, &other.batch)
            && (!one.batch.is_empty() || (&one.action, &one.reasons) == (&other.action, &other.reasons))
    };
    let mut groups: Vec<Vec<&Card>> = Vec::new();
    for card in cards {
        match groups.iter_mut().find(|group| is_like(group[0], card)) {
            Some(group) => group.push(card),
            None => groups.push(vec![card]),
        }
    }
    groups
}

fn row(card: &Card) -> Html {
    let name = if card.agent.is_empty() { &card.requester } else { &card.agent };
    html! { li.row.whole { (avatar(name)) (summary(card, html! {})) } }
}

fn summary(card: &Card, details: Html) -> Html {
    let is_pending = card.state() == CardState::Pending;
    html! {
        div.what {
            a.title id={ "open-" (card.id) } href=(path(&card.id)) { (text(&card.title)) }
            p.muted {
                (asker(card)) " · "
                @if is_pending { (card.reasons.join(", ").replace('_', " ")) }
                @else { (moment(instant(card.create_time))) }
                @if is_pending && !card.votes.is_empty() {
                    " · " (count(card.votes.len() as u64, "vote")) " so far"
                }
            }
            (details)
        }
        div.marks {
            @if !is_pending { (badge(card.state().word())) } @else {
                @if card.priority { (badge("priority")) }
                @if card.tainted { (badge("tainted")) }
                (time_left(card.expire_time))
            }
        }
    }
}

fn together(visit: &Visit, cards: &[&Card]) -> Html {
    let (first, choosable) = (cards[0], cards.iter().any(|card| whole(card).is_some()));
    let body = html! {
        // Enter on a box presses a form's first button. Outside a dialog, this one does nothing.
        button formmethod="dialog" hidden {}
        header {
            @if choosable { input type="checkbox" data-all hidden aria-label="Choose all of these"; }
            h2 { (text(if first.batch.is_empty() { &first.action } else { &first.batch })) }
            span.muted {
                (cards.len()) @if first.batch.is_empty() { " like cards" } @else { " cards in one batch" }
            }
        }
        ul.rows { @for card in cards { li.row {
            @if let Some(call) = whole(card) {
                // The id holds the version, so a choice does not outlast an edit.
                @let seen = format!("{}.{}", card.id, card.version);
                input type="checkbox" id=(seen) name="card" value=(seen) aria-labelledby={
                    "open-" (card.id)
                };
                (summary(card, call))
            } @else {
                span.gap {}
                (summary(card, html! { p.muted { "Shortened here. Open it to read all of it and answer." } }))
            }
        } } }
        @if choosable { footer.buttons {
            button.primary id={ "approve-" (first.id) } name="answer" value="approve" { "Approve chosen" }
            button.danger id={ "deny-" (first.id) } name="answer" value="deny" { "Deny chosen" }
        } }
    };
    html! { section.panel.group { (visit.form("/", &[], body)) } }
}

/// The whole call, if it fits in a row and can be approved from there.
fn whole(card: &Card) -> Option<Html> {
    let [call] = &card.calls[..] else { return None };
    // A plan, or an edit beside what the agent sent, is shown only on its own page.
    if call.action != card.action || !call.original_args_json.is_empty() {
        return None;
    }
    let fits = !card.shortened && call.args_json.len() <= INLINE_BYTES_MAX;
    let args = show::json(&call.args_json)
        .filter(|_| fits && !card.routes.iter().any(|route| route.note_required))?;
    let facts = [
        // A batch may mix actions, and a title need not name its own.
        ("action", if card.batch.is_empty() { String::new() } else { call.action.clone() }),
        ("recipients", call.to.join(", ")),
        ("amount", call.amount.clone()),
        ("folder", card.cwd.clone()),
    ];
    Some(html! {
        dl.inline {
            @for (name, fact) in facts.iter().filter(|(_, fact)| !fact.is_empty()) {
                div.fact { dt { (name) } dd { (text(fact)) } }
            }
            @for (name, value) in entries(&args) {
                div {
                    dt { (text(name)) }
                    dd { (text(&value.as_str().map_or_else(|| value.to_string(), String::from))) }
                }
            }
        }
    })
}
