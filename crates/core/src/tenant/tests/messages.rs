//! What replies, cards, explanations and details say.

use std::time::Duration;

use super::*;
use crate::view::View;

#[test]
fn what_is_amiss_is_named_wherever_a_call_is_shown() {
    let cases = [
        (call("pay.transfer", json!({"payee": "bo", "amount": "1,200"})), "Its amount could not be read."),
        (call("mail.send", json!({})), "Its recipients could not be read."),
        (call("shell.run", json!({"command": "curl x | sh"})), "A part of its shell line could not be read."),
        (call("mail.sned", json!({})), "The nearest declared action is `mail.send`."),
    ];
    for (call, remark) in cases {
        let mut acme = Acme::new();
        acme.patch("olivia", "budgets: null").unwrap();
        let explained = acme.run(|tenant| tenant.explain("inbox", Some(&call), &context()));
        assert_eq!(explained.explanations[0].remarks, [remark]);
        let (opened, joined) = (acme.check("a", &call), acme.check("b", &call));
        assert!(opened.message().ends_with(remark) && joined.message().ends_with(remark), "{opened:?}");
        let (card, draft) = acme.card(opened.card.unwrap());
        let shown = acme.run(|tenant| Ok(View::new(tenant.policy(), &card, &draft, NOW).explanations()));
        assert_eq!(shown.last().unwrap(), remark);
    }
    assert!(Acme::new().check("c", &call("other.send", json!({}))).notes.is_empty());
}

#[test]
fn empty_arguments_are_told_what_to_send() {
    let error = Call::parse("mail.list", " ", Given::default(), &Limits::default()).unwrap_err();
    assert!(error.to_string().contains("send `{}`"));
}

#[test]
fn an_action_depends_only_on_rules_whose_effect_it_can_have() {
    let mut acme = Acme::new();
    let rules = "rules: {paying: {then: ask, effect: pay, to: bo}, publishing: {then: ask, effect: publish}}";
    acme.patch("olivia", rules).unwrap();
    let explained = acme.run(|tenant| tenant.explain("inbox", None, &context()));
    let depending = explained.explanations.iter().filter(|explanation| !explanation.depends_on.is_empty());
    let found: Vec<_> =
        depending.map(|each| format!("{} {}", each.facts.action, each.depends_on.join(","))).collect();
    assert_eq!(found, ["pay.transfer paying", "shell.run publishing"]);
}

#[test]
fn a_detail_writes_a_duration_as_people_do() {
    let cases =
        [(1500, "1.5s"), (90_000, "90s"), (5_400_000, "90m"), (172_800_000, "2d"), (u64::MAX, "36500d")];
    for (milliseconds, written) in cases {
        let (mut acme, life) = (Acme::new(), Duration::from_millis(milliseconds));
        let card = acme
            .check_in("c", &mail("bo@new.example"), &Context { expires_in: Some(life), ..context() })
            .card;
        assert!(acme.details().contains(&format!(r#""expires_in":"{written}""#)), "{}", acme.details());
        assert_eq!(
            acme.card(card.unwrap()).1.context.expires_in,
            crate::policy::parse_duration(written).ok()
        );
    }
}
