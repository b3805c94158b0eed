//! Records that an earlier build stored still load, and their tenant carries on.
//!
//! `records.txt` is never written again for a change of encoding: such a change must read it as it is.
//! Its first line has the last event's number, and each other line a key and a value in hexadecimal.

use std::collections::BTreeSet;
use std::time::Duration;

use super::*;
use crate::card::State;
use crate::tenant::{Holder, KeyHash, RecordKey};

fn payment(amount: u32) -> Call {
    call("pay.transfer", json!({"payee": "bo", "amount": amount}))
}

fn plan(name: &str) -> [Call; 2] {
    [mail(&format!("{name}1@new.example")), mail(&format!("{name}2@new.example"))]
}

fn line() -> Call {
    call("shell.run", json!({"command": "X=1 make -C /srv/inbox > /tmp/log && rm -r /srv/old/*"}))
}

fn editable() -> Context {
    let metadata = [("ticket".to_owned(), "7".to_owned())].into();
    Context {
        editable: true,
        priority: true,
        expires_in: Some(Duration::from_secs(5400)),
        metadata,
        ..context()
    }
}

/// The work whose records the fixture holds.
fn story() -> Acme {
    let mut acme = Acme::new();
    acme.run(|tenant| tenant.create_key(None, Holder::Person("olivia".into()), KeyHash::of("key")));
    let route = "routes: {two: {action: shell, needs: [admin, member], escalate: {after: 4h, to: owner}, expires: 8h}}";
    acme.patch("olivia", route).unwrap();
    for (id, call, scope) in
        [("paid", payment(300), Scope::Once), ("granted", mail("al@new.example"), Scope::Always)]
    {
        let card = acme.check(id, &call).card.unwrap();
        acme.approve(card, scope);
        acme.check(id, &call);
        acme.report(id, "done");
    }
    let held = acme.check("held", &payment(150)).card.unwrap();
    acme.approve(held, Scope::Once);
    let voted = acme.check("voted", &line()).card.unwrap();
    acme.approve(voted, Scope::Once);
    acme.run(|tenant| {
        tenant.keep_trace(voted, "span");
        Ok(())
    });
    let edited = acme.check_in("edited", &mail("ed@new.example"), &editable()).card.unwrap();
    let args_json = Some(r#"{"to":"eve@new.example"}"#.to_owned());
    acme.answer(edited, &Answer { args_json, ..Answer::new(Decision::Approve) });
    let begun = acme.propose("begun", &plan("begun"));
    acme.approve(begun, Scope::Once);
    acme.check("step", &plan("begun")[0]);
    acme.report("step", "sent");
    let denied = acme.propose("denied", &plan("denied"));
    acme.answer(denied, &Answer { note: "not these".into(), ..Answer::new(Decision::Deny) });
    acme.check("reused", &call("mail.list", json!({})));
    acme.check("reused", &mail("al@new.example"));
    acme.patch("maya", "agents: {inbox: {level: auto}}").unwrap();
    acme.run(|tenant| tenant.connect(&person("olivia"), "chat", "slack", KeyHash::of("chat"), "sealed"));
    acme.run(|tenant| {
        let copy = crate::tenant::CardCopy { failure: "down".into(), ..Default::default() };
        tenant.save_progress(tenant.channel("chat")?.id, Default::default(), vec![(voted, vec![copy])])
    });
    acme
}

fn stored() -> Acme {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tenant/tests/records.txt");
    let (mut acme, text) = (Acme::new(), std::fs::read_to_string(path).unwrap());
    let record = |line: &str| {
        let (key, value) = line.split_once(' ').unwrap();
        (RecordKey(hex::decode(key).unwrap().try_into().unwrap()), (hex::decode(value).unwrap(), None))
    };
    acme.0.records = text.lines().skip(1).map(record).collect();
    acme.0.load(text.lines().next().unwrap().parse().unwrap(), NOW).unwrap();
    acme
}

#[test]
fn the_fixture_has_every_kind_of_record() {
    let shelves = |acme: &Acme| acme.0.records.keys().map(|key| key.0[0]).collect::<BTreeSet<u8>>();
    let today = story();
    // Shown on a failure, for the lines of a new kind to be added.
    println!("{}", today.0.log.len());
    today
        .0
        .records
        .iter()
        .for_each(|(key, (value, _))| println!("{} {}", hex::encode(key.0), hex::encode(value)));
    assert_eq!(shelves(&stored()), shelves(&today));
    assert_eq!(shelves(&today).len(), <crate::tenant::records::Shelf as strum::EnumCount>::COUNT);
}

#[test]
fn a_stored_tenant_carries_on() {
    let mut acme = stored();
    assert_eq!(acme.run(|tenant| tenant.authenticate(KeyHash::of("key"), None)).person().unwrap(), "olivia");
    assert_eq!(acme.check("over", &payment(51)).reasons, [Reason::OverBudget]);
    assert_eq!(acme.check("held", &payment(150)).reasons, [Reason::Approved]);
    assert_eq!(acme.check("new", &mail("al@new.example")).reasons, [Reason::Grant]);
    let again = acme.retry("paid", &payment(300));
    assert_eq!((again.reasons, again.result.as_deref()), (vec![Reason::AlreadyClaimed], Some("done")));
    acme.report("reused", "");
    let edited = acme.check_in("edited", &mail("ed@new.example"), &editable());
    assert_eq!(edited.args_json.as_deref(), Some(r#"{"to":"eve@new.example"}"#));

    let voted = acme.check("voted", &line()).card.unwrap();
    let card = acme.run(|tenant| tenant.answer(&person("adam"), voted, &Answer::new(Decision::Approve)));
    assert_eq!(card.state, State::Approved);
    assert!(acme.card(voted).1.title().contains("make"));
    assert_eq!(acme.run(|tenant| tenant.traces(&[voted])), ["span"]);

    let begun = acme.check("last", &plan("begun")[1]).card.unwrap();
    let (card, draft) = acme.card(begun);
    assert_eq!((card.state, draft.calls[0].result.as_deref()), (State::Claimed, Some("sent")));
    assert!(acme.check("refused", &plan("denied")[0]).message().contains("not these"));
    let denied = acme.propose("denied", &plan("denied"));
    assert_eq!(acme.run(|tenant| tenant.reopen(&person("olivia"), denied, "")).steps.len(), 2);

    let is_change = |card: &&Arc<Card>| card.kind == crate::card::Kind::Change;
    let change = acme.run(|tenant| Ok(tenant.open_cards(CardId::default()).find(is_change).unwrap().id));
    assert_eq!(acme.approve(change, Scope::Once).state, State::Succeeded);
    assert_eq!(acme.run(|tenant| tenant.versions(u64::MAX, 10)).len(), 3);
    assert_eq!(acme.run(|tenant| tenant.document(1)), acme.run(|tenant| tenant.last_file()));
}
