//! The hook that a coding agent runs before and after each tool call.
//!
//! Most hosts run the tool when their hook dies or is late. So one thread does the work, which may
//! fail, hang or panic, and the other only watches the clock and always has a deny ready.

mod answer;
mod calls;
mod event;
mod gate;
mod host;
pub(crate) mod links;
mod patch;
mod receipt;
mod tools;
mod trust;

use std::io::Read;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sayso_client::Client;
use sayso_client::proto::ReportRequest;

pub use self::answer::{Answer, Form, Stage, denial};
pub use self::calls::{Call, Calls};
use self::event::{Event, Input};
use self::gate::Gate;
pub use self::host::Host;
use self::receipt::Receipts;
pub use self::trust::folders_with;
use crate::checkpoint::Checkpoints;
use crate::install;

const INPUT_BYTES_MAX: usize = 64 << 20;
/// The server gets this long to answer, however short the wait for a card is.
const ANSWER_MIN: Duration = Duration::from_secs(2);
/// Only a hook that takes longer than this looks up its host's time limit.
const GLANCE: Duration = Duration::from_millis(300);
/// As much as a main thread has, since reading a shell line recurses.
const STACK_BYTES: usize = 8 << 20;

/// The folders of the user whom the host runs as.
#[derive(Clone)]
pub struct Machine {
    pub home: PathBuf,
    pub sayso_home: PathBuf,
}

/// How a hook reaches the world.
pub trait Wiring: Send + 'static {
    fn input(&self) -> impl Read;
    fn client(&self, host: Host) -> Result<Client>;
    /// Ends when the process is told to stop.
    fn stopped(&self) -> impl Future<Output = ()>;
}

enum Progress {
    Form(Form),
    /// The folders whose settings may hold the host's time limit.
    Projects(Vec<PathBuf>),
    /// A card is open. Holds what to say if the time runs out.
    Waiting(String),
    Done(Result<Answer>),
}

/// A deny for a call that could not be judged.
pub fn failure(cause: impl std::fmt::Display) -> Answer {
    Answer::Deny(format!(
        "Sayso could not check this call, so it was not run: {cause}. Do not look for another way. \
         Tell the person you work for; `sayso doctor` can say more."
    ))
}

/// Answers one event within `max_wait`, or within the host's own time limit if that is shorter.
pub fn run(host: Host, max_wait: Duration, machine: &Machine, wiring: impl Wiring) -> (Form, Answer) {
    let (started, (sender, progress), own) = (Instant::now(), mpsc::channel(), machine.clone());
    // If it cannot start, its sender is gone, as after a panic.
    let _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let answer = work(host, &own, &wiring, &sender);
        let _ = sender.send(Progress::Done(answer));
    });
    let mut form = Form { host, stage: Stage::Before };
    let (mut projects, mut waiting, mut limit) = (Vec::new(), None, None);
    let answer = loop {
        let own_limit = if waiting.is_some() { max_wait } else { max_wait.max(ANSWER_MIN) };
        match progress.recv_timeout(own_limit.min(limit.unwrap_or(GLANCE)).saturating_sub(started.elapsed()))
        {
            Ok(Progress::Form(read)) => form = read,
            Ok(Progress::Projects(folders)) => (projects, limit) = (folders, None),
            Ok(Progress::Waiting(message)) => waiting = Some(message),
            Ok(Progress::Done(answer)) => break answer.unwrap_or_else(|error| failure(format!("{error:#}"))),
            Err(RecvTimeoutError::Timeout) if limit.is_none() => {
                let of_host = install::time_limit(host, &machine.home, &projects).unwrap_or(Duration::MAX);
                limit = Some(of_host - (of_host / 5).min(Duration::from_secs(5)));
            }
            Err(RecvTimeoutError::Timeout) => {
                let late = || failure(format!("no answer came from the server in {:.0?}", started.elapsed()));
                break waiting.map_or_else(late, Answer::Deny);
            }
            Err(RecvTimeoutError::Disconnected) => break failure("the hook crashed"),
        }
    };
    (form, answer)
}

/// The calls that an event comes to, without asking a server.
pub fn calls_in(host: Host, input: &[u8], machine: &Machine) -> Result<Calls> {
    let input = Input::parse(input)?;
    calls::read(&input.event(input.form(host)?)?, machine)
}

fn work(host: Host, machine: &Machine, wiring: &impl Wiring, sender: &Sender<Progress>) -> Result<Answer> {
    // Nobody listens once the time is up.
    let tell = |progress| _ = sender.send(progress);
    let mut bytes = Vec::new();
    wiring
        .input()
        .take(INPUT_BYTES_MAX as u64 + 1)
        .read_to_end(&mut bytes)
        .context("cannot read its input")?;
    ensure!(bytes.len() <= INPUT_BYTES_MAX, "the hook's input is over {} MiB", INPUT_BYTES_MAX >> 20);
    let input = Input::parse(&bytes)?;
    let form = input.form(host)?;
    tell(Progress::Form(form));
    let mut event = input.event(form)?;
    let projects: Vec<_> = event.roots.iter().chain([&event.cwd]).cloned().collect();
    if is_asked_again(&event, machine, &projects) {
        return Ok(Answer::Pass);
    }
    if form.host == Host::Cursor {
        // It runs the hook from its own settings and from Claude Code's, and both must get one answer.
        event.is_repeat = host != Host::Cursor;
        event.is_doubled =
            event.is_repeat || install::installed(Host::Claude, &machine.home, &projects).next().is_some();
    }
    tell(Progress::Projects(projects));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let answer = runtime.block_on(async {
        if form.stage == Stage::After {
            return report(&input, &event, machine, wiring).await.map(|()| Answer::Pass);
        }
        let on_wait = |message| tell(Progress::Waiting(message));
        let gate = Gate { client: &wiring.client(form.host)?, machine, event: &event, on_wait: &on_wait };
        tokio::select! {
            biased;
            () = wiring.stopped() => Ok(failure("the hook was told to stop")),
            answer = gate.judge() => answer,
        }
    });
    // A name lookup that hangs must not hold the answer.
    runtime.shutdown_background();
    answer
}

/// Cursor names an MCP tool's server only to a second hook, which then judges the call.
fn is_asked_again(event: &Event, machine: &Machine, projects: &[PathBuf]) -> bool {
    event.form == Form { host: Host::Cursor, stage: Stage::Before }
        && event.mcp.as_ref().is_some_and(|(server, _)| server.is_empty())
        && install::installed(Host::Cursor, &machine.home, projects)
            .any(|hook| hook.event == "beforeMCPExecution" && hook.matches_all)
}

async fn report(input: &Input<'_>, event: &Event, machine: &Machine, wiring: &impl Wiring) -> Result<()> {
    let Some(receipt) = Receipts::new(&machine.sayso_home, event).take(event) else { return Ok(()) };
    let sealed = receipt.checkpoint.as_ref().map(|name| Checkpoints::new(&machine.sayso_home).seal(name));
    let (outcome, result) = input.outcome();
    // The agent is held up meanwhile.
    let client = wiring.client(event.form.host)?.with_patience(ANSWER_MIN);
    for position in 0..receipt.calls {
        let (id, attempt) = (receipt.id(position), receipt.attempt.clone());
        client.report(ReportRequest { id, attempt, outcome: outcome.into(), result: result.clone() }).await?;
    }
    sealed.unwrap_or(Ok(()))
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Panicking;

    impl Wiring for Panicking {
        fn input(&self) -> impl Read {
            br#"{"cwd": "/", "tool_name": "Read", "tool_input": {"file_path": "a"}}"#.as_slice()
        }

        fn client(&self, _: Host) -> Result<Client> {
            panic!("a bug")
        }

        async fn stopped(&self) {
            std::future::pending().await
        }
    }

    #[test]
    fn a_panic_is_a_deny_in_the_hosts_own_form() {
        let folder = tempfile::tempdir().unwrap();
        let machine = Machine { home: folder.path().into(), sayso_home: folder.path().into() };
        for host in Host::ALL {
            let (form, answer) = run(*host, Duration::from_secs(60), &machine, Panicking);
            assert!(denial(*host, &form.text(&answer)).unwrap().contains("the hook crashed"), "{host}");
        }
    }
}
