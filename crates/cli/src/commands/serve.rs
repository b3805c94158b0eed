//! `sayso serve` and `sayso migrate-store`: the server's wiring, and the keys of a store that was empty.
//!
//! First keys are saved before the first request is served, and are never printed or logged.

use std::path::Path;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sayso_server::{LogSettings, Server, Settings, Telemetry};

use crate::credentials::Home;
use crate::json::object;
use crate::output::{DONE, Format, remark};
use crate::signals::Signals;
use crate::text::count;

/// How long a start that is told to stop may go on, so that first keys are not lost.
const START_GRACE: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    log: LogSettings,
    #[command(flatten)]
    settings: Settings,
}

impl Serve {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let _telemetry = Telemetry::start(self.log)?;
        let (home, mut signals) = (Home::find()?, Signals::catch()?);
        // A store gives out its first keys once, so a home that cannot take them must fail first.
        home.update(|_| ())?;
        let (store, has_many_nodes) =
            (store_name(self.settings.database.as_deref(), home.path()), self.settings.redis.is_some());
        let mut starting = pin!(Server::start(self.settings, home.path()));
        let (server, is_stopping) = tokio::select! {
            server = &mut starting => (server?, false),
            _ = signals.next() => {
                (tokio::time::timeout(START_GRACE, starting).await.ok().context("stopped while starting")??, true)
            }
        };

        let url = server.url();
        if let Some(keys) = server.first_keys() {
            home.update(|saved| saved.add_store(&store, &url, keys.owner, keys.operator))
                .context("the new store's first keys are lost; start again with an empty store")?;
            let file = home.file();
            format.remark(format!(
                "Made the tenant `default`. Its owner's key and the operator's are in {}.",
                file.display()
            ));
        } else if let Err(error) = home.update(|saved| saved.serve_store(&store, &url, has_many_nodes)) {
            remark(format!("warning: the saved keys still point at the old address: {error:#}"));
        }
        // The server does not need anybody to be reading.
        let _ = format.print(object! { url: &url }, || [format!("Sayso is listening on {url}")]);

        super::console::added_to(crate::channels::added_to(server))
            .run(async {
                if !is_stopping {
                    signals.next().await;
                }
            })
            .await?;
        DONE
    }
}

/// Tells stores apart, without the user, password and options of their URLs.
fn store_name(database: Option<&str>, home: &Path) -> String {
    let location = database.unwrap_or_default();
    if let Some((_, rest)) = location.split_once("://").filter(|(scheme, _)| scheme.starts_with("postgres")) {
        let place = rest.rsplit('@').next().unwrap_or_default();
        return format!("postgres://{}", place.split('?').next().unwrap_or_default());
    }
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
    let file = match database {
        Some(_) => absolute(Path::new(location.trim_start_matches("sqlite:").trim_start_matches("//"))),
        None => "sayso.db".into(),
    };
    // A home that is moved keeps its own store.
    file.strip_prefix(absolute(home)).unwrap_or(&file).display().to_string()
}

#[derive(Args)]
pub struct MigrateStore {
    /// The store to copy, which no node may be serving [default: sayso.db under SAYSO_HOME]
    #[arg(long, value_name = "URL")]
    from: Option<String>,
    /// An empty database, such as postgres://…
    #[arg(long, value_name = "URL")]
    to: String,
}

impl MigrateStore {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let (home, from) = (Home::find()?, self.from.as_deref());
        let style = ProgressStyle::with_template("Copying {wide_bar} {pos} of {len} rows")?;
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        let progress = move |copied, total| {
            bar.set_length(total);
            bar.set_position(copied);
        };
        let rows = sayso_server::migrate_store(from, &self.to, home.path(), progress).await?;
        let (from, to) = (store_name(from, home.path()), store_name(Some(&self.to), home.path()));
        if let Err(error) = home.update(|saved| saved.copy_store(&from, &to)) {
            remark(format!("warning: the saved keys will not follow the copy to another address: {error:#}"));
        }
        let said = format!(
            "Copied {} into {to}. Serve it with --database and the same master key.",
            count(rows, "row")
        );
        format.print(object! { rows: rows }, || [said])?;
        DONE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stores_name_holds_no_password() {
        let cases = [
            (None, "sayso.db"),
            (Some("/home/sayso.db"), "sayso.db"),
            (Some("postgres://ann:p@ss@db:5432/sayso?sslmode=require"), "postgres://db:5432/sayso"),
            (Some("postgresql://db:5432/sayso?password=secret"), "postgres://db:5432/sayso"),
            (Some("sqlite:///data/sayso.db"), "/data/sayso.db"),
        ];
        for (database, want) in cases {
            assert_eq!(store_name(database, Path::new("/home")), want);
        }
    }
}
