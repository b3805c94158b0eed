//! Sends mail, on a connection of its own for each.

use lettre::Message;
use lettre::address::Address;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::commands::Mail;
use lettre::transport::smtp::extension::ClientId;
use sayso_destination::Guard;
use tokio::sync::OnceCell;

use super::endpoint::{Endpoint, Tls};
use crate::{Error, Result};

const MECHANISMS: &[Mechanism] = &[Mechanism::Plain, Mechanism::Login];
const TOO_LARGE: u16 = 552;

pub struct Smtp {
    guard: Guard,
    server: Endpoint,
    login: Option<Credentials>,
    from: Address,
    /// Making it reads the system's certificates.
    tls: OnceCell<TlsParameters>,
}

impl Smtp {
    pub fn new(guard: Guard, server: Endpoint, login: Option<Credentials>, from: Address) -> Smtp {
        Smtp { guard, server, login, from, tls: OnceCell::new() }
    }

    /// Goes as far as naming the sender, and sends nothing.
    pub async fn check(&self) -> Result<()> {
        let mut connection = self.connect().await?;
        let sender = Mail::new(Some(self.from.clone()), Vec::new());
        self.server.step("send mail", connection.command(sender)).await?;
        self.server.step("send mail", connection.quit()).await.map(drop)
    }

    pub async fn send(&self, mail: &Message) -> Result<()> {
        let mut connection = self.connect().await?;
        let sent =
            self.server.within("send mail", connection.send(mail.envelope(), &mail.formatted())).await?;
        let Err(error) = sent else {
            // The server has taken the mail, whatever it says now.
            _ = tokio::time::timeout(std::time::Duration::from_secs(1), connection.quit()).await;
            return Ok(());
        };
        let failed = self.server.failed("send mail", &error);
        Err(match error.status().map(u16::from) {
            Some(TOO_LARGE) => Error::Unfit(failed.to_string()),
            _ if error.is_permanent() || error.is_client() => Error::Refused(failed.to_string()),
            _ => failed,
        })
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection> {
        let server = &self.server;
        let addresses = self.guard.resolve(&server.host, server.port).await?;
        let name = ClientId::Domain(self.from.domain().into());
        let tls = if server.tls == Tls::FromTheStart { Some(self.tls().await?) } else { None };
        let connecting = AsyncSmtpConnection::connect_tokio1(&addresses[..], None, &name, tls, None);
        let mut connection = server.step("reach SMTP", connecting).await?;
        if server.tls == Tls::OnRequest {
            if !connection.can_starttls() {
                return Err(server.failed("start TLS", "the server does not offer STARTTLS"));
            }
            server.step("start TLS", connection.starttls(self.tls().await?, &name)).await?;
        }
        // A relay that takes no login can be paired with a mailbox that does.
        let takes_login = connection.server_info().get_auth_mechanism(MECHANISMS).is_some();
        if let Some(login) = self.login.as_ref().filter(|_| takes_login) {
            server.step("log in to SMTP", connection.auth(MECHANISMS, login)).await?;
        }
        Ok(connection)
    }

    async fn tls(&self) -> Result<TlsParameters> {
        let tls = self.tls.get_or_try_init(|| async { TlsParameters::new(self.server.host.clone()) }).await;
        tls.cloned().map_err(|error| self.server.failed("start TLS", error))
    }
}
