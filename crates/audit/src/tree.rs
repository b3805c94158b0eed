//! The right edge of a tree: all that appending a leaf and computing the root need.

use tlog_tiles::{EMPTY_HASH, Hash, node_hash, record_hash};

use crate::SIZE_MAX;

/// Lower nodes are not stored: they are computed again from at most 64 leaves.
pub const STORED_HEIGHT_MIN: u8 = 6;

/// The hash of the `2^height` leaves from leaf `index * 2^height` on. It never changes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Node {
    pub height: u8,
    pub index: u64,
    pub hash: Hash,
}

/// Starts empty. [`Fetched::tree`](crate::Fetched::tree) restores one from storage.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tree {
    size: u64,
    /// The complete subtrees, largest first: one for each bit set in `size`.
    edge: Vec<Hash>,
}

impl Tree {
    pub(crate) fn from_edge(size: u64, edge: Vec<Hash>) -> Option<Tree> {
        (size <= SIZE_MAX && edge.len() == size.count_ones() as usize).then_some(Tree { size, edge })
    }

    pub(crate) fn edge(&self) -> &[Hash] {
        &self.edge
    }

    /// The number of leaves, which is the last event's `seq`.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn root(&self) -> Hash {
        self.edge.iter().copied().rev().reduce(|right, left| node_hash(left, right)).unwrap_or(EMPTY_HASH)
    }

    /// Returns the nodes to store in the same transaction as the leaf: none, 63 times in 64.
    #[must_use = "proofs need these nodes"]
    pub fn append(&mut self, leaf: &[u8]) -> Vec<Node> {
        self.append_hash(record_hash(leaf))
    }

    pub(crate) fn append_hash(&mut self, mut hash: Hash) -> Vec<Node> {
        let mut completed = Vec::new();
        let siblings = self.edge.len() - self.size.trailing_ones() as usize;
        for (left, height) in self.edge.drain(siblings..).rev().zip(1..) {
            hash = node_hash(left, hash);
            if height >= STORED_HEIGHT_MIN {
                completed.push(Node { height, index: self.size >> height, hash });
            }
        }
        self.edge.push(hash);
        self.size += 1;
        completed
    }
}
