//! Whose address is whose, and who is told where.

use super::*;
use crate::tenant::KeyHash;
use crate::{Name, Rejection};

/// With three channels, each of whose key is its name.
fn connected() -> Acme {
    let mut acme = Acme::new();
    acme.patch("olivia", "people: {mel: {role: member}, fay: {role: member}, finn: {role: member}}").unwrap();
    for kind in ["slack", "telegram", "email"] {
        acme.run(|tenant| tenant.connect(&person("olivia"), kind, kind, KeyHash::of(kind), ""));
    }
    acme
}

/// Runs a command as a channel, and gives its answer or the reason that it was refused.
fn through(acme: &mut Acme, channel: &str, command: impl Fn(&mut Tenant, &Caller) -> Result<Name>) -> String {
    acme.run(|tenant| match command(tenant, &tenant.authenticate(KeyHash::of(channel), None)?) {
        Err(crate::Error::Rejected { reason, .. }) => Ok(reason.to_string()),
        other => other.map(String::from),
    })
}

fn whose(acme: &mut Acme, channel: &str, address: &str) -> String {
    through(acme, channel, |tenant, caller| tenant.identify(caller, address, None))
}

fn pair(acme: &mut Acme, name: &str, address: &str) -> String {
    acme.run(|tenant| tenant.begin_pairing(&person(name), "telegram", name, KeyHash::of(name)));
    through(acme, "telegram", |tenant, caller| tenant.finish_pairing(caller, KeyHash::of(name), address))
}

#[test]
fn an_address_answers_only_for_its_one_person_on_its_own_channel() {
    let mut acme = connected();
    let people = "people: {mel: {slack: U1, email: Mel@x.example}, fay: {email: a@x.example}, finn: {email: A@x.example}}";
    acme.patch("olivia", people).unwrap();
    let cases = [
        ("slack", "U1", "mel"),
        ("email", "mel@X.example", "mel"),
        ("telegram", "U1", "stranger"),
        ("slack", "", "stranger"),
        ("email", "a@x.example", "stranger"),
    ];
    for (channel, address, want) in cases {
        assert_eq!(whose(&mut acme, channel, address), want, "{address} on {channel}");
    }
    acme.run(|tenant| tenant.disconnect(&person("olivia"), "slack"));
    assert!(acme.run(|tenant| Ok(tenant.authenticate(KeyHash::of("slack"), Some("mel")).is_err())));
}

#[test]
fn a_pairing_works_once_and_ends_with_its_person_or_their_address() {
    let mut acme = connected();
    let for_another =
        acme.run(|tenant| Ok(tenant.begin_pairing(&person("adam"), "telegram", "olivia", KeyHash::of("x"))));
    assert!(matches!(for_another, Err(crate::Error::Rejected { reason: Rejection::Forbidden, .. })));
    assert_eq!(
        [pair(&mut acme, "fay", "7"), pair(&mut acme, "mel", "7"), pair(&mut acme, "mel", "8")],
        ["fay", "invalid", "mel"]
    );
    let again = through(&mut acme, "telegram", |tenant, caller| {
        tenant.finish_pairing(caller, KeyHash::of("fay"), "9")
    });
    assert_eq!([again, whose(&mut acme, "telegram", "7")], ["stranger", "fay"]);

    acme.patch("olivia", "people: {fay: null, mel: {telegram: 80}}").unwrap();
    acme.patch("olivia", "people: {fay: {role: admin}}").unwrap();
    assert_eq!(
        ["7", "8", "80"].map(|address| whose(&mut acme, "telegram", address)),
        ["stranger", "stranger", "mel"]
    );

    assert_eq!(pair(&mut acme, "finn", "6"), "finn");
    acme.run(|tenant| tenant.unpair(&person("olivia"), "telegram", "finn"));
    assert_eq!(whose(&mut acme, "telegram", "6"), "stranger");

    acme.run(|tenant| tenant.begin_pairing(&person("fay"), "telegram", "fay", KeyHash::of("late")));
    let late = through(&mut acme, "telegram", |tenant, caller| {
        tenant.advance(tenant.now() + std::time::Duration::from_secs(15 * 60))?;
        tenant.finish_pairing(caller, KeyHash::of("late"), "7")
    });
    assert_eq!(late, "stranger");
}

#[test]
fn a_preference_that_reaches_nobody_is_passed_over() {
    let cases = [
        ("", "email slack"),
        (", notify: slack", "slack"),
        (", notify: [telegram, email]", "email"),
        (", notify: telegram", "email slack"),
    ];
    for (preference, want) in cases {
        let mut acme = connected();
        acme.patch("olivia", &format!("people: {{mel: {{slack: U1, email: mel@x.example{preference}}}}}"))
            .unwrap();
        let chosen = acme.run(|tenant| {
            let chosen = tenant.channels().filter(|channel| tenant.is_chosen(channel, "mel"));
            Ok(chosen.map(|channel| channel.name.as_str()).collect::<Vec<_>>().join(" "))
        });
        assert_eq!(chosen, want, "{preference}");
    }
    assert!(connected().patch("olivia", "people: {mel: {notify: slak}}").is_err());
}
