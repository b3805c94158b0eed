//! One event in its three forms: the leaf, the stored detail, and the line that carries both.
//!
//! A stored detail is the salt and then the detail's JSON, and `detail_hash` is its SHA-256. A line
//! is the leaf with `leaf_hash`, and `salt` and `detail` unless erased, before the closing brace.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use tlog_tiles::{Hash, record_hash};

use crate::Error;

const SALT_BYTES: usize = 16;

/// Makes an event's leaf and, if it has a detail, the detail's stored form.
///
/// Both inputs are JSON objects. The event starts with `seq`, has a `kind`, and has no member named
/// `detail_hash`, `leaf_hash`, `salt` or `detail`. The salt is random, and new for each event.
pub fn seal(event_json: Vec<u8>, detail_json: Option<&[u8]>, salt: [u8; 16]) -> (Vec<u8>, Option<Vec<u8>>) {
    let mut leaf = event_json;
    leaf.truncate(leaf.trim_ascii_end().len());
    join_lines(&mut leaf);
    let Some(detail) = detail_json else { return (leaf, None) };
    let mut stored = [&salt, detail.trim_ascii()].concat();
    join_lines(&mut stored[SALT_BYTES..]);
    leaf.pop();
    leaf.reserve(64);
    push_member(&mut leaf, "detail_hash", &Sha256::digest(&stored));
    leaf.push(b'}');
    (leaf, Some(stored))
}

/// The JSON in a stored detail.
pub fn detail_json(stored: &[u8]) -> &[u8] {
    stored.get(SALT_BYTES..).unwrap_or_default()
}

/// In JSON a raw line break can only be white space.
fn join_lines(json: &mut [u8]) {
    for byte in json {
        *byte = if matches!(*byte, b'\n' | b'\r') { b' ' } else { *byte };
    }
}

/// Appends `,"name":"base64"` for at most 32 bytes.
fn push_member(out: &mut Vec<u8>, name: &str, value: &[u8]) {
    let mut encoded = [0; 44];
    let length = BASE64_STANDARD.encode_slice(value, &mut encoded).unwrap_or_default();
    for piece in [b",\"", name.as_bytes(), b"\":\"", &encoded[..length], b"\""] {
        out.extend_from_slice(piece);
    }
}

/// Appends an event's line, without a line end.
pub(crate) fn write(out: &mut Vec<u8>, leaf: &[u8], stored: Option<&[u8]>) {
    out.extend_from_slice(leaf.trim_suffix(b"}"));
    write_tail(out, record_hash(leaf), stored);
}

fn write_tail(out: &mut Vec<u8>, leaf_hash: Hash, stored: Option<&[u8]>) {
    push_member(out, "leaf_hash", &leaf_hash.0);
    if let Some((salt, detail)) = stored.and_then(|stored| stored.split_at_checked(SALT_BYTES)) {
        push_member(out, "salt", salt);
        out.extend_from_slice(b",\"detail\":");
        out.extend_from_slice(detail);
    }
    out.push(b'}');
}

/// The members that verifying reads. None of them may come twice.
#[derive(Deserialize)]
pub(crate) struct Members<'a> {
    pub seq: u64,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
    pub card: Option<&'a RawValue>,
    pub person: Option<&'a RawValue>,
    #[serde(borrow)]
    pub subject: Option<&'a RawValue>,
    pub requester: Option<&'a RawValue>,
    pub through: Option<&'a RawValue>,
    pub detail: Option<&'a RawValue>,
    detail_hash: Option<Hash>,
    leaf_hash: &'a RawValue,
    salt: Option<&'a str>,
}

/// A line whose leaf and detail match their hashes.
pub(crate) struct Line<'a> {
    pub members: Members<'a>,
    pub leaf: String,
    pub leaf_hash: Hash,
}

impl<'a> Line<'a> {
    pub fn read(text: &'a str) -> Result<Line<'a>, Error> {
        let members: Members = serde_json::from_str(text).map_err(|_| Error::BadLine)?;
        let hash_at = members.leaf_hash.get().as_ptr().addr() - text.as_ptr().addr();
        let head = text[..hash_at].strip_suffix(",\"leaf_hash\":").ok_or(Error::BadLine)?;
        let leaf = [head, "}"].concat();
        let leaf_hash = record_hash(leaf.as_bytes());
        if serde_json::from_str(members.leaf_hash.get()).ok() != Some(leaf_hash) {
            return Err(Error::EditedLeaf);
        }
        let stored =
            members.detail.map(|detail| members.stored(detail).ok_or(Error::EditedDetail)).transpose()?;
        // Writing the rest again and comparing leaves no room for another member or spelling.
        let mut tail = Vec::with_capacity(text.len() - head.len());
        write_tail(&mut tail, leaf_hash, stored.as_deref());
        if tail != text.as_bytes()[head.len()..] {
            return Err(Error::BadLine);
        }
        Ok(Line { members, leaf, leaf_hash })
    }

    /// The event had a detail, and the line lacks it.
    pub fn is_erased(&self) -> bool {
        self.members.detail_hash.is_some() && self.members.detail.is_none()
    }
}

impl Members<'_> {
    /// The stored form of the line's detail, if it is the one that the leaf names.
    fn stored(&self, detail: &RawValue) -> Option<Vec<u8>> {
        let salt: [u8; SALT_BYTES] = BASE64_STANDARD.decode(self.salt?).ok()?.try_into().ok()?;
        let stored = [&salt, detail.get().as_bytes()].concat();
        (Hash(Sha256::digest(&stored).into()) == self.detail_hash?).then_some(stored)
    }
}
