//! Finds the kinds of card that people keep approving, and suggests the narrowest change that would spare them.
//!
//! Only a card that asked on rung 5 or 6 counts, so nothing is suggested for an always-gate or a tightening.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use serde_json::{Value, json};

use super::recent::Recent;
use super::recorded::PLAN;
use super::target::{self, Target};
use super::{Example, Reader, Recorded, Replayed};
use crate::card::{self, CardId};
use crate::event::Kind;
use crate::money::Money;
use crate::policy::{Level, Origin, Verdict};
use crate::reason::distinct;
use crate::tenant::History;
use crate::{Name, Reason};

const APPROVALS_MIN: usize = 10;
const TARGETS_MAX: usize = 20;
const CARDS_MAX: usize = 16_000;
const STREAKS_MAX: usize = 16_000;

#[derive(Clone, Debug)]
pub struct Suggestion {
    /// The same for as long as the kind of card is.
    pub id: Name,
    pub agent: Name,
    pub title: String,
    /// A merge patch on the policy in force.
    pub patch: Value,
    /// In a row.
    pub approvals: usize,
    /// The last ten of them, newest first.
    pub evidence: Vec<Example>,
}

/// One kind of an agent's cards. With no targets, it is all of them.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Sort {
    targets: Vec<Target>,
    currency: Option<Name>,
}

/// A card that may yet be answered.
struct Waiting {
    /// Of the parts that asked. Empty if a rule could not name them all.
    targets: Vec<Target>,
    money: Option<Money>,
    origin: Option<Origin>,
    example: Example,
    /// A loosening would lift it, and it has been neither edited nor counted.
    counts: bool,
}

#[derive(Default)]
struct Streak {
    approvals: usize,
    evidence: VecDeque<Example>,
    origins: BTreeSet<Origin>,
    requesters: BTreeSet<Name>,
    most: Option<Money>,
    /// The targets of its cards, while all have had the same.
    exact: Vec<Target>,
}

pub struct Streaks {
    history: Arc<History>,
    cards: Recent<CardId, Waiting>,
    by_agent: BTreeMap<Name, BTreeMap<Sort, Streak>>,
}

impl Streaks {
    pub fn new(history: &Arc<History>) -> Streaks {
        Streaks { history: history.clone(), cards: Recent::new(CARDS_MAX), by_agent: BTreeMap::new() }
    }

    /// Those that were not dismissed, with the most approvals first. A backtest says what each would save.
    pub fn suggestions(&self) -> Vec<Suggestion> {
        let streaks =
            self.by_agent.iter().flat_map(|(agent, streaks)| streaks.iter().map(move |each| (agent, each)));
        let mut suggestions: Vec<Suggestion> = streaks
            .filter(|(_, (_, streak))| streak.approvals >= APPROVALS_MIN)
            .filter_map(|(agent, (sort, streak))| self.suggestion(agent, sort, streak))
            .filter(|suggestion| !self.history.is_dismissed(&suggestion.id))
            .collect();
        suggestions.sort_by_key(|suggestion| {
            (std::cmp::Reverse(suggestion.approvals), suggestion.patch["rules"].is_null())
        });
        suggestions
    }

    fn suggestion(&self, name: &Name, sort: &Sort, streak: &Streak) -> Option<Suggestion> {
        let (policy, agent) = (&self.history.policy, self.history.policy.agents.get(name)?);
        let (title, patch) = if sort.targets.is_empty() {
            let patch = json!({"agents": {name.as_str(): {"level": Level::Auto}}});
            (agent.level == Level::Ask).then(|| (format!("Move {name} from the level ask to auto"), patch))?
        } else {
            let mut rule =
                json!({"then": Verdict::Allow, "agent": name, "origin": target::many(&streak.origins)});
            if agent.shared {
                rule["requester"] = target::many(&streak.requesters);
            }
            let targets = if streak.exact.is_empty() { &sort.targets } else { &streak.exact };
            let mut title = format!("Let {name} run {} without asking", target::describe(targets));
            if let Some(most) = &streak.most {
                rule["up_to"] = most.to_string().into();
                title += &format!(", up to {most}");
            }
            (title, target::add_rules(policy, &rule, targets))
        };
        let hasher = self.history.hash_key.hash("suggestion").text(name).optional(sort.currency.as_deref());
        let digest = sort.targets.iter().fold(hasher, |hasher, target| target.hashed(hasher)).finish();
        Some(Suggestion {
            id: format!("s{}", hex::encode(&digest.0[..5])).into(),
            agent: name.clone(),
            title,
            patch,
            approvals: streak.approvals,
            evidence: streak.evidence.iter().cloned().collect(),
        })
    }

    fn open(&mut self, id: CardId, recorded: &Recorded, replayed: &Replayed) {
        let call = replayed.draft.as_ref().and_then(|draft| draft.calls.first());
        let Some(call) = call.filter(|_| recorded.kind() == card::Kind::Call && !replayed.is_unknown) else {
            return;
        };
        let targets: Option<Vec<Target>> =
            call.asked_parts().map(|(part, _)| Target::of(&call.facts, part)).collect();
        let is_liftable = |reason| {
            matches!(reason, &(Reason::ToolAsk | Reason::Undeclared | Reason::StopLine | Reason::Level))
        };
        let waiting = Waiting {
            targets: targets.filter(|targets| targets.len() <= TARGETS_MAX).map(distinct).unwrap_or_default(),
            money: call.facts.money().cloned(),
            origin: recorded.event.origin,
            example: Example::of(recorded, &self.history.policy),
            counts: recorded.event.at >= self.history.since
                && recorded.event.reasons.iter().chain(&replayed.judged.reasons).all(is_liftable),
        };
        self.cards.insert(id, waiting, 1);
    }

    fn approve(&mut self, id: CardId, recorded: &Recorded) {
        let Some(card) = self.cards.get_mut(&id).filter(|card| card.counts) else { return };
        card.counts = false;
        let currency = card.money.as_ref().map(|money| money.currency.as_str().into());
        let own = Sort { targets: distinct(card.targets.iter().map(Target::widened)), currency };
        let streaks = self.by_agent.entry(recorded.agent().into()).or_default();
        for sort in [Sort::default()].into_iter().chain((!own.targets.is_empty()).then_some(own)) {
            let streak = streaks
                .entry(sort)
                .or_insert_with(|| Streak { exact: card.targets.clone(), ..Streak::default() });
            streak.approvals += 1;
            streak.evidence.truncate(APPROVALS_MIN - 1);
            streak
                .evidence
                .push_front(Example { people: recorded.event.votes.clone(), ..card.example.clone() });
            streak.origins.extend(card.origin);
            streak.requesters.extend(recorded.event.requester.clone());
            streak.most =
                streak.most.take().into_iter().chain(card.money.clone()).max_by_key(|money| money.amount);
            if streak.exact != card.targets {
                streak.exact.clear();
            }
        }
        // Makes room at the cost of the shortest streaks.
        for shortest in 1.. {
            if self.by_agent.values().map(BTreeMap::len).sum::<usize>() <= STREAKS_MAX {
                break;
            }
            self.by_agent
                .values_mut()
                .for_each(|streaks| streaks.retain(|_, streak| streak.approvals > shortest));
        }
    }

    /// Ends the streaks that share a target with the card or, if its targets are not known, its action.
    fn object(&mut self, id: CardId, recorded: &Recorded) {
        let (mut targets, action) = (Vec::new(), recorded.action());
        if let Some(card) = self.cards.get_mut(&id) {
            card.counts = false;
            targets = card.targets.iter().map(Target::widened).collect();
        }
        let is_hit = |target: &Target| match targets.is_empty() {
            true => action == PLAN || target.may_be_of(action),
            false => targets.contains(target),
        };
        if let Some(streaks) = self.by_agent.get_mut(recorded.agent()) {
            streaks.retain(|sort, _| !sort.targets.is_empty() && !sort.targets.iter().any(is_hit));
        }
    }
}

impl Reader for Streaks {
    fn read(&mut self, recorded: &Recorded, replayed: Option<&Replayed>) {
        match (recorded.event.kind, recorded.event.card, replayed) {
            (Kind::CardOpened, Some(id), Some(replayed)) => self.open(id, recorded, replayed),
            (Kind::CardApproved, Some(id), _) => self.approve(id, recorded),
            (Kind::CardEdited | Kind::CardRevised | Kind::CardDenied, Some(id), _) => {
                self.object(id, recorded)
            }
            (Kind::CardClaimed, Some(id), _) => _ = self.cards.remove(&id),
            _ => {}
        }
    }
}
