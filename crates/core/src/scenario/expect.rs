//! What a step expects, what it found, and how the two differ.

use serde_json::Value;
use strum::VariantNames;

use super::keys::Keys;
use crate::digest::HashKey;
use crate::reason::distinct;
use crate::yaml::{Problem, read, unknown};
use crate::{Name, Reason, Rejection};

pub const ERROR: &str = "error";

pub struct Expected {
    /// A verdict, a card's state, or [`ERROR`].
    word: Option<Name>,
    because: Vec<Name>,
    approvers: Option<Vec<Name>>,
    reminders: Option<u32>,
    runs: Option<Value>,
}

#[derive(Default)]
pub struct Found {
    pub word: &'static str,
    pub because: Vec<&'static str>,
    /// Of an error.
    pub message: Option<String>,
    /// Of the step's card, if it has one.
    pub approvers: Option<Vec<Name>>,
    pub reminders: Option<u32>,
    /// The arguments of a call that may run.
    pub runs: Option<Value>,
}

impl Expected {
    /// `words` are what the step can expect beside an error.
    pub fn read(keys: Keys, words: &[&str]) -> Result<Expected, Problem> {
        let is_blank = |key: &&str| keys.0.get(*key).is_some_and(Value::is_null);
        if let Some(key) = ["expect", "because", "approvers", "reminders", "runs"].into_iter().find(is_blank)
        {
            return Err(Problem::new("this key has no value; give it one, or remove the key").under(key));
        }
        let one_of = |kind, valid: &[&str], word: Name| match valid.contains(&word.as_str()) {
            true => Ok(word),
            false => Err(Problem::new(unknown(kind, &word, valid))),
        };
        let word = keys.with("expect", |word| one_of("word", &[words, &[ERROR]].concat(), read(word)?))?;
        let reasons = if word.as_deref() == Some(ERROR) { Rejection::VARIANTS } else { Reason::VARIANTS };
        let because = keys.with("because", |because| {
            read::<Vec<Name>>(because)?.into_iter().map(|reason| one_of("reason", reasons, reason)).collect()
        })?;
        Ok(Expected {
            word,
            because: because.unwrap_or_default(),
            approvers: keys.get::<Vec<Name>>("approvers")?.map(distinct),
            reminders: keys.get("reminders")?,
            runs: keys.value("runs").cloned(),
        })
    }

    pub fn is_about_the_card(&self) -> bool {
        self.approvers.is_some() || self.reminders.is_some()
    }

    /// The first way in which `found` is not what was expected.
    pub fn mismatch(&self, found: &Found) -> Option<String> {
        let fits = self.word.as_ref().map_or(found.word != ERROR, |word| word == found.word)
            && self.because.iter().all(|reason| found.because.contains(&reason.as_str()));
        let (expected, found) = if !fits {
            let expected = with_reasons(self.word.as_deref().unwrap_or("no error"), &self.because);
            let message = found.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
            (expected, with_reasons(found.word, &found.because) + &message)
        } else if let Some(approvers) = self.approvers.as_ref().filter(|_| self.approvers != found.approvers)
        {
            let listed = |people: &Vec<Name>| format!("[{}]", people.join(", "));
            (
                format!("the approvers {}", listed(approvers)),
                found.approvers.as_ref().map_or("no card".to_owned(), listed),
            )
        } else if let Some(reminders) = self.reminders.filter(|_| self.reminders != found.reminders) {
            (
                format!("{reminders} reminders"),
                found.reminders.map_or("no card".to_owned(), |sent| sent.to_string()),
            )
        } else {
            let runs = self
                .runs
                .as_ref()
                .filter(|runs| !found.runs.as_ref().is_some_and(|args| is_same(runs, args)))?;
            (
                format!("it to run {runs}"),
                found.runs.as_ref().map_or("that nothing runs".to_owned(), Value::to_string),
            )
        };
        Some(format!("expected {expected}, but found {found}"))
    }
}

fn with_reasons(word: &str, reasons: &[impl std::borrow::Borrow<str>]) -> String {
    if reasons.is_empty() { word.to_owned() } else { format!("{word} ({})", reasons.join(", ")) }
}

/// As the arguments of the same call are.
fn is_same(one: &Value, other: &Value) -> bool {
    let digest = |args| HashKey::new(&[0; 32]).hash("runs").json(args).finish();
    digest(one) == digest(other)
}
