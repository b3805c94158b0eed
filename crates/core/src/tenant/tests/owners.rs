//! No change locks the owners out.

use super::*;
use crate::card::State;
use crate::tenant::{Holder, KeyHash, Setup};
use crate::{Error, Rejection};

fn with_keys(holders: &[Holder]) -> Acme {
    let mut acme = Acme::new();
    for holder in holders {
        acme.run(|tenant| tenant.create_key(None, holder.clone(), KeyHash::of(&holder.to_string())));
    }
    acme
}

#[test]
fn a_change_leaves_an_owner_with_a_key() {
    let [olivia, adam] = ["olivia", "adam"].map(|name| Holder::Person(name.into()));
    let changes = [
        "people: {olivia: null, adam: {role: owner}}",
        "people: {olivia: {role: admin}, adam: {role: owner}}",
        "people: {olivia: {disabled: true}, adam: {role: owner}}",
    ];
    let cases = [
        (vec![olivia.clone(), Holder::Agent("inbox".into())], false),
        (vec![olivia.clone(), adam], true),
        (vec![olivia, Holder::Platform], true),
        (vec![], true),
    ];
    for (holders, applies) in cases {
        for change in changes {
            match with_keys(&holders).patch("olivia", change) {
                Err(Error::Rejected { reason: Rejection::Invalid, message, .. }) if !applies => {
                    assert!(message.contains("sayso key create"), "{message}");
                }
                other => assert!(applies && other.is_ok(), "{change} with {holders:?}: {other:?}"),
            }
        }
    }
}

#[test]
fn a_card_that_would_now_lock_them_out_is_cancelled() {
    let mut acme = with_keys(&["olivia", "adam"].map(|name| Holder::Person(name.into())));
    let card = acme.patch("maya", "people: {olivia: null, adam: {role: owner}}").unwrap().card.unwrap();
    acme.run(|tenant| tenant.answer(&person("adam"), card, &Answer::new(Decision::Approve)));
    acme.run(|tenant| {
        tenant.revoke_keys_of("lost", |holder| *holder == Holder::Person("adam".into()));
        Ok(())
    });
    assert_eq!(acme.approve(card, Scope::Once).state, State::Cancelled);
}

#[test]
fn only_the_first_file_hands_the_key_over() {
    let setup = Setup { hash_key: [1; 32], seed: [2; 32], limits: Limits::default() };
    let (mut tenant, key) = (Tenant::create(setup, None, NOW).unwrap(), KeyHash::of("key"));
    tenant.create_key(None, Holder::Person("owner".into()), key).unwrap();
    let mut apply = |owner: &str| {
        let file = Change::File(format!("people: {{{owner}: {{role: owner}}}}"));
        tenant.apply(&tenant.authenticate(key, None)?, &Apply::new(file))
    };
    assert_eq!((apply("olivia").is_ok(), apply("otto").is_ok()), (true, false));
    assert_eq!(tenant.authenticate(key, None).unwrap().person().unwrap(), "olivia");
}
