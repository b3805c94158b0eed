//! The context that a trusted host gives for one call, in `_meta`.

use std::collections::HashMap;

use sayso_client::proto::{CheckRequest, Facts};
use sayso_core::policy::parse_duration;
use serde::Deserialize;
use serde_json::value::RawValue;

pub const KEY: &str = "sayso/context";

/// Declares the keys that replace the field of the same name.
macro_rules! given {
    ($($key:ident: $type:ty,)*) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Given {
            $($key: Option<$type>,)*
            facts: Option<GivenFacts>,
            expires_in: Option<String>,
        }

        /// What is given replaces what `call` has. A key that is not known is an error.
        pub fn lay_over(call: &mut CheckRequest, given: &RawValue) -> Result<(), String> {
            let given: Given = serde_json::from_str(given.get()).map_err(|error| error.to_string())?;
            $(if let Some(value) = given.$key {
                call.$key = value;
            })*
            call.facts = given.facts.map(|GivenFacts { amount, currency, to }| Facts { amount, currency, to });
            if let Some(life) = given.expires_in {
                call.expires_in = parse_duration(&life)?.try_into().ok();
            }
            Ok(())
        }
    };
}

given! {
    id: String,
    requester: String,
    origin: String,
    task: String,
    thread: Vec<String>,
    routine: String,
    instructions: String,
    cwd: String,
    home: String,
    project: String,
    channel: String,
    unattended: bool,
    batch: String,
    why: String,
    priority: bool,
    metadata: HashMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GivenFacts {
    amount: String,
    currency: String,
    to: Vec<String>,
}
