//! What users hand in: files, standard input, durations and confirmations.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use sayso_client::proto;

use crate::output::remark;

/// The text of a file, or of standard input for `-`, without a byte-order mark.
pub fn read(file: &Path) -> Result<String> {
    let text =
        if file == Path::new("-") { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(file) };
    match text {
        Ok(text) => Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text)),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(anyhow!("{} is not UTF-8 text; save it as UTF-8", name(file)))
        }
        Err(error) => Err(error).with_context(|| format!("cannot read {}", name(file))),
    }
}

/// What messages call a file.
pub fn name(file: &Path) -> String {
    if file == Path::new("-") { "<stdin>".into() } else { file.display().to_string() }
}

/// Arguments given as JSON, as `@FILE`, or as `-` for standard input. The server judges the text.
pub fn arguments(given: &str) -> Result<String> {
    match given.strip_prefix('@').or((given == "-").then_some(given)) {
        Some(file) => read(Path::new(file)),
        None => Ok(given.into()),
    }
}

/// A duration as a policy writes it.
pub fn duration(text: &str) -> Result<Duration, String> {
    sayso_core::policy::parse_duration(text).map_err(|error| error.to_string())
}

pub fn wire_duration(text: &str) -> Result<proto::Duration, String> {
    duration(text)?.try_into().map_err(|_| format!("{text} is too long"))
}

/// The value of an environment variable that is set and not blank.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// What a person at a terminal answers, or nothing if there is none.
pub fn reply(lead: &[&str], question: &str) -> Result<Option<String>> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(None);
    }
    lead.iter().chain([&question]).for_each(remark);
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(Some(answer.trim().to_lowercase()))
}

pub fn confirmation(question: &str) -> Result<Option<bool>> {
    Ok(reply(&[], &format!("{question} [y/N]"))?.map(|answer| matches!(answer.as_str(), "y" | "yes")))
}

/// Lets a person at a terminal back out of what cannot be undone. A script is taken at its word.
pub fn last_chance(yes: bool, question: &str) -> Result<()> {
    ensure!(yes || confirmation(question)? != Some(false), "nothing was changed");
    Ok(())
}
