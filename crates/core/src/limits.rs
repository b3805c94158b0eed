//! The sizes past which a request is refused.

use serde_json::Value;

use crate::policy::Policy;
use crate::yaml::Source;
use crate::{Rejection, Result};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub args_bytes: usize,
    pub args_depth: usize,
    pub parts: usize,
    pub steps: usize,
    pub policy_bytes: usize,
    pub rules: usize,
    /// How often one request may test a part against a rule, route or budget.
    pub matches: usize,
    pub agent_cards: usize,
    pub tenant_cards: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            args_bytes: 4 << 20,
            args_depth: 64,
            parts: 10_000,
            steps: 1_000,
            policy_bytes: 8 << 20,
            rules: 10_000,
            matches: 5_000_000,
            agent_cards: 10_000,
            tenant_cards: 200_000,
        }
    }
}

impl Limits {
    /// Reads the text of a policy, or of a change to one.
    pub(crate) fn source(&self, text: &str) -> Result<Source> {
        within(text.len(), self.policy_bytes, "bytes in a policy")?;
        Ok(Source::parse_within(text, self.policy_bytes)?)
    }

    /// Compiles a new policy. A fault in it gets its line from `source`.
    pub(crate) fn compile(
        &self,
        document: Value,
        previous: Option<&Policy>,
        source: Option<&Source>,
    ) -> Result<Policy> {
        within(written_bytes(&document), self.policy_bytes, "bytes in a policy")?;
        let rules = document["rules"].as_object().map_or(0, |rules| rules.len());
        within(rules, self.rules, "rules; merge some with lists")?;
        Policy::compile(document, previous).map_err(|problem| match source {
            Some(source) => source.locate(problem).into(),
            None => problem.into(),
        })
    }
}

/// The fewest bytes that a file of this value has.
fn written_bytes(value: &Value) -> usize {
    match value {
        Value::Null => 0,
        Value::Bool(_) => 4,
        Value::Number(number) => number.as_str().len(),
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| written_bytes(item) + 1).sum(),
        Value::Object(members) => members.iter().map(|(key, item)| key.len() + written_bytes(item) + 1).sum(),
    }
}

/// For an id, a label or a path in the context.
pub const LABEL_BYTES_MAX: usize = 4 << 10;
/// For a note, a result, `why`, `instructions` or all of `metadata`.
pub const TEXT_BYTES_MAX: usize = 64 << 10;

/// Refuses a `size` that is past `limit`. `what` is a plural, such as "bytes of arguments".
pub fn within(size: usize, limit: usize, what: &str) -> Result<()> {
    if size <= limit { Ok(()) } else { Err(past(limit, what)) }
}

pub fn past(limit: usize, what: &str) -> crate::Error {
    Rejection::Limit.because(format!("past the limit of {limit} {what}"))
}
