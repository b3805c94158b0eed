//! TLS for callers and between nodes, with certificates that openssl makes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use sayso_client::{Client, Options};
use tempfile::TempDir;

use crate::harness::*;

const NAME: &str = "nodes.sayso.test";

/// A folder with a new authority's `ca.crt`, and the `tls.crt` and `tls.key` that it gave for these names.
pub async fn issue(parent: &Path, folder: &str, names: &str) -> PathBuf {
    let folder = parent.join(folder);
    fs::create_dir(&folder).unwrap();
    let leaf =
        format!("-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName={names}");
    for (name, more) in [("ca", ""), ("tls", leaf.as_str())] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
        );
        run(command("openssl").args(arguments.split_whitespace()).current_dir(&folder)).await.exits(0);
    }
    folder
}

fn with_tls(server: Server, folder: &Path) -> Server {
    let file = |name| folder.join(name).display().to_string();
    server.variable("SAYSO_TLS_CERT", &file("tls.crt")).variable("SAYSO_TLS_KEY", &file("tls.key"))
}

fn ip_name(server: &Server) -> String {
    format!("IP:{}", server.url().trim_start_matches("http://").split(':').next().unwrap())
}

fn https(server: &Server) -> String {
    server.url().replace("http:", "https:")
}

/// A client on a new connection, which trusts only that folder's authority.
fn client(server: &Server, key: &str, folder: &Path) -> Client {
    let options = Options { ca_file: Some(folder.join("ca.crt")), patience: std::time::Duration::ZERO };
    Client::with_options(&https(server), key, &options).unwrap()
}

/// Points `..data` at a folder in one step, as the kubelet does when a Secret changes.
fn swap(mount: &Path, folder: &Path) {
    symlink(folder, mount.join("..data_tmp")).unwrap();
    fs::rename(mount.join("..data_tmp"), mount.join("..data")).unwrap();
}

#[tokio::test]
async fn a_new_certificate_is_taken_up_and_a_bad_one_is_not() {
    let (mount, server) = (TempDir::new().unwrap(), Server::new());
    let (mount, names) = (mount.path(), ip_name(&server));
    let [first, second, mismatched] =
        [issue(mount, "1", &names).await, issue(mount, "2", &names).await, issue(mount, "3", &names).await];
    fs::copy(first.join("tls.key"), mismatched.join("tls.key")).unwrap();
    swap(mount, &first);
    for name in ["tls.crt", "tls.key"] {
        symlink(Path::new("..data").join(name), mount.join(name)).unwrap();
    }
    let mut server = with_tls(server, mount).started().await;
    let (key, url) = (server.operator_key(), https(&server));
    assert_eq!(server.process().output().json()["url"], url);
    let connected = client(&server, &key, &first);
    connected.get_caller().await.unwrap();
    client(&server, &key, &second).get_caller().await.unwrap_err();
    server.operator().with_patience(std::time::Duration::ZERO).get_caller().await.unwrap_err();
    for (version, said) in [("--http1.1", "ready\n1.1"), ("--http2", "ready\n2")] {
        let mut curl = command("curl");
        curl.args([version, "--silent", "--noproxy", "*", "--write-out", "%{http_version}", "--cacert"]);
        assert_eq!(run(curl.arg(first.join("ca.crt")).arg(format!("{url}/readyz"))).await.stdout, said);
    }

    swap(mount, &second);
    eventually("the new certificate", async || client(&server, &key, &second).get_caller().await.ok()).await;
    connected.get_caller().await.unwrap();

    swap(mount, &mismatched);
    let is_refused = async || server.process().output().stderr.contains("not a usable pair").then_some(());
    eventually("the bad pair to be refused", is_refused).await;
    client(&server, &key, &second).get_caller().await.unwrap();
    server.stop().await;
    run(&mut server.serve()).await.exits(1).says(&["--tls-cert and --tls-key"]);
}

#[tokio::test]
async fn nodes_forward_over_tls_and_check_each_others_name() {
    let mut nodes = Server::new().started_as_pair().await;
    let files = TempDir::new().unwrap();
    let folder =
        issue(files.path(), "1", &format!("DNS:{NAME},{},{}", ip_name(&nodes[0]), ip_name(&nodes[1]))).await;
    let key = nodes[0].tenant("acme", ACME).await.key("books").to_owned();
    for node in &mut nodes {
        node.stop().await;
    }
    let ca = folder.join("ca.crt").display().to_string();
    let mut nodes = nodes.map(|node| with_tls(node, &folder).variable("SAYSO_TLS_CA", &ca));

    for node in &mut nodes {
        node.start_with(node.serve().env("SAYSO_TLS_SERVER_NAME", "another.sayso.test")).await;
    }
    let is_refused = async || nodes[1].process().output().stderr.contains("not valid for name").then_some(());
    eventually("a peer's name to be refused", is_refused).await;
    for node in &mut nodes {
        node.stop().await;
    }

    for node in &mut nodes {
        node.start_with(node.serve().env("SAYSO_TLS_SERVER_NAME", NAME)).await;
    }
    // One of the two does not hold the tenant.
    for node in &nodes {
        client(node, &key, &folder).with_patience(PATIENCE).check(payment(250)).await.unwrap();
        let mut recover = node.upkeep(&["key", "recover", "--tenant", "acme", "--tls-server-name", NAME]);
        run(&mut recover).await.exits(0);
    }
}
