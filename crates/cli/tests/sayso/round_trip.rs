//! The main job: an agent asks, a person answers, and the call runs once.

use futures_util::future::join_all;
use sayso_client::Code;
use sayso_client::proto::{CardState, CheckRequest, Decision};

use crate::harness::*;

async fn a_payment_is_approved_across_a_crash_and_runs_once(server: Server) {
    let (mut server, acme) = server.with_acme().await;
    let other = server.tenant("other", ACME).await;
    let mut watcher = Process::spawn(&mut acme.command("olivia", &["inbox", "--watch", "--json"]));
    let pay = CheckRequest { id: "call-1".into(), ..payment(250) };
    let card = acme.ask("books", &pay).await;
    let seen = watcher.line(|item| item["card"] == card).await;
    assert_eq!((&seen["action"], &seen["state"]), (&"pay.transfer".into(), &"pending".into()));

    let refused = [
        (&acme, "vic", Code::PermissionDenied),
        (&acme, "adam", Code::PermissionDenied),
        (&acme, "books", Code::PermissionDenied),
        (&other, "olivia", Code::NotFound),
    ];
    for (tenant, who, code) in refused {
        assert_eq!(refusal(tenant.answer(who, &card, Decision::Approve).await).0, code, "{who}");
        tenant.run(who, &["approve", &card]).await.exits(1);
    }

    let before = acme.card(&card).await;
    server.restart().await;
    assert_eq!((acme.card(&card).await, before.state()), (before.clone(), CardState::Pending));
    acme.run("olivia", &["approve", &card]).await.exits(0);

    let mut verdicts: Vec<_> =
        join_all((0..16).map(|_| acme.check("books", &pay))).await.iter().map(verdict).collect();
    verdicts.sort();
    assert_eq!(verdicts, [vec!["allow approved"], vec!["deny already_claimed"; 15]].concat());
    watcher.line(|item| item["state"] == "claimed").await;
    let states: Vec<_> = watcher.output().lines().iter().map(|item| item["state"].clone()).collect();
    assert_eq!(states, ["pending", "approved", "claimed"]);
    server.stop().await;
}

#[tokio::test]
async fn on_sqlite() {
    a_payment_is_approved_across_a_crash_and_runs_once(Server::new()).await;
}

#[tokio::test]
async fn on_postgres() {
    a_payment_is_approved_across_a_crash_and_runs_once(Server::on_postgres().await).await;
}
