//! Backtests, suggestions, tightenings and saved scenarios, on histories that scenarios make.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::card::CardId;
use crate::event::Kind;
use crate::policy::{Policy, Verdict};
use crate::scenario::{Host, START, run_file_on};
use crate::tenant::{Actor, Apply, Caller, Change, History, Memory, Remedy, Replay};
use crate::time::{DAY, Time};
use crate::{Result, Tenant};

const ACME: &str = include_str!("../../../../tests/scenarios/acme.yaml");

fn person(name: &str) -> Caller {
    Actor::Person(name.into()).into()
}

pub fn history(memory: &mut Memory, who: &str, other: Option<&Policy>) -> Arc<History> {
    memory.handle(START, |tenant| tenant.history(&person(who), 3000 * DAY, other)).unwrap()
}

pub fn replay<R: Reader>(memory: &Memory, history: &Arc<History>, mut reader: R) -> R {
    let mut replay = Replay::new(history, history.policy.clone());
    for logged in memory.log.iter().filter(|logged| logged.event.at >= history.start) {
        let event = serde_json::to_vec(&logged.event).unwrap();
        if let Some(recorded) = history.read(&event, logged.detail.as_deref()).unwrap() {
            reader.read(&recorded, replay.play(&recorded).as_ref());
        }
    }
    reader
}

fn changed(memory: &mut Memory, patch: &Value) -> Arc<Policy> {
    memory
        .handle(START, |tenant| tenant.changed(&person("olivia"), &Change::Patch(patch.to_string())))
        .unwrap()
}

pub fn backtest(memory: &mut Memory, who: &str, patch: &Value) -> Report {
    let policy = changed(memory, patch);
    let history = history(memory, who, Some(&policy));
    replay(memory, &history, Backtest::new(&history, policy)).report
}

/// Overruled, newly allowed, asked and denied, differently routed, and unknown.
pub fn differences(report: &Report) -> [u64; 6] {
    let Report { overruled, newly_allowed, newly_asked, newly_denied, differently_routed, unknown, .. } =
        report;
    [overruled, newly_allowed, newly_asked, newly_denied, differently_routed, unknown]
        .map(|findings| findings.count)
}

struct Shared(Rc<RefCell<Memory>>);

impl Host for Shared {
    fn handle<T>(&mut self, now: Time, command: impl FnMut(&mut Tenant) -> Result<T>) -> Result<T> {
        self.0.borrow_mut().handle(now, command)
    }
}

/// The example company, with a patch, after these steps of a scenario, one a line.
fn after(with: &str, steps: &str) -> Memory {
    let steps: Vec<_> = steps.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let given = "{agent: inbox, origin: direct}";
    let text = format!(
        "policy: p\ngiven: {given}\nscenarios: [{{name: n, with: {with}, steps: [{}]}}]",
        steps.join(", ")
    );
    let mut kept = None;
    let outcomes = run_file_on(&text, &|_| Ok(ACME.into()), |policy, now| {
        Ok(Shared(kept.insert(Rc::new(RefCell::new(Memory::new(policy, now)?))).clone()))
    });
    assert_eq!(outcomes.unwrap()[0].failure, None);
    Rc::into_inner(kept.unwrap()).unwrap().into_inner()
}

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

const GRANTED: &str = "{call: mail.send, args: {to: bo@new.example}, id: c}
    {approve: c, by: adam, scope: always}
    {retry: c}
    {call: mail.send, args: {to: bo@new.example}, because: grant}";

#[test]
fn each_tightening_would_have_caught_the_call() {
    let cases = [
        (
            "{agents: {inbox: {level: full}}}",
            "{call: shell.run, args: {command: 'ls; pytest -k *'}}",
            "rule level",
        ),
        ("{agents: {inbox: {level: unlimited}}}", "{call: mail.send, args: {to: 'list:x'}}", "rule level"),
        ("{routines: {r: {agent: inbox, level: auto}}}", "{call: crm.update, routine: r}", "rule level"),
        ("{}", "{call: files.read, args: {path: /srv/a}}", "rule level"),
        ("{}", GRANTED, "rule grant level"),
        ("{agents: {inbox: {observe_until: 2031-01-01}}}", "{call: blog.post}", "observation rule"),
    ];
    for (with, steps, want) in cases {
        for position in 0..want.split(' ').count() {
            let mut memory = after(with, steps);
            let (policy, last) = (changed(&mut memory, &json!({})), memory.log.pop().unwrap());
            let recorded = Recorded::new(last.event, last.detail.as_deref(), &policy).unwrap();
            let (by, observed) = (person("olivia"), with.contains("observe"));
            let offered = memory.handle(START, |tenant| tenant.tightenings(&by, &recorded)).unwrap();
            assert_eq!(offered.iter().map(|each| each.kind).collect::<Vec<_>>().join(" "), want, "{steps}");
            memory
                .handle(START, |tenant| match &offered[position].remedy {
                    Remedy::Patch(patch) => {
                        tenant.apply(&by, &Apply::new(Change::Patch(patch.to_string()))).map(drop)
                    }
                    Remedy::Revoke(grant) => tenant.revoke_grant(&by, *grant),
                })
                .unwrap();
            let explain =
                |tenant: &mut Tenant| tenant.explain("inbox", recorded.calls.first(), &recorded.context);
            let verdict = memory.handle(START, explain).unwrap().explanations[0].verdict;
            assert_eq!(verdict == Verdict::Ask, !observed || position == 0, "{:?}", offered[position]);
        }
    }
}

#[test]
fn a_grant_is_unused_90_days_after_it_last_covered_a_call() {
    let memory = &mut after(
        "{}",
        &format!("{GRANTED}\n{{wait: 10d}}\n{{call: mail.send, args: {{to: bo@new.example}}}}"),
    );
    memory.reload().unwrap();
    let by = person("vic");
    let grant = memory
        .handle(START, |tenant| Ok(tenant.grants(&by, CardId::default()).next().cloned()))
        .unwrap()
        .unwrap();
    assert_eq!([99, 100].map(|days| grant.is_unused(START + days * DAY)), [false, true]);
}

#[test]
fn a_saved_scenario_passes_and_has_what_led_up_to_it_only_if_that_matters() {
    let pay = "call: pay.transfer, args: {payee: a, amount: 40.50, currency: USD}";
    let similar = "{call: shell.run, args: {command: pytest a}, id: c}\n{approve: c, by: maya, scope: always, similar: true}";
    let cases = [
        (
            "{}",
            "{call: crm.get}\n{call: crm.get, args: {n: null}, project: p, metadata: {a: b}, expires_in: 1h}"
                .to_owned(),
            1,
        ),
        ("{}", "{call: tasks.move, id: c}\n{retry: c, because: already_claimed}".into(), 2),
        ("{tools: {pay: auto}}", format!("{{{pay}, times: 3}}"), 3),
        ("{}", GRANTED.into(), 4),
        ("{}", format!("{similar}\n{{call: shell.run, args: {{command: pytest b}}, because: grant}}"), 3),
        (
            "{}",
            format!(
                "{{{pay}, id: c, editable: true}}\n{{approve: c, by: adam, args: {{payee: b, amount: 1, currency: USD}}}}\n{{retry: c}}"
            ),
            3,
        ),
        (
            "{}",
            format!(
                "{{{pay}, id: c}}\n{{wait: 25h}}\n{{reopen: c, by: adam}}\n{{deny: c, by: adam, note: never}}"
            ),
            6,
        ),
        (
            "{}",
            format!("{{plan: [{{{pay}}}, {{call: crm.get}}], id: c}}\n{{approve: c, by: adam}}\n{{{pay}}}"),
            3,
        ),
        ("{}", "{apply: {tools: {crm: auto}}, by: maya, id: c}\n{approve: c, by: adam}".into(), 2),
        ("{}", "{apply: {tools: {crm: auto}}, id: c}\n{cancel: c}".into(), 2),
        ("{}", "{apply: {tools: {crm: auto}}, by: adam}".into(), 1),
        ("{agents: {inbox: {observe_until: 2030-01-08}}}", "{call: blog.post}".into(), 1),
    ];
    for (with, steps, want) in cases {
        let mut memory = after(with, &steps);
        let policy = changed(&mut memory, &json!({}));
        let last = memory.log.last().unwrap().event.clone();
        let told = memory
            .log
            .into_iter()
            .skip(1)
            .map(|logged| Told::new(logged.event, logged.detail.as_deref()).unwrap());
        let (story, lead_up): (Vec<_>, Vec<_>) = told
            .filter(|told| told.event.kind != Kind::PolicyApplied || told.event.card.is_none())
            .partition(|told| {
                if last.card.is_some() { told.event.card == last.card } else { told.event.seq == last.seq }
            });
        let saved = scenario(&lead_up, &story, &policy, "p.yaml").unwrap();
        let written = crate::yaml::Source::parse(&saved.text).unwrap().value;
        assert_eq!(
            (saved.failure, written["scenarios"][0]["steps"].as_array().unwrap().len()),
            (None, want),
            "{}",
            saved.text
        );
        let frozen = changed(
            &mut after(with, &steps),
            &json!({"people": {"maya": {"disabled": true}, "adam": {"disabled": true}}}),
        );
        assert!(scenario(&lead_up, &story, &frozen, "p.yaml").unwrap().failure.is_some(), "{}", saved.text);
    }
}
