//! What is left in the records after an erasure, and what never gets there.

use super::*;
use crate::event::Event;
use crate::tenant::Subject;

fn erase(acme: &mut Acme, subject: Subject) {
    let erasure = acme.run(|tenant| tenant.erase(&person("olivia"), subject.clone()));
    let events: Vec<Event> = acme.0.log.iter().map(|logged| logged.event.clone()).collect();
    for event in events.iter().filter(|event| erasure.reaches(event)) {
        acme.run(|tenant| tenant.erase_records_of(&erasure, event));
    }
    acme.0.reload().unwrap();
}

#[test]
fn a_grant_works_on_without_its_words() {
    let subjects: [fn(CardId) -> Subject; 2] = [Subject::Card, |_| Subject::Person("maya".into())];
    for subject in subjects {
        let (mut acme, call) = (Acme::new(), mail("planted@new.example"));
        let card = acme.check("c", &call).card.unwrap();
        acme.approve(card, Scope::Always);
        acme.check("c", &call);
        assert!(acme.stores("planted"));
        erase(&mut acme, subject(card));
        assert!(!acme.stores("planted") && acme.stores("its details were erased"));
        assert_eq!(acme.check("next", &call).reasons, [Reason::Grant]);
    }
}

#[test]
fn results_notes_and_file_names_go_too() {
    let mut acme = Acme::new();
    let steps = [mail("planted1@new.example"), mail("planted2@new.example"), mail("planted3@new.example")];
    let plan = acme.propose("plan", &steps);
    acme.approve(plan, Scope::Once);
    acme.check("early", &steps[0]);
    acme.check("late", &steps[1]);
    acme.report("early", "planted result");
    let denied = acme.check("d", &call("files.delete", json!({"path": "/etc/planted"}))).card.unwrap();
    acme.answer(denied, &Answer { note: "planted note".into(), ..Answer::new(Decision::Deny) });
    erase(&mut acme, Subject::Person("maya".into()));
    assert!(!acme.stores("planted"));
    acme.report("late", "planted afterwards");
    erase(&mut acme, Subject::Card(plan));
    assert!(!acme.stores("planted"));
    let refused = acme.0.handle(NOW, |tenant| tenant.reopen(&person("olivia"), denied, ""));
    assert!(refused.unwrap_err().to_string().contains("erased"));
}

#[test]
fn a_credential_in_the_facts_or_the_thread_is_not_stored() {
    let (mut acme, token) = (Acme::new(), format!("ghp_{}", "a1B2".repeat(9)));
    acme.patch("olivia", "budgets: null").unwrap();
    let given =
        Given { amount: Some(token.clone()), currency: None, to: vec![format!("{token} <bo@new.example>")] };
    let call = Call { given, ..call("crm.update", json!({})) };
    let context = Context { thread: vec![format!("https://ann:{token}@chat.example")], ..context() };
    let card = acme.check_in("c", &call, &context).card.unwrap();
    acme.approve(card, Scope::Once);
    assert_eq!(acme.check_in("c", &call, &context).reasons, [Reason::Approved]);
    assert!(!acme.stores(&token) && !acme.details().contains(&token) && acme.stores("bo@new.example"));
}
