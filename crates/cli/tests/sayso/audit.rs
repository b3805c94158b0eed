//! The log can be proved and searched.

use std::fs;

use base64::prelude::*;
use futures_util::TryStreamExt;
use sayso_client::proto::*;
use serde_json::{Value, json};

use crate::harness::{Tenant, *};

/// Reads enough to give the tree stored nodes.
async fn read_often(tenant: &Tenant, count: usize) {
    tenant.client("books").check_many(vec![call("crm.get", json!({"name": "Ann"})); count]).await.unwrap();
}

/// Saves what a viewer's command prints.
async fn save(tenant: &Tenant, name: &str, arguments: &[&str]) -> String {
    let text = tenant.run("vic", arguments).await.exits(0).stdout;
    tenant.write(name, &text);
    text
}

async fn verify(tenant: &Tenant, text: &str, flags: &[&str]) -> Output {
    tenant.write("file", text);
    let mut offline = tenant.command("vic", &[&["audit", "verify", "file", "--key", "key"], flags].concat());
    run(offline.env_remove("SAYSO_TOKEN").env_remove("SAYSO_URL")).await
}

#[tokio::test]
async fn each_tampering_is_named_by_its_position() {
    let (server, acme) = acme().await;
    read_often(&acme, 100).await;
    save(&acme, "key", &["audit", "key"]).await;
    let export = save(&acme, "export", &["audit", "export"]).await;
    verify(&acme, &export, &[]).await.exits(0).says(&["Verified"]);
    verify(&acme, &format!("\u{feff}{}", export.replace('\n', "\r\n")), &[]).await.exits(0);

    let end = export.lines().count();
    type Tampering = fn(&mut Vec<String>);
    let cases: [(Tampering, String, &str); 8] = [
        (|lines| lines[49] = lines[49].replace("allow", "deny"), "line 50, seq 50".into(), "edited"),
        (|lines| lines[49] = lines[49].replace("Ann", "Eve"), "line 50, seq 50".into(), "edited"),
        (
            |lines| lines[49] = format!("{}}}", lines[49].split_once(",\"salt\"").unwrap().0),
            "seq".into(),
            "`erased`",
        ),
        (|lines| _ = lines.remove(49), "line 50, seq 50".into(), "dropped"),
        (|lines| lines.swap(49, 60), "line 50, seq 50".into(), "swapped"),
        (|lines| lines.push(lines[49].clone()), format!("line {}", end + 1), "duplicated"),
        (|lines| lines.truncate(80), "line 80, seq 80".into(), "tail was cut"),
        (|lines| _ = lines.drain(80..lines.len() - 1), "line 81, seq 81".into(), "dropped"),
    ];
    for (tamper, position, cause) in cases {
        let mut lines = export.lines().map(String::from).collect();
        tamper(&mut lines);
        verify(&acme, &(lines.join("\n") + "\n"), &[]).await.exits(1).says(&[&position, cause]);
    }

    read_often(&acme, 1).await;
    let later = save(&acme, "export", &["audit", "export", "--after", &(end - 1).to_string()]).await;
    let appended = format!("{export}{}\n", later.lines().nth(1).unwrap());
    verify(&acme, &appended, &[]).await.exits(1).says(&[&format!("from line {}", end + 1), "appended"]);
    verify(&acme, &(export + &later), &[]).await.exits(0);
    let foreign = server.tenant("other", ACME).await.run("vic", &["audit", "export"]).await.stdout;
    verify(&acme, &foreign, &[]).await.exits(1).says(&["not signed by this key"]);
}

#[tokio::test]
async fn a_saved_checkpoint_catches_a_log_that_was_signed_again() {
    let (mut server, acme) = acme().await;
    server.stop().await;
    let (database, copy) = (server.home().join("sayso.db"), acme.folder().join("copy.db"));
    fs::copy(&database, &copy).unwrap();
    server.start().await;
    acme.ask("books", &payment(250)).await;
    save(&acme, "key", &["audit", "key"]).await;
    save(&acme, "saved", &["audit", "checkpoint"]).await;
    let (size, earlier) = (acme.events("").await.len(), ["--checkpoint", "saved"]);
    let export = async || save(&acme, "export", &["audit", "export"]).await;
    read_often(&acme, 3).await;
    verify(&acme, &export().await, &earlier).await.exits(0).says(&["continues"]);

    server.stop().await;
    fs::copy(&copy, &database).unwrap();
    server.start().await;
    verify(&acme, &export().await, &earlier)
        .await
        .exits(1)
        .says(&[&format!("seq {}", size - 1), "shortened"]);
    read_often(&acme, 3).await;
    verify(&acme, &export().await, &[]).await.exits(0);
    verify(&acme, &export().await, &earlier).await.exits(1).says(&[&format!("seq {size}"), "rewritten"]);
}

#[tokio::test]
async fn go_accepts_the_servers_checkpoint_export_receipt_and_proof() {
    let (mut server, acme) = acme().await;
    let (sumdb, vic) = (acme.folder().join("sumdb"), acme.client("vic"));
    let go_path = format!("{}:/usr/share/gocode", std::env::var("GOPATH").unwrap_or_default());
    let mut go = command("go");
    go.args(["build", "-o"]).arg(&sumdb).arg(in_repository("tests/sumdb/main.go"));
    assert!(go.envs([("GO111MODULE", "off"), ("GOPATH", &go_path)]).status().unwrap().success());

    read_often(&acme, 70).await;
    let card = acme.ask("books", &payment(250)).await;
    let earlier = vic.get_checkpoint(GetCheckpointRequest {}).await.unwrap();
    server.restart().await;
    acme.run("olivia", &["approve", &card, "--note", "Due today."]).await.exits(0);
    read_often(&acme, 300).await;
    acme.check("books", &payment(250)).await;
    let proved = vic
        .prove(ProveRequest { subject: Some(prove_request::Subject::EarlierSize(earlier.size)) })
        .await
        .unwrap();
    acme.write("earlier", earlier.checkpoint);
    acme.write(
        "proof",
        proved.hashes.iter().map(|hash| BASE64_STANDARD.encode(hash) + "\n").collect::<String>(),
    );
    save(&acme, "key", &["audit", "key"]).await;
    assert_eq!(save(&acme, "checkpoint", &["audit", "checkpoint"]).await, proved.checkpoint);
    save(&acme, "export", &["audit", "export"]).await;
    let receipt = save(&acme, "receipt", &["audit", "receipt", &card]).await;

    let size = acme.events("").await.len();
    for line in [
        "checkpoint key checkpoint",
        "export key export",
        "receipt key receipt",
        "consistency key earlier checkpoint proof",
    ] {
        let checked =
            run(command(sumdb.to_str().unwrap()).args(line.split(' ')).current_dir(acme.folder())).await;
        assert_eq!(checked.exits(0).stdout, format!("{size}\n"), "{line}");
    }
    verify(&acme, &receipt, &[]).await.exits(0).says(&[
        "olivia",
        "Paper & Ink",
        "Due today.",
        "card_claimed",
    ]);
    verify(&acme, &receipt.replace("olivia", "adam"), &[]).await.exits(1).says(&["event 2"]);

    let include = |seq| vic.prove(ProveRequest { subject: Some(prove_request::Subject::Seq(seq)) });
    assert_eq!(include(1).await.unwrap().hashes.len(), size.next_power_of_two().ilog2() as usize);
    for seq in [0, size as u64 + 1, u64::MAX] {
        assert_eq!(refusal(include(seq).await).0, sayso_client::Code::OutOfRange);
    }
}

#[tokio::test]
async fn a_viewers_key_feeds_a_siem_across_a_restart() {
    let (mut server, acme) = acme().await;
    let after = acme.events("").await.len();
    let mut feed = Process::spawn(
        &mut acme.command("vic", &["audit", "export", "--after", &after.to_string(), "--follow"]),
    );
    for round in 1..=2 {
        read_often(&acme, 5).await;
        let signed = format!("\n{}\n", after + 5 * round);
        feed.line(|line| line["checkpoint"].as_str().is_some_and(|note| note.contains(&signed))).await;
        server.restart().await;
    }
    let fed = feed.output();
    let seqs: Vec<_> = fed.lines().iter().filter_map(|line| line["seq"].as_u64()).collect();
    assert_eq!(json!(seqs), Value::from_iter(after + 1..=after + 10));
    save(&acme, "key", &["audit", "key"]).await;
    let whole_lines = &fed.stdout[..=fed.stdout.rfind('\n').unwrap()];
    assert_eq!(
        fields(&verify(&acme, whole_lines, &["--json"]).await.exits(0).json(), "after events"),
        json!([after, 10])
    );
    acme.run("vic", &["audit", "export", "--after", "9999"]).await.exits(1).says(&["the log ends at"]);
}

async fn activity_is_filtered_and_paged(server: Server) {
    let (mut server, acme) = server.with_acme().await;
    let named = |id: &str, task: &str, call| CheckRequest { id: id.into(), task: task.into(), ..call };
    let mail = call("mail.send", json!({"to": "Bo <BO@new.example>", "cc": "ann@new.example"}));
    acme.check("inbox", &named("read", "t1", call("mail.list", json!({})))).await;
    let card = acme.ask("inbox", &named("mail", "t1", mail)).await;
    // A restart folds what there is, so the search spans the tables and the memtable.
    server.restart().await;
    acme.check("books", &CheckRequest { unattended: true, ..named("pay", "t2", payment(250)) }).await;
    let between = acme.events("call_checked").await[1]["at"].as_str().unwrap().to_owned();
    let cases: [(&[&str], _); 12] = [
        (&["--agent", "inbox"], json!(["mail", "read"])),
        (&["--person", "finn"], json!(["pay"])),
        (&["--action", "mail"], json!(["mail", "read"])),
        (&["--action", "mail.send"], json!(["mail"])),
        (&["--verdict", "deny"], json!(["pay"])),
        (&["--to", "bo@NEW.example"], json!(["mail"])),
        (&["--task", "t1", "--verdict", "allow"], json!(["read"])),
        (&["--task", "t1", "--agent", "books"], json!([])),
        (&["--card", &card], json!(["mail"])),
        (&["--since", &between], json!(["pay"])),
        (&["--until", &between, "--kind", "call_checked"], json!(["read"])),
        (&["--since", "2999-01-01"], json!([])),
    ];
    for (flags, want) in cases {
        assert_eq!(
            column(&acme.json("vic", &[&["activity"], flags].concat()).await, "id"),
            want,
            "{flags:?}"
        );
    }
    let denied = &acme.json("vic", &["activity", "--limit", "1"]).await[0];
    assert_eq!(
        fields(denied, "agent requester action verdict reasons policy amount"),
        json!(["books", "finn", "pay.transfer", "deny", ["cannot_wait", "spend"], 1, "250 USD"])
    );

    read_often(&acme, 120).await;
    let all = column(&acme.json("vic", &["activity", "--person", "finn"]).await, "seq");
    for who in ["vic", "finn"] {
        let pages = acme.client(who).events(ListEventsRequest {
            person: "finn".into(),
            page_size: 11,
            ..Default::default()
        });
        assert_eq!(json!(pages.map_ok(|event| event.seq).try_collect::<Vec<_>>().await.unwrap()), all);
    }
    let first = acme.run("vic", &["activity", "--person", "finn", "--limit", "120", "--json"]).await;
    let token = first.stderr.split_once("--page ").unwrap().1.trim();
    assert_eq!(
        column(&acme.json("vic", &["activity", "--person", "finn", "--page", token]).await, "id"),
        json!(["pay"])
    );
}

#[tokio::test]
async fn activity_is_filtered_and_paged_on_sqlite() {
    activity_is_filtered_and_paged(Server::new()).await;
}

#[tokio::test]
async fn activity_is_filtered_and_paged_on_postgres() {
    activity_is_filtered_and_paged(Server::on_postgres().await).await;
}

#[tokio::test]
async fn no_cell_of_the_csv_can_become_a_formula() {
    let (_server, acme) = acme().await;
    let pay = call("pay.transfer", json!({"payee": "=HYPERLINK(\"x\")", "amount": 1, "currency": "USD"}));
    let card =
        acme.ask("books", &CheckRequest { id: "@SUM(A1)".into(), task: "+1,\r\n-2".into(), ..pay }).await;
    acme.run("adam", &["deny", &card, "--note", "=1+1"]).await.exits(0);
    let text = acme.run("vic", &["activity", "--csv"]).await.exits(0).says(&["'=1+1", "'@SUM(A1)"]).stdout;
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), acme.events("").await.len());
    assert_eq!(rows.iter().flatten().find(|cell| cell.starts_with(['=', '+', '-', '@', '\t', '\r'])), None);
}
