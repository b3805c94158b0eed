//! The web console. It is a client of the public API, with the session of whoever is looking, and decides nothing.
//!
//! Every page works without its script, which only keeps it current. No GET changes anything.

mod charts;
mod diff;
mod findings;
mod layout;
mod live;
mod pages;
mod problem;
mod show;
mod visit;
mod web;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use sayso_client::Client;

use crate::pages::{activity, agent, agents, answer, card, change, editor, history, inbox, policy, sign_in};
use crate::pages::{entry, suggestions};

/// All of the console's routes. The key of `client` is not used.
pub fn router(client: Client) -> Router {
    let asset = |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(inbox::page).post(answer::many))
        .route("/events", get(live::events))
        .route("/cards/{id}", get(card::page).post(answer::one))
        .route("/cards/{id}/receipt", get(card::receipt))
        .route("/activity", get(activity::page))
        .route("/activity/{entry}", get(entry::page).post(entry::submit))
        .route("/activity/{entry}/scenario", get(entry::scenario))
        .route("/agents", get(agents::page).post(change::agent))
        .route("/agent", get(agent::page))
        .route("/keys", post(change::key))
        .route("/policy", get(policy::page).post(change::policy))
        .route("/policy/edit", get(editor::page).post(editor::submit))
        .route(suggestions::PATH, get(suggestions::page).post(suggestions::submit))
        .route(suggestions::OBSERVED_PATH, get(suggestions::observed))
        .route("/policy/history", get(history::page))
        .route("/channels", get(pages::channels::page).post(pages::channels::change))
        .route("/link", get(sign_in::link).post(sign_in::redeem))
        .route("/sign-in", get(sign_in::page).post(sign_in::begin))
        .route(sign_in::CALLBACK, get(sign_in::callback).post(sign_in::finish))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/console.css", asset("text/css; charset=utf-8", include_str!("../assets/console.css")))
        .route("/console.js", asset("text/javascript; charset=utf-8", include_str!("../assets/console.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
        .fallback(async || problem::Problem::not_found("There is no page at this address."))
        .layer(axum::middleware::from_fn(web::guard))
        .with_state(client)
}

/// Makes a link that signs the person of `client` in once.
pub async fn link(client: &Client) -> sayso_client::Result<String> {
    let code = client.create_link(sayso_client::proto::CreateLinkRequest {}).await?.code;
    Ok(web::url(&format!("{}/link", client.url()), [("code", code.as_str())]))
}
