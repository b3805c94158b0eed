//! The answer to a check, with a message for the model: what happened, and what to do or not to do next.

use std::fmt::Write;

use crate::call::Outcome;
use crate::card::{Card, CardId};
use crate::draft::Draft;
use crate::policy::Verdict;
use crate::{Name, Reason};

#[derive(Clone, Debug)]
pub struct Reply {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    pub id: Name,
    pub card: Option<CardId>,
    /// The arguments to run instead, if an approver edited them.
    pub args_json: Option<String>,
    /// With `already_claimed`: what was reported of the earlier run.
    pub outcome: Option<Outcome>,
    pub result: Option<Name>,
    /// What the rules and the people who decided had to say.
    pub notes: Vec<String>,
    pub policy_version: u64,
    /// It asked, and its card has changed while the caller waited.
    pub is_overtaken: bool,
}

impl Reply {
    pub(super) fn new(verdict: Verdict, reasons: Vec<Reason>) -> Reply {
        Reply {
            verdict,
            reasons,
            id: Name::default(),
            card: None,
            args_json: None,
            outcome: None,
            result: None,
            notes: Vec::new(),
            policy_version: 0,
            is_overtaken: false,
        }
    }

    pub(super) fn waiting(card: &Card) -> Reply {
        let notes = card.remarks.clone();
        Reply { card: Some(card.id), notes, ..Reply::new(Verdict::Ask, card.reasons.clone()) }
    }

    /// It keeps the reasons for which it would have asked.
    pub(super) fn cannot_wait(mut reasons: Vec<Reason>) -> Reply {
        reasons.insert(0, Reason::CannotWait);
        Reply::new(Verdict::Deny, reasons)
    }

    /// For a call whose card ended unclaimed.
    pub(super) fn ended(card: &Card, draft: &Draft, reason: Reason) -> Reply {
        let notes = ending_notes(card, draft);
        Reply { card: Some(card.id), notes, ..Reply::new(Verdict::Deny, vec![reason]) }
    }

    pub fn message(&self) -> String {
        if let Some(card) = self.card.filter(|_| self.is_overtaken) {
            return format!("Its card {card} has just changed. Check this same call again for the answer.");
        }
        let has = |reason| self.reasons.contains(&reason);
        let mut text = String::with_capacity(192);
        text += match self.verdict {
            Verdict::Allow if self.args_json.is_some() => {
                "Approved with edits. Run the edited arguments, once."
            }
            Verdict::Allow if has(Reason::Approved) => "Approved.",
            Verdict::Allow => "Allowed.",
            Verdict::Ask => "Not run yet: it needs an approval, because ",
            Verdict::Deny => "Not run, because ",
        };
        if self.verdict != Verdict::Allow {
            for (position, reason) in self.reasons.iter().enumerate() {
                text.extend([if position == 0 { "" } else { "; and " }, reason.meaning()]);
            }
            text += ". ";
            text += self.advice();
        }
        if let Some(card) = self.card.filter(|_| self.verdict != Verdict::Allow) {
            _ = write!(text, " Its card is {card}.");
        }
        self.notes.iter().for_each(|note| text.extend([" ", note]));
        text
    }

    fn advice(&self) -> &'static str {
        match (self.verdict, self.reasons.first(), self.outcome) {
            (Verdict::Ask, ..) => {
                "Try this same call again once it is answered. Do not change it or look for another way."
            }
            (_, Some(Reason::AlreadyClaimed), Some(Outcome::Succeeded)) => {
                "It succeeded. Do not run it again."
            }
            (_, Some(Reason::AlreadyClaimed), _) => {
                "It may have taken effect. Check before you do anything to repeat it."
            }
            (_, Some(Reason::Revise), _) => "Follow their note, and send a new call if it still applies.",
            (_, Some(Reason::Cancelled | Reason::Expired), _) => {
                "Nobody approved it. Ask the person you work for before you send it again."
            }
            (_, Some(Reason::CannotWait), _) => "Leave it undone, and say so in your report.",
            (_, Some(Reason::PlanMode), _) => "Propose a plan; only reads run until it is approved.",
            _ => "Do not retry it or reach the same result another way. Tell the person you work for.",
        }
    }
}

/// Who or what ended a card, and what they wrote.
pub(super) fn ending_notes(card: &Card, draft: &Draft) -> Vec<String> {
    let by = card.ended_by.as_deref().unwrap_or("The agent");
    let note = draft.last_note(card).map(|note| format!("{by} wrote: {}", note.text));
    let cause = card.cause.as_ref().map(|cause| format!("It was cancelled because {cause}."));
    note.or(cause)
        .or_else(|| card.ended_by.as_ref().map(|by| format!("That was {by}'s decision.")))
        .into_iter()
        .collect()
}
