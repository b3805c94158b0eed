//! What is suggested, and what never is.

use super::*;

/// A call that asks, an answer, and the claim if it is approved, `times` times in tasks of their own.
fn answered(times: usize, call: &str, answer: &str) -> String {
    let claim = if answer.starts_with("approve") { "{retry: c, expect: allow}\n" } else { "" };
    let round = |n: usize| {
        let call = call.replace('#', &n.to_string());
        format!("{{{call}, id: c, task: t{n}{}, expect: ask}}\n{{{answer}}}\n{claim}", answer.len())
    };
    (1..=times).map(round).collect()
}

const TO_BO: &str = "call: mail.send, args: {to: bo@new.example, n: #}";
const APPROVE: &str = "approve: c, by: olivia";

fn suggestions(memory: &mut Memory, who: &str) -> Vec<Suggestion> {
    let history = history(memory, who, None);
    replay(memory, &history, Streaks::new(&history)).suggestions()
}

/// Their rules, without their names.
fn suggested_rules(memory: &mut Memory) -> Value {
    let patches = suggestions(memory, "olivia").into_iter().map(|suggestion| suggestion.patch);
    patches.flat_map(|patch| patch["rules"].as_object().cloned().unwrap_or_default().into_values()).collect()
}

#[test]
fn only_ten_approvals_in_a_row_of_a_card_that_a_rule_can_lift_suggest_one() {
    let approved = |times, call| answered(times, call, APPROVE);
    let around = |between: String| {
        approved(5, TO_BO) + &between + &approved(5, "call: mail.send, args: {to: BO@new.example}")
    };
    let edit = "approve: c, by: olivia, args: {to: bo@new.example}";
    let bo = json!([{"then": "allow", "agent": "inbox", "origin": "direct", "action": "mail.send", "to": "bo@new.example"}]);
    let cases = [
        ("ten", approved(10, TO_BO), bo.clone()),
        ("nine", approved(9, TO_BO), json!([])),
        ("a denial between", around(answered(1, TO_BO, "deny: c, by: adam")), json!([])),
        ("a revise between", around(answered(1, TO_BO, "revise: c, by: adam")), json!([])),
        ("an edit between", around(answered(1, &format!("{TO_BO}, editable: true"), edit)), json!([])),
        ("a denial after", approved(10, TO_BO) + &answered(1, TO_BO, "deny: c, by: adam"), json!([])),
        ("a cancel between", around(answered(1, TO_BO, "cancel: c")), bo.clone()),
        (
            "another denied",
            around(answered(1, "call: mail.send, args: {to: cy@x.example}", "deny: c, by: adam")),
            bo,
        ),
        ("ten recipients", approved(10, "call: mail.send, args: {to: b#@new.example}"), json!([])),
        ("guarded", approved(10, "call: mail.send, args: {to: counsel@law.example}"), json!([])),
        (
            "spend",
            approved(10, "call: pay.transfer, args: {payee: a, amount: 200, currency: USD}"),
            json!([]),
        ),
        ("a pattern", approved(10, "call: mail.send, args: {to: '*@new.example'}"), json!([])),
        ("a list", approved(10, "call: mail.send, args: {to: 'list:customers'}"), json!([])),
        ("a glob", approved(10, "call: shell.run, args: {command: 'make *'}"), json!([])),
    ];
    for (case, steps, want) in cases {
        assert_eq!(suggested_rules(&mut after("{}", &steps)), want, "{case}");
    }
}

#[test]
fn a_suggestion_is_narrow_spares_its_cards_and_goes_once_accepted_or_dismissed() {
    let cases = [
        (
            "call: pay.transfer, args: {payee: Host, amount: #, currency: USD}",
            json!([{"to": "Host", "up_to": "10 USD"}]),
        ),
        ("call: files.write, args: {path: /tmp/out/#.txt}", json!([{"path": "/tmp/out/*"}])),
        ("call: files.write, args: {path: /tmp/a.txt, n: #}", json!([{"path": "/tmp/a.txt"}])),
        (
            "call: shell.run, args: {command: 'make test > /tmp/log'}",
            json!([{"path": "/tmp/log"}, {"command": "make test"}]),
        ),
        ("call: crm.update, agent: assistant, requester: fay", json!([{"requester": "fay"}])),
    ];
    for (call, want) in cases {
        let memory = &mut after("{}", &answered(10, call, APPROVE));
        let mut rules = suggested_rules(memory);
        for rule in rules.as_array_mut().unwrap() {
            rule.as_object_mut()
                .unwrap()
                .retain(|key, _| !["then", "agent", "origin", "action"].contains(&&**key));
        }
        assert_eq!(rules, want, "{call}");
        let rule = suggestions(memory, "olivia").remove(0);
        let report = backtest(memory, "olivia", &rule.patch);
        assert_eq!(
            (report.cards_saved(), report.span.weekly(10), rule.evidence.len()),
            (10, 10.0, 10),
            "{call}"
        );
        let accept = Apply::new(Change::Patch(rule.patch.to_string()));
        memory.handle(START, |tenant| tenant.apply(&person("adam"), &accept)).unwrap();
        assert!(suggestions(memory, "olivia").is_empty(), "{call}");
    }

    let memory = &mut after("{}", &answered(10, "call: crm.update", APPROVE));
    let level = suggestions(memory, "maya").remove(1);
    assert_eq!(level.patch, json!({"agents": {"inbox": {"level": "auto"}}}));
    assert!(suggestions(memory, "finn").is_empty());
    memory.handle(START, |tenant| tenant.dismiss(&person("maya"), &level)).unwrap_err();
    memory.handle(START, |tenant| tenant.dismiss(&person("adam"), &level)).unwrap();
    memory.reload().unwrap();
    assert!(matches!(&suggestions(memory, "olivia")[..], [rule] if rule.id != level.id));
}
