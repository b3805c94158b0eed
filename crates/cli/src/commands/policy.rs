//! `sayso policy`: reading the policy and its versions, going back to one, its schema, and its tests.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use futures_util::TryStreamExt;
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::{GetPolicyRequest, ListVersionsRequest, Version};
use sayso_core::scenario;
use sayso_core::yaml::Problem;
use serde::Serialize;

use super::apply::How;
use super::{PAGE_MAX, backtest, connect, suggest};
use crate::input;
use crate::json::{self, object};
use crate::output::{BAD, BOLD, DONE, Format, GOOD, Line, PLAIN, emit, emit_exact, emit_json, table};
use crate::text::{count, instant, joined, labelled, moment, shortened};

const PATHS_CHARACTERS_MAX: usize = 100;

#[derive(Subcommand)]
pub enum Policy {
    /// Print the policy as a file that `apply` takes
    Get {
        /// An earlier version
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
        version: Option<u64>,
    },
    /// List every version, newest first
    Versions,
    /// Go back to a version, as a new one
    Revert {
        #[arg(value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
        version: u64,
        #[command(flatten)]
        how: How,
    },
    /// Print the policy file's JSON Schema, for editors
    Schema,
    /// Run scenario files, with no server
    Test {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Print a card or an event as a scenario file
    Scenario(suggest::Scenario),
    /// Show what a policy file would have done differently to past calls
    Backtest(backtest::Backtest),
    /// List, accept or dismiss changes that would spare cards which people keep approving
    Suggest(suggest::Suggest),
    /// "I wish I had reviewed this": offer changes that would have caught a call
    Tighten(suggest::Tighten),
    /// Show what agents under `observe_until` would have asked, whom, and how often
    Observed(backtest::Observed),
}

impl Policy {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        match self {
            Self::Get { version } => get(version.unwrap_or(0), format).await,
            Self::Versions => versions(format).await,
            Self::Revert { version, how } => how.apply(&connect()?, Change::Version(version), format).await,
            Self::Schema => {
                emit(&(serde_json::to_string_pretty(&sayso_core::policy::json_schema())? + "\n"))?;
                DONE
            }
            Self::Test { files } => test(&files, format),
            Self::Scenario(command) => command.run(format).await,
            Self::Backtest(command) => command.run(format).await,
            Self::Suggest(command) => command.run(format).await,
            Self::Tighten(command) => command.run(format).await,
            Self::Observed(command) => command.run(format).await,
        }
    }
}

async fn get(version: u64, format: Format) -> Result<ExitCode> {
    let policy = connect()?.get_policy(GetPolicyRequest { version }).await?;
    match format {
        Format::Json => {
            emit_json(&object! { version: policy.version, policy: json::embedded(&policy.policy_json) })?
        }
        Format::Human => {
            let yaml = sayso_core::yaml::to_yaml(&serde_json::from_str(&policy.policy_json)?);
            emit_exact(&format!("# version {}\n{yaml}", policy.version))?;
        }
    }
    DONE
}

async fn versions(format: Format) -> Result<ExitCode> {
    let request = ListVersionsRequest { page_size: PAGE_MAX, ..Default::default() };
    let versions: Vec<_> = connect()?.versions(request).try_collect().await?;
    let shapes = json::list(&versions, |version| {
        object! {
            version: version.version,
            time: instant(version.time),
            person: json::set(&version.person),
            agent: json::set(&version.agent),
            card: json::set(&version.card),
            paths: &version.paths,
        }
    });
    let row = |version: &Version| {
        let (by, paths) = (joined([&version.agent, &version.person], " for "), version.paths.join(", "));
        let paths = shortened(&paths, PATHS_CHARACTERS_MAX).unwrap_or(paths);
        [version.version.to_string(), moment(instant(version.time)), by, version.card.clone(), paths]
    };
    format.print_list(shapes, "No versions.", || {
        table(["VERSION", "TIME", "BY", "CARD", "CHANGED"], versions.iter().map(row))
    })?;
    DONE
}

/// A scenario that failed, or with no `scenario`, a file that could not be run.
#[derive(Serialize)]
struct Failure {
    file: String,
    line: Option<usize>,
    scenario: Option<String>,
    message: String,
}

fn test(files: &[PathBuf], format: Format) -> Result<ExitCode> {
    let (mut passed, mut failures) = (0, Vec::new());
    for file in files {
        let mut fail = |line, scenario, message| {
            failures.push(Failure { file: input::name(file), line, scenario, message });
        };
        let folder = file.parent().unwrap_or(Path::new(""));
        let read_policy =
            |policy: &str| input::read(&folder.join(policy)).map_err(|error| format!("{error:#}"));
        match input::read(file).map(|text| scenario::run_file(&text, &read_policy)) {
            Err(error) => fail(None, None, format!("{error:#}")),
            Ok(Err(problem)) => fail(problem.line, None, cause(problem)),
            Ok(Ok(outcomes)) => {
                for outcome in outcomes {
                    match outcome.failure {
                        Some(problem) => fail(problem.line, Some(outcome.name), cause(problem)),
                        None => passed += 1,
                    }
                }
            }
        }
    }
    let bad_files = failures.iter().filter(|failure| failure.scenario.is_none()).count();
    let failed = failures.len() - bad_files;
    format.print(
        object! { passed: passed, failed: failed, bad_files: bad_files, failures: &failures },
        || {
            let not_run = (bad_files > 0)
                .then(|| Line::styled(BAD, format!("{} could not be run", count(bad_files, "file"))));
            let total = Line::styled(
                if failures.is_empty() { GOOD } else { BAD },
                format!("{passed} passed, {failed} failed"),
            );
            failures.iter().map(Failure::line).chain(not_run).chain([total])
        },
    )?;
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn cause(problem: Problem) -> String {
    Problem { line: None, ..problem }.to_string()
}

impl Failure {
    fn line(&self) -> Line {
        let place =
            joined([self.file.clone(), self.line.map(|line| line.to_string()).unwrap_or_default()], ":");
        let what = joined([self.scenario.as_deref().unwrap_or_default(), &self.message], ": ");
        Line::styled(BOLD, place).then(PLAIN, labelled(":", &what))
    }
}
