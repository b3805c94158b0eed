//! The throw-away PostgreSQL and Redis that `tests/services` starts.

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::calls::random_id;

pub fn redis() -> Result<String> {
    url("SAYSO_TEST_REDIS")
}

fn url(variable: &str) -> Result<String> {
    let url = std::env::var(variable).with_context(|| format!("{variable} is not set; use bench/run"))?;
    let place = url.rsplit('@').next().unwrap_or_default().trim_start_matches("redis://");
    ensure!(place.starts_with("127.0.0.1:"), "{variable} is not on 127.0.0.1; use bench/run");
    Ok(url)
}

pub struct Database {
    pub url: String,
}

impl Database {
    /// An empty one.
    pub async fn create() -> Result<Database> {
        let (server, name) =
            (Database { url: url("SAYSO_TEST_POSTGRES")? }, format!("bench_{}", random_id()));
        server.query(&format!("CREATE DATABASE {name}")).await?;
        let (place, _) = server.url.rsplit_once('/').context("SAYSO_TEST_POSTGRES names no database")?;
        Ok(Database { url: format!("{place}/{name}") })
    }

    /// Its rows, one a line.
    pub async fn query(&self, sql: &str) -> Result<String> {
        let options = ["--no-psqlrc", "--no-align", "--tuples-only", "--dbname", &self.url, "--command", sql];
        let output = Command::new("psql").args(options).output().await.context("cannot run psql")?;
        ensure!(output.status.success(), "psql failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}
