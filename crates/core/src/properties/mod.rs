//! What holds for every policy and every sequence of commands, tried on seeded random ones.

mod backtests;
mod random;
mod world;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use self::random::Random;
use self::world::World;
use crate::Limits;
use crate::case::Case;
use crate::digest::HashKey;
use crate::path::Match;
use crate::policy::{Policy, patched};
use crate::rule_index::RuleIndex;
use crate::scenario::START;
use crate::select::Matcher;
use crate::tenant::Memory;
use crate::turn::Turn;

fn trace(policy: &Value, seed: u64, commands: usize, restarts: bool) -> Vec<String> {
    let mut world = World::new(policy, seed);
    (0..commands).map(|_| world.step(restarts)).collect()
}

#[test]
fn the_order_of_entries_never_matters() {
    for seed in 0..30 {
        let mut random = Random::new(seed);
        let policy = random.policy(8);
        let shuffled = random.shuffled(&policy);
        assert_ne!(policy, shuffled);
        assert_eq!(trace(&policy, seed, 60, false), trace(&shuffled, seed, 60, false), "seed {seed}");
    }
}

#[test]
fn adding_a_tightening_never_loosens_a_verdict() {
    let mut tightened = 0;
    for seed in 0..80 {
        let mut random = Random::new(seed);
        let (policy, tightening) = (random.policy(6), random.tightening());
        let mut tenants = [policy.clone(), patched(&policy, &tightening)]
            .map(|policy| Memory::new(&policy.to_string(), START).unwrap());
        for _ in 0..25 {
            let ((agent, context), call) = (random.turn(), random.call());
            let [before, after] = tenants.each_mut().map(|memory| {
                let explained = memory.handle(START, |tenant| tenant.explain(agent, Some(&call), &context));
                explained.unwrap().explanations[0].verdict
            });
            assert!(after >= before, "seed {seed}: {tightening} made {call:?} {after}");
            tightened += usize::from(after > before);
        }
    }
    assert!(tightened > 50, "only {tightened} verdicts were tightened");
}

#[test]
fn the_index_finds_every_rule_that_a_scan_finds() {
    let (key, mut matches) = (HashKey::new(&[0; 32]), 0);
    for seed in 0..30 {
        let mut random = Random::new(seed);
        let policy = Policy::compile(random.policy(100), None).unwrap();
        let index = RuleIndex::new(&policy.rules);
        for _ in 0..40 {
            let ((agent, context), call) = (random.turn(), random.call());
            let turn = Turn::new(&policy, agent, &context, &key).unwrap();
            let case = Case::new(&turn, &call, &key, &Limits::default()).unwrap();
            let matcher = Matcher::new(case.subject(false, START));
            for part in &case.facts.parts {
                let candidates = index.candidates(&matcher.subject, part);
                for (position, rule) in policy.rules.iter().enumerate() {
                    if matcher.catches(&rule.selector, part) != Match::No
                        || matcher.covers(&rule.selector, part)
                    {
                        let written = &policy.document["rules"][rule.name.as_str()];
                        assert!(candidates.contains(&position), "seed {seed}: {written} for {call:?}");
                        matches += 1;
                    }
                }
            }
        }
    }
    assert!(matches > 1000, "only {matches} rules matched");
}

/// [`World::step`] asserts that no card is claimed twice, that the budget holds, and who answers.
#[test]
fn no_sequence_breaks_a_guarantee_and_a_restart_changes_nothing() {
    let mut seen: BTreeMap<&str, usize> =
        ["Allow [Approved]", "OverBudget", "AlreadyClaimed", "NotEligible", "Blocked", "Expired", "Grant"]
            .map(|event| (event, 0))
            .into();
    for seed in 0..12 {
        let budget = json!({"limit": world::BUDGET.to_string() + " USD", "per": "day", "beyond": "deny"});
        let policy = patched(&Random::new(seed).policy(1), &json!({"budgets": {"hard": budget}}));
        let steady = trace(&policy, seed, 250, false);
        assert_eq!(steady, trace(&policy, seed, 250, true), "seed {seed}");
        for (event, count) in &mut seen {
            *count += steady.iter().filter(|line| line.contains(event)).count();
        }
    }
    let is_lively = seen["Allow [Approved]"] >= 50 && seen.values().all(|count| *count > 0);
    assert!(is_lively, "the sequences are too tame: {seen:?}");
}
