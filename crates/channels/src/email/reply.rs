//! Tells a person's reply to a card from all other mail.

use lettre::message::Mailbox;
use mailparse::{DispositionType, MailHeaderMap, ParsedMail, addrparse_header, msgidparse, parse_mail};

use super::html;
use super::words::{self, Words};

/// Only programs write these.
const AUTOMATIC_HEADERS: [&str; 6] = [
    "X-Autoreply",
    "X-Autorespond",
    "X-Autoresponder",
    "X-Failed-Recipients",
    "X-MS-Exchange-Inbox-Rules-Loop",
    "X-MS-Exchange-Generated-Message-Source",
];
/// How old responders, which set no header, start a subject. In lower case.
const AUTOMATIC_SUBJECTS: [&str; 12] = [
    "auto:",
    "auto-reply",
    "autoreply",
    "automatic reply",
    "out of office",
    "undeliverable",
    "abwesenheitsnotiz",
    "automatische antwort",
    "automatisch antwoord",
    "réponse automatique",
    "respuesta automática",
    "risposta automatica",
];
/// Bounces and read receipts, and Gmail's emoji reactions.
const AUTOMATIC_TYPES: [&str; 2] = ["multipart/report", "text/vnd.google.email-reaction+json"];

#[derive(Debug, PartialEq)]
pub struct Reply {
    /// Nothing but the token vouches for it.
    pub from: String,
    pub token: String,
    pub words: Words,
    pub subject: String,
    pub message_id: Option<String>,
}

/// Reads a reply to a mail from `sayso`, in which `mark` stands before each token. The error says why it is none.
pub fn read(mail: &[u8], sayso: &Mailbox, mark: &str) -> Result<Reply, &'static str> {
    let mail = parse_mail(mail).map_err(|_| "it is malformed")?;
    let header = |name| mail.headers.get_first_value(name).unwrap_or_default();
    let from = sender(&mail).ok_or("it has no single sender")?;
    if is_automatic(&mail, &from) {
        return Err("it is automatic");
    }
    if values(&mail, "Authentication-Results").any(|results| results.contains("dmarc=fail")) {
        return Err("its sender failed DMARC");
    }
    let (subject, text) = (header("Subject"), text(&mail).unwrap_or_default());
    // `References` is not read: it also names versions that the person is not replying to.
    let places = [&header("In-Reply-To"), &subject, &text];
    let tokens = places.into_iter().map(|place| tokens(place, mark)).find(|tokens| !tokens.is_empty());
    let tokens = tokens.ok_or("it has no token")?;
    let token = tokens.first().filter(|first| tokens.iter().all(|token| token == *first));
    let token = token.ok_or("it has several tokens")?.clone();
    let message_id = msgidparse(&header("Message-ID")).ok().and_then(|ids| ids.first().cloned());
    Ok(Reply { from, words: words::read(&text, sayso, &token), token, subject, message_id })
}

fn sender(mail: &ParsedMail) -> Option<String> {
    let [from] = mail.headers.get_all_headers("From")[..] else { return None };
    Some(addrparse_header(from).ok()?.extract_single_info()?.addr)
}

fn is_automatic(mail: &ParsedMail, from: &str) -> bool {
    let keywords = |name| {
        values(mail, name).map(|value| value.split([';', '(']).next().unwrap_or_default().trim().to_owned())
    };
    let mut precedences = keywords("Precedence").chain(keywords("X-Precedence"));
    keywords("Auto-Submitted").any(|keyword| keyword != "no")
        || precedences.any(|keyword| matches!(keyword.as_str(), "auto_reply" | "bulk" | "junk" | "list"))
        || keywords("Return-Path").any(|path| path == "<>")
        || AUTOMATIC_HEADERS.iter().any(|name| mail.headers.get_first_header(name).is_some())
        || values(mail, "Subject").any(|text| AUTOMATIC_SUBJECTS.iter().any(|start| text.starts_with(start)))
        || mail.parts().any(|part| AUTOMATIC_TYPES.contains(&part.ctype.mimetype.as_str()))
        || from.to_ascii_lowercase().starts_with("mailer-daemon@")
}

/// In lower case.
fn values(mail: &ParsedMail, header: &str) -> impl Iterator<Item = String> + use<> {
    mail.headers.get_all_values(header).into_iter().map(|value| value.trim().to_lowercase())
}

/// The text that a mail program would show first. Attachments and attached mail are not read.
fn text(part: &ParsedMail) -> Option<String> {
    if part.get_content_disposition().disposition == DispositionType::Attachment {
        return None;
    }
    let text = match part.ctype.mimetype.as_str() {
        "text/plain" => part.get_body().ok(),
        "text/html" => part.get_body().ok().map(|body| html::to_text(&body)),
        // Alternatives are ordered from the plainest.
        _ => part.subparts.iter().find_map(text),
    };
    text.filter(|text| !text.trim().is_empty())
}

fn tokens(text: &str, mark: &str) -> Vec<String> {
    let is_outside = |character: char| !character.is_ascii_alphanumeric() && character != '.';
    let starts = text.split(mark).skip(1);
    starts
        .filter_map(|rest| rest.split(is_outside).next())
        .map(|token| token.trim_end_matches('.').into())
        .collect()
}
