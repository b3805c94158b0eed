//! `sayso acp`: stands between an editor and an ACP agent.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::connect;
use super::context::Context;
use crate::signals::Signals;

#[derive(Args)]
pub struct Acp {
    /// The agent's program and its arguments, after --
    #[arg(required = true, trailing_var_arg = true)]
    agent: Vec<String>,
    #[command(flatten)]
    context: Context,
}

impl Acp {
    pub async fn run(self) -> Result<ExitCode> {
        let mut signals = Signals::catch()?;
        let stop = async move { _ = signals.next().await };
        let code = sayso_adapters::acp::serve(connect()?, &self.agent, self.context.into(), stop).await?;
        Ok(u8::try_from(code).unwrap_or(1).into())
    }
}
