//! TLS and passwords towards PostgreSQL and Redis, under a private CA.

use futures_util::future::join_all;
use tempfile::TempDir;

use super::services::{Postgres, Redis};
use super::*;

/// Each password starts with this, and goes on with characters that a URL must encode.
const SECRET: &str = "hunter2";

#[tokio::test]
async fn both_services_are_reached_over_tls_and_no_password_is_shown() {
    let (password, encoded) = (format!("{SECRET}@/#"), format!("{SECRET}%40%2F%23"));
    let (mut postgres, mut redis) = (Postgres::new(Some(&password)).await, Redis::new());
    let folder = TempDir::new().unwrap();
    let file = |name: &str| folder.path().join(name).display().to_string();
    let names = format!("subjectAltName=IP:{},IP:{}", postgres.host, redis.host);
    let signed =
        ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE", "-addext", &names];
    for (name, more) in [("ca", &[][..]), ("other", &[]), ("server", &signed)] {
        let mut openssl = command("openssl");
        openssl.args(["req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]);
        openssl.args(["-subj", &format!("/CN={name}"), "-out", &format!("{name}.crt")]);
        run(openssl.args(["-keyout", &format!("{name}.key")]).args(more).current_dir(&folder)).await.exits(0);
    }
    for name in ["server.crt", "server.key"] {
        postgres.write(&format!("data/{name}"), std::fs::read(file(name)).unwrap());
    }
    postgres.write("data/pg_hba.conf", "hostssl all all all scram-sha-256");
    postgres.settings.push("ssl=on".into());
    let flags = format!(
        "--port 0 --tls-port {} --tls-cert-file {} --tls-key-file {} --tls-auth-clients no --requirepass {password}",
        redis.port,
        file("server.crt"),
        file("server.key")
    );
    redis.flags.extend(flags.split(' ').map(String::from));
    tokio::join!(postgres.start(), redis.start());

    let database = format!(
        "postgres://sayso:{encoded}@{}:{}/postgres?sslmode=verify-full&sslrootcert={}",
        postgres.host,
        postgres.port,
        file("ca.crt")
    );
    let locks = format!("rediss://:{encoded}@{}:{}", redis.host, redis.port);
    let first = Server::new().flags(&["--log", "trace"]).variable("SAYSO_REDIS_CA", &file("ca.crt"));
    let first = first.variable("SAYSO_DATABASE", &database).variable("SAYSO_REDIS", &locks);
    let (mut first, acme) = first.with_acme().await;
    let mut second = first.sibling().started().await;
    let card = acme.ask("books", &payment(250)).await;
    assert_eq!(acme.at(&second.url()).ask("books", &payment(250)).await, card);

    let cases = [
        ("--database", database.replace("%40", ""), "password authentication failed"),
        ("--database", database.replace("ca.crt", "other.crt"), "certificate"),
        ("--database", database.replace("verify-full", "disable"), "no encryption"),
        ("--database", database.replace(&encoded, &password), "percent-encode"),
        ("--redis", locks.replace("%40", ""), "invalid username-password"),
        ("--redis", locks.replace(&encoded, &password), "percent-encode"),
        ("--redis", locks.replace("rediss", "redis"), "rediss://"),
        ("--redis-ca", file("other.crt"), "certificate"),
        ("--redis-ca", file("missing.crt"), "missing.crt"),
    ];
    let refused = cases.map(async |(flag, value, message)| {
        run(first.sibling().serve().args([flag, &value])).await.exits(1).says(&[message])
    });
    let mut outputs = join_all(refused).await;
    outputs.push(run(first.serve().arg("--help")).await.exits(0));

    redis.kill();
    postgres.crash();
    for node in [&mut first, &mut second] {
        let has_noticed =
            |output: &Output| ["until Redis", "not serving"].iter().all(|text| output.stderr.contains(text));
        outputs.push(
            eventually("both outages in the log", async || Some(node.process().output()).filter(has_noticed))
                .await,
        );
    }
    let saved = std::fs::read_to_string(first.home().join("credentials.json")).unwrap();
    let texts = outputs.iter().flat_map(|output| [&output.stdout, &output.stderr]).chain([&saved]);
    assert_eq!(texts.flat_map(|text| text.lines()).find(|line| line.contains(SECRET)), None);
}
