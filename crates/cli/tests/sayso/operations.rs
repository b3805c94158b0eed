//! Running a server: its settings, its probes, and keys that are rotated, lost or bad.

use std::collections::BTreeSet;
use std::process::Command;

use futures_util::future::join_all;
use rustix::process::Signal;
use sayso_client::proto::RecoverKeyRequest;
use sayso_client::proto::admin_service_client::AdminServiceClient;
use sayso_client::{Client, Code};
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

use crate::harness::*;

impl Server {
    /// `sayso ARGUMENTS` as it is run beside this server: with its settings, and with no key.
    pub fn upkeep(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command.args(&self.flags).envs(self.variables.clone());
        command.env("SAYSO_LISTEN", self.url().trim_start_matches("http://"));
        command
    }

    /// A GET's status and body.
    pub async fn page(&self, path: &str) -> (u16, String) {
        let flags = ["--silent", "--noproxy", "*", "--write-out", "%{http_code}"];
        let mut body = run(command("curl").args(flags).arg(self.url() + path)).await.exits(0).stdout;
        (body.split_off(body.len() - 3).parse().unwrap(), body)
    }

    /// One series of `/metrics`.
    pub async fn metric(&self, series: &str) -> f64 {
        let (_, text) = self.page("/metrics").await;
        let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
    }

    /// Starts it and a sibling on PostgreSQL and Redis, and waits until each has half of the shards.
    pub async fn started_as_pair(self) -> [Server; 2] {
        let first = self.variable("SAYSO_DATABASE", &new_postgres().await);
        let first = first.variable("SAYSO_REDIS", &service("SAYSO_TEST_REDIS")).started().await;
        let nodes = [first.sibling().started().await, first];
        for node in &nodes {
            let has_half = async || (node.metric("sayso_shards_held").await == 128.0).then_some(());
            eventually("the shards to even out", has_half).await;
        }
        nodes
    }
}

#[tokio::test]
async fn every_setting_is_a_flag_and_a_variable_and_is_listed_once() {
    let help = run(command(SAYSO).args(["serve", "--help"])).await.exits(0).stdout;
    let flags = help.lines().filter_map(|line| line.trim_start().strip_prefix("--")?.split(' ').next());
    let flags: BTreeSet<_> = flags.filter(|flag| *flag != "json").collect();
    let docs = std::fs::read_to_string(in_repository("docs/operations.md")).unwrap();
    let mut listed: Vec<_> =
        docs.lines().filter_map(|line| line.strip_prefix("| `--")?.split([' ', '`']).next()).collect();
    listed.sort_unstable();
    assert_eq!(listed, Vec::from_iter(flags));
    for flag in listed {
        let variable = format!("[env: SAYSO_{}", flag.to_uppercase().replace('-', "_"));
        assert!(help.contains(&format!("{variable}=")) || help.contains(&format!("{variable}]")), "{flag}");
    }
}

#[tokio::test]
async fn a_bad_setting_stops_the_start_with_its_name() {
    let endpoint = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1");
    let cases: [(&[(&str, &str)], &str); 9] = [
        (&[("SAYSO_LOG_FORMAT", "xml")], "--log-format"),
        (&[("SAYSO_DRAIN_DELAY", "soon")], "--drain-delay"),
        (&[("SAYSO_MAX_QUEUE", "0")], "--max-queue"),
        (&[("SAYSO_MASTER_KEY", "short")], "SAYSO_MASTER_KEY"),
        (&[("SAYSO_DATABASE", "mysql://127.0.0.1:1/sayso")], "--database"),
        (&[("SAYSO_TLS_CERT", "cert.pem")], "--tls-key"),
        (&[("SAYSO_TLS_CERT", "missing.pem"), ("SAYSO_TLS_KEY", "missing.pem")], "--tls-cert"),
        (&[("OTEL_EXPORTER_OTLP_ENDPOINT", "not a URL")], "OTEL_EXPORTER_OTLP_ENDPOINT"),
        (&[endpoint, ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")], "OTEL_EXPORTER_OTLP_PROTOCOL"),
    ];
    for (variables, name) in cases {
        let server = Server::new();
        let output = run(server.serve().envs(variables.iter().copied())).await.says(&[name]);
        assert!(matches!(output.code, Some(1 | 2)), "{output:#?}");
    }
}

#[tokio::test]
async fn a_stopping_node_is_not_ready_and_still_serves() {
    let flags = ["--drain-delay", "10m", "--log-format", "json"];
    let (mut server, acme) = Server::new().flags(&flags).with_acme().await;
    assert_eq!((server.page("/healthz").await.0, server.page("/readyz").await.0), (200, 200));
    server.process().signal(Signal::TERM);
    eventually("readiness to end", async || (server.page("/readyz").await.0 == 503).then_some(())).await;
    acme.ask("books", &payment(250)).await;
    assert_eq!((server.page("/healthz").await.0, server.page("/readyz").await.0), (200, 503));
    let log = server.process().output().stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"].as_str().unwrap().starts_with("stopping")), "{log}");

    let mut brief = Server::new().flags(&["--drain-delay", "0.1s"]).started().await;
    brief.stop().await;
}

#[tokio::test]
async fn both_keys_work_during_a_rotation_and_then_only_the_new_one() {
    let (mut server, acme) = acme().await;
    let (old, id) = (acme.client("books"), acme.key_id("books").await);
    let new = acme.run("olivia", &["key", "create", "--agent", "books"]).await.exits(0).stdout;
    let new = old.with_key(&new).unwrap();
    acme.run("olivia", &["key", "revoke", &id, "--after", "1h"]).await.exits(0);
    server.restart().await;
    for client in [&old, &new] {
        assert_eq!(client.get_caller().await.unwrap().agent, "books");
    }
    acme.run("olivia", &["key", "revoke", &id, "--after", "0.2s"]).await.exits(0);
    let ended = eventually("the overlap to end", async || old.get_caller().await.err()).await;
    assert_eq!(ended.code(), Code::Unauthenticated);
    new.get_caller().await.unwrap();
}

#[tokio::test]
async fn bad_keys_are_limited_and_a_valid_key_from_their_address_works() {
    let (mut server, acme) = acme().await;
    // After a restart the tenant is not loaded, so its valid key is looked up among the bad ones.
    server.restart().await;
    let (valid, tenant) = (acme.client("books"), acme.key("books").rsplit_once('_').unwrap().0);
    let bad = (0..300).map(|number| match number % 3 {
        0 => format!("sayso_{number:016x}_mistyped"),
        1 => format!("sayso_operator_{number}"),
        _ => format!("{tenant}_{number}"),
    });
    let refusals = join_all(bad.map(async |key| refusal(valid.with_key(&key).unwrap().get_caller().await)));
    let (refusals, during) = tokio::join!(refusals, valid.get_caller());
    let reasons: BTreeSet<_> = refusals.iter().map(|(code, reason)| format!("{code:?} {reason}")).collect();
    assert_eq!(Vec::from_iter(reasons), ["ResourceExhausted BAD_KEYS", "Unauthenticated UNAUTHENTICATED"]);
    assert_eq!([during.unwrap().agent, valid.get_caller().await.unwrap().agent], ["books", "books"]);
    assert_eq!(server.metric("sayso_bad_keys_total").await, 300.0);
}

#[tokio::test]
async fn keys_of_no_tenant_do_not_cost_a_query_each() {
    let mut server = Server::on_postgres().await.started().await;
    let operator = server.operator();
    let bad =
        (0..2000).flat_map(|number| [format!("sayso_{number:016x}_0"), format!("sayso_operator_{number}")]);
    join_all(bad.map(async |key| operator.with_key(&key).unwrap().get_caller().await.unwrap_err())).await;
    server.stop().await;

    // A connection reports its counts before it goes.
    let select =
        "SELECT xact_commit FROM pg_stat_database WHERE datname = current_database() AND numbackends = 1";
    let mut database = PgConnection::connect(&server.variables[0].1).await.unwrap();
    let counted = async || sqlx::query_scalar(select).fetch_optional(&mut database).await.unwrap();
    let transactions: i64 = eventually("the server's connections to end", counted).await;
    assert!((1..1000).contains(&transactions), "{transactions}");
}

async fn recovered(server: &Server, whose: &[&str]) -> Client {
    let key = run(server.upkeep(&["key", "recover"]).args(whose)).await.exits(0).stdout;
    Client::new(&server.url(), &key).unwrap().with_patience(PATIENCE)
}

#[tokio::test]
async fn a_lost_key_is_recovered_beside_a_server_or_with_none() {
    let (mut server, acme) = acme().await;
    let (lost, owner) = (server.operator(), recovered(&server, &["--tenant", "acme"]).await);
    let operator = recovered(&server, &["--operator"]).await;
    server.stop().await;
    let member = recovered(&server, &["--tenant", "acme", "--person", "mel"]).await;
    server.start().await;

    assert_eq!(owner.get_caller().await.unwrap().person, "olivia");
    assert_eq!(member.get_caller().await.unwrap().person, "mel");
    assert!(operator.get_caller().await.unwrap().operator);
    assert_eq!(refusal(lost.get_caller().await).0, Code::Unauthenticated);
    let events = acme.events("key_created").await;
    let holders = events.iter().filter(|event| event["cause"] == "recovered with the master key");
    assert_eq!(
        json!(Vec::from_iter(holders.map(|event| &event["holder"]))),
        json!(["person:olivia", "person:mel"])
    );
}

#[tokio::test]
async fn a_lost_key_is_recovered_through_any_node() {
    let nodes = Server::new().started_as_pair().await;
    for node in &nodes {
        let owner = recovered(node, &["--tenant", "default"]).await;
        assert_eq!(owner.get_caller().await.unwrap().person, "owner");
    }
}

#[tokio::test]
async fn nothing_but_the_master_key_recovers_a_key() {
    let (server, acme) = acme().await;
    let mut admin = AdminServiceClient::connect(server.url()).await.unwrap();
    for key in [&server.operator_key(), acme.key("olivia")] {
        let mut request =
            tonic::Request::new(RecoverKeyRequest { tenant: "acme".into(), ..Default::default() });
        request.metadata_mut().insert("authorization", format!("Bearer {key}").parse().unwrap());
        assert_eq!(admin.recover_key(request).await.unwrap_err().code(), Code::Unauthenticated);
    }
    let cases: [(&[&str], i32, &str); 5] = [
        (&["--tenant", "acme", "--master-key", "another master key"], 1, "master key"),
        (&["--tenant", "nobody"], 1, "no tenant"),
        (&["--tenant", "acme", "--person", "nobody"], 1, "no person"),
        (&["--tenant", ""], 2, "--tenant"),
        (&[], 2, "--tenant"),
    ];
    for (flags, code, said) in cases {
        run(server.upkeep(&["key", "recover"]).args(flags)).await.exits(code).says(&[said]);
    }
    run(&mut Server::new().upkeep(&["key", "recover", "--operator"])).await.exits(1).says(&["never served"]);
    assert!(acme.events("key_created").await.iter().all(|event| event["cause"].is_null()));
}
