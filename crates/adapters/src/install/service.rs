//! The server as a user service, under systemd or launchd.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::files::{if_present, replace};
use crate::hook::Machine;

const IS_LAUNCHD: bool = cfg!(target_os = "macos");
const UNIT: &str = "sayso.service";
const LABEL: &str = "sayso.serve";

pub fn file(home: &Path) -> PathBuf {
    if IS_LAUNCHD {
        return home.join(format!("Library/LaunchAgents/{LABEL}.plist"));
    }
    let named = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    named.unwrap_or_else(|| home.join(".config")).join("systemd/user").join(UNIT)
}

/// Has `command` run from each login on, and with `now` at once too.
pub fn install(machine: &Machine, command: &[&str], now: bool) -> Result<()> {
    ensure!(cfg!(unix), "a user service needs systemd or launchd");
    let (file, sayso_home) = (file(&machine.home), machine.sayso_home.to_string_lossy());
    let text = if IS_LAUNCHD { plist(command, &sayso_home) } else { unit(command, &sayso_home) };
    let was_there = file.exists();
    replace(&file, text.as_bytes(), None).with_context(|| format!("cannot write {}", file.display()))?;
    let enabled = match (IS_LAUNCHD, now) {
        (true, true) => run("launchctl", &["load", "-w", &file.to_string_lossy()]),
        (true, false) => Ok(()),
        (false, _) => run("systemctl", &["--user", "daemon-reload"]).and_then(|()| {
            run("systemctl", &[&["--user", "enable", UNIT], &["--now"][..now.into()]].concat())
        }),
    };
    if enabled.is_err() && !was_there {
        fs::remove_file(&file)?;
    }
    enabled
}

/// Stops and removes it, and says whether it was there.
pub fn remove(home: &Path) -> Result<bool> {
    let file = file(home);
    match (file.exists(), IS_LAUNCHD) {
        (false, _) => return Ok(false),
        (true, true) => run("launchctl", &["unload", &file.to_string_lossy()])?,
        (true, false) => run("systemctl", &["--user", "disable", UNIT, "--now"])?,
    }
    Ok(if_present(fs::remove_file(&file))
        .with_context(|| format!("cannot remove {}", file.display()))?
        .is_some())
}

fn run(program: &str, arguments: &[&str]) -> Result<()> {
    let ran = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    let ran = ran.with_context(|| format!("cannot run {program}"))?;
    if !ran.status.success() {
        bail!("{program} {} failed: {}", arguments.join(" "), String::from_utf8_lossy(&ran.stderr).trim());
    }
    Ok(())
}

fn unit(command: &[&str], sayso_home: &str) -> String {
    let quoted = |word: &str| {
        format!(
            "\"{}\"",
            word.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('%', "%%")
        )
    };
    // The colon stops systemd from reading `$` as a variable.
    let start = command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    let start = if start.contains('$') { start.replacen('"', "\":", 1) } else { start };
    format!(
        "[Unit]\nDescription=Sayso\n\n[Service]\nEnvironment={}\nExecStart={start}\nRestart=on-failure\n\
         RestartSec=2\n\n[Install]\nWantedBy=default.target\n",
        quoted(&format!("SAYSO_HOME={sayso_home}"))
    )
}

fn plist(command: &[&str], sayso_home: &str) -> String {
    let string = |text: &str| format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;"));
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n\
         <key>Label</key>{}\n<key>ProgramArguments</key><array>{}</array>\n\
         <key>EnvironmentVariables</key><dict><key>SAYSO_HOME</key>{}</dict>\n\
         <key>RunAtLoad</key><true/>\n<key>KeepAlive</key><true/>\n</dict></plist>\n",
        string(LABEL),
        command.iter().map(|word| string(word)).collect::<String>(),
        string(sayso_home),
    )
}
