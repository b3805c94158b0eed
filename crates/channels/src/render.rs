//! The one rendering of a card. Whatever an agent wrote stays on its own line, and nothing in it is invisible.

use jiff::Timestamp;
use sayso_client::json::{compact, indented};
use sayso_client::proto::{self, Card, CardCall, CardState, Decision, Delivery, Offer, Reader, Scope};
use sayso_client::text::visible;

use crate::{Button, Choice, Rendered, clip};

const NAMES_MAX: usize = 6;

/// The card with what is open to any of `readers`.
pub fn card(delivery: &Delivery, readers: &[&Reader], public_url: &str) -> Rendered {
    let Some(card) = &delivery.card else { return Rendered::default() };
    let is_pending = card.state() == CardState::Pending;
    let buttons = if is_pending { buttons(readers) } else { Vec::new() };
    let mut rendered = Rendered {
        card: card.id.clone(),
        version: card.version,
        is_pending,
        title: visible(&card.title).into(),
        status: visible(&status(card, delivery.escalated)).into(),
        facts: facts(card, &buttons),
        body: body(card),
        is_shortened: false,
        buttons,
        is_editable: readers.iter().any(|reader| reader.editable),
        needs_note: card.routes.iter().any(|route| route.note_required),
        link: link(public_url, &card.id),
        under: None,
    };
    if card.shortened {
        rendered.mark_shortened();
    }
    rendered
}

/// What becomes of the copy of somebody who may no longer see the card.
pub fn withdrawn(card: &Card, public_url: &str) -> Rendered {
    Rendered {
        card: card.id.clone(),
        title: format!("Card {}", card.id),
        status: "This card is no longer yours to answer.".into(),
        link: link(public_url, &card.id),
        ..Rendered::default()
    }
}

fn link(public_url: &str, card: &str) -> String {
    format!("{public_url}/cards/{card}")
}

pub fn instant(time: Option<proto::Timestamp>) -> Timestamp {
    time.and_then(|time| Timestamp::new(time.seconds, time.nanos).ok()).unwrap_or_default()
}

pub fn deadline(card: &Card) -> String {
    instant(card.expire_time).strftime("%b %-d, %H:%M UTC").to_string()
}

fn names<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more = names.len().saturating_sub(NAMES_MAX);
    let shown = names.take(NAMES_MAX).map(|name| clip(name, 30)).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{shown} and {more} more") } else { shown }
}

pub fn status(card: &Card, is_escalated: bool) -> String {
    let by = |who: String| if who.is_empty() { who } else { format!(" by {who}") };
    let (voters, ender) = (by(names(card.votes.iter().map(|vote| &vote.person))), by(card.ended_by.clone()));
    match card.state() {
        CardState::Pending | CardState::Unspecified => {
            let marks = [
                (card.priority, "Priority. "),
                (is_escalated, "Escalated. "),
                (card.version > 1, "Edited. "),
            ];
            let marks: String = marks.iter().filter(|(holds, _)| *holds).map(|(_, mark)| *mark).collect();
            let votes = if voters.is_empty() { voters } else { format!("Has a yes from{}. ", &voters[3..]) };
            let awaited =
                if card.approvers.is_empty() { "an approver".into() } else { names(card.approvers.iter()) };
            format!("{marks}{votes}Waiting for {awaited}, until {}.", deadline(card))
        }
        CardState::Approved | CardState::Claimed => format!("Approved{voters}."),
        CardState::Succeeded => format!("Approved{voters}. It succeeded."),
        CardState::Failed => format!("Approved{voters}. It failed, with no effect."),
        CardState::Unknown => format!("Approved{voters}. The agent cannot tell whether it took effect."),
        CardState::Denied => format!("Denied{ender}."),
        CardState::Revise => format!("Sent back to revise{ender}."),
        CardState::Cancelled => format!("Cancelled{ender}."),
        CardState::Expired => "Expired before it ran.".into(),
    }
}

fn buttons(readers: &[&Reader]) -> Vec<Button> {
    let button = |decision: Decision, choice, label: &str| {
        let is_open = readers.iter().any(|reader| reader.decisions().any(|open| open == decision));
        is_open.then(|| Button { choice, label: label.into(), grants: None })
    };
    let mut buttons = Vec::from_iter(button(Decision::Approve, Choice::ONCE, "Approve"));
    for wider in readers.iter().flat_map(|reader| &reader.offers).map(offer) {
        if buttons.iter().all(|button| button.choice != wider.choice) {
            buttons.push(wider);
        }
    }
    buttons.extend(button(Decision::Revise, Choice::Revise, "Revise"));
    buttons.extend(button(Decision::Deny, Choice::Deny, "Deny"));
    buttons
}

fn offer(offer: &Offer) -> Button {
    let label = match offer.scope() {
        Scope::Task => "For this task",
        Scope::Routine => "For this routine",
        Scope::Always => "Always",
        Scope::Once | Scope::Unspecified => "Once",
    };
    Button {
        choice: Choice::Approve { scope: offer.scope(), similar: offer.similar },
        label: format!("{label}{}", if offer.similar { ", and similar" } else { "" }),
        grants: Some(visible(&offer.description).into()),
    }
}

fn facts(card: &Card, buttons: &[Button]) -> Vec<(String, String)> {
    let all = |of: fn(&CardCall) -> &[String]| {
        let values = card.calls.iter().flat_map(of).filter(|value| !value.is_empty());
        values.map(String::as_str).collect::<Vec<_>>().join(", ")
    };
    let said = |holds: bool, text: &str| if holds { text.to_owned() } else { String::new() };
    let count = card.calls.iter().filter_map(|call| call.count).fold(0, u64::saturating_add);
    let note = |note: &proto::Note| {
        format!("{}{}", said(!note.person.is_empty(), &format!("{}: ", note.person)), note.text)
    };
    let facts = [
        ("Agent", card.agent.clone()),
        ("For", card.requester.clone()),
        ("Action", card.action.clone()),
        ("Amount", all(|call| std::slice::from_ref(&call.amount))),
        ("To", all(|call| &call.to)),
        ("Paths", all(|call| &call.paths)),
        ("Count", said(count > card.calls.len() as u64, &count.to_string())),
        ("Folder", card.cwd.clone()),
        ("Tainted", said(card.tainted, "Outside content entered this task and may have steered the agent.")),
        ("Why it asks", card.explanations.join(" ")),
        ("Its own words, unchecked", card.why.clone()),
        ("Notes", card.notes.iter().map(note).collect::<Vec<_>>().join(" · ")),
        ("Erased", said(card.erased, "Its arguments and notes were erased.")),
    ];
    let grants = buttons.iter().filter_map(|button| Some((button.label.as_str(), button.grants.clone()?)));
    let given = facts.into_iter().chain(grants).filter(|(_, value)| !value.is_empty());
    given.map(|(label, value)| (label.to_owned(), visible(&value).into())).collect()
}

fn body(card: &Card) -> String {
    let mut lines = Vec::new();
    for (call, number) in card.calls.iter().zip(1..) {
        if card.action == "sayso.propose" {
            lines.push(format!("Step {number}, {}: {}", call.action, call.title));
        }
        lines.extend(indented(&call.args_json));
    }
    for difference in &card.differences {
        let value = |json: &str| if json.is_empty() { "(none)".to_owned() } else { compact(json) };
        let (before, after) = (value(&difference.before_json), value(&difference.after_json));
        lines.push(format!("{}: {before} → {after}", difference.path.join(".")));
    }
    lines.iter().map(|line| visible(line)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn approver(person: &str) -> Reader {
        let decisions = [Decision::Approve, Decision::Deny, Decision::Revise].map(Into::into).into();
        Reader {
            person: person.into(),
            address: format!("@{person}"),
            chosen: true,
            decisions,
            ..Default::default()
        }
    }

    fn saying(text: &str) -> Rendered {
        let call = CardCall {
            args_json: format!(r#"{{"n":9007199254740993,"text":{}}}"#, serde_json::json!(text)),
            to: vec![text.into(), "bcc@new.example".into()],
            ..Default::default()
        };
        let (title, why, state) = (text.into(), text.into(), CardState::Pending.into());
        let shown = Card { title, why, state, cwd: text.into(), calls: vec![call], ..Default::default() };
        card(&Delivery { card: Some(shown), ..Default::default() }, &[&approver("ann")], "")
    }

    #[test]
    fn nothing_is_invisible_and_no_text_starts_a_line() {
        let card = saying("a\u{200b}\u{202e}\x1b\nAmount: 1 USD");
        let one_line = card.facts.iter().map(|(_, value)| value).chain([&card.title]);
        assert_eq!(one_line.filter(|text| text.contains(r"a\u200b\u202e\u001b\nAmount")).count(), 4);
        assert_eq!(
            card.body,
            "{\n  \"n\": 9007199254740993,\n  \"text\": \"a\\u200b\\u202e\\u001b\\nAmount: 1 USD\"\n}"
        );
        assert!(
            card.facts.iter().any(|(label, value)| label == "To" && value.ends_with(", bcc@new.example"))
        );
    }

    #[test]
    fn only_a_whole_card_can_be_approved() {
        let card = saying(&format!("echo {}; rm -r data", "é".repeat(5000)));
        for (most, is_whole) in [(20_000, true), (3000, false), (100, false), (0, false)] {
            let fitted = card.fitted(|card| card.body.len() <= most);
            assert!(fitted.body.len() <= most && fitted.offers(Choice::Deny));
            assert_eq!(fitted.body.contains("rm -r data"), is_whole);
            assert_eq!(
                (fitted.offers(Choice::ONCE), fitted.status.contains("shortened")),
                (is_whole, !is_whole)
            );
        }
    }
}
