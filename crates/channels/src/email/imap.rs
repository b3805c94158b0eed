//! Reads the mailbox in the order of arrival.
//!
//! A reply is flagged `\Answered` once it has been acted on, so that it is never acted on again, even if
//! the stored position is lost. Other mail is left as it is, and reading it elsewhere hides nothing.

use std::time::Duration;

use async_imap::types::UnsolicitedResponse;
use async_imap::{Client, Session};
use futures_util::{TryFutureExt, TryStreamExt};
use jiff::{SignedDuration, Timestamp};
use sayso_destination::{Guard, Socket, secure};
use tokio::io::AsyncReadExt;

use super::endpoint::{Endpoint, Tls};
use crate::Result;

/// How much of each mail is read. Its text comes before its attachments.
const MAIL_BYTES_MAX: usize = 1 << 20;
/// The connection ends after this much, which bounds the memory that a server can take.
const CONNECTION_BYTES_MAX: u64 = 64 << 20;
const BATCH_MAILS_MAX: usize = 20;
const MAIL_AGE_MAX: SignedDuration = SignedDuration::from_hours(30 * 24);
/// Also how soon a dead connection is noticed.
const IDLE_TIME_MAX: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_secs(5);
const READ: &str = "read the mailbox";

pub struct Imap {
    pub guard: Guard,
    pub server: Endpoint,
    pub user: String,
    pub password: String,
    pub folder: String,
}

impl Imap {
    /// Opens the folder after a [`Folder::position`], or at its start if that is not one of its own.
    pub async fn open(&self, position: &str) -> Result<Folder<'_>> {
        let server = &self.server;
        let login = self.connect().await?.login(&self.user, &self.password);
        let mut session =
            server.step("log in to IMAP", async { login.await.map_err(|(error, _)| said(error)) }).await?;
        let can_idle = server.step(READ, session.capabilities()).await?.has_str("IDLE");
        let selected = server
            .step(&format!("open the folder {}", self.folder), session.select(&self.folder).map_err(said))
            .await?;
        let validity = selected.uid_validity.unwrap_or_default();
        let passed = position.strip_prefix(&format!("{validity}:")).and_then(|uid| uid.parse().ok());
        Ok(Folder { server, session, can_idle, validity, passed: passed.unwrap_or(0) })
    }

    async fn connect(&self) -> Result<Client<Socket>> {
        let server = &self.server;
        let (reader, writer) = tokio::io::split(self.guard.connect(&server.host, server.port).await?);
        let mut socket: Socket = Box::new(tokio::io::join(reader.take(CONNECTION_BYTES_MAX), writer));
        if server.tls == Tls::FromTheStart {
            socket = secure(&server.host, socket).await?;
        }
        let mut client = Client::new(socket);
        server.step("reach IMAP", client.read_response()).await?;
        if server.tls == Tls::OnRequest {
            server.step("start TLS", client.run_command_and_check_ok("STARTTLS", None).map_err(said)).await?;
            // A new client, since what the old one has buffered came without TLS.
            client = Client::new(secure(&server.host, client.into_inner()).await?);
        }
        Ok(client)
    }
}

pub struct Folder<'a> {
    server: &'a Endpoint,
    session: Session<Socket>,
    can_idle: bool,
    /// The server changes it when it numbers the mail anew.
    validity: u32,
    /// The last UID that has been dealt with.
    passed: u32,
}

impl Folder<'_> {
    pub fn position(&self) -> String {
        format!("{}:{}", self.validity, self.passed)
    }

    /// The UIDs of the next mails.
    pub async fn next(&mut self) -> Result<Vec<u32>> {
        let since = (Timestamp::now() - MAIL_AGE_MAX).strftime("%d-%b-%Y").to_string();
        let query = format!("UID {}:* UNANSWERED SINCE {since}", self.passed.saturating_add(1));
        let found = self.server.step(READ, self.session.uid_search(query)).await?;
        // `N:*` matches the last mail even if its UID is below N.
        let mut uids: Vec<_> = found.into_iter().filter(|uid| *uid > self.passed).collect();
        uids.sort_unstable();
        uids.truncate(BATCH_MAILS_MAX);
        Ok(uids)
    }

    pub async fn fetch(&mut self, uid: u32) -> Result<Vec<u8>> {
        let query = format!("BODY.PEEK[]<0.{MAIL_BYTES_MAX}>");
        let fetching = async { self.session.uid_fetch(uid.to_string(), query).await?.try_collect().await };
        let fetched: Vec<_> = self.server.step(READ, fetching).await?;
        // The library gives a refusal as no mail. One that was deleted is not found again.
        let mail = fetched.iter().find_map(|mail| mail.body()).map(<[u8]>::to_vec);
        mail.ok_or_else(|| self.server.failed(READ, format!("the server did not hand over mail {uid}")))
    }

    pub async fn flag(&mut self, uid: u32) -> Result<()> {
        let command = format!(r"UID STORE {uid} +FLAGS.SILENT (\Answered \Seen)");
        self.server.step("flag a reply", self.session.run_command_and_check_ok(command).map_err(said)).await
    }

    pub fn pass(&mut self, uid: u32) {
        self.passed = uid;
    }

    /// Returns when there may be new mail.
    pub async fn wait(mut self) -> Result<Self> {
        if !self.can_idle {
            tokio::time::sleep(POLL_INTERVAL).await;
            self.server.step(READ, self.session.noop()).await?;
            return Ok(self);
        }
        let news = self.session.unsolicited_responses.clone();
        let mut idle = self.session.idle();
        self.server.step(READ, idle.init()).await?;
        // Mail that was announced during an earlier command is not announced again.
        let earlier = std::iter::from_fn(|| news.try_recv().ok());
        if earlier.filter(|news| matches!(news, UnsolicitedResponse::Exists(_))).count() == 0 {
            let (announced, _keep_waiting) = idle.wait();
            // If the connection has failed, ending the wait says so.
            _ = tokio::time::timeout(IDLE_TIME_MAX, announced).await;
        }
        Ok(Folder { session: self.server.step(READ, idle.done()).await?, ..self })
    }
}

/// The server's own words, which the library wraps in `no response: code: None, info: Some("…")`.
fn said(error: async_imap::error::Error) -> String {
    let text = error.to_string();
    text.split_once("info: Some(\"")
        .map_or(text.as_str(), |(_, words)| words.trim_end_matches("\")"))
        .to_owned()
}
