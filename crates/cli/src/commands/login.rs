//! `sayso login`: saves a key for a server, once that server has said whose it is.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use sayso_client::{Client, Options};

use crate::credentials::{Holder, Home};
use crate::input::variable;
use crate::json::{self, object};
use crate::output::{DONE, Format, remark};
use crate::text::{joined, labelled};

#[derive(Args)]
pub struct Login {
    /// One URL, or several with commas [default: SAYSO_URL, or the server in use]
    url: Option<String>,
    /// The key, or - for standard input [default: SAYSO_TOKEN, or else standard input]
    #[arg(long, visible_alias = "token")]
    key: Option<String>,
    /// Certificates in PEM to trust for https, in place of the system's
    #[arg(long, value_name = "FILE", env = "SAYSO_CA_FILE")]
    ca_file: Option<PathBuf>,
}

impl Login {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let home = Home::find()?;
        let url = match self.url.or_else(|| variable("SAYSO_URL")) {
            Some(url) => url,
            None => home.load()?.url(),
        };
        let key = match self.key.or_else(|| variable("SAYSO_TOKEN")).filter(|key| key != "-") {
            Some(key) => key,
            None => read_key(&url)?,
        };
        let key = key.trim_start_matches('\u{feff}').trim();
        ensure!(
            !key.is_empty(),
            "no key was given; pass one with --key, in SAYSO_TOKEN or on standard input"
        );
        let ca_file = self.ca_file.map(std::path::absolute).transpose()?;
        let client =
            Client::with_options(&url, key, &Options { ca_file: ca_file.clone(), ..Options::default() })?;
        let caller = variable("SAYSO_PERSON")
            .map_or_else(|| client.clone(), |person| client.acting_as(&person))
            .get_caller()
            .await?;
        let holder = if caller.operator { Holder::Operator } else { Holder::Login };
        home.update(|saved| saved.log_in(&url, key, holder, ca_file))?;

        let shape = object! {
            url: &url,
            operator: caller.operator,
            tenant: json::set(&caller.tenant),
            agent: json::set(&caller.agent),
            person: json::set(&caller.person),
            role: json::set(&caller.role),
        };
        let operator = if caller.operator { "the operator" } else { "" };
        let who =
            joined([operator, &labelled("the agent", &caller.agent), &caller.person, &caller.role], ", ");
        let who = joined([who, labelled("of the tenant", &caller.tenant)], " ");
        format.print(shape, || [format!("Logged in to {url} as {who}.")])?;
        if variable("SAYSO_TOKEN").is_some_and(|set| set != key) {
            format.remark("SAYSO_TOKEN holds another key, which is used until you unset it.");
        }
        DONE
    }
}

fn read_key(url: &str) -> io::Result<String> {
    if io::stdin().is_terminal() {
        remark(format!("Paste your key for {url}:"));
        return console::Term::stderr().read_secure_line();
    }
    io::read_to_string(io::stdin())
}
