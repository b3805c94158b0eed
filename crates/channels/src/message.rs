//! What services send. All of it is plain text, in which invisible characters have become escapes.
//! A service escapes it for its own markup.

use std::fmt;
use std::str::FromStr;

use sayso_client::proto::{Decision, Scope};

/// The one rendering of a card, for one recipient.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rendered {
    pub card: String,
    pub version: u32,
    /// It waits for votes.
    pub is_pending: bool,
    /// One line.
    pub title: String,
    /// One line, such as `Waiting for olivia, until …` or `Denied by adam`.
    pub status: String,
    /// Labels and values, each on one line: the agent, every recipient, the reasons and so on.
    pub facts: Vec<(String, String)>,
    /// The arguments, steps or differences, on several lines. Show it in a fixed-width font. It may be empty.
    pub body: String,
    /// Something was cut. [`Rendered::status`] says so, and no button approves.
    pub is_shortened: bool,
    /// At most nine. A card that no longer waits has none.
    pub buttons: Vec<Button>,
    /// The recipient may approve it with other arguments.
    pub is_editable: bool,
    /// An approval without a note is refused.
    pub needs_note: bool,
    /// The card in the console. Opening it changes nothing.
    pub link: String,
    /// The reference of the recipient's earlier copy, when the card is posted anew.
    pub under: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Button {
    pub choice: Choice,
    /// At most 40 characters.
    pub label: String,
    /// Exactly what a wider approval would grant. It is among the facts too.
    pub grants: Option<String>,
}

impl Rendered {
    /// The longest form of the card that `fits` accepts, or else its shortest.
    pub fn fitted(&self, fits: impl Fn(&Rendered) -> bool) -> Rendered {
        if fits(self) {
            return self.clone();
        }
        let lengths = std::iter::successors(Some(4096), |chars| (*chars > 64).then_some(chars * 3 / 4));
        lengths.map(|chars| self.cut(chars)).find(fits).unwrap_or_else(|| self.cut(0))
    }

    /// With about `chars` of the body, and a quarter of that for each fact. It can no longer be approved.
    pub(crate) fn cut(&self, chars: usize) -> Rendered {
        let fact = |(label, value): &(String, String)| (clip(label, 40), clip(value, chars / 4));
        let mut cut = Rendered {
            title: clip(&self.title, 140),
            status: clip(&self.status, 300),
            facts: self.facts.iter().take(chars / 64).map(fact).collect(),
            body: if chars == 0 { String::new() } else { clip(&self.body, chars) },
            ..self.clone()
        };
        cut.mark_shortened();
        cut
    }

    pub(crate) fn mark_shortened(&mut self) {
        if !std::mem::replace(&mut self.is_shortened, true) {
            let advice = if self.is_pending { "; read it whole in the console to approve it" } else { "" };
            self.status = format!("This card is shortened{advice}. {}", self.status);
        }
        self.is_editable = false;
        self.buttons.retain(|button| !matches!(button.choice, Choice::Approve { .. }));
    }

    /// Whether a button gives this choice.
    pub fn offers(&self, choice: Choice) -> bool {
        self.buttons.iter().any(|button| button.choice == choice)
    }
}

/// At most `chars` characters, the last of which is `…` if any were cut.
pub fn clip(text: &str, chars: usize) -> String {
    match text.chars().nth(chars) {
        None => text.to_owned(),
        Some(_) => text.chars().take(chars.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// A short message with no buttons.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notice {
    /// One line, of at most 600 characters.
    pub text: String,
    pub link: String,
    /// The reference of the recipient's copy of the card, to reply under.
    pub under: Option<String>,
    /// In a room, the addresses of the people whom it is for.
    pub mentions: Vec<String>,
    /// The card's, or empty.
    pub title: String,
    /// It asks again for an answer, as a reminder does.
    pub awaits_answer: bool,
}

/// One message in place of many. It has no buttons, since nobody can read the calls in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Digest {
    /// Such as `40 cards wait for you`.
    pub title: String,
    /// At most 11, of at most 200 characters each.
    pub lines: Vec<String>,
    /// The inbox in the console.
    pub link: String,
}

/// An answer. As text it is at most 16 ASCII characters, such as `once`, `always+similar` or `deny`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Approve { scope: Scope, similar: bool },
    Revise,
    Deny,
}

impl Choice {
    pub const ONCE: Choice = Choice::Approve { scope: Scope::Once, similar: false };

    pub(crate) fn decision(self) -> Decision {
        match self {
            Choice::Approve { .. } => Decision::Approve,
            Choice::Revise => Decision::Revise,
            Choice::Deny => Decision::Deny,
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Choice::Approve { scope, similar } => {
                write!(f, "{}{}", scope.word(), if *similar { "+similar" } else { "" })
            }
            other => f.write_str(other.decision().word()),
        }
    }
}

impl FromStr for Choice {
    type Err = ();

    fn from_str(text: &str) -> Result<Choice, ()> {
        let scopes = [Scope::Once, Scope::Task, Scope::Routine, Scope::Always].into_iter();
        let approvals =
            scopes.flat_map(|scope| [false, true].map(|similar| Choice::Approve { scope, similar }));
        approvals.chain([Choice::Revise, Choice::Deny]).find(|choice| choice.to_string() == text).ok_or(())
    }
}
