//! The reasons for a verdict, and what each means to a person.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

/// In the order in which a reply lists them.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Approved,
    Observed,
    AlreadyClaimed,
    Revise,
    Cancelled,
    Expired,
    CannotWait,
    NoApprover,
    Frozen,
    ToolOff,
    DenyRule,
    UntrustedFolder,
    ReadOnly,
    PlanMode,
    Refused,
    OverBudget,
    Spend,
    Bulk,
    Budget,
    Guarded,
    Secret,
    Identity,
    Gated,
    Unreadable,
    AskRule,
    AlwaysAsk,
    Strict,
    FirstUse,
    Redefined,
    NearRefusal,
    Handoff,
    AllowRule,
    Grant,
    Routine,
    ToolAuto,
    ToolAsk,
    Undeclared,
    StopLine,
    Level,
    PolicyChange,
}

impl Reason {
    /// A clause that completes "It asks because …" or "It is denied because …".
    pub fn meaning(self) -> &'static str {
        match self {
            Reason::Approved => "a person approved it",
            Reason::Observed => "the agent is only being observed",
            Reason::AlreadyClaimed => "this call was already allowed once",
            Reason::Revise => "a person sent it back to be revised",
            Reason::Cancelled => "its card was cancelled",
            Reason::Expired => "its card expired",
            Reason::CannotWait => "it needs an approval, and nobody can wait for one",
            Reason::NoApprover => "too few people could ever approve it",
            Reason::Frozen => "the agent is frozen, or the person it acts for is disabled",
            Reason::ToolOff => "this tool is turned off",
            Reason::DenyRule => "a rule denies it",
            Reason::UntrustedFolder => "the agent is working in a folder that is not trusted",
            Reason::ReadOnly => "the person it acts for may only read",
            Reason::PlanMode => "the agent is in plan mode",
            Reason::Refused => "a person said no to it",
            Reason::OverBudget => "it would go over a budget that cannot be exceeded",
            Reason::Spend => "it takes the task's spending over the threshold",
            Reason::Bulk => "it takes the task over the threshold for bulk actions",
            Reason::Budget => "it would go over a budget",
            Reason::Guarded => "a recipient is on the guarded list",
            Reason::Secret => "it touches a secret, or the controls of the gate itself",
            Reason::Identity => "it changes who has access",
            Reason::Gated => "this action always needs an approval",
            Reason::Unreadable => "what it would do cannot be read from its arguments",
            Reason::AskRule => "a rule asks for it",
            Reason::AlwaysAsk => "this tool is set to always ask",
            Reason::Strict => "the agent's level is strict",
            Reason::FirstUse => "it is the agent's first use of this connector",
            Reason::Redefined => "the tool's definition has changed since it was accepted",
            Reason::NearRefusal => "it is close to something that a person just said no to",
            Reason::Handoff => "the agent must ask before it hands work on",
            Reason::AllowRule => "a rule allows it",
            Reason::Grant => "an earlier approval covers it",
            Reason::Routine => "its routine allows this action",
            Reason::ToolAuto => "this tool is set to run without asking",
            Reason::ToolAsk => "this tool is set to ask",
            Reason::Undeclared => "no connector declares this action",
            Reason::StopLine => {
                "it crosses the stop line: someone new, money, publishing, or a change outside"
            }
            Reason::Level => "the agent's level does not cover it",
            Reason::PolicyChange => "it changes the policy",
        }
    }
}

/// The items in order, each once.
pub fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort_unstable();
    items.dedup();
    items
}
