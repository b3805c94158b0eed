//! What history says of the policy: what is safe to loosen, which grants lie unused, and what would have asked.

use maud::{Html, html};
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::{
    DismissSuggestionRequest, GetObservationsRequest, Grant, ListGrantsRequest, ListSuggestionsRequest,
    RevokeGrantRequest, Suggestion,
};
use sayso_client::wording::Section;
use sayso_core::yaml::to_yaml;

use super::change;
use super::policy::frame;
use crate::layout::{empty, panel, table};
use crate::problem::Result;
use crate::show::{self, count, instant, moment, text};
use crate::visit::Visit;
use crate::web::done;
use crate::{diff, findings};

pub const PATH: &str = "/policy/suggestions";
pub const OBSERVED_PATH: &str = "/policy/observed";

pub async fn page(visit: Visit) -> Result {
    let unused = ListGrantsRequest { unused: true, page_size: 1000, ..Default::default() };
    let (listed, unused) = tokio::try_join!(
        visit.client.list_suggestions(ListSuggestionsRequest::default()),
        visit.client.list_grants(unused)
    )?;
    let grant = |grant: &Grant| {
        let last =
            html! { @if grant.use_time.is_some() { (moment(instant(grant.use_time))) } @else { "never" } };
        let revoke = html! { button.quiet aria-label={ "Revoke " (grant.id) } { "Revoke" } };
        [
            text(&grant.description),
            text(&grant.giver),
            last,
            visit.control(PATH, &[("grant", &grant.id)], revoke),
        ]
    };
    let body = html! {
        @if listed.suggestions.is_empty() {
            (empty("No suggestions", html! { "Ten approvals in a row of one kind of card, within 30 days, make one." }))
        }
        @for each in &listed.suggestions { (suggestion(&visit, each, listed.version)) }
        @if listed.left_out > 0 { p.muted { (listed.left_out) " more come after these." } }
        (panel("Grants unused for 90 days", table(["Allows", "Given by", "Last used", ""], unused.grants.iter().map(grant), "None.")))
    };
    Ok(frame(&visit, PATH, listed.version, body))
}

fn suggestion(visit: &Visit, suggestion: &Suggestion, version: u64) -> Html {
    let report = suggestion.backtest.clone().unwrap_or_default();
    let denied = report.overruled.as_ref().map_or(0, |overruled| overruled.count);
    let version = version.to_string();
    let buttons = html! {
        p.buttons {
            button.primary name="patch" value=(suggestion.patch_json) { "Accept" }
            @if matches!(visit.caller.role.as_str(), "admin" | "owner") {
                button name="dismiss" value=(suggestion.id) { "Dismiss" }
            }
        }
    };
    html! {
        section.panel.stack.suggestion {
            h2 { (text(&suggestion.title)) }
            p.figure { (report.cards_saved_per_week) " " small { "fewer cards a week" } }
            @if denied > 0 { p.notice.bad { "It would also run " (count(denied, "call")) " that a person denied." } }
            (patch(&suggestion.patch_json))
            details {
                summary { "Evidence: " (count(suggestion.approvals, "approval")) " in a row" }
                (findings::examples(&suggestion.evidence, "approved by"))
            }
            details { summary { "Backtest" } div.stack { (findings::report(&report)) } }
            (visit.control(PATH, &[("version", &version)], buttons))
        }
    }
}

/// A merge patch, as what it adds.
pub fn patch(patch_json: &str) -> Html {
    html! { figure.file { (diff::between("", &to_yaml(&show::json(patch_json).unwrap_or_default()))) } }
}

pub async fn submit(visit: Visit) -> Result {
    match visit.fields.get("dismiss") {
        "" => accept(&visit, PATH).await,
        id => {
            visit
                .client
                .dismiss_suggestion(DismissSuggestionRequest { suggestion: id.into(), since: None })
                .await?;
            Ok(done(PATH, "dismissed"))
        }
    }
}

/// Applies the form's `patch` or revokes its `grant`, and goes on to `back`.
pub async fn accept(visit: &Visit, back: &str) -> Result {
    let fields = &visit.fields;
    if fields.get("grant").is_empty() {
        return change::apply(
            visit,
            Change::Patch(fields.get("patch").into()),
            fields.number("version")?,
            back,
        )
        .await;
    }
    visit.client.revoke_grant(RevokeGrantRequest { grant: fields.get("grant").into() }).await?;
    Ok(done(back, "revoked"))
}

pub async fn observed(visit: Visit) -> Result {
    let seen = visit.client.get_observations(GetObservationsRequest::default()).await?;
    let section = Section::new("would_ask", "", &seen.would_ask);
    let body = html! {
        @if section.count == 0 {
            (empty("Nothing was observed in the last 30 days", html! {
                "Give an agent " code { "observe_until" } ", and what would ask runs and is listed here."
            }))
        } @else {
            (panel("What would have asked", html! {
                p.figure { (seen.cards_per_week) " " small { "a week" } }
                p.muted { (count(section.count, "observed call")) " since " (moment(instant(seen.since))) "." }
                (findings::groups(&section, "", |group| html! {
                    (findings::verdict(group.after.as_ref())) " · " (group.per_week) " a week"
                }))
            }))
        }
    };
    Ok(frame(&visit, OBSERVED_PATH, visit.policy(0).await?.1, body))
}
