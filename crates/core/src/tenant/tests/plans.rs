//! What a step reads and writes, and what its card shows afterwards.

use super::*;
use crate::card::State;
use crate::tenant::records::Shelf;

fn approved_plan(acme: &mut Acme, length: usize) -> (CardId, Vec<Call>) {
    let steps: Vec<Call> = (0..length).map(|n| mail(&format!("to{n}@new.example"))).collect();
    let card = acme.propose("plan", &steps);
    acme.approve(card, Scope::Once);
    (card, steps)
}

#[test]
fn a_step_needs_no_draft_and_writes_one_byte_for_each_other_step() {
    const LENGTH: usize = 400;
    let mut acme = Acme::new();
    let (card, steps) = approved_plan(&mut acme, LENGTH);
    let draft: Vec<_> = acme.0.records.extract_if(.., |key, _| key.0[0] == Shelf::Draft as u8).collect();
    for (n, step) in steps.iter().enumerate() {
        let before = (n == LENGTH / 2).then(|| acme.0.records.clone());
        assert_eq!(acme.check(&format!("s{n}"), step).reasons, [Reason::Approved]);
        acme.report(&format!("s{n}"), &format!("sent {n}"));
        if let Some(before) = before {
            let written = acme.0.records.iter().filter(|(key, value)| before.get(key) != Some(value));
            assert!(written.map(|(_, (value, _))| value.len()).sum::<usize>() < LENGTH + 600);
            acme.0.reload().unwrap();
        }
    }
    assert_eq!(acme.retry("s7", &steps[7]).result.as_deref(), Some("sent 7"));
    acme.0.records.extend(draft);
    let (card, draft) = acme.card(card);
    assert_eq!((card.state, card.steps.len()), (State::Succeeded, LENGTH));
    assert_eq!(draft.calls[399].result.as_deref(), Some("sent 399"));
}

#[test]
fn a_call_that_leaves_its_task_as_it_was_does_not_write_it() {
    let (mut acme, no_task) = (Acme::new(), Context::default());
    acme.check_in("tainting", &call("mail.list", json!({})), &no_task);
    let task = |acme: &Acme| {
        acme.0.records.iter().find(|(key, _)| key.0[0] == Shelf::Task as u8).map(|(_, value)| value.clone())
    };
    let before = task(&acme).unwrap();
    let later = NOW + crate::time::MINUTE;
    acme.0
        .handle(later, |tenant| tenant.check(&agent(), &attempt("c"), &mail("bo@new.example"), &no_task))
        .unwrap();
    assert_eq!(task(&acme), Some(before));
}
