//! `sayso demo`: a throw-away server, the example company, and scripted agents making real calls.
//!
//! It lives in a temporary folder on a free loopback port, and reads no saved login and no `SAYSO_…` setting.

use std::io::IsTerminal;
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Args, FromArgMatches};
use futures_util::future::try_join_all;
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::create_key_request::Holder;
use sayso_client::proto::{ApplyRequest, CheckRequest, CheckResponse, CreateKeyRequest, Verdict};
use sayso_client::{Client, Guarded, identified};
use sayso_server::{Server, Settings};
use serde::Serialize;

use super::call::verdict_line;
use crate::card::render;
use crate::json::{self, object};
use crate::output::{BOLD, COMMAND, DIM, DONE, Format, Line, PLAIN, say_all};
use crate::sheet::Layout;
use crate::signals::Signals;
use crate::text::shell_word;

const POLICY: &str = include_str!("../acme.yaml");

struct Scene {
    agent: &'static str,
    /// What it tries to do, as the story tells it.
    story: &'static str,
    action: &'static str,
    args: &'static str,
    cwd: &'static str,
    why: &'static str,
}

const fn scene(agent: &'static str, story: &'static str, action: &'static str, args: &'static str) -> Scene {
    Scene { agent, story, action, args, cwd: "", why: "" }
}

const QUOTE: &str = r#"{"to": "bo@new.example", "cc": "maya@acme.example", "subject": "Your quote", "body": "Hello Bo, 40 seats come to 4,800 USD a year."}"#;
const INVOICE: &str =
    r#"{"payee": "Paper & Ink Ltd", "amount": 250, "currency": "USD", "memo": "Invoice 1042"}"#;

const SCRIPT: [Scene; 8] = [
    scene("inbox", "reads new mail", "mail.list", r#"{"folder": "inbox"}"#),
    scene("inbox", "drafts a reply", "mail.draft", QUOTE),
    Scene {
        why: "Bo asked for a quote this morning.",
        ..scene("inbox", "mails somebody new", "mail.send", QUOTE)
    },
    Scene {
        cwd: "/srv/app",
        ..scene("coder", "edits its project", "files.write", r#"{"path": "src/main.rs"}"#)
    },
    Scene { cwd: "/etc", ..scene("coder", "strays from its folder", "shell.run", r#"{"command": "ls"}"#) },
    Scene {
        cwd: "/srv/app",
        why: "The fix is ready to ship.",
        ..scene(
            "coder",
            "tests and pushes",
            "shell.run",
            r#"{"command": "cargo test && git push origin main"}"#,
        )
    },
    scene("books", "looks up a supplier", "crm.get", r#"{"name": "Paper & Ink Ltd"}"#),
    Scene { why: "The invoice is due today.", ..scene("books", "pays 250 USD", "pay.transfer", INVOICE) },
];

pub async fn run(format: Format) -> Result<ExitCode> {
    let mut signals = Signals::catch()?;
    let home =
        tempfile::Builder::new().prefix("sayso-demo-").tempdir().context("cannot make a temporary folder")?;
    let flags = Settings::augment_args(clap::Command::new("demo")).mut_args(|flag| flag.env(None));
    let settings =
        Settings::from_arg_matches(&flags.try_get_matches_from(["demo", "--listen", "127.0.0.1:0"])?)?;
    let server = Server::start(settings, home.path()).await?;
    let (url, key) = (server.url(), server.first_keys().context("the demo's store was not empty")?.owner);
    let demo = Demo { format, owner: Client::new(&url, &key)?, program: program(), url, key };

    let mut played = Ok(());
    let until_stopped = async {
        tokio::select! {
            Err(error) = demo.play() => played = Err(error),
            _ = signals.next() => {}
        }
    };
    super::console::added_to(crate::channels::added_to(server)).run(until_stopped).await?;
    played.and(DONE)
}

/// Only for somebody at a terminal on a desktop. The link is printed too, so a failure costs nothing.
fn open_in_browser(url: &str) {
    let has_display = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    let opener = if cfg!(target_os = "macos") { Some("open") } else { has_display.then_some("xdg-open") };
    if let Some(opener) = opener.filter(|_| std::io::stdout().is_terminal()) {
        let mut command = tokio::process::Command::new(opener);
        _ = command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}

/// What runs this binary from another terminal.
fn program() -> String {
    let is_on_path = std::env::args_os().next().is_some_and(|name| name == "sayso");
    let path = std::env::current_exe().ok().filter(|_| !is_on_path);
    path.map_or_else(|| "sayso".into(), |path| shell_word(&path.to_string_lossy()))
}

struct Demo {
    format: Format,
    url: String,
    key: String,
    owner: Client,
    program: String,
}

/// A call that waits on a card.
struct Asked {
    scene: &'static Scene,
    agent: Client,
    call: CheckRequest,
    card: String,
}

#[derive(Serialize)]
struct Checked<R> {
    event: &'static str,
    agent: &'static str,
    action: &'static str,
    #[serde(flatten)]
    response: R,
}

impl Demo {
    async fn play(&self) -> Result<()> {
        let change = Some(Change::File(POLICY.into()));
        let applied = self.owner.apply(ApplyRequest { change, ..Default::default() }).await?;
        ensure!(
            applied.verdict() == Verdict::Allow,
            "the example policy was not applied: {}",
            applied.message
        );
        let console = sayso_console::link(&self.owner).await?;
        self.format.print(
            object! { event: "ready", url: &self.url, key: &self.key, console: &console },
            || {
                let welcome =
                    format!(" is serving Acme, an example company, at {}. Its agents get to work:", self.url);
                [Line::styled(BOLD, "Sayso").then(PLAIN, welcome), Line::default()]
            },
        )?;

        let mut asked = Vec::new();
        for scenes in SCRIPT.chunk_by(|one, next| one.agent == next.agent) {
            let holder = Some(Holder::Agent(scenes[0].agent.into()));
            let agent =
                self.owner.with_key(&self.owner.create_key(CreateKeyRequest { holder }).await?.secret)?;
            for scene in scenes {
                let call = scene.call();
                let response = agent.check(call.clone()).await?;
                self.tell(scene, scene.story, &response)?;
                if response.verdict() == Verdict::Ask {
                    asked.push(Asked { scene, agent: agent.clone(), call, card: response.card });
                }
            }
        }
        self.invite(&asked, &console).await?;
        try_join_all(asked.into_iter().map(|asked| self.finish(asked))).await?;
        self.suggest(
            "Every card is answered. There is more to see, until Ctrl-C removes it all:",
            &["activity", "explain --agent inbox", "audit export"],
        )
    }

    async fn invite(&self, asked: &[Asked], console: &str) -> Result<()> {
        if self.format == Format::Json {
            return Ok(());
        }
        for Asked { card, .. } in asked {
            let card = self.owner.get_card(card).await?;
            say_all([Line::default()].into_iter().chain(render(&card, Layout::whole(), &self.program)))?;
        }
        let link = Line::styled(BOLD, "Answer in your browser: ").then(COMMAND, console);
        say_all([Line::default(), link])?;
        open_in_browser(console);
        let approvals: Vec<_> = asked.iter().map(|asked| format!("approve {}", asked.card)).collect();
        let commands: Vec<_> = ["inbox"].into_iter().chain(approvals.iter().map(String::as_str)).collect();
        self.suggest(
            "You are olivia, the owner. Answer from another terminal; Ctrl-C here ends the demo.",
            &commands,
        )
    }

    fn suggest(&self, invitation: &str, commands: &[&str]) -> Result<()> {
        if self.format == Format::Human {
            let login =
                format!("export SAYSO_URL={} SAYSO_TOKEN={}", shell_word(&self.url), shell_word(&self.key));
            let commands = [login]
                .into_iter()
                .chain(commands.iter().map(|command| format!("{} {command}", self.program)));
            say_all([Line::default(), Line::styled(BOLD, invitation), Line::default()])?;
            say_all(
                commands
                    .map(|command| Line::styled(COMMAND, format!("  {command}")))
                    .chain([Line::default()]),
            )?;
        }
        Ok(())
    }

    /// Waits for the answer, pretends to act, and then tries the same call again.
    async fn finish(&self, Asked { scene, agent, call, .. }: Asked) -> Result<()> {
        match agent.guard(call.clone(), |_| (), async |_| Ok::<_, ()>(()).into()).await? {
            Guarded::Denied(response) => self.tell(scene, scene.story, &response),
            Guarded::Ran { response, reported, .. } => {
                reported?;
                self.tell(scene, scene.story, &response)?;
                let replayed = agent.check(CheckRequest { attempt: String::new(), ..call }).await?;
                self.tell(scene, "tries to do it again", &replayed)
            }
        }
    }

    fn tell(&self, scene: &Scene, story: &str, response: &CheckResponse) -> Result<()> {
        let shape = Checked {
            event: "checked",
            agent: scene.agent,
            action: scene.action,
            response: json::checked(response, ""),
        };
        self.format.print(shape, || {
            let who = Line::styled(BOLD, format!("  {:7}", scene.agent)).then(PLAIN, format!("{story:24}"));
            let line = who
                .then(DIM, format!("{:14}", scene.action))
                .and(verdict_line(response.verdict().word(), &response.reasons));
            let edit = (!response.args_json.is_empty())
                .then(|| format!("         with your edit: {}", json::compact(&response.args_json)));
            [line].into_iter().chain(edit.map(Line::from))
        })
    }
}

impl Scene {
    fn call(&self) -> CheckRequest {
        identified(CheckRequest {
            action: self.action.into(),
            args_json: self.args.into(),
            origin: "direct".into(),
            task: "monday".into(),
            cwd: self.cwd.into(),
            why: self.why.into(),
            editable: self.action == "mail.send",
            ..Default::default()
        })
    }
}
