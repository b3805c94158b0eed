//! Exports that verify, and every kind of tampering with its place named.

use sayso_audit::{Error, Signer, Summary, detail_json, verify_export};

use crate::{Log, resaved};

type Verdict = Result<Summary, (u64, u64, Error)>;

fn verify(log: &Log, export: impl AsRef<[u8]>, earlier: Option<&str>) -> Verdict {
    let earlier = earlier.map(|saved| log.key().open(saved).unwrap());
    verify_export(export.as_ref(), &log.key(), earlier).map_err(|fault| (fault.line, fault.seq, fault.cause))
}

fn range(verdict: Verdict) -> (u64, u64, u64) {
    verdict.map(|summary| (summary.after, summary.size, summary.checkpoints)).unwrap()
}

#[test]
fn whole_partial_followed_and_joined_exports_verify() {
    let log = Log::of(200);
    let cases = [
        (log.export(0, &[200]), (0, 200, 1)),
        (log.export(0, &[0]), (0, 0, 1)),
        (log.export(131, &[200]), (131, 200, 1)),
        (log.export(200, &[200]), (200, 200, 1)),
        (log.export(0, &[0, 70, 70, 71, 200]), (0, 200, 4)),
        (log.export(0, &[70]) + &log.export(70, &[70]) + &log.export(70, &[200]), (0, 200, 3)),
    ];
    for (export, want) in cases {
        for file in [&export, export.trim_end(), &resaved(&export)] {
            assert_eq!(range(verify(&log, file, None)), want);
        }
    }
}

#[test]
fn a_line_is_flat_json_whatever_the_event_holds() {
    let mut log = Log::of(0);
    let look_alike = r#"{"a":1,"leaf_hash":"x","salt":"y","detail":{}}"#;
    log.add(
        &format!(r#""kind":"k","facts":{look_alike}"#),
        Some("{\"args\":\r\n {\"n\":9007199254740993}}\n"),
    );
    log.add(r#""kind":"k""#, Some(look_alike));
    log.add(r#""kind":"k""#, None);
    let export = log.export(0, &[3]);
    assert_eq!(verify(&log, &export, None).unwrap().erased, 0);
    let first: serde_json::Value = serde_json::from_str(export.lines().next().unwrap()).unwrap();
    assert_eq!(
        (&first["seq"], &first["detail"]["args"]["n"]),
        (&1.into(), &9_007_199_254_740_993_u64.into())
    );
    assert_eq!(detail_json(log.event(2).1.unwrap()), look_alike.as_bytes());
}

#[test]
fn tampering_is_named_by_line_and_seq() {
    let log = Log::of(11);
    let lines: Vec<String> = log.export(0, &[10]).lines().map(str::to_owned).collect();
    let eleventh = log.export(10, &[11]).lines().nth(1).unwrap().to_owned();
    let mut other = Log::of(3);
    other.add(r#""kind":"voted""#, None);
    let forged = other.export(3, &[4]).lines().nth(1).unwrap().to_owned();

    let with = |change: &dyn Fn(&mut Vec<String>)| {
        let mut lines = lines.clone();
        change(&mut lines);
        lines.join("\n")
    };
    let edit = |from: &str, to: &str| with(&|lines| lines[3] = lines[3].replacen(from, to, 1));
    let cases = [
        ("leaf", edit("p0", "p1"), (4, 4, Error::EditedLeaf)),
        ("seq", edit(":4,", ":5,"), (4, 4, Error::EditedLeaf)),
        ("detail", edit("400", "900"), (4, 4, Error::EditedDetail)),
        ("salt", edit(r#""salt":"B"#, r#""salt":"C"#), (4, 4, Error::EditedDetail)),
        ("member in the middle", edit(r#","salt""#, r#","ok":1,"salt""#), (4, 4, Error::BadLine)),
        ("member at the end", edit(r#""é"}"#, r#""é"},"ok":1"#), (4, 4, Error::BadLine)),
        ("member twice", edit(r#""é"}"#, r#""é"},"at":"then""#), (4, 4, Error::BadLine)),
        ("detail twice", edit(r#""é"}"#, r#""é"},"detail":{}"#), (4, 4, Error::BadLine)),
        (
            "replaced with its hash",
            with(&|l| l[3] = forged.clone()),
            (11, 10, Error::WrongRoot { from_line: 1 }),
        ),
        ("dropped", with(&|l| drop(l.remove(3))), (4, 4, Error::Skipped { found: 5 })),
        ("last dropped", with(&|l| drop(l.remove(9))), (10, 10, Error::Dropped { size: 10 })),
        ("head cut", with(&|l| drop(l.drain(..2))), (1, 1, Error::Skipped { found: 3 })),
        ("swapped", with(&|l| l.swap(3, 6)), (4, 4, Error::Skipped { found: 7 })),
        ("duplicated", with(&|l| l.insert(4, l[3].clone())), (5, 5, Error::Repeated { found: 4 })),
        ("checkpoint duplicated", with(&|l| l.push(l[10].clone())), (12, 10, Error::Misplaced)),
        ("added", with(&|l| l.insert(10, eleventh.clone())), (12, 11, Error::Added { size: 10 })),
        ("appended", with(&|l| l.push(eleventh.clone())), (12, 11, Error::Unsigned { from_line: 12 })),
        ("text appended", with(&|l| l.push("ok".into())), (12, 11, Error::BadLine)),
        ("tail cut", with(&|l| l.truncate(7)), (7, 7, Error::Unsigned { from_line: 1 })),
        ("cut in a line", with(&|l| l[10].truncate(30)), (11, 10, Error::BadLine)),
        ("checkpoint", with(&|l| l[10] = l[10].replace("n10", "n11")), (11, 10, Error::BadSignature)),
        ("empty", String::new(), (1, 1, Error::Empty)),
    ];
    for (case, export, want) in cases {
        assert_eq!(verify(&log, export, None), Err(want), "{case}");
    }
    assert_eq!(verify(&log, b"\xff\xfe{\0", None), Err((1, 1, Error::NotUtf8)));
    let stranger = Log { signer: Signer::new("sayso/acme", [2; 32]).unwrap(), ..Log::of(0) };
    assert_eq!(verify(&stranger, lines.join("\n"), None), Err((11, 10, Error::WrongKey)));
}

#[test]
fn no_changed_byte_goes_unnoticed() {
    let log = Log::of(5);
    let export = log.export(3, &[5]).into_bytes();
    for at in 0..export.len() - 1 {
        let mut changed = export.clone();
        changed[at] ^= 1;
        assert!(verify(&log, &changed, None).is_err(), "byte {at}");
        assert!(verify(&log, &export[..at], None).is_err(), "cut at {at}");
    }
}

#[test]
fn each_checkpoint_and_edge_is_checked() {
    let log = Log::of(9);
    let bad_note = log.signer.checkpoint(4, log.tree.root());
    let json = |note: &str| serde_json::to_string(note).unwrap();
    let followed = log.export(0, &[4, 9]).replace(&json(&log.note(4)), &json(&bad_note));
    assert_eq!(verify(&log, followed, None), Err((5, 4, Error::WrongRoot { from_line: 1 })));
    assert_eq!(verify(&log, log.export(0, &[4]) + &log.export(5, &[9]), None), Err((6, 5, Error::Misplaced)));
    assert_eq!(verify(&log, r#"{"after":3,"edge":[]}"#, None), Err((1, 1, Error::BadLine)));
}

#[test]
fn an_earlier_checkpoint_catches_a_rewritten_or_shortened_log() {
    let log = Log::of(9);
    let mut rewritten = Log::of(3);
    (4..=9).for_each(|_| rewritten.add(r#""kind":"voted""#, None));
    let cases = [
        (log.export(0, &[9]), None),
        (log.export(0, &[6]), None),
        (log.export(6, &[9]), None),
        (rewritten.export(0, &[9]), Some((6, 6, Error::Rewritten))),
        (rewritten.export(6, &[9]), Some((1, 6, Error::Rewritten))),
        (log.export(0, &[5]), Some((6, 5, Error::Shortened { earlier: 6 }))),
        (log.export(7, &[9]), Some((1, 1, Error::StartsLate { earlier: 6 }))),
    ];
    for (export, want) in cases {
        assert!(verify(&log, &export, None).is_ok());
        assert_eq!(verify(&log, &export, Some(&log.note(6))).err(), want);
    }
}

#[test]
fn a_missing_detail_needs_a_later_erasure_that_covers_it() {
    let cases: [(&[usize], &str, Result<u64, u64>); 11] = [
        (&[1, 2, 3], r#""kind":"erased","through":3"#, Ok(3)),
        (&[1, 4], r#""kind":"erased","through":3"#, Err(4)),
        (&[1, 4], r#""kind":"erased","through":6,"card":"c1""#, Ok(2)),
        (&[1, 5], r#""kind":"erased","through":6,"card":"c1""#, Err(5)),
        (&[2, 4], r#""kind":"erased","through":6,"subject":"p0""#, Ok(2)),
        (&[2, 3], r#""kind":"erased","through":6,"subject":"p0""#, Err(3)),
        (&[2, 3], r#""kind":"erased","through":6,"subject":"ann""#, Ok(2)),
        (&[1, 4], r#""kind":"erased","through":6,"card":"c1","subject":"p0""#, Err(1)),
        (&[8], r#""kind":"erased","through":99"#, Err(8)),
        (&[2], r#""kind":"erased""#, Err(2)),
        (&[2], r#""kind":"voted","through":6"#, Err(2)),
    ];
    for (gone, erasure, want) in cases {
        let mut log = Log::of(6);
        log.add(erasure, None);
        log.add(r#""kind":"voted""#, Some("{}"));
        gone.iter().for_each(|seq| log.events[seq - 1].1 = None);
        let got = verify(&log, log.export(0, &[6, 8]), None).map(|summary| summary.erased);
        let want = want.map_err(|seq| (seq + u64::from(seq > 6), seq, Error::DetailRemoved));
        assert_eq!(got, want, "{gone:?} {erasure}");
    }
}
