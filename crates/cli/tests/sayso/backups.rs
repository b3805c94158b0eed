//! Backing up a live store, and what a restore must not bring back.

use std::fs;
use std::path::Path;

use futures_util::TryStreamExt;
use sayso_client::Code;
use sayso_client::proto::card_service_client::CardServiceClient;
use sayso_client::proto::{CardState, CheckRequest, Decision, ExportRequest, WatchRequest};
use serde_json::json;

use crate::harness::*;

/// The position of the first item after `after`. The usual client would hide a refusal behind a new snapshot.
async fn watch(acme: &Tenant, after: u64) -> Result<u64, Code> {
    let mut request = tonic::Request::new(WatchRequest { after });
    request.metadata_mut().insert("authorization", format!("Bearer {}", acme.key("olivia")).parse().unwrap());
    let mut cards = CardServiceClient::connect(acme.url.clone()).await.unwrap();
    let mut items = cards.watch(request).await.map_err(|status| status.code())?.into_inner();
    Ok(next(&mut items).await.unwrap().seq)
}

/// The position at which an export after `after` ends.
async fn export(acme: &Tenant, after: u64) -> Result<u64, Code> {
    let pieces = acme.client("olivia").export(ExportRequest { after, follow: false }, |_| ());
    Ok(pieces.try_collect::<Vec<_>>().await.map_err(|error| error.code())?.last().unwrap().seq)
}

/// Puts a backup in the place of a killed server's store.
fn put_back(server: &mut Server, backup: &Path) {
    server.kill();
    for file in fs::read_dir(server.home()).unwrap().map(Result::unwrap) {
        if file.file_name().to_string_lossy().starts_with("sayso.db") {
            fs::remove_file(file.path()).unwrap();
        }
    }
    fs::copy(backup, server.home().join("sayso.db")).unwrap();
}

async fn restore(server: &mut Server) -> Output {
    run(&mut server.serve()).await.exits(1).says(&["sayso restored"]);
    let output = run(&mut server.upkeep(&["restored", "--json"])).await.exits(0);
    server.start().await;
    output
}

async fn approved_payment(acme: &Tenant) -> CheckRequest {
    let pay = CheckRequest { id: "call-1".into(), ..payment(250) };
    acme.answer("olivia", &acme.ask("books", &pay).await, Decision::Approve).await.unwrap();
    pay
}

#[tokio::test]
async fn a_claim_made_after_the_backup_cannot_be_made_again() {
    let (mut server, acme) = acme().await;
    let other = server.tenant("other", ACME).await;
    let (pay, pending) = (approved_payment(&acme).await, other.ask("books", &payment(300)).await);
    let backup = acme.folder().join("backup.db");
    run(server.command(&["backup"]).arg(&backup)).await.exits(0);
    run(server.command(&["backup"]).arg(&backup)).await.exits(1).says(&["already exists"]);
    assert_eq!(verdict(&acme.check("books", &pay).await), "allow approved");
    run(&mut server.upkeep(&["restored"])).await.exits(1);

    put_back(&mut server, &backup);
    assert_eq!(restore(&mut server).await.json(), json!({"tenants": 3, "cancelled_cards": 2}));
    assert_eq!(verdict(&acme.check("books", &pay).await), "deny cancelled");
    assert_eq!(other.card(&pending).await.state(), CardState::Cancelled);
    assert_eq!(acme.events("restored").await.len(), 1);
    acme.verified().await;
    server.restart().await;
}

#[tokio::test]
async fn positions_from_before_a_restore_fail_for_good() {
    let (mut server, acme) = acme().await;
    let mut old = vec![watch(&acme, 0).await.unwrap()];
    let backup = acme.folder().join("backup.db");
    run(server.command(&["backup"]).arg(&backup)).await.exits(0);
    acme.ask("books", &payment(100)).await;
    old.push(export(&acme, 0).await.unwrap());

    for _ in 0..2 {
        put_back(&mut server, &backup);
        restore(&mut server).await;
        let fresh = watch(&acme, 0).await.unwrap();
        assert_eq!(export(&acme, 0).await, Ok(fresh));
        for amount in 200..205 {
            acme.ask("books", &payment(amount)).await;
        }
        server.restart().await;
        assert_eq!((watch(&acme, fresh).await, export(&acme, fresh).await), (Ok(fresh + 1), Ok(fresh + 5)));
        for position in &old {
            let refusals = [watch(&acme, *position).await, export(&acme, *position).await];
            assert_eq!(refusals, [Err(Code::OutOfRange); 2], "{position}");
        }
        old.extend([fresh, fresh + 1]);
    }
}

#[tokio::test]
async fn a_postgres_dump_serves_only_once_it_is_restored() {
    let (mut server, acme) = Server::on_postgres().await.with_acme().await;
    let pay = approved_payment(&acme).await;
    let (dump, copy) = (acme.folder().join("dump.sql"), new_postgres().await);
    run(command("pg_dump").arg("--file").arg(&dump).arg(&server.variables[0].1)).await.exits(0);
    assert_eq!(verdict(&acme.check("books", &pay).await), "allow approved");
    run(&mut server.upkeep(&["restored"])).await.exits(1).says(&["stop"]);

    server.kill();
    run(command("psql").args(["--no-psqlrc", "--file"]).arg(&dump).arg(&copy)).await.exits(0);
    server.variables[0].1 = copy;
    restore(&mut server).await;
    assert_eq!(verdict(&acme.check("books", &pay).await), "deny cancelled");
}
