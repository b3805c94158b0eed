//! Roots and proofs in two steps: [`Needs`] names what to read, and [`Fetched`] computes from it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use tlog_tiles::{EMPTY_HASH, Hash, HashReader, node_hash, record_hash, split_stored_hash_index};

use crate::{Checkpoint, Error, Node, SIZE_MAX, STORED_HEIGHT_MIN, Tree};

/// What to read from storage. A proof's needs include those of the tree of the same size.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Needs {
    /// Stored nodes as `(height, index)`, ascending.
    pub nodes: Vec<(u8, u64)>,
    /// Ranges of `seq`, ascending and apart. One proof needs fewer than 128 leaves.
    pub leaves: Vec<RangeInclusive<u64>>,
}

impl Needs {
    /// For [`Fetched::tree`] and [`Fetched::root`].
    pub fn tree(size: u64) -> Result<Needs, Error> {
        Ok(Needs::of(edge(size)?))
    }

    /// For [`Fetched::inclusion`] of each of these events.
    pub fn inclusion(seqs: &[u64], size: u64) -> Result<Needs, Error> {
        let mut indexes = edge(size)?;
        for &seq in seqs {
            indexes.extend(Proof::Inclusion { seq, size }.indexes()?);
        }
        Ok(Needs::of(indexes))
    }

    /// For [`Fetched::consistency`].
    pub fn consistency(earlier: u64, size: u64) -> Result<Needs, Error> {
        Ok(Needs::of([edge(size)?, Proof::Consistency { earlier, size }.indexes()?].concat()))
    }

    fn of(indexes: Vec<u64>) -> Needs {
        let (mut nodes, low): (Vec<_>, Vec<_>) = indexes
            .into_iter()
            .map(split_stored_hash_index)
            .partition(|&(height, _)| height >= STORED_HEIGHT_MIN);
        nodes.sort_unstable();
        nodes.dedup();
        let mut spans: Vec<_> =
            low.iter().map(|&(height, n)| ((n << height) + 1, (n + 1) << height)).collect();
        spans.sort_unstable();
        let mut leaves: Vec<RangeInclusive<u64>> = Vec::new();
        for (first, last) in spans {
            match leaves.last_mut() {
                // Reading the one leaf that is being proved is cheaper than a second range.
                Some(range) if first <= range.end() + 2 => *range = *range.start()..=last.max(*range.end()),
                _ => leaves.push(first..=last),
            }
        }
        Needs { nodes, leaves }
    }
}

/// What was read for some [`Needs`], in any order. More does no harm; less is an error.
#[derive(Debug, Default)]
pub struct Fetched(HashMap<(u8, u64), Hash>);

impl Fetched {
    pub fn add_node(&mut self, node: Node) {
        self.0.insert((node.height, node.index), node.hash);
    }

    pub fn add_leaf(&mut self, seq: u64, leaf: &[u8]) {
        self.0.insert((0, seq.wrapping_sub(1)), record_hash(leaf));
    }

    /// The tree as it was with `size` events.
    pub fn tree(&self, size: u64) -> Result<Tree, Error> {
        Tree::from_edge(size, self.hashes(&edge(size)?)?).ok_or(Error::BadProof)
    }

    pub fn root(&self, size: u64) -> Result<Hash, Error> {
        self.tree(size).map(|tree| tree.root())
    }

    /// Proves that the log of `size` events holds event `seq`.
    pub fn inclusion(&self, seq: u64, size: u64) -> Result<Vec<Hash>, Error> {
        self.prove(Proof::Inclusion { seq, size })
    }

    /// Proves that the log of `size` events starts with the log of `earlier` events.
    pub fn consistency(&self, earlier: u64, size: u64) -> Result<Vec<Hash>, Error> {
        self.prove(Proof::Consistency { earlier, size })
    }

    fn prove(&self, proof: Proof) -> Result<Vec<Hash>, Error> {
        let hashes = self.hashes(&proof.indexes()?)?;
        proof.build(|_| hashes.clone())
    }

    fn hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, Error> {
        indexes
            .iter()
            .map(|&index| split_stored_hash_index(index))
            .map(|(height, n)| self.hash(height, n))
            .collect()
    }

    fn hash(&self, height: u8, index: u64) -> Result<Hash, Error> {
        match (self.0.get(&(height, index)), height) {
            (Some(hash), _) => Ok(*hash),
            (None, 0) => Err(Error::MissingLeaf { seq: index + 1 }),
            (None, STORED_HEIGHT_MIN..) => Err(Error::MissingNode { height, index }),
            (None, _) => {
                Ok(node_hash(self.hash(height - 1, 2 * index)?, self.hash(height - 1, 2 * index + 1)?))
            }
        }
    }
}

/// Checks that `leaf` is event `seq` of the checkpoint's log.
pub fn check_inclusion(proof: &[Hash], seq: u64, leaf: &[u8], checkpoint: &Checkpoint) -> Result<(), Error> {
    within(seq, 1, checkpoint.size)?;
    tlog_tiles::check_record(&proof.to_vec(), checkpoint.size, checkpoint.root, seq - 1, record_hash(leaf))
        .map_err(|_| Error::BadProof)
}

/// Checks that the later checkpoint's log starts with the earlier one's.
pub fn check_consistency(proof: &[Hash], earlier: &Checkpoint, later: &Checkpoint) -> Result<(), Error> {
    within(earlier.size, 0, later.size)?;
    let holds = match earlier.size {
        0 => proof.is_empty() && earlier.root == EMPTY_HASH,
        size => tlog_tiles::check_tree(&proof.to_vec(), later.size, later.root, size, earlier.root).is_ok(),
    };
    if holds { Ok(()) } else { Err(Error::BadProof) }
}

fn within(position: u64, first: u64, size: u64) -> Result<(), Error> {
    match (size <= SIZE_MAX, (first..=size).contains(&position)) {
        (true, true) => Ok(()),
        (true, false) => Err(Error::OutOfRange { position, size }),
        (false, _) => Err(Error::OutOfRange { position: size, size: SIZE_MAX }),
    }
}

/// The right edge, in the numbering of `tlog_tiles`.
fn edge(size: u64) -> Result<Vec<u64>, Error> {
    within(size, 0, size).map(|()| tlog_tiles::sub_tree_index(0, size, Vec::new()))
}

#[derive(Clone, Copy)]
enum Proof {
    Inclusion { seq: u64, size: u64 },
    Consistency { earlier: u64, size: u64 },
}

impl Proof {
    /// The hashes that the proof reads, learnt by building it from blanks.
    fn indexes(self) -> Result<Vec<u64>, Error> {
        let asked = RefCell::new(Vec::new());
        self.build(|indexes| {
            asked.borrow_mut().extend(indexes);
            vec![Hash::default(); indexes.len()]
        })?;
        Ok(asked.into_inner())
    }

    /// `read` is called at most once.
    fn build(self, read: impl Fn(&[u64]) -> Vec<Hash>) -> Result<Vec<Hash>, Error> {
        let proof = match self {
            Proof::Inclusion { seq, size } => {
                within(seq, 1, size)?;
                tlog_tiles::prove_record(size, seq - 1, &Reader(read))
            }
            Proof::Consistency { earlier, size } => {
                within(earlier, 0, size)?;
                if earlier == 0 {
                    Ok(Vec::new())
                } else {
                    tlog_tiles::prove_tree(size, earlier, &Reader(read))
                }
            }
        };
        proof.map_err(|_| Error::BadProof)
    }
}

struct Reader<F>(F);

impl<F: Fn(&[u64]) -> Vec<Hash>> HashReader for Reader<F> {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        Ok(self.0(indexes))
    }
}
