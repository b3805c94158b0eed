//! What the log says. An [`Event`] is a leaf of the audit tree; its [`Detail`] is stored beside it and can be erased.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::call::{Context, Given, Outcome, connector, is_default, names_action};
use crate::card::{CardId, State};
use crate::digest::HashKey;
use crate::grant::Scope;
use crate::mask::mask_args;
use crate::money::Money;
use crate::policy::{Difference, Origin, Verdict};
use crate::recipient::Recipient;
use crate::time::Time;
use crate::{Name, Reason, Rejection, json};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    #[default]
    CallChecked,
    CallReported,
    TaskEnded,
    CardOpened,
    CardVoted,
    CardEdited,
    CardApproved,
    /// Its votes no longer sufficed at the claim, so it is pending again.
    CardRecounted,
    CardClaimed,
    CardDenied,
    CardRevised,
    CardCancelled,
    CardExpired,
    CardReopened,
    CardReminded,
    CardEscalated,
    /// Its change of the policy was made.
    CardApplied,
    AnswerRefused,
    AccessRefused,
    GrantGiven,
    GrantEnded,
    PolicyApplied,
    SuggestionDismissed,
    KeyCreated,
    KeyRevoked,
    ChannelConnected,
    ChannelDisconnected,
    PairingOffered,
    ChannelPaired,
    ChannelUnpaired,
    Erased,
    /// The store came from a backup, so events after the one before this may have been lost.
    Restored,
}

/// It holds no argument and no note.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    pub seq: u64,
    #[serde(serialize_with = "write_time", deserialize_with = "read_time")]
    pub at: Time,
    pub kind: Kind,
    /// The person who acted, the key that was used, and whether that was the platform's.
    #[serde(skip_serializing_if = "is_default")]
    pub person: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub platform: bool,
    /// The channel through which they acted, or that was changed.
    #[serde(skip_serializing_if = "is_default")]
    pub channel: Option<Name>,
    /// The agent whose call it is about, and for whom that acts.
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub requester: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub action: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub attempt: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub task: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
    #[serde(skip_serializing_if = "is_default")]
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "is_default")]
    pub reasons: Vec<Reason>,
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "is_default")]
    pub card: Option<CardId>,
    /// The card's state and version afterwards, if the event changed the card.
    #[serde(skip_serializing_if = "is_default")]
    pub state: Option<State>,
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<u32>,
    /// The people whose votes an approval or a claim rests on.
    #[serde(skip_serializing_if = "is_default")]
    pub votes: Vec<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub scope: Option<Scope>,
    /// The grant's commands widen.
    #[serde(skip_serializing_if = "is_default")]
    pub similar: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub rules: Vec<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub grants: Vec<CardId>,
    #[serde(skip_serializing_if = "is_default")]
    pub routes: Vec<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub delegations: Vec<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub refusal: Option<Rejection>,
    /// What it was done to: the RPC or answer that was refused, the key, the suggestion, or whose words were erased.
    #[serde(skip_serializing_if = "is_default")]
    pub subject: Option<Name>,
    /// Whose key it is, as `person:NAME`, `agent:NAME` or `platform`.
    #[serde(skip_serializing_if = "is_default")]
    pub holder: Option<Name>,
    /// Why Sayso did it by itself.
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Option<Name>,
    /// The last event that an erasure reaches.
    #[serde(skip_serializing_if = "is_default")]
    pub through: Option<u64>,
    /// The version of the policy in force.
    pub policy: u64,
}

fn write_time<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(time)
}

fn read_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    jiff::Timestamp::deserialize(deserializer).map(Time::from)
}

/// Arguments and notes, masked.
#[derive(Debug, Default, PartialEq, Serialize)]
pub(crate) struct Detail<'a> {
    #[serde(skip_serializing_if = "is_default")]
    pub action: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    pub args: Option<&'a Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub facts: Option<std::borrow::Cow<'a, Given>>,
    #[serde(skip_serializing_if = "is_default")]
    pub to: Vec<&'a Recipient>,
    #[serde(skip_serializing_if = "is_default")]
    pub amount: Option<&'a Money>,
    #[serde(skip_serializing_if = "is_default")]
    pub steps: Vec<Detail<'a>>,
    /// What the event does not already say of it.
    #[serde(skip_serializing_if = "is_default")]
    pub context: Context,
    #[serde(skip_serializing_if = "is_default")]
    pub differences: Vec<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub note: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    pub result: Option<&'a str>,
}

impl<'a> Detail<'a> {
    pub(crate) fn of_note(note: &'a Option<Name>) -> Self {
        Detail { note: note.as_deref(), ..Detail::default() }
    }

    pub fn of_change(differences: &[Difference]) -> Self {
        let value = |json: &Option<String>| {
            let member =
                json::parse_object(&format!(r#"{{"value":{}}}"#, json.as_deref()?), usize::MAX).ok()?;
            mask_args(&member, &[], &|_| false).unwrap_or(member).get_mut("value").map(Value::take)
        };
        let difference = |Difference { path, before, after }: &Difference| serde_json::json!({"path": path, "before": value(before), "after": value(after)});
        Detail { differences: differences.iter().map(difference).collect(), ..Detail::default() }
    }
}

/// What the log is indexed by. Stored, so its encoding never changes.
#[derive(Clone, Copy)]
pub enum Term<'a> {
    Kind(Kind),
    Agent(&'a str),
    /// Who acted, or for whom.
    Person(&'a str),
    /// An action or a connector.
    Action(&'a str),
    Verdict(Verdict),
    Task(&'a str),
    Card(CardId),
    /// Any event about a card.
    AnyCard,
    /// Any event that changed a card.
    CardChange,
}

impl Term<'_> {
    /// FNV-1a. Two terms can collide, so [`Filter::matches`] has the last word.
    pub fn hash(self) -> u64 {
        let card;
        let (tag, bytes) = match self {
            Term::Kind(kind) => (b'k', <&str>::from(kind).as_bytes()),
            Term::Agent(name) => (b'a', name.as_bytes()),
            Term::Person(name) => (b'p', name.as_bytes()),
            Term::Action(name) => (b'x', name.as_bytes()),
            Term::Verdict(verdict) => (b'v', <&str>::from(verdict).as_bytes()),
            Term::Task(name) => (b't', name.as_bytes()),
            Term::Card(id) => {
                card = id.0.to_be_bytes();
                (b'c', &card[..])
            }
            Term::AnyCard => (b'C', &[][..]),
            Term::CardChange => (b'S', &[][..]),
        };
        let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        std::iter::once(&tag).chain(bytes).fold(0xcbf2_9ce4_8422_2325, mix)
    }
}

/// Keyed, since the index outlives an erasure.
fn recipient_term(recipient: &Recipient, key: &HashKey) -> u64 {
    u128::from_be_bytes(key.hash("term").text(&recipient.folded()).finish().0) as u64
}

impl Event {
    pub(crate) fn terms(&self, detail: &Detail, key: &HashKey) -> Vec<u64> {
        let terms = [
            Some(Term::Kind(self.kind)),
            self.agent.as_deref().map(Term::Agent),
            self.person.as_deref().map(Term::Person),
            self.requester.as_deref().filter(|_| self.requester != self.person).map(Term::Person),
            self.action.as_deref().map(Term::Action),
            self.action.as_deref().map(|action| Term::Action(connector(action))),
            self.verdict.map(Term::Verdict),
            self.task.as_deref().map(Term::Task),
            self.card.map(Term::Card),
            self.card.map(|_| Term::AnyCard),
            self.state.map(|_| Term::CardChange),
        ];
        let recipients = detail.steps.iter().chain([detail]).flat_map(|detail| &detail.to);
        let mut hashes = Vec::with_capacity(terms.len());
        hashes.extend(terms.into_iter().flatten().map(Term::hash));
        hashes.extend(crate::reason::distinct(recipients.map(|to| recipient_term(to, key))));
        hashes
    }
}

/// Chooses events. All that are given must match.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub kind: Option<Kind>,
    pub agent: Option<Name>,
    pub person: Option<Name>,
    pub action: Option<Name>,
    pub verdict: Option<Verdict>,
    pub task: Option<Name>,
    pub card: Option<CardId>,
    pub to: Option<Recipient>,
}

impl Filter {
    /// The terms that every matching event has.
    pub fn terms(&self, key: &HashKey) -> Vec<u64> {
        let terms = [
            self.kind.map(Term::Kind),
            self.agent.as_deref().map(Term::Agent),
            self.person.as_deref().map(Term::Person),
            self.action.as_deref().filter(|action| *action != "*").map(Term::Action),
            self.verdict.map(Term::Verdict),
            self.task.as_deref().map(Term::Task),
            self.card.map(Term::Card),
        ];
        terms
            .into_iter()
            .flatten()
            .map(Term::hash)
            .chain(self.to.as_ref().map(|to| recipient_term(to, key)))
            .collect()
    }

    /// Checks an event that has those terms. One whose detail was erased no longer has a recipient.
    pub fn matches(&self, event: &Event, has_detail: bool) -> bool {
        fn is<T: PartialEq>(wanted: &Option<T>, found: &Option<T>) -> bool {
            wanted.is_none() || wanted == found
        }
        let action =
            |pattern: &Name| event.action.as_ref().is_some_and(|action| names_action(pattern, action));
        is(&self.kind, &Some(event.kind))
            && is(&self.agent, &event.agent)
            && (is(&self.person, &event.person) || is(&self.person, &event.requester))
            && self.action.as_ref().is_none_or(action)
            && is(&self.verdict, &event.verdict)
            && is(&self.task, &event.task)
            && is(&self.card, &event.card)
            && (self.to.is_none() || has_detail)
    }
}
