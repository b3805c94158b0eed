//! The stored forms of batches, log blocks and lists of seqs. They are part of the format version.
//!
//! Numbers are LEB128, except ids, terms and times, which are 8 bytes, little-endian. Reading never
//! trusts a length: damaged bytes give an error.

use bytes::{Buf, BufMut, Bytes};

use crate::{Batch, Change, Entry, Error, Result, TenantId};

const CUT_SHORT: Error = Error::Damaged("a value is cut short");

fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn get_number(input: &mut impl Buf) -> Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = input.try_get_u8().map_err(|_| CUT_SHORT)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(Error::Damaged("a number is too long"))
}

fn get_word(input: &mut impl Buf) -> Result<u64> {
    input.try_get_u64_le().map_err(|_| CUT_SHORT)
}

/// The length plus one, or 0 for `None`; then the bytes.
fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_number(out, bytes.map_or(0, |bytes| bytes.len() as u64 + 1));
    out.extend_from_slice(bytes.unwrap_or_default());
}

fn get_bytes(input: &mut Bytes) -> Result<Option<Bytes>> {
    match get_number(input)?.checked_sub(1) {
        Some(length) if length > input.len() as u64 => Err(CUT_SHORT),
        length => Ok(length.map(|length| input.split_to(length as usize))),
    }
}

fn put_time(out: &mut Vec<u8>, time: Option<i64>) {
    out.push(time.is_some().into());
    if let Some(time) = time {
        out.put_i64_le(time);
    }
}

fn get_time(input: &mut Bytes) -> Result<Option<i64>> {
    Ok(if get_number(input)? == 0 { None } else { Some(get_word(input)? as i64) })
}

fn get_list<T>(input: &mut Bytes, mut item: impl FnMut(&mut Bytes) -> Result<T>) -> Result<Vec<T>> {
    (0..get_number(input)?).map(|_| item(input)).collect()
}

fn put_entry(out: &mut Vec<u8>, entry: &Entry) {
    put_number(out, entry.seq);
    out.put_i64_le(entry.at);
    put_bytes(out, Some(&entry.leaf));
    put_bytes(out, entry.detail.as_deref());
}

fn get_entry(input: &mut Bytes) -> Result<Entry> {
    Ok(Entry {
        seq: get_number(input)?,
        at: get_word(input)? as i64,
        leaf: get_bytes(input)?.ok_or(CUT_SHORT)?,
        detail: get_bytes(input)?,
    })
}

/// Appends a shard's batch number `position` to a journal row.
pub fn put_batch(out: &mut Vec<u8>, position: u64, tenant: TenantId, batch: &Batch) {
    put_number(out, position);
    out.put_u64_le(tenant.0);
    put_number(out, batch.entries.len() as u64);
    for (entry, terms) in &batch.entries {
        put_entry(out, entry);
        put_number(out, terms.len() as u64);
        terms.iter().for_each(|term| out.put_u64_le(*term));
    }
    put_number(out, batch.changes.len() as u64);
    for change in &batch.changes {
        out.extend_from_slice(&change.key);
        put_bytes(out, change.value.as_deref());
        put_time(out, change.expires_at);
    }
    put_time(out, batch.wake_at);
}

pub fn get_batch(input: &mut Bytes) -> Result<(u64, TenantId, Batch)> {
    let (position, tenant) = (get_number(input)?, TenantId(get_word(input)?));
    let entries = get_list(input, |input| Ok((get_entry(input)?, get_list(input, get_word)?)))?;
    let changes = get_list(input, |input| {
        let mut key = [0; 17];
        input.try_copy_to_slice(&mut key).map_err(|_| CUT_SHORT)?;
        Ok(Change { key, value: get_bytes(input)?, expires_at: get_time(input)? })
    })?;
    Ok((position, tenant, Batch { entries, changes, wake_at: get_time(input)? }))
}

/// Compresses entries. `plain` is scratch space, and is left holding them uncompressed.
pub fn pack_block<'a>(entries: impl IntoIterator<Item = &'a Entry>, plain: &mut Vec<u8>) -> Vec<u8> {
    plain.clear();
    entries.into_iter().for_each(|entry| put_entry(plain, entry));
    lz4_flex::block::compress(plain)
}

pub fn unpack_block(block: &[u8], size: u64) -> Result<Vec<Entry>> {
    const UNREADABLE: Error = Error::Damaged("a log block does not decompress");
    // LZ4 never shrinks its input more than 255 times.
    if size / 256 > block.len() as u64 {
        return Err(UNREADABLE);
    }
    let mut plain = Bytes::from(lz4_flex::block::decompress(block, size as usize).map_err(|_| UNREADABLE)?);
    let mut entries = Vec::new();
    while !plain.is_empty() {
        entries.push(get_entry(&mut plain)?);
    }
    Ok(entries)
}

/// A term, and the seq of an entry that has it.
pub type Posting = (u64, u64);

/// Appends the ascending seqs of one term's postings: their count, then the steps between them.
pub fn put_seqs(out: &mut Vec<u8>, postings: &[Posting]) {
    put_number(out, postings.len() as u64);
    let mut previous = 0;
    for &(_, seq) in postings {
        put_number(out, seq - previous);
        previous = seq;
    }
}

pub fn get_seqs(input: &mut &[u8], mut each: impl FnMut(u64)) -> Result<()> {
    let mut seq = 0u64;
    for _ in 0..get_number(input)? {
        seq = seq.wrapping_add(get_number(input)?);
        each(seq);
    }
    Ok(())
}

/// Appends sorted postings: each term, then its seqs.
pub fn put_postings(out: &mut Vec<u8>, postings: &[Posting]) {
    for run in postings.chunk_by(|a, b| a.0 == b.0) {
        out.put_u64_le(run[0].0);
        put_seqs(out, run);
    }
}

pub fn get_postings(mut input: &[u8], postings: &mut Vec<Posting>) -> Result<()> {
    while !input.is_empty() {
        let term = get_word(&mut input)?;
        get_seqs(&mut input, |seq| postings.push((term, seq)))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_has_one_stored_form_and_a_cut_one_is_an_error() {
        let entry = Entry { seq: 300, at: 2, leaf: "L".into(), detail: Some(Bytes::new()) };
        let change = Change { key: [7; 17], value: None, expires_at: Some(3) };
        let batch = Batch { entries: vec![(entry, vec![9])], changes: vec![change], wake_at: None };
        let mut row = Vec::new();
        put_batch(&mut row, 1, TenantId(5), &batch);

        let word = u64::to_le_bytes;
        let stored: [&[u8]; 11] = [
            &[1],
            &word(5),
            &[1, 0xac, 2],
            &word(2),
            &[2, b'L', 1, 1],
            &word(9),
            &[1],
            &[7; 17],
            &[0, 1],
            &word(3),
            &[0],
        ];
        assert_eq!(row, stored.concat());
        let row = Bytes::from(row);
        assert_eq!(get_batch(&mut row.clone()), Ok((1, TenantId(5), batch)));
        for length in 0..row.len() {
            assert_eq!(get_batch(&mut row.slice(..length)), Err(CUT_SHORT), "{length} bytes");
        }
    }
}
