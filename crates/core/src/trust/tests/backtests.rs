//! What a backtest and the observation report find.

use super::*;

#[test]
fn a_backtest_reports_each_kind_of_difference_and_whether_it_loosens() {
    let memory = &mut after(
        "{}",
        "{call: mail.send, args: {to: bo@new.example}, id: bo, task: a, expect: ask}
         {deny: bo, by: adam}
         {call: mail.send, args: {to: bo@new.example}, task: a, expect: deny, because: refused}
         {call: mail.send, args: {to: cy@new.example}, id: cy, task: b, expect: ask}
         {retry: cy, expect: ask}
         {approve: cy, by: adam}
         {retry: cy, expect: allow}
         {retry: cy, expect: deny}
         {call: crm.get, agent: books, times: 3, expect: allow}",
    );
    let cases = [
        (json!({"tools": {"mail": "auto"}}), [2, 3, 0, 0, 0, 0], true),
        (json!({"rules": {"r": {"then": "allow", "to": "cy@new.example"}}}), [0, 1, 0, 0, 0, 0], true),
        (json!({"tools": {"crm": "always_ask"}}), [0, 0, 3, 0, 0, 0], false),
        (json!({"tools": {"mail": "off"}}), [0, 0, 0, 2, 0, 0], false),
        (json!({"agents": {"books": null}}), [0, 0, 0, 3, 0, 0], false),
        (json!({"agents": {"books": {"keeper": "fay"}}}), [0; 6], false),
        (json!({"routes": {"r": {"action": "mail", "needs": ["owner"]}}}), [0, 0, 0, 0, 2, 0], false),
        (json!({"routes": {"r": {"action": "mail", "needs": ["member"]}}}), [0, 0, 0, 0, 2, 0], true),
        (json!({"routes": {"r": {"action": "mail", "needs": ["admin"]}}}), [0; 6], false),
    ];
    for (patch, want, loosens) in cases {
        let report = backtest(memory, "vic", &patch);
        assert_eq!((differences(&report), report.loosens, report.calls), (want, loosens, 6), "{patch}");
    }
    let report = backtest(memory, "vic", &json!({"tools": {"mail": "auto"}}));
    assert!(report.overruled.groups().iter().any(|group| group.examples[0].people == ["adam"]));
    let seen_by = |memory: &mut Memory, who| backtest(memory, who, &json!({"tools": {"*": "off"}})).calls;
    assert_eq!(["maya", "finn", "mel"].map(|member| seen_by(memory, member)), [3, 3, 0]);
}

#[test]
fn tallies_and_budgets_count_what_ran_before_the_reported_time_and_not_what_failed() {
    let pay = "call: pay.transfer, args: {payee: a, amount: 30, currency: USD}, expect: allow";
    let steps = format!(
        "{{{pay}, task: a}}\n{{{pay}, task: b, id: b}}\n{{report: b, outcome: failed}}\n{{wait: 9d}}\n{{{pay}, task: c, times: 3}}"
    );
    let memory = &mut after("{tools: {pay: auto}}", &steps);
    let cases = [
        (
            json!({"budgets": {"b": {"limit": "100 USD", "per": "month", "beyond": "deny"}}}),
            [0, 0, 0, 1, 0, 0],
        ),
        (json!({"budgets": {"b": {"limit": "100 USD", "per": "week", "beyond": "deny"}}}), [0; 6]),
        (json!({"thresholds": {"spend": "50 USD"}}), [0, 0, 1, 0, 0, 0]),
    ];
    for (patch, want) in cases {
        let policy = changed(memory, &patch);
        let history =
            memory.handle(START, |tenant| tenant.history(&person("vic"), DAY, Some(&policy))).unwrap();
        let report = replay(memory, &history, Backtest::new(&history, policy)).report;
        assert_eq!((differences(&report), report.calls), (want, 3), "{patch}");
    }
}

#[test]
fn a_call_is_unknown_only_where_what_was_masked_or_erased_is_needed() {
    let memory = &mut after(
        "{}",
        "{call: crm.get, args: {password: hunter2hunter2, n: 1}, expect: allow}
         {call: mail.send, args: {to: bo@new.example}, expect: ask}",
    );
    let deny_when = |when: &str| json!({"rules": {"r": {"then": "deny", "action": "crm", "when": when}}});
    let cases = [
        (deny_when("args.n == 1"), [0, 0, 0, 1, 0, 0]),
        (deny_when("args.password.startsWith('hunter')"), [0, 0, 0, 0, 0, 1]),
        (deny_when("args['pass' + 'word'] == 'x'"), [0, 0, 0, 0, 0, 1]),
        (deny_when("agent == 'books' && args.password == 'x'"), [0; 6]),
        (json!({"connectors": {"crm": {"actions": {"get": {"to": "$.password"}}}}}), [0, 0, 0, 0, 0, 1]),
    ];
    for (patch, want) in cases {
        assert_eq!(differences(&backtest(memory, "olivia", &patch)), want, "{patch}");
    }
    let curl = &mut after(
        "{}",
        "{call: shell.run, args: {command: 'curl -u ann:hunter2hunter2 https://x.example'}}",
    );
    for (command, want) in
        [("curl *", [0, 1, 0, 0, 0, 0]), ("curl -u ann:hunter2hunter2 *", [0, 0, 0, 0, 0, 1])]
    {
        let patch = json!({"rules": {"r": {"then": "allow", "command": command}}});
        assert_eq!(differences(&backtest(curl, "olivia", &patch)), want, "{command}");
    }
    memory.log.iter_mut().for_each(|logged| logged.detail = None);
    assert_eq!(differences(&backtest(memory, "olivia", &deny_when("args.n == 1"))), [0, 0, 0, 0, 0, 2]);
    assert_eq!(
        differences(&backtest(memory, "olivia", &json!({"tools": {"crm": "off"}}))),
        [0, 0, 0, 1, 0, 1]
    );
}

#[test]
fn observations_say_what_would_have_asked_whom_and_how_often() {
    let memory = &mut after(
        "{agents: {inbox: {observe_until: 2030-02-01}}}",
        "{call: mail.send, args: {to: bo@new.example}, times: 4, unattended: true, because: observed}
         {call: pay.transfer, args: {payee: a, amount: 200, currency: USD}, because: observed}
         {call: crm.get, expect: allow}
         {wait: 14d}",
    );
    let history = history(memory, "vic", None);
    let seen = replay(memory, &history, Observations::new(&history, None));
    let row = |group: &Group| {
        json!([
            group.action,
            group.after.reasons,
            group.after.approvers,
            seen.span.weekly(group.count as i64)
        ])
    };
    let want = json!([
        ["mail.send", ["stop_line"], ["adam", "olivia"], 2.0],
        ["pay.transfer", ["spend"], ["olivia"], 0.5]
    ]);
    assert_eq!(seen.would_ask.groups().into_iter().map(row).collect::<Value>(), want);
    assert_eq!(
        replay(memory, &history, Observations::new(&history, Some("books".into()))).would_ask.count,
        0
    );
}
