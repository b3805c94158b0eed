//! Nothing in a scenario file passes silently, and each failure says where and why.

use sayso_core::scenario::run_file;

const ACME: &str = include_str!("../../../../tests/scenarios/acme.yaml");
const HEAD: &str = "policy: acme.yaml\ngiven: {agent: inbox, origin: direct}\nscenarios:\n";

/// What went wrong in each scenario, or in the file.
fn run(text: &str, policy: &str) -> Result<Vec<String>, String> {
    let read =
        |name: &str| if name == "acme.yaml" { Ok(policy.to_owned()) } else { Err("no such file".into()) };
    let outcomes = run_file(text, &read).map_err(|problem| problem.to_string())?;
    Ok(outcomes
        .into_iter()
        .map(|outcome| outcome.failure.map(|problem| problem.to_string()).unwrap_or_default())
        .collect())
}

#[test]
fn a_step_that_is_wrong_or_mistyped_fails_on_its_line() {
    #[rustfmt::skip]
    let cases = [
        ("{retry: c1, expect: allow}", "expected allow, but found ask (stop_line)"),
        ("{retry: c1, expect: ask, because: [stop_line, spend]}", "expected ask (stop_line, spend), but found ask (stop_line)"),
        ("{card: c1, approvers: [adam]}", "expected the approvers [adam], but found [adam, olivia]"),
        ("{call: crm.get, approvers: []}", "expected the approvers [], but found no card"),
        ("{card: c1, reminders: 1}", "expected 1 reminders, but found 0"),
        ("{retry: c1, runs: {}}", "expected it to run {}, but found that nothing runs"),
        ("{call: crm.get, args: {n: 9007199254740993}, runs: {n: 9007199254740992}}", r#"but found {"n":9007199254740993}"#),
        ("{approve: c1, by: vic}", "expected no error, but found error (not_eligible): vic may not approve"),
        ("{approve: c1, by: adam, expect: error}", "expected error, but found approved"),
        ("{approve: c1, by: vic, expect: error, because: closed}", "expected error (closed), but found error (not_eligible)"),
        ("{report: c1, outcome: failed}", "expected no error, but found error (not_found)"),
        ("{apply: {rulez: {}}, by: olivia}", "found error (invalid): unknown key `rulez`; did you mean `rules`?"),
        ("{call: crm.get, args: {n: '{n}'}, times: 3, runs: {n: '1'}}", "with n = 2: expected it to run"),
        ("{retry: c2, expect: error}", "unknown id `c2`; did you mean `c1`?"),
        ("{call: crm.get, expcet: deny}", "unknown key `expcet`; did you mean `expect`?"),
        ("{cal: crm.get}", "unknown key `cal`; did you mean `call`?"),
        ("{expect: allow}", "a step needs one of `call`"),
        ("{deny: c1, by: adam, scope: task}", "the key `scope` does not belong to a `deny` step"),
        ("{retry: c1, card: c1}", "the key `card` does not belong to a `retry` step"),
        ("{wait: 1h, expect: error}", "the key `expect` does not belong to a `wait` step"),
        ("{card: c1, expect: pendng}", "expect: unknown word `pendng`; did you mean `pending`?"),
        ("{retry: c1, expect: pending}", "expect: unknown word `pending`"),
        ("{retry: c1, because: stopline}", "because: unknown reason `stopline`; did you mean `stop_line`?"),
        ("{retry: c1, expect: }", "expect: this key has no value"),
        ("{call: crm.get, origin: desk}", "origin: unknown word `desk`"),
        ("{call: crm.get, facts: {amont: 1}}", "did you mean `amount`?"),
        ("{call: crm.get, agent: null}", "`agent` is missing"),
        ("{plan: [{call: crm.get, arg: {}}]}", "plan[0]: unknown key `arg`"),
        ("{call: crm.get, times: 0}", "times: expected a number from 1 to 100000"),
        ("{call: crm.get, times: 100001}", "times: expected a number from 1 to 100000"),
        ("{wait: 5}", "wait: `5` is not a duration"),
        ("{report: c1}", "`outcome` is missing"),
        ("wait", "expected a map"),
    ];
    for (step, cause) in cases {
        let text = format!(
            "{HEAD}- name: a\n  steps:\n  - {{call: blog.post, id: c1}}\n  - {step}\n- {{name: b, steps: [wait: 1h]}}"
        );
        let failures = run(&text, ACME).expect(step);
        assert!(failures[0].starts_with("line 7: ") && failures[0].contains(cause), "{step}: {failures:?}");
        assert_eq!(failures[1], "", "{step}");
    }
}

#[test]
fn a_mistake_beside_the_steps_fails_its_scenario() {
    let cases = [
        ("- name: a\n  step: []", "line 5: unknown key `step`; did you mean `steps`?"),
        ("- name: a\n  steps: []", "line 5: steps: expected a list of at least one"),
        ("- steps: [wait: 1h]", "line 4: `name` is missing"),
        (
            "- name: a\n  given: {tsak: t}\n  steps: [wait: 1h]",
            "line 5: given: unknown key `tsak`; did you mean `task`?",
        ),
        (
            "- name: a\n  steps: [wait: 1h]\n  with:\n    tools: {crm: aut}",
            "line 7: with.tools.crm: unknown word `aut`; did you mean `auto`?",
        ),
    ];
    for (scenario, failure) in cases {
        assert_eq!(run(&format!("{HEAD}{scenario}"), ACME), Ok(vec![failure.to_owned()]));
    }
}

#[test]
fn a_mistake_in_the_file_or_its_policy_runs_nothing() {
    let good = format!("{HEAD}- {{name: a, steps: [wait: 1h]}}");
    let cases = [
        (good.replace("given", "gvien"), ACME, "line 2: unknown key `gvien`; did you mean `given`?"),
        (good.replace("acme", "other"), ACME, "line 1: policy: no such file"),
        (HEAD.to_owned(), ACME, "line 3: scenarios: expected a list of at least one"),
        (String::new(), ACME, "line 1: expected a map"),
        (
            good.clone(),
            "people:\n  o: {role: ownr}",
            "line 1: policy: acme.yaml:2: people.o.role: unknown word `ownr`",
        ),
        (good.clone(), "people: {}\npeople: {}", "line 1: policy: acme.yaml:2: "),
    ];
    for (text, policy, cause) in cases {
        let problem = run(&text, policy).expect_err(cause);
        assert!(problem.starts_with(cause), "{cause}: {problem}");
    }
}

#[test]
fn files_saved_on_windows_give_the_same_results() {
    let text = format!("{HEAD}- name: é\n  steps:\n  - {{call: crm.get, expect: deny}}\n");
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(
        run(&saved(&text), &saved(ACME)),
        Ok(vec!["line 6: expected deny, but found allow (level)".to_owned()])
    );
}
