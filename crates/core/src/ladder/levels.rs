//! The last rung: the table of levels.

use super::Ruling;
use crate::Reason;
use crate::case::Case;
use crate::facts::{Form, Part};
use crate::policy::{Effect, Level, Verdict};

pub fn level(case: &Case, part: &Part) -> Ruling {
    let (verdict, reason) = match lowest_level(case, part) {
        lowest if case.turn.level >= lowest => (Verdict::Allow, Reason::Level),
        _ if case.turn.level == Level::Plan && part.is_read() => (Verdict::Allow, Reason::Level),
        Level::Unlimited => (Verdict::Ask, Reason::StopLine),
        _ => (Verdict::Ask, Reason::Level),
    };
    Ruling::new(verdict, 6, vec![reason])
}

/// The part's row in the table of levels, as the lowest level from `ask` up that allows it.
fn lowest_level(case: &Case, part: &Part) -> Level {
    let Case { turn, facts, .. } = case;
    let outside = || part.path.as_ref().is_some_and(|path| !turn.is_in_folders(path));
    let is_command = part.form == Form::Command;
    match part.effect {
        _ if facts.money().is_some_and(|money| money.currency.is_iso()) => Level::Unlimited,
        Effect::Write | Effect::Delete if outside() => Level::Unlimited,
        Effect::Read | Effect::Write if is_command => Level::Auto,
        Effect::Read | Effect::Handoff => Level::Ask,
        Effect::Write if facts.internal => Level::Ask,
        Effect::Write => Level::Auto,
        Effect::Message if part.recipient.as_ref().is_some_and(|to| turn.knows(to)) => Level::Auto,
        Effect::Delete if facts.internal => Level::Full,
        Effect::Execute => Level::Full,
        Effect::Message
        | Effect::Delete
        | Effect::Publish
        | Effect::Pay
        | Effect::Identity
        | Effect::Secret => Level::Unlimited,
    }
}
