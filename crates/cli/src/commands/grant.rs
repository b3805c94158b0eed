//! `sayso grant`: the approvals that reach further than once.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use futures_util::TryStreamExt;
use sayso_client::proto::{self, ListGrantsRequest, RevokeGrantRequest};

use super::{PAGE_MAX, connect};
use crate::json::{self, object};
use crate::output::{DONE, Format, table};
use crate::text::{instant, moment};

#[derive(Subcommand)]
pub enum Grant {
    /// List the grants in force
    List,
    /// End a grant
    Revoke {
        /// Its id, which is that of the card that gave it
        grant: String,
    },
}

impl Grant {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let client = connect()?;
        match self {
            Self::List => {
                let request = ListGrantsRequest { page_size: PAGE_MAX, ..Default::default() };
                print(format, &client.grants(request).try_collect::<Vec<_>>().await?)?;
            }
            Self::Revoke { grant } => {
                client.revoke_grant(RevokeGrantRequest { grant: grant.clone() }).await?;
                format.print(object! { id: &grant, revoked: true }, || {
                    [format!("Revoked the grant {grant}.")]
                })?;
            }
        }
        DONE
    }
}

fn print(format: Format, grants: &[proto::Grant]) -> Result<()> {
    let shapes = json::list(grants, |grant| {
        object! {
            id: &grant.id,
            agent: &grant.agent,
            requester: &grant.requester,
            giver: &grant.giver,
            scope: grant.scope().word(),
            description: &grant.description,
            create_time: instant(grant.create_time),
            expire_time: instant(grant.expire_time),
        }
    });
    let row = |grant: &proto::Grant| {
        let proto::Grant { id, agent, requester, giver, description, expire_time, .. } = grant.clone();
        [id, agent, requester, giver, grant.scope().word().into(), moment(instant(expire_time)), description]
    };
    let heading = ["GRANT", "AGENT", "FOR", "GIVEN BY", "SCOPE", "ENDS", "COVERS"];
    format.print_list(shapes, "No grants.", || table(heading, grants.iter().map(row)))
}
