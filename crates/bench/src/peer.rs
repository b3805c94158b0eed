//! Cerbos and Restate, measured by the `run` script in the peers' folder.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use tokio::process::Command;

use crate::bench::Bench;
use crate::load::Figures;

/// The script's `rss_mb` is in MiB.
const MB_IN_MIB: f64 = 1.048_576;

pub struct Peer {
    pub figures: Figures,
    pub peak_mb: f64,
}

/// `None` if Sayso is measured alone.
pub async fn measure(bench: &Bench, workload: &str) -> Result<Option<Peer>> {
    let script = bench.peers.join("run");
    if bench.no_peer {
        return Ok(None);
    }
    if !script.exists() {
        eprintln!("  there is no {}, so Sayso is measured alone; see --peers", script.display());
        return Ok(None);
    }
    let (in_flight, seconds) = (bench.in_flight.to_string(), bench.seconds.to_string());
    let running =
        Command::new(&script).args([workload, "--in-flight", &in_flight, "--seconds", &seconds]).output();
    let output = running.await.with_context(|| format!("cannot run {}", script.display()))?;
    ensure!(output.status.success(), "the peer failed: {}", String::from_utf8_lossy(&output.stderr));

    let last_line = str::from_utf8(&output.stdout)?.lines().next_back().unwrap_or_default();
    let said: Value = serde_json::from_str(last_line).context("the peer's last line is not JSON")?;
    let figures = Figures::deserialize(&said)?;
    let peak_mb = said["rss_mb"].as_f64().context("the peer gave no rss_mb")? * MB_IN_MIB;
    let [name, version] = ["peer", "version"].map(|key| said[key].as_str().unwrap_or_default());
    eprintln!("  {name} {version}: {figures}");
    Ok(Some(Peer { figures, peak_mb }))
}
