//! One card: what will happen, why it asks, who has voted, and how it ended.

use axum::extract::Path;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use maud::{Html, html};
use sayso_client::proto::prove_request::Subject;
use sayso_client::proto::{Card, CardState, ListInboxRequest, ProveRequest};

use super::{call, choices, entry};
use crate::diff;
use crate::layout::{self, Section, avatar, panel};
use crate::problem::Result;
use crate::show::{badge, chips, instant, lines, moment, text, time_left};
use crate::visit::Visit;
use crate::web::url;

pub fn path(id: &str) -> String {
    format!("/cards/{id}")
}

pub async fn page(Path(id): Path<String>, visit: Visit) -> Result {
    render(&visit, &id, Html::default()).await
}

pub async fn receipt(Path(id): Path<String>, visit: Visit) -> Result {
    let id = visit.client.get_card(&id).await?.id;
    let file = format!(r#"attachment; filename="sayso-{id}.json""#);
    let proof = visit.client.prove(ProveRequest { subject: Some(Subject::Card(id)) }).await?;
    Ok(([(CONTENT_TYPE, "application/json"), (CONTENT_DISPOSITION, &file)], proof.receipt_json)
        .into_response())
}

pub async fn render(visit: &Visit, id: &str, notice: Html) -> Result {
    let urgent = visit.client.list_inbox(ListInboxRequest { page_size: 2, ..Default::default() });
    let (card, urgent) = tokio::try_join!(visit.client.get_card(id), urgent)?;
    let next = urgent.cards.iter().find(|next| next.id != card.id);
    let body = html! {
        div.crumbs {
            a href="/" { "← Inbox" }
            @if let Some(next) = next { a #next href=(path(&next.id)) { "Next card →" } }
        }
        div.subject {
            p.marks {
                (badge(card.state().word()))
                @if card.priority { (badge("priority")) }
                (time_left(card.expire_time))
            }
            h1 { (text(&card.title)) }
            p.muted { (asker(&card)) " · " (moment(instant(card.create_time))) }
        }
        @if let Some((tone, said)) = outcome(&card) {
            p #outcome class={ "notice " (tone) } { (text(&said)) }
        }
        @for failed in &card.failed_deliveries {
            p.notice.warn { b { "Not delivered. " } (text(&sayso_client::text::failed_delivery(failed))) }
        }
        div.columns {
            div.stack { (why(&card)) (contents(&card)) (choices::editor(visit, &card)) }
            div.stack { (choices::panel(visit, &card)) (votes(&card)) (context(&card)) }
        }
    };
    let body = html! {
        (notice)
        div #stale role="alert" hidden {
            p.notice.warn {
                "Somebody has edited this call. " a href=(path(&card.id)) { "Read the new version" }
                " before you answer."
            }
        }
        (layout::live(visit, &path(&card.id), Some((&card.id, card.version)), body))
    };
    Ok(layout::page(visit, Section::Inbox, &card.title, body))
}

pub fn asker(card: &Card) -> Html {
    html! { @if !card.agent.is_empty() { b { (text(&card.agent)) } " for " } (text(&card.requester)) }
}

fn outcome(card: &Card) -> Option<(&'static str, String)> {
    let by = if card.ended_by.is_empty() { String::new() } else { format!(" by {}", card.ended_by) };
    Some(match card.state() {
        CardState::Pending | CardState::Unspecified => return None,
        CardState::Approved => ("good", "Approved. It runs when the agent next checks.".into()),
        CardState::Claimed => {
            ("good", "The agent has taken the approval, and has not reported how it went.".into())
        }
        CardState::Succeeded if card.calls.is_empty() => ("good", "Approved and applied.".into()),
        CardState::Succeeded => ("good", "It ran, and the agent reports that it succeeded.".into()),
        CardState::Failed => ("bad", "The agent reports that it failed, with no effect.".into()),
        CardState::Unknown => ("warn", "The agent tried it, and cannot tell whether it took effect.".into()),
        CardState::Denied => ("bad", format!("Denied{by}.")),
        CardState::Revise => ("warn", format!("Sent back to the agent{by}.")),
        CardState::Cancelled => ("plain", format!("Cancelled{by}.")),
        CardState::Expired => ("plain", "It expired before it ran.".into()),
    })
}

fn why(card: &Card) -> Html {
    let body = html! {
        ul.reasons { @for explanation in &card.explanations {
            li.sentence { (text(explanation.trim_prefix("It asks because "))) }
        } }
        @if card.tainted {
            p.notice.warn {
                b { "Tainted. " } "Outside content entered this task, and may have steered the agent."
            }
        }
        @if !card.why.is_empty() {
            figure.quote {
                blockquote { (lines(&card.why)) }
                figcaption {
                    @if card.agent.is_empty() { "The requester’s" }
                    @else { "The agent’s" } " own words, which nobody has checked"
                }
            }
        }
    };
    panel("Why it asks", body)
}

fn contents(card: &Card) -> Html {
    let is_plan = card.action == "sayso.propose";
    let body = html! {
        @if card.erased { p.muted { "Its arguments and notes were erased." } }
        (diff::of_policy(&card.differences))
        @if is_plan {
            ol.steps { @for step in &card.calls { li { div.stack {
                h3 {
                    (text(&step.title)) " "
                    @if step.claimed { (badge("claimed")) } @else if !step.parts.is_empty() { (badge("ask")) }
                }
                p { code { (text(&step.action)) } }
                (call::whole(step))
            } } } }
        } @else { @for only in &card.calls { (call::whole(only)) } }
    };
    panel(
        if is_plan {
            "The plan"
        } else if card.calls.is_empty() {
            "The change"
        } else {
            "The call"
        },
        body,
    )
}

fn votes(card: &Card) -> Html {
    let body = html! {
        @for route in &card.routes {
            div {
                p.muted { "Route " b { (text(&route.name)) } @if route.note_required { ", with a note" } }
                ul.seats { @for (at, seat) in route.seats.iter().enumerate() {
                    // Of seats that read alike, the last ones are the empty ones.
                    @let alike = |seats: &[String]| seats.iter().filter(|other| *other == seat).count();
                    @let is_filled = alike(&route.seats[at..]) > alike(&route.empty_seats);
                    li.filled[is_filled] {
                        (text(seat)) small { @if is_filled { "filled" } @else { "empty" } }
                    }
                } }
            }
        }
        @for vote in &card.votes {
            div.person {
                (avatar(&vote.person)) p {
                    b { (text(&vote.person)) } " approved" small { (moment(instant(vote.time))) }
                }
            }
        }
        @if !card.approvers.is_empty() {
            div #approvers { p.muted { "Can still approve" } p { (chips(&card.approvers)) } }
        }
        @for note in &card.notes {
            figure.quote {
                blockquote { (lines(&note.text)) }
                figcaption { (text(&note.person)) " " (moment(instant(note.time))) }
            }
        }
    };
    panel("Who decides", body)
}

fn context(card: &Card) -> Html {
    let version = if card.version > 1 { card.version.to_string() } else { String::new() };
    let tainted = String::from(match (&card.calls[..], card.tainted) {
        ([], _) => "",
        (_, true) => "yes",
        (_, false) => "no",
    });
    let known = [
        ("Card", &card.id),
        ("Version", &version),
        ("Action", &card.action),
        ("Origin", &card.origin),
        ("Routine", &card.routine),
        ("Task", &card.task),
        ("Tainted", &tainted),
        ("Batch", &card.batch),
        ("Folder", &card.cwd),
        ("Project", &card.project),
        ("Channel", &card.channel),
    ];
    let mut metadata: Vec<_> = card.metadata.iter().collect();
    metadata.sort_unstable();
    let body = html! {
        dl.pairs {
            @for (name, value) in known { @if !value.is_empty() { dt { (name) } dd { (text(value)) } } }
        }
        @if !metadata.is_empty() {
            h3 { "The agent’s metadata" }
            dl.pairs { @for (name, value) in metadata { dt { (text(name)) } dd { (text(value)) } } }
        }
        p.buttons {
            a.button href=(url("/activity", [("card", card.id.as_str())])) { "History" }
            a.button href={ (path(&card.id)) "/receipt" } download { "Receipt" }
            @if !card.erased { a.button href=(entry::scenario_path(&card.id)) download { "Save as a scenario" } }
        }
    };
    panel("Context", body)
}
