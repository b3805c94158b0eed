//! Compares what one tenant's clients were told with its exported log.

use std::collections::{HashMap, HashSet};

use sayso_audit::{VerifierKey, verify_export};
use serde_json::{Value, json};

/// Whose votes a refund needs, and how many sparks a month may take.
pub const VOTERS: [&str; 2] = ["finn", "fay"];
const BUDGET: u64 = 20;
/// The reasons for which a node refuses a key that it does not know.
const DEAD_KEY: [&str; 2] = ["UNAUTHENTICATED", "BAD_KEYS"];
/// How many of the checkpoints that were handed out the log is verified against.
const CHECKPOINTS_MAX: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    NothingLost,
    ClaimedOnce,
    VotesFirst,
    BudgetKept,
    StreamsMatch,
    LogVerifies,
    RevokedKeysDead,
    NoOtherError,
}

/// All that a tenant's clients were told.
#[derive(Clone, Default)]
pub struct Record {
    /// The verifier key, and the log's size before the load.
    pub key: String,
    pub start: u64,
    /// Each in the words of [`fact`].
    pub facts: Vec<String>,
    pub allows: Vec<Allow>,
    /// Each watcher's items, with their seqs.
    pub streams: [Vec<(u64, String)>; 2],
    pub checkpoints: Vec<String>,
    /// Revoked keys, and how nodes have answered them since.
    pub revoked: Vec<String>,
    pub revoked_uses: Vec<String>,
    /// Requests that a fault failed, and the errors that none explains.
    pub failures: usize,
    pub errors: Vec<String>,
}

/// An attempt was allowed to run a card's call, when this many votes had been sent.
#[derive(Clone)]
pub struct Allow {
    pub card: String,
    pub votes: usize,
}

#[derive(Clone)]
pub struct Case {
    pub record: Record,
    pub export: String,
    pub events: Vec<Value>,
}

fn text<'a>(event: &'a Value, name: &str) -> &'a str {
    event[name].as_str().unwrap_or_default()
}

/// What a client may have been told because of this event.
fn fact(event: &Value) -> String {
    let words = |names: &[&str]| names.iter().map(|name| text(event, name)).collect::<Vec<_>>().join(" ");
    match text(event, "kind") {
        "call_checked" => words(&["verdict", "id"]),
        "call_reported" => words(&["outcome", "id"]),
        "card_voted" | "card_approved" => format!("voted {}", words(&["card", "person"])),
        "card_claimed" => words(&["kind", "card", "attempt"]),
        "key_created" | "key_revoked" => words(&["kind", "subject"]),
        _ => words(&["kind", "card"]),
    }
}

fn repeated<'a>(cards: impl Iterator<Item = &'a str>) -> impl Iterator<Item = String> {
    let mut seen = HashSet::new();
    cards.filter(move |card| !seen.insert(*card)).map(String::from)
}

impl Case {
    /// Every breach of a rule, with what breached it.
    pub fn findings(&self) -> Vec<(Rule, String)> {
        let live_keys = self.record.revoked_uses.iter().filter(|reason| !DEAD_KEY.contains(&reason.as_str()));
        let breaches = [
            (Rule::NothingLost, self.lost()),
            (Rule::ClaimedOnce, self.claimed_twice()),
            (Rule::VotesFirst, self.unvoted()),
            (Rule::BudgetKept, self.overspent()),
            (Rule::StreamsMatch, self.unlike_streams()),
            (Rule::LogVerifies, self.unverified()),
            (Rule::RevokedKeysDead, live_keys.cloned().collect()),
            (Rule::NoOtherError, self.record.errors.clone()),
        ];
        breaches
            .into_iter()
            .flat_map(|(rule, found)| found.into_iter().map(move |what| (rule, what)))
            .collect()
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.events.iter().filter(move |event| event["kind"] == kind)
    }

    fn lost(&self) -> Vec<String> {
        let logged: HashSet<_> = self.events.iter().map(fact).collect();
        self.record.facts.iter().filter(|fact| !logged.contains(*fact)).cloned().collect()
    }

    fn claimed_twice(&self) -> Vec<String> {
        let told = repeated(self.record.allows.iter().map(|allow| allow.card.as_str()));
        // A retry that opened a second card would be a second claim too.
        told.chain(repeated(self.of_kind("card_claimed").map(|event| text(event, "id")))).collect()
    }

    fn unvoted(&self) -> Vec<String> {
        let early = self.record.allows.iter().filter(|allow| allow.votes < VOTERS.len());
        let (mut found, mut so_far): (Vec<_>, _) =
            (early.map(|allow| allow.card.clone()).collect(), HashSet::new());
        for event in &self.events {
            let has_voted = |voter| so_far.contains(&format!("voted {} {voter}", text(event, "card")));
            if event["action"] == "pay.refund"
                && event["verdict"] == "allow"
                && !VOTERS.into_iter().all(has_voted)
            {
                found.push(event.to_string());
            }
            so_far.insert(fact(event));
        }
        found
    }

    fn overspent(&self) -> Vec<String> {
        let (mut found, mut spent, mut month) = (Vec::new(), HashMap::new(), "");
        for event in self.events.iter().filter(|event| event["action"] == "evals.run") {
            if std::mem::replace(&mut month, &text(event, "at")[..7]) != month {
                spent.clear();
            }
            if event["outcome"] == "failed" {
                spent.remove(text(event, "id"));
            } else if event["verdict"] == "allow" {
                let again =
                    spent.insert(text(event, "id"), event["detail"]["args"]["cost"].as_u64().unwrap());
                if again.is_some() || spent.values().sum::<u64>() > BUDGET {
                    found.push(event.to_string());
                }
            }
        }
        found
    }

    fn unlike_streams(&self) -> Vec<String> {
        let line = |event: &Value| {
            format!(
                "{} {} {} {}",
                event["seq"],
                text(event, "kind"),
                text(event, "card"),
                text(event, "state")
            )
        };
        let logged: Vec<_> =
            self.events.iter().filter(|event| event["state"].is_string()).map(line).collect();
        let first_difference = |stream: &Vec<(u64, String)>| {
            let pairs = (0..logged.len().max(stream.len()))
                .map(|n| (logged.get(n), stream.get(n).map(|(_, line)| line)));
            pairs
                .filter(|(logged, heard)| logged != heard)
                .map(|pair| format!("logged and heard: {pair:?}"))
                .next()
        };
        self.record.streams.iter().filter_map(first_difference).collect()
    }

    fn unverified(&self) -> Vec<String> {
        let (key, checkpoints): (VerifierKey, _) =
            (self.record.key.parse().unwrap(), &self.record.checkpoints);
        let earlier = checkpoints.iter().rev().step_by(checkpoints.len().div_ceil(CHECKPOINTS_MAX).max(1));
        let earlier = earlier.map(|note| Some(key.open(note).unwrap())).chain([None]);
        let verified = earlier.map(|earlier| verify_export(self.export.as_bytes(), &key, earlier));
        let times = self.events.iter().map(|event| text(event, "at").parse::<jiff::Timestamp>().unwrap());
        let disorder = (!times.is_sorted()).then(|| "the time went back".to_owned());
        verified.filter_map(|verified| Some(verified.err()?.to_string())).chain(disorder).collect()
    }

    /// How much there was to check.
    pub fn counts(&self) -> [(&'static str, usize); 7] {
        let Record { facts, allows, streams, revoked_uses, failures, .. } = &self.record;
        [
            ("events", self.events.len()),
            ("acknowledgements", facts.len()),
            ("claims", allows.len()),
            (
                "calls over budget",
                self.events.iter().filter(|event| event["reasons"] == json!(["over_budget"])).count(),
            ),
            ("stream items", streams.iter().map(Vec::len).sum()),
            ("uses of revoked keys", revoked_uses.len()),
            ("failed tries", *failures),
        ]
    }

    /// Shows that no rule passes for want of looking: each fails once this sound case is changed against it.
    pub fn fails_each_rule_when_doctored(&self) {
        type Doctor = fn(&mut Case);
        let cases: [(Rule, Doctor); 9] = [
            (Rule::NothingLost, |case| case.events.retain(|event| event["kind"] != "call_reported")),
            (Rule::ClaimedOnce, |case| case.record.allows.push(case.record.allows[0].clone())),
            (Rule::ClaimedOnce, |case| case.events.extend(case.events.clone())),
            (Rule::VotesFirst, |case| case.events.retain(|event| event["kind"] != "card_voted")),
            (Rule::BudgetKept, |case| case.events.retain(|event| event["outcome"] != "failed")),
            (Rule::StreamsMatch, |case| _ = case.record.streams[0].pop()),
            (Rule::StreamsMatch, |case| case.record.streams[1].swap(0, 1)),
            (Rule::LogVerifies, |case| case.export = case.export.replacen("Inkwell", "Inkpot", 1)),
            (Rule::RevokedKeysDead, |case| case.record.revoked_uses.push("served".into())),
        ];
        let mut sound = self.clone();
        sound.record.checkpoints.clear();
        for (rule, doctor) in cases {
            let mut case = sound.clone();
            doctor(&mut case);
            assert!(case.findings().iter().any(|(broken, _)| *broken == rule), "{rule:?} missed it");
        }
    }
}
