//! Go's `golang.org/x/mod/sumdb`, an independent implementation, judges what this crate writes.

use std::fs;
use std::process::Command;

use sayso_audit::{Hash, Needs};

use crate::Log;

const INSTALL: &str = "install Go and its x/mod package (Debian: golang-go golang-golang-x-mod-dev)";

#[test]
fn go_accepts_our_proofs_and_rejects_bad_ones() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("sumdb");
    let go_path = format!("{}:/usr/share/gocode", std::env::var("GOPATH").unwrap_or_default());
    let built = Command::new("go")
        .envs([("GO111MODULE", "off"), ("GOPATH", &go_path)])
        .args(["build", "-o"])
        .arg(&program)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/sumdb/main.go"))
        .status();
    assert!(built.expect(INSTALL).success(), "{INSTALL}");

    let mut log = Log::of(333);
    log.events[3].1 = None;
    let (note, export, receipt) =
        (log.note(333), log.export(0, &[100, 333]), log.receipt("c1", &[1, 4, 130, 331]));
    let proof = log.fetch(Needs::consistency(77, 333).unwrap()).consistency(77, 333).unwrap();
    let proof: Vec<_> = proof.iter().map(Hash::to_string).collect();
    let (proof, blank) = (proof.join("\n"), Hash::default().to_string());
    let step = receipt.split_once(r#""proof":[""#).unwrap().1[..44].to_owned();
    let cases = [
        ("checkpoint", vec![note.clone()], "333\n"),
        ("checkpoint", vec![note.replace("\n333\n", "\n334\n")], "invalid signature"),
        ("export", vec![export.clone()], "333\n"),
        ("export", vec![export.replacen("ann", "eve", 1)], "wrong root"),
        ("export", vec![export.replacen(":100}", ":900}", 1)], "wrong detail"),
        ("receipt", vec![receipt.clone()], "333\n"),
        ("receipt", vec![receipt.replacen(&step, &blank, 1)], "invalid transparency proof"),
        ("consistency", vec![log.note(77), note.clone(), proof.clone()], "333\n"),
        ("consistency", vec![log.note(77), note, blank + &proof[44..]], "invalid transparency proof"),
    ];
    for (command, files, want) in cases {
        let paths = [log.signer.verifier_key()].into_iter().chain(files).zip(0..).map(|(text, number)| {
            let path = folder.path().join(number.to_string());
            fs::write(&path, text).unwrap();
            path
        });
        let output = Command::new(&program).arg(command).args(paths).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(said.contains(want) && output.status.success() == (want == "333\n"), "{command}: {said}");
    }
}
