//! An event of the log, with its calls and their context as the agent sent them, but for masks and erasures.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::call::{Call, Context, Given};
use crate::card;
use crate::event::{Event, Kind};
use crate::facts::{Facts, SHELL};
use crate::mask::holds_mask;
use crate::path::Place;
use crate::policy::Policy;
use crate::{Error, Name, Reason, Result, json, title};

pub(crate) const PLAN: &str = "sayso.propose";
pub(crate) const CHANGE: &str = "sayso.apply";
const COMMAND_CHARS_MAX: usize = 120;

pub struct Recorded {
    pub(crate) event: Event,
    pub(crate) context: Context,
    /// Its call, or a plan's steps. An erased call has no arguments, and an erased plan no steps.
    pub(crate) calls: Vec<Call>,
    pub(crate) is_erased: bool,
    pub(crate) is_masked: bool,
    /// The size of its detail.
    pub(crate) bytes: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Detail<'a> {
    action: Option<Name>,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    facts: Given,
    #[serde(borrow)]
    steps: Vec<Detail<'a>>,
    context: Context,
}

pub(crate) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Broken(format!("an event cannot be read: {cause}"))
}

impl Recorded {
    /// `policy` is the one in force. A call for its agent's keeper follows the keeper into any other.
    pub fn new(event: Event, detail: Option<&[u8]>, policy: &Policy) -> Result<Recorded> {
        let has_calls =
            matches!(event.kind, Kind::CallChecked | Kind::CardOpened | Kind::CardEdited | Kind::CardClaimed);
        let text = detail.filter(|_| has_calls).map(str::from_utf8).transpose().map_err(unreadable)?;
        let mut detail: Detail =
            text.map(serde_json::from_str).transpose().map_err(unreadable)?.unwrap_or_default();
        let call = |detail: &mut Detail| {
            let args = detail.args.map(|args| json::parse_object(args.get(), usize::MAX).map_err(unreadable));
            Ok(Call {
                action: detail.action.take().or_else(|| event.action.clone()).unwrap_or_default(),
                args: args.transpose()?.unwrap_or_else(|| Value::Object(Map::new())),
                given: std::mem::take(&mut detail.facts),
            })
        };
        let calls = match event.action.as_deref() {
            Some(PLAN) => detail.steps.iter_mut().map(call).collect::<Result<_>>()?,
            Some(action) if has_calls && action != CHANGE => vec![call(&mut detail)?],
            _ => Vec::new(),
        };
        let keeper =
            event.agent.as_ref().and_then(|agent| policy.agents.get(agent)).map(|agent| &agent.keeper);
        let mut context = detail.context;
        context.requester = event.requester.as_ref().filter(|requester| Some(*requester) != keeper).cloned();
        (context.origin, context.task) = (event.origin, event.task.clone());
        context.unattended |= event.reasons.contains(&Reason::CannotWait);
        Ok(Recorded {
            is_erased: has_calls && text.is_none(),
            is_masked: text.is_some_and(holds_mask),
            bytes: text.map_or(0, str::len),
            event,
            context,
            calls,
        })
    }

    pub(crate) fn agent(&self) -> &str {
        self.event.agent.as_deref().unwrap_or_default()
    }

    pub(crate) fn action(&self) -> &str {
        self.event.action.as_deref().unwrap_or_default()
    }

    pub(crate) fn kind(&self) -> card::Kind {
        if self.action() == PLAN { card::Kind::Plan } else { card::Kind::Call }
    }

    /// As a card would put it.
    pub(crate) fn title(&self, policy: &Policy) -> String {
        let Some(call) = self.calls.first().filter(|_| !self.is_erased) else {
            return format!("{} (erased)", self.action());
        };
        let place = Place::new(self.context.cwd.as_deref(), self.context.home.as_deref());
        let declared = policy.actions.get(&call.action);
        let first = match (call.args["command"].as_str(), Facts::read(call, declared, &place, usize::MAX)) {
            (Some(line), _) if call.action == SHELL => title::shortened(line, COMMAND_CHARS_MAX),
            (_, Ok(facts)) => {
                title::of(declared.and_then(|action| action.title.as_deref()), &facts, &call.args)
            }
            _ => call.action.to_string(),
        };
        match self.kind() {
            card::Kind::Plan => title::of_plan(self.calls.len(), &first),
            _ => first,
        }
    }
}

/// Whether the ladder gave this event's verdict, and not an open card or the past of its id.
pub(crate) fn was_judged(event: &Event) -> bool {
    event.kind == Kind::CardOpened
        || event.kind == Kind::CallChecked
            && event.card.is_none()
            && !event.reasons.contains(&Reason::AlreadyClaimed)
}
