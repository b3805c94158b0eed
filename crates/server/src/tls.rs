//! TLS for callers and between nodes, from PEM files that may change while the node runs.
//!
//! The files are read again every second and compared by content, which also sees through a swapped
//! symbolic link. A change that does not load leaves the last good files in use.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use clap::Args;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use crate::Error;
use crate::node::lock;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const HANDSHAKE_MAX: Duration = Duration::from_secs(10);

#[derive(Args, Clone)]
pub struct TlsSettings {
    /// Serve TLS with this certificate chain, in PEM. It is reloaded when it changes
    #[arg(long, env = "SAYSO_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, env = "SAYSO_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// What other nodes' certificates chain to, in PEM [default: the system's roots, and --tls-cert]
    #[arg(long, env = "SAYSO_TLS_CA", value_name = "FILE", requires = "tls_cert")]
    pub tls_ca: Option<PathBuf>,
    /// The name in other nodes' certificates [default: the host that is dialled]
    #[arg(long, env = "SAYSO_TLS_SERVER_NAME", value_name = "NAME", requires = "tls_cert", value_parser = server_name)]
    pub tls_server_name: Option<ServerName<'static>>,
}

fn server_name(host: &str) -> io::Result<ServerName<'static>> {
    ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(io::Error::other)
}

#[derive(Clone)]
pub struct Tls {
    configs: Arc<Mutex<Configs>>,
    server_name: Option<ServerName<'static>>,
}

struct Configs {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl Tls {
    /// `None` if TLS is off. The files are watched until the last clone is dropped.
    pub fn open(settings: &TlsSettings) -> Result<Option<Tls>, Error> {
        let (Some(cert), Some(key)) = (settings.tls_cert.clone(), settings.tls_key.clone()) else {
            return Ok(None);
        };
        let files = Files { cert, key, ca: settings.tls_ca.clone() };
        let pems = files.read().map_err(Error::Setting)?;
        let configs = Arc::new(Mutex::new(pems.configs().map_err(Error::Setting)?));
        let watched = Arc::downgrade(&configs);
        std::thread::Builder::new().name("tls".into()).spawn(move || files.watch(pems, &watched))?;
        Ok(Some(Tls { configs, server_name: settings.tls_server_name.clone() }))
    }

    pub async fn accept(&self, socket: TcpStream) -> io::Result<server::TlsStream<TcpStream>> {
        let handshake = lock(&self.configs).acceptor.accept(socket);
        tokio::time::timeout(HANDSHAKE_MAX, handshake).await?
    }

    async fn connect(&self, address: &str, socket: TcpStream) -> io::Result<client::TlsStream<TcpStream>> {
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        let name = self.server_name.clone().map_or_else(|| server_name(host), Ok)?;
        let handshake = lock(&self.configs).connector.connect(name, socket);
        tokio::time::timeout(HANDSHAKE_MAX, handshake).await?
    }
}

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// Connects to the node at `address`, a host and a port.
pub async fn dial(address: &str, tls: Option<&Tls>) -> io::Result<Box<dyn Socket>> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    Ok(match tls {
        Some(tls) => Box::new(tls.connect(address, socket).await?),
        None => Box::new(socket),
    })
}

struct Files {
    cert: PathBuf,
    key: PathBuf,
    ca: Option<PathBuf>,
}

impl Files {
    fn read(&self) -> Result<Pems, String> {
        let read = |flag: &str, file: &Path| {
            let text = std::fs::read_to_string(file)
                .map_err(|cause| format!("{flag}: cannot read {} as PEM text: {cause}", file.display()))?;
            Ok::<_, String>(text.trim_start_matches('\u{feff}').to_owned())
        };
        Ok(Pems {
            cert: read("--tls-cert", &self.cert)?,
            key: read("--tls-key", &self.key)?,
            ca: self.ca.as_deref().map(|file| read("--tls-ca", file)).transpose()?,
        })
    }

    fn watch(&self, first: Pems, configs: &Weak<Mutex<Configs>>) {
        let mut seen = Ok(first);
        loop {
            std::thread::sleep(LOOK_EVERY);
            let (Some(configs), read) = (configs.upgrade(), self.read()) else { return };
            if read == seen {
                continue;
            }
            match read.as_ref().map_err(String::clone).and_then(Pems::configs) {
                Ok(new) => {
                    *lock(&configs) = new;
                    tracing::info!("reloaded the TLS certificate");
                }
                Err(cause) => tracing::error!("the last good TLS certificate stays in use: {cause}"),
            }
            seen = read;
        }
    }
}

#[derive(PartialEq)]
struct Pems {
    cert: String,
    key: String,
    ca: Option<String>,
}

impl Pems {
    fn configs(&self) -> Result<Configs, String> {
        let chain = certificates("--tls-cert", &self.cert)?;
        // The parser's own message could quote the key.
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())
            .map_err(|_| "--tls-key: the file holds no unencrypted private key in PEM")?;
        let mut roots = RootCertStore::empty();
        match &self.ca {
            Some(ca) => certificates("--tls-ca", ca)?
                .into_iter()
                .try_for_each(|root| roots.add(root))
                .map_err(|cause| format!("--tls-ca: {cause}"))?,
            None => {
                let system = rustls_native_certs::load_native_certs().certs;
                roots.add_parsable_certificates(system.into_iter().chain(chain.clone()));
            }
        }

        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but every other client here uses it"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|cause| format!("--tls-cert and --tls-key are not a usable pair: {cause}"))?;
        server.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|cause| cause.to_string())?
            .with_root_certificates(roots)
            .with_no_client_auth();
        client.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Configs { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
    }
}

fn certificates(flag: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let parsed = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
    (parsed.ok().filter(|certificates| !certificates.is_empty()))
        .ok_or_else(|| format!("{flag}: the file holds no whole certificate in PEM"))
}
