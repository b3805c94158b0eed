//! Every scenario file of the project passes, in memory and with a restart after each step.

use std::fs;
use std::path::{Path, PathBuf};

use sayso_core::scenario::{Host, run_file_on};
use sayso_core::tenant::Memory;
use sayso_core::time::Time;
use sayso_core::{Result, Tenant};

struct Restarting(Memory);

impl Host for Restarting {
    fn handle<T>(&mut self, now: Time, command: impl FnMut(&mut Tenant) -> Result<T>) -> Result<T> {
        self.0.handle(now, command)
    }

    fn after_step(&mut self) -> Result<()> {
        self.0.reload()
    }
}

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/scenarios")
}

fn all_pass<H: Host>(create: fn(&str, Time) -> Result<H>) {
    let read = |name: &str| fs::read_to_string(folder().join(name)).map_err(|error| error.to_string());
    let entries = fs::read_dir(folder()).expect("the folder of scenarios").flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let (mut passed, mut failures) = (0, Vec::new());
    for name in names.filter(|name| name.ends_with(".test.yaml")) {
        let outcomes = run_file_on(&read(&name).expect("a scenario file"), &read, create);
        for outcome in outcomes.unwrap_or_else(|problem| panic!("{name}: {problem}")) {
            match outcome.failure {
                Some(problem) => failures.push(format!("{name}: {}: {problem}", outcome.name)),
                None => passed += 1,
            }
        }
    }
    assert!(failures.is_empty() && passed > 0, "{passed} passed, and these failed:\n{}", failures.join("\n"));
}

#[test]
fn all_pass_in_memory() {
    all_pass(Memory::new);
}

#[test]
fn all_pass_with_a_restart_after_each_step() {
    all_pass(|policy, now| Memory::new(policy, now).map(Restarting));
}
