//! A tenant's events as a log that can be proved: an RFC 6962 tree, signed checkpoints, exports
//! and receipts. Nothing here reads a clock, a file or a database.
//!
//! Event `seq`, counted from 1, is leaf `seq - 1`. Every function takes and names `seq`.
//!
//! ```
//! use sayso_audit::{Exporter, Signer, Tree, VerifierKey, seal, verify_export};
//!
//! let signer = Signer::new("sayso/acme", [7; 32])?;
//! let mut tree = Tree::default();
//! let mut export = Exporter::after(&tree);
//!
//! let event = br#"{"seq":1,"at":"2026-01-05T09:00:00Z","kind":"checked"}"#;
//! let (leaf, detail) = seal(event.to_vec(), Some(br#"{"args":{}}"#), [1; 16]);
//! let _nodes_to_store = tree.append(&leaf);
//!
//! export.event(&leaf, detail.as_deref());
//! export.checkpoint(&signer.checkpoint(tree.size(), tree.root()));
//!
//! let key: VerifierKey = signer.verifier_key().parse()?;
//! assert_eq!(verify_export(&export.take()[..], &key, None)?.size, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checkpoint;
mod erasures;
mod error;
mod export;
mod line;
mod proof;
mod receipt;
mod tree;
mod verify;

pub use checkpoint::{Checkpoint, Signer, VerifierKey};
pub use error::{Error, ExportError};
pub use export::Exporter;
pub use line::{detail_json, seal};
pub use proof::{Fetched, Needs, check_consistency, check_inclusion};
pub use receipt::{Receipt, VerifiedEvent, VerifiedReceipt, is_receipt};
/// A SHA-256 hash, displayed in base64.
pub use tlog_tiles::Hash;
pub use tree::{Node, STORED_HEIGHT_MIN, Tree};
pub use verify::{Summary, verify_export};

/// The most events in a log, which keeps all arithmetic on the tree inside 64 bits.
const SIZE_MAX: u64 = 1 << 60;

fn without_bom(text: &str) -> &str {
    text.trim_prefix('\u{feff}')
}
