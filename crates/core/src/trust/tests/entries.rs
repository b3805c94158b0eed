//! Tightenings, unused grants and saved scenarios.

use super::*;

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
