//! `large`: the time of one large call against one of a tenth of its size. Each opens a card.

use anyhow::{Context, Result, ensure};
use sayso_client::proto::{CheckRequest, Verdict};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::calls::{expect, lone};
use crate::load::median_ms;
use crate::node::Node;
use crate::report::Bound::RatioAtMost;
use crate::report::{Row, Unit, grouped};
use crate::tenant::{FOLDER, Policy, Tenant};

const SAMPLES: usize = 11;
/// Ten times the size may take ten times as long, with room for noise and caches. A square would take 100.
const RATIO_MAX: f64 = 15.0;
/// Long enough that the longest line stays within the limit of parts.
const COMMAND_BYTES: usize = 125;

/// The arguments of a call of this size.
type Args = fn(usize) -> Value;

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let (count, bytes) = (bench.sizes.recipients, bench.sizes.line_bytes);
    let cases: [(&str, &str, usize, Args, &str); 4] = [
        ("recipients", "mail.send", count, recipients, "bulk"),
        ("bytes of many commands", "shell.run", bytes, many_commands, "level"),
        ("bytes of one command", "shell.run", bytes, one_command, "level"),
        ("bytes of a here-document", "shell.run", bytes, here_document, "level"),
    ];
    let node = Node::fresh(bench).await?;
    let (tenant, wire) = (Tenant::create(&node, &Policy::asking(1)).await?, node.connect().await?);
    let mut rows = Vec::new();
    for (what, action, size, args, reason) in cases {
        let time = async |size| {
            let args_json = args(size).to_string();
            let check = async || {
                let call = CheckRequest { cwd: FOLDER.into(), ..lone(action, args_json.clone()) };
                let response = wire.call(&tenant.agents[0], &call).await?;
                ensure!(!response.reasons.iter().any(|reason| reason == "unreadable"), "it was not read");
                expect(&call, &response, Verdict::Ask, reason)
            };
            median_ms(SAMPLES, check).await.with_context(|| format!("{size} {what}"))
        };
        let (small, large) = (time(size / 10).await?, time(size).await?);
        let what = format!("{} {what}, against {}", grouped(size), grouped(size / 10));
        rows.push(Row::new(what, Unit::Ms, large).against(small).target(RatioAtMost, RATIO_MAX, None));
    }
    Ok(rows)
}

fn recipients(count: usize) -> Value {
    json!({"to": (0..count).map(|n| format!("pat{n:05}@partner{}.example", n % 10)).collect::<Vec<_>>()})
}

fn many_commands(bytes: usize) -> Value {
    shell("", bytes, |n| format!("{:x<1$}; ", format!("grep -n needle src/{n:06}/"), COMMAND_BYTES - 2), "")
}

fn one_command(bytes: usize) -> Value {
    shell("wc -l", bytes, |n| format!(" src/module{n:06}/mod.rs"), "")
}

fn here_document(bytes: usize) -> Value {
    shell(
        "cat > notes.txt <<EOF\n",
        bytes,
        |n| format!("Line {n:06} of the notes, 'quoted' and not.\n"),
        "EOF\n",
    )
}

/// A line of about this many bytes. Its pieces have one length.
fn shell(start: &str, bytes: usize, piece: fn(usize) -> String, end: &str) -> Value {
    let pieces: String = (0..bytes / piece(0).len()).map(piece).collect();
    json!({"command": format!("{start}{pieces}{end}")})
}
