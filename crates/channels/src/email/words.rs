//! What the person wrote, apart from what their mail program quoted and added.
//!
//! Quoting has no standard, and an agent wrote part of what is quoted. So only two places are read: above
//! the first sign of a quotation, and, if nothing is there, below the quoted last line of Sayso's mail.

use lettre::message::Mailbox;

/// How every mail from Sayso starts, which marks a quotation that has no other sign.
pub const OPENING: &str = "Sayso:";

/// Lines that mail programs add, in lower case, by how they start.
const PROGRAM_SIGNATURES: [&str; 12] = [
    "sent from my ",
    "sent from outlook",
    "sent from mail for ",
    "sent from yahoo mail",
    "sent with proton mail",
    "get outlook for ",
    "von meinem iphone gesendet",
    "von meinem ipad gesendet",
    "envoyé de mon ",
    "enviado desde mi ",
    "enviado do meu ",
    "iphoneから送信",
];
const CLOSINGS: [&str; 7] =
    ["best", "best regards", "cheers", "kind regards", "regards", "thank you", "thanks"];
/// A yes that goes on with one of these words has a condition, which an approval cannot carry.
const CONDITIONS: [&str; 14] = [
    "after",
    "although",
    "as long as",
    "but",
    "except",
    "however",
    "if",
    "no",
    "not",
    "once",
    "only",
    "provided",
    "unless",
    "wait",
];
/// Gmail wraps `On …, … wrote:` over up to this many lines.
const ATTRIBUTION_LINES_MAX: usize = 3;
const LABEL_CHARS_MAX: usize = 20;

#[derive(Debug, PartialEq)]
pub enum Words {
    /// With what follows the first line.
    Yes(String),
    No(String),
    Other(String),
    Nothing,
}

/// Reads the text of a reply to a mail from `sayso`, whose last line holds `token`.
pub fn read(text: &str, sayso: &Mailbox, token: &str) -> Words {
    let lines: Vec<&str> = text.lines().map(|line| line.trim_matches(is_blank)).collect();
    let mut own = own_lines(&lines, sayso, token);
    if own.is_empty()
        && let Some(last) = lines.iter().rposition(|line| line.contains(token))
        && lines[last].starts_with('>')
    {
        let quoted = lines[last..].iter().take_while(|line| line.starts_with('>')).count();
        own = own_lines(&lines[last + quoted..], sayso, token);
    }
    let Some((first, rest)) = own.split_first() else { return Words::Nothing };
    let note = rest.join("\n").trim_start().to_owned();
    match first.trim_end_matches(['.', '!']).to_ascii_lowercase().as_str() {
        "yes" if !is_condition(&note) => Words::Yes(note),
        "no" => Words::No(note),
        _ => Words::Other(own.join("\n")),
    }
}

/// The lines above the first quotation or signature, without blank ones at either end.
fn own_lines<'a>(lines: &'a [&'a str], sayso: &Mailbox, token: &str) -> &'a [&'a str] {
    let is_quotation = |at: usize| {
        lines[at].starts_with('>')
            || from_first_word(lines[at]).starts_with(OPENING)
            || is_headers(&lines[at..], sayso)
            // A note goes to the agent, which must never get the token.
            || lines[at].contains(token)
    };
    let own = match (0..lines.len()).find(|&at| is_quotation(at)) {
        Some(quotation) => without_attribution(trimmed(&lines[..quotation]), sayso),
        None => without_attribution(trimmed(lines), sayso),
    };
    let is_end = |at: usize| is_signature(own[at]) || (at > 0 && is_closing(&own[at..]));
    trimmed(&own[..(0..own.len()).find(|&at| is_end(at)).unwrap_or(own.len())])
}

fn trimmed<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    let start = lines.iter().position(|line| !line.is_empty()).unwrap_or(0);
    &lines[start..lines.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1)]
}

/// Drops a last `On …, … wrote:` in any language: it ends in a colon, and names Sayso or has a time.
fn without_attribution<'a>(lines: &'a [&'a str], sayso: &Mailbox) -> &'a [&'a str] {
    let Some((last, others)) = lines.split_last().filter(|(last, _)| last.ends_with([':', '：'])) else {
        return lines;
    };
    let mut paragraph = lines.iter().rev().take_while(|line| !line.is_empty()).take(ATTRIBUTION_LINES_MAX);
    match paragraph.position(|line| has_time(line)) {
        Some(above) => &lines[..others.len() - above],
        None if names(last, sayso) => others,
        None => lines,
    }
}

fn has_time(line: &str) -> bool {
    line.as_bytes()
        .windows(4)
        .any(|four| matches!(four, [b'0'..=b'9', b':' | b'.', b'0'..=b'5', b'0'..=b'9']))
        && line.bytes().filter(u8::is_ascii_digit).count() >= 6
}

/// Outlook's `From: Sayso`, `Sent: …`, in any language.
fn is_headers(lines: &[&str], sayso: &Mailbox) -> bool {
    let is_label = |label: &str| {
        label.chars().all(|character| character.is_alphabetic() || is_blank(character) || character == '*')
            && label.chars().count() <= LABEL_CHARS_MAX
    };
    let is_header = |line: &str| {
        line.split_once([':', '：']).is_some_and(|(label, value)| is_label(label) && !value.is_empty())
    };
    matches!(lines, [from, next, ..] if is_header(from) && is_header(next) && names(from, sayso))
}

fn names(line: &str, sayso: &Mailbox) -> bool {
    line.contains::<&str>(sayso.email.as_ref()) || sayso.name.as_ref().is_some_and(|name| line.contains(name))
}

/// `--`, a rule, `-----Original Message-----` or `Sent from my iPhone`.
fn is_signature(line: &str) -> bool {
    let lower = line.to_lowercase();
    line == "--"
        || ["---", "____"].iter().any(|rule| line.starts_with(rule))
        || PROGRAM_SIGNATURES.iter().any(|start| lower.starts_with(start))
}

/// `Thanks,` with no condition after it.
fn is_closing(lines: &[&str]) -> bool {
    CLOSINGS.iter().any(|closing| lines[0].trim_end_matches([',', '.', '!']).eq_ignore_ascii_case(closing))
        && !lines[1..].iter().find(|line| !line.is_empty()).is_some_and(|next| is_condition(next))
}

/// Whether a line of the first paragraph starts with one of [`CONDITIONS`].
fn is_condition(text: &str) -> bool {
    text.lines().take_while(|line| !line.is_empty()).any(|line| {
        let line = from_first_word(line).to_lowercase();
        let mut rests = CONDITIONS.iter().filter_map(|word| line.strip_prefix(word));
        rests.any(|rest| !rest.starts_with(char::is_alphanumeric))
    })
}

fn from_first_word(line: &str) -> &str {
    line.trim_start_matches(|character: char| !character.is_alphanumeric())
}

/// White space, and the invisible marks that editors leave around a word.
fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
}
