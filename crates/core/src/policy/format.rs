//! The policy file's keys and their types. The comments on them are the JSON Schema's descriptions.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Deref;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

use super::model::{Effect, Gate, Level, Matter, Origin, Period, Role, ToolSetting, Verdict};

/// For editors. Draft 7 is the one that they all read.
pub fn json_schema() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<File>().to_value()
}

/// Text, or a number that is read as it is spelled.
#[derive(Clone, Copy, Deserialize)]
pub struct Text<'a>(pub &'a str);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.0
    }
}

impl JsonSchema for Text<'_> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number"]})
    }
}

/// One value or a list.
#[derive(Clone, Deserialize)]
pub struct Many<T>(pub Vec<T>);

impl<T: JsonSchema> JsonSchema for Many<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Many{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({"anyOf": [one, {"type": "array", "items": one}]})
    }
}

pub type Texts<'a> = Option<Many<Text<'a>>>;
pub type Section<'a, T> = Option<BTreeMap<&'a str, T>>;

/// Declares maps whose keys are all known.
macro_rules! maps {
    ($($(#[$outer:meta])* $name:ident { $($fields:tt)* })*) => {$(
        #[derive(Deserialize, JsonSchema)]
        $(#[$outer])*
        #[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
        pub struct $name<'a> { $($fields)* }
    )*};
}

/// Declares maps that have the selectors' keys beside their own.
macro_rules! selecting {
    (selectors $selectors:tt $($(#[$outer:meta])* $name:ident $fields:tt)*) => {
        selecting!(@selector $selectors);
        $(selecting!(@entry $selectors $(#[$outer])* $name $fields);)*
    };
    (@selector { $($(#[$doc:meta])* $key:ident: $type:ty,)* }) => {
        pub struct Selector<'s, 'a> { $(pub $key: &'s $type,)* }
    };
    (@entry { $($(#[$doc:meta])* $key:ident: $type:ty,)* } $(#[$outer:meta])* $name:ident { $($own:tt)* }) => {
        maps! { $(#[$outer])* $name { $($own)* $($(#[$doc])* $key: $type,)* } }

        impl<'a> $name<'a> {
            pub fn selector(&self) -> Selector<'_, 'a> {
                Selector { $($key: &self.$key,)* }
            }
        }
    };
}

maps! {
    /// A tenant's whole policy.
    #[schemars(title = "Sayso policy")]
    File {
        /// An IANA time zone, for dates and budgets. UTC by default.
        pub timezone: Option<Text<'a>>,
        /// How long a card waits for an answer. 24h by default.
        pub expires: Option<Text<'a>>,
        /// After this long, arguments and notes are erased from the log. By default they are kept.
        pub retention: Option<Text<'a>>,
        pub thresholds: Option<Thresholds<'a>>,
        /// At least one must be an owner who is not disabled.
        pub people: BTreeMap<&'a str, Person<'a>>,
        pub agents: Section<'a, Agent<'a>>,
        /// Settings for every agent, by action, by connector, or for "*".
        pub tools: Section<'a, ToolSetting>,
        pub connectors: Section<'a, Connector<'a>>,
        /// Lists of recipients. `guarded` always asks, `known` is not new, and `secrets` holds path globs.
        pub lists: Section<'a, Texts<'a>>,
        pub rules: Section<'a, Rule<'a>>,
        pub routes: Section<'a, Route<'a>>,
        pub delegations: Section<'a, Delegation<'a>>,
        pub budgets: Section<'a, Budget<'a>>,
        pub routines: Section<'a, Routine<'a>>,
        pub sign_in: Option<SignIn<'a>>,
    }

    /// Lets people sign in to the console through an OpenID Connect provider.
    SignIn {
        /// The provider's issuer URL.
        pub issuer: Text<'a>,
        pub client_id: Text<'a>,
        /// Scopes to ask for beside `openid` and `email`.
        pub scopes: Texts<'a>,
        /// The ID token's claim that lists a person's groups. `groups` by default.
        pub groups_claim: Option<Text<'a>>,
        /// What each of the provider's groups gives here. "*" is everybody that it vouches for.
        pub mapping: Section<'a, Standing<'a>>,
    }

    Standing {
        /// Never `owner`. Of several, the highest holds.
        pub role: Option<Role>,
        pub groups: Texts<'a>,
    }

    /// Where the always-gates start.
    #[derive(Default)]
    Thresholds {
        /// A task that spends more than this asks. 100 USD by default.
        pub spend: Texts<'a>,
        /// A card for more than this needs an owner. 50 USD by default.
        pub owner_spend: Texts<'a>,
        /// A task that touches more items than this with one action asks. 25 by default.
        pub bulk: Option<u64>,
    }

    Person {
        pub role: Role,
        pub groups: Texts<'a>,
        pub email: Option<Text<'a>>,
        /// Their Slack member id.
        pub slack: Option<Text<'a>>,
        /// Their Telegram user id.
        pub telegram: Option<Text<'a>>,
        /// Where they are told of cards. By default, and if none of these reaches them, on every channel that does.
        pub notify: Option<Many<Medium>>,
        /// A disabled person can do nothing.
        #[serde(default)]
        pub disabled: bool,
    }

    Agent {
        /// The person it acts for.
        pub keeper: Text<'a>,
        /// `ask` by default.
        pub level: Option<Level>,
        /// Where it may work. Each is absolute or starts with ~.
        pub folders: Texts<'a>,
        /// Its own settings, by action, by connector, or for "*".
        pub tools: Section<'a, ToolSetting>,
        /// It may act for people other than its keeper.
        #[serde(default)]
        pub shared: bool,
        /// Every call is denied.
        #[serde(default)]
        pub frozen: bool,
        /// Turns from the keeper's phone may run at up to `full`.
        #[serde(default)]
        pub trust_phone: bool,
        /// A handoff to another agent asks.
        #[serde(default)]
        pub ask_before_handoff: bool,
        /// To the end of this date, what would ask is allowed and recorded.
        pub observe_until: Option<Text<'a>>,
    }

    Connector {
        /// Its actions work on the tenant's own surface.
        pub internal: Option<bool>,
        pub actions: Section<'a, Action<'a>>,
    }

    /// What an action does, and where its facts are in the arguments.
    Action {
        pub effect: Effect,
        /// Overrides the connector's.
        pub internal: Option<bool>,
        /// JSONPaths of the recipients. Required for the effect `message`.
        pub to: Texts<'a>,
        /// JSONPaths of the file paths.
        pub path: Texts<'a>,
        /// The JSONPath of the amount.
        pub amount: Option<Text<'a>>,
        /// The JSONPath of the currency, or a fixed code such as USD.
        pub currency: Option<Text<'a>>,
        /// The amount is in the currency's minor unit, such as cents.
        #[serde(default)]
        pub minor_units: bool,
        /// The JSONPath of a number, or of an array whose length counts.
        pub count: Option<Text<'a>>,
        /// Replaces `thresholds.bulk` for this action.
        pub bulk: Option<u64>,
        pub gate: Option<Gate>,
        /// It brings outside content into the task.
        #[serde(default)]
        pub taints: bool,
        /// JSONPaths of arguments to mask.
        pub redact: Texts<'a>,
        /// The card's title. {name} is `to`, `amount`, `path`, `count` or a top-level argument.
        pub title: Option<Text<'a>>,
        /// The digest of the tool's accepted definition. A call that brings another one asks.
        pub definition: Option<Text<'a>>,
    }

    Escalation {
        /// A duration, such as 4h.
        pub after: Text<'a>,
        /// Who may then fill any seat too.
        pub to: Many<Text<'a>>,
    }

    Routine {
        pub agent: Text<'a>,
        /// The agent's by default, and at most `full` in force.
        pub level: Option<Level>,
        /// Pins the text that it runs with.
        pub instructions: Option<Text<'a>>,
        /// Actions, connectors or "*" that it may use without asking.
        pub allow: Texts<'a>,
    }
}

selecting! {
    selectors {
        /// An action, a whole connector, or "*".
        action: Texts<'a>,
        agent: Texts<'a>,
        origin: Option<Many<Origin>>,
        project: Texts<'a>,
        channel: Texts<'a>,
        effect: Option<Many<Effect>>,
        /// Whether outside content has come into the task.
        tainted: Option<bool>,
        /// A person, group:NAME or role:NAME.
        requester: Texts<'a>,
        /// An address, a pattern with *, or list:NAME.
        to: Texts<'a>,
        /// A glob: * within a component, ** across them.
        path: Texts<'a>,
        /// A command's words; a last * stands for any further ones.
        command: Texts<'a>,
        /// Amounts above this, one for each currency: 100 USD.
        over: Texts<'a>,
        /// Amounts up to this, one for each currency: 100 USD.
        up_to: Texts<'a>,
        /// A CEL expression over args, action, agent, requester, origin, project, channel, count and now.
        #[schemars(with = "Option<String>")]
        when: Option<Value>,
        /// A time, or a date: to the end of that day.
        until: Option<Text<'a>>,
    }

    /// Gives a verdict on the parts that it selects.
    Rule {
        pub then: Verdict,
        /// The agent and the card get this with the verdict.
        pub note: Option<Text<'a>>,
    }

    /// Says who is asked about the parts that it selects.
    Route {
        /// Seats: owner, admin, member, requester, group:NAME, person:NAME, or a list to choose from.
        pub needs: Many<Many<Text<'a>>>,
        /// Matters that then need no owner.
        pub covers: Option<Many<Matter>>,
        pub escalate: Option<Escalation<'a>>,
        /// Replaces the tenant's `expires`.
        pub expires: Option<Text<'a>>,
        /// The requester may fill a seat.
        #[serde(default)]
        pub self_approval: bool,
        /// An approval needs a note.
        #[serde(default)]
        pub note_required: bool,
        pub gate: Option<RouteGate>,
    }

    /// Lets someone fill another person's seat for the parts that it selects.
    Delegation {
        /// The person whose seat it is.
        pub from: Text<'a>,
        /// A person or group:NAME.
        pub delegate: Text<'a>,
        /// Matters that the delegate may approve.
        pub covers: Option<Many<Matter>>,
    }

    /// Limits the amount of the calls that it selects in a calendar period.
    Budget {
        /// One amount for each currency: 500 USD.
        pub limit: Many<Text<'a>>,
        pub per: Period,
        pub beyond: Option<Beyond>,
    }
}

/// A kind of channel that reaches a person.
#[derive(Clone, Copy, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Medium {
    Slack,
    Telegram,
    Email,
}

/// Whatever the route selects always asks.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RouteGate {
    Always,
}

/// What a call that would go over the budget gets. `ask` by default.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Beyond {
    Ask,
    Deny,
}
