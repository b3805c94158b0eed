//! Sees to it that a newcomer's `connect` finds a server: their own, started here if need be.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sayso_adapters::hook::Machine;
use sayso_adapters::install::service;
use sayso_client::Error::Unreachable;

use super::connect;
use crate::credentials::Home;
use crate::input::{confirmation, variable};

const START_PATIENCE: Duration = Duration::from_secs(60);
const OFFER: &str = "While the server is down, every call is denied. Keep it running as a user service?";

/// Starts the server if it is this machine's own and is down, and says what it did.
pub async fn provide(
    machine: &Machine,
    program: &str,
    as_service: bool,
    may_ask: bool,
) -> Result<Vec<String>> {
    let home = Home::find()?;
    let saved = home.load()?;
    let is_named = ["SAYSO_URL", "SAYSO_TOKEN"].into_iter().any(|name| variable(name).is_some());
    if is_named || !saved.is_own_store() {
        ensure!(!as_service, "--service is for the server under SAYSO_HOME, and another is in use");
        return Ok(Vec::new());
    }
    let url = (!saved.is_empty()).then(|| saved.url());
    let listen =
        url.and_then(|url| url.strip_prefix("http://").map(Into::into)).or_else(|| variable("SAYSO_LISTEN"));
    let serve: Vec<&str> =
        [program, "serve"].into_iter().chain(listen.iter().flat_map(|at| ["--listen", at])).collect();
    let (was_up, file) = (is_up().await, service::file(&machine.home));
    let has_service = file.exists();
    if was_up && has_service {
        return Ok(Vec::new());
    }
    if as_service || has_service || may_ask && confirmation(OFFER)? == Some(true) {
        service::install(machine, &serve, !was_up).context("cannot set the user service up")?;
        let when = if was_up { " from your next login on" } else { "" };
        started(|| Ok(true)).await.with_context(|| format!("see the log of {}", file.display()))?;
        return Ok(vec![format!("The server runs as a user service{when}: {}", file.display())]);
    }
    let hint = "To keep the server running after a restart, run this again with --service.".to_owned();
    if was_up {
        return Ok(vec![hint]);
    }
    home.update(|_| ())?;
    let log = home.path().join("serve.log");
    let output = File::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
    let mut command = Command::new(program);
    command.args(&serve[1..]).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut server = command.spawn().context("cannot start a server")?;
    started(|| Ok(server.try_wait()?.is_none())).await.with_context(|| format!("see {}", log.display()))?;
    let said = format!("Started a server in the background, as process {}.", server.id());
    // Somebody must hear of it, whatever the format and whatever fails next.
    crate::output::remark(said);
    Ok(vec![hint])
}

async fn is_up() -> bool {
    let Ok(client) = connect() else { return false };
    !matches!(client.with_patience(Duration::ZERO).get_caller().await, Err(Unreachable { .. }))
}

async fn started(mut is_alive: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !is_up().await {
        ensure!(is_alive()? && began.elapsed() < START_PATIENCE, "the server did not start");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
