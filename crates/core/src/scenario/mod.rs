//! Runs scenario files through the code that serves real calls, on a clock of their own.
//!
//! A scenario with a mistake in it fails before any of its steps runs. A file that cannot be read,
//! or whose policy is not valid, runs nothing.

mod expect;
mod keys;
mod play;
mod step;

use serde_json::Value;

use self::keys::Keys;
use self::play::Player;
use self::step::{Defaults, Step};
use crate::policy::Policy;
use crate::tenant::Memory;
use crate::time::Time;
use crate::yaml::{self, Problem, Source, to_yaml};
use crate::{Error, Tenant};

/// Monday 2030-01-07 at 09:00 UTC.
pub const START: Time = Time(1_894_006_800_000);

/// Keeps the tenant of one scenario.
pub trait Host {
    /// Runs a command as [`Tenant::handle`] does, with its records supplied and its batch stored.
    fn handle<T>(
        &mut self,
        now: Time,
        command: impl FnMut(&mut Tenant) -> crate::Result<T>,
    ) -> crate::Result<T>;

    fn after_step(&mut self) -> crate::Result<()> {
        Ok(())
    }
}

impl Host for Memory {
    fn handle<T>(
        &mut self,
        now: Time,
        command: impl FnMut(&mut Tenant) -> crate::Result<T>,
    ) -> crate::Result<T> {
        Memory::handle(self, now, command)
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub name: String,
    pub failure: Option<Problem>,
}

/// Gives the text of the policy file that a scenario file names, or why it cannot be read.
pub type ReadPolicy<'a> = &'a dyn Fn(&str) -> Result<String, String>;

/// Runs each scenario of a file in memory.
pub fn run_file(text: &str, read_policy: ReadPolicy) -> Result<Vec<Outcome>, Problem> {
    run_file_on(text, read_policy, Memory::new)
}

/// Runs each scenario on a host that `create` makes from the text of a policy.
pub fn run_file_on<H: Host>(
    text: &str,
    read_policy: ReadPolicy,
    mut create: impl FnMut(&str, Time) -> crate::Result<H>,
) -> Result<Vec<Outcome>, Problem> {
    let source = Source::parse(text)?;
    let file = File::read(&source.value, read_policy).map_err(|problem| source.locate(problem))?;
    let run = |(position, scenario): (usize, &Value)| {
        let failure = match file.run(scenario, &mut create) {
            Ok(()) => None,
            Err(Fault::Policy(problem)) => return Err(source.locate(problem)),
            Err(Fault::Scenario(problem)) => {
                let mut problem = source.locate(problem.under(position).under("scenarios"));
                // The line and the name say which scenario and which step it is.
                let in_step = problem.at.get(2) == Some(&"steps".into()) && problem.at.len() > 3;
                problem.at.drain(..if in_step { 4 } else { 2 });
                Some(problem)
            }
        };
        let name = yaml::read(&scenario["name"]).unwrap_or_else(|_| format!("scenario {}", position + 1));
        Ok(Outcome { name, failure })
    };
    file.scenarios.iter().enumerate().map(run).collect()
}

struct File<'a> {
    policy_name: &'a str,
    policy: Source,
    defaults: Defaults,
    scenarios: &'a [Value],
}

enum Fault {
    /// In the policy file, so no scenario can run.
    Policy(Problem),
    Scenario(Problem),
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Fault {
        Fault::Scenario(problem)
    }
}

impl<'a> File<'a> {
    fn read(value: &'a Value, read_policy: ReadPolicy) -> Result<File<'a>, Problem> {
        let keys = Keys::of(value)?.only(&["policy", "given", "scenarios"])?;
        let policy_name = keys.need("policy")?;
        let text = read_policy(policy_name).map_err(|cause| Problem::new(cause).under("policy"))?;
        Ok(File {
            policy_name,
            policy: Source::parse(&text).map_err(|problem| in_policy(policy_name, problem))?,
            defaults: Defaults::default().with_given(&keys)?,
            scenarios: keys.list("scenarios")?,
        })
    }

    fn run<H: Host>(
        &self,
        scenario: &Value,
        create: impl FnOnce(&str, Time) -> crate::Result<H>,
    ) -> Result<(), Fault> {
        let keys = Keys::of(scenario)?.only(&["name", "with", "given", "steps"])?;
        keys.need::<&str>("name")?;
        let defaults = self.defaults.with_given(&keys)?;
        let steps = keys.list("steps")?;
        let each_step = |act: &mut dyn FnMut(&Value) -> Result<(), Problem>| {
            let mut steps = steps.iter().enumerate();
            steps.try_for_each(|(position, step)| {
                act(step).map_err(|problem| problem.under(position).under("steps"))
            })
        };
        each_step(&mut |step| Step::repeated(step, &defaults)?.take(1).try_for_each(|step| step.map(drop)))?;

        let mut document = self.policy.value.clone();
        if let Some(patch) = keys.value("with") {
            json_patch::merge(&mut document, patch);
        }
        let host = create(&to_yaml(&document), START).map_err(|error| self.blame(document, &error))?;
        let mut player = Player::new(host);
        Ok(each_step(&mut |step| Step::repeated(step, &defaults)?.try_for_each(|step| player.play(step?)))?)
    }

    /// Finds out whether the policy file or a scenario's `with` kept its tenant from being created.
    fn blame(&self, document: Value, error: &Error) -> Fault {
        let Err(problem) = Policy::compile(document, None) else {
            return Fault::Scenario(error.to_string().into());
        };
        match Policy::compile(self.policy.value.clone(), None) {
            Err(own) if own == problem => Fault::Policy(in_policy(self.policy_name, self.policy.locate(own))),
            _ => Fault::Scenario(problem.under("with")),
        }
    }
}

fn in_policy(name: &str, problem: Problem) -> Problem {
    let line = problem.line.map(|line| format!(":{line}")).unwrap_or_default();
    Problem::new(format!("{name}{line}: {}", Problem { line: None, ..problem })).under("policy")
}
