//! Shards spread as nodes come and go, and take their tenants' work with them.

use std::cell::Cell;

use futures_util::future::join_all;
use sayso_client::proto::watch_response::Item;
use sayso_client::proto::{CheckRequest, Decision, Verdict};
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_node_that_comes_or_goes_moves_only_its_share() {
    let mut cluster = Cluster::of(2).await;
    let takes = async |cluster: &Cluster| cluster.shards().await.iter().map(|(epoch, _)| epoch).sum::<i64>();
    let before = takes(&cluster).await;
    cluster.add().await;
    cluster.settle().await;
    let joined = takes(&cluster).await;
    cluster.nodes[0].server.stop().await;
    cluster.settle_without(0).await;
    for moves in [joined - before, takes(&cluster).await - joined] {
        assert!((85..=86).contains(&moves), "{moves} shards moved");
    }
}

#[tokio::test]
async fn no_call_fails_while_a_node_stops_and_comes_back() {
    let mut cluster = Cluster::of(3).await;
    let tenants = join_all(["a", "b", "c", "d", "e", "f"].map(|name| cluster.tenant(name))).await;
    let leaver = cluster.holder(&tenants[0]).await;
    let others = tenants.iter().flat_map(|tenant| [1, 2].map(|step| cluster.via(leaver + step, tenant)));
    let (others, calls): (Vec<_>, _) = (others.collect(), Cell::new(0));
    let calling = join_all(others.iter().map(async |tenant| {
        let agent = impatient(tenant, "inbox");
        loop {
            assert_eq!(agent.check(call("crm.get", json!({}))).await.unwrap().verdict(), Verdict::Allow);
            calls.set(calls.get() + 1);
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    }));
    let more_calls = async || {
        let wanted = calls.get() + 100;
        eventually("calls", async || (calls.get() > wanted).then_some(())).await;
    };
    let restarting = async {
        more_calls().await;
        cluster.nodes[leaver].server.stop().await.says(&["released"]);
        cluster.settle_without(leaver).await;
        more_calls().await;
        cluster.nodes[leaver].server.start().await;
        cluster.settle().await;
        more_calls().await;
    };
    tokio::select! {
        _ = calling => unreachable!(),
        () = restarting => {}
    }
}

#[tokio::test]
async fn a_killed_nodes_timers_fire_with_no_request() {
    let mut cluster = Cluster::of(2).await;
    let acme = cluster.tenant("acme").await;
    let (holder, events) = (cluster.holder(&acme).await, acme.events("").await.len() as i64);
    acme.ask("books", &CheckRequest { expires_in: Some(seconds(3)), ..payment(250) }).await;
    cluster.nodes[holder].server.kill();
    cluster.settle_without(holder).await;
    // Any request would itself expire the card, so this reads the database, whose tables may not have the card yet.
    let mut connection = PgConnection::connect(&cluster.database).await.unwrap();
    eventually("the timer to fire", async || {
        let select =
            sqlx::query_scalar("SELECT last_seq > $1 AND wake_at IS NULL FROM tenants WHERE name = 'acme'");
        select.bind(events).fetch_one(&mut connection).await.ok().filter(|has_fired: &bool| *has_fired)
    })
    .await;
    assert_eq!(acme.events("card_expired").await.len(), 1);
}

#[tokio::test]
async fn a_client_with_a_list_of_nodes_outlives_each_of_them() {
    let mut cluster = Cluster::of(3).await;
    let acme = cluster.tenant("acme").await;
    let (agent, mut watch) = (acme.client("books"), acme.client("olivia").watch(0, |_| ()));
    next(&mut watch).await.unwrap();
    let card = agent.check(payment(250)).await.unwrap().card;
    let (waited, ()) = tokio::join!(agent.check_and_wait(payment(250), |_| ()), async {
        cluster.nodes[0].server.kill();
        cluster.nodes[1].server.process().signal(rustix::process::Signal::STOP);
        acme.answer("olivia", &card, Decision::Approve).await.unwrap();
    });
    assert_eq!(verdict(&waited.unwrap()), "allow approved");
    let mut kinds = Vec::new();
    while kinds.last().is_none_or(|kind| kind != "card_claimed") {
        if let Some(Item::Change(change)) = next(&mut watch).await.unwrap().item {
            kinds.push(change.kind);
        }
    }
    assert_eq!(kinds, ["card_opened", "card_approved", "card_claimed"]);
}

#[tokio::test]
async fn two_installations_share_one_redis() {
    let (first, second) = tokio::join!(Cluster::of(1), Cluster::of(2));
    for cluster in [first, second] {
        cluster.tenant("acme").await.ask("books", &payment(250)).await;
    }
}

#[tokio::test]
async fn a_node_that_cannot_join_says_why() {
    let (cluster, sole) = (Cluster::of(1).await, Server::on_postgres().await.started().await);
    let (redis, member) = (service("SAYSO_TEST_REDIS"), &cluster.nodes[0].server);
    let mut alone = member.sibling();
    alone.variables.retain(|(name, _)| name != "SAYSO_REDIS");
    let cases = [
        (Server::new().flags(&["--redis", &redis]), "SQLite serves one node"),
        (sole.sibling(), "give every node --redis"),
        (sole.sibling().flags(&["--redis", &redis]), "a Sayso node without Redis"),
        (alone, "give every node --redis"),
        (member.sibling(), "another node is already at"),
        (member.sibling().flags(&["--advertise", "0.0.0.0:7420"]), "cannot reach this one at 0.0.0.0:7420"),
        (member.sibling().flags(&["--redis", "localhost"]), "--redis: the URL is malformed"),
        (member.sibling().flags(&["--master-key", "another master key"]), "is not the one"),
    ];
    join_all(cases.map(async |(node, message)| run(&mut node.serve()).await.exits(1).says(&[message]))).await;
    cluster.settle().await;
}
