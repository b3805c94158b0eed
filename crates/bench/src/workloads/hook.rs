//! `hook`: from the start of a hook's process to its end with an allow, as `sayso connect` sets it up.

use std::fs;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use crate::bench::Bench;
use crate::calls::random_id;
use crate::load::median_ms;
use crate::node::Node;
use crate::report::Bound::FigureAtMost;
use crate::report::{Row, Unit};

const RUNS: usize = 201;
const FILE_BYTES: usize = 20_000;

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let (node, folder) = (Node::fresh(bench).await?, TempDir::with_prefix_in("sayso-bench.", &bench.data)?);
    let (home, project) = (folder.path().canonicalize()?, folder.path().canonicalize()?.join("app"));
    let file = project.join("main.rs");
    fs::create_dir(&project)?;
    fs::write(&file, "x".repeat(FILE_BYTES))?;
    let run = async |arguments: &[&str], input: String| {
        let mut command = node.store.command();
        command.args(arguments).env("HOME", &home).env_remove("CLAUDE_CONFIG_DIR").current_dir(&project);
        let mut child = command.stdin(Stdio::piped()).spawn()?;
        child.stdin.take().context("the hook has no input")?.write_all(input.as_bytes()).await?;
        let output = child.wait_with_output().await?;
        ensure!(output.status.success(), "sayso {} ended with {}", arguments[0], output.status);
        Ok(String::from_utf8(output.stdout)?)
    };
    run(&["connect", "claude", "--yes"], String::new()).await?;

    let start = median_ms(RUNS, async || run(&["--version"], String::new()).await.map(drop)).await?;
    let mut rows = vec![Row::new("`sayso --version`, for the cost of a process", Unit::Ms, start)];
    let calls: [(&str, &str, Value); 3] = [
        ("a read", "Read", json!({"file_path": file})),
        ("a shell line", "Bash", json!({"command": "git status && grep -n fn main.rs | head -20"})),
        (
            "an edit, with its checkpoint",
            "Edit",
            json!({"file_path": file, "old_string": "a", "new_string": "b"}),
        ),
    ];
    for (what, tool, input) in calls {
        let hook = async || {
            let event = json!({
                "hook_event_name": "PreToolUse", "session_id": tool, "cwd": project, "tool_use_id": random_id(),
                "tool_name": tool, "tool_input": input,
            });
            let answer = run(&["hook", "claude"], event.to_string()).await?;
            ensure!(answer.contains(r#""permissionDecision":"allow""#), "this is no allow: {answer}");
            Ok(())
        };
        let median = median_ms(RUNS, hook).await?;
        rows.push(Row::new(format!("{what}, median"), Unit::Ms, median).target(FigureAtMost, 15.0, 5.0));
    }
    Ok(rows)
}
