//! A node's address, in one spelling so that two can be compared.

use std::fmt;

use tonic::transport::Uri;

use crate::{Error, Result};

/// Where a URL without a scheme or a port points.
const DEFAULT_PORT: u16 = 7420;

/// A scheme, a host and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub tls: bool,
    /// In lower case; an IPv6 address keeps its brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads one URL, or several with commas between them. A bare `host:port` is plain HTTP.
    pub fn parse_list(urls: &str) -> Result<Vec<Self>> {
        let urls = urls.split(',').map(str::trim).filter(|url| !url.is_empty());
        let addresses = urls.map(Self::parse).collect::<Result<Vec<_>>>()?;
        if addresses.is_empty() {
            return Err(Error::Setup(
                "the server's URL is empty; write it like http://127.0.0.1:7420".into(),
            ));
        }
        Ok(addresses)
    }

    fn parse(url: &str) -> Result<Self> {
        if url.contains('@') {
            return Err(Error::Setup(
                "the server's URL cannot hold a user or a key; give the key apart".into(),
            ));
        }
        let invalid =
            || Error::Setup(format!("{url} is not a server's URL; write it like http://127.0.0.1:7420"));
        let uri: Uri = url.parse().map_err(|_| invalid())?;
        let (tls, usual_port) = match uri.scheme_str() {
            None => (false, DEFAULT_PORT),
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            Some(_) => return Err(invalid()),
        };
        let authority =
            uri.authority().filter(|authority| !authority.host().is_empty()).ok_or_else(invalid)?;
        if !matches!(uri.path(), "" | "/") || uri.query().is_some() {
            return Err(invalid());
        }
        let has_port = authority.as_str() != authority.host();
        let port = if has_port { authority.port_u16().ok_or_else(invalid)? } else { usual_port };
        Ok(Self { tls, host: authority.host().to_ascii_lowercase(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", if self.tls { "https" } else { "http" }, self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_get_one_spelling_or_are_refused() {
        let cases = [
            ("127.0.0.1:7420", Some("http://127.0.0.1:7420")),
            ("localhost", Some("http://localhost:7420")),
            ("HTTPS://Sayso.Example/", Some("https://sayso.example:443")),
            (" a:1, http://[::1]:2 ,", Some("http://a:1 http://[::1]:2")),
            ("", None),
            ("http://:1", None),
            ("http://a:99999", None),
            ("ftp://a", None),
            ("http://a/path", None),
            ("http://ann:key@a", None),
        ];
        for (urls, want) in cases {
            let spelled =
                |list: Vec<Address>| list.iter().map(Address::to_string).collect::<Vec<_>>().join(" ");
            assert_eq!(Address::parse_list(urls).ok().map(spelled).as_deref(), want, "{urls}");
        }
    }
}
