//! `tenants`: decisions in many tenants against one. Each call goes to the next tenant, so none batches its own.

use anyhow::Result;

use crate::bench::Bench;
use crate::calls::{Decisions, Shape};
use crate::load::each;
use crate::node::Node;
use crate::report::Bound::RatioAtLeast;
use crate::report::{Row, Unit, grouped};
use crate::tenant::Tenant;

/// Of each tenant, on both sides. They bring twenty agents.
const RULES: usize = 10;

pub async fn round(bench: &Bench) -> Result<Vec<Row>> {
    let (decisions, count) = (Decisions::new(Shape::Spread, RULES), bench.sizes.tenants);
    let measure = async |count: usize| {
        let node = Node::fresh(bench).await?;
        let tenants = each(count, 64, async |_| Tenant::create(&node, &decisions.policy).await).await?;
        let check = async |wire: &_, n: usize| decisions.check(wire, &tenants[n % count], n / count).await;
        let figures = node.drive(&format!("in {}", grouped(count)), bench.load(), check).await?;
        anyhow::Ok((figures, node.process.peak_mb()?))
    };
    let ((one, one_mb), (many, many_mb)) = (measure(1).await?, measure(count).await?);
    Ok(vec![
        Row::new(
            format!("decisions in {} tenants, against 1", grouped(count)),
            Unit::PerSecond,
            many.ops_per_s,
        )
        .against(one.ops_per_s)
        .target(RatioAtLeast, 0.5, 0.9),
        Row::new("p99", Unit::Ms, many.p99_ms).against(one.p99_ms),
        Row::new("peak memory", Unit::Mb, many_mb).against(one_mb),
    ])
}
