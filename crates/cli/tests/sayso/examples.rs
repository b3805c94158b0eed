//! Every file under `examples/` has scenarios, and they pass.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{SAYSO, command, in_repository, run};

fn yaml_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { yaml_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|end| end == "yaml" || end == "yml")).collect()
}

#[tokio::test]
async fn every_example_passes_scenarios_of_its_own() {
    let (mut scenarios, policies): (Vec<_>, Vec<_>) = (yaml_files(&in_repository("examples")).into_iter())
        .partition(|path| path.to_string_lossy().ends_with(".test.yaml"));
    assert!(!policies.is_empty());
    for policy in policies {
        let own = policy.with_extension("test.yaml");
        assert!(scenarios.contains(&own), "{} has no scenarios", policy.display());
        let naming = format!("policy: {}", policy.file_name().unwrap().display());
        let text = fs::read_to_string(&own).unwrap();
        assert!(text.lines().any(|line| line == naming), "{} lacks `{naming}`", own.display());
    }
    scenarios.sort();
    for file in scenarios {
        let report = run(command(SAYSO).args(["policy", "test", "--json"]).arg(&file)).await.exits(0).json();
        assert!(report["passed"].as_u64() > Some(0), "{} has no scenario", file.display());
    }
}
