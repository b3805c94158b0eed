//! Receipts that verify, and those that must not.

use sayso_audit::{Error, Receipt, VerifiedReceipt, is_receipt};

use crate::{Log, resaved};

fn verify(log: &Log, file: &str) -> Result<VerifiedReceipt, Error> {
    Receipt::parse(file.as_bytes())?.verify(&log.key())
}

#[test]
fn a_receipt_gives_its_events_even_after_an_erasure() {
    let mut log = Log::of(300);
    log.events[69].1 = None;
    let file = log.receipt("c1", &[1, 70, 298]);
    for file in [resaved(&file), file] {
        assert!(is_receipt(&file.as_bytes()[..64]));
        let VerifiedReceipt { card, checkpoint, events } = verify(&log, &file).unwrap();
        assert_eq!((card.as_str(), checkpoint.size), ("c1", 300));
        let seen: Vec<_> = events.iter().map(|event| (event.seq, event.erased)).collect();
        assert_eq!(seen, [(1, false), (70, true), (298, false)]);
        assert_eq!(events[2].leaf.as_bytes(), log.event(298).0);
        assert_eq!(events[0].detail.as_deref(), Some(r#"{"args":{"amount":100},"note":"é"}"#));
    }
    assert!([0, 5].iter().all(|&after| !is_receipt(log.export(after, &[9]).as_bytes())));
}

#[test]
fn a_changed_or_mixed_receipt_is_refused() {
    let log = Log::of(20);
    let file = log.receipt("c1", &[1, 4]);
    let at = |position, cause| Error::InReceipt { position, cause: Box::new(cause) };
    let json = |note: String| serde_json::to_string(&note).unwrap();
    let cases = [
        (log.receipt("c1", &[1, 2]), at(2, Error::OtherCard)),
        (log.receipt("c2", &[1, 4]), at(1, Error::OtherCard)),
        (log.receipt("c1", &[4, 4]), at(2, Error::Repeated { found: 4 })),
        (log.receipt("c1", &[]), Error::BadReceipt),
        (file.replace(r#""p0""#, r#""p1""#), at(2, Error::EditedLeaf)),
        (file.replace(":400}", ":900}"), at(2, Error::EditedDetail)),
        (file.replace(&json(log.note(20)), &json(log.note(19))), at(1, Error::BadProof)),
        (file.replace(r#""receipt":1,"#, r#""receipt":1,"approved":true,"#), Error::BadReceipt),
        (file.replace(r#""receipt":1,"#, r#""receipt":2,"more":1,"#), Error::NewerReceipt(2)),
        (file.replace("— sayso/acme", "— sayso/other"), Error::WrongKey),
    ];
    for (file, want) in cases {
        assert_eq!(verify(&log, &file), Err(want));
    }
}
