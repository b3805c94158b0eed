//! Writes the core's values as the API's messages.

use prost::Message;
use sayso_core::card::{Card, State};
use sayso_core::draft::Shown;
use sayso_core::facts::{Facts, Part};
use sayso_core::grant::Scope;
use sayso_core::policy::{Difference, Sitter, Verdict};
use sayso_core::routing::Need;
use sayso_core::step::Marks;
use sayso_core::tenant::Reply;
use sayso_core::time::Time;
use sayso_core::view::{Decision, View, command_labels};
use sayso_core::{Ruling, call::Outcome};
use sayso_proto as proto;

/// A page or a stream's item stops growing at this size, well within a gRPC client's usual 4 MiB.
pub const PAGE_BYTES: usize = 1 << 20;
/// A larger card is shortened in lists and streams.
const CARD_BYTES_MAX: usize = 32 << 10;

pub fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn texts(values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

pub fn time(time: Time) -> proto::Timestamp {
    let timestamp = time.timestamp();
    proto::Timestamp { seconds: timestamp.as_second(), nanos: timestamp.subsec_nanosecond() }
}

pub fn verdict(verdict: Verdict) -> i32 {
    proto::Verdict::from_word(verdict.into()).unwrap_or_default().into()
}

pub fn state(state: State) -> i32 {
    proto::CardState::from_word(state.into()).unwrap_or_default().into()
}

pub fn scope(scope: Scope) -> i32 {
    proto::Scope::from_word(scope.into()).unwrap_or_default().into()
}

fn outcome(outcome: Option<Outcome>) -> i32 {
    outcome.and_then(|outcome| proto::Outcome::from_word(outcome.into())).unwrap_or_default().into()
}

pub fn reply(reply: Reply) -> proto::CheckResponse {
    proto::CheckResponse {
        message: reply.message(),
        verdict: verdict(reply.verdict),
        reasons: reply.reasons.iter().map(|reason| <&str>::from(reason).to_owned()).collect(),
        id: reply.id.into(),
        card: text(reply.card),
        args_json: reply.args_json.unwrap_or_default(),
        outcome: outcome(reply.outcome),
        result: text(reply.result),
        policy_version: reply.policy_version,
    }
}

pub fn differences(differences: &[Difference]) -> Vec<proto::Difference> {
    let difference = |difference: &Difference| proto::Difference {
        path: difference.path.clone(),
        before_json: text(difference.before.as_ref()),
        after_json: text(difference.after.as_ref()),
    };
    differences.iter().map(difference).collect()
}

pub fn parts<'a>(facts: &Facts, rulings: impl Iterator<Item = (&'a Part, &'a Ruling)>) -> Vec<proto::Part> {
    let command = command_labels(facts);
    let part = |(part, ruling): (&Part, &Ruling)| proto::Part {
        action: facts.action_of(part).to_owned(),
        effect: part.effect.to_string(),
        to: text(part.recipient.as_ref()),
        path: text(part.path.as_ref()),
        command: command(part).unwrap_or_default(),
        verdict: verdict(ruling.verdict),
        rung: ruling.rung.into(),
        reasons: texts(&ruling.reasons),
        rules: texts(&ruling.rules),
        grant: text(ruling.grant),
    };
    rulings.map(part).collect()
}

/// `seats` says of each whether it is filled.
pub fn route(need: &Need, seats: &[(&[Sitter], bool)]) -> proto::Route {
    let seat = |(seat, _): &(&[Sitter], bool)| texts(*seat).join(" or ");
    proto::Route {
        name: need.name().to_owned(),
        seats: seats.iter().map(seat).collect(),
        empty_seats: seats.iter().filter(|(_, filled)| !filled).map(seat).collect(),
        note_required: need.route().is_some_and(|route| route.note_required),
    }
}

/// What every reader is shown of a card.
pub fn card(view: &View) -> proto::Card {
    let View { card, draft, .. } = *view;
    let (context, first, voters) = (&draft.context, draft.current().first(), card.voters());
    let mut calls: Vec<proto::CardCall> =
        draft.current().iter().enumerate().map(|(step, shown)| call(shown, &card.marks, step)).collect();
    if let (Some(_), [edited], [original]) = (&draft.edited, &mut calls[..], &draft.calls[..]) {
        edited.original_args_json = original.args_json.clone();
    }
    let note = |person, text: &str, at| proto::Note { person, text: text.to_owned(), time: Some(time(at)) };
    let notes =
        draft.notes.iter().map(|written| note(text(written.person.as_ref()), &written.text, written.at));
    let cause = card
        .cause
        .as_ref()
        .map(|cause| proto::Note { text: format!("Cancelled, because {cause}."), ..Default::default() });
    proto::Card {
        id: card.id.to_string(),
        version: card.version,
        state: state(card.state),
        title: draft.title(),
        action: card.action.to_string(),
        agent: text(card.agent.as_ref()),
        requester: card.requester.to_string(),
        reasons: texts(&card.reasons),
        explanations: view.explanations(),
        calls,
        differences: draft.change.as_ref().map(|change| differences(&change.differences)).unwrap_or_default(),
        erased: draft.erased,
        task: text(card.task_name.as_ref()),
        origin: text(first.map(|call| call.origin)),
        routine: text(context.routine.as_ref()),
        cwd: text(context.cwd.as_ref()),
        project: text(context.project.as_ref()),
        channel: text(context.channel.as_ref()),
        batch: text(card.batch.as_ref()),
        why: text(context.why.as_ref()),
        metadata: context.metadata.clone().into_iter().collect(),
        priority: card.priority,
        tainted: first.is_some_and(|call| call.tainted),
        create_time: Some(time(card.created_at)),
        expire_time: card.state.is_open().then(|| time(card.deadline)),
        reminders: card.reminders,
        routes: card.routing.needs.iter().map(|need| route(need, &view.panel.seats(need, &voters))).collect(),
        votes: card
            .votes
            .iter()
            .map(|vote| proto::Vote { person: vote.person.to_string(), time: Some(time(vote.at)) })
            .collect(),
        approvers: texts(view.approvers()),
        ended_by: text(card.ended_by.as_ref()),
        notes: notes.chain(cause).collect(),
        ..proto::Card::default()
    }
}

fn call(call: &Shown, marks: &Marks, step: usize) -> proto::CardCall {
    let facts = &call.facts;
    proto::CardCall {
        action: facts.action.to_string(),
        title: call.title.clone(),
        effect: facts.effect.to_string(),
        args_json: call.args_json.clone(),
        original_args_json: String::new(),
        to: texts(facts.recipients()),
        paths: texts(facts.paths()),
        amount: text(facts.money()),
        count: facts.count,
        parts: parts(facts, call.asked_parts()),
        claimed: marks.is_claimed(step),
        outcome: outcome(marks.outcome(step)),
        result: text(call.result.as_ref()),
    }
}

/// Adds what is open to `reader`.
pub fn for_reader(card: proto::Card, view: &View, reader: &str) -> proto::Card {
    let decisions = [
        (Decision::Approve, proto::Decision::Approve),
        (Decision::Deny, proto::Decision::Deny),
        (Decision::Revise, proto::Decision::Revise),
        (Decision::Cancel, proto::Decision::Cancel),
    ];
    let offer = |(reach, description): (sayso_core::grant::Reach, _)| proto::Offer {
        scope: scope(reach.scope),
        similar: reach.similar,
        description,
    };
    proto::Card {
        decisions: decisions
            .into_iter()
            .filter(|(decision, _)| view.takes(reader, *decision))
            .map(|(_, open)| open.into())
            .collect(),
        offers: if card.shortened {
            Vec::new()
        } else {
            view.offers(reader).into_iter().map(offer).collect()
        },
        editable: view.is_editable() && view.takes(reader, Decision::Approve),
        reopenable: view.is_reopenable_by(reader),
        ..card
    }
}

/// The card as lists and streams carry it: if it is large, without its bulk, and saying so.
pub fn listed(view: &View) -> proto::Card {
    const ITEMS_MAX: usize = 10;
    let mut card = card(view);
    if card.encoded_len() <= CARD_BYTES_MAX {
        return card;
    }
    let cut = |text: &mut String| text.truncate(text.floor_char_boundary(500));
    let cut_all = |texts: &mut Vec<String>| {
        texts.truncate(ITEMS_MAX);
        texts.iter_mut().for_each(cut);
    };
    card.calls.truncate(ITEMS_MAX);
    for call in &mut card.calls {
        (call.args_json, call.original_args_json, call.result, call.parts) = Default::default();
        [&mut call.to, &mut call.paths].into_iter().for_each(cut_all);
    }
    (card.differences, card.metadata, card.notes) = Default::default();
    [&mut card.explanations, &mut card.approvers].into_iter().for_each(cut_all);
    cut(&mut card.why);
    proto::Card { shortened: true, ..card }
}

pub fn answered(card: &Card, approvers: &[sayso_core::Name]) -> proto::AnswerResult {
    proto::AnswerResult {
        card: card.id.to_string(),
        state: state(card.state),
        version: card.version,
        approvers: texts(approvers),
        failure: None,
    }
}
