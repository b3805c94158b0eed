//! Roots and proofs against RFC 6962's own definition, and checkpoints.

use sayso_audit::{
    Checkpoint, Error, Fetched, Hash, Needs, Signer, VerifierKey, check_consistency, check_inclusion,
};
use sha2::{Digest, Sha256};

use crate::{Log, resaved};

fn naive_root(events: &[(Vec<u8>, Option<Vec<u8>>)]) -> Hash {
    let input = match events {
        [] => Vec::new(),
        [(leaf, _)] => [&[0], &leaf[..]].concat(),
        _ => {
            let (left, right) = events.split_at(events.len().next_power_of_two() / 2);
            [&[1][..], &naive_root(left).0, &naive_root(right).0].concat()
        }
    };
    Hash(Sha256::digest(input).into())
}

#[test]
fn roots_and_proofs_hold_at_many_sizes() {
    let log = Log::of(1_100);
    let sizes = (0..=70).chain([127, 128, 129, 191, 192, 255, 256, 257, 1_023, 1_024, 1_025, 1_100]);
    let checkpoints: Vec<_> =
        sizes.map(|size| Checkpoint { size, root: naive_root(&log.events[..size as usize]) }).collect();
    assert_eq!(log.tree_at(1_100), log.tree);
    for (index, later @ &Checkpoint { size, root }) in checkpoints.iter().enumerate() {
        assert_eq!(log.tree_at(size).root(), root, "root of {size}");
        for earlier in &checkpoints[..=index] {
            let seq = earlier.size;
            let proof = log.fetch(Needs::consistency(seq, size).unwrap()).consistency(seq, size).unwrap();
            assert_eq!(check_consistency(&proof, earlier, later), Ok(()), "{seq} to {size}");
            let forged = Checkpoint { root: Hash([9; 32]), ..*earlier };
            assert_eq!(check_consistency(&proof, &forged, later), Err(Error::BadProof));
            if seq > 0 {
                tlog_tiles::check_tree(&proof, size, root, seq, earlier.root).unwrap();
                let proof = log.fetch(Needs::inclusion(&[seq], size).unwrap()).inclusion(seq, size).unwrap();
                tlog_tiles::check_record(
                    &proof,
                    size,
                    root,
                    seq - 1,
                    tlog_tiles::record_hash(log.event(seq).0),
                )
                .unwrap();
                assert_eq!(check_inclusion(&proof, seq, b"{}", later), Err(Error::BadProof));
            }
        }
    }
}

#[test]
fn only_high_nodes_are_stored() {
    let mut stored: Vec<_> = Log::of(260).nodes.into_keys().collect();
    stored.sort_unstable();
    assert_eq!(stored, [(6, 0), (6, 1), (6, 2), (6, 3), (7, 0), (7, 1), (8, 0)]);
}

#[test]
fn a_proof_in_a_large_log_reads_little() {
    for size in [10_000_000, 10_000_063, (1 << 24) - 1] {
        for seq in [1, 64, 65, 4_999_999, size - 70, size] {
            for needs in [Needs::inclusion(&[seq], size).unwrap(), Needs::consistency(seq, size).unwrap()] {
                assert!(needs.nodes.len() <= 36 && needs.leaves.len() <= 2, "{needs:?}");
                assert!(needs.leaves.into_iter().flatten().count() < 128);
            }
        }
    }
}

#[test]
fn bad_positions_and_damaged_storage_are_errors() {
    assert_eq!(Needs::inclusion(&[0], 5), Err(Error::OutOfRange { position: 0, size: 5 }));
    assert_eq!(Needs::inclusion(&[6], 5), Err(Error::OutOfRange { position: 6, size: 5 }));
    assert_eq!(Needs::consistency(6, 5), Err(Error::OutOfRange { position: 6, size: 5 }));
    assert!(Needs::tree(u64::MAX).is_err() && Fetched::default().inclusion(1, u64::MAX).is_err());
    assert_eq!(Fetched::default().root(3), Err(Error::MissingLeaf { seq: 1 }));
    assert_eq!(Fetched::default().root(64), Err(Error::MissingNode { height: 6, index: 0 }));
}

#[test]
fn a_checkpoint_opens_however_it_was_saved() {
    let log = Log::of(5);
    let (note, export) = (log.note(5), log.export(0, &[5]));
    let want = Ok(Checkpoint { size: 5, root: log.tree.root() });
    let key: VerifierKey = resaved(&log.signer.verifier_key()).parse().unwrap();
    for saved in [&note, note.trim(), &resaved(&note), export.lines().last().unwrap(), &resaved(&export)] {
        assert_eq!(key.open(saved), want, "{saved}");
    }
    assert_eq!(key.open(&note.replace("\n5\n", "\n6\n")), Err(Error::BadSignature));
    assert_eq!(key.open("5"), Err(Error::BadCheckpoint));
    assert_eq!("sayso/acme".parse::<VerifierKey>().err(), Some(Error::BadKey));
    for origin in ["", "a b", "a+b", "a\nb", "a\u{1}"] {
        assert_eq!(Signer::new(origin, [1; 32]).err(), Some(Error::BadOrigin), "{origin:?}");
    }
}
