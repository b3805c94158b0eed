//! A real `sayso serve` on a free loopback port, and the store under it. Dropping them ends and removes them.

use std::cell::Cell;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use sayso_client::Client;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::bench::Bench;
use crate::load::{Figures, Load, PATIENCE};
use crate::process::Process;
use crate::wire::Wire;

/// What the nodes of one installation share.
pub struct Store {
    sayso: PathBuf,
    home: TempDir,
    settings: Vec<(&'static str, String)>,
}

impl Store {
    /// On SQLite, unless the settings name a database.
    pub fn new(bench: &Bench, settings: Vec<(&'static str, String)>) -> Result<Rc<Store>> {
        let home = TempDir::with_prefix_in("sayso-bench.", &bench.data)?;
        Ok(Rc::new(Store { sayso: std::path::absolute(&bench.sayso)?, home, settings }))
    }

    /// `sayso`, which no variable of the caller's can point at another server or store.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.sayso);
        for (name, _) in std::env::vars_os() {
            if ["SAYSO_", "OTEL_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.env("SAYSO_HOME", self.home.path()).envs(self.settings.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        command
    }

    fn operator_key(&self) -> Result<String> {
        let saved: Value =
            serde_json::from_slice(&std::fs::read(self.home.path().join("credentials.json"))?)?;
        Ok(saved["servers"][0]["operator_key"].as_str().context("the server saved no operator's key")?.into())
    }
}

pub struct Node {
    child: Child,
    pub process: Process,
    pub address: SocketAddr,
    pub operator: Client,
    pub store: Rc<Store>,
}

impl Node {
    /// A lone node on an empty SQLite store.
    pub async fn fresh(bench: &Bench) -> Result<Node> {
        Node::start(Store::new(bench, Vec::new())?).await
    }

    pub async fn start(store: Rc<Store>) -> Result<Node> {
        let serve = ["serve", "--json", "--log", "warn", "--listen", "127.0.0.1:0"];
        let mut child = store.command().args(serve).spawn().context("cannot run sayso")?;
        let mut lines = BufReader::new(child.stdout.take().context("the server has no output")?).lines();
        let line = timeout(PATIENCE, lines.next_line()).await.context("the server did not start")??;
        let said: Value = serde_json::from_str(&line.context("the server stopped while starting")?)?;
        let url = said["url"].as_str().context("the server did not say its URL")?;
        let operator = Client::new(url, &store.operator_key()?)?;
        let address = url.trim_start_matches("http://").parse()?;
        Ok(Node { process: Process::of(&child)?, child, address, operator, store })
    }

    /// Lets it drain, and waits for its end.
    pub async fn stop(mut self) -> Result<Rc<Store>> {
        self.process.signal(Signal::TERM)?;
        let status = timeout(PATIENCE, self.child.wait()).await.context("the server did not stop")??;
        ensure!(status.success(), "the server ended with {status}");
        Ok(self.store)
    }

    pub async fn connect(&self) -> Result<Wire> {
        Wire::connect(self.address).await
    }

    /// Runs a load on one connection, and tells the user where the processor time went.
    pub async fn drive(
        &self,
        what: &str,
        load: Load,
        operation: impl AsyncFn(&Wire, usize) -> Result<()>,
    ) -> Result<Figures> {
        let (wire, count) = (self.connect().await?, Cell::new(0.0));
        let cpu_us = || anyhow::Ok([self.process.cpu_us()?, Process(std::process::id()).cpu_us()?]);
        let before = cpu_us()?;
        let counted = async |number| {
            count.set(count.get() + 1.0);
            operation(&wire, number).await
        };
        let figures = load.run(counted).await.context(what.to_owned())?;
        let after = cpu_us()?;
        let [server, generator] = [0, 1].map(|side| (after[side] - before[side]) / count.get());
        eprintln!("  {what}: {figures}; CPU for each: server {server:.1} µs, load {generator:.1} µs");
        Ok(figures)
    }
}
