//! The audit crate as its users see it, over a log kept in memory.
#![allow(clippy::unwrap_used)]

mod exports;
mod proofs;
mod receipts;
mod sumdb;

use std::collections::HashMap;

use sayso_audit::{Exporter, Fetched, Needs, Node, Receipt, Signer, Tree, VerifierKey, seal};

struct Log {
    signer: Signer,
    tree: Tree,
    events: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    nodes: HashMap<(u8, u64), Node>,
}

impl Log {
    /// Event `n` is on card `c{n % 3}`, by `p{n % 2}` for `ann`, and has a detail.
    fn of(size: u64) -> Log {
        let signer = Signer::new("sayso/acme", [1; 32]).unwrap();
        let mut log = Log { signer, tree: Tree::default(), events: Vec::new(), nodes: HashMap::new() };
        for n in 1..=size {
            let members =
                format!(r#""kind":"voted","card":"c{}","person":"p{}","requester":"ann""#, n % 3, n % 2);
            log.add(&members, Some(&format!(r#"{{"args":{{"amount":{n}00}},"note":"é"}}"#)));
        }
        log
    }

    fn add(&mut self, members: &str, detail: Option<&str>) {
        let seq = self.tree.size() + 1;
        let event = format!(r#"{{"seq":{seq},"at":"2026-01-05T09:00:00Z",{members}}}"#);
        let (leaf, stored) = seal(event.into(), detail.map(str::as_bytes), u128::from(seq).to_le_bytes());
        self.nodes.extend(self.tree.append(&leaf).into_iter().map(|node| ((node.height, node.index), node)));
        self.events.push((leaf, stored));
    }

    fn event(&self, seq: u64) -> (&[u8], Option<&[u8]>) {
        let (leaf, stored) = &self.events[seq as usize - 1];
        (leaf, stored.as_deref())
    }

    fn key(&self) -> VerifierKey {
        self.signer.verifier_key().parse().unwrap()
    }

    /// Reads exactly what is needed.
    fn fetch(&self, needs: Needs) -> Fetched {
        let mut fetched = Fetched::default();
        needs.nodes.iter().for_each(|id| fetched.add_node(self.nodes[id]));
        needs.leaves.into_iter().flatten().for_each(|seq| fetched.add_leaf(seq, self.event(seq).0));
        fetched
    }

    fn tree_at(&self, size: u64) -> Tree {
        self.fetch(Needs::tree(size).unwrap()).tree(size).unwrap()
    }

    fn note(&self, size: u64) -> String {
        self.signer.checkpoint(size, self.tree_at(size).root())
    }

    /// The events past `after`, with a checkpoint at each of the sizes.
    fn export(&self, after: u64, sizes: &[u64]) -> String {
        let (mut export, mut written) = (Exporter::after(&self.tree_at(after)), after);
        for &size in sizes {
            (written + 1..=size)
                .map(|seq| self.event(seq))
                .for_each(|(leaf, stored)| export.event(leaf, stored));
            export.checkpoint(&self.note(size));
            written = size;
        }
        String::from_utf8(export.take()).unwrap()
    }

    fn receipt(&self, card: &str, seqs: &[u64]) -> String {
        let size = self.tree.size();
        let fetched = self.fetch(Needs::inclusion(seqs, size).unwrap());
        let mut receipt = Receipt::new(card, &self.signer.checkpoint(size, fetched.root(size).unwrap()));
        for &seq in seqs {
            let (leaf, stored) = self.event(seq);
            receipt.push(leaf, stored, fetched.inclusion(seq, size).unwrap()).unwrap();
        }
        receipt.to_json()
    }
}

/// As a Windows editor saves it.
fn resaved(text: &str) -> String {
    format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"))
}
