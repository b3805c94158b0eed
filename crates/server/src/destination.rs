//! Requests to addresses that a tenant supplies.
//!
//! They go only to public addresses over TLS, unless the operator has listed the host. The addresses
//! that were checked are the ones connected to, and a redirect is a reply like any other.

use std::io::{Error, Result};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, Uri, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;

const TIME_MAX: Duration = Duration::from_secs(10);
const REPLY_BYTES_MAX: usize = 1 << 20;

struct Destination {
    tls: bool,
    host: String,
    port: u16,
    is_listed: bool,
}

impl Destination {
    /// Each of `listed` is `HOST` or `HOST:PORT`.
    fn new(url: &Uri, listed: &[String]) -> Result<Destination> {
        let (tls, host) = match (url.scheme_str(), url.host()) {
            (Some(scheme @ ("http" | "https")), Some(host)) => (scheme == "https", host),
            _ => return Err(Error::other("the address is not an http or https URL")),
        };
        let port = url.port_u16().unwrap_or(if tls { 443 } else { 80 });
        let names = [host.to_owned(), format!("{host}:{port}")];
        let is_listed =
            listed.iter().any(|entry| names.iter().any(|name| name.eq_ignore_ascii_case(entry.trim())));
        let destination =
            Destination { tls, host: host.trim_matches(['[', ']']).to_owned(), port, is_listed };
        if tls || is_listed { Ok(destination) } else { Err(destination.refused("does not use https")) }
    }

    fn check(&self, addresses: &[SocketAddr]) -> Result<()> {
        let may = self.is_listed || addresses.iter().all(|address| is_public(address.ip()));
        if may { Ok(()) } else { Err(self.refused("is not a public address")) }
    }

    fn refused(&self, cause: &str) -> Error {
        Error::other(format!(
            "{} {cause}; the operator can list it with `serve --allow-destination`",
            self.host
        ))
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_local = v4.is_private() || v4.is_loopback() || v4.is_link_local();
            let is_reserved = matches!(
                v4.octets(),
                [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            !(is_local || is_reserved || v4.is_documentation())
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 reaches the IPv4 address in its last bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into()),
            [0x2001, ..0x200 | 0xdb8, ..] | [0x2002, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

/// Sends one request, and reads its whole reply.
pub async fn fetch(request: Request<Vec<u8>>, listed: &[String]) -> Result<Response<Vec<u8>>> {
    let to = Destination::new(request.uri(), listed)?;
    let fetching = async {
        let addresses: Vec<_> = lookup_host((to.host.as_str(), to.port)).await?.collect();
        to.check(&addresses)?;
        let socket = TcpStream::connect(&addresses[..]).await?;
        if !to.tls {
            return exchange(socket, request).await;
        }
        let name = ServerName::try_from(to.host.clone()).map_err(Error::other)?;
        exchange(connector()?.connect(name, socket).await?, request).await
    };
    tokio::time::timeout(TIME_MAX, fetching).await?
}

/// The system's certificates are read when they are first needed.
fn connector() -> Result<TlsConnector> {
    static CONFIG: OnceLock<std::result::Result<Arc<ClientConfig>, rustls::Error>> = OnceLock::new();
    let config = CONFIG.get_or_init(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        #[allow(deprecated, reason = "sqlx and tonic use ring too")]
        let builder = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        Ok(builder
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth()
            .into())
    });
    config.clone().map(TlsConnector::from).map_err(Error::other)
}

async fn exchange(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    mut request: Request<Vec<u8>>,
) -> Result<Response<Vec<u8>>> {
    let url = std::mem::take(request.uri_mut());
    let host =
        url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    request.headers_mut().insert(header::HOST, host.parse().map_err(Error::other)?);
    request.headers_mut().insert(header::USER_AGENT, header::HeaderValue::from_static("sayso"));
    *request.uri_mut() = url.path_and_query().cloned().map(Uri::from).unwrap_or_default();
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(socket)).await.map_err(Error::other)?;
    // It ends when the sender and the reply are dropped.
    tokio::spawn(connection);
    let reply = sender.send_request(request.map(|body| Full::new(Bytes::from(body)))).await;
    let (head, body) = reply.map_err(Error::other)?.into_parts();
    let body = Limited::new(body, REPLY_BYTES_MAX).collect().await.map_err(Error::other)?;
    Ok(Response::from_parts(head, body.to_bytes().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_are_public() {
        let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.1.1 100.64.0.1 198.19.0.1 \
            192.0.0.8 224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 fe80::1 fd00::1 \
            ff02::1 2002:a00:1:: 2001::1";
        let public = "172.32.0.1 100.128.0.1 93.184.216.34 ::ffff:93.184.216.34 64:ff9b::5db8:d822 2600::1";
        for (addresses, want) in [(private, false), (public, true)] {
            for address in addresses.split(' ') {
                assert_eq!(is_public(address.parse().unwrap()), want, "{address}");
            }
        }
    }

    #[test]
    fn the_operators_list_lifts_the_guard_for_that_host_alone() {
        let cases = [
            ("https://id.example", "93.184.216.34", "", true),
            ("http://id.example", "93.184.216.34", "", false),
            ("https://id.example", "93.184.216.34 10.0.0.1", "", false),
            ("http://ID.example:81", "10.0.0.1", "id.example", true),
            ("http://[::1]:81", "::1", "[::1]:81", true),
            ("https://id.example:82", "10.0.0.1", "id.example:81", false),
            ("https://id.example@other.example", "10.0.0.1", "id.example", false),
            ("ftp://id.example", "10.0.0.1", "id.example", false),
        ];
        for (url, addresses, listed, want) in cases {
            let addresses: Vec<_> =
                addresses.split(' ').map(|ip| SocketAddr::new(ip.parse().unwrap(), 1)).collect();
            let checked =
                Destination::new(&url.parse().unwrap(), &[listed.into()]).and_then(|to| to.check(&addresses));
            assert_eq!(checked.is_ok(), want, "{url}");
        }
    }
}
