//! `sayso grant`: the approvals that reach further than once.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use futures_util::TryStreamExt;
use sayso_client::proto::{self, ListGrantsRequest, RevokeGrantRequest};
use serde::Serialize;

use super::{PAGE_MAX, connect};
use crate::json::{self, object};
use crate::output::{DONE, Format, Line, table};
use crate::text::{instant, moment};

#[derive(Subcommand)]
pub enum Grant {
    /// List the grants in force
    List {
        /// Only those that have covered no call for 90 days
        #[arg(long)]
        unused: bool,
    },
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
            Self::List { unused } => {
                let request = ListGrantsRequest { page_size: PAGE_MAX, unused, ..Default::default() };
                let grants: Vec<_> = client.grants(request).try_collect().await?;
                format.print_list(json::list(&grants, shape), "No grants.", || lines(&grants))?;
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

pub fn shape(grant: &proto::Grant) -> impl Serialize {
    object! {
        id: &grant.id,
        agent: &grant.agent,
        requester: &grant.requester,
        giver: &grant.giver,
        scope: grant.scope().word(),
        description: &grant.description,
        create_time: instant(grant.create_time),
        expire_time: instant(grant.expire_time),
        use_time: instant(grant.use_time),
    }
}

pub fn lines(grants: &[proto::Grant]) -> Vec<Line> {
    let row = |grant: &proto::Grant| {
        let proto::Grant { id, agent, requester, giver, description, .. } = grant.clone();
        let [ends, used] = [grant.expire_time, grant.use_time].map(|time| moment(instant(time)));
        [id, agent, requester, giver, grant.scope().word().into(), ends, used, description]
    };
    table(
        ["GRANT", "AGENT", "FOR", "GIVEN BY", "SCOPE", "ENDS", "LAST USED", "COVERS"],
        grants.iter().map(row),
    )
}
