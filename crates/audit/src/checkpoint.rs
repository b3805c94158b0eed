//! Checkpoints: a log's origin, size and root as a C2SP tlog-checkpoint in an Ed25519 signed note.

use std::str::FromStr;

use ed25519_dalek::{Signer as _, SigningKey};
use signed_note::{Note, NoteError, Signature, StandardVerifier, Verifier as _, VerifierList};
use tlog_tiles::Hash;

use crate::export::CheckpointLine;
use crate::{Error, SIZE_MAX, without_bom};

const ORIGIN_BYTES_MAX: usize = 255;

/// Signs one log's checkpoints. The origin names both the log and its key.
#[derive(Clone)]
pub struct Signer {
    key: SigningKey,
    verifier: StandardVerifier,
}

impl Signer {
    pub fn new(origin: &str, seed: [u8; 32]) -> Result<Signer, Error> {
        if origin.len() > ORIGIN_BYTES_MAX || origin.contains(char::is_control) || origin.contains('+') {
            return Err(Error::BadOrigin);
        }
        let key = SigningKey::from_bytes(&seed);
        let verifier =
            StandardVerifier::new(&signed_note::new_ed25519_verifier_key(origin, &key.verifying_key()));
        Ok(Signer { key, verifier: verifier.map_err(|_| Error::BadOrigin)? })
    }

    /// The public key, as `origin+id+base64`.
    pub fn verifier_key(&self) -> String {
        signed_note::new_ed25519_verifier_key(self.verifier.name(), &self.key.verifying_key())
    }

    /// The signed note. The same size and root always give the same text.
    pub fn checkpoint(&self, size: u64, root: Hash) -> String {
        let origin = self.verifier.name();
        let text = format!("{origin}\n{size}\n{root}\n");
        let signature = self.key.sign(text.as_bytes()).to_vec();
        let line = Signature::new(origin.to_owned(), self.verifier.key_id(), signature)
            .expect("the origin was checked as a key's name")
            .to_bytes();
        format!("{text}\n{}", String::from_utf8_lossy(&line))
    }
}

/// What a verified checkpoint says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Checkpoint {
    pub size: u64,
    pub root: Hash,
}

/// A log's public key, parsed from the text of [`Signer::verifier_key`].
#[derive(Clone)]
pub struct VerifierKey(StandardVerifier);

impl FromStr for VerifierKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<VerifierKey, Error> {
        StandardVerifier::new(without_bom(text).trim()).map(VerifierKey).map_err(|_| Error::BadKey)
    }
}

impl VerifierKey {
    pub fn origin(&self) -> &str {
        self.0.name()
    }

    /// Verifies a saved checkpoint: a signed note, or a text whose last line is an export's checkpoint line.
    pub fn open(&self, saved: &str) -> Result<Checkpoint, Error> {
        let saved = without_bom(saved).trim();
        match saved.lines().next_back().filter(|last| last.starts_with('{')) {
            Some(last) => {
                let line: CheckpointLine = serde_json::from_str(last).map_err(|_| Error::BadCheckpoint)?;
                self.open_note(&line.checkpoint)
            }
            None => self.open_note(&(saved.replace("\r\n", "\n") + "\n")),
        }
    }

    pub(crate) fn open_note(&self, note: &str) -> Result<Checkpoint, Error> {
        let note = Note::from_bytes(note.as_bytes()).map_err(|_| Error::BadCheckpoint)?;
        note.verify(&VerifierList::new(vec![Box::new(self.0.clone())])).map_err(|error| match error {
            NoteError::InvalidSignature { .. } => Error::BadSignature,
            _ => Error::WrongKey,
        })?;
        tlog_tiles::Checkpoint::from_bytes(note.text())
            .ok()
            .filter(|body| body.origin() == self.origin() && body.size() <= SIZE_MAX)
            .map(|body| Checkpoint { size: body.size(), root: *body.hash() })
            .ok_or(Error::BadCheckpoint)
    }
}
