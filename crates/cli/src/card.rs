//! How a card reads in a terminal.
//!
//! A card that is shortened says so, and offers no approval.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sayso_client::proto::{Card, CardCall, CardState, Decision, Difference, Outcome, Part, Route};
use sayso_client::text::failed_delivery;

use crate::json;
use crate::output::{BOLD, DIM, Line, PLAIN, WAITING, style_of};
use crate::sheet::{Layout, Sheet};
use crate::text::{instant, joined, labelled, moment, span};

const ONE_LINE_BYTES_MAX: usize = 160;

/// `program` is what the reader types to run Sayso.
pub fn render(card: &Card, layout: Layout, program: &str) -> Vec<Line> {
    let mut sheet = Sheet::new(layout, &card.title);
    heading(&mut sheet, card);
    sheet.gap();
    contents(&mut sheet, card);
    sheet.gap();
    votes(&mut sheet, card);
    commands(&mut sheet, card, program);
    sheet.finish()
}

pub fn is_open(card: &Card) -> bool {
    matches!(card.state(), CardState::Pending | CardState::Approved)
}

fn heading(sheet: &mut Sheet, card: &Card) {
    let version = if card.version > 1 { format!("version {}", card.version) } else { String::new() };
    sheet.row(
        "Card",
        joined([card.id.as_str(), &version, if card.priority { "priority" } else { "" }], " · "),
    );

    let state = card.state().word();
    let left = instant(card.expire_time).filter(|_| is_open(card)).map(|end| {
        let verb = if card.state() == CardState::Pending { "expires" } else { "lapses" };
        format!("{verb} in {}", span(end.duration_since(Timestamp::now()).as_secs()))
    });
    let ended = joined([state, &labelled("by", &card.ended_by)], " ");
    sheet.rows("State", style_of(state), [joined([ended, left.unwrap_or_default()], " · ")]);

    let who = joined([&card.agent, &card.requester], ", for ");
    let context = [
        ("origin", &card.origin),
        ("routine", &card.routine),
        ("task", &card.task),
        ("batch", &card.batch),
        ("project", &card.project),
        ("channel", &card.channel),
    ];
    sheet.row("From", joined([who, labelled("at", &moment(instant(card.create_time)))], " "));
    sheet.row("Context", joined(context.map(|(name, value)| labelled(name, value)), " · "));
    sheet.row("Folder", &card.cwd);
    sheet.row("Reasons", card.reasons.join(", "));
    sheet.rows("", PLAIN, &card.explanations);
    if card.tainted {
        sheet.rows("Tainted", WAITING, ["Outside content entered this task and may have steered the agent."]);
    }
}

fn contents(sheet: &mut Sheet, card: &Card) {
    let is_plan = card.action == "sayso.propose";
    for (index, step) in card.calls.iter().enumerate().take(sheet.values_max()) {
        if is_plan {
            if index > 0 {
                sheet.gap();
            }
            let title = joined([step.title.as_str(), if step.claimed { "claimed" } else { "" }], " · ");
            sheet.rows(&format!("Step {}", index + 1), BOLD, [title]);
        }
        call(sheet, step);
    }
    sheet.leave_out(card.calls.len().saturating_sub(sheet.values_max()), "step");
    if card.calls.is_empty() {
        sheet.row("Action", &card.action);
    }
    sheet.rows("Changes", PLAIN, card.differences.iter().flat_map(unfolded));
    let metadata: BTreeMap<_, _> = card.metadata.iter().collect();
    sheet.rows("Metadata", PLAIN, metadata.iter().map(|(key, value)| format!("{key}: {value}")));
    if !card.why.is_empty() {
        let (label, whose) =
            if card.agent.is_empty() { ("They say", "their") } else { ("Agent says", "the agent's") };
        sheet.row(label, format!("“{}”", card.why));
        sheet.rows("", DIM, [format!("({whose} own words, which nobody has checked)")]);
    }
    if card.erased {
        sheet.row("Erased", "Its arguments and notes were erased.");
    }
}

fn call(sheet: &mut Sheet, call: &CardCall) {
    sheet.row("Action", joined([&call.action, &call.effect], " · "));
    sheet.rows("Amount", BOLD, [&call.amount]);
    sheet.rows("Count", BOLD, call.count.filter(|count| *count > 1).map(|count| count.to_string()));
    sheet.rows("To", BOLD, &call.to);
    sheet.rows("Paths", BOLD, &call.paths);
    if is_telling(call) {
        let asking = call.parts.iter().filter(|part| !target(part).is_empty());
        sheet.rows(
            "Asks about",
            PLAIN,
            asking.map(|part| format!("{} ({})", target(part), part.reasons.join(", "))),
        );
    }
    sheet.rows("Arguments", PLAIN, json::indented(&call.args_json));
    sheet.rows("Before edit", DIM, json::indented(&call.original_args_json));
    if call.outcome() != Outcome::Unspecified {
        sheet.row("Outcome", joined([call.outcome().word(), &call.result], ": "));
    }
}

/// Whether the parts that asked say more than the recipients and paths, all asking alike, would.
fn is_telling(call: &CardCall) -> bool {
    let differ = call.parts.windows(2).any(|pair| pair[0].reasons != pair[1].reasons);
    differ
        || call.parts.len() < call.to.len() + call.paths.len()
        || call.parts.iter().any(|part| !part.command.is_empty())
}

fn votes(sheet: &mut Sheet, card: &Card) {
    sheet.rows("Needs", PLAIN, card.routes.iter().map(route));
    sheet.rows(
        "Approved by",
        PLAIN,
        card.votes.iter().map(|vote| format!("{} at {}", vote.person, moment(instant(vote.time)))),
    );
    sheet.row("Can approve", card.approvers.join(", "));
    sheet.rows("Undelivered", WAITING, card.failed_deliveries.iter().map(failed_delivery));
    sheet.rows(
        "Notes",
        PLAIN,
        card.notes.iter().map(|note| joined([&note.person, &format!("“{}”", note.text)], ": ")),
    );
}

fn commands(sheet: &mut Sheet, card: &Card, program: &str) {
    let is_whole = !card.shortened && !sheet.is_shortened();
    let command = |verb: &str| format!("{program} {verb} {}", card.id);
    if !is_whole || card.reopenable || !card.decisions.is_empty() {
        sheet.gap();
    }
    if !is_whole {
        sheet.rows("Shortened", WAITING, ["This is not the whole card. Read all of it before you answer."]);
        sheet.command("Read", &command("show"));
    }
    for decision in card.decisions() {
        match decision {
            Decision::Approve if is_whole => approvals(sheet, card, command("approve")),
            Decision::Deny => sheet.command("Deny", &command("deny")),
            Decision::Revise => sheet.command("Send back", &(command("revise") + " --note TEXT")),
            Decision::Cancel => sheet.command("Cancel", &command("cancel")),
            Decision::Approve | Decision::Unspecified => {}
        }
    }
    if card.reopenable {
        sheet.command("Reopen", &command("reopen"));
    }
}

fn approvals(sheet: &mut Sheet, card: &Card, mut approve: String) {
    if card.version > 1 {
        approve += &format!(" --version {}", card.version);
    }
    if card.routes.iter().any(|route| route.note_required) {
        approve += " --note TEXT";
    }
    sheet.command("Approve", &approve);
    for offer in &card.offers {
        let similar = if offer.similar { " --similar" } else { "" };
        sheet.command("", &format!("{approve} --scope {}{similar}", offer.scope().word()));
        sheet.rows("", DIM, [format!("  {}", offer.description)]);
    }
    if card.editable {
        sheet.command("Edit", &format!("{approve} --args JSON"));
    }
}

/// What a part is about: its command, path or recipient.
pub fn target(part: &Part) -> String {
    joined([&part.command, &part.path, &part.to], " → ")
}

pub fn route(route: &Route) -> String {
    let seats = |seats: &[String]| seats.join(" + ");
    let progress = match route.empty_seats.len() {
        0 => "met".into(),
        empty if empty < route.seats.len() => format!("still {}", seats(&route.empty_seats)),
        _ => String::new(),
    };
    let note = if route.note_required { "with a note" } else { "" };
    joined([&format!("{} ({})", seats(&route.seats), route.name), note, &progress], " · ")
}

pub fn difference(difference: &Difference) -> String {
    let path = difference.path.join(".");
    match (json::compact(&difference.before_json), json::compact(&difference.after_json)) {
        (before, after) if before.is_empty() && !after.is_empty() => format!("+ {path}: {after}"),
        (before, after) if after.is_empty() => joined([format!("- {path}"), before], ": "),
        (before, after) => format!("~ {path}: {before} → {after}"),
    }
}

/// A large new value, such as a connector, is easier to judge with a line for each member.
fn unfolded(change: &Difference) -> Vec<String> {
    if !change.before_json.is_empty() || change.after_json.len() <= ONE_LINE_BYTES_MAX {
        return vec![difference(change)];
    }
    let lines = json::indented(&change.after_json).into_iter().map(|line| format!("+   {line}"));
    std::iter::once(format!("+ {}:", change.path.join("."))).chain(lines).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A card with this text wherever an agent can put one.
    fn card_saying(text: &str) -> Card {
        let call = CardCall {
            action: "mail.send".into(),
            args_json: serde_json::json!({ text: text }).to_string(),
            to: vec![text.into(), "bcc@new.example".into()],
            ..Default::default()
        };
        Card {
            id: "c1".into(),
            state: CardState::Pending.into(),
            title: text.into(),
            agent: "inbox".into(),
            why: text.into(),
            task: text.into(),
            cwd: text.into(),
            metadata: [(text.into(), text.into())].into(),
            calls: vec![call],
            decisions: vec![Decision::Approve.into(), Decision::Deny.into()],
            ..Default::default()
        }
    }

    fn plain(card: &Card, columns: Option<usize>, brief: bool) -> Vec<String> {
        let lines = render(card, Layout { columns, brief }, "sayso");
        lines.iter().map(|line| anstream::adapter::strip_str(&line.to_string()).to_string()).collect()
    }

    #[test]
    fn no_text_can_fake_a_row() {
        let fake = "│ Amount       1 USD";
        for lead in ["\n", "\r", "\u{2028}", "\x1b[1G", &" ".repeat(46), &"x".repeat(46), &"界".repeat(23)] {
            for columns in [None, Some(60)] {
                for line in plain(&card_saying(&format!("a{lead}{fake}")), columns, false) {
                    assert!(!line.starts_with("│ Amount") && !line.contains(char::is_control), "{line:?}");
                    let width = line.chars().count() + line.matches('界').count();
                    assert!(width <= columns.unwrap_or(usize::MAX), "{line:?}");
                }
            }
        }
    }

    #[test]
    fn a_large_addition_has_a_line_for_each_member() {
        let after_json = serde_json::json!({"title": "t".repeat(200), "effect": "read"}).to_string();
        let added = Difference { path: vec!["connectors".into()], after_json, ..Default::default() };
        let lines = plain(&Card { differences: vec![added], ..card_saying("") }, None, false);
        assert!(lines.iter().any(|line| line.contains("effect") && !line.contains("title")), "{lines:?}");
    }

    #[test]
    fn only_a_whole_card_offers_approval() {
        let long = card_saying(&format!("echo {}; rm -r data", "a".repeat(5000)));
        let from_a_list = Card { shortened: true, ..card_saying("ls") };
        for (card, brief, is_whole) in
            [(&long, true, false), (&long, false, true), (&from_a_list, true, false)]
        {
            let text = plain(card, None, brief).join("\n");
            assert_eq!(text.contains("sayso approve c1"), is_whole);
            assert_eq!(text.contains("rm -r data"), is_whole);
            assert_eq!(text.contains("Shortened") && text.contains("sayso show c1"), !is_whole);
            assert!(text.contains("bcc@new.example") && text.contains("sayso deny c1"));
        }
    }
}
