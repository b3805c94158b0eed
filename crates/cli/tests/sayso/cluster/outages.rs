//! What nodes do while Redis or PostgreSQL is away.

use std::time::Duration;

use sayso_client::Code;

use super::services::own_services;
use super::*;

/// Long enough for a takeover that should not happen.
const TAKEOVER: Duration = Duration::from_secs(3);

#[tokio::test]
async fn an_emptied_or_restarted_redis_moves_no_shard() {
    let (postgres, mut redis) = own_services().await;
    let cluster = Cluster::on(&postgres.url(), &redis.url(), Server::new(), 3).await;
    let before = cluster.shards().await;
    assert_eq!(redis.ask(&["FLUSHALL"]).await, "OK\n");
    redis.locked().await;
    redis.kill();
    tokio::time::sleep(TAKEOVER).await;
    redis.start().await;
    redis.locked().await;
    tokio::time::sleep(TAKEOVER).await;
    assert_eq!(cluster.shards().await, before);
}

#[tokio::test]
async fn without_redis_holders_keep_their_own_shards_and_take_no_others() {
    let (mut postgres, mut redis) = own_services().await;
    let mut cluster = Cluster::on(&postgres.url(), &redis.url(), Server::new(), 3).await;
    let acme = cluster.tenant("acme").await;
    let (holder, before) = (cluster.holder(&acme).await, cluster.shards().await);
    let (dead, acme) = ((holder + 1) % 3, cluster.via(holder + 2, &acme));
    redis.kill();
    cluster.nodes[dead].server.kill();
    let card = acme.ask("books", &payment(250)).await;

    postgres.crash();
    for node in &cluster.nodes {
        eventually("the node to stop serving", async || (!node.is_serving().await).then_some(())).await;
    }
    tokio::time::sleep(TAKEOVER / 10).await;
    postgres.start().await;
    assert_eq!(acme.ask("books", &payment(250)).await, card);
    tokio::time::sleep(TAKEOVER).await;
    for (before, after) in before.iter().zip(cluster.shards().await) {
        let is_dead = before.1.as_deref() == Some(cluster.nodes[dead].address());
        assert_eq!((&after.1, after.0 == before.0), (&before.1, is_dead));
    }
    redis.start().await;
    cluster.settle_without(dead).await;
}

#[tokio::test]
async fn a_node_cut_off_from_postgres_gives_up_its_shards_and_its_callers() {
    let cluster = Cluster::of(2).await;
    let acme = cluster.tenant("acme").await;
    let holder = cluster.holder(&acme).await;
    cluster.nodes[holder].to_postgres.cut();
    let stranded = impatient(&cluster.via(holder, &acme), "books").check(payment(250)).await.unwrap_err();
    assert_eq!(stranded.code(), Code::Unavailable);
    assert!(!stranded.to_string().contains("no answer in"), "it waited out the statement: {stranded}");
    cluster.settle_without(holder).await;
    assert!(!cluster.nodes[holder].is_serving().await);
    let card = acme.ask("books", &payment(250)).await;

    cluster.nodes[holder].to_postgres.mend();
    cluster.settle().await;
    assert_eq!(cluster.via(holder, &acme).ask("books", &payment(250)).await, card);
    assert_eq!(acme.events("card_opened").await.len(), 1);
}
