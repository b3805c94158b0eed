//! Where a text is surely inside quotes, were a shell to read it.
//!
//! Only there may a mask reach past a blank or an operator. The reading stops at the first thing
//! that could make it wrong, and nothing after that is sure.

/// Programs that read their arguments as a shell line again, and so undo the quotes.
const REREADERS: &[&str] = &["eval", "ssh", "su", "watch", "trap", "alias", "tmux", "screen", "parallel"];

/// From each offset on, the innermost open quote.
pub struct Quoting(Vec<(usize, Option<u8>)>);

impl Quoting {
    pub fn of(text: &str) -> Quoting {
        let bytes = text.as_bytes();
        let (mut changes, mut open, mut word_start) = (Vec::new(), Vec::new(), 0);
        for (at, &byte) in bytes.iter().enumerate() {
            if byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_') {
                continue;
            }
            let word = &bytes[word_start..at];
            word_start = at + 1;
            let doubt = match (byte, bytes.get(at + 1)) {
                (b'\\', Some(b'"' | b'\'')) => true,
                (b'\n' | b'`', _) | (b'$', Some(b'(')) => !open.is_empty(),
                (b'"' | b'\'', _) => open.last() != Some(&byte) && open.contains(&byte),
                _ => false,
            };
            if doubt || rereads(word) {
                changes.push((at, None));
                break;
            }
            if is_quote(byte) {
                if open.pop_if(|quote| *quote == byte).is_none() {
                    open.push(byte);
                }
                changes.push((at + 1, open.last().copied()));
            }
        }
        Quoting(changes)
    }

    /// The quote that is surely open at this offset.
    pub fn at(&self, offset: usize) -> Option<u8> {
        self.0[..self.0.partition_point(|&(from, _)| from <= offset)].last()?.1
    }
}

fn rereads(word: &[u8]) -> bool {
    matches!(word, [b'-', .., b'c'] if word.len() <= 4)
        || REREADERS.iter().any(|name| name.as_bytes() == word)
}

pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'')
}

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// A byte to which no shell gives a meaning that an approver must see.
pub fn is_inert(byte: u8) -> bool {
    byte > b' '
        && !matches!(
            byte,
            b'"' | b'\'' | b'\\' | b'$' | b'`' | b';' | b'|' | b'&' | b'<' | b'>' | b'(' | b')'
        )
}
