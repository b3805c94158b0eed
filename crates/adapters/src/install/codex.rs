//! Codex skips a hook until its user trusts it. Its own `app-server` knows which those are, and records it.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Codex {
    child: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Codex {
    pub async fn start() -> Result<Codex> {
        let mut command = Command::new("codex");
        command.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn().context("cannot run `codex`")?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("`codex` has no pipes")?;
        let mut codex = Codex { child, input, output: BufReader::new(output).lines() };
        let client = json!({"name": "sayso", "version": env!("CARGO_PKG_VERSION")});
        codex.ask("initialize", json!({"clientInfo": client})).await?;
        Ok(codex)
    }

    /// Trusts the user's hooks that run exactly `command`, and no others.
    pub async fn trust(mut self, command: &str, folder: &Path) -> Result<()> {
        let hooks = self.hooks(command, folder).await?;
        let trusted = hooks.iter().filter(|hook| hook["source"] == "user").filter_map(|hook| {
            Some((
                hook["key"].as_str()?.into(),
                json!({"trusted_hash": hook["currentHash"], "enabled": true}),
            ))
        });
        let edit =
            json!({"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": Map::from_iter(trusted)});
        self.ask("config/batchWrite", json!({"edits": [edit]})).await?;
        if !self.runs(command, folder).await? {
            bail!("Codex still skips it");
        }
        Ok(())
    }

    /// Whether Codex runs `command` before a call in `folder`.
    pub async fn runs(mut self, command: &str, folder: &Path) -> Result<bool> {
        let runs = |hook: &Value| {
            let is_trusted = matches!(hook["trustStatus"].as_str(), Some("trusted" | "managed"));
            hook["eventName"] == "preToolUse" && hook["enabled"] == true && is_trusted
        };
        let found = self.hooks(command, folder).await?.iter().any(runs);
        // It ends with its input; a kill would miss the program behind npm's wrapper.
        drop(self.input);
        let _ = timeout(Duration::from_secs(2), self.child.wait()).await;
        Ok(found)
    }

    async fn hooks(&mut self, command: &str, folder: &Path) -> Result<Vec<Value>> {
        let listed = self.ask("hooks/list", json!({"cwds": [folder.to_string_lossy()]})).await?;
        let hooks = listed["data"][0]["hooks"].as_array().into_iter().flatten();
        Ok(hooks.filter(|hook| hook["command"] == command).cloned().collect())
    }

    async fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        let request = json!({"id": method, "method": method, "params": params});
        let exchange = async {
            self.input.write_all(format!("{request}\n").as_bytes()).await?;
            while let Some(line) = self.output.next_line().await? {
                let mut reply: Value = serde_json::from_str(&line).unwrap_or_default();
                match reply["error"]["message"].as_str() {
                    _ if reply["id"] != method => {}
                    Some(message) => bail!("Codex refused {method}: {message}"),
                    None => return Ok(reply["result"].take()),
                }
            }
            bail!("`codex app-server` ended without an answer")
        };
        timeout(PATIENCE, exchange).await.context("`codex app-server` did not answer")?
    }
}
