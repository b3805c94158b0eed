//! What an agent sends: an action, its arguments and a context.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use strum::{Display, EnumString, IntoStaticStr};

use crate::limits::{LABEL_BYTES_MAX, TEXT_BYTES_MAX, within};
use crate::mask::mask_text;
use crate::policy::{Origin, parse_duration, written_duration};
use crate::{Limits, Name, Rejection, Result, json};

#[derive(Clone, Debug)]
pub struct Call {
    pub(crate) action: Name,
    pub(crate) args: Value,
    pub(crate) given: Given,
}

impl Call {
    pub fn parse(action: &str, args_json: &str, given: Given, limits: &Limits) -> Result<Call> {
        let is_word = |word: &str| {
            !word.is_empty() && !word.contains(|c: char| c == '*' || c.is_whitespace() || c.is_control())
        };
        within(action.len(), 512, "bytes in an action's name")?;
        match action.split_once('.') {
            Some(("sayso", _)) => {
                return Err(invalid("`sayso` actions are not checked; use Apply or Propose"));
            }
            Some((connector, name)) if is_word(connector) && is_word(name) => {}
            _ => return Err(invalid("action: expected `connector.action`, such as `mail.send`")),
        }
        within(given.to.len(), limits.parts, "recipients in `facts`")?;
        let texts = given.to.iter().chain(&given.amount).chain(&given.currency);
        within(texts.map(String::len).sum(), limits.args_bytes, "bytes in `facts`")?;
        within(args_json.len(), limits.args_bytes, "bytes of arguments")?;
        if args_json.trim().is_empty() {
            return Err(invalid("the arguments are empty; send `{}` for an action that takes none"));
        }
        let args = json::parse_object(args_json, limits.args_depth)
            .map_err(|cause| invalid(format!("the arguments are not valid: {cause}")))?;
        Ok(Call { action: action.into(), args, given })
    }
}

/// The part of `connector.action` before the dot.
pub fn connector(action: &str) -> &str {
    action.split_once('.').map_or(action, |(connector, _)| connector)
}

/// Whether `pattern`, an action, a connector or `*`, names `action`.
pub fn names_action(pattern: &str, action: &str) -> bool {
    pattern == action || pattern == "*" || pattern == connector(action)
}

/// The context's `facts`, for an action whose arguments lack them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Given {
    #[serde(skip_serializing_if = "is_default")]
    pub amount: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub currency: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub to: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    #[serde(skip_serializing_if = "is_default")]
    pub requester: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
    #[serde(skip_serializing_if = "is_default")]
    pub task: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub thread: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub routine: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub instructions: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub home: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub project: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub channel: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub unattended: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub editable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub batch: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub why: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: bool,
    #[serde(skip_serializing_if = "is_default")]
    #[serde(serialize_with = "write_life", deserialize_with = "read_life")]
    pub expires_in: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: BTreeMap<String, String>,
    /// A digest of the tool's definition, as its server gives it now.
    #[serde(skip_serializing_if = "is_default")]
    pub definition: Option<Name>,
}

fn write_life<S: Serializer>(life: &Option<Duration>, writer: S) -> Result<S::Ok, S::Error> {
    life.map(written_duration).serialize(writer)
}

fn read_life<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Duration>, D::Error> {
    let text = Option::<Name>::deserialize(reader)?;
    text.map(|text| parse_duration(&text)).transpose().map_err(serde::de::Error::custom)
}

impl Context {
    pub(crate) fn validate(&self, limits: &Limits) -> Result<()> {
        let size = |text: &Option<Name>| text.as_ref().map_or(0, Name::len);
        let labels = [
            (&self.requester, "bytes in `requester`"),
            (&self.task, "bytes in `task`"),
            (&self.routine, "bytes in `routine`"),
            (&self.cwd, "bytes in `cwd`"),
            (&self.home, "bytes in `home`"),
            (&self.project, "bytes in `project`"),
            (&self.channel, "bytes in `channel`"),
            (&self.batch, "bytes in `batch`"),
            (&self.definition, "bytes in `definition`"),
        ];
        labels.into_iter().try_for_each(|(label, what)| within(size(label), LABEL_BYTES_MAX, what))?;
        within(size(&self.why), TEXT_BYTES_MAX, "bytes in `why`")?;
        within(size(&self.instructions), TEXT_BYTES_MAX, "bytes in `instructions`")?;
        let metadata = self.metadata.iter().map(|(key, value)| 1 + key.len() + value.len());
        within(metadata.sum(), TEXT_BYTES_MAX, "bytes in `metadata`")?;
        within(
            self.thread.iter().map(|entry| 1 + entry.len()).sum(),
            limits.args_bytes,
            "bytes in `thread`",
        )?;
        if self.expires_in.is_some_and(|life| life.as_millis() == 0) {
            return Err(invalid("expires_in: expected a duration above zero"));
        }
        Ok(())
    }

    /// The copy that may be stored.
    pub(crate) fn masked(&self) -> Context {
        let mut copy = self.clone();
        let Context { task, instructions, project, channel, batch, why, metadata, thread, .. } = &mut copy;
        for entry in thread {
            if let Cow::Owned(hidden) = mask_text(entry, &|_| false) {
                *entry = hidden;
            }
        }
        for text in [task, instructions, project, channel, batch, why].into_iter().flatten() {
            *text = masked(text);
        }
        if !metadata.is_empty() {
            let plain = Value::from_iter(metadata.clone());
            if let Some(Value::Object(hidden)) = crate::mask::mask_args(&plain, &[], &|_| false) {
                let text = |value: Value| value.as_str().unwrap_or_default().to_owned();
                *metadata = hidden.into_iter().map(|(key, value)| (key, text(value))).collect();
            }
        }
        copy
    }
}

/// A text that holds no fact of a call, without its credentials.
pub(crate) fn masked(text: &str) -> Name {
    mask_text(text, &|_| false).into()
}

/// Names a call, and one try at running it.
#[derive(Clone, Debug, Default)]
pub struct Attempt {
    /// Empty if Sayso is to choose it.
    pub id: Name,
    pub attempt: Name,
}

impl Attempt {
    pub(crate) fn validate(&self) -> Result<()> {
        within(self.id.len(), LABEL_BYTES_MAX, "bytes in `id`")?;
        within(self.attempt.len(), LABEL_BYTES_MAX, "bytes in `attempt`")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    Failed,
    Unknown,
}

pub(crate) fn invalid(message: impl Into<String>) -> crate::Error {
    Rejection::Invalid.because(message)
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
