//! A PostgreSQL and a Redis of a test's own, for it to stop, restart or lock with a password.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::harness::*;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A host and a port that nobody else takes while their server is down.
fn own_place() -> (String, String) {
    let listener = std::net::TcpListener::bind(super::place(&Server::new().url())).unwrap();
    let address = listener.local_addr().unwrap();
    (address.ip().to_string(), address.port().to_string())
}

async fn started(command: &mut Command, sign: &str) -> Process {
    let mut process = Process::spawn(command);
    eventually("a service to start", async || {
        let (has_ended, output) = (process.has_ended(), process.output());
        assert!(!has_ended, "{output:#?}");
        (output.stdout + &output.stderr).contains(sign).then_some(())
    })
    .await;
    process
}

pub struct Postgres {
    pub host: String,
    pub port: String,
    /// Settings for the next start, as `NAME=VALUE`.
    pub settings: Vec<String>,
    process: Option<Process>,
    folder: TempDir,
}

impl Postgres {
    /// Not started yet. Its one user is `sayso`.
    pub async fn new(password: Option<&str>) -> Self {
        let ((host, port), folder) = (own_place(), TempDir::new().unwrap());
        let postgres = Self { host, port, settings: Vec::new(), process: None, folder };
        give_away(postgres.folder.path(), 0o700);
        let mut initdb = postgres.command("initdb");
        initdb.args(["--username", "sayso", "--encoding", "UTF8", "--locale", "C", "--no-sync"]);
        match password {
            Some(password) => {
                initdb.args(["--auth", "scram-sha-256", "--pwfile"]).arg(postgres.write("password", password))
            }
            None => initdb.args(["--auth", "trust"]),
        };
        run(&mut initdb).await.exits(0);
        postgres
    }

    /// Saves a file that only the server can read.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let file = self.folder.path().join(name);
        fs::write(&file, content).unwrap();
        give_away(&file, 0o600);
        file
    }

    /// Debian keeps PostgreSQL's programs off the PATH.
    fn command(&self, program: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debian =
            versions.map(|version| version.path().join("bin").join(program)).filter(|path| path.exists());
        let mut command = command(debian.max().as_deref().and_then(Path::to_str).unwrap_or(program));
        command.args(["-D", "data"]).current_dir(self.folder.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub fn url(&self) -> String {
        format!("postgres://sayso@{}:{}/postgres?sslmode=disable", self.host, self.port)
    }

    pub async fn start(&mut self) {
        let mut postgres = self.command("postgres");
        postgres.args(["-h", &self.host, "-p", &self.port, "-k", ""]);
        postgres.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        self.process = Some(started(&mut postgres, "ready to accept connections").await);
    }

    /// Stops with no checkpoint, so that the next start is a recovery from a crash.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.signal(Signal::QUIT);
            while !process.has_ended() {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
    }

    /// How often it has logged this since it started.
    pub fn logged(&mut self, text: &str) -> usize {
        self.process.as_mut().unwrap().output().stderr.matches(text).count()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

fn give_away(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

/// It keeps nothing on disk, so each start is empty.
pub struct Redis {
    pub host: String,
    pub port: String,
    /// More arguments for the next start.
    pub flags: Vec<String>,
    process: Option<Process>,
}

impl Redis {
    /// Not started yet.
    pub fn new() -> Self {
        let (host, port) = own_place();
        Self { host, port, flags: Vec::new(), process: None }
    }

    pub fn url(&self) -> String {
        format!("redis://{}:{}", self.host, self.port)
    }

    pub async fn start(&mut self) {
        let mut redis = command("redis-server");
        redis.args(["--bind", &self.host, "--port", &self.port, "--save", ""]).args(&self.flags);
        self.process = Some(started(&mut redis, "Ready to accept connections").await);
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub async fn ask(&self, words: &[&str]) -> String {
        run(command("redis-cli").args(["-h", &self.host, "-p", &self.port]).args(words)).await.exits(0).stdout
    }

    /// Waits until every shard has its lock.
    pub async fn locked(&self) {
        let count = async || self.ask(&["KEYS", "sayso:*:shard:*"]).await.lines().count();
        eventually("a lock on every shard", async || (count().await == super::SHARDS).then_some(())).await;
    }
}

/// Both, running.
pub async fn own_services() -> (Postgres, Redis) {
    let (mut postgres, mut redis) = (Postgres::new(None).await, Redis::new());
    tokio::join!(postgres.start(), redis.start());
    (postgres, redis)
}
