//! The answers that the server offers this reader on a card, and the form for an edit.

use maud::{Html, html};
use sayso_client::proto::{Card, CardState, Decision, Offer, Scope};
use sayso_client::text::{is_invisible, visible};
use serde_json::Value;

use super::card::path;
use crate::layout;
use crate::problem::{Problem, Result};
use crate::show::{self, entries, text};
use crate::visit::Visit;
use crate::web::Fields;

pub fn panel(visit: &Visit, card: &Card) -> Html {
    let offers = |decision| card.decisions().any(|offered| offered == decision);
    let (version, typed) = (card.version.to_string(), visit.fields.get("note"));
    let needs_note = offers(Decision::Approve) && card.routes.iter().any(|route| route.note_required);
    let button = |class: &str, answer: &str, label: &str| {
        html! { button id=(answer) class=(class) name="answer" value=(answer) { (label) } }
    };
    let form = html! {
        label {
            @if needs_note { "Note (an approval needs one)" } @else { "Note (optional)" }
            textarea #note name="note" rows="2" { "\n" (typed) }
        }
        div.buttons {
            @if offers(Decision::Approve) { (button("primary", "approve", "Approve once")) }
            @if offers(Decision::Deny) { (button("danger", "deny", "Deny")) }
            @if offers(Decision::Revise) { (button("", "revise", "Send back")) }
            @if offers(Decision::Cancel) { (button("quiet", "cancel", "Cancel the card")) }
            @if card.reopenable { (button("", "reopen", "Reopen")) }
        }
        @if !card.offers.is_empty() { div.offers { @for each in &card.offers { (offer(each)) } } }
    };
    let title = if card.state() == CardState::Pending { "Your answer" } else { "Change your mind" };
    html! {
        @if card.reopenable || !card.decisions.is_empty() {
            (layout::panel(title, visit.form(&path(&card.id), &[("version", &version)], form)))
        }
    }
}

fn offer(offer: &Offer) -> Html {
    let answer = format!("approve.{}{}", offer.scope().word(), if offer.similar { ".similar" } else { "" });
    let reach = match offer.scope() {
        Scope::Task => "for this task",
        Scope::Routine => "for this routine",
        _ => "always",
    };
    html! {
        button id=(answer) name="answer" value=(answer) {
            b { "Approve " @if offer.similar { "similar commands " } (reach) }
            small { (text(&offer.description)) }
        }
    }
}

/// A field for each argument: a text as it reads, and anything else, or a text that hides something, as JSON.
pub fn editor(visit: &Visit, card: &Card) -> Html {
    if !card.editable {
        return Html::default();
    }
    let args = card.calls.first().and_then(|call| show::json(&call.args_json)).unwrap_or_default();
    let (sent, version) = (&visit.fields, card.version.to_string());
    let is_retry = sent.get("answer") == "edit" && sent.get("version") == version;
    let mut typed = sent.all("value").filter(|_| is_retry);
    let form = html! {
        @for (at, (name, value)) in entries(&args).enumerate() {
            @let plain = value.as_str().filter(|text| !text.contains(|each| each != '\n' && is_invisible(each)));
            @let json = || format!("{value:#}").lines().map(visible).collect::<Vec<_>>().join("\n");
            @let shown = typed.next().or(plain).map_or_else(json, String::from);
            @let rows = (shown.lines().count() + shown.len() / 80).clamp(1, 14);
            input type="hidden" name="key" value=(visible(&Value::from(name).to_string()));
            input type="hidden" name="kind" value=(if plain.is_some() { "text" } else { "json" });
            label {
                span { (text(name)) @if plain.is_none() { " (JSON)" } }
                textarea id={ "value-" (at) } name="value" rows=(rows) { "\n" (shown) }
            }
        }
        label { "Note on your edit" textarea #edit-note name="note" rows="1" { "\n" (sent.get("note")) } }
        p { button.primary #approve-edit name="answer" value="edit" { "Approve with these edits" } }
    };
    html! {
        details #edit .panel open[is_retry] {
            summary { "Edit before approving" }
            (visit.form(&path(&card.id), &[("version", &version)], form))
        }
    }
}

/// The arguments that the editor's fields spell.
pub fn edited(fields: &Fields) -> Result<String> {
    let member = |((key, kind), typed): ((&str, &str), &str)| {
        let value = if kind == "text" { Some(Value::from(typed)) } else { show::json(typed) };
        let unreadable = || {
            Problem::invalid(format!("The argument {key} is not valid JSON. Correct it, and approve again."))
        };
        Ok(format!("{key}:{}", value.ok_or_else(unreadable)?))
    };
    let members = fields.all("key").zip(fields.all("kind")).zip(fields.all("value")).map(member);
    Ok(format!("{{{}}}", members.collect::<Result<Vec<_>>>()?.join(",")))
}
