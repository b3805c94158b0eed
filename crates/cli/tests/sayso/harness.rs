//! Throw-away servers and tenants, and the commands and clients that reach them.
//!
//! Every child process is killed and reaped when its handle is dropped.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{Stream, StreamExt, TryStreamExt};
use rustix::process::{Pid, Signal, kill_process};
use sayso_client::proto::create_key_request::Holder;
use sayso_client::proto::*;
use sayso_client::{Client, Code};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

pub const SAYSO: &str = env!("CARGO_BIN_EXE_sayso");
pub const ACME: &str = include_str!("../../../../examples/acme.yaml");
/// How long anything may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` finds something.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(
            (started.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(100)),
        )
        .await;
    }
}

/// The next item of a stream that must have one.
pub async fn next<T>(stream: &mut (impl Stream<Item = T> + Unpin)) -> T {
    tokio::time::timeout(PATIENCE, stream.next())
        .await
        .expect("the stream is silent")
        .expect("the stream ended")
}

/// A path from the repository's root.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// What `tests/services` put in a variable.
pub fn service(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; run this test under tests/services"))
}

/// The URL of a new, empty PostgreSQL database.
pub async fn new_postgres() -> String {
    let (url, name) = (service("SAYSO_TEST_POSTGRES"), format!("test_{:016x}", rand::random::<u64>()));
    let mut connection = PgConnection::connect(&url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut connection).await.unwrap();
    format!("{}/{name}", url.rsplit_once('/').unwrap().0)
}

/// A command that has none of the `SAYSO_…` and `OTEL_…` variables of whoever runs the tests.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os().filter(|(name, _)| {
        ["SAYSO_", "OTEL_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
    }) {
        command.env_remove(name);
    }
    command.stdin(Stdio::null());
    command
}

/// Runs a command to its end.
pub async fn run(command: &mut Command) -> Output {
    Process::spawn(command).finish().await
}

/// A child whose output goes to files, so that it never blocks on a pipe.
pub struct Process {
    child: Child,
    output: TempDir,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let output = TempDir::new().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        let child = command.stdout(file("stdout")).stderr(file("stderr")).spawn();
        let program = command.get_program();
        Self {
            child: child.unwrap_or_else(|error| panic!("{program:?}: {error}; tests/run installs the tools")),
            output,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// What it has printed so far.
    pub fn output(&mut self) -> Output {
        let code = self.child.try_wait().unwrap().and_then(|status| status.code());
        let read =
            |name| String::from_utf8_lossy(&fs::read(self.output.path().join(name)).unwrap()).into_owned();
        Output { code, stdout: read("stdout"), stderr: read("stderr") }
    }

    pub async fn finish(mut self) -> Output {
        eventually("a command to end", async || self.has_ended().then_some(())).await;
        self.output()
    }

    /// Waits for the first line of JSON on standard output that `wanted` accepts.
    pub async fn line(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually("a line of output", async || {
            let (has_ended, output) = (self.has_ended(), self.output());
            let line = output.lines().into_iter().find(&wanted);
            assert!(line.is_some() || !has_ended, "it ended without the line: {output:#?}");
            line
        })
        .await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("standard error of process {}:\n{}", self.id(), self.output().stderr);
        }
    }
}

#[derive(Debug)]
pub struct Output {
    /// None while it runs, or if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Each text is on standard output or standard error.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(self.stdout.contains(text) || self.stderr.contains(text), "no `{text}` in {self:#?}");
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }

    /// The whole lines of standard output, each as JSON.
    pub fn lines(&self) -> Vec<Value> {
        let whole = self.stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A `sayso serve` with a home of its own. It keeps its address across restarts.
pub struct Server {
    home: Arc<TempDir>,
    listen: String,
    /// More arguments and variables for the next start.
    pub flags: Vec<String>,
    pub variables: Vec<(String, String)>,
    process: Option<Process>,
}

impl Server {
    /// On SQLite, and not started yet.
    pub fn new() -> Self {
        // A loopback address of its own, so that no other test takes its port while it is down.
        let [a, b, c] = [(); 3].map(|()| rand::random_range(1..255));
        let host = if cfg!(target_os = "linux") { format!("127.{a}.{b}.{c}") } else { "127.0.0.1".into() };
        let home = Arc::new(TempDir::new().unwrap());
        Self { home, listen: format!("{host}:0"), flags: Vec::new(), variables: Vec::new(), process: None }
    }

    /// On a new PostgreSQL database, and not started yet.
    pub async fn on_postgres() -> Self {
        Self::new().variable("SAYSO_DATABASE", &new_postgres().await)
    }

    /// Another node with the same home, flags and variables, not started yet.
    pub fn sibling(&self) -> Self {
        Self {
            home: self.home.clone(),
            flags: self.flags.clone(),
            variables: self.variables.clone(),
            ..Self::new()
        }
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|flag| (*flag).to_owned()));
        self
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.listen)
    }

    /// `sayso ARGUMENTS` with this home, and so with the keys that the first start saved.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command(SAYSO);
        command.args(arguments).env("SAYSO_HOME", self.home()).env("SAYSO_URL", self.url());
        command
    }

    /// The command that starts it.
    pub fn serve(&self) -> Command {
        let mut command = self.command(&["serve", "--json", "--listen", &self.listen]);
        command.args(&self.flags).envs(self.variables.clone());
        command
    }

    pub async fn start(&mut self) {
        self.start_with(&mut self.serve()).await;
    }

    /// Starts it with [`Self::serve`] changed or wrapped.
    pub async fn start_with(&mut self, serve: &mut Command) {
        let ready = self.process.insert(Process::spawn(serve)).line(|line| line["url"].is_string()).await;
        self.listen = ready["url"].as_str().unwrap().split_once("://").unwrap().1.into();
    }

    pub async fn started(mut self) -> Self {
        self.start().await;
        self
    }

    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().expect("the server is not running")
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// SIGTERM, after which it must exit cleanly.
    pub async fn stop(&mut self) -> Output {
        self.process().signal(Signal::TERM);
        self.process.take().unwrap().finish().await.exits(0)
    }

    /// SIGKILL, and a new start at the same address.
    pub async fn restart(&mut self) {
        self.kill();
        self.start().await;
    }

    pub fn operator_key(&self) -> String {
        let saved: Value =
            serde_json::from_slice(&fs::read(self.home().join("credentials.json")).unwrap()).unwrap();
        saved["servers"][0]["operator_key"].as_str().unwrap().into()
    }

    pub fn operator(&self) -> Client {
        Client::new(&self.url(), &self.operator_key()).unwrap().with_patience(PATIENCE)
    }

    /// Creates a tenant, with a key for each of its policy's people and agents.
    pub async fn tenant(&self, name: &str, policy: &str) -> Tenant {
        let request = CreateTenantRequest { name: name.into(), policy: policy.into(), platform: true };
        let created = self.operator().create_tenant(request).await.unwrap();
        let owner = self.operator().with_key(&created.owner_key).unwrap();
        let policy = owner.get_policy(GetPolicyRequest::default()).await.unwrap().policy_json;
        let policy: Value = serde_json::from_str(&policy).unwrap();
        let names =
            |section: &str| policy[section].as_object().into_iter().flat_map(|entries| entries.keys());
        let people = names("people").map(|name| (name, Holder::Person(name.clone())));
        let holders = people.chain(names("agents").map(|name| (name, Holder::Agent(name.clone()))));
        let keys = join_all(holders.map(async |(name, holder)| {
            (name.clone(), owner.create_key(CreateKeyRequest { holder: Some(holder) }).await.unwrap().secret)
        }));
        let mut keys: HashMap<_, _> = keys.await.into_iter().collect();
        keys.insert("platform".into(), created.platform_key);
        Tenant { url: self.url(), owner: created.owner, keys, folder: Arc::new(TempDir::new().unwrap()) }
    }

    /// Starts it, with the example company as a tenant.
    pub async fn with_acme(mut self) -> (Self, Tenant) {
        self.start().await;
        let acme = self.tenant("acme", ACME).await;
        (self, acme)
    }
}

/// A running server on SQLite, and the example company.
pub async fn acme() -> (Server, Tenant) {
    Server::new().with_acme().await
}

/// A tenant as its people and agents reach it. `who` names one of them, or is `platform`.
#[derive(Clone)]
pub struct Tenant {
    pub url: String,
    pub owner: String,
    keys: HashMap<String, String>,
    /// Where its commands run.
    folder: Arc<TempDir>,
}

impl Tenant {
    /// The same tenant through another node, or several with commas.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    pub fn key(&self, who: &str) -> &str {
        self.keys.get(who).unwrap_or_else(|| panic!("{who} has no key"))
    }

    /// A client with connections of its own.
    pub fn client(&self, who: &str) -> Client {
        Client::new(&self.url, self.key(who)).unwrap().with_patience(PATIENCE)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Saves a file where commands run.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.folder().join(name), content).unwrap();
    }

    pub fn command(&self, who: &str, arguments: &[&str]) -> Command {
        let mut command = command(SAYSO);
        command.args(arguments).current_dir(self.folder()).env("SAYSO_HOME", self.folder().join(".sayso"));
        command.env("SAYSO_URL", &self.url).env("SAYSO_TOKEN", self.key(who));
        command
    }

    /// Runs `sayso ARGUMENTS` to its end.
    pub async fn run(&self, who: &str, arguments: &[&str]) -> Output {
        run(&mut self.command(who, arguments)).await
    }

    /// What `sayso --json ARGUMENTS` prints. It must succeed.
    pub async fn json(&self, who: &str, arguments: &[&str]) -> Value {
        self.run(who, &[&["--json"], arguments].concat()).await.exits(0).json()
    }

    pub async fn check(&self, agent: &str, call: &CheckRequest) -> CheckResponse {
        self.client(agent).check(call.clone()).await.unwrap()
    }

    /// Checks a call that must ask, and returns its card's id.
    pub async fn ask(&self, agent: &str, call: &CheckRequest) -> String {
        let response = self.check(agent, call).await;
        assert_eq!(response.verdict(), Verdict::Ask, "{response:?}");
        response.card
    }

    pub async fn answer(&self, who: &str, card: &str, decision: Decision) -> sayso_client::Result<CardState> {
        Ok(self.client(who).answer(answer(card, decision)).await?.results[0].state())
    }

    /// A card as the owner sees it.
    pub async fn card(&self, card: &str) -> Card {
        self.client(&self.owner).get_card(card).await.unwrap()
    }

    /// The owner applies a merge patch.
    pub async fn patch(&self, patch: &str) {
        let request =
            ApplyRequest { change: Some(apply_request::Change::Patch(patch.into())), ..Default::default() };
        assert_eq!(self.client(&self.owner).apply(request).await.unwrap().verdict(), Verdict::Allow);
    }

    /// The id of the first key of a person or an agent.
    pub async fn key_id(&self, who: &str) -> String {
        let keys = self.client(&self.owner).list_keys(ListKeysRequest::default()).await.unwrap().keys;
        keys.into_iter().find(|key| key.person == who || key.agent == who).unwrap().id
    }

    /// Saves the files `export` and `key`, and returns what verifying them says. It must succeed.
    pub async fn verified(&self) -> Value {
        for name in ["export", "key"] {
            self.write(name, self.run(&self.owner, &["audit", name]).await.exits(0).stdout);
        }
        self.json(&self.owner, &["audit", "verify", "export", "--key", "key"]).await
    }

    /// The log's events of one kind, or all with `""`, oldest first.
    pub async fn events(&self, kind: &str) -> Vec<Value> {
        let request = ListEventsRequest { kind: kind.into(), page_size: 1000, ..Default::default() };
        let events: Vec<_> = self.client(&self.owner).events(request).try_collect().await.unwrap();
        events.iter().rev().map(|event| serde_json::from_str(&event.event_json).unwrap()).collect()
    }
}

pub fn call(action: &str, args: Value) -> CheckRequest {
    CheckRequest { action: action.into(), args_json: args.to_string(), ..Default::default() }
}

/// A transfer of dollars. From the agent `books`, one over 50 needs the owner.
pub fn payment(amount: u64) -> CheckRequest {
    call("pay.transfer", json!({"payee": "Paper & Ink", "amount": amount, "currency": "USD"}))
}

pub fn answer(card: &str, decision: Decision) -> AnswerRequest {
    let cards = vec![CardVersion { card: card.into(), version: 0 }];
    AnswerRequest { cards, decision: decision.into(), ..Default::default() }
}

/// A verdict and its reasons, such as `deny already_claimed`.
pub fn verdict(response: &CheckResponse) -> String {
    format!("{} {}", response.verdict().word(), response.reasons.join(" "))
}

/// The code and the reason of a request that must be refused.
#[track_caller]
pub fn refusal<T: std::fmt::Debug>(result: sayso_client::Result<T>) -> (Code, String) {
    let error = result.unwrap_err();
    (error.code(), error.reason().unwrap_or_default())
}

pub fn seconds(seconds: i64) -> sayso_client::proto::Duration {
    sayso_client::proto::Duration { seconds, nanos: 0 }
}

/// These members of an object, as an array. Blanks separate the names.
pub fn fields(object: &Value, names: &str) -> Value {
    names.split(' ').map(|name| object[name].clone()).collect()
}

/// One member of each object in an array.
pub fn column(objects: &Value, name: &str) -> Value {
    objects.as_array().unwrap().iter().map(|object| object[name].clone()).collect()
}
