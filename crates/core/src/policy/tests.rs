//! Whole policies: what compiles, into what, and how the rest is refused.

use serde_json::{Value, json};

use super::*;
use crate::recipient::Recipient;
use crate::time::{DAY, HOUR};
use crate::yaml::{Problem, Source, to_yaml};

const EXAMPLE: &str = r#"
timezone: Europe/Berlin
retention: 90d
thresholds: {spend: [100 usd, 90 EUR]}
people:
  olivia: {role: owner}
  adam: {role: admin}
  maya: {role: member, groups: [marketing], email: Maya@acme.example, slack: U024BE7LH, telegram: 5550101}
  vic: {role: viewer}
  gone: {role: member, disabled: true}
agents:
  inbox: {keeper: maya, folders: [/srv/inbox, ~/mail, 'C:\work'], tools: {mail.send: always_ask, shell: off}}
  pilot: {keeper: olivia, level: unlimited, observe_until: 2030-01-08}
connectors:
  mail:
    actions:
      send: {effect: message, to: [$.to, $.cc]}
  pay:
    internal: true
    actions:
      balance: {effect: read}
      refunds.create: {effect: pay, internal: false, amount: $.amount, currency: $.currency}
lists:
  guarded: [+15550100]
  secrets: ["*.p12"]
  customers: ["*@client.example"]
  payees:
rules:
  short: {then: allow, action: calendar.create, project: 2024, when: args.minutes < 30}
routes:
  refunds:
    action: pay.refunds.create
    needs: [group:finance, [person:maya, requester]]
    escalate: {after: 4h, to: owner}
delegations:
  mail: {from: olivia, delegate: group:marketing, to: list:customers, up_to: 5 USD, until: 2030-06-30}
budgets:
  ads: {limit: 500 USD, per: month, to: [a@x.example, list:payees]}
routines:
  digest: {agent: inbox, instructions: Mail the digest., allow: [mail.send]}
"#;

pub fn yaml(text: &str) -> Value {
    Source::parse(text).unwrap().value
}

pub fn example() -> Policy {
    Policy::compile(yaml(EXAMPLE), None).unwrap()
}

pub fn changed(policy: &Policy, patch: &str) -> Result<Policy, Problem> {
    Policy::compile(patched(&policy.document, &yaml(patch)), Some(policy))
}

#[test]
fn a_policy_compiles_to_what_it_says() {
    let policy = example();
    let recipient = |text| Recipient::parse(text).unwrap().remove(0);
    assert_eq!((policy.expires, policy.retention, policy.thresholds.bulk), (DAY, Some(90 * DAY), 25));
    assert_eq!(policy.thresholds.spend.0[0].to_string(), "100 USD");
    assert_eq!(policy.thresholds.owner_spend.0[0].to_string(), "50 USD");
    for address in ["maya@acme.example", "U024BE7LH", "5550101"] {
        assert!(policy.known.covers(&recipient(address)), "{address}");
    }
    assert!(policy.guarded.catches(&recipient("+1 555 0100")));
    assert_eq!(policy.secrets.len(), 1);
    assert_eq!(
        (policy.agents["inbox"].level, policy.agents["inbox"].tools["shell"]),
        (Level::Ask, ToolSetting::Off)
    );
    assert_eq!(policy.agents["pilot"].observe_until.unwrap().to_string(), "2030-01-08T23:00:00.000Z");
    assert!(policy.actions["pay.balance"].internal && !policy.actions["pay.refunds.create"].internal);
    assert_eq!(
        (policy.actions["screen.use"].gate, policy.actions["screen.use"].taints),
        (Some(Gate::FirstUse), true)
    );
    assert_eq!(policy.rules[0].selector.project, Some(vec!["2024".into()]));
    let seats = policy.routes[0]
        .needs
        .iter()
        .map(|seat| seat.iter().map(Sitter::to_string).collect::<Vec<_>>().join("|"));
    assert_eq!(seats.collect::<Vec<_>>(), ["group:finance", "person:maya|requester"]);
    assert_eq!(policy.routes[0].escalate, Some(Escalation { after: 4 * HOUR, to: vec![Sitter::Owner] }));
    let delegation = &policy.delegations[0];
    assert!(delegation.delegate.includes("maya", &policy.people["maya"]));
    assert!(delegation.selector.to.as_ref().unwrap()[0].covers(&recipient("a@client.example")));
    assert_eq!((&delegation.covers[..], policy.budgets[0].beyond), (&[Matter::Spend][..], Verdict::Ask));
}

#[test]
fn however_a_file_is_saved_it_is_the_same_policy() {
    let document = example().document;
    let windows = format!("\u{feff}{}tools:\r\nexpires:\r\n", EXAMPLE.replace('\n', "\r\n"));
    for text in [windows, document.to_string(), to_yaml(&document)] {
        assert_eq!(Policy::compile(yaml(&text), None).unwrap().document, document);
    }
}

#[test]
fn what_is_unusual_but_clear_is_accepted() {
    let patches = [
        "{people: {Zoë Ng: {role: member, groups: a}}, agents: {büro: {keeper: Zoë Ng}}}",
        "rules: {r: {then: deny, action: [wiki, wiki.search, sayso.apply, '*'], requester: [role:admin, group:none]}}",
        "rules: {r: {then: ask, when: true, to: [], command: git push *, path: ~/private/**}}",
        "connectors: {files: {internal: true, actions: {copy: {effect: write}}}}",
        "connectors: {a: {actions: {b: {effect: pay}, c: {effect: write, amount: $.n}, d: {effect: read, currency: sparks}}}}",
        "routes: {r: {needs: admin, gate: always}}",
    ];
    let policy = example();
    for patch in patches {
        assert_eq!(changed(&policy, patch).err(), None, "{patch}");
    }
}

#[test]
fn a_mistake_is_refused_with_its_place_and_the_next_step() {
    let cases = [
        ("rulez: {}", "unknown key `rulez`; did you mean `rules`?"),
        (
            "timezone: Europe/Berln",
            "timezone: unknown time zone `Europe/Berln`; did you mean `Europe/Berlin`?",
        ),
        ("timezone: Berlin", "did you mean `Europe/Berlin`?"),
        ("expires: 24", "expires: `24` is not a duration"),
        ("expires: 0h", "longer than 0s"),
        ("thresholds: {spend: 100}", "thresholds.spend: `100` is not an amount"),
        ("thresholds: {spend: [1 USD, 2 usd]}", "thresholds.spend[1]: USD is given twice"),
        ("people: null", "`people` is missing"),
        ("people: {olivia: {disabled: true}}", "people: there must be an owner"),
        ("people: {vic: {role: veiwer}}", "people.vic.role: unknown word `veiwer`; did you mean `viewer`?"),
        ("people: {vic: {disabled: yes}}", "expected true or false, but found the text `yes`"),
        ("people: {vic: {email: '*@x.example'}}", "cannot be a pattern"),
        ("people: {vic: {telegram: '5550101'}}", "`maya` has the same account"),
        ("people: {'': {role: member}}", "cannot be empty"),
        ("people: {\"a\\e\": {role: member}}", r"people.a\u{1b}: a name cannot hold control"),
        ("people: {maya: null}", "agents.inbox.keeper: unknown person `maya`"),
        ("agents: {inbox: {folders: [src]}}", "agents.inbox.folders[0]: the folder `src` is relative"),
        ("agents: {inbox: {tools: {mail.sned: off}}}", "did you mean `mail.send`?"),
        ("tools: {mail: false}", "tools.mail: expected one of `auto`, `ask`, `always_ask`, `off`"),
        ("tools: {files.remove: off}", "unknown action `files.remove`"),
        ("tools: {wiki.*: off}", "a whole connector"),
        ("connectors: {sayso: {}}", "Sayso's own"),
        ("connectors: {a.b: {}}", "cannot hold `.`"),
        ("connectors: {files: {actions: {delete: {effect: read}}}}", "`files.delete` is built in"),
        ("connectors: {files: {internal: false}}", "would change the built-in actions"),
        ("connectors: {a: {actions: {b: {effect: message, to: []}}}}", "a `message` needs `to`"),
        ("connectors: {a: {actions: {b: {effect: pay, amount: total}}}}", "did you mean `$.total`?"),
        ("connectors: {a: {actions: {b: {effect: pay, amount: '$[?((((((@.a))))))]'}}}}", "at most"),
        ("lists: {a: ['list:customers']}", "cannot name another list"),
        ("rules: [{then: allow}]", "rules: expected a map"),
        ("rules: {r: {action: mail}}", "rules.r: `then` is missing"),
        ("rules: {r: {then: allow, acton: crm.get}}", "rules.r: unknown key `acton`; did you mean `action`?"),
        ("rules: {r: {then: deny, action: 'wiki.a, wiki.b'}}", "as a list"),
        (
            "rules: {r: {then: deny, agent: inbx}}",
            "rules.r.agent: unknown agent `inbx`; did you mean `inbox`?",
        ),
        ("rules: {r: {then: deny, requester: [maya, role:admn]}}", "requester[1]: unknown role `admn`"),
        ("rules: {r: {then: deny, to: list:custmers}}", "did you mean `customers`?"),
        ("rules: {r: {then: deny, to: list:secrets}}", "holds paths"),
        ("rules: {r: {then: deny, path: list:secrets}}", "only `to` can name a list"),
        ("rules: {r: {then: deny, when: arg.a}}", "rules.r.when: unknown variable `arg`"),
        ("rules: {r: {then: deny, until: tomorrow}}", "not a date or a time"),
        ("routes: {r: {needs: []}}", "routes.r.needs: a route needs from 1"),
        ("routes: {r: {needs: [[]]}}", "empty seat"),
        (
            "routes: {r: {needs: [maya]}}",
            "routes.r.needs[0]: unknown seat `maya`; did you mean `person:maya`?",
        ),
        ("routes: {r: {needs: [person:mya]}}", "did you mean `maya`?"),
        ("routes: {r: {needs: [admin], gate: first_use}}", "expected one of `always`"),
        ("delegations: {d: {from: olivia, delegate: role:admin}}", "delegations.d.delegate: unknown person"),
        ("budgets: {ads: {beyond: allow}}", "budgets.ads.beyond: unknown word `allow`"),
        ("routines: {digest: {allow: [mail.list]}}", "routines.digest.allow[0]: unknown action"),
        ("5", "expected a map"),
    ];
    let policy = example();
    for (patch, cause) in cases {
        let problem = changed(&policy, patch).err().map(|problem| problem.to_string()).unwrap_or_default();
        assert!(problem.contains(cause), "{patch}: {problem}");
    }
}

#[test]
fn a_problem_in_a_file_has_the_line_of_its_key_however_the_file_is_applied() {
    let current = example().document;
    for (key, cause) in
        [("to:", "no value"), ("when:", "no value"), ("tainted:", "no value"), ("acton: a", "`action`")]
    {
        let text = format!("people: {{o: {{role: owner}}}}\nrules:\n  short:\n    then: allow\n    {key}\n");
        let source = Source::parse(&text).unwrap();
        let documents = [
            source.value.clone(),
            patched(&current, &patch_between(&current, &source.value)),
            patched(&current, &file_patch(&Value::Null, &source.value, &current)),
        ];
        for document in documents {
            let problem = source.locate(Policy::compile(document, None).unwrap_err());
            assert!(problem.line == Some(5) && problem.message.contains(cause), "{key}: {problem}");
        }
    }
}

#[test]
fn the_largest_policy_loads_and_a_larger_one_is_refused() {
    let note = "n".repeat(730);
    let rule = |n| format!("  r{n}: {{then: allow, action: a.b{n}, when: 'args.n <= {n}', note: {note}}}\n");
    let text =
        format!("people: {{o: {{role: owner}}}}\nrules:\n{}", (0..10_000).map(rule).collect::<String>());
    let limits = crate::Limits::default();
    let policy = limits.compile(yaml(&text), None, None).unwrap();
    assert_eq!(policy.rules.len(), 10_000);

    let raised = crate::Limits { rules: 10_001, policy_bytes: 10 << 20, ..limits };
    let cases = [
        (json!({"rules": {"more": {"then": "ask"}}}), "10000 rules"),
        (json!({"rules": {"r0": {"note": "n".repeat(1 << 20)}}}), "8388608 bytes"),
    ];
    for (patch, cause) in cases {
        let larger = patched(&policy.document, &patch);
        assert!(limits.compile(larger.clone(), None, None).unwrap_err().to_string().contains(cause));
        assert!(raised.compile(larger, Some(&policy), None).is_ok());
    }
}

#[test]
fn an_unchanged_condition_is_not_parsed_again() {
    let before = example();
    let after = changed(&before, "rules: {short: {project: other}}").unwrap();
    let text = |policy: &Policy| policy.rules[0].selector.when.as_ref().unwrap().text().as_ptr();
    assert_eq!(text(&before), text(&after));
}

#[test]
fn the_reference_s_example_compiles() {
    let reference = include_str!("../../../../docs/policy.md");
    let example = reference.split("```yaml").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    assert_eq!(Policy::compile(yaml(example), None).err(), None);
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/policy.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, format!("{:#}\n", json_schema())).unwrap();
    }
    let published: Value = std::fs::read_to_string(path).unwrap().parse().unwrap();
    assert!(
        published == json_schema(),
        "docs/policy.schema.json is stale; run this test with UPDATE_SCHEMA=1"
    );
}
