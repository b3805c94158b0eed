//! The flags for a call's context, which `call`, `propose`, `run` and `explain` share.

use clap::Args;
use sayso_client::proto::{self, CheckRequest, Facts};

use crate::input::wire_duration;

#[derive(Args)]
#[command(next_help_heading = "Context")]
pub struct Context {
    /// The person it acts for [default: the agent's keeper]
    #[arg(long, value_name = "PERSON")]
    requester: Option<String>,
    /// Who started the turn
    #[arg(long, value_parser = ["direct", "phone", "routine", "webhook", "other"])]
    origin: Option<String>,
    /// The job or conversation
    #[arg(long)]
    task: Option<String>,
    /// The routine that is running
    #[arg(long)]
    routine: Option<String>,
    /// The text that the routine runs with
    #[arg(long, value_name = "TEXT")]
    instructions: Option<String>,
    /// A label for rules
    #[arg(long)]
    project: Option<String>,
    /// A label for rules
    #[arg(long)]
    channel: Option<String>,
    /// Nobody can wait: deny what would ask
    #[arg(long)]
    unattended: bool,
    /// Cards with the same batch are shown together
    #[arg(long)]
    batch: Option<String>,
    /// The agent's own words for the card
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
    /// The card sends reminders
    #[arg(long)]
    priority: bool,
    /// Shorten the card's life, such as 15m
    #[arg(long, value_name = "DURATION", value_parser = wire_duration)]
    expires_in: Option<proto::Duration>,
    /// Shown on the card; repeat it for more
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    metadata: Vec<(String, String)>,
}

/// The context, with the part that `run` works out for itself.
#[derive(Args)]
pub struct WholeContext {
    #[command(flatten)]
    context: Context,
    /// An address already in the conversation; repeat it for more
    #[arg(long, value_name = "ADDRESS")]
    thread: Vec<String>,
    /// The folder that relative paths start from
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<String>,
    /// The folder that `~` means
    #[arg(long, value_name = "FOLDER")]
    home: Option<String>,
    /// The amount, if the arguments lack it
    #[arg(long)]
    amount: Option<String>,
    /// The currency, if the arguments lack it
    #[arg(long)]
    currency: Option<String>,
    /// A recipient that the arguments lack; repeat it for more
    #[arg(long, value_name = "RECIPIENT")]
    to: Vec<String>,
    /// Let approvers edit the arguments; run those that come back
    #[arg(long)]
    editable: bool,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

impl From<Context> for CheckRequest {
    fn from(context: Context) -> Self {
        Self {
            requester: context.requester.unwrap_or_default(),
            origin: context.origin.unwrap_or_default(),
            task: context.task.unwrap_or_default(),
            routine: context.routine.unwrap_or_default(),
            instructions: context.instructions.unwrap_or_default(),
            project: context.project.unwrap_or_default(),
            channel: context.channel.unwrap_or_default(),
            unattended: context.unattended,
            batch: context.batch.unwrap_or_default(),
            why: context.why.unwrap_or_default(),
            priority: context.priority,
            expires_in: context.expires_in,
            metadata: context.metadata.into_iter().collect(),
            ..Self::default()
        }
    }
}

impl From<WholeContext> for CheckRequest {
    fn from(whole: WholeContext) -> Self {
        let facts = Facts {
            amount: whole.amount.unwrap_or_default(),
            currency: whole.currency.unwrap_or_default(),
            to: whole.to,
        };
        Self {
            thread: whole.thread,
            cwd: whole.cwd.unwrap_or_default(),
            home: whole.home.unwrap_or_default(),
            facts: (facts != Facts::default()).then_some(facts),
            editable: whole.editable,
            ..whole.context.into()
        }
    }
}
