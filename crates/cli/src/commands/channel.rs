//! `sayso connect KIND`, `sayso channel` and `sayso disconnect`. Each kind's flags come from the settings that it declares.

use std::collections::{BTreeMap, HashMap};
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, Subcommand};
use sayso_client::Client;
use sayso_client::proto::{
    self, ChannelKind, ConnectChannelRequest, DisconnectChannelRequest, ListChannelsRequest,
    PairChannelRequest, TestChannelRequest,
};

use super::connect;
use crate::json::{self, object};
use crate::output::{DONE, Format, table};
use crate::text::instant;

/// The kind whose people are paired through a link.
const PAIRED: &str = "telegram";

/// A subcommand for each kind of channel.
pub struct Connect {
    request: ConnectChannelRequest,
    /// Whom to pair.
    person: String,
}

/// clap takes only names that last as long as the process.
fn kept(name: String) -> &'static str {
    name.leak()
}

fn subcommand(kind: ChannelKind) -> Command {
    let flags = kind.settings.iter().map(|setting| {
        let default = json::set(&setting.default_value).map(|value| format!(" [default: {value}]"));
        Arg::new(kept(setting.name.clone()))
            .long(kept(setting.name.replace('_', "-")))
            .value_name(kept(setting.name.rsplit('_').next().unwrap_or_default().to_uppercase()))
            .help(setting.help.clone() + default.as_deref().unwrap_or_default())
            .env(kept(format!("SAYSO_{}_{}", kind.name, setting.name).to_uppercase()))
            .hide_env_values(true)
            .allow_hyphen_values(setting.secret)
            .required(setting.required && kind.name != PAIRED)
    });
    let name = Arg::new("name").long("name").value_name("NAME");
    let name = name.help("The channel's name. Under one that is taken, its settings are replaced");
    let person = Arg::new("person").long("person").value_name("NAME");
    let person = person.help("Whom to pair [default: you]. With no settings, only the link is made");
    let command = Command::new(kept(kind.name.clone())).about(kind.about.clone());
    command.args(flags).arg(name).args((kind.name == PAIRED).then_some(person))
}

impl Subcommand for Connect {
    fn augment_subcommands(command: Command) -> Command {
        command.subcommands(sayso_channels::kinds().into_iter().map(subcommand))
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        sayso_channels::kinds().iter().any(|kind| kind.name == name)
    }
}

impl FromArgMatches for Connect {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (name, flags) =
            matches.subcommand().ok_or_else(|| clap::Error::new(ErrorKind::MissingSubcommand))?;
        let value = |name: &str| flags.try_get_one::<String>(name).ok().flatten().cloned();
        let declared = sayso_channels::kinds()
            .into_iter()
            .filter(|kind| kind.name == name)
            .flat_map(|kind| kind.settings);
        let settings: HashMap<_, _> =
            declared.filter_map(|setting| value(&setting.name).map(|value| (setting.name, value))).collect();
        let request =
            ConnectChannelRequest { kind: name.into(), name: value("name").unwrap_or_default(), settings };
        Ok(Connect { request, person: value("person").unwrap_or_default() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl Connect {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let (client, Connect { request, person }) = (connect()?, self);
        let connected = match only_to_pair(&client, &request).await? {
            Some(channel) => proto::ConnectChannelResponse { channel: Some(channel), ..Default::default() },
            None => client.connect_channel(request).await?,
        };
        let channel = connected.channel.unwrap_or_default();
        let pairing = match channel.pairs {
            true => client.pair_channel(PairChannelRequest { name: channel.name.clone(), person }).await?,
            false => Default::default(),
        };
        let shape = object! {
            name: &channel.name,
            kind: &channel.kind,
            secret: json::set(&connected.secret),
            advice: json::set(&connected.advice),
            request_url: json::set(&connected.request_url),
            pairing_link: json::set(&pairing.link),
        };
        format.print(shape, || {
            [&connected.secret, &pairing.link].into_iter().filter(|line| !line.is_empty())
        })?;
        let name = &channel.name;
        let remarks = [
            (&connected.request_url, format!("Connected `{name}`. Try it with `sayso channel test {name}`.")),
            (&connected.secret, "That is its signing secret. It is not shown again.".into()),
            (&connected.advice, connected.advice.clone()),
            (
                &pairing.link,
                format!(
                    "Whoever opens that link answers as {}. It works once, within 15 minutes.",
                    pairing.person
                ),
            ),
        ];
        remarks
            .into_iter()
            .filter(|(subject, _)| !subject.is_empty())
            .for_each(|(_, remark)| format.remark(remark));
        DONE
    }
}

/// The channel that is already there, if no settings are given.
async fn only_to_pair(client: &Client, request: &ConnectChannelRequest) -> Result<Option<proto::Channel>> {
    if !request.settings.is_empty() {
        return Ok(None);
    }
    let name = json::set(&request.name).unwrap_or(&request.kind);
    let channels = client.list_channels(ListChannelsRequest {}).await?.channels;
    Ok(channels.into_iter().find(|channel| channel.name == name && channel.pairs))
}

#[derive(Subcommand)]
pub enum Channel {
    /// List the channels, whom they reach, and what is wrong with them
    List,
    /// Send a test message
    Test {
        /// The channel, from `channel list`
        name: String,
        /// To this person [default: you]
        #[arg(long, value_name = "NAME")]
        person: Option<String>,
    },
}

impl Channel {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        match self {
            Self::List => list(&connect()?, format).await?,
            Self::Test { name, person } => {
                connect()?
                    .test_channel(TestChannelRequest {
                        name: name.clone(),
                        person: person.unwrap_or_default(),
                    })
                    .await?;
                format.print(object! { name: &name, sent: true }, || {
                    [format!("Sent a test message through `{name}`.")]
                })?;
            }
        }
        DONE
    }
}

async fn list(client: &Client, format: Format) -> Result<()> {
    let channels = client.list_channels(ListChannelsRequest {}).await?.channels;
    let shapes = json::list(&channels, |channel| {
        object! {
            name: &channel.name,
            kind: &channel.kind,
            settings: channel.settings.iter().collect::<BTreeMap<_, _>>(),
            people: &channel.people,
            problem: json::set(&channel.problem),
            connect_time: instant(channel.connect_time),
        }
    });
    let row = |channel: &proto::Channel| {
        let place = channel.settings.get("url").or(channel.settings.get("channel"));
        let reaches = place.cloned().unwrap_or_else(|| channel.people.join(", "));
        [channel.name.clone(), channel.kind.clone(), reaches, channel.problem.clone()]
    };
    let none = "No channels. Add one with `sayso connect`.";
    format
        .print_list(shapes, none, || table(["NAME", "KIND", "REACHES", "PROBLEM"], channels.iter().map(row)))
}

#[derive(Args)]
pub struct Disconnect {
    /// The channel, from `channel list`
    name: String,
    /// Only end this person's pairing
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    person: Option<String>,
}

impl Disconnect {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let Disconnect { name, person } = self;
        let said = match &person {
            Some(person) => format!("{person} is no longer paired on `{name}`."),
            None => format!("Disconnected `{name}`."),
        };
        connect()?
            .disconnect_channel(DisconnectChannelRequest {
                name: name.clone(),
                person: person.clone().unwrap_or_default(),
            })
            .await?;
        format.print(object! { name: &name, person: &person, disconnected: true }, || [said])?;
        DONE
    }
}
