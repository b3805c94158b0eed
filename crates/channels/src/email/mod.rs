//! Email: cards go out over SMTP, and replies come back over IMAP.
//!
//! Anybody can write any `From`, so a reply counts only with the token that was mailed to that address.
//! The token is in the `Message-ID`, which a reply names, and in the text, for relays that replace it.

mod answers;
mod endpoint;
mod html;
mod imap;
mod letter;
mod reply;
mod smtp;
#[cfg(test)]
mod tests;
mod words;

use std::time::Duration;

use lettre::Message;
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, MultiPart};
use lettre::transport::smtp::authentication::Credentials;
use sayso_client::text::visible;

use self::endpoint::{Endpoint, IMAP, SMTP};
use self::imap::Imap;
use self::letter::Letter;
pub use self::reply::{Reply, read as read_reply};
use self::smtp::Smtp;
pub use self::words::Words;
use crate::{
    Checked, Choice, Context, Digest, Error, Kind, Notice, Recipient, Rendered, Result, Service, Setting,
    clip,
};

pub const KIND: Kind = Kind {
    name: "email",
    about: "Send cards by mail, and take replies as answers",
    settings: &[
        Setting::required("from", "The address that cards come from and replies go to"),
        Setting::required("smtp_url", "smtps://HOST for TLS, or smtp://HOST for STARTTLS"),
        Setting::optional("imap_url", "imaps://HOST or imap://HOST; without it, replies are not read"),
        Setting::optional("user", "The login, if it is not the address"),
        Setting::optional("password", "Its password, or an app password").secret(),
        Setting::optional("imap_user", "The login for IMAP, if it differs"),
        Setting::optional("imap_password", "The password for IMAP, if it differs").secret(),
        Setting::optional("imap_folder", "Where replies arrive").or("INBOX"),
    ],
    open: |context| Ok(Box::new(Email::open(context)?)),
};

/// Gmail hides what follows about 100 kB of HTML, and Approve must not stand beside a hidden part.
const HTML_BYTES_MAX: usize = 64_000;
const SUBJECT_CHARS_MAX: usize = 160;
/// They ask responders to keep still, and Outlook to offer no reactions.
const HEADERS: [(&str, &str); 3] = [
    ("Auto-Submitted", "auto-generated"),
    ("X-Auto-Response-Suppress", "All"),
    ("X-MS-Reactions", "disallow"),
];

struct Email {
    context: Context,
    from: Mailbox,
    /// Stands before each token. It is this channel's own, so that channels can share a mailbox.
    mark: String,
    smtp: Smtp,
    imap: Option<Imap>,
}

/// A copy of a card, as its reference gives it back.
struct Sent {
    token: String,
    message_id: String,
}

impl Email {
    fn open(context: Context) -> Result<Email> {
        let mut from = mailbox(context.required("from")?)?;
        from.name.get_or_insert_with(|| "Sayso".into());
        let user = context.setting("user").unwrap_or(from.email.as_ref());
        let password = context.setting("password");
        let login = password.map(|password| Credentials::new(user.into(), password.into()));
        let server = Endpoint::of(&context, &SMTP, context.required("smtp_url")?)?;
        let smtp = Smtp::new(context.guard().clone(), server, login, from.email.clone());
        let imap = context.setting("imap_url").map(|url| {
            Ok::<_, Error>(Imap {
                guard: context.guard().clone(),
                server: Endpoint::of(&context, &IMAP, url)?,
                user: context.setting("imap_user").unwrap_or(user).into(),
                password: context.required("imap_password").or_else(|_| context.required("password"))?.into(),
                folder: context.required("imap_folder")?.into(),
            })
        });
        let imap = imap.transpose()?;
        let digits: String = context.token("", 0, "", false).chars().rev().take(8).collect();
        Ok(Email { mark: format!("sayso-{digits}-"), context, from, smtp, imap })
    }

    /// A reference is `CARD VERSION MAY_APPROVE NONCE`. It is stored, so it holds no token.
    fn copy(&self, to: &Recipient, reference: &str) -> Option<Sent> {
        let [card, version, may_approve, nonce] = reference.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let token = self.context.token(card, version.parse().ok()?, &to.address, may_approve.parse().ok()?);
        let token = format!("{}{token}", self.mark);
        Some(Sent { message_id: self.message_id(&token, nonce), token })
    }

    fn message_id(&self, token: &str, nonce: &str) -> String {
        format!("<{token}-{nonce}@{}>", self.from.email.domain())
    }

    /// The token for a mail that takes replies, if replies are read.
    fn token(&self, copy: Option<&Sent>) -> Option<String> {
        self.imap.as_ref().and(copy).map(|copy| copy.token.clone())
    }

    async fn send(&self, head: Head<'_>, letter: &Letter) -> Result<()> {
        // `=?` would start an encoded word, in which a subject could hide what is escaped elsewhere.
        let subject = clip(&visible(head.subject), SUBJECT_CHARS_MAX).replace("=?", "= ?");
        let new_id = || self.message_id(letter.token.as_deref().unwrap_or("sayso"), &nonce());
        let mut mail = Message::builder().from(self.from.clone()).to(mailbox(head.to)?);
        mail = mail.message_id(Some(head.message_id.unwrap_or_else(new_id)));
        mail = match head.under {
            Some(earlier) => {
                let subject = subject.trim_prefix("Re: ");
                mail.subject(format!("Re: {subject}")).in_reply_to(earlier.clone()).references(earlier)
            }
            None => mail.subject(subject),
        };
        for (name, value) in HEADERS {
            mail = mail.raw_header(HeaderValue::new(HeaderName::new_from_ascii_str(name), value.into()));
        }
        let parts = MultiPart::alternative_plain_html(letter.text(), letter.html(self.from.email.as_ref()));
        self.smtp.send(&mail.multipart(parts).map_err(|error| Error::Refused(error.to_string()))?).await
    }
}

struct Head<'a> {
    to: &'a str,
    subject: &'a str,
    /// A new one is made if there is none.
    message_id: Option<String>,
    /// The id of the mail that this one follows.
    under: Option<String>,
}

impl<'a> Head<'a> {
    fn new(to: &'a str, subject: &'a str) -> Head<'a> {
        Head { to, subject, message_id: None, under: None }
    }

    fn under(self, copy: Option<Sent>) -> Head<'a> {
        Head { under: copy.map(|copy| copy.message_id), ..self }
    }
}

#[crate::async_trait]
impl Service for Email {
    async fn check(&self) -> Result<Checked> {
        self.smtp.check().await?;
        let advice = match &self.imap {
            Some(imap) => imap
                .open("")
                .await
                .map(|_| format!("Mail to {} must arrive in {}.", self.from.email, imap.folder))?,
            None => "Replies are not read without `imap_url`, so people answer in the console.".into(),
        };
        Ok(Checked { advice, ..Checked::default() })
    }

    fn pace(&self) -> Duration {
        Duration::ZERO
    }

    fn edits(&self) -> bool {
        false
    }

    async fn post(&self, to: &Recipient, card: &Rendered) -> Result<String> {
        let card = card.fitted(|card| Letter::of(card, None).html("").len() <= HTML_BYTES_MAX);
        let reference = format!("{} {} {} {}", card.card, card.version, card.offers(Choice::ONCE), nonce());
        let copy = self.copy(to, &reference);
        let letter = Letter::of(&card, self.token(copy.as_ref()));
        let head =
            Head { message_id: copy.map(|copy| copy.message_id), ..Head::new(&to.address, &card.title) };
        let earlier = card.under.as_ref().and_then(|reference| self.copy(to, reference));
        self.send(head.under(earlier), &letter).await?;
        Ok(reference)
    }

    /// It has no token, so that a "thanks" cannot send an approved card back.
    async fn update(&self, to: &Recipient, reference: &str, card: &Rendered) -> Result<()> {
        let letter = Letter {
            opening: card.status.clone(),
            title: card.title.clone(),
            lines: vec!["This card no longer waits for you.".into()],
            link: card.link.clone(),
            ..Letter::default()
        };
        self.send(Head::new(&to.address, &card.title).under(self.copy(to, reference)), &letter).await
    }

    async fn notify(&self, to: &Recipient, notice: &Notice) -> Result<()> {
        let copy = notice.under.as_ref().and_then(|reference| self.copy(to, reference));
        let token = self.token(copy.as_ref()).filter(|_| notice.awaits_answer);
        let letter =
            Letter { opening: notice.text.clone(), link: notice.link.clone(), token, ..Letter::default() };
        let subject = if copy.is_some() && !notice.title.is_empty() { &notice.title } else { &notice.text };
        self.send(Head::new(&to.address, subject).under(copy), &letter).await
    }

    async fn digest(&self, to: &Recipient, digest: &Digest) -> Result<()> {
        let letter = Letter {
            opening: "a reply to this summary answers nothing.".into(),
            title: digest.title.clone(),
            lines: digest.lines.clone(),
            link: digest.link.clone(),
            ..Letter::default()
        };
        self.send(Head::new(&to.address, &digest.title), &letter).await
    }

    async fn listen(&self) -> Result<()> {
        match &self.imap {
            Some(imap) => self.take_answers(imap).await,
            None => Ok(()),
        }
    }
}

fn mailbox(address: &str) -> Result<Mailbox> {
    address.parse().map_err(|_| Error::Refused(format!("`{}` is not a mail address", visible(address))))
}

/// Servers drop a mail whose id they have seen, and a reopened card has the same token.
fn nonce() -> String {
    format!("{:08x}", rand::random::<u32>())
}
