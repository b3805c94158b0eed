//! `sayso connect HOST` and `disconnect HOST`: a coding agent's entry in the policy, its key and its hook.
//!
//! The hook goes in last and comes out first, so that no host is left with a hook that has no key.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use sayso_adapters::hook::{Host, Machine, folders_with};
use sayso_adapters::install::codex::Codex;
use sayso_adapters::install::{Settings, gemini, service};
use sayso_client::Client;
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::create_key_request::Holder;
use sayso_client::proto::{CreateKeyRequest, GetCallerResponse, GetPolicyRequest, RevokeKeyRequest, Verdict};
use sayso_core::policy::written_duration;
use serde_json::{Value, json};

use super::apply::{self, How};
use super::hook::machine;
use super::run::current_folder;
use super::{connect, doctor, local_server};
use crate::credentials::{Home, HookKey};
use crate::input::{confirmation, duration, reply};
use crate::json::object;
use crate::output::{BAD, DONE, Format, Line, PLAIN, exit_for, remark};
use crate::text::shell_line;

const LEVELS: [&str; 6] = ["plan", "strict", "ask", "auto", "full", "unlimited"];
const LEVEL_QUESTION: [&str; 4] = [
    "How much may it do without asking?",
    "  ask   read, and edit files in its folders",
    "  auto  also run commands that only read, or that write in its folders",
    "  full  also run other commands. Pushes, secrets and changes outside its folders still ask",
];

#[derive(Args)]
pub struct Gate {
    /// The agent's level [default: asked on a terminal, or else auto; an agent that is there keeps its own]
    #[arg(long, value_parser = LEVELS)]
    level: Option<String>,
    /// The agent's name in the policy [default: the host's]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How long a call waits for its card
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration)]
    max_wait: Duration,
    /// Keep the server on this machine running as a user service
    #[arg(long)]
    service: bool,
    /// Ask nothing: take the defaults, and confirm the level `unlimited`
    #[arg(long, short)]
    yes: bool,
}

impl Gate {
    pub async fn run(self, host: Host, format: Format) -> Result<ExitCode> {
        let (machine, folder, program) = (machine(None)?, current_folder()?, program()?);
        let sayso_home = machine.sayso_home.to_str().context("the name of SAYSO_HOME is not UTF-8")?;
        let words = [
            "hook",
            &host.to_string(),
            "--max-wait",
            &written_duration(self.max_wait),
            "--sayso-home",
            sayso_home,
        ];
        let command = shell_line(&program, &words.map(String::from));
        // Settings that cannot take the hook must fail before anything is changed.
        let with_hook = || {
            let settings = Settings::open(&host.user_settings(&machine.home))?;
            settings.add_hook(host, &command, self.max_wait).map(|()| settings)
        };
        with_hook()?;

        let mut said = local_server::provide(&machine, &program, self.service, !self.yes).await?;
        let client = connect()?;
        let caller = client.get_caller().await?;
        ensure!(
            !caller.person.is_empty(),
            "`connect` needs a person's key; an agent's only runs `sayso hook {host}`"
        );
        let current = client.get_policy(GetPolicyRequest::default()).await?;
        let policy: Value = serde_json::from_str(&current.policy_json)?;
        let agent = self.name(host, &caller, &policy["agents"])?;
        let entry = self.entry(host, &machine, &folder, &caller, &policy["agents"][&agent])?;
        let why = Some(format!("To gate {} with `sayso connect`.", host.title()));
        let how = How { if_version: Some(current.version), yes: self.yes, why, ..How::default() };
        let applied =
            how.send(&client, Change::Patch(json!({"agents": {&agent: &entry}}).to_string())).await?;
        if applied.verdict() != Verdict::Allow {
            apply::print(format, &applied, false)?;
            format.remark(format!(
                "{} is not gated yet. Run this again once the change is applied.",
                host.title()
            ));
            return Ok(exit_for(applied.verdict()));
        }
        provide_key(host, &client, &caller, &agent).await?;

        let settings = with_hook()?;
        if host == Host::Gemini {
            gemini::stop_confirming(&settings, &machine.home)?
        } else {
            settings.save()?
        }
        let mut warnings = doctor::obstacles(host, &machine, Path::new(&folder));
        if host == Host::Codex
            && let Err(error) =
                async { Codex::start().await?.trust(&command, Path::new(&folder)).await }.await
        {
            warnings.push(format!("Codex skips the hook until you trust it under /hooks ({error:#})"));
        }
        let level = entry
            .get("level")
            .or(policy["agents"][&agent].get("level"))
            .and_then(Value::as_str)
            .unwrap_or("ask");
        let folders: Vec<_> =
            entry["folders"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let shape = object! {
            host: host.to_string(), agent: &agent, level: level, folders: &folders, settings: &settings.path,
            command: &command, warnings: &warnings,
        };
        said.extend([
            format!("{} is set up as the agent {agent}, on the level {level}.", host.title()),
            format!("Its folders: {}", folders.join(", ")),
            format!("Its hook is in {}. Restart it if it is running.", settings.path.display()),
            "Answer its cards with `sayso inbox --watch` or `sayso console`. `sayso doctor` checks all this."
                .into(),
        ]);
        if host == Host::Gemini && !gemini::trusts(&machine.home, Path::new(&folder)) {
            said.push("Trust this folder when Gemini CLI asks: it runs no hook in other folders.".into());
        }
        let unmet = warnings.iter().map(|why| Line::styled(BAD, "Not gated yet: ").then(PLAIN, why));
        format.print(shape, || said.into_iter().map(Line::from).chain(unmet))?;
        DONE
    }

    /// The one that it has, or the host's own name if that is not somebody else's agent.
    fn name(&self, host: Host, caller: &GetCallerResponse, agents: &Value) -> Result<String> {
        let is_free = |name: &String| agents.get(name).is_none_or(|agent| agent["keeper"] == *caller.person);
        let saved = Home::find()?.load()?.hook(&host.to_string()).map(|(key, _)| key.agent.clone());
        let usual = [host.to_string(), format!("{host}-{}", caller.person)];
        let named = self.agent.clone().or(saved.filter(|name| agents.get(name).is_some() && is_free(name)));
        named
            .or_else(|| usual.into_iter().find(is_free))
            .context("its usual names are taken; give one with --agent")
    }

    /// The patch for the agent, which is `old` now.
    fn entry(
        &self,
        host: Host,
        machine: &Machine,
        folder: &str,
        caller: &GetCallerResponse,
        old: &Value,
    ) -> Result<Value> {
        let is_wide = machine.home.canonicalize().is_ok_and(|home| home.starts_with(folder));
        let question =
            format!("{folder} holds all of your files. Let {} change them without asking?", host.title());
        let is_declined = is_wide && !self.yes && confirmation(&question)? == Some(false);
        let own = (!is_declined).then(|| PathBuf::from(folder)).into_iter();
        let others = [std::env::temp_dir()]
            .into_iter()
            .chain(cfg!(unix).then(|| "/tmp".into()))
            .chain(host.plans(&machine.home));
        // A shell line is judged as it is written too, so a folder behind a link has both its names.
        let names =
            own.chain(others).flat_map(|path| [sayso_adapters::real(&path), path.components().collect()]);
        let mut entry =
            json!({"folders": folders_with(old, names.filter_map(|path| path.to_str().map(Into::into)))});
        if old.is_null() {
            entry["keeper"] = caller.person.as_str().into();
        }
        match &self.level {
            Some(level) => entry["level"] = level.as_str().into(),
            None if old.is_null() => entry["level"] = self.asked_level()?.into(),
            None => {}
        }
        Ok(entry)
    }

    fn asked_level(&self) -> Result<String> {
        let answer = if self.yes { None } else { reply(&LEVEL_QUESTION, "Level [auto]:")? };
        match answer.filter(|answer| !answer.is_empty()) {
            Some(level) if !LEVELS.contains(&level.as_str()) => {
                bail!("{level} is not a level; choose from {}", LEVELS.join(", "))
            }
            answer => Ok(answer.unwrap_or_else(|| "auto".into())),
        }
    }
}

/// This program, by its name on the `PATH` if it has one there, which outlives an upgrade.
fn program() -> Result<String> {
    let own = std::env::current_exe()
        .and_then(|own| own.canonicalize())
        .context("cannot tell where this program is")?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut named =
        std::env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join("sayso"));
    let found = named.find(|named| named.canonicalize().is_ok_and(|real| real == own));
    found.unwrap_or(own).to_str().map(Into::into).context("this program's path is not UTF-8")
}

/// Keeps the saved key if it is this agent's, and otherwise replaces it.
async fn provide_key(host: Host, client: &Client, caller: &GetCallerResponse, agent: &str) -> Result<()> {
    let (home, name) = (Home::find()?, host.to_string());
    if let Some((key, Ok(hook))) = home.load()?.hook(&name)
        && hook.url() == client.url()
        && let Ok(holder) = hook.get_caller().await
        && holder.tenant == caller.tenant
    {
        if holder.agent == agent {
            return Ok(());
        }
        revoke(key).await;
    }
    let created = client.create_key(CreateKeyRequest { holder: Some(Holder::Agent(agent.into())) }).await?;
    let key = HookKey { agent: agent.into(), id: created.key.unwrap_or_default().id, secret: created.secret };
    home.update(|saved| saved.add_hook(&name, key))
}

async fn revoke(key: &HookKey) -> bool {
    let request = RevokeKeyRequest { key: key.id.clone(), after: None };
    let revoked = async { anyhow::Ok(connect()?.revoke_key(request).await?) }.await;
    if let Err(error) = &revoked {
        remark(format!(
            "warning: the hook's key is not revoked ({error:#}); run `sayso key revoke {}`",
            key.id
        ));
    }
    revoked.is_ok()
}

#[derive(Args)]
pub struct Ungate {
    /// Also stop and remove the server's user service
    #[arg(long)]
    service: bool,
}

impl Ungate {
    pub async fn run(self, host: Host, format: Format) -> Result<ExitCode> {
        let (machine, home, name) = (machine(None)?, Home::find()?, host.to_string());
        let settings = Settings::open(&host.user_settings(&machine.home))?;
        if host == Host::Gemini {
            gemini::confirm_again(&settings, &machine.home)?;
        }
        let removed = settings.remove_hook(host);
        settings.save()?;
        let mut said = vec![match removed {
            true => format!(
                "Took the hook out of {}. Restart {} if it is running.",
                settings.path.display(),
                host.title()
            ),
            false => format!("{} has no hook of Sayso's.", settings.path.display()),
        }];
        let mut revoked = false;
        if let Some((key, _)) = home.load()?.hook(&name) {
            revoked = revoke(key).await;
            home.update(|saved| saved.remove_hook(&name))?;
            said.push(format!(
                "Its key is gone. The agent {} stays in the policy, with its grants.",
                key.agent
            ));
        }
        let service_removed = self.service && service::remove(&machine.home)?;
        said.extend(service_removed.then(|| "Removed the server's user service.".to_owned()));
        let shape =
            object! { host: &name, removed: removed, revoked: revoked, service_removed: service_removed };
        format.print(shape, || said)?;
        DONE
    }
}
