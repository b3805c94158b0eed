//! Reads a call's facts out of its arguments, as its action declares them, and splits it into parts.
//!
//! A fact that cannot be read is never guessed: it is listed in [`Facts::unreadable`].

use foldhash::HashSet;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json_path::JsonPath;

use crate::call::{Call, connector};
use crate::limits::{past, within};
use crate::money::{Currency, Limit, Money, plain_decimal};
use crate::path::{Path, Place};
use crate::policy::{Action, CurrencySource, Effect};
use crate::recipient::Recipient;
use crate::shell::{self, Command};
use crate::{Name, Result, json, links};

pub const SHELL: &str = "shell.run";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    pub action: Name,
    pub effect: Effect,
    pub internal: bool,
    /// At least one. The parts of one command are adjacent.
    pub parts: Vec<Part>,
    pub commands: Vec<Command>,
    pub amount: Option<Amount>,
    /// `None` if it is unreadable.
    pub count: Option<u64>,
    /// The call's facts that could not be read.
    pub unreadable: Vec<Fact>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Fact {
    Recipients,
    Path,
    Amount,
    Count,
    Command,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Amount {
    Known(Money),
    /// Unreadable, or a payment that declares none. It is over any limit.
    Unknown,
}

impl Amount {
    pub fn exceeds(&self, limit: &Limit) -> bool {
        match self {
            Amount::Known(money) => limit.is_exceeded_by(money),
            Amount::Unknown => true,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub effect: Effect,
    pub form: Form,
    pub recipient: Option<Recipient>,
    pub path: Option<Path>,
    /// An index in [`Facts::commands`].
    pub command: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Plain,
    Command,
    /// Runs another command, or is a link's name for another part's path. It can be tightened, but asks for nothing.
    Wrapper,
    /// A part of `files.read` or `files.write` within a shell line.
    Redirection,
    /// A piece of a shell line that cannot be read.
    Unreadable,
}

impl Part {
    pub fn plain(effect: Effect) -> Part {
        Part { effect, form: Form::Plain, recipient: None, path: None, command: None }
    }

    pub fn is_read(&self) -> bool {
        self.effect == Effect::Read
    }
}

/// A declared fact is missing, of the wrong type, negative or ambiguous.
struct Unreadable;

type Reading<T> = std::result::Result<T, Unreadable>;

impl Facts {
    /// The facts of an action whose arguments are not known.
    pub(crate) fn bare(action: &Name, declared: Option<&Action>) -> Facts {
        let (effect, internal) =
            declared.map_or((Effect::Write, false), |action| (action.effect, action.internal));
        let (parts, commands, unreadable) = (vec![Part::plain(effect)], Vec::new(), Vec::new());
        let unpriced = effect == Effect::Pay && declared.is_some_and(|action| action.amount.is_none());
        let amount = unpriced.then_some(Amount::Unknown);
        Facts {
            action: action.clone(),
            effect,
            internal,
            parts,
            commands,
            amount,
            count: Some(1),
            unreadable,
        }
    }

    pub(crate) fn read(
        call: &Call,
        declared: Option<&Action>,
        place: &Place,
        parts_max: usize,
    ) -> Result<Facts> {
        let mut facts = Facts::bare(&call.action, declared);
        facts.parts.clear();
        facts.read_amount(call, declared);
        facts.read_recipients(call, declared.map_or(&[], |action| &action.to), parts_max)?;
        facts.count = match declared.and_then(|action| action.count.as_ref()) {
            Some(at) => facts.note(Fact::Count, count(at, &call.args)),
            None => Some(facts.recipients().count().max(1) as u64),
        };
        facts.read_paths(call, declared.map_or(&[], |action| &action.path), place, parts_max)?;
        if call.action == SHELL {
            facts.read_line(call, place, parts_max)?;
        }
        if facts.is_local() {
            links::follow(&mut facts, &call.args, place, parts_max)?;
        }
        let lost_a_part = facts.unreadable.iter().any(|fact| matches!(fact, Fact::Recipients | Fact::Path));
        if facts.parts.is_empty() || lost_a_part {
            facts.parts.push(Part::plain(facts.effect));
        }
        within(facts.parts.len(), parts_max, PARTS)?;
        Ok(facts)
    }

    /// The part's own action, which differs from the call's for a redirection.
    pub fn action_of(&self, part: &Part) -> &str {
        match (&part.form, part.effect) {
            (Form::Redirection, Effect::Read) => "files.read",
            (Form::Redirection, _) => "files.write",
            _ => &self.action,
        }
    }

    pub fn command_of(&self, part: &Part) -> Option<&Command> {
        self.commands.get(part.command?)
    }

    pub fn money(&self) -> Option<&Money> {
        match &self.amount {
            Some(Amount::Known(money)) => Some(money),
            _ => None,
        }
    }

    pub fn recipients(&self) -> impl Iterator<Item = &Recipient> {
        self.parts.iter().filter_map(|part| part.recipient.as_ref())
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.parts.iter().filter(|part| part.form != Form::Wrapper).filter_map(|part| part.path.as_ref())
    }

    pub fn is_read(&self) -> bool {
        self.parts.iter().all(Part::is_read)
    }

    /// Whether the action belongs to `files` or `shell`.
    pub(crate) fn is_local(&self) -> bool {
        matches!(connector(&self.action), "files" | "shell")
    }

    /// Whether its count goes toward the bulk threshold.
    pub(crate) fn is_counted(&self) -> bool {
        let exempt = matches!(
            (self.effect, self.internal),
            (Effect::Read | Effect::Handoff, _) | (Effect::Write, true)
        );
        !exempt && !self.is_local()
    }

    fn note<T>(&mut self, fact: Fact, reading: Reading<T>) -> Option<T> {
        if reading.is_err() && !self.unreadable.contains(&fact) {
            self.unreadable.push(fact);
        }
        reading.ok()
    }

    fn read_amount(&mut self, call: &Call, declared: Option<&Action>) {
        if declared.is_none_or(|action| action.amount.is_none()) && call.given.amount.is_none() {
            return;
        }
        let currency = currency(call, declared);
        let is_own_unit = currency.as_ref().is_ok_and(|currency| !currency.is_iso());
        let money = currency.and_then(|currency| money(call, declared, currency));
        self.amount = Some(self.note(Fact::Amount, money).map_or(Amount::Unknown, Amount::Known));
        if !is_own_unit && matches!(self.effect, Effect::Read | Effect::Write) {
            (self.effect, self.internal) = (Effect::Write, false);
        }
    }

    fn read_recipients(&mut self, call: &Call, selectors: &[JsonPath], parts_max: usize) -> Result<()> {
        let given = call.given.to.iter().map(|text| Ok(text.as_str()));
        let mut seen = HashSet::default();
        for text in texts(selectors, &call.args).chain(given) {
            let recipients = text.and_then(|text| Recipient::parse(text).map_err(|_| Unreadable));
            for recipient in self.note(Fact::Recipients, recipients).into_iter().flatten() {
                if seen.insert(recipient.clone()) {
                    self.parts.push(Part { recipient: Some(recipient), ..Part::plain(self.effect) });
                }
            }
            within(self.parts.len(), parts_max, PARTS)?;
        }
        if !selectors.is_empty() && seen.is_empty() {
            self.note::<()>(Fact::Recipients, Err(Unreadable));
        }
        Ok(())
    }

    fn read_paths(
        &mut self,
        call: &Call,
        selectors: &[JsonPath],
        place: &Place,
        parts_max: usize,
    ) -> Result<()> {
        let before = self.parts.len();
        for text in texts(selectors, &call.args) {
            let text = text.and_then(|text| {
                if text.is_empty() || text.contains('\0') { Err(Unreadable) } else { Ok(text) }
            });
            if let Some(text) = self.note(Fact::Path, text) {
                self.parts.push(Part { path: Some(Path::resolve(text, place)), ..Part::plain(self.effect) });
            }
            within(self.parts.len(), parts_max, PARTS)?;
        }
        if !selectors.is_empty() && self.parts.len() == before {
            self.note::<()>(Fact::Path, Err(Unreadable));
        }
        Ok(())
    }

    fn read_line(&mut self, call: &Call, place: &Place, parts_max: usize) -> Result<()> {
        let text = call.args.get("command").and_then(Value::as_str).ok_or(Unreadable);
        let Some(text) = self.note(Fact::Command, text) else { return Ok(()) };
        let line = shell::split(text, place, parts_max).map_err(|_| past(parts_max, PARTS))?;
        if line.pieces.is_empty() {
            self.parts.push(Part { form: Form::Command, ..Part::plain(Effect::Read) });
        }
        self.commands = line.commands;
        self.parts.extend(line.pieces.into_iter().map(|piece| {
            let (effect, form) = match piece.kind {
                shell::Kind::Read => (Effect::Read, Form::Command),
                shell::Kind::Write => (Effect::Write, Form::Command),
                shell::Kind::Delete => (Effect::Delete, Form::Command),
                shell::Kind::Publish => (Effect::Publish, Form::Command),
                shell::Kind::Execute => (Effect::Execute, Form::Command),
                shell::Kind::Wrapper => (Effect::Read, Form::Wrapper),
                shell::Kind::FileRead => (Effect::Read, Form::Redirection),
                shell::Kind::FileWrite => (Effect::Write, Form::Redirection),
                shell::Kind::Unreadable(_) => (Effect::Execute, Form::Unreadable),
            };
            Part { effect, form, recipient: None, path: piece.path, command: piece.command }
        }));
        Ok(())
    }
}

pub(crate) const PARTS: &str = "parts in a call (recipients, paths and commands)";

/// The strings that `selectors` find, alone or in a list. A null is nothing.
fn texts<'a>(selectors: &'a [JsonPath], args: &'a Value) -> impl Iterator<Item = Reading<&'a str>> {
    let found = selectors.iter().flat_map(|at| at.query(args)).filter(|node| !node.is_null());
    let items = found.flat_map(|node| node.as_array().map_or(std::slice::from_ref(node), Vec::as_slice));
    items.map(|item| item.as_str().ok_or(Unreadable))
}

/// The one value that `at` finds, if any. A null is nothing.
fn one<'a>(at: Option<&JsonPath>, args: &'a Value) -> Reading<Option<&'a Value>> {
    let Some(at) = at else { return Ok(None) };
    Ok(at.query(args).at_most_one().map_err(|_| Unreadable)?.filter(|node| !node.is_null()))
}

fn currency(call: &Call, declared: Option<&Action>) -> Reading<Currency> {
    let at = match declared.and_then(|action| action.currency.as_ref()) {
        Some(CurrencySource::Fixed(currency)) => return Ok(currency.clone()),
        Some(CurrencySource::At(at)) => Some(at),
        None => None,
    };
    let code = one(at, &call.args)?.map_or(call.given.currency.as_deref(), Value::as_str);
    code.and_then(|code| code.parse().ok()).ok_or(Unreadable)
}

fn money(call: &Call, declared: Option<&Action>, currency: Currency) -> Reading<Money> {
    let amount: Option<Decimal> = match one(declared.and_then(|action| action.amount.as_ref()), &call.args)? {
        Some(Value::Number(number)) => json::decimal(number),
        Some(other) => other.as_str().and_then(plain_decimal),
        None => call.given.amount.as_deref().and_then(plain_decimal),
    };
    let mut amount = amount.ok_or(Unreadable)?;
    if declared.is_some_and(|action| action.minor_units) {
        amount.set_scale(amount.scale() + currency.minor_digits()).map_err(|_| Unreadable)?;
    }
    Ok(Money { amount, currency })
}

fn count(at: &JsonPath, args: &Value) -> Reading<u64> {
    match one(Some(at), args)? {
        Some(Value::Array(items)) => Ok(items.len() as u64),
        Some(Value::Number(number)) => json::decimal(number)
            .filter(Decimal::is_integer)
            .and_then(|n| n.try_into().ok())
            .ok_or(Unreadable),
        _ => Err(Unreadable),
    }
}
