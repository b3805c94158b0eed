//! Which changes to the policy each role applies at once, without a card.

use std::cell::LazyCell;

use foldhash::HashSet;
use serde_json::Value;

use super::change::Difference;
use super::model::{Level, Policy, Role};
use super::names::list_named;
use crate::Name;

/// Whether `person`, in `role`, may make all of the `differences` between two policies at once.
pub fn may_apply(
    role: Role,
    person: &str,
    before: &Policy,
    after: &Policy,
    differences: &[Difference],
) -> bool {
    let protected = LazyCell::new(|| protected_lists(before));
    let may_make = |difference: &Difference| {
        let path: Vec<&str> = difference.path.iter().map(String::as_str).collect();
        let is_new = difference.before.is_none();
        match (role, &path[..]) {
            (Role::Member, ["agents", agent, key]) => {
                before.agents.get(*agent).is_some_and(|agent| agent.keeper == person)
                    && (*key == "folders"
                        || *key == "frozen" && after.agents.get(*agent).is_some_and(|agent| agent.frozen))
            }
            (Role::Admin, ["agents", agent]) => after
                .agents
                .get(*agent)
                .is_none_or(|agent| agent.level != Level::Unlimited && agent.observe_until.is_none()),
            // A new keeper gets the level, so that is as good as giving it.
            (Role::Admin, ["agents", agent, "level" | "keeper"]) => {
                after.agents.get(*agent).is_some_and(|agent| agent.level != Level::Unlimited)
            }
            (Role::Admin, ["agents", _, key, ..]) => *key != "observe_until",
            (Role::Admin, ["tools" | "rules" | "routines", ..]) => true,
            (Role::Admin, ["connectors", connector]) => {
                is_new && after.document["connectors"][connector].get("actions").is_some()
            }
            (Role::Admin, ["connectors", _, "actions", _]) => is_new,
            // Accepting a tool's new definition, and the sign-off that it asks for.
            (Role::Admin, ["connectors", _, "actions", _, "definition"]) => difference.after.is_some(),
            (Role::Admin, ["connectors", connector, "actions", action, "gate"]) => {
                let [old, new] = [before, after]
                    .map(|policy| &policy.document["connectors"][connector]["actions"][action]);
                new["gate"] == "always" && new["definition"] != old["definition"]
            }
            (Role::Admin, ["people", name, "disabled"]) => {
                after.people.get(*name).is_some_and(|target| target.disabled && target.role <= Role::Member)
            }
            (Role::Admin, ["lists", list]) => !protected.contains(list),
            _ => role == Role::Owner,
        }
    };
    role != Role::Viewer && differences.iter().all(may_make)
}

/// The lists that decide what always asks, who is asked, and what is counted.
fn protected_lists(policy: &Policy) -> HashSet<&str> {
    let sections = ["routes", "delegations", "budgets"].map(|section| policy.document[section].as_object());
    let selectors =
        sections.into_iter().flatten().flat_map(|entries| entries.values()).map(|entry| &entry["to"]);
    let items = selectors.flat_map(|to| to.as_array().map_or(std::slice::from_ref(to), Vec::as_slice));
    items.filter_map(Value::as_str).filter_map(list_named).chain(["guarded", "secrets"]).collect()
}

/// The agents that the change puts on the level `unlimited`, which takes a confirmation.
pub fn newly_unlimited(before: &Policy, after: &Policy) -> Vec<Name> {
    let unlimited =
        |policy: &Policy, name| policy.agents.get(name).is_some_and(|agent| agent.level == Level::Unlimited);
    after.agents.keys().filter(|&name| unlimited(after, name) && !unlimited(before, name)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::super::tests::{changed, example};
    use super::super::{Role::*, differences};
    use super::*;

    #[test]
    fn each_change_has_a_least_role_that_applies_it_at_once() {
        let cases = [
            ("agents: {inbox: {folders: [/srv/a], frozen: true}}", Member),
            ("agents: {inbox: {folders: null}}", Member),
            ("agents: {inbox: {frozen: false}}", Admin),
            ("agents: {inbox: {tools: {folders: auto}}}", Admin),
            ("agents: {pilot: {frozen: true}}", Admin),
            ("agents: {pilot: {shared: true, folders: [/]}, inbox: {keeper: adam}}", Admin),
            ("agents: {pilot: {keeper: maya, level: full}}", Admin),
            ("agents: {pilot: {keeper: maya}}", Owner),
            ("agents: {new: {keeper: maya, level: full}, pilot: null}", Admin),
            ("agents: {pilot: {level: auto}}", Admin),
            ("agents: {inbox: {level: unlimited}}", Owner),
            ("agents: {new: {keeper: maya, level: unlimited}}", Owner),
            ("agents: {new: {keeper: maya, observe_until: 2031-01-01}}", Owner),
            ("agents: {pilot: {observe_until: 2031-01-01}}", Owner),
            ("{tools: {mail: auto}, rules: null, routines: {digest: {instructions: Other.}}}", Admin),
            ("connectors: {wiki: {internal: true, actions: {edit: {effect: write}}}}", Admin),
            (
                "connectors: {mail: {actions: {list: {effect: read}}}, web: {actions: {post: {effect: write}}}}",
                Admin,
            ),
            ("connectors: {mail: {internal: true}}", Owner),
            ("connectors: {mail: {actions: {send: {internal: true}}}}", Owner),
            ("connectors: {mail: {actions: {send: {definition: d1, gate: always}}}}", Admin),
            ("connectors: {mail: {actions: {send: {definition: d1, gate: first_use}}}}", Owner),
            ("connectors: {mail: {actions: {send: {gate: always}}}}", Owner),
            ("connectors: {mail: null}", Owner),
            ("connectors: {pay: {actions: {balance: null}}}", Owner),
            ("people: {maya: {disabled: true}, vic: {disabled: true}}", Admin),
            ("people: {adam: {disabled: true}}", Owner),
            ("people: {adam: {disabled: true, role: member}}", Owner),
            ("people: {gone: {disabled: null}}", Owner),
            ("people: {new: {role: viewer, disabled: true}}", Owner),
            ("people: {maya: {email: other@x.example}}", Owner),
            ("lists: {known: [a@x.example], rivals: [b@x.example]}", Admin),
            ("lists: {guarded: null}", Owner),
            ("lists: {secrets: []}", Owner),
            ("lists: {customers: ['*']}", Owner),
            ("lists: {payees: ['*']}", Owner),
            ("thresholds: {bulk: 1}", Owner),
            ("{timezone: UTC}", Owner),
            ("{retention: 1d}", Owner),
            ("{routes: null, tools: {mail: auto}}", Owner),
        ];
        let before = example();
        for (patch, least) in cases {
            let after = changed(&before, patch).unwrap();
            let differences = differences(&before.document, &after.document);
            for role in [Viewer, Member, Admin, Owner] {
                assert_eq!(
                    may_apply(role, "maya", &before, &after, &differences),
                    role >= least,
                    "{role}: {patch}"
                );
            }
        }
    }

    #[test]
    fn only_agents_that_were_not_unlimited_are_newly_so() {
        let before = example();
        let after =
            changed(&before, "agents: {inbox: {level: unlimited}, new: {keeper: maya, level: unlimited}}");
        assert_eq!(newly_unlimited(&before, &after.unwrap()), ["inbox", "new"]);
    }
}
