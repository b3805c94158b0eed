//! A tenant's queue is bounded, and an idle tenant leaves memory.

use std::time::Duration;

use futures_util::future::join_all;
use sayso_client::Code;
use sayso_client::proto::*;
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_flood_through_another_node_is_shed_and_spares_other_tenants() {
    let template = Server::new().flags(&["--max-queue", "16"]);
    let cluster = Cluster::on(&new_postgres().await, &service("SAYSO_TEST_REDIS"), template, 2).await;
    let (loud, quiet) = tokio::join!(cluster.tenant("loud"), cluster.tenant("quiet"));
    let loud = cluster.via(cluster.holder(&loud).await + 1, &loud);
    let (flooder, neighbour, read) =
        (impatient(&loud, "inbox"), impatient(&quiet, "inbox"), call("crm.get", json!({})));
    let (flood, calm) = tokio::join!(
        join_all((0..400).map(|_| flooder.check(read.clone()))),
        join_all((0..16).map(|_| neighbour.check(read.clone())))
    );
    assert!(calm.iter().all(Result::is_ok), "{calm:?}");
    let shed: Vec<_> = flood.iter().filter_map(|result| result.as_ref().err()).collect();
    assert!(!shed.is_empty());
    for error in &shed {
        assert_eq!((error.code(), error.retry_delay().is_some()), (Code::ResourceExhausted, true), "{error}");
    }
    assert_eq!(loud.events("call_checked").await.len(), flood.len() - shed.len());

    let patient = loud.client("inbox");
    assert!(join_all((0..100).map(|_| patient.check(read.clone()))).await.iter().all(Result::is_ok));
}

#[tokio::test]
async fn an_idle_tenant_is_unloaded_and_comes_back_as_it_was() {
    let server = Server::on_postgres().await.flags(&["--unload-after", "0.05s", "--log", "sayso=debug"]);
    let (mut server, acme) = server.with_acme().await;
    let mut unloaded = async || {
        let mut count = || server.process().output().stderr.matches("unloaded an idle tenant").count();
        let before = count();
        eventually("the tenant to be unloaded", async || {
            acme.client("olivia").get_caller().await.unwrap();
            tokio::time::sleep(Duration::from_millis(150)).await;
            (count() > before).then_some(())
        })
        .await;
    };
    let attempt = CheckRequest { id: "1".into(), attempt: "a".into(), ..payment(250) };
    let card = acme.ask("books", &attempt).await;
    unloaded().await;
    acme.answer("olivia", &card, Decision::Approve).await.unwrap();
    unloaded().await;
    assert_eq!(verdict(&acme.check("books", &attempt).await), "allow approved");
    unloaded().await;
    let again = CheckRequest { attempt: "b".into(), ..attempt };
    assert_eq!(verdict(&acme.check("books", &again).await), "deny already_claimed");
    assert_eq!(acme.verified().await["verified"], true);
}
