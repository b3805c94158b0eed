//! Credentials known by the name before them, and how far such a value reaches.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::value::RawValue;

use super::names;
use super::quoting::{is_inert, is_quote, is_space};
use super::text::Scan;

/// JSON in a text is followed this deep. Below that, it is read as any other text.
const JSON_DEPTH_MAX: usize = 16;

/// No program's name is likely to be this long, and most tokens are.
const LONG_BYTES: usize = 16;

/// Words that stand before the credential in an `Authorization` header.
const SCHEMES: &[&str] = &["bearer", "basic", "token", "bot", "apikey", "key", "negotiate", "oauth", "ssws"];

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

/// A byte of a value without quotes, which also ends where a list or an object goes on.
fn is_bare(byte: u8) -> bool {
    is_inert(byte) && !matches!(byte, b',' | b'{' | b'}')
}

impl Scan<'_> {
    /// The value in `NAME=X`, `name: X`, `"name": "X"` or `--name X`, if the name around `stem` is secret.
    pub fn named(&mut self, stem: usize) -> usize {
        let (start, end) = (self.run_back(stem, is_name), self.run(stem, is_name));
        let (name, before) = (&self.text[start..end], self.byte_before(start));
        // `API key: X` is a name too.
        let spaced =
            if before == b' ' { self.run_back(start - 1, |byte| byte.is_ascii_alphabetic()) } else { start };
        if !(names::is_secret(name)
            || name.eq_ignore_ascii_case("key") && names::is_secret(&self.text[spaced..end]))
        {
            let in_query =
                matches!(before, b'?' | b'&') && self.byte(end) == b'=' && names::is_secret_in_query(name);
            return if in_query && self.is_long(end + 1) { self.bare(end + 1) } else { end };
        }
        let closed = self.after_quote(end);
        let closed = closed + usize::from(closed > end && self.byte(closed) == b']');
        let sign = self.run(closed, is_space);
        let next = self.run(sign + 1, is_space);
        let value = match (self.byte(sign), self.byte(sign + 1)) {
            (b'=', b'=') | (b':', b':') => return end,
            // A piece of a path, a resource's name, a URL's user or a variable's default.
            (b'=' | b':', _) if before == b'/' => return end,
            (b':', _) if matches!(before, b':' | b'$') || self.text[..start].ends_with("${") => return end,
            // curl reads the file `name=@file`.
            (b'=', b'@') if name.contains(|c: char| c.is_ascii_lowercase()) => return end,
            (b':', b'=') => self.run(sign + 2, is_space),
            // In `NAME= word` the word is a command.
            (b'=', _) if sign == end => sign + 1,
            (b'=' | b':', _) => next,
            _ if name.starts_with('-') && (before <= b' ' || is_quote(before)) => match self.byte(sign) {
                _ if name.starts_with("--no-") => return end,
                b',' if closed > end && self.byte(self.after_quote(next)) != b'-' => next,
                byte if sign > closed && byte != b'-' => sign,
                _ => return end,
            },
            _ => match self.paired_value(closed) {
                Some(value) => value,
                None => return end,
            },
        };
        let listed = self.byte(value) == b'[' && is_quote(self.byte(value + 1));
        let value = value + usize::from(listed);
        let read = self.value(if self.byte(sign) == b':' { self.after_scheme(value) } else { value });
        let is_header = |header| self.byte(sign) == b':' && name.eq_ignore_ascii_case(header);
        let unknown_scheme = self.run(value, |byte| byte.is_ascii_alphabetic()) == read;
        if is_header("cookie") {
            self.cookies(start, read)
        } else if is_header("authorization")
            && self.byte(read) == b' '
            && self.is_long(read + 1)
            && unknown_scheme
        {
            self.bare(read + 1)
        } else {
            read
        }
    }

    /// Steps over a quote, which may be escaped.
    fn after_quote(&self, at: usize) -> usize {
        let quote = self.run(at, |byte| byte == b'\\');
        if is_quote(self.byte(quote)) { quote + 1 } else { at }
    }

    fn after_scheme(&self, at: usize) -> usize {
        let end = self.run(at, |byte| byte.is_ascii_alphabetic());
        let scheme = is_space(self.byte(end)) && names::is_among(&self.text[at..end], SCHEMES);
        if scheme { self.run(end, is_space) } else { at }
    }

    /// Where the value starts in `name: DB_PASSWORD, value: X`, given the end of the name.
    fn paired_value(&self, name_end: usize) -> Option<usize> {
        let key = self.after_quote(self.run(name_end, |byte| byte == b',' || byte.is_ascii_whitespace()));
        let is_value = self.text.get(key..key + 5)?.eq_ignore_ascii_case("value");
        let colon = self.after_quote(key + 5);
        (is_value && self.byte(colon) == b':').then(|| self.run(colon + 1, is_space))
    }

    /// The further cookies of a header that is in quotes or is the whole text.
    fn cookies(&mut self, header: usize, mut at: usize) -> usize {
        let is_pair = |pair: &str| pair.contains('=') && pair.bytes().all(is_inert);
        if self.sure_quote(header).is_none()
            && !(header == 0 && self.text[at..].split("; ").skip(1).all(is_pair))
        {
            return at;
        }
        while self.text[at..].starts_with("; ") {
            let sign = self.run(at + 2, |byte| is_name(byte) || byte == b'.');
            if self.byte(sign) != b'=' {
                break;
            }
            at = self.bare(sign + 1);
        }
        at
    }

    /// Masks the value that starts here, with or without a quote.
    pub fn value(&mut self, at: usize) -> usize {
        let start = self.after_quote(at);
        if start == at {
            return self.bare(at);
        }
        let sure = self.sure_quote(start) == Some(self.byte(start - 1));
        let start = self.after_scheme(start);
        if sure { self.quoted(start) } else { self.bare(start) }
    }

    /// Masks one word, up to the first byte that means something to a shell.
    fn bare(&mut self, start: usize) -> usize {
        if !self.may_be_credential(start)
            || self.byte(start) == b'[' && !self.text[start..].starts_with(super::MASK)
        {
            return start;
        }
        let end = self.run(start, is_bare);
        let value = &self.text[start..end];
        let is_code = value.ends_with('[') || self.byte(end) == b'(' && is_space(self.byte_before(start));
        let is_descriptor =
            matches!(self.byte(end), b'<' | b'>') && matches!(value.as_bytes(), [b'0'..=b'9']);
        if !is_code && !is_descriptor && !names::is_blank(value) && !value.bytes().all(|byte| byte == b'*') {
            self.hide(start..start + before_host(value).len());
        }
        end
    }

    /// Masks up to the quote that closes the one which is surely open at `start`.
    pub fn quoted(&mut self, start: usize) -> usize {
        let end = self.run(start, |byte| !is_quote(byte) && byte >= b' ');
        if Some(self.byte(end)) != self.sure_quote(start) {
            return self.bare(start);
        }
        if !self.may_be_credential(start) || names::is_blank(&self.text[start..end]) {
            return start;
        }
        self.literal(start..start + before_host(&self.text[start..end]).len());
        end
    }

    /// Masks a value inside quotes. Operators and variables stay, and so does all that could be a command.
    pub fn literal(&mut self, value: Range<usize>) {
        let text = &self.text[value.clone()];
        if text.contains(' ') {
            let plain = text.bytes().take_while(|&byte| is_inert(byte) || byte == b' ').count();
            let mut words = text[..plain].split_inclusive(' ');
            let first = words.next().map_or(0, str::len);
            let stays = |word: &str| word.starts_with(['-', '/']) || !word.is_empty() && (self.keep)(word);
            let more: usize = words.take_while(|word| !stays(word.trim_end())).map(str::len).sum();
            return self.hide(value.start..value.start + text[..first + more].trim_end().len());
        }
        let mut at = value.start;
        while at < value.end {
            let end = self.inert_end(at..value.end);
            self.hide(at..end);
            at = match (self.byte(end), self.byte(end + 1)) {
                (b'`', _) | (b'$', b'(' | b'{' | b'[') | (b'<' | b'>', b'(') => return,
                (b'$', b'$' | b'@' | b'*' | b'?' | b'!' | b'#') => end + 2,
                (b'$', _) => self.run(end + 1, |byte| byte.is_ascii_alphanumeric() || byte == b'_'),
                _ => end + 1,
            };
        }
    }

    fn is_long(&self, start: usize) -> bool {
        self.text
            .as_bytes()
            .get(start..start + LONG_BYTES)
            .is_some_and(|head| head.iter().copied().all(is_bare))
    }

    /// False for a path, a URL, and a word that would be the command of `NAME=… word`.
    pub fn may_be_credential(&self, start: usize) -> bool {
        let rest = &self.text.as_bytes()[start..];
        let head = || rest.iter().take(40).take_while(|&&byte| is_bare(byte));
        let is_encoded =
            || head().count() == 40 && head().any(u8::is_ascii_uppercase) && head().all(|&byte| byte != b'.');
        let places = ["./", "../", "~/", "http://", "https://"];
        if places.iter().any(|place| rest.starts_with(place.as_bytes()))
            || rest.starts_with(b"/") && !is_encoded()
        {
            return false;
        }
        let gap = self.run_back(start, is_space);
        if gap == start || self.is_long(start) {
            return true;
        }
        let word = self.run_back(gap, is_inert);
        let name_end = self.run(word, is_name);
        name_end == word
            || name_end + 1 >= gap
            || self.byte(name_end) != b'='
            || is_quote(self.byte_before(word))
    }

    /// Follows a text that is all JSON, for the secret lists, objects and pairs that no name stands right before.
    pub fn json(&mut self, json: &str, secret: bool, depth: usize) {
        match json.as_bytes() {
            _ if depth > JSON_DEPTH_MAX => {}
            [b'{', .., b'}'] => {
                let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
                let pair = members.iter().any(|(key, name)| names::labels(key, name.get().trim_matches('"')));
                for (key, member) in members {
                    let named = names::is_secret(&key) || pair && key.eq_ignore_ascii_case("value");
                    self.json(member.get(), secret || named, depth + 1);
                }
            }
            [b'[', .., b']'] => {
                for item in serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default() {
                    self.json(item.get(), secret, depth + 1);
                }
            }
            [first, ..] if secret => {
                let quotes = usize::from(*first == b'"');
                let start = json.as_ptr().addr() - self.text.as_ptr().addr();
                let value = self.after_scheme(start + quotes)..start + json.len() - quotes;
                if self.may_be_credential(value.start) && !names::is_blank(&self.text[value.clone()]) {
                    self.literal(value);
                }
            }
            _ => {}
        }
    }
}

/// The value without a closing `@host.example`, which says where a call goes.
fn before_host(value: &str) -> &str {
    let Some((secret, rest)) = value.rsplit_once('@') else { return value };
    let host = rest.split(['/', ':', '?', '#']).next().unwrap_or(rest);
    let is_domain = |top: &str| top.len() >= 2 && top.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_host = host.parse::<std::net::Ipv4Addr>().is_ok()
        || host.rsplit_once('.').is_some_and(|(_, top)| is_domain(top));
    if is_host { secret } else { value }
}
