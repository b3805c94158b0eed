//! A tenant's policy, checked and compiled: what the ladder and the routing read.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json_path::JsonPath;
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::Name;
use crate::condition::Condition;
use crate::money::{Currency, Limit};
use crate::path::PathPattern;
use crate::recipient::RecipientSet;
use crate::shell::CommandPattern;
use crate::time::Time;

/// Declares an enum whose variants users read and write as `snake_case` words.
macro_rules! words {
    ($(#[$outer:meta])* $name:ident { $($(#[$inner:meta])* $variant:ident),* $(,)? }) => {
        $(#[$outer])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, IntoStaticStr, VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($(#[$inner])* $variant),* }
    };
}

words! {
    /// From least to most authority.
    Role { Viewer, Member, Admin, Owner }
}
words! {
    /// From tightest to loosest.
    Level { Plan, Strict, Ask, Auto, Full, Unlimited }
}
words! { Effect { Read, Write, Delete, Message, Publish, Pay, Identity, Secret, Handoff, Execute } }
words! {
    /// From loosest to strictest.
    Verdict { Allow, Ask, Deny }
}
words! { Origin { Direct, Phone, Routine, Webhook, Other } }
words! { ToolSetting { Auto, Ask, AlwaysAsk, Off } }
words! { Gate { Always, FirstUse } }
words! { Matter { Spend, Bulk, Guarded, Identity } }
words! { Period { Day, Week, Month } }

#[derive(Debug)]
pub struct Policy {
    /// What was compiled, in its normal form. Changes are merge patches on it.
    pub document: serde_json::Value,
    pub timezone: TimeZone,
    pub expires: Duration,
    /// After this long, arguments and notes are erased from the log.
    pub retention: Option<Duration>,
    pub thresholds: Thresholds,
    pub people: BTreeMap<Name, Person>,
    pub agents: BTreeMap<Name, Agent>,
    pub tools: Tools,
    /// Every declared action by its full name, the built-in ones included.
    pub actions: HashMap<Name, Action>,
    /// The list `known`, and the addresses of the tenant's people.
    pub known: RecipientSet,
    pub guarded: RecipientSet,
    pub secrets: Vec<PathPattern>,
    /// These four are in the order of their names.
    pub rules: Vec<Rule>,
    pub routes: Vec<Route>,
    pub delegations: Vec<Delegation>,
    pub budgets: Vec<Budget>,
    pub routines: BTreeMap<Name, Routine>,
    pub sign_in: Option<super::SignIn>,
}

#[derive(Debug)]
pub struct Thresholds {
    pub spend: Limit,
    pub owner_spend: Limit,
    pub bulk: u64,
}

#[derive(Debug)]
pub struct Person {
    pub role: Role,
    pub groups: Vec<Name>,
    pub disabled: bool,
    /// Each with its kind of channel.
    pub addresses: Vec<(&'static str, Name)>,
    /// The kinds of channel that they prefer.
    pub notify: Vec<Name>,
}

#[derive(Debug)]
pub struct Agent {
    pub keeper: Name,
    pub level: Level,
    /// Each is absolute or starts from home.
    pub folders: Vec<String>,
    pub tools: Tools,
    pub shared: bool,
    pub frozen: bool,
    pub trust_phone: bool,
    pub ask_before_handoff: bool,
    /// The first instant at which it no longer holds, like every `until`.
    pub observe_until: Option<Time>,
}

/// Tool settings by action, by connector, or for `*`.
pub type Tools = HashMap<Name, ToolSetting>;

#[derive(Debug)]
pub struct Action {
    pub effect: Effect,
    pub internal: bool,
    pub to: Vec<JsonPath>,
    pub path: Vec<JsonPath>,
    pub amount: Option<JsonPath>,
    pub currency: Option<CurrencySource>,
    pub minor_units: bool,
    pub count: Option<JsonPath>,
    pub bulk: Option<u64>,
    pub gate: Option<Gate>,
    pub taints: bool,
    pub redact: Vec<JsonPath>,
    pub title: Option<String>,
    pub definition: Option<Name>,
}

#[derive(Debug)]
pub enum CurrencySource {
    Fixed(Currency),
    At(JsonPath),
}

/// Chooses parts. A key that is `None` was not given; one that is an empty list matches nothing.
#[derive(Debug, Default)]
pub struct Selector {
    /// Actions, connectors or `*`.
    pub action: Option<Vec<Name>>,
    pub agent: Option<Vec<Name>>,
    pub origin: Option<Vec<Origin>>,
    pub project: Option<Vec<Name>>,
    pub channel: Option<Vec<Name>>,
    pub effect: Option<Vec<Effect>>,
    pub tainted: Option<bool>,
    pub requester: Option<Vec<Who>>,
    /// One set for the addresses written here, and a shared one for each list named.
    pub to: Option<Vec<Arc<RecipientSet>>>,
    pub path: Option<Vec<PathPattern>>,
    pub command: Option<Vec<CommandPattern>>,
    pub over: Option<Limit>,
    pub up_to: Option<Limit>,
    pub when: Option<Condition>,
    pub until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Who {
    Person(Name),
    Group(Name),
    Role(Role),
}

impl Who {
    pub fn includes(&self, name: &str, person: &Person) -> bool {
        match self {
            Who::Person(named) => named == name,
            Who::Group(group) => person.groups.contains(group),
            Who::Role(role) => person.role == *role,
        }
    }
}

#[derive(Debug)]
pub struct Rule {
    pub name: Name,
    pub then: Verdict,
    pub note: Option<String>,
    pub selector: Selector,
}

/// One way to fill a seat. It reads and prints as users write it: `admin`, `group:finance`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sitter {
    Owner,
    Admin,
    Member,
    Requester,
    Group(Name),
    Person(Name),
}

impl fmt::Display for Sitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Sitter::Owner => f.write_str("owner"),
            Sitter::Admin => f.write_str("admin"),
            Sitter::Member => f.write_str("member"),
            Sitter::Requester => f.write_str("requester"),
            Sitter::Group(group) => write!(f, "group:{group}"),
            Sitter::Person(person) => write!(f, "person:{person}"),
        }
    }
}

/// Anyone who is one of these fits the seat.
pub type Seat = Vec<Sitter>;

#[derive(Debug)]
pub struct Route {
    pub name: Name,
    pub selector: Selector,
    pub needs: Vec<Seat>,
    pub covers: Vec<Matter>,
    pub escalate: Option<Escalation>,
    pub expires: Option<Duration>,
    pub self_approval: bool,
    pub note_required: bool,
    /// `gate: always`.
    pub gated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Escalation {
    pub after: Duration,
    pub to: Seat,
}

#[derive(Debug)]
pub struct Delegation {
    pub name: Name,
    pub from: Name,
    /// A person or a group.
    pub delegate: Who,
    /// Includes `spend` if `up_to` is given.
    pub covers: Vec<Matter>,
    pub selector: Selector,
}

#[derive(Debug)]
pub struct Budget {
    pub name: Name,
    pub limit: Limit,
    pub per: Period,
    /// Ask or deny.
    pub beyond: Verdict,
    pub selector: Selector,
}

#[derive(Debug)]
pub struct Routine {
    pub agent: Name,
    pub level: Option<Level>,
    pub instructions: Option<String>,
    /// Actions, connectors or `*`.
    pub allow: Vec<Name>,
}
