//! Replays of random histories.

use serde_json::{Value, json};

use super::random::{AGENTS, PEOPLE, Random};
use super::world::World;
use crate::Reason;
use crate::policy::{Verdict, patched};
use crate::scenario::START;
use crate::tenant::{Actor, Apply, Change};
use crate::trust::tests::{backtest, differences, history, replay};
use crate::trust::{Reader, Recorded, Replayed};

fn world(seed: u64, commands: usize, changes_policy: bool) -> World {
    let gates = json!({
        "connectors": {"crm": {"actions": {"update": {"gate": "first_use"}}}},
        "agents": {"books": {"observe_until": seed.is_multiple_of(3).then_some("2030-01-09")}},
    });
    let mut world = World::new(&patched(&Random::new(seed).policy(3), &gates), seed);
    world.changes_policy = changes_policy;
    (0..commands).for_each(|_| _ = world.step(false));
    world
}

/// Holds each replayed call against its record, and keeps the reasons that it met.
struct Faithful(u64, Vec<Reason>);

impl Reader for Faithful {
    fn read(&mut self, recorded: &Recorded, replayed: Option<&Replayed>) {
        let (event, Some(Replayed { judged, is_unknown, .. })) = (&recorded.event, replayed) else { return };
        assert_eq!(
            (Some(judged.verdict), *is_unknown),
            (event.verdict, false),
            "seed {}: {event:?} {judged:?}",
            self.0
        );
        if event.reasons != [Reason::NoApprover] {
            assert_eq!(judged.reasons, event.reasons, "seed {}: {event:?}", self.0);
        }
        self.1.extend(&judged.reasons);
    }
}

#[test]
fn a_replay_gives_every_call_the_verdict_and_reasons_that_it_got() {
    use Reason::*;
    let mut met = Vec::new();
    for seed in 0..9 {
        let memory = &mut world(seed, 700, false).memory;
        let history = history(memory, "olivia", None);
        met.extend(replay(memory, &history, Faithful(seed, Vec::new())).1);
    }
    for reason in [Approved, Observed, CannotWait, Refused, Spend, Budget, FirstUse, NearRefusal, Grant] {
        assert!(met.contains(&reason), "no call met {reason}");
    }
}

#[test]
fn a_backtest_of_the_unchanged_policy_reports_no_difference() {
    let memory = &mut world(1, 3000, true).memory;
    // The history leaves agents frozen and people disabled, under whom nothing would ask.
    let thawed =
        |names: &[&str], key: &str| Value::from_iter(names.iter().map(|name| (*name, json!({key: false}))));
    let thaw = json!({"agents": thawed(AGENTS, "frozen"), "people": thawed(PEOPLE, "disabled")});
    let (owner, thaw) = (Actor::Person("olivia".into()).into(), Apply::new(Change::Patch(thaw.to_string())));
    assert!(memory.handle(START, |tenant| tenant.apply(&owner, &thaw)).unwrap().reply.policy_version > 10);
    let report = backtest(memory, "olivia", &json!({}));
    assert!(report.calls > 1000 && report.cards_before > 100, "{report:?}");
    assert_eq!((differences(&report), report.loosens, report.cards_saved()), ([0; 6], false, 0));

    let report = backtest(memory, "olivia", &json!({"rules": {"none": {"then": "deny", "action": "*"}}}));
    assert!(report.newly_denied.groups().iter().all(|group| group.before.verdict != Verdict::Deny));
    assert_eq!((report.cards_after, report.loosens, report.newly_denied.count > 200), (0, false, true));
}
