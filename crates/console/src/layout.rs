//! The frame around every page, and the pieces that pages are built from.

use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Html, html};

use crate::show::text;
use crate::visit::Visit;

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Inbox,
    Activity,
    Agents,
    Policy,
    Channels,
}

const SECTIONS: [(Section, &str, &str, &str); 5] = [
    (Section::Inbox, "Inbox", "/", "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5"),
    (Section::Activity, "Activity", "/activity", "M3 12h4l3-7 4 14 3-7h4"),
    (Section::Agents, "Agents", "/agents", "M5 9h14v10H5zM12 9V5M9 13v2M15 13v2M2 13v2M22 13v2"),
    (Section::Policy, "Policy", "/policy", "M12 3l7 3v6c0 4-3 7-7 9-4-2-7-5-7-9V6zM9 12l2 2 4-4"),
    (Section::Channels, "Channels", "/channels", "M4 5h16v11h-9l-4 4v-4H4zM8 9h8M8 12h5"),
];

fn document(title: &str, body: Html) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (sayso_client::text::visible(title)) " · Sayso" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/console.css";
                script type="module" src="/console.js" {}
            }
            body { (body) }
        }
    };
    axum::response::Html(page.into_string()).into_response()
}

fn brand() -> Html {
    html! { a.brand href="/" { img src="/icon.svg" alt="" width="26" height="26"; "Sayso" } }
}

/// A page for somebody who may not be signed in.
pub fn bare(title: &str, body: Html) -> Response {
    document(title, html! { main.bare { (brand()) div.panel.stack { h1 { (title) } (body) } } })
}

pub fn page(visit: &Visit, section: Section, title: &str, body: Html) -> Response {
    let caller = &visit.caller;
    let body = html! {
        a.skip href="#main" { "Skip to the page" }
        header.side {
            (brand())
            nav aria-label="Sections" {
                @for (each, name, path, drawing) in SECTIONS {
                    a href=(path) aria-current=[(each == section).then_some("page")] {
                        (icon(drawing)) (name)
                        @if each == Section::Inbox {
                            span #waiting .count {
                                @if visit.waiting > 0 { (visit.waiting) span.unseen { " waiting" } }
                            }
                        }
                    }
                }
            }
            div.me {
                (avatar(&caller.person))
                p { strong { (text(&caller.person)) } small { (caller.role) " · " (text(&caller.tenant)) } }
                (visit.form("/sign-out", &[], html! { button.quiet { "Sign out" } }))
            }
        }
        main #main tabindex="-1" {
            div #connection role="status" {}
            div #news .unseen role="status" {}
            @if let Some(said) = done(visit.fields.get("done")) { p.notice.good role="status" { (said) } }
            (body)
        }
    };
    document(title, body)
}

fn done(what: &str) -> Option<&'static str> {
    Some(match what {
        "answered" => "Your answer is recorded.",
        "applied" => "The policy is changed.",
        "dismissed" => "It will not be suggested again.",
        "proposed" => "This change needs approval, so it waits on this card.",
        "tested" => "A test message is sent.",
        "disconnected" => "The channel is disconnected.",
        "revoked" => "It is revoked.",
        "secret" => "The client secret is saved. It is never shown again.",
        _ => return None,
    })
}

/// The part of a page that the script fetches again from `url` when a card changes, or only when `card` does.
pub fn live(visit: &Visit, url: &str, card: Option<(&str, u32)>, body: Html) -> Html {
    let (id, version) = card.unzip();
    html! {
        div #live .stack data-url=(url) data-seq=(visit.seq) data-card=[id] data-version=[version] { (body) }
    }
}

pub fn icon(drawing: &str) -> Html {
    html! { svg.icon viewBox="0 0 24 24" aria-hidden="true" { path d=(drawing) {} } }
}

pub fn avatar(name: &str) -> Html {
    let hue = name.bytes().map(usize::from).sum::<usize>() % 5;
    let initial = name.chars().find(|letter| letter.is_alphanumeric()).unwrap_or('·');
    html! { span class={ "avatar hue" (hue) } aria-hidden="true" { (initial) } }
}

pub fn heading(title: &str, lead: &str, beside: Html) -> Html {
    html! { div.heading { div { h1 { (text(title)) } p.muted { (text(lead)) } } (beside) } }
}

pub fn panel(title: &str, body: Html) -> Html {
    html! { section.panel.stack { h2 { (title) } (body) } }
}

pub fn empty(title: &str, next_step: Html) -> Html {
    html! { div.panel.empty { (icon("M5 13l4 4L19 7")) h2 { (title) } p.muted { (next_step) } } }
}

/// A table that becomes a list on a phone. With no rows, it says `if_empty`. A heading may be empty.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [Html; N]>,
    if_empty: &str,
) -> Html {
    let mut rows = rows.into_iter().peekable();
    html! {
        @if rows.peek().is_none() { p.muted { (if_empty) } } @else {
            table {
                thead { tr { @for heading in headings {
                    @if heading.is_empty() { td {} } @else { th scope="col" { (heading) } }
                } } }
                tbody { @for row in rows { tr {
                    @for (heading, cell) in headings.iter().zip(row) { td data-label=(heading) { (cell) } }
                } } }
            }
        }
    }
}

pub fn input(label: &str, name: &str, value: &str, example: &str) -> Html {
    html! { label { (label) input name=(name) value=(value) placeholder=(example) autocomplete="off"; } }
}

/// The empty choice reads "any".
pub fn select<'a>(label: &str, name: &str, choices: impl IntoIterator<Item = &'a str>, chosen: &str) -> Html {
    html! {
        label { (label) select name=(name) { @for choice in choices {
            option value=(choice) selected[choice == chosen] {
                @if choice.is_empty() { "any" } @else { (choice) }
            }
        } } }
    }
}

/// A link to the next page, if there is one.
pub fn more(label: &str, token: &str, url: impl FnOnce(&str) -> String) -> Html {
    html! { @if !token.is_empty() { p { a.button href=(url(token)) { (label) } } } }
}
