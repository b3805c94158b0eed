//! Email, against mailpit and Dovecot.

mod cards;
mod connections;
mod programs;
mod replies;
mod servers;

use std::ops::Deref;

use sayso_client::proto::{Card, CardState, CheckRequest};

use self::servers::*;
use crate::harness::*;

/// Mail servers, and a Sayso that may reach them and trusts their certificate.
struct Office {
    mail: MailServers,
    server: Server,
}

impl Office {
    async fn open(tls: Tls) -> Self {
        let mail = MailServers::start(tls).await;
        let server = Server::new().flags(&["--allow-destination", &mail.host]);
        let server = server.variable("SSL_CERT_FILE", mail.authority().to_str().unwrap()).started().await;
        Self { mail, server }
    }

    /// A tenant whose address is `sayso.NAME@acme.example`, and whose mailbox is NAME.
    async fn company(&self, name: &str) -> Company<'_> {
        let company = self.with(super::company(&self.server, name).await, name);
        company.connect(&[]).await.exits(0);
        company
    }

    fn with(&self, tenant: Tenant, name: &str) -> Company<'_> {
        Company { mail: &self.mail, tenant, name: name.into() }
    }
}

struct Company<'a> {
    mail: &'a MailServers,
    tenant: Tenant,
    name: String,
}

impl Deref for Company<'_> {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.tenant
    }
}

impl Company<'_> {
    fn address(&self) -> String {
        format!("sayso.{}@acme.example", self.name)
    }

    /// `sayso connect email`, with these flags in place of those that work. An empty value drops one.
    async fn connect(&self, changes: &[(&str, &str)]) -> Output {
        let ([smtp, imap], from) = (self.mail.urls(), self.address());
        let usual = [("--from", &*from), ("--smtp-url", &smtp), ("--imap-url", &imap)];
        let logins = [("--user", "sayso"), ("--password", PASSWORD), ("--imap-user", &self.name)];
        let flags: std::collections::BTreeMap<_, _> =
            [&usual, &logins, changes].concat().into_iter().collect();
        let flags =
            flags.into_iter().filter(|(_, value)| !value.is_empty()).flat_map(|(flag, value)| [flag, value]);
        self.run("olivia", &["connect", "email"].into_iter().chain(flags).collect::<Vec<_>>()).await
    }

    async fn sent(&self, person: &str) -> Vec<Mail> {
        self.mail.sent(&self.address(), &format!("{person}@")).await
    }

    /// Waits for the first mail to a person that holds `text`.
    async fn mail(&self, person: &str, text: &str) -> Mail {
        let what = format!("a mail to {person} of {} with `{text}`", self.name);
        eventually(&what, async || self.sent(person).await.into_iter().find(|mail| mail.text.contains(text)))
            .await
    }

    /// Opens a card of the agent `books`, and gives its id and olivia's copy.
    async fn ask(&self, call: &CheckRequest) -> (String, Mail) {
        self.ask_as("books", call).await
    }

    async fn ask_as(&self, agent: &str, call: &CheckRequest) -> (String, Mail) {
        let id = self.tenant.ask(agent, call).await;
        let mail = self.mail("olivia", &id).await;
        (id, mail)
    }

    fn receive(&self, mail: impl AsRef<[u8]>) {
        self.mail.deliver(&self.name, mail);
    }

    /// Waits until a card is no longer pending.
    async fn answered(&self, id: &str) -> Card {
        let what = format!("an answer at {}", self.name);
        eventually(&what, async || {
            Some(self.card(id).await).filter(|card| card.state() != CardState::Pending)
        })
        .await
    }

    /// Shows that no mail received so far has answered: mail is read in order, and this last one does.
    async fn is_unanswered(&self, id: &str, copy: &Mail) {
        self.receive(copy.reply("the last word"));
        let card = self.answered(id).await;
        assert_eq!((card.state(), notes(&card)), (CardState::Revise, "the last word".into()));
        assert_eq!(self.events("card_approved").await.len() + card.votes.len(), 0);
    }
}

fn notes(card: &Card) -> String {
    card.notes.iter().map(|note| note.text.as_str()).collect()
}
