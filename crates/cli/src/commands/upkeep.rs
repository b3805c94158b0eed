//! `sayso backup`, `sayso restored` and `sayso key recover`: commands for whoever has the database.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args};
use sayso_client::proto::RecoverKeyRequest;
use sayso_server::Settings;

use crate::credentials::Home;
use crate::json::{self, object};
use crate::output::{DONE, Format};
use crate::text::count;

#[derive(Args)]
pub struct Backup {
    /// A new file
    file: PathBuf,
    /// The SQLite file that Sayso serves [default: sayso.db under SAYSO_HOME]
    #[arg(long, env = "SAYSO_DATABASE", value_name = "URL", hide_env_values = true)]
    database: Option<String>,
}

impl Backup {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        sayso_server::backup(self.database.as_deref(), Home::find()?.path(), &self.file).await?;
        let file = self.file.display().to_string();
        let said =
            format!("Backed up to {file}. It is of no use without the master key, which is not in it.");
        format.print(object! { file: &file }, || [said])?;
        DONE
    }
}

#[derive(Args)]
pub struct Restored {
    #[command(flatten, next_help_heading = "As for serve")]
    settings: Settings,
}

impl Restored {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let done = sayso_server::restored(self.settings, Home::find()?.path()).await?;
        let (cards, tenants) = (done.cancelled_cards as u64, done.tenants as u64);
        let said = format!(
            "Cancelled {} in {}. The store can serve again. Revoke again any key that was revoked after the backup.",
            count(cards, "open card"),
            count(tenants, "tenant")
        );
        format.print(object! { tenants: tenants, cancelled_cards: cards }, || [said])?;
        DONE
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("whose").required(true))]
pub struct Recover {
    /// Make a new key in this tenant
    #[arg(long, value_name = "NAME", group = "whose", value_parser = NonEmptyStringValueParser::new())]
    tenant: Option<String>,
    /// For this person [default: the tenant's first owner by name]
    #[arg(long, value_name = "NAME", conflicts_with = "operator", value_parser = NonEmptyStringValueParser::new())]
    person: Option<String>,
    /// Replace the operator's key
    #[arg(long, group = "whose")]
    operator: bool,
    #[command(flatten, next_help_heading = "As for serve")]
    settings: Settings,
}

impl Recover {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let request = RecoverKeyRequest {
            tenant: self.tenant.unwrap_or_default(),
            person: self.person.unwrap_or_default(),
        };
        let made = sayso_server::recover_key(self.settings, Home::find()?.path(), request).await?;
        let key = made.key.unwrap_or_default();
        let shape = object! { key: &made.secret, id: json::set(&key.id), person: json::set(&key.person) };
        format.print(shape, || [&made.secret])?;
        format.remark(match self.operator {
            true => "Replaced the operator's key. It is not shown again; `sayso login` saves it.".to_owned(),
            false => format!(
                "Made the key {} for {}. It is not shown again. The lost key works until you revoke it.",
                key.id, key.person
            ),
        });
        DONE
    }
}
