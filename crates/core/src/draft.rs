//! What a card shows: its calls, masked, and people's notes. It is stored apart from open work, and can be erased.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::call::{Call, Context, Given};
use crate::card::Card;
use crate::case::{Case, CommandMark};
use crate::digest::Digest;
use crate::facts::{Amount, Facts, Part};
use crate::ladder::{Judgement, Ruling};
use crate::money::{Currency, Limit, Total};
use crate::path::Place;
use crate::policy::{Delegation, Difference, Origin, Policy, Verdict};
use crate::select::{Matcher, Subject};
use crate::time::Time;
use crate::{Name, json, title};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub context: Context,
    /// One for each of the card's steps, as the agent sent it.
    pub calls: Vec<Shown>,
    /// The latest edit of its one call.
    pub edited: Option<Shown>,
    pub change: Option<Proposal>,
    pub notes: Vec<Note>,
    pub erased: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shown {
    pub title: String,
    pub args_json: String,
    pub given: Given,
    /// A credential in it was masked.
    pub masked: bool,
    pub facts: Facts,
    /// The parts that asked, by their position.
    pub asked: Vec<(usize, Ruling)>,
    pub origin: Origin,
    /// The routine in force, and a digest of the instructions that it pinned.
    pub routine: Option<(Name, Digest)>,
    pub tainted: bool,
    /// That of a plan's step is stored apart, and filled in when the card is read.
    pub result: Option<Name>,
    pub(crate) content: Digest,
    pub(crate) commands: Vec<CommandMark>,
}

/// A change of the policy that waits for approval.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub differences: Vec<Difference>,
    /// The whole file that it came from, as JSON.
    pub(crate) file: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    /// `None` for the agent.
    pub person: Option<Name>,
    pub text: Name,
    pub at: Time,
    /// The event that it came with.
    pub seq: u64,
}

impl Shown {
    pub(crate) fn new(case: &Case, judgement: &Judgement) -> Shown {
        let (turn, args, facts) = (case.turn, case.masked_args(), case.masked_facts());
        let given = case.masked_given();
        let asked = judgement.rulings.iter().enumerate().filter(|(_, ruling)| ruling.verdict == Verdict::Ask);
        Shown {
            title: title::of(case.declared.and_then(|action| action.title.as_deref()), &facts, args),
            args_json: args.to_string(),
            masked: !std::ptr::eq(args, &case.call.args) || *given != case.call.given,
            given: given.into_owned(),
            facts,
            asked: asked.map(|(position, ruling)| (position, ruling.clone())).collect(),
            origin: turn.origin,
            routine: turn
                .routine
                .map(|(name, routine)| (name.clone(), crate::grant::pinned(routine, case.key))),
            tainted: judgement.tainted,
            result: None,
            content: case.content,
            commands: case.command_marks().to_vec(),
        }
    }

    /// Takes on what its call asks for when it is judged again.
    pub(crate) fn renew(&mut self, case: &Case, judgement: &Judgement) {
        let earlier = std::mem::replace(self, Shown::new(case, judgement));
        if earlier.masked {
            // Less can be read from a masked call, so what asked before still does.
            self.masked = true;
            self.asked.extend(earlier.asked);
            self.asked.sort_by_key(|(position, ruling)| (*position, ruling.rung));
            self.asked.dedup_by_key(|(position, _)| *position);
        }
    }

    pub(crate) fn call(&self) -> Call {
        Call { action: self.facts.action.clone(), args: self.args(), given: self.given.clone() }
    }

    pub fn asked_parts(&self) -> impl Iterator<Item = (&Part, &Ruling)> {
        self.asked.iter().filter_map(|(position, ruling)| Some((self.facts.parts.get(*position)?, ruling)))
    }

    /// Its stored arguments. They were valid when they were written; a `when` fails on anything else.
    pub(crate) fn args(&self) -> Value {
        json::parse_object(&self.args_json, usize::MAX).unwrap_or_default()
    }
}

impl Draft {
    /// The calls that would run.
    pub fn current(&self) -> &[Shown] {
        self.edited.as_ref().map_or(&self.calls, std::slice::from_ref)
    }

    pub(crate) fn current_mut(&mut self) -> &mut [Shown] {
        self.edited.as_mut().map_or(&mut self.calls, std::slice::from_mut)
    }

    /// The calls as the agent sent them, and as they were last edited.
    pub(crate) fn versions(&self) -> impl Iterator<Item = &Shown> {
        self.calls.iter().chain(&self.edited)
    }

    pub fn title(&self) -> String {
        match (&self.change, self.current()) {
            (Some(change), _) => title::of_change(&change.differences),
            (None, []) => "(erased)".to_owned(),
            (None, [call]) => call.title.clone(),
            (None, [first, rest @ ..]) => title::of_plan(rest.len() + 1, &first.title),
        }
    }

    /// The note that came with the card's latest event.
    pub(crate) fn last_note(&self, card: &Card) -> Option<&Note> {
        self.notes.last().filter(|note| note.seq == card.seq)
    }

    /// Runs `test` on one of its calls as the policy reads it now.
    pub(crate) fn matching<T>(
        &self,
        (policy, card, now): (&Policy, &Card, Time),
        call: &Shown,
        test: impl FnOnce(&Matcher) -> T,
    ) -> T {
        let context = &self.context;
        test(&Matcher::new(Subject {
            agent: card.agent.as_deref().unwrap_or_default(),
            requester: &card.requester,
            person: policy.people.get(&card.requester),
            origin: call.origin,
            context,
            place: &Place::new(context.cwd.as_deref(), context.home.as_deref()),
            tainted: call.tainted,
            facts: &call.facts,
            args: &call.args(),
            now,
        }))
    }

    /// The delegations that apply to the card now.
    pub(crate) fn delegations<'p>(&self, policy: &'p Policy, card: &Card, now: Time) -> Vec<&'p Delegation> {
        let applies = |delegation: &&Delegation| {
            !self.calls.is_empty()
                && card.routing.is_covered_by(delegation)
                && delegation.selector.up_to.as_ref().is_none_or(|cap| self.is_within(cap))
        };
        let mut delegations: Vec<&Delegation> = policy.delegations.iter().filter(applies).collect();
        for call in self.versions() {
            if !delegations.is_empty() && !call.asked.is_empty() {
                self.matching((policy, card, now), call, |matcher| {
                    let covers = |delegation: &&Delegation| {
                        call.asked_parts().all(|(part, _)| matcher.covers(&delegation.selector, part))
                    };
                    delegations.retain(covers);
                });
            }
        }
        delegations
    }

    /// Whether the amounts of all its steps together stay within `cap`.
    fn is_within(&self, cap: &Limit) -> bool {
        let mut sums: HashMap<&Currency, Total> = HashMap::default();
        self.current().iter().filter_map(|call| call.facts.amount.as_ref()).all(|amount| {
            let Amount::Known(money) = amount else { return false };
            let sum = sums.entry(&money.currency).or_default();
            *sum = *sum + money.into();
            *sum <= cap.of(&money.currency)
        })
    }
}
