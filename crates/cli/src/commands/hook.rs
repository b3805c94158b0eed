//! `sayso hook`: a coding agent's event in, and the answer out in its own form.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sayso_adapters::hook::{self, Answer, Form, Host, Machine, Stage, Wiring};
use sayso_client::{Address, Client};

use crate::credentials::Home;
use crate::input::{duration, variable};
use crate::output::{emit, remark};
use crate::signals::Signals;

/// With text on standard error, every host takes it for a deny.
const EXIT_BLOCKED: u8 = 2;

#[derive(Args)]
pub struct Hook {
    #[arg(value_parser = host())]
    host: Host,
    /// How long to wait for a card, before denying with word that it still waits
    #[arg(long, value_name = "DURATION", default_value = "50s", value_parser = duration)]
    max_wait: Duration,
    /// Use the key that `connect` saved here, whatever SAYSO_… variables are set
    #[arg(long, value_name = "FOLDER")]
    sayso_home: Option<PathBuf>,
}

pub fn host() -> impl TypedValueParser<Value = Host> {
    PossibleValuesParser::new(Host::NAMES).try_map(|name| name.parse::<Host>())
}

pub fn machine(sayso_home: Option<PathBuf>) -> Result<Machine> {
    let sayso_home = sayso_home.map_or_else(|| Home::find().map(|home| home.0), Ok)?;
    let home = std::env::home_dir().context("cannot tell where your home folder is; set HOME")?;
    Ok(Machine { home: std::path::absolute(home)?, sayso_home: std::path::absolute(sayso_home)? })
}

impl Hook {
    pub fn run(self) -> ExitCode {
        let (form, answer) = match machine(self.sayso_home.clone()) {
            Ok(machine) => hook::run(self.host, self.max_wait, &machine, self),
            Err(error) => (Form { host: self.host, stage: Stage::Before }, hook::failure(error)),
        };
        if matches!(answer, Answer::Deny(_)) && form.stage == Stage::After {
            remark("warning: Sayso could not record how this call ended; `sayso doctor` can say more");
        }
        if let Err(error) = emit(&form.text(&answer)) {
            remark(format!("Sayso's hook cannot write its answer: {error}"));
            return EXIT_BLOCKED.into();
        }
        ExitCode::SUCCESS
    }
}

impl Wiring for Hook {
    fn input(&self) -> impl Read {
        io::stdin().lock()
    }

    /// Never with the key of `login`, which is a person's.
    fn client(&self, host: Host) -> Result<Client> {
        let set = |name| variable(name).filter(|_| self.sayso_home.is_none());
        if set("SAYSO_TOKEN").is_some() {
            return super::connect();
        }
        let saved = self.sayso_home.clone().map_or_else(Home::find, |folder| Ok(Home(folder)))?.load()?;
        let found = saved.hook(&host.to_string()).or_else(|| saved.hook(&self.host.to_string()));
        let client = found
            .with_context(|| {
                format!("the hook has no key; run `sayso connect {host}`, or set SAYSO_TOKEN to an agent's")
            })?
            .1?;
        if let Some(url) = set("SAYSO_URL") {
            let is_its_server =
                Address::parse_list(&url)?.iter().any(|address| address.to_string() == client.url());
            ensure!(
                is_its_server,
                "the hook's key is for {}, not for SAYSO_URL; set SAYSO_TOKEN too",
                client.url()
            );
        }
        Ok(client)
    }

    async fn stopped(&self) {
        match Signals::catch() {
            Ok(mut signals) => _ = signals.next().await,
            Err(_) => std::future::pending().await,
        }
    }
}
