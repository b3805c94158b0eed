//! Turns replies into answers. A reply that meets an outage stays in the mailbox, and is read again.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::imap::Imap;
use super::letter::Letter;
use super::reply::{self, Reply};
use super::words::Words;
use super::{Email, Head};
use crate::{Choice, Result, clip};

const NOTE_CHARS_MAX: usize = 4_000;
const MESSAGE_ID_BYTES_MAX: usize = 900;

impl Email {
    pub(super) async fn take_answers(&self, imap: &Imap) -> Result<()> {
        let mut folder = imap.open(&self.context.state().await?).await?;
        loop {
            let uids = folder.next().await?;
            for &uid in &uids {
                let mail = folder.fetch(uid).await?;
                // Anybody can send mail, and one that broke the parser would hold up all after it.
                let read = catch_unwind(AssertUnwindSafe(|| reply::read(&mail, &self.from, &self.mark)));
                match read.unwrap_or(Err("it is malformed")) {
                    Ok(reply) => {
                        let refusal = self.answer(&reply).await?;
                        folder.flag(uid).await?;
                        if let Some(refusal) = refusal {
                            self.write_back(&reply, refusal).await;
                        }
                    }
                    Err(why) => tracing::debug!(uid, why, "a mail is no reply"),
                }
                folder.pass(uid);
            }
            if uids.is_empty() {
                folder = folder.wait().await?;
            } else {
                self.context.set_state(&folder.position()).await?;
            }
        }
    }

    /// Gives what to tell the sender, if the reply did not count and they are no stranger.
    async fn answer(&self, reply: &Reply) -> Result<Option<String>> {
        let (choice, note) = match &reply.words {
            Words::Yes(note) => (Choice::ONCE, note),
            Words::No(note) => (Choice::Deny, note),
            Words::Other(note) => (Choice::Revise, note),
            Words::Nothing => {
                let advice = "It had nothing above the quoted text. Write your answer on the first line.";
                return Ok(self.has_own_token(reply).then(|| advice.into()));
            }
        };
        let note = clip(note, NOTE_CHARS_MAX);
        let answered = self.context.answer_with_token(&reply.token, &reply.from, choice, &note).await?;
        Ok((!answered.is_accepted && !answered.is_stranger).then_some(answered.text))
    }

    /// Whether the token was mailed to the sender. This decides only whether Sayso writes back.
    fn has_own_token(&self, reply: &Reply) -> bool {
        let [card, version, ..] = reply.token.split('.').collect::<Vec<_>>()[..] else { return false };
        let version = version.parse().unwrap_or_default();
        let tokens =
            [true, false].map(|may_approve| self.context.token(card, version, &reply.from, may_approve));
        tokens.contains(&reply.token)
    }

    /// It has no token, not even in its subject, so that a "thanks" to it answers nothing.
    async fn write_back(&self, reply: &Reply, refusal: String) {
        let letter = Letter {
            opening: "your reply did not count.".into(),
            lines: vec![refusal, "To answer again, reply to the latest mail that shows the card.".into()],
            ..Letter::default()
        };
        let subject = if reply.subject.contains(&self.mark) { "Your answer" } else { &reply.subject };
        let is_usable =
            |id: &&String| id.len() <= MESSAGE_ID_BYTES_MAX && id.bytes().all(|byte| byte.is_ascii_graphic());
        let under = reply.message_id.as_ref().filter(is_usable).map(|id| format!("<{id}>"));
        if let Err(error) = self.send(Head { under, ..Head::new(&reply.from, subject) }, &letter).await {
            tracing::warn!(%error, "could not say why a reply did not count");
        }
    }
}
