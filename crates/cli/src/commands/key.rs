//! `sayso key`: a tenant's keys.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use futures_util::TryStreamExt;
use sayso_client::Client;
use sayso_client::proto::create_key_request::Holder;
use sayso_client::proto::{self, CreateKeyRequest, ListKeysRequest, RevokeKeyRequest};

use super::upkeep::Recover;
use super::{PAGE_MAX, connect};
use crate::input::wire_duration;
use crate::json::{self, object};
use crate::output::{DONE, Format, table};
use crate::text::{instant, labelled, moment, span};

#[derive(Subcommand)]
pub enum Key {
    /// Make a key and print it, once
    Create(Whose),
    /// List the keys that you manage
    List,
    /// End a key and its streams
    Revoke {
        /// Its id, from `key list`
        id: String,
        /// Let it work this much longer, such as 1h
        #[arg(long, value_name = "DURATION", value_parser = wire_duration)]
        after: Option<proto::Duration>,
    },
    /// Make a key in place of a lost one, with the database and the master key
    Recover(Box<Recover>),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Whose {
    /// For this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// For this person
    #[arg(long, value_name = "NAME")]
    person: Option<String>,
}

impl Key {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        match self {
            Self::Recover(recover) => return recover.run(format).await,
            Self::Create(whose) => create(&connect()?, whose, format).await?,
            Self::List => list(&connect()?, format).await?,
            Self::Revoke { id, after } => {
                connect()?.revoke_key(RevokeKeyRequest { key: id.clone(), after }).await?;
                let seconds = after.map_or(0, |after| after.seconds);
                let said = if seconds > 0 {
                    format!("The key {id} ends in {}.", span(seconds))
                } else {
                    format!("Revoked the key {id}.")
                };
                format.print(object! { id: &id, revoked: true, after_seconds: seconds }, || [said])?;
            }
        }
        DONE
    }
}

async fn create(client: &Client, whose: Whose, format: Format) -> Result<()> {
    let holder = whose.agent.map(Holder::Agent).or(whose.person.map(Holder::Person));
    let created = client.create_key(CreateKeyRequest { holder }).await?;
    let key = created.key.unwrap_or_default();
    let shape = object! { key: &created.secret, id: &key.id, agent: json::set(&key.agent), person: json::set(&key.person) };
    format.print(shape, || [&created.secret])?;
    format.remark(format!("Made the key {} for {}. It is not shown again.", key.id, holder_of(&key)));
    Ok(())
}

async fn list(client: &Client, format: Format) -> Result<()> {
    let keys: Vec<_> =
        client.keys(ListKeysRequest { page_size: PAGE_MAX, ..Default::default() }).try_collect().await?;
    let shapes = json::list(&keys, |key| {
        object! {
            id: &key.id,
            agent: json::set(&key.agent),
            person: json::set(&key.person),
            platform: key.platform,
            create_time: instant(key.create_time),
            expire_time: instant(key.expire_time),
        }
    });
    let row = |key: &proto::Key| {
        [key.id.clone(), holder_of(key), moment(instant(key.create_time)), moment(instant(key.expire_time))]
    };
    format.print_list(shapes, "No keys.", || table(["ID", "HOLDER", "MADE", "ENDS"], keys.iter().map(row)))
}

fn holder_of(key: &proto::Key) -> String {
    if key.platform {
        "platform".into()
    } else {
        labelled("agent", &key.agent) + labelled("person", &key.person).as_str()
    }
}
