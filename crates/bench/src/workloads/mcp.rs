//! `mcp`: an allowed tool call through `sayso mcp`, against the same call straight to the server.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use sayso_client::proto::CreateKeyRequest;
use sayso_client::proto::create_key_request::Holder;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::bench::Bench;
use crate::load::median_ms;
use crate::node::Node;
use crate::report::{Row, Unit};
use crate::tenant::{Policy, Tenant};

const CALLS: usize = 2001;
/// A server that costs next to nothing: it answers each request with one result, which is also its list of tools.
const SERVER: [&str; 4] = [
    "sed",
    "--unbuffered",
    "--regexp-extended",
    r#"s/.*"id":("[^"]*"|[0-9]+).*/{"jsonrpc":"2.0","id":\1,"result":{"content":[],"tools":[{"name":"get"}]}}/"#,
];
const CALL: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get","arguments":{}}}"#;

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let node = Node::fresh(bench).await?;
    let connectors = json!({"crm": {"actions": {"get": {"effect": "read"}}}});
    let tenant = Tenant::create(&node, &Policy::new(vec!["agent".into()], connectors, json!({}))).await?;
    let request = CreateKeyRequest { holder: Some(Holder::Agent("agent".into())) };
    let key = node.operator.with_key(&tenant.owner_key)?.create_key(request).await?.secret;

    let (mut direct, mut proxy) = (Command::new(SERVER[0]), node.store.command());
    direct.args(&SERVER[1..]);
    proxy.env("SAYSO_URL", node.operator.url()).env("SAYSO_TOKEN", key);
    proxy.args(["mcp", "--connector", "crm", "--"]).args(SERVER);
    let (direct, proxied) = (call_ms(direct).await?, call_ms(proxy).await?);
    Ok(vec![
        Row::new("an allowed call through the proxy, against a direct one", Unit::Ms, proxied)
            .against(direct),
    ])
}

async fn call_ms(mut command: Command) -> Result<f64> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).context("the server has no pipes")?;
    let pipes = Mutex::new((input, BufReader::new(output).lines()));
    let call = async || {
        let (input, output) = &mut *pipes.lock().await;
        input.write_all(format!("{CALL}\n").as_bytes()).await?;
        let reply = output.next_line().await?.context("the server has ended")?;
        ensure!(reply.contains(r#""content":[]"#), "the call did not run: {reply}");
        Ok(())
    };
    median_ms(CALLS, call).await
}
