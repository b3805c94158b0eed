//! `sayso migrate-store`: from one node on SQLite to many on PostgreSQL.

use sayso_client::Code;
use sayso_client::proto::*;

use super::*;

#[tokio::test]
async fn an_installation_moves_with_its_keys_cards_and_proofs() {
    let (mut server, acme) = acme().await;
    let paid = CheckRequest { id: "paid".into(), attempt: "a".into(), ..payment(250) };
    let (claimed, open) = (acme.ask("books", &paid).await, acme.ask("books", &payment(260)).await);
    acme.answer("olivia", &claimed, Decision::Approve).await.unwrap();
    assert_eq!(verdict(&acme.check("books", &paid).await), "allow approved");
    let revocation = RevokeKeyRequest { key: acme.key_id("mel").await, ..Default::default() };
    acme.client("olivia").revoke_key(revocation).await.unwrap();
    let before = acme.client("olivia").get_checkpoint(GetCheckpointRequest {}).await.unwrap();
    let export = acme.run("olivia", &["audit", "export"]).await.exits(0).stdout;

    let database = new_postgres().await;
    let mut migrate = server.command(&["migrate-store", "--to", &database]);
    run(&mut migrate).await.exits(1).says(&["another"]);
    // Killed, so that the newest commits are still in the journal.
    server.kill();
    run(&mut migrate).await.exits(0).says(&["Copied"]);
    run(&mut migrate).await.exits(1).says(&["empty"]);

    let cluster = Cluster::on(&database, &service("SAYSO_TEST_REDIS"), server, 2).await;
    let acme = acme.at(&cluster.urls(0));
    assert_eq!(acme.run("olivia", &["audit", "export"]).await.exits(0).stdout, export);
    assert_eq!(refusal(acme.client("mel").get_caller().await).0, Code::Unauthenticated);
    let replayed = CheckRequest { attempt: "b".into(), ..paid };
    assert_eq!(verdict(&acme.check("books", &replayed).await), "deny already_claimed");
    acme.answer("olivia", &open, Decision::Approve).await.unwrap();
    assert_eq!(verdict(&acme.check("books", &payment(260)).await), "allow approved");
    let tenants = cluster.nodes[1].server.operator().list_tenants(Default::default()).await.unwrap().tenants;
    assert_eq!(tenants.iter().map(|tenant| &tenant.name).collect::<Vec<_>>(), ["acme", "default"]);

    let subject = Some(prove_request::Subject::Card(claimed));
    acme.write("receipt", acme.client("olivia").prove(ProveRequest { subject }).await.unwrap().receipt_json);
    acme.json("olivia", &["audit", "verify", "receipt", "--key", &before.verifier_key]).await;
    acme.write("earlier", before.checkpoint);
    acme.verified().await;
    let continued = ["audit", "verify", "export", "--key", &before.verifier_key, "--checkpoint", "earlier"];
    assert_eq!(acme.json("olivia", &continued).await["continues"], before.size);
}
