//! Which keys, variables, headers and flags name a credential.

/// Every secret name holds one of these, in some case.
pub const STEMS: &[&str] =
    &["pass", "pwd", "secret", "token", "key", "auth", "cookie", "credential", "sig", "code="];

#[rustfmt::skip]
const ENDINGS: &[&str] = &[
    "password", "passwd", "passphrase", "passcode", "secret", "token", "authorization", "cookie", "credential",
    "apikey", "privatekey", "privkey", "secretkey", "accesskey", "accountkey", "authkey", "appkey", "applicationkey",
    "clientkey", "encryptionkey", "masterkey", "servicekey", "sessionkey", "signingkey", "subscriptionkey",
];

/// Secret only as a word of their own: `db_pass`, and not `bypass`.
const WORDS: &[&str] = &["pass", "pwd", "auth", "sshpass"];

/// May follow a secret name, as in `password_confirmation`.
#[rustfmt::skip]
const QUALIFIERS: &[&str] = &[
    "value", "string", "confirmation", "confirm", "hash", "pem", "base", "data", "header", "plain",
    "prod", "production", "staging", "dev", "test", "live", "old", "new",
];

/// Kinds of token that open nothing: cursors, a language model's units, and coins.
#[rustfmt::skip]
const HARMLESS_TOKENS: &[&str] = &[
    "page", "next", "continuation", "pagination", "cursor", "sync", "idempotency",
    "max", "min", "per", "eos", "bos", "stop", "from", "sell", "buy",
];

/// `tokens` counts something, except of these kinds.
const SECRET_TOKENS: &[&str] = &["access", "api", "auth", "bearer", "refresh", "session"];

/// Judges a name by how it ends, whatever its case and separators.
pub fn is_secret(name: &str) -> bool {
    let mut buffer = [0; 48];
    let mut start = buffer.len();
    for letter in name.bytes().rev().filter(u8::is_ascii_alphabetic).take(buffer.len()) {
        start -= 1;
        buffer[start] = letter.to_ascii_lowercase();
    }
    let letters = &buffer[start..];
    let letters = without(letters, QUALIFIERS).unwrap_or(letters);
    if let Some(kind) = letters.strip_suffix(b"tokens") {
        return without(kind, SECRET_TOKENS).is_some();
    }
    if let Some(kind) = letters.strip_suffix(b"token") {
        return !ends_with_word(name, kind, HARMLESS_TOKENS);
    }
    without(letters.trim_suffix(b"s"), ENDINGS).is_some()
        || WORDS.iter().any(|word| last_word(name).eq_ignore_ascii_case(word))
}

fn without<'a>(letters: &'a [u8], endings: &[&str]) -> Option<&'a [u8]> {
    endings.iter().find_map(|ending| letters.strip_suffix(ending.as_bytes()))
}

/// Whether `kind`, the letters of `name` before `token`, ends in one of `words`: `per_token` does
/// end in `per`, and `developer_token` does not.
fn ends_with_word(name: &str, kind: &[u8], words: &[&str]) -> bool {
    let before =
        name[..name.len() - last_word(name).len()].trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    words.iter().any(|word| kind == word.as_bytes() || last_word(before).eq_ignore_ascii_case(word))
}

/// The last word of a name in snake, kebab or camel case.
fn last_word(name: &str) -> &str {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_lowercase());
    let start = match stem.len() == name.len() {
        true => stem.trim_end_matches(|c: char| c.is_ascii_uppercase()),
        false => stem.trim_suffix(|c: char| c.is_ascii_uppercase()),
    };
    &name[start.len()..]
}

/// Names that are secret only in a URL's query, and only with a long value.
pub fn is_secret_in_query(name: &str) -> bool {
    is_among(name, &["key", "code"]) || is_among(last_word(name), &["sig", "signature"])
}

/// Whether this member makes its neighbour `value` secret, as `"name": "Authorization"` does.
pub fn labels(key: &str, name: &str) -> bool {
    is_among(key, &["name", "key", "header", "field"]) && is_secret(name)
}

/// A value that says there is no credential, or only switches one on.
pub fn is_blank(value: &str) -> bool {
    is_among(value, &["", "true", "false", "null", "none", "nil"])
}

pub fn is_among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|other| word.eq_ignore_ascii_case(other))
}
