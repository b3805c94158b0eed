//! `sayso tenant`: what the operator's key does.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use futures_util::TryStreamExt;
use sayso_client::Client;
use sayso_client::proto::{self, CreateTenantRequest, DeleteTenantRequest, ListTenantsRequest};

use super::PAGE_MAX;
use super::apply::in_file;
use crate::credentials::{self, Holder};
use crate::input;
use crate::json::{self, object};
use crate::output::{DONE, Format, table};
use crate::text::{instant, moment};

#[derive(Subcommand)]
pub enum Tenant {
    /// Create a tenant and print its owner's key, once
    Create(Create),
    /// List the tenants
    List,
    /// Delete a tenant with its log, for good
    Delete {
        name: String,
        /// Do not ask on a terminal
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Create {
    name: String,
    /// Its first policy, or - for standard input [default: one person, `owner`]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Also make a platform key, printed on a second line
    #[arg(long)]
    platform: bool,
}

impl Tenant {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let client = credentials::client(Holder::Operator)?;
        match self {
            Self::Create(create) => create.run(&client, format).await?,
            Self::List => list(&client, format).await?,
            Self::Delete { name, yes } => {
                input::last_chance(
                    yes,
                    &format!("Delete the tenant {name} with its policy, keys and log, for good?"),
                )?;
                client.delete_tenant(DeleteTenantRequest { name: name.clone() }).await?;
                format.print(object! { name: &name, deleted: true }, || {
                    [format!("Deleted the tenant {name}.")]
                })?;
            }
        }
        DONE
    }
}

impl Create {
    async fn run(self, client: &Client, format: Format) -> Result<()> {
        let Self { name, policy: file, platform } = self;
        let policy = file.as_deref().map(input::read).transpose()?;
        // On the wire an empty policy is none.
        ensure!(
            policy.as_deref() != Some(""),
            "the policy file is empty; it needs at least `people` with an owner"
        );
        let policy = policy.unwrap_or_default();
        let request = CreateTenantRequest { name: name.clone(), policy: policy.clone(), platform };
        let made = client.create_tenant(request).await.map_err(|error| match &file {
            Some(file) => in_file(error.into(), file, &policy),
            None => error.into(),
        })?;
        let shape = object! {
            name: &name,
            created: made.created,
            owner: json::set(&made.owner),
            key: json::set(&made.owner_key),
            platform_key: json::set(&made.platform_key),
        };
        format.print(shape, || {
            [&made.owner_key, &made.platform_key].into_iter().filter(|key| !key.is_empty())
        })?;
        format.remark(match made.created {
            true => format!(
                "Created the tenant {name}. The key of its owner, {}, is not shown again.",
                made.owner
            ),
            false => format!("The tenant {name} is there already. Its keys were shown when it was created."),
        });
        Ok(())
    }
}

async fn list(client: &Client, format: Format) -> Result<()> {
    let request = ListTenantsRequest { page_size: PAGE_MAX, ..Default::default() };
    let tenants: Vec<_> = client.tenants(request).try_collect().await?;
    let shapes = json::list(
        &tenants,
        |tenant| object! { name: &tenant.name, create_time: instant(tenant.create_time) },
    );
    let row = |tenant: &proto::Tenant| [tenant.name.clone(), moment(instant(tenant.create_time))];
    format.print_list(shapes, "No tenants.", || table(["TENANT", "CREATED"], tenants.iter().map(row)))
}
