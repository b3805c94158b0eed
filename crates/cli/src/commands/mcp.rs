//! `sayso mcp`: stands between MCP hosts and a server.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use clap::{ArgGroup, Args};
use sayso_adapters::mcp::{Endpoint, Listening, Proxy, Settings, Target};
use tokio::net::{TcpListener, lookup_host};

use super::connect;
use super::context::Context;
use crate::json::object;
use crate::output::{DONE, Format};
use crate::signals::Signals;
use crate::{credentials, input};

#[derive(Args)]
#[command(group = ArgGroup::new("target").required(true).args(["server", "url"]))]
pub struct Mcp {
    /// The name under which the policy knows these tools: NAME.TOOL
    #[arg(long, value_name = "NAME", value_parser = connector)]
    connector: String,
    /// The server's program and its arguments, after --
    #[arg(trailing_var_arg = true)]
    server: Vec<String>,
    /// The URL of a server that speaks Streamable HTTP
    #[arg(long)]
    url: Option<String>,
    /// A header for that server; repeat it for more, or give the variable one a line
    #[arg(
        long,
        value_name = "NAME: VALUE",
        env = "SAYSO_MCP_HEADERS",
        hide_env_values = true,
        value_delimiter = '\n'
    )]
    header: Vec<String>,
    /// After this long, such as 50s, a waiting call says so and leaves its card open [default: it waits on]
    #[arg(long, value_name = "DURATION", value_parser = input::duration)]
    max_wait: Option<Duration>,
    /// Take each call's context from `sayso/context` in its _meta; only for a host that writes it itself
    #[arg(long)]
    trust_meta: bool,
    /// Serve HTTP at /mcp, to callers who each bring an agent's key. A bare port is on loopback
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Listen off loopback, because something else provides TLS
    #[arg(long, requires = "listen")]
    plaintext: bool,
    /// An Origin that may call, besides those on loopback; repeat it for more
    #[arg(long, value_name = "ORIGIN", requires = "listen")]
    allow_origin: Vec<String>,
    /// Sessions at once. With a program as the server, each is a process
    #[arg(long, value_name = "N", default_value_t = 256, requires = "listen")]
    max_sessions: usize,
    #[command(flatten)]
    context: Context,
}

fn connector(name: &str) -> Result<String, &'static str> {
    let is_plain = |letter: char| letter.is_alphanumeric() || matches!(letter, '-' | '_');
    match name {
        "sayso" => Err("that name is Sayso's own; choose another"),
        _ if name.is_empty() || !name.chars().all(is_plain) => Err("use letters, digits, `-` and `_`"),
        _ => Ok(name.into()),
    }
}

impl Mcp {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let Self { connector, trust_meta, max_wait, .. } = self;
        let target = match &self.url {
            Some(url) => Target::Url(Endpoint::new(url, &self.header)?),
            None => Target::Command(self.server),
        };
        let settings = Settings { connector, target, context: self.context.into(), trust_meta, max_wait };
        let mut signals = Signals::catch()?;
        let stop = async move { _ = signals.next().await };
        let Some(address) = self.listen else {
            let code = Proxy::new(connect()?, settings).serve_stdio(stop).await?;
            return Ok(u8::try_from(code).unwrap_or(1).into());
        };
        let (proxy, listener) =
            (Proxy::new(credentials::keyless_client()?, settings), bind(address, self.plaintext).await?);
        let url = format!("http://{}/mcp", listener.local_addr()?);
        format.print(object! { url: &url }, || [format!("Serving MCP at {url}")])?;
        proxy
            .serve_http(
                Listening { listener, origins: self.allow_origin, sessions_max: self.max_sessions },
                stop,
            )
            .await;
        DONE
    }
}

async fn bind(address: String, plaintext: bool) -> Result<TcpListener> {
    let address = address.parse::<u16>().map_or(address, |port| format!("127.0.0.1:{port}"));
    let cannot = || format!("--listen: cannot listen on {address}");
    let all: Vec<SocketAddr> = lookup_host(&address).await.with_context(cannot)?.collect();
    ensure!(
        plaintext || all.iter().all(|one| one.ip().is_loopback()),
        "--listen: {address} is off loopback, where keys would travel unencrypted; put TLS in front, and add --plaintext"
    );
    TcpListener::bind(&all[..]).await.with_context(cannot)
}
