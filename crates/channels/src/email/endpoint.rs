//! A mail server, and how it is reached. TLS is never left out because a server fails to offer it.

use std::time::Duration;

use http::Uri;

use crate::{Context, Error, Result};

/// For each exchange with a server.
const TIME_MAX: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tls {
    FromTheStart,
    /// STARTTLS.
    OnRequest,
    Off,
}

pub struct Protocol {
    name: &'static str,
    tls_port: u16,
    starttls_port: u16,
}

pub const SMTP: Protocol = Protocol { name: "smtp", tls_port: 465, starttls_port: 587 };
pub const IMAP: Protocol = Protocol { name: "imap", tls_port: 993, starttls_port: 143 };

#[derive(Debug, PartialEq)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
    pub tls: Tls,
}

impl Endpoint {
    /// The endpoint of a URL, which may turn TLS off only for a host that the operator listed.
    pub fn of(context: &Context, protocol: &Protocol, url: &str) -> Result<Endpoint> {
        let endpoint = Endpoint::parse(protocol, url).map_err(Error::Refused)?;
        if endpoint.tls == Tls::Off && !context.guard().is_listed(&endpoint.host, endpoint.port) {
            return Err(Error::Refused(format!(
                "{} must be reached over TLS, unless the operator lists it with `serve --allow-destination`",
                endpoint.host
            )));
        }
        Ok(endpoint)
    }

    /// The error never repeats the URL, which may hold a password.
    fn parse(protocol: &Protocol, url: &str) -> Result<Endpoint, String> {
        let name = protocol.name;
        if url.contains('@') {
            return Err(format!("`{name}_url` is shown to others; give the login as `user` and `password`"));
        }
        let malformed =
            || format!("`{name}_url` must look like {name}s://HOST[:PORT] or {name}://HOST[:PORT]");
        let url: Uri = url.parse().map_err(|_| malformed())?;
        let (tls, default_port) =
            match (url.scheme_str().and_then(|text| text.strip_prefix(name)), url.query()) {
                (Some("s"), None) => (Tls::FromTheStart, protocol.tls_port),
                (Some(""), None) => (Tls::OnRequest, protocol.starttls_port),
                (Some(""), Some("tls=off")) => (Tls::Off, protocol.starttls_port),
                _ => return Err(malformed()),
            };
        let authority = url.authority().filter(|_| matches!(url.path(), "" | "/")).ok_or_else(malformed)?;
        let port = if authority.as_str() == authority.host() { Some(default_port) } else { url.port_u16() };
        let host = Some(authority.host().trim_matches(['[', ']'])).filter(|host| !host.is_empty());
        host.zip(port).map(|(host, port)| Endpoint { host: host.into(), port, tls }).ok_or_else(malformed)
    }

    /// Says which server failed to do what. It may work later.
    pub fn failed(&self, to: &str, cause: impl std::fmt::Display) -> Error {
        Error::Failed(format!("cannot {to} at {}:{}: {cause}", self.host, self.port))
    }

    pub async fn within<T>(&self, to: &str, work: impl Future<Output = T>) -> Result<T> {
        let late = |_| self.failed(to, format!("no answer within {} s", TIME_MAX.as_secs()));
        tokio::time::timeout(TIME_MAX, work).await.map_err(late)
    }

    /// One exchange, whose failure may pass.
    pub async fn step<T, E>(&self, to: &str, work: impl Future<Output = Result<T, E>>) -> Result<T>
    where
        E: std::fmt::Display,
    {
        self.within(to, work).await?.map_err(|error| self.failed(to, error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_the_port_and_the_kind_of_tls() {
        let cases = [
            (&SMTP, "smtps://mail.example", "mail.example", 465, Tls::FromTheStart),
            (&SMTP, "smtp://mail.example/", "mail.example", 587, Tls::OnRequest),
            (&SMTP, "smtp://[::1]:25?tls=off", "::1", 25, Tls::Off),
            (&IMAP, "imaps://mail.example", "mail.example", 993, Tls::FromTheStart),
            (&IMAP, "imap://mail.example:1143", "mail.example", 1143, Tls::OnRequest),
        ];
        for (protocol, url, host, port, tls) in cases {
            assert_eq!(Endpoint::parse(protocol, url), Ok(Endpoint { host: host.into(), port, tls }));
        }
    }

    #[test]
    fn any_other_url_is_refused_and_not_repeated() {
        let urls = "mail.example mail.example:587 imaps://mail.example smtp://mail.example:99999 smtp://:25 \
            smtp://mail.example?tls=of smtps://mail.example?tls=off smtp://mail.example/x smtp://ann:pw@mail.example";
        for url in urls.split(' ') {
            let error = Endpoint::parse(&SMTP, url).unwrap_err();
            assert!(error.contains("`smtp_url`") && !error.contains("mail.example"), "{url}: {error}");
        }
    }
}
