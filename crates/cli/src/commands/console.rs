//! `sayso console`, and the console's place in a server.

use std::process::ExitCode;

use anyhow::Result;
use sayso_client::Client;
use sayso_client::proto::NO_KEY;
use sayso_server::Server;

use super::connect;
use crate::json::object;
use crate::output::{DONE, Format};

pub async fn run(format: Format) -> Result<ExitCode> {
    let link = sayso_console::link(&connect()?).await?;
    format.print(object! { url: &link }, || [&link])?;
    format.remark("Open it in your browser. It works once, within ten minutes.");
    DONE
}

pub fn added_to(server: Server) -> Server {
    server.with_pages(|door| Client::in_process(move || door.connect(), NO_KEY).map(sayso_console::router))
}
