//! An event of the log as the CLI reads it: its fields and those of its detail, side by side.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::json;
use crate::text::{joined, moment};

/// Each value stays as it was written, so no digit is lost and a field that is new passes through.
#[derive(Serialize)]
pub struct Event<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Event<'a> {
    /// `detail` is empty if there is none.
    pub fn read(event: &'a str, detail: &'a str) -> serde_json::Result<Self> {
        let mut fields = BTreeMap::new();
        for object in [detail, event].into_iter().filter(|object| !object.is_empty()) {
            fields.append(&mut serde_json::from_str(object)?);
        }
        Ok(Self(fields))
    }

    /// A field's JSON, or nothing.
    pub fn json(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |raw| raw.get())
    }

    /// A field as text: a string as it is, a list of them with commas, and anything else as JSON.
    pub fn text(&self, name: &str) -> String {
        let raw = self.json(name);
        let list = || serde_json::from_str::<Vec<String>>(raw).map(|list| list.join(", "));
        serde_json::from_str(raw).or_else(|_| list()).unwrap_or_else(|_| json::compact(raw))
    }

    pub fn time(&self) -> String {
        moment(self.text("at").parse().ok())
    }

    /// The person who acted, or else the agent and for whom.
    pub fn who(&self) -> String {
        // A card can be approved by the votes that it already has, and never by its agent.
        let people = self.text(if self.text("kind") == "card_approved" { "votes" } else { "person" });
        if people.is_empty() { joined([self.text("agent"), self.text("requester")], " for ") } else { people }
    }
}
