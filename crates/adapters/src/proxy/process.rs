//! The program behind a proxy.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

use super::lines::{Reader, Writer};

/// How long it has to end by itself, and then after SIGTERM.
pub const GRACE: Duration = Duration::from_secs(2);

pub struct Process {
    child: Child,
    pub input: Writer,
}

impl Process {
    /// It shares this process's standard error, and gets none of its secrets.
    pub fn start(words: &[String], gated: &'static str) -> io::Result<(Process, Reader<ChildStdout>)> {
        let (program, arguments) = words.split_first().ok_or_else(|| io::Error::other("name a program"))?;
        let mut command = Command::new(program);
        command.args(arguments).env_remove("SAYSO_TOKEN").env_remove("SAYSO_MCP_HEADERS");
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        let mut child = started
            .map_err(|error| io::Error::new(error.kind(), format!("cannot run {program}: {error}")))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Process { child, input: Writer::new(input).0 }, Reader::new(output, gated)))
    }

    /// Closes its input, then asks it to end, then kills it.
    pub async fn stop(mut self) -> io::Result<ExitStatus> {
        let closing = async {
            self.input.close().await;
            self.child.wait().await
        };
        if let Ok(status) = timeout(GRACE, closing).await {
            return status;
        }
        #[cfg(unix)]
        if let Some(pid) = self.child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?))
        {
            _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM);
        }
        if timeout(GRACE, self.child.wait()).await.is_err() {
            self.child.kill().await?;
        }
        self.child.wait().await
    }
}
