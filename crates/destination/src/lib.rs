//! Connections to addresses that a tenant supplies.
//!
//! They go only to public addresses, and URLs only over TLS, unless the operator has listed the host. The
//! addresses that were checked are the ones connected to, and a redirect is a reply like any other.
//! No error holds a URL's path, which may be a secret.

use std::io::{Error, ErrorKind, Result};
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

/// A connection, with or without TLS.
pub type Socket = Box<dyn Stream>;

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin + std::fmt::Debug {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin + std::fmt::Debug> Stream for T {}

/// The only way out to a tenant's destinations. A refusal has the kind [`ErrorKind::PermissionDenied`].
#[derive(Clone, Debug, Default)]
pub struct Guard {
    listed: Arc<[String]>,
}

impl Guard {
    /// Each of `listed` is `HOST` or `HOST:PORT`.
    pub fn new(listed: &[String]) -> Guard {
        Guard { listed: listed.into() }
    }

    /// Whether the operator lets it be private, and be reached without TLS.
    pub fn is_listed(&self, host: &str, port: u16) -> bool {
        let host = bare(host);
        let names =
            [host.to_owned(), format!("[{host}]"), format!("{host}:{port}"), format!("[{host}]:{port}")];
        self.listed.iter().any(|entry| names.iter().any(|name| name.eq_ignore_ascii_case(entry.trim())))
    }

    /// The host's addresses, if all of them may be used. Connect to these, and not to the name.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>> {
        let found = within(TIME_MAX, lookup_host((bare(host), port))).await;
        let addresses: Vec<_> = found.map_err(|error| about(host, error))?.collect();
        self.check(host, port, &addresses)?;
        Ok(addresses)
    }

    /// A plain connection. Unless the host is listed, [`secure`] it before anything secret is sent.
    pub async fn connect(&self, host: &str, port: u16) -> Result<Socket> {
        let addresses = self.resolve(host, port).await?;
        let socket = within(TIME_MAX, TcpStream::connect(&addresses[..])).await;
        let socket = socket.map_err(|error| about(host, error))?;
        socket.set_nodelay(true)?;
        Ok(Box::new(socket))
    }

    /// Refuses a URL that [`Guard::open`] would refuse now, without connecting.
    pub async fn admit(&self, url: &Uri) -> Result<()> {
        let (host, port, _) = self.place(url)?;
        self.resolve(host, port).await.map(drop)
    }

    /// A connection to the host of an `http`, `https`, `ws` or `wss` URL.
    pub async fn open(&self, url: &Uri) -> Result<Socket> {
        let (host, port, tls) = self.place(url)?;
        let socket = self.connect(host, port).await?;
        if tls { secure(host, socket).await } else { Ok(socket) }
    }

    /// Sends one request, and reads its whole reply, within ten seconds.
    pub async fn fetch(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>> {
        self.fetch_within(request, TIME_MAX).await
    }

    pub async fn fetch_within(&self, request: Request<Vec<u8>>, time: Duration) -> Result<Response<Vec<u8>>> {
        let url = request.uri().clone();
        within(time, async { exchange(self.open(&url).await?, request).await }).await
    }

    /// The URL's host and port, and whether it uses TLS.
    fn place<'a>(&self, url: &'a Uri) -> Result<(&'a str, u16, bool)> {
        let (tls, host) = match (url.scheme_str(), url.host()) {
            (Some("https" | "wss"), Some(host)) => (true, host),
            (Some("http" | "ws"), Some(host)) => (false, host),
            _ => {
                return Err(Error::new(
                    ErrorKind::PermissionDenied,
                    "the address is not an http or https URL",
                ));
            }
        };
        let port = url.port_u16().unwrap_or(if tls { 443 } else { 80 });
        let may = tls || self.is_listed(host, port);
        if may { Ok((host, port, tls)) } else { Err(refused(host, "does not use https")) }
    }

    fn check(&self, host: &str, port: u16, addresses: &[SocketAddr]) -> Result<()> {
        let may = self.is_listed(host, port) || addresses.iter().all(|address| is_public(address.ip()));
        if may { Ok(()) } else { Err(refused(host, "is not a public address")) }
    }
}

/// Starts TLS on a connection, and checks the certificate against `host`.
pub async fn secure(host: &str, socket: Socket) -> Result<Socket> {
    let name = ServerName::try_from(bare(host).to_owned()).map_err(Error::other)?;
    let secured = within(TIME_MAX, connector()?.connect(name, socket)).await;
    Ok(Box::new(secured.map_err(|error| about(host, error))?))
}

fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

fn refused(host: &str, cause: &str) -> Error {
    let message =
        format!("{} {cause}; the operator can list it with `serve --allow-destination`", bare(host));
    Error::new(ErrorKind::PermissionDenied, message)
}

fn about(host: &str, error: Error) -> Error {
    Error::other(format!("cannot reach {host}: {error}"))
}

async fn within<T>(time: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::new(ErrorKind::TimedOut, format!("no answer within {} s", time.as_secs()));
    tokio::time::timeout(time, work).await.map_err(late)?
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

async fn exchange(socket: Socket, mut request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>> {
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
            ("wss://id.example", "93.184.216.34", "", true),
            ("ws://id.example", "93.184.216.34", "", false),
            ("ftp://id.example", "10.0.0.1", "id.example", false),
        ];
        for (url, addresses, listed, want) in cases {
            let addresses: Vec<_> =
                addresses.split(' ').map(|ip| SocketAddr::new(ip.parse().unwrap(), 1)).collect();
            let (guard, uri) = (Guard::new(&[listed.into()]), url.parse().unwrap());
            let checked = guard.place(&uri).and_then(|(host, port, _)| guard.check(host, port, &addresses));
            assert_eq!(checked.is_ok(), want, "{url}");
        }
    }
}
