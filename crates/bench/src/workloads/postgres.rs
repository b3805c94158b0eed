//! `postgres`: one node on PostgreSQL, which shares the machine, against one on SQLite.

use anyhow::Result;

use super::{approve, decide};
use crate::bench::Bench;
use crate::calls::{Decisions, RULES, Shape};
use crate::node::{Node, Store};
use crate::report::Bound::RatioAtLeast;
use crate::report::{Row, Unit};
use crate::services::Database;

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let decisions = Decisions::new(Shape::Spread, RULES);
    let on_postgres = async || {
        let database = Database::create().await?;
        Node::start(Store::new(bench, vec![("SAYSO_DATABASE", database.url)])?).await
    };
    let decided =
        decide::measure("decisions on PostgreSQL", bench, &on_postgres().await?, &decisions).await?;
    let decided_sqlite =
        decide::measure("decisions on SQLite", bench, &Node::fresh(bench).await?, &decisions).await?;
    let approved = approve::measure("approvals on PostgreSQL", bench, &on_postgres().await?).await?;
    let approved_sqlite = approve::measure("approvals on SQLite", bench, &Node::fresh(bench).await?).await?;
    let row = |what, postgres, sqlite| {
        Row::new(format!("{what}, against SQLite"), Unit::PerSecond, postgres).against(sqlite).target(
            RatioAtLeast,
            0.6,
            0.9,
        )
    };
    Ok(vec![
        row("decisions", decided.ops_per_s, decided_sqlite.ops_per_s),
        row("ask, approve and claim", approved.ops_per_s, approved_sqlite.ops_per_s),
    ])
}
