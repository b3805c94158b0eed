//! `rules`: decisions under a large policy against a small one of the same shape. Calls cycle through every rule.

use anyhow::Result;

use super::decide;
use crate::bench::Bench;
use crate::calls::{Decisions, RULES, Shape};
use crate::node::Node;
use crate::report::Bound::RatioAtLeast;
use crate::report::{Row, Unit, grouped};

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (shape, how) in [(Shape::Spread, "over as many actions"), (Shape::OneAction, "on one action")] {
        let what = |count| format!("{} rules {how}", grouped(count));
        let rate = async |count| {
            let (node, decisions) = (Node::fresh(bench).await?, Decisions::new(shape, count));
            decide::measure(&what(count), bench, &node, &decisions).await.map(|figures| figures.ops_per_s)
        };
        let (few, many) = (rate(RULES).await?, rate(bench.sizes.rules).await?);
        let what = format!("{}, against {RULES}", what(bench.sizes.rules));
        rows.push(Row::new(what, Unit::PerSecond, many).against(few).target(RatioAtLeast, 0.5, 0.9));
    }
    Ok(rows)
}
